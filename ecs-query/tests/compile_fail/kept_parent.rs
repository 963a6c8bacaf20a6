use ecs_query::{Relation, World};

struct ChildOf;
impl Relation for ChildOf {}

fn main() {
    let (mut world, mut parents) = (World::new(), Vec::new());
    world.query::<&mut u32>().for_each_parents_first::<ChildOf, u32>(|_, above| parents.push(above));
    let mut values = Vec::new();
    world.on_add(move |_, value: &mut u32, _, _| values.push(value));
}
