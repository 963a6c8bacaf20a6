//! Lets the ways of a workload take turns, compares their checksums, and takes medians.

use std::cell::OnceCell;

use crate::timer::steps_to_fill;
use crate::workload::{Input, Round, Sample, Sampler, Workload, chain};

/// The mean length of a sample of steps. Short samples let the ways share the same noise.
pub(crate) const SAMPLE_NS: f64 = 3e6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Schedule {
    /// The rounds that count. One round of warm-up comes first, or two with [`Steps::Filling`].
    pub(crate) repeats: usize,
    pub(crate) steps: Steps,
}

/// How many steps a sample takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Steps {
    /// The workload decides.
    Default,
    Fixed(usize),
    /// As many as make the mean sample last this many nanoseconds. The warm-up finds the number.
    Filling(f64),
}

/// The results of one workload at one size.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) workload: &'static str,
    pub(crate) size: usize,
    pub(crate) counted: bool,
    /// Depends on the numbers of repeats and steps, as well as on the workload and its size.
    pub(crate) checksum: u64,
    pub(crate) ways: Vec<(&'static str, Vec<Figure>)>,
}

/// One measured quantity over all repeats.
#[derive(Debug, PartialEq)]
pub(crate) struct Figure {
    pub(crate) unit: &'static str,
    pub(crate) median: f64,
    pub(crate) min: f64,
    pub(crate) max: f64,
}

/// The checksums of a round in which they were not all the same.
#[derive(Debug, thiserror::Error)]
#[error("CHECKSUM MISMATCH in {label}: {checksums:016x?}")]
pub(crate) struct Mismatch {
    label: String,
    checksums: Vec<(&'static str, u64)>,
}

/// Measures a workload that has at least one way. Each round starts with a different way.
///
/// `on_progress` is told after each sample what fraction of the samples has been taken.
pub(crate) fn take_turns(
    workload: &mut Workload,
    size: usize,
    schedule: Schedule,
    mut on_progress: impl FnMut(f64),
) -> Result<Outcome, Mismatch> {
    let (warm_ups, mut steps) = match schedule.steps {
        Steps::Default => (1, None),
        Steps::Fixed(steps) => (1, Some(steps)),
        Steps::Filling(_) => (2, None),
    };
    let (rounds, ways) = (warm_ups + schedule.repeats, workload.ways.len());
    let input = Input { size, shared: OnceCell::new() };

    // The model runs first, so that its world is gone before the others are built.
    let expected: Option<Vec<u64>> = workload.model.as_mut().map(|model| {
        let rounds = (0..rounds).map(|number| Round { number, steps, is_checked: true });
        rounds.map((model.start)(&input)).map(|sample| sample.checksum).collect()
    });
    let mut samplers: Vec<_> = workload.ways.iter_mut().map(|way| (way.start)(&input)).collect();
    let mut samples: Vec<Vec<Sample>> = vec![Vec::new(); ways];
    for number in 0..rounds {
        // Without a model, a checksum covers all steps so far, so the last one checks every round.
        let is_checked = expected.is_some() || number == 0 || number + 1 == rounds;
        for turn in 0..ways {
            let at = (turn + number) % ways;
            samples[at].push(take_sample(&mut samplers[at], Round { number, steps, is_checked }));
            on_progress((number * ways + turn + 1) as f64 / (rounds * ways) as f64);
        }

        let latest = samples.iter().map(|own| &own[number]);
        let model = expected.iter().map(|checksums| ("model", checksums[number]));
        let found = workload.ways.iter().zip(latest.clone());
        let checksums: Vec<_> = model.chain(found.map(|(way, s)| (way.name, s.checksum))).collect();
        if is_checked && checksums.iter().any(|own| own.1 != checksums[0].1) {
            return Err(Mismatch { label: workload.label(size), checksums });
        }
        if let Steps::Filling(sample_ns) = schedule.steps
            && number < warm_ups
        {
            let sample_ns = if number + 1 < warm_ups { SAMPLE_NS } else { sample_ns };
            let step_ns = latest.map(|sample| sample.figures[0].1).sum::<f64>() / ways as f64;
            steps = Some(steps_to_fill(sample_ns, step_ns));
        }
    }

    let figures = samples.iter().map(|own| summarise(&own[warm_ups..]));
    Ok(Outcome {
        workload: workload.name,
        size,
        counted: workload.counted,
        checksum: samples[0][warm_ups..].iter().map(|sample| sample.checksum).fold(0, chain),
        ways: workload.ways.iter().map(|way| way.name).zip(figures).collect(),
    })
}

/// This is never inlined, so that a profiler can separate the samples, as by callgrind's
/// `--dump-after=ecs_bench::runner::take_sample`.
#[inline(never)]
fn take_sample(sampler: &mut Sampler<'_>, round: Round) -> Sample {
    std::hint::black_box(sampler(round))
}

fn summarise(samples: &[Sample]) -> Vec<Figure> {
    let figure = |(at, &(unit, _)): (usize, _)| {
        let mut values: Vec<f64> = samples.iter().map(|sample| sample.figures[at].1).collect();
        values.sort_by(f64::total_cmp);
        let n = values.len();
        let median = (values[(n - 1) / 2] + values[n / 2]) / 2.0;
        Figure { unit, median, min: values[0], max: values[n - 1] }
    };
    samples[0].figures.iter().enumerate().map(figure).collect()
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::rc::Rc;

    use super::*;
    use crate::Way;

    fn way(name: &'static str, sample: impl Fn(Round) -> (f64, u64) + Clone + 'static) -> Way {
        Way::new(name, move |_| {
            let sample = sample.clone();
            Box::new(move |round| {
                let (ns, checksum) = sample(round);
                Sample::of("ns/x", ns, checksum)
            })
        })
    }

    fn run(mut workload: Workload, repeats: usize, steps: Steps) -> Result<Outcome, Mismatch> {
        take_turns(&mut workload, 0, Schedule { repeats, steps }, |_| {})
    }

    #[test]
    fn a_wrong_checksum_ends_the_run() {
        let ways = vec![way("right", |_| (1.0, 7)), way("wrong", |_| (1.0, 8))];
        let model = Some(way("model", |_| (1.0, 7)));
        let mismatch = run(Workload { model, ..Workload::new("w", ways) }, 1, Steps::Default);
        assert_eq!(mismatch.unwrap_err().checksums, [("model", 7), ("right", 7), ("wrong", 8)]);
    }

    #[test]
    fn a_way_that_runs_alone_is_checked_against_the_model_in_every_round() {
        let ways = vec![way("wrong", |round| (1.0, u64::from(round.number == 2)))];
        let model = Some(way("model", |_| (1.0, 0)));
        assert!(run(Workload { model, ..Workload::new("w", ways) }, 5, Steps::Default).is_err());
    }

    #[test]
    fn ways_that_drift_apart_after_the_warm_up_are_caught() {
        let count = |name, most: u64| Way::stepped(name, || 0, |n| *n += 1, move |n| most.min(*n));
        let ways = vec![count("right", u64::MAX), count("wrong", 5)];
        let mismatch = run(Workload::new("w", ways), 3, Steps::Fixed(2)).unwrap_err();
        assert_eq!(mismatch.checksums, [("right", 12), ("wrong", 5)]);
    }

    #[test]
    fn a_figure_leaves_out_the_warm_up() {
        let ways = vec![way("a", |round| ([99.0, 4.0, 1.0, 9.0, 2.0][round.number], 0))];
        let outcome = run(Workload::new("w", ways), 4, Steps::Default).unwrap();
        assert_eq!(outcome.ways[0].1, [Figure { unit: "ns/x", median: 3.0, min: 1.0, max: 9.0 }]);
    }

    #[test]
    fn the_ways_rotate_and_take_the_steps_that_fill_a_mean_sample() {
        let log = Rc::new(RefCell::new(Vec::new()));
        let logged = |name, ns| {
            let log = Rc::clone(&log);
            way(name, move |round| {
                log.borrow_mut().push((name, round.steps));
                (ns, 0)
            })
        };
        let ways = vec![logged("a", 500.0), logged("b", 1500.0)];
        run(Workload::new("w", ways), 2, Steps::Filling(1e4)).unwrap();
        let ten = Some(10);
        assert_eq!(log.borrow()[4..], [("a", ten), ("b", ten), ("b", ten), ("a", ten)]);
    }
}
