//! A tree of 50,000 nodes, some of which change parents in each frame. One pass updates the
//! transforms below the 1% that moved, and removing a node takes its subtree with it.

use ecs_query::{Despawning, Eid, Error, Flag, Relation, World};
use fastrand::Rng;

struct ChildOf;

impl Relation for ChildOf {
    const DIES_WITH_TARGET: bool = true;
}

struct Local(f64);
struct Global(f64);

#[derive(Default)]
struct Dirty;

const NODES: usize = 50_000;

/// Returns how many nodes it had to visit.
fn update_transforms(world: &mut World) -> usize {
    world.tag_descendants::<Dirty, ChildOf>();
    let mut visited = 0;
    let mut dirty = world.query::<(&Local, &mut Global, Flag<Dirty>)>().with::<Dirty>();
    dirty.for_each_parents_first::<ChildOf, Global>(|(local, global, dirty), above| {
        global.0 = above.map_or(0.0, |above| above.0) + local.0;
        dirty.clear();
        visited += 1;
    });
    visited
}

/// Returns what clean-up code saw. The descendants would die without being tagged, but unseen.
fn remove_subtree(world: &mut World, root: Eid) -> Result<Vec<Eid>, Error> {
    world.despawn_later(root)?;
    world.tag_descendants::<Despawning, ChildOf>();
    let cleaned = world.query::<Eid>().with::<Despawning>().iter().collect();
    world.update();
    Ok(cleaned)
}

/// A node and those above it.
fn ancestry(parents: &[Option<usize>], node: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(node), |&node| parents[node])
}

fn main() -> Result<(), Error> {
    let (mut world, mut rng) = (World::new(), Rng::with_seed(1));
    let (mut nodes, mut parents, mut locals) = (Vec::new(), Vec::new(), Vec::new());
    for node in 0..NODES {
        let (parent, local) = ((node > 0).then(|| rng.usize(..node)), rng.f64());
        let eid = world.spawn((Local(local), Global(0.0), Dirty));
        if let Some(parent) = parent {
            world.relate::<ChildOf>(eid, nodes[parent])?;
        }
        nodes.push(eid);
        parents.push(parent);
        locals.push(local);
    }
    assert_eq!(update_transforms(&mut world), NODES);

    for _ in 0..10 {
        let mut moved = vec![false; NODES];
        for _ in 0..NODES / 100 {
            let (node, parent) = (rng.usize(..NODES), rng.usize(..NODES));
            let is_loop = ancestry(&parents, parent).any(|above| above == node);
            assert_eq!(world.relate::<ChildOf>(nodes[node], nodes[parent]).is_err(), is_loop);
            if !is_loop {
                parents[node] = Some(parent);
            }
            moved[node] = true;
            locals[node] += 1.0;
            world.insert(nodes[node], (Local(locals[node]), Dirty))?;
        }
        let is_affected = |&node: &usize| ancestry(&parents, node).any(|above| moved[above]);
        assert_eq!(update_transforms(&mut world), (0..NODES).filter(is_affected).count());
        for (node, global) in world.query::<&Global>().iter().enumerate() {
            let chain: Vec<f64> = ancestry(&parents, node).map(|above| locals[above]).collect();
            assert_eq!(global.0, chain.iter().rev().sum::<f64>());
        }
    }

    let inner = 20;
    let subtree = (0..NODES).filter(|&node| ancestry(&parents, node).any(|above| above == inner));
    let subtree: Vec<Eid> = subtree.map(|node| nodes[node]).collect();
    assert_eq!(remove_subtree(&mut world, nodes[inner])?, subtree);
    assert!(subtree.len() > 1 && world.len() == NODES - subtree.len());
    println!("transforms match, and clean-up saw each of {} nodes once", subtree.len());
    Ok(())
}

#[test]
fn agrees_with_brute_force() {
    main().unwrap();
}
