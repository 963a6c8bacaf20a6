//! A sorted set of eids that needs no allocation for a few, and stays quick to edit for millions.

use std::iter::FusedIterator;
use std::{fmt, slice};

use ecs_eid::Eid;
use ecs_group::Group;

/// With this many inline members, the whole set is one cache line.
const INLINE: usize = 13;
/// The most members in a `Vec`. A `Vec` is quicker to read than a [`Group`], but slower to edit
/// once it is long.
const MOST_LISTED: usize = 512;

#[derive(Debug)]
pub(crate) struct EidSet {
    /// The eid that the offsets count from. It need not be a member.
    base: Eid,
    members: Members,
}

#[derive(Debug)]
enum Members {
    Inline(u8, [i32; INLINE]),
    Listed(Vec<i32>),
    /// For many eids, or for eids whose offsets do not fit in an `i32`.
    Packed(Box<Group>),
}

impl Members {
    fn of(offsets: &[i32]) -> Members {
        let mut inline = [0; INLINE];
        match inline.get_mut(..offsets.len()) {
            Some(start) => start.copy_from_slice(offsets),
            None => return Members::Listed(offsets.to_vec()),
        }
        Members::Inline(offsets.len() as u8, inline)
    }
}

impl EidSet {
    /// An empty set, for eids that are likely to be near `base`.
    pub(crate) fn near(base: Eid) -> EidSet {
        EidSet { base, members: Members::of(&[]) }
    }

    pub(crate) fn base(&self) -> Eid {
        self.base
    }

    fn offset_of(&self, eid: Eid) -> Option<i32> {
        i32::try_from(i128::from(eid.get()) - i128::from(self.base.get())).ok()
    }

    /// Adds an eid, which must not be a member yet.
    pub(crate) fn insert(&mut self, eid: Eid) {
        match (self.offset_of(eid), &mut self.members) {
            (_, Members::Packed(group)) => _ = group.insert(eid.get()),
            (Some(new), Members::Inline(len, offsets)) if usize::from(*len) < INLINE => {
                let offsets = &mut offsets[..=usize::from(*len)];
                let at = offsets[..usize::from(*len)].iter().filter(|&&old| old < new).count();
                offsets.copy_within(at..usize::from(*len), at + 1);
                (offsets[at], *len) = (new, *len + 1);
            }
            (Some(_), Members::Inline(_, offsets)) => {
                self.members = Members::Listed(offsets.to_vec());
                self.insert(eid);
            }
            (Some(new), Members::Listed(list)) if list.len() < MOST_LISTED => {
                list.insert(list.partition_point(|&old| old < new), new);
            }
            _ => {
                let mut group = Box::new(Group::new());
                self.iter().chain([eid]).for_each(|eid| _ = group.insert(eid.get()));
                self.members = Members::Packed(group);
            }
        }
    }

    /// Removes an eid, if it is a member. The set returns to a smaller representation only well
    /// below the size at which it left that one.
    pub(crate) fn remove(&mut self, eid: Eid) {
        match (self.offset_of(eid), &mut self.members) {
            (Some(old), Members::Inline(len, offsets)) => {
                if let Some(at) =
                    offsets[..usize::from(*len)].iter().position(|&offset| offset == old)
                {
                    offsets.copy_within(at + 1.., at);
                    *len -= 1;
                }
            }
            (Some(old), Members::Listed(list)) => {
                if let Ok(at) = list.binary_search(&old) {
                    list.remove(at);
                }
                if list.len() < list.capacity() / 4 {
                    self.members = Members::of(list);
                }
            }
            (_, Members::Packed(group)) => {
                if group.remove(eid.get()) && group.len() == MOST_LISTED / 4 {
                    let offsets: Option<Vec<_>> = self.iter().map(|e| self.offset_of(e)).collect();
                    offsets.into_iter().for_each(|offsets| self.members = Members::Listed(offsets));
                }
            }
            (None, _) => {}
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        match &self.members {
            Members::Inline(len, _) => *len == 0,
            Members::Listed(list) => list.is_empty(),
            Members::Packed(group) => group.is_empty(),
        }
    }

    #[inline]
    pub(crate) fn iter(&self) -> Sources<'_> {
        let (offsets, packed) = match &self.members {
            Members::Inline(len, offsets) => (&offsets[..usize::from(*len)], None),
            Members::Listed(list) => (&list[..], None),
            Members::Packed(group) => (&[][..], Some(unpack(group))),
        };
        Sources { base: self.base, offsets: offsets.iter(), packed }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        match &self.members {
            Members::Inline(..) => 0,
            Members::Listed(list) => list.capacity() * size_of::<i32>(),
            Members::Packed(group) => size_of::<Group>() + group.heap_bytes(),
        }
    }
}

#[cold]
fn unpack(group: &Group) -> Box<ecs_group::Iter<'_>> {
    Box::new(group.iter())
}

#[inline(always)]
fn eid_at(base: Eid, offset: i32) -> Eid {
    Eid::new(base.get().wrapping_add_signed(offset.into())).unwrap_or(base)
}

/// The iterator that [`World::sources`](crate::World::sources) returns, in eid order. Each item
/// costs O(1), and so does [`len`](ExactSizeIterator::len).
#[derive(Clone)]
pub struct Sources<'w> {
    base: Eid,
    /// At least one of `offsets` and `packed` is empty.
    offsets: slice::Iter<'w, i32>,
    packed: Option<Box<ecs_group::Iter<'w>>>,
}

impl Sources<'_> {
    #[inline]
    pub(crate) fn none() -> Self {
        Sources { base: Eid::MIN, offsets: [].iter(), packed: None }
    }
}

impl Iterator for Sources<'_> {
    type Item = Eid;

    #[inline]
    fn next(&mut self) -> Option<Eid> {
        match self.offsets.next() {
            Some(&offset) => Some(eid_at(self.base, offset)),
            None => next_packed(self.packed.as_mut()?),
        }
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.packed.as_ref().map_or(self.offsets.size_hint(), |packed| packed.size_hint())
    }
}

/// Out of line, so that the loop over a short list stays small.
#[inline(never)]
fn next_packed(eids: &mut ecs_group::Iter<'_>) -> Option<Eid> {
    eids.next().and_then(Eid::new)
}

impl ExactSizeIterator for Sources<'_> {}

impl FusedIterator for Sources<'_> {}

impl fmt::Debug for Sources<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn set_agrees_with_a_tree_through_every_form() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (base, reach) in
            [(1, 2000), (1 << 40, 1 << 31), (1 << 40, 1 << 32), (u64::MAX - 1, 900)]
        {
            let (mut set, mut tree) = (EidSet::near(Eid::new(base).unwrap()), BTreeSet::new());
            for size in [3, 0, 14, 2, 600, 100, 520, 0, 20] {
                while tree.len() != size {
                    let number =
                        rng.u64(base.saturating_sub(reach).max(1)..base.saturating_add(reach));
                    let eid = Eid::new(number).unwrap();
                    if tree.len() > size {
                        let old = *tree.range(eid..).chain(&tree).next().unwrap();
                        tree.remove(&old);
                        set.remove(old);
                        set.remove(old);
                    } else if tree.insert(eid) {
                        set.insert(eid);
                    }
                    assert!(set.iter().eq(tree.iter().copied()));
                    assert_eq!((set.iter().len(), set.is_empty()), (tree.len(), tree.is_empty()));
                }
            }
        }
        assert_eq!(size_of::<EidSet>(), 64);
    }
}
