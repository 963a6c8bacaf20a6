//! Heavy arithmetic on 1,000 entities, on every core.

use ecs_bench::{Way, Workload};

use crate::engines::Engine;
use crate::parts::*;

/// Entities in a task, for the engines that must be told.
const CHUNK: usize = 64;

pub(super) fn all() -> Vec<Workload> {
    vec![workload("heavy_compute", Some(CHUNK)), workload("heavy_no_chunk_size", None)]
}

/// Inverts the matrix 100 times, and then turns the position with it.
#[inline]
fn heavy(pos: &mut Pos, mat: &mut Mat) {
    for _ in 0..100 {
        mat.0 = invert(&mat.0);
    }
    pos.0 = std::array::from_fn(|r| (0..3).map(|c| mat.0[c * 4 + r] * pos.0[c]).sum());
}

/// By cofactors. It is never inlined, so that all engines run the same machine code.
#[inline(never)]
fn invert(m: &[f32; 16]) -> [f32; 16] {
    const REST: [[usize; 3]; 4] = [[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]];
    let mut out = [0.0; 16];
    for row in 0..4 {
        for col in 0..4 {
            let e = |r: usize, c: usize| m[REST[row][r] * 4 + REST[col][c]];
            let minor = e(0, 0) * (e(1, 1) * e(2, 2) - e(1, 2) * e(2, 1))
                - e(0, 1) * (e(1, 0) * e(2, 2) - e(1, 2) * e(2, 0))
                + e(0, 2) * (e(1, 0) * e(2, 1) - e(1, 1) * e(2, 0));
            out[col * 4 + row] = if (row + col) % 2 == 0 { minor } else { -minor };
        }
    }
    let scale = 1.0 / (m[0] * out[0] + m[1] * out[4] + m[2] * out[8] + m[3] * out[12]);
    out.map(|x| x * scale)
}

/// `prepare` makes the step.
fn way<E: Engine, S: FnMut(&mut E) + 'static>(
    name: &'static str,
    prepare: impl FnOnce(&mut E) -> S + 'static,
) -> Way {
    let build = || {
        let (s, c) = 1.2f32.sin_cos();
        let turn = Mat([1., 0., 0., 0., 0., c, s, 0., 0., -s, c, 0., 0., 0., 0., 1.]);
        let mut world = world!(E: Mat, Pos, Rot, Vel);
        world.declare_join::<(Pos, Mat)>();
        world.create_all((0..1000).map(|n| (turn, Pos::of(n), Rot::of(n), Vel::of(n))));
        (prepare(&mut world), world)
    };
    Way::stepped(name, build, |(step, world)| step(world), |(_, world)| total!(world, Pos, Mat))
}

/// Only our ways heed `chunk`.
fn workload(name: &'static str, chunk: Option<usize>) -> Workload {
    let run = move |query: ecs_query::Query<(&mut Pos, &mut Mat)>| {
        let mut query = if let Some(size) = chunk { query.chunk_size(size) } else { query };
        query.par_for_each(|(p, m)| heavy(p, m));
    };
    let ways = vec![
        way("ecs", move |_| move |world: &mut ecs_query::World| run(world.query())),
        way("ecs/kept", move |_| {
            let mut kept = ecs_query::Kept::new();
            move |world: &mut ecs_query::World| run(kept.on(world))
        }),
        #[cfg(feature = "hecs")]
        way("hecs", |_| in_hecs),
        #[cfg(feature = "shipyard")]
        way("shipyard", |_| in_shipyard),
        #[cfg(feature = "sparsey")]
        way("sparsey/group", |_| in_sparsey),
        #[cfg(feature = "bevy")]
        way("bevy", prepare_bevy),
        #[cfg(feature = "flecs")]
        way("flecs", prepare_flecs),
    ];
    Workload::new(name, ways)
}

#[cfg(feature = "hecs")]
fn in_hecs(world: &mut hecs::World) {
    use rayon::prelude::*;
    let batches = world.query_mut::<(&mut Pos, &mut Mat)>().into_iter_batched(CHUNK as u32);
    batches.par_bridge().for_each(|batch| batch.for_each(|(p, m)| heavy(p, m)));
}

#[cfg(feature = "shipyard")]
fn in_shipyard(world: &mut shipyard::World) {
    use rayon::prelude::*;
    use shipyard::{IntoIter, ViewMut};
    let (mut p, mut m) = world.borrow::<(ViewMut<Pos>, ViewMut<Mat>)>().unwrap();
    (&mut p, &mut m).par_iter().for_each(|(p, m)| heavy(p, m));
}

#[cfg(feature = "sparsey")]
fn in_sparsey(engine: &mut crate::engines::sparsey::Sparsey<true>) {
    engine.world.par_for_each::<(&mut Pos, &mut Mat)>(|(p, m)| heavy(p, m));
}

#[cfg(feature = "bevy")]
fn prepare_bevy(
    world: &mut bevy_ecs::world::World,
) -> impl FnMut(&mut bevy_ecs::world::World) + use<> {
    use bevy_tasks::{ComputeTaskPool, TaskPoolBuilder};
    let threads = rayon::current_num_threads();
    ComputeTaskPool::get_or_init(|| TaskPoolBuilder::new().num_threads(threads).build());
    let mut query = world.query::<(&mut Pos, &mut Mat)>();
    move |world| {
        query.contiguous_par_iter_mut(world).unwrap().for_each(|(mut p, mut m)| {
            let rows = p.bypass_change_detection().iter_mut().zip(m.bypass_change_detection());
            rows.for_each(|(p, m)| heavy(p, m));
        });
    }
}

#[cfg(feature = "flecs")]
fn prepare_flecs(world: &mut flecs_ecs::core::World) -> fn(&mut flecs_ecs::core::World) {
    use flecs_ecs::prelude::*;
    world.set_threads(rayon::current_num_threads() as i32);
    world.system::<(&mut Pos, &mut Mat)>().par_each(|(p, m)| heavy(p, m));
    |world| _ = world.progress()
}
