//! The layout of the suite: one line for each workload, and then the means.

use super::{show_time, starred};
use crate::score::{Ours, Score, Summary};

fn print_line([name, plain, plain_ratio, kept, kept_ratio, peer, way]: [&str; 7]) {
    let ours = format!("{plain:>11}{plain_ratio:>7}{kept:>11}{kept_ratio:>7}");
    println!("{name:26}{ours}{peer:>11}  {way}");
}

pub(super) fn print_heading() {
    print_line(["workload", "plain", "ratio", "kept", "ratio", "best peer", "its way"]);
}

pub(super) fn print_score(score: &Score, with_every_way: bool) {
    let ratio = |ours: Ours| ours.ratio.map_or("-".into(), |ratio| format!("{ratio:.2}"));
    print_line([
        &starred(score.workload, score.counted),
        &show_time(score.plain.ns),
        &ratio(score.plain),
        &show_time(score.kept.ns),
        &ratio(score.kept),
        &score.best_peer.map_or("-".into(), |peer| show_time(peer.ns)),
        score.best_peer.map_or("-", |peer| peer.way),
    ]);
    if with_every_way {
        score
            .ways
            .iter()
            .for_each(|time| println!("    {:22}{:>11}", time.way, show_time(time.ns)));
    }
}

fn summaries(scores: &[Score]) -> [Option<Summary>; 3] {
    let columns: [fn(&Score) -> Ours; 3] =
        [|score| score.plain, |score| score.kept, |score| score.fastest];
    columns.map(|column| Summary::new(scores, column))
}

pub(super) fn print_summary(scores: &[Score]) {
    if scores.iter().any(|score| !score.counted) {
        println!("* not counted in the means and the worst losses");
    }
    for (name, summary) in ["plain", "kept", "fastest"].into_iter().zip(summaries(scores)) {
        let Some(Summary { workloads, geometric_mean, worst_losses }) = summary else { continue };
        println!("\n{name}: geometric mean {geometric_mean:.3} over {workloads} workloads");
        for loss in worst_losses {
            println!("    {:26}{:>7.2}", loss.workload, loss.ratio);
        }
    }
}

pub(super) fn json(scores: &[Score]) -> serde_json::Value {
    let [plain, kept, fastest] = summaries(scores);
    serde_json::json!({ "workloads": scores, "plain": plain, "kept": kept, "fastest": fastest })
}
