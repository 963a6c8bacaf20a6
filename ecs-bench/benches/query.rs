//! The ways to run a query over the 900 visible entities of a million.

use criterion::{Criterion, criterion_group, criterion_main};
use ecs_query::World;

#[derive(Default)]
struct Visible;

fn visible(criterion: &mut Criterion) {
    let mut world = World::new();
    (0..1_000_000).for_each(|n| _ = world.spawn_in(n / 100, (0f32, 1u32)));
    let cells = [5049, 5050, 5051, 5149, 5150, 5151, 5249, 5250, 5251];
    let mut group = criterion.benchmark_group("visible");
    world.tag_groups::<Visible>(cells);
    group.bench_function("tag_groups", |bencher| {
        bencher.iter(|| world.tag_groups::<Visible>(cells))
    });
    let query = || world.query::<(&mut f32, &u32)>().with::<Visible>();
    let step = |(value, by): (&mut f32, &u32)| *value = (*value + *by as f32).sqrt();
    group.bench_function("for_each", |bencher| bencher.iter(|| query().for_each(step)));
    group.bench_function("par_for_each", |bencher| bencher.iter(|| query().par_for_each(step)));
}

criterion_group!(benches, visible);
criterion_main!(benches);
