//! When commands apply, conditions, nested schedules, and times.

use std::time::{Duration, Instant};

use ecs_query::{Commands, Eid, Error, World};
use ecs_systems::*;

use crate::*;

fn spawn(commands: &mut Commands) {
    commands.spawn((0u32,));
}

fn count(entities: Entities, mut log: ResMut<Log>) {
    note(&mut log, entities.len());
}

#[test]
fn commands_apply_at_each_kind_of_point_and_not_before() {
    let (mut world, mut frame, mut nested) = (world(), schedule("frame"), schedule("nested"));
    world.insert_resource(Commands::new());
    nested.add(count).add(|mut shared: ResMut<Commands>| spawn(&mut shared));
    frame.add(spawn).add(count).apply_commands().add(count);
    frame.add(spawn).add(|world: &mut World| assert_eq!(world.len(), 6));
    frame.add(spawn).add(nested).add(count).add(spawn);
    assert_eq!(run(&mut frame, &mut world), ["4", "5", "7", "8"]);
    assert_eq!(world.len(), 9);
}

#[test]
fn an_update_comes_only_where_it_is_listed() {
    fn doom(mut reds: Query<Eid, With<Red>>, commands: &mut Commands) {
        reds.for_each(|eid| commands.despawn_later(eid));
    }
    let (mut world, mut frame) = (world(), schedule("frame"));
    frame.add(doom).apply_commands().add(count).update().add(count);
    assert_eq!(run(&mut frame, &mut world), ["4", "2"]);
}

#[test]
fn skipped_commands_are_listed_with_their_system_for_one_run() {
    fn kill(mut reds: Query<Eid, With<Red>>, commands: &mut Commands) {
        reds.first().into_iter().for_each(|eid| commands.despawn(eid));
    }
    let (mut world, mut frame) = (world(), schedule("frame"));
    frame.add(kill).add(kill.named("again").run_if(|entities: Entities| entities.len() == 4));
    run(&mut frame, &mut world);
    let [(system, skipped)] = frame.skipped() else { panic!("{:?}", frame.skipped()) };
    assert!(system == "again" && matches!(skipped.error, Error::NoEntity(_)));
    run(&mut frame, &mut world);
    assert!(frame.skipped().is_empty());
}

#[test]
fn conditions_are_tested_in_order_at_their_systems_turn_for_every_kind_of_system() {
    fn every_other(mut runs: Local<u32>) -> bool {
        *runs += 1;
        runs.is_multiple_of(2)
    }
    let (mut world, mut frame, mut nested) = (world(), schedule("frame"), schedule("nested"));
    nested.add(|mut log: ResMut<Log>| note(&mut log, 3));
    frame.add((|mut log: ResMut<Log>| note(&mut log, 1)).run_if(every_other).run_if(every_other));
    frame.add(
        (|world: &mut World| world.resource_mut::<Log>().push("2".into())).run_if(every_other),
    );
    frame.add(nested.run_if(|log: Res<Log>| log.len() == 1));
    let logs = [(); 4].map(|()| run(&mut frame, &mut world).concat());
    assert_eq!(logs, ["", "23", "", "12"]);
}

#[test]
fn one_schedule_serves_several_worlds_in_turn() {
    let (mut worlds, mut frame) = ([world(), World::new()], schedule("frame"));
    frame.add(|mut all: Query<&mut u32>, mut runs: Local<u32>| {
        *runs += 1;
        all.for_each(|number| *number += *runs);
    });
    for turn in 0..8 {
        frame.run(&mut worlds[usize::from(turn % 4 != 0)]).unwrap();
    }
    assert_eq!(numbers(&worlds[0]), [4, 5, 6, 7]);
}

#[test]
fn each_system_has_a_time_of_at_least_what_it_has_waited() {
    const PAUSE: Duration = Duration::from_micros(200);
    fn wait() {
        let began = Instant::now();
        while began.elapsed() < PAUSE {}
    }
    let (mut world, mut frame, mut nested) = (world(), schedule("frame"), schedule("nested"));
    nested.add(wait);
    frame.add(wait).add(nested).time_every_run(true);
    run(&mut frame, &mut world);
    let timings: Vec<_> = frame
        .timings()
        .iter()
        .map(|timing| (timing.schedule, timing.system, timing.time >= PAUSE))
        .collect();
    assert_eq!(
        timings,
        [("frame", "wait", true), ("frame", "nested", true), ("nested", "wait", true)]
    );
}
