//! Passes over entities that were spawned kind by kind, and a small game of mixed ones.

use std::mem::swap;

use ecs_bench::Workload;

use crate::engines::Engine;
use crate::parts::*;
use crate::random::below;
use crate::scene::Scene;

pub(super) fn all() -> Vec<Workload> {
    vec![
        simple("simple_iter", 10_000),
        simple("iter_1000", 1000),
        simple("iter_100", 100),
        fragmented(),
        schedule(),
        Workload { counted: false, ..small_game() },
    ]
}

fn simple(name: &'static str, count: usize) -> Workload {
    fn scene<E: Engine>(count: usize) -> Scene<E> {
        let mut world = world!(E: Mat, Pos, Rot, Vel);
        world.declare_join::<(Pos, Vel)>();
        world.create_all((0..count).map(body));
        Scene::new(world, |world| total!(world, Pos))
    }
    let ways = every_loop!(scene(count), [(p: w Pos, v: r Vel) => add(&mut p.0, &v.0)], "ecs/shared" => shared in scene(count));
    Workload::new(name, ways)
}

/// 26 kinds of 20 entities share one type.
fn fragmented() -> Workload {
    fn add_kind<E: Engine, K: Part>(world: &mut E) {
        world.declare::<K>();
        (0..20).for_each(|n| _ = world.create((K::of(n), Data::of(n))));
    }
    fn scene<E: Engine>() -> Scene<E> {
        let mut world = world!(E: Data);
        macro_rules! add_kinds {
            ($($kind:ty)*) => { $(add_kind::<E, $kind>(&mut world);)* };
        }
        with_26_kinds!(add_kinds);
        Scene::new(world, |world| total!(world, Data))
    }
    Workload::new("frag_iter", every_loop!(scene(), [(d: w Data) => d.0[0] *= 2.0]))
}

/// Three systems over four kinds of 10,000, on one thread.
fn schedule() -> Workload {
    fn scene<E: Engine>() -> Scene<E> {
        let mut world = world!(E: S0, S1, S2, S3, S4);
        world.declare_join::<(S0, S1)>();
        world.declare_join::<(S2, S3)>();
        world.create_all((0..10_000).map(|n| (S0::of(n), S1::of(n))));
        world.create_all((0..10_000).map(|n| (S0::of(n), S1::of(n), S2::of(n))));
        world.create_all((0..10_000).map(|n| (S0::of(n), S1::of(n), S2::of(n), S3::of(n))));
        world.create_all((0..10_000).map(|n| (S0::of(n), S1::of(n), S2::of(n), S4::of(n))));
        Scene::new(world, |world| total!(world, S0, S1, S2, S3, S4))
    }
    let ways = every_loop!(scene(), [
        (a: w S0, b: w S1) => swap(&mut a.0[0], &mut b.0[0]),
        (a: w S2, b: w S3) => swap(&mut a.0[0], &mut b.0[0]),
        (a: w S2, b: w S4) => swap(&mut a.0[0], &mut b.0[0]),
    ]);
    Workload::new("schedule", ways)
}

/// Seven systems over 128 entities, each of which has drawn its components.
fn small_game() -> Workload {
    fn scene<E: Engine>() -> Scene<E> {
        let mut world = world!(E: Pos, Vel, Rot, V0, V1, S0);
        world.declare_join::<(Pos, Vel)>();
        for n in 0..128 {
            let id = world.create((Pos::of(n),));
            macro_rules! attach {
                ($($t:ident in $odds:literal)*) => {$(
                    if below($odds, n * 100 + $odds) == 0 {
                        world.attach(id, $t::of(n));
                    }
                )*};
            }
            attach!(Vel in 2 Rot in 3 V0 in 4 V1 in 5 S0 in 8);
        }
        Scene::new(world, |world| total!(world, Pos, Vel, Rot, V0, V1, S0))
    }
    let ways = every_loop!(scene(), [
        (p: w Pos, v: r Vel) => add(&mut p.0, &v.0),
        (v: w Vel, r: r Rot) => v.0 = r.0.map(|r| r * 0.5),
        (r: w Rot) => r.0[0] = -r.0[0],
        (a: w V0, p: r Pos) => a.0 = [p.0[0], p.0[2]],
        (b: w V1, p: r Pos, v: r Vel) => b.0 = [p.0[0] + v.0[0], p.0[1] + v.0[1]],
        (s: w S0) => s.0[0] += 1.0,
        (p: w Pos, s: r S0) => p.0[1] = s.0[0],
    ], "ecs/shared" => shared in scene());
    Workload::new("systems_128", ways)
}
