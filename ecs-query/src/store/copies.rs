//! Clones of a store's values, for checkpoints: in a list by eid, or in a second pool.
//!
//! Each type here knows the key of its values, and compares that before it exchanges any.
#![allow(unsafe_code)]

use ecs_core::raw::{GrowingBits, Mask, PAGE, Panics, RawPool, Set, Space, Stash, ones};
use ecs_eid::raw::Column;

use super::follow::Followers;
use super::upkeep::{Renumber, Renumbering};
use super::{Cloner, DynMut, Store};
use crate::sets::EidWords;
use crate::types::{Component, Descriptor, DynType, Key};

/// One value for each of its eids, in their order. For a tag it has only the eids, and a value is
/// made for each whenever it is cloned.
#[derive(Debug)]
pub(crate) struct Copies {
    eids: EidWords,
    /// It holds the cloner's type.
    values: Stash,
    cloner: Cloner,
}

/// The values of a store or a shadow, which nobody else is using.
pub(super) struct Exclusive<'a> {
    key: Key,
    pool: &'a mut RawPool,
    tag: Option<&'a GrowingBits>,
}

impl Exclusive<'_> {
    /// The indexes that have a value.
    pub(super) fn set(&self) -> Set<'_> {
        self.tag.map_or(Set::Pool(self.pool), Set::Tag)
    }
}

impl Store {
    /// Its values beside its followers.
    pub(super) fn exclusive(&mut self) -> (Exclusive<'_>, Option<&mut Followers>) {
        let Store { pool, tag, descriptor, followers, .. } = self;
        let values =
            Exclusive { key: descriptor.key(), pool, tag: descriptor.is_tag().then_some(tag) };
        (values, followers.get_mut().map(|followers| &mut **followers))
    }
}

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

    /// One of its type with clones of what `source` has at `pages`, whose eids these are.
    pub(super) fn of_clones(
        &self,
        eids: EidWords,
        source: &Exclusive<'_>,
        pages: &[(usize, Mask)],
    ) -> Copies {
        assert_eq!(source.key, self.cloner.key());
        let mut copies = self.with_room(eids);
        // SAFETY: both hold the cloner's type, and nobody else is using the source.
        unsafe { source.pool.clone_to(pages, &mut copies.values, self.cloner.clones()) };
        copies
    }

    /// Gives `target` clones of what `source` has at `pages`, whose eids these are, and returns the
    /// values that those replace. After a panic, the target is as it was.
    pub(super) fn of_renewed(
        &self,
        eids: EidWords,
        (target, source): (&mut Exclusive<'_>, &Exclusive<'_>),
        pages: &[(usize, Mask)],
    ) -> Copies {
        assert!(target.key == self.cloner.key() && source.key == target.key);
        let (mut old, clones, mut panics) =
            (self.with_room(eids), self.cloner.clones(), Panics::default());
        // SAFETY: all three hold the cloner's type, and nobody else is using the pools.
        unsafe {
            if panics
                .run(|| target.pool.renew_from(source.pool, pages, &mut old.values, clones))
                .is_none()
            {
                target.pool.swap(pages, &mut old.values);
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
    pub(super) fn swap(
        &mut self,
        Exclusive { key, pool, .. }: Exclusive<'_>,
        pages: &[(usize, Mask)],
    ) {
        assert_eq!(key, self.cloner.key());
        debug_assert_eq!(pages.iter().map(|own| own.1.count() as usize).sum::<usize>(), self.len());
        // SAFETY: both hold the type of that key.
        unsafe { pool.swap(pages, &mut self.values) }
    }

    /// Gives its values to a pool, at `pages`, which are as many and have none.
    pub(super) fn fill(
        mut self,
        Exclusive { key, pool, .. }: Exclusive<'_>,
        pages: &[(usize, Mask)],
    ) {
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

/// The pool of a shadow, with the values that have been moved out of it since the last
/// [`take_lost`](Self::take_lost).
#[derive(Debug)]
pub(super) struct ShadowPool {
    /// It holds the cloner's type, and so does `lost`.
    pool: RawPool,
    lost: Stash,
    /// The eid of each value in `lost`.
    lost_eids: Vec<u64>,
    cloner: Cloner,
}

impl ShadowPool {
    /// Clones the values that `source` has at live indexes.
    pub(super) fn new(source: &Exclusive<'_>, like: &Copies, space: &Space) -> ShadowPool {
        let (shape, cloner) = (like.values.shape(), like.cloner);
        assert_eq!(source.key, cloner.key());
        let mut pool = RawPool::trimmed(shape);
        if source.tag.is_none() {
            // SAFETY: both hold the cloner's type. After a panic, the new pool is only dropped.
            unsafe { pool.clone_from(source.pool, cloner.clones()) };
            for page in (0..space.top().div_ceil(PAGE) as usize).filter(|_| !space.is_clean()) {
                pool.forget_in(page, &space.dead_mask(page));
            }
        }
        ShadowPool { pool, lost: Stash::new(shape, 0), lost_eids: Vec::new(), cloner }
    }

    #[inline]
    pub(super) fn raw(&self) -> &RawPool {
        &self.pool
    }

    pub(super) fn exclusive(&mut self) -> Exclusive<'_> {
        Exclusive { key: self.cloner.key(), pool: &mut self.pool, tag: None }
    }

    /// Moves out the value at `index`, if there is one.
    #[inline]
    pub(super) fn lose_one(&mut self, index: u32, column: &Column) {
        // SAFETY: both hold the cloner's type.
        if unsafe { self.pool.move_one_to(index, &mut self.lost) } {
            self.lost_eids.push(column.eid_at(index).get());
        }
    }

    /// Moves out the values that it has among these offsets of a page.
    pub(super) fn lose_in(&mut self, page: usize, mut offsets: Mask, column: &Column) {
        offsets.intersect(&self.pool.mask(page));
        if !offsets.is_empty() {
            self.lost_eids.extend(EidWords::at(&[(page, offsets)], column).iter());
            // SAFETY: both hold the cloner's type.
            unsafe { self.pool.move_to(page, &offsets, &mut self.lost) };
        }
    }

    /// Records that the indexes of one word have lost a tag, which has no values in the pool.
    pub(super) fn lose_tags(&mut self, (at, bits): (usize, u64), column: &Column) {
        let shape = self.lost.shape();
        assert!(shape.layout().size() == 0 && !shape.needs_drop());
        self.lost_eids.extend(ones(bits).map(|bit| column.eid_at(at as u32 * 64 + bit).get()));
        // SAFETY: a tag has no bytes and no destructor, and only clones of these reach a store.
        unsafe { self.lost.append(bits.count_ones() as usize, |_| {}) };
    }

    /// The values that were moved out since the last call, if there are any.
    pub(super) fn take_lost(&mut self) -> Option<Copies> {
        let mut eids = Some(std::mem::take(&mut self.lost_eids)).filter(|eids| !eids.is_empty())?;
        let empty = Stash::new(self.lost.shape(), 0);
        let mut values = std::mem::replace(&mut self.lost, empty);
        values.sort_by(&mut eids);
        Some(Copies { eids: EidWords::of(&eids), values, cloner: self.cloner })
    }

    pub(super) fn renumber(&mut self, how: Renumbering<'_>) {
        self.pool.renumber(how);
    }

    /// Frees idle memory, and returns the bytes that it moved for that.
    pub(super) fn trim(&mut self, top: u32, budget: usize) -> usize {
        self.pool.trim(top, budget)
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.pool.shrink_to_fit();
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.pool.heap_bytes()
            + self.lost.heap_bytes()
            + self.lost_eids.capacity() * size_of::<u64>()
    }
}
