//! Running patterns.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ecs_query::{
    Access, Bundle, Definition, DynKept, DynType, Eid, Error, Kept, Pattern, Registry, Row, Scalar,
    View, World,
};

use super::modded;
use crate::probe::{Red, eid, holders};

/// Entity `n` has `n` as a `u32` and as its position. Each `stride`th has a velocity of 1 and 2.
fn moving(count: u32, stride: u32) -> World {
    let ((_, [position, velocity, _]), mut world) = (modded(), World::new());
    for n in 1..=count {
        let speed = n.is_multiple_of(stride).then(|| velocity.value([1f32, 2.0]).unwrap());
        world.spawn_in(n % 3, (n,).and(position.value([n as f32; 2]).unwrap()).and_maybe(speed));
    }
    world
}

#[test]
fn rows_and_slices_reach_the_right_values_at_every_density() {
    let (registry, [position, velocity, _]) = modded();
    let pattern = registry.pattern("velocity:in position:update").unwrap();
    let (x, dx) =
        (pattern.field::<f32>("position.x").unwrap(), pattern.field::<f32>("velocity.x").unwrap());
    let [places, speeds] =
        ["position", "velocity"].map(|name| pattern.scalars::<f32>(name).unwrap());
    let whole = pattern.value::<[f32; 2]>("position").unwrap();
    let mut kept = DynKept::new(pattern.clone());
    for stride in [1, 2, 7, 100, 3000] {
        let world = moving(9000, stride);
        world.query_dyn(&pattern).for_each(|row| row[x] += row[dx]);
        kept.on(&world).for_each(|row| {
            let speed = row.read(speeds);
            row[places][1] += speed[1];
        });
        kept.on(&world).for_each_run(|rows| {
            rows.slice_mut(places).iter_mut().zip(rows.slice(speeds)).for_each(|(p, v)| *p += v);
        });
        world.query::<(Eid, &u32)>().join(&pattern).for_each(|(eid, &n), row| {
            assert_eq!((row.eid(), row[whole]), (eid, [n as f32 + 2.0, n as f32 + 4.0]));
            row.get_dyn_mut(position).unwrap().set("y", 0f32).unwrap();
            assert!(
                row.get_dyn_mut(velocity).is_none() && row.get_dyn(DynType::of::<u32>()).is_none()
            );
        });
        world.query::<&u32>().join(&pattern).for_each_run(|numbers, rows| {
            assert!(rows.eids().map(|eid| eid.get() as u32).eq(numbers.iter().copied()));
            let speeds = rows.field(dx);
            rows.field_mut(x).zip(speeds).for_each(|(x, dx)| *x -= dx);
            assert!(
                rows.slice_mut(whole).iter().map(|p| p[0] as u32 - 1).eq(numbers.iter().copied())
            );
        });
        for n in 1..=9000u32 {
            let expected =
                if n.is_multiple_of(stride) { [n as f32 + 1.0, 0.0] } else { [n as f32; 2] };
            assert_eq!(world.get_dyn(eid(n.into()), position).unwrap().downcast(), Some(&expected));
        }
    }
}

#[test]
fn sixty_four_terms_each_have_their_own_values() {
    let (mut registry, mut world) = (Registry::new(), World::new());
    let define = |n: usize| registry.define(&format!("t{n}"), Definition::bytes(n + 1)).unwrap();
    let types: Vec<_> = (0..64).map(define).collect();
    let pattern = Pattern::new(types.iter().map(|&of| (of, Access::Write))).unwrap();
    let bytes: Vec<_> = types.iter().map(|of| pattern.scalars::<u8>(of.name()).unwrap()).collect();
    for n in 0..3000 {
        let eid = world.spawn(());
        let held = types.iter().filter(|_| n < 1100 && n % 2 == 0 || n % 500 == 0);
        held.for_each(|of| world.insert(eid, of.zeroed().unwrap()).unwrap());
    }
    world
        .query_dyn(&pattern)
        .for_each_run(|rows| (1..).zip(&bytes).for_each(|(n, &own)| rows.slice_mut(own).fill(n)));
    let mut kept = DynKept::new(pattern.clone());
    kept.on(&world).for_each(|row| {
        (1..).zip(&bytes).for_each(|(n, &own)| assert_eq!(row[own], vec![n; n.into()]))
    });
    assert_eq!(kept.on(&world).count(), 553);
}

#[test]
fn the_borrow_rules_are_those_of_typed_queries() {
    let ((registry, [position, _, frozen]), world) = (modded(), moving(3, 1));
    let [writing, reading, testing] =
        ["number:update position:out frozen?out", "position:in number?in", "position number"]
            .map(|text| registry.pattern(text).unwrap());
    let open = world.query_dyn(&writing);
    assert_eq!(world.try_query_dyn(&reading).unwrap_err(), Error::Borrowed("position"));
    assert_eq!(DynKept::new(writing.clone()).try_on(&world).unwrap_err(), Error::Borrowed("u32"));
    assert!(world.try_query::<&u32>().is_err() && world.try_get_dyn(eid(1), position).is_err());
    assert_eq!(world.query_dyn(&testing).set_tag(frozen), Err(Error::Borrowed("frozen")));
    drop(open);

    let value = world.get_dyn(eid(1), position).unwrap();
    assert!(world.try_query_dyn(&reading).is_ok() && world.try_query_dyn(&writing).is_err());
    drop(value);
    assert_eq!(world.query::<&mut u32>().try_join(&reading).unwrap_err(), Error::Aliased("u32"));
    assert_eq!(world.query::<&u32>().try_join(&writing).unwrap_err(), Error::Aliased("u32"));
    assert_eq!(world.query::<&mut u32>().join(&testing).count(), 3);
}

#[test]
fn a_row_refuses_what_its_pattern_has_not_borrowed() {
    let ((registry, [.., frozen]), world) = (modded(), moving(3, 1));
    let [pattern, other] =
        [(); 2].map(|()| registry.pattern("position:update velocity:in number?in").unwrap());
    let [p, v] = ["position", "velocity"].map(|name| pattern.value::<[f32; 2]>(name).unwrap());
    let (number, foreign) =
        (pattern.value::<u32>("number").unwrap(), other.value::<[f32; 2]>("position").unwrap());
    let refusal = |run: &dyn Fn()| {
        let payload = catch_unwind(AssertUnwindSafe(run)).unwrap_err();
        payload.downcast_ref::<&str>().map_or_else(
            || payload.downcast_ref::<String>().unwrap().clone(),
            |text| text.to_string(),
        )
    };
    let by_row =
        |visit: &dyn Fn(&mut Row<'_>)| refusal(&|| world.query_dyn(&pattern).for_each(visit));
    assert!(by_row(&|row| _ = row[foreign][0]).contains("another pattern"));
    assert!(by_row(&|row| _ = row.get(foreign)).contains("another pattern"));
    assert!(by_row(&|row| row[v][0] = 0.0).contains("only read"));
    assert!(by_row(&|row| _ = row.get_mut(number)).contains("only read"));
    assert!(by_row(&|row| assert_eq!(row[number], 1)).contains("optional"));
    assert!(by_row(&|row| _ = row.read(p)).contains("is written"));
    assert!(by_row(&|row| row.set_tag(frozen, true)).contains("not a tag that the pattern writes"));
    let by_run = |visit: &dyn Fn(&mut ecs_query::Rows<'_>)| {
        refusal(&|| world.query_dyn(&pattern).for_each_run(visit))
    };
    assert!(
        by_run(&|rows| _ = [rows.slice_mut(p), rows.slice_mut(p)]).contains("given the term away")
    );
    assert!(by_run(&|rows| _ = rows.slice(p)).contains("is written"));
    assert!(by_run(&|rows| _ = rows.slice_mut(v)).contains("only read"));
    assert!(by_run(&|rows| _ = rows.slice(number)).contains("optional"));
    assert!(world.try_query_dyn(&pattern).is_ok());
}

#[test]
fn only_values_that_are_handed_out_are_marked() {
    let ((registry, [position, velocity, _]), mut world) = (modded(), moving(6, 2));
    world.track_dyn(position);
    world.track_dyn(velocity);
    let changed = |world: &World, of: DynType| -> Vec<u64> {
        world.query::<Eid>().with_dyn(of.changed().unwrap()).iter().map(Eid::get).collect()
    };
    let pattern =
        registry.pattern("position:update velocity?update Changed<position>:absent").unwrap();
    let (dx, mut visits) = (pattern.field::<f32>("velocity.x").unwrap(), 0);
    assert!(
        world.query_dyn(&pattern).eids().len() == 6 && world.query_dyn(&pattern).first().is_some()
    );
    assert_eq!(changed(&world, position), [1]);
    world.query_dyn(&pattern).not_in_groups([0]).for_each(|row| {
        visits += 1;
        assert_eq!(row.eid().get() > 2 && row.get_mut(dx).is_some(), row.eid() == eid(4));
    });
    assert_eq!(
        (visits, changed(&world, position), changed(&world, velocity)),
        (3, vec![1, 2, 4, 5], vec![4])
    );
    world.check_invariants();
}

#[test]
fn filters_of_both_kinds_mix_and_see_a_type_that_arrives_later() {
    let ((mut registry, [_, velocity, frozen]), world) = (modded(), moving(12, 2));
    registry.tag::<Red>("red");
    let pattern = registry.pattern("velocity frozen:absent red?out").unwrap();
    let (mut kept, mut view) =
        (Kept::<Eid>::new().without_dyn(frozen), View::<Eid>::new().with_dyn(frozen));
    let mut dynamic = DynKept::new(pattern.clone()).not_in_groups([2]);
    view.set_groups([0, 1]);
    let mut early = dynamic.on(&world);
    assert_eq!((kept.on(&world).count(), view.on(&world).count(), early.count()), (12, 0, 4));

    let speeding = Pattern::new([(velocity, Access::With)]).unwrap();
    world.query_dyn(&speeding).in_groups([0]).set_tag(frozen).unwrap();
    let stopped = early.try_for_each(|row| {
        row.set_tag(DynType::of::<Red>(), true);
        Err(row.eid())
    });
    assert_eq!(
        (stopped, early.eids(), holders::<Red>(&world)),
        (Err(eid(4)), vec![eid(4), eid(10)], vec![4])
    );
    assert!(
        early.get(eid(6)).is_none() && early.get(eid(1)).is_none() && early.get(eid(10)).is_some()
    );
    drop(early);
    assert_eq!((view.on(&world).count(), kept.on(&world).join(&pattern).count()), (2, 4));
}

#[test]
fn a_kept_typed_query_gives_up_its_plan_when_it_is_joined() {
    let (mut registry, world) = (Registry::new(), moving(5000, 1));
    registry
        .define("position", Definition::record([("x", Scalar::F32), ("y", Scalar::F32)]))
        .unwrap();
    let (pattern, mut kept) = (registry.pattern("position?in").unwrap(), Kept::<&u32>::new());
    let x = pattern.field::<f32>("position.x").unwrap();
    kept.on(&world).join(&pattern).for_each(|&n, row| assert_eq!(row.get(x), Some(&(n as f32))));
    assert!(kept.on(&world).iter().copied().eq(1..=5000));
}
