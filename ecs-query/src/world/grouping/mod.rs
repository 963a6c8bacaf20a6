//! Groups that follow a component.
//!
//! Nothing says which groups an entity is in, so the one that it was put in is kept as a hidden
//! component, its *placement*. That goes wherever the entity does: into clones, saves and other
//! worlds.

mod agreement;
mod assigned_groups;
#[cfg(feature = "archive")]
mod leaving;
mod rule;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ecs_core::raw::{Join, Panics};
use ecs_eid::Eid;

#[cfg(feature = "serde")]
pub(crate) use agreement::Agreement;
pub(crate) use rule::{GroupFunction, GroupMove, MoveSearch};

use super::World;
use crate::bundle::Contents;
use crate::error::Error;
use crate::groups::GroupedBy;
use crate::sets::EidWords;
use crate::store::Indexes;
use crate::types::{ComponentId, Descriptor, Origin};

/// Moves whose groups are asked for together, one batch ahead, so that their cache misses overlap.
const MOVED_AT_ONCE: usize = 16;

pub(crate) struct Grouping {
    pub(super) followed: ComponentId,
    pub(super) assigned_groups: ComponentId,
    /// A loaded world has none until the program gives it again.
    function: Option<GivenFunction>,
    /// Whether any placement may be wrong, and not just those of the values that were written.
    is_all_due: bool,
    /// It is empty between calls, and spares each spawn an allocation.
    moves: Vec<GroupMove>,
}

/// What one call of `group_by` was given.
#[derive(Clone)]
pub(crate) struct GivenFunction {
    rule: Arc<dyn GroupFunction>,
    /// Higher than that of every earlier call in this process.
    serial: u64,
    /// Whether it has replaced another, with which any slot may have been saved.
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
            self.carry_agreement(before);
        }
        match old {
            Some(old) => self.ask(at, &mut panics, |new, search, panics| {
                let differing = search.where_they_differ(&*old.rule, new);
                search.ask_each(new, differing.into_iter(), panics);
            }),
            None if at == count => {
                // Entities that came from another world may have left their groups by hand since.
                let key = of.assigned_groups().key();
                for (group, eid) in self.placed(Indexes::All, |own| own == key) {
                    self.groups.insert(group, eid, &self.entities);
                }
                self.regroup(at, &mut panics);
            }
            None => {}
        }
        panics.resume();
    }

    pub(crate) fn end_grouping(&mut self, of: Descriptor) {
        let [id, assigned_groups] =
            [of, of.assigned_groups()].map(|own| self.stores.register(&own));
        self.stores.set_grouped(id, false);
        self.stores.erase_assigned_groups(assigned_groups, Indexes::All, self.entities.column());
        let before = self.functions_serial();
        self.groupings.retain(|grouping| grouping.followed != id);
        self.carry_agreement(before);
    }

    /// Has a world that was just read wait for the function of each `known` type whose placements it has, unless
    /// those are `unfollowed`.
    #[cfg(feature = "serde")]
    pub(crate) fn await_functions(
        &mut self,
        known: impl Iterator<Item = Descriptor>,
        unfollowed: &[crate::types::Key],
    ) {
        for of in known {
            let can_be_followed = of.role() != crate::types::Role::AssignedGroup && !of.is_tag();
            let is_placed = |key| self.stores.search(key).is_some() && !unfollowed.contains(&key);
            if can_be_followed && is_placed(of.assigned_groups().key()) {
                self.grouping_for(of);
            }
        }
    }

    /// Follows the arrival of all of another world's entities, any of which may be due to move.
    pub(crate) fn adopt_groupings(&mut self, source: &World) {
        self.groupings.iter_mut().for_each(|grouping| grouping.is_all_due = true);
        self.follow_rules(&source.grouping_rules());
    }

    pub(crate) fn grouping_rules(&self) -> Vec<GroupingRule> {
        let rule =
            |own: &Grouping| (*self.stores.at(own.followed).descriptor(), own.function.clone());
        self.groupings.iter().map(rule).collect()
    }

    /// Follows the arrival of placements that these rules made. The world keeps its own functions, and
    /// takes those that it lacks. Where they are not the same, the next update asks about every value.
    pub(crate) fn follow_rules(&mut self, rules: &[GroupingRule]) {
        let serial =
            |function: &Option<GivenFunction>| function.as_ref().map_or(0, |own| own.serial);
        for (of, theirs) in rules {
            let at = self.grouping_for(*of);
            let ours = &mut self.groupings[at];
            ours.is_all_due |= serial(&ours.function) != serial(theirs);
            ours.function = ours.function.take().or_else(|| theirs.clone());
        }
        // After a load, the program's first function for a type is taken for the one that the save had.
        let stands_for_theirs = |own: &Grouping| {
            let of = self.stores.at(own.followed).descriptor();
            let theirs = rules.iter().find(|rule| rule.0.key() == of.key());
            let is_first = own.function.as_ref().is_some_and(|own| !own.is_successor);
            let agrees = |(_, theirs): &GroupingRule| {
                serial(theirs) == serial(&own.function) || is_first && self.is_untried()
            };
            !self.may_be_archived(of) || theirs.is_some_and(agrees)
        };
        match self.groupings.iter().all(stands_for_theirs) {
            true => self.carry_agreement(rules.iter().map(|own| serial(&own.1)).max().unwrap_or(0)),
            false => self.groups.set_grouped_by(GroupedBy::Others),
        }
    }

    /// Whether groups follow a type that passes the test.
    pub(crate) fn follows_any(&self, is_chosen: impl Fn(&Descriptor) -> bool) -> bool {
        self.groupings.iter().any(|own| is_chosen(self.stores.at(own.followed).descriptor()))
    }

    /// A number that differs after each `group_by`, and is 0 while the world has no function.
    pub(crate) fn functions_serial(&self) -> u64 {
        let functions = self.groupings.iter().filter_map(|own| own.function.as_ref());
        functions.map(|own| own.serial).max().unwrap_or(0)
    }

    /// Follows a rollback of the placements of `eids`. If the type that they follow `is_left`
    /// alone, they go back to where that says at once.
    pub(crate) fn review_assigned_groups(
        &mut self,
        assigned_groups: ComponentId,
        eids: EidWords,
        is_left: impl Fn(ComponentId) -> bool,
        panics: &mut Panics,
    ) {
        let Some(at) = self.groupings.iter().position(|own| own.assigned_groups == assigned_groups)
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
        // They may have been due to move at the checkpoint.
        self.stores.regrouped(followed).insert_allowed(&indexes, |_| true);
    }

    /// The position of the grouping for this type. A new one has no function, and all are due in it.
    fn grouping_for(&mut self, of: Descriptor) -> usize {
        let [followed, assigned_groups] =
            [of, of.assigned_groups()].map(|own| self.stores.register(&own));
        self.grouping_of(followed).unwrap_or_else(|| {
            self.stores.set_grouped(followed, true);
            let (function, is_all_due, moves) = (None, true, Vec::new());
            self.groupings.push(Grouping {
                followed,
                assigned_groups,
                function,
                is_all_due,
                moves,
            });
            self.groupings.len() - 1
        })
    }

    fn grouping_of(&self, id: ComponentId) -> Option<usize> {
        self.groupings.iter().position(|grouping| grouping.followed == id)
    }

    /// Fails if the world lacks a function that it needs to tell who is in which group.
    pub(crate) fn check_functions(&self) -> Result<(), Error> {
        let lacking = self.groupings.iter().filter(|own| own.function.is_none());
        let mut values = lacking.map(|own| self.stores.at(own.followed));
        let needed = values.find(|store| !Join::of(self.space(), [store.set()]).is_empty());
        needed.map_or(Ok(()), |store| Err(Error::NoGroupFunction(store.descriptor().name())))
    }

    /// Moves whoever has changed, ahead of a call that takes whole groups away.
    pub(crate) fn regroup_now(&mut self) {
        let mut panics = Panics::default();
        self.regroup_all(&mut panics);
        panics.resume();
    }

    /// Moves whoever has changed.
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
        let mut due = std::mem::take(self.stores.regrouped(followed));
        if std::mem::take(&mut self.groupings[at].is_all_due) {
            let [values, placed] = [followed, assigned_groups].map(|id| self.stores.at(id));
            values.runs(self.space()).into_iter().for_each(|run| due.insert_range(run));
            let placed = placed.runs(self.space()).into_iter().flatten();
            let strays: Vec<_> = placed.filter(|&index| !values.set().contains(index)).collect();
            self.ask(at, panics, |rule, search, panics| {
                search.ask_each(rule, strays.into_iter(), panics)
            });
        }
        if !due.is_empty() {
            self.ask(at, panics, |rule, search, panics| rule.find_moves(search, &mut due, panics));
        }
        due.clear();
        *self.stores.regrouped(followed) = due;
    }

    /// Puts in their groups the entities that have just gained a followed type.
    pub(crate) fn group_arrivals(&mut self, origin: Origin, panics: &mut Panics) {
        for at in 0..self.groupings.len() {
            self.place(at, |rule, search| match (rule, search.followed.arrived()) {
                (Some(rule), Some(arrived)) => search.ask_each(rule, arrived.iter(), panics),
                // The reloaded have their groups.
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
            panics.run(|| contents.with_value(key, &mut |own| group = rule.group_of(own)));
            group
        };
        self.groupings.iter().filter_map(group_by).min()
    }

    /// Takes out of their groups those of `indexes` that are about to lose a type, and stay.
    pub(crate) fn ungroup(&mut self, id: ComponentId, indexes: Indexes<'_>) {
        let Some(at) = self.grouping_of(id) else { return };
        self.place(at, |_, MoveSearch { world, assigned_groups, found, .. }| {
            assigned_groups.for_each_holder(world.space(), indexes, |index| {
                found.push(GroupMove {
                    index,
                    from: assigned_groups.assigned_groups().get(index),
                    to: None,
                });
            });
        });
    }

    /// As [`place`](Self::place), if the grouping has its function.
    pub(super) fn ask(
        &mut self,
        at: usize,
        panics: &mut Panics,
        find: impl FnOnce(&dyn GroupFunction, MoveSearch<'_>, &mut Panics),
    ) {
        self.place(at, |rule, search| _ = rule.map(|rule| find(rule, search, panics)));
    }

    /// Moves those whom `find` lists, for the grouping at this position.
    #[inline]
    fn place(&mut self, at: usize, find: impl FnOnce(Option<&dyn GroupFunction>, MoveSearch<'_>)) {
        let mut found = std::mem::take(&mut self.groupings[at].moves);
        let Grouping { followed, assigned_groups: id, ref function, .. } = self.groupings[at];
        let [followed, assigned_groups] = [followed, id].map(|id| self.stores.at(id));
        let rule = function.as_ref().map(|own| &*own.rule);
        find(rule, MoveSearch { world: self, followed, assigned_groups, found: &mut found });
        let mut due = &found[..0];
        for next in found.chunks(MOVED_AT_ONCE) {
            if found.len() > 1 {
                self.groups.prefetch(next.iter().flat_map(|own| [own.from, own.to]).flatten());
            }
            self.apply_moves(id, std::mem::replace(&mut due, next));
        }
        self.apply_moves(id, due);
        found.clear();
        found.shrink_to(MOVED_AT_ONCE);
        self.groupings[at].moves = found;
    }

    fn apply_moves(&mut self, assigned_groups: ComponentId, moves: &[GroupMove]) {
        for &GroupMove { index, from, to } in moves {
            let eid = self.column().eid_at(index);
            self.stores.assign_group(assigned_groups, index, to, self.entities.column());
            // Another type's function may have it there too.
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
