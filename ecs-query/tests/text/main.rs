//! Levels in each format, and their names and links. `world/text.rs` has the calls themselves.

/// Derives all that the tests ask of a value.
macro_rules! values {
    ($($item:item)*) => { $(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] $item)* };
}

mod formats;
mod links;
mod misreads;

use ecs_query::Eid;

fn eid(number: u64) -> Eid {
    Eid::new(number).unwrap()
}
