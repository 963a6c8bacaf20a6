//! Comparing two values that need not have `PartialEq`, by all that they tell serde.

use std::hash::{BuildHasher, Hash};

use hashbrown::DefaultHashBuilder;
use serde::Serialize;

use super::calls::{Call, Listener, report};

/// Hashes calls, names and data. Equal bytes would not do: a field that is left out can give the
/// bytes of another value, and a hash map gives other bytes once it is read back.
#[derive(Clone, Default)]
pub(super) struct Digest(DefaultHashBuilder);

impl Digest {
    pub(super) fn are_equal<T: Serialize>(&self, a: &T, b: &T) -> bool {
        let of = |value| report(&mut self.clone(), 0, value).ok();
        of(a).is_some_and(|a| Some(a) == of(b))
    }
}

impl Listener for Digest {
    #[inline]
    fn call(&mut self, hash: u64, call: Call) -> u64 {
        self.0.hash_one((hash, call as u8))
    }

    #[inline]
    fn data(&mut self, hash: u64, _: impl Serialize, key: impl Hash) -> u64 {
        self.0.hash_one((hash, key))
    }

    #[inline]
    fn name(&mut self, hash: u64, name: &'static str) -> u64 {
        self.0.hash_one((hash, name))
    }

    /// A sum, since serde does not say which sequences are sets.
    #[inline]
    fn part(&mut self, parent: u64, part: u64) -> u64 {
        parent.wrapping_add(self.0.hash_one(part))
    }
}
