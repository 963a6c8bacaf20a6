use ecs_query::{Added, Changed, Commands, Eid, Mut, World};

use crate::probe::{eid, holders, numbered};

fn tracked() -> World {
    let mut world = numbered(2000);
    world.track::<u32>();
    world
}

#[test]
fn every_route_to_one_value_records_exactly_it() {
    let routes: [fn(&mut World); 8] = [
        |world| _ = world.get_mut::<u32>(eid(1)),
        |world| world.insert(eid(1), (0u32,)).unwrap(),
        |world| _ = world.query::<&mut u32>().get(eid(1)),
        |world| _ = world.query::<&mut u32>().get_disjoint([eid(1)]),
        |world| _ = world.query::<Option<&mut u32>>().first(),
        |world| _ = world.query::<(Eid, &mut u32)>().iter().next(),
        |world| world.query::<()>().for_each_with(|(), others| _ = others.get_mut::<u32>(eid(1))),
        |world| {
            let mut commands = Commands::new();
            commands.insert(eid(1), (0u32,));
            commands.apply(world);
        },
    ];
    for route in routes {
        let mut world = tracked();
        route(&mut world);
        assert_eq!(
            (holders::<Changed<u32>>(&world), holders::<Added<u32>>(&world)),
            (vec![1], vec![])
        );
    }
}

#[test]
fn a_loop_records_each_item_as_it_hands_it_out() {
    let world = tracked();
    for (seen, value) in (1..=1500).zip(&mut world.query::<&mut u32>()) {
        assert_eq!(*value, seen);
    }
    assert!(holders::<Changed<u32>>(&world).into_iter().eq(1..=1500));
}

#[test]
fn a_loop_finished_by_a_fold_records_exactly_its_matches() {
    for one_in in [1, 2, 20, 100] {
        let mut world = tracked();
        let matches: Vec<u32> = (one_in..=2000).step_by(one_in as usize).collect();
        matches.iter().for_each(|&n| world.insert(eid(n.into()), ([n; 16],)).unwrap());
        let recorded = || holders::<Changed<u32>>(&world).into_iter().map(|n| n as u32);
        let mut query = world.query::<(&mut u32, &[u32; 16])>();
        let (mut items, half) = (query.iter(), matches.len() * 2 / 3);
        for &n in &matches[..half] {
            assert_eq!(items.next().map(|(value, wide)| (*value, wide[15])), Some((n, n)));
        }
        assert!(recorded().eq(matches[..half].iter().copied()));
        let mut rest = Vec::new();
        items.for_each(|(value, _)| rest.push(*value));
        assert_eq!(rest, matches[half..]);
        assert!(recorded().eq(matches));
    }
}

#[test]
fn reading_and_failing_record_nothing() {
    let mut world = tracked();
    world.query::<&u32>().for_each(|_| {});
    assert_eq!(world.query::<&mut u32>().count(), 2000);
    assert!(world.query::<(&mut u32, &u8)>().get(eid(1)).is_none());
    world.query::<Mut<u32>>().for_each(|mut n| _ = n.set_if_different((*n).min(1999)));
    assert_eq!(holders::<Changed<u32>>(&world), [2000]);
    world.clear_changes::<u32>();
    world.spawn((1u8,));
    assert!(holders::<Changed<u32>>(&world).is_empty());
}

/// Gives what `observe` does in a tracked world that is full of holes, and once that is compacted.
fn with_and_without_holes<T>(observe: impl Fn(&World) -> T) -> [T; 2] {
    [false, true].map(|is_compact| {
        let mut world = World::new();
        world.spawn_batch((0..64_000).map(|_| ())).unwrap();
        for n in 1..=64_000 {
            if n % 32 == 0 { world.insert(eid(n), (0u32,)) } else { world.despawn(eid(n)) }
                .unwrap();
        }
        if is_compact {
            world.compact();
        }
        world.track::<u32>();
        observe(&world)
    })
}

#[test]
fn what_a_pass_sees_of_its_own_marks_does_not_depend_on_compaction() {
    type Pass = fn(&World, &mut dyn FnMut());
    let passes: [(Pass, usize); 6] = [
        (|w, look| w.query::<&mut u32>().for_each(|_| look()), 2000),
        (|w, look| w.query::<&mut u32>().for_each_with(|_, _| look()), 2000),
        (|w, look| w.query::<&mut u32>().for_each_run(|run| run.iter().for_each(|_| look())), 2000),
        (|w, look| w.query::<&mut u32>().iter().skip(70).for_each(|_| look()), 1930),
        (|w, look| w.query::<Option<&mut u32>>().for_each(|_| look()), 1901),
        (
            |w, look| {
                for _ in &mut w.query::<&mut u32>() {
                    look();
                }
            },
            1901,
        ),
    ];
    for (pass, expected) in passes {
        let seen = with_and_without_holes(|world| {
            let mut count = 0;
            pass(world, &mut || count += usize::from(world.has::<Changed<u32>>(eid(3200))));
            count
        });
        assert_eq!(seen, [expected; 2]);
    }
}

#[test]
fn the_marks_that_a_pass_sets_do_not_change_whom_it_visits() {
    let next = |me: Eid| eid(me.get() + 32);
    let visits = with_and_without_holes(|world| {
        let mut visits = [0; 3];
        world.query::<&mut u32>().first();
        let mut changed = world.query::<Eid>().with::<Changed<u32>>();
        changed.for_each_with(|me, others| {
            (1..1500).for_each(|far| _ = others.get_mut::<u32>(eid(me.get() + 32 * far)));
            visits[0] += 1;
        });
        let mut unchanged = world.query::<Eid>().without::<Changed<u32>>();
        unchanged.for_each_with(|me, others| {
            _ = others.get_mut::<u32>(next(me));
            visits[1] += 1;
        });
        world.query::<&mut u32>().without::<Changed<u32>>().for_each(|_| visits[2] += 1);
        visits
    });
    assert_eq!(visits, [[1, 500, 1]; 2]);
}
