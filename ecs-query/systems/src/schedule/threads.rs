//! Running the systems of a stage on rayon's threads, and deciding whether that pays.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::AcqRel;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use ecs_query::World;
use rayon::Scope;

use super::estimate::{COST_OF_THREADS, Estimate};
use super::run::{Label, Run, Stopwatch, Threads};
use super::shared::{Links, SharedStage};
use crate::error::{Cause, attempt};
use crate::function::Runner;

/// One system during a run.
struct Task<'a> {
    /// Only the thread that runs the system locks it.
    work: Mutex<Work<'a>>,
    unfinished_before: AtomicUsize,
    links: &'a Links,
}

struct Work<'a> {
    runner: &'a mut dyn Runner<()>,
    label: &'a mut Label,
    failure: Option<Cause>,
}

struct Tasks<'a> {
    list: Vec<Task<'a>>,
    world: &'a World,
    is_timed: bool,
}

impl SharedStage {
    /// Updates the estimate after a run.
    #[inline]
    pub(super) fn note_times(&mut self, is_timed: bool, run: &Run) {
        match (is_timed, run.settings.threads) {
            (false, _) => {}
            (true, Threads::WhenFaster) => {
                let work = self.labels.iter().map(|label| label.time).sum();
                self.estimate.note(work, self.saving_by_threads(work));
            }
            // The other settings need no estimate, and an old one might keep every run timed.
            (true, _) => self.estimate = Estimate::Unknown,
        }
    }

    /// The most that threads could have saved in the last timed run, or zero if that is too little to
    /// matter. Asking for the number of threads starts rayon's pool, so that comes last.
    fn saving_by_threads(&self, work: Duration) -> Duration {
        if work <= COST_OF_THREADS {
            return Duration::ZERO;
        }
        let mut ends: Vec<Duration> = Vec::with_capacity(self.links.len());
        for (links, label) in self.links.iter().zip(&self.labels) {
            let start = links.waits_for.iter().map(|&(at, _)| ends[at]).max().unwrap_or_default();
            ends.push(start + label.time);
        }
        let slowest_chain = ends.into_iter().max().unwrap_or_default();
        if work - slowest_chain <= COST_OF_THREADS {
            return Duration::ZERO;
        }
        work - slowest_chain.max(work / rayon::current_num_threads() as u32)
    }

    /// A first run that is not timed has no clock, and so would never learn that threads do not pay.
    #[inline]
    pub(super) fn may_use_threads(&self, threads: Threads, is_timed: bool) -> bool {
        match (threads, self.estimate) {
            (Threads::Never, _) | (Threads::WhenFaster, Estimate::Light) => false,
            (Threads::WhenFaster, Estimate::Heavy { .. }) => {
                self.estimate.favours_threads() && rayon::current_num_threads() > 1
            }
            (Threads::WhenFaster, Estimate::Unknown) => is_timed && self.can_use_threads(),
            (Threads::Always, _) => self.can_use_threads(),
        }
    }

    fn can_use_threads(&self) -> bool {
        let follows_its_neighbour =
            |at: usize| self.links[at].waits_for.last().is_some_and(|last| last.0 == at - 1);
        !(1..self.links.len()).all(follows_its_neighbour) && rayon::current_num_threads() > 1
    }

    /// Runs a stage that [may use threads](Self::may_use_threads), and learns from its times.
    #[inline(never)]
    pub(super) fn run_where_faster(&mut self, world: &World, is_timed: bool, run: &mut Run) {
        let (Threads::WhenFaster, Estimate::Heavy { work, .. }) =
            (run.settings.threads, self.estimate)
        else {
            self.run_on_threads(world, is_timed, run);
            return self.note_times(is_timed, run);
        };
        let start = is_timed.then(Instant::now);
        if self.contest.choose_threads(work) {
            self.run_on_threads(world, is_timed, run);
        } else {
            self.run_on_one_thread(world, is_timed, run);
        }
        let time = start.map(|start| start.elapsed());
        self.note_times(is_timed, run);
        // One thread wins every light run, which says nothing about the heavy ones.
        if let Some(time) = time.filter(|_| self.estimate.was_last_run_heavy()) {
            self.contest.record(time);
        }
    }

    fn run_on_threads(&mut self, world: &World, is_timed: bool, run: &mut Run) {
        let systems = self.runners.iter_mut().zip(&mut self.labels).zip(&self.links);
        let list = systems.map(|((runner, label), links)| Task {
            work: Mutex::new(Work { runner: &mut **runner, label, failure: None }),
            unfinished_before: links.waits_for.len().into(),
            links,
        });
        let tasks = Tasks { list: list.collect(), world, is_timed };
        rayon::scope(|scope| {
            let is_free = |&at: &usize| tasks.list[at].links.waits_for.is_empty();
            tasks.run_from(tasks.share((0..tasks.list.len()).filter(is_free), scope), scope);
        });
        for task in tasks.list {
            let Work { label, failure, .. } =
                task.work.into_inner().unwrap_or_else(PoisonError::into_inner);
            failure.into_iter().for_each(|cause| run.fail(label, cause));
        }
    }
}

impl Tasks<'_> {
    /// Offers all of the `ready` tasks but the first to other threads, and returns the first.
    fn share<'s>(
        &'s self,
        mut ready: impl Iterator<Item = usize>,
        scope: &Scope<'s>,
    ) -> Option<usize> {
        let first = ready.next()?;
        ready.for_each(|at| scope.spawn(move |scope| self.run_from(Some(at), scope)));
        Some(first)
    }

    /// Runs a task, and then one that was waiting for it, whose data this core is likely to have. No task
    /// ever blocks on another, so a system can use the pool itself.
    fn run_from<'s>(&'s self, mut next: Option<usize>, scope: &Scope<'s>) {
        while let Some(task) = next.map(|at| &self.list[at]) {
            let mut work = task.work.lock().unwrap_or_else(PoisonError::into_inner);
            let mut stopwatch = Stopwatch::start(self.is_timed);
            work.failure = attempt(|| work.runner.run(self.world)).err();
            stopwatch.lap(work.label);
            let is_now_ready =
                |&at: &usize| self.list[at].unfinished_before.fetch_sub(1, AcqRel) == 1;
            next = self.share(task.links.holds_up.iter().copied().filter(is_now_ready), scope);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schedule::{Schedule, Stage};

    fn stage(frame: &mut Schedule) -> &mut SharedStage {
        let Stage::Shared(stage) = &mut frame.stages[0] else { panic!("it has plain systems") };
        stage
    }

    #[test]
    fn the_idle_runs_after_a_heavy_one_are_all_counted_and_stay_out_of_the_contest() {
        let (mut world, mut frame) = (World::new(), Schedule::new("frame"));
        frame.add(|| {}).add(|| {});
        stage(&mut frame).estimate = Estimate::Light;
        stage(&mut frame).estimate.note(Duration::from_millis(2), Duration::from_millis(1));
        let contest = |frame: &mut Schedule| format!("{:?}", stage(frame).contest);
        // Interruptions can make a run heavy, so this allows for many times the 251 runs.
        let mut was_any_heavy = false;
        let mut ends_light = || {
            (0..5000).any(|_| {
                let before = contest(&mut frame);
                frame.run(&mut world).unwrap();
                let estimate = stage(&mut frame).estimate;
                was_any_heavy |= estimate.was_last_run_heavy();
                assert!(was_any_heavy || contest(&mut frame) == before);
                estimate == Estimate::Light
            })
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        assert!(pool.install(&mut ends_light));
    }
}
