//! The fields of a record that is defined at run time: their scalar types and their offsets.

use std::alloc::Layout;
use std::any::TypeId;
use std::fmt;
use std::hash::Hash;
use std::ops::Range;
use std::str::FromStr;

use ecs_core::raw::nearest;
use ecs_eid::Eid;

use crate::error::DynError;

/// Converts a scalar from and to its bytes in a record.
trait ScalarBytes: Sized + 'static {
    fn read(bytes: &[u8]) -> Self;

    #[cfg(feature = "serde")]
    fn write(self, bytes: &mut [u8]);
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl ScalarBytes for $type {
            fn read(bytes: &[u8]) -> Self {
                Self::from_ne_bytes(bytes.try_into().expect("they are those of the field"))
            }

            #[cfg(feature = "serde")]
            fn write(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_ne_bytes());
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64);

impl ScalarBytes for bool {
    fn read(bytes: &[u8]) -> bool {
        u8::read(bytes) != 0
    }

    #[cfg(feature = "serde")]
    fn write(self, bytes: &mut [u8]) {
        u8::from(self).write(bytes);
    }
}

impl ScalarBytes for Option<Eid> {
    fn read(bytes: &[u8]) -> Option<Eid> {
        Eid::new(u64::read(bytes))
    }

    #[cfg(feature = "serde")]
    fn write(self, bytes: &mut [u8]) {
        self.map_or(0, Eid::get).write(bytes);
    }
}

/// How many `S`s make up the type `of`, if it is `S` or an array of up to 16.
fn count_in<S: 'static>(of: TypeId) -> Option<usize> {
    macro_rules! arrays {
        ($($len:literal)*) => { [(TypeId::of::<S>(), 1), $((TypeId::of::<[S; $len]>(), $len)),*] };
    }
    let all = const { &arrays!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16) };
    all.iter().find(|known| known.0 == of).map(|known| known.1)
}

macro_rules! scalars {
    ($($(#[$doc:meta])* $variant:ident $name:literal $type:ty;)*) => {
        /// The type of a field. `Display` and `FromStr` use the variant's name in lower case.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Scalar {
            $(#[doc = concat!("Read and written as `", stringify!($type), "`.")] $(#[$doc])* $variant,)*
        }

        impl Scalar {
            const ALL: &[Scalar] = &[$(Scalar::$variant),*];

            pub(crate) fn name(self) -> &'static str {
                match self { $(Scalar::$variant => $name,)* }
            }

            pub(crate) fn layout(self) -> Layout {
                match self { $(Scalar::$variant => Layout::new::<$type>(),)* }
            }
        }

        /// The scalar and the number of elements, if `of` is a scalar or an array of up to 16.
        pub(crate) fn scalars_of(of: TypeId) -> Option<(Scalar, usize)> {
            None$(.or_else(|| Some((Scalar::$variant, count_in::<$type>(of)?))))*
        }

        /// The value of a field.
        pub(crate) enum ScalarValue {
            $($variant($type),)*
        }

        impl Field {
            /// Reads this field from the bytes of a record.
            pub(crate) fn read(&self, record: &[u8]) -> ScalarValue {
                let bytes = &record[self.range()];
                match self.scalar { $(Scalar::$variant => ScalarValue::$variant(ScalarBytes::read(bytes)),)* }
            }

            /// Deserializes this field into the bytes of a record.
            #[cfg(feature = "serde")]
            pub(crate) fn fill<'de, D: serde::Deserializer<'de>>(
                &self,
                record: &mut [u8],
                input: D,
            ) -> Result<(), D::Error> {
                let bytes = &mut record[self.range()];
                match self.scalar {
                    $(Scalar::$variant => <$type as serde::Deserialize>::deserialize(input)?.write(bytes),)*
                }
                Ok(())
            }
        }

        impl fmt::Debug for ScalarValue {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self { $(ScalarValue::$variant(value) => value.fmt(f),)* }
            }
        }

        #[cfg(feature = "serde")]
        impl serde::Serialize for ScalarValue {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                match self { $(ScalarValue::$variant(value) => value.serialize(out),)* }
            }
        }
    };
}

scalars! {
    Bool "bool" bool;
    U8 "u8" u8;
    U16 "u16" u16;
    U32 "u32" u32;
    U64 "u64" u64;
    I8 "i8" i8;
    I16 "i16" i16;
    I32 "i32" i32;
    I64 "i64" i64;
    F32 "f32" f32;
    F64 "f64" f64;
    /// It is stored as a `u64`, which is zero for `None`. In text it is written as the name of its
    /// entity. An import changes it to the new eid, or to `None` if that entity was not imported.
    Eid "eid" Option<Eid>;
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Scalar {
    type Err = DynError;

    fn from_str(name: &str) -> Result<Scalar, DynError> {
        let all = Scalar::ALL.iter().copied();
        all.clone().find(|scalar| scalar.name() == name).ok_or_else(|| DynError::UnknownType {
            name: name.to_owned(),
            near: nearest(name, all.map(Scalar::name)),
        })
    }
}

/// A field of a record. Each method is O(1).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    name: &'static str,
    scalar: Scalar,
    offset: usize,
}

impl Field {
    /// Lays out fields as C does, and returns them with the layout of the whole record.
    pub(super) fn lay_out(
        fields: impl Iterator<Item = (&'static str, Scalar)>,
    ) -> (Vec<Field>, Layout) {
        let mut whole = Layout::new::<()>();
        let place = |(name, scalar): (_, Scalar)| {
            let offset;
            (whole, offset) = whole.extend(scalar.layout()).expect("their number is limited");
            Field { name, scalar, offset }
        };
        (fields.map(place).collect(), whole.pad_to_align())
    }

    /// The field's name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The field's type.
    pub fn scalar(&self) -> Scalar {
        self.scalar
    }

    /// The field's offset in the record, in bytes.
    pub fn offset(&self) -> usize {
        self.offset
    }

    pub(crate) fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.scalar.layout().size()
    }
}
