//! Going back to a checkpoint, and telling the followers what that undoes.

use std::collections::BTreeMap;

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use super::amend::Amendment;
use super::{Checkpoint, Treatment};
use crate::entities::EntityDelta;
use crate::error::Error;
use crate::registry::Registry;
use crate::sets::{EidWords, Pages, select};
use crate::store::{Indexes, TypeRollback};
use crate::types::{ComponentId, Origin, Role};
use crate::world::{CheckpointState, Delta, World};

/// What happens to one type.
struct Part {
    id: ComponentId,
    /// The indexes that lose it, besides those whose entities leave.
    going: Pages,
    /// What its shadow has worked out, if it has one.
    undo: Option<TypeRollback>,
}

impl World {
    /// Makes the world what it was at a [`checkpoint`](Self::checkpoint), but for the types that
    /// are [left alone](Registry::not_rolled_back). The same calls then give the same eids, order
    /// and saved bytes as they did then. Every kept checkpoint stays good, later ones too.
    ///
    /// It costs in proportion to what has changed between then and now. An entity that comes back
    /// finds its place open for 128 updates after its death, unless an eighth of the world has died
    /// since, or [`compact`](Self::compact), an adoption or a return from eviction has closed it.
    /// Otherwise it moves the entities above it, as [adoption](Self#adoption) does.
    ///
    /// **It rewinds the eid counter** and the [clusters](#clusters), so an eid that was handed out since
    /// will name somebody else. What follows the world sees just what is undone:
    ///
    /// | A value that, since the checkpoint, | Hooks | [Watchers](crate::Watcher) |
    /// |---|---|---|
    /// | Came, with its entity or without | `on_remove`, with [`Cause::RolledBack`] | `removed` |
    /// | Went | `on_add`, with [`Origin::RolledBack`] | `added` |
    /// | Was replaced or handed out for writing | `on_replace`, or else `on_remove` and then `on_add` if the type has both | `changed` |
    /// | Went and came, or is another entity's under the same eid | `on_remove`, then `on_add` | Both |
    ///
    /// Views, relations, indexes, followed groups and an archive need nothing done.
    /// [`Added`](crate::Added) and [`Changed`](crate::Changed) become what they were. Hooks,
    /// tracking and the functions of [`group_by`](Self::group_by) stay as they are now. Only a
    /// [`stop_grouping`](Self::stop_grouping) is undone, since that has changed the memberships. The
    /// commands of hooks are applied afterwards, so a hook with an effect on the game should look
    /// at its cause.
    ///
    /// # Errors
    /// [`Error::OtherWorld`], [`Error::RuleChanged`], [`Error::Unreadable`], or
    /// [`Error::NotCloneable`] if this registry lacks a resource of the checkpoint.
    ///
    /// # Panics
    /// If a `clone` does, and nothing has changed then. If a destructor or a hook does, once the
    /// rollback is complete.
    pub fn rollback(&mut self, checkpoint: &Checkpoint, registry: &Registry) -> Result<(), Error> {
        let treatments = self.treatments(registry)?;
        let timeline = self.timeline.as_ref().ok_or(Error::OtherWorld)?;
        let (then, deltas) = timeline.tree.find(&checkpoint.0).ok_or(Error::OtherWorld)?;

        // All of the user's clones are made while everything can still be taken back.
        let resources =
            self.differing_resources([&then.resources, &timeline.resources], registry)?;
        let (then, mut delta) = (then.clone(), Delta::joined(&deltas));
        let mut moves = delta.moves.clone();
        moves.then(&self.entities.moves());
        let recalled = self.recall(|| moves.reloaded(), registry)?;
        let mut amendment = self.plan_amendment(&moves, &then.members, registry)?;
        let (mut parts, mut panics) = (Vec::new(), Panics::default());
        let planned = panics.run(|| {
            for &(id, treatment) in &treatments {
                parts.extend(self.plan(id, treatment, &mut delta, (&moves, &then)));
            }
        });
        for (id, undo) in parts.iter_mut().filter_map(|own| Some((own.id, own.undo.as_mut()?))) {
            match planned {
                Some(()) => self.stores.confirm_plan(id, undo),
                None => self.stores.cancel_plan(id, undo),
            }
        }
        std::mem::take(&mut panics).resume();

        let placed = parts.iter().filter_map(|part| self.assigned_groups_of(part));
        let moved: Vec<_> = placed.collect();
        self.stores.forget_writes();
        self.take_away(&parts, (&moves, amendment.as_mut()), &mut panics);
        self.entities.roll_back(&moves, &then.entities, &mut self.stores, &mut self.spares.lend());
        self.groups.roll_back(&delta.groups, &then.members);
        // A hook may have named a type for the first time.
        let treatment = |id: ComponentId| treatments.get(id.position()).map(|own| own.1);
        let is_left = |id| treatment(id) == Some(Treatment::LeftAlone);
        self.follow_rules(&then.groupings);

        let (mut of_base, mut reverted) = (BTreeMap::new(), Vec::new());
        for (id, undo) in parts.into_iter().filter_map(|part| Some((part.id, part.undo?))) {
            let (values, old) =
                self.stores.put_back(id, undo, self.entities.locator(), &mut panics);
            of_base.insert(id, values);
            reverted.push(old);
        }
        self.put_resources_back((&then.resources, resources), registry, &mut panics);
        let timeline = self.timeline.as_mut().expect("hooks cannot end it");
        timeline.tree.go_to(&checkpoint.0, of_base, &mut panics);
        let old = std::mem::replace(&mut timeline.resources, then.resources);
        panics.run(|| drop((old, then.groupings)));

        recalled.into_iter().for_each(|own| self.give_back(own, (&moves, registry), &mut panics));
        amendment.into_iter().for_each(|own| own.finish(self, &moves, &mut panics));
        for (assigned_groups, eids) in moved {
            self.review_assigned_groups(assigned_groups, eids, is_left, &mut panics);
        }
        self.announce_with(Origin::RolledBack, &mut reverted, &mut panics);
        panics.run(|| drop(reverted));
        self.finish(panics);
        Ok(())
    }

    /// Works out what happens to one type, if anything does, and takes that out of `delta`.
    fn plan(
        &mut self,
        id: ComponentId,
        treatment: Treatment,
        delta: &mut Delta,
        (moves, then): (&EntityDelta, &CheckpointState),
    ) -> Option<Part> {
        let column = self.entities.column();
        let (going, undo) = match treatment {
            Treatment::Shadowed(is_always) => {
                let undo = self.stores.plan(id, delta.types.remove(&id), is_always, column)?;
                (undo.net.gained.pages(column), Some(undo))
            }
            Treatment::New => (self.stores.holders(id, column), None),
            Treatment::LeftAlone => (self.stranded(id, moves, then).pages(column), None),
        };
        (undo.is_some() || !going.is_empty()).then_some(Part { id, going, undo })
    }

    /// Whom a part moves, if it is one of placements.
    fn assigned_groups_of(
        &self,
        Part { id, going, undo }: &Part,
    ) -> Option<(ComponentId, EidWords)> {
        let eids =
            || undo.as_ref().map_or_else(|| EidWords::at(going, self.column()), TypeRollback::eids);
        (self.stores.at(*id).descriptor().role() == Role::AssignedGroup).then(|| (*id, eids()))
    }

    /// The sources of a relation that is left alone whose targets a rollback ends.
    fn stranded(&self, id: ComponentId, moves: &EntityDelta, then: &CheckpointState) -> EidWords {
        let (store, column) = (self.stores.at(id), self.column());
        let Some(index) = store.sources() else { return EidWords::default() };
        let mut places = self.spares.lend();
        moves.select_concerned(column, &mut places);
        let lists = places.iter().filter_map(|place| index.get(place)).chain(index.evicted_lists());
        let ending = lists.filter(|list| moves.ends(list.base(), &then.entities));
        let mut sources: Vec<u64> = ending.flat_map(|list| list.iter().map(Eid::get)).collect();
        sources.sort_unstable();
        EidWords::of(&sources)
    }

    /// Tells the followers of every value that goes, and drops it.
    fn take_away(
        &mut self,
        parts: &[Part],
        (moves, amendment): (&EntityDelta, Option<&mut Amendment<'_>>),
        panics: &mut Panics,
    ) {
        let (mut leaving, mut going) = (self.spares.take(), self.spares.take());
        moves.select_concerned(self.column(), &mut leaving);
        let unloaded = leaving.words().map(|(at, _)| (at, self.space().unloaded().word(at)));
        for (at, bits) in unloaded.collect::<Vec<_>>() {
            leaving.remove_word(at, bits);
        }
        let losers = |id: ComponentId, going: &mut Bits| {
            let found = parts.binary_search_by_key(&id, |part| part.id);
            found.iter().for_each(|&at| select(&parts[at].going, going));
        };
        let loss = self.begin_rollback_loss(&leaving, losers, panics);
        self.confirm_loss(loss);
        amendment.into_iter().for_each(|own| own.collect(self, panics));
        if !leaving.is_empty() {
            self.stores.erase(Indexes::Some(&leaving), panics);
        }
        let column = self.entities.column();
        for part in parts {
            going.clear();
            select(&part.going, &mut going);
            going.subtract(&leaving);
            let written = part.undo.as_ref().map(|undo| undo.net.written.eids());
            self.stores.take_back(part.id, (&going, written), column, panics);
        }
        self.spares.put_back(leaving);
        self.spares.put_back(going);
    }
}
