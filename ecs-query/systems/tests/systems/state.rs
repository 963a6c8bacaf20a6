//! Messages, locals and time in saves and checkpoints.

use std::time::Duration;

use ecs_query::{Error, Purpose, Registry, World};
use ecs_systems::*;

use crate::*;

const FRAME: Duration = Duration::from_millis(7);

/// A game whose reader is a step behind, and whose steps do not line up with its frames.
fn game() -> Schedule {
    fn listen(mut numbers: Reader<u32>, time: Res<Time>, mut log: ResMut<Log>) {
        note(&mut log, (time.elapsed(), numbers.read()));
    }
    fn speak(mut small: Local<u32>, mut large: Local<u32>, mut out: Writer<u32>) {
        (*small, *large) = (*small + 1, *large + 100);
        out.write(*small + *large);
    }
    let (mut frame, mut fixed) = (schedule("frame"), schedule("fixed"));
    fixed.add(listen).add(speak);
    frame.add(fixed.every(Duration::from_millis(10)));
    frame
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry
        .saved_and_cloned::<Messages<u32>>("numbers", 1)
        .saved_and_cloned::<Locals<u32>>("counts", 1);
    registry.saved_and_cloned::<Time>("time", 1).saved_and_cloned::<Log>("log", 1);
    registry.saved_and_cloned::<u32>("number", 1).tag::<Red>("red");
    registry
}

fn play(frame: &mut Schedule, world: &mut World, frames: usize) -> Log {
    (0..frames).for_each(|_| frame.run_for(world, FRAME).unwrap());
    std::mem::take(&mut world.resource_mut::<Log>())
}

#[test]
fn a_rollback_and_a_load_into_a_new_schedule_replay_alike() {
    let (mut world, mut frame, registry, mut bytes) = (world(), game(), registry(), Vec::new());
    let start = world.checkpoint(&registry).unwrap();
    let opening = play(&mut frame, &mut world, 4);
    let middle = world.checkpoint(&registry).unwrap();
    world.save(&mut bytes, &registry).unwrap();
    let ending = play(&mut frame, &mut world, 2);
    assert_eq!(ending, ["(30ms, [202])", "(40ms, [303])"]);

    world.rollback(&middle, &registry).unwrap();
    assert_eq!(play(&mut frame, &mut world, 2), ending);
    let mut loaded = World::load(&bytes[..], &registry).unwrap();
    assert_eq!(play(&mut game(), &mut loaded, 2), ending);
    assert_eq!(
        loaded.checksum(&registry).unwrap().value(),
        world.checksum(&registry).unwrap().value()
    );
    world.rollback(&start, &registry).unwrap();
    assert_eq!(play(&mut frame, &mut world, 4), opening);
}

#[test]
fn state_that_is_not_registered_is_refused_and_scratch_needs_nothing() {
    let (mut world, mut frame) = (World::new(), schedule("frame"));
    frame.add(|mut buffer: Scratch<Vec<u8>>| buffer.push(1)).run(&mut world).unwrap();
    assert_eq!(Registry::new().check(&world, &[Purpose::Saves, Purpose::Checkpoints]), Ok(()));
    frame.add((|_: Local<i8>| {}).run_if(|| false)).run(&mut world).unwrap();
    assert!(
        matches!(world.checkpoint(&Registry::new()), Err(Error::NotCloneable(name)) if name.ends_with("Locals<i8>"))
    );
}

#[test]
fn a_system_can_roll_the_world_back_to_before_any_state_existed() {
    let (mut world, mut frame, registry) = (world(), schedule("frame"), registry());
    let start = world.checkpoint(&registry).unwrap();
    frame.add(move |world: &mut World| world.rollback(&start, &registry));
    frame.add(|mut runs: Local<u32>, mut out: Writer<u32>| {
        out.write(std::mem::replace(&mut runs, 9))
    });
    frame.add(|mut numbers: Reader<u32>, mut log: ResMut<Log>| note(&mut log, numbers.read()));
    (0..3).for_each(|_| assert_eq!(run(&mut frame, &mut world), ["[0]"]));
}

#[test]
fn saved_messages_and_locals_migrate() {
    let (mut world, mut bytes, mut newer) = (world(), Vec::new(), Registry::new());
    play(&mut game(), &mut world, 2);
    world.save(&mut bytes, &registry()).unwrap();
    newer.skip_unknown().saved::<Messages<i64>>("numbers", 2).saved::<Locals<i64>>("counts", 2);
    newer
        .migrated(1, |old: Messages<u32>| old.map(i64::from))
        .migrated(1, |old: Locals<u32>| old.map(i64::from));
    let mut loaded = World::load(&bytes[..], &newer).unwrap();
    assert_eq!(Messages::<i64>::of(&mut loaded).read_as("fixed/listen"), [101]);
    assert!(
        loaded.resource::<Locals<i64>>().iter().eq([("fixed/speak", &1), ("fixed/speak/2", &100)])
    );
}

#[test]
fn different_systems_under_one_name_are_refused_and_leave_the_first_its_state() {
    fn count(mut runs: Local<u32>, mut log: ResMut<Log>) {
        *runs += 1;
        note(&mut log, *runs);
    }
    fn listen(mut numbers: Reader<u32>, mut log: ResMut<Log>) {
        note(&mut log, numbers.read());
    }
    fn idle() {}
    fn counting(runs: Local<u32>, log: ResMut<Log>) -> bool {
        count(runs, log);
        true
    }
    fn stepping<S>(system: impl IntoSystem<S>, step: Duration) -> System {
        let mut fixed = schedule("fixed");
        fixed.add(system);
        fixed.every(step)
    }
    let cases = [
        (
            count.into_system(),
            (|mut runs: Local<u32>| *runs = 9).named("count"),
            "frame/count",
            "2",
        ),
        (
            listen.into_system(),
            (|mut all: Reader<u32>| _ = all.read()).named("listen"),
            "frame/listen",
            "[7]",
        ),
        (idle.run_if(counting), idle.run_if(|_: Local<u32>| true), "frame/idle", "2"),
        (stepping(count, FRAME), stepping(|| {}, FRAME), "fixed", "2"),
        (stepping(count, FRAME), stepping(count, FRAME * 5), "fixed", "2"),
    ];
    for (own, other, name, next) in cases {
        let (mut world, mut first, mut second) = (world(), schedule("frame"), schedule("frame"));
        play(first.add(own), &mut world, 1);
        Messages::of(&mut world).write(7u32);
        let error = second.add(other).run(&mut world).unwrap_err().to_string();
        assert!(error.contains(&format!("keeps state under the name {name:?}")), "{error}");
        assert_eq!(play(&mut first, &mut world, 1), [next]);
        drop(first);
        second.run(&mut world).unwrap();
    }
}

#[test]
fn a_schedule_that_is_built_again_carries_on_while_the_old_one_exists() {
    let (mut alone, mut shared, mut twins) = (world(), world(), [game(), game()]);
    let in_turn: Log = (0..9).flat_map(|at| play(&mut twins[at % 2], &mut shared, 1)).collect();
    assert_eq!(in_turn, play(&mut game(), &mut alone, 9));

    play(&mut game(), &mut shared, 2);
    let impostor = (|_: Local<u32>| {}).named("speak");
    assert!(schedule("fixed").add(impostor).run(&mut shared).is_err());
}
