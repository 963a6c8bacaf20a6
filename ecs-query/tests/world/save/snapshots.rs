use ecs_query::{Eid, Registry, SaveError, World};
use serde::{Deserialize, Serialize};

use super::sample::{UNLOADED_V1, WORLD_V1};
use super::{FullDisk, Item, bytes, registry};
use crate::probe::{Red, eid, explode, holders, numbered, with_fuse};

#[test]
fn equal_worlds_give_equal_bytes_whatever_their_history() {
    let build = |is_compacted: bool| {
        let mut world = World::new();
        if is_compacted {
            world.remove_all::<Red>();
            world.remove_all::<Eid>();
        }
        for n in 0..30_000u32 {
            let eid = world.spawn_in(n / 700, (n,));
            world.insert(eid, (eid, Red)).unwrap();
            if n % 3 == 0 || n / 700 == 4 {
                world.despawn(eid).unwrap();
            }
        }
        if is_compacted {
            world.shrink_to_fit();
        }
        world
    };
    let (mut reordered, mut other) = (Registry::new(), Vec::new());
    reordered.tag::<Red>("red").saved::<Eid>("link", 1).saved::<u32>("number", 1);
    build(true).save(&mut other, &reordered).unwrap();
    assert!(bytes(&build(false)) == other);
}

#[test]
fn a_loaded_world_goes_on_as_the_saved_one_does() {
    let mut world = numbered(3);
    world.spawn_batch([(eid(1),), (eid(2),), (eid(3),)]).unwrap();
    [2, 6].into_iter().for_each(|n| world.despawn(eid(n)).unwrap());
    let mut loaded = World::load(&bytes(&world)[..], &registry()).unwrap();
    for world in [&mut world, &mut loaded] {
        assert_eq!(world.spawn_batch([(9u32,); 3]).unwrap().next(), Some(eid(7)));
        assert!(world.query::<&Eid>().iter().map(|&link| world.contains(link)).eq([true, false]));
    }
    assert_eq!(bytes(&world), bytes(&loaded));
}

#[test]
fn an_unregistered_type_is_named_before_anything_is_written() {
    let (mut world, mut out) = (numbered(1), Vec::new());
    let odd = world.spawn(('c',));
    assert!(matches!(world.save(&mut out, &registry()), Err(SaveError::Unregistered("char"))));
    world.insert_resource(1u8);
    let outcome = world.save(&mut out, registry().not_saved::<char>());
    assert!(matches!(outcome, Err(SaveError::Unregistered("u8"))) && out.is_empty());
    world.save(&mut out, registry().not_saved::<char>().not_saved::<u8>()).unwrap();
    assert_eq!(World::load(&out[..], &registry()).unwrap().component_names(odd), Ok(vec![]));
}

#[test]
fn an_unknown_type_is_named_unless_it_is_skipped() {
    let fewer = || {
        let mut registry = Registry::new();
        registry.saved::<Eid>("link", 1).tag::<Red>("red").saved::<char>("new since", 1);
        registry
    };
    let error = World::load(WORLD_V1, fewer().skip("number")).unwrap_err();
    assert!(matches!(error, SaveError::UnknownType(name) if name == "bag"));
    for registry in [fewer().skip("number").skip("bag"), fewer().skip_unknown()] {
        let world = World::load_with_cells(WORLD_V1, [UNLOADED_V1], registry).unwrap();
        assert_eq!(holders::<Red>(&world), [1001, 1006]);
    }
}

#[test]
fn old_versions_are_migrated_or_refused() {
    let mut registry = Registry::new();
    registry.skip_unknown().saved::<usize>("bag", 4).saved::<bool>("red", 2);
    let error = World::load(WORLD_V1, registry.migrated(1, |()| true)).unwrap_err();
    assert!(matches!(error, SaveError::NoMigration { found: 3, current: 4, .. }), "{error}");
    registry.migrated(3, |bag: Vec<Item>| bag.len());
    let world = World::load_with_cells(WORLD_V1, [UNLOADED_V1], &registry).unwrap();
    assert_eq!(
        (*world.resource::<usize>(), world.query::<(&usize, &bool)>().single()),
        (2, Ok((&2, &true)))
    );

    let error =
        World::load(WORLD_V1, Registry::new().skip_unknown().saved::<u8>("link", 1)).unwrap_err();
    assert!(matches!(error, SaveError::Value { name, .. } if name == "link"));
}

#[test]
#[should_panic(expected = "the name \"red\" is registered twice")]
fn a_name_belongs_to_one_type() {
    registry().saved::<char>("red", 1);
}

#[test]
#[cfg_attr(miri, ignore = "files")]
fn a_save_that_fails_or_panics_leaves_the_old_file_whole() {
    #[derive(Deserialize)]
    struct Faulty(bool);
    impl Serialize for Faulty {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            if self.0 { explode() } else { Err(serde::ser::Error::custom("no")) }
        }
    }
    let (folder, mut world, mut registry) =
        (tempfile::tempdir().unwrap(), numbered(50_000), registry());
    let path = folder.path().join("world");
    registry.saved::<Faulty>("zz", 1);
    world.save_to_path(&path, &registry).unwrap();
    assert!(matches!(world.save(FullDisk(70_000), &registry), Err(SaveError::Io(_))));

    let faulty = world.spawn((Faulty(false),));
    assert!(matches!(world.save_to_path(&path, &registry), Err(SaveError::Value { .. })));
    world.insert(faulty, (Faulty(true),)).unwrap();
    assert!(with_fuse(0, || world.save_to_path(&path, &registry)).is_none());
    assert_eq!(world.query::<&mut Faulty>().count(), 1);
    assert_eq!(World::load_from_path(&path, &registry).unwrap().len(), 50_000);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);

    let missing = World::load_from_path(folder.path().join("absent"), &registry).unwrap_err();
    assert!(missing.to_string().contains("absent"));
    std::fs::write(&path, [WORLD_V1, &[0]].concat()).unwrap();
    assert!(matches!(World::load_from_path(&path, &registry), Err(SaveError::Damaged(_))));
}
