//! The follower of a type that `group_by` reads. It collects the entities that may have to move to
//! another group.

use ecs_core::raw::{Bits, GrowingBits, Set, Space};

use super::{Follower, Loss, Needs, SharedSet, Trim, Writer};
use crate::store::upkeep::{Renumber, Renumbering};

/// The indexes whose values were added or handed out for writing since the last update. Some may
/// have lost the type since.
#[derive(Debug, Default)]
pub(super) struct Grouped(pub(super) GrowingBits);

impl Follower for Grouped {
    #[inline]
    fn needs(&self) -> Needs {
        Needs { arrivals: true, replaced_values: false }
    }

    #[inline]
    fn write_set(&mut self, writer: Writer) -> Option<&mut Bits> {
        match writer {
            Writer::Game | Writer::Rollback => Some(self.0.get_mut()),
            // A hook's value was recorded just before, and only an update empties this set.
            Writer::Hook | Writer::HookInRollback => None,
        }
    }

    #[inline]
    fn shared_write_set(&self) -> Option<SharedSet<'_>> {
        Some(SharedSet { bits: &self.0, is_private: true })
    }

    #[inline]
    fn lose(&mut self, _: &Loss<'_>) {}

    fn renumber(&mut self, how: Renumbering<'_>) {
        self.0.get_mut().renumber(how);
    }

    fn trim(&mut self, trim: &mut Trim) -> bool {
        trim.shrink(self.0.get_mut());
        true
    }

    fn shrink_to_fit(&mut self) {
        self.0.get_mut().shrink_to_fit();
    }

    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    fn check(&self, _: Set<'_>, _: &Space) {}
}
