//! `#[derive(Bundle)]` and `#[derive(Term)]`.
#![forbid(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use ecs_query::{
    Bundle, Changed, Commands, Eid, EntityBuilder, Error, Flag, Has, Kept, Mut, Purpose, Registry,
    Term, World,
};

use crate::probe::{Blue, Red};

#[derive(Bundle)]
struct Body {
    health: u32,
    place: (f32, i8),
}

#[derive(Bundle)]
struct Orc<Weapon, Extra: Bundle, const N: usize> {
    body: Body,
    weapon: Weapon,
    extra: Extra,
    marks: [u16; N],
    rank: Option<Red>,
    mount: Option<(char, Blue)>,
}

#[derive(Bundle)]
struct Wrapped(((u8, u8),), (Option<u8>,), EntityBuilder);

#[derive(Bundle)]
struct Nothing;

fn body(health: u32) -> Body {
    Body { health, place: (1.5, -1) }
}

fn orc(health: u32, is_chief: bool) -> Orc<&'static str, (bool,), 2> {
    let (rank, mount) = (is_chief.then_some(Red), is_chief.then_some(('w', Blue)));
    Orc { body: body(health), weapon: "axe", extra: (true,), marks: [1, 2], rank, mount }
}

fn names(world: &World, eid: Eid) -> Vec<&str> {
    let names = world.component_names(eid).unwrap();
    names.into_iter().map(|name| name.trim_start_matches("world::probe::")).collect()
}

#[test]
fn a_bundle_gives_its_fields_and_those_of_nested_and_optional_ones() {
    let mut world = World::new();
    let [grunt, chief] = [false, true].map(|is_chief| world.spawn(orc(7, is_chief)));
    assert_eq!(names(&world, grunt), ["&str", "[u16; 2]", "bool", "f32", "i8", "u32"]);
    assert_eq!(
        names(&world, chief),
        ["&str", "[u16; 2]", "bool", "char", "f32", "i8", "u32", "Blue", "Red"]
    );

    let mut builder = EntityBuilder::new();
    builder.add(3i64);
    let wrapped = world.spawn(Wrapped(((1, 2),), (None,), builder).and(Nothing));
    assert_eq!(names(&world, wrapped), ["(u8, u8)", "core::option::Option<u8>", "i64"]);
}

#[test]
fn a_derived_bundle_goes_through_every_way_to_add_components() {
    let (mut world, mut commands) = (World::new(), Commands::new());
    world.cluster::<i8>();
    world.group_by(|health: &u32| *health);
    world.spawn_batch((0..2000).map(|n| orc(1, n % 3 == 0))).unwrap();
    let [bare, gone] = [(); 2].map(|()| world.spawn(()));
    world.insert(bare, body(1)).unwrap();
    world.despawn(gone).unwrap();
    world.adopt_batch([(gone, body(1))]).unwrap();
    commands.spawn(body(1).and_maybe(Some(Nothing)));
    commands.apply(&mut world);
    assert_eq!(world.query::<(&u32, &f32, &i8)>().in_groups([1]).count(), 2003);
    assert_eq!(world.query::<&char>().with::<Red>().count(), 667);
}

#[test]
fn a_type_that_repeats_in_a_nested_bundle_is_refused_and_each_value_is_dropped() {
    #[derive(Bundle)]
    struct Twice(Arc<()>, u32, Body);

    let (mut world, counted) = (World::new(), Arc::new(()));
    let outcome = world.try_spawn(Twice(counted.clone(), 1, body(2)));
    assert_eq!(outcome, Err(Error::DuplicateComponent("u32")));
    assert!(world.is_empty() && Arc::strong_count(&counted) == 1);
}

#[derive(Term)]
struct Living<'q> {
    health: Mut<'q, u32>,
    red: Flag<'q, Red>,
}

#[derive(Term)]
struct Seen<'q, T, Inner> {
    eid: Eid,
    value: Option<&'q T>,
    #[ecs(has = Blue)]
    is_blue: bool,
    inner: Inner,
}

#[derive(Term)]
struct Bounded<Q: Term>(Option<(Eid, Q)>);

#[derive(Term)]
struct JustEid(Eid);

#[test]
fn a_derived_term_matches_and_yields_what_its_tuple_does() {
    let mut world = World::new();
    world.spawn_batch((0..3000).map(|n| orc(n, n % 7 == 0))).unwrap();
    world.spawn(('x',));
    let mut tuples = world.query::<(Eid, Option<&char>, Has<Blue>, &u32)>();
    let expected: Vec<_> =
        tuples.iter().map(|(eid, c, is_blue, n)| (eid, c.copied(), is_blue, *n)).collect();
    let flat = |seen: Seen<char, &u32>| (seen.eid, seen.value.copied(), seen.is_blue, *seen.inner);

    let mut kept = Kept::<Seen<char, &u32>>::new();
    let (query, mut folded) = (kept.on(&world), Vec::new());
    query.read_all().for_each(|seen| folded.push(flat(seen)));
    assert_eq!(folded, expected);
    assert!(query.read_all().map(flat).eq(expected.iter().copied()));
    assert_eq!(query.read(expected[7].0).map(flat), Some(expected[7]));
    assert_eq!(
        world.query::<Bounded<&u32>>().iter().filter(|bounded| bounded.0.is_some()).count(),
        3000
    );
    assert!(world.query::<JustEid>().iter().map(|just| just.0).eq(world.query::<Eid>().iter()));
}

#[test]
fn a_nested_derived_term_writes_and_is_tracked() {
    let mut world = World::new();
    world.spawn_batch((0..100).map(body)).unwrap();
    world.track::<u32>();
    world.query::<Seen<f32, Living>>().for_each(|Seen { inner: mut living, .. }| {
        if *living.health < 10 {
            *living.health += 100;
            living.red.set();
        }
    });
    let mut written = world.query::<&u32>().with::<Changed<u32>>().with::<Red>();
    assert!(written.iter().copied().eq(100..110));
    assert_eq!(world.query::<Eid>().with::<Changed<u32>>().count(), 10);
}

#[test]
fn a_derived_term_that_aliases_is_refused() {
    assert_eq!(World::new().try_query::<Seen<u32, Living>>().err(), Some(Error::Aliased("u32")));
}

#[test]
fn structs_may_have_more_fields_than_a_tuple_and_another_path_to_the_library() {
    use ecs_query as renamed;

    macro_rules! wide {
        ($($n:literal)*) => {
            #[derive(Bundle)]
            #[ecs(crate = renamed)]
            struct Values($([u8; $n]),*);

            #[derive(Term)]
            #[ecs(crate = renamed)]
            #[allow(dead_code, reason = "only the ends are read")]
            struct Terms<'q>($(&'q [u8; $n]),*);

            let mut world = World::new();
            world.spawn(Values($([$n; $n]),*));
            let ends = world.query::<Terms>().single().map(|terms| (terms.0[0], terms.13[0]));
            assert_eq!(ends, Ok((1, 14)));
        };
    }
    wide!(1 2 3 4 5 6 7 8 9 10 11 12 13 14);
}

#[test]
fn a_bundle_that_is_used_as_a_component_is_refused_each_time() {
    #[derive(Bundle)]
    struct Holder<T>(T);
    #[derive(Bundle, Default)]
    struct Tags(Red, Blue);

    #[derive(Bundle)]
    struct Defaults<T = u8, const N: usize = 4>([T; N]);
    #[derive(Bundle)]
    struct Marked<const MARK: char>(u8);

    type Case = fn(&mut World, Eid, Arc<()>);
    let cases: [Case; 22] = [
        |w, _, _| _ = w.spawn((Marked::<'>'>(1),)),
        |w, _, _| _ = w.spawn((Defaults([0u8; 4]),)),
        |w, _, _| _ = w.spawn((Holder(Vec::<fn() -> u8>::new()),)),
        |w, _, _| w.group_by(|_: &Body| 0),
        |w, _, held| _ = w.spawn((Holder(held), 1u8)),
        |w, _, _| _ = w.spawn_in(3, (Tags(Red, Blue), 1u8)),
        |w, _, held| _ = w.spawn_batch((0..3000).map(|_| (1u8, Holder(held.clone())))),
        |w, _, _| _ = w.spawn_batch((0..3).map(|_| (Tags(Red, Blue),))),
        |w, _, _| _ = w.spawn(Holder(body(1))),
        |w, eid, _| _ = w.insert(eid, (orc(1, true),)),
        |w, _, held| {
            let mut builder = EntityBuilder::new();
            builder.add(Holder(held));
            w.spawn(builder);
        },
        |w, _, held| {
            let mut commands = Commands::new();
            commands.spawn((Holder(held),));
            commands.apply(w);
        },
        |w, _, _| _ = w.query::<&Body>(),
        |w, _, _| _ = w.query::<Eid>().without::<Tags>(),
        |w, eid, _| _ = w.remove::<Body>(eid),
        |w, _, _| w.remove_all::<Tags>(),
        |w, _, _| w.tag_groups::<Tags>([3]),
        |w, _, _| w.track::<Body>(),
        |w, _, _| w.cluster::<Body>(),
        |w, _, _| w.cluster_in_groups::<Body>(),
        |w, _, _| w.on_add(|_, _: &mut Body, _, _| {}),
        |w, eid, _| {
            let mut commands = Commands::new();
            commands.remove::<Body>(eid);
            commands.apply(w);
        },
    ];
    for is_followed in [false, true] {
        let (mut world, held) = (World::new(), Arc::new(()));
        let _watcher = is_followed.then(|| world.watch::<u8>());
        let eid = world.spawn(());
        // Each case runs twice on a new world, and on one where the others have made the stores.
        for (at, case) in cases.iter().enumerate() {
            let mut fresh = World::new();
            assert_eq!(fresh.spawn(()), eid);
            for turn in 0..3 {
                let world = if turn < 2 { &mut fresh } else { &mut world };
                let outcome = catch_unwind(AssertUnwindSafe(|| case(world, eid, held.clone())));
                let message = outcome.err().and_then(|panic| panic.downcast::<String>().ok());
                assert!(message.is_some_and(|text| text.contains("derives `Bundle`")), "case {at}");
                world.spawn(body(1).and((2u8,)));
                world.update();
            }
        }
        world.clear();
        assert_eq!(Arc::strong_count(&held), 1);
    }
}

#[test]
#[cfg(feature = "serde")]
fn a_saved_component_that_now_derives_bundle_is_not_lost() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Before(u8);
    #[derive(Bundle, Clone, serde::Serialize, serde::Deserialize)]
    struct After(u8);

    let (mut world, mut old, mut new) = (World::new(), Vec::new(), Registry::new());
    let eid = world.spawn((Before(7),));
    world.save(&mut old, Registry::new().saved::<Before>("body", 1)).unwrap();
    let mut loaded = World::load(&old[..], new.saved::<After>("body", 1)).unwrap();
    loaded.spawn(After(8));
    assert_eq!(loaded.get::<After>(eid).unwrap().0, 7);

    // Under a checkpoint, a write is recorded.
    let _checkpoint = loaded.checkpoint(Registry::new().cloned::<After>().cloned::<u8>()).unwrap();
    assert_eq!(loaded.get_mut::<After>(eid).unwrap().0, 7);
    loaded.remove_all_dyn(ecs_query::DynType::of::<After>());
    assert!(loaded.contains(eid) && !loaded.has::<After>(eid));
}

#[test]
fn a_type_that_is_declared_in_a_method_of_a_bundle_is_a_component() {
    #[derive(Bundle)]
    struct Holder<T>(T);
    impl<T: ecs_query::Component> Holder<T> {
        fn spawn(self, world: &mut World) -> usize {
            struct Plain;
            struct Generic<V>(V);
            world.spawn(self.and((Plain, Generic(1u8))));
            world.query::<&Generic<u8>>().with::<Plain>().into_iter().count()
        }
    }
    assert_eq!(Holder(1u8).spawn(&mut World::new()), 1);
}

#[test]
fn a_bundle_can_be_a_resource_or_be_inside_a_component() {
    #[derive(Bundle, Clone)]
    struct Prefab(u8);

    let (mut world, mut registry) = (World::new(), Registry::new());
    registry.cloned::<Prefab>().cloned::<Vec<Prefab>>().cloned::<u8>();
    world.insert_resource(Prefab(1));
    let before = world.checkpoint(&registry).unwrap();
    {
        // It has the same type name as the bundle.
        #[derive(Clone)]
        struct Prefab;
        registry.cloned::<Prefab>();
        world.spawn((Prefab,));
    }
    world.spawn((vec![Prefab(2)],));
    let mut clone = world.try_clone(&registry).unwrap();
    clone.spawn(Prefab(3));
    world.rollback(&before, &registry).unwrap();
    assert_eq!((clone.len(), world.len()), (3, 0));
    assert_eq!(registry.check(&world, &[Purpose::Clones]), Ok(()));
}
