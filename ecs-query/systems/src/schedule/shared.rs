//! A stage of systems that share the world.

use ecs_query::World;

use super::run::{Label, Run, Stopwatch};
use crate::access::{Reason, Uses};
use crate::error::attempt;
use crate::function::Runner;
use crate::param::Phase;

/// Systems between two points at which commands are applied. The first three lists have an entry for each.
#[derive(Default)]
pub(super) struct SharedStage {
    pub(super) runners: Vec<Box<dyn Runner<()>>>,
    pub(super) labels: Vec<Label>,
    pub(super) links: Vec<Links>,
    /// The positions of the systems that have each of the [needs](crate::access::Needs).
    with_messages: Vec<usize>,
    with_state: Vec<usize>,
    with_commands: Vec<usize>,
    #[cfg(feature = "rayon")]
    pub(super) estimate: super::estimate::Estimate,
    #[cfg(feature = "rayon")]
    pub(super) contest: super::contest::Contest,
}

/// A system's place in the order.
pub(super) struct Links {
    uses: Uses,
    /// The earlier systems that it waits for, without those that one of these waits for already.
    pub(super) waits_for: Vec<(usize, Reason)>,
    /// The later systems that have it in `waits_for`.
    pub(super) holds_up: Vec<usize>,
}

impl SharedStage {
    pub(super) fn push(&mut self, runner: Box<dyn Runner<()>>, label: Label, uses: Uses) {
        let (own, mut waits_for) = (self.runners.len(), Vec::new());
        let mut is_awaited = vec![false; own];
        for (at, earlier) in self.links.iter_mut().enumerate().rev() {
            if !is_awaited[at] {
                let Some(reason) = uses.reason_to_follow(&earlier.uses) else { continue };
                waits_for.push((at, reason));
                earlier.holds_up.push(own);
            }
            earlier.waits_for.iter().for_each(|&(before, _)| is_awaited[before] = true);
        }
        waits_for.reverse();
        self.with_messages.extend(uses.needs.messages.then_some(own));
        self.with_state.extend(uses.needs.state.then_some(own));
        self.with_commands.extend(uses.needs.commands.then_some(own));
        self.runners.push(runner);
        self.labels.push(label);
        self.links.push(Links { uses, waits_for, holds_up: Vec::new() });
    }

    #[inline(always)]
    pub(super) fn tend(&mut self, phase: &mut Phase<'_>, world: &mut World, run: &mut Run) {
        let tended = match phase {
            Phase::Enrol | Phase::Trim => &self.with_messages,
            Phase::Load | Phase::Store => &self.with_state,
            Phase::Apply(_) => &self.with_commands,
        };
        for &at in tended {
            run.tend((&mut *self.runners[at], &self.labels[at]), phase, world);
        }
    }

    #[inline]
    pub(super) fn run(&mut self, world: &mut World, is_timed: bool, run: &mut Run) {
        self.tend(&mut Phase::Load, world, run);
        self.run_systems(world, is_timed, run);
        // All state is back before any command runs, since a command may save the world.
        self.tend(&mut Phase::Store, world, run);
        self.tend(&mut Phase::Apply(&mut Vec::new()), world, run);
    }

    #[inline]
    fn run_systems(&mut self, world: &World, is_timed: bool, run: &mut Run) {
        #[cfg(feature = "rayon")]
        if self.may_use_threads(run.settings.threads, is_timed) {
            return self.run_where_faster(world, is_timed, run);
        }
        self.run_on_one_thread(world, is_timed, run);
        #[cfg(feature = "rayon")]
        self.note_times(is_timed, run);
    }

    #[inline(always)]
    pub(super) fn run_on_one_thread(&mut self, world: &World, is_timed: bool, run: &mut Run) {
        if is_timed {
            let mut stopwatch = Stopwatch::start(true);
            self.run_in_turn(world, run, |label| stopwatch.lap(label));
        } else {
            self.run_in_turn(world, run, |_| {});
        }
    }

    #[inline(always)]
    fn run_in_turn(
        &mut self,
        world: &World,
        run: &mut Run,
        mut after_each: impl FnMut(&mut Label),
    ) {
        for (runner, label) in self.runners.iter_mut().zip(&mut self.labels) {
            if let Err(cause) = attempt(|| runner.run(world)) {
                run.fail(label, cause);
            }
            after_each(label);
        }
    }
}
