//! Checking a registry against all that a world has held.

use ecs_query::{Commands, Flag, Purpose, Registry, Relation, World};

use crate::probe::Red;

struct ChildOf;
impl Relation for ChildOf {}

/// A world that is empty again, after it has held a component, a tag, a link and a resource.
fn played() -> World {
    let mut world = World::new();
    world.track::<u32>();
    world.group_by(|value: &u32| *value);
    world.insert_resource(Commands::new());
    let [parent, child] = [1u32, 2].map(|value| world.spawn((value,)));
    world.relate::<ChildOf>(child, parent).unwrap();
    world.query::<(Flag<Red>, Option<&char>)>().for_each(|(red, _)| red.set());
    world.despawn_later(child).unwrap();
    world.insert_resource(1i8);
    world.remove_resource::<i8>();
    world.clear();
    world.update();
    world.shrink_to_fit();
    world
}

fn missing(registry: &Registry, purpose: Purpose) -> Vec<&'static str> {
    let types = registry
        .check(&played(), &[purpose])
        .map_or_else(|all| all.types().to_vec(), |()| Vec::new());
    types.into_iter().map(|(name, _)| name.rsplit("::").next().unwrap()).collect()
}

#[test]
fn types_that_are_long_gone_are_found_and_those_only_asked_for_are_not() {
    let mut registry = Registry::new();
    assert_eq!(missing(&registry, Purpose::Checkpoints), ["i8", "u32", "Red"]);
    registry.cloned::<u32>().tag::<Red>("red").not_rolled_back::<i8>();
    assert!(missing(&registry, Purpose::Checkpoints).is_empty());
    assert_eq!(missing(&registry, Purpose::Clones), ["i8"]);
    let message = registry.check(&played(), &[Purpose::Clones]).unwrap_err().to_string();
    assert!(
        message.ends_with("`i8` needs `cloned`, `tag` or `not_cloned`, for clones"),
        "{message}"
    );
}

#[test]
#[cfg(feature = "serde")]
fn saves_also_need_relations_and_one_call_serves_both_purposes() {
    let mut registry = Registry::new();
    registry.saved_and_cloned::<u32>("number", 1).tag::<Red>("red").cloned::<i8>();
    assert_eq!(missing(&registry, Purpose::Saves), ["ChildOf>", "i8"]);
    registry.saved_relation::<ChildOf>("parent").not_saved::<i8>();
    assert_eq!(
        registry.check(&played(), &[Purpose::Saves, Purpose::Checkpoints, Purpose::Clones]),
        Ok(())
    );
}

#[test]
fn a_resource_that_came_with_a_clone_and_was_removed_is_found() {
    let mut world = World::new();
    world.insert_resource(1i8);
    let mut clone = world.try_clone(Registry::new().cloned::<i8>()).unwrap();
    clone.remove_resource::<i8>();
    assert!(Registry::new().check(&clone, &[Purpose::Clones]).is_err());
}
