//! A kept query over a set of groups that changes as a camera moves.

use std::borrow::Borrow;
use std::fmt;

use super::state::KeptState;
use super::{Diff, Kept, Report};
use crate::error::Error;
use crate::query::{Footprint, Query, Term, TypeList};
use crate::types::{Component, DynType};
use crate::world::World;

/// A [`Kept`] query over a changing set of groups: what one camera, player or listener sees.
///
/// While its groups change from run to run, a view costs as much as [`Query::in_groups`]. Once they
/// stay unchanged, it keeps its matches. Its memory grows with the matches and not with the world,
/// so many players can each have a view. It takes up to about 16 bytes for a scattered member and 8
/// for each component, or 1 byte for adjacent members.
///
/// ```
/// use ecs_query::{View, World};
///
/// let mut world = World::new();
/// let [oak, deer, rock] = [(1, "oak"), (2, "deer"), (3, "rock")]
///     .map(|(cell, name)| world.spawn_in(cell, (name,)));
///
/// let mut view = View::<&&str>::new();
/// view.set_groups([1, 2]);
/// assert!(view.on(&world).iter().eq(&["oak", "deer"]));
/// assert_eq!(view.diff(&world).entered(), [oak, deer]);
///
/// view.set_groups([2, 3]);
/// world.move_to_group(deer, 2, 7)?;
/// let diff = view.diff(&world);
/// assert_eq!((diff.entered(), diff.left()), (&[rock][..], &[oak, deer][..]));
/// # Ok::<(), ecs_query::Error>(())
/// ```
pub struct View<Q: Term>(pub(in crate::query) Kept<Q>);

impl<Q: Term> View<Q> {
    /// A view of no group, which matches nothing. O(1).
    pub fn new() -> Self {
        View(Kept::of(KeptState::for_view()))
    }

    /// Makes this a view of exactly these groups. Unknown and repeated groups are fine. It costs
    /// only a sort of the groups, so it can be called every frame, whether or not they have
    /// changed.
    pub fn set_groups(&mut self, groups: impl IntoIterator<Item: Borrow<u32>>) {
        self.0.kept.choose(groups.into_iter().map(|id| *id.borrow()));
    }

    /// The view's groups, ascending. O(1).
    pub fn groups(&self) -> &[u32] {
        self.0.kept.chosen()
    }

    /// Brings the matches up to date with `world`, and opens them as an ordinary [`Query`].
    ///
    /// If any group in the world has changed, this costs a lookup for each of the view's groups. If
    /// one of those has changed, or any entity has come or gone, it costs as much as
    /// [`Query::in_groups`]. Otherwise it costs as much as [`Kept::on`].
    ///
    /// # Panics
    /// Where [`try_on`](Self::try_on) fails.
    #[inline]
    #[track_caller]
    pub fn on<'w>(&'w mut self, world: &'w World) -> Query<'w, Q> {
        self.0.on(world)
    }

    /// As [`on`](Self::on), without the panic.
    ///
    /// # Errors
    /// [`Error::Aliased`] or [`Error::Borrowed`].
    #[inline]
    #[track_caller]
    pub fn try_on<'w>(&'w mut self, world: &'w World) -> Result<Query<'w, Q>, Error> {
        self.0.try_on(world)
    }

    /// The entities that have entered and left the view since the last call, at the cost of
    /// [`Kept::diff`].
    ///
    /// # Panics
    /// As for [`Kept::diff`].
    #[track_caller]
    pub fn diff(&mut self, world: &World) -> Diff<'_> {
        self.0.diff(world)
    }

    /// The entities that have entered and left the view, and which of the others have changed, at
    /// the cost of [`Kept::report`].
    ///
    /// # Panics
    /// Where [`try_on`](Self::try_on) fails.
    #[track_caller]
    pub fn report(&mut self, world: &World) -> Report<'_> {
        self.0.report(world)
    }

    /// As [`Kept::footprint`].
    pub fn footprint(&self) -> Footprint {
        self.0.footprint()
    }

    /// The bytes that it has allocated, at the cost of [`Kept::heap_bytes`].
    pub fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }
}

/// # Filters
///
/// These are the filters of [`Kept`], at the same costs. They stay when
/// [`set_groups`](Self::set_groups) is called.
impl<Q: Term> View<Q> {
    /// Keeps the entities that have the tag or component `T`.
    #[must_use]
    pub fn with<T: Component>(self) -> Self {
        View(self.0.with::<T>())
    }

    /// Keeps the entities that lack the tag or component `T`.
    #[must_use]
    pub fn without<T: Component>(self) -> Self {
        View(self.0.without::<T>())
    }

    /// As [`with`](Self::with), for a type that is named at run time.
    #[must_use]
    pub fn with_dyn(self, of: DynType) -> Self {
        View(self.0.with_dyn(of))
    }

    /// As [`without`](Self::without), for a type that is named at run time.
    #[must_use]
    pub fn without_dyn(self, of: DynType) -> Self {
        View(self.0.without_dyn(of))
    }

    /// Keeps the entities that have at least one of the types in the tuple `L`.
    #[must_use]
    pub fn with_any<L: TypeList>(self) -> Self {
        View(self.0.with_any::<L>())
    }

    /// Keeps the entities that are **also** in one of these groups. To choose the groups that the
    /// view shows, use [`set_groups`](Self::set_groups).
    ///
    /// ```
    /// use ecs_query::{Eid, View, World};
    ///
    /// let mut world = World::new();
    /// let [friend, _foe] = [(); 2].map(|()| world.spawn_in(7, ()));
    /// world.add_to_group(friend, 100)?;
    /// let mut friends = View::<Eid>::new().in_groups([100]);
    /// friends.set_groups([7]);
    /// assert_eq!(friends.on(&world).single(), Ok(friend));
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    #[must_use]
    pub fn in_groups(self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        View(self.0.in_groups(groups))
    }

    /// Keeps the entities that are in none of these groups.
    #[must_use]
    pub fn not_in_groups(self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        View(self.0.not_in_groups(groups))
    }
}

/// A view of no group, with the filters of the kept query. O(filters).
impl<Q: Term> From<Kept<Q>> for View<Q> {
    fn from(mut kept: Kept<Q>) -> Self {
        kept.kept.make_view();
        View(kept)
    }
}

impl<Q: Term> Default for View<Q> {
    fn default() -> Self {
        View::new()
    }
}

impl<Q: Term> fmt::Debug for View<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "View<{}>{:?}", std::any::type_name::<Q>(), self.groups())
    }
}
