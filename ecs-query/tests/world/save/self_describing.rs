//! All that serde can express comes back equal, and a changed type reads what still fits.

use std::collections::{BTreeMap, HashMap};
use std::ffi::CString;
use std::io;
use std::net::{IpAddr, Ipv6Addr};

use ecs_query::{Eid, Registry, SaveError, World};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;

use super::{Value, carry, compact, described};

fn read_as<New: Value, Old: Value>(value: Old) -> Result<New, SaveError> {
    carry(value, &described::<Old>(), &described::<New>())
}

#[track_caller]
fn assert_comes_back<T: Value>(values: impl IntoIterator<Item = T>) {
    for value in values {
        assert_eq!(read_as::<T, T>(value.clone()).unwrap(), value);
    }
}

#[track_caller]
fn assert_misfit<New: Value>(value: impl Value, words: &str) {
    let error = read_as::<New, _>(value).unwrap_err();
    let message = error.to_string();
    assert!(matches!(error, SaveError::Value { name, .. } if name == "thing"), "{message}");
    assert!(message.contains(words) && message.contains("`migrated`"), "{message}");
}

#[track_caller]
fn assert_refused<T: Value>(value: T, words: &str) {
    let mut world = World::new();
    let eid = world.spawn_in(1, (value,));
    let error = world.save(io::sink(), &described::<T>()).unwrap_err();
    assert!(matches!(&error, SaveError::Value { reason, .. } if reason.contains(words)), "{error}");
    assert!(world.contains(eid));
}

values! {
    enum Plain { Unit, Newtype(Option<()>), Tuple(u8, i8), Struct { a: char } }
    struct Marker;
    struct Meters(f32);
    /// What formats tend to lose, and most of all in serde's own buffer.
    struct Awkward {
        options: Vec<Option<Option<()>>>,
        address: IpAddr,
        keys: BTreeMap<(u8, bool), Marker>,
        bytes: CString,
        variants: Vec<Plain>,
        rest: (Meters, Eid, i64, Option<serde_json::Value>),
    }
}

fn awkward() -> Awkward {
    let variants =
        vec![Plain::Unit, Plain::Newtype(Some(())), Plain::Tuple(1, -1), Plain::Struct { a: 'ß' }];
    Awkward {
        options: vec![None, Some(None), Some(Some(()))],
        address: Ipv6Addr::LOCALHOST.into(),
        keys: [((1, true), Marker)].into(),
        bytes: c"\xff".into(),
        variants,
        rest: (Meters(0.1), Eid::MAX, i64::MIN, Some(json!(null))),
    }
}

#[test]
fn every_representation_of_an_enum_and_flatten_come_back() {
    values! {
        #[serde(tag = "kind")]
        enum Tagged { Unit, Newtype(Awkward), Struct { inner: Awkward } }
        #[serde(tag = "t", content = "c")]
        enum Adjacent { Unit, Newtype(Awkward), Tuple(u8, u128), Struct { a: u8 } }
        #[serde(untagged)]
        enum Untagged { Unit, Number(u32), Address(IpAddr), Text(String), Whole(Awkward) }
        struct Flat { id: u8, #[serde(flatten)] inner: Awkward, #[serde(flatten)] rest: HashMap<String, u8> }
        #[serde(tag = "type")]
        struct Labelled { a: u8 }
    }
    assert_comes_back([awkward()]);
    assert_comes_back([
        Tagged::Unit,
        Tagged::Newtype(awkward()),
        Tagged::Struct { inner: awkward() },
    ]);
    assert_comes_back([Adjacent::Unit, Adjacent::Newtype(awkward())]);
    assert_comes_back([Adjacent::Tuple(1, u128::MAX), Adjacent::Struct { a: 1 }]);
    assert_comes_back([Untagged::Unit, Untagged::Number(1), Untagged::Text("a".into())]);
    assert_comes_back([Untagged::Address([10, 0, 0, 1].into()), Untagged::Whole(awkward())]);
    let rest = (0..20).map(|n| (n.to_string(), n)).collect();
    assert_comes_back([Flat { id: 1, inner: awkward(), rest }]);
    assert_comes_back([Labelled { a: 1 }]);
}

#[test]
fn skipped_parts_json_wide_numbers_and_unknown_lengths_come_back() {
    fn uncounted<S: Serializer>(list: &[u8], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(list.iter().filter(|_| true))
    }
    values! {
        struct Guard { #[serde(default, skip_serializing_if = "Option::is_none")] post: Option<u8>, health: u8 }
        enum Mood { Calm, #[serde(skip)] _Thinking, Angry }
        struct Stream(#[serde(serialize_with = "uncounted")] Vec<u8>);
        struct Wordy { a_name_that_is_too_long_to_be_kept_in_the_table_of_names_of_a_record: u8 }
    }
    assert_comes_back([Guard { post: None, health: 0 }, Guard { post: Some(1), health: 2 }]);
    assert_comes_back([Mood::Calm, Mood::Angry]);
    assert_comes_back([Stream(vec![]), Stream(vec![3, 1, 2])]);
    assert_comes_back([json!({"a": [1, -2, 0.5, null, u64::MAX], "b": {"c": "d"}})]);
    assert_comes_back([(i128::MIN, u128::MAX, char::MAX)]);
    assert_comes_back([Wordy {
        a_name_that_is_too_long_to_be_kept_in_the_table_of_names_of_a_record: 1,
    }]);
}

#[test]
fn a_nan_keeps_its_bits_in_any_record() {
    values! { #[serde(untagged)] enum Floats { Both { narrow: f32, wide: f64 } } }
    let bits = |n: u32| (0x7f80_0001 + n, 0xfff0_0000_0000_0001 + u64::from(n));
    let (mut world, registry, mut file) = (World::new(), described::<Floats>(), Vec::new());
    let count = if cfg!(miri) { 3 } else { 10_000 };
    for (narrow, wide) in (0..count).map(bits) {
        world.spawn((Floats::Both { narrow: f32::from_bits(narrow), wide: f64::from_bits(wide) },));
    }
    world.save(&mut file, &registry).unwrap();
    let world = World::load(&file[..], &registry).unwrap();
    let mut query = world.query::<&Floats>();
    let found =
        query.iter().map(|Floats::Both { narrow, wide }| (narrow.to_bits(), wide.to_bits()));
    assert!(found.eq((0..count).map(bits)));
}

#[test]
fn a_value_that_would_not_come_back_equal_is_refused() {
    values! {
        #[serde(untagged)]
        enum Number { Small(u8), Large(u32), Twin(u8), Huge(u128) }
        struct Lost { #[serde(skip_deserializing)] a: u8 }
        struct Chain(Vec<Chain>);
    }
    assert_refused(vec![Number::Large(1)], "another value");
    assert_refused(Number::Twin(1), "another value");
    assert_refused(Number::Huge(u128::MAX), "u128");
    assert_refused(Lost { a: 1 }, "another value");
    assert_comes_back([Lost { a: 0 }]);
    let chain = |len| (0..len).fold(Chain(vec![]), |inner, _| Chain(vec![inner]));
    assert_comes_back([chain(127)]);
    assert_refused(chain(128), "more than 256 deep");
}

#[test]
fn added_default_fields_and_added_or_moved_variants_need_no_migration() {
    values! {
        enum Weapon { Fist, Sword { edge: u8 } }
        struct Before { weapon: Weapon, gold: u32, speed: f32, name: String }
        enum More { Bow, Sword { #[serde(default)] rust: u8, edge: u16 }, Fist }
        struct After { name: Option<String>, #[serde(default)] luck: u8, gold: i32, speed: f64, weapon: More }
    }
    let weapons =
        [(Weapon::Fist, More::Fist), (Weapon::Sword { edge: 3 }, More::Sword { rust: 0, edge: 3 })];
    for (old, weapon) in weapons {
        let before = Before { weapon: old, gold: 100, speed: 0.5, name: "Oda".into() };
        let after = After { name: Some("Oda".into()), luck: 0, gold: 100, speed: 0.5, weapon };
        assert_eq!(read_as::<After, _>(before).unwrap(), after);
    }
}

#[test]
fn a_value_that_no_longer_fits_is_an_error_and_not_another_value() {
    values! {
        struct Before { hp: u32 }
        struct Narrower { hp: u8 }
        struct Renamed { health: Option<u32> }
        struct Longer { hp: u32, mana: u32 }
        enum Fewer { Unit }
    }
    assert_misfit::<Narrower>(Before { hp: 300 }, "in `hp`: invalid value: integer `300`");
    assert_misfit::<Renamed>(Before { hp: 1 }, "no field `hp`");
    assert_misfit::<Longer>(Before { hp: 1 }, "missing field `mana`");
    assert_misfit::<Fewer>(Plain::Tuple(1, 1), "unknown variant `Tuple`");
    assert_misfit::<Fewer>(0u32, "enum Fewer");
    assert_misfit::<Fewer>(BTreeMap::from([(0u32, ())]), "a field or variant");
    assert_misfit::<Before>((1u32,), "struct Before");
    assert_misfit::<Before>(BTreeMap::from([(0u64, 1u32)]), "a field or variant");
    assert_misfit::<(u8, u8)>((1u8, 2u8, 3u8), "more elements");
    assert_misfit::<u32>(-1i32, "-1");
    assert_misfit::<f32>(0.1f64, "not exactly");
    assert_misfit::<f32>(16_777_217u32, "not exactly");
    assert_misfit::<f64>(u64::MAX, "not exactly");
    assert_eq!(read_as::<(f32, f32), _>((0.5f64, -3i64)).unwrap(), (0.5, -3.0));
}

#[test]
fn a_reader_that_passes_over_an_error_does_not_go_on_from_within_a_value() {
    fn lenient<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<u8>, D::Error> {
        Ok(Vec::deserialize(input).unwrap_or_default())
    }
    values! { struct Lenient(#[serde(deserialize_with = "lenient")] Vec<u8>, u8); }
    assert_eq!(read_as::<Lenient, _>((true, 2u8)).unwrap(), Lenient(vec![], 2));
    assert_misfit::<Lenient>((vec![300u16, 1], 2u8), "only part");
}

#[test]
fn a_type_changes_its_encoding_and_is_migrated_from_either() {
    let mut newer = [Registry::new(), Registry::new()];
    newer[0].saved::<bool>("thing", 2);
    newer[1].saved_self_describing::<bool>("thing", 2);
    newer.iter_mut().for_each(|new| _ = new.migrated(1, |old: Plain| old == Plain::Unit));
    let both = [compact::<Plain>(), described::<Plain>()];
    for (old, at) in both.iter().flat_map(|old| [(old, 0), (old, 1)]) {
        assert_eq!(carry::<_, Plain>(Plain::Unit, old, &both[at]).unwrap(), Plain::Unit);
        assert!(carry::<_, bool>(Plain::Unit, old, &newer[at]).unwrap());
    }
    let outcome = carry::<_, i32>(100u32, &compact::<u32>(), &described::<i32>());
    assert!(matches!(outcome, Err(SaveError::ShapeChanged { .. })));
}

#[test]
fn a_field_that_has_gone_is_refused_within_tag_flatten_and_untagged() {
    values! {
        struct Gold { gold: u32 }
        struct Coins { coins: Option<u32> }
        struct Renamed { #[serde(alias = "gold")] coins: u64, #[serde(default)] luck: u8 }
        struct Forgotten { #[serde(skip_deserializing)] gold: u32 }
        #[serde(tag = "type")]
        enum Tagged<T> { Chest { loot: Vec<T> } }
        #[serde(tag = "t", content = "c")]
        enum Before { Chest { gold: u32 } }
        #[serde(tag = "t", content = "c")]
        enum After { Chest { coins: Option<u32> } }
        #[serde(untagged)]
        enum Untagged<T> { Chest(T) }
        struct Flat<T> { #[serde(flatten)] inner: T }
    }
    let (gold, renamed) = (Gold { gold: 50 }, Renamed { coins: 50, luck: 0 });
    let chest = Tagged::Chest { loot: vec![gold.clone()] };
    assert_misfit::<Tagged<Coins>>(chest.clone(), "in `loot[0]`: there is no field `gold`");
    assert_misfit::<Tagged<Forgotten>>(chest.clone(), "no field `gold`");
    assert_misfit::<After>(Before::Chest { gold: 50 }, "in `c`: there is no field `gold`");
    assert_misfit::<Untagged<Coins>>(Untagged::Chest(gold.clone()), "no field `gold`");
    assert_misfit::<Flat<Coins>>(Flat { inner: gold.clone() }, "no field `gold`");

    assert_comes_back([Tagged::Chest { loot: vec![Forgotten { gold: 0 }] }]);
    assert_eq!(read_as::<Flat<Renamed>, _>(Flat { inner: gold }).unwrap().inner, renamed);
    let (old, mut right, mut wrong) =
        (described::<Tagged<Gold>>(), Registry::new(), Registry::new());
    right.saved::<u64>("thing", 2).migrated(1, |Tagged::Chest::<Renamed> { loot }| loot[0].coins);
    wrong.saved::<u64>("thing", 2).migrated(1, |_: Tagged<Coins>| 0u64);
    assert_eq!(carry::<_, u64>(chest.clone(), &old, &right).unwrap(), 50);
    assert!(
        carry::<_, u64>(chest, &old, &wrong).unwrap_err().to_string().contains("no field `gold`")
    );
}

#[test]
fn a_number_is_not_rounded_within_tag() {
    values! {
        #[serde(tag = "type")]
        enum Tagged<T> { Wind { speed: T } }
    }
    assert_misfit::<Tagged<f32>>(Tagged::Wind { speed: 0.1f64 }, "in `speed`: 0.1 is not exactly");
    assert_misfit::<Tagged<f32>>(Tagged::Wind { speed: 1e50f64 }, "too large");
    assert_misfit::<Tagged<f32>>(Tagged::Wind { speed: 16_777_217u32 }, "not exactly");
    assert_misfit::<Tagged<f64>>(Tagged::Wind { speed: u64::MAX }, "not exactly");
    let exact = read_as::<Tagged<(f32, f64)>, _>(Tagged::Wind { speed: (0.5f64, 16_777_217u32) });
    assert_eq!(exact.unwrap(), Tagged::Wind { speed: (0.5, 16_777_217.0) });
}

#[test]
fn keys_that_have_become_aliases_of_one_are_refused() {
    values! {
        #[derive(Eq, Hash)]
        enum Two { Iron, Fe }
        #[derive(Eq, Hash)]
        enum One { #[serde(alias = "Fe")] Iron }
    }
    assert_misfit::<HashMap<One, u8>>(
        HashMap::from([(Two::Iron, 1u8), (Two::Fe, 2)]),
        "`Fe` is given twice",
    );
    assert_eq!(
        read_as::<HashMap<One, u8>, _>(HashMap::from([(Two::Fe, 2u8)])).unwrap()[&One::Iron],
        2
    );
}

#[test]
fn a_field_that_is_not_read_excuses_no_other_of_its_name() {
    values! {
        struct Cache { #[serde(skip_deserializing)] gold: u32 }
        struct Purse { gold: u32 }
        struct Empty {}
    }
    let both = (Cache { gold: 0 }, Purse { gold: 50 }, Cache { gold: 0 });
    assert_comes_back([both.clone()]);
    assert_misfit::<(Cache, Empty, Cache)>(both.clone(), "no field `gold`");
    assert_eq!(read_as::<(Empty, Purse, Empty), _>(both).unwrap().1.gold, 50);
}
