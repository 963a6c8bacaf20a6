//! Values whose type is known only at run time: borrowed, lent for writing, and owned.
//!
//! Every byte of a record or of raw bytes is initialised, its padding is zero, and each of its
//! `bool`s is 0 or 1. All that makes or writes such a value is here, in `read.rs`, `write.rs` or
//! `query/dynamic/row.rs`.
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
    /// `None` if somebody else holds the borrow.
    _guard: Option<AtomicRef<'a, ()>>,
}

// SAFETY: it is a shared reference to a component, which is `Send + Sync`. So are the wrappers
// through which it writes or owns one.
unsafe impl Send for DynRef<'_> {}
// SAFETY: as above.
unsafe impl Sync for DynRef<'_> {}

impl<'a> DynRef<'a> {
    /// # Safety
    /// `value` must be of the type `of`, and nobody may write it during `'a`, or while the guard is
    /// held if there is one.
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
        // SAFETY: it is of that type, and is borrowed.
        address.map(|value| unsafe { DynRef::new(of, value, None) })
    }

    /// Its type.
    #[inline]
    pub fn dyn_type(&self) -> DynType {
        self.of
    }

    /// A field of a record, or an array of up to 16 fields from that one on.
    ///
    /// # Errors
    /// [`DynError::UnknownField`], or [`DynError::WrongType`] unless that is a `T`.
    pub fn get<T: Component>(&self, field: &str) -> Result<&T, DynError> {
        let offset = self.of.offset_of(field, TypeId::of::<T>(), type_name::<T>())?;
        // SAFETY: the type has a `T` there.
        Ok(unsafe { &*self.value.add(offset).cast() })
    }

    /// The whole value, if it is a `T`: a Rust component, an opaque value, the [`Eid`]
    /// of a link, or a record or raw bytes as a scalar or an array of up to 16.
    pub fn downcast<T: Component>(&self) -> Option<&T> {
        // SAFETY: it is a `T`.
        self.of.is_whole(TypeId::of::<T>()).then(|| unsafe { &*self.value.cast() })
    }

    /// The bytes of a record or of raw bytes, in the machine's order. Padding is zero.
    pub fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: all bytes of such a value are initialised.
        self.of.is_plain().then(|| unsafe { slice::from_raw_parts(self.value, self.of.size()) })
    }

    /// A copy of a record, of raw bytes or of a tag that was defined at run time.
    pub fn copied(&self) -> Option<DynValue> {
        self.of.value_from_bytes(self.bytes()?).ok()
    }
}

/// A component whose type is known only at run time, lent for writing. It also has the methods of
/// [`DynRef`], and their costs.
pub struct DynMut<'a>(DynRef<'a>);

impl<'a> DynMut<'a> {
    /// # Safety
    /// `value` must be of the type `of`, and nobody else may use it during `'a`.
    #[inline]
    pub(crate) unsafe fn new(of: DynType, value: *mut u8) -> Self {
        DynMut(DynRef { of, value, _guard: None })
    }

    /// A value that is an [`OwnedValue`] or a Rust value, if it is of the type `of`.
    pub(crate) fn of_any(of: DynType, value: &'a mut dyn Any) -> Option<Self> {
        if value.is::<OwnedValue>() {
            return value.downcast_mut().map(OwnedValue::lend).filter(|value| value.of == of);
        }
        let is_right = of.key().rust() == Some((*value).type_id());
        // SAFETY: it is of that type, and is borrowed exclusively.
        is_right.then(|| unsafe { DynMut::new(of, ptr::from_mut(value).cast()) })
    }

    /// As [`DynRef::get`], to change.
    ///
    /// # Errors
    /// As for [`DynRef::get`].
    pub fn get_mut<T: Component>(&mut self, field: &str) -> Result<&mut T, DynError> {
        let offset = self.of.offset_of(field, TypeId::of::<T>(), type_name::<T>())?;
        // SAFETY: the type has a `T` there, and `&mut self` is exclusive.
        Ok(unsafe { &mut *self.value.add(offset).cast() })
    }

    /// Writes what [`get_mut`](Self::get_mut) gives.
    ///
    /// # Errors
    /// As for [`DynRef::get`].
    pub fn set<T: Component>(&mut self, field: &str, value: T) -> Result<(), DynError> {
        self.get_mut(field).map(|old| *old = value)
    }

    /// As [`DynRef::downcast`], to change.
    pub fn downcast_mut<T: Component>(&mut self) -> Option<&mut T> {
        DynMut(DynRef { _guard: None, ..self.0 }).into_mut()
    }

    fn into_mut<T: Component>(self) -> Option<&'a mut T> {
        // SAFETY: it is a `T`, which nobody else uses.
        self.of.is_whole(TypeId::of::<T>()).then(|| unsafe { &mut *self.value.cast() })
    }

    /// Replaces each eid in the fields of a record.
    pub(crate) fn relink(&mut self, renamed: impl Fn(Eid) -> Option<Eid>) {
        for field in self.of.fields().iter().filter(|field| field.scalar() == Scalar::Eid) {
            // SAFETY: the type has such a field there, and `&mut self` is exclusive.
            let link = unsafe { &mut *self.value.add(field.offset()).cast::<Option<Eid>>() };
            *link = link.and_then(&renamed);
        }
    }

    /// Overwrites a record or raw bytes. Padding is ignored, and a `bool` is true unless it is zero.
    ///
    /// # Errors
    /// [`DynError::WrongType`] for another kind of type, or another number of bytes.
    pub fn set_bytes(&mut self, bytes: &[u8]) -> Result<(), DynError> {
        if !self.of.is_plain() || bytes.len() != self.of.size() {
            return Err(self.of.is_not(format_args!("{} bytes", bytes.len())));
        }
        // SAFETY: the value has so many bytes, and what follows keeps it valid.
        let own = unsafe { slice::from_raw_parts_mut(self.value, bytes.len()) };
        if self.of.takes_any_bytes() {
            own.copy_from_slice(bytes);
            return Ok(());
        }
        for field in self.of.fields() {
            match field.scalar() {
                Scalar::Bool => own[field.offset()] = u8::from(bytes[field.offset()] != 0),
                _ => own[field.range()].copy_from_slice(&bytes[field.range()]),
            }
        }
        Ok(())
    }
}

/// A value on the heap. Unlike a [`DynValue`], it may be a link.
pub(crate) struct OwnedValue(DynRef<'static>);

/// Memory for one value, which holds none.
struct Room(DynType, *mut u8);

impl Room {
    /// Its bytes are zero.
    fn new(of: DynType) -> Room {
        let layout = of.descriptor().shape().layout();
        if layout.size() == 0 {
            return Room(of, ptr::without_provenance_mut(layout.align()));
        }
        // SAFETY: the size is not zero.
        let memory = unsafe { alloc::alloc_zeroed(layout) };
        if memory.is_null() { alloc::handle_alloc_error(layout) } else { Room(of, memory) }
    }
}

impl Drop for Room {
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
        let room = Room::new(of);
        fill(room.1);
        OwnedValue(DynRef { of, value: ManuallyDrop::new(room).1, _guard: None })
    }

    /// `value` as a value of the type `of`, which holds `T`s.
    pub(crate) fn of<T: Component>(of: DynType, value: T) -> OwnedValue {
        assert!(of.descriptor().holds::<T>());
        // SAFETY: its values are `T`s.
        unsafe { OwnedValue::new(of, |room| room.cast::<T>().write(value)) }
    }

    /// A value that is a `T`, or an `OwnedValue` of one.
    pub(crate) fn downcast_any<T: Component>(value: &mut dyn Any) -> Option<&mut T> {
        match value.is::<OwnedValue>() {
            true => value.downcast_mut().and_then(|owned: &mut OwnedValue| owned.lend().into_mut()),
            false => value.downcast_mut(),
        }
    }

    pub(crate) fn lend(&mut self) -> DynMut<'_> {
        // SAFETY: it owns the value, and `&mut self` is exclusive.
        unsafe { DynMut::new(self.of, self.value) }
    }

    /// Lets `receive` move the value out, and frees its memory.
    pub(super) fn give_up<R>(self, receive: impl FnOnce(*mut u8) -> R) -> R {
        let this = ManuallyDrop::new(self);
        let room = Room(this.of, this.value);
        receive(room.1)
    }

    /// Swaps its value with another.
    ///
    /// # Safety
    /// That must be of its type, and nobody else may be using it.
    pub(super) unsafe fn swap(&mut self, other: *mut u8) {
        let [own, other] = [self.value, other].map(<*mut u8>::cast::<std::mem::MaybeUninit<u8>>);
        // SAFETY: both are values of that size, and this one is in memory of its own.
        unsafe { ptr::swap_nonoverlapping(own, other, self.of.size()) }
    }
}

impl Drop for OwnedValue {
    fn drop(&mut self) {
        let room = Room(self.of, self.value);
        // SAFETY: it owns the value.
        unsafe { self.of.descriptor().shape().drop_value(room.1) }
    }
}

/// An owned component whose type is known only at run time. It takes one allocation, and has the
/// methods of [`DynRef`].
///
/// It is a [`Bundle`](crate::Bundle) by itself: `world.spawn(value)`, or `(Position(0.0),).and(value)`.
/// It is not `Sync`, so that `(value,)`, which would store the wrapper, does not compile.
pub struct DynValue(OwnedValue, PhantomData<Cell<AddItWithAndNotInATuple>>);

/// The compiler names this when it refuses `(value,)`.
struct AddItWithAndNotInATuple;

impl DynValue {
    /// A Rust value as a component of its own type.
    pub fn of<T: Component>(value: T) -> DynValue {
        DynValue::new(OwnedValue::of(DynType::of::<T>(), value))
    }

    /// It is no link.
    pub(crate) fn new(value: OwnedValue) -> DynValue {
        DynValue(value, PhantomData)
    }

    pub(crate) fn as_owned(&self) -> &OwnedValue {
        &self.0
    }

    pub(crate) fn into_owned(self) -> OwnedValue {
        self.0
    }

    /// The value with a field set, as by [`DynMut::set`].
    ///
    /// # Errors
    /// As for [`DynRef::get`].
    pub fn with<T: Component>(mut self, field: &str, value: T) -> Result<DynValue, DynError> {
        self.to_mut().set(field, value)?;
        Ok(self)
    }

    /// Lends it for writing. O(1).
    pub fn to_mut(&mut self) -> DynMut<'_> {
        self.0.lend()
    }

    /// The Rust value or opaque value in it. O(1).
    ///
    /// # Errors
    /// It comes back unless it is a `T`, as [`DynRef::downcast`] has it.
    pub fn into_inner<T: Component>(self) -> Result<T, DynValue> {
        match self.of.is_whole(TypeId::of::<T>()) {
            // SAFETY: it is a `T`, which is given up.
            true => Ok(self.0.give_up(|value| unsafe { value.cast::<T>().read() })),
            false => Err(self),
        }
    }
}

/// # Making values
impl DynType {
    /// A tag, or a record or raw bytes in which all is zero, false or `None`. O(size).
    ///
    /// # Errors
    /// [`DynError::WrongType`] for an opaque or Rust type, but for a tag that has its `Default`.
    pub fn zeroed(self) -> Result<DynValue, DynError> {
        let make_tags = self.make_tags();
        if !self.is_plain() && make_tags.is_none() {
            return Err(self.is_not("made of zeroes"));
        }
        // SAFETY: zero is a value of each scalar, and a tag's value is made.
        let value =
            unsafe { OwnedValue::new(self, |_| make_tags.into_iter().for_each(|make| make(1))) };
        Ok(DynValue::new(value))
    }

    /// A record or raw bytes, as [`DynMut::set_bytes`] writes them. O(size).
    ///
    /// # Errors
    /// As for that.
    pub fn value_from_bytes(self, bytes: &[u8]) -> Result<DynValue, DynError> {
        let mut value = self.zeroed()?;
        value.to_mut().set_bytes(bytes)?;
        Ok(value)
    }

    /// A value of this type, from all of it as [`DynRef::downcast`] would give it. O(size).
    ///
    /// # Errors
    /// [`DynError::WrongType`] unless it is a `T`, and for a link.
    pub fn value<T: Component>(self, value: T) -> Result<DynValue, DynError> {
        if !self.is_whole(TypeId::of::<T>()) || self.kind() == TypeKind::Link {
            return Err(self.is_not(format_args!("a `{}`", type_name::<T>())));
        }
        // SAFETY: its values are `T`s.
        Ok(DynValue::new(unsafe { OwnedValue::new(self, |room| room.cast::<T>().write(value)) }))
    }
}

macro_rules! reads_as_ref {
    ($name:ty, $life:lifetime $(, $own:lifetime)?) => {
        impl$(<$own>)? Deref for $name {
            type Target = DynRef<$life>;

            #[inline]
            fn deref(&self) -> &DynRef<$life> {
                &self.0
            }
        }

        impl$(<$own>)? fmt::Debug for $name {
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
