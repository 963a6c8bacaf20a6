//! A map keyed by type.

use std::any::TypeId;
use std::hash::{BuildHasherDefault, Hasher};

pub(crate) type TypeMap<V> = hashbrown::HashMap<TypeId, V, BuildHasherDefault<Unmixed>>;

/// A `TypeId` is a hash already. Passing it through lets the compiler work out the bucket.
#[derive(Default)]
pub(crate) struct Unmixed(u64);

impl Hasher for Unmixed {
    #[inline(always)]
    fn write_u64(&mut self, hash: u64) {
        self.0 ^= hash;
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.0 = self.0.rotate_left(8) ^ u64::from(byte));
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        self.0
    }
}
