//! Reaching the store of a type that is named at run time, without a search.
#![allow(unsafe_code)]

use std::any::TypeId;
use std::cell::Cell;
use std::slice;

use ecs_core::raw::{Bits, Panics};

use super::{DynMut, Store, Stores};
use crate::component::{ComponentId, Key};
use crate::{Component, DynType, Error, TypeKind};

/// A type that remembers where its store was. It is good in every world, and searches again only in
/// one that has the store elsewhere.
#[derive(Clone, Debug)]
pub struct Handle {
    of: DynType,
    /// That of the type, without a look at its facts.
    key: Key,
    position: Cell<usize>,
    /// The size of a value that is nothing but bytes, and otherwise 0.
    readable: usize,
    /// The same, if any bytes are a value.
    writable: usize,
    /// What the values of an opaque type are.
    opaque: Option<TypeId>,
}

impl Handle {
    /// A handle that has yet to search.
    pub fn new(of: DynType) -> Handle {
        let size_if = |is_so| if is_so { of.size() } else { 0 };
        let (readable, writable) = (size_if(of.is_plain()), size_if(of.takes_any_bytes()));
        Handle { of, key: of.key(), position: Cell::new(0), readable, writable, opaque: None }
    }

    /// The same for an opaque type of `T`s, or `None` for any other type.
    pub fn of_opaque<T: Component>(of: DynType) -> Option<Handle> {
        let is_right = of.kind() == TypeKind::Opaque && of.descriptor().holds::<T>();
        is_right.then(|| Handle { opaque: Some(TypeId::of::<T>()), ..Handle::new(of) })
    }

    /// Its type.
    #[inline]
    pub fn dyn_type(&self) -> DynType {
        self.of
    }
}

impl Store {
    /// Which of the 64 indexes from `at * 64` have this type, with some dead ones.
    #[inline]
    pub(crate) fn word(&self, at: usize) -> u64 {
        if self.descriptor.is_tag() { self.tag.get().word(at) } else { self.pool.word(at) }
    }

    /// The first word at or after `from` that is not zero.
    #[inline]
    pub(crate) fn next_word(&self, from: usize) -> Option<usize> {
        match self.descriptor.is_tag() {
            true => self.tag.get().next_word(from),
            false => self.pool.next_word(from),
        }
    }
}

impl Stores {
    /// As [`register`](Self::register).
    #[inline]
    pub(crate) fn id_by(&mut self, handle: &Handle) -> ComponentId {
        let found = self.all.get(handle.position.get());
        if found.is_none_or(|store| store.descriptor.key() != handle.key) {
            self.search_by(handle);
        }
        ComponentId::at(handle.position.get())
    }

    #[cold]
    fn search_by(&mut self, handle: &Handle) {
        handle.position.set(self.register(handle.of.descriptor()).position());
    }

    /// The store of a type, which is made if need be.
    #[inline]
    pub(crate) fn store_by(&mut self, handle: &Handle) -> &Store {
        let id = self.id_by(handle);
        self.at(id)
    }

    /// The value at `index`, if there is one. Followers hear of it only if `is_written`.
    #[inline]
    pub(crate) fn value_by(
        &mut self,
        handle: &Handle,
        index: u32,
        is_written: bool,
    ) -> Option<Result<DynMut<'_>, Error>> {
        let id = self.id_by(handle);
        self.hand_out((id, handle.of), index, is_written)
    }

    /// The bytes of the record or raw bytes at `index`, if there are any.
    #[inline(always)]
    pub(crate) fn bytes_by(&mut self, handle: &Handle, index: u32) -> Option<&[u8]> {
        let value = self.store_by(handle).pool.get(index).filter(|_| handle.readable > 0)?;
        // SAFETY: the store is that of the handle, whose values are so many initialised bytes, and
        // `&mut self` keeps writers away.
        Some(unsafe { slice::from_raw_parts(value, handle.readable) })
    }

    /// The value at `index`, if there is one and the handle was made for an opaque type of `T`s.
    #[inline(always)]
    pub(crate) fn opaque_by<T: Component>(&mut self, handle: &Handle, index: u32) -> Option<&T> {
        let is_right = handle.opaque == Some(TypeId::of::<T>());
        let value = self.store_by(handle).pool.get(index).filter(|_| is_right)?;
        // SAFETY: the store is that of the handle, which holds `T`s, and `&mut self` keeps writers away.
        Some(unsafe { &*value.cast() })
    }

    /// As [`bytes_by`](Self::bytes_by) to write, unless the type has padding or a `bool`.
    #[inline(always)]
    pub(crate) fn bytes_mut_by(&mut self, handle: &Handle, index: u32) -> Option<&mut [u8]> {
        let id = self.id_by(handle);
        let value = self.at(id).pool.get(index).filter(|_| handle.writable > 0)?;
        if self.at(id).is_recorded() {
            self.record_changed(id, index);
        }
        // SAFETY: as there. Any bytes are a value of it, and recording does not move it.
        Some(unsafe { slice::from_raw_parts_mut(value, handle.writable) })
    }

    /// As [`insert_dyn`](Self::insert_dyn) of a plain type's value of these bytes, which it has not
    /// made unless that is the simpler way.
    #[inline]
    pub(crate) fn insert_by(
        &mut self,
        handle: &Handle,
        index: u32,
        bytes: &[u8],
        panics: &mut Panics,
    ) {
        let id = self.id_by(handle);
        let pool = &mut self.listed(id).pool;
        // SAFETY: any bytes of this size are a value of the store's type, and the slot gets them at once.
        unsafe {
            if handle.writable > 0
                && handle.writable == bytes.len()
                && let Ok(slot) =
                    pool.claim_sized(index, bytes.len()).map_or_else(|| pool.slot_for(index), Ok)
            {
                slot.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                return self.record_added(id, index..index + 1);
            }
        }
        let value = handle.of.value_from_bytes(bytes).expect("they are those of a plain type");
        self.insert_dyn(index, value.into_owned(), panics);
    }

    /// The bits of a tag, and what must be told how many of them are newly set.
    #[inline]
    pub(crate) fn bits_by(&mut self, tag: &Handle) -> Result<(&mut Bits, impl Fn(usize)), Error> {
        let make_tags = tag.of.make_tags().ok_or_else(|| Error::NotATag(tag.of.name()))?;
        let id = self.id_by(tag);
        Ok((self.listed(id).tag.get_mut(), make_tags))
    }
}
