//! The codec, by the size of a gap.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ecs_group::{decode_into, encode, encode_into};

const SIZE: usize = 10_000;

fn codec(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("codec");
    group.throughput(Throughput::Elements(SIZE as u64));
    let gaps = [("1", 0..128), ("2", 128..1 << 14), ("5", 1 << 28..1 << 35), ("1 or 2", 0..256)];
    for (width, gaps) in gaps {
        let (mut rng, mut id) = (fastrand::Rng::with_seed(1), 0);
        let next = |_| {
            id += rng.u64(gaps.clone()) + 1;
            id
        };
        let ids: Vec<u64> = (0..SIZE).map(next).collect();
        let (bytes, mut encoded, mut decoded) = (encode(&ids).unwrap(), Vec::new(), Vec::new());
        group.bench_function(format!("encode {width} byte gaps"), |bencher| {
            bencher.iter(|| {
                encoded.clear();
                encode_into(black_box(&ids), black_box(&mut encoded))
            });
        });
        group.bench_function(format!("decode {width} byte gaps"), |bencher| {
            bencher.iter(|| {
                decoded.clear();
                decode_into(black_box(&bytes), black_box(&mut decoded))
            });
        });
    }
}

criterion_group!(benches, codec);
criterion_main!(benches);
