//! Taking the members that are not live out of the way of selections.

use std::cell::Cell;

use ecs_eid::raw::{Column, Found};
use ecs_group::{Group, Lap, Liveness};

use super::select::is_mostly_live;
use super::{Membership, NotDead};
use crate::world::{Entities, FileId};

/// Runs of members that each update may check in vain, besides one for so many removals.
const IDLE_RUNS: i64 = 16;
const REMOVALS_PER_IDLE_RUN: i64 = 16;
/// Runs that it may check in all, besides so many for each removal.
const MOST_RUNS: i64 = 2048;
const RUNS_PER_REMOVAL: i64 = 8;
/// What reaching a piece of a group costs, in runs.
const PIECE_COST: i64 = 6;
/// The groups that a first lap passes over after each one that it checks in vain.
const SAMPLING: usize = 31;

/// The checks that removals pay for. They free the groups that nobody reads.
///
/// A round is two laps. The first only samples, so that it soon finds a stretch of dead groups
/// behind many live ones. The second misses none.
#[derive(Clone, Copy, Default)]
pub(super) struct Round {
    lap: Option<Lap>,
    is_sampling: bool,
    /// Whether an entity has died since the last round began.
    is_due: bool,
    /// Negative when the last check cost more than was left.
    credit: i64,
}

/// Counts the runs that it is asked about.
struct Metered<'a>(NotDead<'a>, Cell<i64>);

impl Liveness for Metered<'_> {
    fn count_live(&self, first: u64, count: u64) -> u64 {
        self.1.set(self.1.get() + 1);
        self.0.count_live(first, count)
    }
}

impl Membership {
    /// Tidies the groups that reads have reported, which costs about what those reads did, and does
    /// the checks that these removals pay for.
    #[inline]
    pub(crate) fn update(&mut self, removals: u64, entities: &Entities) {
        while let Some(id) = self.reported().pop_first() {
            self.tidy(id, entities);
        }
        self.round.is_due |= removals > 0 && !self.listed.is_empty();
        if self.round.is_due || self.round.lap.is_some() {
            self.go_round(removals as i64, entities.column());
        }
    }

    /// A check that finds something earns credit, so a world with many dead groups is soon rid of
    /// them, while one with none spends next to nothing.
    fn go_round(&mut self, removals: i64, column: &Column) {
        let Round { lap, is_sampling, is_due, credit } = &mut self.round;
        *credit = (*credit).min(0) + IDLE_RUNS + removals / REMOVALS_PER_IDLE_RUN;
        let mut limit = MOST_RUNS + removals * RUNS_PER_REMOVAL;
        if lap.is_none() {
            (*lap, *is_sampling, *is_due) = (Some(self.listed.lap()), true, false);
        }
        while let Some(place) = lap.as_mut().filter(|_| *credit > 0 && limit > 0) {
            let live = Metered(NotDead(column), Cell::new(PIECE_COST));
            match self.listed.check_along(place, if *is_sampling { SAMPLING } else { 0 }, &live) {
                Some(true) => *credit += 8 * live.1.get(),
                Some(false) => *credit -= live.1.get(),
                None => *lap = std::mem::take(is_sampling).then(|| self.listed.lap()),
            }
            limit -= live.1.get();
        }
    }

    /// Drops a group's dead members and sets its unloaded ones aside, but for those in runs that
    /// are mostly live.
    #[cold]
    pub(crate) fn tidy(&mut self, id: u32, entities: &Entities) {
        let Some(group) = self.listed.get(id) else { return };
        let (column, mut staying) = (entities.column(), Group::new());
        let mut leaving: Vec<(FileId, u64)> = Vec::new();
        group.for_each_run(|first, count| match column.count_run(first, count) {
            Found { live: 0, unloaded: 0 } => {}
            found if is_mostly_live(found.live, count as usize) => staying.insert_run(first, count),
            _ => column.for_each_index(first, count, |index| {
                let eid = column.eid_at(index).get();
                if column.space().live().contains(index) {
                    staying.insert(eid);
                } else if let Some(file) = entities.file_of(index) {
                    leaving.push((file, eid));
                }
            }),
        });
        self.listed.put(id, staying);
        leaving.sort_unstable();
        for same in leaving.chunk_by(|a, b| a.0 == b.0) {
            self.aside.add(same[0].0, id, same.iter().map(|&(_, eid)| eid..eid + 1));
        }
    }

    /// Follows the death of every live member of the groups that `select_leaving` gave.
    pub(crate) fn despawned(&mut self, groups: &[(u32, bool)], entities: &Entities) {
        for &(id, lists_unloaded) in groups {
            match lists_unloaded {
                true => self.tidy(id, entities),
                false => drop(self.listed.take(id)),
            }
        }
    }
}

#[cfg(feature = "serde")]
impl Membership {
    /// Adds a group of a world that is being loaded.
    pub(crate) fn load(&mut self, id: u32, group: Group, entities: &Entities) -> bool {
        let tally = super::select::Tally::of(&group, entities.column());
        let is_whole = tally.found.live + tally.found.unloaded == group.len();
        let is_wasteful = tally.is_wasteful(&group);
        self.listed.put(id, group);
        if is_wasteful {
            self.tidy(id, entities);
        }
        is_whole
    }

    /// Follows the unloading to `file` of every live member of the groups that `select_leaving` gave.
    pub(crate) fn unloaded(&mut self, groups: &[(u32, bool)], file: FileId, entities: &Entities) {
        for &(id, lists_unloaded) in groups {
            if lists_unloaded {
                self.tidy(id, entities);
            } else if let Some(group) = self.listed.take(id) {
                let mut runs = Vec::new();
                group.for_each_run(|first, count| runs.push(first..first + count));
                runs.retain(|run| entities.column().count_kept(run.start, run.end - run.start) > 0);
                self.aside.add(file, id, runs.into_iter());
            }
        }
    }

    /// Lists again the members that were set aside for a file which has been reloaded.
    pub(crate) fn reloaded(&mut self, file: FileId, column: &Column) {
        self.aside.take_file(file, |id, run| {
            self.listed.insert_run(id, run.start, run.end - run.start, &NotDead(column));
        });
    }

    /// Adds the unloaded members of a group to `out`, for a caller that is about to release them.
    pub(crate) fn select_released(
        &mut self,
        id: u32,
        entities: &Entities,
        out: &mut ecs_core::raw::Bits,
    ) {
        let column = entities.column();
        let mut add = |first, count| column.select_unloaded(first, count, out);
        if let Some(group) = self.listed.get(id) {
            group.for_each_run(&mut add);
        }
        self.aside.take_group(id, |run| add(run.start, run.end - run.start));
    }

    /// Forgets the members that were set aside for a file whose entities have all been released.
    pub(crate) fn released(&mut self, file: FileId) {
        self.aside.take_file(file, |_, _| {});
    }
}

impl Membership {
    /// Panics unless what is set aside is in order, and would be listed again with its file.
    pub(crate) fn check(&self, entities: &Entities) {
        let column = entities.column();
        self.aside.check(|file, id, run| {
            assert!(entities.awaits(file), "group {id} has members aside for no file");
            column.for_each_index(run.start, run.end - run.start, |index| {
                assert!(!column.space().live().contains(index), "a live member is aside");
                assert!(entities.file_of(index).is_none_or(|theirs| theirs == file));
            });
        });
    }
}
