//! What a registry knows of each saved type: its name and version, and how to write, read and
//! relink its values.

mod definition;
mod load;
mod plain;
mod register;
mod relink;
#[cfg(feature = "text")]
mod text;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ecs_codec::{Bytes, Encoding, Signatures};
use ecs_core::raw::Panics;
use serde::Serialize;

pub(super) use definition::Saving;
pub(crate) use load::Load;
#[cfg(feature = "text")]
pub(crate) use plain::{FieldAmong, Fill, PlainValue};
pub(crate) use relink::{Mapper, Replacement};
#[cfg(feature = "text")]
pub(crate) use text::TextFns;
pub(crate) use write::ValueSource;

use crate::error::SaveError;
use crate::types::{Descriptor, Key};
use load::Loader;
use relink::Relink;
use write::{Emit, Writing};

/// How one type is saved.
pub(crate) struct SavedType {
    pub(crate) name: String,
    pub(crate) version: u32,
    pub(crate) writing: Writing,
    /// What earlier saves have found out about the type.
    signatures: Mutex<Signatures>,
    /// The loader of each version that can be read.
    pub(crate) loaders: BTreeMap<u32, Loader>,
}

impl SavedType {
    /// The fields with which a Type or Resource record begins.
    pub(crate) fn heading(&self) -> impl Serialize {
        (
            &self.name,
            self.version,
            self.writing.encoding as u8,
            Bytes(self.shape().unwrap_or_default()),
        )
    }

    /// The shape that the values are written with, if they are compact.
    pub(crate) fn shape(&self) -> Option<&[u8]> {
        (self.writing.encoding == Encoding::Compact)
            .then(|| self.loaders[&self.version].shape().bytes())
    }

    /// The function that replaces the eids in this type's values, unless they can hold none.
    pub(crate) fn relinking(&self, of: &Descriptor) -> Option<(Relink, Encoding)> {
        let Writing { relink, encoding, .. } = self.writing;
        let may_hold_one =
            || encoding != Encoding::Compact || self.loaders[&self.version].shape().may_have_u64();
        relink.filter(|_| of.size() >= size_of::<usize>() && may_hold_one()).zip(Some(encoding))
    }

    /// Gives `values` to `emit`, a record at a time.
    pub(crate) fn write(
        &self,
        values: ValueSource<'_>,
        emit: Emit<'_>,
        panics: &mut Panics,
    ) -> Result<(), SaveError> {
        (self.writing.write)(self, values, emit, panics)
    }

    fn signatures(&self) -> MutexGuard<'_, Signatures> {
        self.signatures.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a name in a file means.
#[derive(Default)]
pub(crate) struct SavedNames {
    pub(crate) types: BTreeMap<String, Key>,
    pub(crate) skipped: BTreeSet<String>,
    pub(crate) skips_unknown: bool,
}

/// The saved name of the assigned groups that follow the type of this name.
fn assigned_groups_of(name: &str) -> String {
    format!("ecs_query::GroupOf<{name}>")
}

/// The reverse of [`assigned_groups_of`].
pub(crate) fn followed_by(assigned_groups: &str) -> Option<&str> {
    assigned_groups.strip_prefix("ecs_query::GroupOf<")?.strip_suffix('>')
}
