//! A tree of 50,000 nodes. One pass updates the transforms below the 1% that moved, and removing a
//! node takes its subtree with it.

use ecs_query::{Despawning, Eid, Error, Flag, World};
use fastrand::Rng;

/// A parent is older than its children, so a pass meets it first.
struct Parent(Eid);
struct Local(f64);
struct Global(f64);

#[derive(Default)]
struct Dirty;

const NODES: usize = 50_000;

/// Returns how many nodes it had to visit.
fn update_transforms(world: &mut World) -> usize {
    world.propagate::<Dirty, Parent>(|parent| Some(parent.0));
    let mut visited = 0;
    let mut dirty =
        world.query::<(&Local, &mut Global, Option<&Parent>, Flag<Dirty>)>().with::<Dirty>();
    dirty.for_each_with(|(local, global, parent, dirty), others| {
        let above = parent.and_then(|parent| others.get::<Global>(parent.0).ok());
        global.0 = above.map_or(0.0, |above| above.0) + local.0;
        dirty.clear();
        visited += 1;
    });
    visited
}

/// Returns what clean-up code saw.
fn remove_subtree(world: &mut World, root: Eid) -> Result<Vec<Eid>, Error> {
    world.despawn_later(root)?;
    world.propagate::<Despawning, Parent>(|parent| Some(parent.0));
    let cleaned = world.query::<Eid>().with::<Despawning>().iter().collect();
    world.update();
    Ok(cleaned)
}

fn main() -> Result<(), Error> {
    let (mut world, mut rng) = (World::new(), Rng::with_seed(1));
    let (mut nodes, mut parents, mut locals) = (Vec::new(), Vec::new(), Vec::new());
    for node in 0..NODES {
        let (parent, local) = ((node > 0).then(|| rng.usize(..node)), rng.f64());
        let eid = world.spawn((Local(local), Global(0.0), Dirty));
        if let Some(parent) = parent {
            world.insert(eid, (Parent(nodes[parent]),))?;
        }
        nodes.push(eid);
        parents.push(parent);
        locals.push(local);
    }
    let ancestry = |node| std::iter::successors(Some(node), |&node: &usize| parents[node]);
    assert_eq!(update_transforms(&mut world), NODES);

    for _ in 0..10 {
        let mut moved = vec![false; NODES];
        for node in std::iter::repeat_with(|| rng.usize(..NODES)).take(NODES / 100) {
            moved[node] = true;
            locals[node] += 1.0;
            world.insert(nodes[node], (Local(locals[node]), Dirty))?;
        }
        let affected = (0..NODES).filter(|&node| ancestry(node).any(|above| moved[above])).count();
        assert_eq!(update_transforms(&mut world), affected);
        for (node, global) in world.query::<&Global>().iter().enumerate() {
            let chain: Vec<f64> = ancestry(node).map(|above| locals[above]).collect();
            assert_eq!(global.0, chain.iter().rev().sum::<f64>());
        }
    }

    let inner = 20;
    let subtree = (0..NODES).filter(|&node| ancestry(node).any(|above| above == inner));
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
