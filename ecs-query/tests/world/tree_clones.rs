//! Cloning an entity with its descendants.

use std::sync::{Arc, Mutex};

use ecs_query::{Definition, Despawning, Eid, Error, Registry, Relation, Scalar, World};

struct ChildOf;
impl Relation for ChildOf {
    const DIES_WITH_TARGET: bool = true;
}

struct AimsAt;
impl Relation for AimsAt {
    const ALLOWS_LOOPS: bool = true;
}

/// An army with a knight, who has a sword that is older than he is, and an enemy.
fn scene() -> (World, [Eid; 4]) {
    let mut world = World::new();
    let all @ [army, sword, knight, _] =
        [1u32, 2, 3, 4].map(|value| world.spawn_in(value + 10, (value,)));
    world.relate::<ChildOf>(knight, army).unwrap();
    world.relate::<ChildOf>(sword, knight).unwrap();
    (world, all)
}

#[test]
fn links_inside_lead_to_the_clones_and_hooks_see_them_so() {
    let ((mut world, [army, sword, knight, enemy]), seen) =
        (scene(), Arc::new(Mutex::new(Vec::new())));
    world.relate::<AimsAt>(knight, sword).unwrap();
    world.relate::<AimsAt>(sword, enemy).unwrap();
    world.relate::<AimsAt>(enemy, knight).unwrap();
    world.despawn_later(sword).unwrap();
    world.group_by(|value: &u32| *value);
    let log = seen.clone();
    world.on_add(move |eid, _: &mut u32, _, context| {
        log.lock().unwrap().push(context.world.target::<ChildOf>(eid))
    });

    let map = world.clone_tree::<ChildOf>(knight, Registry::new().cloned::<u32>()).unwrap();
    let [new_sword, new_knight] = [sword, knight].map(|old| map.get(old).unwrap());
    assert!(map.len() == 2 && map.get(army).is_none() && new_sword < new_knight);
    assert_eq!(seen.lock().unwrap()[4..], [Some(new_knight), Some(army)]);
    let aims = [new_knight, new_sword, enemy].map(|eid| world.target::<AimsAt>(eid).unwrap());
    assert_eq!(aims, [new_sword, enemy, knight]);
    assert_eq!(world.groups_of(new_sword).unwrap(), [2, 12]);
    assert!(!world.has::<Despawning>(new_sword) && world.cut_links().is_empty());
    world.check_invariants();
    world.despawn(army).unwrap();
    assert_eq!(world.len(), 1);
}

#[test]
fn eids_in_linked_types_and_records_follow_the_same_rule() {
    #[derive(Clone, Debug, PartialEq)]
    struct Targets([Option<Eid>; 2]);

    let ((mut world, [_, sword, knight, enemy]), mut registry) = (scene(), Registry::new());
    registry.cloned::<u32>().cloned::<Targets>();
    registry.linked(|targets: &mut Targets, map| targets.0 = targets.0.map(|old| map.get(old?)));
    let pair = registry
        .define("pair", Definition::record([("in", Scalar::Eid), ("out", Scalar::Eid)]))
        .unwrap();
    world.insert(knight, (Targets([Some(sword), Some(enemy)]),)).unwrap();
    let record =
        pair.zeroed().unwrap().with("in", Some(sword)).unwrap().with("out", Some(enemy)).unwrap();
    world.insert(knight, record).unwrap();

    let map = world.clone_tree::<ChildOf>(knight, &registry).unwrap();
    let (clone, expected) = (map.get(knight).unwrap(), [map.get(sword), Some(enemy)]);
    assert_eq!(world.get::<Targets>(clone).unwrap().0, expected);
    let record = world.get_dyn(clone, pair).unwrap();
    assert_eq!(["in", "out"].map(|field| *record.get::<Option<Eid>>(field).unwrap()), expected);
}

#[test]
#[cfg(feature = "serde")]
fn eids_in_saved_types_follow_it_unasked() {
    let ((mut world, [_, sword, knight, enemy]), mut registry) = (scene(), Registry::new());
    registry.cloned::<u32>().saved_and_cloned::<Vec<Eid>>("known", 1);
    world.insert(sword, (vec![knight, enemy],)).unwrap();
    let map = world.clone_tree::<ChildOf>(knight, &registry).unwrap();
    assert_eq!(
        *world.get::<Vec<Eid>>(map.get(sword).unwrap()).unwrap(),
        [map.get(knight).unwrap(), enemy]
    );
    assert_eq!(*world.get::<Vec<Eid>>(sword).unwrap(), [knight, enemy]);
}

#[test]
fn a_refused_clone_makes_no_entity_and_uses_no_eid() {
    let (mut world, [_, sword, knight, enemy]) = scene();
    world.insert(sword, ('x',)).unwrap();
    let mut registry = Registry::new();
    assert_eq!(
        world.clone_tree::<ChildOf>(knight, registry.cloned::<u32>()),
        Err(Error::NotCloneable("char"))
    );
    world.despawn(enemy).unwrap();
    assert_eq!(world.clone_tree::<ChildOf>(enemy, &registry), Err(Error::NoEntity(enemy)));
    assert_eq!(world.spawn(()).get(), 5);
}

#[test]
fn a_deep_chain_and_a_loop_are_cloned_whole() {
    let mut world = World::new();
    let chain: Vec<_> =
        world.spawn_batch((0..if cfg!(miri) { 50 } else { 20_000 }).map(|_| ())).unwrap().collect();
    for (&source, &target) in chain.iter().zip(chain.iter().cycle().skip(1)) {
        world.relate::<AimsAt>(source, target).unwrap();
    }
    let map = world.clone_tree::<AimsAt>(chain[7], &Registry::new()).unwrap();
    assert_eq!(map.len(), chain.len());
    assert!(
        map.iter().all(|(old, new)| world.target::<AimsAt>(new)
            == map.get(world.target::<AimsAt>(old).unwrap()))
    );
}
