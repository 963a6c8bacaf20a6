//! The checkpoints of a world, as a tree whose root is its base.
//!
//! Each other node has the way to itself from its neighbour towards the root. The neighbours are
//! those of the world's real history, so the path between two nodes has what happened between them
//! and nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ecs_core::raw::Panics;

use super::delta::Values;
use super::{CheckpointState, Delta};

/// The numbers of the checkpoints that were dropped since the world last looked.
type Dropped = Arc<Mutex<Vec<u64>>>;

fn lock(dropped: &Dropped) -> MutexGuard<'_, Vec<u64>> {
    dropped.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The right to go back to one node.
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
struct Node {
    /// It is `None` once the checkpoint is dropped, and the node only lies on the way to others.
    state: Option<CheckpointState>,
    /// The nearer neighbour, and the way from there.
    delta: Option<(u64, Delta)>,
    /// The farther neighbours.
    farther: Vec<u64>,
}

#[derive(Default)]
pub(crate) struct Tree {
    nodes: BTreeMap<u64, Node>,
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

    /// What each checkpoint has by itself.
    pub(crate) fn states(&self) -> impl Iterator<Item = &CheckpointState> {
        self.nodes.values().filter_map(|node| node.state.as_ref())
    }

    /// The checkpoint of a ticket, with the ways that lead to it from the root, farthest first.
    pub(crate) fn find(&self, id: &CheckpointId) -> Option<(&CheckpointState, Vec<&Delta>)> {
        let is_own = Arc::ptr_eq(&id.dropped, &self.dropped);
        let node = self.nodes.get(&id.number).filter(|_| is_own)?;
        let deltas =
            std::iter::successors(node.delta.as_ref(), |delta| self.nodes[&delta.0].delta.as_ref());
        Some((node.state.as_ref()?, deltas.map(|delta| &delta.1).collect()))
    }

    /// Adds a checkpoint as the root. `back` leads from it to the old one.
    pub(crate) fn push(
        &mut self,
        state: CheckpointState,
        back: Delta,
        panics: &mut Panics,
    ) -> CheckpointId {
        self.count += 1;
        let (state, farther) = (Some(state), Vec::from_iter(self.root));
        self.nodes.insert(self.count, Node { state, delta: None, farther });
        self.kept.insert(self.count);
        if let Some(old) = self.root.replace(self.count) {
            self.node(old).delta = Some((self.count, back));
            self.review(old, false, panics);
        }
        CheckpointId { number: self.count, dropped: self.dropped.clone() }
    }

    /// Makes the checkpoint of a ticket the root, by turning round each way to it. `values` has the
    /// old root's for all whom those concern.
    pub(crate) fn go_to(&mut self, id: &CheckpointId, mut values: Values, panics: &mut Panics) {
        let (mut path, mut deltas) = (vec![id.number], Vec::new());
        while let Some((near, delta)) = self.node(path[deltas.len()]).delta.take() {
            path.push(near);
            deltas.push(delta);
        }
        self.root = Some(id.number);
        let dropped = self.dropped();
        let is_idle = |number| {
            let node = &self.nodes[number];
            node.farther.len() == 1 && (node.state.is_none() || dropped.contains(number))
        };
        // A game mostly drops what it undoes, and then nothing needs those ways.
        if path[1..].iter().all(is_idle) {
            let nodes: Vec<_> = path[1..].iter().map(|number| self.nodes.remove(number)).collect();
            panics.run(|| drop((nodes, deltas)));
        } else {
            deltas.reverse();
            for (ends, delta) in path.windows(2).rev().zip(Delta::turned(deltas, &mut values)) {
                let (far, near) = (ends[0], ends[1]);
                self.node(near).farther.retain(|&number| number != far);
                self.node(near).delta = Some((far, delta));
                self.node(far).farther.push(near);
            }
            path.into_iter().rev().for_each(|number| self.review(number, false, panics));
        }
        panics.run(|| drop(values));
        self.collect(panics);
    }

    fn node(&mut self, number: u64) -> &mut Node {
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

    /// Joins all ways that can be.
    pub(crate) fn shrink_to_fit(&mut self, panics: &mut Panics) {
        let numbers: Vec<u64> = self.nodes.keys().copied().collect();
        numbers.into_iter().for_each(|number| self.review(number, true, panics));
    }

    /// Takes out a node that is not kept if nobody lies beyond it, and joins its way to that of a
    /// lone neighbour there. Then it looks at those that this concerns.
    fn review(&mut self, number: u64, is_forced: bool, panics: &mut Panics) {
        let mut due = vec![number];
        while let Some(number) = due.pop() {
            let Some(Node { state: None, delta: Some((nearer, delta)), farther }) =
                self.nodes.get(&number)
            else {
                continue;
            };
            let (nearer, heir) = (*nearer, farther.first().copied());
            // A short way waits until it has grown, or each would cost as much as the long one. Only
            // one that can grow no more, between two others, goes to the nearer at once.
            let is_due = |heir| {
                let (heir, near) = (&self.nodes[&heir], delta.heap_bytes());
                let far = heir.delta.as_ref().map_or(0, |far| far.1.heap_bytes());
                is_forced || far <= 2 * near && (near <= 2 * far || heir.state.is_none())
            };
            if farther.len() > 1 || !heir.is_none_or(is_due) {
                continue;
            }
            let (_, delta) =
                self.nodes.remove(&number).and_then(|own| own.delta).expect("it has one");
            let neighbours = &mut self.node(nearer).farther;
            neighbours.retain(|&other| other != number);
            neighbours.extend(heir);
            match heir.and_then(|heir| self.node(heir).delta.as_mut()) {
                Some(far) => {
                    let left = far.1.prepend(delta);
                    far.0 = nearer;
                    panics.run(|| drop(left));
                }
                None => _ = panics.run(|| drop(delta)),
            }
            due.push(nearer);
            due.extend(heir);
        }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let own = |node: &Node| {
            2 * size_of::<(u64, Node)>()
                + node.delta.as_ref().map_or(0, |delta| delta.1.heap_bytes())
        };
        self.nodes.values().map(own).sum()
    }

    /// Panics unless neighbours agree, and every node lies on the way to a kept one or is the root.
    pub(crate) fn check(&self) {
        for (&number, node) in &self.nodes {
            assert_eq!(node.state.is_some(), self.kept.contains(&number));
            assert_eq!(node.delta.is_none(), self.root == Some(number));
            assert!(node.state.is_some() || node.delta.is_none() || !node.farther.is_empty());
            assert!(node.delta.iter().all(|delta| self.nodes[&delta.0].farther.contains(&number)));
        }
        let links: usize = self.nodes.values().map(|node| node.farther.len()).sum();
        assert_eq!(links, self.nodes.len().saturating_sub(1));
    }
}
