use std::cell::Cell;
use std::rc::Rc;

use ecs_query::{Commands, World};

fn main() {
    let mut world = World::new();
    world.insert_resource(Rc::new(1));
    let eid = world.spawn((Cell::new(1),));
    world.get::<Cell<u8>>(eid);
    let shared = Rc::new(1);
    Commands::new().run(move |_, _| drop(shared));
}
