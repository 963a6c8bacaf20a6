//! What `update` gives back, without a call that costs the whole world.

use ecs_query::{Eid, World};

use crate::probe::{Blue, Red, eid, holders};

fn group_bytes(world: &World) -> usize {
    world.memory().groups.iter().map(|group| group.1).sum()
}

/// After 1,000 updates, the world holds little more than it has to.
#[track_caller]
fn assert_settles(world: &mut World) {
    (0..1000).for_each(|_| world.update());
    world.check_invariants();
    let held = world.memory().total();
    world.shrink_to_fit();
    let least = world.memory().total();
    assert!(held <= least * 3 / 2 + 50_000, "{held} bytes held, where {least} would do");
}

#[test]
#[cfg_attr(miri, ignore = "many entities")]
fn a_group_that_is_read_by_any_route_is_soon_rid_of_its_dead() {
    let routes: [fn(&World) -> usize; 4] = [
        |world| world.query::<Eid>().in_groups([0]).count(),
        |world| world.len() - world.query::<Eid>().not_in_groups([0]).count(),
        |world| world.members(0).count(),
        |world| world.count_members(0),
    ];
    for route in routes {
        // The round of checks that removals pay for begins with the newer groups.
        let mut world = World::new();
        let all: Vec<Eid> = (0..40_000).map(|n| world.spawn_in(n % 2, ())).collect();
        (2..50_000).for_each(|group| _ = world.spawn_in(group, ()));
        for (_, &eid) in all.iter().enumerate().filter(|(at, _)| at % 2 == 0 && at % 400 != 0) {
            world.despawn(eid).unwrap();
        }
        assert_eq!(route(&world), 100);
        (0..2).for_each(|_| world.update());
        assert!(world.memory().groups[0].1 < 400 && route(&world) == 100);
    }
}

#[test]
#[cfg_attr(miri, ignore = "many entities")]
fn a_selection_tidies_only_a_part_of_a_large_group_and_update_goes_on() {
    let mut world = World::new();
    let all: Vec<Eid> = (0..400_000).map(|n| world.spawn_in(n % 2, ())).collect();
    // The round of checks that removals pay for begins with the newer groups.
    (2..100_000).for_each(|group| _ = world.spawn_in(group, ()));
    all.iter().step_by(2).for_each(|&eid| world.despawn(eid).unwrap());
    let bytes = |world: &World| world.memory().groups.iter().find(|g| g.0 == 0).map_or(0, |g| g.1);
    let before = bytes(&world);
    world.tag_groups::<Red>([0]);
    assert!((before * 8 / 10..before).contains(&bytes(&world)));
    world.update();
    assert!(bytes(&world) > before / 2);
    (0..12).for_each(|_| world.update());
    assert_eq!(bytes(&world), 0);
}

#[test]
fn a_long_run_is_not_broken_up_for_some_dead_members() {
    let mut world = World::new();
    let all = world.spawn_batch_in(1, [(); 50_000]).unwrap();
    all.filter(|eid| eid.get() % 2 == 0).for_each(|eid| world.despawn(eid).unwrap());
    let before = group_bytes(&world);
    for _ in 0..100 {
        assert_eq!((world.count_members(1), world.members(1).count()), (25_000, 25_000));
        world.update();
    }
    assert_eq!(group_bytes(&world), before);
}

#[test]
fn short_lived_members_do_not_pile_up_beside_lasting_ones() {
    let mut world = World::new();
    world.spawn_batch_in(1, [(); 300]).unwrap();
    let lasting = group_bytes(&world);
    for _ in 0..500 {
        world.spawn(());
        let bullet = world.spawn_in(1, ());
        assert_eq!(world.query::<Eid>().in_groups([1]).count(), 301);
        world.despawn(bullet).unwrap();
        world.update();
        assert!(group_bytes(&world) <= lasting + 64);
    }
}

#[test]
#[cfg_attr(miri, ignore = "many entities")]
fn dead_groups_that_nobody_reads_are_freed() {
    let shares: [fn(u32) -> bool; 4] = [|_| true, |n| n < 110_000, |n| n > 10_000, |n| n % 7 != 0];
    for is_doomed in shares {
        let mut world = World::new();
        let all: Vec<Eid> = (0..120_000).map(|n| world.spawn_in(n, ())).collect();
        (0..).zip(all).filter(|e| is_doomed(e.0)).for_each(|e| world.despawn(e.1).unwrap());
        assert_settles(&mut world);
        assert!(world.groups().eq((0..120_000).filter(|&n| !is_doomed(n))));
    }
}

#[test]
#[cfg_attr(miri, ignore = "many entities")]
fn pools_and_tags_give_memory_back_however_their_values_left() {
    type Leave = fn(&mut World, u32);
    let ways: [Leave; 2] = [
        |world, cell| _ = world.despawn_groups([cell]),
        |world, cell| {
            let members: Vec<Eid> = world.members(cell).collect();
            members.into_iter().for_each(|eid| _ = world.remove::<[u64; 8]>(eid));
        },
    ];
    for (leave, one_in) in ways.into_iter().flat_map(|way| [(way, 10), (way, 700)]) {
        let mut world = World::new();
        for cell in 0..3000 {
            world
                .spawn_batch_in(cell, (0..100).map(|_| ([u64::from(cell); 8], Red, Blue)))
                .unwrap();
        }
        let stays = |cell: &u32| (cell / 4).is_multiple_of(one_in);
        (0..3000).filter(|cell| !stays(cell)).for_each(|cell| leave(&mut world, cell));
        assert_settles(&mut world);
        let expected = (0..3000).filter(stays).flat_map(|cell| [[u64::from(cell); 8]; 100]);
        assert!(world.query::<&[u64; 8]>().iter().copied().eq(expected));
    }
}

#[cfg(feature = "archive")]
mod unloaded {
    use ecs_query::Registry;

    use super::*;

    fn archive() -> ecs_query::Archive {
        let mut registry = Registry::new();
        registry.saved::<[u64; 8]>("wide", 1);
        ecs_query::Archive::in_memory(registry).unwrap()
    }

    #[test]
    #[cfg_attr(miri, ignore = "many entities")]
    fn unloading_gives_memory_back_without_a_pause() {
        let mut world = World::new();
        for cell in 0..3000 {
            world.spawn_batch_in(cell, (0..100).map(|_| ([1u64; 8],))).unwrap();
        }
        let mut archive = archive();
        for cell in (0..3000).filter(|cell| cell % 40 >= 4) {
            archive.unload(&mut world, [cell]).unwrap();
        }
        let before = world.memory().total();
        world.update();
        assert!(before - world.memory().total() < 3 << 20, "one update frees two slabs at most");
        assert_settles(&mut world);
    }

    /// The groups that a selection has to walk, with their versions.
    fn listed(world: &World) -> usize {
        world.versions().1.keys().filter(|key| key.0 == "all groups" && key.1.is_some()).count()
    }

    #[test]
    fn unloaded_members_are_set_aside_and_come_back() {
        const TREES: u32 = 1000;
        let mut world = World::new();
        for n in 0..4000 {
            let tree = world.spawn_in(n % 40, ());
            world.add_to_group(tree, TREES).unwrap();
        }
        let mut archive = archive();
        (0..40).for_each(|cell| _ = archive.unload(&mut world, [cell]).unwrap());
        assert_eq!((listed(&world), world.groups().count()), (1, 0));
        // Each takes a bounded share of the 4,000 runs.
        (0..3).for_each(|_| world.update());
        assert_eq!(listed(&world), 0);

        assert_eq!(world.release_unloaded([0]), 100);
        archive.save(&world, "slot").unwrap();
        for mut world in [archive.load("slot").unwrap(), world] {
            assert_eq!(listed(&world), 0);
            archive.reload(&mut world, 1..20).unwrap();
            let back = (0..4000).filter(|n| (1..20).contains(&(n % 40))).map(|n| eid(n + 1));
            assert!(world.members(TREES).eq(back) && world.groups().eq((1..20).chain([TREES])));
            assert_eq!((world.release_unloaded([TREES]), world.unloaded_len()), (2000, 0));
            world.check_invariants();
        }
    }
}

#[test]
fn a_large_group_is_searched_or_decoded_with_the_same_result() {
    let mut world = World::new();
    for n in 0..60_000u32 {
        let eid = world.spawn_in(n % 3, (n,));
        if n % 500 == 0 {
            world.add_to_group(eid, 9).unwrap();
            world.insert(eid, (Red,)).unwrap();
        }
    }
    world.add_to_group(eid(2), 8).unwrap();
    let few = |rest| (0..60_000).step_by(500).filter(move |n| n % 3 == rest);
    let all = || world.query::<&u32>();
    for mut query in [
        all().in_groups([1]).in_groups([9]),
        all().in_groups([9]).in_groups([1]),
        all().in_groups([1]).with::<Red>(),
        all().not_in_groups([0]).in_groups([1, 2]).not_in_groups([2]).with::<Red>(),
    ] {
        // Enough passes to use the searches up.
        (0..40).for_each(|_| assert!(query.iter().copied().eq(few(1))));
    }
    let mut mixed = all().in_groups([0, 8]);
    assert!((1..=60_000).all(|n| mixed.get(eid(n)).is_some() == (n % 3 == 1 || n == 2)));
    assert_eq!((all().in_groups([0, 8]).count(), holders::<Red>(&world).len()), (20_001, 120));
}
