use std::fmt;
use std::iter::FusedIterator;
use std::num::NonZeroU64;
use std::ops::Range;

/// The id of one entity: a non-zero `u64` that its world gives to no other entity. The exceptions
/// are a world that is rolled back to before the entity was made, and one that is told to adopt
/// another entity under that eid. Each world counts its eids separately.
///
/// Eids are ordered by creation, except in a world that declares clusters. `Option<Eid>` takes 8
/// bytes. Every method is O(1).
///
/// ```
/// # use ecs_eid::Eid;
/// let eid = Eid::new(7).unwrap();
/// assert!(eid > Eid::MIN && eid.get() == 7);
/// assert_eq!(Eid::new(0), None);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Eid(pub(crate) NonZeroU64);

impl Eid {
    /// The eid 1.
    pub const MIN: Eid = Eid(NonZeroU64::MIN);
    /// The last eid that is handed out, `u64::MAX - 1`.
    pub const MAX: Eid = Eid::wrap(u64::MAX - 1);

    /// The eid with this number, or `None` for zero. It need not name an entity.
    #[inline]
    pub const fn new(number: u64) -> Option<Eid> {
        match NonZeroU64::new(number) {
            Some(number) => Some(Eid(number)),
            None => None,
        }
    }

    /// The number of this eid.
    #[inline]
    pub const fn get(self) -> u64 {
        self.0.get()
    }

    /// For a number that is known not to be zero.
    #[inline(always)]
    pub(crate) const fn wrap(number: u64) -> Eid {
        debug_assert!(number != 0);
        match Eid::new(number) {
            Some(eid) => eid,
            None => Eid::MIN,
        }
    }
}

impl From<Eid> for u64 {
    fn from(eid: Eid) -> u64 {
        eid.get()
    }
}

impl fmt::Debug for Eid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Eid({})", self.0)
    }
}

/// Shows the number alone.
impl fmt::Display for Eid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// As a `u64`.
#[cfg(feature = "serde")]
impl serde::Serialize for Eid {
    #[inline]
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if crate::scope::Scope::is_set() {
            return crate::scope::write(*self, serializer);
        }
        self.0.serialize(serializer)
    }
}

/// From a non-zero `u64`.
#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Eid {
    #[inline]
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Eid, D::Error> {
        #[cfg(feature = "_naming")]
        if crate::scope::Scope::is_set() {
            return crate::naming::read(deserializer);
        }
        NonZeroU64::deserialize(deserializer).map(Eid)
    }
}

/// Consecutive eids, as an iterator. Every method is O(1).
///
/// ```
/// # use ecs_eid::{Eid, EidRange};
/// # let mut column = ecs_eid::raw::Column::new(Eid::MIN);
/// # column.prepare(3);
/// # column.extend(3);
/// # let batch: EidRange = column.since(Eid::MIN);
/// // `batch` is what `World::spawn_batch` of `ecs-query` returns for a world's first three entities.
/// assert_eq!((batch.len(), batch.get(0)), (3, Some(Eid::MIN)));
/// assert!(batch.map(Eid::get).eq([1, 2, 3]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EidRange(pub(crate) Range<u64>);

impl EidRange {
    /// Whether `eid` is among the remaining eids.
    pub fn contains(&self, eid: Eid) -> bool {
        self.0.contains(&eid.get())
    }

    /// Whether none is left.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The eid that comes after `position` others, without advancing.
    pub fn get(&self, position: usize) -> Option<Eid> {
        self.clone().nth(position)
    }
}

impl Iterator for EidRange {
    type Item = Eid;

    #[inline]
    fn next(&mut self) -> Option<Eid> {
        self.0.next().map(Eid::wrap)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }

    fn nth(&mut self, n: usize) -> Option<Eid> {
        self.0.nth(n).map(Eid::wrap)
    }

    fn last(mut self) -> Option<Eid> {
        self.next_back()
    }
}

impl DoubleEndedIterator for EidRange {
    #[inline]
    fn next_back(&mut self) -> Option<Eid> {
        self.0.next_back().map(Eid::wrap)
    }
}

// A range holds one batch, which is below the limit of 24 bits.
impl ExactSizeIterator for EidRange {}

impl FusedIterator for EidRange {}
