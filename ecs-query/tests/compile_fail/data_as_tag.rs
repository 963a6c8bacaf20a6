fn main() {
    ecs_query::World::new().tag_groups::<u32>([1]);
}
