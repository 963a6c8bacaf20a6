//! This library, through its public API.

use ecs_query::{Eid, EntityBuilder, Kept, View, World};

use super::{CLUSTERED, CLUSTERED_DIRECT, DIRECT, FOR, GET, KEPT, VIEW};
use crate::data::*;
use crate::{Area, Engine, Library, Setup, WorkloadId, WorkloadId::*};

#[derive(Default)]
struct Visible;

pub(crate) struct Ecs<const WAY: u8> {
    pub(crate) world: World,
    visible: View<(&'static Position, &'static Mesh)>,
    moving: Kept<(&'static mut Position, &'static Velocity)>,
    lights: Kept<(&'static Position, &'static Light)>,
    pool: Option<rayon::ThreadPool>,
}

impl<const WAY: u8> Engine for Ecs<WAY> {
    const NAME: &'static str = match WAY {
        DIRECT => "ecs/direct",
        FOR => "ecs/for",
        GET => "ecs/get",
        KEPT => "ecs/kept",
        VIEW => "ecs/view",
        CLUSTERED => "ecs/clustered",
        CLUSTERED_DIRECT => "ecs/clustered-direct",
        _ => "ecs",
    };
    type Handle = Eid;

    fn supports(workload: WorkloadId) -> bool {
        match WAY {
            DIRECT | VIEW => workload.is_select(),
            CLUSTERED => workload.has_cells() && workload != FrameBySize,
            CLUSTERED_DIRECT => workload.is_select() && workload.is_scattered(),
            KEPT => matches!(workload, IterateFresh | IterateAged | IterateMixed | IterateSparse),
            FOR => workload.is_plain_loop(),
            GET => workload == Lookup,
            _ => true,
        }
    }

    fn new(setup: Setup) -> Self {
        let mut world = World::new();
        if matches!(WAY, CLUSTERED | CLUSTERED_DIRECT) {
            world.cluster_in_groups::<Mesh>();
        }
        Ecs {
            world,
            visible: View::new(),
            moving: Kept::new(),
            lights: Kept::new(),
            pool: setup.thread_pool(),
        }
    }

    fn end_frame(&mut self) {
        self.world.update();
    }

    fn spawn(&mut self, bodies: Bodies, out: &mut Vec<Eid>) {
        out.extend(bodies.rows().map(|row| self.world.spawn(row)));
    }

    fn spawn_in_cells(&mut self, bodies: Bodies, cells: &[u32], out: &mut Vec<Eid>) {
        out.extend(bodies.rows().zip(cells).map(|(row, &cell)| self.world.spawn_in(cell, row)));
    }

    fn spawn_batch(&mut self, bodies: Bodies) {
        self.world.spawn_batch(bodies.rows()).unwrap();
    }

    fn spawn_mixed(&mut self, rows: &[Mixed]) {
        let mut builder = EntityBuilder::new();
        for row in rows {
            builder.add(row.position);
            for_each_optional!(row, |value| builder.add(value));
            self.world.spawn(builder.build());
        }
    }

    fn despawn(&mut self, handles: &[Eid]) {
        handles.iter().for_each(|&eid| self.world.despawn(eid).unwrap());
    }

    fn select(&mut self, area: &Area) -> u64 {
        if matches!(WAY, VIEW | CLUSTERED) {
            self.visible.set_groups(area.cells());
            return self.visible.on(&self.world).fold(0, |sum, (p, m)| sum + digest_visible(p, m));
        }
        if matches!(WAY, DIRECT | CLUSTERED_DIRECT) {
            let mut visible = self.world.query::<(&Position, &Mesh)>().in_groups(area.cells());
            return visible.fold(0, |sum, (p, m)| sum + digest_visible(p, m));
        }
        self.world.tag_groups::<Visible>(area.cells());
        let mut visible = self.world.query::<(&Position, &Mesh)>().with::<Visible>();
        visible.fold(0, |sum, (p, m)| sum + digest_visible(p, m))
    }

    fn integrate(&mut self) {
        if WAY == FOR {
            for (p, v) in &mut self.world.query::<(&mut Position, &Velocity)>() {
                advance(p, v);
            }
        } else if WAY == KEPT {
            self.moving.on(&self.world).for_each(|(p, v)| advance(p, v));
        } else {
            self.world.query::<(&mut Position, &Velocity)>().for_each(|(p, v)| advance(p, v));
        }
    }

    fn integrate_heavy(&mut self) {
        let mut query = self.world.query::<(&mut Position, &Velocity)>();
        match &self.pool {
            Some(pool) => pool.install(|| query.par_for_each(|(p, v)| heavy(p, v))),
            None => query.for_each(|(p, v)| heavy(p, v)),
        }
    }

    fn lookup(&mut self, handles: &[Eid]) -> u64 {
        if WAY == GET {
            let read = |&eid| digest_position(&self.world.get::<Position>(eid).unwrap());
            return handles.iter().map(read).sum();
        }
        let mut positions = self.world.query::<&Position>();
        handles.iter().map(|&eid| digest_position(positions.get(eid).unwrap())).sum()
    }

    fn add_lights(&mut self, handles: &[Eid], lights: &[Light]) {
        handles.iter().zip(lights).for_each(|(&eid, &l)| self.world.insert(eid, (l,)).unwrap());
    }

    fn sum_lights(&mut self) -> u64 {
        if WAY == KEPT {
            return self.lights.on(&self.world).fold(0, |sum, (p, l)| sum + digest_light(p, l));
        }
        self.world.query::<(&Position, &Light)>().fold(0, |sum, (p, l)| sum + digest_light(p, l))
    }

    fn set_tag(&mut self, handles: &[Eid]) {
        handles.iter().for_each(|&eid| self.world.insert(eid, (Tag,)).unwrap());
    }

    fn clear_tag(&mut self, handles: &[Eid]) {
        handles.iter().for_each(|&eid| _ = self.world.remove::<Tag>(eid).unwrap());
    }

    fn sum_bodies(&mut self) -> u64 {
        let mut all = self.world.query::<(&Position, &Velocity, &Mesh)>();
        all.fold(0, |sum, (p, v, m)| sum + digest_body(p, v, m))
    }

    fn sum_positions(&mut self) -> u64 {
        self.world.query::<&Position>().iter().map(digest_position).sum()
    }

    fn sum_tagged(&mut self) -> u64 {
        self.world.query::<&Position>().with::<Tag>().iter().map(digest_position).sum()
    }
}

impl<const WAY: u8> Library for Ecs<WAY> {
    fn unload(&mut self, area: &Area) {
        self.world.despawn_groups(area.cells());
    }

    fn load(&mut self, cell: u32, bodies: Bodies) {
        self.world.spawn_batch_in(cell, bodies.rows()).unwrap();
    }

    fn add_health(&mut self, handles: &[Eid], values: &[Health]) {
        handles.iter().zip(values).for_each(|(&eid, &h)| self.world.insert(eid, (h,)).unwrap());
    }

    fn remove_health(&mut self, handles: &[Eid]) {
        handles.iter().for_each(|&eid| _ = self.world.remove::<Health>(eid).unwrap());
    }

    fn sum_health(&mut self) -> u64 {
        self.world.query::<(&Position, &Health)>().fold(0, |sum, (p, h)| sum + digest_health(p, h))
    }
}
