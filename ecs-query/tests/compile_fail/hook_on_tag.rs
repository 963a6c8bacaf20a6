struct Burning;

fn main() {
    ecs_query::World::new().on_add(|_, _: &mut Burning, _, _| {});
}
