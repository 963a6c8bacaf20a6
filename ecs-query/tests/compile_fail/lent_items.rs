use ecs_query::{Pattern, ValueOf, World};

fn keep(world: &World, pattern: &Pattern, number: ValueOf<u32>) {
    let (mut row_value, mut slice, mut item) = (None, None, None);
    world.query_dyn(pattern).for_each(|row| row_value = Some(row.read(number)));
    world.query_dyn(pattern).for_each_run(|rows| slice = Some(rows.slice_mut(number)));
    world.query::<&mut u32>().for_each_pair(|a, _| item = Some(a));
}

fn main() {
    let _ = keep;
}
