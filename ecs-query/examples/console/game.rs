//! The types that the game itself has. A mod's are in the level file.

use ecs_query::{Eid, Registry, Relation};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Position {
    x: f32,
    y: f32,
}

#[derive(Clone, Serialize, Deserialize)]
struct Velocity {
    x: f32,
    y: f32,
}

#[derive(Clone, Serialize, Deserialize)]
struct Health(u32);

#[derive(Clone, Serialize, Deserialize)]
enum Mood {
    Idle,
    Hunting(Eid),
}

#[derive(Default)]
struct Visible;

struct ChildOf;

impl Relation for ChildOf {
    const DIES_WITH_TARGET: bool = true;
}

/// The one registry, which serves saves, patterns and text alike.
pub(crate) fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.saved::<Position>("position", 1).cloned::<Position>();
    registry.saved::<Velocity>("velocity", 1).cloned::<Velocity>();
    registry.saved::<Health>("health", 1).cloned::<Health>();
    registry.saved::<Mood>("mood", 1).cloned::<Mood>();
    registry.tag::<Visible>("visible").saved_relation::<ChildOf>("child_of");
    registry
}
