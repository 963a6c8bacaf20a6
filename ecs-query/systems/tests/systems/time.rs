//! Fixed steps.

use std::time::Duration;

use ecs_query::World;
use ecs_systems::*;

use crate::*;

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn tell_time(time: Res<Time>, mut log: ResMut<Log>) {
    log.push(format!("{}@{}", time.delta().as_millis(), time.elapsed().as_millis()));
}

fn stepper(name: &str) -> Schedule {
    let mut stepper = schedule(name);
    stepper.add(tell_time);
    stepper
}

fn run_for(frame: &mut Schedule, world: &mut World, delta: Duration) -> Log {
    frame.run_for(world, delta).unwrap();
    std::mem::take(&mut world.resource_mut::<Log>())
}

#[test]
fn steps_carry_their_remainder_and_may_nest() {
    let (mut world, mut frame, mut outer) = (world(), schedule("frame"), stepper("outer"));
    outer.add(stepper("inner").every(ms(4)));
    frame.add(outer.every(ms(10))).add(tell_time);
    assert_eq!(run_for(&mut frame, &mut world, ms(9)), ["9@9"]);
    let log = run_for(&mut frame, &mut world, ms(16));
    assert_eq!(log, ["10@10", "4@4", "4@8", "10@20", "4@12", "4@16", "4@20", "16@25"]);
    assert_eq!(world.resource::<Time>().overstep("outer"), Some(0.5));
    assert_eq!(run(&mut frame, &mut world), ["16@25"], "the same delta does not count twice");
}

#[test]
fn no_time_passes_during_a_pause_and_a_stall_is_cut_short() {
    let (mut world, mut frame) = (world(), schedule("frame"));
    frame.add(stepper("physics").every_at_most(ms(10), 2).run_if(|is_on: Res<bool>| *is_on));
    world.insert_resource(false);
    assert!(run_for(&mut frame, &mut world, ms(500)).is_empty());
    world.insert_resource(true);
    assert_eq!(run_for(&mut frame, &mut world, ms(10)), ["10@10"]);
    assert_eq!(run_for(&mut frame, &mut world, ms(1007)), ["10@20", "10@30"]);
    assert_eq!(run_for(&mut frame, &mut world, ms(3)), ["10@40"]);
    assert_eq!(run_for(&mut frame, &mut world, Duration::MAX).len(), 2);
}

#[test]
fn a_fixed_step_without_time_says_what_to_call() {
    let error =
        schedule("frame").add(stepper("physics").every(ms(1))).run(&mut world()).unwrap_err();
    assert!(
        error.to_string().contains("`physics`") && error.to_string().contains("run_for"),
        "{error}"
    );
}
