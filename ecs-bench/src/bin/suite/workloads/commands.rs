//! Changes to 10,000 entities that are recorded and then applied. shipyard and sparsey have no
//! command buffer.

use ecs_bench::{Way, Workload};

use crate::engines::Engine;
use crate::parts::*;

const COUNT: usize = 10_000;

pub(super) fn all() -> Vec<Workload> {
    vec![
        Workload::new("commands_spawn_despawn", spawn_despawn()),
        Workload::new("commands_remove_insert", remove_insert()),
    ]
}

/// The world starts with `count` entities. `C` is what is kept between steps, such as the buffer.
fn way<E: Engine, C: Default + 'static>(
    name: &'static str,
    count: usize,
    step: impl Fn(&mut E, &mut C, &[E::Id]) + 'static,
) -> Way {
    let build = move || {
        let mut world = world!(E: Pos, Vel);
        let ids: Vec<_> = (0..count).map(|n| world.create(mover(n))).collect();
        (C::default(), world, ids)
    };
    Way::stepped(
        name,
        build,
        move |(kept, world, ids)| step(world, kept, ids),
        |(_, world, _)| total!(world, Pos, Vel),
    )
}

/// Despawns everybody, and spawns as many.
fn spawn_despawn() -> Vec<Way> {
    vec![
        way::<ecs_query::World, ecs_query::Commands>("ecs", 0, |world, commands, _| {
            world.query::<ecs_query::Eid>().for_each(|id| commands.despawn(id));
            (0..COUNT).for_each(|n| _ = commands.spawn(mover(n)));
            commands.apply(world);
            world.end_frame();
        }),
        #[cfg(feature = "hecs")]
        way::<hecs::World, hecs::CommandBuffer>("hecs", 0, |world, commands, _| {
            world.query_mut::<hecs::Entity>().into_iter().for_each(|id| commands.despawn(id));
            (0..COUNT).for_each(|n| commands.spawn(mover(n)));
            commands.run_on(world);
        }),
        #[cfg(feature = "bevy")]
        way::<bevy_ecs::world::World, bevy_ecs::world::CommandQueue>(
            "bevy",
            0,
            |world, queue, _| {
                use bevy_ecs::prelude::{Commands, Entity, With};
                let mut everybody = world.query_filtered::<Entity, With<Pos>>();
                let mut commands = Commands::new(queue, world);
                everybody.iter(world).for_each(|id| commands.entity(id).despawn());
                commands.spawn_batch((0..COUNT).map(mover));
                queue.apply(world);
                world.end_frame();
            },
        ),
        #[cfg(feature = "flecs")]
        way::<flecs_ecs::core::World, ()>("flecs", 0, |world, (), _| {
            world.defer_begin();
            world.each_entity::<&Pos>(|entity, _| entity.destruct());
            (0..COUNT).for_each(|n| _ = world.create(mover(n)));
            world.defer_end();
        }),
    ]
}

/// Takes a component from everybody, and gives it back with another value.
fn remove_insert() -> Vec<Way> {
    vec![
        way::<ecs_query::World, ecs_query::Commands>("ecs", COUNT, |world, commands, ids| {
            ids.iter().for_each(|&id| commands.remove::<Vel>(id));
            ids.iter().enumerate().for_each(|(n, &id)| commands.insert(id, (Vel::of(n + 1),)));
            commands.apply(world);
        }),
        #[cfg(feature = "hecs")]
        way::<hecs::World, hecs::CommandBuffer>("hecs", COUNT, |world, commands, ids| {
            ids.iter().for_each(|&id| commands.remove_one::<Vel>(id));
            ids.iter().enumerate().for_each(|(n, &id)| commands.insert(id, (Vel::of(n + 1),)));
            commands.run_on(world);
        }),
        #[cfg(feature = "bevy")]
        way::<bevy_ecs::world::World, _>("bevy", COUNT, |world, queue, ids| {
            let mut commands = bevy_ecs::system::Commands::new(queue, world);
            ids.iter().for_each(|&id| _ = commands.entity(id).remove::<Vel>());
            let values = ids.iter().enumerate().map(|(n, &id)| (id, Vel::of(n + 1)));
            commands.insert_batch(values.collect::<Vec<_>>());
            queue.apply(world);
            world.end_frame();
        }),
        #[cfg(feature = "flecs")]
        way::<flecs_ecs::core::World, ()>("flecs", COUNT, |world, (), ids| {
            world.defer_begin();
            ids.iter().for_each(|&id| world.detach::<Vel>(id));
            ids.iter().enumerate().for_each(|(n, &id)| world.attach(id, Vel::of(n + 1)));
            world.defer_end();
        }),
    ]
}
