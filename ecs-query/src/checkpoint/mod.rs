//! Checkpoints that cost what changed.
//!
//! The *base* is the checkpoint that a world last took or rolled back to. The shadow of each store
//! is a copy of its values at the base. Every other checkpoint is a chain of deltas from the base,
//! and `world/timeline` keeps those.
//!
//! | File | Job |
//! |---|---|
//! | `take.rs` | The steps of a checkpoint |
//! | `rollback.rs` | The steps of a rollback, and the reasons for their order |
//! | `plan.rs` | The first of those steps, which is the only one that can fail |
//! | `treatment.rs` | Which types are rolled back, and which are left alone |
//! | `resources.rs` | Cloning resources, and putting them back |
//! | `left_alone.rs` | Left-alone values of entities that a rollback takes out of an archive |
//! | `rewrite.rs` | Left-alone values of entities that a rollback puts back into an archive |

// The docs list `World`'s methods in this order.
mod take;

mod left_alone;
mod plan;
mod resources;
mod rewrite;
mod rollback;
mod treatment;

use std::fmt;
use std::sync::Arc;

use crate::world::CheckpointId;

/// A moment of one world, to which [`World::rollback`](crate::World::rollback) goes back.
///
/// It is a handle, and the world keeps the values. Keep any number, clone them in O(1), and drop
/// them in any order, on any thread. The world's next checkpoint, rollback or
/// [`update`](crate::World::update) frees the values that only a dropped checkpoint needed. If that
/// lay between two kept ones, a small change may stay beside a much larger one, until more joins it
/// or [`shrink_to_fit`](crate::World::shrink_to_fit) is called.
#[derive(Clone)]
#[must_use = "a checkpoint is forgotten when it is dropped"]
pub struct Checkpoint(Arc<CheckpointId>);

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint").finish_non_exhaustive()
    }
}
