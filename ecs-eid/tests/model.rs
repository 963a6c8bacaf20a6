//! The column against a sorted list.

use std::collections::BTreeMap;

use ecs_core::{Index, Rearrange};
use ecs_eid::raw::Column;
use ecs_eid::{AllocError, Eid, EidColumn};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Debug)]
enum Op {
    Allocate(usize),
    /// Frees a stretch of the live eids, but for every `spare`th.
    Free {
        from: f64,
        count: usize,
        spare: usize,
    },
    Update,
    Compact,
}

fn op() -> impl Strategy<Value = Op> {
    let count = prop_oneof![1..70usize, 1..6000usize];
    let spare = prop_oneof![Just(usize::MAX), 1..4usize, 50..300usize];
    prop_oneof![
        4 => count.clone().prop_map(Op::Allocate),
        4 => (0.0..1.0, count, spare).prop_map(|(from, count, spare)| Op::Free { from, count, spare }),
        4 => Just(Op::Update),
        1 => Just(Op::Compact),
    ]
}

fn config() -> ProptestConfig {
    let cases = if cfg!(miri) { 1 } else { 48 };
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

fn follow(model: &mut BTreeMap<Eid, Index>, step: &Rearrange) {
    model.values_mut().for_each(|index| *index = step.renumber(*index).expect("it is live"));
}

fn eid(number: u64) -> Eid {
    Eid::new(number).unwrap()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn column_agrees_with_a_map(first in prop_oneof![Just(1), 1..u64::MAX / 2], ops in prop::collection::vec(op(), 1..40)) {
        let mut column = EidColumn::with_first_eid(eid(first));
        let (mut model, mut next) = (BTreeMap::new(), first);
        for op in ops {
            match op {
                Op::Allocate(count) => for _ in 0..count {
                    let (new, index) = column.allocate(|_| unreachable!()).unwrap();
                    prop_assert_eq!(new.get(), next);
                    model.insert(new, index);
                    next += 1;
                },
                Op::Free { from, count, spare } => {
                    let stretch = model.keys().skip((from * model.len() as f64) as usize).take(count);
                    let doomed: Vec<Eid> = stretch.zip(1..).filter(|(_, n)| n % spare != 0).map(|(&eid, _)| eid).collect();
                    for eid in doomed {
                        prop_assert_eq!(column.free(eid), model.remove(&eid));
                    }
                }
                Op::Update => column.update(|step| follow(&mut model, step)),
                Op::Compact => {
                    column.compact(|step| follow(&mut model, step));
                    prop_assert!(model.values().map(|index| index.get()).eq(0..model.len() as u32));
                }
            }
            prop_assert!(column.iter().eq(model.iter().map(|(&eid, &index)| (eid, index))));
            let all = (first.saturating_sub(70).max(1)..next + 1100).map(eid);
            prop_assert!(all.clone().all(|eid| column.index_of(eid) == model.get(&eid).copied()));
            prop_assert!(column.indexes_of(all.clone()).eq(all.map(|eid| model.get(&eid).copied())));
        }
    }

    #[test]
    fn runs_of_eids_resolve_at_any_density(
        runs in prop::collection::vec((prop_oneof![0..3u64, 0..2000u64, 0..1u64 << 40], prop_oneof![1..3u32, 1..2000u32]), 1..60),
        kill_every in 1..5usize,
    ) {
        let (mut column, mut eids) = (Column::new(Eid::MIN), Vec::new());
        for &(gap, count) in &runs {
            let first = column.next().get() + gap;
            column.push_run(eid(first), count);
            eids.extend(first..first + u64::from(count));
        }
        let third = eids.len() / 3;
        for position in (third..2 * third).step_by(kill_every) {
            column.space_mut().kill(position as u32);
            eids[position] = 0;
        }
        eids.retain(|&eid| eid != 0);
        column.update(|_| {});
        for &around in eids.iter().step_by(97) {
            let first = around.saturating_sub(1500).max(1);
            let mut found = Vec::new();
            column.for_each_word(first, 3000, |at, bits| {
                let live = ecs_core::raw::ones(bits & column.space().live().word(at));
                found.extend(live.map(|bit| column.eid_at(at as u32 * 64 + bit).get()));
            });
            let expected = &eids[eids.partition_point(|&eid| eid < first)..eids.partition_point(|&eid| eid < first + 3000)];
            prop_assert_eq!(&found, expected);
            prop_assert_eq!(column.count_kept(first, 3000), expected.len() as u64);
        }
    }
}

#[test]
fn eids_end_with_a_refusal_and_never_wrap() {
    let mut column = EidColumn::with_first_eid(eid(u64::MAX - 2));
    assert_eq!(column.allocate(|_| {}).unwrap().0.get(), u64::MAX - 2);
    assert_eq!(column.allocate(|_| {}).unwrap().0, Eid::MAX);
    assert_eq!(column.allocate(|_| {}), Err(AllocError::OutOfEids));
    assert_eq!(column.index_of(Eid::MAX), Index::new(1));
    assert_eq!(column.index_of(eid(u64::MAX)), None);
}

#[test]
fn optional_eid_takes_eight_bytes() {
    assert_eq!(size_of::<Option<Eid>>(), 8);
    assert_eq!(format!("{0} {0:?}", eid(7)), "7 Eid(7)");
}
