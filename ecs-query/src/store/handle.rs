//! Access to the store of a run-time type without a hash lookup, for the Lua module. Each method
//! whose name ends in `_by` takes a [`StoreHandle`].

use std::cell::Cell;

use ecs_core::raw::{Bits, Panics};

use super::{DynMut, Store, Stores};
use crate::error::Error;
use crate::types::{Component, ComponentId, DynType, Key, TypeKind};

/// A [`DynType`] that caches the position of its store. It is valid in every world, and searches
/// again only if that world has the store at another position.
#[derive(Clone, Debug)]
pub struct StoreHandle {
    of: DynType,
    /// The key of `of`, copied here to save an indirection.
    key: Key,
    position: Cell<usize>,
}

impl StoreHandle {
    /// A handle that will search for the store on its first use.
    pub fn new(of: DynType) -> StoreHandle {
        StoreHandle { of, key: of.key(), position: Cell::new(0) }
    }

    /// As [`new`](Self::new), but returns `None` unless `of` is an opaque type of `T`s.
    pub fn of_opaque<T: Component>(of: DynType) -> Option<StoreHandle> {
        let is_right = of.kind() == TypeKind::Opaque && of.descriptor().holds::<T>();
        is_right.then(|| StoreHandle::new(of))
    }

    /// The handle's type.
    #[inline]
    pub fn dyn_type(&self) -> DynType {
        self.of
    }
}

impl Stores {
    /// As [`register`](Self::register).
    #[inline]
    pub(crate) fn id_by(&mut self, handle: &StoreHandle) -> ComponentId {
        let found = self.all.get(handle.position.get());
        if found.is_none_or(|store| store.descriptor.key() != handle.key) {
            self.search_by(handle);
        }
        ComponentId::at(handle.position.get())
    }

    #[cold]
    fn search_by(&mut self, handle: &StoreHandle) {
        handle.position.set(self.register(handle.of.descriptor()).position());
    }

    /// The store of a type, which is made if need be.
    #[inline]
    pub(crate) fn store_by(&mut self, handle: &StoreHandle) -> &Store {
        let id = self.id_by(handle);
        self.at(id)
    }

    /// The value at `index`, if there is one. It is recorded as changed only if `is_written`.
    #[inline]
    pub(crate) fn value_by(
        &mut self,
        handle: &StoreHandle,
        index: u32,
        is_written: bool,
    ) -> Option<Result<DynMut<'_>, Error>> {
        let id = self.id_by(handle);
        self.hand_out((id, handle.of), index, is_written)
    }

    /// The bytes of the record or raw bytes at `index`, if there are any.
    #[inline(always)]
    pub(crate) fn bytes_by(&mut self, handle: &StoreHandle, index: u32) -> Option<&[u8]> {
        let id = self.id_by(handle);
        self.at_mut(id).bytes(index)
    }

    /// The value at `index`, if there is one and the handle is that of an opaque type of `T`s.
    #[inline(always)]
    pub(crate) fn opaque_by<T: Component>(
        &mut self,
        handle: &StoreHandle,
        index: u32,
    ) -> Option<&T> {
        let id = self.id_by(handle);
        self.at_mut(id).opaque(index)
    }

    /// As [`bytes_by`](Self::bytes_by), for writing. Returns `None` if the type has padding or a
    /// `bool`.
    #[inline(always)]
    pub(crate) fn bytes_mut_by(&mut self, handle: &StoreHandle, index: u32) -> Option<&mut [u8]> {
        let id = self.id_by(handle);
        self.bytes_mut(id, index)
    }

    /// As [`insert_dyn`](Self::insert_dyn), for the value of a tag, a record or raw bytes that has
    /// these bytes.
    #[inline]
    pub(crate) fn insert_by(
        &mut self,
        handle: &StoreHandle,
        index: u32,
        bytes: &[u8],
        panics: &mut Panics,
    ) {
        let id = self.id_by(handle);
        if !self.try_insert_bytes(id, index, bytes) {
            let value = handle.of.value_from_bytes(bytes).expect("they are those of a plain type");
            self.insert_dyn(index, value.into_owned(), panics);
        }
    }

    /// The bits of a tag, and a function that the caller must call with the number of bits that it
    /// newly sets.
    #[inline]
    pub(crate) fn bits_by(
        &mut self,
        tag: &StoreHandle,
    ) -> Result<(&mut Bits, impl Fn(usize)), Error> {
        let make_tags = tag.of.make_tags().ok_or_else(|| Error::NotATag(tag.of.name()))?;
        let id = self.id_by(tag);
        Ok((self.listed(id).tag.get_mut(), make_tags))
    }
}
