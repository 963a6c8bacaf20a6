//! Groups that follow a component.
//!
//! A world has no map from an entity to its groups. So the group that `group_by` gave an entity is
//! kept in a hidden component, its *assigned group*. That goes wherever the entity does: into
//! clones, saves and other worlds.

mod assigned_groups;
mod certainty;
#[cfg(feature = "archive")]
mod leaving;
mod rule;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ecs_core::raw::{Join, Panics};
use ecs_eid::Eid;

#[cfg(feature = "serde")]
pub(crate) use certainty::Certainty;
pub(crate) use rule::{GroupFunction, GroupMove, MoveSearch};

use super::World;
use crate::bundle::Contents;
use crate::error::Error;
use crate::groups::GroupedBy;
use crate::sets::EidWords;
use crate::store::Indexes;
use crate::types::{ComponentId, Descriptor, Origin};

/// The moves whose groups are prefetched together, one batch ahead, so that their cache misses
/// overlap.
const MOVED_AT_ONCE: usize = 16;

pub(crate) struct Grouping {
    pub(super) followed: ComponentId,
    pub(super) assigned_groups: ComponentId,
    /// A loaded world has none until the program gives it again.
    function: Option<GivenFunction>,
    /// Whether the next regroup must check every entity, and not just those whose values were
    /// written.
    must_check_all: bool,
    /// A buffer that is empty between calls. It saves each spawn an allocation.
    moves: Vec<GroupMove>,
}

/// What one call of `group_by` was given.
#[derive(Clone)]
pub(crate) struct GivenFunction {
    rule: Arc<dyn GroupFunction>,
    /// Higher than that of every earlier call in this process.
    serial: u64,
    /// Whether it has replaced another function. Any slot may have been saved with that one.
    is_successor: bool,
}

/// A grouping as a checkpoint or a clone has it: its type, and its function.
pub(crate) type GroupingRule = (Descriptor, Option<GivenFunction>);

impl World {
    pub(crate) fn begin_grouping(&mut self, of: Descriptor, rule: Arc<dyn GroupFunction>) {
        static CALLS: AtomicU64 = AtomicU64::new(1);
        let (count, before) = (self.groupings.len(), self.functions_serial());
        let (at, mut panics) = (self.grouping_for(of), Panics::default());
        let is_successor = self.groupings[at].function.is_some();
        let function = GivenFunction { rule, serial: CALLS.fetch_add(1, Relaxed), is_successor };
        let old = self.groupings[at].function.replace(function);
        let is_given_again = old.is_none() && at < count;
        if is_given_again || !self.may_be_archived(&of) {
            self.presume_same_groups(before);
        }
        match old {
            Some(old) => self.ask(at, &mut panics, |new, search, panics| {
                let differing = search.where_they_differ(&*old.rule, new);
                search.ask_each(new, differing.into_iter(), panics);
            }),
            None if at == count => {
                // Entities that came from another world may have left their groups by hand since.
                let key = of.assigned_groups().key();
                for (group, eid) in self.assigned_memberships(Indexes::All, |other| other == key) {
                    self.groups.insert(group, eid, &self.entities);
                }
                self.regroup(at, &mut panics);
            }
            None => {}
        }
        panics.resume();
    }

    pub(crate) fn end_grouping(&mut self, of: Descriptor) {
        let [id, assigned_groups] = [of, of.assigned_groups()].map(|of| self.stores.register(&of));
        self.stores.set_grouped(id, false);
        self.stores.erase_assigned_groups(assigned_groups, Indexes::All, self.entities.column());
        let before = self.functions_serial();
        self.groupings.retain(|grouping| grouping.followed != id);
        self.presume_same_groups(before);
    }

    /// Gives a world that was just read a grouping without a function for each `known` type whose
    /// assigned groups it has, unless those are `unfollowed`.
    #[cfg(feature = "serde")]
    pub(crate) fn await_functions(
        &mut self,
        known: impl Iterator<Item = Descriptor>,
        unfollowed: &[crate::types::Key],
    ) {
        for of in known {
            let can_be_followed = of.role() != crate::types::Role::AssignedGroup && !of.is_tag();
            let has_store = |key| self.stores.search(key).is_some() && !unfollowed.contains(&key);
            if can_be_followed && has_store(of.assigned_groups().key()) {
                self.grouping_for(of);
            }
        }
    }

    /// Call this after all of `source`'s entities have been copied in. The next regroup checks them
    /// all.
    pub(crate) fn adopt_groupings(&mut self, source: &World) {
        self.groupings.iter_mut().for_each(|grouping| grouping.must_check_all = true);
        self.follow_rules(&source.grouping_rules());
    }

    pub(crate) fn grouping_rules(&self) -> Vec<GroupingRule> {
        let rule = |grouping: &Grouping| {
            (*self.stores.at(grouping.followed).descriptor(), grouping.function.clone())
        };
        self.groupings.iter().map(rule).collect()
    }

    /// Call this after the world has received assigned groups that `rules` made. The world keeps
    /// its own functions, and takes over those that it lacks. Where the two differ, the next update
    /// checks every value.
    pub(crate) fn follow_rules(&mut self, rules: &[GroupingRule]) {
        let serial =
            |function: &Option<GivenFunction>| function.as_ref().map_or(0, |given| given.serial);
        for (of, theirs) in rules {
            let at = self.grouping_for(*of);
            let ours = &mut self.groupings[at];
            ours.must_check_all |= serial(&ours.function) != serial(theirs);
            ours.function = ours.function.take().or_else(|| theirs.clone());
        }
        // After a load, the program's first function for a type is assumed to be the one that the
        // save had.
        let gives_same_groups = |grouping: &Grouping| {
            let of = self.stores.at(grouping.followed).descriptor();
            let theirs = rules.iter().find(|rule| rule.0.key() == of.key());
            let is_first = grouping.function.as_ref().is_some_and(|given| !given.is_successor);
            let agrees = |(_, theirs): &GroupingRule| {
                serial(theirs) == serial(&grouping.function) || is_first && self.is_untried()
            };
            !self.may_be_archived(of) || theirs.is_some_and(agrees)
        };
        match self.groupings.iter().all(gives_same_groups) {
            true => self.presume_same_groups(
                rules.iter().map(|(_, given)| serial(given)).max().unwrap_or(0),
            ),
            false => self.groups.set_grouped_by(GroupedBy::OtherFunctions),
        }
    }

    /// Whether groups follow a type that passes the test.
    pub(crate) fn follows_any(&self, is_chosen: impl Fn(&Descriptor) -> bool) -> bool {
        self.groupings
            .iter()
            .any(|grouping| is_chosen(self.stores.at(grouping.followed).descriptor()))
    }

    /// A number that differs after each `group_by`, and is 0 while the world has no function.
    pub(crate) fn functions_serial(&self) -> u64 {
        let functions = self.groupings.iter().filter_map(|grouping| grouping.function.as_ref());
        functions.map(|given| given.serial).max().unwrap_or(0)
    }

    /// Call this after a rollback has changed the assigned groups of `eids`. If the followed type
    /// `is_left` alone, they move at once to the groups that its values give.
    pub(crate) fn review_assigned_groups(
        &mut self,
        assigned_groups: ComponentId,
        eids: EidWords,
        is_left: impl Fn(ComponentId) -> bool,
        panics: &mut Panics,
    ) {
        let Some(at) =
            self.groupings.iter().position(|grouping| grouping.assigned_groups == assigned_groups)
        else {
            return;
        };
        let followed = self.groupings[at].followed;
        let indexes: Vec<_> =
            eids.iter().filter_map(|eid| self.column().index_of(Eid::new(eid)?)).collect();
        if is_left(followed) {
            self.ask(at, panics, |rule, search, panics| {
                search.ask_each(rule, indexes.iter().copied(), panics)
            });
        }
        // They may have been waiting to be regrouped when the checkpoint was taken.
        let due = self.stores.regrouped(followed);
        indexes.into_iter().for_each(|index| _ = due.insert(index));
    }

    /// The position of the grouping for this type, which is added if there is none. A new one has
    /// no function, and its first regroup checks every entity.
    fn grouping_for(&mut self, of: Descriptor) -> usize {
        let [followed, assigned_groups] =
            [of, of.assigned_groups()].map(|of| self.stores.register(&of));
        self.grouping_of(followed).unwrap_or_else(|| {
            self.stores.set_grouped(followed, true);
            let (function, must_check_all, moves) = (None, true, Vec::new());
            self.groupings.push(Grouping {
                followed,
                assigned_groups,
                function,
                must_check_all,
                moves,
            });
            self.groupings.len() - 1
        })
    }

    fn grouping_of(&self, id: ComponentId) -> Option<usize> {
        self.groupings.iter().position(|grouping| grouping.followed == id)
    }

    /// Fails if the world lacks a function that it needs to group its entities.
    pub(crate) fn check_functions(&self) -> Result<(), Error> {
        let lacking = self.groupings.iter().filter(|grouping| grouping.function.is_none());
        let mut values = lacking.map(|grouping| self.stores.at(grouping.followed));
        let needed = values.find(|store| !Join::of(self.space(), [store.set()]).is_empty());
        needed.map_or(Ok(()), |store| Err(Error::NoGroupFunction(store.descriptor().name())))
    }

    /// As [`regroup_all`](Self::regroup_all), ahead of a call that takes whole groups away.
    pub(crate) fn regroup_now(&mut self) {
        let mut panics = Panics::default();
        self.regroup_all(&mut panics);
        panics.resume();
    }

    /// Moves each entity whose followed value has changed to the group that it gives.
    pub(crate) fn regroup_all(&mut self, panics: &mut Panics) {
        if let Err(error) = self.check_functions() {
            panics.run(|| error.raise());
        }
        (0..self.groupings.len()).for_each(|at| self.regroup(at, panics));
    }

    fn regroup(&mut self, at: usize, panics: &mut Panics) {
        let Grouping { followed, assigned_groups, function: Some(_), .. } = self.groupings[at]
        else {
            return;
        };
        let mut pending = std::mem::take(self.stores.regrouped(followed));
        if std::mem::take(&mut self.groupings[at].must_check_all) {
            let [values, assigned] = [followed, assigned_groups].map(|id| self.stores.at(id));
            values.runs(self.space()).into_iter().for_each(|run| pending.insert_range(run));
            let assigned = assigned.runs(self.space()).into_iter().flatten();
            let without_value: Vec<_> =
                assigned.filter(|&index| !values.set().contains(index)).collect();
            self.ask(at, panics, |rule, search, panics| {
                search.ask_each(rule, without_value.into_iter(), panics)
            });
        }
        // After a leak the search panics, where skipping it would leave entities in wrong groups.
        if !pending.is_empty() || self.stores.at(followed).has_leaked_writer() {
            self.ask(at, panics, |rule, search, panics| {
                rule.find_moves(search, &mut pending, panics)
            });
        }
        pending.clear();
        *self.stores.regrouped(followed) = pending;
    }

    /// Puts in their groups the entities that have just gained a followed type.
    pub(crate) fn group_arrivals(&mut self, origin: Origin, panics: &mut Panics) {
        for at in 0..self.groupings.len() {
            self.find_and_move(at, |rule, search| match (rule, search.followed.arrived()) {
                (Some(rule), Some(arrived)) => search.ask_each(rule, arrived.iter(), panics),
                // Reloaded entities already have their groups.
                (None, Some(_)) if origin != Origin::Reloaded => {
                    let name = search.followed.descriptor().name();
                    panics.run(|| Error::NoGroupFunction(name).raise());
                }
                _ => {}
            });
        }
    }

    /// The lowest group that a new entity with these contents will be put in.
    pub(crate) fn foresee_group(
        &self,
        contents: &dyn Contents,
        panics: &mut Panics,
    ) -> Option<u32> {
        let group_by = |Grouping { followed, function, .. }: &Grouping| {
            let rule = &function.as_ref()?.rule;
            let (key, mut group) = (self.stores.at(*followed).descriptor().key(), None);
            panics.run(|| contents.with_value(key, &mut |value| group = rule.group_of(value)));
            group
        };
        self.groupings.iter().filter_map(group_by).min()
    }

    /// Takes entities that stay live, and are about to lose the type `id`, out of the groups that
    /// it gave.
    pub(crate) fn ungroup(&mut self, id: ComponentId, indexes: Indexes<'_>) {
        let Some(at) = self.grouping_of(id) else { return };
        self.find_and_move(at, |_, MoveSearch { world, assigned_groups, found, .. }| {
            assigned_groups.for_each_holder(world.space(), indexes, |index| {
                found.push(GroupMove {
                    index,
                    from: assigned_groups.assigned_groups().get(index),
                    to: None,
                });
            });
        });
    }

    /// As [`find_and_move`](Self::find_and_move), if the grouping has its function.
    pub(super) fn ask(
        &mut self,
        at: usize,
        panics: &mut Panics,
        find: impl FnOnce(&dyn GroupFunction, MoveSearch<'_>, &mut Panics),
    ) {
        self.find_and_move(at, |rule, search| _ = rule.map(|rule| find(rule, search, panics)));
    }

    /// Applies the moves that `find` lists, for the grouping at this position.
    #[inline]
    fn find_and_move(
        &mut self,
        at: usize,
        find: impl FnOnce(Option<&dyn GroupFunction>, MoveSearch<'_>),
    ) {
        let mut found = std::mem::take(&mut self.groupings[at].moves);
        let Grouping { followed, assigned_groups: id, ref function, .. } = self.groupings[at];
        let [followed, assigned_groups] = [followed, id].map(|id| self.stores.at(id));
        let rule = function.as_ref().map(|given| &*given.rule);
        find(rule, MoveSearch { world: self, followed, assigned_groups, found: &mut found });
        let mut pending = &found[..0];
        for next in found.chunks(MOVED_AT_ONCE) {
            if found.len() > 1 {
                self.groups.prefetch(
                    next.iter().flat_map(|group_move| [group_move.from, group_move.to]).flatten(),
                );
            }
            self.apply_moves(id, std::mem::replace(&mut pending, next));
        }
        self.apply_moves(id, pending);
        found.clear();
        found.shrink_to(MOVED_AT_ONCE);
        self.groupings[at].moves = found;
    }

    fn apply_moves(&mut self, assigned_groups: ComponentId, moves: &[GroupMove]) {
        for &GroupMove { index, from, to } in moves {
            let eid = self.column().eid_at(index);
            self.stores.assign_group(assigned_groups, index, to, self.entities.column());
            // Another type's function may have assigned the same group.
            let is_shared =
                |&from: &u32| self.groupings.len() > 1 && self.is_assigned_to(index, from);
            if let Some(from) = from.filter(|from| !is_shared(from)) {
                self.groups.remove(from, eid);
            }
            if let Some(to) = to {
                self.groups.insert(to, eid, &self.entities);
            }
        }
    }
}
