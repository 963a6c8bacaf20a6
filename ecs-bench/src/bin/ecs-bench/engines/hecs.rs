//! hecs.

use hecs::{ColumnBatchType, Component, Entity, EntityBuilder, PreparedQuery, World};
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::{Cell, CellIndex, FOR, GET, INDEX, PLAIN, SCAN};
use crate::data::*;
use crate::{Area, Engine, Library, Setup, WorkloadId};

pub(crate) struct Hecs<const WAY: u8> {
    pub(crate) world: World,
    index: CellIndex<Entity>,
    visible: PreparedQuery<(&'static Position, &'static Mesh)>,
    lights: PreparedQuery<(&'static Position, &'static Light)>,
    doomed: Vec<Entity>,
    pool: Option<rayon::ThreadPool>,
}

impl<const WAY: u8> Engine for Hecs<WAY> {
    const NAME: &'static str = match WAY {
        SCAN => "hecs/scan",
        INDEX => "hecs/index",
        FOR => "hecs/for",
        GET => "hecs/get",
        _ => "hecs",
    };
    type Handle = Entity;

    fn supports(workload: WorkloadId) -> bool {
        match WAY {
            FOR => workload.is_plain_loop(),
            GET => workload == WorkloadId::Lookup,
            _ => workload.has_cells() == (WAY != PLAIN),
        }
    }

    fn new(setup: Setup) -> Self {
        Hecs {
            world: World::new(),
            index: CellIndex::default(),
            visible: PreparedQuery::new(),
            lights: PreparedQuery::new(),
            doomed: Vec::new(),
            pool: setup.thread_pool(),
        }
    }

    fn spawn(&mut self, bodies: Bodies, out: &mut Vec<Entity>) {
        out.extend(bodies.rows().map(|row| self.world.spawn(row)));
    }

    fn spawn_in_cells(&mut self, bodies: Bodies, cells: &[u32], out: &mut Vec<Entity>) {
        out.extend(bodies.rows().zip(cells).map(|((p, v, m), &cell)| {
            if WAY == SCAN {
                return self.world.spawn((p, v, m, Cell(cell)));
            }
            let entity = self.world.spawn((p, v, m));
            self.index.members_mut(cell).push(entity);
            entity
        }));
    }

    fn spawn_batch(&mut self, bodies: Bodies) {
        self.world.spawn_column_batch(column_batch(bodies, None));
    }

    fn spawn_mixed(&mut self, rows: &[Mixed]) {
        let mut builder = EntityBuilder::new();
        for row in rows {
            builder.add(row.position);
            for_each_optional!(row, |value| builder.add(value));
            self.world.spawn(builder.build());
        }
    }

    fn despawn(&mut self, handles: &[Entity]) {
        handles.iter().for_each(|&e| self.world.despawn(e).unwrap());
    }

    fn despawn_in_cells(&mut self, handles: &[Entity], cells: &[u32]) {
        self.despawn(handles);
        if WAY == INDEX {
            self.index.forget(handles, cells);
        }
    }

    fn select(&mut self, area: &Area) -> u64 {
        if WAY == SCAN {
            let inside = area.test();
            let all = self.world.query_mut::<(&Cell, &Position, &Mesh)>().into_iter();
            return all.filter(|row| inside(row.0.0)).map(|(_, p, m)| digest_visible(p, m)).sum();
        }
        let view = self.visible.view_mut(&mut self.world);
        let mut sum = 0;
        for &cell in area.cells() {
            for &entity in self.index.members(cell) {
                let (p, m) = view.get(entity).unwrap();
                sum += digest_visible(p, m);
            }
        }
        sum
    }

    fn integrate(&mut self) {
        if WAY == FOR {
            for (p, v) in self.world.query_mut::<(&mut Position, &Velocity)>() {
                advance(p, v);
            }
            return;
        }
        for table in self.world.archetypes() {
            if let (Some(mut p), Some(v)) = (table.get::<&mut Position>(), table.get::<&Velocity>())
            {
                advance_all(&mut p, &v);
            }
        }
    }

    fn integrate_heavy(&mut self) {
        let query = self.world.query_mut::<(&mut Position, &Velocity)>();
        let Some(pool) = &self.pool else {
            return query.into_iter().for_each(|(p, v)| heavy(p, v));
        };
        let batches = query.into_iter_batched(8192);
        pool.install(|| batches.par_bridge().for_each(|b| b.for_each(|(p, v)| heavy(p, v))));
    }

    fn lookup(&mut self, handles: &[Entity]) -> u64 {
        if WAY == GET {
            let read = |&e| digest_position(&self.world.get::<&Position>(e).unwrap());
            return handles.iter().map(read).sum();
        }
        let view = self.world.view_mut::<&Position>();
        handles.iter().map(|&e| digest_position(view.get(e).unwrap())).sum()
    }

    fn add_lights(&mut self, handles: &[Entity], lights: &[Light]) {
        handles.iter().zip(lights).for_each(|(&e, &l)| self.world.insert_one(e, l).unwrap());
    }

    fn sum_lights(&mut self) -> u64 {
        self.lights.query_mut(&mut self.world).map(|(p, l)| digest_light(p, l)).sum()
    }

    fn set_tag(&mut self, handles: &[Entity]) {
        handles.iter().for_each(|&e| self.world.insert_one(e, Tag).unwrap());
    }

    fn clear_tag(&mut self, handles: &[Entity]) {
        for &entity in handles {
            self.world.remove_one::<Tag>(entity).unwrap();
        }
    }

    fn sum_bodies(&mut self) -> u64 {
        let all = self.world.query_mut::<(&Position, &Velocity, &Mesh)>().into_iter();
        all.map(|(p, v, m)| digest_body(p, v, m)).sum()
    }

    fn sum_positions(&mut self) -> u64 {
        self.world.query_mut::<&Position>().into_iter().map(digest_position).sum()
    }

    fn sum_tagged(&mut self) -> u64 {
        self.world.query_mut::<&Position>().with::<&Tag>().into_iter().map(digest_position).sum()
    }
}

impl<const WAY: u8> Library for Hecs<WAY> {
    fn unload(&mut self, area: &Area) {
        if WAY == SCAN {
            let inside = area.test();
            let all = self.world.query_mut::<(Entity, &Cell)>().into_iter();
            all.filter(|(_, cell)| inside(cell.0)).for_each(|(e, _)| self.doomed.push(e));
        } else {
            area.cells().iter().for_each(|&cell| self.doomed.append(self.index.members_mut(cell)));
        }
        self.doomed.drain(..).for_each(|e| self.world.despawn(e).unwrap());
    }

    fn load(&mut self, cell: u32, bodies: Bodies) {
        if WAY == SCAN {
            self.world.spawn_column_batch(column_batch(bodies, Some(cell)));
        } else {
            let spawned = self.world.spawn_column_batch(column_batch(bodies, None));
            self.index.members_mut(cell).extend(spawned);
        }
    }

    fn add_health(&mut self, handles: &[Entity], values: &[Health]) {
        handles.iter().zip(values).for_each(|(&e, &h)| self.world.insert_one(e, h).unwrap());
    }

    fn remove_health(&mut self, handles: &[Entity]) {
        for &entity in handles {
            self.world.remove_one::<Health>(entity).unwrap();
        }
    }

    fn sum_health(&mut self) -> u64 {
        let all = self.world.query_mut::<(&Position, &Health)>().into_iter();
        all.map(|(p, h)| digest_health(p, h)).sum()
    }
}

fn column_batch(bodies: Bodies, cell: Option<u32>) -> hecs::ColumnBatch {
    fn fill<T: Component>(batch: &hecs::ColumnBatchBuilder, values: impl Iterator<Item = T>) {
        let mut writer = batch.writer::<T>().unwrap();
        values.for_each(|value| assert!(writer.push(value).is_ok()));
    }
    let mut shape = ColumnBatchType::new();
    shape.add::<Position>().add::<Velocity>().add::<Mesh>();
    if cell.is_some() {
        shape.add::<Cell>();
    }
    let batch = shape.into_batch(bodies.len() as u32);
    fill(&batch, bodies.position.iter().copied());
    fill(&batch, bodies.velocity.iter().copied());
    fill(&batch, bodies.mesh.iter().copied());
    if let Some(cell) = cell {
        fill(&batch, std::iter::repeat_n(Cell(cell), bodies.len()));
    }
    batch.build().unwrap()
}
