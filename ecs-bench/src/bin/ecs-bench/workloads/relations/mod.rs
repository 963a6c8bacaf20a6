//! Trees in which each inner node has ten children, and forests of small trees that come and go.

#[cfg(feature = "bevy")]
mod bevy;
mod ecs;
#[cfg(feature = "flecs")]
mod flecs;
mod model;

use std::hash::Hash;

use ecs_bench::{Sample, Sampler, Workload, chain, time};
use hashbrown::HashMap;

use super::{K, M, Start, sized};
use crate::data::Velocity;
use crate::plan::Rng;

/// Nodes with a local offset, a `Velocity`, and a global place, a `Position`.
trait Tree: 'static {
    type Handle: Copy + Eq + Hash;

    fn new() -> Self;

    /// `is_parent` says whether the node will have children.
    fn spawn(&mut self, offset: Velocity, is_parent: bool) -> Self::Handle;

    fn set_parent(&mut self, child: Self::Handle, parent: Self::Handle);

    /// Appends the children, in any order.
    fn list_children(&self, parent: Self::Handle, out: &mut Vec<Self::Handle>);

    /// Makes each place that of the parent plus the offset. `root` is the only node without one.
    fn pass(&mut self, root: Self::Handle);

    /// Despawns a node with its descendants.
    fn despawn(&mut self, root: Self::Handle);

    fn end_frame(&mut self) {}

    /// The sum of the digests of all places and offsets.
    fn checksum(&mut self) -> u64;
}

macro_rules! workload {
    ($name:literal, $sizes:expr, $start:ident $(, $argument:expr)?) => {{
        let ways: &[(_, Start)] = &[
            ("ecs", |size| $start::<ecs::Ecs>(size $(, $argument)?)),
            #[cfg(feature = "bevy")]
            ("bevy", |size| $start::<bevy::Bevy>(size $(, $argument)?)),
            #[cfg(feature = "flecs")]
            ("flecs", |size| $start::<flecs::Flecs<false>>(size $(, $argument)?)),
            #[cfg(feature = "flecs")]
            ("flecs/ordered", |size| $start::<flecs::Flecs<true>>(size $(, $argument)?)),
        ];
        sized($name, $sizes, ways, |size| $start::<model::Model>(size $(, $argument)?))
    }};
}

pub(super) fn all() -> [Workload; 3] {
    [
        // The tree is spawned level by level.
        workload!("relations_ordered", &[100 * K], tree, false),
        // Its nodes are spawned in no order, so half of the parents are newer than their child.
        workload!("relations_shuffled", &[100 * K], tree, true),
        workload!("relations_despawn", &[100 * K, M], forest),
    ]
}

const FAMILY: usize = 10;
const SWAPS: usize = 5 * K;
const LISTS: usize = 10 * K;
const PASSES: usize = 10;

/// A repeat has pairs of nodes of one level swap their parents, lists the children of random
/// parents, and makes passes. The first of those is off the clock, since flecs then rebuilds its
/// query.
fn tree<T: Tree>(size: usize, is_shuffled: bool) -> Sampler<'static> {
    let (mut engine, mut rng) = (T::new(), Rng::new("tree", 0));
    let mut births: Vec<usize> = (0..size).collect();
    rng.draw(&mut births, if is_shuffled { size } else { 0 });
    let spawn = |&n: &usize| (n, engine.spawn(Velocity(rng.floats(1.0)), n * FAMILY + 1 < size));
    let mut spawned: Vec<_> = births.iter().map(spawn).collect();
    spawned.sort_by_key(|entry| entry.0);
    let nodes: Vec<T::Handle> = spawned.into_iter().map(|entry| entry.1).collect();
    let numbers: HashMap<T::Handle, u64> = nodes.iter().copied().zip(0..).collect();
    let mut parents: Vec<usize> = (0..size).map(|node| node.saturating_sub(1) / FAMILY).collect();
    (1..size).for_each(|node| engine.set_parent(nodes[node], nodes[parents[node]]));

    let mut listed = Vec::with_capacity(LISTS * FAMILY);
    Box::new(move |round| {
        let (mut rng, mut moves) = (Rng::new("swaps", round.number), Vec::new());
        for _ in 0..SWAPS {
            let one = 1 + rng.below(size - 1);
            let level = level_of(one, size);
            let other = level.start + rng.below(level.len());
            parents.swap(one, other);
            moves.extend([one, other].map(|node| (nodes[node], nodes[parents[node]])));
        }
        let (moving, ()) = time(|| {
            moves.iter().for_each(|&(child, parent)| engine.set_parent(child, parent));
            engine.end_frame();
        });

        let asked: Vec<_> = (0..LISTS).map(|_| nodes[rng.below((size - 1) / FAMILY)]).collect();
        listed.clear();
        let (listing, ()) =
            time(|| asked.iter().for_each(|&at| engine.list_children(at, &mut listed)));
        let family = |children: &[T::Handle]| children.iter().map(|child| numbers[child]).sum();
        let families = listed.chunks(FAMILY).map(family).fold(0, chain);

        engine.pass(nodes[0]);
        let (passing, ()) = time(|| (0..PASSES).for_each(|_| engine.pass(nodes[0])));
        let figures = vec![
            ("ns/re-parent", moving / moves.len() as f64),
            ("ns/list of 10", listing / LISTS as f64),
            ("ns/pass", passing / PASSES as f64),
        ];
        Sample { figures, checksum: chain(families, engine.checksum()) }
    })
}

/// The nodes that are as deep as this one.
fn level_of(node: usize, size: usize) -> std::ops::Range<usize> {
    let mut start = 0;
    while start * FAMILY < node {
        start = start * FAMILY + 1;
    }
    start..size.min(start * FAMILY + 1)
}

const FRAMES: usize = 50;
const FELLED: usize = 20;

/// A frame despawns some random trees of ten nodes on three levels. Others are planted off the
/// clock.
fn forest<T: Tree>(size: usize) -> Sampler<'static> {
    let plant = |engine: &mut T, rng: &mut Rng| {
        let nodes: [_; FAMILY] =
            std::array::from_fn(|node| engine.spawn(Velocity(rng.floats(1.0)), node < 3));
        (1..FAMILY).for_each(|node| engine.set_parent(nodes[node], nodes[(node - 1) / 3]));
        nodes[0]
    };
    let (mut engine, mut rng) = (T::new(), Rng::new("forest", 0));
    let mut roots: Vec<_> = (0..size / FAMILY).map(|_| plant(&mut engine, &mut rng)).collect();
    Box::new(move |_| {
        let (mut felling, mut ending) = (0.0, 0.0);
        for _ in 0..FRAMES {
            let felled = rng.draw(&mut roots, FELLED);
            felling += time(|| felled.iter().for_each(|&root| engine.despawn(root))).0;
            ending += time(|| engine.end_frame()).0;
            roots[..FELLED].fill_with(|| plant(&mut engine, &mut rng));
        }
        let totals = [("ns/subtree", felling), ("ns/subtree and its update", felling + ending)];
        Sample::per(FRAMES * FELLED, &totals, engine.checksum())
    })
}
