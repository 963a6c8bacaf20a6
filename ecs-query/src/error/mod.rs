//! The errors of the public API.

mod dynamic;
#[cfg(feature = "serde")]
mod save;

use ecs_eid::{AllocError, Eid};

pub use dynamic::DynError;
#[cfg(feature = "serde")]
pub use save::SaveError;

/// Why a call was refused. A refused call changes nothing.
///
/// A `name` is the one that [`std::any::type_name`] gives, or that a type was defined under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The entity is despawned or unloaded, or never existed.
    #[error("entity {0} does not exist, or is unloaded")]
    NoEntity(Eid),
    /// The entity lacks a component.
    #[error("entity {eid} has no `{name}`")]
    NoComponent {
        /// The entity.
        eid: Eid,
        /// The type that it lacks.
        name: &'static str,
    },
    /// The world has no resource of the named type.
    #[error("the world has no resource `{0}`")]
    NoResource(&'static str),
    /// The entity exists, but the query does not match it.
    #[error("entity {0} does not match the query")]
    Unmatched(Eid),
    /// The entity is not in the group that it was to leave.
    #[error("entity {eid} is not in group {group}")]
    NotInGroup {
        /// The entity.
        eid: Eid,
        /// The group.
        group: u32,
    },
    /// The entity is in the group because of [`group_by`](crate::World::group_by).
    #[error(
        "entity {eid} is in group {group} because of a component that groups follow: change or \
         remove that component, or call `stop_grouping`"
    )]
    FollowedGroup {
        /// The entity.
        eid: Eid,
        /// The group.
        group: u32,
    },
    /// The world was saved while groups followed the named type, and has no function for that.
    #[error(
        "this world's entities were put in groups by their `{0}`, and a save holds no function: call \
         `group_by` again, or `stop_grouping`, or load into a world that is set up with `restore_from`"
    )]
    NoGroupFunction(&'static str),
    /// The world holds [`World::MAX_ENTITIES`](crate::World::MAX_ENTITIES), or would exceed it.
    #[error("a world holds at most 16,777,215 entities at once")]
    Full,
    /// The eids would pass [`Eid::MAX`].
    #[error("the world has used up its eids")]
    OutOfEids,
    /// A bundle has two values of the named type.
    #[error("the bundle has more than one `{0}`")]
    DuplicateComponent(&'static str),
    /// A query names a type twice, at least once for writing.
    #[error("the query names `{0}` twice, and at least once for writing")]
    Aliased(&'static str),
    /// The named type is in use by another query or guard, and one of the two writes it.
    #[error("`{0}` is already borrowed, and one of the two borrows is for writing")]
    Borrowed(&'static str),
    /// An entity was asked for twice, or while the query is visiting it.
    #[error("entity {0} is already being accessed: it is the current one, or was asked for twice")]
    SameEntity(Eid),
    /// [`Query::single`](crate::Query::single) found no match.
    #[error("the query matches no entity")]
    NoMatch,
    /// [`Query::single`](crate::Query::single) found several matches.
    #[error("the query matches more than one entity")]
    SeveralMatches,
    /// A command's target is a [`Pending`](crate::Pending) entity that has no eid, because its
    /// spawn was skipped or belongs to another application of commands.
    #[error("the pending entity was not spawned by these commands")]
    NotSpawned,
    /// The resource [`Commands`](crate::Commands) has commands, which cannot be saved or cloned.
    #[error("the resource `Commands` has commands that would be lost: call `apply_commands` first")]
    Unapplied,
    /// The named type has values, and the [`Registry`](crate::Registry) cannot clone them.
    #[error("`{0}` is not registered with `cloned`, `tag`, `not_cloned` or `define`")]
    NotCloneable(&'static str),
    /// The link would make its source its own ancestor, and the relation does not allow loops.
    #[error("entity {eid} would be its own ancestor by `{name}`, which does not allow loops")]
    Loop {
        /// The source.
        eid: Eid,
        /// The relation.
        name: &'static str,
    },
    /// The named type is a [`Link`](crate::Link), which cannot be written or taken out.
    #[error("`{0}` can only be read: change it with `relate` or `unrelate`")]
    ReadOnly(&'static str),
    /// [`World::find_unique`](crate::World::find_unique) found no entity with that value of the
    /// named type.
    #[error("no entity has that `{0}`")]
    NoValue(&'static str),
    /// [`World::find_unique`](crate::World::find_unique) found several entities with that value.
    #[error("more than one entity has that `{0}`")]
    SharedValue(&'static str),
    /// An entity cannot be adopted, since a live or unloaded one has its eid.
    #[error("eid {0} is in use, so no other entity can be adopted under it")]
    EidInUse(Eid),
    /// An entity cannot be adopted, since the world has yet to hand out its eid, or a cluster has
    /// reserved it.
    #[error(
        "eid {0} cannot be adopted, since this world may yet hand it out: begin the world \
         `with_first_eid` above it"
    )]
    EidTooNew(Eid),
    /// A call for an unloaded entity was given one that is live or gone.
    #[error("entity {0} is not unloaded")]
    NotUnloaded(Eid),
    /// The world that was to be emptied has unloaded entities, whose links could not be kept.
    #[error(
        "the source has unloaded entities, whose links to the others would be lost: reload or \
         release them first"
    )]
    HasUnloaded,
    /// A value of the named type holds eids, and serde cannot rebuild it with other eids.
    #[error(
        "a `{0}` holds eids, and does not read back as it is written, so they cannot be replaced: \
         register the type with `linked`"
    )]
    NotRelinked(&'static str),
    /// A rollback would bring back this entity with a value that rollbacks leave alone, and the
    /// archive cannot read that value. `Archive::reload` says why.
    #[error(
        "entity {0} has values in the archive that a rollback must keep, and they cannot be read"
    )]
    Unreadable(Eid),
    /// The [`Checkpoint`](crate::Checkpoint) was taken of another world, which may be the original
    /// of this clone.
    #[error("the checkpoint was taken of another world")]
    OtherWorld,
    /// The world's checkpoints left the named type alone and this registry does not, or the
    /// reverse.
    #[error(
        "`{0}` must be left alone by all of a world's checkpoints or by none: drop them and call \
         `update` before its registration changes"
    )]
    RuleChanged(&'static str),
    /// The named type was to be set as a tag. It has data, or is a Rust tag whose `Default` is not
    /// known.
    #[error(
        "`{0}` is not a tag that can be set: it has data, or is a Rust tag that comes neither from \
         `Registry::tag` nor from `DynType::of_tag`"
    )]
    NotATag(&'static str),
    /// The named type was given as a relation, and is not known to be one.
    #[error("`{0}` is not a relation from `saved_relation` or `DynType::of_relation`")]
    NotARelation(&'static str),
}

impl Error {
    pub(crate) fn no_room(error: AllocError) -> Error {
        if error == AllocError::Full { Error::Full } else { Error::OutOfEids }
    }

    #[cold]
    #[track_caller]
    pub(crate) fn raise(self) -> ! {
        panic!("{self}")
    }
}

/// The value, or a panic with the error's message at the caller's line.
#[inline]
#[track_caller]
pub(crate) fn or_panic<T>(result: Result<T, Error>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => error.raise(),
    }
}
