//! flecs through its C interface, with a hand-kept list of each cell's two tables and no query.
#![allow(unsafe_code)]

use std::ptr::null_mut;
use std::slice;

use flecs_ecs::prelude::*;
use flecs_ecs::sys::{self, ecs_table_t};

use super::game::Wanderer;
use super::grid::{Birth, Crossing, Grid};
use crate::data::{Mesh, Position, Velocity, digest_visible};
use crate::engines::flecs::InCell;
use crate::plan::Area;

/// The column of `Position` in every table.
const POSITIONS: i32 = 0;
/// The column of `Mesh` in every table.
const MESHES: i32 = 1;
/// The column of `Velocity` in a table of movers.
const VELOCITIES: i32 = 2;

/// Where the members of one cell are stored. flecs keeps an empty table until it is told to drop
/// it, so the pointers last as long as the world.
struct Cell {
    pair: u64,
    still: *mut ecs_table_t,
    movers: *mut ecs_table_t,
}

/// The way `flecs/raw`. Its world is never deferred, and is reached only through `self`.
pub(super) struct FlecsRaw {
    world: World,
    grid: Grid,
    cells: Vec<Cell>,
    crossings: Vec<(u64, Crossing)>,
}

/// The first `count` values of a column.
///
/// # Safety
/// The column must hold at least `count` values of `T`, and `count` must not be 0. Nothing else
/// may use the column or change the table while the slice lives.
#[inline]
unsafe fn column<'a, T>(table: *mut ecs_table_t, column: i32, count: usize) -> &'a mut [T] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts_mut(sys::ecs_table_get_column(table, column, 0).cast(), count) }
}

impl Wanderer for FlecsRaw {
    type Handle = u64;

    fn new(grid: Grid) -> Self {
        let world = World::new();
        let position = *world.component::<Position>().id();
        let mesh = *world.component::<Mesh>().id();
        let velocity = *world.component::<Velocity>().id();
        let in_cell = *world.component::<InCell>().id();
        let raw = world.ptr_mut();
        // SAFETY: the ids belong to this world, and each table is one that flecs has just given.
        let make_cell = |_| unsafe {
            let pair = sys::ecs_make_pair(in_cell, sys::ecs_new(raw));
            let add = |table, id| sys::ecs_table_add_id(raw, table, id);
            let still = [position, mesh, pair].into_iter().fold(null_mut(), add);
            let movers = add(still, velocity);
            let place = |table, id| sys::ecs_table_get_column_index(raw, table, id);
            assert_eq!([position, mesh].map(|id| place(still, id)), [POSITIONS, MESHES]);
            assert_eq!(
                [position, mesh, velocity].map(|id| place(movers, id)),
                [POSITIONS, MESHES, VELOCITIES]
            );
            Cell { pair, still, movers }
        };
        let cells = (0..grid.cells()).map(make_cell).collect();
        FlecsRaw { world, grid, cells, crossings: Vec::new() }
    }

    fn spawn(&mut self, births: &[Birth], out: &mut Vec<u64>) {
        for birth in births {
            let cell = &self.cells[birth.cell as usize];
            let table = if birth.velocity.is_some() { cell.movers } else { cell.still };
            // SAFETY: a new entity takes the row after the last, and `new` checked the columns.
            unsafe {
                let row = sys::ecs_table_count(table);
                out.push(sys::ecs_new_w_table(self.world.ptr_mut(), table));
                let value = |column| sys::ecs_table_get_column(table, column, row);
                value(POSITIONS).cast::<Position>().write(birth.position);
                value(MESHES).cast::<Mesh>().write(birth.mesh);
                if let Some(velocity) = birth.velocity {
                    value(VELOCITIES).cast::<Velocity>().write(velocity);
                }
            }
        }
    }

    fn despawn(&mut self, handles: &[u64]) {
        for &entity in handles {
            // SAFETY: the game names only entities that `spawn` made and that are alive.
            unsafe { sys::ecs_delete(self.world.ptr_mut(), entity) };
        }
    }

    fn walk(&mut self) {
        let grid = self.grid;
        for &Cell { movers, .. } in &self.cells {
            // SAFETY: `new` checked the columns, and no entity changes table during this loop.
            unsafe {
                let count = sys::ecs_table_count(movers) as usize;
                if count == 0 {
                    continue;
                }
                let positions = column::<Position>(movers, POSITIONS, count);
                let velocities = column::<Velocity>(movers, VELOCITIES, count);
                for (row, (p, v)) in positions.iter_mut().zip(velocities).enumerate() {
                    if let Some(crossing) = grid.walk(p, v) {
                        self.crossings.push((*sys::ecs_table_entities(movers).add(row), crossing));
                    }
                }
            }
        }
        for (entity, Crossing { from, to }) in self.crossings.drain(..) {
            let (from, to) = (&self.cells[from as usize], &self.cells[to as usize]);
            let (mut new_pair, mut old_pair) = (to.pair, from.pair);
            let added = sys::ecs_type_t { array: &raw mut new_pair, count: 1 };
            let removed = sys::ecs_type_t { array: &raw mut old_pair, count: 1 };
            let world = self.world.ptr_mut();
            // SAFETY: the entity is alive, and its table differs from the new one by these pairs.
            unsafe { sys::ecs_commit(world, entity, null_mut(), to.movers, &added, &removed) };
        }
    }

    fn draw(&mut self, _: usize, area: &Area) -> u64 {
        let mut sum = 0;
        for &cell in area.cells() {
            let Cell { still, movers, .. } = self.cells[cell as usize];
            for table in [still, movers] {
                // SAFETY: `new` checked the columns, and nothing changes during a draw.
                unsafe {
                    let count = sys::ecs_table_count(table) as usize;
                    if count == 0 {
                        continue;
                    }
                    let positions = column::<Position>(table, POSITIONS, count);
                    let meshes = column::<Mesh>(table, MESHES, count);
                    for (p, m) in positions.iter().zip(meshes) {
                        sum += digest_visible(p, m);
                    }
                }
            }
        }
        sum
    }
}
