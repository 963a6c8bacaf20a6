//! Reads each of 10,000 entities once: by a call on the world, or through a view opened once.

use ecs_bench::{Way, Workload};

use crate::engines::Engine;
#[cfg(feature = "sparsey")]
use crate::engines::sparsey::Sparsey;
use crate::parts::*;
use crate::random::shuffled;

pub(super) fn all() -> Vec<Workload> {
    vec![
        Workload::new("get_call", by_call(false)),
        Workload::new("get_mut_call", by_mutable_call(false)),
        Workload::new("get_view", by_view(false)),
        Workload::new("get_call_shuffled", by_call(true)),
        Workload::new("get_mut_call_shuffled", by_mutable_call(true)),
        Workload::new("get_view_shuffled", by_view(true)),
    ]
}

/// The entities to read, and a checksum of what was read.
struct Reads<Id> {
    ids: Vec<Id>,
    sum: u64,
}

impl<Id: Copy> Reads<Id> {
    #[inline]
    fn each(&mut self, mut read: impl FnMut(Id) -> Pos) {
        let add = |sum: u64, &id| sum.rotate_left(1) ^ u64::from(read(id).0[0].to_bits());
        self.sum = self.ids.iter().fold(self.sum, add);
    }
}

fn way<E: Engine>(
    name: &'static str,
    shuffle: bool,
    mut step: impl FnMut(&mut E, &mut Reads<E::Id>) + 'static,
) -> Way {
    let build = move || {
        let mut world = world!(E: Mat, Pos, Rot, Vel);
        let ids = (0..10_000).map(|n| world.create(body(n))).collect();
        (world, Reads { ids: if shuffle { shuffled(ids) } else { ids }, sum: 0 })
    };
    Way::stepped(name, build, move |(world, reads)| step(world, reads), |(_, reads)| reads.sum)
}

fn by_call(shuffle: bool) -> Vec<Way> {
    vec![
        way::<ecs_query::World>("ecs", shuffle, |world, reads| {
            reads.each(|id| *world.get::<Pos>(id).unwrap());
        }),
        #[cfg(feature = "hecs")]
        way::<hecs::World>("hecs", shuffle, |world, reads| {
            reads.each(|id| *world.get::<&Pos>(id).unwrap());
        }),
        #[cfg(feature = "shipyard")]
        way::<shipyard::World>("shipyard", shuffle, |world, reads| {
            reads.each(|id| **world.get::<&Pos>(id).unwrap());
        }),
        #[cfg(feature = "sparsey")]
        way::<Sparsey>("sparsey", shuffle, |engine, reads| {
            reads.each(|id| *engine.world.borrow::<Pos>().get(id).unwrap());
        }),
        #[cfg(feature = "bevy")]
        way::<bevy_ecs::world::World>("bevy", shuffle, |world, reads| {
            reads.each(|id| *world.get::<Pos>(id).unwrap());
        }),
        #[cfg(feature = "flecs")]
        in_flecs::<false>(shuffle),
    ]
}

fn by_mutable_call(shuffle: bool) -> Vec<Way> {
    vec![
        way::<ecs_query::World>("ecs", shuffle, |world, reads| {
            reads.each(|id| *world.get_mut::<Pos>(id).unwrap());
        }),
        #[cfg(feature = "hecs")]
        way::<hecs::World>("hecs", shuffle, |world, reads| {
            reads.each(|id| *world.query_one_mut::<&mut Pos>(id).unwrap());
        }),
        #[cfg(feature = "sparsey")]
        way::<Sparsey>("sparsey", shuffle, |engine, reads| {
            reads.each(|id| *engine.world.borrow_mut::<Pos>().get_mut(id).unwrap());
        }),
        #[cfg(feature = "bevy")]
        way::<bevy_ecs::world::World>("bevy", shuffle, |world, reads| {
            reads.each(|id| *world.get_mut::<Pos>(id).unwrap());
        }),
        #[cfg(feature = "flecs")]
        in_flecs::<true>(shuffle),
    ]
}

fn by_view(shuffle: bool) -> Vec<Way> {
    vec![
        way::<ecs_query::World>("ecs", shuffle, |world, reads| {
            let mut view = world.query::<&Pos>();
            reads.each(|id| *view.get(id).unwrap());
        }),
        #[cfg(feature = "hecs")]
        way::<hecs::World>("hecs", shuffle, |world, reads| {
            let view = world.view_mut::<&Pos>();
            reads.each(|id| *view.get(id).unwrap());
        }),
        #[cfg(feature = "shipyard")]
        way::<shipyard::World>("shipyard", shuffle, |world, reads| {
            let view = world.borrow::<shipyard::View<Pos>>().unwrap();
            reads.each(|id| *shipyard::Get::get(&view, id).unwrap());
        }),
        #[cfg(feature = "sparsey")]
        way::<Sparsey>("sparsey", shuffle, |engine, reads| {
            let view = engine.world.borrow::<Pos>();
            reads.each(|id| *view.get(id).unwrap());
        }),
        #[cfg(feature = "bevy")]
        way::<bevy_ecs::world::World>("bevy", shuffle, {
            let mut cached = None;
            move |world, reads| {
                let view = cached.get_or_insert_with(|| world.query::<&Pos>()).query(world);
                reads.each(|id| *view.get(id).unwrap());
            }
        }),
        // flecs has no view, and its call needs nothing to be opened.
        #[cfg(feature = "flecs")]
        in_flecs::<false>(shuffle),
    ]
}

#[cfg(feature = "flecs")]
#[allow(unsafe_code)]
fn in_flecs<const MUT: bool>(shuffle: bool) -> Way {
    way::<flecs_ecs::core::World>("flecs/raw", shuffle, |world, reads| {
        // SAFETY: the entities were made in this world, and none is despawned.
        reads.each(unsafe { crate::engines::flecs::reader::<MUT>(world) });
    })
}
