//! Snapshots, rollback and streaming, in memory and into buffers that are reused.
//!
//! The worlds are aged, except for snapshots: hecs takes quadratic time to load one with holes.

use std::hint::black_box;

use ecs_query::{Archive, Registry, World};

use super::{K, M, Study, always, archive};
use crate::data::{Mesh, Position, Velocity, digest_body};
use crate::engines::PLAIN;
use crate::engines::ecs::Ecs;
use crate::plan::{Plan, Rng, Workload};
use crate::runner::Expected;
use crate::trial::{Sample, Trial, build, time};

pub(super) const SNAPSHOT: Study = Study {
    name: "snapshot",
    sizes: &[100 * K, M],
    rows: &[
        ("ecs", snapshot),
        #[cfg(feature = "hecs")]
        ("hecs", columns::snapshot),
    ],
    expected: |size| sum_of(Workload::IterateFresh, size),
};

/// `floor` copies the three columns of values, and nothing else.
pub(super) const RESTORE: Study = Study {
    name: "restore",
    sizes: &[100 * K, M],
    rows: &[("floor", memcpy), ("ecs", restore)],
    expected,
};

pub(super) const STREAM: Study = Study {
    name: "stream",
    sizes: &[M, 10 * M],
    rows: &[
        ("ecs/archive", |size| archive::stream(Plan::new(Workload::Unload, size), false)),
        ("ecs/evict", |size| archive::stream(Plan::new(Workload::Unload, size), true)),
        ("ecs/in_memory", |size| stream(Plan::new(Workload::Unload, size))),
    ],
    expected,
};

/// The same, where each entity drew its cell.
pub(super) const STREAM_SCATTERED: Study = Study {
    name: "stream_scattered",
    sizes: &[M],
    rows: &[
        ("ecs/archive", |size| archive::stream(scattered(size), false)),
        ("ecs/in_memory", |size| stream(scattered(size))),
    ],
    expected,
};

pub(super) const ROUNDS: usize = 8;

fn scattered(size: usize) -> Plan {
    let mut plan = Plan::new(Workload::Unload, size);
    let count = plan.cells.len();
    Rng::new("cells", 0).draw(&mut plan.cells, count);
    plan
}

fn expected(size: usize) -> Expected<'static> {
    sum_of(Workload::IterateAged, size)
}

fn sum_of(workload: Workload, size: usize) -> Expected<'static> {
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

fn snapshot_trial<W: 'static>(
    size: usize,
    save: impl Fn(&mut [u8]) -> usize + 'static,
    load: impl Fn(&[u8]) -> W + 'static,
    sum: fn(&W) -> u64,
) -> Trial<'static> {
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
        let figures = totals.map(|(unit, total)| (unit, total / size as f64)).to_vec();
        Sample { figures, checksum: sum(&loaded) }
    })
}

fn snapshot(size: usize) -> Trial<'static> {
    let (world, [saver, loader]) =
        (world(&Plan::new(Workload::IterateFresh, size)), [registry(), registry()]);
    let save = move |mut rest: &mut [u8]| {
        let room = rest.len();
        world.save(&mut rest, &saver).unwrap();
        room - rest.len()
    };
    snapshot_trial(size, save, move |bytes| World::load(bytes, &loader).unwrap(), sum)
}

fn restore(size: usize) -> Trial<'static> {
    let (mut world, registry) = (world(&Plan::new(Workload::IterateAged, size)), registry());
    let checkpoint = world.try_clone(&registry).unwrap();
    Box::new(move |_| {
        world.query::<&mut Mesh>().for_each(|mesh| mesh.0 = 0);
        let (ns, ()) =
            time(|| (0..ROUNDS).for_each(|_| world.restore(&checkpoint, &registry).unwrap()));
        Sample::of("ns/restore", ns / ROUNDS as f64, sum(&world))
    })
}

fn memcpy(size: usize) -> Trial<'static> {
    let plan = Plan::new(Workload::IterateAged, size);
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
        let (ns, ()) = time(|| (0..ROUNDS).for_each(copy));
        let checksum = (0..size).map(|at| digest_body(&now.0[at], &now.1[at], &now.2[at])).sum();
        Sample::of("ns/restore", ns / ROUNDS as f64, checksum)
    })
}

/// A cycle unloads and reloads a block of 10 by 10 cells, a new one each time. The archive has no thread.
fn stream(plan: Plan) -> Trial<'static> {
    let (mut world, mut archive) = (world(&plan), Archive::in_memory(registry()).unwrap());
    let mut blocks = plan.blocks.into_iter().cycle();
    Box::new(move |_| {
        let cycle = |block: crate::Area| {
            let count = archive.unload(&mut world, block.cells()).unwrap();
            assert!(count > 0 && archive.reload(&mut world, block.cells()).unwrap() == count);
        };
        let (ns, ()) = time(|| blocks.by_ref().take(ROUNDS).for_each(cycle));
        Sample::of("ns/cycle", ns / ROUNDS as f64, sum(&world))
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

    pub(super) fn snapshot(size: usize) -> Trial<'static> {
        let world = build::<Hecs<PLAIN>>(&Plan::new(Workload::IterateFresh, size)).0.world;
        let save = move |buffer: &mut [u8]| {
            let mut out = postcard::Serializer { output: Slice::new(buffer) };
            serialize(&world, &mut Bodies, &mut out).unwrap();
            out.output.finalize().unwrap().len()
        };
        let load = |bytes: &[u8]| {
            deserialize(&mut Bodies, &mut postcard::Deserializer::from_bytes(bytes)).unwrap()
        };
        snapshot_trial(size, save, load, |world: &World| {
            let mut all = world.query::<(&Position, &Velocity, &Mesh)>();
            all.iter().map(|(p, v, m)| digest_body(p, v, m)).sum()
        })
    }
}
