//! A compact type that has changed under one version is refused, and no other is.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::num::NonZeroU8;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use ecs_query::{Eid, Registry, SaveError, World};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::{Value, carry, compact};
use crate::probe::explode;

/// A file that has the shape of `T` and none of its values.
fn file_of<T: Value>() -> Vec<u8> {
    let (mut world, mut file) = (World::new(), Vec::new());
    world.track::<T>();
    world.save(&mut file, &compact::<T>()).unwrap();
    file
}

/// What a load says has changed, or nothing.
#[track_caller]
fn change<Old: Value, New: Value>() -> String {
    let file = file_of::<Old>();
    World::load(&file[..], &compact::<Old>()).unwrap();
    match World::load(&file[..], &compact::<New>()) {
        Ok(_) => String::new(),
        Err(SaveError::ShapeChanged { place, was, is, .. }) => format!("{place}: {was} to {is}"),
        Err(error) => panic!("{error}"),
    }
}

fn is_whole<T: Value>() -> bool {
    compact::<T>().unchecked_types().is_empty()
}

values! {
    enum Weapon { Fist, Sword }
    enum MoreWeapons { Fist, Bow, Sword }
    /// No sample satisfies it.
    #[serde(try_from = "String")]
    struct Code(String);
}

impl TryFrom<String> for Code {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Code, &'static str> {
        if text.starts_with("code-") { Ok(Code(text)) } else { Err("it is no code") }
    }
}

#[test]
fn a_sword_does_not_load_as_a_bow() {
    let (old, new) = (compact::<Weapon>(), compact::<MoreWeapons>());
    assert_eq!(
        carry::<_, MoreWeapons>(Weapon::Sword, &old, &new).unwrap_err().to_string(),
        "version 1 of \"thing\" has changed since the file was written: variant 1 of `thing` was \
         `Sword` and is `Bow`. Give the type a new version, and read version 1 as it was with \
         `migrated`, or a record with `migrated_from`"
    );
}

#[test]
fn the_old_type_of_a_migration_is_checked() {
    let (old, mut right, mut wrong) = (compact::<u32>(), Registry::new(), Registry::new());
    right.saved::<i64>("thing", 2).migrated(1, |old: u32| i64::from(old));
    wrong.saved::<i64>("thing", 2).migrated(1, |old: i32| i64::from(old));
    assert_eq!(carry::<_, i64>(100u32, &old, &right).unwrap(), 100);
    let error = carry::<_, i64>(100u32, &old, &wrong).unwrap_err();
    assert!(matches!(error, SaveError::ShapeChanged { version: 1, .. }), "{error}");
}

#[test]
fn each_kind_of_change_is_named() {
    values! {
        struct Point { x: f32, y: f32 }
        struct Swapped { y: f32, x: f32 }
        struct Longer { x: f32, y: f32, z: f32 }
        enum Appended { Fist, Sword, Bow }
        enum Filled { Fist, Sword(u8) }
    }
    assert_eq!(change::<u32, i32>(), "`thing`: `u32` to `i32`");
    assert_eq!(change::<Point, Swapped>(), "field 0 of `thing`: `x` to `y`");
    assert_eq!(change::<Point, Longer>(), "field 2 of `thing`: absent to `z`");
    assert_eq!(change::<Appended, Weapon>(), "variant 2 of `thing`: `Bow` to absent");
    assert_eq!(change::<Weapon, Filled>(), "`thing::Sword`: `()` to `u8`");
    assert_eq!(change::<[u8; 2], [u8; 3]>(), "`thing`: a tuple of 2 to a tuple of 3");
    assert_eq!(change::<Option<u8>, Vec<u8>>(), "`thing`: an option to a sequence");
    assert_eq!(change::<BTreeMap<u8, u8>, BTreeMap<i8, u8>>(), "`thing[key]`: `u8` to `i8`");
    assert_eq!(change::<BTreeMap<Eid, u8>, BTreeMap<Eid, i8>>(), "`thing[value]`: `u8` to `i8`");
    assert_eq!(
        change::<(NonZeroU8, Eid, f32), (NonZeroU8, Eid, f64)>(),
        "`thing.2`: `f32` to `f64`"
    );
}

#[test]
fn a_change_is_found_in_nested_generic_and_recursive_types() {
    values! {
        struct Slot<T> { item: T }
        enum Expr<T> { Sum(Box<Expr<T>>, Box<Expr<T>>, T), Not { of: Box<Expr<T>> }, Zero }
        enum Order<T> { Walk { to: u8 }, Fight { to: Vec<Option<T>> } }
        #[serde(transparent)]
        struct Rose<T> { children: Vec<(Rose<T>, T)> }
    }
    assert_eq!(
        change::<(Slot<u8>, Slot<u16>), (Slot<u8>, Slot<u8>)>(),
        "`thing.1.item`: `u16` to `u8`"
    );
    assert_eq!(change::<Expr<u8>, Expr<i8>>(), "`thing::Sum.2`: `u8` to `i8`");
    assert_eq!(change::<Rose<u8>, Rose<i8>>(), "`thing[].1`: `u8` to `i8`");
    assert_eq!(
        change::<Order<Weapon>, Order<MoreWeapons>>(),
        "variant 1 of `thing::Fight.to[]?`: `Sword` to `Bow`"
    );
    assert!(
        is_whole::<(Expr<Order<Weapon>>, Rose<Eid>, Duration, SocketAddr, Result<u8, i8>, u8)>()
    );
}

#[test]
fn rust_names_boxes_newtypes_and_kinds_of_collection_leave_the_bytes_as_they_are() {
    values! {
        struct Before { a: Vec<u8>, b: Vec<u8>, next: Option<Box<Before>> }
        struct Level(u8);
        struct After { a: VecDeque<Box<Level>>, b: BTreeSet<u8>, next: Option<Box<Before>> }
    }
    assert_eq!(file_of::<Before>(), file_of::<Box<After>>());
}

#[test]
fn a_field_or_variant_that_keeps_its_old_name_as_an_alias_has_not_changed() {
    values! {
        struct Before { hp: u8, arm: Weapon, last: i8 }
        enum Arm { #[serde(alias = "Fist", alias = "Paw")] Hand, Sword }
        struct After<T> { #[serde(alias = "hp")] health: u8, arm: Arm, last: T }
    }
    let (old, new) = (compact::<Before>(), compact::<After<i8>>());
    let after = carry::<_, After<i8>>(Before { hp: 1, arm: Weapon::Sword, last: 2 }, &old, &new);
    assert_eq!(after.unwrap(), After { health: 1, arm: Arm::Sword, last: 2 });
    assert_eq!(change::<Before, After<u8>>(), "`thing.last`: `i8` to `u8`");
    assert!(is_whole::<After<u8>>());
}

#[test]
fn a_type_that_validates_is_checked_as_far_as_it_can_be() {
    values! {
        struct Named<T> { code: Code, rest: T }
        enum Either { Coded(Code), Plain }
        #[serde(try_from = "(u8, u8)")]
        struct Rising(u8, u8);
    }
    impl TryFrom<(u8, u8)> for Rising {
        type Error = &'static str;

        fn try_from((low, high): (u8, u8)) -> Result<Rising, &'static str> {
            if low < high { Ok(Rising(low, high)) } else { Err("it falls") }
        }
    }
    assert_eq!(change::<Named<u8>, Named<i8>>(), "`thing.rest`: `u8` to `i8`");
    assert_eq!(change::<(Either, Rising, u8), (Either, Rising, i8)>(), "`thing.2`: `u8` to `i8`");
    assert_eq!(change::<(u8, Code, u8), (i8, Code, u8)>(), "`thing.0`: `u8` to `i8`");
    assert_eq!(change::<(Code, u8), (String, u8)>() + &change::<(String, u8), (Code, u8)>(), "");

    let mut registry = Registry::new();
    registry.saved::<Named<u8>>("whole", 1).saved::<BTreeMap<u8, (Code, u8)>>("part", 3);
    registry.migrated(1, |_: (Code, bool)| BTreeMap::<u8, (Code, u8)>::new());
    registry.saved_self_describing::<serde_json::Value>("json", 1);
    assert_eq!(registry.unchecked_types(), [("part", 1), ("part", 3)]);
}

#[test]
fn a_reader_that_panics_on_samples_still_saves_and_loads() {
    fn seven<'de, D: Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
        Ok(if u8::deserialize(input)? == 7 { 7 } else { explode() })
    }
    values! { struct Fussy(i8, #[serde(deserialize_with = "seven")] u8, u8); }
    let registry = compact::<Fussy>();
    assert_eq!(carry::<_, Fussy>(Fussy(1, 7, 2), &registry, &registry).unwrap(), Fussy(1, 7, 2));
    assert_eq!(registry.unchecked_types(), [("thing", 1)]);
    assert_eq!(change::<(u8, u8, u8), Fussy>(), "`thing.0`: `u8` to `i8`");
}

#[test]
fn the_reader_of_an_unchecked_type_sees_only_real_values() {
    thread_local!(static SEEN: std::cell::RefCell<Vec<u8>> = Default::default());
    fn noted<'de, D: Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
        let number = u8::deserialize(input);
        SEEN.with_borrow_mut(|seen| seen.push(*number.as_ref().unwrap_or(&0)));
        number
    }
    values! { struct Shy(#[serde(deserialize_with = "noted")] u8, u8); }
    let mut registry = compact::<Shy>();
    assert_eq!(registry.unchecked::<Shy>().unchecked_types(), [("thing", 1)]);
    assert_eq!(carry::<_, Shy>(Shy(7, 8), &registry, &registry).unwrap(), Shy(7, 8));
    assert_eq!(carry::<_, Shy>((7u8, 8u8), &compact::<(u8, u8)>(), &registry).unwrap(), Shy(7, 8));
    assert!(SEEN.take().iter().all(|&number| number == 7));
}

#[test]
#[cfg_attr(miri, ignore = "thousands of runs")]
fn a_type_without_an_end_has_a_shape() {
    /// Its visitor has state, so each level passes for a new type.
    #[derive(Clone, Debug, PartialEq, Serialize)]
    struct Widening;
    struct Level(u8);
    impl<'de> Deserialize<'de> for Widening {
        fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Widening, D::Error> {
            input.deserialize_struct("", &["a", "b"], Level(2))
        }
    }
    impl<'de> Visitor<'de> for Level {
        type Value = Widening;

        fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            write!(out, "{} fields", self.0)
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut fields: A) -> Result<Widening, A::Error> {
            while !matches!(fields.next_element::<Widening>(), Ok(None)) {}
            Err(A::Error::custom("it never ends"))
        }
    }
    values! {
        struct Endless(Box<Endless>);
        struct Forked(Box<Forked>, Box<Forked>);
        enum Never {}
    }
    assert!(!is_whole::<Widening>() && !is_whole::<Endless>() && !is_whole::<Forked>());
    assert!(is_whole::<(Option<Never>, u8)>());
}

#[test]
fn a_shape_is_learnt_once_when_it_is_needed_and_named_fields_need_no_samples() {
    static READS: AtomicUsize = AtomicUsize::new(0);
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    fn counted<'de, D: Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
        READS.fetch_add(1, Relaxed);
        u8::deserialize(input)
    }
    values! {
        struct Handle(#[serde(deserialize_with = "counted")] u8);
        struct Holder { first: Handle, others: Vec<Handle>, last: u8 }
    }
    impl Drop for Handle {
        fn drop(&mut self) {
            DROPS.fetch_add(1, Relaxed);
        }
    }
    let (mut world, registry, mut file) = (World::new(), compact::<Holder>(), Vec::new());
    world.save(io::sink(), &registry).unwrap();
    assert_eq!(READS.load(Relaxed), 0);
    world.track::<Holder>();
    world.save(&mut file, &registry).unwrap();
    assert_eq!((READS.load(Relaxed), DROPS.load(Relaxed)), (1, 0));
    World::load(&file[..], &registry).unwrap().save(io::sink(), &registry).unwrap();
    assert_eq!((registry.unchecked_types().len(), READS.load(Relaxed)), (0, 1));
}
