//! Whether the entities in an archive are in the groups that today's functions give them.
//!
//! Functions cannot be compared, so each call of `group_by` has a serial. A world's functions go by the
//! highest of theirs, or by 0 if it has none. That tells the sets of one world apart, since each new
//! function raises it. Where a ledger comes from another world, each function is compared.
#![cfg_attr(not(feature = "archive"), allow(dead_code, reason = "there is no archive"))]

use crate::groups::GroupedBy;
use crate::types::Descriptor;
use crate::world::World;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Agreement {
    Known,
    /// It holds unless the program has changed a function since the save.
    Assumed,
    /// A function has changed in play.
    Doubtful,
}

impl World {
    pub(crate) fn agreement(&self) -> Agreement {
        let now = self.functions_serial();
        match self.groups.grouped_by() {
            None => Agreement::Known,
            Some(_) if self.groupings.is_empty() => Agreement::Known,
            Some(GroupedBy::TheLikesOf(0)) if now == 0 => Agreement::Known,
            Some(GroupedBy::These(serial)) if serial == now => Agreement::Known,
            Some(GroupedBy::TheLikesOf(serial)) if serial == now => Agreement::Assumed,
            Some(_) => Agreement::Doubtful,
        }
    }

    /// Whether no function has been tried on the entities in an archive since their slot was loaded.
    pub(super) fn is_untried(&self) -> bool {
        matches!(self.groups.grouped_by(), Some(GroupedBy::TheLikesOf(_)))
    }

    /// Whether the world's entities in an archive may have this type.
    pub(super) fn may_be_archived(&self, of: &Descriptor) -> bool {
        self.groups.archive().is_some_and(|archive| archive.saves(of.key()))
    }

    /// Takes the world's functions to stand for those that it had `before`.
    pub(super) fn carry_agreement(&mut self, before: u64) {
        let now = self.functions_serial();
        if let Some(GroupedBy::These(serial) | GroupedBy::TheLikesOf(serial)) =
            self.groups.grouped_by()
            && serial == before
            && serial != now
        {
            self.groups.set_grouped_by(GroupedBy::TheLikesOf(now));
        }
    }
}
