//! Snapshots, rollback and streaming, in memory and into buffers that are reused.
//!
//! The worlds are aged, except for snapshots: hecs takes quadratic time to load one with holes.

use std::hint::black_box;

use ecs_bench::{Sample, Sampler, Workload, time};
use ecs_query::{Archive, Registry, World};

use super::basic::build;
use super::{K, M, Start, always, archive, sized};
use crate::data::{Mesh, Position, Velocity, digest_body};
use crate::engines::PLAIN;
use crate::engines::ecs::Ecs;
use crate::plan::{Plan, Rng, WorkloadId};

pub(super) fn snapshot() -> Workload {
    let ways: &[(_, Start)] = &[
        ("ecs", save_and_load),
        #[cfg(feature = "hecs")]
        ("hecs", columns::save_and_load),
    ];
    sized("snapshot", &[100 * K, M], ways, |size| sum_of(WorkloadId::IterateFresh, size))
}

/// `floor` copies the three columns of values, and nothing else.
pub(super) fn restore() -> Workload {
    let ways: &[(_, Start)] = &[("floor", memcpy), ("ecs", restore_clone)];
    sized("restore", &[100 * K, M], ways, model)
}

pub(super) fn stream() -> Workload {
    let ways: &[(_, Start)] = &[
        ("ecs/archive", |size| archive::stream(Plan::new(WorkloadId::Unload, size), false)),
        ("ecs/evict", |size| archive::stream(Plan::new(WorkloadId::Unload, size), true)),
        ("ecs/in_memory", |size| stream_in_memory(Plan::new(WorkloadId::Unload, size))),
    ];
    sized("stream", &[M, 10 * M], ways, model)
}

/// The same, where each entity drew its cell.
pub(super) fn stream_scattered() -> Workload {
    let ways: &[(_, Start)] = &[
        ("ecs/archive", |size| archive::stream(scattered(size), false)),
        ("ecs/in_memory", |size| stream_in_memory(scattered(size))),
    ];
    sized("stream_scattered", &[M], ways, model)
}

pub(super) const CYCLES: usize = 8;

fn scattered(size: usize) -> Plan {
    let mut plan = Plan::new(WorkloadId::Unload, size);
    let count = plan.cells.len();
    Rng::new("cells", 0).draw(&mut plan.cells, count);
    plan
}

fn model(size: usize) -> Sampler<'static> {
    sum_of(WorkloadId::IterateAged, size)
}

fn sum_of(workload: WorkloadId, size: usize) -> Sampler<'static> {
    let plan = Plan::new(workload, size);
    let all = &plan.columns;
    let digest = |at: usize| digest_body(&all.position[at], &all.velocity[at], &all.mesh[at]);
    always(plan.pool.iter().map(|&at| digest(at as usize)).sum())
}

pub(super) fn registry() -> Registry {
    let mut registry = Registry::new();
    registry
        .saved::<Position>("position", 1)
        .saved::<Velocity>("velocity", 1)
        .saved::<Mesh>("mesh", 1);
    registry.cloned::<Position>().cloned::<Velocity>().cloned::<Mesh>();
    registry
}

pub(super) fn world(plan: &Plan) -> World {
    build::<Ecs<PLAIN>>(plan).0.world
}

pub(super) fn sum(world: &World) -> u64 {
    world
        .query::<(&Position, &Velocity, &Mesh)>()
        .fold(0, |sum, (p, v, m)| sum + digest_body(p, v, m))
}

fn snapshot_sampler<W: 'static>(
    size: usize,
    save: impl Fn(&mut [u8]) -> usize + 'static,
    load: impl Fn(&[u8]) -> W + 'static,
    sum: fn(&W) -> u64,
) -> Sampler<'static> {
    let mut buffer = vec![0; 64 * size];
    Box::new(move |_| {
        let (saving, len) = time(|| save(&mut buffer));
        let bytes = &buffer[..len];
        crate::heap::release();
        let (loading, loaded) = time(|| load(bytes));
        let totals = [
            ("ns/entity saved", saving),
            ("ns/entity loaded", loading),
            ("bytes/entity", bytes.len() as f64),
        ];
        Sample::per(size, &totals, sum(&loaded))
    })
}

fn save_and_load(size: usize) -> Sampler<'static> {
    let (world, [saver, loader]) =
        (world(&Plan::new(WorkloadId::IterateFresh, size)), [registry(), registry()]);
    let save = move |mut rest: &mut [u8]| {
        let room = rest.len();
        world.save(&mut rest, &saver).unwrap();
        room - rest.len()
    };
    snapshot_sampler(size, save, move |bytes| World::load(bytes, &loader).unwrap(), sum)
}

fn restore_clone(size: usize) -> Sampler<'static> {
    let (mut world, registry) = (world(&Plan::new(WorkloadId::IterateAged, size)), registry());
    let checkpoint = world.try_clone(&registry).unwrap();
    Box::new(move |_| {
        world.query::<&mut Mesh>().for_each(|mesh| mesh.0 = 0);
        let (ns, ()) =
            time(|| (0..CYCLES).for_each(|_| world.restore(&checkpoint, &registry).unwrap()));
        Sample::of("ns/restore", ns / CYCLES as f64, sum(&world))
    })
}

fn memcpy(size: usize) -> Sampler<'static> {
    let plan = Plan::new(WorkloadId::IterateAged, size);
    let rows: Vec<_> = plan.columns.bodies().rows().collect();
    let checkpoint: (Vec<_>, Vec<_>, Vec<_>) =
        plan.pool.iter().map(|&at| rows[at as usize]).collect();
    let mut now = checkpoint.clone();
    Box::new(move |_| {
        now.2.fill(Mesh(0));
        let copy = |_| {
            let now = black_box(&mut now);
            now.0.copy_from_slice(&checkpoint.0);
            now.1.copy_from_slice(&checkpoint.1);
            now.2.copy_from_slice(&checkpoint.2);
        };
        let (ns, ()) = time(|| (0..CYCLES).for_each(copy));
        let checksum = (0..size).map(|at| digest_body(&now.0[at], &now.1[at], &now.2[at])).sum();
        Sample::of("ns/restore", ns / CYCLES as f64, checksum)
    })
}

/// A cycle unloads and reloads a block of 10 by 10 cells, a new one each time. The archive has no thread.
fn stream_in_memory(plan: Plan) -> Sampler<'static> {
    let (mut world, mut archive) = (world(&plan), Archive::in_memory(registry()).unwrap());
    let mut blocks = plan.blocks.into_iter().cycle();
    Box::new(move |_| {
        let cycle = |block: crate::Area| {
            let count = archive.unload(&mut world, block.cells()).unwrap();
            assert!(count > 0 && archive.reload(&mut world, block.cells()).unwrap() == count);
        };
        let (ns, ()) = time(|| blocks.by_ref().take(CYCLES).for_each(cycle));
        Sample::of("ns/cycle", ns / CYCLES as f64, sum(&world))
    })
}

/// hecs's column serialisation, with postcard.
#[cfg(feature = "hecs")]
mod columns {
    use hecs::serialize::column::*;
    use hecs::{Archetype, ColumnBatchBuilder, ColumnBatchType, World};
    use postcard::ser_flavors::{Flavor, Slice};
    use serde::de::SeqAccess;
    use serde::ser::SerializeTuple;

    use super::*;
    use crate::engines::hecs::Hecs;

    struct Bodies;

    impl SerializeContext for Bodies {
        fn component_count(&self, _: &Archetype) -> usize {
            3
        }

        fn serialize_component_ids<S: SerializeTuple>(
            &mut self,
            _: &Archetype,
            mut out: S,
        ) -> Result<S::Ok, S::Error> {
            (0..3u8).try_for_each(|id| out.serialize_element(&id))?;
            out.end()
        }

        fn serialize_components<S: SerializeTuple>(
            &mut self,
            table: &Archetype,
            mut out: S,
        ) -> Result<S::Ok, S::Error> {
            try_serialize::<Position, _>(table, &mut out)?;
            try_serialize::<Velocity, _>(table, &mut out)?;
            try_serialize::<Mesh, _>(table, &mut out)?;
            out.end()
        }
    }

    impl DeserializeContext for Bodies {
        fn deserialize_component_ids<'de, A: SeqAccess<'de>>(
            &mut self,
            mut ids: A,
        ) -> Result<ColumnBatchType, A::Error> {
            while ids.next_element::<u8>()?.is_some() {}
            let mut shape = ColumnBatchType::new();
            shape.add::<Position>().add::<Velocity>().add::<Mesh>();
            Ok(shape)
        }

        fn deserialize_components<'de, A: SeqAccess<'de>>(
            &mut self,
            count: u32,
            mut columns: A,
            batch: &mut ColumnBatchBuilder,
        ) -> Result<(), A::Error> {
            deserialize_column::<Position, _>(count, &mut columns, batch)?;
            deserialize_column::<Velocity, _>(count, &mut columns, batch)?;
            deserialize_column::<Mesh, _>(count, &mut columns, batch)
        }
    }

    pub(super) fn save_and_load(size: usize) -> Sampler<'static> {
        let world = build::<Hecs<PLAIN>>(&Plan::new(WorkloadId::IterateFresh, size)).0.world;
        let save = move |buffer: &mut [u8]| {
            let mut out = postcard::Serializer { output: Slice::new(buffer) };
            serialize(&world, &mut Bodies, &mut out).unwrap();
            out.output.finalize().unwrap().len()
        };
        let load = |bytes: &[u8]| {
            deserialize(&mut Bodies, &mut postcard::Deserializer::from_bytes(bytes)).unwrap()
        };
        snapshot_sampler(size, save, load, |world: &World| {
            let mut all = world.query::<(&Position, &Velocity, &Mesh)>();
            all.iter().map(|(p, v, m)| digest_body(p, v, m)).sum()
        })
    }
}
