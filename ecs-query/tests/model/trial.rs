//! One run: each call, and then every check.

use std::collections::BTreeSet;

use super::check::{self, Versions};
use super::kept::Keepers;
use super::modded::Mirrors;
use super::ops::{Op, Verb};
use super::pairs::{Call, Unmet};
use super::rollback::Mark;
use super::shelter::Kind;
use super::{Run, clusters, followers, links, reach};
use crate::probe::alive_with_archives;

pub(super) struct Trial {
    pub(super) run: Run,
    /// How many probes were alive before the run.
    baseline: isize,
    versions: Versions,
    keepers: Keepers,
    mirrors: Mirrors,
}

impl Trial {
    /// `filters` chooses those of the kept queries.
    pub(super) fn new(is_followed: bool, kind: Kind, filters: &Op) -> Trial {
        let run = Run::new(is_followed, kind);
        let (baseline, versions) = (alive_with_archives(), run.world.versions());
        Trial { run, baseline, versions, keepers: Keepers::new(filters), mirrors: Mirrors::new() }
    }

    /// As `step`, and strikes the features that have met in it from `unmet`.
    pub(super) fn step_and_pair(&mut self, op: &Op, unmet: &mut Unmet) {
        if unmet.is_empty() {
            return self.step(op);
        }
        let (before, nobody) = (self.run.model.clone(), BTreeSet::new());
        self.step(op);
        unmet.strike(&Call {
            before: &before,
            after: &self.run.model,
            is_rollback: op.verb == Verb::Rollback,
            kept: &self.keepers.told,
            watched: self.run.followers.as_ref().map_or(&nobody, |followers| &followers.told),
        });
    }

    pub(super) fn step(&mut self, op: &Op) {
        let before = self.run.world.census::<u32>().0;
        let ((old_top, old_held), old_len) = (self.run.world.count_indexes(), self.run.world.len());
        let was_indexed = self.run.world.check_reverse_index();
        let has_panicked = self.run.apply(op);
        let hook_panicked = followers::HOOK_PANICKED.take();
        let is_indexed = self.run.world.check_reverse_index();
        self.check_world(op);
        self.check_probes(op);

        let world = &self.run.world;
        let ([sparse, packed, spread], gaps) = world.census::<u32>();
        let ((top, held), arrived) = (world.count_indexes(), world.len().saturating_sub(old_len));
        let has_new_pages =
            top as usize > old_top as usize + arrived && (top - old_top) % 1024 == 0;
        let states = [
            ("new pages for an adoption", op.verb == Verb::Adopt && has_new_pages),
            ("new pages for a reload", op.verb == Verb::Unarchive && has_new_pages),
            ("new pages for a rollback", op.verb == Verb::Rollback && has_new_pages),
            ("reload into held indexes", op.verb == Verb::Unarchive && held < old_held),
            (
                "evicted indexes released",
                op.verb == Verb::Update && held < old_held && world.memory().checkpoints == 0,
            ),
            ("sparse block", sparse > 0),
            ("packed block", packed > 0),
            ("spread block", spread > 0),
            ("slab", spread > 9),
            ("block split", op.verb == Verb::Insert && sparse < before[0] && packed > before[1]),
            ("half-finished rearrange", gaps > 0),
            ("rearrange around unloaded entities", gaps > 0 && world.unloaded_len() > 0),
            (
                "rearrange around reserved eids",
                gaps > 0 && self.run.model.clusters.reserved_len() > 0,
            ),
            ("reverse index dropped", was_indexed && !is_indexed),
            ("reverse index in an adoption", is_indexed && op.verb == Verb::Adopt),
            ("reverse index in a rollback", is_indexed && op.verb == Verb::Rollback),
            ("reverse index with unloaded entities", is_indexed && world.unloaded_len() > 0),
            ("panic", has_panicked),
            ("panic in a hook", hook_panicked),
        ];
        states.into_iter().filter(|state| state.1).for_each(|state| reach(state.0));
    }

    fn check_world(&mut self, op: &Op) {
        let Run { world, model, followers, checkpoint, .. } = &mut self.run;
        world.check_invariants();
        check::versions(world, &mut self.versions);
        check::everything(world, model, op);
        check::groups_of(world, model, op, followers.is_some());
        clusters::check(world, model);
        if let Some(followers) = followers {
            followers.check(world, model, op);
            links::check(world, model, op);
        }
        self.keepers.check(world, model, op);
        self.mirrors.check(world, model, op, followers.as_ref().map(|own| &own.labels));
        if let Some((world, model)) = checkpoint.as_ref().filter(|_| op.bits.is_multiple_of(13)) {
            // What they say of the clone is no news of this call.
            let told = std::mem::take(&mut self.keepers.told);
            self.keepers.check(world, model, op);
            self.keepers.told = told;
            links::check(world, model, op);
        }
    }

    /// No value has leaked, or has been dropped twice.
    fn check_probes(&mut self, op: &Op) {
        let is_exact = self.run.settle_archive() && self.run.world.memory().checkpoints == 0;
        let Run { model, checkpoint, marks, .. } = &self.run;
        let spare = checkpoint.as_ref().map_or(0, |(_, model)| model.probes());
        let least = model.probes() + spare + marks.iter().map(Mark::probes).sum::<usize>();
        let found = usize::try_from(alive_with_archives() - self.baseline)
            .expect("a value was dropped twice");
        assert!(found == least || found > least && !is_exact, "{found} alive after {op:?}");
    }

    pub(super) fn finish(self) {
        drop(self.run);
        assert_eq!(alive_with_archives(), self.baseline);
    }
}
