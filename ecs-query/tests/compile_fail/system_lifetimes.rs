#![allow(unused)]

use ecs_systems::{Query, Schedule};

fn keeps_an_item(mut values: Query<&mut u32>) {
    let mut kept = None;
    values.for_each(|value| kept = Some(value));
}

fn main() {
    let mut kept = None;
    Schedule::new("frame").add(move |values: Query<&u32>| kept = Some(values));
}
