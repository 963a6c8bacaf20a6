//! Whether an eid that was kept outside a world still means the same entity.
//!
//! A rollback or a restore hands eids out again. So whoever keeps an eid keeps a [`DatedEid`],
//! which also has the *time* on a process-wide clock. A world's [`Lineage`] lists the eids and
//! times whose entities it has undone. A rollback or a restore also changes the lineage to that of
//! its state, so a redo makes such an eid valid again.
#![cfg_attr(not(feature = "text"), allow(dead_code))]

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use ecs_eid::Eid;

use super::{Entities, EntityState, new_epoch};
use crate::sets::{EidRuns, cold_sort_by, cold_sort_by_key};

/// Ticks only when an eid is dated, so that a program which dates none records nothing.
static CLOCK: AtomicU64 = AtomicU64::new(0);

/// The lineage that each world of this process had when it became a copy of another. An entry lives
/// while that world or a checkpoint descends from that state. Copies that were made before any eid
/// was dated are left out.
static COPIES: Mutex<Vec<Weak<PastLineage>>> = Mutex::new(Vec::new());

fn copies() -> MutexGuard<'static, Vec<Weak<PastLineage>>> {
    COPIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An eid, and a time at which it named the intended entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DatedEid {
    pub(crate) eid: Eid,
    time: u64,
    /// Its world's family and own number, if it is known which world that is.
    world: Option<(u64, u64)>,
}

impl DatedEid {
    pub(crate) fn now(eid: Eid, world: Option<&Lineage>) -> DatedEid {
        DatedEid {
            eid,
            time: CLOCK.fetch_add(1, Relaxed),
            world: world.map(|lineage| (lineage.family, lineage.number)),
        }
    }
}

/// These eids meant other entities at these times.
#[derive(Clone)]
struct Undone {
    times: Range<u64>,
    eids: EidRuns,
    /// So did every eid that was dated at its spawn in the world of this number. `eids` is empty
    /// then.
    born_in: Option<u64>,
}

impl Undone {
    fn new(times: Range<u64>, eids: EidRuns) -> Undone {
        Undone { times, eids, born_in: None }
    }

    fn ends(&self, DatedEid { eid, time, world }: DatedEid) -> bool {
        let is_born = || world.is_some_and(|(_, number)| self.born_in == Some(number));
        self.times.contains(&time) && (self.eids.contains(eid) || is_born())
    }
}

/// When a world last became a copy of another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fork {
    epoch: u64,
    time: u64,
    next: u64,
    /// The epoch that the other world had, and its count of reused eids.
    source: (u64, u64),
}

/// What one state of a world knows of the eids that it shares with other states.
#[derive(Clone)]
pub(crate) struct Lineage {
    /// Shared by a world and its clones.
    family: u64,
    /// Identifies the world, and stays with it through a restore.
    number: u64,
    /// The eids below this may have come from a world of another family.
    first_own: u64,
    fork: Option<Fork>,
    undone: Option<Arc<[Undone]>>,
    /// Keeps the world's entry in `COPIES` alive.
    as_copied: Option<Arc<PastLineage>>,
}

impl Lineage {
    pub(super) fn new(family: u64, first: Eid) -> Lineage {
        let (fork, undone, as_copied) = (None, None, None);
        Lineage { family, number: family, first_own: first.get(), fork, undone, as_copied }
    }

    /// Whether nothing says that the eid has passed to another entity. O(undos that ended a dated
    /// eid).
    pub(crate) fn upholds(&self, dated @ DatedEid { eid, time, world }: DatedEid) -> bool {
        let is_shared = |(family, number)| match family == self.family {
            true => number == self.number || self.fork.is_some_and(|fork| time < fork.time),
            false => eid.get() < self.first_own,
        };
        world.is_none_or(is_shared) && !self.undone().any(|entry| entry.ends(dated))
    }

    pub(crate) fn is_related_to(&self, other: &Lineage) -> bool {
        self.family == other.family
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.undone().map(|entry| size_of_val(entry) + size_of_val(entry.eids.runs())).sum()
    }

    fn undone(&self) -> impl Iterator<Item = &Undone> {
        self.undone.iter().flat_map(|all| all.iter())
    }

    /// The undone entries, cut to the times from `start` on.
    fn undone_since(&self, start: u64) -> impl Iterator<Item = Undone> {
        let later = self.undone().filter(move |entry| entry.times.end > start);
        later.map(move |entry| Undone {
            times: entry.times.start.max(start)..entry.times.end,
            ..entry.clone()
        })
    }

    fn with(self, more: impl Iterator<Item = Undone>) -> Lineage {
        let mut all: Vec<_> = self.undone().cloned().chain(more).collect();
        all.retain(|entry| {
            !entry.times.is_empty() && (!entry.eids.is_empty() || entry.born_in.is_some())
        });
        // Undoing the same eids again and again makes one entry.
        let bounds = |run: &Range<u64>| (run.start, run.end);
        cold_sort_by(&mut all, |a, b| {
            let order = a.eids.runs().iter().map(bounds).cmp(b.eids.runs().iter().map(bounds));
            order.then((a.born_in, a.times.start).cmp(&(b.born_in, b.times.start)))
        });
        all.dedup_by(|later, entry| {
            let goes_on = (&later.eids, later.born_in) == (&entry.eids, entry.born_in)
                && later.times.start <= entry.times.end;
            if goes_on {
                entry.times.end = entry.times.end.max(later.times.end);
            }
            goes_on
        });
        cold_sort_by_key(&mut all, |entry| (entry.born_in, bounds(&entry.times)));
        all.dedup_by(|later, entry| {
            let is_same = (&later.times, later.born_in) == (&entry.times, entry.born_in);
            if is_same {
                entry.eids = entry.eids.runs().iter().chain(later.eids.runs()).cloned().collect();
            }
            is_same
        });
        Lineage { undone: (!all.is_empty()).then(|| all.into()), ..self }
    }
}

/// The lineage that a world has now, for code that must check a dated eid without access to the
/// world.
#[derive(Clone)]
pub(crate) struct SharedLineage(Arc<Mutex<Lineage>>);

impl SharedLineage {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Lineage> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A lineage as a checkpoint or a copy has it, with the time at which it was taken.
#[derive(Clone)]
pub(super) struct PastLineage {
    lineage: Lineage,
    time: u64,
}

impl Entities {
    pub(crate) fn lineage(&self) -> &Lineage {
        &self.lineage
    }

    pub(crate) fn share_lineage(&mut self) -> SharedLineage {
        let share = || SharedLineage(Arc::new(Mutex::new(self.lineage.clone())));
        self.shared_lineage.get_or_insert_with(share).clone()
    }

    /// Whether the eid has been handed out, and still names the entity that it named when it was
    /// dated.
    pub(crate) fn recognises(&self, dated: DatedEid) -> bool {
        self.is_past(dated.eid) && self.lineage.upholds(dated)
    }

    /// Returns a test of whether an entity whose eid was dated at its spawn in this world has been
    /// undone for good: none of `checkpoints` has it, and no copy of the world does.
    pub(crate) fn undone_for_good<'a>(
        &'a self,
        checkpoints: Vec<&'a EntityState>,
    ) -> impl Fn(DatedEid) -> bool {
        let ours = &self.lineage;
        let copies: Vec<_> = copies().iter().filter_map(Weak::upgrade).collect();
        move |dated| {
            let Some((family, _)) = dated.world.filter(|world| world.1 == ours.number) else {
                return false;
            };
            let related =
                copies.iter().filter(|copy| [family, ours.family].contains(&copy.lineage.family));
            let mut past =
                checkpoints.iter().map(|state| &state.lineage).chain(related.map(|copy| &**copy));
            !ours.upholds(dated)
                && !past.any(|then| dated.time < then.time && then.lineage.upholds(dated))
        }
    }

    fn set_lineage(&mut self, lineage: Lineage) {
        self.shared_lineage.iter().for_each(|shared| *shared.lock() = lineage.clone());
        self.lineage = lineage;
    }

    pub(super) fn past_lineage(&self) -> PastLineage {
        PastLineage { lineage: self.lineage.clone(), time: CLOCK.load(Relaxed) }
    }

    /// Call this in a rollback. The eids that were `born` between the two states then name other
    /// entities.
    pub(super) fn roll_lineage_back(&mut self, to: &PastLineage, born: &EidRuns) {
        let (mut lineage, times) = (to.lineage.clone(), to.time..CLOCK.load(Relaxed));
        if !times.is_empty() {
            let ended = Undone::new(times, born.clone());
            lineage = lineage.with(self.lineage.undone_since(to.time).chain([ended]));
        }
        self.set_lineage(lineage);
    }

    /// The eids that spawns may still hand out.
    fn unissued(&self) -> EidRuns {
        let mut eids = EidRuns::at(self.space().reserved(), &self.column);
        eids.push(self.column.next().get()..u64::MAX);
        eids
    }

    /// Prepares for this world to become a copy of `source`.
    pub(super) fn copy_lineage_from(&mut self, source: &Entities) {
        let (ours, other, time) = (&self.lineage, &source.lineage, CLOCK.load(Relaxed));
        let (next, counts) =
            (source.column.next().get(), (source.epoch(), source.reused_eids.count()));
        let fork = Some(Fork { epoch: new_epoch(), time, next, source: counts });
        let mut lineage = Lineage { fork, number: ours.number, as_copied: None, ..other.clone() };
        if time > 0 {
            let missing = Undone::new(0..time, source.unissued());
            // Since the two worlds diverged, each may have given the same eids to entities of its
            // own.
            let last_fork = ours.fork.max(other.fork).filter(|_| ours.is_related_to(other));
            let diverged =
                last_fork.map(|Fork { time: start, next, source: (epoch, count), .. }| {
                    let reborn = if epoch == self.epoch() {
                        self.reused_eids.since(count)
                    } else {
                        EidRuns::default()
                    };
                    let runs =
                        reborn.runs().iter().cloned().chain(Some(next..self.column.next().get()));
                    Undone::new(start..time, runs.collect())
                });
            let copied_at = other.fork.map_or(0, |fork| fork.time);
            let born_in = last_fork.map(|_| ours.number);
            let unborn = Undone { times: copied_at..time, eids: EidRuns::default(), born_in };
            lineage =
                lineage.with(ours.undone_since(copied_at).chain(diverged).chain([missing, unborn]));
            let (past, mut all) =
                (Arc::new(PastLineage { lineage: lineage.clone(), time }), copies());
            if all.len() == all.capacity() {
                all.retain(|copy| copy.strong_count() > 0);
            }
            all.push(Arc::downgrade(&past));
            lineage.as_copied = Some(past);
        }
        self.set_lineage(lineage);
    }

    /// Says that the eids so far were read from a file, and so are those of the world that wrote
    /// it.
    #[cfg(feature = "serde")]
    pub(crate) fn inherit_eids(&mut self) {
        let missing = Undone::new(0..CLOCK.load(Relaxed), self.unissued());
        let lineage = Lineage::new(self.lineage.family, self.column.next());
        self.set_lineage(lineage.with([missing].into_iter()));
    }
}
