//! Random schedules on several threads, against the same systems run one by one without a schedule.
//! ThreadSanitizer runs this file.

#[path = "../../tests/shared/pool.rs"]
mod pool;

use std::iter::{once, repeat_n};
use std::sync::{Barrier, mpsc};
use std::time::Duration;

use ecs_query::{Changed, Commands, Eid, Flag, Mut, Registry, World};
use ecs_systems::*;
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::pool::on_threads;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Number<const N: usize>(u32);
#[derive(Default)]
struct Tag<const N: usize>;

/// Depends on the order of its arguments, and so on that of the systems.
fn mix(value: &mut u32, other: u32) {
    *value = (value.rotate_left(5) ^ other).wrapping_mul(0x9e37_79b9).wrapping_add(1);
}

/// Gives other threads the chance to get in between.
fn dawdle() {
    std::thread::yield_now();
}

/// What a system keeps, when there is no schedule to keep it.
#[derive(Clone, Default)]
struct Own {
    local: u32,
    /// How many messages it has read.
    place: usize,
}

/// The state of the run without a schedule. No message is ever dropped.
#[derive(Clone, Default)]
struct ByHand {
    own: Vec<Own>,
    messages: [Vec<u32>; 3],
}

type Plain = fn(&World, &mut Commands, &mut Own, &mut [Vec<u32>; 3]);

/// Each kind of system for three types, written as a system and with plain queries.
fn kinds<const A: usize, const B: usize>() -> Vec<(fn() -> System, Plain)> {
    macro_rules! kinds {
        ($($system:expr, $plain:expr;)*) => { vec![$((|| IntoSystem::into_system($system), $plain)),*] };
    }
    kinds! {
        |mut q: Query<(&mut Number<A>, &Number<B>), Without<Tag<A>>>| {
            dawdle();
            q.for_each(|(a, b)| mix(&mut a.0, b.0));
        },
        |w, _, _, _| w.query::<(&mut Number<A>, &Number<B>)>().without::<Tag<A>>().for_each(|(a, b)| mix(&mut a.0, b.0));

        |q: Query<(&Number<A>, Flag<Tag<B>>)>| {
            dawdle();
            q.chunk_size(16).par_for_each(|(a, tag)| tag.set_to(a.0 & 4 == 0));
        },
        |w, _, _, _| w.query::<(&Number<A>, Flag<Tag<B>>)>().for_each(|(a, tag)| tag.set_to(a.0 & 4 == 0));

        |q: Query<Eid, With<Tag<A>>>, mut out: Writer<Number<B>>| out.write(Number(q.count() as u32)),
        |w, _, _, all| all[B].push(w.query::<Eid>().with::<Tag<A>>().count() as u32);

        |q: Query<Eid, With<Changed<Number<A>>>>, mut sum: ResMut<Number<B>>| mix(&mut sum.0, q.count() as u32),
        |w, _, _, _| mix(&mut w.resource_mut::<Number<B>>().0, w.query::<Eid>().with::<Changed<Number<A>>>().count() as u32);

        |mut all: Reader<Number<A>>, mut sum: Local<u32>, mut q: Query<Mut<Number<B>>>| {
            all.read().iter().for_each(|number| mix(&mut sum, number.0));
            q.iter().filter(|b| b.0 % 3 == 0).for_each(|mut b| mix(&mut b.0, *sum));
        },
        |w, _, own, all| {
            all[A][std::mem::replace(&mut own.place, all[A].len())..].iter().for_each(|&number| mix(&mut own.local, number));
            w.query::<Mut<Number<B>>>().iter().filter(|b| b.0 % 3 == 0).for_each(|mut b| mix(&mut b.0, own.local));
        };

        |mut q: Query<(Eid, &Number<A>)>, seed: Res<Number<B>>, commands: &mut Commands| {
            dawdle();
            q.for_each(|(eid, a)| churn::<B>(eid, a.0 ^ seed.0, commands));
        },
        |w, commands, _, _| w.query::<(Eid, &Number<A>)>().for_each(|(eid, a)| churn::<B>(eid, a.0 ^ w.resource::<Number<B>>().0, commands));

        |mut with: Query<&mut Number<A>, With<Tag<B>>>, mut without: View<&mut Number<A>, Without<Tag<B>>>| {
            without.set_groups([0, 1]);
            with.iter().zip(&mut without.query()).for_each(|(a, b)| std::mem::swap(a, b));
        },
        |w, _, _, _| {
            // As `zip` does, this borrows one more of the first list than it has partners for.
            let others: Vec<_> = w.query::<Eid>().with::<Number<A>>().without::<Tag<B>>().in_groups([0, 1]).iter().collect();
            let tagged: Vec<_> = w.query::<Eid>().with::<Number<A>>().with::<Tag<B>>().iter().collect();
            for (at, &own) in tagged.iter().enumerate().take(others.len() + 1) {
                let value = w.write::<Number<A>>(own).unwrap().clone();
                let Some(&other) = others.get(at) else { break };
                let value = std::mem::replace(&mut *w.write(other).unwrap(), value);
                *w.write(own).unwrap() = value;
            }
        };
    }
}

fn churn<const N: usize>(eid: Eid, value: u32, commands: &mut Commands) {
    match value.wrapping_mul(0x9e37_79b9) >> 26 {
        0 => commands.despawn(eid),
        1 => _ = commands.spawn_in(value % 3, (Number::<N>(value), Tag::<N>)),
        2 => commands.insert(eid, (Number::<N>(value),)),
        3 => commands.despawn_later(eid),
        _ => {}
    }
}

fn is_lucky(seed: &Number<0>) -> bool {
    seed.0 & 48 != 0
}

fn end_frame(world: &mut World) {
    world.clear_changes::<Number<0>>();
    world.clear_changes::<Number<1>>();
    world.clear_changes::<Number<2>>();
    world.update();
}

enum Step {
    System { make: fn() -> System, plain: Plain, is_conditional: bool },
    Point,
}

fn random_steps(rng: &mut Rng) -> Vec<Step> {
    let all = [kinds::<0, 1>(), kinds::<1, 2>(), kinds::<2, 0>(), kinds::<1, 0>()].concat();
    let step = |_| match (rng.u8(..12), all[rng.usize(..all.len())]) {
        (0, _) => Step::Point,
        (draw, (make, plain)) => Step::System { make, plain, is_conditional: draw < 3 },
    };
    (0..24).map(step).collect()
}

fn new_world(seed: u64, registry: &mut Registry) -> World {
    let (mut world, mut rng) = (World::new(), Rng::with_seed(seed));
    let eids: Vec<_> = (0..120).map(|n| world.spawn_in(n % 3, ())).collect();
    macro_rules! fill {
        ($($n:literal)*) => {$(
            registry.saved_and_cloned::<Number<$n>>(concat!("number", $n), 1).tag::<Tag<$n>>(concat!("tag", $n));
            registry.cloned::<Messages<Number<$n>>>().not_saved::<Messages<Number<$n>>>();
            world.track::<Number<$n>>();
            world.insert_resource(Number::<$n>(rng.u32(..)));
            for &eid in eids.iter().filter(|_| rng.u8(..4) > 0) {
                world.insert(eid, (Number::<$n>(eid.get() as u32 * 77 + $n),)).unwrap();
            }
        )*};
    }
    fill!(0 1 2);
    registry.cloned::<Locals<u32>>().not_saved::<Locals<u32>>();
    world
}

/// Plays frames with rollbacks, and returns the saved bytes after each. `state` is rolled back too.
fn play<S: Clone>(
    seed: u64,
    mut state: S,
    mut frame: impl FnMut(&mut World, &mut S),
) -> Vec<Vec<u8>> {
    let (mut registry, mut rng, mut marks) = (Registry::new(), Rng::with_seed(seed), Vec::new());
    let mut world = new_world(seed, &mut registry);
    let mut play_one = |_| {
        marks.push((world.checkpoint(&registry).unwrap(), state.clone()));
        if rng.u8(..4) == 0 {
            let (checkpoint, then) = &marks[rng.usize(..marks.len())];
            world.rollback(checkpoint, &registry).unwrap();
            state = then.clone();
        }
        frame(&mut world, &mut state);
        let mut bytes = Vec::new();
        world.save(&mut bytes, &registry).unwrap();
        bytes
    };
    (0..10).map(&mut play_one).collect()
}

fn by_hand(seed: u64, steps: &[Step]) -> Vec<Vec<u8>> {
    let state = ByHand { own: vec![Own::default(); steps.len()], ..ByHand::default() };
    play(seed, state, |world, ByHand { own, messages }| {
        let mut commands = Commands::new();
        for (step, own) in steps.iter().zip(own) {
            match step {
                Step::Point => drop(commands.apply(world)),
                Step::System { is_conditional: true, .. } if !is_lucky(&world.resource()) => {}
                Step::System { plain, .. } => plain(world, &mut commands, own, messages),
            }
        }
        commands.apply(world);
        end_frame(world);
    })
}

fn scheduled(seed: u64, steps: &[Step]) -> Vec<Vec<u8>> {
    let mut frame = Schedule::new("frame");
    for step in steps {
        match step {
            Step::Point => frame.apply_commands(),
            Step::System { make, is_conditional: false, .. } => frame.add(make()),
            Step::System { make, .. } => {
                frame.add(make().run_if(|seed: Res<Number<0>>| is_lucky(&seed)))
            }
        };
    }
    frame.add(end_frame).set_threads(Threads::Always);
    play(seed, (), |world, ()| frame.run(world).unwrap())
}

#[test]
fn random_schedules_give_the_result_of_one_by_one_on_any_number_of_threads() {
    let cases = std::env::var("ECS_MODEL_CASES").map_or(24, |cases| cases.parse().unwrap());
    for seed in 0..cases {
        let steps = random_steps(&mut Rng::with_seed(seed));
        let expected = by_hand(seed, &steps);
        assert_ne!(expected[0], expected[9]);
        for threads in [1, 2, 8] {
            assert!(
                on_threads(threads, || scheduled(seed, &steps)) == expected,
                "seed {seed}, {threads} threads"
            );
        }
    }
}

#[test]
fn systems_that_need_not_wait_run_at_once_by_default() {
    static BOTH: Barrier = Barrier::new(2);
    let mut frame = Schedule::new("frame");
    frame.add(|_: Query<(&mut u8, &u32)>, _: Local<u8>, _: Reader<u8>, _: &mut Commands| {
        _ = BOTH.wait()
    });
    frame.add(|_: Query<&u32, With<u8>>, _: Local<u8>, _: Reader<u8>, _: &mut Commands| {
        _ = BOTH.wait()
    });
    on_threads(2, || frame.run_for(&mut World::new(), Duration::ZERO)).unwrap();
}

#[derive(Clone, Copy, PartialEq)]
enum Load {
    Idle,
    Heavy,
    /// Heavy, and the run fails unless both systems run at once.
    HeavyOnThreads,
}

fn run_two_systems(is_all_timed: bool, loads: impl Iterator<Item = Load> + Send) {
    let ((to_second, from_first), (to_first, from_second)) = (mpsc::channel(), mpsc::channel());
    let (mut world, mut frame) = (World::new(), Schedule::new("frame"));
    for (sender, receiver) in [(to_second, from_second), (to_first, from_first)] {
        let work = move |load: Res<Load>| {
            std::thread::sleep(Duration::from_millis(20));
            if *load == Load::HeavyOnThreads {
                sender.send(()).unwrap();
                return receiver.recv_timeout(Duration::from_secs(60));
            }
            Ok(())
        };
        frame.add(work.run_if(|load: Res<Load>| *load != Load::Idle));
    }
    frame.time_every_run(is_all_timed);
    on_threads(2, || {
        for load in loads {
            world.insert_resource(load);
            frame.run(&mut world).unwrap();
        }
    });
}

#[test]
fn heavy_runs_get_threads_by_default_although_idle_ones_come_between() {
    let period = |idle_runs| once(Load::HeavyOnThreads).chain(repeat_n(Load::Idle, idle_runs));
    run_two_systems(false, [1, 1, 1, 9, 9, 59, 1].into_iter().flat_map(period));
}

#[test]
fn a_schedule_that_was_long_idle_gets_threads_once_a_heavy_run_is_timed() {
    run_two_systems(true, repeat_n(Load::Idle, 1000).chain([Load::Heavy, Load::HeavyOnThreads]));
}

#[test]
fn failures_on_threads_come_in_the_order_listed_and_hold_nobody_up() {
    let (mut world, mut frame) = (World::new(), Schedule::new("frame"));
    world.insert_resource(0u32);
    for number in 0..8 {
        frame.add((move || Err::<(), _>(number.to_string())).named(number.to_string()));
        frame.add(|mut count: ResMut<u32>| *count += 1);
    }
    let error = on_threads(8, || frame.set_threads(Threads::Always).run(&mut world)).unwrap_err();
    assert_eq!(
        String::from_iter(error.failures().iter().map(|failure| &*failure.system)),
        "01234567"
    );
    assert_eq!(*world.resource::<u32>(), 8);
}
