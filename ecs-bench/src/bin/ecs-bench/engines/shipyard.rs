//! shipyard.

use rayon::iter::ParallelIterator;
use shipyard::{
    AddComponent, Component, Delete, EntitiesViewMut, EntityId, Get, IntoIter, View, ViewMut,
    World, track,
};

use super::{Cell, CellIndex, INDEX, PLAIN, SCAN};
use crate::data::*;
use crate::{Area, Engine, Library, Setup, WorkloadId};

macro_rules! untracked {
    ($($name:ty),*) => {$(
        impl Component for $name {
            type Tracking = track::Untracked;
        }
    )*};
}

untracked!(Position, Velocity, Mesh, Health, Light, Tag, Cell);
untracked!(Extra0, Extra1, Extra2, Extra3, Extra4, Extra5);

type Spawner<'a> =
    (EntitiesViewMut<'a>, ViewMut<'a, Position>, ViewMut<'a, Velocity>, ViewMut<'a, Mesh>);

pub(crate) struct Shipyard<const WAY: u8> {
    world: World,
    index: CellIndex<EntityId>,
    doomed: Vec<EntityId>,
    pool: Option<rayon::ThreadPool>,
}

impl<const WAY: u8> Shipyard<WAY> {
    fn read<T: Component>(&self) -> View<'_, T> {
        self.world.borrow::<View<T>>().unwrap()
    }

    fn write<T: Component>(&self) -> ViewMut<'_, T> {
        self.world.borrow::<ViewMut<T>>().unwrap()
    }
}

impl<const WAY: u8> Engine for Shipyard<WAY> {
    const NAME: &'static str = match WAY {
        SCAN => "shipyard/scan",
        INDEX => "shipyard/index",
        _ => "shipyard",
    };
    type Handle = EntityId;

    fn supports(workload: WorkloadId) -> bool {
        workload.has_cells() == (WAY != PLAIN)
    }

    fn new(setup: Setup) -> Self {
        Shipyard {
            world: World::new(),
            index: CellIndex::default(),
            doomed: Vec::new(),
            pool: setup.thread_pool(),
        }
    }

    fn spawn(&mut self, bodies: Bodies, out: &mut Vec<EntityId>) {
        let (mut entities, mut p, mut v, mut m) = self.world.borrow::<Spawner>().unwrap();
        out.extend(bodies.rows().map(|row| entities.add_entity((&mut p, &mut v, &mut m), row)));
    }

    fn spawn_in_cells(&mut self, bodies: Bodies, cells: &[u32], out: &mut Vec<EntityId>) {
        let (mut entities, mut p, mut v, mut m) = self.world.borrow::<Spawner>().unwrap();
        let rows = bodies.rows().zip(cells);
        if WAY == SCAN {
            let mut c = self.world.borrow::<ViewMut<Cell>>().unwrap();
            out.extend(rows.map(|(row, &cell)| {
                let row = (row.0, row.1, row.2, Cell(cell));
                entities.add_entity((&mut p, &mut v, &mut m, &mut c), row)
            }));
        } else {
            out.extend(rows.map(|(row, &cell)| {
                let entity = entities.add_entity((&mut p, &mut v, &mut m), row);
                self.index.members_mut(cell).push(entity);
                entity
            }));
        }
    }

    fn spawn_batch(&mut self, bodies: Bodies) {
        self.world.bulk_add_entity(bodies.rows());
    }

    fn spawn_mixed(&mut self, rows: &[Mixed]) {
        let world = &mut self.world;
        for row in rows {
            let entity = world.add_entity((row.position,));
            for_each_optional!(row, |value| world.add_component(entity, (value,)));
        }
    }

    /// Faster than `delete_entity`, which asks every storage, but right only
    /// because the workloads remove nothing that has other components.
    fn despawn(&mut self, handles: &[EntityId]) {
        let (mut entities, mut p, mut v, mut m) = self.world.borrow::<Spawner>().unwrap();
        let mut cells = (WAY == SCAN).then(|| self.write::<Cell>());
        for &e in handles {
            assert!(entities.delete_unchecked(e) & p.delete(e) & v.delete(e) & m.delete(e));
            if let Some(cells) = &mut cells {
                cells.delete(e);
            }
        }
    }

    fn despawn_in_cells(&mut self, handles: &[EntityId], cells: &[u32]) {
        self.despawn(handles);
        if WAY == INDEX {
            self.index.forget(handles, cells);
        }
    }

    fn select(&mut self, area: &Area) -> u64 {
        let (p, m) = (self.read::<Position>(), self.read::<Mesh>());
        let digest = |entity| digest_visible(&p[entity], &m[entity]);
        if WAY == SCAN {
            // Scan `Cell` alone, so that only the hits pay for a join.
            let (inside, cells) = (area.test(), self.read::<Cell>());
            let hits = cells.as_slice().iter().enumerate().filter(|(_, cell)| inside(cell.0));
            return hits.map(|(row, _)| digest(cells.id_at(row).unwrap())).sum();
        }
        area.cells().iter().flat_map(|&cell| self.index.members(cell)).map(|&e| digest(e)).sum()
    }

    fn integrate(&mut self) {
        let (mut p, v) = (self.write::<Position>(), self.read::<Velocity>());
        (&mut p, &v).iter().for_each(|(p, v)| advance(p, v));
    }

    fn integrate_heavy(&mut self) {
        let (mut p, v) = (self.write::<Position>(), self.read::<Velocity>());
        match &self.pool {
            Some(pool) => pool.install(|| (&mut p, &v).par_iter().for_each(|(p, v)| heavy(p, v))),
            None => (&mut p, &v).iter().for_each(|(p, v)| heavy(p, v)),
        }
    }

    fn lookup(&mut self, handles: &[EntityId]) -> u64 {
        let p = self.read::<Position>();
        handles.iter().map(|&e| digest_position(p.get(e).unwrap())).sum()
    }

    fn add_lights(&mut self, handles: &[EntityId], lights: &[Light]) {
        let mut view = self.write::<Light>();
        handles.iter().zip(lights).for_each(|(&e, &l)| view.add_component_unchecked(e, l));
    }

    fn sum_lights(&mut self) -> u64 {
        let (p, l) = (self.read::<Position>(), self.read::<Light>());
        (&p, &l).iter().map(|(p, l)| digest_light(p, l)).sum()
    }

    fn set_tag(&mut self, handles: &[EntityId]) {
        let mut view = self.write::<Tag>();
        handles.iter().for_each(|&e| view.add_component_unchecked(e, Tag));
    }

    fn clear_tag(&mut self, handles: &[EntityId]) {
        let mut view = self.write::<Tag>();
        handles.iter().for_each(|&e| assert!(view.delete(e)));
    }

    fn sum_bodies(&mut self) -> u64 {
        let (p, v, m) = (self.read::<Position>(), self.read::<Velocity>(), self.read::<Mesh>());
        (&p, &v, &m).iter().map(|(p, v, m)| digest_body(p, v, m)).sum()
    }

    fn sum_positions(&mut self) -> u64 {
        self.read::<Position>().iter().map(digest_position).sum()
    }

    fn sum_tagged(&mut self) -> u64 {
        let (p, tags) = (self.read::<Position>(), self.read::<Tag>());
        (&p, &tags).iter().map(|(p, _)| digest_position(p)).sum()
    }
}

impl<const WAY: u8> Library for Shipyard<WAY> {
    fn unload(&mut self, area: &Area) {
        if WAY == SCAN {
            let inside = area.test();
            let cells = self.world.borrow::<View<Cell>>().unwrap();
            let all = cells.iter().with_id();
            all.filter(|(_, cell)| inside(cell.0)).for_each(|(e, _)| self.doomed.push(e));
        } else {
            area.cells().iter().for_each(|&cell| self.doomed.append(self.index.members_mut(cell)));
        }
        let doomed = std::mem::take(&mut self.doomed);
        self.despawn(&doomed);
        self.doomed = doomed;
        self.doomed.clear();
    }

    fn load(&mut self, cell: u32, bodies: Bodies) {
        if WAY == SCAN {
            self.world.bulk_add_entity(bodies.rows().map(|(p, v, m)| (p, v, m, Cell(cell))));
        } else {
            self.index.members_mut(cell).extend(self.world.bulk_add_entity(bodies.rows()));
        }
    }

    fn add_health(&mut self, handles: &[EntityId], values: &[Health]) {
        let mut view = self.write::<Health>();
        handles.iter().zip(values).for_each(|(&e, &h)| view.add_component_unchecked(e, h));
    }

    fn remove_health(&mut self, handles: &[EntityId]) {
        let mut view = self.write::<Health>();
        handles.iter().for_each(|&e| assert!(view.delete(e)));
    }

    fn sum_health(&mut self) -> u64 {
        let (p, h) = (self.read::<Position>(), self.read::<Health>());
        (&p, &h).iter().map(|(p, h)| digest_health(p, h)).sum()
    }
}
