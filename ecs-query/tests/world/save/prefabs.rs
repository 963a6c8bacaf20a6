//! The eids in saved types, when their entities are stamped or imported.

use std::collections::BTreeMap;

use ecs_query::{Definition, Eid, Error, Registry, Status, World};
use serde::{Deserialize, Serialize};

use crate::probe::eid;

values! {
    struct Guard { post: Eid, friends: BTreeMap<Eid, Option<Eid>> }
    #[serde(tag = "type")]
    enum Ai { Idle, Chase { prey: Eid } }
    struct Cached { post: Option<Eid>, #[serde(skip)] cache: u8 }
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry
        .saved::<Guard>("guard", 1)
        .saved_self_describing::<Ai>("ai", 1)
        .saved::<u64>("gold", 1);
    registry.saved::<Cached>("cached", 1).cloned::<Cached>();
    registry.cloned::<Guard>().cloned::<Ai>().cloned::<u64>();
    registry
}

#[test]
fn eids_among_the_stamped_are_mapped_unasked_and_nothing_else_changes() {
    let (mut prefab, mut registry) = (World::new(), registry());
    let route =
        registry.define("route", Definition::opaque::<Vec<Eid>>().cloned().saved()).unwrap();
    let (gate, guard) =
        (prefab.spawn((Ai::Idle, 1u64)), |to| Guard { post: to, friends: [(to, Some(to))].into() });
    let orc =
        prefab.spawn((guard(gate), Ai::Chase { prey: gate }, Cached { post: None, cache: 7 }));
    prefab.insert(orc, route.value(vec![orc, gate]).unwrap()).unwrap();

    let mut world = World::with_first_eid(eid(50));
    let map = world.stamp(&prefab, &registry).unwrap();
    let [gate, orc] = [gate, orc].map(|old| map.get(old).unwrap());
    assert_eq!(*world.get::<Guard>(orc).unwrap(), guard(gate));
    assert!(world.query::<&Ai>().iter().eq(&[Ai::Idle, Ai::Chase { prey: gate }]));
    assert_eq!(world.get_dyn(orc, route).unwrap().downcast(), Some(&vec![orc, gate]));
    assert_eq!((*world.get::<u64>(gate).unwrap(), world.get::<Cached>(orc).unwrap().cache), (1, 7));
    assert_eq!(world.cut_links(), []);
}

#[test]
fn an_eid_that_leads_out_of_a_prefab_stays_only_in_the_world_that_it_came_from() {
    let (mut home, registry) = (World::new(), registry());
    let [gate, well] = [(); 2].map(|()| home.spawn(()));
    let guard = Guard { post: gate, friends: [(gate, None), (well, None)].into() };
    let orc = home.spawn((guard.clone(),));
    let prefab = home.extract([orc], &registry).unwrap();
    let twin = home.stamp(&prefab, &registry).unwrap().get(orc).unwrap();
    assert_eq!((&*home.get::<Guard>(twin).unwrap(), home.cut_links()), (&guard, &[][..]));

    let mut world = World::new();
    world.spawn_batch([(); 9]).unwrap();
    let stranger = world.stamp(&prefab, &registry).unwrap().get(orc).unwrap();
    let Guard { post, friends } = world.get::<Guard>(stranger).unwrap().clone();
    assert!(friends.len() == 2 && friends.contains_key(&post));
    assert!(friends.keys().all(|&own| world.status(own) == Status::Gone && own.get() > 1 << 63));
    let cut = world.cut_links().iter().map(|cut| (cut.source, cut.target));
    assert!(cut.eq([gate, gate, well].map(|target| (stranger, target))));
}

#[test]
fn a_linked_closure_takes_the_place_of_serde() {
    let (mut source, mut registry) = (World::new(), registry());
    registry.linked(|own: &mut Cached, map| own.post = own.post.and_then(|old| map.get(old)));
    source.spawn((Cached { post: Some(eid(1)), cache: 7 },));
    let mut world = World::with_first_eid(eid(50));
    world.import(&mut source, &registry).unwrap();
    assert_eq!(*world.get::<Cached>(eid(50)).unwrap(), Cached { post: Some(eid(50)), cache: 7 });
}

#[test]
fn a_value_whose_eids_cannot_be_replaced_stops_the_import_and_stays() {
    let (mut source, mut registry) = (World::new(), Registry::new());
    registry.saved::<Ai>("ai", 1).saved::<Eid>("aim", 1);
    source.spawn((Ai::Chase { prey: eid(1) }, eid(1)));
    let mut world = World::with_first_eid(eid(50));
    assert!(
        matches!(world.import(&mut source, &registry), Err(Error::NotRelinked(name)) if name.ends_with("Ai"))
    );
    assert!(world.is_empty() && *source.get::<Eid>(eid(1)).unwrap() == eid(1));
}

#[test]
fn a_link_to_an_entity_that_was_undone_since_the_extract_is_cut() {
    let (mut world, registry) = (World::new(), registry());
    let old = world.spawn(());
    let before = world.checkpoint(&registry).unwrap();
    let undone = world.spawn(());
    let guard = world.spawn((Guard { post: undone, friends: [(old, None)].into() },));
    let prefab = world.extract([guard], &registry).unwrap();
    world.rollback(&before, &registry).unwrap();
    assert_eq!(world.spawn(()), undone);

    let copy = world.stamp(&prefab, &registry).unwrap().get(guard).unwrap();
    let copy = world.get::<Guard>(copy).unwrap();
    assert!(world.status(copy.post) == Status::Gone && copy.friends.contains_key(&old));
    assert!(world.cut_links().iter().map(|link| link.target).eq([undone]));
}

#[test]
fn keys_that_two_imports_have_cut_stay_two() {
    let (mut world, registry) = (World::new(), registry());
    let mut guard = world.spawn((Guard { post: eid(1), friends: BTreeMap::new() },));
    for count in 1..=3 {
        let friend = world.spawn(());
        world.get_mut::<Guard>(guard).unwrap().friends.insert(friend, None);
        let prefab = std::mem::take(&mut world).extract([guard], &registry).unwrap();
        guard = world.stamp(&prefab, &registry).unwrap().get(guard).unwrap();
        let friends = world.get::<Guard>(guard).unwrap().friends.len();
        assert_eq!((friends, world.cut_links().len()), (count, 1));
    }
}
