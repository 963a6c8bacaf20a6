//! What checkpoints and rollbacks do to one store and its shadow.

use ecs_core::raw::{Bits, Panics, Set};
use ecs_eid::raw::Column;

use super::journal::unlist;
use super::shadow::{Capture, Shadow, Undo, holders};
use super::{Cloner, Copies, Indexes, Store, Stores};
use crate::Cause;
use crate::checkpoint::TypeDelta;
use crate::component::ComponentId;
use crate::eid_words::{EidWords, Pages, select};
use crate::world::Entities;

/// What a checkpoint has cloned of one type.
pub(crate) enum Taken {
    All(Box<Shadow>),
    Changes(Box<Capture>),
}

/// The values that a rollback has replaced with older ones.
pub(crate) struct Reverted {
    pub(crate) id: ComponentId,
    pub(crate) pages: Pages,
    pub(crate) values: Copies,
}

impl Store {
    pub(crate) fn has_shadow(&self) -> bool {
        self.followers().is_some_and(|followers| followers.shadow.is_some())
    }

    pub(super) fn shadow_mut(&mut self) -> Option<&mut Shadow> {
        self.followers_mut()?.shadow.as_deref_mut()
    }

    /// Its set beside its shadow, which it has.
    fn shadowed(&mut self) -> (Set<'_>, &mut Shadow) {
        let (set, _, followers) = self.split().expect("it is followed");
        (set, followers.shadow.as_deref_mut().expect("it has a shadow"))
    }

    pub(crate) fn shadow_bytes(&self) -> usize {
        self.followers().and_then(|own| own.shadow.as_deref()).map_or(0, Shadow::heap_bytes)
    }
}

/// # Checkpoints
impl Stores {
    /// Clones all values of a store that has no shadow.
    pub(crate) fn take_all(&mut self, id: ComponentId, cloner: Cloner, column: &Column) -> Taken {
        let store = self.at(id);
        Taken::All(Box::new(Shadow::new(&store.descriptor, cloner, store.set(), column.space())))
    }

    /// Clones what has changed in a store that has one.
    pub(crate) fn take_changes(
        &mut self,
        id: ComponentId,
        is_always: bool,
        column: &Column,
    ) -> Option<Taken> {
        let (set, shadow) = self.at_mut(id).shadowed();
        shadow.capture(set, column, is_always).map(|capture| Taken::Changes(Box::new(capture)))
    }

    /// Takes back what was done for a checkpoint that has failed.
    pub(crate) fn cancel(&mut self, id: ComponentId, taken: &mut Taken) {
        if let Taken::Changes(capture) = taken {
            self.at_mut(id).shadowed().1.cancel(capture);
        }
    }

    /// Makes the present a store's base, and returns the way back.
    pub(crate) fn commit(&mut self, id: ComponentId, taken: Taken, column: &Column) -> TypeDelta {
        match taken {
            Taken::All(shadow) => {
                let back = shadow.way_to_none(self.at(id).set(), column);
                self.follow_mut(id).shadow = Some(shadow);
                back
            }
            Taken::Changes(capture) => self.at_mut(id).shadowed().1.commit(*capture, column),
        }
    }

    pub(crate) fn drop_shadows(&mut self, panics: &mut Panics) {
        for followers in self.all.iter_mut().filter_map(Store::followers_mut) {
            let shadow = followers.shadow.take();
            panics.run(|| drop(shadow));
        }
    }
}

/// # The steps of a rollback, in order
impl Stores {
    /// Clones what differs in a store that has a shadow.
    pub(crate) fn plan(
        &mut self,
        id: ComponentId,
        way: Option<TypeDelta>,
        is_always: bool,
        column: &Column,
    ) -> Option<Undo> {
        let Store { pool, tag, followers, .. } = self.at_mut(id);
        let followers = followers.get_mut()?;
        // Hooks and indexes of sources must see the values that are about to be replaced.
        let is_free = !followers.is_hooked && followers.sources.is_none();
        followers.shadow.as_mut()?.plan(way, (pool, tag, is_free), column, is_always)
    }

    /// Takes back what was done for a rollback that has failed.
    pub(crate) fn cancel_plan(
        &mut self,
        id: ComponentId,
        Undo { early: (pages, old), .. }: &mut Undo,
    ) {
        let store = self.at_mut(id);
        old.swap((store.descriptor.key(), &mut store.pool), pages);
    }

    /// Tells of the values that planning has replaced.
    pub(crate) fn confirm_plan(&mut self, id: ComponentId, undo: &Undo) {
        self.record_returned(id, &undo.early.0, &[]);
    }

    /// The live indexes that have a type.
    pub(crate) fn holders(&self, id: ComponentId, column: &Column) -> Pages {
        let store = self.at(id);
        if store.is_empty() { Pages::new() } else { holders(store.set(), column.space()) }
    }

    /// Has the writes so far count as undone. Those of hooks are still to come.
    pub(crate) fn forget_writes(&mut self) {
        self.all.iter_mut().filter_map(Store::shadow_mut).for_each(|own| own.touched().clear());
    }

    /// Drops one type at `going`, whose entities stay, and leaves its marks to their own shadows.
    /// If it is a relation, the links of `written` leave their index.
    pub(crate) fn take_back(
        &mut self,
        id: ComponentId,
        (going, written): (&Bits, Option<&EidWords>),
        column: &Column,
        panics: &mut Panics,
    ) {
        self.record_loss(Some(id), Indexes::Some(going), Cause::RolledBack, column);
        let store = self.at_mut(id);
        if let Some((_, links, followers)) = store.split() {
            followers.shadow.iter_mut().for_each(|own| own.lose(Indexes::Some(going), column));
            if let Some(((sources, links), written)) =
                followers.sources.as_mut().zip(links).zip(written)
            {
                let indexes = written.iter().filter_map(|eid| column.place_of(eid));
                indexes.for_each(|index| unlist(sources, links, Indexes::One(index), column));
            }
        }
        store.erase(Indexes::Some(going), panics);
    }

    /// Gives a store and its shadow the values of the checkpoint, once every entity has its place.
    /// Returns the old base's values of those whom the way concerned, and what was replaced.
    pub(crate) fn put_back(
        &mut self,
        id: ComponentId,
        undo: Undo,
        entities: &Entities,
        panics: &mut Panics,
    ) -> (Copies, Reverted) {
        let Undo { net: TypeDelta { mut written, lost, .. }, early, way, returning } = undo;
        let (column, key) = (entities.column(), self.at(id).descriptor.key());
        let (pages, returned) = (written.eids().pages(column), lost.eids().pages(column));
        let store = self.listed(id);
        written.swap((key, &mut store.pool), &pages);
        match store.descriptor.is_tag() {
            true => select(&returned, store.tag.get_mut()),
            false => lost.fill((key, &mut store.pool), &returned),
        }
        let (old, left) = store.shadowed().1.rebase((way, returning), &returned, column);
        panics.run(|| drop((left, early)));

        if let Some((_, Some(links), followers)) = store.split()
            && let Some(sources) = &mut followers.sources
        {
            for source in written.eids().iter().filter_map(ecs_eid::Eid::new) {
                let target = column.index_of(source).and_then(|index| links.get(index));
                sources.insert(source, target.expect("it has a link"), entities);
            }
        }
        self.record_returned(id, &pages, &returned);
        (old, Reverted { id, pages, values: written })
    }
}
