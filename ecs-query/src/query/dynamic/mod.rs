//! Queries that are built at run time.
//!
//! - `pattern.rs`: the list of terms, and `accessor.rs`: checked handles for their values.
//! - `bound.rs`: a pattern with the borrowed stores of one world.
//! - `joined.rs`: the loops, which [`DynQuery`] wraps.
//! - `row.rs`: what a loop gets for one match, or for a run of matches.

mod accessor;
mod bound;
mod joined;
mod pattern;
mod row;

use std::borrow::Borrow;
use std::fmt;

use ecs_core::raw::ones;
use ecs_eid::Eid;

pub use accessor::{Accessor, FieldOf, SliceAccessor, ValueOf};
pub use joined::Joined;
pub use pattern::{Access, Pattern};
pub(crate) use pattern::{MOST_TERMS, PatternBuilder};
pub use row::{Row, Rows};

use super::{Query, indexes_of};
use crate::error::{Error, or_panic};
use crate::types::DynType;
use crate::world::World;

/// The entities that match a [`Pattern`]. Like a [`Query`], it holds its borrows until it is
/// dropped, visits entities in eid order, and marks what it writes as changed. Each method costs as
/// much as the same method of a `Query`.
///
/// **Give a loop a `move` closure.** The accessors then stay in registers, which makes the loop
/// several times as fast.
///
/// ```
/// use ecs_query::{Bundle, Definition, Registry, Scalar, World};
///
/// let mut registry = Registry::new();
/// let vector = || Definition::record([("x", Scalar::F32), ("y", Scalar::F32)]);
/// let (position, velocity) = (registry.define("position", vector())?, registry.define("velocity", vector())?);
/// let mut world = World::new();
/// let ball = world.spawn(position.zeroed()?.and(velocity.value([1f32, 2.0])?));
///
/// let moving = registry.pattern("position:update velocity:in")?;
/// let (x, speed) = (moving.field::<f32>("position.x")?, moving.field::<f32>("velocity.x")?);
/// world.query_dyn(&moving).for_each(move |row| row[x] += row[speed]);
///
/// let (places, speeds) = (moving.scalars::<f32>("position")?, moving.scalars::<f32>("velocity")?);
/// world.query_dyn(&moving).for_each_run(move |rows| {
///     rows.slice_mut(places).iter_mut().zip(rows.slice(speeds)).for_each(|(p, v)| *p += v);
/// });
/// assert_eq!(world.get_dyn(ball, position).unwrap().downcast(), Some(&[2f32, 2.0]));
/// # Ok::<(), ecs_query::DynError>(())
/// ```
#[must_use = "a query does nothing until it is run"]
pub struct DynQuery<'w>(pub(super) Joined<'w, ()>);

/// # Queries that are made at run time
///
/// ```
/// use ecs_query::{Registry, World};
///
/// let (mut world, mut registry) = (World::new(), Registry::new());
/// registry.named::<u32>("gold").named::<char>("mark");
/// let [chest, _marked] = [world.spawn((50u32,)), world.spawn((9u32, 'x'))];
/// assert_eq!(world.query_dyn(&registry.pattern("gold mark:absent")?).eids(), [chest]);
/// # Ok::<(), ecs_query::DynError>(())
/// ```
impl World {
    /// Opens a query of a pattern. Costs a hash lookup for each term.
    ///
    /// # Panics
    /// Where [`try_query_dyn`](Self::try_query_dyn) fails.
    #[track_caller]
    pub fn query_dyn<'w>(&'w self, pattern: &'w Pattern) -> DynQuery<'w> {
        or_panic(self.try_query_dyn(pattern))
    }

    /// As [`query_dyn`](Self::query_dyn), without the panic.
    ///
    /// # Errors
    /// [`Error::Borrowed`] or [`Error::ReadOnly`].
    pub fn try_query_dyn<'w>(&'w self, pattern: &'w Pattern) -> Result<DynQuery<'w>, Error> {
        self.try_query::<()>()?.try_join(pattern).map(DynQuery)
    }
}

impl<'w> DynQuery<'w> {
    /// Calls `visit` on each match.
    #[inline]
    pub fn for_each(&mut self, mut visit: impl FnMut(&mut Row<'_>)) {
        self.0.for_each(
            #[inline(always)]
            move |(), row| visit(row),
        );
    }

    /// Calls `visit` on each match until it fails. All matches are marked as changed even so.
    ///
    /// # Errors
    /// The first error that `visit` returns.
    #[inline]
    pub fn try_for_each<E>(
        &mut self,
        mut visit: impl FnMut(&mut Row<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.0.try_for_each(
            #[inline(always)]
            move |(), row| visit(row),
        )
    }

    /// Calls `visit` on runs of matches whose values are adjacent in memory. Where runs begin and
    /// end depends on the world's history.
    #[inline]
    pub fn for_each_run(&mut self, mut visit: impl FnMut(&mut Rows<'_>)) {
        self.0.for_each_run(
            #[inline(always)]
            move |(), rows| visit(rows),
        );
    }

    /// As [`Query::par_for_each`]. It needs the `rayon` feature.
    #[cfg(feature = "rayon")]
    #[inline]
    pub fn par_for_each(&mut self, visit: impl Fn(&mut Row<'_>) + Sync) {
        self.0.par_for_each(move |(), row| visit(row));
    }

    /// The row of one entity, if it exists and matches.
    pub fn get(&mut self, eid: Eid) -> Option<Row<'_>> {
        self.0.get(eid).map(|((), row)| row)
    }

    /// The match with the lowest eid.
    pub fn first(&mut self) -> Option<Row<'_>> {
        let [first, _] = self.0.with_matches(|matches| matches.first_two());
        self.get(self.0.query.world.column().eid_at(first?))
    }

    /// How many entities match.
    pub fn count(&self) -> usize {
        self.0.count()
    }

    /// The eids of the matches. It reads no values, and marks nothing as changed.
    pub fn eids(&self) -> Vec<Eid> {
        let (world, mut eids) = (self.0.query.world, Vec::new());
        let mut add = |at: usize, bits| {
            let indexes = ones(bits).map(|bit| at as u32 * 64 + bit);
            eids.extend(indexes.map(|index| world.column().eid_at(index)));
        };
        self.0.with_matches(|matches| matches.for_each_word(0..world.top(), &mut add));
        eids
    }

    /// As [`Query::set_tag`].
    ///
    /// # Errors
    /// [`Error::NotATag`], or [`Error::Borrowed`], also if this query reads or writes the tag.
    pub fn set_tag(&self, tag: DynType) -> Result<(), Error> {
        self.write_tag(tag, true)
    }

    /// As [`Query::add_tag`].
    ///
    /// # Errors
    /// As for [`set_tag`](Self::set_tag).
    pub fn add_tag(&self, tag: DynType) -> Result<(), Error> {
        self.write_tag(tag, false)
    }

    fn write_tag(&self, tag: DynType, replace: bool) -> Result<(), Error> {
        let world = self.0.query.world;
        let _guard = world.stores.store_for(tag.descriptor()).borrow_mut()?;
        let writer = world.stores.tag_writer_dyn(tag, world.top())?;
        writer.insert_all(&self.0.with_matches(|matches| indexes_of(world, matches)), replace);
        Ok(())
    }

    /// As [`Query::in_groups`].
    pub fn in_groups(self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        self.filtered(|query| query.in_groups(groups))
    }

    /// As [`Query::not_in_groups`].
    pub fn not_in_groups(self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        self.filtered(|query| query.not_in_groups(groups))
    }

    /// As [`Query::among`].
    pub fn among(self, eids: impl IntoIterator<Item: Borrow<Eid>>) -> Self {
        self.filtered(|query| query.among(eids))
    }

    fn filtered(mut self, add: impl FnOnce(Query<'w, ()>) -> Query<'w, ()>) -> Self {
        self.0.query = add(self.0.query);
        self
    }
}

impl fmt::Debug for DynQuery<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DynQuery").finish_non_exhaustive()
    }
}
