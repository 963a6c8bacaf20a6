//! Accessors: handles for the values in a pattern's rows. Their names and types are checked once,
//! when they are made, and not in each row.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;
use std::{fmt, ptr};

use ecs_core::raw::{nearest, quoted};

use super::Pattern;
use super::pattern::PatternTerm;
use crate::error::DynError;
use crate::sealed::Sealed;
use crate::types::Component;

/// The flag in [`AccessorData::id_and_flags`] for a term that is written.
pub(super) const WRITES: u64 = 1;
/// The flag for a term that every match has.
pub(super) const REQUIRED: u64 = 2;

/// Where an accessor's target is in a row. Only a pattern makes one, after it has checked the
/// target's type.
#[derive(Clone, Copy, Debug)]
pub struct AccessorData {
    /// The id of the pattern, combined with [`WRITES`] and [`REQUIRED`], so that a row need test
    /// only this field.
    pub(super) id_and_flags: u64,
    pub(super) column: usize,
    /// The size of a whole value.
    pub(super) size: usize,
    offset: usize,
    /// The number of elements, if the target is a slice.
    len: usize,
}

/// What a [`Row`](crate::Row) can be indexed with: a [`FieldOf`] or a [`ValueOf`]. The trait is
/// sealed.
pub trait Accessor: Sealed + Copy {
    /// The type of the field or value that the accessor refers to.
    type Target: ?Sized;

    #[doc(hidden)]
    fn data(self) -> AccessorData;

    /// The address of the target in the value at `slot`, counting from `values`.
    #[doc(hidden)]
    fn target(self, values: *mut u8, slot: usize) -> *mut Self::Target;
}

/// An [`Accessor`] of whole values, which [`Rows`](crate::Rows) can give as one slice. Only
/// [`ValueOf`] implements it.
pub trait SliceAccessor: Accessor {
    /// The element type of the slice.
    type Element;
}

/// Refers to a field of a record. [`Pattern::field`] makes it, and it works in the rows of that
/// pattern.
pub struct FieldOf<T>(AccessorData, PhantomData<fn(T) -> T>);

/// Refers to a whole value. [`Pattern::value`] or [`Pattern::scalars`] makes it, and it works in
/// the rows of that pattern.
pub struct ValueOf<T: ?Sized>(AccessorData, PhantomData<fn(&T) -> &T>);

macro_rules! handle {
    ($name:ident $($unsized:tt)*) => {
        impl<T: $($unsized)*> Sealed for $name<T> {}

        impl<T: $($unsized)*> Copy for $name<T> {}

        impl<T: $($unsized)*> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T: $($unsized)*> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}<{}>", stringify!($name), type_name::<T>())
            }
        }
    };
}

handle!(FieldOf Sized);
handle!(ValueOf ?Sized);

impl<T> Accessor for FieldOf<T> {
    type Target = T;

    #[inline(always)]
    fn data(self) -> AccessorData {
        self.0
    }

    #[inline(always)]
    fn target(self, values: *mut u8, slot: usize) -> *mut T {
        values.wrapping_add(self.0.offset).wrapping_add(slot * self.0.size).cast()
    }
}

impl<T> Accessor for ValueOf<T> {
    type Target = T;

    #[inline(always)]
    fn data(self) -> AccessorData {
        AccessorData { len: 1, ..self.0 }
    }

    /// The size is a constant here, so that a loop can use vector instructions.
    #[inline(always)]
    fn target(self, values: *mut u8, slot: usize) -> *mut T {
        values.cast::<T>().wrapping_add(slot)
    }
}

impl<T> SliceAccessor for ValueOf<T> {
    type Element = T;
}

impl<T> Accessor for ValueOf<[T]> {
    type Target = [T];

    #[inline(always)]
    fn data(self) -> AccessorData {
        self.0
    }

    #[inline(always)]
    fn target(self, values: *mut u8, slot: usize) -> *mut [T] {
        ptr::slice_from_raw_parts_mut(
            values.cast::<T>().wrapping_add(slot * self.0.len),
            self.0.len,
        )
    }
}

impl<T> SliceAccessor for ValueOf<[T]> {
    type Element = T;
}

impl AccessorData {
    /// The number of elements in this many values.
    #[inline(always)]
    pub(super) fn elements(self, values: usize) -> usize {
        self.len * values
    }
}

/// # Accessors
///
/// Each accessor refers to a term that is read or written, and is valid for this pattern and its
/// clones. Making one costs O(terms + fields), so do that outside the loop.
impl Pattern {
    /// An accessor for a field of a record, such as `position.x`. `T` is the Rust type of the
    /// field's [`Scalar`](crate::Scalar), or an array that covers up to 16 fields from that one on.
    ///
    /// # Errors
    /// [`DynError::UnknownType`], [`DynError::UnknownField`] or [`DynError::WrongType`].
    pub fn field<T: Component>(&self, path: &str) -> Result<FieldOf<T>, DynError> {
        self.find_field(path, TypeId::of::<T>(), type_name::<T>())
            .map(|data| FieldOf(data, PhantomData))
    }

    /// An accessor for a whole value, as [`DynRef::downcast`](crate::DynRef::downcast) gives it: a
    /// Rust component, an opaque value, the eid of a link, or an array for a record whose fields
    /// all have one type.
    ///
    /// # Errors
    /// [`DynError::UnknownType`] or [`DynError::WrongType`].
    pub fn value<T: Component>(&self, name: &str) -> Result<ValueOf<T>, DynError> {
        let (term, data) = self.find_values(name)?;
        match term.of.is_whole(TypeId::of::<T>()) {
            true => Ok(ValueOf(data, PhantomData)),
            false => Err(term.of.is_not(format_args!("a `{}`", type_name::<T>()))),
        }
    }

    /// An accessor for a whole record as a slice, if all its fields are `T`s. There may be any
    /// number of them. With `u8`, it gives the bytes of any record or raw bytes, except a record
    /// that the pattern writes and that has padding or a `bool`.
    ///
    /// # Errors
    /// [`DynError::UnknownType`] or [`DynError::WrongType`].
    pub fn scalars<T: Component>(&self, name: &str) -> Result<ValueOf<[T]>, DynError> {
        let (PatternTerm { of, access, .. }, data) = self.find_values(name)?;
        let has_bytes = if access.writes() { of.takes_any_bytes() } else { of.is_plain() };
        let bytes = (has_bytes && TypeId::of::<T>() == TypeId::of::<u8>()).then(|| of.size());
        match of.count_of(TypeId::of::<T>()).or(bytes) {
            Some(len) => Ok(ValueOf(AccessorData { len, ..data }, PhantomData)),
            None => Err(of.is_not(format_args!("made of nothing but `{}`", type_name::<T>()))),
        }
    }

    fn find_field(&self, path: &str, of: TypeId, rust: &str) -> Result<AccessorData, DynError> {
        // The names of types and of fields may have dots too.
        let mut cuts = path.rmatch_indices('.').map(|(at, _)| (&path[..at], &path[at + 1..]));
        let known = cuts.find(|cut| self.terms.iter().any(|term| *term.name == *cut.0));
        let Some((name, field)) = known.or_else(|| path.rsplit_once('.')) else {
            let path = quoted(path);
            return Err(DynError::WrongType(format!("{path} names no field: write `type.field`")));
        };
        let (term, data) = self.find_values(name)?;
        Ok(AccessorData { offset: term.of.offset_of(field, of, rust)?, ..data })
    }

    /// The term with this name that reads or writes values. It prefers a required term to an
    /// optional one.
    fn find_values(&self, name: &str) -> Result<(&PatternTerm, AccessorData), DynError> {
        let mut named = self.terms.iter().filter(|term| *term.name == *name).peekable();
        if named.peek().is_none() {
            let near = nearest(name, self.terms.iter().map(|term| &*term.name));
            return Err(DynError::UnknownType { name: name.to_owned(), near });
        }
        let reaching = named.filter_map(|term| Some((term, term.column?)));
        let Some((term, column)) = reaching.min_by_key(|(term, _)| !term.access.is_required())
        else {
            let name = quoted(name);
            let reason =
                format!("the pattern reads no values of {name}: it is a tag, or is only tested");
            return Err(DynError::WrongType(reason));
        };
        let writes = if term.access.writes() { WRITES } else { 0 };
        let id_and_flags = self.id | writes | if term.access.is_required() { REQUIRED } else { 0 };
        Ok((term, AccessorData { id_and_flags, column, size: term.of.size(), offset: 0, len: 0 }))
    }
}
