//! Picks the workloads and the ways that the command line names.

use crate::cli::{Options, Program};
use crate::workload::{Workload, is_ours};

/// A workload may be left with no ways. The error says what is wrong with the arguments.
pub(crate) fn select(options: &Options, mut all: Vec<Workload>) -> Result<Vec<Workload>, String> {
    let workloads: Vec<_> = all.iter().map(|workload| workload.name).collect();
    let mut ways: Vec<_> = all.iter().flat_map(|w| &w.ways).map(|way| way.name).collect();
    ways.sort_unstable();
    ways.dedup();

    let mut named = matching(&workloads, &options.prefixes, has_prefix)?;
    named.extend(in_families(&workloads, &options.workload)?);
    if named.is_empty() {
        all.retain(|workload| !workload.on_request || options.list || options.check);
    } else {
        all.retain(|workload| named.contains(&workload.name));
    }
    all.iter().try_for_each(|workload| check_size(options, workload))?;

    let engines = in_families(&ways, &options.engine)?;
    let is_wanted = |way: &str| match &options.spin {
        Some(only) => way == only,
        // The suite's ratios need our times.
        None if options.program == Program::Suite && is_ours(way) => true,
        None => engines.is_empty() || engines.contains(&way),
    };
    for workload in &mut all {
        workload.ways.retain(|way| is_wanted(way.name));
        // A model would fill the profile with its own work.
        workload.model.take_if(|_| options.spin.is_some());
    }
    if options.spin.is_some() && all.iter().all(|workload| workload.ways.is_empty()) {
        return Err("none of those workloads has that way: see --list".into());
    }
    Ok(all)
}

fn check_size(options: &Options, workload: &Workload) -> Result<(), String> {
    let Workload { name, max_size, .. } = *workload;
    if workload.sizes.is_empty() && (options.size.is_some() || options.huge) {
        Err(format!("{name} has a fixed size, so it takes neither --size nor --huge"))
    } else if options.size > Some(max_size) {
        Err(format!("{name} takes a size of at most {max_size}"))
    } else {
        Ok(())
    }
}

/// The known names that match any of the wanted ones. Each wanted name must match something.
fn matching(
    known: &[&'static str],
    wanted: &[String],
    matches: impl Fn(&str, &str) -> bool,
) -> Result<Vec<&'static str>, String> {
    if let Some(want) = wanted.iter().find(|want| !known.iter().any(|name| matches(name, want))) {
        return Err(format!("{want} is not one of: {}", known.join(" ")));
    }
    Ok(known.iter().copied().filter(|name| wanted.iter().any(|want| matches(name, want))).collect())
}

fn has_prefix(name: &str, want: &str) -> bool {
    want.strip_suffix('$').map_or(name.starts_with(want), |whole| whole == name)
}

/// The names that are wanted in full, up to a `/`, or up to a `_`. The last holds only when nothing
/// has that exact name, so `spawn` does not match `spawn_batch`.
fn in_families(known: &[&'static str], wanted: &[String]) -> Result<Vec<&'static str>, String> {
    matching(known, wanted, |name, want| match name.strip_prefix(want).map(|r| r.chars().next()) {
        Some(None | Some('/')) => true,
        Some(Some('_')) => !known.contains(&want),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Way;

    #[test]
    fn a_name_matches_its_ways_and_its_family() {
        let known = ["spawn", "spawn_batch", "select_a", "select_b", "hecs", "hecs/index"];
        let chosen = |want: &str| in_families(&known, &[want.to_owned()]);
        assert_eq!(chosen("spawn").unwrap(), ["spawn"]);
        assert_eq!(chosen("select").unwrap(), ["select_a", "select_b"]);
        assert_eq!(chosen("hecs").unwrap(), ["hecs", "hecs/index"]);
        assert!(chosen("sel").unwrap_err().starts_with("sel is not one of"));
    }

    /// Each selected workload, followed by its ways.
    fn selected(program: Program, line: &str) -> String {
        let way = |name| Way::stepped(name, || (), |()| {}, |()| 0);
        let workload = |name| Workload::new(name, ["ecs", "hecs", "hecs/for"].map(way).into());
        let all = vec![workload("quick"), Workload { on_request: true, ..workload("slow") }];
        let all = select(&Options::of(program, line), all).unwrap();
        let names =
            all.iter().flat_map(|w| [w.name].into_iter().chain(w.ways.iter().map(|w| w.name)));
        names.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn only_the_suite_runs_our_ways_unasked() {
        assert_eq!(selected(Program::Large, "-e hecs"), "quick hecs hecs/for");
        assert_eq!(selected(Program::Suite, "-e hecs/for"), "quick ecs hecs/for");
        assert_eq!(selected(Program::Suite, "--spin hecs"), "quick hecs");
    }

    #[test]
    fn a_workload_on_request_is_timed_only_when_it_is_named() {
        assert_eq!(selected(Program::Large, "-e ecs"), "quick ecs");
        assert_eq!(selected(Program::Large, "-e ecs sl"), "slow ecs");
        for line in ["-e ecs --list", "-e ecs --check", "-e ecs qu -w slow"] {
            assert_eq!(selected(Program::Large, line), "quick ecs slow ecs", "{line}");
        }
    }
}
