//! Making entities.

use ecs_core::raw::Panics;
use ecs_eid::{Eid, EidRange};

use super::{FirstEntity, NewEids, Spawner, World};
use crate::bundle::{self, Bundle, FlatBundle};
use crate::error::{Error, or_panic};
use crate::types::Origin;

/// # Spawning
///
/// Any `Send + Sync + 'static` type is a component, and an entity is made from a tuple of them.
///
/// ```
/// struct Health(u32);
/// struct Enemy; // A tag: it has no data, and takes one bit.
///
/// let mut world = ecs_query::World::new();
/// let hero = world.spawn((Health(20),));
/// let mut orcs = world.spawn_batch((0..100).map(|_| (Health(5), Enemy)))?;
/// assert!(orcs.all(|orc| orc > hero));
/// # Ok::<(), ecs_query::Error>(())
/// ```
impl World {
    /// Makes an entity with these components, and returns its eid.
    ///
    /// Amortised O(components). If despawns have left holes and spawns have used up all the room
    /// above them, this first does what [`compact`](Self::compact) does. Calling
    /// [`update`](Self::update) regularly prevents that.
    ///
    /// # Panics
    /// Where [`try_spawn`](Self::try_spawn) fails.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn spawn(&mut self, bundle: impl Bundle) -> Eid {
        or_panic(self.try_spawn(bundle))
    }

    /// As [`spawn`](Self::spawn), and puts the entity in `group`.
    ///
    /// # Panics
    /// Where [`try_spawn`](Self::try_spawn) fails.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn spawn_in(&mut self, group: u32, bundle: impl Bundle) -> Eid {
        or_panic(self.try_spawn_in(group, bundle))
    }

    /// As [`spawn`](Self::spawn), without the panic.
    ///
    /// # Errors
    /// [`Error::DuplicateComponent`], [`Error::Full`] or [`Error::OutOfEids`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn try_spawn(&mut self, bundle: impl Bundle) -> Result<Eid, Error> {
        self.spawn_one(None, bundle.into_flat())
    }

    /// As [`spawn_in`](Self::spawn_in), without the panic.
    ///
    /// # Errors
    /// As for [`try_spawn`](Self::try_spawn).
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn try_spawn_in(&mut self, group: u32, bundle: impl Bundle) -> Result<Eid, Error> {
        self.spawn_one(Some(group), bundle.into_flat())
    }

    /// Makes an entity from each bundle, and returns their eids. O(components), with a smaller
    /// constant than [`spawn`](Self::spawn). The eids are consecutive and above all others, so a
    /// batch is stored together even without a [cluster](#clusters).
    ///
    /// # Errors
    /// As for [`try_spawn`](Self::try_spawn), and then no entity is made. A batch whose size hint
    /// is too large for the world is refused at once. One that fails later is undone, which costs
    /// as much as [`compact`](Self::compact).
    ///
    /// # Panics
    /// If the iterator panics. The entities of the bundles that it had yielded stay.
    #[track_caller]
    pub fn spawn_batch<B: Bundle>(
        &mut self,
        bundles: impl IntoIterator<Item = B>,
    ) -> Result<EidRange, Error> {
        self.spawn_many(None, bundles.into_iter().map(B::into_flat))
    }

    /// As [`spawn_batch`](Self::spawn_batch), and puts the entities in `group`.
    ///
    /// # Errors
    /// As for [`spawn_batch`](Self::spawn_batch).
    #[track_caller]
    pub fn spawn_batch_in<B: Bundle>(
        &mut self,
        group: u32,
        bundles: impl IntoIterator<Item = B>,
    ) -> Result<EidRange, Error> {
        self.spawn_many(Some(group), bundles.into_iter().map(B::into_flat))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    fn spawn_one(&mut self, group: Option<u32>, bundle: impl FlatBundle) -> Result<Eid, Error> {
        bundle::check(&bundle)?;
        // A debug build would only pay for one more copy of the bundle on its stack.
        #[cfg(not(debug_assertions))]
        if self.entities.clusters().is_some() {
            std::hint::cold_path();
            return self.spawn_among_clusters(SpawnOne { group, bundle });
        }
        Ok(self.spawn_with(SpawnOne { group, bundle }, Panics::default())?.first)
    }

    /// Choosing a cluster takes the bundle's address. In `spawn_one` that would force every bundle
    /// through the stack, where copies of different widths stall the processor.
    #[cfg(not(debug_assertions))]
    #[inline(never)]
    #[track_caller]
    fn spawn_among_clusters(&mut self, one: SpawnOne<impl FlatBundle>) -> Result<Eid, Error> {
        Ok(self.spawn_with(one, Panics::default())?.first)
    }

    #[track_caller]
    fn spawn_many(
        &mut self,
        group: Option<u32>,
        bundles: impl Iterator<Item: FlatBundle>,
    ) -> Result<EidRange, Error> {
        Ok(self.spawn_with(SpawnBatch { group, bundles }, Panics::default())?.range)
    }
}

/// One entity, from a bundle in which no type repeats.
struct SpawnOne<B> {
    group: Option<u32>,
    bundle: B,
}

impl<B: FlatBundle> Spawner for SpawnOne<B> {
    const ORIGIN: Origin = Origin::Inserted;
    const MAY_CLOSE_LOOPS: bool = false;
    type Groups = Option<u32>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn eids(&self) -> NewEids<'_> {
        NewEids::One { group: self.group, contents: &self.bundle }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn store_values(
        self,
        world: &mut World,
        first: FirstEntity,
        _: &mut Panics,
    ) -> Result<Option<u32>, Error> {
        // It replaces nothing, so no destructor runs.
        self.bundle.put(&mut world.stores, first.index, &mut Panics::default());
        Ok(self.group)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn join_groups(group: Option<u32>, world: &mut World, eid: Eid) {
        if let Some(group) = group {
            world.groups.insert(group, eid, &world.entities);
        }
    }
}

/// An entity for each bundle of an iterator.
struct SpawnBatch<I> {
    group: Option<u32>,
    bundles: I,
}

impl<I: Iterator<Item: FlatBundle>> Spawner for SpawnBatch<I> {
    const ORIGIN: Origin = Origin::Inserted;
    const MAY_CLOSE_LOOPS: bool = false;
    type Groups = Option<u32>;

    fn eids(&self) -> NewEids<'_> {
        NewEids::Uncounted { at_least: self.bundles.size_hint().0 }
    }

    fn store_values(
        self,
        world: &mut World,
        first: FirstEntity,
        panics: &mut Panics,
    ) -> Result<Option<u32>, Error> {
        let (World { entities, stores, .. }, mut closed) = (world, Vec::new());
        let outcome = panics.run(|| bundle::spawn_all(entities, stores, self.bundles, &mut closed));
        let outcome = outcome.unwrap_or(Ok(()));
        if outcome.is_err() && !entities.column().since(first.eid).is_empty() {
            entities.unspawn(first.eid, stores, panics);
            entities.reopen_blocks(closed, stores);
        }
        outcome.map(|()| self.group)
    }

    fn join_groups(group: Option<u32>, world: &mut World, first: Eid) {
        if let Some(group) = group {
            let count = world.column().since(first).len() as u64;
            world.groups.insert_run(group, first, count, &world.entities);
        }
    }
}
