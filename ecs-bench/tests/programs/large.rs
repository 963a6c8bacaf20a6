//! The `ecs-bench` program, with whichever peers are enabled.

use crate::command::{LARGE, keys};

fn first_words(lines: &[String]) -> Vec<&str> {
    lines.iter().filter_map(|line| line.split_whitespace().next()).collect()
}

#[test]
fn every_way_of_every_workload_agrees_with_the_model() {
    let (checked, listed) = (LARGE.lines("--check"), LARGE.lines("--list"));
    assert_eq!(first_words(&checked), first_words(&listed));
    for (checked, listed) in checked.iter().zip(&listed) {
        // The names of two ways end in " kept".
        let ways = listed.replace(" kept", "").split_whitespace().count() - 1;
        assert!(checked.ends_with(&format!(" {ways} agree")), "{checked}");
    }
}

#[test]
fn a_workload_is_named_by_its_family_or_by_a_prefix() {
    assert_eq!(first_words(&LARGE.lines("--list -w spawn")), ["spawn"]);
    assert_eq!(first_words(&LARGE.lines("--list -w churn")), ["churn_young", "churn_random"]);
    assert_eq!(first_words(&LARGE.lines("--list spawn_b look")), ["spawn_batch", "lookup"]);
}

#[test]
fn unknown_names_and_numbers_out_of_range_are_refused() {
    LARGE.assert_refuses(&[
        "-w sel",
        "-e nobody",
        "-w lookup --spin ecs/kept",
        "-r 0",
        "--steps 0",
    ]);
    LARGE.assert_refuses(&["-n 9999", "-w lookup -n 16M", "-w spawn -n 17M"]);
    assert_eq!(LARGE.lines("--list --json -w explore -n 1000M").len(), 1);
}

#[test]
fn the_json_is_an_array_with_a_record_for_each_figure() {
    let json = LARGE.json("--json -w lookup,spawn_batch -e ecs -n 10K -r 2");
    let [_, plain, get] = &json.as_array().unwrap()[..] else { panic!("{json}") };
    let all = ["checksum", "engine", "max", "median", "min", "size", "unit", "workload"];
    assert_eq!(keys(plain), all);
    let text = ["workload", "engine", "unit", "checksum"].map(|key| get[key].as_str().unwrap());
    assert_eq!(text, ["lookup", "ecs/get", "ns/read", "61137a4e96cb6f15"]);
    assert_eq!(get["size"], 10_000);
}

#[test]
fn a_workload_without_the_wanted_engine_is_skipped() {
    assert_eq!(LARGE.json("--json -w changes -e floor"), serde_json::json!([]));
}

#[test]
fn a_log_gets_a_plain_line_with_the_time_left_for_each_workload() {
    let log = LARGE.output("--json -w lookup,spawn_batch -e ecs -n 10K").stderr;
    let log = String::from_utf8(log).unwrap();
    let lines: Vec<_> = log.lines().filter(|line| !line.starts_with("warning")).collect();
    let [first, second] = lines[..] else { panic!("{log}") };
    assert_eq!(first, "[1/2] spawn_batch at 10000");
    assert!(second.starts_with("[2/2] lookup at 10000, about ") && second.ends_with(" s left"));
}
