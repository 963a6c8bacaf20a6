//! Components, entities and levels in serde formats.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use ecs_query::{
    Definition, DynError, DynType, Eid, EntityNames, Registry, Relation, Scalar, Status, Text,
    World,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::probe::{Red, eid};

struct ChildOf;
impl Relation for ChildOf {}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Plan {
    #[serde(alias = "todo")]
    steps: Vec<Step>,
    #[serde(default)]
    grudges: BTreeMap<Eid, u8>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Step {
    Wait,
    Visit { whom: Eid },
}

/// Serde reads it from a buffer.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Order {
    Guard { whom: Eid },
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.saved::<Plan>("plan", 1).saved::<u32>("gold", 1).tag::<Red>("red").not_saved::<char>();
    registry.saved_self_describing::<Order>("order", 1).saved_self_describing::<Value>("json", 1);
    registry.saved_relation::<ChildOf>("child_of").named::<f64>("unsaved");
    registry
        .define("lock", Definition::record([("key", Scalar::Eid), ("open", Scalar::Bool)]))
        .unwrap();
    registry.define("seed", Definition::bytes(2)).unwrap();
    registry.define("motto", Definition::opaque::<String>().saved()).unwrap();
    registry
}

fn sample() -> Value {
    json!([
        {"name": "hero", "groups": [1, 9], "components": {
            "child_of": "#3",
            "plan": {"steps": ["Wait", {"Visit": {"whom": "дверь"}}], "grudges": {"#gone": 2, "hero": 1}},
            "red": true,
        }},
        {"name": "дверь", "components": {"lock": {"key": "hero", "open": true}, "seed": [1, 2]}},
        {"name": "#3", "groups": [1], "components": {"gold": 5, "motto": "On"}},
        {"components": {"lock": {"key": null, "open": false}}},
    ])
}

/// Spawns a level, from text so that errors have their line.
fn spawn(world: &mut World, names: &mut EntityNames, level: &str) -> Result<Vec<Eid>, String> {
    let read = registry().text(names).read_level(&mut serde_json::Deserializer::from_str(level));
    let level = read.map_err(|error| error.to_string())?;
    world.spawn_level(level, names).map(Vec::from_iter).map_err(|error| error.to_string())
}

fn written(world: &World, names: &EntityNames) -> Value {
    let eids: Vec<_> = world.query::<Eid>().iter().collect();
    serde_json::to_value(registry().text(names).level(world, eids).unwrap()).unwrap()
}

#[test]
fn a_level_links_by_name_in_any_order_and_comes_back_equal_in_any_format() {
    let (mut world, mut names, registry) =
        (World::with_first_eid(eid(100)), EntityNames::new(), registry());
    let eids = spawn(&mut world, &mut names, &sample().to_string()).unwrap();
    let plan = world.get::<Plan>(eid(100)).unwrap();
    assert_eq!(plan.steps[1], Step::Visit { whom: eid(101) });
    assert!(plan.grudges.keys().map(|&eid| world.status(eid)).eq([Status::Live, Status::Gone]));
    assert_eq!(world.target::<ChildOf>(eid(100)), Some(eid(102)));
    assert!(names.iter().eq([("hero", eid(100)), ("дверь", eid(101))]));
    assert_eq!(written(&world, &names), sample());

    let (text, none) = (registry.text(&names), EntityNames::new());
    let level = text.level(&world, eids.iter().rev().chain(&eids).copied()).unwrap();
    let (binary, relaxed) =
        (postcard::to_allocvec(&level).unwrap(), json5::to_string(&level).unwrap());
    for level in [
        registry.text(&none).read_level(&mut postcard::Deserializer::from_bytes(&binary)).unwrap(),
        registry.text(&none).read_level(&mut json5::Deserializer::from_str(&relaxed)).unwrap(),
    ] {
        let (mut copy, mut names) = (World::new(), EntityNames::new());
        copy.spawn_level(level, &mut names).unwrap();
        assert_eq!(written(&copy, &names), sample());
        copy.check_invariants();
    }
    assert_eq!(serde_json::to_value(&plan.steps[1]).unwrap(), json!({"Visit": {"whom": 101}}));
}

#[test]
fn a_mistake_says_where_and_changes_nothing() {
    let (mut world, mut names) = (World::new(), EntityNames::new());
    spawn(&mut world, &mut names, &sample().to_string()).unwrap();
    let before = (written(&world, &names), names.clone());
    for (entity, message) in [
        (
            r#"{"components": {"glod": 1}}"#,
            "there is no type `glod` (did you mean `gold`?), in entity 2 at line 2",
        ),
        (r#"{"components": {"unsaved": 1}}"#, "`unsaved` has no text"),
        (
            r#"{"components": {"gold": 1, "gold": 2}}"#,
            "`gold` is given twice, in entity 2 at line 2",
        ),
        (
            r#"{"name": "b", "components": {"lock": {"opne": true}}}"#,
            "no field `opne` (did you mean `open`?), in `lock` of entity 2 (`b`) at line 2 column 44",
        ),
        (r#"{"components": {"lock": {}}}"#, "missing field `open`"),
        (
            r#"{"components": {"plan": {"todo": [{"Visit": {"who": "a"}}]}}}"#,
            "no field `who` (did you mean `whom`?), in `plan.todo[0]` of entity 2 at line 2 column 50",
        ),
        (r#"{"components": {"plan": {"steps": [], "extra": 1}}}"#, "there is no field `extra`"),
        (r#"{"components": {"seed": [1]}}"#, "expected 2 raw bytes"),
        (r#"{"components": {"child_of": 1}}"#, "expected the name of an entity"),
        (
            r#"{"components": {"order": {"kind": "Guard", "whom": "heor"}}}"#,
            "no entity is named `heor` (did you mean `hero`?), in `order` of entity 2",
        ),
        (r##"{"components": {"child_of": "#1"}}"##, "no entity is named `#1`"),
        (
            r##"{"components": {"child_of": "#gone"}}"##,
            "cannot lead to the dead, in `child_of` of entity 2",
        ),
        (r#"{"name": "a"}"#, "the name `a` is already that of entity 1, in entity 2 at line 2"),
        (r#"{"name": "hero"}"#, "the name `hero` is already that of the world's entity #1"),
        (
            r#"{"name": "b", "components": {"child_of": "c"}}, {"name": "c", "components": {"child_of": "b"}}"#,
            "its own ancestor, and the relation does not allow loops, in `child_of` of entity 2 (`b`)",
        ),
        (r#"{"groups": ["x"]}"#, "in `groups` of entity 2"),
        (r#"{"components": {"seed": [1, 2, 3]}}"#, "more than 2 items"),
        (r#"{"grops": [1]}"#, "(did you mean `groups`?)"),
    ] {
        let error = spawn(
            &mut world,
            &mut names,
            &format!("[{{\"name\": \"a\", \"groups\": [4]}},\n{entity}]"),
        )
        .unwrap_err();
        assert!(error.contains(message), "{error}");
        assert_eq!((written(&world, &names), names.clone()), before);
    }
    assert_eq!(world.spawn(()), eid(5));
}

#[test]
fn a_level_that_no_longer_fits_its_world_is_refused_whole() {
    let (registry, mut names) = (registry(), EntityNames::new());
    let [first, second, third] =
        [(); 3].map(|()| registry.text(&names).read_level(sample()).unwrap());
    let mut world = World::with_first_eid(eid(u64::MAX - 6));
    world.spawn_level(first, &mut names).unwrap();
    assert!(matches!(world.spawn_level(second, &mut names), Err(DynError::Refused { .. })));
    names.retain(|_| false);
    assert_eq!(world.spawn_level(third, &mut names), Err(ecs_query::Error::OutOfEids.into()));
    assert_eq!((world.len(), names.iter().len()), (4, 0));
}

#[test]
fn input_past_a_limit_is_refused_before_it_is_read_to_the_end() {
    let (registry, names) = (registry(), EntityNames::new());
    let (text, json) = (registry.text(&names), DynType::of::<Value>());
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let read = |depth| {
        text.read_component(json, &mut json5::Deserializer::from_str(&nested(depth))).map(drop)
    };
    assert!(
        read(128).is_ok() && read(1 << 20).unwrap_err().to_string().contains("limit of 128 levels")
    );

    let endless = std::iter::repeat_with(|| json!({"components": {"gold": 1}}));
    let small = text.clone().with_limits(1000, 8);
    let error = small.read_level(serde::de::value::SeqDeserializer::new(endless)).unwrap_err();
    assert!(error.to_string().contains("limit of 1000 values"));
    assert!(small.read_component(json, json!("a".repeat(16_000))).is_err());
    let float = |text: &Text<'_>, number| {
        text.read::<f32, _>(serde::de::value::F64Deserializer::<serde::de::value::Error>::new(
            number,
        ))
        .is_ok()
    };
    assert_eq!([1e38, 1e39, f64::NAN].map(|number| float(&text, number)), [true, false, true]);
    assert!(!float(&text.clone().finite(), f64::NAN));
    // It claims 2^62 entities, and has none.
    assert!(
        text.read_level(&mut postcard::Deserializer::from_bytes(
            b"\x80\x80\x80\x80\x80\x80\x80\x80\x40"
        ))
        .is_err()
    );
}

#[test]
fn a_key_of_a_map_that_is_given_twice_is_refused() {
    type Maps = BTreeMap<u8, BTreeMap<String, u8>>;
    let (registry, names) = (registry(), EntityNames::new());
    let read = |text| {
        let mut input = serde_json::Deserializer::from_str(text);
        registry.text(&names).read::<Maps, _>(&mut input).map_err(|error| error.to_string())
    };
    assert_eq!(read(r#"{"1": {"a": 1, "b": 2}, "2": {"a": 3}}"#).unwrap().len(), 2);
    for text in [r#"{"1": {"a": 1, "b": 2, "\u0061": 3}}"#, r#"{"1": {}, "1": {}}"#] {
        assert!(read(text).unwrap_err().contains("the key is given twice"));
    }
}

#[test]
fn a_chain_of_any_depth_is_read_without_recursion() {
    let link = |n: u32| json!({"name": format!("#{n}"), "components": {"child_of": format!("#{}", n + 1)}});
    let level: Value = (0..50_000).map(link).chain([json!({"name": "#50000"})]).collect();
    let (mut world, mut names) = (World::new(), EntityNames::new());
    world.spawn_level(registry().text(&names).read_level(level).unwrap(), &mut names).unwrap();
    assert_eq!(world.ancestors::<ChildOf>(eid(1)).count(), 50_000);
}

#[test]
fn one_component_or_entity_is_written_read_and_applied() {
    let (mut world, mut names, registry) = (World::new(), EntityNames::new(), registry());
    spawn(&mut world, &mut names, &sample().to_string()).unwrap();
    let (text, of) = (registry.text(&names), |name| registry.type_named(name).unwrap());
    for (name, value) in [
        ("child_of", json!("дверь")),
        ("order", json!({"kind": "Guard", "whom": "#4"})),
        ("seed", json!([9, 8])),
    ] {
        world.apply_edit(eid(1), text.read_component(of(name), value.clone()).unwrap()).unwrap();
        assert_eq!(
            serde_json::to_value(text.component(&world, eid(1), of(name)).unwrap()).unwrap(),
            value
        );
    }
    assert_eq!(*world.get::<Order>(eid(1)).unwrap(), Order::Guard { whom: eid(4) });
    world.apply_edit(eid(1), text.read_component(of("red"), json!(false)).unwrap()).unwrap();
    assert!(!world.has::<Red>(eid(1)) && text.component(&world, eid(1), of("red")).is_err());
    assert!(
        world
            .apply_edit(eid(2), text.read_component(of("child_of"), json!("hero")).unwrap())
            .is_err()
    );
    assert!(text.read_component(of("child_of"), json!("hero")).unwrap().into_value().is_none());

    let mut entity = serde_json::to_value(text.entity(&world, eid(1)).unwrap()).unwrap();
    entity["name"] = json!("twin");
    let level = text.read_entity(entity.clone()).unwrap();
    let twin = world.spawn_level(level, &mut names).unwrap().next().unwrap();
    assert_eq!(
        serde_json::to_value(registry.text(&names).entity(&world, twin).unwrap()).unwrap(),
        entity
    );
    world.check_invariants();
}

#[test]
fn writing_refuses_what_it_would_lose_and_leaves_out_what_follows_from_the_rest() {
    let (mut world, mut names, registry) = (World::new(), EntityNames::new(), registry());
    world.track::<u32>();
    world.group_by(|&gold: &u32| gold);
    let [a, b] = [world.spawn_in(1, (50u32, 'x')), world.spawn((1.5f64,))];
    world.relate::<ChildOf>(a, b).unwrap();
    let write = |names: &EntityNames, eid| {
        registry.text(names).level(&world, [eid]).map(|level| serde_json::to_value(level).unwrap())
    };
    assert!(
        write(&names, a)
            .unwrap_err()
            .to_string()
            .contains("entity 2, which is not in the level and has no name")
    );
    assert!(write(&names, b).unwrap_err().to_string().contains("`unsaved` has no text"));
    assert_eq!(write(&names, eid(9)), Err(ecs_query::Error::NoEntity(eid(9)).into()));
    names.insert("cave", b).unwrap();
    assert_eq!(
        write(&names, a),
        Ok(json!([{"groups": [1], "components": {"child_of": "cave", "gold": 50}}]))
    );
    assert!(names.insert("cave", a).is_err() && names.insert("#1", a).is_err());
}

#[test]
fn hooks_see_the_whole_level() {
    let (mut world, seen) = (World::new(), Arc::new(Mutex::new(None)));
    let log = seen.clone();
    world.on_add(move |eid, _: &mut Plan, _, context| {
        let parent = context.world.target::<ChildOf>(eid).unwrap();
        *log.lock().unwrap() =
            Some((*context.world.get::<u32>(parent).unwrap(), context.world.count_members(1)));
    });
    spawn(&mut world, &mut EntityNames::new(), &sample().to_string()).unwrap();
    assert_eq!(*seen.lock().unwrap(), Some((5, 2)));
}

#[test]
fn a_value_with_links_is_what_its_own_reader_makes_of_the_input() {
    fn doubled<'de, D: serde::Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
        u8::deserialize(input).map(|half| half * 2)
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Aim {
        Follow { who: Eid },
        Label { who: String },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Turret {
        #[serde(deserialize_with = "doubled")]
        arc: u8,
        #[serde(skip_serializing)]
        wave: (Option<u8>, Step, char),
        aims: [Aim; 2],
    }
    let mut registry = Registry::new();
    registry.saved_self_describing::<Turret>("turret", 1);
    let turret =
        json!({"arc": 3, "wave": [7, "Wait", "é"], "aims": [{"who": "the king"}, {"who": "b"}]});
    let level = json!([{"components": {"turret": turret}}, {"name": "b"}]);
    for is_expected in [false, true] {
        let (mut world, mut names) = (World::with_first_eid(eid(9)), EntityNames::new());
        let text = registry.text(&names);
        let text = if is_expected { text.expecting(["b"]) } else { text };
        world.spawn_level(text.read_level(level.clone()).unwrap(), &mut names).unwrap();
        let aims = [Aim::Label { who: "the king".into() }, Aim::Follow { who: eid(10) }];
        assert_eq!(
            *world.get::<Turret>(eid(9)).unwrap(),
            Turret { arc: 6, wave: (Some(7), Step::Wait, 'é'), aims }
        );
    }
}

#[test]
fn the_dead_stay_apart_and_the_doomed_are_not_written_so() {
    let (mut world, names) = (World::new(), EntityNames::new());
    let [a, b] = [(); 2].map(|()| world.spawn(()));
    let orc = world
        .spawn((Plan { steps: vec![], grudges: [(a, 1), (b, 2)].into() }, ecs_query::Despawning));
    [a, b].into_iter().for_each(|eid| world.despawn(eid).unwrap());
    let level = written(&world, &names);
    assert_eq!(
        level,
        json!([{"components": {"plan": {"steps": [], "grudges": {"#gone2": 1, "#gone": 2}}}}])
    );

    world.despawn(orc).unwrap();
    let copy = spawn(&mut world, &mut EntityNames::new(), &level.to_string()).unwrap()[0];
    assert!(world.get::<Plan>(copy).unwrap().grudges.values().eq(&[1, 2]));
    assert_eq!(written(&world, &names), level);
}
