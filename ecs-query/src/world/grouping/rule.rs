//! What the world asks of the function of a `group_by`.

use std::any::Any;

use ecs_core::raw::{Bits, Panics};

use crate::error::or_panic;
use crate::store::{ReadGuard, Store};
use crate::world::World;

/// An entity that is not in the group of its value.
#[derive(Clone, Copy)]
pub(crate) struct GroupMove {
    pub(crate) index: u32,
    pub(crate) from: Option<u32>,
    pub(crate) to: Option<u32>,
}

/// Says which group a value belongs in.
pub(crate) trait GroupFunction: Send + Sync {
    /// The group of the value at an index, if there is one.
    fn group_at(&self, values: &ReadGuard<'_>, index: u32) -> Option<u32>;

    /// The group of a value in a bundle.
    fn group_of(&self, value: &dyn Any) -> Option<u32>;

    /// Finds the entities in the wrong group, among the live `indexes` that have a value,
    /// ascending. It may clear any of `indexes`. An entity for which the function panics is left
    /// where it is.
    fn find_moves(&self, search: MoveSearch<'_>, indexes: &mut Bits, panics: &mut Panics);
}

/// Where to look for entities in the wrong group, and where to list them.
pub(crate) struct MoveSearch<'a> {
    pub(crate) world: &'a World,
    pub(crate) followed: &'a Store,
    pub(crate) assigned_groups: &'a Store,
    pub(crate) found: &'a mut Vec<GroupMove>,
}

impl MoveSearch<'_> {
    /// The indexes to which two functions give different groups, or for which one of them panics.
    pub(crate) fn where_they_differ(
        &self,
        old: &dyn GroupFunction,
        new: &dyn GroupFunction,
    ) -> Vec<u32> {
        let mut all = Vec::from_iter(self.followed.runs(self.world.space()).into_iter().flatten());
        if let Ok(values) = ReadGuard::new(self.followed) {
            let agree = |index| old.group_at(&values, index) == new.group_at(&values, index);
            all.retain(|&index| Panics::default().run(|| agree(index)) != Some(true));
        }
        all
    }

    /// Asks `rule` about each of `indexes`, which are live and need not have a value.
    #[inline]
    pub(crate) fn ask_each(
        self,
        rule: &(impl GroupFunction + ?Sized),
        indexes: impl Iterator<Item = u32>,
        panics: &mut Panics,
    ) {
        let Some(values) = panics.run(|| or_panic(ReadGuard::new(self.followed))) else { return };
        let assigned = self.assigned_groups.assigned_groups();
        for index in indexes {
            let (from, to) = (assigned.get(index), panics.run(|| rule.group_at(&values, index)));
            self.found.extend(to.filter(|&to| to != from).map(|to| GroupMove { index, from, to }));
        }
    }
}
