//! A system's view.

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;

use ecs_query::{Diff, Error, Kept, Report, Term};

use super::lazy::LazyQuery;
use super::query::QueryState;
use super::{Context, Filter, Param, Query, Setup};
use crate::access::{Claim, Declaration, Mode};

/// A [`Query`] over groups that the system chooses, such as the cells near a camera. It is an
/// [`ecs_query::View`], and each method costs what that one's does.
///
/// ```
/// use ecs_systems::{Res, View};
///
/// struct Camera(u32);
/// struct Mesh(u32);
///
/// fn draw(camera: Res<Camera>, mut near: View<&Mesh>) {
///     near.set_groups([camera.0, camera.0 + 1]);
///     near.query().for_each(|mesh| println!("{}", mesh.0));
/// }
///
/// ecs_systems::Schedule::new("frame").add(draw);
/// ```
///
/// The view belongs to the schedule, so no save or rollback restores its groups. Set them in every run.
pub struct View<'w, Q: Term, F: Filter = ()> {
    state: &'w mut QueryState<ecs_query::View<Q>>,
    context: Context<'w>,
    filter: PhantomData<fn() -> F>,
}

impl<Q: Term + 'static, F: Filter> Param for View<'_, Q, F> {
    type Item<'w> = View<'w, Q, F>;
    type State = QueryState<ecs_query::View<Q>>;
    const QUERIES: usize = 1;

    fn declare(declaration: &mut Declaration) {
        let footprint = F::add_to(Kept::<Q>::new()).footprint();
        let tested: Vec<_> = footprint.tests().collect();
        declaration.claim::<Self>(Claim::Query(footprint));
        // A report reads the changes of a type that it only tests.
        tested.into_iter().for_each(|of| declaration.uses.add_component(of, Mode::Reads));
    }

    fn new_state(setup: &mut Setup<'_>) -> Self::State {
        let view = ecs_query::View::from(F::add_to(Kept::new()));
        let footprint = view.footprint();
        QueryState::new(view, &footprint, setup)
    }

    #[inline(always)]
    fn fetch<'w>(
        state: &'w mut Self::State,
        context: Context<'w>,
    ) -> Result<Self::Item<'w>, Error> {
        Ok(View { context: state.narrow(context), state, filter: PhantomData })
    }
}

impl<Q: Term, F: Filter> View<'_, Q, F> {
    /// Makes this a view of exactly these groups. It has none at first.
    pub fn set_groups(&mut self, groups: impl IntoIterator<Item: Borrow<u32>>) {
        self.state.kept.set_groups(groups);
    }

    /// The view's groups, ascending.
    pub fn groups(&self) -> &[u32] {
        self.state.kept.groups()
    }

    /// The matches in those groups.
    ///
    /// # Panics
    /// If a borrow of one of its types was leaked, or it writes a link.
    #[inline]
    #[track_caller]
    pub fn query(&mut self) -> Query<'_, Q, F> {
        let QueryState { kept, declared, .. } = &mut *self.state;
        let open = match self.context.split {
            Some(split) => split.open_view(kept).unwrap_or_else(|error| panic!("{error}")),
            None => kept.on(self.context.world),
        };
        Query::new(LazyQuery::opened(open), declared)
    }

    /// The entities that have entered and left the view since the last call.
    ///
    /// # Panics
    /// If it writes a link.
    #[track_caller]
    pub fn diff(&mut self) -> Diff<'_> {
        self.state.kept.diff(self.context.world)
    }

    /// As [`diff`](Self::diff), and also lists the matches whose items have changed.
    ///
    /// # Panics
    /// As for [`query`](Self::query), or if the view shares a type with a query that writes it.
    #[track_caller]
    pub fn report(&mut self) -> Report<'_> {
        self.state.kept.report(self.context.world)
    }
}

impl<Q: Term, F: Filter> fmt::Debug for View<'_, Q, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.state.kept.fmt(f)
    }
}
