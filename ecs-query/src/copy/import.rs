//! Prefabs: taking some entities out of a world, and adding them to one under new eids.

use ecs_core::raw::{Bits, Join, Panics, Ranks, Set};
use ecs_eid::Eid;

use crate::error::Error;
use crate::registry::Registry;
use crate::store::{Indexes, ReadGuard, Store};
use crate::types::{Cause, CutLink, DynType, EidMap, Origin, Role, Scalar};
use crate::world::{FirstEntity, NewEids, NewMembers, Spawner, World};

/// # Prefabs
impl World {
    /// A new world with clones of these entities, under the same eids, and without groups or
    /// resources. Order and repeats do not matter. Costs in proportion to the entities.
    ///
    /// A relation whose target stays behind is cut, and the new world lists it in
    /// [`cut_links`](Self::cut_links).
    ///
    /// # Errors
    /// [`Error::NoEntity`], [`Error::NotCloneable`], or [`Error::Borrowed`] if a type is being
    /// written.
    pub fn extract(
        &self,
        eids: impl IntoIterator<Item = Eid>,
        registry: &Registry,
    ) -> Result<World, Error> {
        let mut chosen = self.scratch_sets.lend();
        for eid in eids {
            chosen.insert(self.index_of(eid)?);
        }
        let mut copy = self.clones_of(&chosen, registry)?;
        let is_chosen = |&eid: &Eid| self.index_of(eid).is_ok_and(|index| chosen.contains(index));
        copy.relink_arrivals(|target| Some(target).filter(is_chosen));
        copy.finish_adding(Origin::Imported, Panics::default());
        Ok(copy)
    }

    /// A new world with clones of the live entities at `chosen`, under the same eids. Their values
    /// are not announced, and their links may lead to entities that it lacks.
    pub(super) fn clones_of(&self, chosen: &Bits, registry: &Registry) -> Result<World, Error> {
        let (mut copy, ranks) = (World::new(), Ranks::new(chosen));
        chosen.iter().for_each(|index| copy.entities.spawn_from(self.column().eid_at(index), 1));
        copy.entities.skip_to(self.column().next());
        copy.extracted_from = Some((self.entities.epoch(), self.entities.reused_eids().count()));
        for store in self.stores.iter().filter(|store| !store.is_change_tag()) {
            if store.descriptor().role() == Role::AssignedGroup
                || Join::of(self.space(), [Set::Bits(chosen), store.set()]).is_empty()
            {
                continue;
            }
            if let Some(cloner) = registry.cloner(store.descriptor(), || true)? {
                let selection = (self.space(), chosen, &ranks);
                copy.stores.insert_clones(&ReadGuard::new(store)?, cloner, selection);
            }
        }
        Ok(copy)
    }

    /// Moves every entity of `source` into this world, under new eids in the same order. They keep
    /// their components, tags and group ids, and count as [`Added`](crate::Added).
    ///
    /// Links among them lead to the new eids: relations, the eid fields of records, and each
    /// [`Eid`] in a type that is saved or [`linked`](Registry::linked). Nothing else needs to be
    /// registered. In `source` they count as despawned, and its resources stay behind. Costs in
    /// proportion to `source`.
    ///
    /// A relation or a record's field that leads to any other entity is cleared. In a saved type
    /// such an eid stays if it cannot name an unrelated entity. That is so if `source` was
    /// [extracted](Self::extract) from this world and no rollback has undone that entity, or if
    /// `source` never handed that eid out. Otherwise it becomes an eid that no world hands out. See
    /// [`cut_links`](Self::cut_links).
    ///
    /// A saved value with an eid to replace is rebuilt through serde, as a save and a load would
    /// make it. Give it a `linked` closure to spare that time, or to keep its `#[serde(skip)]`
    /// fields.
    ///
    /// # Errors
    /// [`Error::Full`], [`Error::OutOfEids`], [`Error::NotRelinked`], or [`Error::HasUnloaded`] if
    /// `source` has both relations and unloaded entities.
    ///
    /// # Panics
    /// If a `linked` closure or a type's serde code does. The entities stay in `source`, where a
    /// closure may have rewritten some links. The hooks of `source` have already seen them removed,
    /// and so see them added again, as [`Origin::Present`].
    pub fn import(&mut self, source: &mut World, registry: &Registry) -> Result<EidMap, Error> {
        source.check_none_left_behind()?;
        self.import_live(source, registry)
    }

    /// Fails if unloaded entities may have links to the live ones, which are about to leave.
    pub(super) fn check_none_left_behind(&self) -> Result<(), Error> {
        let is_safe = self.entities.unloaded_len() == 0 || self.stores.relations().is_empty();
        is_safe.then_some(()).ok_or(Error::HasUnloaded)
    }

    fn import_live(&mut self, source: &mut World, registry: &Registry) -> Result<EidMap, Error> {
        self.entities.make_room(source.len(), &mut self.stores)?;
        source.compact();
        let map = EidMap::new(source.query::<Eid>().iter().collect(), self.column().next());
        let mut panics = Panics::default();
        // Hooks go first, so that the eids which they find in values still belong to `source`.
        let loss = source.begin_loss(None, Indexes::All, Cause::Despawned, &mut panics);
        match panics.run(|| self.relink_values(source, &map, registry)) {
            Some(Ok(cut)) => self.cut_links = cut,
            outcome => {
                source.cancel_loss(loss, panics);
                return Err(outcome.and_then(Result::err).expect("a panic has been passed on"));
            }
        }
        source.relink_records(&map);
        source.confirm_loss(loss);
        self.spawn_with(Imported { source, map: &map }, panics)?;
        Ok(map)
    }

    /// Rewrites the eids in the Rust values of `source`, and returns the links that are cut by
    /// that.
    pub(super) fn relink_values(
        &self,
        source: &mut World,
        map: &EidMap,
        registry: &Registry,
    ) -> Result<Vec<CutLink>, Error> {
        #[cfg(feature = "serde")]
        let (changes, cut) = {
            let strangers = match source.extracted_from {
                Some((epoch, count)) if epoch == self.entities.epoch() => {
                    self.entities.reused_eids().since(count)
                }
                _ => std::iter::once(0..source.column().next().get()).collect(),
            };
            source.plan_relinking(map, strangers, registry)?
        };
        registry.linkers.iter().for_each(|(_, relink)| relink(source, map));
        #[cfg(feature = "serde")]
        changes.into_iter().for_each(|change| change(source));
        #[cfg(not(feature = "serde"))]
        let cut = Vec::new();
        Ok(cut)
    }

    /// Sets each eid field of each record to what `map` gives, or clears it.
    pub(super) fn relink_records(&mut self, map: &EidMap) {
        let defined = self.stores.iter().map(Store::descriptor).filter(|of| of.key().is_defined());
        let components = defined.filter(|of| of.role() == Role::Component).map(DynType::describing);
        let has_links =
            |of: &DynType| of.fields().iter().any(|field| field.scalar() == Scalar::Eid);
        for of in components.filter(has_links).collect::<Vec<_>>() {
            let holders = self.stores.store_for(of.descriptor()).runs(self.space());
            for index in holders.into_iter().flatten() {
                if let Some(Ok(mut record)) = self.stores.get_dyn_mut(of, index) {
                    record.relink(|old| map.get(old));
                }
            }
        }
    }

    /// As [`import`](Self::import), but with clones, so that `prefab` can be used again. Its
    /// unloaded entities are not cloned.
    ///
    /// ```
    /// use ecs_query::{Eid, Registry, World};
    ///
    /// #[derive(Clone)]
    /// struct Parent(Option<Eid>);
    ///
    /// let mut registry = Registry::new();
    /// registry.cloned::<Parent>();
    /// registry.linked(|parent: &mut Parent, map| parent.0 = parent.0.and_then(|old| map.get(old)));
    ///
    /// let mut village = World::new();
    /// let street = village.spawn(());
    /// let house = village.spawn((Parent(Some(street)),));
    /// let door = village.spawn((Parent(Some(house)),));
    /// let prefab = village.extract([house, door], &registry)?;
    ///
    /// let mut town = World::new();
    /// town.stamp(&prefab, &registry)?;
    /// let second = town.stamp(&prefab, &registry)?;
    /// let parent = |old| town.get::<Parent>(second.get(old).unwrap()).unwrap().0;
    /// assert_eq!(parent(door), second.get(house));
    /// assert_eq!(parent(house), None); // The street stayed behind.
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`import`](Self::import) and [`try_clone`](Self::try_clone).
    pub fn stamp(&mut self, prefab: &World, registry: &Registry) -> Result<EidMap, Error> {
        let (mut copy, mut panics) = (World::new(), Panics::default());
        copy.restore_entities(prefab, registry, &mut panics)?;
        copy.finish_adding(Origin::Restored, panics);
        self.import_live(&mut copy, registry)
    }
}

/// All live entities of `source`, whose followers have heard that they are leaving.
struct Imported<'a> {
    source: &'a mut World,
    map: &'a EidMap,
}

impl Spawner for Imported<'_> {
    const ORIGIN: Origin = Origin::Imported;
    // Each link stays among the new entities, or is cut.
    const MAY_CLOSE_LOOPS: bool = false;
    type Groups = NewMembers;

    fn eids(&self) -> NewEids<'_> {
        NewEids::Consecutive(self.map.len())
    }

    fn store_values(
        self,
        world: &mut World,
        first: FirstEntity,
        panics: &mut Panics,
    ) -> Result<NewMembers, Error> {
        let Imported { source, map } = self;
        let new_members = |group| source.members(group).filter_map(|old| map.get(old)).collect();
        let members = source.groups().map(|group| (group, new_members(group))).collect();
        let mut targets = vec![0; source.top() as usize];
        for (from, to) in source.space().live().iter().zip(first.index..) {
            targets[from as usize] = to;
        }
        source.entities.hand_over(&mut source.stores, &mut world.stores, &targets);
        world.relink_arrivals(|old| map.get(old));
        source.apply_hook_commands(panics);
        Ok(members)
    }

    fn join_groups(members: NewMembers, world: &mut World, _: Eid) {
        world.join_all(members);
    }
}
