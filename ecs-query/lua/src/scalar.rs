//! The scalars of values and structs, between Lua and their bytes.

use crate::boundary::{Arg, Call};

/// The type of a field. A script can declare those from `Bool` to `Userdata`. The others occur only
/// in a lent world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    Byte,
    Word,
    Dword,
    Int,
    Int64,
    Float,
    Double,
    Userdata,
    Int8,
    Int16,
    Uint64,
    Eid,
    /// A game's `int`, which does not wrap.
    Int32,
    /// A game's `float`, which does not round to infinity.
    Float32,
}

use Scalar::*;

const POINTER_FIELD: ecs_query::Scalar =
    if size_of::<usize>() == 8 { ecs_query::Scalar::U64 } else { ecs_query::Scalar::U32 };

/// Each scalar in the order of their declaration, with its name, its size and its type in a record.
const FACTS: [(Scalar, &str, usize, ecs_query::Scalar); 15] = [
    (Bool, "bool", 1, ecs_query::Scalar::Bool),
    (Byte, "byte", 1, ecs_query::Scalar::U8),
    (Word, "word", 2, ecs_query::Scalar::U16),
    (Dword, "dword", 4, ecs_query::Scalar::U32),
    (Int, "int", 4, ecs_query::Scalar::I32),
    (Int64, "int64", 8, ecs_query::Scalar::I64),
    (Float, "float", 4, ecs_query::Scalar::F32),
    (Double, "double", 8, ecs_query::Scalar::F64),
    (Userdata, "userdata", size_of::<usize>(), POINTER_FIELD),
    (Int8, "int8", 1, ecs_query::Scalar::I8),
    (Int16, "int16", 2, ecs_query::Scalar::I16),
    (Uint64, "uint64", 8, ecs_query::Scalar::U64),
    (Eid, "eid", 8, ecs_query::Scalar::Eid),
    (Int32, "int", 4, ecs_query::Scalar::I32),
    (Float32, "float", 4, ecs_query::Scalar::F32),
];

/// The bytes of a scalar at the start of `bytes`.
#[inline]
pub(crate) fn head<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("a field lies within its value")
}

#[inline]
fn put<const N: usize>(out: &mut [u8], bytes: [u8; N]) {
    out[..N].copy_from_slice(&bytes);
}

impl Scalar {
    /// The scalar that a script declares by this name.
    pub(crate) fn declared(name: &str) -> Option<Scalar> {
        let declarable = &FACTS[..=Userdata as usize];
        declarable.iter().find(|facts| facts.1 == name).map(|facts| facts.0)
    }

    /// The scalar as which scripts see a field of a game's record.
    pub(crate) fn seen(field: ecs_query::Scalar) -> Option<Scalar> {
        FACTS.iter().rfind(|facts| facts.3 == field && facts.0 != Userdata).map(|facts| facts.0)
    }

    /// The scalar that a script would get by declaring this one's name.
    pub(crate) fn as_declared(self) -> Scalar {
        Scalar::declared(self.name()).unwrap_or(self)
    }

    pub(crate) fn name(self) -> &'static str {
        FACTS[self as usize].1
    }

    #[inline]
    pub(crate) fn size(self) -> usize {
        FACTS[self as usize].2
    }

    pub(crate) fn align(self) -> usize {
        self.size().min(align_of::<u64>())
    }

    pub(crate) fn in_record(self) -> ecs_query::Scalar {
        FACTS[self as usize].3
    }

    /// Pushes the scalar at the start of `bytes`.
    #[inline(always)]
    pub(crate) fn push(self, bytes: &[u8], call: &mut Call<'_>) {
        let integer = match self {
            Bool => return call.push_boolean(bytes[0] != 0),
            Float | Float32 => return call.push_number(f32::from_ne_bytes(head(bytes)).into()),
            Double => return call.push_number(f64::from_ne_bytes(head(bytes))),
            Userdata => return call.push_pointer(usize::from_ne_bytes(head(bytes))),
            Byte => bytes[0].into(),
            Word => u16::from_ne_bytes(head(bytes)).into(),
            Dword => u32::from_ne_bytes(head(bytes)).into(),
            Int8 => bytes[0].cast_signed().into(),
            Int16 => i16::from_ne_bytes(head(bytes)).into(),
            Int | Int32 => i32::from_ne_bytes(head(bytes)).into(),
            Int64 | Uint64 | Eid => i64::from_ne_bytes(head(bytes)),
        };
        call.push_integer(integer);
    }

    /// Writes an argument to the start of `out`, if it is such a scalar.
    #[inline(always)]
    pub(crate) fn fill(self, call: &Call<'_>, arg: Arg, out: &mut [u8]) -> Option<()> {
        let integer = || call.integer(arg);
        match self {
            Bool => out[0] = call.boolean(arg)?.into(),
            Float => put(out, (call.number(arg)? as f32).to_ne_bytes()),
            Double => put(out, call.number(arg)?.to_ne_bytes()),
            Userdata => put(out, call.pointer(arg)?.to_ne_bytes()),
            Byte => out[0] = integer()?.try_into().ok()?,
            Word => put(out, u16::try_from(integer()?).ok()?.to_ne_bytes()),
            Dword => put(out, u32::try_from(integer()?).ok()?.to_ne_bytes()),
            Int8 => put(out, i8::try_from(integer()?).ok()?.to_ne_bytes()),
            Int16 => put(out, i16::try_from(integer()?).ok()?.to_ne_bytes()),
            Int => put(out, (integer()? as i32).to_ne_bytes()),
            Int32 => put(out, i32::try_from(integer()?).ok()?.to_ne_bytes()),
            Float32 => {
                let fits = |number: &f64| (*number as f32).is_finite() || !number.is_finite();
                put(out, (call.number(arg).filter(fits)? as f32).to_ne_bytes());
            }
            Int64 | Uint64 | Eid => put(out, integer()?.to_ne_bytes()),
        }
        Some(())
    }

    /// What [`fill`](Self::fill) takes.
    pub(crate) fn accepts(self) -> &'static str {
        match self {
            Bool => "a boolean",
            Float | Double => "a number",
            Userdata => "a light userdata",
            Byte => "an integer from 0 to 255",
            Word => "an integer from 0 to 65535",
            Dword => "an integer from 0 to 4294967295",
            Int8 => "an integer from -128 to 127",
            Int16 => "an integer from -32768 to 32767",
            Int32 => "an integer from -2147483648 to 2147483647",
            Float32 => "a number that a float can hold",
            Int | Int64 | Uint64 => "an integer",
            Eid => "an eid or 0",
        }
    }

    /// Whether the scalars at the start of `one` and `other` are equal in Lua, or are both NaN.
    pub(crate) fn is_same(self, one: &[u8], other: &[u8]) -> bool {
        let is_nan = |bytes| f32::from_ne_bytes(head(bytes)).is_nan();
        match self {
            Bool => (one[0] != 0) == (other[0] != 0),
            // A NaN may change its bits on the way through a double.
            Float | Float32 if is_nan(one) => is_nan(other),
            _ => one[..self.size()] == other[..self.size()],
        }
    }
}
