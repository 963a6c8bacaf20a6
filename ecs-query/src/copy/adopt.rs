//! Taking in entities under the eids that they have.

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use crate::bundle;
use crate::bundle::{Bundle, FlatBundle};
use crate::error::Error;
use crate::sets::EidRuns;
use crate::store::Indexes;
use crate::types::{Cause, Origin};
use crate::world::{FirstEntity, NewEids, NewMembers, Spawner, Status, World};

/// # Adoption
///
/// An adopted entity keeps its eid, and queries visit it in the order of that eid. The eid must be
/// [gone](Status::Gone), below the world's eid counter, and not reserved by a [cluster](#clusters).
/// So a client that mirrors a server begins [`with_first_eid`](Self::with_first_eid) above all of
/// the server's.
///
/// An adopted entity inherits no value, membership or source from an earlier entity with that eid.
/// The one exception is a source that has stayed unloaded since the earlier entity lived: its link
/// leads to the adopted one.
///
/// To make room, each run of consecutive eids moves up to about 2,500 of the next entities, with
/// all their components. If that reaches no hole, the call also takes a step for each type and each
/// 1,024 entities with higher eids, and copies those of their values that fewer than 1 entity in 32
/// has. Within a few thousand of [`MAX_ENTITIES`](Self::MAX_ENTITIES), it may copy all values above.
/// So adopt once a frame, and not one by one. A call also looks for the eids in the groups, at the
/// cost of [`groups_of`](Self::groups_of).
impl World {
    /// Makes an entity of each bundle, under its eid. They may come in any order.
    ///
    /// ```
    /// use ecs_query::{Eid, World};
    ///
    /// let mut server = World::new();
    /// let [oak, elk] = [10u32, 20].map(|health| server.spawn((health,)));
    ///
    /// let mut client = World::with_first_eid(Eid::new(1 << 63).unwrap());
    /// let cursor = client.spawn((0u32,));
    /// client.adopt_batch([(elk, (20u32,)), (oak, (10u32,))])?;
    /// assert!(client.query::<Eid>().iter().eq([oak, elk, cursor]));
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::EidInUse`], also for one that the batch has twice, [`Error::EidTooNew`],
    /// [`Error::DuplicateComponent`] or [`Error::Full`]. No entity is made then.
    pub fn adopt_batch<B: Bundle>(
        &mut self,
        entities: impl IntoIterator<Item = (Eid, B)>,
    ) -> Result<(), Error> {
        let flat = entities.into_iter().map(|(eid, bundle)| (eid, bundle.into_flat()));
        let mut entities: Vec<_> = flat.collect();
        entities.sort_by_key(|entity| entity.0);
        if let Some(pair) = entities.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(Error::EidInUse(pair[0].0));
        }
        entities
            .iter()
            .try_for_each(|(eid, bundle)| self.check_free(*eid).and(bundle::check(bundle)))?;
        let eids = entities.iter().map(|entity| entity.0).collect();
        self.spawn_with(AdoptedBundles { eids, entities }, Panics::default()).map(drop)
    }

    /// Moves every live entity of `source` into this world under its own eid, with its components,
    /// tags, links and group ids, and returns their number. Nothing needs to be registered. In
    /// `source` they count as despawned. Its resources and unloaded entities stay behind.
    ///
    /// A link to an entity that stays behind is treated as after a reload: it holds if this world
    /// has that eid, and otherwise its source dies or is unlinked.
    ///
    /// # Errors
    /// [`Error::EidInUse`], [`Error::EidTooNew`], [`Error::Full`], or [`Error::HasUnloaded`] if
    /// `source` has both relations and unloaded entities. Neither world changes then.
    pub fn adopt(&mut self, source: &mut World) -> Result<usize, Error> {
        source.check_none_left_behind()?;
        let eids = EidRuns::at(source.space().live(), source.column());
        eids.iter().try_for_each(|eid| self.check_free(eid))?;
        self.spawn_with(AdoptedWorld { eids: &eids, source }, Panics::default())?;
        Ok(eids.len() as usize)
    }

    fn check_free(&self, eid: Eid) -> Result<(), Error> {
        match self.status(eid) {
            Status::Gone if self.entities.is_past(eid) => Ok(()),
            Status::Gone => Err(Error::EidTooNew(eid)),
            _ => Err(Error::EidInUse(eid)),
        }
    }
}

/// A bundle for each of `eids`, in their order.
struct AdoptedBundles<B> {
    eids: EidRuns,
    entities: Vec<(Eid, B)>,
}

impl<B: FlatBundle> Spawner for AdoptedBundles<B> {
    const ORIGIN: Origin = Origin::Adopted;
    // A bundle cannot hold a link.
    const MAY_CLOSE_LOOPS: bool = false;
    type Groups = ();

    fn eids(&self) -> NewEids<'_> {
        NewEids::Adopted(&self.eids)
    }

    fn store_values(
        self,
        world: &mut World,
        _: FirstEntity,
        panics: &mut Panics,
    ) -> Result<(), Error> {
        for ((_, bundle), index) in
            self.entities.into_iter().zip(world.entities.indexes_of(&self.eids))
        {
            bundle.put(&mut world.stores, index, panics);
        }
        Ok(())
    }

    fn join_groups((): (), _: &mut World, _: Eid) {}
}

/// All live entities of `source`, which are `eids`.
struct AdoptedWorld<'a> {
    eids: &'a EidRuns,
    source: &'a mut World,
}

impl Spawner for AdoptedWorld<'_> {
    const ORIGIN: Origin = Origin::Adopted;
    const MAY_CLOSE_LOOPS: bool = true;
    type Groups = NewMembers;

    fn eids(&self) -> NewEids<'_> {
        NewEids::Adopted(self.eids)
    }

    fn store_values(
        self,
        world: &mut World,
        _: FirstEntity,
        panics: &mut Panics,
    ) -> Result<NewMembers, Error> {
        let AdoptedWorld { eids, source } = self;
        source.announce_loss(Indexes::All, Cause::Despawned, panics);
        let members =
            source.groups().map(|group| (group, source.members(group).collect())).collect();
        world.take_values(source, eids);
        source.apply_hook_commands(panics);
        Ok(members)
    }

    fn join_groups(members: NewMembers, world: &mut World, _: Eid) {
        world.join_all(members);
    }
}
