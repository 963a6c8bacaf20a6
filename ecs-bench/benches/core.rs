//! Rearrange and tag operations, over a million indexes.

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use ecs_core::{Index, IndexSpace, Pool, TagSet};

const SIZE: u32 = 1_000_000;

/// One index in `one_in`, at random.
fn some(one_in: u32) -> Vec<Index> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..SIZE).filter(|_| rng.u32(..one_in) == 0).filter_map(Index::new).collect()
}

fn rearrange(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("rearrange");
    group.throughput(Throughput::Elements(SIZE.into()));
    for one_in in [2, 10, 1000] {
        let mut space = IndexSpace::new();
        let pool: Pool<[f32; 3]> =
            (0..SIZE).map(|_| (space.allocate().unwrap(), [0.0; 3])).collect();
        some(one_in).into_iter().for_each(|index| _ = space.free(index));
        let tags: TagSet = some(3).into_iter().collect();
        let compact = |(space, pool, tags): &mut (IndexSpace, Pool<_>, TagSet)| {
            space.compact(|step| {
                pool.rearrange(step);
                tags.rearrange(step);
            });
        };
        group.bench_function(format!("1 in {one_in} freed"), |bencher| {
            let fresh = || (space.clone(), pool.clone(), tags.clone());
            bencher.iter_batched_ref(fresh, compact, BatchSize::PerIteration);
        });
    }
}

fn tags(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("tag");
    for one_in in [2, 1000] {
        let (indexes, mut tags) = (some(one_in), TagSet::new());
        group.throughput(Throughput::Elements(indexes.len() as u64));
        group.bench_function(format!("clear and set 1 in {one_in}"), |bencher| {
            bencher.iter(|| {
                tags.clear();
                tags.extend(indexes.iter().copied());
            });
        });
        tags.extend(indexes);
        group.bench_function(format!("walk 1 in {one_in}"), |bencher| {
            bencher.iter(|| tags.iter().fold(0, |all, index| all ^ index.get()));
        });
    }
}

criterion_group!(benches, rearrange, tags);
criterion_main!(benches);
