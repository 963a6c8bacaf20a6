use ecs_query::{Eid, SaveError, World};

use super::{FullDisk, bytes, registry};
use crate::probe::{Red, eid, holders};

/// Entity `n` links to the next, and is in the groups `n % 3` and, if it is even, 10.
fn chain(count: u32) -> World {
    let mut world = World::new();
    for n in 1..=count {
        let eid = world.spawn_in(n % 3, (n, eid(u64::from(n) + 1), Red));
        if n % 2 == 0 {
            world.add_to_group(eid, 10).unwrap();
        }
    }
    world
}

fn unload(world: &mut World, group: u32) -> Vec<u8> {
    let mut file = Vec::new();
    world.unload_groups([group], &mut file, &registry()).unwrap();
    file
}

#[test]
fn overlapping_groups_return_intact_after_compaction_and_a_save() {
    let [mut world, mut resident] = [chain(9000), chain(9000)];
    let files = [1, 10].map(|group| unload(&mut world, group));
    assert_eq!((world.len(), world.unloaded_len(), world.count_members(10)), (3000, 6000, 0));
    for world in [&mut world, &mut resident] {
        (3..6000).step_by(6).for_each(|n| world.despawn(eid(n)).unwrap());
        world.spawn_in(1, (0u32,));
        world.shrink_to_fit();
    }
    let mut world = World::load(&bytes(&world)[..], &registry()).unwrap();
    assert_eq!(files.map(|file| world.reload(&file[..], &registry()).unwrap()), [3000, 3000]);
    assert!(bytes(&world) == bytes(&resident));
}

#[test]
fn only_the_awaited_file_is_taken() {
    let mut world = chain(6);
    let old = unload(&mut world, 1);
    world.reload(&old[..], &registry()).unwrap();
    let refusal = |world: &mut World| {
        let before = bytes(world);
        let error = world.reload(&old[..], &registry()).unwrap_err();
        assert_eq!(bytes(world), before);
        error
    };
    assert!(matches!(refusal(&mut world), SaveError::NotUnloaded(Eid::MIN)));
    assert!(matches!(refusal(&mut World::new()), SaveError::NotUnloaded(Eid::MIN)));
    *world.get_mut::<u32>(eid(4)).unwrap() = 0;
    let new = unload(&mut world, 1);
    assert!(matches!(refusal(&mut world), SaveError::Outdated(Eid::MIN)));
    assert_eq!(world.reload(&new[..], &registry()).unwrap(), 2);
}

#[test]
fn nothing_is_freed_unless_all_is_written_and_flushed() {
    let (mut world, size) = (chain(6), unload(&mut chain(6), 1).len());
    let before = bytes(&world);
    for room in 0..=size {
        assert!(matches!(
            world.unload_groups([1], FullDisk(room), &registry()),
            Err(SaveError::Io(_))
        ));
    }
    assert_eq!(bytes(&world), before);
}

#[test]
fn unloaded_entities_are_out_of_reach_until_released_or_reloaded() {
    let mut world = chain(6);
    let file = unload(&mut world, 1);
    world.tag_groups::<Red>([1]);
    assert_eq!((world.despawn_groups([1]), world.despawn(eid(1)).is_err()), (0, true));
    assert_eq!(world.release_unloaded([10]), 1);
    assert_eq!(world.reload(&file[..], &registry()).unwrap(), 1);
    assert!(world.members(1).eq([eid(1)]) && holders::<Red>(&world) == [1]);
}

#[test]
#[cfg_attr(miri, ignore = "files")]
fn the_only_copy_of_a_group_is_never_overwritten() {
    let (folder, mut world) = (tempfile::tempdir().unwrap(), chain(6));
    let path = folder.path().join("cell");
    assert!(world.unload_groups_to_path([1], path.join("no folder"), &registry()).is_err());
    for _ in 0..2 {
        assert_eq!(world.unload_groups_to_path([1], &path, &registry()).unwrap(), 2);
        let again = world.unload_groups_to_path([1], &path, &registry());
        assert!(matches!(again, Err(SaveError::StillNeeded(_))));
        assert_eq!(world.reload_from_path(&path, &registry()).unwrap(), 2);
    }
}
