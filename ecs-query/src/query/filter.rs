//! The conditions that are added to a query after it is opened.

use std::borrow::Borrow;

use smallvec::SmallVec;

use super::{Join, Query, Term};
use crate::Component;
use crate::scratch::Scratch;
use crate::sealed::Sealed;
use crate::store::{Source, Store, Stores};

/// Each condition has a flag: `true` to require it, and `false` to exclude it.
#[derive(Debug, Default)]
pub(super) struct Filter<'w> {
    types: SmallVec<[(&'w Store, bool); 3]>,
    any: Vec<Vec<&'w Store>>,
    groups: Vec<(Scratch<'w>, bool)>,
    is_active: bool,
}

impl Filter<'_> {
    #[inline(always)]
    fn for_each<'a>(&'a self, mut visit: impl FnMut(Source<'a>, bool)) {
        self.types.iter().for_each(|(store, wanted)| visit(store.source(), *wanted));
        self.groups.iter().for_each(|(members, wanted)| visit(Source::Tag(members), *wanted));
    }

    #[inline(always)]
    pub(super) fn passes(&self, index: u32) -> bool {
        !self.is_active || self.test(index)
    }

    fn test(&self, index: u32) -> bool {
        let mut passes = true;
        self.for_each(|set, wanted| passes &= set.contains(index) == wanted);
        passes && self.any.iter().all(|any| any.iter().any(|store| store.source().contains(index)))
    }

    pub(super) fn add_to<'a>(&'a self, join: &mut Join<'a>) {
        self.for_each(
            |set, wanted| if wanted { join.require(set, false) } else { join.exclude(set) },
        );
        for any in &self.any {
            join.require_any(any.iter().map(|store| store.source()).collect());
        }
    }
}

/// A tuple of up to 12 component types, for [`Query::with_any`]. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of component types",
    note = "write the types as `(A, B)`, without `&`"
)]
pub trait TypeList: Sealed {
    #[doc(hidden)]
    fn stores(stores: &Stores) -> Vec<&Store>;
}

macro_rules! tuple {
    ($($name:ident $at:tt),*) => {
        impl<$($name: Component),*> TypeList for ($($name,)*) {
            #[allow(unused_variables, reason = "the empty tuple")]
            fn stores(stores: &Stores) -> Vec<&Store> {
                vec![$(stores.get::<$name>()),*]
            }
        }
    };
}

for_tuples!(tuple);

/// # Filters
///
/// A match passes all of them. They borrow nothing, and keep the query's type.
impl<Q: Term> Query<'_, Q> {
    /// Keeps the entities that have the tag or component `T`. O(1).
    #[inline(always)]
    pub fn with<T: Component>(self) -> Self {
        self.by_type::<T>(true)
    }

    /// Keeps the entities that lack the tag or component `T`. O(1).
    #[inline(always)]
    pub fn without<T: Component>(self) -> Self {
        self.by_type::<T>(false)
    }

    /// Keeps the entities that have at least one of the types in the tuple `L`. O(types).
    pub fn with_any<L: TypeList>(mut self) -> Self {
        self.filter.any.push(L::stores(&self.world.stores));
        self.filter.is_active = true;
        self
    }

    /// Keeps the members of any of these groups. Calling it twice gives an intersection. Costs in
    /// proportion to the members.
    #[inline]
    pub fn in_groups(self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        self.by_groups(groups, true)
    }

    /// Keeps the entities that are in none of these groups. Costs in proportion to the members.
    pub fn not_in_groups(self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        self.by_groups(groups, false)
    }

    #[inline(always)]
    fn by_type<T: Component>(mut self, wanted: bool) -> Self {
        self.filter.types.push((self.world.stores.get::<T>(), wanted));
        self.filter.is_active = true;
        self
    }

    #[inline(always)]
    fn by_groups(mut self, groups: impl IntoIterator<Item: Borrow<u32>>, wanted: bool) -> Self {
        let mut members = self.world.spares.lend();
        self.world.select(groups, &mut members);
        self.filter.groups.push((members, wanted));
        self.filter.is_active = true;
        self
    }
}
