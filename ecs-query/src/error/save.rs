//! Errors of saving and loading.

use std::io;
use std::path::PathBuf;

use ecs_eid::Eid;

use super::Error;

/// Why saving or loading failed. The world is as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SaveError {
    /// The reader, writer or file system failed. A call on a path adds the path to the message, and
    /// [`source`](std::error::Error::source) is then the original error, with the OS's code.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The world refused: a type is borrowed for writing, or a snapshot's links form a loop.
    #[error(transparent)]
    World(#[from] Error),
    /// The input has no bytes.
    #[error("the file is empty")]
    Empty,
    /// The input does not begin as these files do.
    #[error("the file is not a saved world: it lacks the magic number")]
    NotASave,
    /// A snapshot was given in place of a cell file, or the reverse.
    #[error("the file holds {found}, not {expected}")]
    WrongKind {
        /// What the call reads.
        expected: &'static str,
        /// What the file holds.
        found: &'static str,
    },
    /// The file has this format version, which is from a later release.
    #[error("the file has format version {0}, which is newer than this library")]
    NewerFormat(u32),
    /// The input ends too soon.
    #[error("the file is cut off")]
    CutOff,
    /// A checksum is wrong, or the contents break the format in the way named.
    #[error("the file is damaged: {0}")]
    Damaged(&'static str),
    /// The world has values of the named type, and the registry does not say how to save it.
    #[error(
        "`{0}` is not registered with `saved`, `saved_relation`, `tag`, `not_saved` or `define`"
    )]
    Unregistered(&'static str),
    /// The file has a type of this name, and the registry neither knows nor skips it.
    #[error("the file has the type {0:?}, which is neither registered nor skipped")]
    UnknownType(String),
    /// The file has a version of a type that the registry cannot read.
    #[error(
        "the file has version {found} of {name:?}, and there is no migration to version {current}"
    )]
    NoMigration {
        /// The type's registered name.
        name: String,
        /// Its version in the file.
        found: u32,
        /// Its registered version.
        current: u32,
    },
    /// A type has another [shape](crate::Registry#types-that-change) than the file records for the
    /// same version, so its values would be misread.
    #[error(
        "version {version} of {name:?} has changed since the file was written: {place} was {was} \
         and is {is}. Give the type a new version, and read version {version} as it was with \
         `migrated`, or a record with `migrated_from`"
    )]
    ShapeChanged {
        /// The type's registered name.
        name: String,
        /// Its version in the file.
        version: u32,
        /// Where the first difference is, such as ``variant 1 of `bag.items[]` ``.
        place: String,
        /// What the file has there.
        was: String,
        /// What the registered type has there.
        is: String,
    },
    /// A value could not be written, would not read back equal, or does not fit the registered
    /// type.
    #[error("a value of {name:?} cannot be converted: {reason}")]
    Value {
        /// The type's registered name.
        name: String,
        /// What went wrong, with the message of the type's own serde code if that failed.
        reason: String,
    },
    /// The snapshot has entities whose values are in [cell files](crate::World#cell-files), and no
    /// file with the right bytes was given for these.
    #[error(
        "the snapshot keeps {count} entities in cell files that were not given or have been \
         written over, from entity {first} on: give them all to `World::load_with_cells`, or take \
         what is left with `World::salvage_with_cells`"
    )]
    MissingCells {
        /// The lowest eid of those entities.
        first: Eid,
        /// How many there are.
        count: usize,
    },
    /// One of the [cell files](crate::World#cell-files) could not be read.
    #[error("cell file {position}, counting from 0: {source}")]
    Cell {
        /// Its position among those that were given.
        position: usize,
        /// The cause.
        source: Box<SaveError>,
    },
    /// The world has entities in an archive, which would not keep them for a snapshot.
    #[error(
        "the world has entities in an archive, which keeps them only for its own slots: save it \
         with `Archive::save`, or reload them first"
    )]
    InArchive,
    /// The file is an archive or its log, which only an `Archive` reads. No other call replaces it.
    #[error("{} is an archive or its log, which only `Archive` reads and writes", .0.display())]
    IsArchive(PathBuf),
}

impl SaveError {
    pub(crate) const MALFORMED_RECORD: SaveError = SaveError::Damaged("a record is malformed");

    /// Whether the bytes are at fault, and not the reader or the registry.
    pub(crate) fn is_malformed(&self) -> bool {
        use SaveError::{CutOff, Damaged, Empty, NotASave, WrongKind};
        matches!(self, CutOff | Damaged(_) | Empty | NotASave | WrongKind { .. })
    }

    pub(crate) fn value(name: &str, reason: impl ToString) -> SaveError {
        SaveError::Value { name: name.to_owned(), reason: reason.to_string() }
    }
}
