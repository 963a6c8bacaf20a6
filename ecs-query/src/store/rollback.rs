//! The steps of a checkpoint and of a rollback, for one store and its shadow. `checkpoint/` calls
//! them in order, and `follow/shadow.rs` explains what a shadow holds.

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

use super::copies::ExclusiveValues;
use super::follow::{Capture, Follower, Shadow, holders};
use super::{Cloner, Copies, Indexes, Store, Stores, TypeDelta, TypeRollback};
use crate::sets::{ChunkIndex, EidWords, Pages, select};
use crate::types::{Cause, ComponentId};

/// What a checkpoint has cloned of one type, before it is committed.
pub(crate) enum CheckpointClones {
    All(Box<Shadow>),
    Changes(Box<Capture>),
}

/// The values that a rollback has replaced with older ones, kept until the hooks have seen them.
pub(crate) struct Reverted {
    pub(crate) id: ComponentId,
    pub(crate) pages: Pages,
    pub(crate) values: Copies,
}

impl Store {
    pub(crate) fn has_shadow(&self) -> bool {
        self.followers().is_some_and(|followers| followers.shadow.get().is_some())
    }

    /// Whether a query that writes the type was leaked. Such a query's `Mut` items may have written
    /// any value without that being recorded. The caller must have `&mut World`, or a query that is
    /// merely open would count too.
    pub(crate) fn has_leaked_writer(&self) -> bool {
        self.borrow().is_err()
    }

    fn shadow_mut(&mut self) -> Option<&mut Shadow> {
        self.followers_mut()?.shadow.get_mut().map(|shadow| &mut **shadow)
    }

    /// Borrows the values and the shadow at the same time. It panics if there is no shadow.
    fn shadowed(&mut self) -> (ExclusiveValues<'_>, &mut Shadow) {
        let (values, followers) = self.exclusive();
        (
            values,
            followers.and_then(|followers| followers.shadow.get_mut()).expect("it has a shadow"),
        )
    }

    pub(crate) fn shadow_bytes(&self) -> usize {
        self.followers()
            .and_then(|followers| followers.shadow.get())
            .map_or(0, |shadow| shadow.heap_bytes())
    }
}

/// # Checkpoints
impl Stores {
    /// Clones all values of a store that has no shadow.
    pub(crate) fn capture_all(
        &mut self,
        id: ComponentId,
        cloner: Cloner,
        column: &Column,
    ) -> CheckpointClones {
        let (descriptor, (values, _)) = (self.at(id).descriptor, self.at_mut(id).exclusive());
        CheckpointClones::All(Box::new(Shadow::new(&descriptor, cloner, &values, column.space())))
    }

    /// Clones what has changed in a store that has a shadow. If `copies_all`, every value counts as
    /// changed.
    pub(crate) fn capture_changes(
        &mut self,
        id: ComponentId,
        copies_all: bool,
        column: &Column,
    ) -> Option<CheckpointClones> {
        let copies_all = copies_all || self.at(id).has_leaked_writer();
        let (values, shadow) = self.at_mut(id).shadowed();
        shadow
            .capture(&values, column, copies_all)
            .map(|capture| CheckpointClones::Changes(Box::new(capture)))
    }

    /// Undoes [`capture_changes`](Self::capture_changes), for a checkpoint that has failed.
    pub(crate) fn cancel(&mut self, id: ComponentId, taken: &mut CheckpointClones) {
        if let CheckpointClones::Changes(capture) = taken {
            self.at_mut(id).shadowed().1.cancel(capture);
        }
    }

    /// Makes the store's shadow equal to its present state, and returns the delta from there to the
    /// previous checkpoint.
    pub(crate) fn commit(
        &mut self,
        id: ComponentId,
        taken: CheckpointClones,
        column: &Column,
    ) -> TypeDelta {
        match taken {
            CheckpointClones::All(shadow) => {
                let back = shadow.delta_to_empty(self.at(id).set(), column);
                self.follow_mut(id).shadow = shadow.into();
                back
            }
            CheckpointClones::Changes(capture) => {
                self.at_mut(id).shadowed().1.commit(*capture, column)
            }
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
    /// Makes the clones for rolling back one store, as [`Shadow::plan`] does. Returns `None` if the
    /// store has no shadow, or has not changed.
    pub(crate) fn plan(
        &mut self,
        id: ComponentId,
        delta: Option<TypeDelta>,
        copies_all: bool,
        column: &Column,
    ) -> Option<TypeRollback> {
        let copies_all = copies_all || self.at(id).has_leaked_writer();
        let (values, followers) = self.at_mut(id).exclusive();
        let followers = followers?;
        let may_write_early = !followers.needs().replaced_values;
        followers.shadow.get_mut()?.plan(delta, (values, may_write_early), column, copies_all)
    }

    /// Undoes [`plan`](Self::plan), for a rollback that has failed.
    pub(crate) fn cancel_plan(
        &mut self,
        id: ComponentId,
        TypeRollback { early: (pages, old), .. }: &mut TypeRollback,
    ) {
        old.swap(self.at_mut(id).exclusive().0, pages);
    }

    /// Tells the followers of the values that [`plan`](Self::plan) has already replaced.
    pub(crate) fn confirm_plan(&mut self, id: ComponentId, plan: &TypeRollback) {
        self.record_returned(id, &plan.early.0, &[]);
    }

    /// The live indexes that have a type.
    pub(crate) fn holders(&self, id: ComponentId, column: &Column) -> Pages {
        let store = self.at(id);
        if store.is_empty() { Pages::new() } else { holders(store.set(), column.space()) }
    }

    /// Clears every shadow's record of writes, since the rollback undoes them. Hooks record theirs
    /// later.
    pub(crate) fn forget_writes(&mut self) {
        self.all
            .iter_mut()
            .filter_map(Store::shadow_mut)
            .for_each(|shadow| shadow.touched().clear());
    }

    /// Drops the values of one type at `going`, whose entities stay. It leaves the change tags
    /// alone, since they have shadows of their own. For a relation, it also removes the links of
    /// `written` from the source index, since they are about to be replaced.
    pub(crate) fn take_back(
        &mut self,
        id: ComponentId,
        (going, written): (&Bits, Option<&EidWords>),
        column: &Column,
        panics: &mut Panics,
    ) {
        self.record_loss(Some(id), Indexes::Some(going), Cause::RolledBack, column);
        let store = self.at_mut(id);
        if let Some((_, links, followers)) = store.split_followers() {
            if let Some(shadow) = followers.shadow.get_mut() {
                shadow.lose_at(Indexes::Some(going), column);
            }
            if let Some(((sources, links), written)) =
                followers.sources.get_mut().zip(links).zip(written)
            {
                let indexes =
                    written.iter().filter_map(|eid| column.index_of(ecs_eid::Eid::new(eid)?));
                indexes.for_each(|index| sources.unlist(links, index, column));
            }
        }
        store.erase(Indexes::Some(going), panics);
    }

    /// Gives a store and its shadow the values of the checkpoint. Every returning entity must have
    /// an index by now.
    ///
    /// Returns the values that the shadow gave up, which are needed to invert the deltas, and the
    /// values that were replaced in the store.
    pub(crate) fn put_back(
        &mut self,
        id: ComponentId,
        plan: TypeRollback,
        (column, chunk_index): (&Column, &ChunkIndex),
        panics: &mut Panics,
    ) -> (Copies, Reverted) {
        let TypeRollback { net: TypeDelta { mut written, lost, .. }, early, delta, returning } =
            plan;

        let (pages, returned) = (written.eids().pages(column), lost.eids().pages(column));
        let store = self.listed(id);
        written.swap(store.exclusive().0, &pages);
        match store.descriptor.is_tag() {
            true => select(&returned, store.tag.get_mut()),
            false => lost.fill(store.exclusive().0, &returned),
        }
        let (old, left) = store.shadowed().1.rebase((delta, returning), &returned, column);
        panics.run(|| drop((left, early)));

        if let Some((_, Some(links), followers)) = store.split_followers()
            && let Some(sources) = followers.sources.get_mut()
        {
            for source in written.eids().iter().filter_map(Eid::new) {
                let target = column.index_of(source).and_then(|index| links.get(index));
                sources.insert(source, target.expect("it has a link"), (column, chunk_index));
            }
        }
        self.record_returned(id, &pages, &returned);
        (old, Reverted { id, pages, values: written })
    }
}
