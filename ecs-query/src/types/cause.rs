//! Why an entity gained or lost a value, as hooks and watchers are told.

use std::hash::Hash;

/// How a value came to an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// By a spawn or an insert.
    Inserted,
    /// By an insert over another value, for a type without an
    /// [`on_replace`](crate::World::on_replace) hook.
    Replaced,
    /// By [`World::import`](crate::World::import) or [`World::stamp`](crate::World::stamp).
    Imported,
    /// With an entity that had been unloaded.
    Reloaded,
    /// By [`World::restore`](crate::World::restore) or `World::restore_from`.
    Restored,
    /// The value was already there when the hook was added, or it stayed after an import failed.
    Present,
    /// With an entity that was [adopted](crate::World::adopt).
    Adopted,
    /// By [`World::rollback`](crate::World::rollback), either with its entity or on its own.
    RolledBack,
    /// The value was read from a save or a level.
    Loaded,
}

/// Why an entity lost a component or tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// The value was removed from an entity that still exists.
    Removed,
    /// An insert replaced the value. Only a [hook](crate::World::on_remove) sees this cause, and
    /// only if the type has no [`on_replace`](crate::World::on_replace).
    Replaced,
    /// The entity was despawned by any call, removed by [`clear`](crate::World::clear), or imported
    /// into another world.
    Despawned,
    /// The entity was unloaded, and may be reloaded. If it is released instead, no further removal
    /// is reported.
    Unloaded,
    /// The world was [restored](crate::World::restore). The eid may now name a different entity.
    Restored,
    /// The world is being dropped. Only a [hook](crate::World::on_remove) sees this.
    Dropped,
    /// A [rollback](crate::World::rollback) removed the value, either with its entity or on its
    /// own. The eid may now name a different entity. If a rollback clears a tag on an entity that
    /// stays, the cause is `Removed`.
    RolledBack,
}
