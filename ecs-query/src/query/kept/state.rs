//! The untyped state of a kept query, and how it is brought up to date.

use std::sync::atomic::AtomicU8;

use ecs_core::raw::{Join, JoinPlan, Matches};

use super::diff::{Diff, LastMatches};
use super::emptiness::Emptiness;
use super::report::{Report, Reporter, WatchedStores};
use crate::groups::KeptGroups;
use crate::query::filter::Filter;
use crate::query::footprint::{Footprint, Use};
use crate::query::selection::is_large;
use crate::store::{Store, Stores};
use crate::types::{Descriptor, DynType};
use crate::world::World;

/// Finds the store of a type in any world.
#[derive(Clone, Copy)]
pub(super) enum TypeFinder {
    Rust(fn(&Stores) -> &Store, fn() -> Descriptor),
    Dyn(DynType),
}

impl TypeFinder {
    #[inline]
    fn find(self, stores: &Stores) -> &Store {
        match self {
            TypeFinder::Rust(find, _) => find(stores),
            TypeFinder::Dyn(of) => stores.asked_for(of.descriptor()),
        }
    }

    fn descriptor(self) -> Descriptor {
        match self {
            TypeFinder::Rust(_, describe) => describe(),
            TypeFinder::Dyn(of) => *of.descriptor(),
        }
    }
}

/// [`Term::describe`](crate::Term::describe) of the query's terms.
type DescribeTerms = fn(&mut Footprint, bool);

/// The two methods of a [`TypeList`](crate::TypeList).
type AnyOf = (fn(&Stores) -> Vec<&Store>, fn(&mut Footprint));

/// If the matches change before every run, a plan would never be reused. This many runs then go
/// without one, and the next run tests whether that is still so.
const RUNS_WITHOUT_PLAN: u8 = 31;

/// After this many runs in a row without a pass, the query is taken to serve lookups. Those need no
/// plan, whose upkeep grows with the world.
const MOST_IDLE_RUNS: u8 = 4;

/// The upper limit of [`KeptState::stability`]. From half of this on, the groups' members and a
/// plan are kept. A change halves the count, so a camera that moves only now and then stays at that
/// threshold.
const MAX_STABILITY: u8 = 4;

/// The conditions of a kept query, and what it remembers. The `bool` beside a condition is `true`
/// to require it, and `false` to exclude it.
///
/// The plan holds the addresses of values. So it is used only while the epoch and the versions are
/// the same as when it was made.
#[derive(Default)]
pub(super) struct KeptState {
    types: Vec<(TypeFinder, bool)>,
    any: Vec<AnyOf>,
    groups: Vec<(KeptGroups, bool)>,
    plan: JoinPlan,
    /// The world's epoch when the groups and the plan were last brought up to date.
    epoch: Option<u64>,
    /// The filter's version when the query was last opened, or `None` if the groups have changed
    /// since.
    version: Option<u64>,
    /// Whether the plan was made at that version.
    is_planned: bool,
    /// How many more runs in a row may go without a plan.
    unplanned: u8,
    /// Rises with each run that finds the groups unchanged, and is halved by any other run.
    stability: u8,
    /// Whether the query was opened since the last comparison.
    has_run: bool,
    /// How many times in a row it was opened without making a pass.
    idle_runs: AtomicU8,
    tests_a_tag: bool,
    /// How many times it was opened.
    opens: u64,
    emptiness: Emptiness,
    last: LastMatches,
    reporter: Reporter,
}

impl KeptState {
    pub(super) fn add_type(&mut self, finder: TypeFinder, is_wanted: bool) {
        self.types.push((finder, is_wanted));
        (self.epoch, self.emptiness) = Default::default();
    }

    pub(super) fn add_any(&mut self, any: AnyOf) {
        self.any.push(any);
        (self.epoch, self.emptiness) = Default::default();
    }

    /// Large groups are left to a plain filter, which may not need to decode them.
    pub(super) fn add_groups(&mut self, ids: impl Iterator<Item = u32>, is_wanted: bool) {
        let mut groups = KeptGroups::new(is_large);
        groups.choose(ids);
        self.groups.push((groups, is_wanted));
        self.epoch = None;
    }

    /// The state of a view, whose groups are yet to be chosen.
    pub(super) fn for_view() -> KeptState {
        let mut kept = KeptState::default();
        kept.make_view();
        kept
    }

    /// Turns this into the state of a view. Its other conditions stay.
    pub(super) fn make_view(&mut self) {
        self.groups.reserve_exact(1);
        self.groups.insert(0, (KeptGroups::new(|_| false), true));
        self.epoch = None;
    }

    /// Chooses the groups of a view.
    pub(super) fn choose(&mut self, ids: impl Iterator<Item = u32>) {
        self.groups[0].0.choose(ids);
    }

    pub(super) fn chosen(&self) -> &[u32] {
        self.groups[0].0.ids()
    }

    pub(super) fn footprint(&self, describe_terms: DescribeTerms) -> Footprint {
        let mut footprint = Footprint::new();
        describe_terms(&mut footprint, true);
        for &(finder, is_wanted) in &self.types {
            let how = if is_wanted { Use::Require } else { Use::Exclude };
            footprint.add_described(finder.descriptor(), how);
        }
        self.any.iter().for_each(|(_, describe)| describe(&mut footprint));
        footprint
    }

    #[inline(always)]
    pub(super) fn is_known_empty(&mut self, world: &World, describe_terms: DescribeTerms) -> bool {
        // For a query that had matches last time, a new proof is not worth a look.
        self.emptiness.has_disjoint_pair(world)
            || self.plan.count() == 0 && self.prove_empty(world, describe_terms)
    }

    #[inline(never)]
    fn prove_empty(&mut self, world: &World, describe_terms: DescribeTerms) -> bool {
        if !self.emptiness.is_for(world) {
            self.emptiness = Emptiness::new(world, &self.footprint(describe_terms), self.opens);
            return false;
        }
        let found_none =
            self.is_planned && self.groups.is_empty() && self.epoch == Some(world.entities.epoch());
        self.emptiness.prove(world, self.opens, found_none)
    }

    /// Adds the conditions to the filter of a query, with a valid plan unless a plan would not pay.
    /// Any conditions that `filter` already has must be the same in every call.
    pub(super) fn open<'w>(
        &'w mut self,
        world: &'w World,
        terms: &Join<'_>,
        filter: &mut Filter<'w>,
    ) {
        self.has_run = true;
        self.prepare(world, terms, filter, false);
    }

    /// Whether there are no conditions to add, and nothing has changed since the plan was made.
    #[inline(always)]
    pub(super) fn has_valid_plan(
        &self,
        world: &World,
        version_of_terms: impl FnOnce() -> u64,
    ) -> bool {
        self.is_planned
            && self.types.len() + self.any.len() + self.groups.len() == 0
            && self.epoch == Some(world.entities.epoch())
            && self.version == Some(version_of_terms())
    }

    /// As [`open`](Self::open), if it [has a valid plan](Self::has_valid_plan).
    #[inline(always)]
    pub(super) fn reopen<'w>(&'w mut self, world: &World) -> Filter<'w> {
        let mut filter = Filter::new(world);
        (self.has_run, self.unplanned, self.opens) = (true, 0, self.opens + 1);
        filter.follow(&self.plan, self.version.filter(|_| self.tests_a_tag));
        *self.idle_runs.get_mut() = self.idle_runs.get_mut().saturating_add(1);
        filter.report_passes(&self.idle_runs);
        filter
    }

    /// As [`open`](Self::open), and compares the matches with those of the last such call, for
    /// [`diff`](Self::diff). With `watched`, it also finds the changed items, for
    /// [`report`](Self::report).
    pub(super) fn compare<'w>(
        &'w mut self,
        world: &'w World,
        terms: &Join<'_>,
        filter: &mut Filter<'w>,
        watched: Option<&WatchedStores<'_>>,
    ) {
        // If the query is also run, a plan saves the second search.
        let needs_plan = std::mem::take(&mut self.has_run);
        let (last, reporter) = self.prepare(world, terms, filter, needs_plan);
        last.look(world, filter.matches(&mut terms.copy()));
        if let Some(watched) = watched {
            reporter.look(world, watched, last);
        }
    }

    pub(super) fn diff(&self) -> Diff<'_> {
        self.last.diff()
    }

    pub(super) fn report(&self) -> Report<'_> {
        self.reporter.report(&self.last)
    }

    fn prepare<'w>(
        &'w mut self,
        world: &'w World,
        terms: &Join<'_>,
        filter: &mut Filter<'w>,
        needs_plan: bool,
    ) -> (&'w mut LastMatches, &'w mut Reporter) {
        let KeptState { types, any, groups, plan, epoch, version, tests_a_tag, last, .. } = self;
        // The epoch stays `None` until the end, so that nothing half done is trusted after a panic.
        let is_same_world = epoch.take() == Some(world.entities.epoch());
        let mut has_expired = !is_same_world;
        for (groups, _) in groups.iter_mut() {
            has_expired |= groups.has_changed(&world.groups, is_same_world);
        }
        for &(finder, is_wanted) in &*types {
            filter.add_type(finder.find(&world.stores), is_wanted);
        }
        any.iter().for_each(|(find, _)| filter.add_any(find(&world.stores)));
        if has_expired {
            plan.expire();
            *version = None;
        }
        let now = filter.version(terms);
        if version.replace(now) == Some(now) {
            self.unplanned = 0;
        } else {
            self.is_planned = false;
        }
        // If the matches change between every two runs, nothing that is kept would ever be used.
        self.stability =
            if has_expired { self.stability / 2 } else { (self.stability + 1).min(MAX_STABILITY) };
        let keeps_changing = !groups.is_empty() && self.stability < MAX_STABILITY / 2
            || !self.is_planned && self.unplanned > 0 && !plan.is_reusable();
        let idle_runs = self.idle_runs.get_mut();
        let is_plain = (keeps_changing || *idle_runs >= MOST_IDLE_RUNS) && !needs_plan;
        *idle_runs = idle_runs.saturating_add(1);
        for (groups, is_wanted) in groups {
            if !is_plain {
                groups.decode(&world.groups, world.column());
            }
            let groups: &'w KeptGroups = groups;
            match groups.members(world.column()) {
                Some(members) => filter.add_members(members, *is_wanted),
                None => filter.add_groups(world, world.groups.choose(groups.ids()), *is_wanted),
            }
        }
        if !self.is_planned {
            last.expire();
        }
        if is_plain && !self.is_planned {
            (*plan, self.unplanned) = (JoinPlan::default(), self.unplanned.saturating_sub(1));
        } else if !self.is_planned {
            let mut join = terms.copy();
            filter.complete(&mut join);
            plan.renew(&join);
            (self.is_planned, self.unplanned, *tests_a_tag) =
                (true, RUNS_WITHOUT_PLAN, join.may_change());
        }
        *epoch = Some(world.entities.epoch());
        if self.is_planned {
            filter.follow(plan, tests_a_tag.then_some(now));
        }
        filter.report_passes(&self.idle_runs);
        self.opens += 1;
        (last, &mut self.reporter)
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.types.capacity() * size_of::<(TypeFinder, bool)>()
            + self.any.capacity() * size_of::<AnyOf>()
            + self.groups.capacity() * size_of::<(KeptGroups, bool)>()
            + self.groups.iter().map(|(groups, _)| groups.heap_bytes()).sum::<usize>()
            + self.plan.heap_bytes()
            + self.emptiness.heap_bytes()
            + self.last.heap_bytes()
            + self.reporter.heap_bytes()
    }
}
