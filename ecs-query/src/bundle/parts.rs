//! A reusable buffer of components whose types are named at run time, for the Lua module. It can be
//! filled again without allocating.

use std::any::Any;
use std::ops::Range;

use ecs_core::raw::Panics;

use super::{Bundle, FlatBundle};
use crate::sealed::Sealed;
use crate::store::{DynMut, DynValue, StoreHandle, Stores};
use crate::types::{DynType, Key};

#[derive(Debug)]
enum Buffered {
    /// A tag, a record or raw bytes, with the range of its bytes in [`ComponentBuffer::bytes`].
    Bytes(StoreHandle, Range<usize>),
    Value(DynValue),
}

impl Buffered {
    #[inline]
    fn dyn_type(&self) -> DynType {
        match self {
            Buffered::Bytes(handle, _) => handle.dyn_type(),
            Buffered::Value(value) => value.dyn_type(),
        }
    }
}

/// A reusable buffer of components of different types.
#[derive(Debug, Default)]
pub struct ComponentBuffer {
    parts: Vec<Buffered>,
    bytes: Vec<u8>,
}

/// A component in [`ComponentBuffer`], borrowed for writing.
#[derive(Debug)]
pub enum BufferedMut<'a> {
    /// A component that was added with [`ComponentBuffer::add_bytes`].
    Bytes(&'a mut [u8]),
    /// A component that was added with [`ComponentBuffer::add`].
    Value(DynMut<'a>),
}

impl ComponentBuffer {
    /// Adds a tag, a record or raw bytes that were defined at run time, as
    /// [`DynType::value_from_bytes`] would make them.
    ///
    /// # Panics
    /// For any other kind of type, or for the wrong number of bytes.
    #[inline]
    pub fn add_bytes(&mut self, of: &StoreHandle, bytes: &[u8]) {
        assert!(of.dyn_type().is_plain() && of.dyn_type().size() == bytes.len());
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        self.parts.push(Buffered::Bytes(of.clone(), start..self.bytes.len()));
    }

    /// Adds any value.
    #[inline]
    pub fn add(&mut self, value: DynValue) {
        self.parts.push(Buffered::Value(value));
    }

    /// The component of the type `of`, if there is one.
    #[inline]
    pub fn get_mut(&mut self, of: DynType) -> Option<BufferedMut<'_>> {
        Some(match self.parts.iter_mut().find(|part| part.dyn_type() == of)? {
            Buffered::Bytes(_, range) => BufferedMut::Bytes(&mut self.bytes[range.clone()]),
            Buffered::Value(value) => BufferedMut::Value(value.to_mut()),
        })
    }

    /// A bundle of the components. Storing the bundle leaves the buffer empty.
    #[inline]
    pub fn drain(&mut self) -> impl Bundle {
        Drain(self)
    }

    /// Drops the component of the type `of`, if there is one.
    pub fn remove(&mut self, of: DynType) {
        self.parts.retain(|part| part.dyn_type() != of);
    }
}

struct Drain<'a>(&'a mut ComponentBuffer);

impl Sealed for Drain<'_> {}

impl Bundle for Drain<'_> {
    #[inline]
    fn into_flat(self) -> impl FlatBundle {
        self
    }
}

impl FlatBundle for Drain<'_> {
    type Slots = ();

    #[inline]
    fn types(&self, visit: &mut impl FnMut(Key, &'static str)) {
        self.0.parts.iter().map(Buffered::dyn_type).for_each(|of| visit(of.key(), of.name()));
    }

    fn show_value(&self, key: Key, visit: &mut dyn FnMut(&dyn Any)) {
        match self.0.parts.iter().find(|part| part.dyn_type().key() == key) {
            Some(Buffered::Bytes(handle, range)) => {
                let value = handle.dyn_type().value_from_bytes(&self.0.bytes[range.clone()]);
                value.expect("they are those of a plain type").show_value(key, visit);
            }
            Some(Buffered::Value(value)) => value.show_value(key, visit),
            None => {}
        }
    }

    fn put(self, stores: &mut Stores, index: u32, panics: &mut Panics) {
        let ComponentBuffer { parts, bytes } = self.0;
        for part in parts.drain(..) {
            match part {
                Buffered::Bytes(handle, range) => {
                    stores.insert_by(&handle, index, &bytes[range], panics)
                }
                Buffered::Value(value) => value.put(stores, index, panics),
            }
        }
        bytes.clear();
    }
}
