//! Making entities.

use ecs_core::raw::Panics;
use ecs_eid::{Eid, EidRange};

use super::World;
use crate::bundle::Contents;
use crate::error::or_panic;
use crate::{Bundle, Error, Origin, bundle};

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
    /// Amortised O(components). If spawns have used up the index space while despawns left holes
    /// in it, this first does what [`compact`](Self::compact) does. Regular calls of
    /// [`update`](Self::update) keep that from happening.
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
    pub fn try_spawn(&mut self, bundle: impl Bundle) -> Result<Eid, Error> {
        let mut panics = Panics::default();
        let eid = self.spawn_unannounced(None, bundle, &mut panics)?;
        self.finish_adding(Origin::Inserted, panics);
        Ok(eid)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn spawn_unannounced(
        &mut self,
        group: Option<u32>,
        bundle: impl Bundle,
        panics: &mut Panics,
    ) -> Result<Eid, Error> {
        bundle::check(&bundle)?;
        let (eid, index) = self.spawn_bare(group, &bundle, panics)?;
        // It replaces nothing, so no destructor runs.
        bundle.put(&mut self.stores, index, &mut Panics::default());
        Ok(eid)
    }

    /// Makes an entity that is about to get `contents` and join `group`. Returns its eid and index.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn spawn_bare(
        &mut self,
        group: Option<u32>,
        contents: &impl Contents,
        panics: &mut Panics,
    ) -> Result<(Eid, u32), Error> {
        if self.entities.clusters().is_some() {
            std::hint::cold_path();
            return self.spawn_clustered(group, contents, panics);
        }
        self.entities.ready(&mut self.stores)?;
        Ok(self.entities.spawn())
    }

    /// As [`spawn_in`](Self::spawn_in), without the panic.
    ///
    /// # Errors
    /// As for [`try_spawn`](Self::try_spawn).
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_spawn_in(&mut self, group: u32, bundle: impl Bundle) -> Result<Eid, Error> {
        let mut panics = Panics::default();
        let eid = self.spawn_unannounced(Some(group), bundle, &mut panics)?;
        self.groups.insert(group, eid, &self.entities);
        self.finish_adding(Origin::Inserted, panics);
        Ok(eid)
    }

    /// Makes an entity of each bundle, and returns their eids. O(components), with a smaller
    /// constant than [`spawn`](Self::spawn). The eids are consecutive and above all others, so a
    /// batch lies side by side without a [cluster](#clusters).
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

    fn spawn_all<B: Bundle>(
        &mut self,
        group: Option<u32>,
        bundles: impl Iterator<Item = B>,
    ) -> Result<EidRange, Error> {
        self.column().check_room(bundles.size_hint().0).map_err(Error::no_room)?;
        let (first, mut panics) = (self.column().next(), Panics::default());
        let (World { entities, stores, .. }, mut closed) = (&mut *self, Vec::new());
        let outcome = panics.run(|| bundle::spawn_all(entities, stores, bundles, &mut closed));
        let outcome = outcome.unwrap_or(Ok(()));
        let count = self.column().since(first).len() as u64;
        if outcome.is_err() && count > 0 {
            self.entities.unspawn(first, &mut self.stores, &mut panics);
            self.entities.reopen_blocks(closed, &mut self.stores);
        } else if let Some(group) = group {
            self.groups.insert_run(group, first, count, &self.entities);
        }
        let spawned = self.column().since(first);
        self.finish_adding(Origin::Inserted, panics);
        outcome.map(|()| spawned)
    }
}
