//! What each kind of parameter gives.

use ecs_query::{Changed, Commands, Eid, Flag, Relation, Term};
use ecs_systems::*;

use crate::*;

fn eid(number: u64) -> Eid {
    Eid::new(number).unwrap()
}

#[test]
fn two_queries_write_one_type_in_nested_loops() {
    let (mut world, mut frame) = (world(), schedule("frame"));
    frame.add(|mut reds: Query<&mut u32, With<Red>>, mut rest: Query<&mut u32, Without<Red>>| {
        reds.for_each(|red| rest.for_each(|other| (*red, *other) = (*red + 10, *other + 100)));
    });
    run(&mut frame, &mut world);
    assert_eq!(numbers(&world), [201, 22, 203, 24]);
}

#[test]
fn a_query_gives_the_same_however_it_is_first_used() {
    #[derive(Term)]
    struct Number<'q>(Eid, &'q u32);

    let (mut world, mut frame) = (world(), schedule("frame"));
    frame.add(
        |mut a: Query<Number, With<Red>>,
         mut b: Query<&u32, WithAny<(Red, i8)>>,
         mut log: ResMut<Log>| {
            let by_ref = a.read_all().map(|number| *number.1).sum::<u32>();
            let folded = b.fold(0, |sum, number| sum + number);
            note(
                &mut log,
                (
                    by_ref,
                    a.fold(0, |sum, number| sum + number.1),
                    a.first().map(|number| number.0.get()),
                ),
            );
            note(&mut log, (folded, b.get(eid(4)).copied(), b.read(eid(3)), b.count()));
            note(&mut log, b.among([eid(1), eid(4)]).single());
        },
    );
    for _ in 0..3 {
        assert_eq!(
            run(&mut frame, &mut world),
            ["(6, 6, Some(2))", "(6, Some(4), None, 2)", "Ok(4)"]
        );
    }
}

#[test]
fn a_query_that_has_long_been_empty_sees_its_first_match_even_within_one_system() {
    #[derive(Default)]
    struct Blue;

    let (mut world, mut frame) = (world(), schedule("frame"));
    world.insert_resource(false);
    frame.add(
        |is_on: Res<bool>,
         mut all: Query<Flag<Blue>>,
         mut blues: Query<&u32, With<Blue>>,
         mut log: ResMut<Log>| {
            let before = blues.fold(0, |count, _| count + 1);
            all.for_each(|blue| blue.set_to(*is_on));
            note(&mut log, (before, blues.iter().count()));
        },
    );
    (0..10).for_each(|_| assert_eq!(run(&mut frame, &mut world), ["(0, 0)"]));
    world.insert_resource(true);
    assert_eq!(run(&mut frame, &mut world), ["(0, 4)"]);
}

#[test]
fn a_view_keeps_its_diff_and_shares_a_type_with_a_query() {
    let (mut world, mut frame) = (world(), schedule("frame"));
    (1..=4).for_each(|number| _ = world.add_to_group(eid(number), number as u32));
    frame.add(
        |mut cell: Local<u32>,
         reds: Query<&u32, With<Red>>,
         mut near: View<&mut u32, Without<Red>>,
         mut log: ResMut<Log>| {
            near.set_groups([*cell + 1, *cell + 2]);
            *cell += 2;
            (0..2).for_each(|_| {
                near.query().for_each(|number| *number += reds.read(eid(4)).unwrap())
            });
            let diff = near.diff();
            note(&mut log, (diff.entered()[0].get(), diff.left().len()));
        },
    );
    assert_eq!(
        [run(&mut frame, &mut world), run(&mut frame, &mut world)],
        [["(1, 0)"], ["(3, 1)"]]
    );
    assert_eq!(numbers(&world), [9, 2, 11, 4]);
}

#[test]
fn a_watcher_sees_the_writes_of_its_own_system_and_misses_none_while_that_cannot_run() {
    let (mut world, mut frame) = (world(), schedule("frame"));
    frame.add(|mut all: Query<&mut u32>, seen: Watcher<u32>, _: Res<u8>, mut log: ResMut<Log>| {
        *all.get(eid(1)).unwrap() += 1;
        note(&mut log, (seen.added().len(), seen.changed().len(), seen.removed().len()));
    });
    assert!(frame.run(&mut world).is_err());
    world.insert_resource(0u8);
    assert_eq!(run(&mut frame, &mut world), ["(4, 0, 0)"]);
    world.despawn(eid(2)).unwrap();
    assert_eq!(run(&mut frame, &mut world), ["(0, 1, 1)"]);
}

#[test]
fn a_filter_on_changes_sees_the_writes_of_an_earlier_system() {
    let (mut world, mut frame) = (world(), schedule("frame"));
    world.track::<u32>();
    frame.add(|mut reds: Query<&mut u32, With<Red>>| reds.for_each(|number| *number += 1));
    frame.add(|changed: Query<Eid, With<Changed<u32>>>, mut log: ResMut<Log>| {
        note(&mut log, changed.count())
    });
    assert_eq!(run(&mut frame, &mut world), ["2"]);
}

#[test]
fn other_entities_and_parents_are_reached_only_for_declared_types() {
    struct ChildOf;
    impl Relation for ChildOf {}

    let (mut world, mut frame) = (world(), schedule("frame"));
    world.relate::<ChildOf>(eid(1), eid(4)).unwrap();
    frame.add(|mut all: Query<&mut u32>| {
        all.for_each_parents_first::<ChildOf, u32>(|own, above| *own += above.unwrap_or(&0))
    });
    frame.add(|mut reds: Query<(Eid, &mut u32), With<Red>>, entities: Entities| {
        reds.for_each_with(|(own, _), others| {
            entities
                .sources::<ChildOf>(own)
                .for_each(|child| *others.get_mut::<u32>(child).unwrap() *= 2)
        });
    });
    frame.add(|mut all: Query<&u32>| {
        all.for_each_with(|_, others| drop(others.get_mut::<u32>(eid(1))))
    });
    frame.add(|mut all: Query<&u32>| all.for_each_parents_first::<ChildOf, u8>(|_, _| {}));
    let error = frame.run(&mut world).unwrap_err().to_string();
    assert!(error.contains("no term `&mut u32`") && error.contains("no term `&u8`"), "{error}");
    assert_eq!(numbers(&world), [10, 2, 3, 4]);
}

#[test]
fn resources_may_be_optional_and_parameters_may_nest() {
    let (mut world, mut frame) = (world(), schedule("frame"));
    frame.add(
        |(present, absent): (Option<ResMut<Log>>, Option<Res<u8>>),
         (commands,): (&mut Commands,)| {
            note(&mut present.unwrap(), absent.is_some());
            commands.run(|world, _| _ = world.insert_resource(1u8));
        },
    );
    assert_eq!([run(&mut frame, &mut world), run(&mut frame, &mut world)], [["false"], ["true"]]);
}
