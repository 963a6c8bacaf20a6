//! The eids of one page of indexes, in the smallest encoding that holds them.

use std::ops::Range;

use ecs_core::raw::{PAGE, prefetch};

pub(crate) const SLOTS: usize = PAGE as usize;

/// One eid for each slot. A slot that is not in use may hold any number.
#[derive(Clone, Debug, Default)]
pub(crate) struct EidPage {
    /// The eid that the encoding counts from. It is the eid of slot 0 whenever that slot is in use.
    pub(crate) base: u64,
    encoding: Encoding,
}

#[derive(Clone, Debug, Default)]
enum Encoding {
    /// The base plus the slot, wrapping.
    #[default]
    Consecutive,
    /// The base plus a distance.
    Distances(Box<[u16; SLOTS]>),
    Full(Box<[u64; SLOTS]>),
}

impl EidPage {
    /// A page with these eids in the `used` slots, which ascend.
    pub(crate) fn new(eids: &[u64; SLOTS], used: &[Range<usize>]) -> EidPage {
        let (Some(first), Some(last)) = (used.first(), used.last()) else {
            return EidPage::default();
        };
        let base = eids[first.start];
        let origin = |slot: usize| eids[slot].wrapping_sub(slot as u64);
        let start = origin(first.start);
        if used.iter().all(|run| origin(run.start) == start && origin(run.end - 1) == start) {
            EidPage { base: start, encoding: Encoding::Consecutive }
        } else if eids[last.end - 1] - base <= u16::MAX.into() {
            let mut distances = Box::new([0; SLOTS]);
            for (distance, eid) in distances.iter_mut().zip(eids) {
                *distance = eid.wrapping_sub(base) as u16;
            }
            EidPage { base, encoding: Encoding::Distances(distances) }
        } else {
            EidPage { base, encoding: Encoding::Full(Box::new(*eids)) }
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, slot: usize) -> u64 {
        match &self.encoding {
            Encoding::Consecutive => self.base.wrapping_add((slot % SLOTS) as u64),
            Encoding::Distances(distances) => {
                self.base.wrapping_add(distances[slot % SLOTS].into())
            }
            Encoding::Full(eids) => eids[slot % SLOTS],
        }
    }

    /// Whether the eids are stored as consecutive numbers.
    #[inline(always)]
    pub(crate) fn is_consecutive(&self) -> bool {
        matches!(self.encoding, Encoding::Consecutive)
    }

    /// Prefetches the 64 slots from `slot`, if they are stored as distances. Full eids would take
    /// too many cache lines.
    #[inline(always)]
    pub(crate) fn prefetch(&self, slot: usize) {
        if let Encoding::Distances(distances) = &self.encoding {
            let first = distances.as_ptr().wrapping_add(slot % SLOTS);
            (0..2).for_each(|line| prefetch(first.wrapping_add(line * 32).cast()));
        }
    }

    /// Fills `eids` from the slots from `first` on.
    #[inline(always)]
    pub(crate) fn read_from(&self, first: usize, eids: &mut [u64]) {
        match &self.encoding {
            Encoding::Consecutive => {
                let start = self.base.wrapping_add(first as u64);
                eids.iter_mut().zip(0..).for_each(|(eid, at)| *eid = start.wrapping_add(at));
            }
            Encoding::Distances(distances) => {
                let pairs = eids.iter_mut().zip(&distances[first..]);
                pairs.for_each(|(eid, &distance)| *eid = self.base.wrapping_add(distance.into()));
            }
            Encoding::Full(stored) => eids.copy_from_slice(&stored[first..][..eids.len()]),
        }
    }

    /// Gives consecutive eids from `first` to `slots`, and returns `false` if that needs another
    /// encoding. No slot above them may be in use, and one below must be.
    pub(crate) fn try_append(&mut self, slots: Range<usize>, first: u64) -> bool {
        let eids = first..first + slots.len() as u64;
        match &mut self.encoding {
            Encoding::Consecutive => return self.base.wrapping_add(slots.start as u64) == first,
            Encoding::Distances(distances) => {
                if eids.end - 1 - self.base > u16::MAX.into() {
                    return false;
                }
                let pairs = distances[slots].iter_mut().zip(eids);
                pairs.for_each(|(distance, eid)| *distance = (eid - self.base) as u16);
            }
            Encoding::Full(stored) => {
                stored[slots].iter_mut().zip(eids).for_each(|(stored, eid)| *stored = eid)
            }
        }
        true
    }

    /// How many of `slots`, all in use, hold an eid below `eid`. The first of them must not be
    /// above `eid`.
    #[inline]
    pub(crate) fn count_below(&self, slots: Range<usize>, eid: u64) -> usize {
        match &self.encoding {
            Encoding::Consecutive => (eid - self.get(slots.start)).min(slots.len() as u64) as usize,
            Encoding::Distances(distances) => {
                distances[slots].partition_point(|&distance| u64::from(distance) < eid - self.base)
            }
            Encoding::Full(eids) => eids[slots].partition_point(|&stored| stored < eid),
        }
    }

    /// As `clone_from`, keeping the allocation if both pages store distances.
    pub(crate) fn copy_from(&mut self, source: &EidPage) {
        self.base = source.base;
        match (&mut self.encoding, &source.encoding) {
            (Encoding::Distances(distances), Encoding::Distances(source)) => {
                distances.copy_from_slice(&**source)
            }
            (encoding, source) => *encoding = source.clone(),
        }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        match &self.encoding {
            Encoding::Consecutive => 0,
            Encoding::Distances(distances) => size_of_val(&**distances),
            Encoding::Full(eids) => size_of_val(&**eids),
        }
    }
}
