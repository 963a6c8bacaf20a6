//! Groups that follow a component.
//!
//! Nothing says which groups an entity is in, so the one that it was put in is kept as a hidden
//! component, its *placement*. That goes wherever the entity does: into clones, saves and other
//! worlds.

use std::sync::Arc;

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use crate::component::{ComponentId, Descriptor, Key, Role, is_tag};
use crate::eid_runs::EidRuns;
use crate::eid_words::EidWords;
use crate::error::or_panic;
use crate::store::{Indexes, Reading};
use crate::watch::{Bookmark, Effect};
use crate::{Component, DynRef, DynType, TypeKind, World};

/// The group for the value at an index, if there is a value and it has one.
type GroupAt = dyn Fn(&Reading<'_>, u32) -> Option<u32> + Send + Sync;

/// How many entities ahead their values are asked for, since those that move are scattered.
const AHEAD: usize = 24;

pub(crate) struct Grouping {
    followed: ComponentId,
    placements: ComponentId,
    group_at: Arc<GroupAt>,
    /// The moment for which the placements are right.
    bookmark: Option<Bookmark>,
    /// Those that a rollback has moved, and that may have been due to move at its checkpoint.
    overdue: EidWords,
}

/// A grouping as a checkpoint has it: its type, its placements and its function.
pub(crate) type GroupingRule = ([Descriptor; 2], Arc<GroupAt>);

/// # Groups that follow a component
impl World {
    /// Keeps each entity that has a `T` in the group that `group_of` gives for its value: a `u32`,
    /// or `None` for no group. It replaces an earlier function for `T`, and costs a pass now.
    ///
    /// An entity joins its group as soon as it gains a `T`, and leaves it with the `T`. **When the
    /// value is written or replaced, the next [`update`](Self::update) moves it.** That calls
    /// `group_of` once for each such value, and until then every call sees the old group. The world
    /// keeps 4 bytes for each such entity, and watches `T`.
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
        let group_at =
            move |values: &Reading<'_>, index| values.get(index).and_then(|v| group_of(v).into());
        self.begin_grouping(Descriptor::of::<T>(), Arc::new(group_at));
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
        let group_at = move |values: &Reading<'_>, index| {
            values.get_dyn(of, index).and_then(|value| group_of(&value).into())
        };
        self.begin_grouping(*of.descriptor(), Arc::new(group_at));
    }

    fn begin_grouping(&mut self, of: Descriptor, group_at: Arc<GroupAt>) {
        let (at, mut panics) =
            (self.set_grouping([of, of.placements()], group_at), Panics::default());
        self.groupings[at].bookmark = None;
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
        self.groupings.iter_mut().for_each(|grouping| grouping.bookmark = None);
        self.follow_rules(&source.grouping_rules());
    }

    pub(crate) fn grouping_rules(&self) -> Vec<GroupingRule> {
        let rule = |own: &Grouping| {
            let types = [own.followed, own.placements].map(|id| *self.stores.at(id).descriptor());
            (types, own.group_at.clone())
        };
        self.groupings.iter().map(rule).collect()
    }

    /// Takes over these functions. The next update asks any that is new about every value.
    pub(crate) fn follow_rules(&mut self, rules: &[GroupingRule]) {
        for (types, group_at) in rules {
            if !self.groupings.iter().any(|own| Arc::ptr_eq(&own.group_at, group_at)) {
                let at = self.set_grouping(*types, group_at.clone());
                self.groupings[at].bookmark = None;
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
        if is_left(self.groupings[at].followed) {
            self.place(at, &self.live_indexes(&eids).collect::<Vec<_>>(), panics);
        }
        self.groupings[at].overdue.unite(&eids);
    }

    fn live_indexes(&self, eids: &EidWords) -> impl Iterator<Item = u32> {
        eids.iter().filter_map(|eid| self.column().index_of(Eid::new(eid)?))
    }

    /// Returns the position of the grouping for this type and its placements.
    fn set_grouping(&mut self, types: [Descriptor; 2], group_at: Arc<GroupAt>) -> usize {
        let [followed, placements] = types.map(|descriptor| self.stores.register(&descriptor));
        self.stores.set_grouped(followed, true);
        if let Some(at) = self.grouping_of(followed) {
            self.groupings[at].group_at = group_at;
            return at;
        }
        let (bookmark, overdue) = Default::default();
        self.groupings.push(Grouping { followed, placements, group_at, bookmark, overdue });
        self.groupings.len() - 1
    }

    fn grouping_of(&self, id: ComponentId) -> Option<usize> {
        self.groupings.iter().position(|grouping| grouping.followed == id)
    }

    /// Moves whoever has changed, for the grouping at this position.
    pub(crate) fn regroup(&mut self, at: usize, panics: &mut Panics) {
        let (mut bookmark, mut due) = (self.groupings[at].bookmark.take(), Vec::new());
        let Grouping { followed, placements, .. } = self.groupings[at];
        let is_known =
            self.read_log(self.stores.at(followed), &mut bookmark, None, |eid, effect| {
                if !matches!(effect, Effect::Removed(_)) {
                    due.extend(self.column().index_of(eid));
                }
            });
        if !is_known {
            let mut all = self.spares.lend();
            let holders = [followed, placements].map(|id| self.stores.at(id).runs(self.space()));
            holders.into_iter().flatten().for_each(|run| all.insert_range(run));
            due.extend(all.iter());
        }
        let overdue = std::mem::take(&mut self.groupings[at].overdue);
        if !overdue.is_empty() {
            due.extend(self.live_indexes(&overdue));
            due.sort();
            due.dedup();
        }
        self.groupings[at].bookmark = bookmark;
        self.place(at, &due, panics);
    }

    /// Puts in their groups the entities that have just gained a followed type.
    pub(crate) fn place_arrivals(&mut self, panics: &mut Panics) {
        for at in 0..self.groupings.len() {
            let new: Vec<u32> = self.stores.arrivals(self.groupings[at].followed).collect();
            self.place(at, &new, panics);
        }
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
        let (placements, mut leaving) = (self.groupings[at].placements, Vec::new());
        self.stores
            .at(placements)
            .for_each_holder(self.space(), indexes, |index| leaving.push(index));
        leaving.into_iter().for_each(|index| self.move_placed(placements, index, None));
    }

    fn place(&mut self, at: usize, indexes: &[u32], panics: &mut Panics) {
        let Grouping { followed, placements, ref group_at, .. } = self.groupings[at];
        let Some(values) = panics.run(|| or_panic(Reading::new(self.stores.at(followed)))) else {
            return;
        };
        let (placed, mut moves) = (self.stores.at(placements).placements(), Vec::new());
        let stores = [followed, placements].map(|id| self.stores.at(id));
        for (at, &index) in indexes.iter().enumerate() {
            if let Some(&later) = indexes.get(at + AHEAD) {
                stores.iter().for_each(|store| store.prefetch(later));
            }
            let group = panics.run(|| group_at(&values, index));
            moves.extend(group.filter(|&group| group != placed.get(index)).map(|to| (index, to)));
        }
        drop(values);
        moves.into_iter().for_each(|(index, group)| self.move_placed(placements, index, group));
    }

    fn move_placed(&mut self, placements: ComponentId, index: u32, to: Option<u32>) {
        let (eid, from) =
            (self.column().eid_at(index), self.stores.at(placements).placements().get(index));
        if let Some(from) = from {
            self.groups.remove(from, eid);
        }
        if let Some(to) = to {
            self.groups.insert(to, eid, &self.entities);
        }
        self.stores.set_placement(placements, index, to, self.entities.column());
    }
}
