//! What each basic workload does, and which part of it is timed.

use std::collections::VecDeque;
use std::hint::black_box;

use ecs_bench::{Sample, Sampler, chain, time, time_read_only};

use crate::data::{Health, PAYLOAD};
use crate::plan::{
    CHURN_FRAMES, CHURN_LIFETIME, CHURN_PER_FRAME, PER_CELL, Plan, Rng, WorkloadId::*,
};
use crate::{Engine, Library, Setup, heap};

const CYCLES: usize = 8;

/// Starts any basic workload.
pub(super) fn library_sampler<E: Library>(plan: &Plan) -> Sampler<'_> {
    match plan.workload {
        AddRemove => add_remove::<E>(plan),
        Unload => unload::<E>(plan),
        _ => sampler::<E>(plan),
    }
}

/// Starts a workload that needs no [`Library`].
pub(super) fn sampler<E: Engine>(plan: &Plan) -> Sampler<'_> {
    match plan.workload {
        SelectStreamed | SelectScattered | SelectResting | FrameBySize => {
            let (mut engine, _) = build::<E>(plan);
            Box::new(move |round| {
                let (ns, checksum) = time_read_only(round.steps, || lap(&mut engine, plan));
                Sample::of("ns/frame", ns / plan.path.len() as f64, checksum)
            })
        }
        IterateSparse => {
            let (mut engine, handles) = build::<E>(plan);
            engine.add_lights(&gather(&handles, &plan.holders), &plan.lights);
            engine.end_frame();
            Box::new(move |round| {
                let (ns, checksum) =
                    time_read_only(round.steps, || black_box(&mut engine).sum_lights());
                Sample::of("ns/pass", ns, checksum)
            })
        }
        IterateFresh | IterateAged | IterateCells | IterateMixed => iterate::<E>(plan),
        Spawn | SpawnScattered | SpawnBatch => Box::new(|_| spawn::<E>(plan)),
        Lookup => lookup::<E>(plan),
        ToggleTag => toggle_tag::<E>(plan),
        ChurnYoung => Box::new(|_| churn_young::<E>(plan)),
        ChurnRandom => Box::new(|_| churn_random::<E>(plan)),
        AddRemove | Unload => {
            panic!("{:?} needs a library, and {} is none", plan.workload, E::NAME)
        }
        Memory | MemoryScattered => Box::new(|_| memory::<E>(plan)),
        Parallel1 | Parallel2 => {
            let (mut engine, _) = build::<E>(plan);
            Box::new(move |_| {
                let (ns, ()) = time(|| engine.integrate_heavy());
                Sample::of("ns/pass", ns, engine.sum_bodies())
            })
        }
    }
}

fn gather<T: Copy>(items: &[T], places: &[u32]) -> Vec<T> {
    places.iter().map(|&i| items[i as usize]).collect()
}

fn empty<E: Engine>(plan: &Plan) -> E {
    E::new(Setup { workload: plan.workload, cells: plan.side * plan.side })
}

pub(super) fn build<E: Engine>(plan: &Plan) -> (E, Vec<E::Handle>) {
    let mut engine = empty::<E>(plan);
    let bodies = plan.columns.bodies();
    let mut handles = Vec::with_capacity(bodies.len());
    if plan.workload == IterateMixed {
        engine.spawn_mixed(&plan.mixed);
    } else if plan.workload.has_cells() {
        engine.spawn_in_cells(bodies, &plan.cells, &mut handles);
    } else {
        engine.spawn(bodies, &mut handles);
    }
    engine.end_frame();
    if plan.workload.is_aged() {
        let victims = gather(&handles, &plan.victims);
        if plan.workload.has_cells() {
            engine.despawn_in_cells(&victims, &gather(&plan.cells, &plan.victims));
        } else {
            engine.despawn(&victims);
        }
        engine.end_frame();
    }
    (engine, handles)
}

fn lap<E: Engine>(engine: &mut E, plan: &Plan) -> u64 {
    plan.path.iter().fold(0, |sum, area| chain(sum, black_box(&mut *engine).select(area)))
}

/// A few windows of the path: enough to show that cell membership is right.
fn glance<E: Engine>(engine: &mut E, plan: &Plan) -> u64 {
    plan.path.iter().step_by(32).fold(0, |sum, area| chain(sum, engine.select(area)))
}

fn iterate<E: Engine>(plan: &Plan) -> Sampler<'_> {
    let (mut engine, _) = build::<E>(plan);
    Box::new(move |round| {
        let passes = round.steps.unwrap_or((20_000_000 / plan.size).clamp(4, 2_000));
        let mut run = |passes| (0..passes).for_each(|_| black_box(&mut engine).integrate());
        run(3);
        let (ns, ()) = time(|| run(passes));
        let mixed = plan.workload == IterateMixed;
        let checksum = if mixed { engine.sum_positions() } else { engine.sum_bodies() };
        Sample::of("ns/pass", ns / passes as f64, checksum)
    })
}

fn spawn<E: Engine>(plan: &Plan) -> Sample {
    heap::release();
    let mut engine = empty::<E>(plan);
    let bodies = plan.columns.bodies();
    // Fault the harness's own buffer in before the clock starts.
    let mut handles = Vec::with_capacity(bodies.len());
    handles.spare_capacity_mut().fill(std::mem::MaybeUninit::zeroed());
    black_box(&mut handles);
    let (ns, ()) = time(|| {
        if plan.workload.has_cells() {
            engine.spawn_in_cells(bodies, &plan.cells, &mut handles);
        } else {
            engine.spawn_batch(bodies);
        }
        engine.end_frame();
    });
    let checksum = chain(engine.sum_bodies(), glance(&mut engine, plan));
    Sample::of("ns/entity", ns / plan.size as f64, checksum)
}

fn lookup<E: Engine>(plan: &Plan) -> Sampler<'_> {
    let (mut engine, handles) = build::<E>(plan);
    let reads = plan.size / 10;
    Box::new(move |round| {
        let mut rng = Rng::new("lookup", round.number);
        let mut draw = || -> Vec<_> {
            (0..reads).map(|_| handles[plan.pool[rng.below(plan.size)] as usize]).collect()
        };
        let draws: Vec<_> = (0..2 * CYCLES).map(|_| draw()).collect();
        let mut read = |draws: &[Vec<_>]| draws.iter().fold(0, |s, d| chain(s, engine.lookup(d)));
        let warm_up = read(&draws[..CYCLES]);
        let (ns, checksum) = time(|| read(&draws[CYCLES..]));
        Sample::of("ns/read", ns / (CYCLES * reads) as f64, chain(warm_up, checksum))
    })
}

fn toggle_tag<E: Engine>(plan: &Plan) -> Sampler<'_> {
    let set_tag = |engine: &mut E, targets: &[E::Handle], _: &[Health]| engine.set_tag(targets);
    add_then_remove(plan, build(plan), set_tag, E::clear_tag, E::sum_tagged)
}

fn add_remove<E: Library>(plan: &Plan) -> Sampler<'_> {
    let (mut engine, handles) = build::<E>(plan);
    let values = Rng::new("health", 0).health(plan.holders.len());
    engine.add_health(&gather(&handles, &plan.holders), &values);
    engine.end_frame();
    add_then_remove(plan, (engine, handles), E::add_health, E::remove_health, E::sum_health)
}

fn add_then_remove<E: Engine>(
    plan: &Plan,
    (mut engine, handles): (E, Vec<E::Handle>),
    add: impl Fn(&mut E, &[E::Handle], &[Health]) + 'static,
    remove: impl Fn(&mut E, &[E::Handle]) + 'static,
    sum: fn(&mut E) -> u64,
) -> Sampler<'_> {
    let count = plan.size / 100;
    let mut pool = plan.pool.clone();
    Box::new(move |round| {
        let mut rng = Rng::new("targets", round.number);
        let values = rng.health(count);
        let draws: Vec<_> =
            (0..=CYCLES).map(|_| gather(&handles, rng.draw(&mut pool, count))).collect();
        let add = |e: &mut E, targets| {
            add(e, targets, &values);
            e.end_frame();
        };
        let remove = |e: &mut E, targets| {
            remove(e, targets);
            e.end_frame();
        };

        // The first cycle is inspected half way, so it stays off the clock.
        add(&mut engine, &draws[0]);
        let half_way = sum(&mut engine);
        remove(&mut engine, &draws[0]);
        let (ns, ()) = time(|| {
            for targets in &draws[1..] {
                add(&mut engine, targets);
                remove(&mut engine, targets);
            }
        });
        Sample::of(
            "ns/(add+remove)",
            ns / (CYCLES * count) as f64,
            chain(half_way, sum(&mut engine)),
        )
    })
}

fn frames(times: &[f64], checksum: u64) -> Sample {
    let mean = times.iter().sum::<f64>() / times.len() as f64;
    let worst = times.iter().copied().fold(0.0, f64::max);
    Sample { figures: vec![("ns/frame", mean), ("ns/worst frame", worst)], checksum }
}

fn churn_young<E: Engine>(plan: &Plan) -> Sample {
    let (mut engine, _) = build::<E>(plan);
    let mut rng = Rng::new("churn", 0);
    let mut young = VecDeque::new();
    let mut times = Vec::new();
    for frame in 0..CHURN_LIFETIME + CHURN_FRAMES {
        let columns = rng.columns(CHURN_PER_FRAME);
        let mut born = Vec::with_capacity(CHURN_PER_FRAME);
        let expired: Option<Vec<_>> = if frame < CHURN_LIFETIME { None } else { young.pop_front() };
        let (ns, ()) = time(|| {
            engine.spawn(columns.bodies(), &mut born);
            if let Some(expired) = &expired {
                engine.despawn(expired);
            }
            engine.end_frame();
        });
        times.push(ns);
        young.push_back(born);
    }
    frames(&times[CHURN_LIFETIME..], engine.sum_bodies())
}

fn churn_random<E: Engine>(plan: &Plan) -> Sample {
    let (mut engine, mut alive) = build::<E>(plan);
    let mut rng = Rng::new("churn", 0);
    let mut times = Vec::new();
    for _ in 0..CHURN_FRAMES {
        let columns = rng.columns(CHURN_PER_FRAME);
        let doomed: Vec<_> =
            (0..CHURN_PER_FRAME).map(|_| alive.swap_remove(rng.below(alive.len()))).collect();
        let (ns, ()) = time(|| {
            engine.despawn(&doomed);
            engine.spawn(columns.bodies(), &mut alive);
            engine.end_frame();
        });
        times.push(ns);
    }
    frames(&times, engine.sum_bodies())
}

/// Each cycle takes a new block. Reusing one would find it at the end of the
/// arrays, where the last cycle put it, which flatters order-keeping engines.
fn unload<E: Library>(plan: &Plan) -> Sampler<'_> {
    let (mut engine, _) = build::<E>(plan);
    let mut blocks = plan.blocks.iter().cycle();
    Box::new(move |round| {
        let mut rng = Rng::new("reload", round.number);
        let cycles: Vec<_> = blocks.by_ref().take(CYCLES).collect();
        let mut total = 0.0;
        for block in &cycles {
            let fresh: Vec<_> = block.cells().iter().map(|_| rng.columns(PER_CELL)).collect();
            let (ns, ()) = time(|| {
                engine.unload(block);
                engine.end_frame();
                for (&cell, columns) in block.cells().iter().zip(&fresh) {
                    engine.load(cell, columns.bodies());
                }
                engine.end_frame();
            });
            total += ns;
        }
        let reloaded = cycles.iter().fold(0, |sum, block| chain(sum, engine.select(block)));
        Sample::of("ns/cycle", total / CYCLES as f64, chain(reloaded, engine.sum_bodies()))
    })
}

fn memory<E: Engine>(plan: &Plan) -> Sample {
    let before = heap::live_bytes();
    let (mut engine, handles) = build::<E>(plan);
    drop(handles);
    let seen = glance(&mut engine, plan);
    let overhead = (heap::live_bytes() - before) / plan.size as f64 - PAYLOAD as f64;
    Sample::of("bytes/entity", overhead, chain(seen, engine.sum_bodies()))
}
