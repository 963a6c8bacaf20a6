use ecs_query::World;

struct Position(f32);
enum Never {}

fn main() {
    let mut world = World::new();
    world.spawn(Position(1.0));
    world.try_query::<Position>().unwrap();
    world.tag_groups::<Never>([1]);
}
