//! The table of groups against sorted sets.

use std::collections::{BTreeMap, BTreeSet};

use ecs_group::{Group, Groups, encode};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Copy, Debug)]
enum Verb {
    Append,
    AppendRun,
    Insert,
    Remove,
    Kill,
    Traverse,
    Prune,
    Clone,
}

/// A verb, a group, where its ids begin, their number and their stride.
fn op() -> impl Strategy<Value = (Verb, u32, f64, usize, u64)> {
    use Verb::*;
    let verbs = vec![Append, Append, AppendRun, Insert, Remove, Kill, Kill, Traverse, Prune, Clone];
    let count = prop_oneof![1..5usize, 1..3000usize];
    let stride = prop_oneof![Just(1), 1..4u64, 100..300u64, 1..1u64 << 40];
    (prop::sample::select(verbs), 0..3u32, 0.0..1.0, count, stride)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn decoding_gives_each_member_once(
        gaps in prop::collection::vec((0..50u32, any::<u64>(), 1..4u64), 0..400),
        longest in 1..50u32,
    ) {
        let (mut group, mut last, mut decoded) = (Group::new(), 0, Vec::new());
        for (bits, gap, count) in gaps {
            last += 1 + gap % (1 << (bits % longest));
            group.insert_run(last, count);
            last += count - 1;
        }
        group.decode(|first, count| decoded.extend(first..first + count));
        prop_assert!(group.iter().eq(decoded));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: if cfg!(miri) { 1 } else { 64 },
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn groups_keep_exactly_their_live_members(ops in prop::collection::vec(op(), 1..50)) {
        let (mut groups, mut live, mut last) = (Groups::new(), BTreeSet::new(), 0u64);
        let mut model: BTreeMap<u32, BTreeSet<u64>> = (0..3).map(|id| (id, BTreeSet::new())).collect();
        for (verb, id, from, count, stride) in ops {
            let picks = live.iter().skip((from * live.len() as f64) as usize).step_by(stride as usize % 5 + 1);
            let picks: Vec<u64> = picks.take(count).copied().collect();
            let members = model.get_mut(&id).unwrap();
            match verb {
                Verb::Append => for _ in 0..count {
                    last += stride;
                    prop_assert!(groups.insert(id, last, &|id| live.contains(&id)));
                    live.insert(last);
                    members.insert(last);
                },
                Verb::AppendRun => {
                    let run = last + stride..last + stride + count as u64;
                    groups.insert_run(id, run.start, count as u64, &|id| live.contains(&id));
                    live.extend(run.clone());
                    members.extend(run.clone());
                    last = run.end;
                }
                Verb::Insert => for pick in picks {
                    prop_assert_eq!(groups.insert(id, pick, &|id| live.contains(&id)), members.insert(pick));
                },
                Verb::Remove => for pick in picks {
                    prop_assert_eq!(groups.remove(id, pick), members.remove(&pick));
                },
                Verb::Kill => for pick in picks {
                    live.remove(&pick);
                    model.values_mut().for_each(|members| _ = members.remove(&pick));
                },
                Verb::Traverse => {
                    let mut seen = Vec::new();
                    groups.traverse(id, &|id| live.contains(&id), |first, count| {
                        let before = seen.len();
                        seen.extend((first..first + count).filter(|id| live.contains(id)));
                        (seen.len() - before) as u64
                    });
                    prop_assert!(seen.iter().eq(&*members));
                    prop_assert!(groups.get(id).map_or(0, Group::len) * 2 <= members.len() * 3);
                }
                Verb::Prune => {
                    groups.prune(&|id| live.contains(&id));
                    groups.shrink_to_fit();
                    let all: BTreeSet<u64> = model.values().flatten().copied().collect();
                    prop_assert!(groups.union([2, 0, 9, 1, 0]).iter().eq(&all));
                }
                Verb::Clone => {
                    let mut other = groups.clone();
                    other.take(id);
                    other.clone_from(&groups);
                    groups = other;
                }
            }
            for (&id, members) in &model {
                let empty = Group::new();
                let group = groups.get(id).unwrap_or(&empty);
                let held: Vec<u64> = group.iter().collect();
                prop_assert!(held.iter().filter(|id| live.contains(id)).eq(members));
                prop_assert_eq!((group.len(), group.to_bytes()), (held.len(), encode(&held).unwrap()));
                prop_assert!(members.iter().step_by(50).all(|&id| group.contains(id)));
            }
        }
    }
}

#[test]
fn pruning_any_member_and_then_appending_loses_nobody() {
    let ids = [1, 200, 20_000, 20_001, 3_000_000];
    for dead in ids {
        let mut group: Group = ids.into_iter().collect();
        group.prune(&|id| id != dead);
        group.insert(3_000_001);
        let mut seen = Vec::new();
        group.for_each_live(&|_| true, |id| seen.push(id));
        assert!(seen.into_iter().eq(ids.into_iter().filter(|&id| id != dead).chain([3_000_001])));
    }
}

#[test]
fn groups_that_are_never_read_do_not_leak() {
    for group_of in [|_| 0, |id: u64| (id / 50) as u32] {
        let mut groups = Groups::new();
        for id in 1..500_000u64 {
            groups.insert(group_of(id), id, &|old| old + 1000 > id);
        }
        assert!(groups.heap_bytes() < 20_000, "{}", groups.heap_bytes());
    }
}

#[test]
fn a_table_of_many_groups_grows_and_shrinks_in_parts_and_loses_none() {
    let (mut groups, live) = (Groups::new(), |_| true);
    let id = |n: u32| if n.is_multiple_of(2) { n } else { n.wrapping_mul(0x9e37_79b9) | 1 };
    let holds = |groups: &Groups, n| groups.get(id(n)).is_some_and(|g| g.iter().eq([u64::from(n)]));
    (1..=300_000).for_each(|n| assert!(groups.insert(id(n), n.into(), &live)));
    assert!((1..=300_000).all(|n| holds(&groups, n)) && groups.len() == 300_000);
    let full = groups.heap_bytes();

    let stays = |n: &u32| n.is_multiple_of(99);
    (1..=300_000).filter(|n| !stays(n)).for_each(|n| assert!(groups.remove(id(n), n.into())));
    assert!((1..=300_000).all(|n| holds(&groups, n) == stays(&n)));
    assert!(groups.heap_bytes() < full / 40, "{} of {full}", groups.heap_bytes());
}
