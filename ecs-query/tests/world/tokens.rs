//! Some zero-sized types are tokens, of which safe code may hold only as many as it made.

use std::cell::Cell;

use ecs_query::{Eid, Flag, Registry, World};

use crate::probe::{eid, explode, holders, with_fuse};

thread_local! {
    static MADE: Cell<usize> = const { Cell::new(0) };
    static MOST: Cell<usize> = const { Cell::new(usize::MAX) };
}

struct Token;

impl Default for Token {
    fn default() -> Token {
        if MADE.get() == MOST.get() {
            explode();
        }
        MADE.set(MADE.get() + 1);
        Token
    }
}

impl Clone for Token {
    fn clone(&self) -> Token {
        Default::default()
    }
}

/// Entities 1 to 100 are in group 1, and each is the child of the one before.
fn chain() -> World {
    let mut world = World::new();
    world.spawn_batch_in(1, (0..100).map(|n| (Eid::new(n),))).unwrap();
    world
}

const ROUTES: [fn(&mut World); 5] = [
    |world| world.tag_groups::<Token>([1]),
    |world| world.query::<()>().set_tag::<Token>(),
    |world| world.query::<()>().add_tag::<Token>(),
    |world| world.query::<Flag<Token>>().for_each(|token| token.set()),
    |world| {
        let first: Token = Default::default();
        world.insert(eid(1), (first,)).unwrap();
        world.propagate::<Token, Option<Eid>>(|parent| *parent);
    },
];

#[test]
fn a_value_is_made_for_each_entity_that_gets_a_tag() {
    for route in ROUTES {
        let mut world = chain();
        MADE.set(0);
        route(&mut world);
        let taken = (1..=100).filter_map(|n| world.remove::<Token>(eid(n))).count();
        assert_eq!((taken, MADE.get()), (100, 100));
    }
}

#[test]
fn a_tag_that_refuses_to_be_made_again_is_not_set_again() {
    for route in ROUTES {
        let mut world = chain();
        MADE.set(0);
        MOST.set(1);
        assert!(with_fuse(0, || route(&mut world)).is_none());
        assert!(holders::<Token>(&world).len() <= 1);
        world.check_invariants();
    }
}

#[test]
fn a_value_is_made_for_each_copy_of_a_tag() {
    let [mut by_default, mut by_clone] = [Registry::new(), Registry::new()];
    by_default.tag::<Token>("token");
    by_clone.cloned::<Token>();
    let mut world = chain();
    world.tag_groups::<Token>([1]);
    for registry in [by_default.cloned::<Option<Eid>>(), by_clone.cloned::<Option<Eid>>()] {
        MADE.set(0);
        let mut clone = world.try_clone(registry).unwrap();
        clone.stamp(&world, registry).unwrap();
        let part = world.extract((1..=10).map(eid), registry).unwrap();
        assert_eq!((holders::<Token>(&clone).len(), holders::<Token>(&part).len()), (200, 10));
        assert_eq!(MADE.get(), 210);
    }
}
