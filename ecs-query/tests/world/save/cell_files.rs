//! Snapshots that keep some entities in cell files, as release 0.1 wrote them.

use std::collections::BTreeSet;

use ecs_query::{Eid, Link, Registry, SaveError, Status, World};

use super::bad_files::forge_as;
use super::sample::records;
use crate::probe::{eid, holders, numbered};
use crate::relations::{ChildOf, Likes, link};

fn put(value: impl serde::Serialize) -> Vec<u8> {
    postcard::to_allocvec(&value).unwrap()
}

/// The Type and Values records of `snapshot`, for just the positions that `rename` gives new ones.
/// Each value must take as many bytes as the others of its type, unless all or none of them stay.
fn values_of(snapshot: &[u8], rename: impl Fn(u32) -> Option<u32>) -> Vec<(u8, Vec<u8>)> {
    let (all, mut kept) = (records(snapshot), Vec::new());
    for pair in all.windows(2).filter(|pair| (pair[0].0, pair[1].0) == (3, 4)) {
        let (_, mut set) = postcard::take_from_bytes::<(&str, u32, u8, &[u8])>(pair[0].1).unwrap();
        let (mut heading, mut positions) =
            (pair[0].1[..pair[0].1.len() - set.len()].to_vec(), vec![]);
        while let Ok(((gap, len), rest)) = postcard::take_from_bytes::<(u32, u32)>(set) {
            let start = positions.last().map_or(0, |last| last + 1) + gap;
            positions.extend(start..start + len);
            set = rest;
        }
        let (count, bytes) = postcard::take_from_bytes::<usize>(pair[1].1).unwrap();
        let (size, mut end, mut values) = (bytes.len() / count, 0, Vec::new());
        for (at, new) in
            positions.iter().enumerate().filter_map(|(at, &own)| Some((at, rename(own)?)))
        {
            heading.extend(put((new - std::mem::replace(&mut end, new + 1), 1u32)));
            values.push(&bytes[at * size..][..size]);
        }
        if !values.is_empty() {
            kept.extend([(3, heading), (4, [put(values.len()), values.concat()].concat())]);
        }
    }
    kept
}

/// A snapshot of a small world without marks or resources, and a cell file for each of `groups`, which do not
/// overlap.
pub(super) fn split(world: &World, groups: &[u32], registry: &Registry) -> (Vec<u8>, Vec<Vec<u8>>) {
    let (mut whole, all) = (Vec::new(), Vec::from_iter(world.query::<Eid>().iter()));
    world.save(&mut whole, registry).unwrap();
    let file = |contents, records: &[(u8, Vec<u8>)]| {
        forge_as((2, contents), &Vec::from_iter(records.iter().map(|own| (own.0, &own.1[..]))))
    };
    let (mut cells, mut away) = (Vec::new(), BTreeSet::new());
    for &group in groups {
        let members = Vec::from_iter(world.members(group));
        let eids = ecs_group::encode(&Vec::from_iter(members.iter().map(|own| own.get()))).unwrap();
        let mut cell = vec![(1, [put(u64::MAX), eids].concat())];
        cell.extend(values_of(&whole, |at| {
            Some(members.binary_search(&all[at as usize]).ok()? as u32)
        }));
        cells.push(file(2, &cell));
        let checksum = u32::from_le_bytes(*cells[cells.len() - 1].last_chunk().unwrap());
        away.extend(members.iter().map(|own| (all.binary_search(own).unwrap() as u32, checksum)));
    }
    let mut end = 0;
    let triple =
        |&(at, file): &(u32, u32)| put((at - std::mem::replace(&mut end, at + 1), 1u32, file));
    let of_kind = |kind| records(&whole).into_iter().filter(move |own| own.0 == kind);
    let mut snapshot = Vec::from_iter(of_kind(1).map(|own| (1, own.1.to_vec())));
    snapshot.push((2, away.iter().flat_map(triple).collect()));
    snapshot.extend(values_of(&whole, |at| away.iter().all(|own| own.0 != at).then_some(at)));
    snapshot.extend(of_kind(6).map(|own| (6, own.1.to_vec())));
    (file(1, &snapshot), cells)
}

/// Why a cell file was refused.
pub(super) fn cause(error: SaveError) -> SaveError {
    match error {
        SaveError::Cell { source, .. } => *source,
        other => panic!("{other:?} names no cell file"),
    }
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.saved::<u32>("number", 1).saved_relation::<ChildOf>("parent");
    registry.saved_relation::<Likes>("likes");
    registry
}

fn readers(cells: &[Vec<u8>]) -> impl Iterator<Item = &[u8]> {
    cells.iter().map(Vec::as_slice)
}

/// Its groups follow the tens of its numbers, and its links lead in and out of each.
fn village() -> World {
    let mut world = numbered(25);
    world.group_by(|&number: &u32| number / 10);
    world.add_to_group(eid(1), 77).unwrap();
    link::<ChildOf>(&mut world, [(25, 1), (2, 11), (12, 5), (3, 24)]);
    link::<Likes>(&mut world, [(13, 5)]);
    world
}

#[test]
fn a_game_opens_whole_whatever_the_order_of_its_cell_files() {
    let (world, registry) = (village(), registry());
    let (snapshot, cells) = split(&world, &[0, 1], &registry);
    for order in [[0, 1, 0], [1, 1, 0]] {
        let cells = order.map(|at| &cells[at][..]);
        let mut loaded = World::load_with_cells(&snapshot[..], cells, &registry).unwrap();
        loaded.check_invariants();
        assert_eq!(loaded.checksum(&registry).unwrap(), world.checksum(&registry).unwrap());
    }
    let refusal =
        World::load_with_cells(&snapshot[..], readers(&cells[..1]), &registry).unwrap_err();
    assert!(matches!(refusal, SaveError::MissingCells { first, count: 10 } if first == eid(10)));
}

#[test]
fn a_source_whose_target_died_while_it_was_in_a_file_dies_or_is_unlinked() {
    let (mut world, registry) = (village(), registry());
    let cells = split(&world, &[1], &registry).1;
    // The target dies, and the file of its sources stays as it is.
    world.unrelate::<ChildOf>(eid(12));
    world.despawn(eid(5)).unwrap();
    let snapshot = split(&world, &[1], &registry).0;
    let (world, salvage) =
        World::salvage_with_cells(&snapshot[..], readers(&cells), &registry).unwrap();
    assert_eq!((salvage.outdated.len(), world.status(eid(12))), (10, Status::Gone));
    assert_eq!((world.len(), holders::<Link<Likes>>(&world)), (23, vec![]));
}

#[test]
fn files_that_were_written_over_give_back_only_those_whom_the_snapshot_awaits() {
    let (mut world, registry) = (village(), registry());
    let (snapshot, first) = split(&world, &[0, 1], &registry);
    // One moves between the files, one walks into them, one is new, and one dies with its child.
    [(4, 12u32), (20, 3)].into_iter().for_each(|(n, to)| world.insert(eid(n), (to,)).unwrap());
    world.spawn((4u32,));
    world.despawn(eid(5)).unwrap();
    world.update();
    let mut cells = split(&world, &[0, 1], &registry).1;
    cells.insert(0, first[0][..40].to_vec());
    let refusal = World::load_with_cells(&snapshot[..], readers(&cells), &registry).unwrap_err();
    assert!(refusal.to_string().starts_with("cell file 0, counting from 0: the file is cut off"));

    let (mut world, salvage) =
        World::salvage_with_cells(&snapshot[..], readers(&cells), &registry).unwrap();
    world.check_invariants();
    assert!(salvage.outdated.into_iter().eq((1..20).filter(|n| ![5, 12].contains(n)).map(eid)));
    assert_eq!((salvage.lost, salvage.damaged), (vec![eid(5), eid(12)], vec![0]));
    assert!(world.members(0).map(Eid::get).eq([1, 2, 3, 6, 7, 8, 9]));
    assert!(world.is_in_group(eid(4), 1) && world.members(77).eq([eid(1)]));
    assert!(world.sources::<ChildOf>(eid(1)).eq([eid(25)]));
    assert_eq!((*world.get::<u32>(eid(20)).unwrap(), world.len()), (20, 23));

    // The right file wins over a later one, wherever it comes.
    cells.push(first[1].clone());
    let (world, salvage) =
        World::salvage_with_cells(&snapshot[..], readers(&cells), &registry).unwrap();
    assert_eq!((salvage.outdated.len(), world.count_members(1)), (8, 10));
}
