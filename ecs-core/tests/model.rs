//! A pool and a tag set against a sorted map, through rearranges.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use ecs_core::{Index, IndexSpace, Pool, Rearrange, TagSet};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Copy, Debug)]
enum Verb {
    Allocate,
    Insert,
    Remove,
    Tag,
    Untag,
    Free,
    Update,
    Compact,
    Shrink,
    Clone,
}

/// A verb, and the indexes for it: where they begin, how far they reach, and their stride.
fn op() -> impl Strategy<Value = (Verb, f64, usize, usize)> {
    use Verb::*;
    let verbs = vec![
        Allocate, Insert, Insert, Remove, Tag, Untag, Free, Free, Update, Update, Compact, Shrink,
        Clone,
    ];
    let reach = prop_oneof![1..100usize, 1..3000usize, 1..30_000usize];
    let stride = prop_oneof![Just(1), 1..5usize, 5..200usize];
    (prop::sample::select(verbs), prop_oneof![Just(0.0), 0.0..1.0], reach, stride)
}

#[derive(Default)]
struct Subject<T> {
    pool: Pool<T>,
    tags: TagSet,
    /// The names of the indexes in use, which are their places in the order of allocation.
    names: BTreeMap<Index, u32>,
}

impl<T> Subject<T> {
    fn follow(&mut self, step: &Rearrange) {
        self.pool.rearrange(step);
        self.tags.rearrange(step);
        self.names =
            self.names.iter().map(|(&old, &name)| (step.renumber(old).unwrap(), name)).collect();
    }
}

fn check<T: Clone + Default + PartialEq>(
    ops: &[(Verb, f64, usize, usize)],
    make: impl Fn(u32) -> T,
) {
    let (mut space, mut it) = (IndexSpace::new(), Subject::<T>::default());
    let (mut values, mut tagged, mut next) = (BTreeMap::new(), BTreeSet::new(), 0);
    for (round, &(verb, from, reach, stride)) in
        [(Verb::Allocate, 0.0, 20_000, 1)].iter().chain(ops).enumerate()
    {
        let picks = it
            .names
            .iter()
            .skip((from * it.names.len() as f64) as usize)
            .take(reach)
            .step_by(stride);
        let picks: Vec<(Index, u32)> = picks.map(|(&index, &name)| (index, name)).collect();
        match verb {
            Verb::Allocate => (0..reach).for_each(|_| {
                it.names.insert(space.allocate().unwrap(), next);
                next += 1;
            }),
            Verb::Insert => picks.iter().for_each(|&(index, name)| {
                let value = make(name + round as u32);
                assert!(it.pool.insert(index, value.clone()) == values.insert(name, value));
            }),
            Verb::Remove => picks
                .iter()
                .for_each(|(i, name)| assert!(it.pool.remove(*i) == values.remove(name))),
            Verb::Tag => picks
                .iter()
                .for_each(|&(i, name)| assert_eq!(it.tags.insert(i), tagged.insert(name))),
            Verb::Untag => picks
                .iter()
                .for_each(|(i, name)| assert_eq!(it.tags.remove(*i), tagged.remove(name))),
            Verb::Free => picks.iter().for_each(|(index, name)| {
                assert!(space.free(*index) && !space.free(*index));
                it.names.remove(index);
                values.remove(name);
                tagged.remove(name);
            }),
            Verb::Update => space.update(|step| it.follow(step)),
            Verb::Compact => {
                space.compact(|step| it.follow(step));
                assert!(it.names.keys().map(|index| index.get()).eq(0..space.len() as u32));
                assert_eq!((it.pool.len(), it.tags.count()), (values.len(), tagged.len()));
            }
            Verb::Shrink => {
                it.pool.shrink_to_fit();
                it.tags.shrink_to_fit();
            }
            Verb::Clone => {
                let mut other = it.pool.clone();
                picks.iter().for_each(|&(index, _)| _ = other.insert(index, make(0)));
                other.clone_from(&it.pool);
                (it.pool, it.tags) = (other, it.tags.clone());
            }
        }
        assert!(it.names.values().is_sorted() && it.names.len() == space.len());
        let held = it.pool.iter().filter_map(|(index, value)| Some((it.names.get(&index)?, value)));
        assert!(held.eq(&values));
        assert!(it.tags.iter().filter_map(|index| it.names.get(&index)).eq(&tagged));
        assert!(it.names.iter().all(|(&index, name)| it.pool.get(index) == values.get(name)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: if cfg!(miri) { 1 } else { 24 },
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn plain_values_agree_with_a_map(ops in prop::collection::vec(op(), 1..40)) {
        check(&ops, |n| n);
    }

    #[test]
    fn values_with_destructors_are_dropped_once(ops in prop::collection::vec(op(), 1..40)) {
        let counter = Rc::new(());
        check(&ops, |n| (n, [n.into(); 3], Some(counter.clone())) as (u32, [u128; 3], _));
        prop_assert_eq!(Rc::strong_count(&counter), 1);
    }
}

#[test]
fn index_takes_three_bytes_and_orders_by_number() {
    assert_eq!(size_of::<Index>(), 3);
    assert!(Index::new(255) < Index::new(256));
    assert_eq!(Index::new(Index::LIMIT - 1).map(Index::get), Some(16_777_214));
    assert_eq!(Index::new(Index::LIMIT), None);
}

#[test]
fn an_update_moves_only_what_its_removals_pay_for() {
    let mut space = IndexSpace::new();
    let mut indexes: Vec<Index> = (0..200_000).map(|_| space.allocate().unwrap()).collect();
    indexes.drain(..100).for_each(|index| assert!(space.free(index)));
    let mut moved = 0;
    space.update(|step| moved += indexes.iter().filter(|&&i| step.renumber(i) != Some(i)).count());
    assert!((1..=4096).contains(&moved), "{moved}");
}

#[test]
fn a_thin_pool_follows_steps_that_straddle_pages() {
    let mut space = IndexSpace::new();
    let indexes: Vec<Index> = (0..40_000).map(|_| space.allocate().unwrap()).collect();
    let mut pool: Pool<u32> = indexes.iter().step_by(100).map(|&i| (i, i.get())).collect();
    indexes[..550].iter().for_each(|&index| assert!(space.free(index)));
    space.compact(|step| pool.rearrange(step));
    let expected = (600..40_000).step_by(100).map(|old| (old - 550, old));
    assert!(pool.iter().map(|(index, &old)| (index.get(), old)).eq(expected));
}

#[test]
fn an_entry_at_a_vacant_index_goes_exactly_when_renumber_says_so() {
    for stride in [1, 7, 300] {
        let mut space = IndexSpace::new();
        let all: Vec<Index> = (0..30_000).map(|_| space.allocate().unwrap()).collect();
        all[500..6000].iter().for_each(|&index| assert!(space.free(index)));
        space.update(|_| {});
        // Some of these are in the gap that the update left.
        let (counter, mut expected) = (Rc::new(()), BTreeMap::new());
        expected.extend(all[..9000].iter().step_by(stride).map(|&index| (index, index.get())));
        let mut plain: Pool<u32> = expected.iter().map(|(&index, &name)| (index, name)).collect();
        let mut counted: Pool<Rc<()>> = expected.keys().map(|&at| (at, counter.clone())).collect();
        let mut tags: TagSet = expected.keys().copied().collect();
        let before = expected.len();
        space.compact(|step| {
            let renumbered =
                expected.iter().filter_map(|(&i, &name)| Some((step.renumber(i)?, name)));
            expected = renumbered.collect();
            plain.rearrange(step);
            counted.rearrange(step);
            tags.rearrange(step);
            assert!(plain.iter().map(|(index, &name)| (index, name)).eq(expected.clone()));
            assert!(tags.iter().eq(expected.keys().copied()));
            assert_eq!(Rc::strong_count(&counter), expected.len() + 1);
        });
        assert!(expected.len() < before / 2);
    }
}
