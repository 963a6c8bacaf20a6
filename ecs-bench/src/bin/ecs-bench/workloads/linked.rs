//! The group index that luaecs had before varints, as its author described it in
//! <https://blog.codingnow.com/2022/06/ecs_group.html>.
//!
//! Each membership is an entry in one array, in creation order, that links back to the previous
//! member of its group. Removal closes the array up and leaves the links wrong. The next traversal
//! notices, by the uid, and repairs them.

use hashbrown::HashMap;

struct Entry {
    uid: u64,
    /// The uid of the previous member, or 0.
    lastid: u64,
    groupid: u32,
    /// How far back that member was, when this was last checked.
    next: u32,
}

#[derive(Default)]
pub(super) struct LinkedGroups {
    entries: Vec<Entry>,
    /// The uid of each group's newest member, and where it was last seen.
    heads: HashMap<u32, (u64, usize)>,
}

impl LinkedGroups {
    /// Adds the newest entity, or one newer than all, to a group that it is not in.
    pub(super) fn add(&mut self, groupid: u32, uid: u64) {
        let at = self.entries.len();
        let (lastid, seen) = self.heads.insert(groupid, (uid, at)).unwrap_or((0, at));
        self.entries.push(Entry { uid, lastid, groupid, next: at.saturating_sub(seen) as u32 });
    }

    /// Drops the entries of dead entities, as the rearrange of any component does.
    pub(super) fn retain(&mut self, is_live: impl Fn(u64) -> bool) {
        self.entries.retain(|entry| is_live(entry.uid));
    }

    /// The position of the newest member that is not above `uid`, among the first `end` entries.
    #[inline]
    fn find(&self, groupid: u32, uid: u64, guess: usize, end: usize) -> Option<usize> {
        let entries = &self.entries[..end];
        if entries.get(guess).is_some_and(|entry| entry.uid == uid && entry.groupid == groupid) {
            return Some(guess);
        }
        let candidates = &entries[..entries.partition_point(|entry| entry.uid <= uid)];
        candidates.iter().rposition(|entry| entry.groupid == groupid)
    }

    /// Visits the members of a group from the newest to the oldest, and repairs its links.
    pub(super) fn traverse(&mut self, groupid: u32, mut visit: impl FnMut(u64)) {
        let Some(&(uid, guess)) = self.heads.get(&groupid) else { return };
        let Some(mut at) = self.find(groupid, uid, guess, self.entries.len()) else {
            self.heads.remove(&groupid);
            return;
        };
        self.heads.insert(groupid, (self.entries[at].uid, at));
        loop {
            let Entry { uid, lastid, next, .. } = self.entries[at];
            visit(uid);
            let guess = at.wrapping_sub(next as usize);
            let Some(before) =
                (lastid != 0).then(|| self.find(groupid, lastid, guess, at)).flatten()
            else {
                self.entries[at].lastid = 0;
                return;
            };
            if before != guess || self.entries[before].uid != lastid {
                (self.entries[at].lastid, self.entries[at].next) =
                    (self.entries[before].uid, (at - before) as u32);
            }
            at = before;
        }
    }

    pub(super) fn shrunk_bytes(&mut self) -> usize {
        self.entries.shrink_to_fit();
        self.heads.shrink_to_fit();
        size_of_val(&self.entries[..]) + self.heads.allocation_size()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use ecs_group::Groups;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn linked_groups_agree_with_varint_groups(ops in prop::collection::vec((0..8u8, any::<u8>()), 1..400)) {
            let (mut linked, mut varint, mut live) = (LinkedGroups::default(), Groups::new(), BTreeSet::new());
            for (uid, (verb, bits)) in (1u64..).zip(ops) {
                match verb {
                    0 => {
                        live.retain(|old| old % 11 != u64::from(bits) % 11);
                        linked.retain(|uid| live.contains(&uid));
                    }
                    1 | 2 => {
                        let (group, mut found) = (u32::from(bits % 5), Vec::new());
                        linked.traverse(group, |uid| found.insert(0, uid));
                        varint.prune(&|uid| live.contains(&uid));
                        prop_assert_eq!(found, varint.union([group]));
                    }
                    _ => {
                        live.insert(uid);
                        for group in (0..4).filter(|group| bits >> (2 * group) & 3 == 0) {
                            linked.add(group, uid);
                            varint.insert(group, uid, &|uid| live.contains(&uid));
                        }
                    }
                }
            }
        }
    }
}
