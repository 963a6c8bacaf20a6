//! Which systems a schedule refuses, and what it says about the rest.

use std::time::Duration;

use ecs_query::{Changed, Flag, Has, World};
use ecs_systems::*;

use crate::{Red, schedule};

fn refusal<S>(system: impl IntoSystem<S>) -> Option<String> {
    let mut frame = schedule("frame");
    let refusal = frame.try_add(system).err();
    assert_eq!(frame.timings().is_empty(), refusal.is_some());
    refusal.map(|error| error.to_string())
}

fn conflict_over<S>(system: impl IntoSystem<S>) -> Option<String> {
    refusal(system).map(|text| {
        text.split("conflict over `").nth(1).unwrap().split('`').next().unwrap().to_owned()
    })
}

#[test]
fn a_conflict_is_refused_with_the_names_of_both_parameters() {
    fn chase(_: Query<&mut u32, With<Red>>, _: Res<u8>, _: View<(&u32, &i8)>) {}
    let text = refusal(chase).unwrap();
    let start = "the parameters `Query<&mut u32, With<Red>>` and `View<(&u32, &i8)>` of `chase` conflict over `u32`: give";
    assert!(text.starts_with(start), "{text}");
    assert!(refusal(|_: Query<(&u8, &mut u8)>| {}).unwrap().contains("names `u8` twice"));
}

#[test]
fn every_kind_of_conflict_is_found() {
    type Reds<'w, Q> = Query<'w, Q, With<Red>>;
    type Rest<'w, Q> = Query<'w, Q, Without<Red>>;
    let refusals = [
        conflict_over(|_: Res<u8>, _: (Option<ResMut<u8>>,)| {}),
        conflict_over(|_: Reader<u8>, _: Writer<u8>| {}),
        conflict_over(|_: Query<Flag<Red>>, _: Query<&Red>| {}),
        conflict_over(|_: Reds<(&mut u32, Flag<Red>)>, _: Rest<&u32>| {}),
        conflict_over(|_: Reds<&mut u32>, _: Rest<&u32>, _: Query<Flag<Red>>| {}),
        conflict_over(
            |_: Query<&mut u32, With<Changed<u8>>>, _: Query<&u32, Without<Changed<u8>>>| {},
        ),
        conflict_over((|| {}).run_if(|_: ResMut<i8>, _: Res<i8>| true)),
    ];
    assert_eq!(
        refusals.map(Option::unwrap),
        ["u8", "Messages<u8>", "Red", "u32", "Red", "u32", "i8"]
    );

    let accepted = [
        refusal(|_: Reds<&mut u32>, _: Rest<&mut u32>| {}),
        refusal(|_: Query<(&mut u32, &u8)>, _: Query<&u32, Without<u8>>| {}),
        refusal(|_: Query<&mut u8>, _: Query<Has<u8>>, _: ResMut<u8>, _: Watcher<u8>| {}),
        refusal(|_: Local<u8>, _: Local<u8>, _: Reader<u8>, _: Reader<u8>| {}),
        refusal((|_: ResMut<u8>| {}).run_if(|_: Res<u8>| true)),
    ];
    assert_eq!(accepted, [const { None }; 5]);
}

#[test]
fn a_name_that_would_share_state_is_refused_or_numbered() {
    fn think() {}
    let (mut frame, mut outer) = (schedule("frame"), schedule("outer"));
    frame.add(think).add(think).add(|| {}).add(think.named("plan"));
    let names: Vec<_> = frame.timings().iter().map(|timing| timing.system.to_owned()).collect();
    assert_eq!(
        names,
        [
            "think",
            "think #2",
            "closure in a_name_that_would_share_state_is_refused_or_numbered",
            "plan"
        ]
    );
    assert_eq!(frame.try_add(think.named("plan")).err(), Some(AddError::NameInUse("plan".into())));
    outer.add(schedule("frame"));
    assert_eq!(frame.try_add(outer).err(), Some(AddError::NameInUse("frame".into())));
}

#[test]
fn points_and_a_function_inside_a_closure_have_their_own_names() {
    let make = || {
        fn inner<T>(_: Res<T>) {}
        inner::<Red>
    };
    let mut frame = schedule("frame");
    frame.add(make()).apply_commands().update();
    assert!(frame.timings().iter().map(|timing| timing.system).eq([
        "inner<Red>",
        "apply_commands",
        "update"
    ]));
}

#[test]
fn a_schedule_prints_what_waits_for_what_and_why() {
    fn paint(_: Query<Flag<Red>>) {}
    fn grow(_: Query<&mut u32, With<Red>>) {}
    fn alone(_: Query<&i8, With<u32>>) {}
    fn count(_: Query<&u8, (With<Changed<u32>>, Without<Red>)>, _: Writer<char>) {}
    fn listen(_: Reader<char>) {}
    fn save(_: &mut World) {}
    let (mut frame, mut physics) = (schedule("frame"), schedule("physics"));
    physics.add(grow).add(grow);
    frame.add(paint).add(grow).add(alone).add(count).add(listen).add(save);
    frame.add(physics.every(Duration::from_millis(20)));
    let expected = "\
frame:
  paint
  grow
    waits for paint, which writes `Red`, since this filters on it
  alone
  count
    waits for grow, which writes `Changed<u32>`, since this filters on it
  listen
    waits for count, which writes the resource `Messages<char>`, since this reads it
  save, which runs alone since it needs `&mut World`
  physics, which runs alone since it is a schedule, every 20ms:
    grow
    grow #2
      waits for grow, which writes `u32`, since this writes it
";
    assert_eq!(frame.to_string(), expected);
}
