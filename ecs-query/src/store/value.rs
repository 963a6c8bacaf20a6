//! Values whose type is known only at run time: borrowed, lent for writing, and owned.
//!
//! The `unsafe` code here relies on an invariant for records and raw bytes: every byte is
//! initialised, padding is zero, and each `bool` is 0 or 1. Only this file, `read.rs`, `write.rs`
//! and `query/dynamic/row.rs` make or write such values.
#![allow(unsafe_code)]

use std::any::{Any, TypeId, type_name};
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::{alloc, fmt, ptr, slice};

use atomic_refcell::AtomicRef;
use ecs_eid::Eid;

use crate::error::DynError;
use crate::types::{Component, DynType, Scalar, TypeKind};

/// A component whose type is known only at run time, borrowed for reading. A method that takes the
/// name of a field is O(fields), and the others are O(1) unless they copy the value.
pub struct DynRef<'a> {
    of: DynType,
    value: *mut u8,
    /// `None` if something else holds the borrow, or none is needed.
    _guard: Option<AtomicRef<'a, ()>>,
}

// SAFETY: a `DynRef` is a shared reference to a component, and components are `Send + Sync`. That
// also covers `DynMut` and `OwnedValue`, which wrap it to write or own a component.
unsafe impl Send for DynRef<'_> {}
// SAFETY: as above.
unsafe impl Sync for DynRef<'_> {}

impl<'a> DynRef<'a> {
    /// # Safety
    /// `value` must point to a value of the type `of`. Nobody may write that value while `guard` is
    /// held, or during `'a` if there is no guard.
    #[inline]
    pub(crate) unsafe fn new(
        of: DynType,
        value: *mut u8,
        guard: Option<AtomicRef<'a, ()>>,
    ) -> Self {
        DynRef { of, value, _guard: guard }
    }

    /// As [`DynMut::of_any`].
    pub(crate) fn of_any(of: DynType, value: &'a dyn Any) -> Option<Self> {
        let address = match value.downcast_ref::<OwnedValue>() {
            Some(owned) => (owned.of == of).then_some(owned.value),
            None => (of.key().rust() == Some(value.type_id()))
                .then_some(ptr::from_ref(value).cast_mut().cast()),
        };
        // SAFETY: the type was checked above, and `value` is borrowed for `'a`.
        address.map(|value| unsafe { DynRef::new(of, value, None) })
    }

    /// The value's type.
    #[inline]
    pub fn dyn_type(&self) -> DynType {
        self.of
    }

    /// Reads a field of a record. If `T` is an array, it covers up to 16 fields from that one on.
    ///
    /// # Errors
    /// [`DynError::UnknownField`], or [`DynError::WrongType`] if the field is not a `T`.
    pub fn get<T: Component>(&self, field: &str) -> Result<&T, DynError> {
        let offset = self.of.offset_of(field, TypeId::of::<T>(), type_name::<T>())?;
        // SAFETY: `offset_of` checked that the record has a `T` at this offset.
        Ok(unsafe { &*self.value.add(offset).cast() })
    }

    /// The whole value, if it is a `T`. That works for a Rust component, for an opaque value, and
    /// for a link as an [`Eid`]. A record or raw bytes can be read as a scalar, or as an array of
    /// up to 16.
    pub fn downcast<T: Component>(&self) -> Option<&T> {
        // SAFETY: `is_whole` checked that the value is a `T`.
        self.of.is_whole(TypeId::of::<T>()).then(|| unsafe { &*self.value.cast() })
    }

    /// The bytes of a record or of raw bytes, in native byte order. Padding is zero.
    pub fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: all bytes of a plain type's value are initialised.
        self.of.is_plain().then(|| unsafe { slice::from_raw_parts(self.value, self.of.size()) })
    }

    /// A copy of the value, if it is a record, raw bytes or a tag that was defined at run time.
    pub fn copied(&self) -> Option<DynValue> {
        self.of.value_from_bytes(self.bytes()?).ok()
    }
}

/// A component whose type is known only at run time, lent for writing. It also has the methods of
/// [`DynRef`], and their costs.
pub struct DynMut<'a>(DynRef<'a>);

impl<'a> DynMut<'a> {
    /// # Safety
    /// `value` must point to a value of the type `of`, and nobody else may use that value during
    /// `'a`.
    #[inline]
    pub(crate) unsafe fn new(of: DynType, value: *mut u8) -> Self {
        DynMut(DynRef { of, value, _guard: None })
    }

    /// Wraps `value`, which is an [`OwnedValue`] or a Rust value. Returns `None` unless it is of
    /// the type `of`.
    pub(crate) fn of_any(of: DynType, value: &'a mut dyn Any) -> Option<Self> {
        if value.is::<OwnedValue>() {
            return value.downcast_mut().map(OwnedValue::lend).filter(|value| value.of == of);
        }
        let is_right = of.key().rust() == Some((*value).type_id());
        // SAFETY: the type was checked above, and `value` is borrowed exclusively for `'a`.
        is_right.then(|| unsafe { DynMut::new(of, ptr::from_mut(value).cast()) })
    }

    /// As [`DynRef::get`], for writing.
    ///
    /// # Errors
    /// As for [`DynRef::get`].
    pub fn get_mut<T: Component>(&mut self, field: &str) -> Result<&mut T, DynError> {
        let offset = self.of.offset_of(field, TypeId::of::<T>(), type_name::<T>())?;
        // SAFETY: `offset_of` checked that the record has a `T` at this offset, and `&mut self` is
        // exclusive.
        Ok(unsafe { &mut *self.value.add(offset).cast() })
    }

    /// Sets a field of a record, or several if `T` is an array.
    ///
    /// # Errors
    /// As for [`DynRef::get`].
    pub fn set<T: Component>(&mut self, field: &str, value: T) -> Result<(), DynError> {
        self.get_mut(field).map(|old| *old = value)
    }

    /// As [`DynRef::downcast`], for writing.
    pub fn downcast_mut<T: Component>(&mut self) -> Option<&mut T> {
        DynMut(DynRef { _guard: None, ..self.0 }).into_mut()
    }

    fn into_mut<T: Component>(self) -> Option<&'a mut T> {
        // SAFETY: `is_whole` checked that the value is a `T`, and `self` had the only access to it.
        self.of.is_whole(TypeId::of::<T>()).then(|| unsafe { &mut *self.value.cast() })
    }

    /// Replaces each eid field of a record with what `renamed` returns for it.
    pub(crate) fn relink(&mut self, renamed: impl Fn(Eid) -> Option<Eid>) {
        for field in self.of.fields().iter().filter(|field| field.scalar() == Scalar::Eid) {
            // SAFETY: the record has an `Option<Eid>` at this offset, and `&mut self` is exclusive.
            let link = unsafe { &mut *self.value.add(field.offset()).cast::<Option<Eid>>() };
            *link = link.and_then(&renamed);
        }
    }

    /// Overwrites a record or raw bytes. Padding is ignored, and a `bool` is true unless it is
    /// zero.
    ///
    /// # Errors
    /// [`DynError::WrongType`] for any other kind of type, or for the wrong number of bytes.
    pub fn set_bytes(&mut self, bytes: &[u8]) -> Result<(), DynError> {
        if !self.of.is_plain() || bytes.len() != self.of.size() {
            return Err(self.of.is_not(format_args!("{} bytes", bytes.len())));
        }
        // SAFETY: the value has this many bytes, and the writes below keep its padding zero and its
        // `bool`s 0 or 1.
        let target = unsafe { slice::from_raw_parts_mut(self.value, bytes.len()) };
        if self.of.takes_any_bytes() {
            target.copy_from_slice(bytes);
            return Ok(());
        }
        for field in self.of.fields() {
            match field.scalar() {
                Scalar::Bool => target[field.offset()] = u8::from(bytes[field.offset()] != 0),
                _ => target[field.range()].copy_from_slice(&bytes[field.range()]),
            }
        }
        Ok(())
    }
}

/// An owned value on the heap. Unlike a [`DynValue`], it may be a link, so users never get one.
pub(crate) struct OwnedValue(DynRef<'static>);

/// Heap memory for one value. Dropping it frees the memory, and runs no destructor.
struct Allocation(DynType, *mut u8);

impl Allocation {
    /// Allocates zeroed memory.
    fn new(of: DynType) -> Allocation {
        let layout = of.descriptor().shape().layout();
        if layout.size() == 0 {
            return Allocation(of, ptr::without_provenance_mut(layout.align()));
        }
        // SAFETY: the size is not zero.
        let memory = unsafe { alloc::alloc_zeroed(layout) };
        if memory.is_null() { alloc::handle_alloc_error(layout) } else { Allocation(of, memory) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.0.size() > 0 {
            // SAFETY: `new` allocated it with this layout.
            unsafe { alloc::dealloc(self.1, self.0.descriptor().shape().layout()) }
        }
    }
}

impl OwnedValue {
    /// # Safety
    /// `fill` must leave a value of the type `of` in the zeroed memory that it gets, or panic.
    pub(super) unsafe fn new(of: DynType, fill: impl FnOnce(*mut u8)) -> OwnedValue {
        let memory = Allocation::new(of);
        fill(memory.1);
        OwnedValue(DynRef { of, value: ManuallyDrop::new(memory).1, _guard: None })
    }

    /// Boxes `value` as a value of the type `of`. It panics unless that type holds `T`s.
    pub(crate) fn of<T: Component>(of: DynType, value: T) -> OwnedValue {
        assert!(of.descriptor().holds::<T>());
        // SAFETY: the values of `of` are `T`s, as asserted above.
        unsafe { OwnedValue::new(of, |memory| memory.cast::<T>().write(value)) }
    }

    /// The `T` in `value`, which is either a `T` or an `OwnedValue` that holds one.
    pub(crate) fn downcast_any<T: Component>(value: &mut dyn Any) -> Option<&mut T> {
        match value.is::<OwnedValue>() {
            true => value.downcast_mut().and_then(|owned: &mut OwnedValue| owned.lend().into_mut()),
            false => value.downcast_mut(),
        }
    }

    pub(crate) fn lend(&mut self) -> DynMut<'_> {
        // SAFETY: `self` owns the value, and `&mut self` is exclusive.
        unsafe { DynMut::new(self.of, self.value) }
    }

    /// Lets `receive` move the value out, and then frees the memory without running the destructor.
    pub(super) fn give_up<R>(self, receive: impl FnOnce(*mut u8) -> R) -> R {
        let this = ManuallyDrop::new(self);
        let memory = Allocation(this.of, this.value);
        receive(memory.1)
    }

    /// Swaps the value with the one at `other`.
    ///
    /// # Safety
    /// `other` must point to a value of the same type, which nobody else is using.
    pub(super) unsafe fn swap(&mut self, other: *mut u8) {
        let [ours, other] = [self.value, other].map(<*mut u8>::cast::<std::mem::MaybeUninit<u8>>);
        // SAFETY: both are values of that size, and they cannot overlap, since `self` has its own
        // allocation.
        unsafe { ptr::swap_nonoverlapping(ours, other, self.of.size()) }
    }
}

impl Drop for OwnedValue {
    fn drop(&mut self) {
        let memory = Allocation(self.of, self.value);
        // SAFETY: `self` owns the value, and nothing uses it after this.
        unsafe { self.of.descriptor().shape().drop_value(memory.1) }
    }
}

/// An owned component whose type is known only at run time. It takes one allocation, and has the
/// methods of [`DynRef`].
///
/// It is a [`Bundle`](crate::Bundle) by itself: `world.spawn(value)`, or
/// `(Position(0.0),).and(value)`. It is not `Sync`, so that `(value,)`, which would store the
/// wrapper, does not compile.
pub struct DynValue(OwnedValue, PhantomData<Cell<AddItWithAndNotInATuple>>);

/// The compiler names this when it refuses `(value,)`.
struct AddItWithAndNotInATuple;

impl DynValue {
    /// A Rust value as a component of its own type.
    pub fn of<T: Component>(value: T) -> DynValue {
        DynValue::new(OwnedValue::of(DynType::of::<T>(), value))
    }

    /// `value` must not be a link.
    pub(crate) fn new(value: OwnedValue) -> DynValue {
        DynValue(value, PhantomData)
    }

    pub(crate) fn as_owned(&self) -> &OwnedValue {
        &self.0
    }

    pub(crate) fn into_owned(self) -> OwnedValue {
        self.0
    }

    /// Sets a field as [`DynMut::set`] does, and returns the value.
    ///
    /// # Errors
    /// As for [`DynRef::get`].
    pub fn with<T: Component>(mut self, field: &str, value: T) -> Result<DynValue, DynError> {
        self.to_mut().set(field, value)?;
        Ok(self)
    }

    /// Borrows the value for writing. O(1).
    pub fn to_mut(&mut self) -> DynMut<'_> {
        self.0.lend()
    }

    /// Unwraps the Rust value or opaque value. O(1).
    ///
    /// # Errors
    /// Returns `self` if [`DynRef::downcast`] would not accept `T`.
    pub fn into_inner<T: Component>(self) -> Result<T, DynValue> {
        match self.of.is_whole(TypeId::of::<T>()) {
            // SAFETY: `is_whole` checked that the value is a `T`, and `give_up` does not drop it.
            true => Ok(self.0.give_up(|value| unsafe { value.cast::<T>().read() })),
            false => Err(self),
        }
    }
}

/// # Making values
impl DynType {
    /// A new tag, record or raw bytes, with every field zero, `false` or `None`. O(size).
    ///
    /// # Errors
    /// [`DynError::WrongType`] for an opaque type or a Rust type, except a tag whose `Default` is
    /// known.
    pub fn zeroed(self) -> Result<DynValue, DynError> {
        let make_tags = self.make_tags();
        if !self.is_plain() && make_tags.is_none() {
            return Err(self.is_not("made of zeroes"));
        }
        // SAFETY: zero is a valid value of each scalar. For a tag, `make_tags` makes the value.
        let value =
            unsafe { OwnedValue::new(self, |_| make_tags.into_iter().for_each(|make| make(1))) };
        Ok(DynValue::new(value))
    }

    /// A new record or raw bytes, written as by [`DynMut::set_bytes`]. O(size).
    ///
    /// # Errors
    /// As for [`DynMut::set_bytes`].
    pub fn value_from_bytes(self, bytes: &[u8]) -> Result<DynValue, DynError> {
        let mut value = self.zeroed()?;
        value.to_mut().set_bytes(bytes)?;
        Ok(value)
    }

    /// A new value of this type, from a `T` that [`DynRef::downcast`] accepts for it. O(size).
    ///
    /// # Errors
    /// [`DynError::WrongType`] if this type's values are not `T`s, or are links.
    pub fn value<T: Component>(self, value: T) -> Result<DynValue, DynError> {
        if !self.is_whole(TypeId::of::<T>()) || self.kind() == TypeKind::Link {
            return Err(self.is_not(format_args!("a `{}`", type_name::<T>())));
        }
        // SAFETY: `is_whole` checked that the values of this type are `T`s.
        Ok(DynValue::new(unsafe {
            OwnedValue::new(self, |memory| memory.cast::<T>().write(value))
        }))
    }
}

macro_rules! reads_as_ref {
    ($name:ty, $life:lifetime $(, $generic:lifetime)?) => {
        impl$(<$generic>)? Deref for $name {
            type Target = DynRef<$life>;

            #[inline]
            fn deref(&self) -> &DynRef<$life> {
                &self.0
            }
        }

        impl$(<$generic>)? fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (**self).fmt(f)
            }
        }
    };
}

// This is sound because a `DynRef` cannot be copied, and lends nothing for longer than `&self`.
reads_as_ref!(DynMut<'a>, 'a, 'a);
reads_as_ref!(OwnedValue, 'static);
reads_as_ref!(DynValue, 'static);

/// Shows the name of its type, and the fields of a record or raw bytes.
impl fmt::Debug for DynRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, bytes) = (self.of.name(), self.bytes().unwrap_or_default());
        if self.of.kind() == TypeKind::Bytes {
            return f.debug_tuple(name).field(&bytes).finish();
        }
        let mut record = f.debug_struct(name);
        self.of
            .fields()
            .iter()
            .for_each(|field| _ = record.field(field.name(), &field.read(bytes)));
        record.finish()
    }
}
