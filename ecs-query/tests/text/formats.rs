//! What is written comes back equal in each format, or is refused.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::CString;
use std::fmt::Debug;

use ecs_query::{Component, Definition, Eid, EntityNames, Level, Registry, Scalar, Text, World};
use serde::de::{DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::eid;

#[derive(Clone, Copy, Debug)]
pub(super) enum Format {
    Json,
    Json5,
    Toml,
    Ron,
    Postcard,
}

use Format::*;

const ALL: [Format; 5] = [Json, Json5, Toml, Ron, Postcard];

/// A TOML file is a table, so its level is under a key.
struct UnderKey<'a>(&'a Text<'a>);

impl<'de> Visitor<'de> for UnderKey<'_> {
    type Value = Level;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a level under a key")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut file: A) -> Result<Level, A::Error> {
        file.next_key::<String>()?;
        file.next_value_seed(self.0)
    }
}

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

impl Format {
    fn write(self, text: &Text<'_>, world: &World) -> Outcome<Vec<u8>> {
        let level = text.level(world, Vec::from_iter(world.query::<Eid>().iter()))?;
        Ok(match self {
            Json => serde_json::to_vec(&level)?,
            Json5 => json5::to_string(&level)?.into(),
            Toml => toml::to_string(&BTreeMap::from([("entities", level)]))?.into(),
            Ron => ron::to_string(&level)?.into(),
            Postcard => postcard::to_allocvec(&level)?,
        })
    }

    pub(super) fn read(self, text: &Text<'_>, file: &[u8]) -> Outcome<Level> {
        let source = str::from_utf8(file);
        Ok(match self {
            Json => text.read_level(&mut serde_json::Deserializer::from_str(source?))?,
            Json5 => text.read_level(&mut json5::Deserializer::from_str(source?))?,
            Toml => toml::Deserializer::parse(source?)?.deserialize_map(UnderKey(text))?,
            Ron => text.read_level(&mut ron::Deserializer::from_str(source?)?)?,
            Postcard => text.read_level(&mut postcard::Deserializer::from_bytes(file))?,
        })
    }

    fn open(self, registry: &Registry, file: &[u8]) -> World {
        let (mut world, mut names) = (World::new(), EntityNames::new());
        let level = self.read(&registry.text(&names), file);
        let level = level
            .unwrap_or_else(|why| panic!("{self:?}: {why}: {}", String::from_utf8_lossy(file)));
        world.spawn_level(level, &mut names).unwrap();
        world
    }
}

pub(super) fn registry_of<T: Component + Serialize + DeserializeOwned>() -> Registry {
    let mut registry = Registry::new();
    registry.saved_self_describing::<T>("thing", 1);
    registry
}

/// The value comes back from every format. It returns the files.
#[track_caller]
fn round_trip<T>(value: T) -> [String; 5]
where
    T: Component + Clone + Debug + PartialEq + Serialize + DeserializeOwned,
{
    let (mut world, registry, names) = (World::new(), registry_of::<T>(), EntityNames::new());
    world.spawn((value.clone(),));
    ALL.map(|format| {
        let file = format
            .write(&registry.text(&names), &world)
            .unwrap_or_else(|why| panic!("{format:?}: {why}"));
        let shown = String::from_utf8_lossy(&file).into_owned();
        assert_eq!(
            format.open(&registry, &file).get::<T>(eid(1)).as_deref(),
            Some(&value),
            "{format:?}: {shown}"
        );
        shown
    })
}

/// Which formats needed the exact form.
fn exact(files: [String; 5]) -> String {
    let chosen = ALL.iter().zip(files).filter(|own| own.1.contains("thing#exact"));
    Vec::from_iter(chosen.map(|own| format!("{:?}", own.0))).join(" ")
}

values! {
    struct Aim(Option<Eid>);
    struct Marker;
    struct Meters(f32);
    enum Mood { Calm, Hunting(Eid), Between(u8, u8), Fleeing { speed: f32 } }
    #[serde(tag = "type")]
    enum Ai { Idle, Chase { speed: Option<f32>, moods: Vec<Mood> }, Patrol { reach: Meters } }
}

#[test]
fn none_comes_back_from_toml_at_any_depth() {
    fn five() -> Option<u8> {
        Some(5)
    }
    values! {
        struct Plain { a: Option<u8> }
        struct Defaulted { #[serde(default = "five")] a: Option<u8> }
    }
    assert_eq!(exact(round_trip(Aim(None))), "Toml");
    assert_eq!(exact(round_trip(Aim(Some(eid(1))))), "");
    assert_eq!(exact(round_trip(Plain { a: None })), "");
    assert_eq!(exact(round_trip(Defaulted { a: None })), "Toml");
    assert_eq!(exact(round_trip(vec![Some(1u8), None])), "Toml");
    assert_eq!(exact(round_trip(HashMap::from([("a".to_owned(), None::<u8>)]))), "Toml");
}

#[test]
fn nested_options_and_infinity_come_back_from_json() {
    assert_eq!(exact(round_trip(Some(None::<u8>))), "Json Json5 Toml");
    assert_eq!(exact(round_trip(Some(Marker))), "Json Json5");
    assert_eq!(exact(round_trip(Meters(f32::NEG_INFINITY))), "Json");
    let [json, ..] = round_trip(Some(f32::INFINITY));
    assert_eq!(json, r##"[{"components":{"thing#exact":{"#some":{"#float":"inf"}}}}]"##);
}

#[test]
fn record_with_a_nan_comes_back() {
    let (mut world, mut registry, names) = (World::new(), Registry::new(), EntityNames::new());
    let light = registry
        .define("light", Definition::record([("range", Scalar::F32), ("on", Scalar::Eid)]))
        .unwrap();
    world.spawn(light.zeroed().unwrap().with("range", -f32::NAN).unwrap());
    for format in ALL {
        let copy = format.open(&registry, &format.write(&registry.text(&names), &world).unwrap());
        assert!(copy.get_dyn(eid(1), light).unwrap().get::<f32>("range").unwrap().is_nan());
    }
}

#[test]
fn exact_form_holds_every_kind_of_value() {
    let words = ["#none", "#unit", "#some"].map(str::to_owned);
    let lookalike = BTreeMap::from([(words[2].clone(), 1u8)]);
    let numbers = (u128::MAX, i128::MIN, u64::MAX, -0.0f64, 1e300, f32::MAX, 7.038531e-26f32, 'ß');
    let keys = BTreeMap::from([((1u8, true), Marker)]);
    let value = (
        Some(None::<u8>),
        words,
        lookalike,
        numbers,
        keys,
        CString::from(c"\xff"),
        Aim(Some(eid(1))),
    );
    assert_eq!(exact(round_trip(value)), "Json Json5 Toml Ron");
}

#[test]
fn ordinary_values_keep_their_own_form() {
    let table = HashMap::<u32, HashSet<String>>::from_iter(
        (0..9).map(|n| (n, (0..n).map(|n| n.to_string()).collect())),
    );
    let value = (
        table,
        Meters(0.1),
        Mood::Fleeing { speed: f32::MAX },
        CString::from(c"a"),
        BTreeSet::from([true]),
    );
    assert_eq!(exact(round_trip(value)), "");
}

#[test]
fn tagged_flattened_and_untagged_values_come_back() {
    values! {
        #[serde(tag = "t", content = "c")]
        enum Adjacent { Walk { pace: Meters } }
        #[serde(untagged)]
        enum Loose { Whole(i64), Part(f64), Feeling(Mood) }
        struct Flat { id: u8, #[serde(flatten)] ai: Ai }
        #[serde(tag = "type")]
        enum Stocked { Shop { prices: BTreeMap<u32, u32> } }
    }
    let moods =
        vec![Mood::Calm, Mood::Hunting(eid(1)), Mood::Between(1, 2), Mood::Fleeing { speed: 0.1 }];
    let chase = Ai::Chase { speed: Some(1.5), moods };
    assert_eq!(exact(round_trip(Ai::Idle)), "Postcard");
    assert_eq!(exact(round_trip(chase.clone())), "Postcard");
    assert_eq!(exact(round_trip(Flat { id: 1, ai: chase })), "Postcard");
    assert_eq!(exact(round_trip(Ai::Patrol { reach: Meters(2.5) })), "Ron Postcard");
    assert_eq!(exact(round_trip(Adjacent::Walk { pace: Meters(2.5) })), "Postcard");
    assert_eq!(exact(round_trip(Loose::Feeling(Mood::Calm))), "Postcard");
    assert_eq!(exact(round_trip(Loose::Part(1.0))), "Json5 Postcard");
    assert_eq!(
        exact(round_trip(Stocked::Shop { prices: [(1, 2)].into() })),
        "Json Json5 Toml Postcard"
    );
    assert_eq!(
        exact(round_trip(Ai::Chase { speed: Some(f32::INFINITY), moods: vec![] })),
        "Json Postcard"
    );
}

#[test]
fn unit_struct_is_an_empty_table_in_toml() {
    assert!(round_trip(Marker)[2].contains("[entities.components.thing]"));
    assert_eq!(exact(round_trip((Marker, 0.1f32, Mood::Calm))), "");
    let (registry, names) = (registry_of::<Marker>(), EntityNames::new());
    let file = |value| format!("[[entities]]\ncomponents.thing = {value}").into_bytes();
    for value in ["{}", "[]", "true"] {
        assert!(Toml.open(&registry, &file(value)).has::<Marker>(eid(1)));
    }
    for value in ["{ a = 1 }", "[1]", "false", "1"] {
        let error = Toml.read(&registry.text(&names), &file(value)).unwrap_err().to_string();
        assert!(error.contains("such as `{}`"), "{error}");
    }
}

#[test]
fn field_that_is_written_and_not_read_is_left_out() {
    values! {
        struct Cached { gold: u8, #[serde(skip_deserializing)] cache: u8 }
        #[serde(tag = "type")]
        struct Labelled { gold: u8 }
    }
    let expected = r#"[{"components":{"thing":{"gold":1}}}]"#;
    assert_eq!(round_trip(Cached { gold: 1, cache: 0 })[0], expected);
    assert_eq!(round_trip(Labelled { gold: 1 })[0], expected);
}

#[test]
fn value_that_would_come_back_in_no_form_is_refused() {
    #[track_caller]
    fn assert_refused<T: Component + Serialize + DeserializeOwned>(value: T) {
        let (mut world, registry, mut names) =
            (World::new(), registry_of::<T>(), EntityNames::new());
        names.insert("orc", world.spawn((value,))).unwrap();
        for format in ALL {
            let error = format.write(&registry.text(&names), &world).unwrap_err().to_string();
            // Postcard's errors have no message.
            assert!(
                matches!(format, Postcard)
                    || error.contains("the `thing` of `orc` cannot be written"),
                "{error}"
            );
        }
    }
    values! {
        struct Lost { #[serde(skip_deserializing)] gold: u8 }
        #[serde(untagged)]
        enum Sign { Text(String), Link(Eid) }
    }
    assert_refused(Lost { gold: 1 });
    assert_refused(vec![Sign::Link(eid(1))]);
}

#[test]
fn component_alone_is_refused_where_it_needs_the_exact_form() {
    let (mut world, registry, names) = (World::new(), registry_of::<Meters>(), EntityNames::new());
    let (far, of) = (world.spawn((Meters(f32::INFINITY),)), registry.type_named("thing").unwrap());
    let component = registry.text(&names).component(&world, far, of).unwrap();
    assert!(serde_json::to_string(&component).unwrap_err().to_string().contains("would spoil it"));
    assert_eq!(ron::to_string(&component).unwrap(), "(inf)");
}

#[test]
fn finite_refuses_to_write_what_it_would_not_read() {
    let (mut world, registry, names) = (World::new(), registry_of::<Meters>(), EntityNames::new());
    world.spawn((Meters(f32::INFINITY),));
    let error = Json.write(&registry.text(&names).finite(), &world).unwrap_err().to_string();
    assert!(
        error.contains("the `thing` of `#1` cannot be written: it has a number that is NaN or"),
        "{error}"
    );
    assert!(
        Json.read(
            &registry.text(&names).finite(),
            &Json.write(&registry.text(&names), &world).unwrap()
        )
        .is_err()
    );
}

#[test]
fn damaged_exact_form_is_refused_with_its_place() {
    let (registry, names) = (registry_of::<Option<f32>>(), EntityNames::new());
    for form in [
        json!({"#float": "1e999"}),
        json!({"#bytes": [256]}),
        json!({"#map": [[1]]}),
        json!({"#some": 1e50}),
    ] {
        let error = registry
            .text(&names)
            .read_level(json!([{"components": {"thing#exact": form}}]))
            .unwrap_err();
        assert!(error.to_string().contains("in `thing` of entity 1"), "{error}");
    }
    let twice = json!([{"components": {"thing": 1, "thing#exact": 1}}]);
    assert!(
        registry.text(&names).read_level(twice).unwrap_err().to_string().contains("given twice")
    );
}
