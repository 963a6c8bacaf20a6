//! What a program gives the driver: workloads, their ways, and the samples that those take.

use std::any::Any;
use std::cell::OnceCell;
use std::hint::black_box;

use crate::timer::time;

/// The smallest size at which every sized workload can run.
pub const MIN_SIZE: usize = 10_000;

/// A piece of work, and the ways to do it. All ways must compute the same checksums.
#[allow(missing_debug_implementations, reason = "it holds closures")]
pub struct Workload {
    /// The name on the command line and in the results.
    pub name: &'static str,
    /// The ways, in the order of the results.
    pub ways: Vec<Way>,
    /// Computes the right checksums without any engine, so that a way is checked even when it runs
    /// alone. The model's times are not reported.
    pub model: Option<Way>,
    /// The entity counts of a default run. It is empty if the workload has one fixed size.
    pub sizes: &'static [usize],
    /// The size that `--huge` adds.
    pub huge_size: Option<usize>,
    /// The limit of `--size`.
    pub max_size: usize,
    /// Takes the place of `--repeats`, for a figure that never varies.
    pub repeats: Option<usize>,
    /// Whether the workload takes minutes and gigabytes, and so is timed only when it is named.
    pub on_request: bool,
    /// Whether it is part of the means. The counted set is fixed, so that means can be compared.
    pub counted: bool,
}

impl Workload {
    /// A workload of one fixed size, whose ways are checked against each other.
    pub fn new(name: &'static str, ways: Vec<Way>) -> Workload {
        Workload {
            name,
            ways,
            model: None,
            sizes: &[],
            huge_size: None,
            max_size: 0,
            repeats: None,
            on_request: false,
            counted: true,
        }
    }

    pub(crate) fn label(&self, size: usize) -> String {
        if self.sizes.is_empty() { self.name.into() } else { format!("{} at {size}", self.name) }
    }
}

/// One implementation of a workload. It builds nothing until it is started.
#[allow(missing_debug_implementations, reason = "it holds a closure")]
pub struct Way {
    /// `engine`, or `engine/variant`.
    pub name: &'static str,
    pub(crate) start: Box<dyn FnMut(&Input) -> Sampler<'_>>,
}

impl Way {
    /// A way that does its own timing. `start` builds a world, once for each size.
    pub fn new(name: &'static str, start: impl FnMut(&Input) -> Sampler<'_> + 'static) -> Way {
        Way { name, start: Box::new(start) }
    }

    /// A way that repeats one step, for a workload of fixed size. Only `step` is timed.
    pub fn stepped<S: 'static>(
        name: &'static str,
        build: impl FnOnce() -> S + 'static,
        step: impl FnMut(&mut S) + 'static,
        checksum: impl FnMut(&mut S) -> u64 + 'static,
    ) -> Way {
        Way::from_stepper(name, Box::new(move || Box::new((build(), step, checksum))))
    }

    /// This is not generic, so that the suite's hundreds of ways share one copy of it.
    fn from_stepper(name: &'static str, build: Box<dyn FnOnce() -> Box<dyn Stepper>>) -> Way {
        let mut build = Some(build);
        Way::new(name, move |_| {
            let mut stepper = build.take().expect("a workload of fixed size is started once")();
            Box::new(move |round| {
                let steps = round.steps.unwrap_or(2);
                // An untimed step refills the caches, which the previous way has used.
                stepper.steps(1);
                let (ns, ()) = time(|| stepper.steps(steps));
                let checksum = if round.is_checked { stepper.checksum() } else { 0 };
                Sample::of("ns/step", ns / steps as f64, checksum)
            })
        })
    }
}

/// Whether the way with this name uses this library.
pub(crate) fn is_ours(way: &str) -> bool {
    way.split('/').next() == Some("ecs")
}

trait Stepper {
    fn steps(&mut self, count: usize);
    fn checksum(&mut self) -> u64;
}

impl<S, F: FnMut(&mut S), G: FnMut(&mut S) -> u64> Stepper for (S, F, G) {
    fn steps(&mut self, count: usize) {
        for _ in 0..count {
            self.1(black_box(&mut self.0));
        }
    }

    fn checksum(&mut self) -> u64 {
        self.2(&mut self.0)
    }
}

/// What the ways of a workload are started with.
#[derive(Debug)]
pub struct Input {
    /// The number of entities, or 0 for a workload of fixed size.
    pub size: usize,
    pub(crate) shared: OnceCell<Box<dyn Any>>,
}

impl Input {
    /// Data that is too large to copy for each way. Only the first caller's `make` runs.
    ///
    /// # Panics
    ///
    /// If two ways of a workload ask for different types.
    pub fn shared<T: Any>(&self, make: impl FnOnce() -> T) -> &T {
        self.shared.get_or_init(|| Box::new(make())).downcast_ref().expect("one shared type")
    }
}

/// A way whose world has been built. Each call takes one sample.
pub type Sampler<'a> = Box<dyn FnMut(Round) -> Sample + 'a>;

/// What the driver asks of a sample. Every way, and the model, is asked the same.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    /// Counts from 0, and seeds the sample's random choices.
    pub number: usize,
    /// How many times a sample repeats its step or pass. With `None`, the way chooses.
    pub steps: Option<usize>,
    /// Whether the driver will compare the checksums.
    pub is_checked: bool,
}

/// What one way measured in one round.
#[derive(Clone, Debug)]
pub struct Sample {
    /// Each figure has a unit, such as `ns/frame` or `bytes/entity`, and a value.
    pub figures: Vec<(&'static str, f64)>,
    /// A digest of what the way computed.
    pub checksum: u64,
}

impl Sample {
    /// A sample with one figure.
    pub fn of(unit: &'static str, value: f64, checksum: u64) -> Sample {
        Sample { figures: vec![(unit, value)], checksum }
    }

    /// A sample whose figures are these totals divided by `count`.
    pub fn per(count: usize, totals: &[(&'static str, f64)], checksum: u64) -> Sample {
        let figures = totals.iter().map(|&(unit, total)| (unit, total / count as f64)).collect();
        Sample { figures, checksum }
    }
}

/// Adds a checksum to those of earlier steps. The result depends on their order.
#[inline]
pub fn chain(so_far: u64, next: u64) -> u64 {
    (so_far.rotate_left(23) ^ next).wrapping_mul(0x2545_f491_4f6c_dd1d)
}
