//! Links between entities.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ecs_query::{Cause, Commands, Eid, Error, Kept, Link, Mut, Registry, Relation, World};

use crate::probe::{Red, eid, holders, numbered};

pub(crate) struct ChildOf;

impl Relation for ChildOf {
    const DIES_WITH_TARGET: bool = true;
}

pub(crate) struct Likes;

impl Relation for Likes {}

pub(crate) struct ChainedTo;

impl Relation for ChainedTo {
    const DIES_WITH_TARGET: bool = true;
    const ALLOWS_LOOPS: bool = true;
}

pub(crate) fn link<R: Relation>(world: &mut World, pairs: impl IntoIterator<Item = (u64, u64)>) {
    pairs.into_iter().for_each(|(from, to)| _ = world.relate::<R>(eid(from), eid(to)).unwrap());
}

#[test]
fn link_is_set_changed_and_cleared() {
    let mut world = numbered(3);
    assert_eq!(world.relate::<Likes>(eid(2), eid(3)), Ok(None));
    assert_eq!(world.relate::<Likes>(eid(2), eid(1)), Ok(Some(eid(3))));
    assert_eq!(world.relate::<Likes>(eid(2), eid(9)), Err(Error::NoEntity(eid(9))));
    assert_eq!(world.relate::<Likes>(eid(9), eid(2)), Err(Error::NoEntity(eid(9))));
    assert_eq!([1, 3, 9].map(|n| world.sources::<Likes>(eid(n)).len()), [1, 0, 0]);
    assert_eq!(world.unrelate::<Likes>(eid(2)), Some(eid(1)));
    assert_eq!((world.unrelate::<Likes>(eid(2)), world.unrelate::<ChildOf>(eid(2))), (None, None));
}

#[test]
fn loop_is_refused_however_long_and_bushy() {
    let mut world = numbered(300);
    link::<Likes>(&mut world, (2..=200).map(|n| (n, n - 1)).chain((201..=300).map(|n| (n, 1))));
    for (source, target) in [(1, 1), (300, 300), (1, 2), (1, 200), (150, 200), (1, 300)] {
        let refusal = world.relate::<Likes>(eid(source), eid(target)).unwrap_err();
        assert!(refusal.to_string().contains("Likes"), "{refusal}");
    }
    assert_eq!(world.relate::<Likes>(eid(200), eid(150)), Ok(Some(eid(199))));
    world.check_invariants();
}

#[test]
fn allowed_loop_is_walked_once_and_dies_whole() {
    let mut world = numbered(6);
    link::<ChainedTo>(&mut world, [(1, 2), (2, 3), (3, 1), (4, 1), (5, 5)]);
    assert!(world.ancestors::<ChainedTo>(eid(4)).eq([1, 2, 3].map(eid)));
    assert!(world.descendants::<ChainedTo>(eid(1)).eq([3, 2, 4].map(eid)));
    world.query::<&mut u32>().for_each_parents_first::<ChainedTo, u32>(|n, above| {
        assert_eq!(above.is_none(), *n >= 5);
    });
    world.despawn(eid(2)).unwrap();
    world.despawn(eid(5)).unwrap();
    assert_eq!(holders::<u32>(&world), [6]);
}

#[test]
fn deep_chain_is_built_in_any_order_walked_and_despawned_on_a_small_stack() {
    let depth: u64 = if cfg!(miri) { 60 } else { 100_000 };
    let work = move || {
        let mut by_halves: Vec<u64> = (1..depth).collect();
        by_halves.sort_by_key(|n| n.trailing_zeros());
        for order in [(1..depth).collect(), (1..depth).rev().collect(), by_halves] {
            let mut world = numbered(depth as u32);
            link::<ChildOf>(&mut world, order.into_iter().map(|n| (n, n + 1)));
            assert!(world.relate::<ChildOf>(eid(depth), eid(1)).is_err());
            assert!(world.ancestors::<ChildOf>(eid(1)).eq((2..=depth).map(eid)));
            assert!(world.descendants::<ChildOf>(eid(depth)).eq((1..depth).rev().map(eid)));
            world.query::<&mut u32>().for_each_parents_first::<ChildOf, u32>(|n, above| {
                *n = above.map_or(1, |above| above + 1);
            });
            assert_eq!(u64::from(*world.get::<u32>(eid(1)).unwrap()), depth);
            world.despawn(eid(depth)).unwrap();
            assert!(world.is_empty());
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}

#[test]
fn target_has_a_million_sources() {
    let count: u64 = if cfg!(miri) { 600 } else { 1_000_000 };
    let mut world = numbered(count as u32 + 2);
    link::<Likes>(&mut world, (3..count + 3).rev().map(|n| (n, 1)));
    link::<ChildOf>(&mut world, (3..count + 3).map(|n| (n, 2)));
    (3..count + 3).step_by(2).for_each(|n| world.despawn(eid(n)).unwrap());
    assert!(world.sources::<Likes>(eid(1)).eq((4..count + 3).step_by(2).map(eid)));
    world.despawn(eid(1)).unwrap();
    assert_eq!(world.query::<&Link<Likes>>().count(), 0);
    world.despawn(eid(2)).unwrap();
    world.shrink_to_fit();
    assert!(world.is_empty() && world.memory().total() < 20_000);
}

#[test]
fn queries_read_and_filter_on_links() {
    let (mut world, mut roots) = (numbered(5), Kept::<Eid>::new().without::<Link<ChildOf>>());
    assert_eq!(roots.on(&world).count(), 5);
    link::<ChildOf>(&mut world, [(4, 2), (1, 2), (3, 1)]);
    assert!(roots.on(&world).iter().eq([2, 5].map(eid)));
    let mut children = world.query::<&u32>().among(world.sources::<ChildOf>(eid(2)));
    assert!(children.iter().eq(&[1, 4]));
    let mut below = world.query::<&Link<ChildOf>>().among(world.descendants::<ChildOf>(eid(2)));
    assert!(below.iter().map(Link::target).eq([2, 1, 2].map(eid)));
}

#[test]
fn link_cannot_be_written_or_taken() {
    type Own = Link<ChildOf>;
    let mut world = numbered(2);
    link::<ChildOf>(&mut world, [(1, 2)]);
    let refusal = Some(Error::ReadOnly(std::any::type_name::<Own>()));
    assert_eq!(world.try_query::<&mut Own>().err(), refusal);
    assert_eq!(world.try_query::<Option<Mut<Own>>>().err(), refusal);
    world.query::<()>().among([eid(2)]).for_each_with(|(), others| {
        assert_eq!(others.get_mut::<Own>(eid(1)).err(), refusal);
    });
    assert!(catch_unwind(AssertUnwindSafe(|| world.get_mut::<Own>(eid(1)).is_some())).is_err());
    assert!(catch_unwind(AssertUnwindSafe(|| world.remove::<Own>(eid(1)))).is_err());

    world.on_replace(|_, old: &mut Own, new, _| std::mem::swap(old, new));
    let newer = world.spawn(());
    world.relate::<ChildOf>(eid(1), newer).unwrap();
    assert_eq!(world.target::<ChildOf>(eid(1)), Some(newer));
    world.check_invariants();
}

#[test]
fn hooks_see_the_family_whole_when_a_target_dies() {
    let mut world = numbered(3);
    link::<ChildOf>(&mut world, [(1, 2)]);
    link::<Likes>(&mut world, [(3, 1)]);
    world.on_remove(|this, _: &mut u32, cause, context| {
        assert!(
            cause == Cause::Dropped || context.world.sources::<ChildOf>(eid(2)).eq([eid(1)]),
            "{this}"
        );
    });
    world.on_remove(|fan, link: &mut Link<Likes>, cause, context| {
        assert!(cause == Cause::Removed && context.world.contains(link.target()));
        context.commands.insert(fan, (Red,));
    });
    world.despawn_later(eid(2)).unwrap();
    world.update();
    assert_eq!((holders::<u32>(&world), holders::<Red>(&world)), (vec![3], vec![3]));
}

#[test]
fn commands_relate_entities_that_they_spawn() {
    let (mut world, mut commands) = (World::new(), Commands::new());
    let [child, parent] = [(); 2].map(|()| commands.spawn(()));
    commands.relate::<ChildOf>(child, parent);
    commands.relate::<ChildOf>(parent, child);
    let applied = commands.apply(&mut world);
    assert_eq!(world.target::<ChildOf>(applied[child]), Some(applied[parent]));
    assert!(matches!(applied.skipped(), [skipped] if matches!(skipped.error, Error::Loop { .. })));
}

#[test]
fn prefab_keeps_its_inner_links_and_none_to_a_stranger() {
    let (mut village, mut town, mut registry) = (numbered(3), numbered(3), Registry::new());
    link::<ChildOf>(&mut village, [(1, 2), (2, 3)]);
    let prefab = village.extract([1, 2].map(eid), registry.cloned::<u32>()).unwrap();
    let copies = town.stamp(&prefab, &registry).unwrap();
    let [door, house] = [1, 2].map(|n| copies.get(eid(n)).unwrap());
    assert!(town.ancestors::<ChildOf>(door).eq([house]));
    town.despawn(house).unwrap();
    assert_eq!(town.len(), 3);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build checks")]
#[should_panic = "write `Link<ChildOf>` in its place"]
fn relation_in_place_of_its_link_panics_with_the_right_spelling() {
    let mut world = numbered(2);
    link::<ChildOf>(&mut world, [(1, 2)]);
    _ = world.query::<Eid>().without::<ChildOf>();
}
