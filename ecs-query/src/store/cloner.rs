//! [`Cloner`]: the function that clones the values of a store, since a store knows no Rust type.

use ecs_core::raw::Clones;
use ecs_eid::Eid;

use super::Store;
use crate::types::{Component, Descriptor, Despawning, DynType, Key, Role, make_tag_values};

/// A clone function with the key of the type that it is for. Check the key before calling it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cloner {
    key: Key,
    clones: Clones,
}

impl Cloner {
    pub(crate) fn of<T: Component + Clone>() -> Cloner {
        Cloner { key: Key::of::<T>(), clones: Clones::of::<T>() }
    }

    /// For an opaque type whose values are `T`s.
    pub(crate) fn of_opaque<T: Component + Clone>(of: DynType) -> Cloner {
        assert!(of.descriptor().holds::<T>());
        Cloner { key: of.key(), clones: Clones::of::<T>() }
    }

    /// For a tag, a record or raw bytes that were defined at run time.
    pub(crate) fn of_bytes(of: DynType) -> Cloner {
        assert!(of.is_plain());
        Cloner { key: of.key(), clones: Clones::of_bytes(of.size()) }
    }

    /// For a tag. Its values are all alike, so `Default` can stand in for `Clone`.
    pub(crate) fn by_default<T: Component + Default>() -> Cloner {
        Cloner {
            key: Key::of::<T>(),
            clones: Clones::of_tag(|_, _, count| make_tag_values::<T>(count)),
        }
    }

    /// For links and assigned groups, which only the library writes. Returns `None` for other
    /// types.
    pub(crate) fn of_internal(descriptor: &Descriptor) -> Option<Cloner> {
        let clones = match descriptor.role() {
            Role::Component => return None,
            Role::Link(_) => Clones::of::<Eid>(),
            Role::AssignedGroup => Clones::of::<u32>(),
        };
        Some(Cloner { key: descriptor.key(), clones })
    }

    /// As [`of_internal`](Self::of_internal), but also for `Added`, `Changed` and `Despawning`, whose
    /// values can be made freely.
    pub(crate) fn of_built_in(store: &Store) -> Option<Cloner> {
        let for_tag = Cloner { key: store.descriptor.key(), clones: Clones::of_tag(|_, _, _| {}) };
        if store.is_change_tag || store.descriptor.key().is::<Despawning>() {
            Some(for_tag)
        } else {
            Cloner::of_internal(&store.descriptor)
        }
    }

    pub(super) fn key(self) -> Key {
        self.key
    }

    pub(super) fn clones(self) -> Clones {
        self.clones
    }

    pub(super) fn clones_for(self, store: &Store) -> Clones {
        assert_eq!(self.key, store.descriptor.key());
        self.clones
    }
}
