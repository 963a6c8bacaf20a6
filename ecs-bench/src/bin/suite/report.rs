//! Scores as a table and as JSON.

use crate::score::{Ours, Score, Summary};

pub(crate) fn show(ns: f64) -> String {
    match ns {
        ..1e3 => format!("{ns:.1} ns"),
        ..1e6 => format!("{:.2} us", ns / 1e3),
        _ => format!("{:.2} ms", ns / 1e6),
    }
}

fn print_line([name, plain, plain_ratio, kept, kept_ratio, peer, way]: [&str; 7]) {
    let ours = format!("{plain:>11}{plain_ratio:>7}{kept:>11}{kept_ratio:>7}");
    println!("{name:26}{ours}{peer:>11}  {way}");
}

pub(crate) fn print_heading() {
    print_line(["workload", "plain", "ratio", "kept", "ratio", "best peer", "its way"]);
}

pub(crate) fn print_score(score: &Score, with_every_way: bool) {
    let ratio = |ours: Ours| ours.ratio.map_or("-".into(), |ratio| format!("{ratio:.2}"));
    print_line([
        &format!("{}{}", score.workload, if score.counted { "" } else { " *" }),
        &show(score.plain.ns),
        &ratio(score.plain),
        &show(score.kept.ns),
        &ratio(score.kept),
        &score.best_peer.map_or("-".into(), |peer| show(peer.ns)),
        score.best_peer.map_or("-", |peer| peer.way),
    ]);
    if with_every_way {
        score.ways.iter().for_each(|time| println!("    {:22}{:>11}", time.way, show(time.ns)));
    }
}

fn summaries(scores: &[Score]) -> [Option<Summary>; 2] {
    [Summary::new(scores, |score| score.plain), Summary::new(scores, |score| score.kept)]
}

pub(crate) fn print_summary(scores: &[Score]) {
    if scores.iter().any(|score| !score.counted) {
        println!("* not counted in the means and the worst losses");
    }
    for (name, summary) in ["plain", "kept"].into_iter().zip(summaries(scores)) {
        let Some(Summary { workloads, geometric_mean, worst_losses }) = summary else { continue };
        println!("\n{name}: geometric mean {geometric_mean:.3} over {workloads} workloads");
        for loss in worst_losses {
            println!("    {:26}{:>7.2}", loss.workload, loss.ratio);
        }
    }
}

pub(crate) fn print_json(scores: &[Score]) {
    let [plain, kept] = summaries(scores);
    println!("{:#}", serde_json::json!({ "workloads": scores, "plain": plain, "kept": kept }));
}
