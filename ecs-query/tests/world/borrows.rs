use ecs_query::{Eid, Error, Flag, Has, Mut, World};

use crate::probe::{Red, eid, numbered};

#[test]
fn a_type_named_twice_and_written_is_refused_even_if_nobody_has_it() {
    for world in [World::new(), numbered(1)] {
        let aliased = Some(Error::Aliased("u32"));
        assert_eq!(world.try_query::<(&mut u32, &u32)>().err(), aliased);
        assert_eq!(world.try_query::<(&u32, Mut<u32>)>().err(), aliased);
        assert_eq!(world.try_query::<(&mut u32, (Eid, Option<(&mut u32,)>))>().err(), aliased);
        assert!(matches!(world.try_query::<(Flag<Red>, Flag<Red>)>(), Err(Error::Aliased(_))));
        assert!(world.try_query::<(&u32, &u32, Flag<Red>, Has<Red>)>().is_ok());
    }
}

#[test]
fn a_writer_excludes_everybody_until_it_is_dropped() {
    let mut world = numbered(1);
    world.spawn((1u8,));
    let writer = world.query::<&mut u32>();
    assert_eq!(world.try_query::<(&mut u8, &u32)>().err(), Some(Error::Borrowed("u32")));
    assert_eq!(world.try_get::<u32>(eid(1)).err(), Some(Error::Borrowed("u32")));
    assert_eq!(world.query::<(&mut u8, Has<u32>)>().without::<u32>().count(), 1);
    drop(writer);
    let reader = world.get::<u32>(eid(1));
    assert!(world.try_query::<&u32>().is_ok() && world.try_query::<&mut u32>().is_err());
    drop(reader);
    assert!(world.try_query::<&mut u32>().is_ok());
}

#[test]
#[should_panic(expected = "`u32` is already borrowed")]
fn a_conflict_panics_with_the_name_of_the_type() {
    let world = numbered(1);
    let _writer = world.query::<&mut u32>();
    world.get::<u32>(eid(1));
}

#[test]
fn a_leaked_query_leaves_the_world_usable_through_mut() {
    let mut world = numbered(3000);
    std::mem::forget(world.query::<&mut u32>());
    (1..2000).for_each(|n| world.despawn(eid(n)).unwrap());
    world.compact();
    assert_eq!(world.get_mut::<u32>(eid(2500)), Some(&mut 2500));
    assert_eq!(world.try_query::<&u32>().err(), Some(Error::Borrowed("u32")));
}

#[test]
fn others_see_what_the_pass_wrote_and_refuse_the_current_entity() {
    let world = numbered(3000);
    world.query::<(Eid, &mut u32, Flag<Red>)>().for_each_with(|(me, value, red), others| {
        assert_eq!(others.get::<u32>(me).err(), Some(Error::SameEntity(me)));
        assert_eq!(others.get_mut::<u32>(me).err(), Some(Error::SameEntity(me)));
        if let Some(before) = Eid::new(me.get() - 1) {
            *value += *others.get::<u32>(before).unwrap();
            assert!(others.has::<Red>(before));
            assert!(matches!(others.get::<u8>(before), Err(Error::NoComponent { name: "u8", .. })));
        }
        red.set();
    });
    assert_eq!(*world.get::<u32>(eid(3000)).unwrap(), 3000 * 3001 / 2);
}

#[test]
fn others_respect_borrows_that_are_not_the_querys_own_write() {
    let world = numbered(2);
    let other = |me: Eid| eid(3 - me.get());
    world.query::<(Eid, &u32)>().for_each_with(|(me, _), others| {
        assert!(others.get::<u32>(other(me)).is_ok());
        assert_eq!(others.get_mut::<u32>(other(me)).err(), Some(Error::Borrowed("u32")));
    });
    world
        .query::<Eid>()
        .for_each_with(|me, others| *others.get_mut::<u32>(other(me)).unwrap() *= 10);
    assert!(world.query::<&u32>().iter().eq(&[10, 20]));
    let _writer = world.query::<&mut u32>();
    world.query::<Eid>().for_each_with(|me, others| assert!(others.get::<u32>(other(me)).is_err()));
}

#[test]
fn distinct_entities_can_be_written_together() {
    let mut world = numbered(2);
    let bare = world.spawn(());
    let mut query = world.query::<&mut u32>();
    let [a, b] = query.get_disjoint([eid(2), eid(1)]).unwrap();
    std::mem::swap(a, b);
    assert_eq!(query.get_disjoint([eid(1), eid(2), eid(1)]), Err(Error::SameEntity(eid(1))));
    assert_eq!(query.get_disjoint([eid(1), bare]), Err(Error::Unmatched(bare)));
    assert_eq!(query.get_disjoint([eid(9)]), Err(Error::NoEntity(eid(9))));
    assert!(query.iter().map(|value| *value).eq([2, 1]));
}

#[test]
fn resources_follow_the_same_rules() {
    let mut world = numbered(1);
    assert_eq!(world.try_resource::<u32>().err(), Some(Error::NoResource("u32")));
    assert_eq!((world.insert_resource(1u32), world.insert_resource(2u32)), (None, Some(1)));
    let mut writer = world.resource_mut::<u32>();
    *writer += *world.query::<&mut u32>().single().unwrap();
    assert_eq!(world.try_resource::<u32>().err(), Some(Error::Borrowed("u32")));
    drop(writer);
    let reader = world.resource::<u32>();
    assert_eq!(world.try_resource_mut::<u32>().err(), Some(Error::Borrowed("u32")));
    drop(reader);
    world.clear();
    assert_eq!((world.remove_resource::<u32>(), world.has_resource::<u32>()), (Some(3), false));
}

#[test]
fn a_resource_whose_guard_was_forgotten_can_be_replaced_and_removed() {
    let mut world = World::new();
    world.insert_resource(1u32);
    std::mem::forget(world.resource_mut::<u32>());
    assert_eq!(world.insert_resource(2u32), Some(1));
    std::mem::forget(world.resource::<u32>());
    assert_eq!(world.remove_resource::<u32>(), Some(2));
}

#[test]
#[should_panic(expected = "`u32`")]
fn a_query_that_has_the_world_to_itself_still_refuses_aliasing() {
    numbered(1).query_mut::<(&mut u32, &u32)>().for_each(|_| {});
}

#[test]
fn a_query_that_has_the_world_to_itself_leaves_nothing_borrowed_even_if_it_is_leaked() {
    let mut world = numbered(3);
    let mut query = world.query_mut::<(&mut u32, Flag<Red>)>();
    query.for_each(|(n, _)| *n *= 2);
    std::mem::forget(query);
    assert!(world.query::<(&u32, Flag<Red>)>().iter().map(|(&n, _)| n).eq([2, 4, 6]));
}
