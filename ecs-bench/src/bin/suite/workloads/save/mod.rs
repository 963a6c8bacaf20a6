//! Saves 1,000 entities in memory and loads them. Both use postcard. As they are built here, the
//! other peers cannot save.

#[cfg(feature = "hecs")]
mod hecs;

use ecs_bench::{Way, Workload};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::engines::Engine;
use crate::parts::*;

/// Serde code that is written by hand is our slower case, since a save reads such values back.
macro_rules! saved_as_arrays {
    ($($t:ident)*) => {$(
        impl Serialize for $t {
            #[inline]
            fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                self.0.serialize(out)
            }
        }

        impl<'de> Deserialize<'de> for $t {
            #[inline]
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                Deserialize::deserialize(input).map($t)
            }
        }
    )*};
}

saved_as_arrays!(Mat Pos Rot Vel);

pub(super) fn all() -> Vec<Workload> {
    let mut registry = ecs_query::Registry::new();
    registry.saved::<Mat>("mat", 1).saved::<Pos>("pos", 1);
    registry.saved::<Rot>("rot", 1).saved::<Vel>("vel", 1);
    let ways = vec![
        way("ecs", move |world: &ecs_query::World| {
            let mut bytes = Vec::new();
            world.save(&mut bytes, &registry).unwrap();
            ecs_query::World::load(&bytes[..], &registry).unwrap()
        }),
        #[cfg(feature = "hecs")]
        way("hecs", hecs::save_and_load),
    ];
    vec![Workload::new("serialize_binary", ways)]
}

fn way<E: Engine>(name: &'static str, save_and_load: impl Fn(&E) -> E + 'static) -> Way {
    let build = || {
        let mut world = world!(E: Mat, Pos, Rot, Vel);
        world.create_all((0..1000).map(body));
        world
    };
    let step = move |world: &mut E| *world = save_and_load(world);
    Way::stepped(name, build, step, |world| total!(world, Mat, Pos, Rot, Vel))
}
