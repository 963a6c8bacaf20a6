//! The functions through which text writes and reads a type that it knows only by its registration.

use ecs_codec::text::{reads_back, reads_back_compact, reread};
use ecs_codec::{Reason, Replay, ReplayError, Tree};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::store::{DynRef, OwnedValue};
use crate::types::{Component, DynType};

type Read =
    fn(DynType, &mut dyn erased_serde::Deserializer<'_>) -> erased_serde::Result<OwnedValue>;
type ToTree = fn(&DynRef<'_>) -> Result<(Tree, usize), Reason>;

/// The serde code of a Rust type, behind function pointers. Only `view` and `read` go through
/// `erased_serde`, which hides a type's hash tables and the errors of its `Deserialize`.
#[derive(Clone, Copy)]
pub(crate) struct TextFns {
    pub(crate) view: for<'a> fn(&'a DynRef<'_>) -> &'a dyn erased_serde::Serialize,
    pub(crate) read: Read,
    pub(crate) tree: ToTree,
    pub(crate) reread: fn(Replay<'_>) -> Result<Option<Tree>, ReplayError>,
    pub(crate) reads_back: fn(&DynRef<'_>, Replay<'_>) -> Result<bool, ReplayError>,
    /// Whether a value reads back from a format without field names.
    pub(crate) reads_back_compact: fn(&DynRef<'_>) -> bool,
}

impl TextFns {
    pub(super) fn of<T: Component + Serialize + DeserializeOwned>() -> TextFns {
        TextFns {
            view: |value| typed::<T>(value),
            read: |of, input| Ok(OwnedValue::of(of, erased_serde::deserialize::<T>(input)?)),
            tree: |value| Tree::of(typed::<T>(value)),
            reread: reread::<T>,
            reads_back: |value, input| reads_back(typed::<T>(value), input),
            reads_back_compact: |value| reads_back_compact(typed::<T>(value)),
        }
    }
}

fn typed<'a, T: Component>(value: &'a DynRef<'_>) -> &'a T {
    value.downcast().expect("it is of the registered type")
}
