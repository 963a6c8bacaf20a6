//! Gives each of 10,000 entities a component, and then takes it from each.

use ecs_bench::{Way, Workload};

use crate::engines::Engine;
use crate::parts::*;
use crate::random::shuffled;

pub(super) fn all() -> Vec<Workload> {
    vec![
        workload::<S1>("add_remove", false),
        workload::<S1>("add_remove_shuffled", true),
        workload::<Mat2>("add_remove_64B", false),
        workload::<Mat2>("add_remove_64B_shuffled", true),
    ]
}

fn filled<E: Engine, T: Part>(shuffle: bool) -> (E, Vec<E::Id>) {
    let mut world = world!(E: S0, T);
    let ids = (0..10_000).map(|n| world.create((S0::of(n),))).collect();
    (world, if shuffle { shuffled(ids) } else { ids })
}

fn way<E: Engine, T: Part>(
    name: &'static str,
    shuffle: bool,
    step: impl Fn(&mut E, &[E::Id], T) + 'static,
) -> Way {
    Way::stepped(
        name,
        move || filled::<E, T>(shuffle),
        move |(world, ids)| step(world, ids, T::of(0)),
        |(world, _)| total!(world, S0, T),
    )
}

fn workload<T: Part>(name: &'static str, shuffle: bool) -> Workload {
    let ways = vec![
        way::<ecs_query::World, T>("ecs", shuffle, by_calls),
        #[cfg(feature = "hecs")]
        way::<hecs::World, T>("hecs", shuffle, by_calls),
        #[cfg(feature = "shipyard")]
        way::<shipyard::World, T>("shipyard", shuffle, by_calls),
        #[cfg(feature = "shipyard")]
        way::<_, T>("shipyard/view", shuffle, by_shipyard_view),
        #[cfg(feature = "sparsey")]
        way::<crate::engines::sparsey::Sparsey, T>("sparsey", shuffle, by_calls),
        #[cfg(feature = "bevy")]
        way::<_, T>("bevy", shuffle, |world, ids, value| by_bevy_batch(world, ids, || value)),
        #[cfg(feature = "bevy")]
        way::<_, T>("bevy/sparse", shuffle, |world, ids, value| {
            by_bevy_batch(world, ids, || crate::engines::bevy::Sparse(value));
        }),
        #[cfg(feature = "flecs")]
        way::<flecs_ecs::core::World, T>("flecs", shuffle, by_calls),
        #[cfg(feature = "flecs")]
        flecs_sparse::<T>(shuffle),
    ];
    Workload::new(name, ways)
}

#[inline]
fn by_calls<E: Engine, T: Part>(world: &mut E, ids: &[E::Id], value: T) {
    ids.iter().for_each(|&id| world.attach(id, value));
    ids.iter().for_each(|&id| world.detach::<T>(id));
}

#[cfg(feature = "shipyard")]
fn by_shipyard_view<T: Part>(world: &mut shipyard::World, ids: &[shipyard::EntityId], value: T) {
    use shipyard::{AddComponent, Remove, ViewMut};
    let mut view = world.borrow::<ViewMut<T>>().unwrap();
    ids.iter().for_each(|&id| view.add_component_unchecked(id, value));
    ids.iter().for_each(|&id| _ = view.remove(id).unwrap());
}

#[cfg(feature = "bevy")]
fn by_bevy_batch<C: bevy_ecs::component::Component>(
    world: &mut bevy_ecs::world::World,
    ids: &[bevy_ecs::entity::Entity],
    value: impl Fn() -> C,
) {
    world.insert_batch(ids.iter().map(|&id| (id, value())));
    ids.iter().for_each(|&id| _ = world.entity_mut(id).remove::<C>());
    world.end_frame();
}

#[cfg(feature = "flecs")]
fn flecs_sparse<T: Part>(shuffle: bool) -> Way {
    use flecs_ecs::prelude::*;
    let build = move || {
        let (world, ids) = filled::<World, T>(shuffle);
        world.component::<T>().add_trait::<flecs::DontFragment>();
        (world, ids)
    };
    Way::stepped(
        "flecs/sparse",
        build,
        |(world, ids)| by_calls(world, ids, T::of(0)),
        |(world, _)| total!(world, S0, T),
    )
}
