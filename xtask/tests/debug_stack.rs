//! An unoptimised function that makes many calls needs little stack. This package is built so.

use std::hint::black_box;

use ecs_query::{Eid, World};

struct Position([f32; 3]);
struct Velocity([f32; 3]);

/// The code, 216 times over.
macro_rules! many {
    ($code:expr) => {
        many!(@six many!(@six many!(@six $code)))
    };
    (@six $code:expr) => {{ $code; $code; $code; $code; $code; $code; }};
}

#[inline(never)]
fn stack_pointer() -> usize {
    std::ptr::from_ref(black_box(&black_box(0u8))).addr()
}

fn spawns(world: &mut World, _: Eid) -> usize {
    many!(world.spawn((Position([0.0; 3]), Velocity([1.0; 3]), 1u32)));
    stack_pointer()
}

fn changes(world: &mut World, eid: Eid) -> usize {
    many!({
        _ = world.insert(eid, (1u32,));
        world.get::<u32>(eid);
        world.remove::<u32>(eid);
        _ = world.despawn(eid);
    });
    stack_pointer()
}

fn loops(world: &mut World, _: Eid) -> usize {
    many!(for (position, velocity) in &mut world.query::<(&mut Position, &Velocity)>() {
        position.0[0] += velocity.0[0];
    });
    stack_pointer()
}

/// The limits are twice what hecs 0.11 needs for the same calls.
#[test]
#[cfg_attr(not(debug_assertions), ignore = "it is about debug builds")]
fn two_hundred_calls_in_one_function_need_little_stack() {
    type Calls = fn(&mut World, Eid) -> usize;
    let limits: [(Calls, usize); 3] = [(spawns, 53_000), (changes, 55_000), (loops, 184_000)];
    for (calls, limit) in limits {
        let mut world = World::new();
        let eid = world.spawn(());
        let used = stack_pointer().abs_diff(calls(&mut world, eid));
        assert!(used <= limit, "{used} bytes, where the limit is {limit}");
    }
}
