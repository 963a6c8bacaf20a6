use ecs_query::{Eid, World};

fn item_outlives_query(world: &World) -> u32 {
    let mut query = world.query::<&u32>();
    let item = query.iter().next().unwrap();
    drop(query);
    *item
}

fn two_gets(world: &World, eid: Eid) {
    let mut query = world.query::<&mut u32>();
    let first = query.get(eid).unwrap();
    let second = query.get(eid).unwrap();
    *first = *second;
}

fn despawn_in_a_loop(world: &mut World) {
    for eid in &mut world.query::<Eid>() {
        world.despawn(eid).unwrap();
    }
}

fn item_kept_while_reaching_others(world: &World) {
    let mut kept = Vec::new();
    world.query::<&mut u32>().for_each_with(|item, _| kept.push(item));
}

fn two_others(world: &World, eid: Eid) {
    world.query::<&mut u32>().for_each_with(|_, others| {
        let read = others.get::<u32>(eid).unwrap();
        *others.get_mut::<u32>(eid).unwrap() = *read;
    });
}

fn main() {}
