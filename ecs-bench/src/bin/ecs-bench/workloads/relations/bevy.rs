//! bevy_ecs, with its `ChildOf` and `Children`.

use std::collections::VecDeque;

use bevy_ecs::prelude::*;

use super::Tree;
use super::model::{digest, placed};
use crate::data::{Position, Velocity};

pub(super) struct Bevy {
    world: World,
    nodes: QueryState<(&'static mut Position, &'static Velocity, Option<&'static Children>)>,
    /// Each node that is due, with the place of its parent, so that a pass looks each up once.
    queue: VecDeque<(Entity, Position)>,
}

impl Tree for Bevy {
    type Handle = Entity;

    fn new() -> Bevy {
        let mut world = World::new();
        Bevy { nodes: world.query(), world, queue: VecDeque::new() }
    }

    fn spawn(&mut self, offset: Velocity, _: bool) -> Entity {
        self.world.spawn((Position::default(), offset)).id()
    }

    fn set_parent(&mut self, child: Entity, parent: Entity) {
        self.world.entity_mut(child).insert(ChildOf(parent));
    }

    fn list_children(&self, parent: Entity, out: &mut Vec<Entity>) {
        out.extend_from_slice(self.world.get::<Children>(parent).map_or(&[], |children| children));
    }

    fn pass(&mut self, root: Entity) {
        let mut nodes = self.nodes.query_mut(&mut self.world);
        self.queue.push_back((root, Position::default()));
        while let Some((node, above)) = self.queue.pop_front() {
            let (mut place, offset, children) = nodes.get_mut(node).unwrap();
            let here = placed(above, offset);
            *place.bypass_change_detection() = here;
            if let Some(children) = children {
                self.queue.extend(children.iter().map(|child| (child, here)));
            }
        }
    }

    fn despawn(&mut self, root: Entity) {
        self.world.despawn(root);
    }

    /// Without this the log of removed components grows for ever.
    fn end_frame(&mut self) {
        self.world.clear_trackers();
    }

    fn checksum(&mut self) -> u64 {
        self.nodes.iter(&self.world).map(|(p, v, _)| digest(p, v)).sum()
    }
}
