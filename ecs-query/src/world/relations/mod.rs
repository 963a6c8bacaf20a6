//! Making, cutting and following links.
//!
//! A link is a component, so it is stored, watched, cloned and saved like any other. Users cannot make
//! or change one directly. `upkeep.rs` keeps links right as entities arrive and die.

mod hierarchy;
mod order;
mod upkeep;
mod walk;

use std::any::type_name;

use ecs_core::raw::Panics;
use ecs_eid::Eid;

pub(crate) use walk::Graph;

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
/// those between the entities that they take, and [report](Self::cut_links) the others. Saving and streaming need
/// `Registry::saved_relation`.
///
/// An unloaded target keeps its sources. An unloaded source takes its link along, and is not among
/// the [`sources`](Self::sources) meanwhile. If its target has died when it comes back, it is
/// despawned or unlinked then. If its link would now close a loop that is not allowed, it comes
/// back without it, which is reported too.
///
/// A link takes 8 bytes. A target takes about 70, and up to 16 for each source if it has more than
/// 13. No call recurses.
impl World {
    /// Makes `target` the target of `source`, and returns the one that it replaces. Either may be
    /// the older, and no eid changes.
    ///
    /// Costs a lookup for each, and an edit of 2 KB at most in two lists of sources. Unless loops
    /// are allowed, it also takes a few steps for each of the target's ancestors or of the source's
    /// descendants, whichever are fewer.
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
    /// As for that, or [`Error::NotARelation`].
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
        // A new link is indexed with all others that arrive.
        if let Some(old) = old {
            let sources = self.stores.sources_mut(id);
            sources.remove(source, old, self.entities.column());
            sources.insert(source, target, self.entities.locator());
        }
        self.finish_adding(Origin::Inserted, Panics::default());
        Ok(old)
    }

    /// Takes away the link of `source`, and returns its target if it had one. Costs a lookup for
    /// each, and an edit of one list of sources.
    pub fn unrelate<R: Relation>(&mut self, source: Eid) -> Option<Eid> {
        let index = self.column().index_of(source)?;
        let target = self.graph::<R>()?.target_at(index)?;
        let id = self.stores.id::<Link<R>>();
        self.erase(id, Indexes::One(index));
        Some(target)
    }

    /// The target of `source`, if that exists and has one. Costs a lookup.
    #[inline]
    pub fn target<R: Relation>(&self, source: Eid) -> Option<Eid> {
        self.graph::<R>()?.target_at(self.column().index_of(source)?)
    }

    /// The entities whose target this is, in eid order. Costs a lookup.
    #[inline]
    pub fn sources<R: Relation>(&self, target: Eid) -> Sources<'_> {
        self.graph::<R>().map_or(Sources::none(), |graph| graph.sources(target))
    }

    /// The target of `eid`, the target of that, and so on. It ends with one that is unloaded. In a
    /// loop, it ends before it would repeat one or reach `eid`. Costs a lookup for each.
    pub fn ancestors<R: Relation>(&self, eid: Eid) -> impl Iterator<Item = Eid> + use<'_, R> {
        self.graph::<R>().into_iter().flat_map(move |graph| graph.ancestors(eid))
    }

    /// The sources of `eid` in eid order, each followed by its own descendants. It never has
    /// `eid` itself. Costs a lookup for each, and memory for the depth.
    pub fn descendants<R: Relation>(&self, eid: Eid) -> impl Iterator<Item = Eid> + use<'_, R> {
        self.graph::<R>().into_iter().flat_map(move |graph| graph.descendants(eid))
    }

    /// The links that were cut by the latest call which brought entities into this world: an
    /// [`extract`](Self::extract), [`import`](Self::import) or [`stamp`](Self::stamp) that left their
    /// targets behind, or a reload or an adoption after which they would have closed a loop. O(1).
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

    /// The links of `R`, unless the world has never had one.
    #[inline]
    pub(crate) fn graph<R: Relation>(&self) -> Option<Graph<'_>> {
        Graph::of(self.stores.find::<Link<R>>()?.store(), self.column())
    }
}
