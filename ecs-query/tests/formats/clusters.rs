//! Snapshots of worlds with clusters.

use std::hash::Hasher;

use ecs_query::{Changed, Eid, World};

use crate::probe::{Red, eid, holders};
use crate::sample::{bytes, clustered_sample, records, registry};

const WORLD_V3: &[u8] = include_bytes!("../fixtures/world-v3.ecs");

#[test]
fn a_version_3_file_opens_whole_with_its_blocks() {
    let (mut world, salvage) =
        World::salvage_with_cells(WORLD_V3, [&[][..]; 0], &registry()).unwrap();
    world.check_invariants();
    assert!(world.query::<&u32>().iter().eq(&[0, 2, 3, 4, 5, 6, 7, 18, 9, 10]));
    assert_eq!((holders::<Red>(&world), holders::<Changed<u32>>(&world)), (vec![1024], vec![1008]));
    assert!(world.members(u32::MAX).map(Eid::get).eq([2049]));
    assert_eq!(salvage.lost, [eid(2057)], "no fixture has the cell of group 2");

    let in_groups = [0, u32::MAX, 2].map(|group| world.spawn_in(group, (0u32,)));
    assert_eq!(in_groups, [1009, 2050, 3089].map(eid));
    let others = [world.spawn((0u32, Red)), world.spawn((0u32,)), world.spawn(())];
    assert_eq!(others, [1025, 2066, 3097].map(eid));
}

#[test]
fn version_3_is_what_is_written_for_a_world_with_clusters() {
    let file = bytes(&clustered_sample());
    assert_eq!((&file[..20], records(&file)), (&WORLD_V3[..20], records(WORLD_V3)));
}

/// The world of the example in `docs/formats.md`.
fn example() -> World {
    let mut world = World::new();
    world.cluster::<Red>();
    world.cluster_in_groups::<u32>();
    world.spawn_in(4, (0u32,));
    world.spawn(());
    world.spawn((Red,));
    world
}

#[test]
fn the_record_of_clusters_is_that_of_the_specification() {
    let payload = b"\x02\x00\x03red\x01\x06number\x01\x05\x01\x08\x07\x00\x00\x01\x80\x08\xff\x07";
    let record = [&[8, payload.len() as u8, 0, 0, 0][..], payload].concat();
    assert!(bytes(&example())[20..].starts_with(&record));
}

#[test]
fn the_checksum_of_clusters_is_that_of_the_specification() {
    let numbers = |all: &[u64]| all.iter().flat_map(|n| n.to_le_bytes()).collect::<Vec<_>>();
    let mut expected = twox_hash::XxHash64::with_seed(0);
    expected.write(&[&numbers(&[2, 0, 3])[..], b"red", &numbers(&[1, 6]), b"number"].concat());
    expected.write(&numbers(&[1, 5, 9, 8, 7, 0, 0, 1034, 1024, 1023]));
    let sum = example().checksum(&registry()).unwrap();
    assert!(sum.parts().any(|part| part == ("ecs_query::Clusters", expected.finish())));
}
