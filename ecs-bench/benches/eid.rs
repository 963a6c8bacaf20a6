//! Finding an eid among 100,000, against `slice::binary_search`.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ecs_eid::{Eid, EidColumn};

const SIZE: usize = 100_000;

fn search(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("eid");
    for (name, one_in) in [("dense", 2), ("thin", 500)] {
        let (mut column, mut eids, mut rng) =
            (EidColumn::new(), Vec::new(), fastrand::Rng::with_seed(1));
        while eids.len() < SIZE {
            let (eid, _) = column.allocate(|_| {}).unwrap();
            if rng.u32(..one_in) == 0 { eids.push(eid) } else { _ = column.free(eid) }
        }
        column.compact(|_| {});
        let wanted: Vec<Eid> = (0..SIZE).map(|_| eids[rng.usize(..SIZE)]).collect();
        group.throughput(Throughput::Elements(SIZE as u64));
        group.bench_function(format!("{name} index_of"), |bencher| {
            bencher.iter(|| {
                wanted.iter().fold(0, |all, &eid| all ^ column.index_of(eid).unwrap().get())
            });
        });
        group.bench_function(format!("{name} binary_search"), |bencher| {
            bencher
                .iter(|| wanted.iter().fold(0, |all, eid| all ^ eids.binary_search(eid).unwrap()));
        });
        group.bench_function(format!("{name} sorted indexes_of"), |bencher| {
            bencher.iter(|| {
                column.indexes_of(eids.iter().copied()).flatten().fold(0, |all, i| all ^ i.get())
            });
        });
    }
}

criterion_group!(benches, search);
criterion_main!(benches);
