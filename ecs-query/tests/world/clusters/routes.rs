//! Each way to spawn, and which cluster and group it finds.

use ecs_query::{
    Bundle, Commands, Definition, DynType, Eid, EntityBuilder, Error, Registry, Scalar, World,
};

use super::{clustered, everybody, registry};
use crate::probe::{Blue, Red, eid, explode, numbered, with_fuse};

fn built(number: u32) -> EntityBuilder {
    let mut builder = EntityBuilder::new();
    builder.add(number).add(Blue);
    builder
}

fn by_command(world: &mut World, group: Option<u32>, bundle: impl Bundle + 'static) -> Eid {
    let mut commands = Commands::new();
    let pending = match group {
        Some(group) => commands.spawn_in(group, bundle),
        None => commands.spawn(bundle),
    };
    commands.apply(world).eid(pending).unwrap()
}

/// Each spawns one entity with this `u32`, and gives it no group.
const ROUTES: [fn(&mut World, u32) -> Eid; 9] = [
    |world, n| world.spawn((n,)),
    |world, n| world.try_spawn((1u8, n, Blue)).unwrap(),
    |world, n| world.spawn((Blue,).and((n,))),
    |world, n| world.spawn(().and_maybe(Some((n,))).and_maybe(None::<(Red,)>)),
    |world, n| world.spawn(built(n)),
    |world, n| world.spawn(DynType::of::<u32>().value(n).unwrap()),
    |world, n| {
        world.spawn(EntityBuilder::new().add_dyn(DynType::of::<u32>().value(n).unwrap()).build())
    },
    |world, n| by_command(world, None, (n,)),
    |world, n| {
        let original = world.spawn_batch([(n,)]).unwrap().next().unwrap();
        world.clone_entity(original, &registry()).unwrap()
    },
];

#[test]
fn every_route_fills_the_block_of_its_type() {
    let mut world = World::new();
    world.cluster::<u32>();
    for (at, route) in (1..).zip(ROUTES) {
        assert_eq!(route(&mut world, 7), eid(at));
        assert!(world.spawn((Blue,)) > eid(1024));
    }
    assert_eq!(world.spawn_in(3, (7u32,)), eid(10));
    world.check_invariants();
}

#[test]
fn every_route_fills_the_block_of_the_cell_that_its_value_gives() {
    for (at, route) in ROUTES.into_iter().enumerate() {
        let mut world = clustered();
        world.group_by(|&n: &u32| (n > 0).then_some(n / 10));
        let firsts = [10u32, 20, 0].map(|n| world.spawn((n,)).get());
        assert_eq!(firsts, [1, 9, 17]);
        assert_eq!([25, 0, 15].map(|n| route(&mut world, n).get()), [10, 18, 2], "route {at}");
        assert!(world.is_in_group(eid(10), 2) && world.is_in_group(eid(2), 1));
        world.check_invariants();
    }
}

#[test]
fn a_group_that_is_given_decides_before_the_one_that_a_value_gives() {
    let mut world = clustered();
    world.group_by(|&n: &u32| n);
    assert_eq!([world.spawn((1u32,)), world.spawn_in(50, (1u32,))], [eid(1), eid(9)]);
    assert_eq!(world.try_spawn_in(50, built(1)), Ok(eid(10)));
    assert_eq!(by_command(&mut world, Some(50), (1u32,)), eid(11));
    world.add_to_group(eid(9), 60).unwrap();
    assert_eq!(world.clone_entity(eid(9), &registry()), Ok(eid(12)));
    assert_eq!(world.groups_of(eid(12)).unwrap(), [1, 50, 60]);
}

#[test]
fn the_lowest_of_several_followed_groups_decides() {
    let mut world = clustered();
    world.group_by(|&n: &u32| n);
    world.group_by(|&n: &u8| u32::from(n));
    let eids = [(3u32, 5u8), (5, 9), (9, 3), (7, 5)].map(|values| world.spawn(values).get());
    assert_eq!(eids, [1, 9, 2, 10]);
}

#[test]
fn a_type_that_is_defined_at_run_time_is_clustered_and_gives_cells() {
    let mut registry = Registry::new();
    let cell = registry.define("cell", Definition::record([("id", Scalar::U32)])).unwrap();
    let lit = registry.define("lit", Definition::tag()).unwrap();
    let mut world = World::new();
    world.cluster_dyn(lit);
    world.cluster_in_groups_dyn(cell);
    world.group_by_dyn(cell, |value| *value.get::<u32>("id").unwrap());
    let at = |id: u32| cell.value_from_bytes(&id.to_ne_bytes()).unwrap();
    assert_eq!([4, 5, 4].map(|id| world.spawn(at(id)).get()), [1, 9, 2]);
    assert_eq!(world.spawn(EntityBuilder::new().add_dyn(at(5)).build()), eid(10));
    assert_eq!(world.clone_entity(eid(1), &registry), Ok(eid(3)));
    let eids = [4, 5].map(|id| world.spawn(at(id).and(lit.value_from_bytes(&[]).unwrap())).get());
    assert_eq!(eids, [17, 18]);
}

#[test]
fn the_first_declared_type_decides_whatever_the_order_of_the_bundle() {
    let mut world = clustered();
    assert_eq!([world.spawn_in(1, (0u32,)), world.spawn((Red,))], [eid(1), eid(9)]);
    assert_eq!(
        [world.spawn_in(1, (0u32, Red)), world.spawn_in(1, (Red, 0u32))],
        [eid(10), eid(11)]
    );
}

#[test]
fn a_later_component_or_group_moves_nobody() {
    let mut world = clustered();
    let [red, plain, number] = [world.spawn((Red,)), world.spawn(()), world.spawn_in(1, (0u32,))];
    world.insert(plain, (Red,)).unwrap();
    world.move_to_group(number, 1, 2).unwrap();
    world.update();
    assert!(world.query::<Eid>().iter().eq([red, plain, number]));
    assert_eq!([world.spawn((Red,)), world.spawn_in(1, (0u32,))], [eid(2), eid(number.get() + 1)]);
}

#[test]
fn batches_imports_and_stamps_take_consecutive_eids_above_every_block() {
    let mut world = clustered();
    world.spawn_in(1, (0u32,));
    assert!(world.spawn_batch_in(1, [(1u32,), (2,)]).unwrap().eq([9, 10].map(eid)));
    world.import(&mut numbered(2), &registry()).unwrap();

    let mut prefab = clustered();
    let parts = [prefab.spawn((Red,)), prefab.spawn_in(1, (5u32,)), prefab.spawn((Red,))];
    let map = world.stamp(&prefab, &registry()).unwrap();
    assert_eq!(parts.map(|old| map.get(old).unwrap().get()), [13, 15, 14]);
    assert_eq!(world.spawn_in(1, (3u32,)), eid(2));
    assert_eq!(everybody(&world), [1, 2, 9, 10, 11, 12, 13, 14, 15]);
    assert!(world.query::<&u32>().in_groups([1]).iter().eq(&[0, 3, 1, 2, 5]));
    world.check_invariants();
}

#[test]
fn a_refused_spawn_uses_up_no_eid() {
    let mut world = clustered();
    world.spawn((Red,));
    assert!(matches!(world.try_spawn((Red, 1u8, 2u8)), Err(Error::DuplicateComponent(_))));
    assert!(matches!(world.try_spawn_in(1, (1u32, 2u32)), Err(Error::DuplicateComponent(_))));
    assert_eq!([world.spawn((Red,)), world.spawn(())], [eid(2), eid(1025)]);
}

#[test]
fn a_panic_in_the_function_of_the_groups_leaves_a_whole_entity_without_a_group() {
    for (at, route) in ROUTES.into_iter().enumerate().take(8) {
        let mut world = clustered();
        world.group_by(|&n: &u32| if n == 13 { explode() } else { n });
        world.spawn((1u32,));
        assert_eq!(with_fuse(0, || route(&mut world, 13)), None, "route {at}");
        assert_eq!((everybody(&world), *world.get::<u32>(eid(9)).unwrap()), (vec![1, 9], 13));
        assert!(world.groups_of(eid(9)).unwrap().is_empty());
        assert_eq!(world.spawn((1u32,)), eid(2));
        world.check_invariants();
    }
}

#[test]
fn a_panic_in_the_function_of_the_groups_leaves_a_whole_clone() {
    let mut world = clustered();
    let original = world.spawn((13u32, 7u8));
    assert_eq!(with_fuse(0, || world.group_by(|_: &u32| -> u32 { explode() })), None);
    assert_eq!(with_fuse(0, || world.clone_entity(original, &registry())), None);
    assert!(world.query::<(Eid, &u32, &u8)>().iter().eq([(eid(1), &13, &7), (eid(2), &13, &7)]));
    world.check_invariants();
}
