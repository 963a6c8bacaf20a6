//! A scattered world that is lived in: some or all of the entities wander from cell to cell, some
//! die and are born, and 100 cameras each draw the 3 by 3 cells around them.

#[cfg(feature = "bevy")]
mod bevy;
mod ecs;
#[cfg(feature = "flecs")]
mod flecs;
#[cfg(feature = "flecs")]
mod flecs_raw;
mod game;
mod grid;
#[cfg(feature = "hecs")]
mod hecs;
mod model;
#[cfg(feature = "shipyard")]
mod shipyard;

use ecs_bench::{Sample, Sampler, Workload};

use super::{K, M, Start, sized};
use crate::data::{Mesh, Position, Velocity};
use crate::engines::{CLUSTERED, CLUSTERED_DIRECT, PLAIN, VIEW};
use crate::heap;
use crate::plan::REST;
use game::{Game, VIEWS, Wanderer};

pub(super) fn all() -> [Workload; 3] {
    [
        workload::<1, 10>("wander_moving"),
        workload::<REST, 10>("wander_resting"),
        workload::<1, 1>("wander_all"),
    ]
}

/// Each camera changes cell one frame in `PERIOD`, and one entity in `SHARE` wanders.
fn workload<const PERIOD: usize, const SHARE: usize>(name: &'static str) -> Workload {
    let ways: &[(_, Start)] = &[
        ("ecs", start::<ecs::Ecs<PLAIN>, PERIOD, SHARE>),
        ("ecs/view", start::<ecs::Ecs<VIEW>, PERIOD, SHARE>),
        ("ecs/clustered", start::<ecs::Ecs<CLUSTERED>, PERIOD, SHARE>),
        ("ecs/clustered-direct", start::<ecs::Ecs<CLUSTERED_DIRECT>, PERIOD, SHARE>),
        #[cfg(feature = "hecs")]
        ("hecs/index", start::<hecs::Hecs, PERIOD, SHARE>),
        #[cfg(feature = "bevy")]
        ("bevy/index", start::<bevy::Bevy, PERIOD, SHARE>),
        #[cfg(feature = "shipyard")]
        ("shipyard/index", start::<shipyard::Shipyard, PERIOD, SHARE>),
        #[cfg(feature = "flecs")]
        ("flecs", start::<flecs::Flecs, PERIOD, SHARE>),
        #[cfg(feature = "flecs")]
        ("flecs/raw", start::<flecs_raw::FlecsRaw, PERIOD, SHARE>),
    ];
    sized(name, &[100 * K, M], ways, |size| start::<model::Model, PERIOD, SHARE>(size))
}

/// Frames off the clock, after the other engines have had the caches.
const SETTLING_FRAMES: usize = 4;
/// Warm frames in a repeat.
const WARM_FRAMES: usize = 32;
/// Cold frames in a repeat. They are fewer, because a sweep takes longer than a frame.
const COLD_FRAMES: usize = 8;

/// Builds a game. Each repeat plays on from the last.
fn start<W: Wanderer, const PERIOD: usize, const SHARE: usize>(size: usize) -> Sampler<'static> {
    let before = heap::live_bytes();
    let mut game = Game::<W>::new(size, PERIOD, SHARE);
    let handles = game.alive.capacity() * size_of::<W::Handle>();
    let values = size * size_of::<(Position, Mesh)>() + size / SHARE * size_of::<Velocity>();
    let bookkeeping = (heap::live_bytes() - before - (handles + values) as f64) / size as f64;
    Box::new(move |_| {
        game.play(SETTLING_FRAMES, false);
        let warm = game.play(WARM_FRAMES, false);
        let cold = game.play(COLD_FRAMES, W::IS_MEASURED);
        let figures = vec![
            ("ns/view, warm", warm[0]),
            ("ns/step, warm", warm[1]),
            ("ns/frame, warm", warm[2]),
            ("ns/view, cold", cold[0]),
            ("ns/step, cold", cold[1]),
            ("ns/frame, cold", cold[2]),
            ("bytes/view", game.world.view_bytes() as f64 / VIEWS as f64),
            ("bytes/entity", bookkeeping),
        ];
        Sample { figures, checksum: game.checksum }
    })
}
