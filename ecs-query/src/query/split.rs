//! Opening several queries that write one type, on entities that differ.

use std::borrow::Borrow;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use atomic_refcell::AtomicRef;

use super::term::{WorldAccess, is_among};
use super::{Footprint, Kept, Query, Term, View};
use crate::error::Error;
use crate::store::SplitBorrow;
use crate::types::DynType;
use crate::world::World;

/// A borrow of some types for writing, which kept queries share if their filters
/// [exclude each other](Footprint::is_disjoint_from). [`World::split`] makes it.
///
/// ```
/// use ecs_query::{DynType, Kept, World};
///
/// struct Player;
///
/// let mut world = World::new();
/// world.spawn((10.0f32, Player));
/// let wolf = world.spawn((0.0f32,));
/// let mut players = Kept::<&f32>::new().with::<Player>();
/// let mut wolves = Kept::<&mut f32>::new().without::<Player>();
///
/// let split = world.split([DynType::of::<f32>()])?;
/// let (mut players, mut wolves) = (split.open(&mut players)?, split.open(&mut wolves)?);
/// let prey = players.single()?;
/// wolves.for_each(|x| *x += (prey - *x).signum());
/// assert_eq!(wolves.get(wolf), Some(&mut 1.0));
/// # Ok::<(), ecs_query::Error>(())
/// ```
///
/// Such a query borrows its other types as usual. It also borrows the tags that it requires or
/// excludes, for reading, so that no entity can pass from one query to the other. It cannot reach a
/// split type through [`Others`](crate::Others), or as a parent's value.
pub struct Split<'w> {
    world: &'w World,
    borrows: Vec<SplitBorrow<'w>>,
    /// Each query that was opened, by the address of its `Kept`.
    opened: Mutex<Vec<(usize, Footprint)>>,
}

impl World {
    /// Borrows these types for writing, to share them out among queries. O(types²).
    ///
    /// # Errors
    /// [`Error::Borrowed`].
    pub fn split(
        &self,
        types: impl IntoIterator<Item: Borrow<DynType>>,
    ) -> Result<Split<'_>, Error> {
        let mut borrows = Vec::new();
        for of in types {
            let store = self.stores.store_for(of.borrow().descriptor());
            if !is_among(store, &borrows) {
                borrows.push(store.borrow_split()?);
            }
        }
        Ok(Split { world: self, borrows, opened: Mutex::default() })
    }
}

impl Split<'_> {
    /// As [`Kept::try_on`]. It also compares the query with each that was opened through this split.
    ///
    /// # Errors
    /// As for [`Kept::try_on`]. It is also [`Error::Borrowed`] if the query conflicts with an earlier
    /// one and is not disjoint from it, even if that one has been dropped.
    #[track_caller]
    pub fn open<'s, Q: Term>(&'s self, kept: &'s mut Kept<Q>) -> Result<Query<'s, Q>, Error> {
        let tags = self.admit(std::ptr::from_ref(kept).addr(), kept.footprint())?;
        let mut query = kept.open(Query::try_open(WorldAccess::split(self.world, &self.borrows))?);
        query.filter.fix_tags(tags);
        Ok(query)
    }

    /// As [`open`](Self::open), for a view. Groups do not make queries disjoint.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    #[track_caller]
    pub fn open_view<'s, Q: Term>(&'s self, view: &'s mut View<Q>) -> Result<Query<'s, Q>, Error> {
        self.open(&mut view.0)
    }

    /// Checks a query against the earlier ones, and returns the borrows that keep its tags fixed.
    fn admit(&self, kept: usize, mut new: Footprint) -> Result<Vec<AtomicRef<'_, ()>>, Error> {
        let (stores, mut guards, mut loose) = (&self.world.stores, Vec::new(), Vec::new());
        for (tag, _) in new.firm_conditions().filter(|(of, _)| of.is_tag()) {
            match stores.store_for(tag) {
                store if store.is_change_tag() || is_among(store, &self.borrows) => {
                    loose.push(tag.key())
                }
                store => guards.push(store.borrow()?),
            }
        }
        loose.into_iter().for_each(|key| new.doubt(key));

        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        // A query borrows its `Kept`, so an earlier one at this address is no longer in use.
        opened.retain(|earlier| earlier.0 != kept);
        for (_, earlier) in opened.iter().filter(|earlier| !new.is_disjoint_from(&earlier.1)) {
            let mut contested = new.contested(earlier);
            if let Some(of) = contested.find(|of| is_among(stores.store_for(of), &self.borrows)) {
                return Err(Error::Borrowed(of.name()));
            }
        }
        opened.push((kept, new));
        Ok(guards)
    }
}

impl fmt::Debug for Split<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Split").field("types", &self.borrows.len()).finish_non_exhaustive()
    }
}
