//! Whether the entities in an archive are in the groups that today's functions give them.
//!
//! Functions cannot be compared, so each call of `group_by` has a serial. A world's functions go by the
//! highest of theirs, or by 0 if it has none. That tells the sets of one world apart, since each new
//! function raises it. Where a ledger comes from another world, each function is compared.
#![cfg_attr(not(feature = "archive"), allow(dead_code, reason = "there is no archive"))]

use std::sync::Arc;

use super::Membership;
use crate::World;
use crate::component::Descriptor;
use crate::eid_runs::EidRuns;
use crate::ledger::Portion;

/// The functions that gave the entities in an archive their groups.
#[derive(Clone, Copy)]
pub(crate) enum PlacedBy {
    These(u64),
    /// These stand in for them, as those do that a program gives again after a load.
    TheLikesOf(u64),
    Others,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Agreement {
    Known,
    /// It holds unless the program has changed a function since the save.
    Assumed,
    /// A function has changed in play.
    Doubtful,
}

impl Membership {
    /// The entities in an archive whose values may have changed since they were placed.
    pub(crate) fn suspects(&self) -> Option<&EidRuns> {
        self.archived.as_ref().map(|own| &own.suspects).filter(|own| !own.is_empty())
    }

    pub(crate) fn add_suspects(&mut self, eids: &EidRuns) {
        if let Some(own) = self.archived.as_mut().filter(|_| !eids.is_empty()).map(Arc::make_mut) {
            own.suspects = own.suspects.runs().iter().chain(eids.runs()).cloned().collect();
        }
    }

    pub(crate) fn clear_suspects(&mut self, cleared: &[Portion]) {
        let archived = self.archived.as_mut().filter(|own| !own.suspects.is_empty());
        if let Some(own) = archived.map(Arc::make_mut) {
            own.suspects = own.suspects.without(&Portion::unite(cleared));
        }
    }
}

impl World {
    pub(crate) fn agreement(&self) -> Agreement {
        let now = self.functions_serial();
        match self.groups.archived.as_ref().map(|own| own.placed_by) {
            None => Agreement::Known,
            Some(_) if self.groupings.is_empty() => Agreement::Known,
            Some(PlacedBy::TheLikesOf(0)) if now == 0 => Agreement::Known,
            Some(PlacedBy::These(serial)) if serial == now => Agreement::Known,
            Some(PlacedBy::TheLikesOf(serial)) if serial == now => Agreement::Assumed,
            Some(_) => Agreement::Doubtful,
        }
    }

    pub(crate) fn set_placed_by(&mut self, placed_by: PlacedBy) {
        self.groups.archived.iter_mut().for_each(|own| Arc::make_mut(own).placed_by = placed_by);
    }

    /// Whether no function has been tried on the entities in an archive since their slot was loaded.
    pub(super) fn is_untried(&self) -> bool {
        self.groups
            .archived
            .as_ref()
            .is_some_and(|own| matches!(own.placed_by, PlacedBy::TheLikesOf(_)))
    }

    /// Whether the world's entities in an archive may have this type.
    pub(super) fn may_be_archived(&self, of: &Descriptor) -> bool {
        self.groups.archive().is_some_and(|archive| archive.saves(of.key()))
    }

    /// Takes the world's functions to stand for those that it had `before`.
    pub(super) fn carry_agreement(&mut self, before: u64) {
        let now = self.functions_serial();
        if let Some(PlacedBy::These(serial) | PlacedBy::TheLikesOf(serial)) =
            self.groups.archived.as_ref().map(|own| own.placed_by)
            && serial == before
            && serial != now
        {
            self.set_placed_by(PlacedBy::TheLikesOf(now));
        }
    }
}
