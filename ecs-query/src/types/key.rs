//! What tells types apart.

use std::any::TypeId;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};

/// Names a type in every world and registry of this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// It alone tells a Rust type from all others, so finding one compares nothing more.
    rust: TypeId,
    /// Zero for a Rust type.
    number: u64,
}

/// Stands for the Rust type in the keys of those that are defined at run time.
struct Defined;

impl Key {
    #[inline(always)]
    pub(crate) fn of<T: 'static>() -> Key {
        Key { rust: TypeId::of::<T>(), number: 0 }
    }

    /// The key that has this serial number among those made at run time.
    pub(crate) fn defined(serial: usize) -> Key {
        // An odd factor keeps the numbers apart, and spreads them as a hash would.
        let number = (serial as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Key { rust: TypeId::of::<Defined>(), number }
    }

    #[inline(always)]
    pub(crate) fn is<T: 'static>(&self) -> bool {
        self.rust == TypeId::of::<T>()
    }

    /// The type, unless it is defined at run time.
    pub(crate) fn rust(self) -> Option<TypeId> {
        (!self.is_defined()).then_some(self.rust)
    }

    #[inline]
    pub(crate) fn is_defined(self) -> bool {
        self.number != 0
    }

    /// For a Rust type, the compiler works it out.
    #[inline]
    pub(crate) fn hashed(self) -> usize {
        BuildHasherDefault::<Unmixed>::new().hash_one(self) as usize
    }
}

pub(crate) type KeyMap<V> = hashbrown::HashMap<Key, V, BuildHasherDefault<Unmixed>>;

/// A `TypeId` is a hash already. Passing it through lets the compiler work out the bucket.
#[derive(Default)]
pub(crate) struct Unmixed(u64);

impl Hasher for Unmixed {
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
