//! Every value enters a store here.
//!
//! Runs of values come through an [`NewSlots`], which lists the store, makes the slots, and records
//! what was filled even if user code panics. The other functions are short forms for one value, or
//! for a whole store. Only a rollback writes elsewhere, through `copies.rs`.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;

use ecs_core::raw::{Bits, Join, Panics, Ranks, Set, Space, page_parts};
use ecs_eid::Eid;
use ecs_eid::raw::Column;
use smallvec::SmallVec;

#[cfg(feature = "serde")]
use super::DynMut;
use super::{Cloner, Indexes, OwnedValue, ReadGuard, Store, Stores, Usage};
#[cfg(feature = "serde")]
use crate::types::DynType;
use crate::types::{ByteAccess, Component, ComponentId, Descriptor, Key, Role, is_tag};

/// Slots for one run of indexes in some stores, which are filled from the front. Dropping it keeps
/// the filled ones and removes the rest.
#[derive(Debug)]
pub struct NewSlots<'a> {
    stores: &'a mut Stores,
    run: Range<u32>,
    filled: u32,
    reserved: SmallVec<[ComponentId; 12]>,
}

impl<'a> NewSlots<'a> {
    /// `run` lies in one page, and is not empty.
    #[inline]
    pub(crate) fn new(stores: &'a mut Stores, run: Range<u32>) -> NewSlots<'a> {
        NewSlots { stores, run, filled: 0, reserved: SmallVec::new() }
    }

    /// Makes the run's slots in the store of `T`, and returns the first.
    ///
    /// # Safety
    /// As for [`reserve`](Self::reserve).
    #[inline]
    pub(crate) unsafe fn reserve_for<T: Component>(&mut self) -> *mut T {
        let id = self.stores.id::<T>();
        // SAFETY: the caller vouches for it.
        unsafe { self.reserve(id).cast() }
    }

    /// Makes the run's slots in a store, and returns the first. It panics if one is taken.
    ///
    /// # Safety
    /// The intake must be dropped, not leaked, with `filled` no more than the slots written.
    unsafe fn reserve(&mut self, id: ComponentId) -> *mut u8 {
        let store = self.stores.listed(id);
        let slots = match store.descriptor.is_tag() {
            true => store.tag_address(),
            // SAFETY: `drop` removes the slots that were not written, and nothing reads them before.
            false => unsafe { store.pool.insert_slots(self.run.clone()) },
        };
        self.reserved.push(id);
        slots
    }

    /// Whether it has slots in the store of this type.
    #[inline]
    pub(crate) fn has_slots_for(&self, key: Key) -> bool {
        self.reserved.iter().any(|&id| self.stores.at(id).descriptor.key() == key)
    }

    /// All stores, and the index of the entity at position `at`.
    ///
    /// # Safety
    /// The stores in which it [has slots](Self::has_slots_for) must not be used through this.
    #[inline]
    pub(crate) unsafe fn other_stores(&mut self, at: u32) -> (&mut Stores, u32) {
        (self.stores, self.run.start + at)
    }

    /// Says that so many slots are written in each store.
    ///
    /// # Safety
    /// They must be.
    #[inline]
    pub(crate) unsafe fn set_filled(&mut self, filled: u32) {
        self.filled = filled;
    }
}

impl Drop for NewSlots<'_> {
    fn drop(&mut self) {
        let filled = self.run.start..self.run.start + self.filled;
        for &id in &self.reserved {
            let store = self.stores.at_mut(id);
            if store.descriptor.is_tag() {
                store.tag.get_mut().insert_range(filled.clone());
            } else if filled.end < self.run.end {
                // SAFETY: `reserve` made these indexes present.
                unsafe { store.pool.remove_slots(filled.end..self.run.end) };
            }
            self.stores.record_added(id, filled.clone());
        }
    }
}

impl Store {
    /// Gives it clones of all that `original` holds. After a panic, the caller clears it.
    pub(super) fn clone_values_from(&mut self, original: &ReadGuard<'_>, cloner: Cloner) {
        let (theirs, clone) = (original.store(), cloner.clones_for(self));
        assert_eq!(self.descriptor.key(), theirs.descriptor.key());
        if self.descriptor.is_tag() {
            self.tag.get_mut().clone_from(theirs.tag.get());
            let (address, count) = (self.tag_address(), self.tag.get().count());
            // SAFETY: these values take no bytes, and there is one for each bit of the original.
            unsafe { clone.run(address, address, count as usize) };
        } else {
            // SAFETY: both pools hold the cloner's type, and the original is borrowed for reading.
            unsafe { self.pool.clone_from(&theirs.pool, clone) };
        }
    }

    /// The address of the value at `index`, which it has.
    fn address(&self, index: u32) -> *mut u8 {
        match self.descriptor.is_tag() {
            true => self.tag_address(),
            false => self.pool.get(index).expect("the index is present"),
        }
    }
}

impl Stores {
    /// Stores `value` at `index`, and returns the data that it replaces, unless a hook is to have
    /// that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn insert<T: Component>(&mut self, index: u32, value: T) -> Option<T> {
        // Most inserts need no list, mark or memory.
        if let Some(store) = self.guess::<T>().map(|id| self.at_mut(id)) {
            if is_tag::<T>() {
                if store.usage == Usage::Listed && store.tag.try_insert(index) {
                    return None;
                }
            // A pool with a spread page is listed already.
            } else if !store.is_recorded()
                // SAFETY: this is the store of `T`, and the slot is written below.
                && let Some(slot) = unsafe { store.pool.claim::<T>(index) }
            {
                // SAFETY: the slot is empty and laid out for a `T`.
                unsafe { slot.write(value) };
                return None;
            }
        }
        // Wrapped, the value is copied here and not passed by address, so that the rest of its
        // bundle can stay in registers.
        self.insert_anywhere(index, (value,))
    }

    #[inline(never)]
    fn insert_anywhere<T: Component>(&mut self, index: u32, (value,): (T,)) -> Option<T> {
        let id = self.id::<T>();
        let store = self.listed(id);
        if is_tag::<T>() {
            store.tag.get_mut().insert(index);
            return None;
        }
        // SAFETY: this is the store of `T`.
        if let Some(old) = unsafe { store.pool.insert(index, value) } {
            return self.record_replaced(id, index, old);
        }
        self.record_added(id, index..index + 1);
        None
    }

    /// Gives values to `run`, which has none. `fill` gets the first slot of each part that lies in
    /// one page, and the positions of that part in the run.
    ///
    /// # Safety
    /// `fill` must write values of the store's type to all of those slots, or panic and leave none.
    unsafe fn insert_run(
        &mut self,
        id: ComponentId,
        run: Range<u32>,
        mut fill: impl FnMut(*mut u8, Range<usize>),
    ) {
        for part in page_parts(run.clone()) {
            let (done, len) = ((part.start - run.start) as usize, part.len());
            let mut new_slots = NewSlots::new(self, part);
            // SAFETY: the intake is dropped, and counts the slots once `fill` has written them.
            unsafe {
                fill(new_slots.reserve(id), done..done + len);
                new_slots.set_filled(len as u32);
            }
        }
    }

    /// Gives `values` to the indexes of `runs`, which are as many and have none of this type.
    #[cfg(feature = "serde")]
    pub(crate) fn insert_runs<T: Component>(
        &mut self,
        descriptor: &Descriptor,
        runs: &[Range<u32>],
        mut values: Vec<T>,
    ) {
        assert!(descriptor.holds::<T>());
        assert_eq!(runs.iter().map(Range::len).sum::<usize>(), values.len());
        let (id, mut next) = (self.register(descriptor), values.as_ptr());
        // SAFETY: the vector is left with its memory alone, and each of its values moves once.
        unsafe {
            values.set_len(0);
            for run in runs {
                self.insert_run(id, run.clone(), |slots, part| {
                    ptr::copy_nonoverlapping(next.add(part.start), slots.cast(), part.len());
                });
                next = next.add(run.len());
            }
        }
    }

    /// Stores clones of the values that `source` has at the live ones among `chosen`, each at its
    /// rank there.
    pub(crate) fn insert_clones(
        &mut self,
        source: &ReadGuard<'_>,
        cloner: Cloner,
        (space, chosen, ranks): (&Space, &Bits, &Ranks),
    ) {
        let source = source.store();
        let (id, clone) = (self.register(&source.descriptor), cloner.clones_for(source));
        let mut rank = ranks.ascending();
        Join::of(space, [Set::Bits(chosen), source.set()]).for_each_run(|run| {
            let first = rank(run.start);
            // SAFETY: both stores hold the cloner's type, the run's values are adjacent, and the
            // source is borrowed for reading.
            unsafe {
                self.insert_run(id, first..first + run.len() as u32, |slots, part| {
                    clone.run(source.address(run.start + part.start as u32), slots, part.len());
                });
            }
        });
    }

    /// Moves the values at the live indexes of `source` here, and leaves it empty. `targets` gives
    /// each such index its own here, which holds nothing, and those ascend. No user code runs.
    pub(crate) fn insert_moved(&mut self, source: &mut Stores, space: &Space, targets: &[u32]) {
        source.move_out(|store| {
            let id = self.register(&store.descriptor);
            Join::of(space, [store.set()]).for_each_run(|run| {
                let targets = &targets[run.start as usize..run.end as usize];
                // SAFETY: the join gave the run, and `move_out` forgets its values whatever happens.
                unsafe { self.copy_run(id, store, run.start, targets) };
            });
        });
    }

    /// Moves here the values that `source` has at `chosen`, which are live, of the types that are
    /// wanted. `targets` ascends, and gives an index here that holds nothing for each rank among those.
    pub(crate) fn insert_taken(
        &mut self,
        source: &mut Stores,
        (space, chosen): (&Space, &Bits),
        targets: &[u32],
        is_wanted: impl Fn(&Descriptor) -> bool,
    ) {
        let ranks = Ranks::new(chosen);
        source.move_some_out(chosen, is_wanted, |store| {
            let (mut id, mut rank) = (None, ranks.ascending());
            Join::of(space, [Set::Bits(chosen), store.set()]).for_each_run(|run| {
                let id = *id.get_or_insert_with(|| self.register(&store.descriptor));
                let targets = &targets[rank(run.start) as usize..][..run.len()];
                // SAFETY: the join gave the run, and `move_some_out` forgets its values whatever
                // happens.
                unsafe { self.copy_run(id, store, run.start, targets) };
            });
        });
    }

    /// Copies the values of `source` from the index `first` on to `targets`, in the store `id`.
    ///
    /// # Safety
    /// Both stores must hold one type. The values must exist and be adjacent, and `source` must
    /// forget them. The targets must ascend and hold nothing.
    #[inline]
    unsafe fn copy_run(&mut self, id: ComponentId, source: &Store, first: u32, targets: &[u32]) {
        debug_assert!(targets.is_sorted_by(|a, b| a < b));
        let (mut values, size) = (source.address(first), source.descriptor.size());
        let mut rest = targets;
        while let Some(&to) = rest.first() {
            // Mostly all are adjacent, which the last one shows.
            let is_apart = |&at: &usize| rest[at] - to != at as u32;
            let last = Some(rest.len() - 1).filter(is_apart);
            let len = last.and_then(|last| (1..=last).find(is_apart)).unwrap_or(rest.len());
            rest = &rest[len..];
            // SAFETY: the caller vouches for the values, and each slot gets one of them.
            unsafe {
                self.insert_run(id, to..to + len as u32, |slots, part| {
                    ptr::copy_nonoverlapping(values, slots, part.len() * size);
                    values = values.add(part.len() * size);
                });
            }
        }
    }
}

/// # Types that are named at run time, and those that the library fills
impl Stores {
    /// Stores `value` at `index`, and drops what it replaces unless a hook is to have that. The
    /// caller sees to the index of sources if it replaces a link.
    pub(crate) fn insert_dyn(&mut self, index: u32, mut value: OwnedValue, panics: &mut Panics) {
        let of = value.dyn_type();
        let id = self.register(of.descriptor());
        let store = self.listed(id);
        if store.descriptor.is_tag() {
            store.tag.get_mut().insert(index);
            return value.give_up(|_| ());
        }
        // SAFETY: the pool holds the value's type, a new slot is written straight away, and
        // `&mut self` is exclusive.
        unsafe {
            let claimed = store.pool.claim_sized(index, of.size());
            match claimed.map_or_else(|| store.pool.slot_for(index), Ok) {
                Ok(new) => {
                    value.give_up(|value| new.copy_from_nonoverlapping(value, of.size()));
                    return self.record_added(id, index..index + 1);
                }
                Err(old) => value.swap(old),
            }
        }
        if let Some(old) = self.record_replaced(id, index, value) {
            panics.run(|| drop(old));
        }
    }

    /// Stores `bytes` as a new value, if any bytes of that size are one. It says whether it did, and
    /// replaces nothing.
    #[inline]
    pub(super) fn try_insert_bytes(&mut self, id: ComponentId, index: u32, bytes: &[u8]) -> bool {
        let Store { pool, descriptor, .. } = self.listed(id);
        if descriptor.byte_access() != ByteAccess::Write || descriptor.size() != bytes.len() {
            return false;
        }
        // SAFETY: any bytes of this size are a value of the store's type, and the slot gets them at once.
        unsafe {
            let claimed = pool.claim_sized(index, bytes.len());
            let Ok(slot) = claimed.map_or_else(|| pool.slot_for(index), Ok) else { return false };
            slot.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        self.record_added(id, index..index + 1);
        true
    }

    /// Gives `runs`, which have none of this type, the values of a plain type that `bytes` has end to
    /// end.
    #[cfg(feature = "serde")]
    pub(crate) fn insert_bytes(
        &mut self,
        of: DynType,
        runs: &[std::ops::Range<u32>],
        bytes: &[u8],
    ) {
        let (id, size) = (self.register(of.descriptor()), of.size());
        assert!(
            of.is_plain() && bytes.len() == size * runs.iter().map(|run| run.len()).sum::<usize>()
        );
        let mut rest = bytes;
        for run in runs {
            // SAFETY: each slot is zeroed, which is a value of such a type, before it is written.
            unsafe {
                self.insert_run(id, run.clone(), |slots, part| {
                    slots.write_bytes(0, part.len() * size);
                    for at in 0..part.len() {
                        let value = rest.split_off(..size).unwrap_or_default();
                        _ = DynMut::new(of, slots.add(at * size)).set_bytes(value);
                    }
                });
            }
        }
    }

    /// Changes the target of a link that has arrived, and is not indexed yet.
    pub(crate) fn redirect(&mut self, id: ComponentId, index: u32, target: Eid) {
        let store = self.at_mut(id);
        if let Some(link) = store.links().and(store.pool.get(index)) {
            // SAFETY: the slot holds an eid, and `&mut self` is exclusive.
            unsafe { link.cast::<Eid>().write(target) };
        }
    }

    /// Sets or clears a placement.
    pub(crate) fn assign_group(
        &mut self,
        id: ComponentId,
        index: u32,
        group: Option<u32>,
        column: &Column,
    ) {
        assert_eq!(self.at(id).descriptor.role(), Role::AssignedGroup);
        let Some(group) = group else {
            return self.erase_assigned_groups(id, Indexes::One(index), column);
        };
        // SAFETY: a store of placements holds `u32`s.
        unsafe { self.listed(id).pool.insert(index, group) };
        if self.at(id).is_recorded() {
            self.record_changed(id, index);
        }
    }
}
