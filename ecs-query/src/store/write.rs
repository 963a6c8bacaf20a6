//! The only way into a store.
//!
//! Runs of values come through an [`Intake`], which lists the store, makes the slots, and records
//! what was filled even if user code panics. [`Stores::insert`] is its short form for one value, and
//! [`Stores::clone_from`] for whole stores. A tag can also be set without values, which are then
//! made here. `dynamic.rs` and `handle.rs` have the same short forms for a type that is named at run
//! time. A rollback alone goes past all this, since it restores the marks by themselves.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;

use ecs_core::raw::{Bits, Join, Panics, Ranks, Set, Space, page_parts};
use smallvec::SmallVec;

use super::{Cloner, Indexes, Reading, Store, Stores, Typed, Usage};
use crate::component::{ComponentId, Descriptor, is_tag, make_tag_values};
use crate::{Bundle, Component};

/// Slots for one run of indexes in some stores, which are filled from the front. Dropping it keeps
/// the filled ones and removes the rest.
#[derive(Debug)]
pub struct Intake<'a> {
    stores: &'a mut Stores,
    run: Range<u32>,
    filled: u32,
    reserved: SmallVec<[ComponentId; 12]>,
}

impl<'a> Intake<'a> {
    /// `run` lies in one page, and is not empty.
    #[inline]
    pub(crate) fn new(stores: &'a mut Stores, run: Range<u32>) -> Intake<'a> {
        Intake { stores, run, filled: 0, reserved: SmallVec::new() }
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

    /// Stores components of the entity at position `at`, in stores without reserved slots.
    #[inline]
    pub(crate) fn put(&mut self, at: u32, bundle: impl Bundle) {
        let reserved = self.reserved.iter().map(|&id| self.stores.at(id).descriptor.key());
        bundle.types(&mut |key, _| assert!(reserved.clone().all(|other| other != key)));
        // It replaces nothing, so no destructor runs.
        bundle.put(self.stores, self.run.start + at, &mut Panics::default());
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

impl Drop for Intake<'_> {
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
    /// Where every value of a tag is.
    pub(super) fn tag_address(&self) -> *mut u8 {
        ptr::without_provenance_mut(self.descriptor.shape().layout().align())
    }

    /// The address of the value at `index`, which it has.
    fn address(&self, index: u32) -> *mut u8 {
        match self.descriptor.is_tag() {
            true => self.tag_address(),
            false => self.pool.get(index).expect("the index is present"),
        }
    }
}

/// A store of a world that is being cloned.
pub(crate) enum Original<'a> {
    Cloned(Reading<'a>, Cloner),
    /// Only its being tracked is taken over.
    LeftOut(&'a Store),
}

/// Sets and clears a tag while the world is shared.
#[derive(Clone, Copy, Debug)]
pub struct TagWriter<'a> {
    bits: &'a Bits,
    make_values: fn(usize),
}

impl<'a> TagWriter<'a> {
    pub(super) fn new(bits: &'a Bits, make_values: fn(usize)) -> Self {
        TagWriter { bits, make_values }
    }

    #[inline]
    pub(crate) fn contains(self, index: u32) -> bool {
        self.bits.contains(index)
    }

    #[inline]
    pub(crate) fn insert(self, index: u32) {
        if !self.contains(index) {
            (self.make_values)(1);
            self.bits.insert_shared(index);
        }
    }

    #[inline]
    pub(crate) fn remove(self, index: u32) {
        self.bits.remove_shared(index);
    }

    /// Sets the tag on `indexes`, and if `is_exact`, clears it on all others.
    pub(crate) fn insert_all(self, indexes: &Bits, is_exact: bool) {
        (self.make_values)(indexes.count_outside(self.bits) as usize);
        if is_exact {
            self.bits.intersect_shared(indexes);
        }
        self.bits.unite_shared(indexes);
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
    pub(super) unsafe fn insert_run(
        &mut self,
        id: ComponentId,
        run: Range<u32>,
        mut fill: impl FnMut(*mut u8, Range<usize>),
    ) {
        for part in page_parts(run.clone()) {
            let (done, len) = ((part.start - run.start) as usize, part.len());
            let mut intake = Intake::new(self, part);
            // SAFETY: the intake is dropped, and counts the slots once `fill` has written them.
            unsafe {
                fill(intake.reserve(id), done..done + len);
                intake.set_filled(len as u32);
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
        source: &Reading<'_>,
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
        (space, chosen, ranks): (&Space, &Bits, &Ranks),
        targets: &[u32],
        is_wanted: impl Fn(&Descriptor) -> bool,
    ) {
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

    /// Makes these stores clones of `source`, whose stores but for the marks are `originals`.
    /// Returns `false` if user code panicked, and has then erased everything.
    pub(crate) fn clone_from(
        &mut self,
        source: &Stores,
        originals: &[Original<'_>],
        panics: &mut Panics,
    ) -> bool {
        let mut own = Panics::default();
        self.erase_all_but_reusable(originals, &mut own);
        let cloned = panics.run(|| {
            own.resume();
            originals.iter().for_each(|original| self.clone_store(source, original));
        });
        if cloned.is_none() {
            self.erase(Indexes::All, panics);
        }
        cloned.is_some()
    }

    /// A clone reuses the memory of values that need no dropping.
    fn erase_all_but_reusable(&mut self, originals: &[Original<'_>], panics: &mut Panics) {
        let mut reused = Vec::new();
        for original in originals {
            if let Original::Cloned(reading, _) = original
                && !reading.store().pool.needs_drop()
            {
                reused.push(self.register(&reading.store().descriptor).position());
            }
        }
        reused.sort_unstable();
        self.settle();
        for id in self.ids().filter(|id| reused.binary_search(&id.position()).is_err()) {
            self.erase_type(id, Indexes::All, panics);
        }
    }

    fn clone_store(&mut self, source: &Stores, original: &Original<'_>) {
        let theirs = match original {
            Original::Cloned(reading, _) => reading.store(),
            Original::LeftOut(store) => store,
        };
        let id = self.register_like(theirs);
        let Original::Cloned(_, cloner) = original else { return };
        if !theirs.is_empty() {
            self.listed(id);
        }
        let (ours, clone) = (self.at_mut(id), cloner.clones_for(theirs));
        if ours.descriptor.is_tag() {
            ours.tag.get_mut().clone_from(theirs.tag.get());
            let (address, count) = (ours.tag_address(), ours.tag.get().count());
            // SAFETY: these values take no bytes, and there is one for each bit of the original.
            unsafe { clone.run(address, address, count as usize) };
        } else {
            // SAFETY: both pools hold the cloner's type, and the original is borrowed for reading.
            // After a panic, the caller clears this one.
            unsafe { ours.pool.clone_from(&theirs.pool, clone) };
        }
        self.copy_marks(id, source.marks_of(theirs));
    }

    /// Moves all that `source` holds into these stores, which are empty. No user code runs.
    #[cfg(feature = "serde")]
    pub(crate) fn take_from(&mut self, source: &mut Stores) {
        for at in source.settled_ids().filter(|&at| !source.at(at).is_mark).collect::<Vec<_>>() {
            let id = self.register_like(source.at(at));
            self.copy_marks(id, source.marks_of(source.at(at)));
            let theirs = source.at_mut(at);
            if !theirs.is_empty() {
                let ours = self.listed(id);
                std::mem::swap(&mut ours.pool, &mut theirs.pool);
                // A copy keeps the versions that a log compares.
                ours.tag.get_mut().clone_from(theirs.tag.get());
                theirs.tag.get_mut().clear();
            }
        }
    }

    /// The id of the type of another world's store, which is tracked here if it is there.
    fn register_like(&mut self, theirs: &Store) -> ComponentId {
        let id = self.register(&theirs.descriptor);
        if theirs.marks.is_some() {
            self.track(id);
        }
        if theirs.was_used() {
            self.count_as_used(id);
        }
        id
    }

    fn copy_marks(&mut self, id: ComponentId, theirs: Option<[&Store; 2]>) {
        for (ours, theirs) in self.mark_ids(id).zip(theirs.into_iter().flatten()) {
            self.listed(ours).tag.get_mut().clone_from(theirs.tag.get());
        }
    }

    /// Sets the tag `T` on exactly the indexes that `choose` sets, which returns at least their
    /// number. After a panic, nobody has the tag.
    #[inline]
    pub(crate) fn replace_tag<T: Component + Default>(
        &mut self,
        choose: impl FnOnce(&mut Bits) -> usize,
    ) {
        let id = self.id::<T>();
        self.replace_bits(id, |bits| make_tag_values::<T>(choose(bits)));
    }

    /// Clears a tag, and lets `choose` set it and make its values.
    #[inline]
    pub(super) fn replace_bits(&mut self, id: ComponentId, choose: impl FnOnce(&mut Bits)) {
        let (bits, mut panics) = (self.listed(id).tag.get_mut(), Panics::default());
        bits.clear();
        if panics.run(|| choose(bits)).is_none() {
            bits.clear();
        }
        panics.resume();
    }

    /// The bits of [`Despawning`](crate::Despawning), of which anybody may make any number.
    pub(crate) fn despawning(&mut self) -> &mut Bits {
        let id = self.id::<crate::Despawning>();
        self.listed(id).tag.get_mut()
    }

    /// A writer for the indexes below `top`.
    #[inline]
    pub(crate) fn tag_writer<'a, T: Component + Default>(
        &'a self,
        tag: Typed<'a, T>,
        top: u32,
    ) -> TagWriter<'a> {
        TagWriter::new(self.shared_bits(tag.store(), top), make_tag_values::<T>)
    }
}
