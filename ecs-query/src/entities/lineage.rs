//! Whether an eid that was kept outside a world still means the same entity.
//!
//! A rollback or a restore hands eids out again. Whoever keeps an eid notes the *time* of that. The
//! world knows for which times and eids it has undone the entity. That knowledge goes back and forth with
//! the world's state, so a redo makes such an eid good again.
#![cfg_attr(not(feature = "text"), allow(dead_code))]

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use ecs_eid::Eid;

use super::{Entities, EntityState, new_epoch};
use crate::sets::EidRuns;

/// It moves only when an eid is kept, so that a program which keeps none records nothing.
static CLOCK: AtomicU64 = AtomicU64::new(0);

/// How each world of this process was when it became a copy, for as long as it or a checkpoint goes on from
/// there. Copies that were made before any eid was kept are left out.
static COPIES: Mutex<Vec<Weak<PastLineage>>> = Mutex::new(Vec::new());

fn copies() -> MutexGuard<'static, Vec<Weak<PastLineage>>> {
    COPIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An eid, and when it meant the entity that its keeper has in mind.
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
            world: world.map(|own| (own.family, own.number)),
        }
    }
}

/// These eids meant other entities at these times.
#[derive(Clone)]
struct Undone {
    times: Range<u64>,
    eids: EidRuns,
    /// So did every eid that was seen at its birth in the world of this number. `eids` is empty then.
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
    /// The epoch that the other had, and its count of rewinds.
    source: (u64, u64),
}

/// What one state of a world knows of the eids that it shares with other states.
#[derive(Clone)]
pub(crate) struct Lineage {
    /// A world has it in common with its clones.
    family: u64,
    /// It stays with the world through a restore.
    number: u64,
    /// The eids below this may have come from a world of another family.
    first_own: u64,
    fork: Option<Fork>,
    undone: Option<Arc<[Undone]>>,
    /// It keeps the world's entry in `COPIES` alive.
    as_copied: Option<Arc<PastLineage>>,
}

impl Lineage {
    pub(super) fn new(family: u64, first: Eid) -> Lineage {
        let (fork, undone, as_copied) = (None, None, None);
        Lineage { family, number: family, first_own: first.get(), fork, undone, as_copied }
    }

    /// Whether nothing says that the eid has passed to another entity. O(undos that ended a kept eid).
    pub(crate) fn upholds(&self, seen @ DatedEid { eid, time, world }: DatedEid) -> bool {
        let is_shared = |(family, number)| match family == self.family {
            true => number == self.number || self.fork.is_some_and(|fork| time < fork.time),
            false => eid.get() < self.first_own,
        };
        world.is_none_or(is_shared) && !self.undone().any(|own| own.ends(seen))
    }

    pub(crate) fn is_related_to(&self, other: &Lineage) -> bool {
        self.family == other.family
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.undone().map(|own| size_of_val(own) + size_of_val(own.eids.runs())).sum()
    }

    fn undone(&self) -> impl Iterator<Item = &Undone> {
        self.undone.iter().flat_map(|all| all.iter())
    }

    /// What it has undone of the times from `start` on.
    fn undone_since(&self, start: u64) -> impl Iterator<Item = Undone> {
        let later = self.undone().filter(move |own| own.times.end > start);
        later.map(move |own| Undone {
            times: own.times.start.max(start)..own.times.end,
            ..own.clone()
        })
    }

    fn with(self, more: impl Iterator<Item = Undone>) -> Lineage {
        let mut all: Vec<_> = self.undone().cloned().chain(more).collect();
        all.retain(|own| !own.times.is_empty() && (!own.eids.is_empty() || own.born_in.is_some()));
        // Undoing the same eids again and again makes one entry.
        let bounds = |run: &Range<u64>| (run.start, run.end);
        all.sort_by(|a, b| {
            let order = a.eids.runs().iter().map(bounds).cmp(b.eids.runs().iter().map(bounds));
            order.then((a.born_in, a.times.start).cmp(&(b.born_in, b.times.start)))
        });
        all.dedup_by(|later, own| {
            let goes_on = (&later.eids, later.born_in) == (&own.eids, own.born_in)
                && later.times.start <= own.times.end;
            if goes_on {
                own.times.end = own.times.end.max(later.times.end);
            }
            goes_on
        });
        all.sort_by_key(|own| (own.born_in, bounds(&own.times)));
        all.dedup_by(|later, own| {
            let is_same = (&later.times, later.born_in) == (&own.times, own.born_in);
            if is_same {
                own.eids = own.eids.runs().iter().chain(later.eids.runs()).cloned().collect();
            }
            is_same
        });
        Lineage { undone: (!all.is_empty()).then(|| all.into()), ..self }
    }
}

/// The lineage that a world has now, for a keeper who is asked without the world at hand.
#[derive(Clone)]
pub(crate) struct SharedLineage(Arc<Mutex<Lineage>>);

impl SharedLineage {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Lineage> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a checkpoint has of it.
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

    /// Whether the eid has been handed out, and to the entity that was seen.
    pub(crate) fn recognises(&self, seen: DatedEid) -> bool {
        self.is_past(seen.eid) && self.lineage.upholds(seen)
    }

    /// Tells whether an entity that was seen at its birth in this world has been undone for good: neither
    /// one of these checkpoints has it, nor any copy of the world.
    pub(crate) fn undone_for_good<'a>(
        &'a self,
        checkpoints: Vec<&'a EntityState>,
    ) -> impl Fn(DatedEid) -> bool {
        let own = &self.lineage;
        let copies: Vec<_> = copies().iter().filter_map(Weak::upgrade).collect();
        move |seen| {
            let Some((family, _)) = seen.world.filter(|world| world.1 == own.number) else {
                return false;
            };
            let related =
                copies.iter().filter(|copy| [family, own.family].contains(&copy.lineage.family));
            let mut past =
                checkpoints.iter().map(|own| &own.lineage).chain(related.map(|own| &**own));
            !own.upholds(seen)
                && !past.any(|then| seen.time < then.time && then.lineage.upholds(seen))
        }
    }

    fn set_lineage(&mut self, lineage: Lineage) {
        self.shared_lineage.iter().for_each(|shared| *shared.lock() = lineage.clone());
        self.lineage = lineage;
    }

    pub(super) fn past_lineage(&self) -> PastLineage {
        PastLineage { lineage: self.lineage.clone(), time: CLOCK.load(Relaxed) }
    }

    /// Follows a rollback, after which the eids that were `born` on the way mean other entities.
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
        let (own, other, time) = (&self.lineage, &source.lineage, CLOCK.load(Relaxed));
        let (next, counts) =
            (source.column.next().get(), (source.epoch(), source.reused_eids.count()));
        let fork = Some(Fork { epoch: new_epoch(), time, next, source: counts });
        let mut lineage = Lineage { fork, number: own.number, as_copied: None, ..other.clone() };
        if time > 0 {
            let missing = Undone::new(0..time, source.unissued());
            // Since the two parted, each may have given the same eids to entities of its own.
            let parted = own.fork.max(other.fork).filter(|_| own.is_related_to(other));
            let apart = parted.map(|Fork { time: start, next, source: (epoch, count), .. }| {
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
            let born_in = parted.map(|_| own.number);
            let unborn = Undone { times: copied_at..time, eids: EidRuns::default(), born_in };
            lineage =
                lineage.with(own.undone_since(copied_at).chain(apart).chain([missing, unborn]));
            let (past, mut all) =
                (Arc::new(PastLineage { lineage: lineage.clone(), time }), copies());
            if all.len() == all.capacity() {
                all.retain(|own| own.strong_count() > 0);
            }
            all.push(Arc::downgrade(&past));
            lineage.as_copied = Some(past);
        }
        self.set_lineage(lineage);
    }

    /// Says that the eids so far were read from a file, and so are those of the world that wrote it.
    #[cfg(feature = "serde")]
    pub(crate) fn inherit_eids(&mut self) {
        let missing = Undone::new(0..CLOCK.load(Relaxed), self.unissued());
        let lineage = Lineage::new(self.lineage.family, self.column.next());
        self.set_lineage(lineage.with([missing].into_iter()));
    }
}
