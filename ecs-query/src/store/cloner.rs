//! The means to clone the values of a store, which knows no Rust type.

use ecs_core::raw::Clones;
use ecs_eid::Eid;

use super::Store;
use crate::types::{Component, Descriptor, Despawning, DynType, Key, Role, make_tag_values};

/// It is for the type of its key, and for no other.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cloner {
    key: Key,
    clones: Clones,
}

impl Cloner {
    pub(crate) fn of<T: Component + Clone>() -> Cloner {
        Cloner { key: Key::of::<T>(), clones: Clones::of::<T>() }
    }

    /// For a type whose values are `T`s.
    pub(crate) fn of_opaque<T: Component + Clone>(of: DynType) -> Cloner {
        assert!(of.descriptor().holds::<T>());
        Cloner { key: of.key(), clones: Clones::of::<T>() }
    }

    /// For a tag, a record or raw bytes that were defined at run time.
    pub(crate) fn of_bytes(of: DynType) -> Cloner {
        assert!(of.is_plain());
        Cloner { key: of.key(), clones: Clones::of_bytes(of.size()) }
    }

    /// For a tag, whose values are all alike.
    pub(crate) fn by_default<T: Component + Default>() -> Cloner {
        Cloner {
            key: Key::of::<T>(),
            clones: Clones::of_tag(|_, _, count| make_tag_values::<T>(count)),
        }
    }

    /// For a store that the library fills, if this describes one.
    pub(crate) fn of_plain(descriptor: &Descriptor) -> Option<Cloner> {
        let clones = match descriptor.role() {
            Role::Component => return None,
            Role::Link(_) => Clones::of::<Eid>(),
            Role::AssignedGroup => Clones::of::<u32>(),
        };
        Some(Cloner { key: descriptor.key(), clones })
    }

    /// As [`of_plain`](Self::of_plain), and also for the library's own tags, of which anybody may
    /// make any number.
    pub(crate) fn of_own(store: &Store) -> Option<Cloner> {
        let mark = Cloner { key: store.descriptor.key(), clones: Clones::of_tag(|_, _, _| {}) };
        if store.is_change_tag || store.descriptor.key().is::<Despawning>() {
            Some(mark)
        } else {
            Cloner::of_plain(&store.descriptor)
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
