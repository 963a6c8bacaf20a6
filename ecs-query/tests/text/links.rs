//! Names and links mean the entities that they were meant for.

use ecs_query::{Eid, EntityNames, Origin, Registry, Relation, World};
use serde_json::{Value, json};

use crate::eid;

struct ChildOf;
impl Relation for ChildOf {}

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.saved::<Eid>("post", 1).cloned::<Eid>().saved::<u8>("torch", 1).cloned::<u8>();
    registry.saved_relation::<ChildOf>("child_of");
    registry
}

fn open(world: &mut World, names: &mut EntityNames, level: Value) -> Vec<Eid> {
    world.spawn_level(registry().text(names).read_level(level).unwrap(), names).unwrap().collect()
}

/// The name that an entity is written with.
fn written_name(world: &World, names: &EntityNames, eid: Eid) -> Option<String> {
    let entity = serde_json::to_value(registry().text(names).entity(world, eid).unwrap()).unwrap();
    entity["name"].as_str().map(str::to_owned)
}

#[test]
fn levels_that_link_to_each_other_open_together_and_keep_their_own_labels() {
    let level = |name, other| json!([{"name": name, "components": {"post": other, "child_of": "#1"}}, {"name": "#1"}]);
    let (mut world, registry, mut names) = (World::new(), registry(), EntityNames::new());
    let mut levels = registry.text(&names).levels();
    assert_eq!(levels.read(level("gate", "stairs")).unwrap(), 0..2);
    assert!(
        levels.read(level("gate", "gate")).unwrap_err().to_string().contains("an earlier level")
    );
    assert_eq!(levels.read(level("stairs", "gate")).unwrap(), 2..4);
    world.spawn_level(levels.finish().unwrap(), &mut names).unwrap();
    let links =
        |from| (world.get::<Eid>(eid(from)).unwrap().get(), world.target::<ChildOf>(eid(from)));
    assert_eq!([links(1), links(3)], [(3, Some(eid(2))), (1, Some(eid(4)))]);
    assert!(names.iter().eq([("gate", eid(1)), ("stairs", eid(3))]));
}

#[test]
fn mistake_across_levels_names_its_level() {
    let (registry, names) = (registry(), EntityNames::new());
    let child = |name, parent| json!([{"name": name, "components": {"child_of": parent}}]);
    for (parent, words) in
        [("a", "its own ancestor"), ("c", "in `child_of` of entity 1 (`b`) of level 2")]
    {
        let mut levels = registry.text(&names).levels();
        levels.read(child("a", "b")).and_then(|_| levels.read(child("b", parent))).unwrap();
        let error = levels.finish().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn link_to_an_eid_that_nobody_has_had_is_refused() {
    let (mut world, registry, mut names) = (World::new(), registry(), EntityNames::new());
    world.cluster::<u8>();
    let [orc, dead] = [world.spawn((1u8,)), world.spawn(())];
    world.despawn(dead).unwrap();
    // A cluster has reserved the first.
    for (target, is_known) in [(eid(2), false), (eid(9999), false), (dead, true), (orc, true)] {
        let (text, link) = (registry.text(&names), json!(format!("#{target}")));
        let edit = text.read_component(registry.type_named("post").unwrap(), link.clone()).unwrap();
        let level = text.read_entity(json!({"components": {"post": link}})).unwrap();
        let refusal = (!is_known).then_some(ecs_query::Error::NoEntity(target));
        assert_eq!(world.apply_edit(orc, edit).err(), refusal);
        assert_eq!(world.spawn_level(level, &mut names).is_ok(), is_known);
    }
}

/// Takes note of a state, and gives a way to come back to it.
type Mark = fn(&mut World) -> Box<dyn Fn(&mut World)>;

const WAYS_BACK: [Mark; 2] = [
    |world| {
        let checkpoint = world.checkpoint(&registry()).unwrap();
        Box::new(move |world| world.rollback(&checkpoint, &registry()).unwrap())
    },
    |world| {
        let clone = world.try_clone(&registry()).unwrap();
        Box::new(move |world| world.restore(&clone, &registry()).unwrap())
    },
];

#[test]
fn name_does_not_pass_to_a_stranger_after_an_undo_and_returns_with_a_redo() {
    for mark in WAYS_BACK {
        let (mut world, mut names) = (World::new(), EntityNames::new());
        let old = world.spawn(());
        let undo = mark(&mut world);
        let boss = open(&mut world, &mut names, json!([{"name": "boss"}]))[0];
        names.insert("old", old).unwrap();
        let redo = mark(&mut world);

        undo(&mut world);
        let coin = world.spawn(());
        assert_eq!(
            (coin, written_name(&world, &names, coin), names.get("boss")),
            (boss, None, None)
        );
        names.insert("coin", coin).unwrap();
        assert!(names.iter().eq([("old", old), ("coin", coin)]));

        redo(&mut world);
        assert!(names.iter().eq([("old", old), ("boss", boss)]));
        assert_eq!(written_name(&world, &names, boss).as_deref(), Some("boss"));
        undo(&mut world);
        assert_eq!(
            open(&mut world, &mut names, json!([{}, {"name": "boss"}]))[1],
            names.get("boss").unwrap()
        );
        assert_eq!(names.name_of(boss), None);
    }
}

#[test]
fn name_that_a_checkpoint_or_a_clone_has_outlasts_any_number_of_undos() {
    let (mut world, mut names, registry) = (World::new(), EntityNames::new(), registry());
    let start = world.checkpoint(&registry).unwrap();
    let mut spawn_after = |world: &mut World, others| {
        world.rollback(&start, &registry).unwrap();
        (0..others).for_each(|_| _ = world.spawn(()));
        open(world, &mut names, json!([{"name": "orc"}]));
    };
    spawn_after(&mut world, 1);
    let redo = world.checkpoint(&registry).unwrap();
    spawn_after(&mut world, 2);
    let clone = world.try_clone(&registry).unwrap();
    (0..100).for_each(|_| spawn_after(&mut world, 0));
    world.rollback(&redo, &registry).unwrap();
    assert_eq!(names.get("orc"), Some(eid(2)));
    world.restore(&clone, &registry).unwrap();
    assert_eq!(names.get("orc"), Some(eid(3)));
}

#[test]
fn name_does_not_pass_to_the_entity_that_a_clone_has_under_its_eid() {
    for is_inserted in [false, true] {
        let (mut world, mut names, registry) = (World::new(), EntityNames::new(), registry());
        let start = world.checkpoint(&registry).unwrap();
        open(&mut world, &mut names, json!([{"name": "orc"}]));
        let clone = world.try_clone(&registry).unwrap();
        world.rollback(&start, &registry).unwrap();
        match is_inserted {
            true => names.insert("elf", world.spawn(())).unwrap(),
            false => drop(open(&mut world, &mut names, json!([{"name": "elf"}]))),
        }
        world.restore(&clone, &registry).unwrap();
        assert_eq!([names.get("orc"), names.get("elf")], [Some(eid(1)), None]);
    }
}

#[test]
fn name_that_was_inserted_does_not_pass_to_a_stranger_in_a_cluster() {
    for mark in WAYS_BACK {
        let (mut world, mut names) = (World::new(), EntityNames::new());
        world.cluster::<u8>();
        world.spawn((0u8,));
        let undo = mark(&mut world);
        let boss = world.spawn((1u8,));
        names.insert("boss", boss).unwrap();
        undo(&mut world);
        assert_eq!((world.spawn((2u8,)), written_name(&world, &names, boss)), (boss, None));
    }
}

#[test]
fn link_that_was_read_before_an_undo_is_refused() {
    for mark in WAYS_BACK {
        let (mut world, registry, mut names) = (World::new(), registry(), EntityNames::new());
        let undo = mark(&mut world);
        open(&mut world, &mut names, json!([{"name": "boss"}]));
        let text = registry.text(&names);
        let level = text.read_level(json!([{"components": {"post": "boss"}}])).unwrap();
        let edit = text.read_component(registry.type_named("post").unwrap(), json!("#1")).unwrap();
        undo(&mut world);
        let coin = world.spawn(());
        assert!(
            world
                .spawn_level(level, &mut names)
                .unwrap_err()
                .to_string()
                .contains("`boss`, or has undone it")
        );
        assert!(world.apply_edit(coin, edit).is_err());
    }
}

#[test]
fn names_hold_in_clones_and_saves_and_not_for_strangers_in_other_worlds() {
    let (mut world, registry, mut names, mut save) =
        (World::new(), registry(), EntityNames::new(), Vec::new());
    let gate = open(&mut world, &mut names, json!([{"name": "gate"}]))[0];
    world.save(&mut save, &registry).unwrap();
    let clone = world.try_clone(&registry).unwrap();
    let boss = open(&mut world, &mut names, json!([{"name": "boss"}]))[0];

    let loaded = World::load(&save[..], &registry).unwrap();
    for (mut other, first) in [(clone, Some("gate")), (loaded, Some("gate")), (World::new(), None)]
    {
        other.spawn_batch([(), ()]).unwrap();
        assert_eq!(
            [gate, boss].map(|eid| written_name(&other, &names, eid)),
            [first.map(str::to_owned), None]
        );
    }
    world.clear();
    assert_eq!(names.get("boss"), Some(boss));
}

#[test]
fn level_does_not_repeat_what_a_hook_made() {
    let with_hook = || {
        let mut world = World::new();
        world.on_add(|torch, _: &mut u8, origin, context| {
            assert!(matches!(origin, Origin::Inserted | Origin::Loaded));
            if origin == Origin::Inserted {
                let flame = context.commands.spawn(());
                context.commands.relate::<ChildOf>(flame, torch);
            }
        });
        world
    };
    let (mut world, mut names) = (with_hook(), EntityNames::new());
    world.spawn((0u8,));
    let level =
        serde_json::to_value(registry().text(&names).level(&world, [eid(1), eid(2)]).unwrap())
            .unwrap();
    let mut copy = with_hook();
    open(&mut copy, &mut names, level);
    assert_eq!(copy.len(), 2);
}
