//! The plainest correct engine. It is never reported: it supplies the expected
//! checksums, so an engine is verified even when it runs alone.

use crate::data::*;
use crate::{Area, Engine, Library, Setup, WorkloadId};

#[derive(Default)]
struct Record {
    position: Position,
    velocity: Option<Velocity>,
    mesh: Mesh,
    health: Option<Health>,
    light: Option<Light>,
    tagged: bool,
}

pub(crate) struct Model {
    records: Vec<Option<Record>>,
    members: Vec<Vec<usize>>,
}

impl Model {
    fn at(&mut self, handle: usize) -> &mut Record {
        self.records[handle].as_mut().expect("the plan uses a removed entity")
    }

    fn sum(&self, digest: impl Fn(&Record) -> Option<u64>) -> u64 {
        self.records.iter().flatten().filter_map(digest).sum()
    }

    fn update(&mut self, kernel: impl Fn(&mut Position, &Velocity)) {
        for record in self.records.iter_mut().flatten() {
            if let Some(velocity) = &record.velocity {
                kernel(&mut record.position, velocity);
            }
        }
    }
}

impl Engine for Model {
    const NAME: &'static str = "model";
    type Handle = usize;

    fn supports(_: WorkloadId) -> bool {
        true
    }

    fn new(setup: Setup) -> Self {
        // One more group is for entities that are never selected.
        Model { records: Vec::new(), members: vec![Vec::new(); setup.cells as usize + 1] }
    }

    fn spawn(&mut self, bodies: Bodies, out: &mut Vec<usize>) {
        for (position, velocity, mesh) in bodies.rows() {
            out.push(self.records.len());
            let velocity = Some(velocity);
            self.records.push(Some(Record { position, velocity, mesh, ..Record::default() }));
        }
    }

    fn spawn_in_cells(&mut self, bodies: Bodies, cells: &[u32], out: &mut Vec<usize>) {
        for (i, &cell) in cells.iter().enumerate() {
            self.members[cell as usize].push(self.records.len() + i);
        }
        self.spawn(bodies, out);
    }

    fn spawn_batch(&mut self, bodies: Bodies) {
        self.spawn(bodies, &mut Vec::new());
    }

    fn spawn_mixed(&mut self, rows: &[Mixed]) {
        for &Mixed { position, velocity, .. } in rows {
            self.records.push(Some(Record { position, velocity, ..Record::default() }));
        }
    }

    fn despawn(&mut self, handles: &[usize]) {
        for &handle in handles {
            self.records[handle].take().expect("the plan removes an entity twice");
        }
    }

    fn select(&mut self, area: &Area) -> u64 {
        let handles = area.cells().iter().flat_map(|&cell| &self.members[cell as usize]);
        let alive = handles.filter_map(|&handle| self.records[handle].as_ref());
        alive.map(|r| digest_visible(&r.position, &r.mesh)).sum()
    }

    fn integrate(&mut self) {
        self.update(advance);
    }

    fn integrate_heavy(&mut self) {
        self.update(heavy);
    }

    fn lookup(&mut self, handles: &[usize]) -> u64 {
        handles.iter().map(|&h| digest_position(&self.at(h).position)).sum()
    }

    fn add_lights(&mut self, handles: &[usize], lights: &[Light]) {
        handles.iter().zip(lights).for_each(|(&h, &light)| self.at(h).light = Some(light));
    }

    fn sum_lights(&mut self) -> u64 {
        self.sum(|r| Some(digest_light(&r.position, &r.light?)))
    }

    fn set_tag(&mut self, handles: &[usize]) {
        handles.iter().for_each(|&h| self.at(h).tagged = true);
    }

    fn clear_tag(&mut self, handles: &[usize]) {
        handles.iter().for_each(|&h| self.at(h).tagged = false);
    }

    fn sum_bodies(&mut self) -> u64 {
        self.sum(|r| Some(digest_body(&r.position, &r.velocity?, &r.mesh)))
    }

    fn sum_positions(&mut self) -> u64 {
        self.sum(|r| Some(digest_position(&r.position)))
    }

    fn sum_tagged(&mut self) -> u64 {
        self.sum(|r| r.tagged.then(|| digest_position(&r.position)))
    }
}

impl Library for Model {
    fn unload(&mut self, area: &Area) {
        for &cell in area.cells() {
            for handle in self.members[cell as usize].drain(..) {
                self.records[handle] = None;
            }
        }
    }

    fn load(&mut self, cell: u32, bodies: Bodies) {
        self.spawn_in_cells(bodies, &vec![cell; bodies.len()], &mut Vec::new());
    }

    fn add_health(&mut self, handles: &[usize], values: &[Health]) {
        for (&handle, &value) in handles.iter().zip(values) {
            assert!(self.at(handle).health.replace(value).is_none(), "the plan adds Health twice");
        }
    }

    fn remove_health(&mut self, handles: &[usize]) {
        handles.iter().for_each(|&h| self.at(h).health = None);
    }

    fn sum_health(&mut self) -> u64 {
        self.sum(|r| Some(digest_health(&r.position, &r.health?)))
    }
}
