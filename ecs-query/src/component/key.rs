//! What tells types apart.

use std::any::TypeId;
use std::hash::{BuildHasher, BuildHasherDefault, Hasher};

/// Names a type in every world and registry of this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Rust(TypeId),
    /// Plain bytes of a size, or one of their marks: the tests' proof that no Rust type is needed.
    #[cfg(test)]
    Bytes(usize, u8),
}

impl Key {
    #[inline(always)]
    pub(crate) fn of<T: 'static>() -> Key {
        Key::Rust(TypeId::of::<T>())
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
