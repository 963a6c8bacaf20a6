//! What one call of a reader showed, and the search for samples that it accepts.
//!
//! Samples are a list of choices, which counts up like an odometer from one attempt to the next.

use std::any::TypeId;
use std::fmt::Display;

use serde::de;

use super::graph::Kind;

/// One step of a route, from a type to a type that it holds.
#[derive(Clone, Copy)]
pub(super) enum Segment {
    /// By position. The key of a map is 0, and the value 1.
    Element(usize),
    Field(&'static str),
    Variant(u32),
    /// Leads nowhere: it only shows which variant the reader takes a name for.
    VariantName(&'static str),
}

/// What a reader asks for.
#[derive(Clone, Copy)]
pub(super) enum Request {
    Leaf(&'static str),
    Composite(CompositeRequest),
}

/// A request for a type that holds others. Equal ones with a `visitor` are for the same type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct CompositeRequest {
    pub(super) kind: Kind,
    /// `None` for a visitor with state, which may read another type each time.
    pub(super) visitor: Option<TypeId>,
    pub(super) names: &'static [&'static str],
    pub(super) len: usize,
}

impl CompositeRequest {
    pub(super) fn of<V>(
        kind: Kind,
        names: &'static [&'static str],
        len: usize,
    ) -> CompositeRequest {
        let visitor = (size_of::<V>() == 0).then(typeid::of::<V>);
        CompositeRequest { kind, visitor, names, len: kind.fixed_len().unwrap_or(len) }
    }
}

/// Which of several samples was given.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    taken: usize,
    count: usize,
}

/// The budget that all attempts on one type share.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    steps: usize,
    /// How many more panics still lead to another sample. Each prints its message.
    panics: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { steps: 1 << 21, panics: 4 }
    }
}

impl Limits {
    pub(super) fn allow_a_step(self) -> bool {
        self.steps > 0
    }
}

/// Ends an attempt, whether it has found its answer or failed.
#[derive(Debug, thiserror::Error)]
#[error("the reader was only run to learn the shape of its type")]
pub(super) struct Stop;

impl de::Error for Stop {
    fn custom<T: Display>(_: T) -> Stop {
        Stop
    }
}

/// One call of a reader, and what it showed.
#[derive(Default)]
pub(super) struct Attempt {
    /// What was asked for at each position of the last step, and after how many choices.
    pub(super) seen: Vec<Option<(Request, usize)>>,
    /// What the reader took the name in the last step for, if that can be told.
    pub(super) key: Option<u64>,
    pub(super) has_arrived: bool,
    /// The choices to repeat, followed by the new ones.
    pub(super) choices: Vec<Choice>,
    pub(super) limits: Limits,
    pub(super) made: usize,
    /// The position of `seen` that the next request goes to.
    pub(super) watched: Option<usize>,
    /// A reader may ignore an error, and is then given nothing more.
    is_over: bool,
    /// The choice to change, once a sample has been rejected.
    blamed: Option<usize>,
    /// The enums of which a sample is being made. The smallest sample never holds its own type.
    pub(super) sampling: Vec<CompositeRequest>,
}

impl Attempt {
    pub(super) fn new(choices: Vec<Choice>, limits: Limits) -> Attempt {
        Attempt { choices, limits, ..Attempt::default() }
    }

    /// The choices to try next, if any could get further. The first `settled` are good.
    pub(super) fn next_choices(&self, settled: usize) -> Option<Vec<Choice>> {
        if self.has_arrived || !self.limits.allow_a_step() {
            return None;
        }
        let blamed = if self.is_over { self.blamed } else { self.last_open(settled) }?;
        let mut choices = self.choices[..=blamed].to_vec();
        choices[blamed].taken += 1;
        Some(choices)
    }

    /// The last choice since `start` that has a sample left.
    fn last_open(&self, start: usize) -> Option<usize> {
        (start..self.made).rfind(|&at| self.is_open(at))
    }

    fn is_open(&self, at: usize) -> bool {
        self.choices[at].taken + 1 < self.choices[at].count
    }

    pub(super) fn choose(&mut self, count: usize) -> usize {
        // A reader with state of its own may ask for something else than last time.
        if self.choices.get(self.made).is_none_or(|choice| choice.count != count) {
            self.choices.truncate(self.made);
            self.choices.push(Choice { taken: 0, count });
        }
        self.made += 1;
        self.choices[self.made - 1].taken
    }

    pub(super) fn pick<T: Copy>(&mut self, samples: &[T]) -> T {
        samples[self.choose(samples.len())]
    }

    pub(super) fn take_step(&mut self) -> Result<(), Stop> {
        self.limits.steps = self.limits.steps.saturating_sub(1);
        if self.is_over || !self.limits.allow_a_step() { Err(Stop) } else { Ok(()) }
    }

    pub(super) fn arrive(&mut self) -> Stop {
        (self.has_arrived, self.is_over) = (true, true);
        Stop
    }

    /// Notes that the sample which began at the choice `start` was rejected. Only the innermost
    /// counts, so that the good samples before it are not varied in vain.
    pub(super) fn reject(&mut self, start: usize, has_panicked: bool) {
        if !std::mem::replace(&mut self.is_over, true) {
            let may_retry = !has_panicked || self.limits.panics > 0;
            self.limits.panics = self.limits.panics.saturating_sub(has_panicked.into());
            self.blamed = self.last_open(start).filter(|_| may_retry);
        }
    }

    /// Blames the choice of a variant, if nothing within the rejected variant is left to try.
    pub(super) fn reject_variant(&mut self, choice: usize) {
        if self.blamed.is_none() && self.is_open(choice) {
            self.blamed = Some(choice);
        }
    }
}
