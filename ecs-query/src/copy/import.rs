//! Prefabs: taking some entities out of a world, and adding them to one under new eids.

use ecs_core::raw::Bits;
use ecs_eid::Eid;

use super::ranks::Ranks;
use super::transplant::page_parts;
use crate::panics::Panics;
use crate::query::Join;
use crate::store::Source;
use crate::world::Kept;
use crate::{Error, Registry, World};

/// The new eids of imported entities, by their old ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EidMap {
    /// Ascending. The new eids are consecutive.
    old: Vec<Eid>,
    first: Eid,
}

impl EidMap {
    fn new_at(&self, position: usize) -> Option<Eid> {
        Eid::new(self.first.get() + position as u64)
    }

    /// The new eid of an entity that was imported. O(log len).
    pub fn get(&self, old: Eid) -> Option<Eid> {
        self.new_at(self.old.binary_search(&old).ok()?)
    }

    /// Replaces `eid` with its new eid, and says whether it has one. O(log len).
    ///
    /// A link to an entity that was not imported stays as it is. That is right when the entities
    /// come from the same world. In another world it may name a stranger, so clear it.
    pub fn rewrite(&self, eid: &mut Eid) -> bool {
        self.get(*eid).map(|new| *eid = new).is_some()
    }

    /// The pairs of old and new eids, ascending. O(len).
    pub fn iter(&self) -> impl Iterator<Item = (Eid, Eid)> {
        self.old.iter().enumerate().filter_map(|(at, &old)| Some((old, self.new_at(at)?)))
    }

    /// How many entities were imported. O(1).
    pub fn len(&self) -> usize {
        self.old.len()
    }

    /// Whether none was. O(1).
    pub fn is_empty(&self) -> bool {
        self.old.is_empty()
    }
}

/// # Prefabs
impl World {
    /// A new world with clones of these entities, under the same eids, and without groups or
    /// resources. Order and repeats do not matter. Costs in proportion to the entities.
    ///
    /// # Errors
    /// [`Error::NoEntity`], [`Error::NotCloneable`], or [`Error::Borrowed`] if a type is being
    /// written.
    pub fn extract(
        &self,
        eids: impl IntoIterator<Item = Eid>,
        registry: &Registry,
    ) -> Result<World, Error> {
        let mut chosen = self.spares.lend();
        for eid in eids {
            chosen.insert(self.index_of(eid)?);
        }
        let mut copy = World::new();
        chosen.iter().for_each(|index| copy.column.push_run(self.column.eid_at(index), 1));
        copy.column.skip_to(self.column.next());
        copy.clone_components(self, &chosen, registry)?;
        Ok(copy)
    }

    /// Fills this world, which has one bare entity for each index of `chosen`.
    fn clone_components(
        &mut self,
        source: &World,
        chosen: &Bits,
        registry: &Registry,
    ) -> Result<(), Error> {
        let ranks = Ranks::new(chosen);
        for store in source.stores.iter().filter(|store| !store.is_mark) {
            let held = Join::of(source.column.space(), [Source::Tag(chosen), store.source()]);
            let cloner = registry.cloner(store.kind.id, store.kind.name, || !held.is_empty())?;
            let Some(cloner) = cloner.filter(|_| !held.is_empty()) else { continue };
            let _guard = store.read()?;
            let (id, mut rank) = (self.stores.register(store.kind), ranks.ascending());
            let target = self.stores.open(id);
            held.for_each_run(|run| {
                let first = rank(run.start);
                for to in page_parts(first..first + run.len() as u32) {
                    let Some(values) = store.pool.get(run.start + (to.start - first)) else {
                        target.tag.get_mut().insert_range(to);
                        continue;
                    };
                    // SAFETY: `to` is vacant and in one page. It is written, or closed on a panic.
                    let slots = unsafe { target.pool.open(to.start, to.len() as u32) };
                    let mut panics = Panics::default();
                    // SAFETY: the cloner is this type's, the run's values are adjacent, and the
                    // guard keeps writers away.
                    panics.run(|| unsafe { (cloner.run)(values, slots, to.len()) });
                    if panics.has_any() {
                        // SAFETY: `open` made these indexes present, and their slots are empty.
                        unsafe { target.pool.close(to.start, to.len() as u32) };
                    }
                    panics.resume();
                }
            });
        }
        Ok(())
    }

    /// Moves every entity of `source` into this world, under new eids in the same order. They keep
    /// their components, tags and group ids, and count as [`Added`](crate::Added).
    ///
    /// Links among them are rewritten as [`Registry::linked`] says. Nothing else needs to be
    /// registered. Resources and unloaded entities stay behind. Costs in proportion to `source`.
    ///
    /// # Errors
    /// [`Error::Full`] or [`Error::OutOfEids`].
    ///
    /// # Panics
    /// If a `linked` closure does. The entities stay in `source`, with some links rewritten.
    pub fn import(&mut self, source: &mut World, registry: &Registry) -> Result<EidMap, Error> {
        self.make_room(source.len())?;
        source.compact();
        let old = source.query::<Eid>().iter().collect();
        let map = EidMap { old, first: self.column.next() };
        registry.linkers.iter().for_each(|(_, relink)| relink(source, &map));

        let mut targets = vec![0; source.top() as usize];
        let pairs = source.column.space().live().iter().zip(self.top()..);
        pairs.for_each(|(from, to)| targets[from as usize] = to);
        self.column.push_run(map.first, map.len() as u32);
        for group in source.groups.ids() {
            for new in source.members(group).filter_map(|old| map.get(old)) {
                self.groups.insert(group, new.get(), &Kept(&self.column));
            }
        }
        // SAFETY: the targets are distinct, and were above `top` until just now.
        unsafe { self.transplant(source, &targets) };
        Ok(map)
    }

    /// As [`import`](Self::import), but with clones, so that `prefab` can be used again.
    ///
    /// ```
    /// use ecs_query::{Eid, Registry, World};
    ///
    /// #[derive(Clone)]
    /// struct Parent(Eid);
    ///
    /// let mut registry = Registry::new();
    /// registry.cloned::<Parent>().linked(|parent: &mut Parent, map| _ = map.rewrite(&mut parent.0));
    ///
    /// let mut prefab = World::new();
    /// let house = prefab.spawn(());
    /// let door = prefab.spawn((Parent(house),));
    ///
    /// let mut town = World::new();
    /// town.stamp(&prefab, &registry)?;
    /// let second = town.stamp(&prefab, &registry)?;
    /// let parent = town.get::<Parent>(second.get(door).unwrap()).unwrap();
    /// assert_eq!(Some(parent.0), second.get(house));
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`import`](Self::import) and [`try_clone`](Self::try_clone).
    pub fn stamp(&mut self, prefab: &World, registry: &Registry) -> Result<EidMap, Error> {
        let mut copy = World::new();
        copy.restore_entities(prefab, registry)?;
        self.import(&mut copy, registry)
    }
}
