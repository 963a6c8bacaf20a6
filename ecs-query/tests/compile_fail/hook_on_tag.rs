use ecs_query::{Eid, HookContext, Origin, World};

struct Burning;

fn ignite(_: Eid, _: &mut Burning, _: Origin, _: &mut HookContext<'_>) {}

fn main() {
    World::new().on_add(ignite);
}
