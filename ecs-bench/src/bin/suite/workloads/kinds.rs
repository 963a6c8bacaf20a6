//! All entities share `Pos` and `Vel`, and each kind has a component and a system of its own.

use ecs_bench::Workload;

use crate::engines::Engine;
use crate::parts::*;
use crate::random::below;
use crate::scene::Scene;

#[derive(Clone, Copy, PartialEq)]
enum History {
    /// The kinds were spawned in turn, so many of each at a time.
    InTurn(usize),
    /// They were declared as clusters, and spawned in turn, one at a time.
    Clustered,
    /// Each entity drew its kind.
    Random,
    /// They were spawned in turn, one at a time. Each step first despawns a random entity, spawns
    /// one of its kind, and ends the frame.
    Churning,
}

use History::*;

pub(super) fn counted() -> Vec<Workload> {
    vec![
        workload("kinds_2", 10_400, 2, InTurn(1)),
        workload("kinds_8", 10_400, 8, InTurn(1)),
        workload("kinds_26", 10_400, 26, InTurn(1)),
        workload("kinds_26_in_blocks", 10_400, 26, InTurn(400)),
        workload("kinds_8_208K", 208_000, 8, InTurn(1)),
        workload("kinds_26_208K", 208_000, 26, InTurn(1)),
    ]
}

pub(super) fn extra() -> Vec<Workload> {
    let all = [
        workload("kinds_8_random", 10_400, 8, Random),
        workload("kinds_26_random", 10_400, 26, Random),
        workload("kinds_8_208K_random", 208_000, 8, Random),
        workload("kinds_26_208K_random", 208_000, 26, Random),
        workload("kinds_8_208K_churn", 208_000, 8, Churning),
        workload("kinds_8_clustered", 10_400, 8, Clustered),
        workload("kinds_26_clustered", 10_400, 26, Clustered),
        workload("kinds_8_208K_clustered", 208_000, 8, Clustered),
        workload("kinds_26_208K_clustered", 208_000, 26, Clustered),
        aged("kinds_8_208K_aged", 208_000, 8, 0),
        aged("kinds_26_208K_aged", 208_000, 26, 0),
        aged("kinds_8_208K_settled", 208_000, 8, 600),
        aged("kinds_26_208K_settled", 208_000, 26, 600),
    ];
    all.map(|workload| Workload { counted: false, ..workload }).into()
}

/// Spawns the `n`th entity, with the two shared components and that of its kind.
fn spawn<E: Engine, P: Part, V: Part, K: Part>(world: &mut E, n: usize) -> E::Id {
    world.create((P::of(n), V::of(n), K::of(n)))
}

/// An empty world of the engine `E`, and a function for each kind that spawns an entity of it.
macro_rules! world_and_spawners {
    ($p:ty, $v:ty, $is_clustered:expr; $($kind:ty)*) => {{
        let mut world = world!(E: $p, $v $(, $kind)*);
        if $is_clustered {
            $(world.declare_kind::<$kind>();)*
        }
        (world, [$(spawn::<E, $p, $v, $kind>),*])
    }};
}

fn scene<E: Engine>(count: usize, kinds: usize, history: History, is_clustered: bool) -> Scene<E> {
    let (mut world, spawners) = with_26_kinds!(world_and_spawners Pos, Vel, is_clustered;);
    // Joins that overlap cannot all be stored side by side.
    world.declare_join::<(Pos, Vel, S0)>();
    let kind_of = move |n| match history {
        InTurn(run) => n / run % kinds,
        Random => below(kinds, n),
        Clustered | Churning => n % kinds,
    };
    let mut ids: Vec<_> = (0..count).map(|n| spawners[kind_of(n)](&mut world, n)).collect();

    let mut scene = Scene::new(world, |world| total!(world, Pos));
    if history == Churning {
        let mut step = 0;
        scene.add(Box::new(move |world| {
            step += 1;
            let n = below(count, step);
            world.kill(ids[n]);
            ids[n] = spawners[kind_of(n)](world, n);
            world.end_frame();
        }));
    }
    scene.take_only(kinds);
    scene
}

fn workload(name: &'static str, count: usize, kinds: usize, history: History) -> Workload {
    macro_rules! ways {
        ($($kind:ty)*) => {
            every_loop!(scene(count, kinds, history, history == Clustered), [$(
                (p: w Pos, v: r Vel, k: r $kind) => add(&mut p.0, &v.0.map(|v| v * k.0[0]))
            ),*], "ecs/clustered" => kept in scene(count, kinds, history, true))
        };
    }
    Workload::new(name, with_26_kinds!(ways))
}

/// Clustered kinds whose values all take 8 bytes. In each of 200 frames, a hundredth of the entities
/// have been drawn at random and replaced by others of their kinds. So many `quiet` frames followed.
fn aged_scene<E: Engine>(count: usize, kinds: usize, quiet: usize) -> Scene<E> {
    let (mut world, spawners) = with_26_wide_kinds!(world_and_spawners V0, V1, true;);
    world.declare_join::<(V0, V1, V2)>();
    let mut ids: Vec<_> = (0..count).map(|n| spawners[n % kinds](&mut world, n)).collect();
    for frame in 0..200 {
        for n in (0..count / 100).map(|draw| below(count, frame * count + draw)) {
            world.kill(ids[n]);
            ids[n] = spawners[n % kinds](&mut world, n);
        }
        world.end_frame();
    }
    (0..quiet).for_each(|_| world.end_frame());
    let mut scene = Scene::new(world, |world| total!(world, V0));
    scene.take_only(kinds);
    scene
}

fn aged(name: &'static str, count: usize, kinds: usize, quiet: usize) -> Workload {
    macro_rules! ways {
        ($($kind:ty)*) => {
            every_loop!(aged_scene(count, kinds, quiet), [$(
                (p: w V0, v: r V1, k: r $kind) => add(&mut p.0, &[v.0[0] * k.0[0], v.0[1] * k.0[1]])
            ),*])
        };
    }
    Workload::new(name, with_26_wide_kinds!(ways))
}
