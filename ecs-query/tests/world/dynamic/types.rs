//! Defining types, and their values in a world.

use std::mem::offset_of;
use std::sync::{Arc, Mutex};

use ecs_query::{
    Access, Bundle, Changed, Commands, Definition, Despawning, DynError, DynType, DynValue,
};
use ecs_query::{Eid, Error, Link, Pattern, Registry, Relation, Scalar, TypeKind, World};

use super::{modded, vector};
use crate::probe::{Probe, Red, Wide, alive, eid, holders, probe, wide, with_fuse};

#[test]
fn a_record_is_laid_out_as_c_would() {
    #[repr(C)]
    struct Mirror(u8, f64, bool, i16, Option<Eid>, u32);
    let scalars = ["u8", "f64", "bool", "i16", "eid", "u32"];
    let record = Definition::record(scalars.map(|name| (name, name.parse().unwrap())));
    let of = Registry::new().define("mirror", record).unwrap();
    let offsets = [
        0,
        offset_of!(Mirror, 1),
        offset_of!(Mirror, 2),
        offset_of!(Mirror, 3),
        offset_of!(Mirror, 4),
        offset_of!(Mirror, 5),
    ];
    assert!(of.fields().iter().map(|field| field.offset()).eq(offsets));
    assert_eq!((of.size(), of.kind()), (size_of::<Mirror>(), TypeKind::Record));

    let value = of.value_from_bytes(&vec![0xff; of.size()]).unwrap();
    assert_eq!((value.get("bool"), value.get("i16")), (Ok(&true), Ok(&-1i16)));
    assert_eq!((value.bytes().unwrap()[1], value.bytes().unwrap()[offsets[2]]), (0, 1));
    let mut world = World::new();
    world.spawn_batch((0..2000).map(|_| value.copied().unwrap())).unwrap();
    assert!(
        std::ptr::from_ref(world.get_dyn(eid(1999), of).unwrap().get::<f64>("f64").unwrap())
            .is_aligned()
    );
}

#[test]
fn a_name_is_defined_again_only_with_the_same_fields() {
    let (mut registry, [position, ..]) = modded();
    assert_eq!(registry.define("position", vector()), Ok(position));
    assert_eq!(Registry::new().define("position", vector()), Ok(position));
    let swapped = || Definition::record([("y", Scalar::F32), ("x", Scalar::F32)]);
    assert_ne!(Registry::new().define("position", swapped()), Ok(position));
    assert_eq!(
        registry.define("position", swapped()).unwrap_err().to_string(),
        "the name `position` cannot be given: it is already a record of {x: f32, y: f32}"
    );
    assert!(registry.define("number", Definition::opaque::<u32>()).is_err());
    assert_eq!(registry.type_named("position"), Ok(position));
}

#[test]
fn a_wrong_definition_is_refused_with_its_cause() {
    let mut registry = Registry::new();
    let endless = (0u64..).map(|n| (n.to_string(), Scalar::U8));
    for (name, definition, cause) in [
        ("", Definition::tag(), "1 to 255 bytes"),
        (&"n".repeat(256), Definition::tag(), "1 to 255 bytes"),
        ("ecs_query::Mine", Definition::tag(), "the library's"),
        ("a", Definition::bytes(0), "from 1 to 65536"),
        ("a", Definition::bytes(usize::MAX), "from 1 to 65536"),
        ("a", Definition::record(endless), "from 1 to 1024 fields"),
        ("a", Definition::record([("x", Scalar::U8); 0]), "from 1 to 1024 fields"),
        ("a", Definition::record([("x", Scalar::U8); 2]), "two fields `x`"),
        ("a", Definition::record([("x|y", Scalar::U8)]), "field `x|y`"),
    ] {
        let message = registry.define(name, definition).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(registry.types().count(), 0);
}

#[test]
fn thousands_of_types_keep_their_values_apart() {
    let (mut registry, mut world) = (Registry::new(), World::new());
    let define =
        |n| registry.define(&format!("many {n}"), Definition::record([("n", Scalar::U32)]));
    let types: Vec<_> = (0..3000).map(define).map(Result::unwrap).collect();
    let all = world.spawn((7u32,));
    for (n, of) in (0u32..).zip(&types) {
        world.insert(all, of.value(n).unwrap()).unwrap();
        world.spawn((n,).and(of.value(n + 1).unwrap()));
    }
    let copy = world.try_clone(registry.cloned::<u32>()).unwrap();
    for (n, &of) in (0u32..).zip(&types) {
        assert_eq!(copy.get_dyn(all, of).unwrap().downcast(), Some(&n));
        assert_eq!(copy.query::<&u32>().with_dyn(of).iter().copied().collect::<Vec<_>>(), [7, n]);
    }
    assert_eq!(copy.names_of(all, &registry).unwrap().len(), 3000);
}

#[test]
fn a_value_is_never_taken_for_another_type() {
    let (mut registry, [position, _, frozen]) = modded();
    let title = registry.define("title", Definition::opaque::<String>()).unwrap();
    let mut value = position.value([1f32, 2.0]).unwrap();
    assert_eq!(value.get::<f32>("y"), Ok(&2.0));
    assert!(value.get::<u32>("x").is_err() && value.get::<[f32; 2]>("y").is_err());
    assert!(value.downcast::<f32>().is_none() && value.downcast::<[u8; 8]>().is_none());
    assert!(
        matches!(value.get::<f32>("X"), Err(DynError::UnknownField { near: Some(near), .. }) if near == "x")
    );
    assert!(value.to_mut().set_bytes(&[0; 7]).is_err() && value.into_inner::<f64>().is_err());
    assert!(
        title.zeroed().is_err()
            && title.value_from_bytes(&[0; 24]).is_err()
            && title.value("a").is_err()
    );
    assert!(title.value(String::new()).unwrap().bytes().is_none() && frozen.value(Red).is_err());
    assert!(DynType::of::<u32>().zeroed().is_err() && DynType::of::<Red>().zeroed().is_err());
    assert_eq!(DynType::of_tag::<Red>().zeroed().unwrap().into_inner::<Red>().unwrap(), Red);

    let mut world = World::new();
    let twice = position.zeroed().unwrap().and(position.zeroed().unwrap());
    assert_eq!(world.try_spawn(twice), Err(Error::DuplicateComponent("position")));
    assert_eq!(
        world.try_spawn((1u32,).and(DynValue::of(2u32))),
        Err(Error::DuplicateComponent("u32"))
    );
    for of in [position, DynType::of::<Red>()] {
        assert_eq!(world.tag_groups_dyn(of, [1]), Err(Error::NotATag(of.name())));
    }
}

#[test]
fn opaque_values_are_aligned_and_dropped_once_by_every_route() {
    let (mut registry, mut world) = (Registry::new(), World::new());
    let big = registry.define("big", Definition::opaque::<Wide>().cloned()).unwrap();
    let empty = registry.define("empty", Definition::opaque::<Probe>().cloned()).unwrap();
    let both = |n| big.value(wide(n)).unwrap().and(empty.value(probe()).unwrap());
    world.spawn_batch((1..=100).map(both)).unwrap();
    assert_eq!((alive(), holders::<Wide>(&world).len()), (200, 0));

    assert_eq!(with_fuse(1, || world.insert(eid(1), both(7))), None);
    let taken = world.take_dyn(eid(1), big).unwrap();
    assert!(std::ptr::from_ref(taken.downcast::<Wide>().unwrap()).is_aligned());
    assert_eq!((taken.downcast::<Wide>().unwrap().0, alive()), (7, 200));
    assert_eq!(with_fuse(1, || drop(taken)), None);
    assert_eq!(with_fuse(2, || world.clone_entity(eid(2), &registry)), None);
    assert!(world.insert(eid(999), both(0)).is_err() && world.remove_dyn(eid(2), empty));
    assert_eq!(with_fuse(3, || world.remove_all_dyn(big)), None);
    let mut commands = Commands::new();
    commands.remove_dyn(eid(3), empty);
    commands.remove_dyn(eid(999), empty);
    assert_eq!((commands.apply(&mut world).skipped().len(), alive()), (1, 98));
    commands.spawn(both(0));
    world.check_invariants();
    drop((world, commands));
    assert_eq!(alive(), 0);
}

#[test]
fn hooks_of_both_kinds_see_a_rust_type_however_it_is_inserted() {
    let (mut world, of, log) =
        (World::new(), DynType::of::<String>(), Arc::new(Mutex::new(Vec::new())));
    let (typed, untyped) = (log.clone(), log.clone());
    world.on_replace(move |_, old: &mut String, new, _| {
        typed.lock().unwrap().push(format!("{old}{new}"))
    });
    world.on_replace_dyn(of, move |_, old, new, _| {
        let [old, new] =
            [&**old, &**new].map(|own| own.downcast::<String>().unwrap().to_uppercase());
        untyped.lock().unwrap().push(old + &new);
    });
    let eid = world.spawn((String::from("a"),));
    world.insert(eid, DynValue::of(String::from("b"))).unwrap();
    world.insert(eid, (String::from("c"),)).unwrap();
    world.remove_hooks_dyn(of);
    world.insert(eid, (String::from("d"),)).unwrap();
    assert_eq!(*log.lock().unwrap(), ["ab", "AB", "bc", "BC"]);
}

#[test]
fn a_record_is_tracked_grouped_and_rolled_back_with_its_marks() {
    let ((registry, [position, _, frozen]), mut world) = (modded(), World::new());
    world.track_dyn(position);
    world.track::<u32>();
    world.group_by_dyn(position, |at| *at.get::<f32>("x").unwrap() as u32);
    let [a, b] =
        [1f32, 2.0].map(|x| world.spawn((0u32, Despawning).and(position.value([x, 0.0]).unwrap())));
    assert_eq!(world.names_of(a, &registry).unwrap(), ["number", "position"]);
    assert_eq!(world.types_of(a).unwrap(), [position, DynType::of::<u32>()]);
    assert_eq!(
        (DynType::of::<u32>().changed(), frozen.changed()),
        (Some(DynType::of::<Changed<u32>>()), None)
    );
    world.remove_all::<Despawning>();
    world.clear_changes_dyn(position);
    let checkpoint = world.checkpoint(&registry).unwrap();

    world.get_dyn_mut(b, position).unwrap().set("x", 5f32).unwrap();
    world.update();
    let changed = registry.pattern("Changed<position> Added<position>:absent").unwrap();
    assert_eq!((world.query_dyn(&changed).eids(), world.groups_of(b).unwrap()), (vec![b], vec![5]));
    world.rollback(&checkpoint, &registry).unwrap();
    assert_eq!((world.query_dyn(&changed).count(), world.groups_of(b).unwrap()), (0, vec![2]));
    assert_eq!(format!("{:?}", world.get_dyn(b, position).unwrap()), "position { x: 2.0, y: 0.0 }");
    world.stop_grouping_dyn(position);
    world.check_invariants();
}

#[test]
fn a_link_is_read_and_related_at_run_time_but_never_written_or_owned() {
    struct ChildOf;
    impl Relation for ChildOf {}
    let (mut world, relation, unknown) =
        (World::new(), DynType::of_relation::<ChildOf>(), DynType::of::<Link<ChildOf>>());
    let [a, b, c] = [(); 3].map(|()| world.spawn(()));
    world.on_add_dyn(relation, move |_, link, _, _| *link.downcast_mut().unwrap() = a);
    assert_eq!([b, c].map(|target| world.relate_dyn(relation, a, target)), [Ok(None), Ok(Some(b))]);
    assert!(matches!(world.relate_dyn(relation, c, a), Err(Error::Loop { .. })));
    assert_eq!(world.relate_dyn(unknown, b, c), Err(Error::NotARelation(unknown.name())));
    assert_eq!(world.get_dyn(a, relation).unwrap().downcast(), Some(&c));
    assert!(world.sources::<ChildOf>(c).eq([a]) && relation.value(b).is_err());
    assert!(Pattern::new([(relation, Access::Write)]).is_err());
    let sly = Pattern::new([(unknown, Access::MaybeWrite)]).unwrap();
    assert!(matches!(world.try_query_dyn(&sly), Err(Error::ReadOnly(_))));
    assert!(matches!(world.take_dyn(a, unknown), Err(Error::ReadOnly(_))));
    assert!(world.remove_dyn(a, relation) && world.sources::<ChildOf>(c).next().is_none());
    world.check_invariants();
}

#[test]
fn an_import_relinks_eid_fields_and_linked_opaque_values() {
    let (mut registry, mut prefab) = (Registry::new(), World::new());
    let aim = registry
        .define("aim", Definition::record([("near", Scalar::Eid), ("far", Scalar::Eid)]))
        .unwrap();
    let crew = Definition::opaque::<Vec<Eid>>()
        .cloned()
        .linked(|all, _| all.clear())
        .linked(|all, map| all.retain_mut(|eid| map.rewrite(eid)));
    let crew = registry.define("crew", crew).unwrap();
    let (near, far) = (prefab.spawn(()), eid(50));
    prefab.spawn(
        aim.value([Some(near), Some(far)]).unwrap().and(crew.value(vec![far, near]).unwrap()),
    );

    let mut world = World::with_first_eid(eid(50));
    world.stamp(&prefab, &registry).unwrap();
    assert_eq!(world.get_dyn(eid(51), aim).unwrap().downcast(), Some(&[Some(eid(50)), None]));
    assert_eq!(world.get_dyn(eid(51), crew).unwrap().downcast(), Some(&vec![eid(50)]));
}

#[test]
fn a_shared_world_can_be_asked_about_any_number_of_types() {
    let (mut registry, mut world) = (Registry::new(), World::new());
    let eid = world.spawn(());
    let tags: Vec<_> = (0..25_000)
        .map(|n| registry.define(&format!("asked {n}"), Definition::tag()).unwrap())
        .collect();
    let everybody = Pattern::new([]).unwrap();
    let ask = |world: &World| {
        tags.iter().for_each(|&tag| world.query_dyn(&everybody).set_tag(tag).unwrap())
    };
    ask(&World::new());
    ask(&world);
    assert!(tags.iter().all(|&tag| world.has_dyn(eid, tag)));
    world.update();
    assert_eq!(world.types_of(eid).unwrap().len(), tags.len());
}

#[test]
#[cfg(debug_assertions)]
#[should_panic = "a `DynType` is no value of its type"]
fn a_handle_is_not_taken_for_a_value() {
    World::new().spawn((modded().1[2],));
}
