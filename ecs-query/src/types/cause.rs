//! Why a value came or went.

use std::hash::Hash;

/// How a value came to an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// By a spawn or an insert.
    Inserted,
    /// By an insert over another value, for a type without an [`on_replace`](crate::World::on_replace) hook.
    Replaced,
    /// By [`World::import`](crate::World::import) or [`World::stamp`](crate::World::stamp).
    Imported,
    /// With an entity that had been unloaded.
    Reloaded,
    /// By [`World::restore`](crate::World::restore) or `World::restore_from`.
    Restored,
    /// It was there when the hook was given to the world, or stayed after an import that failed.
    Present,
    /// With an entity that was [adopted](crate::World::adopt).
    Adopted,
    /// By [`World::rollback`](crate::World::rollback), with its entity or without.
    RolledBack,
    /// It was read from a save or a level.
    Loaded,
}

/// Why an entity lost a component or tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// It was taken from an entity that stayed.
    Removed,
    /// An insert put another value in its place. Only a [hook](crate::World::on_remove) sees this, and only if
    /// the type has no [`on_replace`](crate::World::on_replace).
    Replaced,
    /// The entity was despawned in any way, cleared away, or imported into another world.
    Despawned,
    /// The entity was unloaded, and may come back. Nothing more is said if it is released instead.
    Unloaded,
    /// The world was [restored](crate::World::restore). The eid may now name somebody else.
    Restored,
    /// The world is being dropped. Only a [hook](crate::World::on_remove) sees this.
    Dropped,
    /// A [rollback](crate::World::rollback) took it away, with its entity or without. The eid may now name
    /// somebody else. A tag that is taken from an entity that stays counts as `Removed`.
    RolledBack,
}
