//! A system's query.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::marker::PhantomData;

use ecs_query::{Eid, Error, Footprint, Iter, Kept, ReadTerm, RunTerm, Term};

use super::lazy::LazyQuery;
use super::others::Declared;
use super::{Context, Filter, Param, Setup};
use crate::access::{Claim, Declaration, borrows_any};

/// The entities that match the [`Term`] `Q` and the [`Filter`] `F`, from a [`Kept`] query. Each method
/// does what that of [`ecs_query::Query`] does, at the same cost. Those that could touch a type which
/// the system has not declared are left out. A query that is not used in a run costs nothing.
///
/// ```
/// use ecs_systems::{Query, With, Without};
///
/// struct Position(f32);
/// struct Player;
///
/// // Both write `Position`, which is fine since no entity matches both.
/// fn follow(mut players: Query<&mut Position, With<Player>>, mut pets: Query<&mut Position, Without<Player>>) {
///     let Ok(player) = players.single() else { return };
///     player.0 += 1.0;
///     pets.for_each(|pet| pet.0 += (player.0 - pet.0) / 2.0);
/// }
///
/// ecs_systems::Schedule::new("frame").add(follow);
/// ```
pub struct Query<'w, Q: Term, F: Filter = ()> {
    pub(super) lazy: LazyQuery<'w, Q>,
    pub(super) declared: &'w Declared,
    pub(super) filter: PhantomData<fn() -> F>,
}

/// What is kept for a [`Query`] or a [`View`](crate::View), whose kept query is a `K`.
#[derive(Debug)]
pub struct QueryState<K> {
    pub(super) kept: K,
    pub(super) declared: Declared,
    /// Whether it shares a type with another query of the system.
    is_split: bool,
}

impl<K> QueryState<K> {
    pub(super) fn new(kept: K, footprint: &Footprint, setup: &Setup<'_>) -> Self {
        let (declared, is_split) = (Declared::new(footprint), borrows_any(footprint, setup.split));
        QueryState { kept, declared, is_split }
    }

    /// The context without its split, unless this query needs that.
    #[inline(always)]
    pub(super) fn narrow<'w>(&self, context: Context<'w>) -> Context<'w> {
        Context { split: context.split.filter(|_| self.is_split), ..context }
    }
}

impl<Q: Term + 'static, F: Filter> Param for Query<'_, Q, F> {
    type Item<'w> = Query<'w, Q, F>;
    type State = QueryState<Kept<Q>>;
    const QUERIES: usize = 1;

    fn declare(declaration: &mut Declaration) {
        declaration.claim::<Self>(Claim::Query(F::add_to(Kept::<Q>::new()).footprint()));
    }

    fn new_state(setup: &mut Setup<'_>) -> Self::State {
        let kept = F::add_to(Kept::new());
        let footprint = kept.footprint();
        QueryState::new(kept, &footprint, setup)
    }

    #[inline(always)]
    fn fetch<'w>(
        state: &'w mut Self::State,
        context: Context<'w>,
    ) -> Result<Self::Item<'w>, Error> {
        let context = state.narrow(context);
        Ok(Query::new(LazyQuery::closed(&mut state.kept, context), &state.declared))
    }
}

impl<'w, Q: Term, F: Filter> Query<'w, Q, F> {
    #[inline(always)]
    pub(super) fn new(lazy: LazyQuery<'w, Q>, declared: &'w Declared) -> Self {
        Query { lazy, declared, filter: PhantomData }
    }

    /// Calls `visit` on each match, in eid order. It is the fastest way to run a query.
    #[inline(always)]
    pub fn for_each(&mut self, visit: impl FnMut(Q::Item<'_>)) {
        _ = self.lazy.pass(
            visit,
            #[inline(always)]
            |open, visit| open.for_each(visit),
        );
    }

    /// Calls `visit` on each match, taking together those that have the same optional components.
    #[inline]
    pub fn for_each_unordered(&mut self, visit: impl FnMut(Q::Item<'_>)) {
        _ = self.lazy.pass(visit, |open, visit| open.for_each_unordered(visit));
    }

    /// Calls `visit` on runs of matches, as slices. Where runs end depends on the world's history, so let no
    /// result depend on that.
    #[inline]
    pub fn for_each_run(&mut self, visit: impl FnMut(Q::Run<'_>))
    where
        Q: RunTerm,
    {
        _ = self.lazy.pass(visit, |open, visit| open.for_each_run(visit));
    }

    /// Calls `visit` once for each pair of matches.
    pub fn for_each_pair(&mut self, visit: impl FnMut(Q::Item<'_>, Q::Item<'_>)) {
        _ = self.lazy.pass(visit, |open, visit| open.for_each_pair(visit));
    }

    /// Folds the matches into one value.
    #[inline]
    pub fn fold<A>(&mut self, init: A, visit: impl FnMut(A, Q::Item<'_>) -> A) -> A {
        self.lazy.pass(init, |open, init| open.fold(init, visit)).unwrap_or_else(|init| init)
    }

    /// The matches as an iterator. `for item in &mut query` does the same.
    #[inline]
    pub fn iter(&mut self) -> Iter<'_, 'w, Q> {
        if self.lazy.is_known_empty() { Iter::default() } else { self.lazy.open().iter() }
    }

    /// The matches, by ascending key.
    pub fn sorted_by_key<'q, K: Ord>(
        &'q mut self,
        key: impl FnMut(&Q::Item<'q>) -> K,
    ) -> std::vec::IntoIter<Q::Item<'q>> {
        self.lazy.open().sorted_by_key(key)
    }

    /// The matches, ascending by `compare`.
    ///
    /// # Panics
    /// It may panic if `compare` is not a total order.
    pub fn sorted_by<'q>(
        &'q mut self,
        compare: impl FnMut(&Q::Item<'q>, &Q::Item<'q>) -> Ordering,
    ) -> std::vec::IntoIter<Q::Item<'q>> {
        self.lazy.open().sorted_by(compare)
    }

    /// The item of one entity, if it exists and matches.
    #[inline]
    pub fn get(&mut self, eid: Eid) -> Option<Q::Item<'_>> {
        self.lazy.open().get(eid)
    }

    /// The items of several entities at once.
    ///
    /// # Errors
    /// [`Error::NoEntity`], [`Error::Unmatched`], or [`Error::SameEntity`] if an eid repeats.
    #[inline]
    pub fn get_disjoint<const N: usize>(
        &mut self,
        eids: [Eid; N],
    ) -> Result<[Q::Item<'_>; N], Error> {
        self.lazy.open().get_disjoint(eids)
    }

    /// The match with the lowest eid.
    pub fn first(&mut self) -> Option<Q::Item<'_>> {
        if self.lazy.is_known_empty() { None } else { self.lazy.open().first() }
    }

    /// The only match.
    ///
    /// # Errors
    /// [`Error::NoMatch`] or [`Error::SeveralMatches`].
    pub fn single(&mut self) -> Result<Q::Item<'_>, Error> {
        if self.lazy.is_known_empty() { Err(Error::NoMatch) } else { self.lazy.open().single() }
    }

    /// How many entities match.
    pub fn count(&self) -> usize {
        self.lazy.open_shared().count()
    }

    /// Keeps the members of any of these groups, for this run.
    #[must_use]
    pub fn in_groups(self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        Query { lazy: self.lazy.narrowed(|open| open.in_groups(groups)), ..self }
    }

    /// Keeps the entities that are in none of these groups, for this run.
    #[must_use]
    pub fn not_in_groups(self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        Query { lazy: self.lazy.narrowed(|open| open.not_in_groups(groups)), ..self }
    }

    /// Keeps only these entities, such as those that a [`Watcher`](crate::Watcher) saw, for this run.
    #[must_use]
    pub fn among(self, eids: impl IntoIterator<Item: Borrow<Eid>>) -> Self {
        Query { lazy: self.lazy.narrowed(|open| open.among(eids)), ..self }
    }
}

impl<'w, Q: ReadTerm, F: Filter> Query<'w, Q, F> {
    /// As [`get`](Self::get), through `&self`.
    #[inline]
    pub fn read(&self, eid: Eid) -> Option<Q::Item<'_>> {
        self.lazy.open_shared().read(eid)
    }

    /// As [`iter`](Self::iter), through `&self`. `for item in &query` does the same.
    #[inline]
    pub fn read_all(&self) -> Iter<'_, 'w, Q> {
        self.lazy.open_shared().read_all()
    }
}

impl<'q, 'w, Q: Term, F: Filter> IntoIterator for &'q mut Query<'w, Q, F> {
    type Item = Q::Item<'q>;
    type IntoIter = Iter<'q, 'w, Q>;

    #[inline]
    fn into_iter(self) -> Iter<'q, 'w, Q> {
        self.iter()
    }
}

impl<'q, 'w, Q: ReadTerm, F: Filter> IntoIterator for &'q Query<'w, Q, F> {
    type Item = Q::Item<'q>;
    type IntoIter = Iter<'q, 'w, Q>;

    #[inline]
    fn into_iter(self) -> Iter<'q, 'w, Q> {
        self.read_all()
    }
}

impl<Q: Term, F: Filter> fmt::Debug for Query<'_, Q, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(std::any::type_name::<Self>())
    }
}
