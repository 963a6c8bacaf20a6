use ecs_core::raw::{RawPool, ValueLayout};
use ecs_query::{Eid, Term, World};

fn storage_of_a_term(world: &World) {
    let _ = <Eid as Term>::borrow_stores(world);
}

fn value_of_another_size() {
    RawPool::new(ValueLayout::of::<u8>()).get_sized(1, usize::MAX);
}

fn main() {}
