//! [`Key`], which identifies a Rust type or a type that is defined at run time.

use std::any::TypeId;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};

/// Identifies a type in every world and registry of this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// This field alone identifies a Rust type, so the search for one compares nothing else.
    rust: TypeId,
    /// Zero for a Rust type.
    number: u64,
}

/// The keys of all types that are defined at run time use the `TypeId` of this type.
struct Defined;

impl Key {
    #[inline(always)]
    pub(crate) fn of<T: 'static>() -> Key {
        Key { rust: TypeId::of::<T>(), number: 0 }
    }

    /// The key with this serial number, for a type that is defined at run time.
    pub(crate) fn defined(serial: usize) -> Key {
        // An odd factor keeps the numbers distinct, and spreads them as a hash would.
        let number = (serial as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Key { rust: TypeId::of::<Defined>(), number }
    }

    #[inline(always)]
    pub(crate) fn is<T: 'static>(&self) -> bool {
        self.rust == TypeId::of::<T>()
    }

    /// The Rust type, or `None` for a type that is defined at run time.
    pub(crate) fn rust(self) -> Option<TypeId> {
        (!self.is_defined()).then_some(self.rust)
    }

    #[inline]
    pub(crate) fn is_defined(self) -> bool {
        self.number != 0
    }

    /// The hash of the key. For a Rust type, the compiler reduces it to a constant.
    #[inline]
    pub(crate) fn hashed(self) -> usize {
        BuildHasherDefault::<PassThroughHasher>::new().hash_one(self) as usize
    }
}

pub(crate) type KeyMap<V> = hashbrown::HashMap<Key, V, BuildHasherDefault<PassThroughHasher>>;

/// A `TypeId` is already a hash. Passing it through lets the compiler compute the bucket.
#[derive(Default)]
pub(crate) struct PassThroughHasher(u64);

impl Hasher for PassThroughHasher {
    #[inline]
    fn write_u64(&mut self, hash: u64) {
        self.0 ^= hash;
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.0 = self.0.rotate_left(8) ^ u64::from(byte));
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
