//! Comparing two values that need not have `PartialEq`, by all that they tell serde.
//!
//! Equal bytes would not do: a field that is left out can give the bytes of another value, and a
//! hash map gives other bytes once it is read back.

use std::hash::{BuildHasher, Hash};

use hashbrown::{DefaultHashBuilder, HashMap};
use serde::Serialize;

use crate::Reason;
use crate::calls::report;
use crate::guess::{makes_temporaries, may_be_list};
use crate::listener::{Call, Listener};

/// The quick comparison. It never takes different values for equal, but may take equal values for
/// different.
#[derive(Clone, Default)]
pub(crate) struct Comparer {
    hasher: DefaultHashBuilder,
    is_in_list: bool,
}

impl Comparer {
    pub(crate) fn are_equal<T: Serialize>(&self, a: &T, b: &T) -> bool {
        let of = |value| report(&mut self.clone(), 0, value).ok();
        of(a).is_some_and(|a| Some(a) == of(b))
    }

    /// The thorough comparison's view of a value.
    pub(crate) fn profile<T: Serialize>(&self, value: &T) -> Result<Profile, Reason> {
        let (comparer, has_temporaries) = (self.clone(), makes_temporaries(value));
        let mut profiler = Profiler { comparer, has_temporaries, sums: HashMap::new() };
        let whole = report(&mut profiler, 0, value)?;
        profiler.add(whole, 1);
        Ok(Profile(profiler.sums))
    }
}

impl Listener for Comparer {
    #[inline]
    fn value<T: ?Sized>(&mut self, _: &T) {
        self.is_in_list = may_be_list::<T>();
    }

    #[inline]
    fn call(&mut self, hash: u64, call: Call) -> u64 {
        self.hasher.hash_one((hash, call as u8))
    }

    #[inline]
    fn data(&mut self, hash: u64, _: impl Serialize, key: impl Hash) -> u64 {
        self.hasher.hash_one((hash, key))
    }

    #[inline]
    fn name(&mut self, hash: u64, name: &'static str) -> u64 {
        self.hasher.hash_one((hash, name))
    }

    #[inline]
    fn choice(&mut self, hash: u64, choice: u32) -> u64 {
        self.hasher.hash_one((hash, choice))
    }

    #[inline]
    fn is_ordered(&self) -> bool {
        self.is_in_list
    }

    #[inline]
    fn part(&mut self, parent: u64, part: u64) -> u64 {
        parent.wrapping_add(self.hasher.hash_one(part))
    }
}

/// A hash of the data at each position in a value, so that a comparison can excuse one position and
/// no other.
pub(crate) struct Profile(HashMap<u64, u64>);

impl Profile {
    /// Whether `copy` matches at each position where the original was the same before and `after`
    /// it was written. That excuses a running timer, or a counter that another thread raises.
    pub(crate) fn is_matched_by(&self, copy: &Profile, after: &Profile) -> bool {
        let at = |profile: &Profile, place| profile.0.get(place).copied();
        let mut places = self.0.keys().chain(copy.0.keys());
        places
            .all(|place| at(self, place) == at(copy, place) || at(self, place) != at(after, place))
    }
}

/// Builds a [`Profile`]. Its hashes stand for positions, and leave the data out. A type's own code
/// may have turned a hash map into a list or a string. So it ignores the order within strings, and
/// within all lists of a value whose `Serialize` makes temporaries.
struct Profiler {
    comparer: Comparer,
    has_temporaries: bool,
    sums: HashMap<u64, u64>,
}

impl Profiler {
    fn add(&mut self, place: u64, amount: u64) {
        let sum = self.sums.entry(place).or_default();
        *sum = sum.wrapping_add(amount);
    }
}

impl Listener for Profiler {
    fn value<T: ?Sized>(&mut self, value: &T) {
        self.comparer.value(value);
    }

    fn call(&mut self, hash: u64, call: Call) -> u64 {
        self.comparer.call(hash, call)
    }

    fn data(&mut self, place: u64, _: impl Serialize, key: impl Hash) -> u64 {
        self.add(place, self.comparer.hasher.hash_one(key));
        place
    }

    fn text(&mut self, place: u64, _: impl Serialize, bytes: &[u8]) -> u64 {
        let hashes = bytes.iter().map(|byte| self.comparer.hasher.hash_one(byte));
        let sum = hashes.fold(0, u64::wrapping_add);
        self.data(place, (), sum)
    }

    fn name(&mut self, hash: u64, name: &'static str) -> u64 {
        self.comparer.name(hash, name)
    }

    fn choice(&mut self, hash: u64, choice: u32) -> u64 {
        self.comparer.choice(hash, choice)
    }

    fn is_ordered(&self) -> bool {
        self.comparer.is_in_list && !self.has_temporaries
    }

    fn part(&mut self, parent: u64, part: u64) -> u64 {
        self.add(part, 1);
        parent
    }
}
