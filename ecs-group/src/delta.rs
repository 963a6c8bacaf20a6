//! The net change of a table of groups between two moments.

use std::ops::Range;

use crate::group::Group;
use crate::piece::Piece;

/// Edges that may pile up before the first cancelling.
const UNTIDY: usize = 1024;
/// What editing one member costs, in members of a group that is made anew.
const EDIT_COST: u64 = 4;

/// From `id` on, the members of `group` count `step` more.
#[derive(Clone, Copy, Debug)]
struct Edge {
    id: u64,
    group: u32,
    step: i32,
}

/// The runs of ids that groups gained and lost, all below `u64::MAX`. A gain and a loss of one id
/// cancel, so it grows with what differs and not with what happened. It may change in any release.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct GroupDelta {
    edges: Vec<Edge>,
    /// So many of the first edges ascend, and differ.
    tidy: usize,
}

impl GroupDelta {
    /// Records that a group gained ids that it lacked, or lost some that it had.
    #[inline(never)]
    fn push(&mut self, group: u32, run: Range<u64>, is_gain: bool) {
        let step = if is_gain { 1 } else { -1 };
        self.edges.push(Edge { id: run.start, group, step });
        self.edges.push(Edge { id: run.end, group, step: -step });
        self.tidy_if_due();
    }

    /// Adds what happened before or after.
    pub fn add(&mut self, other: &GroupDelta) {
        self.edges.extend_from_slice(&other.edges);
        self.tidy_if_due();
    }

    /// The way back.
    #[must_use]
    pub fn reversed(mut self) -> GroupDelta {
        self.edges.iter_mut().for_each(|edge| edge.step = -edge.step);
        self
    }

    fn tidy_if_due(&mut self) {
        if self.edges.len() > 2 * self.tidy + UNTIDY {
            self.cancel();
        }
    }

    fn cancel(&mut self) {
        self.edges.sort_by_key(|edge| (edge.group, edge.id));
        self.edges.dedup_by(|later, first| {
            let is_same = (later.group, later.id) == (first.group, first.id);
            first.step += if is_same { later.step } else { 0 };
            is_same
        });
        self.edges.retain(|edge| edge.step != 0);
        self.tidy = self.edges.len();
    }

    /// Calls `visit` with each group, and its ascending runs with whether they are gained.
    pub(crate) fn for_each_group(&mut self, mut visit: impl FnMut(u32, &[(Range<u64>, bool)])) {
        self.cancel();
        let mut runs = Vec::new();
        for same in self.edges.chunk_by(|a, b| a.group == b.group) {
            let mut level = 0;
            for pair in same.windows(2) {
                level += pair[0].step;
                debug_assert!(level.abs() <= 1);
                runs.extend((level != 0).then_some((pair[0].id..pair[1].id, level > 0)));
            }
            visit(same[0].group, &runs);
            runs.clear();
        }
    }

    /// The bytes that it has allocated.
    pub fn heap_bytes(&self) -> usize {
        self.edges.capacity() * size_of::<Edge>()
    }
}

/// Gives a group the ascending runs that are gained, and takes the others from it.
pub(crate) fn apply(group: &mut Group, runs: &[(Range<u64>, bool)]) {
    let count: u64 = runs.iter().map(|(run, _)| run.end - run.start).sum();
    if count * EDIT_COST < group.len() as u64 {
        for (run, is_gain) in runs {
            run.clone()
                .for_each(|id| _ = if *is_gain { group.insert(id) } else { group.remove(id) });
        }
        return;
    }
    let mut all = GroupDelta::default();
    Witness(Some(&mut all), 0).runs(std::mem::take(group).runs(), true);
    runs.iter().for_each(|(run, is_gain)| all.push(0, run.clone(), *is_gain));
    all.for_each_group(|_, members| {
        members.iter().for_each(|(run, _)| group.insert_run(run.start, run.end - run.start));
    });
}

/// Records what is dropped from one group, if its table keeps flips.
pub(crate) struct Witness<'a>(pub(crate) Option<&'a mut GroupDelta>, pub(crate) u32);

impl Witness<'_> {
    /// Lets `thin` drop members of a piece.
    #[inline]
    pub(crate) fn piece(&mut self, piece: &mut Piece, thin: impl FnOnce(&mut Piece)) {
        let before = self.0.is_some().then(|| piece.clone());
        thin(piece);
        if let Some(before) = before.filter(|before| before.len() > piece.len()) {
            self.runs(before.runs(), false);
            self.runs(piece.runs(), true);
        }
    }

    /// Lets `thin` drop members anywhere in the group.
    #[inline(always)]
    pub(crate) fn group(&mut self, group: &mut Group, thin: impl FnOnce(&mut Group)) {
        let before = self.0.is_some().then(|| group.clone());
        thin(group);
        if let Some(before) = before.filter(|before| before.len() > group.len()) {
            self.runs(before.runs(), false);
            self.runs(group.runs(), true);
        }
    }

    /// Records that the group gained runs that it lacked, or lost some that it had.
    #[inline]
    pub(crate) fn runs(&mut self, runs: impl IntoIterator<Item = (u64, u64)>, is_gain: bool) {
        if let Some(delta) = &mut self.0 {
            for (first, count) in runs {
                delta.push(self.1, first..first + count, is_gain);
            }
        }
    }
}
