use ecs_query::{Eid, View, World};
use fastrand::Rng;

use crate::probe::eid;

const MANY: u32 = if cfg!(miri) { 1000 } else { 60_000 };

/// Each entity has its number, and is in a random one of the groups.
fn scattered(count: u32, groups: u32) -> World {
    let (mut world, mut rng) = (World::new(), Rng::with_seed(1));
    (1..=count).for_each(|n| _ = world.spawn_in(rng.u32(..groups), (n,)));
    world
}

fn assert_agrees(view: &mut View<(Eid, &u32)>, world: &World) {
    let mut plain = world.query::<(Eid, &u32)>().in_groups(view.groups());
    assert!(view.on(world).iter().eq(&mut plain));
}

#[test]
fn views_agree_with_plain_selections_however_long_they_rest() {
    let groups = MANY / 100;
    let (mut world, mut rng) = (scattered(MANY, groups), Rng::with_seed(2));
    let mut views = [1, 2, 7, 150].map(|period| (period, View::new()));
    for frame in 0..300 {
        for _ in 0..MANY / 200 {
            let somebody = eid(rng.u64(1..u64::from(MANY) * 5 / 4));
            let group = rng.u32(..groups);
            match rng.u32(..4) {
                0 => _ = world.add_to_group(somebody, group),
                1 => _ = world.spawn_in(group, (frame,)),
                2 => _ = world.despawn(somebody),
                _ => {
                    let first = world.members(group).next();
                    first.inspect(|&first| _ = world.remove_from_group(first, group));
                }
            }
        }
        world.update();
        for (_, view) in views.iter_mut().filter(|view| frame % view.0 == 0) {
            view.set_groups((0..9).map(|n| (frame / 5 * 3 + n) % groups));
            assert_agrees(view, &world);
        }
    }
}

#[test]
fn an_entity_in_two_groups_of_a_view_stays_until_it_has_left_both() {
    let (mut world, mut view) = (World::new(), View::<Eid>::new());
    let both = world.spawn_in(1, ());
    world.add_to_group(both, 2).unwrap();
    view.set_groups([2, 1, 2, 99]);
    assert_eq!(view.groups(), [1, 2, 99]);
    assert!(view.on(&world).iter().eq([both]));
    world.remove_from_group(both, 1).unwrap();
    assert!(view.on(&world).iter().eq([both]));
    view.set_groups([1]);
    assert_eq!(view.on(&world).count(), 0);
}

#[test]
fn a_view_notices_a_group_that_is_emptied_and_made_again() {
    let (mut world, mut view) = (World::new(), View::<Eid>::new());
    view.set_groups([5]);
    for _ in 0..3 {
        let member = world.spawn_in(5, ());
        assert!(view.on(&world).iter().eq([member]));
        world.remove_from_group(member, 5).unwrap();
        world.shrink_to_fit();
    }
}

#[test]
fn a_view_of_more_groups_than_it_can_tell_apart_stays_exact() {
    let (mut world, mut view) = (scattered(MANY, MANY / 2), View::new());
    for round in 0..4 {
        view.set_groups(round * 50..MANY / 3 + round * 50);
        world.add_to_group(eid(1), 200 + round).unwrap();
        assert_agrees(&mut view, &world);
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn the_memory_of_a_view_follows_its_members_and_not_the_world() {
    for count in [100_000, 400_000] {
        let (world, mut view) = (scattered(count, count / 100), View::<&u32>::new());
        view.set_groups(0..90);
        assert!(view.on(&world).count() > 8000);
        view.set_groups(0..9);
        let members = view.on(&world).count();
        assert!(view.heap_bytes() < members * 28 + 2000, "{} bytes", view.heap_bytes());
    }
}

#[test]
fn a_view_gives_its_memory_back_when_its_members_die() {
    let (mut world, mut view) = (scattered(MANY, 20), View::<Eid>::new());
    view.set_groups([1, 5, 9]);
    let doomed: Vec<Eid> = view.on(&world).iter().skip(15).collect();
    for some in doomed.chunks(100) {
        some.iter().for_each(|&eid| world.despawn(eid).unwrap());
        world.update();
        assert!(view.on(&world).count() >= 15);
    }
    world.compact();
    assert_eq!(view.on(&world).count(), 15);
    assert!(view.heap_bytes() < 3000, "{} bytes", view.heap_bytes());
}
