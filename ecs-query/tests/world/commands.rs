use ecs_query::{Commands, Despawning, Eid, Error, World};

use crate::probe::{Wide, alive, eid, holders, numbered, wide};

#[test]
fn a_command_for_a_dead_entity_is_dropped_and_reported() {
    let (mut world, mut commands) = (numbered(2), Commands::new());
    commands.despawn(eid(1));
    commands.insert(eid(1), (wide(1),));
    commands.insert(eid(2), (wide(2),));
    commands.remove::<u32>(eid(1));
    let applied = commands.apply(&mut world);
    let skipped: Vec<_> =
        applied.skipped().iter().map(|skip| (skip.position, skip.error)).collect();
    assert_eq!(skipped, [(1, Error::NoEntity(eid(1))), (3, Error::NoEntity(eid(1)))]);
    assert_eq!((alive(), world.get::<Wide>(eid(2)).unwrap().0), (1, 2));
}

#[test]
fn commands_apply_in_the_order_of_their_recording() {
    let (mut world, mut commands) = (numbered(2), Commands::new());
    commands.remove::<u32>(eid(1));
    commands.insert(eid(1), (7u32,));
    commands.insert(eid(2), (8u32,));
    commands.remove::<u32>(eid(2));
    commands.run(|world, _| *world.get_mut::<u32>(eid(1)).unwrap() += 1);
    assert_eq!(commands.len(), 5);
    commands.apply(&mut world);
    assert!(commands.is_empty() && world.query::<&u32>().iter().eq(&[8]));
}

#[test]
fn pending_entities_survive_appending_and_can_refer_to_each_other() {
    let (mut world, [mut first, mut second]) = (World::new(), [Commands::new(), Commands::new()]);
    let (a, b) = (first.spawn(()), second.spawn_in(1, ()));
    first.append(&mut second);
    let (c, late) = (first.spawn(()), second.spawn(()));
    first.insert_with(a, move |spawned| (spawned[b],));
    first.move_to_group(b, 1, 2);
    first.add_to_group(c, 2);
    first.add_to_group(a, 2);
    first.remove_from_group(a, 2);
    first.despawn_later(c);
    let applied = first.apply(&mut world);
    assert_eq!([a, b, c].map(|pending| applied[pending].get()), [1, 2, 3]);
    assert_eq!((*world.get::<Eid>(eid(1)).unwrap(), applied.eid(late)), (eid(2), None));
    assert!(world.members(2).eq([eid(2), eid(3)]) && holders::<Despawning>(&world) == [3]);
    assert_eq!(second.apply(&mut world)[late], eid(4));
}

#[test]
fn a_pending_entity_that_was_not_spawned_names_nobody() {
    let (mut world, mut commands) = (World::new(), Commands::new());
    let stale = commands.spawn(());
    commands.apply(&mut world);
    let (refused, fine) = (commands.spawn((1u8, 2u8)), commands.spawn(()));
    commands.despawn(stale);
    commands.despawn(refused);
    let applied = commands.apply(&mut world);
    let errors: Vec<_> = applied.skipped().iter().map(|skip| skip.error).collect();
    assert_eq!(errors, [Error::DuplicateComponent("u8"), Error::NotSpawned, Error::NotSpawned]);
    assert_eq!((applied[fine], world.len()), (eid(2), 2));
}

#[test]
fn an_abandoned_buffer_drops_its_values() {
    let mut commands = Commands::new();
    commands.spawn((wide(1),));
    commands.clear();
    commands.insert(eid(1), (wide(2),));
    assert_eq!(alive(), 1);
    drop(commands);
    assert_eq!(alive(), 0);
}
