//! The net change of a table of groups between two moments.

use std::ops::Range;

use crate::group::Group;

/// How many edges may pile up before opposite ones are first cancelled.
const UNCANCELLED: usize = 1024;
/// The cost of editing one member, relative to that of a member when the group is rebuilt.
const EDIT_COST: u64 = 4;

/// The start or end of a run: from `id` on, the membership count in `group` changes by `step`.
#[derive(Clone, Copy, Debug)]
struct Edge {
    id: u64,
    group: u32,
    step: i32,
}

/// The runs of ids that groups gained and lost, all below `u64::MAX`. A gain and a loss of the same
/// id cancel, so the size follows the net difference and not the number of changes. This type may
/// change in any release.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct GroupDelta {
    edges: Vec<Edge>,
    /// This many of the first edges are sorted and distinct.
    sorted: usize,
}

impl GroupDelta {
    /// Records that a group gained ids that it lacked, or lost some that it had.
    pub(crate) fn push(&mut self, group: u32, run: Range<u64>, is_gain: bool) {
        let step = if is_gain { 1 } else { -1 };
        self.edges.push(Edge { id: run.start, group, step });
        self.edges.push(Edge { id: run.end, group, step: -step });
        self.cancel_if_large();
    }

    /// Adds the changes of an earlier or later delta.
    pub fn add(&mut self, other: &GroupDelta) {
        self.edges.extend_from_slice(&other.edges);
        self.cancel_if_large();
    }

    /// The inverse delta.
    #[must_use]
    pub fn inverted(mut self) -> GroupDelta {
        self.edges.iter_mut().for_each(|edge| edge.step = -edge.step);
        self
    }

    fn cancel_if_large(&mut self) {
        if self.edges.len() > 2 * self.sorted + UNCANCELLED {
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
        self.sorted = self.edges.len();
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

    /// Bytes allocated.
    pub fn heap_bytes(&self) -> usize {
        self.edges.capacity() * size_of::<Edge>()
    }
}

/// Adds the gained runs to a group, and removes the lost ones. The runs must ascend.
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
    std::mem::take(group).for_each_run(|first, count| all.push(0, first..first + count, true));
    runs.iter().for_each(|(run, is_gain)| all.push(0, run.clone(), *is_gain));
    all.for_each_group(|_, members| {
        members.iter().for_each(|(run, _)| group.insert_run(run.start, run.end - run.start));
    });
}
