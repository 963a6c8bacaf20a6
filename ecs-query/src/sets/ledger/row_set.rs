//! A sorted set of rows, in encoded leaves that clones share.

use std::iter::Peekable;
use std::sync::Arc;

use super::CountedAllocations;
use super::rows::{Rows, encode};
use super::shared_list::SharedList;

/// The most rows in a leaf. More would spread a leaf's 48 bytes of overhead over more rows, and
/// slow each search and edit.
const LEAF_ROWS: usize = 64;

/// Edited leaves with at most this many between them are replaced in one step, which copies the
/// leaves between.
const MOST_LEAVES_BETWEEN: usize = 16;

/// The first two numbers of a row, which no two rows share.
type RowKey = [u64; 2];

#[derive(Clone)]
struct Leaf {
    first: RowKey,
    rows: Arc<[u8]>,
}

#[derive(Clone, Default)]
pub(super) struct RowSet<const N: usize> {
    leaves: SharedList<Leaf>,
}

fn key_of<const N: usize>(row: &[u64; N]) -> RowKey {
    [row[0], row[1]]
}

impl<const N: usize> RowSet<N> {
    /// The position of the leaf in which a row with this key belongs.
    fn leaf_of(&self, key: RowKey) -> usize {
        self.leaves.partition_point(|leaf| leaf.first <= key).saturating_sub(1)
    }

    pub(super) fn cursor(&self) -> Cursor<'_, N> {
        Cursor { set: self, next_leaf: 0, rows: Rows::new(&[]).peekable() }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = [u64; N]> {
        self.leaves.iter().flat_map(|leaf| Rows::new(&leaf.rows))
    }

    /// Removes rows that the set has, and adds rows that it then lacks. Both lists ascend. Each
    /// leaf that they touch is encoded once.
    pub(super) fn edit(&mut self, mut removed: &[[u64; N]], mut added: &[[u64; N]]) {
        // The leaves that replace a range of neighbours, which go into the list together.
        let (mut rows, mut leaves, mut replaced) = (Vec::new(), Vec::new(), 0..0);
        while let Some(lowest) = removed.first().into_iter().chain(added.first()).min() {
            let mut start = self.leaf_of(key_of(lowest));
            if start > replaced.end + MOST_LEAVES_BETWEEN {
                if !replaced.is_empty() {
                    self.leaves.splice(replaced, leaves.drain(..));
                    start = self.leaf_of(key_of(lowest));
                }
                replaced = start..start;
            }
            leaves.extend((replaced.end..start).filter_map(|at| self.leaves.get(at)).cloned());
            let mut end = start;
            // A leaf that is left small is merged with the next.
            while end == start || rows.len() < LEAF_ROWS / 4 && end < self.leaves.len() {
                let old = self.leaves.get(end).map_or(&[][..], |leaf| &leaf.rows);
                for row in Rows::new(old) {
                    rows.extend(split_off(&mut added, |new| *new < row));
                    if split_off(&mut removed, |gone| *gone <= row).is_empty() {
                        rows.push(row);
                    }
                }
                end += 1;
                let bound = self.leaves.get(end).map(|leaf| leaf.first);
                let is_here = |row: &[u64; N]| bound.is_none_or(|bound| key_of(row) < bound);
                rows.extend(split_off(&mut added, is_here));
                assert!(!removed.first().is_some_and(is_here), "a row to remove is missing");
            }
            let size = rows.len().div_ceil(rows.len().div_ceil(LEAF_ROWS).max(1)).max(1);
            let leaf = |rows: &[[u64; N]]| Leaf {
                first: key_of(&rows[0]),
                rows: encode(rows.iter().copied()).into(),
            };
            leaves.extend(rows.chunks(size).map(leaf));
            replaced.end = end.min(self.leaves.len());
            rows.clear();
        }
        if !replaced.is_empty() || !leaves.is_empty() {
            self.leaves.splice(replaced, leaves);
        }
    }

    pub(super) fn uncounted_bytes(&self, seen: &mut CountedAllocations) -> usize {
        self.leaves.uncounted_bytes(seen, |leaf, seen| seen.count(&leaf.rows, |_| 0))
    }
}

/// Takes rows from the front of `rows` while they pass the test.
#[inline]
fn split_off<'a, T>(rows: &mut &'a [T], passes: impl Fn(&T) -> bool) -> &'a [T] {
    let (front, rest) = rows.split_at(rows.iter().take_while(|row| passes(row)).count());
    *rows = rest;
    front
}

/// A position in a row set that only moves forward, so that neighbouring searches decode a leaf
/// once.
pub(super) struct Cursor<'a, const N: usize> {
    set: &'a RowSet<N>,
    next_leaf: usize,
    rows: Peekable<Rows<'a, N>>,
}

impl<const N: usize> Cursor<'_, N> {
    /// Skips whole leaves, but never the last row whose key is at most `key`.
    pub(super) fn skip_towards(&mut self, key: RowKey) {
        if self.set.leaves.get(self.next_leaf).is_some_and(|leaf| leaf.first <= key) {
            (self.next_leaf, self.rows) = (self.set.leaf_of(key), Rows::new(&[]).peekable());
        }
    }

    #[inline]
    pub(super) fn peek(&mut self) -> Option<[u64; N]> {
        if self.rows.peek().is_none() {
            self.rows = Rows::new(&self.set.leaves.get(self.next_leaf)?.rows).peekable();
            self.next_leaf += 1;
        }
        self.rows.peek().copied()
    }

    /// Skips the row that `peek` gave.
    #[inline]
    pub(super) fn advance(&mut self) {
        self.rows.next();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn row_set_agrees_with_a_tree_as_it_grows_and_shrinks() {
        let (mut set, mut tree) = (RowSet::<2>::default(), BTreeSet::new());
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..if cfg!(miri) { 6 } else { 300 } {
            let odds = if round % 100 < 70 { 50 } else { 2 };
            let removed: Vec<_> = tree.extract_if(.., |_| rng.u32(..odds) == 0).collect();
            let count = rng.usize(..odds as usize * 4);
            let row = |_| [rng.u64(..) >> rng.u32(..64), rng.u64(..3) * (u64::MAX / 2)];
            let added = &(0..count).map(row).collect::<BTreeSet<_>>() - &tree;
            set.edit(&removed, &added.iter().copied().collect::<Vec<_>>());
            tree.extend(added);
            assert!(set.iter().eq(tree.iter().copied()));
            assert!(set.leaves.len() <= tree.len() / (LEAF_ROWS / 4) + 1);

            let mut cursor = set.cursor();
            for &row in tree.iter().step_by(rng.usize(1..200)) {
                cursor.skip_towards(row);
                while cursor.peek().unwrap() < row {
                    cursor.advance();
                }
                assert_eq!(cursor.peek(), Some(row));
            }
        }
    }
}
