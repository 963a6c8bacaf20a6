//! A world is made, filled and dropped in each step.
//!
//! flecs is left out: a new world of its own holds hundreds of built-in entities. bevy's also comes
//! with some, so it runs only where there is more to do than to make the world.

use std::hint::black_box;

use ecs_bench::{Way, Workload};

use crate::engines::Engine;
use crate::parts::*;

pub(super) fn all() -> Vec<Workload> {
    vec![
        filled("simple_insert", 10_000, true),
        filled("insert_singly_10K", 10_000, false),
        filled("insert_singly_1000", 1000, false),
        filled("insert_singly_100", 100, false),
        filled("world_of_one", 1, false),
        empty(),
    ]
}

fn filled(name: &'static str, count: usize, in_a_batch: bool) -> Workload {
    fn way<E: Engine>(name: &'static str, count: usize, in_a_batch: bool) -> Way {
        let make = move || {
            let mut world = world!(E: Mat, Pos, Rot, Vel);
            if in_a_batch {
                world.create_all((0..count).map(body));
            } else {
                (0..count).for_each(|n| _ = world.create(body(n)));
            }
            world
        };
        let checksum = move |_: &mut ()| {
            let mut world = make();
            total!(world, Mat, Pos, Rot, Vel)
        };
        Way::stepped(name, || (), move |()| _ = black_box(&mut make()), checksum)
    }
    let mut ways = vec![
        way::<ecs_query::World>("ecs", count, in_a_batch),
        #[cfg(feature = "hecs")]
        way::<hecs::World>("hecs", count, in_a_batch),
        #[cfg(feature = "shipyard")]
        way::<shipyard::World>("shipyard", count, in_a_batch),
        #[cfg(feature = "sparsey")]
        way::<crate::engines::sparsey::Sparsey>("sparsey", count, in_a_batch),
        #[cfg(feature = "bevy")]
        way::<bevy_ecs::world::World>("bevy", count, in_a_batch),
    ];
    ways.retain(|way| way.name != "bevy" || count > 1);
    Workload::new(name, ways)
}

fn empty() -> Workload {
    fn way<W: 'static>(name: &'static str, make: impl Fn() -> W + 'static) -> Way {
        Way::stepped(name, || (), move |()| _ = black_box(&mut make()), |()| 0)
    }
    let ways = vec![
        way("ecs", ecs_query::World::new),
        #[cfg(feature = "hecs")]
        way("hecs", hecs::World::new),
        #[cfg(feature = "shipyard")]
        way("shipyard", shipyard::World::new),
        #[cfg(feature = "sparsey")]
        way("sparsey", sparsey::World::default),
    ];
    Workload::new("world_empty", ways)
}
