//! Checkpoints that cost what changed.
//!
//! A world with checkpoints keeps one copy of its values, in the *shadows* of its stores, as they
//! were at its *base*: the checkpoint that it last took or went back to. Every other checkpoint is
//! a chain of differences from there.

// The docs list `World`'s methods in this order.
mod take;

mod amend;
mod recall;
mod resources;
mod rollback;

use std::fmt;
use std::sync::Arc;

use crate::registry::Registry;
use crate::types::{Descriptor, Despawning, Role};
use crate::world::CheckpointId;

/// A moment of one world, to which [`World::rollback`](crate::World::rollback) goes back.
///
/// It is a handle, and the world keeps the values. Keep any number, clone them in O(1), and drop
/// them in any order, on any thread. What only a dropped one needed is freed by the world's next
/// checkpoint, rollback or [`update`](crate::World::update). Between two that are kept, a little of it may
/// stay beside a much larger change, until there is more or [`shrink_to_fit`](crate::World::shrink_to_fit) is called.
#[derive(Clone)]
#[must_use = "a checkpoint is forgotten when it is dropped"]
pub struct Checkpoint(Arc<CheckpointId>);

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint").finish_non_exhaustive()
    }
}

/// Whether a registry has rollbacks leave a type alone. It has no say in what entities depend on.
fn is_left_alone(of: &Descriptor, registry: &Registry) -> bool {
    of.role() != Role::AssignedGroup && !of.holds::<Despawning>() && registry.leaves_alone(of.key())
}

/// What checkpoints do with one store.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Treatment {
    LeftAlone,
    /// It has a shadow. The flag says whether every value counts as written.
    Shadowed(bool),
    /// It was empty at every checkpoint.
    New,
}
