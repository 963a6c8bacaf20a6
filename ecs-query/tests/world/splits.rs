//! Queries that write one type at once, and what says whether they may.

use ecs_query::{Changed, DynType, Eid, Error, Flag, Has, Kept, Split, Term, View, World};

use crate::probe::{Blue, Red, eid, numbered};

const BORROWED: Option<Error> = Some(Error::Borrowed("u32"));

fn half_red() -> World {
    let world = numbered(10);
    world.query::<(&u32, Flag<Red>)>().for_each(|(value, red)| red.set_to(*value <= 5));
    world
}

fn split(world: &World) -> Split<'_> {
    world.split([DynType::of::<u32>(); 2]).unwrap()
}

fn refusal(
    world: &World,
    mut first: Kept<impl Term>,
    mut second: Kept<impl Term>,
) -> Option<Error> {
    let split = split(world);
    let _first = split.open(&mut first).unwrap();
    split.open(&mut second).err()
}

fn writer() -> Kept<&'static mut u32> {
    Kept::new()
}

#[test]
fn disjoint_queries_write_one_type_at_once_and_nobody_else_can_use_it() {
    let world = half_red();
    let (mut reds, mut others, split) =
        (writer().with::<Red>(), writer().without::<Red>(), split(&world));
    let (mut reds, mut others) = (split.open(&mut reds).unwrap(), split.open(&mut others).unwrap());
    reds.iter().zip(&mut others).for_each(|(red, other)| std::mem::swap(red, other));
    assert_eq!((reds.get(eid(6)), others.get(eid(6))), (None, Some(&mut 1)));
    assert_eq!(world.try_get::<u32>(eid(1)).err(), BORROWED);
    assert_eq!(world.split([DynType::of::<u32>()]).err(), BORROWED);
}

#[test]
fn queries_that_may_overlap_are_refused() {
    let mut world = half_red();
    world.track::<u32>();
    let reader = Kept::<&u32>::new;
    assert_eq!(refusal(&world, writer(), reader()), BORROWED);
    assert_eq!(refusal(&world, reader().with::<Red>(), writer().with::<Blue>()), BORROWED);
    assert_eq!(refusal(&world, writer().in_groups([1]), writer().not_in_groups([1])), BORROWED);
    assert_eq!(
        refusal(&world, writer().with_any::<(Red, Blue)>(), writer().without::<Red>()),
        BORROWED
    );
    assert_eq!(
        refusal(&world, Kept::<(&u32, Option<&i8>)>::new(), writer().without::<i8>()),
        BORROWED
    );
    assert_eq!(
        refusal(&world, Kept::<(&u32, Has<Red>)>::new(), writer().without::<Red>()),
        BORROWED
    );
    let (changed, same) = (writer().with::<Changed<u32>>(), writer().without::<Changed<u32>>());
    assert_eq!(refusal(&world, changed, same), BORROWED);

    assert_eq!(refusal(&world, reader(), reader()), None);
    assert_eq!(refusal(&world, Kept::<(&u32, &i8)>::new(), writer().without::<i8>()), None);
}

#[test]
fn no_entity_can_pass_from_one_query_to_the_other_through_a_tag() {
    let world = half_red();
    let flipper = || Kept::<(&mut u32, Flag<Red>)>::new().with::<Red>();
    assert!(refusal(&world, flipper(), writer().without::<Red>()).is_some());
    assert!(refusal(&world, writer().without::<Red>(), flipper()).is_some());

    let (mut reds, mut others) = (writer().with::<Red>(), writer().without::<Red>());
    let (by_value, with_tag) =
        ([DynType::of::<u32>()], [DynType::of::<u32>(), DynType::of::<Red>()]);
    let split = world.split(by_value).unwrap();
    let open = split.open(&mut reds).unwrap();
    assert!(matches!(world.try_query::<Flag<Red>>(), Err(Error::Borrowed(_))));
    drop(open);
    drop(split);

    // A third query could write a tag that is split itself.
    let split = world.split(with_tag).unwrap();
    let _open = split.open(&mut reds).unwrap();
    assert_eq!(split.open(&mut others).err(), BORROWED);
}

#[test]
fn a_split_query_cannot_reach_the_type_on_other_entities() {
    let world = half_red();
    let (mut reds, split, mut visits) = (writer().with::<Red>(), split(&world), 0);
    split.open(&mut reds).unwrap().for_each_with(|_, others| {
        assert_eq!(others.get::<u32>(eid(9)).err(), BORROWED);
        assert_eq!(others.get_mut::<u32>(eid(9)).err(), BORROWED);
        visits += 1;
    });
    drop(split);
    reds.on(&world).for_each_with(|_, others| visits += *others.get::<u32>(eid(9)).unwrap());
    assert_eq!(visits, 5 + 5 * 9);
}

#[test]
fn a_view_opens_again_and_again_in_one_split_and_gives_its_diff() {
    let mut world = half_red();
    [1, 9].into_iter().for_each(|n| _ = world.add_to_group(eid(n), 7));
    let mut view = View::from(Kept::<(Eid, &mut u32)>::new().with::<Red>());
    let split = split(&world);
    assert_eq!(split.open_view(&mut view).unwrap().count(), 0);
    view.set_groups([7]);
    assert_eq!(split.open_view(&mut view).unwrap().single(), Ok((eid(1), &mut 1)));
    assert_eq!(view.diff(&world).entered(), [eid(1)]);
}

#[test]
fn a_footprint_lists_what_the_terms_and_filters_touch() {
    let kept = Kept::<(Eid, &u8, Option<&mut u16>, Has<u32>, Flag<Red>)>::new();
    let footprint =
        kept.with::<i8>().without_dyn(DynType::of::<i16>()).with_any::<(i32,)>().footprint();
    assert!(footprint.reads().map(DynType::name).eq(["u8"]));
    assert!(footprint.writes().eq([DynType::of::<u16>(), DynType::of::<Red>()]));
    assert!(footprint.tests().map(DynType::name).eq(["u8", "u16", "u32", "i8", "i16", "i32"]));
    assert_eq!(footprint.aliased(), None);
    assert!(Kept::<(&u8, &mut u8)>::new().footprint().aliased().is_some_and(DynType::is::<u8>));
}
