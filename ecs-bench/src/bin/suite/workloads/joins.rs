//! Passes with many terms, with an optional term, and over large values.

use ecs_bench::Workload;

use crate::engines::{Bundle, Engine, Join};
use crate::parts::*;
use crate::random::{below, coin};
use crate::scene::Scene;

/// Whether the `n`th entity has the type with this number.
type Has = fn(usize, u64) -> bool;

const ALL: Has = |_, _| true;
const HALF: Has = coin;
const RARE: Has = |n, _| below(50, n) == 0;
const NONE: Has = |_, _| false;

pub(super) fn all() -> Vec<Workload> {
    vec![
        four_terms("query4_dense", 10_000, ALL),
        eight_terms("query8_dense", 10_000, ALL),
        four_terms("query4_coin", 65_536, HALF),
        eight_terms("query8_coin", 65_536, HALF),
        optional("option_all", ALL),
        optional("option_half", HALF),
        optional("option_none", NONE),
        Workload { counted: false, ..optional("option_rare", RARE) },
        large("iter_64B", ALL),
        large("iter_64B_half", HALF),
    ]
}

fn ten_types<E: Engine, J: Join>(count: usize, has: Has) -> Scene<E> {
    let mut world = world!(E: S0, V0, V1, V2, V3, V4, V5, V6, V7, V8, V9);
    world.declare_join::<J>();
    for n in 0..count {
        let id = world.create((S0::of(n),));
        macro_rules! attach {
            ($($t:ident $number:literal)*) => {$(
                if has(n, $number) {
                    world.attach(id, $t::of(n));
                }
            )*};
        }
        attach!(V0 0 V1 1 V2 2 V3 3 V4 4 V5 5 V6 6 V7 7 V8 8 V9 9);
    }
    Scene::new(world, |world| total!(world, V0, V2, V4, V6))
}

fn four_terms(name: &'static str, count: usize, has: Has) -> Workload {
    let ways = every_loop!(ten_types::<_, (V0, V1, V2, V3)>(count, has), [
        (a: w V0, b: r V1, c: w V2, d: r V3) => {
            add(&mut a.0, &b.0);
            add(&mut c.0, &d.0);
        }
    ]);
    Workload::new(name, ways)
}

fn eight_terms(name: &'static str, count: usize, has: Has) -> Workload {
    let ways = every_loop!(ten_types::<_, (V0, V1, V2, V3, V4, V5, V6, V7)>(count, has), [
        (a: w V0, b: r V1, c: w V2, d: r V3, e: w V4, f: r V5, g: w V6, h: r V7) => {
            add(&mut a.0, &b.0);
            add(&mut c.0, &d.0);
            add(&mut e.0, &f.0);
            add(&mut g.0, &h.0);
        }
    ]);
    Workload::new(name, ways)
}

/// Spawns 10,000 entities from `bundle`, and gives some of them a `T` too.
fn fill<E: Engine, B: Bundle, T: Part>(world: &mut E, bundle: fn(usize) -> B, has: Has) {
    for n in 0..10_000 {
        let id = world.create(bundle(n));
        if has(n, 0) {
            world.attach(id, T::of(n));
        }
    }
}

fn optional(name: &'static str, has: Has) -> Workload {
    fn scene<E: Engine>(has: Has) -> Scene<E> {
        let mut world = world!(E: Pos, Vel, Rot);
        world.declare_join::<(Pos, Vel)>();
        fill::<_, _, Rot>(&mut world, mover, has);
        Scene::new(world, |world| total!(world, Pos))
    }
    let ways = every_loop!(scene(has), [
        (p: w Pos, v: r Vel, r: o Rot) => {
            add(&mut p.0, &v.0);
            if let Some(r) = r {
                add(&mut p.0, &r.0);
            }
        }
    ], "ecs/unordered" => unordered in scene(has));
    Workload::new(name, ways)
}

fn large(name: &'static str, has: Has) -> Workload {
    fn scene<E: Engine>(has: Has) -> Scene<E> {
        let mut world = world!(E: Mat, Mat2);
        world.declare_join::<(Mat, Mat2)>();
        fill::<_, _, Mat2>(&mut world, |n| (Mat::of(n),), has);
        Scene::new(world, |world| total!(world, Mat))
    }
    Workload::new(name, every_loop!(scene(has), [(a: w Mat, b: r Mat2) => add(&mut a.0, &b.0)]))
}
