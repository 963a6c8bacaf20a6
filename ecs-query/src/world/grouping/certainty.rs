//! How certain it is that the entities in an archive are in the groups that the world's functions
//! give them.
//!
//! Functions cannot be compared, so each call of `group_by` gets a serial number. A world's set of
//! functions is known by the highest of its serials, or by 0 if it is empty. That tells the sets of
//! one world apart, since each new function raises it. When a ledger comes from another world, the
//! serials are compared one by one.
#![cfg_attr(not(feature = "archive"), allow(dead_code, reason = "there is no archive"))]

use crate::groups::GroupedBy;
use crate::types::Descriptor;
use crate::world::World;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Certainty {
    Known,
    /// The groups are right, unless the program has changed a function since the save.
    Assumed,
    /// A function has changed in play.
    Doubtful,
}

impl World {
    pub(crate) fn grouping_certainty(&self) -> Certainty {
        let now = self.functions_serial();
        match self.groups.grouped_by() {
            None => Certainty::Known,
            Some(_) if self.groupings.is_empty() => Certainty::Known,
            Some(GroupedBy::PresumedFunctions(0)) if now == 0 => Certainty::Known,
            Some(GroupedBy::Functions(serial)) if serial == now => Certainty::Known,
            Some(GroupedBy::PresumedFunctions(serial)) if serial == now => Certainty::Assumed,
            Some(_) => Certainty::Doubtful,
        }
    }

    /// Whether no function has been tried on the entities in an archive since their slot was
    /// loaded.
    pub(super) fn is_untried(&self) -> bool {
        matches!(self.groups.grouped_by(), Some(GroupedBy::PresumedFunctions(_)))
    }

    /// Whether the world's entities in an archive may have this type.
    pub(super) fn may_be_archived(&self, of: &Descriptor) -> bool {
        self.groups.archive().is_some_and(|archive| archive.saves(of.key()))
    }

    /// If the functions with the serial `before` grouped the archive, presumes that the world's
    /// present ones give the same groups.
    pub(super) fn presume_same_groups(&mut self, before: u64) {
        let now = self.functions_serial();
        if let Some(GroupedBy::Functions(serial) | GroupedBy::PresumedFunctions(serial)) =
            self.groups.grouped_by()
            && serial == before
            && serial != now
        {
            self.groups.set_grouped_by(GroupedBy::PresumedFunctions(now));
        }
    }
}
