//! The public, typed pool.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;

use super::clone::Clones;
use super::{RawPool, ValueLayout};
use crate::mask::Mask;
use crate::panics::Panics;
use crate::{Index, Rearrange};

/// A map from [`Index`] to `T`, kept in index order.
///
/// Values live in blocks of at most 1,024, so no insert or removal moves more than one block. An
/// index costs 3 bytes where values are thinly spread, and under 2 bits where they are dense.
///
/// ```
/// use ecs_core::{Index, Pool};
///
/// let [low, high] = [3, 900_000].map(|number| Index::new(number).unwrap());
/// let mut names = Pool::new();
/// names.insert(high, "oak");
/// names.insert(low, "fern");
/// assert!(names.iter().eq([(low, &"fern"), (high, &"oak")]));
/// assert_eq!(names.remove(high), Some("oak"));
/// ```
pub struct Pool<T> {
    /// Invariant: this has the layout of `T` and a destructor for its values. Every `unsafe` block
    /// below relies on that.
    raw: RawPool,
    /// Keeps the pool on the threads that a `T` may be on.
    values: PhantomData<T>,
}

impl<T> Pool<T> {
    /// An empty pool. It does not allocate.
    pub fn new() -> Pool<T> {
        Pool { raw: RawPool::new(ValueLayout::of::<T>()), values: PhantomData }
    }

    /// The raw pool, for every method that can put a value in. `Pool<T>` is covariant, so it may
    /// have been made for a subtype of `T`, whose destructor could not take the new value. This
    /// installs the destructor of `T`.
    #[inline]
    fn receiving(&mut self) -> &mut RawPool {
        if std::mem::needs_drop::<T>() {
            self.raw.shape = ValueLayout::of::<T>();
        }
        &mut self.raw
    }

    /// How many values it holds. O(1).
    pub fn len(&self) -> usize {
        self.raw.len() as usize
    }

    /// Whether it holds no value. O(1).
    pub fn is_empty(&self) -> bool {
        self.raw.is_empty()
    }

    /// The value at `index`. O(1).
    #[inline]
    pub fn get(&self, index: Index) -> Option<&T> {
        // SAFETY: the slot holds a `T`, and `&self` excludes writers.
        self.raw.get(index.get()).map(|value| unsafe { &*value.cast() })
    }

    /// The value at `index`, to change. O(1).
    #[inline]
    pub fn get_mut(&mut self, index: Index) -> Option<&mut T> {
        // SAFETY: the slot holds a `T`, and `&mut self` excludes everybody else.
        self.receiving().get(index.get()).map(|value| unsafe { &mut *value.cast() })
    }

    /// Stores `value` at `index`, and returns the one that it replaces. Moves one block at most.
    #[inline]
    pub fn insert(&mut self, index: Index, value: T) -> Option<T> {
        // SAFETY: `raw` has the shape of `T`.
        unsafe { self.receiving().insert(index.get(), value) }
    }

    /// Takes the value at `index` out. Moves one block at most.
    #[inline]
    pub fn remove(&mut self, index: Index) -> Option<T> {
        // SAFETY: `raw` has the shape of `T`.
        unsafe { self.raw.remove(index.get()) }
    }

    /// The indexes and values, ascending. O(len).
    pub fn iter(&self) -> impl Iterator<Item = (Index, &T)> {
        // SAFETY: each slot holds a `T`, and `&self` excludes writers.
        self.raw.entries().map(|(index, value)| (Index::wrap(index), unsafe { &*value.cast() }))
    }

    /// The indexes and values to change, ascending. O(len).
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Index, &mut T)> {
        // SAFETY: each slot holds a `T` and comes once, and `&mut self` excludes everybody else.
        self.receiving()
            .entries()
            .map(|(index, value)| (Index::wrap(index), unsafe { &mut *value.cast() }))
    }

    /// Drops every value and frees the memory. O(len).
    ///
    /// # Panics
    /// If a destructor does. The pool is empty all the same.
    pub fn clear(&mut self) {
        let mut panics = Panics::default();
        self.raw.clear(&mut panics);
        panics.resume();
    }

    /// Applies one compaction step: values at indexes for which [`Rearrange::renumber`] gives
    /// `None` are dropped, and the rest are renumbered. Costs in proportion to the step and to the
    /// dropped values.
    ///
    /// # Panics
    /// If a destructor does. The step is complete all the same.
    pub fn rearrange(&mut self, step: &Rearrange) {
        if self.is_empty() {
            return;
        }
        let (step, mut panics) = (&step.0, Panics::default());
        for (page, offsets) in self.raw.pages_in(step.gap()) {
            self.raw.discard(page, &offsets, &mut panics);
        }
        if self.raw.needs_drop() {
            for page in step.source_pages() {
                let mut freed = Mask::FULL;
                step.survivors(page).iter().for_each(|part| freed.subtract(part));
                self.raw.discard(page, &freed, &mut panics);
            }
        }
        self.raw.rearrange(step);
        panics.resume();
    }

    /// Frees spare memory. O(largest index / 1,024), plus the values that move.
    pub fn shrink_to_fit(&mut self) {
        self.raw.shrink_to_fit();
    }
}

/// For the crates built on this one. These may change in any release.
#[doc(hidden)]
impl<T: Copy> Pool<T> {
    /// As [`RawPool::shift`].
    pub fn shift(&mut self, shift: &crate::shift::Shift) {
        self.raw.shift(shift);
    }

    /// As [`RawPool::trim`].
    pub fn trim(&mut self, top: u32, budget: usize) -> usize {
        self.raw.trim(top, budget)
    }

    /// The pool without its type.
    pub fn raw(&self) -> &RawPool {
        &self.raw
    }
}

impl<T> Default for Pool<T> {
    fn default() -> Pool<T> {
        Pool::new()
    }
}

impl<T: Clone> Clone for Pool<T> {
    fn clone(&self) -> Pool<T> {
        let mut copy = Pool::new();
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, source: &Pool<T>) {
        if self.raw.needs_drop() {
            self.clear();
        }
        self.receiving();
        // A panic leaves this pool empty, and drops the half-made one.
        let mut raw = std::mem::take(self).raw;
        // SAFETY: both pools hold `T`, and `&` excludes writers to `source`.
        unsafe { raw.clone_from(&source.raw, Clones::of::<T>()) };
        self.raw = raw;
    }
}

impl<T: fmt::Debug> fmt::Debug for Pool<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(index, value)| (index.get(), value))).finish()
    }
}

impl<T> Extend<(Index, T)> for Pool<T> {
    fn extend<I: IntoIterator<Item = (Index, T)>>(&mut self, entries: I) {
        entries.into_iter().for_each(|(index, value)| _ = self.insert(index, value));
    }
}

impl<T> FromIterator<(Index, T)> for Pool<T> {
    fn from_iter<I: IntoIterator<Item = (Index, T)>>(entries: I) -> Pool<T> {
        let mut pool = Pool::new();
        pool.extend(entries);
        pool
    }
}

#[cfg(test)]
mod tests {
    use std::any::TypeId;
    use std::cell::Cell;

    use super::*;

    type General = for<'a> fn(&'a u8);
    type Special = fn(&'static u8);

    thread_local!(static DROPPED_AS: Cell<Option<TypeId>> = const { Cell::new(None) });

    #[derive(Clone)]
    struct Callback<F: 'static>(F);

    impl<F> Drop for Callback<F> {
        fn drop(&mut self) {
            DROPPED_AS.set(Some(TypeId::of::<F>()));
        }
    }

    #[test]
    fn a_pool_that_was_made_for_a_subtype_drops_a_new_value_as_what_it_is() {
        const AT: Index = Index::wrap(0);
        fn special() -> Callback<Special> {
            Callback(|_| ())
        }
        let routes: [fn(&mut Pool<Callback<Special>>); 4] = [
            |pool| drop(pool.insert(AT, special())),
            |pool| *pool.get_mut(AT).unwrap() = special(),
            |pool| pool.iter_mut().for_each(|(_, value)| *value = special()),
            |pool| pool.clone_from(&pool.clone()),
        ];
        for route in routes {
            let mut general = Pool::<Callback<General>>::new();
            general.insert(AT, Callback(|_| ()));
            let mut pool: Pool<Callback<Special>> = general;
            route(&mut pool);
            drop(pool);
            assert_eq!(DROPPED_AS.get(), Some(TypeId::of::<Special>()));
        }
    }
}
