//! The operations that a run draws from, and what their bits stand for.

use ecs_query::{Eid, EntityBuilder};

use super::rollback::Sprite;
use super::{GROUPS, Record, clusters};
use crate::probe::{Red, probe, wide};

macro_rules! verbs {
    ($($verb:ident * $weight:literal),*) => {
        #[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
        pub(super) enum Verb { $($verb),* }
        static VERBS: &[Verb] = &{
            let mut all = [Verb::Spawn; 0 $(+ $weight)*];
            let mut at = 0;
            $(let end = at + $weight; while at < end { all[at] = Verb::$verb; at += 1; })*
            all
        };
    };
}

verbs!(
    Spawn * 5,
    Batch * 5,
    Insert * 8,
    Remove * 4,
    RemoveAll * 1,
    Despawn * 6,
    DespawnLater * 3,
    Update * 8,
    Compact * 1,
    Shrink * 1,
    Clear * 1,
    Regroup * 4,
    TagGroups * 2,
    DespawnGroups * 1,
    Write * 4,
    Retag * 3,
    Propagate * 1,
    ClearChanges * 3,
    Commands * 2,
    SaveAndLoad * 2,
    LoadInto * 1,
    Release * 2,
    Archive * 6,
    Unarchive * 6,
    Slot * 2,
    Adopt * 3,
    Checkpoint * 1,
    Restore * 1,
    Mark * 7,
    Forget * 2,
    Rollback * 7,
    Duplicate * 1,
    Relate * 7,
    Strand * 4,
    Thin * 2,
    Revisit * 2,
    Mod * 7,
    Twin * 2,
    Cluster * 4,
    Scatter * 1,
    Desert * 1,
    Redo * 2,
    Resume * 1
);

/// The verbs of a run, which may be one that declares no cluster. It then lacks those from
/// `Cluster` on.
pub(super) fn verbs(has_clusters: bool) -> &'static [Verb] {
    &VERBS[..VERBS.partition_point(|&verb| has_clusters || verb < Verb::Cluster)]
}

/// A verb, for every `stride`th of `reach` entities from the fraction `from` on. `bits` picks among
/// its variants, and `fuse` says which clone, drop or hook panics.
#[derive(Clone, Debug)]
pub(super) struct Op {
    pub(super) verb: Verb,
    pub(super) from: f64,
    pub(super) reach: usize,
    pub(super) stride: usize,
    pub(super) bits: u32,
    pub(super) fuse: usize,
}

impl Op {
    /// For [`Verb::Duplicate`].
    pub(super) fn clones_a_tree(&self) -> bool {
        !self.bit(0) && self.bit(1)
    }

    pub(super) fn bit(&self, at: u32) -> bool {
        self.bits >> at & 1 != 0
    }

    pub(super) fn group(&self) -> u32 {
        (self.bits >> 8) % GROUPS
    }

    /// The operations that it stands for. Chance alone would seldom unload some links of a chain,
    /// and kill or relink their neighbours before they come back.
    pub(super) fn steps(self) -> Vec<Op> {
        match self.verb {
            Verb::Strand | Verb::Thin | Verb::Revisit => {}
            Verb::Desert => return clusters::desertion(&self),
            Verb::Redo => return clusters::redoing(&self),
            Verb::Resume => return clusters::resumption(&self),
            _ => return vec![self],
        }
        let step = |verb, low_bits: u32, stride| {
            let (bits, reach) = (self.bits & 0x300 | low_bits, self.reach % 40 + 4);
            Op { verb, bits, stride, reach, ..self }
        };
        let (relation, meanwhile) =
            (self.bits & 1, if self.bit(1) { Verb::Relate } else { Verb::Despawn });
        // The family's head keeps its link, so the next of them closes a loop through the unloaded.
        let (chain, family) = (relation, relation | 2 << 2);
        let (away, back) = (Verb::Archive, Verb::Unarchive);
        if self.verb == Verb::Revisit {
            // Some get new sprites during a visit that is then rolled back.
            let (leave, sprite) = (step(away, relation, 1), 1 << 6);
            let before = [step(Verb::Regroup, 2, 1), leave.clone(), step(Verb::Mark, 0, 1)];
            let visit = [step(back, 0, 1), step(Verb::Insert, sprite | self.bits & 7, 2)];
            let after = [step(Verb::Rollback, 1 << 5, 1), step(back, 0, 1)];
            let steps = before.into_iter().chain(visit).chain(self.bit(1).then_some(leave));
            return steps.chain(after).collect();
        }
        if self.verb == Verb::Thin {
            // Some of the unloaded die, and their eids are taken before the rest come back.
            let first =
                [step(Verb::Regroup, 2, 1), step(away, relation, 1), step(Verb::Release, 0, 2)];
            return first
                .into_iter()
                .chain([step(Verb::Adopt, self.bits & 0x3f, 1), step(back, 0, 1)])
                .collect();
        }
        vec![
            step(Verb::Relate, chain, 1),
            step(Verb::Regroup, 2, 3),
            step(away, self.bits >> 3 & 1, 1),
            step(meanwhile, family, 2),
            step(back, 0, 1),
        ]
    }

    /// The components that the low bits choose, which are also given to `record`.
    pub(super) fn bundle(&self, eid: Eid, record: &mut Record) -> EntityBuilder {
        let (mut builder, value) = (EntityBuilder::new(), eid.get() as u32 ^ self.bits);
        if self.bit(0) || self.bit(4) {
            builder.add(value);
            record.set_plain(value);
        }
        if self.bit(1) {
            builder.add(wide(value));
            record.set_wide(value);
        }
        if self.bit(6) {
            builder.add(Sprite(value));
            record.sprite = Some(value);
        }
        if self.bit(2) {
            builder.add(probe());
            record.probe = true;
        }
        if self.bit(3) {
            builder.add(Red);
            record.red = true;
        }
        if self.bit(7) {
            record.modded.add(value, self.bits >> 12, &mut builder);
        }
        builder
    }
}
