//! flecs, through its Rust binding.
#![allow(unsafe_code)]

use flecs_ecs::prelude::*;
use flecs_ecs::sys;

use super::{RAW, SPARSE, TOGGLE};
use crate::data::*;
use crate::{Area, Engine, Library, Setup, WorkloadId, WorkloadId::*};

/// The relationship whose targets are the cells.
#[derive(Component)]
pub(crate) struct InCell;

/// A workload builds only the cached queries that it runs, since each one adds
/// to the cost of creating a table. They must be dropped before `world`.
pub(crate) struct Flecs<const WAY: u8> {
    visible: Option<Query<(&'static Position, &'static Mesh)>>,
    moving: Option<Query<(&'static mut Position, &'static Velocity)>>,
    lights: Option<Query<(&'static Position, &'static Light)>>,
    targets: Vec<Entity>,
    threads: usize,
    world: World,
}

impl<const WAY: u8> Flecs<WAY> {
    #[inline]
    fn view(&self, entity: Entity) -> EntityView<'_> {
        self.world.entity_from_id(entity)
    }

    #[inline]
    fn pair(&self, cell: u32) -> (Id, Entity) {
        (self.world.id_from(InCell::id()), self.targets[cell as usize])
    }

    /// A bulk of one beats chained `set` calls, which each move the entity.
    #[inline]
    fn spawn_one(&self, (p, v, m): (Position, Velocity, Mesh), cell: Option<u32>) -> Entity {
        let (p, v, m) = ([p], [v], [m]);
        let mut bulk = self.world.entity_bulk(1);
        let bulk = bulk.set(&p).set(&v).set(&m);
        if let Some(cell) = cell {
            bulk.add_id(self.pair(cell));
        }
        bulk.build()[0]
    }

    /// Creates each entity straight in its final table, then fills it in.
    fn spawn_raw(&self, bodies: Bodies, cells: Option<&[u32]>, out: &mut Vec<Entity>) {
        let world = self.world.ptr_mut();
        let ids = [
            Position::entity_id(&self.world),
            Velocity::entity_id(&self.world),
            Mesh::entity_id(&self.world),
        ];
        let in_cell = InCell::entity_id(&self.world);
        // SAFETY: the world is ours alone and not deferred. No table is deleted
        // during this call. Each pointer is for the id of the type written to
        // it, and is used before the next entity can move the column.
        unsafe {
            let add = |table, id| sys::ecs_table_add_id(world, table, id);
            let base = ids.into_iter().fold(std::ptr::null_mut(), add);
            let mut current = (None, base);
            for (i, (p, v, m)) in bodies.rows().enumerate() {
                let cell = cells.map(|cells| cells[i]);
                if let Some(target) = cell.filter(|_| cell != current.0) {
                    let pair = sys::ecs_make_pair(in_cell, *self.targets[target as usize]);
                    current = (cell, add(base, pair));
                }
                let entity = sys::ecs_new_w_table(world, current.1);
                out.push(Entity(entity));
                sys::ecs_get_mut_id(world, entity, ids[0]).cast::<Position>().write(p);
                sys::ecs_get_mut_id(world, entity, ids[1]).cast::<Velocity>().write(v);
                sys::ecs_get_mut_id(world, entity, ids[2]).cast::<Mesh>().write(m);
            }
        }
    }
}

impl<const WAY: u8> Engine for Flecs<WAY> {
    const NAME: &'static str = match WAY {
        RAW => "flecs/raw",
        SPARSE => "flecs/sparse",
        TOGGLE => "flecs/toggle",
        _ => "flecs",
    };
    type Handle = Entity;

    fn supports(workload: WorkloadId) -> bool {
        match WAY {
            RAW => matches!(workload, Spawn | SpawnScattered | Lookup | ChurnYoung | ChurnRandom),
            SPARSE => matches!(workload, ToggleTag | AddRemove),
            TOGGLE => workload == ToggleTag,
            _ => true,
        }
    }

    fn new(Setup { workload, cells }: Setup) -> Self {
        let world = World::new();
        macro_rules! register {
            ($($name:ty),*) => {$( world.component::<$name>(); )*};
        }
        register!(Position, Velocity, Mesh, Health, Light, Tag, InCell);
        register!(Extra0, Extra1, Extra2, Extra3, Extra4, Extra5);
        if WAY == SPARSE {
            world.component::<Tag>().add_trait::<flecs::DontFragment>();
            world.component::<Health>().add_trait::<flecs::DontFragment>();
        } else if WAY == TOGGLE {
            world.component::<Tag>().add_trait::<flecs::CanToggle>();
        }

        let threads = workload.threads();
        if threads > 1 {
            world.set_threads(threads as i32);
            world.system::<(&mut Position, &Velocity)>().par_each(|(p, v)| heavy(p, v));
        }
        let moves = matches!(
            workload,
            IterateFresh | IterateAged | IterateCells | IterateMixed | Parallel1
        );
        // flecs keeps a query's groups in a sorted linked list and searches it
        // from the front on every insertion. Descending target ids put each new
        // cell at the front; ascending ones make the world quadratic to build.
        let mut targets: Vec<_> = (0..cells).map(|_| world.entity().id()).collect();
        targets.reverse();
        let engine = Flecs {
            visible: (cells > 0).then(|| world.query().group_by(InCell::id()).set_cached().build()),
            moving: moves.then(|| world.query().set_cached().build()),
            lights: (workload == IterateSparse).then(|| world.query().set_cached().build()),
            targets,
            threads,
            world,
        };
        if workload.is_scattered() {
            // These meet their cells in random order, so make the tables first.
            for cell in 0..cells {
                engine.view(engine.spawn_one(Default::default(), Some(cell))).destruct();
            }
        }
        engine
    }

    fn spawn(&mut self, bodies: Bodies, out: &mut Vec<Entity>) {
        if WAY == RAW {
            return self.spawn_raw(bodies, None, out);
        }
        out.extend(bodies.rows().map(|row| {
            let entity = self.spawn_one(row, None);
            if WAY == TOGGLE {
                self.view(entity).add(Tag::id()).disable(Tag::id());
            }
            entity
        }));
    }

    fn spawn_in_cells(&mut self, bodies: Bodies, cells: &[u32], out: &mut Vec<Entity>) {
        if WAY == RAW {
            return self.spawn_raw(bodies, Some(cells), out);
        }
        out.extend(bodies.rows().zip(cells).map(|(row, &cell)| self.spawn_one(row, Some(cell))));
    }

    fn spawn_batch(&mut self, bodies: Bodies) {
        let mut bulk = self.world.entity_bulk(bodies.len() as u32);
        bulk.set(bodies.position).set(bodies.velocity).set(bodies.mesh).build();
    }

    fn spawn_mixed(&mut self, rows: &[Mixed]) {
        for row in rows {
            let entity = self.world.entity().set(row.position);
            for_each_optional!(row, |value| entity.set(value));
        }
    }

    fn despawn(&mut self, handles: &[Entity]) {
        handles.iter().for_each(|&e| self.view(e).destruct());
    }

    fn select(&mut self, area: &Area) -> u64 {
        let query = self.visible.as_ref().unwrap();
        let mut sum = 0;
        for &cell in area.cells() {
            query.set_group(self.targets[cell as usize]).each(|(p, m)| sum += digest_visible(p, m));
        }
        sum
    }

    fn integrate(&mut self) {
        self.moving.as_ref().unwrap().each(|(p, v)| advance(p, v));
    }

    fn integrate_heavy(&mut self) {
        if self.threads > 1 {
            self.world.progress();
        } else {
            self.moving.as_ref().unwrap().each(|(p, v)| heavy(p, v));
        }
    }

    fn lookup(&mut self, handles: &[Entity]) -> u64 {
        if WAY == RAW {
            let (world, id) = (self.world.ptr_mut(), Position::entity_id(&self.world));
            // SAFETY: the plan names only live entities, all with a `Position`.
            let get = |e: &Entity| unsafe { &*sys::ecs_get_id(world, **e, id).cast::<Position>() };
            return handles.iter().map(|e| digest_position(get(e))).sum();
        }
        handles.iter().map(|&e| digest_position(&self.view(e).cloned::<&Position>())).sum()
    }

    fn add_lights(&mut self, handles: &[Entity], lights: &[Light]) {
        for (&entity, &light) in handles.iter().zip(lights) {
            self.view(entity).set(light);
        }
    }

    fn sum_lights(&mut self) -> u64 {
        let mut sum = 0;
        self.lights.as_ref().unwrap().run(|mut it| {
            while it.next() {
                let (p, l) = (it.field::<Position>(0), it.field::<Light>(1));
                let rows = p.as_slice().iter().zip(l.as_slice());
                sum += rows.map(|(p, l)| digest_light(p, l)).sum::<u64>();
            }
        });
        sum
    }

    fn set_tag(&mut self, handles: &[Entity]) {
        for &entity in handles {
            match WAY {
                TOGGLE => self.view(entity).enable(Tag::id()),
                _ => self.view(entity).add(Tag::id()),
            };
        }
    }

    fn clear_tag(&mut self, handles: &[Entity]) {
        for &entity in handles {
            match WAY {
                TOGGLE => self.view(entity).disable(Tag::id()),
                _ => self.view(entity).remove(Tag::id()),
            };
        }
    }

    fn sum_bodies(&mut self) -> u64 {
        let mut sum = 0;
        let query = self.world.new_query::<(&Position, &Velocity, &Mesh)>();
        query.each(|(p, v, m)| sum += digest_body(p, v, m));
        sum
    }

    fn sum_positions(&mut self) -> u64 {
        let mut sum = 0;
        self.world.new_query::<&Position>().each(|p| sum += digest_position(p));
        sum
    }

    fn sum_tagged(&mut self) -> u64 {
        let mut sum = 0;
        let query = self.world.query::<&Position>().with(Tag::id()).build();
        query.each(|p| sum += digest_position(p));
        sum
    }
}

impl<const WAY: u8> Library for Flecs<WAY> {
    /// Empties the tables and keeps them. `delete_entities_with` would drop
    /// each cell's group, at the price of two walks along the list of groups.
    fn unload(&mut self, area: &Area) {
        let query = self.visible.as_ref().unwrap();
        let mut one_per_table = Vec::new();
        for &cell in area.cells() {
            query.set_group(self.targets[cell as usize]).run(|mut it| {
                while it.next() {
                    one_per_table.push(it.entities()[0]);
                }
            });
        }
        one_per_table.into_iter().for_each(|e| self.view(e).table().unwrap().clear_entities());
    }

    fn load(&mut self, cell: u32, bodies: Bodies) {
        let mut bulk = self.world.entity_bulk(bodies.len() as u32);
        let bulk = bulk.set(bodies.position).set(bodies.velocity).set(bodies.mesh);
        bulk.add_id(self.pair(cell)).build();
    }

    fn add_health(&mut self, handles: &[Entity], values: &[Health]) {
        for (&entity, &value) in handles.iter().zip(values) {
            self.view(entity).set(value);
        }
    }

    fn remove_health(&mut self, handles: &[Entity]) {
        for &entity in handles {
            self.view(entity).remove(Health::id());
        }
    }

    fn sum_health(&mut self) -> u64 {
        let mut sum = 0;
        self.world.new_query::<(&Position, &Health)>().each(|(p, h)| sum += digest_health(p, h));
        sum
    }
}
