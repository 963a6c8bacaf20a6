//! The reverse index: when it exists, and that it agrees with the groups.

use ecs_group::{Group, Groups};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn all_live(_: u64) -> bool {
    true
}

/// Ids 1 to `len`, dealt out to `count` groups.
fn dealt(count: u32, len: u64) -> Groups {
    let mut groups = Groups::new();
    (1..=len).for_each(|id| _ = groups.insert((id % u64::from(count)) as u32, id, &all_live));
    groups
}

fn look_up(groups: &Groups, id: u64) -> Option<Vec<(u32, u64)>> {
    groups.look_up(std::slice::from_ref(&(id..id + 1)))
}

/// Asks until there is an index, and returns how many calls that took.
fn build(groups: &Groups) -> usize {
    (1..100_000).find(|_| look_up(groups, 1).is_some()).expect("an index is built")
}

#[test]
fn no_call_builds_much_of_the_index() {
    let mut groups = dealt(200, 20_000);
    groups.insert_run(1000, 1, 500_000, &all_live);
    let mut sizes = vec![groups.heap_bytes()];
    while look_up(&groups, 207).is_none() {
        sizes.push(groups.heap_bytes());
    }
    let whole = groups.heap_bytes() - sizes[0];
    assert!(sizes.len() < 250 && sizes.windows(2).all(|two| two[1] < two[0] + whole / 20));
    assert_eq!(look_up(&groups, 207), Some(vec![(7, 207), (1000, 207)]));
}

#[test]
fn a_few_calls_or_a_few_groups_build_nothing() {
    for (count, calls) in [(200, 5), (4, 1000)] {
        let groups = dealt(count, 2000);
        let bytes = groups.heap_bytes();
        assert!((0..calls).all(|_| look_up(&groups, 1).is_none()));
        assert!(groups.heap_bytes() < bytes + 200);
    }
}

#[test]
fn calls_among_many_more_changes_build_nothing() {
    let mut groups = dealt(20, 2000);
    let bytes = groups.heap_bytes();
    for _ in 0..500 {
        assert!((0..10).all(|_| groups.remove(1, 1) && groups.insert(1, 1, &all_live)));
        assert!(look_up(&groups, 1).is_none() && groups.heap_bytes() < bytes + 200);
    }
}

#[test]
fn an_index_that_nobody_asks_is_freed_a_part_at_a_time() {
    let mut groups = dealt(200, 100_000);
    let bytes = groups.heap_bytes();
    build(&groups);
    let whole = groups.heap_bytes() - bytes;
    for frame in 0..1100 {
        let before = groups.heap_bytes();
        groups.end_frame();
        assert!(before - groups.heap_bytes() < if frame < 1000 { 1 } else { whole / 4 });
    }
    assert_eq!(groups.heap_bytes(), bytes);
}

#[test]
fn an_index_that_changes_have_outrun_is_not_used_and_is_built_again() {
    let mut groups = dealt(20, 2000);
    build(&groups);
    (2001..6000).for_each(|id| _ = groups.insert(3, id, &all_live));
    assert_eq!(look_up(&groups, 5999), None);
    build(&groups);
    assert!(groups.check_reverse_index());
}

#[test]
fn an_append_to_the_group_of_the_last_insert_reaches_a_new_index() {
    let mut groups = dealt(20, 2003);
    build(&groups);
    groups.insert(3, 2004, &all_live);
    assert_eq!(look_up(&groups, 2004), Some(vec![(3, 2004)]));
}

#[test]
fn the_highest_ids_are_indexed() {
    let mut groups = dealt(20, 100);
    groups.insert_run(1, u64::MAX - 40, 41, &all_live);
    build(&groups);
    groups.insert_run(2, u64::MAX - 1, 2, &all_live);
    groups.insert_run(2, u64::MAX - 3, 4, &all_live);
    groups.prune(&|id| id != u64::MAX - 1);
    assert!(groups.check_reverse_index());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: if cfg!(miri) { 1 } else { 48 },
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_index_follows_every_change_while_it_is_built_and_after(
        ops in prop::collection::vec((0..11, 0..12u32, 1..3000u64, 1..900u64, 1..5usize, 0..30usize), 1..60),
    ) {
        let mut groups = dealt(30, 3000);
        groups.begin_delta();
        for (verb, group, first, count, stride, calls) in ops {
            let ids = (first..first + count).step_by(stride);
            let is_live = |id: u64| !(first..first + count * 3).contains(&id) || id.is_multiple_of(5);
            match verb {
                0 => ids.take(60).for_each(|id| _ = groups.insert(group, id, &is_live)),
                1 => groups.insert_run(group, first, count, &is_live),
                2 => ids.take(60).for_each(|id| _ = groups.remove(group, id)),
                3 => _ = groups.take(group),
                4 => _ = groups.put(group, Group::from_iter(ids)),
                5 => groups.prune(&is_live),
                6 => groups.traverse(group, &is_live, |_, _| 0),
                7 => _ = groups.retain_parts(group, first, |first, _, keep| keep(first, 1)),
                8 => _ = groups.check_along(&mut groups.lap(), 0, &is_live),
                9 => {
                    let back = groups.begin_delta().inverted();
                    groups.apply(back);
                }
                _ if count < 200 => groups.clone_from(&dealt(25, count + 25)),
                _ => _ = groups.begin_delta(),
            }
            groups.check_reverse_index();
            for id in (first..).take(calls) {
                let has = |&group: &u32| groups.get(group).unwrap().contains(id);
                let listed = groups.ids().into_iter().filter(has).map(|group| (group, id));
                prop_assert!(look_up(&groups, id).is_none_or(|found| listed.eq(found)));
            }
        }
        build(&groups);
        prop_assert!(groups.check_reverse_index());
    }
}
