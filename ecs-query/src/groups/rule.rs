//! Calling the function of a `group_by`: on one value, on a bundle, or in a pass.

use std::any::Any;
use std::marker::PhantomData;

use ecs_core::raw::{Bits, Panics};

use crate::component::GroupOf;
use crate::error::or_panic;
use crate::store::{Owned, Reading, Store};
use crate::{Component, DynRef, DynType, World};

/// An entity that is not in the group of its value.
#[derive(Clone, Copy)]
pub(super) struct Misplaced {
    pub(super) index: u32,
    pub(super) from: Option<u32>,
    pub(super) to: Option<u32>,
}

/// Says which group a value belongs in.
pub(crate) trait Rule: Send + Sync {
    /// For the value at an index, if there is one.
    fn group_at(&self, values: &Reading<'_>, index: u32) -> Option<u32>;

    /// For a value of a bundle.
    fn group_of(&self, value: &dyn Any) -> Option<u32>;

    /// Finds the misplaced among the live `indexes` that have a value, ascending. It may clear any of
    /// `indexes`. An entity for which the function panics is left where it is.
    fn find_misplaced(&self, search: Search<'_>, indexes: &mut Bits, panics: &mut Panics);
}

/// Where a rule looks for misplaced entities, and where it lists them.
pub(crate) struct Search<'a> {
    pub(super) world: &'a World,
    pub(super) followed: &'a Store,
    pub(super) placements: &'a Store,
    pub(super) found: &'a mut Vec<Misplaced>,
}

impl Search<'_> {
    /// The indexes to which two rules give different groups, or for which one of them panics.
    pub(super) fn where_they_differ(&self, old: &dyn Rule, new: &dyn Rule) -> Vec<u32> {
        let mut all = Vec::from_iter(self.followed.runs(self.world.space()).into_iter().flatten());
        if let Ok(values) = Reading::new(self.followed) {
            let agree = |index| old.group_at(&values, index) == new.group_at(&values, index);
            all.retain(|&index| Panics::default().run(|| agree(index)) != Some(true));
        }
        all
    }

    /// Asks `rule` about each of `indexes`, which are live and need not have a value.
    #[inline]
    pub(super) fn ask_each(
        self,
        rule: &(impl Rule + ?Sized),
        indexes: impl Iterator<Item = u32>,
        panics: &mut Panics,
    ) {
        let Some(values) = panics.run(|| or_panic(Reading::new(self.followed))) else { return };
        let placed = self.placements.placements();
        for index in indexes {
            let (from, to) = (placed.get(index), panics.run(|| rule.group_at(&values, index)));
            self.found.extend(to.filter(|&to| to != from).map(|to| Misplaced { index, from, to }));
        }
    }
}

/// Notes a misplaced entity. It is not inlined, so that the loop around it stays small.
#[cold]
#[inline(never)]
fn list(found: &mut Vec<Misplaced>, index: u32, from: Option<u32>, to: Option<u32>) {
    found.push(Misplaced { index, from, to });
}

/// The rule for a Rust type.
pub(super) struct Typed<T, F>(pub(super) F, pub(super) PhantomData<fn(&T)>);

impl<T: Component, F: Fn(&T) -> Option<u32> + Send + Sync> Rule for Typed<T, F> {
    fn group_at(&self, values: &Reading<'_>, index: u32) -> Option<u32> {
        values.get(index).and_then(&self.0)
    }

    fn group_of(&self, value: &dyn Any) -> Option<u32> {
        value.downcast_ref().or_else(|| value.downcast_ref::<Owned>()?.downcast()).and_then(&self.0)
    }

    fn find_misplaced(&self, search: Search<'_>, indexes: &mut Bits, panics: &mut Panics) {
        let Search { world, found, .. } = search;
        loop {
            let mut last = None;
            let pass = || {
                let (group_of, last, found) = (&self.0, &mut last, &mut *found);
                let mut values = world.query::<(&T, Option<&GroupOf<T>>)>().at_indexes(indexes);
                values.for_each_indexed(
                    #[inline(always)]
                    move |index, (value, placed)| {
                        *last = Some(index);
                        let (from, to) = (placed.map(|placed| placed.0), group_of(value));
                        if from != to {
                            list(found, index, from, to);
                        }
                    },
                );
            };
            // After a panic, the next pass goes on behind the value that caused it.
            let (None, Some(last)) = (panics.run(pass), last) else { return };
            indexes.remove_range(0..last + 1);
        }
    }
}

/// The rule for a type that is named at run time.
pub(super) struct Dynamic<F>(pub(super) F, pub(super) DynType);

impl<F: Fn(&DynRef<'_>) -> Option<u32> + Send + Sync> Rule for Dynamic<F> {
    #[inline]
    fn group_at(&self, values: &Reading<'_>, index: u32) -> Option<u32> {
        values.get_dyn(self.1, index).and_then(|value| self.0(&value))
    }

    fn group_of(&self, value: &dyn Any) -> Option<u32> {
        DynRef::of_any(self.1, value).and_then(|value| self.0(&value))
    }

    fn find_misplaced(&self, search: Search<'_>, indexes: &mut Bits, panics: &mut Panics) {
        indexes.intersect_shared(search.world.space().live());
        search.ask_each(self, indexes.iter(), panics);
    }
}
