//! Versions rise only where something changed. The model test checks that they always do there.

use ecs_query::{Flag, Registry, World};

use crate::probe::{Red, eid, numbered};

/// What `change` raised the version of, as names with a page or group.
fn raised(world: &mut World, change: impl FnOnce(&mut World)) -> Vec<(&'static str, Option<u32>)> {
    let (epoch, before) = world.versions();
    change(world);
    let (same, after) = world.versions();
    assert_eq!(epoch, same);
    let short = |name: &'static str| name.rsplit("::").next().unwrap();
    let differs =
        after.iter().filter(|(key, now)| before.get(key).is_some_and(|then| then.0 != now.0));
    differs.map(|(&(name, part), _)| (short(name), part)).collect()
}

#[test]
fn a_change_raises_its_own_page_or_group_and_the_summary() {
    let mut world = numbered(5000);
    world.insert(eid(5000), (Red,)).unwrap();
    (1..=3).for_each(|n| _ = world.add_to_group(eid(n.into()), n));
    type Case = (fn(&mut World), &'static str, u32);
    let cases: [Case; 6] = [
        (|w| _ = w.remove::<u32>(eid(1500)), "u32", 1),
        (|w| w.insert(eid(1500), (0u32,)).unwrap(), "u32", 1),
        (|w| w.query::<Flag<Red>>().get(eid(2500)).unwrap().set(), "Red", 2),
        (|w| _ = w.remove::<Red>(eid(2500)), "Red", 2),
        (|w| w.despawn(eid(3500)).unwrap(), "live entities", 3),
        (|w| _ = w.add_to_group(eid(9), 2), "all groups", 2),
    ];
    for (change, name, part) in cases {
        assert_eq!(raised(&mut world, change), [(name, None), (name, Some(part))]);
    }
}

#[test]
fn reading_and_writing_values_raises_none() {
    let mut world = numbered(5000);
    world.spawn_in(1, (Red,));
    let quiet = |world: &mut World| {
        world.query::<&mut u32>().for_each(|n| *n += 1);
        world.insert(eid(1), (0u32,)).unwrap();
        world.insert(eid(5001), (Red,)).unwrap();
        assert_eq!(world.add_to_group(eid(5001), 1), Ok(false));
        assert_eq!((world.remove::<Red>(eid(1)), world.count_members(1)), (None, 1));
        world.update();
    };
    assert_eq!(raised(&mut world, quiet), []);
}

#[test]
fn another_world_and_a_restored_or_cleared_one_have_another_epoch() {
    let (mut world, registry) = (World::new(), Registry::new());
    let clone = world.try_clone(&registry).unwrap();
    let mut epochs = vec![world.versions().0, clone.versions().0];
    world.restore(&clone, &registry).unwrap();
    epochs.push(world.versions().0);
    world.clear();
    epochs.push(world.versions().0);
    assert_eq!(epochs.iter().collect::<std::collections::BTreeSet<_>>().len(), 4);
}
