use ecs_query::{Component, Eid, World};

use crate::probe::{Probe, alive, probe};

/// Takes a pool through every kind of block and through rearranges.
fn grow_and_shrink<T: Component>(count: u32, make: fn(u32) -> T, is_right: fn(&T, u32) -> bool) {
    let mut world = World::new();
    let eids: Vec<Eid> = (1..=count).map(|n| world.spawn((make(n),))).collect();
    for stride in [2, 6, 60] {
        let doomed = eids.iter().filter(|eid| eid.get() % stride != 0);
        doomed.for_each(|&eid| _ = world.despawn(eid));
        world.shrink_to_fit();
        assert_eq!(alive(), count as usize / stride as usize);
        for (eid, value) in &mut world.query::<(Eid, &T)>() {
            assert!(std::ptr::from_ref(value).is_aligned() && is_right(value, eid.get() as u32));
        }
    }
    drop(world);
    assert_eq!(alive(), 0);
}

#[test]
fn over_aligned_values_are_aligned_and_dropped_once() {
    #[repr(align(4096))]
    struct Page(u32, Probe);
    grow_and_shrink(1200, |n| Page(n, probe()), |page, n| page.0 == n);
}

#[test]
fn huge_values_stay_whole() {
    grow_and_shrink(120, |n| ([n; 20_000], probe()), |huge, n| huge.0[19_999] == n);
}

#[test]
fn zero_sized_values_with_destructors_are_dropped_once() {
    #[repr(align(256))]
    struct Ghost(Probe);
    grow_and_shrink(3000, |_| Ghost(probe()), |_, _| true);
}

#[test]
fn there_is_no_limit_of_256_types() {
    struct Data<const A: usize, const B: usize>(usize);
    macro_rules! each {
        ($action:ident) => { each!($action: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16) };
        ($action:ident: $($a:literal)*) => { $(each!($action $a: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);)* };
        ($action:ident $a:literal: $($b:literal)*) => { $($action::<$a, $b>(&mut WORLD.lock().unwrap());)* };
    }
    static WORLD: std::sync::LazyLock<std::sync::Mutex<World>> =
        std::sync::LazyLock::new(Default::default);
    fn give<const A: usize, const B: usize>(world: &mut World) {
        world.insert(Eid::MIN, (Data::<A, B>(A * 16 + B),)).unwrap();
    }
    fn read<const A: usize, const B: usize>(world: &mut World) {
        assert_eq!(world.get_mut::<Data<A, B>>(Eid::MIN).unwrap().0, A * 16 + B);
    }
    WORLD.lock().unwrap().spawn(());
    each!(give);
    each!(read);
    assert_eq!(WORLD.lock().unwrap().component_names(Eid::MIN).unwrap().len(), 272);
}
