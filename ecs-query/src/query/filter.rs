//! The conditions that are added to a query after it is opened.

use std::borrow::Borrow;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use atomic_refcell::AtomicRef;
use ecs_core::raw::{Bits, IndexFilter, Join, JoinPlan, Matches, Set, WordList};
use ecs_eid::Eid;
use smallvec::SmallVec;

use super::footprint::{Footprint, Use};
use super::selection::{Selection, is_large};
use super::{Query, Term};
use crate::groups::ChosenGroups;
use crate::sealed::Sealed;
use crate::sets::{Scratch, cold_sort_by_key};
use crate::store::{Store, Stores};
use crate::types::{Component, DynType};
use crate::world::World;

/// Groups with at most this many members in all are decoded into a list, which a join walks
/// fastest. More become a bitset, which needs no sorting, and whose size does not grow with the
/// members.
const LISTED: usize = 16_384;

/// Adds the set of a term's store to a join. An optional tag adds nothing, since it is tested for
/// each item.
#[inline(always)]
pub(super) fn add_term<'a>(join: &mut Join<'a>, set: Set<'a>, is_required: bool) {
    match set {
        Set::Pool(pool) => join.read(pool, is_required),
        tag if is_required => join.require(tag),
        _ => {}
    }
}

/// The conditions of a query. The `bool` beside a condition is `true` to require it, and `false` to
/// exclude it.
pub(super) struct Filter<'w> {
    /// The first conditions on types. The compiler can build an array in place, and would copy a
    /// `SmallVec`.
    types: [Option<(&'w Store, bool)>; 3],
    /// The conditions that most queries lack. They are boxed so that those queries need not move
    /// and drop them.
    rare: Option<Box<RareConditions<'w>>>,
    /// The first eid, and how many eids from there are known to be live and to pass, at the indexes
    /// from zero. That is all of them if there is no condition and the world has no hole.
    first_eid: u64,
    sure_below: u32,
    /// The batches that a kept query found with exactly these conditions.
    plan: Option<&'w JoinPlan>,
    /// The [`version`](Self::version) of the plan, if a tag can outdate the plan while the query is
    /// open.
    planned_at: Option<u64>,
    /// A kept query's count of runs without a pass, which each pass resets.
    idle_runs: Option<&'w AtomicU8>,
}

#[derive(Default)]
struct RareConditions<'w> {
    more_types: Vec<(&'w Store, bool)>,
    any: Vec<Vec<&'w Store>>,
    /// The members of small groups, and the entities passed to `among`.
    groups: SmallVec<[(MemberSet<'w>, bool); 1]>,
    selections: Vec<Selection<'w>>,
    /// The borrows of tags that must not change while the query is open.
    fixed_tags: Vec<AtomicRef<'w, ()>>,
}

enum MemberSet<'w> {
    Decoded(Scratch<'w>),
    Listed(Scratch<'w, WordList>),
    Kept(&'w WordList),
    Lent(&'w Bits),
}

impl MemberSet<'_> {
    fn set(&self) -> Set<'_> {
        match self {
            MemberSet::Decoded(bits) => Set::Bits(bits),
            MemberSet::Lent(bits) => Set::Bits(bits),
            MemberSet::Listed(list) => Set::List(list),
            MemberSet::Kept(list) => Set::List(list),
        }
    }
}

impl<'w> Filter<'w> {
    #[inline]
    pub(super) fn new(world: &World) -> Filter<'w> {
        let (first_eid, sure_below) = world.column().unbroken_run();
        let (types, rare, plan, planned_at) = ([None; 3], None, None, None);
        Filter { types, rare, first_eid, sure_below, plan, planned_at, idle_runs: None }
    }

    /// Adds a condition on a type. Like every other new condition, it discards the plan.
    #[inline]
    pub(super) fn add_type(&mut self, store: &'w Store, is_wanted: bool) {
        (self.sure_below, self.plan, self.idle_runs) = (0, None, None);
        match self.types.iter_mut().find(|slot| slot.is_none()) {
            Some(slot) => *slot = Some((store, is_wanted)),
            None => self.rare().more_types.push((store, is_wanted)),
        }
    }

    #[inline(always)]
    fn types(&self) -> impl Iterator<Item = (&'w Store, bool)> {
        let more = self.rare.as_ref().map_or(&[][..], |rare| &rare.more_types);
        self.types.iter().map_while(|&slot| slot).chain(more.iter().copied())
    }

    pub(super) fn give_up_plan(&mut self) {
        (self.plan, self.idle_runs) = (None, None);
    }

    fn rare(&mut self) -> &mut RareConditions<'w> {
        (self.sure_below, self.plan, self.idle_runs) = (0, None, None);
        self.rare.get_or_insert_default()
    }

    pub(super) fn add_any(&mut self, stores: Vec<&'w Store>) {
        self.rare().any.push(stores);
    }

    pub(super) fn add_members(&mut self, members: &'w WordList, is_wanted: bool) {
        self.rare().groups.push((MemberSet::Kept(members), is_wanted));
    }

    pub(super) fn add_groups(
        &mut self,
        world: &'w World,
        mut groups: ChosenGroups<'w>,
        is_wanted: bool,
    ) {
        let (rare, column) = (self.rare(), world.column());
        let is_small = groups.iter().map(|chosen| chosen.1.len()).sum::<usize>() <= LISTED;
        if is_wanted && is_small && !groups.iter().any(|chosen| is_large(chosen.1)) {
            let mut list = world.scratch_lists.lend();
            world.groups.list_members(&groups, column, &mut list);
            return rare.groups.push((MemberSet::Listed(list), true));
        }
        let large: Vec<_> = groups.iter().copied().filter(|chosen| is_large(chosen.1)).collect();
        groups.retain(|chosen| !is_large(chosen.1));
        let mut small = world.scratch_sets.lend();
        world.groups.mark_members(&groups, column, &mut small);
        if large.is_empty() {
            rare.groups.push((MemberSet::Decoded(small), is_wanted));
        } else {
            rare.selections.push(Selection::new(world, is_wanted, small, large));
            cold_sort_by_key(&mut rare.selections, Selection::order);
        }
    }

    /// Makes passes use `plan`, which must have been made for these conditions. Pass a `version` if
    /// they test a tag, since only tags can change through `&World`.
    #[inline(always)]
    pub(super) fn follow(&mut self, plan: &'w JoinPlan, version: Option<u64>) {
        (self.plan, self.planned_at) = (Some(plan), version);
    }

    /// Makes each pass set `idle_runs` to zero, until a condition is added.
    #[inline(always)]
    pub(super) fn report_passes(&mut self, idle_runs: &'w AtomicU8) {
        self.idle_runs = Some(idle_runs);
    }

    /// Holds these borrows until the query is dropped.
    pub(super) fn fix_tags(&mut self, guards: Vec<AtomicRef<'w, ()>>) {
        if !guards.is_empty() {
            self.rare.get_or_insert_default().fixed_tags = guards;
        }
    }

    /// The index of `eid`, if that is known without a lookup to be live and to pass.
    #[inline(always)]
    pub(super) fn sure_index(&self, eid: Eid) -> Option<u32> {
        let index = eid.get().wrapping_sub(self.first_eid);
        (index < self.sure_below.into()).then_some(index as u32)
    }

    #[inline]
    fn is_empty(&self) -> bool {
        self.types[0].is_none() && self.rare.is_none()
    }

    /// Whether `index`, which is live, meets every condition.
    #[inline]
    pub(super) fn passes(&self, index: u32) -> bool {
        self.is_empty() || self.test(index)
    }

    fn test(&self, index: u32) -> bool {
        let passes = |RareConditions { any, groups, selections, .. }: &RareConditions<'_>| {
            any.iter().all(|any| any.iter().any(|store| store.set().contains(index)))
                && groups.iter().all(|(members, wanted)| members.set().contains(index) == *wanted)
                && selections.iter().all(|selection| selection.passes(index))
        };
        self.types().all(|(store, wanted)| store.set().contains(index) == wanted)
            && self.rare.as_deref().is_none_or(passes)
    }

    /// The stores that the conditions test.
    #[inline]
    fn stores(&self) -> impl Iterator<Item = &'w Store> {
        let any = self.rare.iter().flat_map(|rare| &rare.any).flatten().copied();
        self.types().map(|(store, _)| store).chain(any)
    }

    /// Whether a condition tests an `Added` or `Changed` tag.
    pub(super) fn tests_a_change_tag(&self) -> bool {
        self.stores().any(Store::is_change_tag)
    }

    /// A number that rises whenever the batches may have changed, except by a change to a group. It
    /// is comparable only within one epoch. `terms` is the join of the query's terms alone.
    #[inline]
    pub(super) fn version(&self, terms: &Join<'_>) -> u64 {
        let add = |sum: u64, store: &Store| sum.wrapping_add(store.set().version());
        if self.is_empty() { terms.version() } else { self.stores().fold(terms.version(), add) }
    }

    /// The plan for a pass, if there is one that nothing can outdate while the query is open.
    #[inline(always)]
    pub(super) fn fixed_plan(&self) -> Option<&'w JoinPlan> {
        self.idle_runs.inspect(|idle_runs| idle_runs.store(0, Relaxed));
        self.plan.filter(|_| self.planned_at.is_none())
    }

    /// The plan for a pass, if there is one and it is still valid.
    #[inline]
    pub(super) fn plan(&self, terms: &Join<'_>) -> Option<&'w JoinPlan> {
        self.fixed_plan()
            .or_else(|| self.plan.filter(|_| self.planned_at == Some(self.version(terms))))
    }

    /// Adds the conditions to the join of the terms, which is then ready to run.
    #[inline]
    pub(super) fn complete<'a>(&'a self, join: &mut Join<'a>) {
        match self.is_empty() {
            true => join.choose_lead(),
            false => self.add_conditions(join),
        }
    }

    #[inline(never)]
    fn add_conditions<'a>(&'a self, join: &mut Join<'a>) {
        let mut add = |set, wanted| if wanted { join.require(set) } else { join.exclude(set) };
        self.types().for_each(|(store, wanted)| add(store.set(), wanted));
        let Some(rare) = &self.rare else { return join.choose_lead() };
        rare.groups.iter().for_each(|(members, wanted)| add(members.set(), *wanted));
        for any in &rare.any {
            join.require_any(any.iter().map(|store| store.set()).collect());
        }
        join.choose_lead();
        rare.selections.iter().for_each(|selection| selection.add_to(join));
    }

    /// The plan if it is still valid. Otherwise the join of the terms, once it is completed.
    #[inline]
    pub(super) fn matches<'a, 'h>(&'a self, terms: &'h mut Join<'a>) -> &'h dyn Matches {
        if let Some(plan) = self.plan(terms) {
            return plan;
        }
        self.complete(terms);
        terms
    }
}

/// A tuple of up to 12 component types, for [`Query::with_any`]. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of component types",
    note = "write the types as `(A, B)`, without `&`"
)]
pub trait TypeList: Sealed {
    #[doc(hidden)]
    #[track_caller]
    fn stores(stores: &Stores) -> Vec<&Store>;

    #[doc(hidden)]
    fn describe(footprint: &mut Footprint);
}

macro_rules! tuple {
    ($($name:ident $at:tt),*) => {
        impl<$($name: Component),*> TypeList for ($($name,)*) {
            #[allow(unused_variables, reason = "the empty tuple")]
            fn stores(stores: &Stores) -> Vec<&Store> {
                $(stores.check_spelling::<$name>("T");)*
                vec![$(stores.find_or_make::<$name>().store()),*]
            }

            #[allow(unused_variables, reason = "the empty tuple")]
            fn describe(footprint: &mut Footprint) {
                $(footprint.add::<$name>(Use::Test);)*
            }
        }
    };
}

for_tuples!(tuple);

/// # Filters
///
/// A match must pass every filter. Filters borrow nothing, do not change the query's type, and may
/// come in any order.
impl<'w, Q: Term> Query<'w, Q> {
    /// Keeps the entities that have the tag or component `T`. O(1).
    #[inline]
    #[track_caller]
    pub fn with<T: Component>(self) -> Self {
        self.world.stores.check_spelling::<T>("with::<T>");
        self.by_type::<T>(true)
    }

    /// Keeps the entities that lack the tag or component `T`. O(1).
    #[inline]
    #[track_caller]
    pub fn without<T: Component>(self) -> Self {
        self.world.stores.check_spelling::<T>("without::<T>");
        self.by_type::<T>(false)
    }

    /// As [`with`](Self::with), for a type that is named at run time.
    pub fn with_dyn(mut self, of: DynType) -> Self {
        self.filter.add_type(self.world.stores.asked_for(of.descriptor()), true);
        self
    }

    /// As [`without`](Self::without), for a type that is named at run time.
    pub fn without_dyn(mut self, of: DynType) -> Self {
        self.filter.add_type(self.world.stores.asked_for(of.descriptor()), false);
        self
    }

    /// Keeps the entities that have at least one of the types in the tuple `L`. O(types).
    #[track_caller]
    pub fn with_any<L: TypeList>(mut self) -> Self {
        self.filter.add_any(L::stores(&self.world.stores));
        self
    }

    /// Keeps the members of any of these groups. Calling it twice gives an intersection.
    /// Unloaded members do not match.
    ///
    /// Costs in proportion to the live members. If the other conditions leave few entities, a group
    /// of thousands is searched for each of those instead, when that is less work.
    #[inline]
    pub fn in_groups(self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        self.by_groups(groups, true)
    }

    /// Keeps the entities that are in none of these groups. Costs as much as
    /// [`in_groups`](Self::in_groups).
    pub fn not_in_groups(self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        self.by_groups(groups, false)
    }

    /// Keeps only these entities, such as the [sources](World::sources) or
    /// [descendants](World::descendants) of an entity, or those that a watcher saw
    /// [change](crate::Changes::changed). Their order, repeats and eids that do not exist make no
    /// difference. Costs a lookup for each eid.
    pub fn among(mut self, eids: impl IntoIterator<Item: Borrow<Eid>>) -> Self {
        let (column, mut chosen) = (self.world.column(), self.world.scratch_sets.lend());
        for index in eids.into_iter().filter_map(|eid| column.index_of(*eid.borrow())) {
            chosen.insert(index);
        }
        self.filter.rare().groups.push((MemberSet::Decoded(chosen), true));
        self
    }

    /// Keeps the entities at these indexes.
    pub(super) fn at_indexes(mut self, indexes: &'w Bits) -> Self {
        self.filter.rare().groups.push((MemberSet::Lent(indexes), true));
        self
    }

    #[inline]
    fn by_type<T: Component>(mut self, wanted: bool) -> Self {
        self.filter.add_type(self.world.stores.find_or_make::<T>().store(), wanted);
        self
    }

    #[inline]
    fn by_groups(mut self, groups: impl IntoIterator<Item: Borrow<u32>>, wanted: bool) -> Self {
        self.filter.add_groups(self.world, self.world.groups.choose(groups), wanted);
        self
    }
}
