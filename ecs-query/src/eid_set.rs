//! A sorted set of eids that is small and quick for a few, and stays quick to edit for millions.

use std::iter::FusedIterator;
use std::{fmt, slice};

use ecs_eid::Eid;
use ecs_group::Group;

/// The most eids in a plain list, which is quicker to read than a group, and slower to edit if long.
const MOST_LISTED: usize = 256;

#[derive(Debug)]
pub(crate) enum EidSet {
    One(Eid),
    Listed(Vec<Eid>),
    Packed(Box<Group>),
}

impl EidSet {
    /// Adds an eid that it lacks.
    pub(crate) fn insert(&mut self, eid: Eid) {
        match self {
            EidSet::One(only) => {
                let mut list = Vec::with_capacity(4);
                list.extend([eid.min(*only), eid.max(*only)]);
                *self = EidSet::Listed(list);
            }
            EidSet::Listed(list) if list.len() < MOST_LISTED => {
                list.insert(list.partition_point(|&other| other < eid), eid);
            }
            EidSet::Listed(list) => {
                let mut group = Box::new(Group::new());
                list.iter().chain([&eid]).for_each(|eid| _ = group.insert(eid.get()));
                *self = EidSet::Packed(group);
            }
            EidSet::Packed(group) => _ = group.insert(eid.get()),
        }
    }

    /// Takes an eid out, and says whether that was the last. The set must be dropped then.
    #[must_use]
    pub(crate) fn remove(&mut self, eid: Eid) -> bool {
        match self {
            EidSet::One(only) => *only == eid,
            EidSet::Listed(list) => {
                if let Ok(at) = list.binary_search(&eid) {
                    list.remove(at);
                }
                if list.capacity() > 8 * list.len().max(2) {
                    list.shrink_to(2 * list.len());
                }
                list.is_empty()
            }
            EidSet::Packed(group) => {
                group.remove(eid.get());
                if group.len() < MOST_LISTED / 4 {
                    *self = EidSet::Listed(self.iter().collect());
                }
                false
            }
        }
    }

    #[inline]
    pub(crate) fn iter(&self) -> Sources<'_> {
        match self {
            EidSet::One(only) => Sources::of(slice::from_ref(only)),
            EidSet::Listed(list) => Sources::of(list),
            EidSet::Packed(group) => Sources::unpack(group),
        }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        match self {
            EidSet::One(_) => 0,
            EidSet::Listed(list) => list.capacity() * size_of::<Eid>(),
            EidSet::Packed(group) => size_of::<Group>() + group.heap_bytes(),
        }
    }
}

/// The entities that [`World::sources`](crate::World::sources) gives, in creation order. Each costs
/// O(1), and so does [`len`](ExactSizeIterator::len).
#[derive(Clone)]
pub struct Sources<'w> {
    /// One of the two is empty.
    listed: slice::Iter<'w, Eid>,
    packed: Option<Box<ecs_group::Iter<'w>>>,
}

impl<'w> Sources<'w> {
    #[inline]
    pub(crate) fn of(eids: &'w [Eid]) -> Sources<'w> {
        Sources { listed: eids.iter(), packed: None }
    }

    fn unpack(group: &'w Group) -> Sources<'w> {
        Sources { listed: [].iter(), packed: Some(Box::new(group.iter())) }
    }
}

impl Iterator for Sources<'_> {
    type Item = Eid;

    #[inline]
    fn next(&mut self) -> Option<Eid> {
        self.listed.next().copied().or_else(|| Eid::new(self.packed.as_mut()?.next()?))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.packed.as_ref().map_or(self.listed.size_hint(), |packed| packed.size_hint())
    }

    #[inline]
    fn fold<A, F: FnMut(A, Eid) -> A>(self, init: A, visit: F) -> A {
        match self.packed {
            None => self.listed.copied().fold(init, visit),
            Some(packed) => packed.filter_map(Eid::new).fold(init, visit),
        }
    }
}

impl ExactSizeIterator for Sources<'_> {}

impl FusedIterator for Sources<'_> {}

impl fmt::Debug for Sources<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}
