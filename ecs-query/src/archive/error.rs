use std::any::Any;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use crate::error::{Error, SaveError};

/// Why a call on an [`Archive`](crate::Archive) failed, or work that it had begun. The world and
/// every slot are as they were. An archive in memory has the path `(memory)`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ArchiveError {
    /// Another `Archive` or another program has the file open.
    #[error("{} is in use: another archive or program has it open", .0.display())]
    InUse(PathBuf),
    /// The file is no SQLite database, or that of some other program.
    #[error("{} is not an archive, but a file of another kind", .0.display())]
    NotAnArchive(PathBuf),
    /// The file is from a later release.
    #[error("{} has format version {version}, which is newer than this library", path.display())]
    NewerFormat {
        /// The file.
        path: PathBuf,
        /// Its format version.
        version: u32,
    },
    /// Some part of the file is not as it was written.
    #[error("{} is damaged: {reason}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The file could not be opened, read or written. What was to be written is still in memory.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The cause. A full disk has the kind [`StorageFull`](io::ErrorKind::StorageFull).
        source: io::Error,
    },
    /// A type is not registered, a value could not be converted, or the world refused.
    #[error(transparent)]
    Save(#[from] SaveError),
    /// The code of a type or a migration panicked on the archive's thread, with this message.
    #[error("a panic on the archive's thread: {0}")]
    Panicked(String),
    /// The archive has no slot of this name.
    #[error("the archive has no slot {0:?}")]
    NoSlot(String),
    /// A save did not reach the disk. An older slot of that name is still there.
    #[error("the slot {slot:?} was not saved: {source}")]
    NotSaved {
        /// The slot's name.
        slot: String,
        /// The cause.
        source: Box<ArchiveError>,
    },
    /// A backup could not be written. An older file at that path is still there.
    #[error("the backup {} was not made: {source}", path.display())]
    NotBackedUp {
        /// Where it was to be.
        path: PathBuf,
        /// The cause.
        source: Box<ArchiveError>,
    },
    /// The registry cannot decode the unloaded members of a group, or their code has panicked.
    #[error("group {group} cannot be reloaded: {source}")]
    NotDecoded {
        /// The group.
        group: u32,
        /// The cause: [`Save`](Self::Save) or [`Panicked`](Self::Panicked).
        source: Box<ArchiveError>,
    },
    /// An unloaded group could not be encoded. Its entities wait in memory, and no slot that needs
    /// them can be saved until they are reloaded or released.
    #[error("group {group} is unloaded, but could not be stored and waits in memory: {reason}")]
    NotStored {
        /// The group.
        group: u32,
        /// The message of the error or panic.
        reason: String,
    },
    /// The entity could not be stored or cloned, and was reloaded from memory before the world was
    /// restored to a time when it was unloaded.
    #[error("entity {0} could not be stored or cloned, and its only copy has been reloaded")]
    Taken(Eid),
    /// The group follows a type that is not saved, so nothing could ask for its members again.
    #[error("group {0} follows a type that is `not_saved`, so its members could not come back")]
    UnsavedGroup(u32),
    /// The world has entities in a different archive, or in one that has since been closed.
    #[error(
        "the world has entities in another archive, or in one that was closed: use that one, or \
         load the world from a slot"
    )]
    OtherArchive,
}

impl ArchiveError {
    /// Adds the group to the failure to read one of its chunks.
    pub(super) fn in_group(self, group: u32) -> ArchiveError {
        match self {
            ArchiveError::Damaged { path, reason } => {
                ArchiveError::Damaged { path, reason: format!("in group {group}, {reason}") }
            }
            ArchiveError::Io { path, source } => {
                let message = format!("group {group} cannot be read: {source}");
                ArchiveError::Io { path, source: io::Error::new(source.kind(), message) }
            }
            ArchiveError::Taken(_) => self,
            cause => ArchiveError::NotDecoded { group, source: Box::new(cause) },
        }
    }
}

impl From<Error> for ArchiveError {
    fn from(error: Error) -> ArchiveError {
        SaveError::from(error).into()
    }
}

/// Runs user code on the archive's thread, where a panic is one more failure.
pub(super) fn guarded<T>(
    work: impl FnOnce(&mut Panics) -> Result<T, ArchiveError>,
) -> Result<T, ArchiveError> {
    let attempt = || {
        let mut panics = Panics::default();
        let outcome = work(&mut panics);
        panics.resume_or(outcome)
    };
    catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|payload| {
        let message = message_of(&*payload).to_owned();
        Panics::default().run(|| drop(payload));
        Err(ArchiveError::Panicked(message))
    })
}

fn message_of(payload: &dyn Any) -> &str {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or(payload.downcast_ref().copied()).unwrap_or("it has no message")
}
