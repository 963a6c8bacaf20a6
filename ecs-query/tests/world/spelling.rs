//! References and tuples where a component's type belongs, as other libraries spell it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ecs_query::{Commands, Eid, Has, World};

use crate::probe::{Red, Wide, eid, holders, wide};

fn world() -> World {
    let mut world = World::new();
    world.spawn((wide(1), Red, 1u32, vec![(1u8, 2u8)]));
    world.spawn(());
    world
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build checks")]
fn a_mistaken_reference_or_tuple_panics_with_the_right_spelling() {
    type Case = (fn(&mut World), &'static str);
    let cases: [Case; 15] = [
        (|w| _ = w.get::<&Wide>(eid(1)), "`get::<Wide>`"),
        (|w| _ = w.get::<&mut Wide>(eid(1)), "`get_mut::<Wide>`"),
        (|w| _ = w.try_get::<&u32>(eid(9)), "`try_get::<u32>`"),
        (|w| _ = w.get_mut::<&mut u32>(eid(1)), "`get_mut::<u32>`"),
        (|w| _ = w.has::<&Red>(eid(1)), "`has::<Red>`"),
        (|w| _ = w.remove::<(Wide, Red)>(eid(1)), "`remove::<Wide>` and `remove::<Red>`"),
        (|w| _ = w.remove::<(Vec<(u8, u8)>,)>(eid(1)), "`remove::<Vec<(u8, u8)>>`"),
        (|w| w.remove_all::<&Red>(), "`remove_all::<Red>`"),
        (|w| w.clear_changes::<&u32>(), "`clear_changes::<u32>`"),
        (|w| _ = w.query::<Eid>().without::<&Red>(), "`without::<Red>`"),
        (|w| _ = w.query::<Eid>().with::<(&u32, &Red)>(), "`with::<u32>` and `with::<Red>`"),
        (|w| _ = w.query::<Eid>().with_any::<(u8, &Red)>(), "`Red`"),
        (|w| _ = w.query::<Has<&Red>>(), "`Has<Red>`"),
        (|w| w.query::<()>().for_each_with(|(), o| _ = o.get::<&u32>(eid(1))), "`get::<u32>`"),
        (
            |w| {
                let mut commands = Commands::new();
                commands.remove::<(u32, Red)>(eid(1));
                commands.apply(w);
            },
            "`remove::<u32>` and `remove::<Red>`",
        ),
    ];
    for (mistake, spelling) in cases {
        let panic = catch_unwind(AssertUnwindSafe(|| mistake(&mut world()))).expect_err(spelling);
        let message = panic.downcast::<String>().unwrap();
        assert!(message.contains(&format!("write {spelling} instead")), "{message}");
    }
}

#[test]
fn a_component_that_really_is_a_reference_or_tuple_works() {
    let mut world = world();
    assert!(world.get::<&str>(eid(1)).is_none() && world.get::<(u32, u32)>(eid(1)).is_none());
    assert!(holders::<(u32, char)>(&world).is_empty() && holders::<()>(&world).is_empty());

    assert_eq!(world.query::<(&(u32, Red), &mut &u32)>().count(), 0);
    world.track::<(Wide, u32)>();
    assert!(holders::<(Wide, u32)>(&world).is_empty());

    world.insert(eid(2), (&7u32, (8u32, Red))).unwrap();
    assert_eq!(**world.get::<&u32>(eid(2)).unwrap(), 7);
    assert_eq!(world.remove::<(u32, Red)>(eid(2)), Some((8, Red)));
    world.despawn(eid(2)).unwrap();
    world.shrink_to_fit();
    assert!(holders::<&u32>(&world).is_empty() && holders::<(u32, Red)>(&world).is_empty());
}

#[test]
#[cfg(feature = "serde")]
fn a_registered_tuple_is_meant_in_a_loaded_world() {
    let (mut world, mut registry, mut file) = (World::new(), ecs_query::Registry::new(), vec![]);
    registry.saved::<u8>("a", 1).saved::<u32>("b", 1).saved::<(u8, u32)>("both", 1);
    world.spawn((1u8, 2u32));
    world.save(&mut file, &registry).unwrap();
    assert!(holders::<(u8, u32)>(&World::load(&file[..], &registry).unwrap()).is_empty());
}
