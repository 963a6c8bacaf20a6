//! Saves and checksums of worlds with clusters.

use ecs_query::{Definition, Registry, SaveError, World};

use super::bad_files::forge;
use super::{bytes, clustered_sample, registry};
use crate::probe::{Blue, Red, eid};

/// The eids of some spawns in each block of the sample, and outside them.
fn next_eids(world: &mut World) -> Vec<u64> {
    let mut round = |n: u32| {
        [world.spawn((Red,)), world.spawn_in(n % 5, (n,)), world.spawn((n,)), world.spawn(())]
    };
    (0..200).flat_map(|n| round(n).map(|eid| eid.get())).collect()
}

#[test]
fn a_loaded_world_has_the_bytes_the_checksum_and_the_next_eids_of_the_saved_one() {
    let mut world = clustered_sample();
    for round in 0..4 {
        let file = bytes(&world);
        let mut loaded = World::load(&file[..], &registry()).unwrap();
        loaded.check_invariants();
        world.compact();
        assert!(bytes(&loaded) == file && bytes(&world) == file);
        assert_eq!(loaded.checksum(&registry()).unwrap(), world.checksum(&registry()).unwrap());
        // As a game's set-up code would.
        loaded.cluster::<Red>();
        loaded.cluster_in_groups::<u32>();
        let spawned = next_eids(&mut world);
        assert_eq!(next_eids(&mut loaded), spawned);
        spawned.into_iter().step_by(3).for_each(|number| world.despawn(eid(number)).unwrap());
        world.despawn_groups([round]);
    }
}

#[test]
fn only_the_snapshot_of_a_world_with_clusters_has_format_3() {
    let mut world = World::new();
    assert_eq!(bytes(&world)[8], 2);
    world.cluster_in_groups::<u32>();
    assert_eq!(bytes(&world)[8], 3);
}

#[test]
fn a_failed_unload_leaves_the_block_of_its_group_open() {
    let mut world = World::new();
    world.cluster_in_groups::<u32>();
    world.spawn_in(1, (0u32,));
    assert!(super::unload(&mut world, Registry::new()).is_err());
    assert_eq!(world.spawn_in(1, (0u32,)), eid(2));
}

#[test]
fn the_checksum_tells_apart_worlds_that_would_give_other_eids() {
    let setups: [fn(&mut World); 7] = [
        |_| {},
        |world| world.cluster::<u32>(),
        |world| world.cluster_in_groups::<u32>(),
        |world| world.cluster::<Red>(),
        |world| world.cluster::<Blue>(),
        |world| _ = (world.cluster::<Red>(), world.cluster::<u32>()),
        |world| _ = (world.cluster::<u32>(), world.cluster::<Red>()),
    ];
    let declared = setups.map(|setup| {
        let mut world = World::new();
        setup(&mut world);
        world.checksum(&registry()).unwrap()
    });
    let filled = [(1, 1), (1, 2), (2, 1)].map(|(group, count)| {
        let mut world = World::new();
        world.cluster_in_groups::<u32>();
        for _ in 0..count {
            let brief = world.spawn_in(group, (0u32,));
            world.despawn(brief).unwrap();
        }
        world.checksum(&registry()).unwrap()
    });
    for sums in [&declared[..], &filled] {
        for (at, sum) in sums.iter().enumerate() {
            sums[..at]
                .iter()
                .for_each(|other| assert_eq!(sum.differences(other), ["ecs_query::Clusters"]));
        }
    }
}

#[test]
fn a_clustered_type_that_is_not_saved_keeps_its_block_and_its_precedence() {
    let mut registry = registry();
    registry.not_saved::<Blue>();
    let (mut world, mut file, mut again) = (World::new(), Vec::new(), Vec::new());
    world.cluster::<Blue>();
    world.cluster::<u32>();
    assert_eq!([world.spawn((Blue, 0u32)), world.spawn((1u32,))], [eid(1), eid(1025)]);
    world.save(&mut file, &registry).unwrap();

    let mut loaded = World::load(&file[..], &registry).unwrap();
    assert!(!loaded.has::<Blue>(eid(1)));
    assert_eq!(loaded.checksum(&registry).unwrap(), world.checksum(&registry).unwrap());
    loaded.cluster::<Blue>();
    loaded.save(&mut again, &registry).unwrap();
    assert_eq!(again, file);
    assert_eq!(loaded.spawn((2u32, Blue)), eid(2));
}

#[test]
fn a_clustered_type_that_a_later_version_saves_is_written_under_its_saved_name() {
    let (mut world, mut later) = (World::new(), registry());
    later.tag::<Blue>("blue");
    world.cluster::<Blue>();
    let mut loaded = World::load(&bytes(&world)[..], &later).unwrap();
    loaded.cluster::<Blue>();
    assert_eq!(loaded.checksum(&later).unwrap(), world.checksum(&later).unwrap());
}

#[test]
fn a_cluster_follows_its_saved_name_to_another_rust_type() {
    let (mut world, mut renamed) = (World::new(), Registry::new());
    world.cluster::<Red>();
    world.spawn((Red,));
    renamed.tag::<Blue>("red");
    let mut loaded = World::load(&bytes(&world)[..], &renamed).unwrap();
    assert_eq!([loaded.spawn((Red,)), loaded.spawn((Blue,))], [eid(1025), eid(2)]);
}

#[test]
fn a_world_loads_without_the_mod_whose_type_it_clusters() {
    let (mut world, mut modded, mut file) = (World::new(), registry(), Vec::new());
    let lit = modded.define("lit", Definition::tag()).unwrap();
    let spawn_lit = |world: &mut World| world.spawn(lit.value_from_bytes(&[]).unwrap());
    world.cluster_dyn(lit);
    spawn_lit(&mut world);
    world.save(&mut file, &modded).unwrap();

    let plain = World::load(&file[..], registry().skip("lit")).unwrap();
    let mut again = World::load(&bytes(&plain)[..], &modded).unwrap();
    assert_eq!([spawn_lit(&mut again), again.spawn(())], [eid(2), eid(1025)]);
}

#[test]
fn a_file_with_clusters_that_is_cut_or_has_a_bit_flipped_is_refused() {
    let whole = bytes(&clustered_sample());
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 1 << (at % 8);
        assert!(World::load(&whole[..at], &registry()).is_err());
        assert!(World::load(&flipped[..], &registry()).is_err());
    }
}

/// Declares `red`, and then `number` in groups.
const DECLARED: &[u8] = b"\x02\x00\x03red\x01\x06number";
/// The entities 1 and 9, and the next eid 17.
const ENTITIES: (u8, &[u8]) = (1, &[17, 0, 7]);
/// Group 4 has the eids from 1 to 8, of which 7 are left.
const BLOCK: &[u8] = &[1, 5, 1, 8, 7];

fn load(records: &[(u8, &[u8])]) -> Result<World, SaveError> {
    World::load(&forge(3, records)[..], &registry())
}

#[test]
fn sets_count_along_the_entities_and_pass_over_reserved_eids() {
    let (number, values) = (b"\x06number\x01\x00\x01\x0a\x00\x02", [2, 10, 90]);
    let mut world =
        load(&[(8, &[DECLARED, BLOCK].concat()), ENTITIES, (3, number), (4, &values)]).unwrap();
    assert_eq!(world.spawn_in(4, (20u32,)), eid(2));
    assert!(world.query::<&u32>().iter().eq(&[10, 20, 90]));
    assert_eq!(load(&[ENTITIES]).unwrap().spawn((Red,)), eid(17));
}

#[test]
fn impossible_blocks_are_refused() {
    let wrapping = [&[1, 5][..], &[0xff; 9], &[1, 8, 7]].concat();
    let lies: [(&str, &[u8]); 12] = [
        ("cut short", &[1, 5, 1, 8]),
        ("of no cluster", &[2, 5, 1, 8, 7]),
        ("in a group that its cluster does not go by", &[0, 5, 1, 8, 7]),
        ("in a group past the last", &[1, 0x81, 0x80, 0x80, 0x80, 0x10, 1, 8, 7]),
        ("with the eid 0", &[1, 5, 0, 8, 6]),
        ("without eids", &[1, 5, 1, 0, 0]),
        ("never used", &[1, 5, 2, 7, 7]),
        ("over an entity", &[1, 5, 1, 9, 8]),
        ("around an entity", &[1, 5, 1, 16, 15]),
        ("past the counter", &[1, 5, 10, 8, 7]),
        ("twice for one group", &[1, 5, 1, 8, 7, 1, 5, 0, 8, 7]),
        ("past the last eid", &wrapping),
    ];
    for (what, blocks) in lies {
        let outcome = load(&[(8, &[DECLARED, blocks].concat()), ENTITIES]);
        assert!(matches!(outcome, Err(SaveError::Damaged(_))), "a block {what}: {outcome:?}");
    }
    let oversized = [DECLARED, &[0, 0, 1, 0x81, 8, 0]].concat();
    assert!(matches!(load(&[(8, &oversized), (1, &[0xff, 0x7f])]), Err(SaveError::Damaged(_))));
}

#[test]
fn a_record_of_clusters_that_is_malformed_misplaced_or_contradicted_is_refused() {
    let sound = (8, &[DECLARED, BLOCK].concat()[..]);
    let lies: [&[(u8, &[u8])]; 11] = [
        &[(8, &[]), ENTITIES],
        &[(8, &[0]), ENTITIES],
        &[(8, b"\x01\x04\x03red"), ENTITIES],
        &[(8, b"\x01\x00\x01\xff"), ENTITIES],
        &[(8, b"\xff\xff\xff\xff\x0f\x00\x03red"), ENTITIES],
        &[sound],
        &[ENTITIES, sound],
        &[sound, sound, ENTITIES],
        &[sound, ENTITIES, (6, &[4, 1])],
        &[sound, ENTITIES, (2, &[2, 1, 9])],
        &[sound, ENTITIES, (3, b"\x03red\x01\x00\x01\x01\x00\x03"), (4, &[3])],
    ];
    for records in lies {
        assert!(matches!(load(records), Err(SaveError::Damaged(_))), "{records:?}");
    }
    let older = World::load(&forge(2, &[sound, ENTITIES])[..], &registry());
    assert!(matches!(older, Err(SaveError::Damaged(_))));
}

/// A block for each of so many groups, with 1,023 eids left, and no entities.
fn load_large_blocks(count: u32) -> Result<World, SaveError> {
    let block =
        |group: u32| postcard::to_allocvec(&(1u8, group + 1, 1u8, 1024u16, 1023u16)).unwrap();
    let blocks: Vec<u8> = (0..count).flat_map(block).collect();
    load(&[(8, &[DECLARED, &blocks].concat()), (1, &[0xff, 0xff, 0xff, 0x7f])])
}

#[test]
#[cfg_attr(miri, ignore = "millions of eids")]
fn a_file_cannot_reserve_more_than_its_world_would() {
    let mut world = load_large_blocks(100).unwrap();
    world.check_invariants();
    assert_eq!(world.spawn_in(99, (0u32,)), eid(99 * 1025 + 2));
    assert!(world.spawn_in(0, (0u32,)) > eid(100 * 1025));
    assert!(matches!(load_large_blocks(17_000), Err(SaveError::Damaged(_))));
}
