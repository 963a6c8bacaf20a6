//! What the crypt is made of, and how it is saved.

use ecs_query::{Bundle, Eid, Registry, World};
use ecs_systems::{Locals, Messages};
use serde::{Deserialize, Serialize};

pub(crate) const MAP: [&str; 7] = [
    "#####################",
    "#@....#....$...#...$#",
    "#.##..#..###.g.#.##.#",
    "#.#$.....#O........g#",
    "#.##..#..###...#.##.#",
    "#...g.#....$...#....#",
    "#####################",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place(pub(crate) i32, pub(crate) i32);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Glyph(pub(crate) char);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Health(pub(crate) i32);

#[derive(Default)]
pub(crate) struct Hero;

#[derive(Default)]
pub(crate) struct Gold;

/// Ghouls climb out of it.
#[derive(Default)]
pub(crate) struct Pit;

/// The hero's move, as a message from the player.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Step(pub(crate) i32, pub(crate) i32);

/// A message that this creature was struck.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Hit(pub(crate) Eid);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum State {
    Playing,
    Won,
    Lost,
}

#[derive(Bundle)]
struct Thing {
    place: Place,
    glyph: Glyph,
}

#[derive(Bundle)]
pub(crate) struct Creature {
    thing: Thing,
    health: Health,
    hero: Option<Hero>,
}

pub(crate) fn ghoul(place: Place) -> Creature {
    Creature { thing: Thing { place, glyph: Glyph('g') }, health: Health(2), hero: None }
}

pub(crate) fn is_wall(Place(x, y): Place) -> bool {
    MAP.get(y as usize)
        .and_then(|row| row.as_bytes().get(x as usize))
        .is_none_or(|&tile| tile == b'#')
}

pub(crate) fn new_world() -> World {
    let mut world = World::new();
    for (y, row) in (0..).zip(MAP) {
        for (x, glyph) in (0..).zip(row.chars()) {
            let thing = Thing { place: Place(x, y), glyph: Glyph(glyph) };
            match glyph {
                '@' => world.spawn(Creature { thing, health: Health(10), hero: Some(Hero) }),
                'g' => world.spawn(ghoul(thing.place)),
                '$' => world.spawn(thing.and((Gold,))),
                'O' => world.spawn(thing.and((Pit,))),
                _ => continue,
            };
        }
    }
    world.insert_resource(State::Playing);
    world
}

pub(crate) fn registry() -> Registry {
    let mut registry = Registry::new();
    registry
        .saved_and_cloned::<Place>("place", 1)
        .saved_and_cloned::<Glyph>("glyph", 1)
        .saved_and_cloned::<Health>("health", 1)
        .saved_and_cloned::<State>("state", 1)
        .saved_and_cloned::<Messages<Step>>("steps", 1)
        .saved_and_cloned::<Messages<Hit>>("hits", 1)
        .saved_and_cloned::<Locals<u32>>("counters", 1)
        .tag::<Hero>("hero")
        .tag::<Gold>("gold")
        .tag::<Pit>("pit");
    registry
}
