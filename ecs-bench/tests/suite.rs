//! The `suite` program, with whichever peers are enabled.

#[allow(dead_code, reason = "the program uses the rest")]
#[path = "../src/bin/suite/score.rs"]
mod score;

use std::process::{Command, Output};

use score::{Loss, Ours, Score, Summary};

fn suite(args: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_suite")).args(args).output().unwrap()
}

fn lines(args: &[&str]) -> Vec<String> {
    let output = suite(args);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
}

#[test]
fn the_ways_of_every_workload_agree() {
    assert_eq!(lines(&["--check"]).len(), lines(&["--list"]).len());
}

#[test]
fn forty_four_workloads_are_counted() {
    assert_eq!(lines(&["--list"]).iter().filter(|line| !line.contains('*')).count(), 44);
}

#[test]
fn a_name_is_a_prefix_unless_it_ends_in_a_dollar() {
    assert_eq!(lines(&["--list", "iter_100"]).len(), 2);
    let only = lines(&["--list", "iter_100$", "--engine", "ecs"]).concat();
    let words: Vec<_> = only.split_whitespace().collect();
    assert_eq!(words, ["iter_100", "ecs", "ecs/for", "ecs/kept", "ecs/kept-for"]);
}

#[test]
fn an_unknown_name_is_refused() {
    for args in [&["nothing"][..], &["--engine", "nobody"], &["get_call", "--spin", "ecs/kept"]] {
        assert_eq!(suite(args).status.code(), Some(2), "{args:?}");
    }
}

#[test]
fn a_for_loop_of_ours_is_neither_plain_nor_kept_nor_a_peer() {
    let ours = [("ecs", 8.0), ("ecs/for", 1.0), ("ecs/kept", 2.0), ("ecs/kept-for", 1.0)];
    let score = Score::new("w", true, &[&ours[..], &[("hecs", 5.0), ("flecs/raw", 4.0)]].concat());
    assert_eq!(score.plain, Ours { ns: 8.0, ratio: Some(2.0) });
    assert_eq!(score.kept, Ours { ns: 2.0, ratio: Some(0.5) });
    assert_eq!(score.best_peer.unwrap().way, "flecs/raw");
}

#[test]
fn a_mean_covers_the_counted_workloads_that_have_a_peer() {
    let scores = [
        Score::new("win", true, &[("ecs", 9.0), ("ecs/kept", 1.0), ("hecs", 2.0)]),
        Score::new("nothing_to_keep", true, &[("ecs", 8.0), ("hecs", 1.0)]),
        Score::new("extra", false, &[("ecs", 99.0), ("hecs", 1.0)]),
        Score::new("alone", true, &[("ecs", 99.0)]),
    ];
    let kept = Summary::new(&scores, |score| score.kept).unwrap();
    assert_eq!(kept.workloads, 2);
    assert!((kept.geometric_mean - 2.0).abs() < 1e-9);
    assert_eq!(kept.worst_losses, [Loss { workload: "nothing_to_keep", ratio: 8.0 }]);
}
