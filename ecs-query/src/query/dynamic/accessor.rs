//! Handles on the values of a pattern, whose names and types are checked once and not in each row.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;
use std::{fmt, ptr};

use ecs_core::raw::{nearest, quoted};

use super::Pattern;
use super::pattern::PatternTerm;
use crate::error::DynError;
use crate::sealed::Sealed;
use crate::types::Component;

/// The bit of a [`Spot::ticket`] that says that its term is written.
pub(super) const WRITES: u64 = 1;
/// The bit that says that every match has it.
pub(super) const REQUIRED: u64 = 2;

/// Where an accessor leads. Only a pattern makes one, after it has checked the type there.
#[derive(Clone, Copy, Debug)]
pub struct Spot {
    /// The id of its pattern, with [`WRITES`] and [`REQUIRED`], so that a row need test only this.
    pub(super) ticket: u64,
    pub(super) column: usize,
    /// The size of a whole value.
    pub(super) size: usize,
    offset: usize,
    /// How many elements it has, if it leads to a slice.
    len: usize,
}

/// What a [`Row`](crate::Row) can be indexed with: a [`FieldOf`] or a [`ValueOf`]. The trait is
/// sealed.
pub trait Accessor: Sealed + Copy {
    /// What it leads to.
    type Target: ?Sized;

    #[doc(hidden)]
    fn spot(self) -> Spot;

    /// Its target in one of the slots from `values` on.
    #[doc(hidden)]
    fn target(self, values: *mut u8, slot: usize) -> *mut Self::Target;
}

/// An [`Accessor`] of whole values, which [`Rows`](crate::Rows) gives as one slice: a [`ValueOf`].
pub trait SliceAccessor: Accessor {
    /// What that is a slice of.
    type Element;
}

/// Leads to a field of a record, in the rows of the pattern whose [`field`](Pattern::field) made it.
pub struct FieldOf<T>(Spot, PhantomData<fn(T) -> T>);

/// Leads to a whole value, in the rows of the pattern whose [`value`](Pattern::value) or
/// [`scalars`](Pattern::scalars) made it.
pub struct ValueOf<T: ?Sized>(Spot, PhantomData<fn(&T) -> &T>);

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
    fn spot(self) -> Spot {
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
    fn spot(self) -> Spot {
        Spot { len: 1, ..self.0 }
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
    fn spot(self) -> Spot {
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

impl Spot {
    /// How many elements so many values have.
    #[inline(always)]
    pub(super) fn elements(self, values: usize) -> usize {
        self.len * values
    }
}

/// # Accessors
///
/// Each names a term that is read or written, and is good for this pattern and its clones. Each costs
/// O(terms + fields), so make it outside the loop.
impl Pattern {
    /// A field of a record, such as `position.x`. `T` is its [`Scalar`](crate::Scalar)'s type, or an
    /// array of up to 16 fields from that one on.
    ///
    /// # Errors
    /// [`DynError::UnknownType`], [`DynError::UnknownField`] or [`DynError::WrongType`].
    pub fn field<T: Component>(&self, path: &str) -> Result<FieldOf<T>, DynError> {
        self.find_field(path, TypeId::of::<T>(), type_name::<T>())
            .map(|spot| FieldOf(spot, PhantomData))
    }

    /// All of a value, as [`DynRef::downcast`](crate::DynRef::downcast) gives it: a Rust component, an
    /// opaque value, the eid of a link, or a record of alike fields as an array.
    ///
    /// # Errors
    /// [`DynError::UnknownType`] or [`DynError::WrongType`].
    pub fn value<T: Component>(&self, name: &str) -> Result<ValueOf<T>, DynError> {
        let (term, spot) = self.find_values(name)?;
        match term.of.is_whole(TypeId::of::<T>()) {
            true => Ok(ValueOf(spot, PhantomData)),
            false => Err(term.of.is_not(format_args!("a `{}`", type_name::<T>()))),
        }
    }

    /// All of a record whose fields are all `T`s, however many they are. With `u8` it is the bytes of
    /// any record or raw bytes, but for a record that is written and has padding or a `bool`.
    ///
    /// # Errors
    /// [`DynError::UnknownType`] or [`DynError::WrongType`].
    pub fn scalars<T: Component>(&self, name: &str) -> Result<ValueOf<[T]>, DynError> {
        let (PatternTerm { of, access, .. }, spot) = self.find_values(name)?;
        let has_bytes = if access.writes() { of.takes_any_bytes() } else { of.is_plain() };
        let bytes = (has_bytes && TypeId::of::<T>() == TypeId::of::<u8>()).then(|| of.size());
        match of.count_of(TypeId::of::<T>()).or(bytes) {
            Some(len) => Ok(ValueOf(Spot { len, ..spot }, PhantomData)),
            None => Err(of.is_not(format_args!("made of nothing but `{}`", type_name::<T>()))),
        }
    }

    fn find_field(&self, path: &str, of: TypeId, rust: &str) -> Result<Spot, DynError> {
        // The names of types and of fields may have dots too.
        let mut cuts = path.rmatch_indices('.').map(|(at, _)| (&path[..at], &path[at + 1..]));
        let known = cuts.find(|cut| self.terms.iter().any(|term| *term.name == *cut.0));
        let Some((name, field)) = known.or_else(|| path.rsplit_once('.')) else {
            let path = quoted(path);
            return Err(DynError::WrongType(format!("{path} names no field: write `type.field`")));
        };
        let (term, spot) = self.find_values(name)?;
        Ok(Spot { offset: term.of.offset_of(field, of, rust)?, ..spot })
    }

    /// The term of this name that reaches values.
    fn find_values(&self, name: &str) -> Result<(&PatternTerm, Spot), DynError> {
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
        let ticket = self.id | writes | if term.access.is_required() { REQUIRED } else { 0 };
        Ok((term, Spot { ticket, column, size: term.of.size(), offset: 0, len: 0 }))
    }
}
