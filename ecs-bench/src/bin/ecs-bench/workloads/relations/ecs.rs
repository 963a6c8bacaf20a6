//! This library, with a relation that refuses loops and whose sources die with their target.

use ecs_query::{Eid, Relation, World};

use super::Tree;
use super::model::{digest, placed};
use crate::data::{Position, Velocity};

struct ChildOf;

impl Relation for ChildOf {
    const DIES_WITH_TARGET: bool = true;
}

pub(super) struct Ecs(World);

impl Tree for Ecs {
    type Handle = Eid;

    fn new() -> Ecs {
        Ecs(World::new())
    }

    fn spawn(&mut self, offset: Velocity, _: bool) -> Eid {
        self.0.spawn((Position::default(), offset))
    }

    fn set_parent(&mut self, child: Eid, parent: Eid) {
        self.0.relate::<ChildOf>(child, parent).unwrap();
    }

    fn list_children(&self, parent: Eid, out: &mut Vec<Eid>) {
        out.extend(self.0.sources::<ChildOf>(parent));
    }

    fn pass(&mut self, _: Eid) {
        let mut nodes = self.0.query::<(&mut Position, &Velocity)>();
        nodes.for_each_parents_first::<ChildOf, Position>(|(place, offset), above| {
            *place = placed(above.copied().unwrap_or_default(), offset);
        });
    }

    fn despawn(&mut self, root: Eid) {
        self.0.despawn(root).unwrap();
    }

    fn end_frame(&mut self) {
        self.0.update();
    }

    fn checksum(&mut self) -> u64 {
        self.0.query::<(&Position, &Velocity)>().iter().map(|(p, v)| digest(p, v)).sum()
    }
}
