//! The checkpoints of a world, as a tree whose root is the one last taken or rolled back to.
//!
//! Every other node has the delta that leads to it from its parent. Two nodes are neighbours only
//! if the world really went from one to the other. So the path between two nodes has what happened
//! between them, and nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ecs_core::raw::Panics;

use super::delta::ValuesByType;
use super::{CheckpointState, Delta};

/// The numbers of the checkpoints that were dropped since the world last looked.
type Dropped = Arc<Mutex<Vec<u64>>>;

fn lock(dropped: &Dropped) -> MutexGuard<'_, Vec<u64>> {
    dropped.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Names one node of one tree. Dropping it tells the tree that the checkpoint is not needed.
#[derive(Debug)]
pub(crate) struct CheckpointId {
    number: u64,
    dropped: Dropped,
}

impl Drop for CheckpointId {
    fn drop(&mut self) {
        lock(&self.dropped).push(self.number);
    }
}

#[derive(Default)]
struct TreeNode {
    /// `None` once the checkpoint is dropped, and the node only lies on the path to others.
    state: Option<CheckpointState>,
    /// The parent's number, and the delta from the parent. The root has none.
    delta: Option<(u64, Delta)>,
    /// The nodes whose parent this is.
    children: Vec<u64>,
}

#[derive(Default)]
pub(crate) struct Tree {
    nodes: BTreeMap<u64, TreeNode>,
    /// The nodes whose checkpoints are kept.
    kept: BTreeSet<u64>,
    root: Option<u64>,
    count: u64,
    dropped: Dropped,
}

impl Tree {
    /// How many checkpoints have been taken, which is the number of the newest.
    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    /// The number of the oldest checkpoint that is kept.
    pub(crate) fn oldest(&self) -> Option<u64> {
        self.kept.first().copied()
    }

    /// The state of each kept checkpoint.
    pub(crate) fn states(&self) -> impl Iterator<Item = &CheckpointState> {
        self.nodes.values().filter_map(|node| node.state.as_ref())
    }

    /// A checkpoint's state, and the deltas that lead to it from the root. Its own delta is first.
    pub(crate) fn find(&self, id: &CheckpointId) -> Option<(&CheckpointState, Vec<&Delta>)> {
        let is_own = Arc::ptr_eq(&id.dropped, &self.dropped);
        let node = self.nodes.get(&id.number).filter(|_| is_own)?;
        let deltas =
            std::iter::successors(node.delta.as_ref(), |delta| self.nodes[&delta.0].delta.as_ref());
        Some((node.state.as_ref()?, deltas.map(|delta| &delta.1).collect()))
    }

    /// Adds a checkpoint as the root. `back` leads from it to the old root.
    pub(crate) fn push(
        &mut self,
        state: CheckpointState,
        back: Delta,
        panics: &mut Panics,
    ) -> CheckpointId {
        self.count += 1;
        let (state, children) = (Some(state), Vec::from_iter(self.root));
        self.nodes.insert(self.count, TreeNode { state, delta: None, children });
        self.kept.insert(self.count);
        if let Some(old) = self.root.replace(self.count) {
            self.node(old).delta = Some((self.count, back));
            self.review(old, false, panics);
        }
        CheckpointId { number: self.count, dropped: self.dropped.clone() }
    }

    /// Makes a checkpoint the root, by inverting each delta on the path to it. `values` has the old
    /// root's values for all entities that those deltas concern.
    pub(crate) fn go_to(
        &mut self,
        id: &CheckpointId,
        mut values: ValuesByType,
        panics: &mut Panics,
    ) {
        let (mut path, mut deltas) = (vec![id.number], Vec::new());
        while let Some((parent, delta)) = self.node(path[deltas.len()]).delta.take() {
            path.push(parent);
            deltas.push(delta);
        }
        self.root = Some(id.number);
        let dropped = self.dropped();
        let is_unneeded = |number| {
            let node = &self.nodes[number];
            node.children.len() == 1 && (node.state.is_none() || dropped.contains(number))
        };
        // A game mostly drops the checkpoints that it undoes, and then nothing needs their deltas.
        if path[1..].iter().all(is_unneeded) {
            let nodes: Vec<_> = path[1..].iter().map(|number| self.nodes.remove(number)).collect();
            panics.run(|| drop((nodes, deltas)));
        } else {
            deltas.reverse();
            for (ends, delta) in path.windows(2).rev().zip(Delta::inverted(deltas, &mut values)) {
                // The two swap their roles.
                let (new_parent, new_child) = (ends[0], ends[1]);
                self.node(new_child).children.retain(|&number| number != new_parent);
                self.node(new_child).delta = Some((new_parent, delta));
                self.node(new_parent).children.push(new_child);
            }
            path.into_iter().rev().for_each(|number| self.review(number, false, panics));
        }
        panics.run(|| drop(values));
        self.collect(panics);
    }

    fn node(&mut self, number: u64) -> &mut TreeNode {
        self.nodes.get_mut(&number).expect("it is in the tree")
    }

    /// The checkpoints that were dropped, and are yet to be collected.
    fn dropped(&self) -> BTreeSet<u64> {
        lock(&self.dropped).iter().copied().collect()
    }

    /// Frees what only dropped checkpoints needed, as far as that pays.
    pub(crate) fn collect(&mut self, panics: &mut Panics) {
        let dropped = std::mem::take(&mut *lock(&self.dropped));
        for number in dropped {
            let state = self.nodes.get_mut(&number).and_then(|node| node.state.take());
            self.kept.remove(&number);
            panics.run(|| drop(state));
            self.review(number, false, panics);
        }
    }

    /// Joins all deltas that can be joined.
    pub(crate) fn shrink_to_fit(&mut self, panics: &mut Panics) {
        let numbers: Vec<u64> = self.nodes.keys().copied().collect();
        numbers.into_iter().for_each(|number| self.review(number, true, panics));
    }

    /// Removes the node of a dropped checkpoint if it has no child. If it has one child, it joins
    /// the two deltas, provided that this pays or `is_forced`. It then reviews the neighbours.
    fn review(&mut self, number: u64, is_forced: bool, panics: &mut Panics) {
        let mut pending = vec![number];
        while let Some(number) = pending.pop() {
            let Some(TreeNode { state: None, delta: Some((parent, delta)), children }) =
                self.nodes.get(&number)
            else {
                continue;
            };
            let (parent, child) = (*parent, children.first().copied());
            // A small delta waits until it has grown, or each join would cost as much as the large
            // one. But a small one that leads to a dropped checkpoint cannot grow, and is joined at
            // once.
            let is_worth_joining = |child| {
                let (child, bytes) = (&self.nodes[&child], delta.heap_bytes());
                let child_bytes = child.delta.as_ref().map_or(0, |(_, delta)| delta.heap_bytes());
                is_forced
                    || child_bytes <= 2 * bytes
                        && (bytes <= 2 * child_bytes || child.state.is_none())
            };
            if children.len() > 1 || !child.is_none_or(is_worth_joining) {
                continue;
            }
            let (_, delta) =
                self.nodes.remove(&number).and_then(|node| node.delta).expect("it has one");
            let siblings = &mut self.node(parent).children;
            siblings.retain(|&other| other != number);
            siblings.extend(child);
            match child.and_then(|child| self.node(child).delta.as_mut()) {
                Some((childs_parent, childs_delta)) => {
                    let unneeded = childs_delta.prepend(delta);
                    *childs_parent = parent;
                    panics.run(|| drop(unneeded));
                }
                None => _ = panics.run(|| drop(delta)),
            }
            pending.push(parent);
            pending.extend(child);
        }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let bytes_of = |node: &TreeNode| {
            2 * size_of::<(u64, TreeNode)>()
                + node.delta.as_ref().map_or(0, |delta| delta.1.heap_bytes())
        };
        self.nodes.values().map(bytes_of).sum()
    }

    /// Panics unless neighbours agree, and every node lies on the path to a kept one or is the
    /// root.
    pub(crate) fn check(&self) {
        for (&number, node) in &self.nodes {
            assert_eq!(node.state.is_some(), self.kept.contains(&number));
            assert_eq!(node.delta.is_none(), self.root == Some(number));
            assert!(node.state.is_some() || node.delta.is_none() || !node.children.is_empty());
            assert!(node.delta.iter().all(|delta| self.nodes[&delta.0].children.contains(&number)));
        }
        let links: usize = self.nodes.values().map(|node| node.children.len()).sum();
        assert_eq!(links, self.nodes.len().saturating_sub(1));
    }
}
