//! Groups that follow a component.
//!
//! Nothing says which groups an entity is in, so the one that it was put in is kept as a hidden
//! component, its *placement*. That goes wherever the entity does: into clones, saves and other
//! worlds.

use std::marker::PhantomData;
use std::sync::Arc;

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use super::rule::{Dynamic, Misplaced, Rule, Search, Typed};
use crate::bundle::Contents;
use crate::component::{ComponentId, Descriptor, Key, Role, is_tag};
use crate::eid_runs::EidRuns;
use crate::eid_words::EidWords;
use crate::store::Indexes;
use crate::{Component, DynRef, DynType, TypeKind, World};

/// Moves whose groups are asked for together, one batch ahead, so that their cache misses overlap.
const MOVED_AT_ONCE: usize = 16;

pub(crate) struct Grouping {
    followed: ComponentId,
    placements: ComponentId,
    rule: Arc<dyn Rule>,
    /// Whether any placement may be wrong, and not just those of the values that were written.
    is_all_due: bool,
    /// It is empty between calls, and spares each spawn an allocation.
    misplaced: Vec<Misplaced>,
}

/// A grouping as a checkpoint has it: its type, its placements and its function.
pub(crate) type GroupingRule = ([Descriptor; 2], Arc<dyn Rule>);

/// # Groups that follow a component
impl World {
    /// Keeps each entity that has a `T` in the group that `group_of` gives for its value: a `u32`,
    /// or `None` for no group. It replaces an earlier function for `T`, and costs a pass now.
    ///
    /// An entity joins its group as soon as it gains a `T`, and leaves it with the `T`. **When the
    /// value is written or replaced, the next [`update`](Self::update) moves it.** That calls
    /// `group_of` once for each such value, and until then every call sees the old group. The world
    /// keeps 4 bytes for each entity with a `T`, and a bit for each write.
    ///
    /// Other memberships are left alone, so give each type ids of its own, and move nobody into or
    /// out of those by hand.
    ///
    /// A clone has the function too, and its first update asks about every value, as the first
    /// after a restore does. A loaded world has the groups but not the function, so call this
    /// again. If `T` is left out of a clone, a save or an unloaded file, then so are the
    /// memberships that follow it.
    ///
    /// ```
    /// use ecs_query::World;
    ///
    /// struct Position(f32);
    ///
    /// let mut world = World::new();
    /// world.group_by(|position: &Position| (position.0 / 100.0) as u32);
    /// let deer = world.spawn((Position(95.0),));
    /// assert!(world.members(0).eq([deer]));
    ///
    /// world.query::<&mut Position>().for_each(|position| position.0 += 10.0);
    /// world.update();
    /// assert!(world.members(1).eq([deer]) && world.count_members(0) == 0);
    /// ```
    ///
    /// # Panics
    /// If `group_of` does, here or in a later call. That entity stays where it was until its value
    /// changes again, and the call finishes first.
    pub fn group_by<T: Component, G: Into<Option<u32>>>(
        &mut self,
        group_of: impl Fn(&T) -> G + Send + Sync + 'static,
    ) {
        const { assert!(!is_tag::<T>(), "a tag has no value that a group could follow") };
        let rule = Typed(move |value: &T| group_of(value).into(), PhantomData);
        self.begin_grouping(Descriptor::of::<T>(), Arc::new(rule));
    }

    /// As [`group_by`](Self::group_by), for a type that is named at run time.
    ///
    /// # Panics
    /// As for that, and for a tag.
    #[track_caller]
    pub fn group_by_dyn<G: Into<Option<u32>>>(
        &mut self,
        of: DynType,
        group_of: impl Fn(&DynRef<'_>) -> G + Send + Sync + 'static,
    ) {
        assert!(of.kind() != TypeKind::Tag, "the tag `{}` has no value to follow", of.name());
        let rule = Dynamic(move |value: &DynRef<'_>| group_of(value).into(), of);
        self.begin_grouping(*of.descriptor(), Arc::new(rule));
    }

    fn begin_grouping(&mut self, of: Descriptor, rule: Arc<dyn Rule>) {
        let (at, mut panics) = (self.set_grouping([of, of.placements()], rule), Panics::default());
        self.groupings[at].is_all_due = true;
        self.regroup(at, &mut panics);
        panics.resume();
    }

    /// Ends [`group_by`](Self::group_by) for `T`. Entities stay in the groups that they are in, as
    /// if they had been added by hand. Costs in proportion to them.
    pub fn stop_grouping<T: Component>(&mut self) {
        self.end_grouping(Descriptor::of::<T>());
    }

    /// As [`stop_grouping`](Self::stop_grouping), for a type that is named at run time.
    pub fn stop_grouping_dyn(&mut self, of: DynType) {
        if of.kind() != TypeKind::Tag {
            self.end_grouping(*of.descriptor());
        }
    }

    fn end_grouping(&mut self, of: Descriptor) {
        let [id, placements] = [of, of.placements()].map(|own| self.stores.register(&own));
        self.stores.set_grouped(id, false);
        self.stores.erase_placements(placements, Indexes::All, self.entities.column());
        self.groupings.retain(|grouping| grouping.followed != id);
    }

    /// Takes over the functions of a world of which this one has become a clone.
    pub(crate) fn adopt_groupings(&mut self, source: &World) {
        self.groupings.iter_mut().for_each(|grouping| grouping.is_all_due = true);
        self.follow_rules(&source.grouping_rules());
    }

    pub(crate) fn grouping_rules(&self) -> Vec<GroupingRule> {
        let whole = |own: &Grouping| {
            let types = [own.followed, own.placements].map(|id| *self.stores.at(id).descriptor());
            (types, own.rule.clone())
        };
        self.groupings.iter().map(whole).collect()
    }

    /// Takes over these functions. The next update asks any that is new about every value.
    pub(crate) fn follow_rules(&mut self, rules: &[GroupingRule]) {
        for (types, rule) in rules {
            if !self.groupings.iter().any(|own| Arc::ptr_eq(&own.rule, rule)) {
                let at = self.set_grouping(*types, rule.clone());
                self.groupings[at].is_all_due = true;
            }
        }
    }

    /// Follows a rollback of the placements of `eids`. If the type that they follow `is_left`
    /// alone, they go back to where that says at once.
    pub(crate) fn review_placements(
        &mut self,
        placements: ComponentId,
        eids: EidWords,
        is_left: impl Fn(ComponentId) -> bool,
        panics: &mut Panics,
    ) {
        let Some(at) = self.groupings.iter().position(|own| own.placements == placements) else {
            return;
        };
        let followed = self.groupings[at].followed;
        let indexes: Vec<_> =
            eids.iter().filter_map(|eid| self.column().index_of(Eid::new(eid)?)).collect();
        if is_left(followed) {
            self.place(at, |rule, search| search.ask_each(rule, indexes.iter().copied(), panics));
        }
        // They may have been due to move at the checkpoint.
        self.stores.regrouped(followed).insert_allowed(&indexes, |_| true);
    }

    /// Returns the position of the grouping for this type and its placements.
    fn set_grouping(&mut self, types: [Descriptor; 2], rule: Arc<dyn Rule>) -> usize {
        let [followed, placements] = types.map(|descriptor| self.stores.register(&descriptor));
        self.stores.set_grouped(followed, true);
        if let Some(at) = self.grouping_of(followed) {
            self.groupings[at].rule = rule;
            return at;
        }
        let (is_all_due, misplaced) = (true, Vec::new());
        self.groupings.push(Grouping { followed, placements, rule, is_all_due, misplaced });
        self.groupings.len() - 1
    }

    fn grouping_of(&self, id: ComponentId) -> Option<usize> {
        self.groupings.iter().position(|grouping| grouping.followed == id)
    }

    /// Moves whoever has changed, for the grouping at this position.
    pub(crate) fn regroup(&mut self, at: usize, panics: &mut Panics) {
        let Grouping { followed, placements, .. } = self.groupings[at];
        let mut due = std::mem::take(self.stores.regrouped(followed));
        if std::mem::take(&mut self.groupings[at].is_all_due) {
            let [values, placed] = [followed, placements].map(|id| self.stores.at(id));
            values.runs(self.space()).into_iter().for_each(|run| due.insert_range(run));
            let placed = placed.runs(self.space()).into_iter().flatten();
            let strays: Vec<_> = placed.filter(|&index| !values.set().contains(index)).collect();
            self.place(at, |rule, search| search.ask_each(rule, strays.into_iter(), panics));
        }
        if !due.is_empty() {
            self.place(at, |rule, search| rule.find_misplaced(search, &mut due, panics));
        }
        due.clear();
        *self.stores.regrouped(followed) = due;
    }

    /// Puts in their groups the entities that have just gained a followed type.
    pub(crate) fn place_arrivals(&mut self, panics: &mut Panics) {
        for at in 0..self.groupings.len() {
            self.place(at, |rule, search| {
                if let Some(arrived) = search.followed.arrived() {
                    search.ask_each(rule, arrived.iter(), panics);
                }
            });
        }
    }

    /// The lowest group that a new entity with these contents will be put in.
    pub(crate) fn foresee_group(
        &self,
        contents: &dyn Contents,
        panics: &mut Panics,
    ) -> Option<u32> {
        let group_by = |Grouping { followed, rule, .. }: &Grouping| {
            let (key, mut group) = (self.stores.at(*followed).descriptor().key(), None);
            panics.run(|| contents.with_value(key, &mut |own| group = rule.group_of(own)));
            group
        };
        self.groupings.iter().filter_map(group_by).min()
    }

    /// The memberships, of the entities `at`, that follow a type whose placements are `left_out`.
    pub(crate) fn placed(
        &self,
        at: Indexes<'_>,
        left_out: impl Fn(Key) -> bool,
    ) -> Vec<(u32, Eid)> {
        let mut placed = Vec::new();
        for store in self.stores.iter() {
            if store.descriptor().role() == Role::Placement && left_out(store.descriptor().key()) {
                store.for_each_holder(self.space(), at, |index| {
                    let eid = self.column().eid_at(index);
                    placed.extend(store.placements().get(index).map(|group| (group, eid)));
                });
            }
        }
        placed
    }

    /// The memberships of the live `indexes` that follow no type, by eid and then by group. Costs a
    /// search or a walk in each group.
    pub(crate) fn groups_by_hand(&self, indexes: &Bits) -> Vec<(Eid, u32)> {
        let (mut placed, mut found) = (self.placed(Indexes::Some(indexes), |_| true), Vec::new());
        placed.sort_unstable();
        self.groups.for_each_listed(&EidRuns::at(indexes, self.column()), |group, eid| {
            let eid = Eid::new(eid).filter(|&eid| placed.binary_search(&(group, eid)).is_err());
            found.extend(eid.map(|eid| (eid, group)));
        });
        found.sort_unstable();
        found
    }

    /// Takes out of their groups those of `indexes` that are about to lose a type, and stay.
    pub(crate) fn unplace(&mut self, id: ComponentId, indexes: Indexes<'_>) {
        let Some(at) = self.grouping_of(id) else { return };
        self.place(at, |_, Search { world, placements, found, .. }| {
            placements.for_each_holder(world.space(), indexes, |index| {
                found.push(Misplaced { index, from: placements.placements().get(index), to: None });
            });
        });
    }

    /// Moves those whom `find` lists, for the grouping at this position.
    #[inline]
    fn place(&mut self, at: usize, find: impl FnOnce(&dyn Rule, Search<'_>)) {
        let mut found = std::mem::take(&mut self.groupings[at].misplaced);
        let Grouping { followed, placements: id, ref rule, .. } = self.groupings[at];
        let [followed, placements] = [followed, id].map(|id| self.stores.at(id));
        find(&**rule, Search { world: self, followed, placements, found: &mut found });
        let mut due = &found[..0];
        for next in found.chunks(MOVED_AT_ONCE) {
            if found.len() > 1 {
                self.groups.prefetch(next.iter().flat_map(|own| [own.from, own.to]).flatten());
            }
            self.move_placed(id, std::mem::replace(&mut due, next));
        }
        self.move_placed(id, due);
        found.clear();
        found.shrink_to(MOVED_AT_ONCE);
        self.groupings[at].misplaced = found;
    }

    fn move_placed(&mut self, placements: ComponentId, moves: &[Misplaced]) {
        for &Misplaced { index, from, to } in moves {
            let eid = self.column().eid_at(index);
            if let Some(from) = from {
                self.groups.remove(from, eid);
            }
            if let Some(to) = to {
                self.groups.insert(to, eid, &self.entities);
            }
            self.stores.set_placement(placements, index, to, self.entities.column());
        }
    }
}
