//! The conditions that are added to a query after it is opened.

use std::borrow::Borrow;

use ecs_core::raw::{Join, Probe, Set};
use smallvec::SmallVec;

use super::selection::{Selection, is_large};
use super::{Query, Term};
use crate::Component;
use crate::scratch::Scratch;
use crate::sealed::Sealed;
use crate::store::{Store, Stores};

/// A flag beside a condition is `true` to require it, and `false` to exclude it.
#[derive(Default)]
pub(super) struct Filter<'w> {
    types: SmallVec<[(&'w Store, bool); 3]>,
    any: Vec<Vec<&'w Store>>,
    /// The members of small groups.
    groups: Vec<(Scratch<'w>, bool)>,
    selections: Vec<Selection<'w>>,
    is_active: bool,
}

impl Filter<'_> {
    #[inline]
    fn for_each<'a>(&'a self, mut visit: impl FnMut(Set<'a>, bool)) {
        self.types.iter().for_each(|(store, wanted)| visit(store.set(), *wanted));
        self.groups.iter().for_each(|(members, wanted)| visit(Set::Bits(members), *wanted));
    }

    #[inline]
    pub(super) fn passes(&self, index: u32) -> bool {
        !self.is_active || self.test(index)
    }

    fn test(&self, index: u32) -> bool {
        let mut passes = true;
        self.for_each(|set, wanted| passes &= set.contains(index) == wanted);
        passes
            && self.any.iter().all(|any| any.iter().any(|store| store.set().contains(index)))
            && self.selections.iter().all(|selection| selection.passes(index))
    }

    /// Whether it tests an `Added` or `Changed` tag.
    pub(super) fn tests_a_mark(&self) -> bool {
        let types = self.types.iter().map(|(store, _)| store);
        types.chain(self.any.iter().flatten()).any(|store| store.is_mark())
    }

    /// Completes a join that has the sets of the query's terms.
    pub(super) fn complete<'a>(&'a self, join: &mut Join<'a>) {
        self.for_each(|set, wanted| if wanted { join.require(set) } else { join.exclude(set) });
        for any in &self.any {
            join.require_any(any.iter().map(|store| store.set()).collect());
        }
        join.choose_lead();
        self.selections.iter().for_each(|selection| selection.add_to(join));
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
}

macro_rules! tuple {
    ($($name:ident $at:tt),*) => {
        impl<$($name: Component),*> TypeList for ($($name,)*) {
            #[allow(unused_variables, reason = "the empty tuple")]
            fn stores(stores: &Stores) -> Vec<&Store> {
                $(stores.check_spelling::<$name>("T");)*
                vec![$(stores.find_or_make::<$name>().store()),*]
            }
        }
    };
}

for_tuples!(tuple);

/// # Filters
///
/// A match passes all of them. They borrow nothing, keep the query's type, and may come in any order.
impl<Q: Term> Query<'_, Q> {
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

    /// Keeps the entities that have at least one of the types in the tuple `L`. O(types).
    #[track_caller]
    pub fn with_any<L: TypeList>(mut self) -> Self {
        self.filter.any.push(L::stores(&self.world.stores));
        self.filter.is_active = true;
        self
    }

    /// Keeps the members of any of these groups. Calling it twice gives an intersection.
    /// Unloaded members do not match.
    ///
    /// Costs in proportion to the live members. Where the other conditions leave few entities, a
    /// group of thousands is searched for those instead, if that is less work.
    #[inline]
    pub fn in_groups(self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        self.by_groups(groups, true)
    }

    /// Keeps the entities that are in none of these groups. Costs as much as
    /// [`in_groups`](Self::in_groups).
    pub fn not_in_groups(self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        self.by_groups(groups, false)
    }

    #[inline]
    fn by_type<T: Component>(mut self, wanted: bool) -> Self {
        self.filter.types.push((self.world.stores.find_or_make::<T>().store(), wanted));
        self.filter.is_active = true;
        self
    }

    #[inline]
    fn by_groups(mut self, groups: impl IntoIterator<Item: Borrow<u32>>, wanted: bool) -> Self {
        let world = self.world;
        let (mut small, mut large) = (world.spares.lend(), Vec::new());
        for id in groups.into_iter().map(|id| *id.borrow()) {
            match world.groups.listed(id) {
                Some(group) if is_large(group) => large.push((id, group)),
                Some(group) => world.groups.select_group(id, group, world.column(), &mut small),
                None => {}
            }
        }
        if large.is_empty() {
            self.filter.groups.push((small, wanted));
        } else {
            self.filter.selections.push(Selection::new(world, wanted, small, large));
            self.filter.selections.sort_by_key(Selection::order);
        }
        self.filter.is_active = true;
        self
    }
}
