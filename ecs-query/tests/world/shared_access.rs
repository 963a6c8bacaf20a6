//! What can be done with only `&World`, `&Query` or a hook's context.

use std::sync::{Arc, Mutex};

use ecs_query::{Changed, Commands, DynType, Eid, Error, Link, Registry, Relation, World};

use crate::probe::{eid, numbered};

#[test]
fn a_write_through_a_shared_world_is_seen_by_every_follower() {
    let (mut world, mut registry) = (numbered(3), Registry::new());
    world.track::<u32>();
    world.group_by(|value: &u32| *value);
    let (mut watcher, before) =
        (world.watch::<u32>(), world.checkpoint(registry.cloned::<u32>()).unwrap());
    *world.write::<u32>(eid(2)).unwrap() = 9;
    world.update();
    assert_eq!(world.query::<Eid>().with::<Changed<u32>>().in_groups([9]).single(), Ok(eid(2)));
    assert_eq!(watcher.read(&world).changed(), [eid(2)]);
    world.rollback(&before, &registry).unwrap();
    assert_eq!(*world.get::<u32>(eid(2)).unwrap(), 2);
}

#[test]
fn a_write_through_a_shared_world_says_why_it_is_refused() {
    struct ChildOf;
    impl Relation for ChildOf {}

    let mut world = numbered(2);
    world.relate::<ChildOf>(eid(1), eid(2)).unwrap();
    assert_eq!(world.try_write::<u32>(eid(3)).err(), Some(Error::NoEntity(eid(3))));
    assert_eq!(
        world.try_write::<u8>(eid(1)).err(),
        Some(Error::NoComponent { eid: eid(1), name: "u8" })
    );
    assert!(matches!(world.try_write::<Link<ChildOf>>(eid(1)), Err(Error::ReadOnly(_))));
    let _reading = world.get::<u32>(eid(1));
    assert_eq!(world.try_write::<u32>(eid(2)).err(), Some(Error::Borrowed("u32")));
}

#[test]
fn every_hook_reads_its_own_type_on_other_entities_and_not_on_its_own() {
    let (mut world, seen) = (numbered(1), Arc::new(Mutex::new(Vec::new())));
    let look = |seen: Arc<Mutex<Vec<u32>>>| {
        move |own: Eid, world: &World| {
            assert_eq!(world.try_get::<u32>(own).err(), Some(Error::Borrowed("u32")));
            assert!(world.try_get_dyn(own, DynType::of::<u32>()).is_err());
            assert!(world.try_query::<&u32>().is_err() && world.try_write::<u32>(eid(1)).is_err());
            if own != eid(1) {
                assert!(world.get_dyn(eid(1), DynType::of::<u32>()).is_some());
                seen.lock().unwrap().push(*world.get::<u32>(eid(1)).unwrap());
            }
        }
    };
    let [added, replaced, removed] = [(); 3].map(|()| look(seen.clone()));
    world.on_add(move |own, _: &mut u32, _, context| added(own, context.world));
    world.on_replace(move |own, _: &mut u32, _, context| replaced(own, context.world));
    let second = world.spawn((5u32,));
    world.insert(second, (6u32,)).unwrap();
    world
        .on_remove_dyn(DynType::of::<u32>(), move |own, _, _, context| removed(own, context.world));
    world.despawn(second).unwrap();
    world.remove_hooks::<u32>();
    assert_eq!(*seen.lock().unwrap(), [1; 3]);
}

#[test]
fn a_panic_in_a_hook_leaves_its_type_borrowed_as_usual() {
    let mut world = numbered(2);
    world.on_remove(|_, _: &mut u32, cause, _| assert_eq!(cause, ecs_query::Cause::Dropped));
    assert!(
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| world.despawn(eid(1)))).is_err()
    );
    let _writer = world.query::<&mut u32>();
    assert_eq!(world.try_get::<u32>(eid(2)).err(), Some(Error::Borrowed("u32")));
}

fn with_a_command() -> World {
    let mut world = numbered(2);
    world.insert_resource(Commands::new());
    world.resource_mut::<Commands>().despawn(eid(1));
    world
}

#[test]
fn commands_that_are_recorded_while_the_resource_is_applied_wait_for_the_next_call() {
    let mut world = with_a_command();
    world
        .resource_mut::<Commands>()
        .run(|world, _| world.resource_mut::<Commands>().despawn(eid(1)));
    assert!(world.apply_commands().skipped().is_empty() && world.len() == 1);
    assert_eq!(world.apply_commands().skipped()[0].error, Error::NoEntity(eid(1)));
}

#[test]
fn the_resource_commands_needs_no_registration_and_is_never_lost_or_applied_to_another_past() {
    let (mut world, mut registry) = (with_a_command(), Registry::new());
    registry.cloned::<u32>();
    assert_eq!(world.checkpoint(&registry).err(), Some(Error::Unapplied));
    assert_eq!(world.try_clone(&registry).err(), Some(Error::Unapplied));
    world.apply_commands();
    let (clone, before) =
        (world.try_clone(&registry).unwrap(), world.checkpoint(&registry).unwrap());
    world.resource_mut::<Commands>().despawn(eid(2));
    world.rollback(&before, &registry).unwrap();
    assert!(world.resource::<Commands>().is_empty() && clone.resource::<Commands>().is_empty());
}

#[test]
#[cfg(feature = "serde")]
fn a_save_refuses_unapplied_commands_and_a_load_drops_them() {
    let (mut world, mut registry, mut bytes) = (with_a_command(), Registry::new(), Vec::new());
    registry.saved_and_cloned::<u32>("number", 1);
    let refusal = world.save(&mut Vec::new(), &registry);
    assert!(matches!(refusal, Err(ecs_query::SaveError::World(Error::Unapplied))));
    world.apply_commands();
    world.save(&mut bytes, &registry).unwrap();
    world
        .save(&mut Vec::new(), Registry::new().saved::<u32>("number", 1).not_cloned::<Commands>())
        .unwrap();
    world.resource_mut::<Commands>().despawn(eid(2));
    world.restore_from(World::load(&bytes[..], &registry).unwrap(), &registry);
    assert!(world.resource::<Commands>().is_empty() && world.checkpoint(&registry).is_ok());
}
