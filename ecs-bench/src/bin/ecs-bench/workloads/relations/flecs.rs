//! flecs, with its `ChildOf`, which gives each family a table, and a cached query that cascades.
#![allow(unsafe_code)]

use flecs_ecs::prelude::*;
use flecs_ecs::sys;

use super::Tree;
use super::model::{digest, placed};
use crate::data::{Position, Velocity};

type Terms = (&'static mut Position, &'static Velocity, Option<&'static Position>);

/// If `IS_ORDERED`, each parent also keeps a list of its children. The query must be dropped first.
pub(super) struct Flecs<const IS_ORDERED: bool> {
    /// The first pass makes it, so that a world with no passes does not pay to keep it up to date.
    cascade: Option<Query<Terms>>,
    world: World,
}

impl<const IS_ORDERED: bool> Tree for Flecs<IS_ORDERED> {
    type Handle = Entity;

    fn new() -> Self {
        let world = World::new();
        world.component::<Position>();
        world.component::<Velocity>();
        Flecs { cascade: None, world }
    }

    fn spawn(&mut self, offset: Velocity, is_parent: bool) -> Entity {
        let node = self.world.entity().set(Position::default()).set(offset);
        if IS_ORDERED && is_parent {
            node.add(flecs::OrderedChildren::ID);
        }
        node.id()
    }

    fn set_parent(&mut self, child: Entity, parent: Entity) {
        // SAFETY: the world is ours alone, and both entities are alive.
        unsafe {
            sys::ecs_add_id(self.world.ptr_mut(), *child, ecs_pair(flecs::ChildOf::ID, *parent))
        }
    }

    fn list_children(&self, parent: Entity, out: &mut Vec<Entity>) {
        let world = self.world.ptr_mut();
        // SAFETY: the parent is alive, and has children. Each list is read before the next call.
        unsafe {
            let mut append = |ids: *const u64, count: i32| {
                out.extend(
                    std::slice::from_raw_parts(ids, count as usize).iter().map(|&id| Entity(id)),
                );
            };
            if IS_ORDERED {
                let children = sys::ecs_get_ordered_children(world, *parent);
                return append(children.ids, children.count);
            }
            let mut tables = sys::ecs_children(world, *parent);
            while sys::ecs_children_next(&mut tables) {
                append(tables.entities, tables.count);
            }
        }
    }

    fn pass(&mut self, _: Entity) {
        let build =
            || self.world.query::<Terms>().term_at(2).parent().cascade().set_cached().build();
        let query = self.cascade.get_or_insert_with(build).query_ptr();
        // SAFETY: nothing else uses the world meanwhile. The fields have these types, the first two
        // have a value for each row, and the third is null or one value in another table.
        unsafe {
            let mut tables = sys::ecs_query_iter(self.world.ptr_mut(), query);
            while sys::ecs_query_next(&mut tables) {
                let field = |at| sys::ecs_field_w_size(&tables, size_of::<Position>(), at);
                let above = field(2).cast::<Position>().as_ref().copied().unwrap_or_default();
                let (places, offsets) = (field(0).cast::<Position>(), field(1).cast::<Velocity>());
                for row in 0..tables.count as usize {
                    *places.add(row) = placed(above, &*offsets.add(row));
                }
            }
        }
    }

    fn despawn(&mut self, root: Entity) {
        self.world.entity_from_id(root).destruct();
    }

    fn checksum(&mut self) -> u64 {
        let mut sum = 0;
        self.world.each::<(&Position, &Velocity)>(|(p, v)| sum += digest(p, v));
        sum
    }
}
