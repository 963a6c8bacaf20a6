//! What is accepted for saving comes back equal, and what comes back equal is accepted.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet};
use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ecs_query::{Eid, Registry, SaveError, World};
use serde::de::Error;
use serde::ser::{SerializeSeq, SerializeStruct};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Value, compact as registry, described};
use crate::probe::{alive, wide, with_fuse};

fn world_of<T: Value>(values: &[T]) -> World {
    let mut world = World::new();
    world.spawn_batch_in(1, values.iter().map(|value| (value.clone(),))).unwrap();
    world
}

/// The values come back from a save and from a cell, as components and as a resource, in both
/// encodings.
#[track_caller]
fn assert_accepted<T: Value>(values: &[T]) {
    for registry in [registry::<T>(), described::<T>()] {
        let (mut world, mut file) = (world_of(values), Vec::new());
        world.insert_resource(values[0].clone());
        world.save(&mut file, &registry).unwrap();
        let mut world = World::load(&file[..], &registry).unwrap();
        super::unload(&mut world, registry).unwrap().reload(&mut world, [1]).unwrap();
        assert!(world.query::<&T>().iter().eq(values) && *world.resource::<T>() == values[0]);
    }
}

/// `odd` is refused by every call, wherever it is among usual values, and nothing is lost.
#[track_caller]
fn assert_refused<T: Value>(usual: Option<T>, odd: T) -> String {
    let (registry, mut message) = (std::sync::Arc::new(registry::<T>()), String::new());
    let many: Vec<T> = usual.into_iter().flat_map(|usual| vec![usual; 40_000]).collect();
    for place in [many.len(), many.len() / 2, 0] {
        // The registry has accepted the type before.
        world_of(&many).save(io::sink(), &registry).unwrap();
        let mut values = many.clone();
        values.insert(place, odd.clone());
        let (mut world, mut other) = (world_of(&values), World::new());
        other.insert_resource(odd.clone());
        for outcome in [world.save(io::sink(), &registry), other.save(io::sink(), &registry)] {
            let error = outcome.unwrap_err();
            message = error.to_string();
            assert!(matches!(error, SaveError::Value { name, .. } if name == "thing"), "{message}");
            assert!(message.contains("not_saved"), "{message}");
            assert!(message.contains("`saved_self_describing`"), "{message}");
        }
        let mut archive = ecs_query::Archive::in_memory(registry.clone()).unwrap();
        archive.unload(&mut world, [1]).unwrap();
        assert!(archive.poll().unwrap_err().to_string().contains("`saved_self_describing`"));
        archive.reload(&mut world, [1]).unwrap();
        assert!(world.query::<&T>().iter().eq(&values));
    }
    message
}

#[test]
fn a_type_that_needs_a_self_describing_format_is_refused() {
    values! {
        #[serde(tag = "kind")]
        enum Tagged { March { x: i32 } }
        #[serde(tag = "t", content = "c")]
        enum Adjacent { Number(u8) }
        #[serde(untagged)]
        enum Untagged { Number(u32) }
        struct Flat { #[serde(flatten)] rest: BTreeMap<String, u8> }
        enum Rare { Usual(u8), Json(serde_json::Value) }
    }
    assert_refused(None, Tagged::March { x: 4 });
    assert_refused(None, Adjacent::Number(1));
    assert!(postcard::from_bytes::<Adjacent>(&[0, 1]).is_err());
    assert_refused(None, Flat { rest: BTreeMap::new() });
    assert_refused(Some(None), Some(Untagged::Number(1)));
    assert_refused(Some(vec![]), vec![Untagged::Number(1)]);
    assert_refused(Some(Rare::Usual(1)), Rare::Json(serde_json::json!({"a": 1})));
}

#[test]
fn a_field_is_refused_only_where_it_is_left_out() {
    fn is_zero(number: &u8) -> bool {
        *number == 0
    }
    values! {
        struct Guard { #[serde(default, skip_serializing_if = "Option::is_none")] post: Option<u8>, health: u8 }
        struct Named { #[serde(default, skip_serializing_if = "is_zero")] a: u8, list: Vec<u8> }
        struct Numbered(#[serde(skip_serializing_if = "is_zero")] u8, Vec<u8>);
    }
    assert_refused(Some(Guard { post: Some(0), health: 50 }), Guard { post: None, health: 0 });
    // These have the very bytes of the usual values.
    assert_refused(Some(Named { a: 1, list: vec![] }), Named { a: 0, list: vec![0] });
    assert_refused(Some(Numbered(1, vec![])), Numbered(0, vec![0]));
}

#[test]
fn a_variant_is_refused_only_where_a_skipped_one_shifts_it() {
    values! {
        enum Mood { Calm, #[serde(skip)] Thinking, Angry, Fleeing }
    }
    assert_refused(Some(Mood::Calm), Mood::Angry);
    assert_refused(Some(Mood::Calm), Mood::Fleeing);
    assert!(assert_refused(Some(Mood::Calm), Mood::Thinking).contains("Mood::Thinking"));
}

fn percent<'de, D: Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
    Percent::try_from(u8::deserialize(input)?).map(|percent| percent.0).map_err(D::Error::custom)
}

values! {
    #[serde(try_from = "u8")]
    struct Percent(u8);
    #[serde(from = "u8")]
    struct Clamped(u8);
}

impl From<u8> for Clamped {
    fn from(number: u8) -> Clamped {
        Clamped(number.min(100))
    }
}

impl TryFrom<u8> for Percent {
    type Error = String;

    fn try_from(number: u8) -> Result<Percent, String> {
        if number <= 100 { Ok(Percent(number)) } else { Err(format!("{number} is over 100")) }
    }
}

#[test]
fn a_value_that_its_own_reader_rejects_or_alters_is_refused_with_its_message() {
    values! {
        struct With(#[serde(deserialize_with = "percent")] u8);
        struct Inside { list: Vec<Option<Box<Percent>>> }
        #[serde(remote = "Self")]
        struct Range { low: u8, high: u8 }
    }
    impl Serialize for Range {
        fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
            Range::serialize(self, out)
        }
    }
    impl<'de> Deserialize<'de> for Range {
        fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Range, D::Error> {
            let range = Range::deserialize(input)?;
            if range.low <= range.high { Ok(range) } else { Err(D::Error::custom("101 is over")) }
        }
    }
    let inside = |number| Inside { list: vec![None, Some(Box::new(Percent(number)))] };
    for message in [
        assert_refused(Some(Percent(1)), Percent(101)),
        assert_refused(Some(With(1)), With(101)),
        assert_refused(Some(inside(1)), inside(101)),
        assert_refused(Some(Range { low: 1, high: 2 }), Range { low: 101, high: 2 }),
    ] {
        assert!(message.contains("101 is over"), "{message}");
    }
    assert_refused(Some(Clamped(1)), Clamped(101));
}

#[test]
fn a_writer_that_disagrees_with_its_reader_is_refused_where_that_matters() {
    fn wider<S: Serializer>(number: &u8, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_u32((*number).into())
    }
    fn doubled<S: Serializer>(number: &u8, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_u8(number * 2)
    }
    values! {
        struct Wider(#[serde(serialize_with = "wider")] u8);
        struct Doubled { #[serde(serialize_with = "doubled")] number: u8 }
    }
    #[derive(Clone, Debug, PartialEq, Deserialize)]
    #[serde(transparent)]
    struct Miscounted(Vec<u8>);
    impl Serialize for Miscounted {
        fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
            let mut list = out.serialize_seq(Some(self.0.len()))?;
            self.0.iter().filter(|&&n| n != 0).try_for_each(|n| list.serialize_element(n))?;
            list.end()
        }
    }
    assert_refused(Some(Wider(127)), Wider(128));
    assert_refused(Some(Doubled { number: 0 }), Doubled { number: 1 });
    assert_refused(Some(Miscounted(vec![1, 2])), Miscounted(vec![1, 0]));
}

#[test]
fn all_that_reads_back_is_accepted() {
    values! {
        struct Cached { #[serde(skip)] cache: u8, #[serde(alias = "old")] number: u8 }
        enum Tree { Leaf(i128), Fork(Box<Tree>, Box<Tree>) }
    }
    fn tree(depth: u32) -> Tree {
        let half = || Box::new(tree(depth - 1));
        if depth == 0 { Tree::Leaf(-1) } else { Tree::Fork(half(), half()) }
    }
    assert_accepted(&[Cached { cache: 0, number: 1 }]);
    assert_accepted(&[tree(1), tree(13), tree(2)]);
    assert_accepted(&[vec![7u16; 200_000], vec![], vec![8; 3]]);
    assert_accepted(&[(std::time::Duration::MAX, std::net::Ipv4Addr::LOCALHOST, Eid::MAX, 'ß')]);
    // A reader that validates has these read back, and their order then differs.
    let map: HashMap<u32, (Percent, HashSet<String>)> =
        (0..50).map(|n| (n, (Percent(1), (0..n).map(|n| n.to_string()).collect()))).collect();
    assert_accepted(&[map]);
}

/// Its form changes each time, as that of a running timer may.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "u32")]
struct Timer;

impl From<u32> for Timer {
    fn from(_: u32) -> Timer {
        Timer
    }
}

impl Serialize for Timer {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        static TICKS: AtomicU32 = AtomicU32::new(0);
        out.serialize_u32(TICKS.fetch_add(1, Relaxed))
    }
}

values! {
    /// A hash map that serde sees as a list or a text, in an order that differs from copy to copy.
    #[serde(into = "Listed", from = "Listed")]
    struct Props(HashMap<String, u32>);
    struct Listed { keys: Vec<Vec<String>>, json: String }
}

impl From<Props> for Listed {
    fn from(Props(map): Props) -> Listed {
        let keys = map.keys().cloned().collect::<HashSet<_>>().into_iter().collect();
        Listed { keys: vec![keys], json: serde_json::to_string(&map).unwrap() }
    }
}

impl From<Listed> for Props {
    fn from(listed: Listed) -> Props {
        Props(serde_json::from_str(&listed.json).unwrap())
    }
}

#[test]
fn a_part_that_cannot_be_compared_is_accepted_and_excuses_no_other() {
    values! {
        enum Mood { Calm, #[serde(skip)] _Thinking, Angry, Fleeing }
    }
    let props = || Props((0..3).map(|n| (n.to_string(), n)).collect());
    assert_accepted(&(0..50).map(|_| (Timer, props(), Mood::Calm)).collect::<Vec<_>>());
    assert_refused(None, (Timer, Mood::Angry));
    assert_refused(None, (props(), Mood::Angry));
    assert_refused(None, (Clamped(101), Timer));
}

#[test]
fn keys_that_differ_only_in_a_skipped_field_are_refused() {
    values! {
        #[derive(Eq, PartialOrd, Ord)]
        struct Item { kind: u8, #[serde(skip)] handle: u8 }
    }
    let items = |count| (0..count).map(|handle| Item { kind: 1, handle });
    let set = |count| BTreeSet::from_iter(items(count));
    let map = |count| BTreeMap::from_iter(items(count).map(|item| ((0u8, item), 7u8)));
    assert_refused(Some(set(1)), set(2));
    assert_refused(Some(map(1)), map(2));
}

#[test]
fn a_list_that_its_reader_would_reorder_is_refused() {
    values! {
        #[serde(from = "Vec<u8>")]
        struct Sorted(Vec<u8>);
    }
    impl From<Vec<u8>> for Sorted {
        fn from(mut list: Vec<u8>) -> Sorted {
            list.sort_unstable();
            Sorted(list)
        }
    }
    assert_refused(Some(Sorted(vec![1, 2, 3])), Sorted(vec![3, 1, 2]));
}

#[test]
fn a_writer_that_alters_what_a_derived_reader_takes_is_not_trusted_for_a_harmless_value() {
    #[derive(Clone, Debug, PartialEq, Deserialize)]
    struct Flipped {
        y: i32,
    }
    impl Serialize for Flipped {
        fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
            let mut fields = out.serialize_struct("Flipped", 1)?;
            fields.serialize_field("y", &-self.y)?;
            fields.end()
        }
    }
    values! {
        #[serde(into = "Millimeters")]
        struct Centimeters(u32);
        struct Millimeters(u32);
    }
    impl From<Centimeters> for Millimeters {
        fn from(length: Centimeters) -> Millimeters {
            Millimeters(length.0 * 10)
        }
    }
    assert_refused(Some(vec![Flipped { y: 0 }]), vec![Flipped { y: 2 }]);
    assert_refused(Some(Centimeters(0)), Centimeters(3));
}

#[test]
fn a_reader_that_converts_from_a_type_of_the_same_name_is_not_trusted() {
    #[derive(Deserialize)]
    struct Percent(u8);
    type Unchecked = Percent;
    {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(from = "Unchecked")]
        struct Percent(u8);

        impl From<Unchecked> for Percent {
            fn from(unchecked: Unchecked) -> Percent {
                Percent(unchecked.0.min(100))
            }
        }
        assert_refused(Some(Percent(1)), Percent(101));
    }
}

#[test]
fn values_without_equality_or_a_steady_form_are_accepted() {
    type Odd = (Percent, f32, BinaryHeap<u8>);
    let (mut world, mut registry, mut file) = (World::new(), registry::<Timer>(), Vec::new());
    registry.saved::<Odd>("odd", 1);
    let odd: Odd = (Percent(1), f32::NAN, [1, 5, 3, 9].into());
    let eid = world.spawn((Timer, odd));
    world.save(&mut file, &registry).unwrap();
    assert!(World::load(&file[..], &registry).unwrap().get::<Odd>(eid).unwrap().1.is_nan());
}

#[test]
fn a_type_that_is_written_through_display_saves_at_any_count_and_length() {
    #[derive(Clone, Debug, PartialEq, Deserialize)]
    struct Date(String);
    impl Serialize for Date {
        fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
            out.collect_str(&self.0)
        }
    }
    for count in (1..60).chain([5000]) {
        assert_accepted(&vec![Date("2026-03-01T12:00:00Z".into()); count]);
    }
    assert_accepted(&[Date("x".repeat(300_000)), Date(String::new())]);
}

#[test]
fn values_have_the_bytes_that_postcard_gives() {
    values! {
        struct Unit;
        enum All { A, B(u8), C(i16, char), D { e: Option<f64>, f: BTreeMap<u128, Unit> } }
    }
    let map = [(u128::MAX, Unit), (0, Unit)].into();
    let variants = vec![All::A, All::B(200), All::C(-300, 'é'), All::D { e: Some(0.5), f: map }];
    let text = std::ffi::CString::new("bytes").unwrap();
    let value = (variants, text, (true, -1i8, i64::MIN, u32::MAX, 1.5f32), [None::<u16>; 2], ());
    let (mut file, mut buffer) = (Vec::new(), [0; 200]);
    world_of(std::slice::from_ref(&value)).save(&mut file, &registry_for(&value)).unwrap();
    let expected = postcard::to_slice(&value, &mut buffer).unwrap();
    assert!(file.windows(expected.len()).any(|bytes| bytes == expected));
    assert_accepted(&[value]);
}

fn registry_for<T: Value>(_: &T) -> Registry {
    registry::<T>()
}

#[test]
fn a_load_error_keeps_the_message_of_the_users_type() {
    let (world, mut whole) = (world_of(&[101u8]), Vec::new());
    world.save(&mut whole, &registry::<u8>()).unwrap();
    let (snapshot, cells) = super::cell_files::split(&world, &[1], &registry::<u8>());
    let mut migrating = Registry::new();
    migrating.saved::<f32>("thing", 2).migrated(1, |old: Percent| f32::from(old.0));
    for error in [
        World::load(&whole[..], &registry::<Percent>()).unwrap_err(),
        World::load(&whole[..], &migrating).unwrap_err(),
        World::load_with_cells(&snapshot[..], [&cells[0][..]], &registry::<Percent>()).unwrap_err(),
    ] {
        assert!(error.to_string().contains("101 is over 100"), "{error}");
    }
}

#[test]
fn a_copy_whose_destructor_panics_does_not_stop_the_save() {
    let (mut world, registry, mut file) = (World::new(), registry_for(&wide(0)), Vec::new());
    world.spawn_batch_in(1, (0..3).map(|n| (wide(n),))).unwrap();
    assert!(with_fuse(1, || world.save(&mut file, &registry)).is_none());
    assert_eq!((alive(), World::load(&file[..], &registry).unwrap().len()), (3, 3));
}
