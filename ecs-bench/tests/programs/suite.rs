//! The `suite` program, with whichever peers are enabled.

use crate::command::{SUITE, keys};

#[test]
fn the_ways_of_every_workload_agree() {
    assert_eq!(SUITE.lines("--check").len(), SUITE.lines("--list").len());
}

#[test]
fn forty_four_workloads_are_counted() {
    assert_eq!(SUITE.lines("--list").iter().filter(|line| !line.contains('*')).count(), 44);
}

#[test]
fn a_name_is_a_prefix_unless_it_ends_in_a_dollar() {
    assert_eq!(SUITE.lines("--list iter_100").len(), 2);
    let only = SUITE.lines("--list iter_100$ --engine ecs").concat();
    let words: Vec<_> = only.split_whitespace().collect();
    assert_eq!(words, ["iter_100", "ecs", "ecs/for", "ecs/kept", "ecs/kept-for", "ecs/shared"]);
}

#[test]
fn an_unknown_name_is_refused() {
    SUITE.assert_refuses(&["nothing", "--engine nobody", "get_call --spin ecs/kept"]);
}

#[test]
fn sizes_and_two_modes_at_once_are_refused() {
    SUITE.assert_refuses(&[
        "-n 10K",
        "--huge",
        "--json --list",
        "--check --list",
        "--spin ecs -e ecs",
    ]);
}

#[test]
fn the_json_is_one_object_with_a_score_for_each_workload() {
    let json = SUITE.json("--json -w iter_100,world_empty -e ecs --steps 1");
    let score = &json["workloads"][0];
    assert_eq!(keys(&json), ["fastest", "kept", "plain", "workloads"]);
    assert_eq!(
        keys(score),
        ["best_peer", "counted", "fastest", "kept", "plain", "ways", "workload"]
    );
    assert_eq!(keys(&score["plain"]), ["ns", "ratio"]);
    assert_eq!(keys(&score["ways"][0]), ["ns", "way"]);
    assert_eq!(json["workloads"][1]["workload"], "world_empty");
}

#[test]
fn the_table_has_a_line_for_each_way_only_when_it_is_verbose() {
    assert_eq!(SUITE.lines("iter_100$ -e ecs -r 1").len(), 2);
    assert_eq!(SUITE.lines("iter_100$ -e ecs -r 1 -v").len(), 7);
}

#[test]
fn spinning_prints_one_time() {
    let lines = SUITE.lines("iter_100$ --spin ecs/for --steps 10");
    assert!(matches!(&lines[..], [only] if only.starts_with("iter_100 ") && only.ends_with('s')));
}
