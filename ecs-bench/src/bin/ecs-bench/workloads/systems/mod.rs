//! Schedules: systems that match nothing, a frame of 30 systems, and messages.

#[cfg(feature = "bevy")]
mod bevy;
mod ecs;
#[cfg(feature = "flecs")]
mod flecs;
mod game;
mod messages;
mod model;
#[cfg(feature = "shipyard")]
mod shipyard;

use ecs_bench::{Sample, Sampler, Workload, time};

use super::{K, Start, sized};
use ecs::{CLUSTERED, Ours, THREADS};
use game::Game;
use model::Model;

/// A sample visits about this many entities in each system.
const VISITS: usize = 2_000_000;

pub(super) fn all() -> Vec<Workload> {
    vec![
        // No entity has one of each system's types, or else every type is in use.
        sized("systems_idle", &[K], &idle_ways::<4>(), |size| idle::<_, 4>(Model::default(), size)),
        sized("systems_unmatched", &[K], &idle_ways::<8>(), |size| {
            idle::<_, 8>(Model::default(), size)
        }),
        sized("systems_frame", &[K, 200 * K], ONE_THREAD, |size| frame(Model::default(), size)),
        sized("systems_threads", &[K, 200 * K], ALL_THREADS, |size| frame(Model::default(), size)),
        messages::workload(),
    ]
}

fn idle_ways<const KINDS: usize>() -> Vec<(&'static str, Start)> {
    vec![
        ("ecs", |size| idle::<_, KINDS>(Ours::<false>::new(0), size)),
        #[cfg(feature = "bevy")]
        ("bevy", |size| idle::<_, KINDS>(bevy::Bevy::<false>::new(false), size)),
        #[cfg(feature = "flecs")]
        ("flecs/raw", |size| idle::<_, KINDS>(flecs::Flecs::new(false), size)),
        #[cfg(feature = "shipyard")]
        ("shipyard", |size| idle::<_, KINDS>(shipyard::Shipyard::new(false), size)),
    ]
}

const ONE_THREAD: &[(&str, Start)] = &[
    ("ecs", |size| frame(Ours::<false>::new(0), size)),
    ("ecs/by-hand", |size| ecs::by_hand(0, size)),
    ("ecs/clustered", |size| frame(Ours::<false>::new(CLUSTERED), size)),
    ("ecs/clustered-by-hand", |size| ecs::by_hand(CLUSTERED, size)),
    #[cfg(feature = "bevy")]
    ("bevy", |size| frame(bevy::Bevy::<false>::new(false), size)),
    #[cfg(feature = "flecs")]
    ("flecs/raw", |size| frame(flecs::Flecs::new(false), size)),
    #[cfg(feature = "shipyard")]
    ("shipyard", |size| frame(shipyard::Shipyard::new(false), size)),
];

/// In the `par` ways each system also shares its entities among the threads. A peer may well be fastest
/// without threads, so those ways run here too.
const ALL_THREADS: &[(&str, Start)] = &[
    ("ecs", |size| frame(Ours::<false>::new(THREADS), size)),
    ("ecs/clustered", |size| frame(Ours::<false>::new(THREADS | CLUSTERED), size)),
    ("ecs/clustered-par", |size| frame(Ours::<true>::new(THREADS | CLUSTERED), size)),
    #[cfg(feature = "bevy")]
    ("bevy", |size| frame(bevy::Bevy::<false>::new(true), size)),
    #[cfg(feature = "bevy")]
    ("bevy/par", |size| frame(bevy::Bevy::<true>::new(false), size)),
    #[cfg(feature = "bevy")]
    ("bevy/one-thread", |size| frame(bevy::Bevy::<false>::new(false), size)),
    #[cfg(feature = "flecs")]
    ("flecs/raw-par", |size| frame(flecs::Flecs::new(true), size)),
    #[cfg(feature = "flecs")]
    ("flecs/raw-one-thread", |size| frame(flecs::Flecs::new(false), size)),
    #[cfg(feature = "shipyard")]
    ("shipyard", |size| frame(shipyard::Shipyard::new(true), size)),
];

fn idle<G: Game, const KINDS: usize>(mut game: G, size: usize) -> Sampler<'static> {
    game::populate(&mut game, size, KINDS);
    game::add_idle_systems(&mut game);
    sampler(game, size, G::run)
}

fn frame<G: Game>(mut game: G, size: usize) -> Sampler<'static> {
    game::populate(&mut game, size, 8);
    game::add_frame(&mut game);
    sampler(game, size, G::run)
}

fn sampler<G: Game>(
    mut game: G,
    size: usize,
    mut run: impl FnMut(&mut G, usize) + 'static,
) -> Sampler<'static> {
    Box::new(move |round| {
        let frames = round.steps.unwrap_or(VISITS.div_ceil(size));
        // An untimed frame refills the caches, which the previous way has used.
        run(&mut game, 1);
        let (ns, ()) = time(|| run(&mut game, frames));
        Sample::of("ns/frame", ns / frames as f64, game::checksum(&mut game))
    })
}
