//! Opening a query.

use super::term::WorldAccess;
use super::{Query, Term};
use crate::error::Error;
use crate::world::World;

/// # Queries
///
/// [`Query`] has the filters and the ways to run a query. A query that runs every frame can be
/// [`Kept`](crate::Kept). To spawn or remove inside a loop, record the changes in
/// [`Commands`](crate::Commands).
///
/// ```
/// struct Position(f32);
/// struct Velocity(f32);
/// struct Frozen;
///
/// let mut world = ecs_query::World::new();
/// world.spawn((Position(0.0), Velocity(2.0)));
/// world.spawn((Position(0.0), Velocity(2.0), Frozen));
///
/// for (p, v) in &mut world.query::<(&mut Position, &Velocity)>().without::<Frozen>() {
///     p.0 += v.0;
/// }
/// assert!(world.query::<&Position>().iter().map(|p| p.0).eq([2.0, 0.0]));
/// ```
impl World {
    /// Opens a query. O(terms).
    ///
    /// # Panics
    /// Where [`try_query`](Self::try_query) fails.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn query<Q: Term>(&self) -> Query<'_, Q> {
        Query::open(WorldAccess::shared(self))
    }

    /// As [`query`](Self::query), for a caller that has the world to itself. It need not count
    /// borrows, which saves about 5 ns for each term. That shows in a pass over a few hundred
    /// entities or fewer.
    ///
    /// # Panics
    /// On [`Error::Aliased`] or [`Error::ReadOnly`]. For a [`Mut`](crate::Mut) term, also if an
    /// earlier borrow of its type was leaked.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn query_mut<Q: Term>(&mut self) -> Query<'_, Q> {
        Query::open(WorldAccess::exclusive(self))
    }

    /// As [`query`](Self::query), without the panic.
    ///
    /// # Errors
    /// [`Error::Aliased`], [`Error::Borrowed`] or [`Error::ReadOnly`].
    #[inline]
    #[track_caller]
    pub fn try_query<Q: Term>(&self) -> Result<Query<'_, Q>, Error> {
        Query::try_open(WorldAccess::shared(self))
    }
}
