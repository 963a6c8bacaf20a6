//! The eids of one page of indexes, in the smallest form that holds them.

use std::ops::Range;

use ecs_core::raw::{PAGE, prefetch};

pub(crate) const SLOTS: usize = PAGE as usize;

/// A slot that is not in use holds any number.
#[derive(Clone, Debug, Default)]
pub(crate) struct EidPage {
    /// What the form counts from. It is the eid of slot 0 whenever that slot is in use.
    pub(crate) base: u64,
    form: Form,
}

#[derive(Clone, Debug, Default)]
enum Form {
    /// The base plus the slot, wrapping.
    #[default]
    Consecutive,
    /// The base plus a distance.
    Near(Box<[u16; SLOTS]>),
    Far(Box<[u64; SLOTS]>),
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
            EidPage { base: start, form: Form::Consecutive }
        } else if eids[last.end - 1] - base <= u16::MAX.into() {
            let mut distances = Box::new([0; SLOTS]);
            for (distance, eid) in distances.iter_mut().zip(eids) {
                *distance = eid.wrapping_sub(base) as u16;
            }
            EidPage { base, form: Form::Near(distances) }
        } else {
            EidPage { base, form: Form::Far(Box::new(*eids)) }
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, slot: usize) -> u64 {
        match &self.form {
            Form::Consecutive => self.base.wrapping_add((slot % SLOTS) as u64),
            Form::Near(distances) => self.base.wrapping_add(distances[slot % SLOTS].into()),
            Form::Far(eids) => eids[slot % SLOTS],
        }
    }

    /// Whether each eid is as far from the others as its slot is.
    #[inline(always)]
    pub(crate) fn is_consecutive(&self) -> bool {
        matches!(self.form, Form::Consecutive)
    }

    /// Asks for the memory of the 64 slots from `slot`, unless they take much.
    #[inline(always)]
    pub(crate) fn prefetch(&self, slot: usize) {
        if let Form::Near(distances) = &self.form {
            let first = distances.as_ptr().wrapping_add(slot % SLOTS);
            (0..2).for_each(|line| prefetch(first.wrapping_add(line * 32).cast()));
        }
    }

    /// Copies out every slot.
    #[inline(always)]
    pub(crate) fn read(&self, eids: &mut [u64; SLOTS]) {
        eids.iter_mut().enumerate().for_each(|(slot, eid)| *eid = self.get(slot));
    }

    /// Gives consecutive eids from `first` to `slots`, unless that needs another form. No slot
    /// above them is in use, and one below is.
    pub(crate) fn try_append(&mut self, slots: Range<usize>, first: u64) -> bool {
        let eids = first..first + slots.len() as u64;
        match &mut self.form {
            Form::Consecutive => return self.base.wrapping_add(slots.start as u64) == first,
            Form::Near(distances) => {
                if eids.end - 1 - self.base > u16::MAX.into() {
                    return false;
                }
                let pairs = distances[slots].iter_mut().zip(eids);
                pairs.for_each(|(distance, eid)| *distance = (eid - self.base) as u16);
            }
            Form::Far(held) => held[slots].iter_mut().zip(eids).for_each(|(held, eid)| *held = eid),
        }
        true
    }

    /// How many of `slots`, all in use, hold less than `eid`. The first of them holds no more.
    #[inline]
    pub(crate) fn count_below(&self, slots: Range<usize>, eid: u64) -> usize {
        match &self.form {
            Form::Consecutive => (eid - self.get(slots.start)).min(slots.len() as u64) as usize,
            Form::Near(distances) => {
                distances[slots].partition_point(|&distance| u64::from(distance) < eid - self.base)
            }
            Form::Far(eids) => eids[slots].partition_point(|&held| held < eid),
        }
    }

    /// As `clone_from`, keeping the allocation if the forms agree.
    pub(crate) fn copy_from(&mut self, source: &EidPage) {
        self.base = source.base;
        match (&mut self.form, &source.form) {
            (Form::Near(distances), Form::Near(source)) => distances.copy_from_slice(&**source),
            (form, source) => *form = source.clone(),
        }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        match &self.form {
            Form::Consecutive => 0,
            Form::Near(distances) => size_of_val(&**distances),
            Form::Far(eids) => size_of_val(&**eids),
        }
    }
}
