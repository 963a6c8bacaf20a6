//! Values of one type that are kept by eid, outside any store.
#![allow(unsafe_code)]

use ecs_core::raw::{Mask, Panics, RawPool, Stash};

use super::Cloner;
use crate::component::{Descriptor, Key};
use crate::eid_words::EidWords;
use crate::{Component, DynMut, DynType};

/// One value for each of its eids, in their order. For a tag it has only the eids, and a value is
/// made for each whenever it is cloned.
#[derive(Debug)]
pub(crate) struct Copies {
    eids: EidWords,
    /// It holds the cloner's type.
    values: Stash,
    cloner: Cloner,
}

/// A pool, with the key of the type that it holds.
pub(super) type KeyedPool<'a> = (Key, &'a mut RawPool);

impl Copies {
    pub(super) fn new(descriptor: &Descriptor, cloner: Cloner) -> Copies {
        assert_eq!(descriptor.key(), cloner.key());
        Copies { eids: EidWords::default(), values: Stash::new(descriptor.shape(), 0), cloner }
    }

    /// An empty one of its type.
    pub(crate) fn fresh(&self) -> Copies {
        self.with_room(EidWords::default())
    }

    /// The caller must give it a value for each.
    fn with_room(&self, eids: EidWords) -> Copies {
        let values = Stash::new(self.values.shape(), eids.count());
        Copies { eids, values, cloner: self.cloner }
    }

    /// One of its type with `values`, which are those of `eids` in any order.
    ///
    /// # Safety
    /// They must be of its type.
    pub(super) unsafe fn of_unsorted(&self, eids: &mut [u64], mut values: Stash) -> Copies {
        values.sort_by(eids);
        Copies { eids: EidWords::of(eids), values, cloner: self.cloner }
    }

    /// One of its type with clones of what `pool` has at `pages`, whose eids these are.
    ///
    /// # Safety
    /// The pool must hold its type, and nobody may be writing to it.
    pub(super) unsafe fn of_clones(
        &self,
        eids: EidWords,
        pool: &RawPool,
        pages: &[(usize, Mask)],
    ) -> Copies {
        let mut copies = self.with_room(eids);
        // SAFETY: the caller vouches for the pool.
        unsafe { pool.clone_to(pages, &mut copies.values, self.cloner.clones()) };
        copies
    }

    /// Gives `target` clones of what `source` has at `pages`, whose eids these are, and returns the
    /// values that those replace. After a panic, the target is as it was.
    ///
    /// # Safety
    /// Both pools must hold its type, and nobody may be writing to the source.
    pub(super) unsafe fn of_renewed(
        &self,
        eids: EidWords,
        (target, source): (&mut RawPool, &RawPool),
        pages: &[(usize, Mask)],
    ) -> Copies {
        let (mut old, clones, mut panics) =
            (self.with_room(eids), self.cloner.clones(), Panics::default());
        // SAFETY: the caller vouches for the pools.
        unsafe {
            if panics.run(|| target.renew_from(source, pages, &mut old.values, clones)).is_none() {
                target.swap(pages, &mut old.values);
            }
        }
        panics.resume_or(old)
    }

    pub(crate) fn eids(&self) -> &EidWords {
        &self.eids
    }

    pub(crate) fn len(&self) -> usize {
        self.values.contents().1
    }

    /// Clones of the values whose eids `hidden` lacks.
    pub(crate) fn clone_without(&self, hidden: &EidWords) -> Copies {
        let (mut copy, mut at) = (self.with_room(self.eids.filtered(hidden, false)), 0);
        self.eids.divide(hidden, |count, is_hidden| {
            at += count;
            if !is_hidden {
                // SAFETY: both hold the cloner's type.
                unsafe {
                    copy.values.clone_from(&self.values, at - count..at, self.cloner.clones())
                }
            }
        });
        copy
    }

    /// Takes out the values whose eids `chosen` has.
    pub(crate) fn split_off(&mut self, chosen: &EidWords) -> Copies {
        let eids = self.eids.filtered(chosen, true);
        if eids.is_empty() {
            return self.fresh();
        } else if eids == self.eids {
            return self.take();
        }
        let mut parts = [self.eids.filtered(chosen, false), eids].map(|eids| self.with_room(eids));
        self.eids.divide(chosen, |count, is_chosen| {
            // SAFETY: all hold one type.
            unsafe { parts[usize::from(is_chosen)].values.take_from(&mut self.values, count) }
        });
        let [rest, taken] = parts;
        *self = rest;
        taken
    }

    /// Takes out all values.
    pub(crate) fn take(&mut self) -> Copies {
        let empty = self.fresh();
        std::mem::replace(self, empty)
    }

    /// Takes in the values of `other`, which has none of its eids.
    pub(crate) fn merge(&mut self, mut other: Copies) {
        assert_eq!(self.cloner.key(), other.cloner.key());
        if other.eids.is_empty() {
            return;
        } else if self.eids.is_empty() {
            return *self = other;
        }
        let mut eids = self.eids.clone();
        eids.unite(&other.eids);
        let mut all = self.with_room(eids);
        assert_eq!(all.eids.count(), self.len() + other.len());
        all.eids.divide(&other.eids, |count, is_theirs| {
            let source = if is_theirs { &mut other.values } else { &mut self.values };
            // SAFETY: all hold one type.
            unsafe { all.values.take_from(source, count) }
        });
        *self = all;
    }

    /// Swaps its values with those that a pool has at `pages`, which are as many.
    pub(super) fn swap(&mut self, (key, pool): KeyedPool<'_>, pages: &[(usize, Mask)]) {
        assert_eq!(key, self.cloner.key());
        debug_assert_eq!(pages.iter().map(|own| own.1.count() as usize).sum::<usize>(), self.len());
        // SAFETY: both hold the type of that key.
        unsafe { pool.swap(pages, &mut self.values) }
    }

    /// Gives its values to a pool, at `pages`, which are as many and have none.
    pub(super) fn fill(mut self, (key, pool): KeyedPool<'_>, pages: &[(usize, Mask)]) {
        assert_eq!(key, self.cloner.key());
        // SAFETY: both hold the type of that key.
        pages
            .iter()
            .for_each(|(page, mask)| unsafe { pool.fill_from(*page, mask, &mut self.values) });
        assert_eq!(self.len(), 0);
    }

    /// The values, which are `T`s.
    pub(crate) fn values_mut<T: Component>(&mut self) -> &mut [T] {
        assert_eq!(self.cloner.key(), Key::of::<T>());
        let (first, len) = self.values.contents();
        // SAFETY: the stash has so many `T`s there, and `&mut self` is exclusive.
        unsafe { std::slice::from_raw_parts_mut(first.cast(), len) }
    }

    /// The values, which are of the type `of`.
    pub(crate) fn values_dyn(&mut self, of: DynType) -> impl Iterator<Item = DynMut<'_>> {
        assert_eq!(self.cloner.key(), of.key());
        let (first, len) = self.values.contents();
        // SAFETY: the stash has so many such values there, each comes once, and `&mut self` is
        // exclusive.
        (0..len).map(move |at| unsafe { DynMut::new(of, first.add(at * of.size())) })
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.eids.heap_bytes() + self.values.heap_bytes()
    }
}
