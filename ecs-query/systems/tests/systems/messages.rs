//! Who gets which messages, and how long they are kept.

use ecs_query::World;
use ecs_systems::*;

use crate::*;

/// Writes the next `count` numbers in each run.
fn counter(count: u32) -> System {
    IntoSystem::into_system(move |mut next: Local<u32>, mut out: Writer<u32>| {
        out.extend(*next..*next + count);
        *next += count;
    })
}

fn listen(mut numbers: Reader<u32>, mut log: ResMut<Log>) {
    note(&mut log, numbers.read());
    assert!(numbers.read().is_empty());
}

fn kept(world: &World) -> usize {
    world.resource::<Messages<u32>>().len()
}

#[test]
fn each_reader_gets_each_message_once_wherever_it_is_listed_and_however_seldom_it_runs() {
    let (mut world, mut frame, mut drawing) = (world(), schedule("frame"), schedule("drawing"));
    frame.add(listen).add(counter(1)).add(listen);
    frame.add(listen.run_if(|| false));
    drawing.add(listen);
    assert_eq!(run(&mut frame, &mut world), ["[]", "[0]"]);
    assert_eq!(run(&mut drawing, &mut world), ["[0]"]);
    assert_eq!(run(&mut frame, &mut world), ["[0]", "[1]"]);
    (0..40).for_each(|_| drop(run(&mut frame, &mut world)));
    assert_eq!(run(&mut drawing, &mut world), [format!("{:?}", Vec::from_iter(1..42))]);
}

#[test]
fn messages_that_all_have_read_are_dropped_but_a_prepared_schedule_gets_them() {
    let (mut world, mut frame, mut menu) = (world(), schedule("frame"), schedule("menu"));
    frame.add(counter(2)).add(listen);
    menu.add(listen);
    (0..3).for_each(|_| drop(run(&mut frame, &mut world)));
    assert_eq!(kept(&world), 2);
    menu.prepare(&mut world).unwrap();
    (0..2).for_each(|_| drop(run(&mut frame, &mut world)));
    assert_eq!(run(&mut menu, &mut world), ["[4, 5, 6, 7, 8, 9]"]);
}

#[test]
fn a_reader_that_only_peeks_keeps_its_messages() {
    let (mut world, mut frame) = (world(), schedule("frame"));
    frame
        .add(counter(1))
        .add(|numbers: Reader<u32>, mut log: ResMut<Log>| note(&mut log, numbers.peek()));
    run(&mut frame, &mut world);
    assert_eq!(run(&mut frame, &mut world), ["[0, 1]"]);
}

#[test]
fn memory_is_bounded_if_a_reader_never_runs_and_it_learns_what_it_has_missed() {
    let (mut world, mut frame) = (world(), schedule("frame"));
    world.insert_resource(false);
    let late = |mut numbers: Reader<u32>, mut log: ResMut<Log>| {
        let (missed, read) = (numbers.missed() as u32, numbers.read());
        assert!(missed > 0 && read.iter().copied().eq(missed..501_000));
        note(&mut log, read.len() >= 65_536);
    };
    frame.add(counter(1000)).add(late.run_if(|is_on: Res<bool>| *is_on));
    for _ in 0..500 {
        run(&mut frame, &mut world);
        assert!(kept(&world) <= 65_536 * 3 / 2 + 1000);
    }
    world.insert_resource(true);
    assert_eq!(run(&mut frame, &mut world), ["true"]);
}

#[test]
fn memory_is_bounded_without_any_reader_and_sixteen_runs_are_always_kept() {
    let (mut world, mut frame) = (world(), schedule("frame"));
    Messages::<u32>::of(&mut world).set_backlog(10);
    frame.add(counter(100));
    for runs in 1..100 {
        run(&mut frame, &mut world);
        assert!((100 * runs.min(16)..=100 * 26).contains(&kept(&world)), "{}", kept(&world));
    }
}

#[test]
fn memory_is_bounded_without_any_schedule() {
    let mut world = World::new();
    Messages::<u32>::of(&mut world).set_backlog(100);
    for number in 0..5000u32 {
        Messages::of(&mut world).write(number);
        assert!(kept(&world) <= 404 + 17, "four backlogs and the last runs");
        Messages::of(&mut world).write('x');
        assert_eq!(Messages::<char>::of(&mut world).read_as("outside"), ['x']);
    }
    assert_eq!(world.resource::<Messages<char>>().len(), 1);
}

#[test]
fn a_late_reader_is_told_what_it_has_missed_and_replays_nothing_that_a_gone_one_held_back() {
    let (mut world, mut frame, mut late) = (world(), schedule("frame"), schedule("late"));
    schedule("gone").add(listen).prepare(&mut world).unwrap();
    frame.add(counter(1)).add(listen);
    late.add(|mut numbers: Reader<u32>, mut log: ResMut<Log>| {
        note(&mut log, (numbers.missed(), numbers.read()))
    });
    (0..5).for_each(|_| drop(run(&mut frame, &mut world)));
    assert_eq!(
        [run(&mut late, &mut world), run(&mut late, &mut world)],
        [["(4, [4])"], ["(0, [])"]]
    );

    assert_eq!(kept(&world), 5);
    Messages::<u32>::of(&mut world).retain_readers(|name| name != "gone/listen");
    run(&mut frame, &mut world);
    assert_eq!(kept(&world), 1);
}
