//! The follower of a type that has hooks. It has no data, and only asks the store for what hooks
//! need. The hooks themselves are in `world/hooks/`, since they can see the whole world.

use ecs_core::raw::{Bits, Set, Space};

use super::{Follower, Loss, Needs, SharedSet, Trim, Writer};
use crate::store::upkeep::Renumbering;

#[derive(Debug)]
pub(super) struct Hooked;

impl Follower for Hooked {
    #[inline]
    fn needs(&self) -> Needs {
        Needs { arrivals: true, replaced_values: true }
    }

    #[inline]
    fn write_set(&mut self, _: Writer) -> Option<&mut Bits> {
        None
    }

    #[inline]
    fn shared_write_set(&self) -> Option<SharedSet<'_>> {
        None
    }

    #[inline]
    fn lose(&mut self, _: &Loss<'_>) {}

    fn renumber(&mut self, _: Renumbering<'_>) {}

    fn trim(&mut self, _: &mut Trim) -> bool {
        true
    }

    fn shrink_to_fit(&mut self) {}

    fn heap_bytes(&self) -> usize {
        0
    }

    fn check(&self, _: Set<'_>, _: &Space) {}
}
