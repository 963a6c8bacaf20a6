//! An engine's schema: 112 tags and 74 data types, with 10 components on each entity. Some take 64
//! bytes and some have a destructor.
//!
//! `ecs/few` knows only the 10 types that its entities have. `ecs` has used the other 176 once.
//! In the `busy` ways the entities are of 56 kinds, and all 186 types are in use.

use std::hint::black_box;

use ecs_bench::{Sample, Sampler, Workload, chain, time, time_read_only};
use ecs_query::{Bundle, Eid, EntityBuilder, World};

use super::{M, Start, sized};
use crate::data::{Mesh, Position, digest_visible};
use crate::plan::{Area, Plan, WorkloadId};

pub(super) fn workload() -> Workload {
    let ways: &[(_, Start)] = &[
        ("ecs/few", |size| sampler(size, Ours::new(1, false))),
        ("ecs", |size| sampler(size, Ours::new(1, true))),
        ("ecs/busy", |size| sampler(size, Ours::new(KINDS, false))),
        #[cfg(feature = "hecs")]
        ("hecs/busy", |size| sampler(size, theirs::Theirs::default())),
    ];
    sized("schema", &[M], ways, |size| sampler(size, Plain::default()))
}

const KINDS: usize = 56;
const REMOVALS: usize = 10;
const UPDATES: usize = 100;

#[derive(Default)]
struct Transform(#[expect(dead_code)] [f32; 16]);
#[derive(Default)]
struct Name(#[expect(dead_code)] String);
#[derive(Default)]
struct Small<const A: usize, const B: usize>(#[expect(dead_code)] u32);
#[derive(Default)]
struct Big<const A: usize>(#[expect(dead_code)] [u64; 8]);
#[derive(Default)]
struct Owned<const A: usize>(#[expect(dead_code)] Vec<u32>);
#[derive(Default)]
struct Even<const A: usize, const B: usize>;
#[derive(Default)]
struct Odd<const A: usize, const B: usize>;
#[derive(Default)]
struct Visible;
/// One entity has had it, and none has it now.
struct Rare;

/// The components of a kind, besides `Position` and `Mesh`.
type Extras<const A: usize, const B: usize, const C: usize> =
    (Transform, Name, Small<A, B>, Small<A, C>, Big<A>, Owned<A>, Even<A, B>, Odd<A, B>);

/// An array with `$each::<A, B, C>` for every kind.
macro_rules! per_kind {
    ($each:ident) => { [
        per_kind!($each 0), per_kind!($each 1), per_kind!($each 2), per_kind!($each 3),
        per_kind!($each 4), per_kind!($each 5), per_kind!($each 6),
    ] };
    ($each:ident $a:literal) => { [
        $each::<$a, 0, 1>, $each::<$a, 1, 2>, $each::<$a, 2, 3>, $each::<$a, 3, 4>,
        $each::<$a, 4, 5>, $each::<$a, 5, 6>, $each::<$a, 6, 7>, $each::<$a, 7, 0>,
    ] };
}

/// Entities are named by their place in spawn order.
trait Subject {
    fn spawn(&mut self, kind: usize, cell: u32, position: Position, mesh: Mesh);
    fn remove_and_update(&mut self, places: &[u32], cells: &[u32]);
    fn select(&mut self, area: &Area) -> u64;
    fn query_nothing(&mut self) -> u64;
}

fn sampler(size: usize, mut subject: impl Subject + 'static) -> Sampler<'static> {
    let plan = Plan::new(WorkloadId::FrameBySize, size);
    for (place, (position, _, mesh)) in plan.columns.bodies().rows().enumerate() {
        subject.spawn(place / 10 % KINDS, plan.cells[place], position, mesh);
    }
    // Neighbours die together, so that the updates have pages to rearrange.
    let mut doomed = (0..size as u32).step_by(3);
    Box::new(move |round| {
        let lap = |s: &mut dyn Subject| plan.path.iter().fold(0, |sum, a| chain(sum, s.select(a)));
        let (select, seen) = time_read_only(round.steps, || lap(&mut subject));
        let places: Vec<u32> = doomed.by_ref().take(REMOVALS * UPDATES).collect();
        let frames = places.chunks(REMOVALS);
        let (update, ()) =
            time(|| frames.for_each(|few| subject.remove_and_update(few, &plan.cells)));
        let (empty, found) = time_read_only(round.steps, || {
            (0..1000).map(|_| black_box(&mut subject).query_nothing()).sum()
        });
        let figures = vec![
            ("ns/selection", select / plan.path.len() as f64),
            ("ns/update", update / UPDATES as f64),
            ("ns/empty query", empty / 1000.0),
        ];
        Sample { figures, checksum: chain(seen, found) }
    })
}

struct Ours {
    world: World,
    eids: Vec<Eid>,
    kinds: usize,
}

fn extras<const A: usize, const B: usize, const C: usize>(builder: &mut EntityBuilder) {
    let all: Extras<A, B, C> = Default::default();
    builder.add(all.0).add(all.1).add(all.2).add(all.3).add(all.4).add(all.5).add(all.6).add(all.7);
}

fn built(kind: usize) -> EntityBuilder {
    const ADD: [[fn(&mut EntityBuilder); 8]; 7] = per_kind!(extras);
    let mut builder = EntityBuilder::new();
    ADD[kind / 8][kind % 8](&mut builder);
    builder
}

impl Ours {
    fn new(kinds: usize, knows_all: bool) -> Ours {
        let mut world = World::new();
        for kind in 0..if knows_all { KINDS } else { 1 } {
            let eid = world.spawn(built(kind).and((Rare,)));
            world.despawn(eid).unwrap();
        }
        world.update();
        Ours { world, eids: Vec::new(), kinds }
    }
}

impl Subject for Ours {
    fn spawn(&mut self, kind: usize, cell: u32, position: Position, mesh: Mesh) {
        self.eids.push(self.world.spawn_in(cell, built(kind % self.kinds).and((position, mesh))));
    }

    fn remove_and_update(&mut self, places: &[u32], _: &[u32]) {
        places.iter().for_each(|&place| self.world.despawn(self.eids[place as usize]).unwrap());
        self.world.update();
    }

    fn select(&mut self, area: &Area) -> u64 {
        self.world.tag_groups::<Visible>(area.cells());
        let mut visible = self.world.query::<(&Position, &Mesh)>().with::<Visible>();
        visible.fold(0, |sum, (p, m)| sum + digest_visible(p, m))
    }

    fn query_nothing(&mut self) -> u64 {
        let mut none = self.world.query::<(&Position, &Mesh)>().with::<Rare>();
        none.fold(0, |sum, (p, m)| sum + digest_visible(p, m))
    }
}

/// Keeps only the sum of each cell.
#[derive(Default)]
struct Plain {
    digests: Vec<u64>,
    sums: Vec<u64>,
}

impl Subject for Plain {
    fn spawn(&mut self, _: usize, cell: u32, position: Position, mesh: Mesh) {
        self.sums.resize(cell as usize + 1, 0);
        self.sums[cell as usize] += *self.digests.push_mut(digest_visible(&position, &mesh));
    }

    fn remove_and_update(&mut self, places: &[u32], cells: &[u32]) {
        places
            .iter()
            .for_each(|&at| self.sums[cells[at as usize] as usize] -= self.digests[at as usize]);
    }

    fn select(&mut self, area: &Area) -> u64 {
        area.cells().iter().map(|&cell| self.sums[cell as usize]).sum()
    }

    fn query_nothing(&mut self) -> u64 {
        0
    }
}

#[cfg(feature = "hecs")]
mod theirs {
    use hecs::{Entity, PreparedQuery, With, World};

    use super::*;
    use crate::engines::CellIndex;

    #[derive(Default)]
    pub(super) struct Theirs {
        world: World,
        entities: Vec<Entity>,
        index: CellIndex<Entity>,
        visible: PreparedQuery<(&'static Position, &'static Mesh)>,
        none: PreparedQuery<With<(&'static Position, &'static Mesh), &'static Rare>>,
    }

    fn spawn<const A: usize, const B: usize, const C: usize>(
        world: &mut World,
        p: Position,
        m: Mesh,
    ) -> Entity {
        let all: Extras<A, B, C> = Default::default();
        world.spawn((p, m, all.0, all.1, all.2, all.3, all.4, all.5, all.6, all.7))
    }

    impl Subject for Theirs {
        fn spawn(&mut self, kind: usize, cell: u32, position: Position, mesh: Mesh) {
            type Spawn = fn(&mut World, Position, Mesh) -> Entity;
            const SPAWN: [[Spawn; 8]; 7] = per_kind!(spawn);
            let entity = SPAWN[kind / 8][kind % 8](&mut self.world, position, mesh);
            self.index.members_mut(cell).push(entity);
            self.entities.push(entity);
        }

        fn remove_and_update(&mut self, places: &[u32], cells: &[u32]) {
            for &place in places {
                let entity = self.entities[place as usize];
                self.world.despawn(entity).unwrap();
                self.index.forget(&[entity], &[cells[place as usize]]);
            }
        }

        fn select(&mut self, area: &Area) -> u64 {
            let view = self.visible.view_mut(&mut self.world);
            let members = area.cells().iter().flat_map(|&cell| self.index.members(cell));
            members
                .map(|&entity| view.get(entity).unwrap())
                .map(|(p, m)| digest_visible(p, m))
                .sum()
        }

        fn query_nothing(&mut self) -> u64 {
            self.none.query_mut(&mut self.world).map(|(p, m)| digest_visible(p, m)).sum()
        }
    }
}
