//! The *reverse index*: the groups that list each id.

use std::collections::BTreeMap;
use std::ops::Range;

/// Ids in a word. A wider word suits runs, and makes a lookup pass over more scattered neighbours.
const WORD: u64 = u32::BITS as u64;

/// The members of one group among the ids of one word.
#[derive(Clone, Copy)]
struct Entry {
    group: u32,
    members: u32,
}

/// A set of memberships. It is a tree, so that no edit moves more than the entries of one word.
#[derive(Default)]
pub(crate) struct ReverseIndex {
    /// The entries of each word, by ascending group. No list and no entry is empty.
    words: BTreeMap<u64, Vec<Entry>>,
    entries: usize,
}

/// The ids of `word` that lie in `first..=last`, which must reach into it.
fn mask(word: u64, first: u64, last: u64) -> u32 {
    let start = word * WORD;
    let (low, high) = (first.saturating_sub(start), (last - start).min(WORD - 1));
    u32::MAX << low & u32::MAX >> (WORD - 1 - high)
}

impl ReverseIndex {
    /// The number of entries. Making or freeing the index costs a step for each.
    pub(crate) fn len(&self) -> usize {
        self.entries
    }

    /// Adds or removes the members of some non-empty runs, whether or not they are there. Returns
    /// the number of entries that it looked for.
    #[inline(never)]
    pub(crate) fn set(
        &mut self,
        group: u32,
        runs: impl IntoIterator<Item = (u64, u64)>,
        is_member: bool,
    ) -> usize {
        let (mut open, mut steps) = (None, 1);
        for (first, count) in runs {
            let last = first + (count - 1);
            for word in first / WORD..=last / WORD {
                if let Some((word, members)) = open.take_if(|&mut (open, _)| open != word) {
                    self.set_word(word, Entry { group, members }, is_member);
                    steps += 1;
                }
                open.get_or_insert((word, 0)).1 |= mask(word, first, last);
            }
        }
        if let Some((word, members)) = open {
            self.set_word(word, Entry { group, members }, is_member);
        }
        steps
    }

    fn set_word(&mut self, word: u64, change: Entry, is_member: bool) {
        let list = self.words.entry(word).or_default();
        match list.binary_search_by_key(&change.group, |entry| entry.group) {
            Ok(at) if is_member => list[at].members |= change.members,
            Ok(at) if list[at].members & !change.members != 0 => {
                list[at].members &= !change.members
            }
            Ok(at) => {
                list.remove(at);
                self.entries -= 1;
                if list.len() * 4 < list.capacity() {
                    list.shrink_to(list.len() * 2);
                }
            }
            Err(at) if is_member => {
                if list.len() == list.capacity() {
                    // The lists are most of the index, so they grow by less than `insert` would.
                    list.reserve_exact(list.len() / 4 + 3);
                }
                list.insert(at, change);
                self.entries += 1;
            }
            Err(_) => {}
        }
        if list.is_empty() {
            self.words.remove(&word);
        }
    }

    /// Appends each group that has an id of the non-empty `run`, with that id.
    pub(crate) fn find(&self, run: &Range<u64>, found: &mut Vec<(u32, u64)>) {
        let (first, last) = (run.start, run.end - 1);
        let mut search = |(&word, list): (&u64, &Vec<Entry>)| {
            let wanted = mask(word, first, last);
            for entry in list {
                let mut members = entry.members & wanted;
                while members != 0 {
                    found.push((entry.group, word * WORD + u64::from(members.trailing_zeros())));
                    members &= members - 1;
                }
            }
        };
        match first / WORD == last / WORD {
            true => self.words.get_key_value(&(first / WORD)).into_iter().for_each(&mut search),
            false => self.words.range(first / WORD..=last / WORD).for_each(search),
        }
    }

    /// Frees up to `count` words, and forgets their memberships.
    pub(crate) fn free_some(&mut self, count: usize) {
        for (_, list) in std::iter::from_fn(|| self.words.pop_last()).take(count) {
            self.entries -= list.len();
        }
    }

    /// The tree does not say how full its nodes are. They count as half full, which is their least.
    pub(crate) fn heap_bytes(&self) -> usize {
        self.words.len() * 2 * size_of::<(u64, Vec<Entry>)>()
            + self.words.values().map(Vec::capacity).sum::<usize>() * size_of::<Entry>()
    }
}
