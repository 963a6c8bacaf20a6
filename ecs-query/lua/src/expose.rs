//! The fields of a Rust component that scripts see.

use std::fmt;

use ecs_query::{Component, DynMut, DynValue, Eid};

use crate::scalar::{Scalar, head};
use crate::view::Codec;

mod sealed {
    pub trait Bytes: Copy + 'static {
        const SCALAR: super::Scalar;

        fn read(bytes: &[u8]) -> Self;

        fn write(self, out: &mut [u8]);
    }
}

use sealed::Bytes;

/// A field that a script can see: `bool`, an integer of up to 64 bits, a float, or `Option<Eid>`.
/// The trait is sealed.
///
/// A field refuses a number that is out of its range, with an error that names the field. `None` is
/// 0 in Lua. Lua's integers are `i64`s, so a script sees a `u64` from 2^63 on as negative. It
/// cannot move a `u64` across 2^63 in either direction, since that cannot be told from an overflow.
pub trait FieldType: Bytes {}

impl<T: Bytes> FieldType for T {}

macro_rules! numbers {
    ($($type:ty: $scalar:ident),*) => {$(
        impl Bytes for $type {
            const SCALAR: Scalar = Scalar::$scalar;

            fn read(bytes: &[u8]) -> Self {
                Self::from_ne_bytes(head(bytes))
            }

            fn write(self, out: &mut [u8]) {
                out[..size_of::<Self>()].copy_from_slice(&self.to_ne_bytes());
            }
        }
    )*};
}

numbers! {
    u8: Byte, u16: Word, u32: Dword, u64: Uint64, i8: Int8, i16: Int16, i32: Int32, i64: Int64,
    f32: Float32, f64: Double
}

impl Bytes for bool {
    const SCALAR: Scalar = Scalar::Bool;

    fn read(bytes: &[u8]) -> bool {
        bytes[0] != 0
    }

    fn write(self, out: &mut [u8]) {
        out[0] = self.into();
    }
}

impl Bytes for Option<Eid> {
    const SCALAR: Scalar = Scalar::Eid;

    fn read(bytes: &[u8]) -> Self {
        Eid::new(u64::read(bytes))
    }

    fn write(self, out: &mut [u8]) {
        self.map_or(0, Eid::get).write(out);
    }
}

/// Access to one field of a `T`.
trait Reach<T>: Send + Sync {
    fn pack(&self, value: &mut T, out: &mut [u8]);

    fn unpack(&self, value: &mut T, bytes: &[u8]);
}

impl<T, F: FieldType> Reach<T> for fn(&mut T) -> &mut F {
    fn pack(&self, value: &mut T, out: &mut [u8]) {
        self(value).write(out);
    }

    fn unpack(&self, value: &mut T, bytes: &[u8]) {
        *self(value) = F::read(bytes);
    }
}

/// The fields of a `T` that scripts see, for [`Host::expose_struct`](crate::Host::expose_struct),
/// which has an example. A script's write leaves the other fields unchanged. In a component that a
/// script adds, they come from `T::default()`.
#[must_use = "it does nothing until it is given to `Host::expose_struct`"]
pub struct Fields<T> {
    pub(crate) named: Vec<(Box<str>, Scalar)>,
    reaches: Vec<Box<dyn Reach<T>>>,
}

impl<T: Component + Default> Fields<T> {
    /// An empty list of fields. O(1).
    pub fn new() -> Fields<T> {
        Fields { named: Vec::new(), reaches: Vec::new() }
    }

    /// Shows a field under `name`. Reads also go through `reach`, so it should change nothing: no
    /// watcher or checkpoint would see the change. O(1).
    pub fn with<F: FieldType>(mut self, name: &str, reach: fn(&mut T) -> &mut F) -> Fields<T> {
        self.named.push((name.into(), F::SCALAR));
        self.reaches.push(Box::new(reach));
        self
    }
}

impl<T: Component + Default> Default for Fields<T> {
    fn default() -> Fields<T> {
        Fields::new()
    }
}

/// Lists the names of the fields.
impl<T> fmt::Debug for Fields<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.named.iter().map(|field| &field.0)).finish()
    }
}

impl<T: Component + Default> Codec for Fields<T> {
    fn pack(&self, value: &mut DynMut<'_>, field: usize, out: &mut [u8]) {
        self.reaches[field].pack(value.downcast_mut().expect("its view is of this type"), out);
    }

    fn unpack(&self, value: &mut DynMut<'_>, field: usize, bytes: &[u8]) {
        self.reaches[field].unpack(value.downcast_mut().expect("its view is of this type"), bytes);
    }

    fn make(&self) -> DynValue {
        DynValue::of(T::default())
    }
}
