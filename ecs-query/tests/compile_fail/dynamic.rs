use ecs_query::{DynValue, World};

fn main() {
    let mut world = World::new();
    world.spawn((DynValue::of(1u32),));
}
