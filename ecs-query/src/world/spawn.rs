//! Making entities.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use ecs_core::raw::PAGE;
use ecs_eid::{Eid, EidRange};

use super::{Kept, World};
use crate::bundle::check;
use crate::error::or_panic;
use crate::panics::Panics;
use crate::{Bundle, Error};

impl World {
    /// Makes an entity with these components, and returns its eid.
    ///
    /// Amortised O(components). If spawns have used up the index space while despawns left holes
    /// in it, this first does what [`compact`](Self::compact) does. Regular calls of
    /// [`update`](Self::update) keep that from happening.
    ///
    /// # Panics
    /// Where [`try_spawn`](Self::try_spawn) fails.
    #[inline(always)]
    #[track_caller]
    pub fn spawn(&mut self, bundle: impl Bundle) -> Eid {
        or_panic(self.try_spawn(bundle))
    }

    /// As [`spawn`](Self::spawn), and puts the entity in `group`.
    ///
    /// # Panics
    /// Where [`try_spawn`](Self::try_spawn) fails.
    #[inline(always)]
    #[track_caller]
    pub fn spawn_in(&mut self, group: u32, bundle: impl Bundle) -> Eid {
        or_panic(self.try_spawn_in(group, bundle))
    }

    /// As [`spawn`](Self::spawn), without the panic.
    ///
    /// # Errors
    /// [`Error::DuplicateComponent`], [`Error::Full`] or [`Error::OutOfEids`].
    #[inline(always)]
    pub fn try_spawn(&mut self, bundle: impl Bundle) -> Result<Eid, Error> {
        check(&bundle)?;
        if self.column.ready() == 0 {
            self.prepare()?;
        }
        let (eid, index) = self.column.push();
        bundle.put(&mut self.stores, index);
        Ok(eid)
    }

    /// As [`spawn_in`](Self::spawn_in), without the panic.
    ///
    /// # Errors
    /// As for [`try_spawn`](Self::try_spawn).
    #[inline(always)]
    pub fn try_spawn_in(&mut self, group: u32, bundle: impl Bundle) -> Result<Eid, Error> {
        let eid = self.try_spawn(bundle)?;
        self.groups.insert(group, eid.get(), &Kept(&self.column));
        Ok(eid)
    }

    /// Makes an entity of each bundle, and returns their eids. O(components), with a smaller
    /// constant than [`spawn`](Self::spawn).
    ///
    /// # Errors
    /// As for [`try_spawn`](Self::try_spawn), and then no entity is made. A batch whose size hint
    /// is too large for the world is refused at once. One that fails later is undone, which costs
    /// as much as [`compact`](Self::compact).
    ///
    /// # Panics
    /// If the iterator does. The entities that it had yielded stay.
    pub fn spawn_batch<B: Bundle>(
        &mut self,
        bundles: impl IntoIterator<Item = B>,
    ) -> Result<EidRange, Error> {
        self.spawn_all(None, bundles.into_iter())
    }

    /// As [`spawn_batch`](Self::spawn_batch), and puts the entities in `group`.
    ///
    /// # Errors
    /// As for [`spawn_batch`](Self::spawn_batch).
    pub fn spawn_batch_in<B: Bundle>(
        &mut self,
        group: u32,
        bundles: impl IntoIterator<Item = B>,
    ) -> Result<EidRange, Error> {
        self.spawn_all(Some(group), bundles.into_iter())
    }

    #[inline(never)]
    fn prepare(&mut self) -> Result<(), Error> {
        self.make_room(1)?;
        self.column.prepare(PAGE);
        Ok(())
    }

    /// Sees to it that `count` entities fit above `top`.
    pub(crate) fn make_room(&mut self, count: usize) -> Result<(), Error> {
        self.column.check_room(count).map_err(Error::no_room)?;
        if (self.column.space().room() as usize) < count {
            self.compact();
        }
        Ok(())
    }

    fn spawn_all<B: Bundle>(
        &mut self,
        group: Option<u32>,
        bundles: impl Iterator<Item = B>,
    ) -> Result<EidRange, Error> {
        self.column.check_room(bundles.size_hint().0).map_err(Error::no_room)?;
        let first = self.column.next();
        let (mut outcome, mut panics) = (Ok(()), Panics::default());
        panics.run(|| outcome = self.fill(bundles));
        let count = self.column.since(first).len() as u64;
        if outcome.is_err() && count > 0 {
            self.unspawn(first, &mut panics);
        } else if let Some(group) = group {
            self.groups.insert_run(group, first.get(), count, &Kept(&self.column));
        }
        panics.resume();
        outcome.map(|()| self.column.since(first))
    }

    /// Spawns the bundles, a page at a time.
    #[inline(never)]
    fn fill<B: Bundle>(&mut self, mut bundles: impl Iterator<Item = B>) -> Result<(), Error> {
        let mut done = 0;
        while let Some(first) = bundles.next() {
            check(&first)?;
            // Where the hint says too little, the guess doubles.
            let guess = bundles.size_hint().0.saturating_add(1).max(done);
            if self.column.ready() == 0 {
                self.prepare()?;
            }
            let (start, count) = (self.top(), guess.min(self.column.ready() as usize) as u32);
            // SAFETY: no type repeats, ready indexes are above `top` in one page, and `Filling`
            // closes the slots.
            let slots = unsafe { B::open(&mut self.stores, start, count) };
            let mut page = Filling::<B> { world: self, count, filled: 0, bundle: PhantomData };
            // SAFETY: the first slot is open and empty, and the bundle is never dropped.
            unsafe { ManuallyDrop::new(first).write(slots, &mut page.world.stores, start, 0) };
            page.filled = 1;
            // Unlike `next`, this passes each bundle on without wrapping it, which saves a copy.
            bundles.by_ref().take(count as usize - 1).try_for_each(|mut bundle| {
                check(&bundle)?;
                // SAFETY: the slot at `filled` is open and empty, no type repeats, and the bundle
                // is forgotten.
                unsafe { bundle.write(slots, &mut page.world.stores, start, page.filled) };
                std::mem::forget(bundle);
                page.filled += 1;
                Ok(())
            })?;
            if page.filled < count {
                break;
            }
            done += count as usize;
        }
        Ok(())
    }

    /// Takes back the entities from `first` on, whose eids nobody has seen.
    #[cold]
    fn unspawn(&mut self, first: Eid, panics: &mut Panics) {
        for eid in self.column.since(first) {
            panics.run(|| _ = self.despawn(eid));
        }
        self.compact();
        self.column.rewind(first);
    }
}

/// Open slots from `top`. Dropping it turns the filled ones into entities.
struct Filling<'w, B: Bundle> {
    world: &'w mut World,
    count: u32,
    filled: u32,
    bundle: PhantomData<B>,
}

impl<B: Bundle> Drop for Filling<'_, B> {
    #[inline(always)]
    fn drop(&mut self) {
        let start = self.world.top();
        // SAFETY: `count` slots from `top` are open, and the first `filled` are written.
        unsafe { B::close(&mut self.world.stores, start, self.filled, self.count) };
        self.world.column.extend(self.filled);
    }
}
