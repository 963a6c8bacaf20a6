//! bevy_ecs.

use bevy_ecs::component::{Mutable, StorageType};
use bevy_ecs::prelude::{Component, Entity, QueryState, With, World};
use bevy_tasks::{ComputeTaskPool, TaskPoolBuilder};

use super::{Cell, CellIndex, INDEX, PLAIN, SCAN, SPARSE};
use crate::data::*;
use crate::{Area, Engine, Library, Setup, WorkloadId};

macro_rules! in_tables {
    ($($name:ty),*) => {$(
        impl Component for $name {
            const STORAGE_TYPE: StorageType = StorageType::Table;
            type Mutability = Mutable;
        }
    )*};
}

in_tables!(Position, Velocity, Mesh, Light, Cell, Extra0, Extra1, Extra2, Extra3, Extra4, Extra5);

/// A component whose storage depends on the way being measured.
struct Stored<T, const WAY: u8>(T);

impl<T: Send + Sync + 'static, const WAY: u8> Component for Stored<T, WAY> {
    const STORAGE_TYPE: StorageType = match WAY {
        SPARSE => StorageType::SparseSet,
        _ => StorageType::Table,
    };
    type Mutability = Mutable;
}

pub(crate) struct Bevy<const WAY: u8> {
    world: World,
    index: CellIndex<Entity>,
    scan: QueryState<(&'static Cell, &'static Position, &'static Mesh)>,
    residents: QueryState<(Entity, &'static Cell)>,
    visible: QueryState<(&'static Position, &'static Mesh)>,
    moving: QueryState<(&'static mut Position, &'static Velocity)>,
    positions: QueryState<&'static Position>,
    lights: QueryState<(&'static Position, &'static Light)>,
    doomed: Vec<Entity>,
    threads: usize,
}

impl<const WAY: u8> Engine for Bevy<WAY> {
    const NAME: &'static str = match WAY {
        SCAN => "bevy/scan",
        INDEX => "bevy/index",
        SPARSE => "bevy/sparse",
        _ => "bevy",
    };
    type Handle = Entity;

    fn supports(workload: WorkloadId) -> bool {
        match WAY {
            SPARSE => matches!(workload, WorkloadId::ToggleTag | WorkloadId::AddRemove),
            _ => workload.has_cells() == (WAY != PLAIN),
        }
    }

    fn new(setup: Setup) -> Self {
        let threads = setup.workload.threads();
        if threads > 1 {
            // With one worker bevy stays serial, so two is the least that shows
            // anything. The calling thread helps too, given a third core.
            ComputeTaskPool::get_or_init(|| TaskPoolBuilder::new().num_threads(threads).build());
        }
        let mut world = World::new();
        Bevy {
            index: CellIndex::default(),
            scan: world.query(),
            residents: world.query(),
            visible: world.query(),
            moving: world.query(),
            positions: world.query(),
            lights: world.query(),
            doomed: Vec::new(),
            threads,
            world,
        }
    }

    /// Without this the log of removed components grows for ever.
    fn end_frame(&mut self) {
        self.world.clear_trackers();
    }

    fn spawn(&mut self, bodies: Bodies, out: &mut Vec<Entity>) {
        out.extend(bodies.rows().map(|row| self.world.spawn(row).id()));
    }

    fn spawn_in_cells(&mut self, bodies: Bodies, cells: &[u32], out: &mut Vec<Entity>) {
        out.extend(bodies.rows().zip(cells).map(|((p, v, m), &cell)| {
            if WAY == SCAN {
                return self.world.spawn((p, v, m, Cell(cell))).id();
            }
            let entity = self.world.spawn((p, v, m)).id();
            self.index.members_mut(cell).push(entity);
            entity
        }));
    }

    fn spawn_batch(&mut self, bodies: Bodies) {
        self.world.spawn_batch(bodies.rows());
    }

    fn spawn_mixed(&mut self, rows: &[Mixed]) {
        for row in rows {
            let mut entity = self.world.spawn(row.position);
            for_each_optional!(row, |value| entity.insert(value));
        }
    }

    fn despawn(&mut self, handles: &[Entity]) {
        handles.iter().for_each(|&e| assert!(self.world.despawn(e)));
    }

    fn despawn_in_cells(&mut self, handles: &[Entity], cells: &[u32]) {
        self.despawn(handles);
        if WAY == INDEX {
            self.index.forget(handles, cells);
        }
    }

    fn select(&mut self, area: &Area) -> u64 {
        let mut sum = 0;
        if WAY == SCAN {
            let inside = area.test();
            for (cells, p, m) in self.scan.contiguous_iter(&self.world).unwrap() {
                let hits = cells.iter().enumerate().filter(|(_, cell)| inside(cell.0));
                sum += hits.map(|(row, _)| digest_visible(&p[row], &m[row])).sum::<u64>();
            }
            return sum;
        }
        let query = self.visible.query(&self.world);
        for &cell in area.cells() {
            for (p, m) in query.iter_many(self.index.members(cell)).unwrapped() {
                sum += digest_visible(p, m);
            }
        }
        sum
    }

    fn integrate(&mut self) {
        for (mut p, v) in self.moving.contiguous_iter_mut(&mut self.world).unwrap() {
            advance_all(p.bypass_change_detection(), v);
        }
    }

    fn integrate_heavy(&mut self) {
        let each = |p: &mut [Position], v| p.iter_mut().zip(v).for_each(|(p, v)| heavy(p, v));
        if self.threads == 1 {
            let tables = self.moving.contiguous_iter_mut(&mut self.world).unwrap();
            tables.for_each(|(mut p, v)| each(p.bypass_change_detection(), v));
        } else {
            let batches = self.moving.contiguous_par_iter_mut(&mut self.world).unwrap();
            batches.for_each(|(mut p, v)| each(p.bypass_change_detection(), v));
        }
    }

    fn lookup(&mut self, handles: &[Entity]) -> u64 {
        self.positions.iter_many(&self.world, handles).unwrapped().map(digest_position).sum()
    }

    fn add_lights(&mut self, handles: &[Entity], lights: &[Light]) {
        self.world.insert_batch(handles.iter().copied().zip(lights.iter().copied()));
    }

    fn sum_lights(&mut self) -> u64 {
        let tables = self.lights.contiguous_iter(&self.world).unwrap();
        tables.map(|(p, l)| p.iter().zip(l).map(|(p, l)| digest_light(p, l)).sum::<u64>()).sum()
    }

    fn set_tag(&mut self, handles: &[Entity]) {
        self.world.insert_batch(handles.iter().map(|&e| (e, Stored::<_, WAY>(Tag))));
    }

    fn clear_tag(&mut self, handles: &[Entity]) {
        for &entity in handles {
            self.world.entity_mut(entity).remove::<Stored<Tag, WAY>>();
        }
    }

    fn sum_bodies(&mut self) -> u64 {
        let mut query = self.world.query::<(&Position, &Velocity, &Mesh)>();
        query.iter(&self.world).map(|(p, v, m)| digest_body(p, v, m)).sum()
    }

    fn sum_positions(&mut self) -> u64 {
        self.positions.iter(&self.world).map(digest_position).sum()
    }

    fn sum_tagged(&mut self) -> u64 {
        let mut query = self.world.query_filtered::<&Position, With<Stored<Tag, WAY>>>();
        query.iter(&self.world).map(digest_position).sum()
    }
}

impl<const WAY: u8> Library for Bevy<WAY> {
    fn unload(&mut self, area: &Area) {
        if WAY == SCAN {
            let inside = area.test();
            let all = self.residents.iter(&self.world);
            all.filter(|(_, cell)| inside(cell.0)).for_each(|(e, _)| self.doomed.push(e));
        } else {
            area.cells().iter().for_each(|&cell| self.doomed.append(self.index.members_mut(cell)));
        }
        self.doomed.drain(..).for_each(|e| assert!(self.world.despawn(e)));
    }

    fn load(&mut self, cell: u32, bodies: Bodies) {
        if WAY == SCAN {
            self.world.spawn_batch(bodies.rows().map(|(p, v, m)| (p, v, m, Cell(cell))));
        } else {
            self.index.members_mut(cell).extend(self.world.spawn_batch(bodies.rows()));
        }
    }

    fn add_health(&mut self, handles: &[Entity], values: &[Health]) {
        let pairs = handles.iter().zip(values);
        self.world.insert_batch(pairs.map(|(&e, &h)| (e, Stored::<_, WAY>(h))));
    }

    fn remove_health(&mut self, handles: &[Entity]) {
        for &entity in handles {
            self.world.entity_mut(entity).remove::<Stored<Health, WAY>>();
        }
    }

    fn sum_health(&mut self) -> u64 {
        let mut query = self.world.query::<(&Position, &Stored<Health, WAY>)>();
        query.iter(&self.world).map(|(p, h)| digest_health(p, &h.0)).sum()
    }
}
