//! Reading drops nothing, even where serde reads from a buffer of its own.

use std::collections::{BTreeMap, HashMap};

use ecs_query::{Component, Eid, EntityNames, World};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::formats::{Format, registry_of};
use crate::eid;

/// The `thing` of an entity that is followed by one named `gate`.
fn read<T: Component + Clone + Serialize + DeserializeOwned>(thing: Value) -> Result<T, String> {
    let (mut world, mut names) = (World::new(), EntityNames::new());
    let file = json!([{"components": {"thing": thing}}, {"name": "gate"}]);
    let level =
        registry_of::<T>().text(&names).read_level(file).map_err(|error| error.to_string())?;
    world.spawn_level(level, &mut names).unwrap();
    Ok(T::clone(&world.get::<T>(eid(1)).unwrap()))
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(outcome: Result<T, impl ToString>, words: &str) {
    let error = outcome.map_err(|error| error.to_string()).unwrap_err();
    assert!(error.contains(words), "{error}");
}

values! {
    #[derive(Default)]
    #[serde(default)]
    struct Gait { #[serde(alias = "pace")] speed: Option<f32>, #[serde(skip_serializing_if = "Vec::is_empty")] stops: Vec<u8> }
    #[serde(tag = "type")]
    enum Ai { Idle, Chase { speed: Option<f32> }, Patrol { legs: Vec<Gait> }, Guard { post: Eid }, Mine { bag: HashMap<Ore, u32> } }
    #[derive(Eq, Hash)]
    enum Ore { #[serde(alias = "Fe")] Iron, #[serde(alias = "Au")] Gold }
    struct Flat { id: u8, #[serde(flatten)] gait: Gait }
    #[serde(untagged)]
    enum Loose { Point { x: u8, y: u8 }, Depth { z: u8 } }
    #[serde(tag = "t", content = "c")]
    enum Adjacent { Chase { speed: Option<f32> } }
}

#[test]
fn misspelt_field_is_refused_within_tag_flatten_and_untagged() {
    let near = "there is no field `sped` (did you mean `speed`?), in `thing` of entity 1";
    assert_says(read::<Ai>(json!({"type": "Chase", "sped": 3})), near);
    assert_says(read::<Flat>(json!({"id": 1, "sped": 3})), near);
    assert_says(read::<Ai>(json!({"type": "Idle", "speed": null})), "no field `speed`");
    assert_says(
        read::<Ai>(json!({"type": "Guard", "post": "gate", "x": 1})),
        "no field `x`, in `thing` of entity 1",
    );
    assert_says(read::<Loose>(json!({"x": 1, "z": 2})), "no field `x`");
    for file in [r#"{"t": "Chase", "c": {"sped": 1}}"#, r#"{"c": {"sped": 1}, "t": "Chase"}"#] {
        let (registry, names) = (registry_of::<Adjacent>(), EntityNames::new());
        let file = format!(r#"[{{"components": {{"thing": {file}}}}}]"#);
        assert_says(
            Format::Json.read(&registry.text(&names), file.as_bytes()),
            "in `thing.c` of entity 1 at line 1",
        );
    }
}

#[test]
fn aliases_and_fields_that_are_not_written_are_still_read() {
    let gait = Gait { speed: Some(0.1), stops: vec![] };
    let legs = vec![gait.clone()];
    assert_eq!(
        read(json!({"type": "Patrol", "legs": [{"pace": 0.1, "stops": []}]})),
        Ok(Ai::Patrol { legs })
    );
    assert_eq!(read(json!({"id": 1, "pace": 0.1})), Ok(Flat { id: 1, gait }));
    let bag = HashMap::from([(Ore::Iron, 1), (Ore::Gold, 1)]);
    assert_eq!(read(json!({"type": "Mine", "bag": {"Fe": 1, "Au": 1}})), Ok(Ai::Mine { bag }));
}

#[test]
fn one_mistake_is_found_among_many_aliases() {
    let mut legs = vec![json!({"pace": 1}); 20_000];
    assert!(read::<Ai>(json!({"type": "Patrol", "legs": legs})).is_ok());
    legs[19_000] = json!({"paec": 1});
    assert_says(
        read::<Ai>(json!({"type": "Patrol", "legs": legs})),
        "`paec`, in `thing.legs[19000]`",
    );
}

#[test]
fn two_spellings_of_a_key_are_refused() {
    for bag in [json!({"Iron": 1, "Fe": 2}), json!({"Iron": 1, "Fe": 1, "Gold": 1})] {
        assert_says(
            read::<HashMap<Ore, u32>>(bag.clone()),
            "the key `Fe` is given twice, in two spellings, in `thing`",
        );
        assert_says(
            read::<Ai>(json!({"type": "Mine", "bag": bag})),
            "in two spellings, in `thing.bag`",
        );
    }
    let (registry, mut names) = (registry_of::<BTreeMap<Eid, u8>>(), EntityNames::new());
    names.insert("gate", eid(1)).unwrap();
    let (text, of) = (registry.text(&names), registry.type_named("thing").unwrap());
    assert_says(text.read_component(of, json!({"gate": 1, "#1": 2})), "in two spellings");
    assert!(text.read_component(of, json!({"gate": 1, "#2": 2})).is_ok());
}

#[test]
fn number_too_large_for_an_f32_is_refused_in_every_format() {
    let (registry, names) = (registry_of::<(f32, Ai)>(), EntityNames::new());
    for (plain, tagged, place) in
        [("1e50", "1.0", "`thing[0]`"), ("1.0", "-1e50", "`thing[1].speed`")]
    {
        let json = format!(
            r#"[{{"components": {{"thing": [{plain}, {{"type": "Chase", "speed": {tagged}}}]}}}}]"#
        );
        let ron = format!(
            r#"[(components: {{"thing": ({plain}, (type: "Chase", speed: Some({tagged})))}})]"#
        );
        let toml =
            format!("[[e]]\ncomponents.thing = [{plain}, {{ type = 'Chase', speed = {tagged} }}]");
        for (format, file) in [
            (Format::Json, &json),
            (Format::Json5, &json),
            (Format::Ron, &ron),
            (Format::Toml, &toml),
        ] {
            assert_says(format.read(&registry.text(&names), file.as_bytes()), place);
        }
    }
    assert_says(
        read::<Flat>(json!({"id": 1, "pace": 1e50})),
        "1e50 is too large for an `f32`, in `thing.pace`",
    );
    let ron = br#"[(components: {"thing": (inf, (type: "Chase", speed: Some(2f32)))})]"#;
    assert!(Format::Ron.read(&registry.text(&names), ron).is_ok());
}

#[test]
fn value_beside_a_level_refuses_a_misspelt_field_within_tag() {
    let (registry, names) = (registry_of::<u8>(), EntityNames::new());
    let text = registry.text(&names);
    assert_says(
        text.read::<Vec<Ai>, _>(json!([{"type": "Chase", "sped": 3}])),
        "no field `sped`, in `[0]`",
    );
    assert_eq!(text.read::<Flat, _>(json!({"id": 1, "pace": 2})).unwrap().gait.speed, Some(2.0));
}
