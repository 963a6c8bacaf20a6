//! Lets engines take turns, checks them against a model, and sums up their samples.

use crate::Engine;
use crate::model::Model;
use crate::plan::{Plan, Workload};
use crate::trial::{Sample, Trial, chain, trial};

/// An engine with its type erased.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) name: &'static str,
    pub(crate) supports: fn(Workload) -> bool,
    start: fn(&Plan) -> Trial<'_>,
}

pub(crate) fn entry<E: Engine>() -> Entry {
    Entry { name: E::NAME, supports: E::supports, start: trial::<E> }
}

/// One measured quantity over all repeats.
#[derive(Clone, Debug)]
pub(crate) struct Figure {
    pub(crate) unit: &'static str,
    pub(crate) median: f64,
    pub(crate) min: f64,
    pub(crate) max: f64,
}

/// One engine on one workload.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) workload: &'static str,
    pub(crate) size: usize,
    pub(crate) engine: &'static str,
    pub(crate) figures: Vec<Figure>,
    /// Depends on the number of repeats, as well as on workload and size.
    pub(crate) checksum: u64,
}

/// An engine computed something other than what the model did.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "CHECKSUM MISMATCH: {engine} on {workload} at {size} gave {found:016x}, expected {expected:016x}"
)]
pub(crate) struct Mismatch {
    workload: &'static str,
    size: usize,
    engine: &'static str,
    expected: u64,
    found: u64,
}

/// Gives the right checksum for each repeat in turn.
pub(crate) type Expected<'a> = Box<dyn FnMut(usize) -> u64 + 'a>;

/// Measures the engines that support the workload.
pub(crate) fn compare(
    engines: &[Entry],
    workload: Workload,
    size: usize,
    repeats: usize,
) -> Result<Vec<Row>, Mismatch> {
    let engines: Vec<_> = engines.iter().filter(|e| (e.supports)(workload)).collect();
    if engines.is_empty() {
        return Ok(Vec::new());
    }
    let repeats =
        if matches!(workload, Workload::Memory | Workload::MemoryScattered) { 1 } else { repeats };
    let plan = Plan::new(workload, size);
    let expected: Vec<u64> = (0..=repeats).map(trial::<Model>(&plan)).map(|s| s.checksum).collect();
    let trials = engines.iter().map(|engine| (engine.name, (engine.start)(&plan))).collect();
    take_turns(workload.name(), size, repeats, || Box::new(|repeat| expected[repeat]), trials)
}

/// Runs the trials in rotation, repeat by repeat. The first repeat is thrown away.
pub(crate) fn take_turns<'a>(
    workload: &'static str,
    size: usize,
    repeats: usize,
    expected: impl FnOnce() -> Expected<'a>,
    mut trials: Vec<(&'static str, Trial<'_>)>,
) -> Result<Vec<Row>, Mismatch> {
    if trials.is_empty() {
        return Ok(Vec::new());
    }
    let expected: Vec<u64> = (0..=repeats).map(expected()).collect();
    let mut samples: Vec<Vec<Sample>> = trials.iter().map(|_| Vec::new()).collect();
    for (repeat, expected) in expected.into_iter().enumerate() {
        for turn in 0..trials.len() {
            let at = (turn + repeat) % trials.len();
            let sample = trials[at].1(repeat);
            let (engine, found) = (trials[at].0, sample.checksum);
            if found != expected {
                return Err(Mismatch { workload, size, engine, expected, found });
            }
            if repeat > 0 {
                samples[at].push(sample);
            }
        }
    }
    let rows = trials.iter().zip(&samples).map(|(trial, samples)| Row {
        workload,
        size,
        engine: trial.0,
        figures: (0..samples[0].figures.len()).map(|at| summarise(samples, at)).collect(),
        checksum: samples.iter().map(|sample| sample.checksum).fold(0, chain),
    });
    Ok(rows.collect())
}

fn summarise(samples: &[Sample], figure: usize) -> Figure {
    let mut values: Vec<f64> = samples.iter().map(|s| s.figures[figure].1).collect();
    values.sort_by(f64::total_cmp);
    let n = values.len();
    Figure {
        unit: samples[0].figures[figure].0,
        median: (values[(n - 1) / 2] + values[n / 2]) / 2.0,
        min: values[0],
        max: values[n - 1],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::MIN_SIZE;

    #[test]
    fn every_engine_agrees_with_the_model() {
        for workload in Workload::ALL {
            assert!(!compare(&crate::engines::all(), workload, MIN_SIZE, 1).unwrap().is_empty());
        }
    }

    #[test]
    fn a_wrong_checksum_ends_the_run() {
        let answer =
            |checksum| -> Trial<'_> { Box::new(move |_| Sample::of("ns/x", 1.0, checksum)) };
        let trials = vec![("right", answer(7)), ("wrong", answer(8))];
        let mismatch = take_turns("w", 1, 1, || Box::new(|_| 7), trials).unwrap_err();
        assert_eq!((mismatch.engine, mismatch.found), ("wrong", 8));
    }
}
