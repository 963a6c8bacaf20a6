//! Random calls on a world, against a map that does the same in the plainest way.

mod calls;
mod check;
mod clusters;
mod followers;
mod kept;
mod links;
mod modded;
mod ops;
mod pairs;
#[path = "../shared/probe.rs"]
mod probe;
mod records;
mod rollback;
mod runs;
mod shelter;
mod trial;
mod unloading;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ecs_query::{Eid, Kept, Registry, World};

use clusters::Clusters;
use followers::Followers;
use probe::{Probe, Red, Wide};
use rollback::{Mark, Sprite, Stamps};

/// What an entity has. `plain` is its `u32`, which is tracked.
#[derive(Clone, Debug, Default, PartialEq)]
struct Record {
    plain: Option<u32>,
    wide: Option<u32>,
    probe: bool,
    red: bool,
    despawning: bool,
    added: bool,
    changed: bool,
    /// A bit for each of the groups.
    groups: u8,
    /// Differs between all the times that an entity gained a `u32`.
    life: u64,
    writes: u32,
    /// The group that its `u32` has put it in, and whether the next update looks at that again.
    cell: Option<u32>,
    is_due: bool,
    owner: Option<Eid>,
    aim: Option<Eid>,
    modded: modded::Modded,
    /// A rollback leaves it alone.
    sprite: Option<u32>,
    /// Whether a block gave it its eid.
    is_clustered: bool,
    stamps: Stamps,
}

const GROUPS: u32 = 4;

#[derive(Clone, Default)]
struct Model {
    live: BTreeMap<Eid, Record>,
    away: BTreeMap<Eid, Record>,
    /// For each of `away`, whether it left by an eviction.
    archived: BTreeMap<Eid, bool>,
    /// The highest eid that has been handed out or reserved.
    spawned: u64,
    clusters: Clusters,
}

impl Model {
    fn clear(&mut self) {
        *self =
            Model { spawned: self.spawned, clusters: self.clusters.emptied(), ..Model::default() };
    }

    fn probes(&self) -> usize {
        self.live.values().map(|r| usize::from(r.wide.is_some()) + usize::from(r.probe)).sum()
    }
}

struct Run {
    world: World,
    model: Model,
    checkpoint: Option<(World, Model)>,
    marks: Vec<Mark>,
    /// How many have been tried.
    mark_count: u32,
    registry: Arc<Registry>,
    shelter: shelter::Shelter,
    /// What one kind of write goes through.
    writer: Kept<&'static mut u32>,
    /// A run without them has no relations either, since such a world takes other routes.
    followers: Option<Followers>,
}

impl Run {
    fn new(is_followed: bool, kind: shelter::Kind) -> Run {
        let (mut world, mut registry) = (World::new(), Registry::new());
        world.track::<u32>();
        registry.saved::<u32>("plain", 1).saved::<Wide>("wide", 1).saved::<Probe>("probe", 1);
        registry.cloned::<u32>().cloned::<Wide>().cloned::<Probe>().tag::<Red>("red");
        registry.saved_relation::<links::OwnedBy>("owner").saved_relation::<links::AimsAt>("aim");
        registry.saved::<Sprite>("sprite", 1).cloned::<Sprite>().not_rolled_back::<Sprite>();
        modded::define(&mut registry);
        let registry = Arc::new(registry);
        let mut followers = is_followed.then(Followers::default);
        followers.iter_mut().for_each(|followers| followers.attach(&mut world));
        Run {
            world,
            model: Model::default(),
            checkpoint: None,
            marks: Vec::new(),
            mark_count: 0,
            shelter: shelter::Shelter::new(kind, &registry),
            registry,
            writer: Kept::new().with::<Red>(),
            followers,
        }
    }
}

thread_local! {
    /// The rare states that the runs have been in. The test is worth little unless they reach them
    /// all.
    static REACHED: RefCell<BTreeSet<&'static str>> = RefCell::default();
}

fn reach(state: &'static str) {
    REACHED.with_borrow_mut(|reached| reached.insert(state));
}
