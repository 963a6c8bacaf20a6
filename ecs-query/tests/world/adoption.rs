use ecs_query::{Eid, Error, Kept, Relation, Status, View, World};

use crate::probe::{Red, alive, eid, holders, numbered, wide};

struct ChildOf;

impl Relation for ChildOf {
    const DIES_WITH_TARGET: bool = true;
}

#[test]
fn a_client_mirrors_the_eids_of_a_server() {
    let (mut client, mut all) = (World::with_first_eid(eid(1 << 63)), Kept::<(Eid, &u64)>::new());
    let own = client.spawn((1u64 << 63,));
    let mut rng = fastrand::Rng::with_seed(1);
    let mut expected = std::collections::BTreeSet::from([own.get()]);
    for _ in 0..if cfg!(miri) { 3 } else { 150 } {
        let (first, stride) = (rng.u64(1..1 << 40) >> rng.u32(..28), 1 << rng.u32(..12));
        let new: Vec<u64> = (0..rng.u64(..300)).map(|n| 1 + first + n * stride).collect();
        let new = new.into_iter().filter(|&number| expected.insert(number));
        client.adopt_batch(new.map(|number| (eid(number), (number,)))).unwrap();
        for gone in expected.extract_if(.., |_| rng.u32(..20) == 0) {
            client.despawn(eid(gone)).unwrap();
        }
        client.update();
        client.check_invariants();
        let mut query = all.on(&client);
        let found = query.iter().map(|(eid, &number)| (eid.get(), number));
        assert!(found.eq(expected.iter().map(|&number| (number, number))));
    }
    assert_eq!(client.spawn(()), eid((1 << 63) + 1));
}

#[test]
fn an_adopted_eid_has_nothing_of_its_earlier_life() {
    for is_compacted in [false, true] {
        let (mut world, mut view) = (numbered(3), View::<Eid>::new());
        (1..=3).for_each(|n| _ = world.add_to_group(eid(n), 5).unwrap());
        world.insert(eid(2), (Red, wide(2))).unwrap();
        view.set_groups([5]);
        assert_eq!(view.on(&world).count(), 3);
        world.despawn(eid(2)).unwrap();
        if is_compacted {
            world.compact();
        }
        world.adopt_batch([(eid(2), ('c',))]).unwrap();
        assert_eq!(world.component_names(eid(2)).unwrap(), ["char"]);
        assert!(world.members(5).eq([eid(1), eid(3)]) && view.on(&world).count() == 2);
        assert_eq!(holders::<u32>(&world), [1, 3]);
    }
}

#[test]
fn a_refused_adoption_changes_nothing() {
    let (mut world, before) = (numbered(3), alive());
    world.despawn(eid(2)).unwrap();
    let mut refusal = |other| world.adopt_batch([2, other].map(|n| (eid(n), (wide(0),))));
    assert_eq!(refusal(3), Err(Error::EidInUse(eid(3))));
    assert_eq!(refusal(2), Err(Error::EidInUse(eid(2))));
    assert_eq!(refusal(4), Err(Error::EidTooNew(eid(4))));
    assert_eq!(refusal(u64::MAX), Err(Error::EidTooNew(eid(u64::MAX))));
    assert_eq!(world.adopt_batch([(eid(2), (1u8, 2u8))]), Err(Error::DuplicateComponent("u8")));
    let mut source = numbered(2);
    assert_eq!(world.adopt(&mut source), Err(Error::EidInUse(eid(1))));
    assert_eq!((world.status(eid(2)), source.len(), alive()), (Status::Gone, 2, before));
}

#[test]
fn an_adopted_world_brings_its_links_and_groups() {
    let (mut world, mut source) = (World::with_first_eid(eid(100)), numbered(3));
    let [own, child] = [(); 2].map(|()| world.spawn((0u32,)));
    world.relate::<ChildOf>(child, own).unwrap();
    source.relate::<ChildOf>(eid(1), eid(3)).unwrap();
    source.add_to_group(eid(3), 7).unwrap();
    source.despawn(eid(2)).unwrap();
    assert_eq!((world.adopt(&mut source), source.len()), (Ok(2), 0));
    [&mut world, &mut source].into_iter().for_each(World::check_invariants);
    assert!(world.sources::<ChildOf>(own).eq([child]));
    assert_eq!((world.despawn_groups([7]), holders::<u32>(&world)), (1, vec![100, 101]));
}

#[test]
#[cfg_attr(miri, ignore = "millions of entities")]
fn adoption_fills_the_last_slot_and_no_more() {
    let mut world = World::with_first_eid(eid(10));
    world.spawn_batch(std::iter::repeat_n((), World::MAX_ENTITIES)).unwrap();
    world.despawn(eid(5000)).unwrap();
    assert_eq!(world.adopt_batch([(eid(1), ()), (eid(2), ())]), Err(Error::Full));
    world.adopt_batch([(eid(1), ())]).unwrap();
    assert_eq!((world.query::<Eid>().first(), world.len()), (Some(eid(1)), World::MAX_ENTITIES));
}

#[test]
fn an_eid_that_is_despawned_and_adopted_between_two_diffs_leaves_and_enters() {
    let (mut world, mut kept) = (numbered(3), ecs_query::Kept::<&u32>::new());
    kept.diff(&world);
    world.despawn(eid(2)).unwrap();
    world.adopt_batch([(eid(2), (9u32,))]).unwrap();
    let diff = kept.diff(&world);
    assert_eq!((diff.left(), diff.entered()), (&[eid(2)][..], &[eid(2)][..]));
}

#[test]
#[cfg_attr(miri, ignore = "many entities")]
fn an_adoption_or_an_old_rollback_copies_no_distant_value() {
    let mut registry = ecs_query::Registry::new();
    registry.cloned::<u32>();
    let mut world = numbered(30_000);
    let checkpoint = world.checkpoint(&registry).unwrap();
    let address = |world: &World| std::ptr::from_ref(&*world.get::<u32>(eid(5000)).unwrap());
    for adopts in [true, false] {
        world.despawn(eid(7)).unwrap();
        world.compact();
        let before = address(&world);
        match adopts {
            true => world.adopt_batch([(eid(7), (7u32,))]).unwrap(),
            false => world.rollback(&checkpoint, &registry).unwrap(),
        }
        world.check_invariants();
        assert_eq!(address(&world), before);
        assert!(holders::<u32>(&world).into_iter().eq(1..=30_000));
    }
}
