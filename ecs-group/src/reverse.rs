//! The *reverse index*: the groups that list each id.

use std::collections::BTreeMap;
use std::ops::Range;

/// Ids in a word. A wider word suits runs, and makes a lookup pass over more scattered neighbours.
const WORD: u64 = u32::BITS as u64;
/// Words in a section. A tree of single words would not stay in the cache.
const SECTION: u64 = u64::BITS as u64;

/// The members of one group among the ids of one word.
#[derive(Clone, Copy)]
struct Entry {
    group: u32,
    members: u32,
}

/// The entries of up to `SECTION` consecutive words.
#[derive(Default)]
struct Section {
    /// A bit for each word that has a list.
    words: u64,
    /// The entries of each of those words, by ascending group. No list and no entry is empty.
    lists: Vec<Vec<Entry>>,
}

/// A set of memberships. It is a tree, so that no edit moves more than one list.
#[derive(Default)]
pub(crate) struct ReverseIndex {
    /// No section is empty.
    sections: BTreeMap<u64, Section>,
    entries: usize,
}

/// The bits of the `number`th stretch of `width` that lie in `first..=last`, which reaches into it.
fn mask(number: u64, width: u64, first: u64, last: u64) -> u64 {
    let start = number * width;
    let (low, high) = (first.saturating_sub(start), (last - start).min(width - 1));
    u64::MAX << low & u64::MAX >> (63 - high)
}

/// The positions of the set bits, ascending.
fn ones(bits: u64) -> impl Iterator<Item = u64> {
    let rests = std::iter::successors(Some(bits), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros().into())
}

/// Lists are most of the index, so they grow by less than `Vec::insert` would make them.
fn insert<T>(list: &mut Vec<T>, at: usize, item: T) {
    if list.len() == list.capacity() {
        list.reserve_exact(list.len() / 4 + (32 / size_of::<T>()));
    }
    list.insert(at, item);
}

fn remove<T>(list: &mut Vec<T>, at: usize) {
    list.remove(at);
    if list.len() * 4 < list.capacity() {
        list.shrink_to(list.len() * 2);
    }
}

impl Section {
    /// The position that the list of a word has, or would have.
    fn rank(&self, word: u64) -> usize {
        (self.words & !(u64::MAX << (word % SECTION))).count_ones() as usize
    }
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
                open.get_or_insert((word, 0)).1 |= mask(word, WORD, first, last) as u32;
            }
        }
        if let Some((word, members)) = open {
            self.set_word(word, Entry { group, members }, is_member);
        }
        steps
    }

    fn set_word(&mut self, word: u64, change: Entry, is_member: bool) {
        let section = self.sections.entry(word / SECTION).or_default();
        let (bit, rank) = (1 << (word % SECTION), section.rank(word));
        if section.words & bit == 0 {
            section.words |= bit;
            insert(&mut section.lists, rank, Vec::new());
        }
        let list = &mut section.lists[rank];
        // A binary search would wait for one cache miss after another.
        let near = list.len().min(2 * WORD as usize);
        let mut at = list[..near].iter().filter(|entry| entry.group < change.group).count();
        if at == near {
            at += list[near..].partition_point(|entry| entry.group < change.group);
        }
        match list.get_mut(at).filter(|entry| entry.group == change.group) {
            Some(entry) if is_member => entry.members |= change.members,
            Some(entry) if entry.members & !change.members != 0 => entry.members &= !change.members,
            Some(_) => {
                remove(list, at);
                self.entries -= 1;
            }
            None if is_member => {
                insert(list, at, change);
                self.entries += 1;
            }
            None => {}
        }
        if list.is_empty() {
            section.words ^= bit;
            remove(&mut section.lists, rank);
            if section.words == 0 {
                self.sections.remove(&(word / SECTION));
            }
        }
    }

    /// Appends each group that has an id of the non-empty `run`, with that id.
    pub(crate) fn find(&self, run: &Range<u64>, found: &mut Vec<(u32, u64)>) {
        let (first, last) = (run.start, run.end - 1);
        let (low, high) = (first / WORD, last / WORD);
        for (&number, section) in self.sections.range(low / SECTION..=high / SECTION) {
            for word in ones(section.words & mask(number, SECTION, low, high)) {
                let word = number * SECTION + word;
                let wanted = mask(word, WORD, first, last);
                for entry in &section.lists[section.rank(word)] {
                    for id in ones(u64::from(entry.members) & wanted) {
                        found.push((entry.group, word * WORD + id));
                    }
                }
            }
        }
    }

    /// Frees about `count` lists, and forgets their memberships.
    pub(crate) fn free_some(&mut self, mut count: usize) {
        while count > 0
            && let Some((_, section)) = self.sections.pop_last()
        {
            self.entries -= section.lists.iter().map(Vec::len).sum::<usize>();
            count = count.saturating_sub(section.lists.len());
        }
    }

    /// The tree does not say how full its nodes are. They count as half full, which is their least.
    pub(crate) fn heap_bytes(&self) -> usize {
        let bytes = |section: &Section| {
            2 * size_of::<(u64, Section)>()
                + section.lists.capacity() * size_of::<Vec<Entry>>()
                + section.lists.iter().map(Vec::capacity).sum::<usize>() * size_of::<Entry>()
        };
        self.sections.values().map(bytes).sum()
    }
}
