//! Patterns as text, and what is said about wrong ones.

use ecs_query::Access::{MaybeRead, MaybeWrite, Read, With, Without, Write};
use ecs_query::{Definition, Despawning, DynError, DynType, Pattern, Scalar};

use super::modded;
use crate::probe::Red;

#[test]
fn each_action_of_luaecs_has_its_access() {
    let (mut registry, [position, velocity, frozen]) = modded();
    let [spaced, path] =
        ["hit points", "мод::щит"].map(|name| registry.define(name, Definition::bytes(1)).unwrap());
    for (text, expected) in [
        (
            "position:update velocity:in frozen:absent",
            vec![(position, Write), (velocity, Read), (frozen, Without)],
        ),
        (
            " position:out\tfrozen \r\n frozen:exist ",
            vec![(position, Write), (frozen, With), (frozen, With)],
        ),
        (
            "position?in velocity?update frozen?out",
            vec![(position, MaybeRead), (velocity, MaybeWrite), (frozen, MaybeWrite)],
        ),
        ("eid eid:in REMOVED", vec![(DynType::of::<Despawning>(), With)]),
        (
            "\"hit points\":in мод::щит мод::щит?in",
            vec![(spaced, Read), (path, With), (path, MaybeRead)],
        ),
        ("position:in position:in", vec![(position, Read), (position, Read)]),
    ] {
        let pattern = registry.pattern(text).unwrap();
        assert!(pattern.terms().map(|(_, of, access)| (of, access)).eq(expected), "{text}");
    }
}

#[test]
fn a_mistake_names_the_term_and_its_place() {
    let (mut registry, _) = modded();
    registry.named::<Red>("red").define("щит", Definition::tag()).unwrap();
    for (text, place, cause) in [
        ("щит velocty:in", (2, 5), "there is no type `velocty` (did you mean `velocity`?)"),
        ("Position", (1, 1), "(did you mean `position`?)"),
        ("щит  frozen:absnet", (2, 6), "`:absnet` is no action (did you mean `absent`?)"),
        ("frozen:", (1, 1), "`:` is no action"),
        ("frozen?absent", (1, 1), "cannot be optional"),
        ("frozen :in", (2, 8), "the name of a type is missing"),
        ("  ", (1, 3), "the name of a type is missing"),
        ("\"frozen:in", (1, 1), "not closed"),
        ("position:new", (1, 1), "cannot add a component"),
        ("eid:out", (1, 1), "never changes"),
        ("position:in frozen position?out", (3, 20), "`position` is named twice"),
        ("Changed<frozen>", (1, 1), "no value to track"),
        ("red?out", (1, 1), "is not a tag that can be set"),
        (&"eid ".repeat(1 << 20), (65, 257), "at most 64 terms"),
    ] {
        let Err(DynError::Term { number, column, term, reason }) = registry.pattern(text) else {
            panic!("{text}")
        };
        assert!(
            (number, column.unwrap()) == place && reason.contains(cause),
            "{term} {number} {column:?} {reason}"
        );
        assert!(text.chars().skip(place.1 - 1).collect::<String>().starts_with(&term));
    }
    assert!(registry.pattern(&"é".repeat(1 << 20)).unwrap_err().to_string().len() < 500);
    assert_eq!(
        registry.type_named("zebra"),
        Err(DynError::UnknownType { name: "zebra".into(), near: None })
    );
    let twice =
        Pattern::new([(DynType::of::<u8>(), Read), (DynType::of::<u8>(), Write)]).unwrap_err();
    assert!(twice.to_string().starts_with("term 2, `u8:update`: "));
}

#[test]
fn an_accessor_is_made_only_for_what_is_there() {
    let (mut registry, _) = modded();
    registry.define("a.b", Definition::record([("c.d", Scalar::Bool), ("e", Scalar::U8)])).unwrap();
    let pattern = registry.pattern("position:in velocity frozen:in number:in a.b:update").unwrap();
    assert!(
        pattern.field::<[f32; 2]>("position.x").is_ok() && pattern.field::<bool>("a.b.c.d").is_ok()
    );
    assert!(pattern.scalars::<u8>("position").is_ok() && pattern.value::<u32>("number").is_ok());
    for (outcome, cause) in [
        (
            pattern.field::<f64>("position.x").map(drop),
            "`position.x` is of type `f32`, and is not a `f64`",
        ),
        (pattern.field::<[f32; 2]>("position.y").map(drop), "is not a `[f32; 2]`"),
        (pattern.field::<f32>("postion.x").map(drop), "(did you mean `position`?)"),
        (pattern.field::<f32>("position").map(drop), "names no field"),
        (pattern.field::<f32>("velocity.x").map(drop), "reads no values of `velocity`"),
        (pattern.value::<()>("frozen").map(drop), "reads no values of `frozen`"),
        (pattern.value::<i32>("number").map(drop), "is not a `i32`"),
        (pattern.value::<f32>("position").map(drop), "is not a `f32`"),
        (pattern.scalars::<u8>("number").map(drop), "nothing but `u8`"),
        (pattern.scalars::<u8>("a.b").map(drop), "nothing but `u8`"),
        (pattern.scalars::<[f32; 3]>("position").map(drop), "nothing but `[f32; 3]`"),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_name_may_have_colons_and_quotes_may_end_in_any_letter() {
    let (mut registry, _) = modded();
    let [mana, ..] = ["mod:mana", "mon café", "a "]
        .map(|name| registry.define(name, Definition::bytes(1)).unwrap());
    let pattern = registry.pattern(r#"Changed<mod:mana> mod:mana:in "mon café"?in "a ""#).unwrap();
    assert!(pattern.terms().map(|term| term.0).eq([
        "Changed<mod:mana>",
        "mod:mana",
        "mon café",
        "a "
    ]));
    assert_eq!(pattern.terms().next().map(|term| term.1), mana.changed());
    for slip in ["mod:mnaa", "mod:mnaa:in"] {
        assert!(
            registry.pattern(slip).unwrap_err().to_string().ends_with("(did you mean `mod:mana`?)")
        );
    }
}

#[test]
fn any_text_gives_a_pattern_or_points_at_one_of_its_terms() {
    let ((registry, _), mut rng) = (modded(), fastrand::Rng::with_seed(1));
    let pieces = [
        "\"", " ", "\u{a0}", ":", "?", "é", "世", "in", "out", "frozen", "eid", "Added<", ">", ".",
    ];
    let mut outcomes = [0; 2];
    for _ in 0..20_000 {
        let text: String = (0..rng.usize(..7)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let outcome = registry.pattern(&text);
        outcomes[usize::from(outcome.is_ok())] += 1;
        if let Err(DynError::Term { column, term, .. }) = outcome {
            assert!(text.chars().skip(column.unwrap() - 1).collect::<String>().starts_with(&term));
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100));
}
