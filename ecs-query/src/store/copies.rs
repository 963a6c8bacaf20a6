//! The clones that checkpoints keep of a store's values: in a list by eid ([`Copies`]), or in a
//! second pool ([`ShadowPool`]).
//!
//! The pools and lists underneath are untyped. So each type here carries the key of its values, and
//! asserts that the keys are equal before it moves or clones values between two containers.
#![allow(unsafe_code)]

use ecs_core::raw::{GrowingBits, Mask, PAGE, Panics, RawPool, Set, Space, Stash, ones};
use ecs_eid::raw::Column;

use super::follow::Followers;
use super::upkeep::{Renumber, Renumbering};
use super::{Cloner, DynMut, Store};
use crate::sets::EidWords;
use crate::types::{Component, Descriptor, DynType, Key};

/// A set of eids with one value for each, in eid order. For a tag, only the eids take memory, and
/// cloning makes a new value for each.
#[derive(Debug)]
pub(crate) struct Copies {
    eids: EidWords,
    /// Holds values of the cloner's type.
    values: Stash,
    cloner: Cloner,
}

/// Exclusive access to the values of a store or a shadow, with the key of their type.
pub(super) struct ExclusiveValues<'a> {
    key: Key,
    pool: &'a mut RawPool,
    tag: Option<&'a GrowingBits>,
}

impl ExclusiveValues<'_> {
    /// The indexes that have a value.
    pub(super) fn set(&self) -> Set<'_> {
        self.tag.map_or(Set::Pool(self.pool), Set::Tag)
    }
}

impl Store {
    /// Borrows the values and the followers at the same time.
    pub(super) fn exclusive(&mut self) -> (ExclusiveValues<'_>, Option<&mut Followers>) {
        let Store { pool, tag, descriptor, followers, .. } = self;
        let values = ExclusiveValues {
            key: descriptor.key(),
            pool,
            tag: descriptor.is_tag().then_some(tag),
        };
        (values, followers.get_mut().map(|followers| &mut **followers))
    }
}

impl Copies {
    pub(super) fn new(descriptor: &Descriptor, cloner: Cloner) -> Copies {
        assert_eq!(descriptor.key(), cloner.key());
        Copies { eids: EidWords::default(), values: Stash::new(descriptor.shape(), 0), cloner }
    }

    /// An empty list of the same type.
    pub(crate) fn empty_like(&self) -> Copies {
        self.with_eids(EidWords::default())
    }

    /// A list of the same type with room for `eids`. The caller must add a value for each.
    fn with_eids(&self, eids: EidWords) -> Copies {
        let values = Stash::new(self.values.shape(), eids.count());
        Copies { eids, values, cloner: self.cloner }
    }

    /// A new list of the same type, with clones of the values that `source` has at `pages`. `eids`
    /// must be the eids of those indexes.
    pub(super) fn clones_from(
        &self,
        eids: EidWords,
        source: &ExclusiveValues<'_>,
        pages: &[(usize, Mask)],
    ) -> Copies {
        assert_eq!(source.key, self.cloner.key());
        let mut copies = self.with_eids(eids);
        // SAFETY: the list and the source hold the cloner's type, and access to the source is
        // exclusive.
        unsafe { source.pool.clone_to(pages, &mut copies.values, self.cloner.clones()) };
        copies
    }

    /// Overwrites the values that `target` has at `pages` with clones from `source`, and returns
    /// the old values. `eids` must be the eids of those indexes. `self` only supplies the type. If
    /// a clone panics, `target` is left unchanged.
    pub(super) fn overwrite_with_clones(
        &self,
        eids: EidWords,
        (target, source): (&mut ExclusiveValues<'_>, &ExclusiveValues<'_>),
        pages: &[(usize, Mask)],
    ) -> Copies {
        assert!(target.key == self.cloner.key() && source.key == target.key);
        let (mut old, clones, mut panics) =
            (self.with_eids(eids), self.cloner.clones(), Panics::default());
        // SAFETY: the list and both pools hold the cloner's type, and access to the pools is
        // exclusive.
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

    /// Clones of the values whose eids are not in `hidden`.
    pub(crate) fn clone_without(&self, hidden: &EidWords) -> Copies {
        let (mut copy, mut at) = (self.with_eids(self.eids.filtered(hidden, false)), 0);
        self.eids.divide(hidden, |count, is_hidden| {
            at += count;
            if !is_hidden {
                // SAFETY: both lists hold the cloner's type.
                unsafe {
                    copy.values.clone_from(&self.values, at - count..at, self.cloner.clones())
                }
            }
        });
        copy
    }

    /// Takes out the values whose eids are in `chosen`.
    pub(crate) fn split_off(&mut self, chosen: &EidWords) -> Copies {
        let eids = self.eids.filtered(chosen, true);
        if eids.is_empty() {
            return self.empty_like();
        } else if eids == self.eids {
            return self.take();
        }
        let mut parts = [self.eids.filtered(chosen, false), eids].map(|eids| self.with_eids(eids));
        self.eids.divide(chosen, |count, is_chosen| {
            // SAFETY: `with_eids` made both parts with the type of `self`.
            unsafe { parts[usize::from(is_chosen)].values.take_from(&mut self.values, count) }
        });
        let [rest, taken] = parts;
        *self = rest;
        taken
    }

    /// Takes out all values.
    pub(crate) fn take(&mut self) -> Copies {
        let empty = self.empty_like();
        std::mem::replace(self, empty)
    }

    /// Moves all values of `other` into this list. The two must have no eid in common.
    pub(crate) fn merge(&mut self, mut other: Copies) {
        assert_eq!(self.cloner.key(), other.cloner.key());
        if other.eids.is_empty() {
            return;
        } else if self.eids.is_empty() {
            return *self = other;
        }
        let mut eids = self.eids.clone();
        eids.unite(&other.eids);
        let mut all = self.with_eids(eids);
        assert_eq!(all.eids.count(), self.len() + other.len());
        all.eids.divide(&other.eids, |count, is_theirs| {
            let source = if is_theirs { &mut other.values } else { &mut self.values };
            // SAFETY: the keys of both sources are equal, and `all` has their type.
            unsafe { all.values.take_from(source, count) }
        });
        *self = all;
    }

    /// Swaps the list's values with those that a pool has at `pages`. Their numbers must be equal.
    pub(super) fn swap(
        &mut self,
        ExclusiveValues { key, pool, .. }: ExclusiveValues<'_>,
        pages: &[(usize, Mask)],
    ) {
        assert_eq!(key, self.cloner.key());
        debug_assert_eq!(
            pages.iter().map(|(_, mask)| mask.count() as usize).sum::<usize>(),
            self.len()
        );
        // SAFETY: the keys are equal, so the list and the pool hold the same type.
        unsafe { pool.swap(pages, &mut self.values) }
    }

    /// Moves the list's values into a pool. `pages` must have one empty index for each value.
    pub(super) fn fill(
        mut self,
        ExclusiveValues { key, pool, .. }: ExclusiveValues<'_>,
        pages: &[(usize, Mask)],
    ) {
        assert_eq!(key, self.cloner.key());
        // SAFETY: the keys are equal, so the list and the pool hold the same type.
        pages
            .iter()
            .for_each(|(page, mask)| unsafe { pool.fill_from(*page, mask, &mut self.values) });
        assert_eq!(self.len(), 0);
    }

    /// The values. It panics unless they are `T`s.
    pub(crate) fn values_mut<T: Component>(&mut self) -> &mut [T] {
        assert_eq!(self.cloner.key(), Key::of::<T>());
        let (first, len) = self.values.contents();
        // SAFETY: the stash has `len` `T`s from `first` on, and `&mut self` is exclusive.
        unsafe { std::slice::from_raw_parts_mut(first.cast(), len) }
    }

    /// The values. It panics unless they are of the type `of`.
    pub(crate) fn values_dyn(&mut self, of: DynType) -> impl Iterator<Item = DynMut<'_>> {
        assert_eq!(self.cloner.key(), of.key());
        let (first, len) = self.values.contents();
        // SAFETY: the stash has `len` values of that type from `first` on, each is yielded once,
        // and `&mut self` is exclusive.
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
    /// Holds values of the cloner's type, and so does `lost`.
    pool: RawPool,
    lost: Stash,
    /// The eid of each value in `lost`.
    lost_eids: Vec<u64>,
    cloner: Cloner,
}

impl ShadowPool {
    /// Clones the values that `source` has at live indexes. `like` only supplies the type.
    pub(super) fn new(source: &ExclusiveValues<'_>, like: &Copies, space: &Space) -> ShadowPool {
        let (shape, cloner) = (like.values.shape(), like.cloner);
        assert_eq!(source.key, cloner.key());
        let mut pool = RawPool::trimmed(shape);
        if source.tag.is_none() {
            // SAFETY: both pools hold the cloner's type. After a panic, the new pool is only
            // dropped.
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

    pub(super) fn exclusive(&mut self) -> ExclusiveValues<'_> {
        ExclusiveValues { key: self.cloner.key(), pool: &mut self.pool, tag: None }
    }

    /// Moves the value at `index` to `lost`, if there is one.
    #[inline]
    pub(super) fn lose_one(&mut self, index: u32, column: &Column) {
        // SAFETY: the pool and `lost` hold the cloner's type.
        if unsafe { self.pool.move_one_to(index, &mut self.lost) } {
            self.lost_eids.push(column.eid_at(index).get());
        }
    }

    /// Moves the values at these offsets of a page to `lost`, where there are any.
    pub(super) fn lose_in(&mut self, page: usize, mut offsets: Mask, column: &Column) {
        offsets.intersect(&self.pool.mask(page));
        if !offsets.is_empty() {
            self.lost_eids.extend(EidWords::at(&[(page, offsets)], column).iter());
            // SAFETY: the pool and `lost` hold the cloner's type.
            unsafe { self.pool.move_to(page, &offsets, &mut self.lost) };
        }
    }

    /// Records that the indexes of one word have lost a tag. A tag has no values in the pool.
    pub(super) fn lose_tags(&mut self, (at, bits): (usize, u64), column: &Column) {
        let shape = self.lost.shape();
        assert!(shape.layout().size() == 0 && !shape.needs_drop());
        self.lost_eids.extend(ones(bits).map(|bit| column.eid_at(at as u32 * 64 + bit).get()));
        // SAFETY: a tag has no bytes and no destructor, and only clones of these values reach a
        // store.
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

    /// Frees idle memory, and returns how many bytes it moved to do so.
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
