//! Putting values into stores.
//!
//! A run of values goes through [`NewSlots`]. It lists the store, makes the slots, and records the
//! filled ones even if user code panics. The other functions are shortcuts for one value, or for a
//! whole store. Values enter a pool elsewhere only in a rollback (`copies.rs`), or when
//! `replace.rs` swaps in a whole pool.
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

/// Uninitialised slots for one run of indexes in several stores. The caller fills them from the
/// front. Dropping this keeps the filled slots and removes the rest.
#[derive(Debug)]
pub struct NewSlots<'a> {
    stores: &'a mut Stores,
    run: Range<u32>,
    filled: u32,
    reserved: SmallVec<[ComponentId; 12]>,
}

impl<'a> NewSlots<'a> {
    /// `run` must lie in one page, and must not be empty.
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
        let id = self.stores.id_for_value::<T>();
        // SAFETY: the caller promises to drop `self`, and to count only written slots as filled.
        unsafe { self.reserve(id).cast() }
    }

    /// Makes the run's slots in a store, and returns the first. It panics if an index of the run
    /// already has a value.
    ///
    /// # Safety
    /// `self` must be dropped, not leaked. `filled` must then be at most the number of slots that
    /// were written.
    unsafe fn reserve(&mut self, id: ComponentId) -> *mut u8 {
        let store = self.stores.listed(id);
        let slots = match store.descriptor.is_tag() {
            true => store.tag_address(),
            // SAFETY: `drop` removes the slots that were not written, and nothing reads them
            // before.
            false => unsafe { store.pool.insert_slots(self.run.clone()) },
        };
        self.reserved.push(id);
        slots
    }

    /// Whether slots were reserved in the store of this type.
    #[inline]
    pub(crate) fn has_slots_for(&self, key: Key) -> bool {
        self.reserved.iter().any(|&id| self.stores.at(id).descriptor.key() == key)
    }

    /// Gives access to the stores, with the index at position `at` of the run.
    ///
    /// # Safety
    /// The caller must not use any store for which [`has_slots_for`](Self::has_slots_for) is true,
    /// since it has uninitialised slots.
    #[inline]
    pub(crate) unsafe fn other_stores(&mut self, at: u32) -> (&mut Stores, u32) {
        (self.stores, self.run.start + at)
    }

    /// Declares that the first `filled` slots are written.
    ///
    /// # Safety
    /// That many slots must be initialised in every store that has reserved slots.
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
                store.pool.remove_slots(filled.end..self.run.end);
            }
            self.stores.record_added(id, filled.clone());
        }
    }
}

impl Store {
    /// Makes this store hold clones of all the values of `original`. After a panic, the caller must
    /// clear it.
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

    /// The address of the value at `index`, which must exist.
    fn address(&self, index: u32) -> *mut u8 {
        match self.descriptor.is_tag() {
            true => self.tag_address(),
            false => self.pool.get(index).expect("the index is present"),
        }
    }
}

impl Stores {
    /// Stores `value` at `index`, and returns the value that it replaces. Returns `None` for a tag,
    /// and if the old value is kept for a hook.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn insert<T: Component>(&mut self, index: u32, value: T) -> Option<T> {
        // The fast path: the store is listed, has room, and nothing needs recording.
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
        // In a tuple, the value is copied here and not passed by address. That lets the rest of its
        // bundle stay in registers.
        self.insert_anywhere(index, (value,))
    }

    #[inline(never)]
    fn insert_anywhere<T: Component>(&mut self, index: u32, (value,): (T,)) -> Option<T> {
        let id = self.id_for_value::<T>();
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

    /// Stores values at the indexes of `run`, which must have none. `fill` is called for each part
    /// of the run that lies in one page. It gets the part's first slot, and the part's positions in
    /// the run.
    ///
    /// # Safety
    /// `fill` must write a value of the store's type to every slot of the part, or panic and leave
    /// none initialised.
    unsafe fn insert_run(
        &mut self,
        id: ComponentId,
        run: Range<u32>,
        mut fill: impl FnMut(*mut u8, Range<usize>),
    ) {
        for part in page_parts(run.clone()) {
            let (done, len) = ((part.start - run.start) as usize, part.len());
            let mut new_slots = NewSlots::new(self, part);
            // SAFETY: `new_slots` is dropped here, and counts the slots only once `fill` has
            // written them.
            unsafe {
                fill(new_slots.reserve(id), done..done + len);
                new_slots.set_filled(len as u32);
            }
        }
    }

    /// Moves `values` to the indexes of `runs`. There must be one index for each value, and none
    /// may have this type yet.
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
        // SAFETY: the store holds `T`s. With its length at zero, the vector frees only its memory,
        // and each value is moved once.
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

    /// Clones the values that `source` has at the live indexes of `chosen`. Each clone's index here
    /// is the rank of its original in `chosen`.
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

    /// Moves all live values of `source` here, and leaves `source` empty. `targets[i]` is the index
    /// here for the index `i` there. The targets must ascend and hold nothing. No user code runs.
    pub(crate) fn insert_moved(&mut self, source: &mut Stores, space: &Space, targets: &[u32]) {
        source.move_out(|store| {
            let id = self.register(&store.descriptor);
            Join::of(space, [store.set()]).for_each_run(|run| {
                let targets = &targets[run.start as usize..run.end as usize];
                // SAFETY: both stores are of one descriptor, the values of a join's run exist and
                // are adjacent, and `move_out` forgets them even after a panic.
                unsafe { self.copy_run(id, store, run.start, targets) };
            });
        });
    }

    /// Moves here the values that `source` has at `chosen`, for the types that `is_wanted` accepts.
    /// `chosen` must be live. `targets[n]` is the index here for the `n`th index of `chosen`. The
    /// targets must ascend and hold nothing.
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
                // SAFETY: both stores are of one descriptor, the values of a join's run exist and
                // are adjacent, and `move_some_out` forgets them even after a panic.
                unsafe { self.copy_run(id, store, run.start, targets) };
            });
        });
    }

    /// Copies the bytes of consecutive values of `source`, from the index `first` on, to the
    /// indexes `targets` of the store `id`.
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
            // The targets are usually all consecutive, which one look at the last shows.
            let is_apart = |&at: &usize| rest[at] - to != at as u32;
            let last = Some(rest.len() - 1).filter(is_apart);
            let len = last.and_then(|last| (1..=last).find(is_apart)).unwrap_or(rest.len());
            rest = &rest[len..];
            // SAFETY: the caller promises that the values are of this store's type, are adjacent,
            // and will be forgotten by `source`. Each slot gets one of them.
            unsafe {
                self.insert_run(id, to..to + len as u32, |slots, part| {
                    ptr::copy_nonoverlapping(values, slots, part.len() * size);
                    values = values.add(part.len() * size);
                });
            }
        }
    }
}

/// # Types that are named at run time, links and assigned groups
impl Stores {
    /// Stores `value` at `index`, and drops the value that it replaces, unless that is kept for a
    /// hook. If it replaces a link, the caller must update the source index.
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

    /// The fast path of [`insert_by`](Self::insert_by): stores `bytes` as a new value, and returns
    /// `true`. It does nothing if the index already has a value, the size is wrong, or the type
    /// does not accept arbitrary bytes.
    #[inline]
    pub(super) fn try_insert_bytes(&mut self, id: ComponentId, index: u32, bytes: &[u8]) -> bool {
        let Store { pool, descriptor, .. } = self.listed(id);
        if descriptor.byte_access() != ByteAccess::Write || descriptor.size() != bytes.len() {
            return false;
        }
        // SAFETY: any bytes of this size are a value of the store's type, and the slot gets them at
        // once.
        unsafe {
            let claimed = pool.claim_sized(index, bytes.len());
            let Ok(slot) = claimed.map_or_else(|| pool.slot_for(index), Ok) else { return false };
            slot.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        self.record_added(id, index..index + 1);
        true
    }

    /// Stores values of a plain type, which `bytes` has end to end, at the indexes of `runs`. None
    /// of those may have the type yet.
    #[cfg(feature = "serde")]
    pub(crate) fn insert_bytes(&mut self, of: DynType, runs: &[Range<u32>], bytes: &[u8]) {
        let (id, size) = (self.register(of.descriptor()), of.size());
        assert!(of.is_plain() && bytes.len() == size * runs.iter().map(Range::len).sum::<usize>());
        let mut rest = bytes;
        for run in runs {
            // SAFETY: each slot is zeroed first, which makes it a valid value of a plain type.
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

    /// Changes the target of a link that was stored during the current call, and is not in the
    /// source index yet.
    pub(crate) fn redirect_link(&mut self, id: ComponentId, index: u32, target: Eid) {
        let store = self.at_mut(id);
        if let Some(link) = store.links().and(store.pool.get(index)) {
            // SAFETY: the slot holds an eid, and `&mut self` is exclusive.
            unsafe { link.cast::<Eid>().write(target) };
        }
    }

    /// Sets or clears the group that `group_by` assigned to an index.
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
        // SAFETY: a store of assigned groups holds `u32`s, and the role was checked above.
        unsafe { self.listed(id).pool.insert(index, group) };
        if self.at(id).is_recorded() {
            self.record_changed(id, index);
        }
    }
}
