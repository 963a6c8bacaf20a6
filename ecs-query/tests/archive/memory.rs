//! What streaming keeps in memory is bounded, and counted.

use ecs_query::{Archive, World};

use crate::{Place, all_numbers, cells, finish, registry};

#[test]
fn prefetches_of_cells_that_a_rollback_has_ended_are_freed() {
    let (place, registry) = (Place::new(), registry());
    let (mut archive, mut world) = (place.open(), cells(1, 1));
    let start = world.checkpoint(&registry).unwrap();
    for _ in 0..2000 {
        archive.unload(&mut world, [0]).unwrap();
        archive.prefetch(&world, [0]).unwrap();
        assert!((1..1 << 20).contains(&archive.memory()), "{}", archive.memory());
        world.rollback(&start, &registry).unwrap();
    }
    archive.flush().unwrap();
    assert_eq!(archive.memory(), 0);
}

#[test]
fn prefetches_of_many_small_groups_stop_at_a_bound() {
    let place = Place::new();
    let (mut archive, mut world) = (place.open(), cells(20_000, 1));
    archive.unload(&mut world, 0..20_000).unwrap();
    archive.flush().unwrap();
    // First ahead of the archive's thread, while sizes are guesses, and then in step with it.
    for waits in [false, true] {
        for group in 0..20_000 {
            while !archive.prefetch(&world, [group]).unwrap() && waits {
                finish(&mut archive);
            }
            assert!(archive.memory() < 40 << 20, "{}", archive.memory());
        }
    }
    assert!((1 << 20..40 << 20).contains(&archive.memory()), "{}", archive.memory());
    assert_eq!(all_numbers(&mut archive, world), Vec::from_iter(1..=20_000));
    assert_eq!(archive.memory(), 0);
}

#[test]
fn a_checkpoint_after_streaming_copies_little_of_the_ledger_and_counts_that() {
    let (place, registry) = (Place::new(), registry());
    let (mut archive, mut world) = (place.open(), World::new());
    (0..100_000).for_each(|n| _ = world.spawn_in(n % 1000, (1u64,)));
    archive.evict(&mut world, 0..1000).unwrap();
    world.spawn_in(5000, (1u64,));
    let mut steps = vec![world.checkpoint(&registry).unwrap()];
    let before = world.memory().checkpoints;
    for _ in 0..100 {
        archive.unload(&mut world, [5000]).unwrap();
        steps.push(world.checkpoint(&registry).unwrap());
        archive.reload(&mut world, [5000]).unwrap();
        steps.push(world.checkpoint(&registry).unwrap());
    }
    // The whole list of the ledger's leaves has 50 KB.
    let each = (world.memory().checkpoints - before) / 200;
    assert!((3000..10_000).contains(&each), "{each}");
}

#[test]
fn memory_counts_the_entities_whose_groups_the_next_reload_checks() {
    let total = |hooks_end_groups: bool| {
        let (mut archive, mut world) = (Archive::in_memory(registry()).unwrap(), World::new());
        world.group_by(|&n: &u64| (n < 2).then_some(n as u32));
        world.on_remove(move |_, n: &mut u64, _, _| *n += 2 * u64::from(hooks_end_groups));
        world.spawn_batch((0..2000u64).map(|n| (n % 2,))).unwrap();
        archive.unload(&mut world, [0]).unwrap();
        world.memory().total()
    };
    // Each of 1,000 runs of eids takes 16 bytes.
    assert!(total(true) >= total(false) + 15_000, "{} {}", total(true), total(false));
}

#[test]
fn memory_counts_the_list_of_chunks_that_a_rollback_has_rewritten() {
    let total = |rewrites: bool| {
        let (mut archive, mut world) = (Archive::in_memory(registry()).unwrap(), cells(1000, 1));
        let mut rules = registry();
        if rewrites {
            rules.not_rolled_back::<String>();
        }
        archive.unload(&mut world, 0..1000).unwrap();
        let start = world.checkpoint(&rules).unwrap();
        archive.reload(&mut world, 0..1000).unwrap();
        world.rollback(&start, &rules).unwrap();
        world.memory().total() - world.memory().checkpoints
    };
    // Each of 1,000 pairs of ids takes 16 bytes.
    assert!(total(true) >= total(false) + 15_000, "{} {}", total(true), total(false));
}
