//! Whether a world has ever held a type shows in no result.

use std::fmt::Debug;

use ecs_query::{Eid, Error, Flag, Has, World};

use crate::probe::{Blue, Red, eid, numbered};

/// Asks a world that has never held `Red` or `u8`, and one that has.
#[track_caller]
fn either_way<T: Debug + PartialEq>(expected: T, ask: impl Fn(&World) -> T) {
    for has_held in [false, true] {
        let mut world = numbered(5000);
        if has_held {
            world.insert(eid(5000), (Red, 1u8)).unwrap();
            world.remove_all::<Red>();
            world.remove::<u8>(eid(5000));
        }
        assert_eq!(ask(&world), expected, "has held: {has_held}");
    }
}

fn redden(world: &World, number: u64) {
    world.query::<Flag<Red>>().get(eid(number)).unwrap().set();
}

#[test]
fn a_filter_sees_a_tag_that_is_first_set_after_the_query_opened() {
    either_way([4999, 1, 1], |world| {
        let all = || world.query::<Eid>();
        let queries =
            [all().without::<Red>(), all().with::<Red>(), all().with_any::<(Blue, Red)>()];
        redden(world, 7);
        queries.map(|query| query.count())
    });
}

#[test]
fn a_work_list_ends() {
    either_way(0, |world| {
        let waiting = world.query::<Eid>().without::<Red>();
        waiting.add_tag::<Red>();
        waiting.count()
    });
}

#[test]
fn has_sees_a_tag_that_its_own_query_sets() {
    either_way(Some(true), |world| {
        let mut query = world.query::<(Has<Red>, Flag<Red>)>();
        query.for_each(|(_, red)| red.set());
        query.first().map(|(has, _)| has)
    });
}

#[test]
fn a_running_pass_sees_as_much_of_a_new_tag_as_of_an_old_one() {
    either_way(4999, |world| {
        let mut waiting = world.query::<Eid>().without::<Red>();
        waiting.iter().inspect(|_| redden(world, 4500)).count()
    });
}

#[test]
fn borrows_conflict_whether_or_not_anybody_has_the_type() {
    either_way(Some(Error::Borrowed("u8")), |world| {
        let _writer = world.query::<&mut u8>();
        world.try_query::<Option<&u8>>().err()
    });
    either_way(true, |world| {
        let _reader = world.query::<&Red>();
        world.try_query::<Flag<Red>>().is_err()
    });
}

#[test]
fn asking_about_a_type_does_not_list_it() {
    let mut world = numbered(1);
    let before = (world.memory().pools, world.memory().tags, format!("{world:?}"));
    assert_eq!(world.query::<&u8>().with::<Red>().count(), 0);
    world.update();
    assert_eq!((world.memory().pools, world.memory().tags, format!("{world:?}")), before);
}
