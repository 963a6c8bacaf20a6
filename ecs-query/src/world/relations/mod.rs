//! Making, cutting and following links.
//!
//! A link is a component, so it is stored, watched, cloned and saved like any other. Users cannot
//! make or change one directly.
//!
//! - `walk.rs`: going up and down the links of one relation.
//! - `upkeep.rs`: keeping links valid as entities arrive and die.
//! - `order.rs`: the order of `on_remove` hooks, children before their parents.

mod order;
mod upkeep;
mod walk;

use std::any::type_name;

use ecs_core::raw::Panics;
use ecs_eid::Eid;

pub(crate) use walk::LinkGraph;

use super::World;
use crate::error::Error;
use crate::sets::Sources;
use crate::store::{Indexes, OwnedValue, Stores};
use crate::types::{ComponentId, CutLink, DynType, Link, Origin, Relation, TypeKind};

/// # Relations
///
/// ```
/// use ecs_query::{Relation, World};
///
/// struct ChildOf;
/// impl Relation for ChildOf {}
///
/// let mut world = World::new();
/// let [knight, sword] = [(); 2].map(|()| world.spawn(()));
/// world.relate::<ChildOf>(sword, knight)?;
/// assert_eq!(world.target::<ChildOf>(sword), Some(knight));
/// assert!(world.sources::<ChildOf>(knight).eq([sword]));
/// # Ok::<(), ecs_query::Error>(())
/// ```
///
/// Links survive [`try_clone`](Self::try_clone) and [`restore`](Self::restore) without being
/// registered. [`extract`](Self::extract), [`import`](Self::import) and [`stamp`](Self::stamp) keep
/// the links between the entities that they take, and [report](Self::cut_links) the other links as
/// cut. Saving and streaming need `Registry::saved_relation`.
///
/// An unloaded target keeps its sources. An unloaded source takes its link along, and is not among
/// the [`sources`](Self::sources) meanwhile. If the target has died by the time that the source is
/// reloaded, the source is despawned or unlinked then. If the link would now close a loop that is
/// not allowed, the source comes back without it, and the link is reported as cut.
///
/// A link takes 8 bytes. A target takes about 70 bytes, and up to 16 more for each source if it has
/// over 13 sources. No call recurses, so a hierarchy can have any depth.
impl World {
    /// Links `source` to `target`, and returns the previous target, if there was one. Either entity
    /// may be the older one, and no eid changes.
    ///
    /// Costs a lookup for each entity, and an edit of at most 2 KB in two lists of sources. Unless
    /// loops are allowed, it also takes a few steps for each of the target's ancestors or of the
    /// source's descendants, whichever are fewer.
    ///
    /// # Errors
    /// [`Error::NoEntity`], also if either is unloaded, or [`Error::Loop`].
    pub fn relate<R: Relation>(&mut self, source: Eid, target: Eid) -> Result<Option<Eid>, Error> {
        let link = Link::<R>::new(target);
        self.relate_by(
            Stores::relation::<R>,
            type_name::<R>(),
            [source, target],
            |stores, index| {
                stores.insert(index, link);
            },
        )
    }

    /// As [`relate`](Self::relate), for a relation that is named at run time.
    ///
    /// # Errors
    /// As for [`relate`](Self::relate), or [`Error::NotARelation`].
    pub fn relate_dyn(
        &mut self,
        relation: DynType,
        source: Eid,
        target: Eid,
    ) -> Result<Option<Eid>, Error> {
        if relation.kind() != TypeKind::Link {
            return Err(Error::NotARelation(relation.name()));
        }
        let declare = |stores: &mut Stores| stores.register(relation.descriptor());
        self.relate_by(declare, relation.name(), [source, target], |stores, index| {
            stores.insert_dyn(index, OwnedValue::of(relation, target), &mut Panics::default());
        })
    }

    /// `declare` gives the id of the relation, and `insert` stores the link at an index.
    #[inline]
    fn relate_by(
        &mut self,
        declare: impl FnOnce(&mut Stores) -> ComponentId,
        name: &'static str,
        [source, target]: [Eid; 2],
        insert: impl FnOnce(&mut Stores, u32),
    ) -> Result<Option<Eid>, Error> {
        let (from, to) = (self.index_of(source)?, self.index_of(target)?);
        let id = declare(&mut self.stores);
        let graph = self.graph_of(id);
        let old = graph.target_at(from);
        if old == Some(target) {
            return Ok(old);
        }
        if !graph.policy().allows_loops && graph.is_within(to, from) {
            return Err(Error::Loop { eid: source, name });
        }
        insert(&mut self.stores, from);
        // A first link is indexed later, with the other arrivals. A replaced one is no arrival.
        if let Some(old) = old {
            let sources = self.stores.sources_mut(id);
            sources.remove(source, old, self.entities.column());
            sources.insert(source, target, self.entities.locator());
        }
        self.finish_adding(Origin::Inserted, Panics::default());
        Ok(old)
    }

    /// Removes the link of `source`, and returns its target if it had one. Costs a lookup for each
    /// of the two, and an edit of one list of sources.
    pub fn unrelate<R: Relation>(&mut self, source: Eid) -> Option<Eid> {
        let index = self.column().index_of(source)?;
        let target = self.graph::<R>()?.target_at(index)?;
        let id = self.stores.id::<Link<R>>();
        self.erase(id, Indexes::One(index));
        Some(target)
    }

    /// The target of `source`, if `source` exists and has one. Costs a lookup.
    #[inline]
    pub fn target<R: Relation>(&self, source: Eid) -> Option<Eid> {
        self.graph::<R>()?.target_at(self.column().index_of(source)?)
    }

    /// The entities that link to `target`, in eid order. Costs a lookup.
    #[inline]
    pub fn sources<R: Relation>(&self, target: Eid) -> Sources<'_> {
        self.graph::<R>().map_or(Sources::none(), |graph| graph.sources(target))
    }

    /// The target of `eid`, the target of that, and so on. An unloaded ancestor is the last item.
    /// In a loop, the iterator ends before it would repeat an entity or reach `eid`. Costs a lookup
    /// for each ancestor.
    pub fn ancestors<R: Relation>(&self, eid: Eid) -> impl Iterator<Item = Eid> + use<'_, R> {
        self.graph::<R>().into_iter().flat_map(move |graph| graph.ancestors(eid))
    }

    /// The sources of `eid` in eid order, each followed by its own descendants. It never yields
    /// `eid` itself. Costs a lookup for each descendant, and memory in proportion to the depth.
    pub fn descendants<R: Relation>(&self, eid: Eid) -> impl Iterator<Item = Eid> + use<'_, R> {
        self.graph::<R>().into_iter().flat_map(move |graph| graph.descendants(eid))
    }

    /// The links that were cut by the latest call that brought entities into this world. O(1).
    ///
    /// [`extract`](Self::extract), [`import`](Self::import) and [`stamp`](Self::stamp) cut a link
    /// if they leave its target behind. A reload or an adoption cuts a link that would close a
    /// loop.
    ///
    /// ```
    /// use ecs_query::{Registry, Relation, World};
    ///
    /// struct ChildOf;
    /// impl Relation for ChildOf {}
    ///
    /// let (mut world, registry) = (World::new(), Registry::new());
    /// let [street, house] = [(); 2].map(|()| world.spawn(()));
    /// world.relate::<ChildOf>(house, street)?;
    /// let prefab = world.extract([house], &registry)?;
    /// assert!(matches!(prefab.cut_links(), [cut] if (cut.source, cut.target) == (house, street)));
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    pub fn cut_links(&self) -> &[CutLink] {
        &self.cut_links
    }

    /// The links of `R`, or `None` if the world has never had one.
    #[inline]
    pub(crate) fn graph<R: Relation>(&self) -> Option<LinkGraph<'_>> {
        LinkGraph::of(self.stores.find::<Link<R>>()?.store(), self.column())
    }
}
