//! A frame writes 100 positions, finds them by their change marks, and clears the marks.

use ecs_bench::{Sample, Sampler, Workload, chain, time};
use ecs_query::{Changed, Eid, World};

use super::{M, Start, sized};
use crate::data::{Position, digest_position};
use crate::plan::Rng;

pub(super) fn workload() -> Workload {
    let ways: &[(_, Start)] = &[
        ("ecs", ours),
        #[cfg(feature = "bevy")]
        ("bevy", bevy),
    ];
    sized("changes", &[M], ways, |size| {
        let sum = |writes: &[(usize, Position)]| writes.iter().map(|w| digest_position(&w.1)).sum();
        sampler((0..size).collect(), sum)
    })
}

const FRAMES: usize = 200;
const WRITES: usize = 100;

fn sampler<H: Copy + 'static>(
    mut handles: Vec<H>,
    mut frame: impl FnMut(&[(H, Position)]) -> u64 + 'static,
) -> Sampler<'static> {
    Box::new(move |round| {
        let mut rng = Rng::new("changes", round.number);
        let mut writes = Vec::new();
        for _ in 0..FRAMES {
            writes.extend(
                rng.draw(&mut handles, WRITES).iter().map(|&at| (at, Position(rng.floats(1.0)))),
            );
        }
        let (ns, checksum) = time(|| writes.chunks(WRITES).fold(0, |sum, w| chain(sum, frame(w))));
        Sample::of("ns/frame", ns / FRAMES as f64, checksum)
    })
}

fn ours(size: usize) -> Sampler<'static> {
    let mut world = World::new();
    let eids: Vec<Eid> = (0..size).map(|_| world.spawn((Position::default(),))).collect();
    world.track::<Position>();
    sampler(eids, move |writes| {
        writes.iter().for_each(|&(at, value)| *world.get_mut(at).unwrap() = value);
        let sum = world
            .query::<&Position>()
            .with::<Changed<Position>>()
            .fold(0, |sum, p| sum + digest_position(p));
        world.clear_changes::<Position>();
        sum
    })
}

#[cfg(feature = "bevy")]
fn bevy(size: usize) -> Sampler<'static> {
    use bevy_ecs::prelude::{Changed, World};
    let mut world = World::new();
    let entities: Vec<_> = world.spawn_batch((0..size).map(|_| Position::default())).collect();
    let mut changed = world.query_filtered::<&Position, Changed<Position>>();
    world.clear_trackers();
    sampler(entities, move |writes| {
        writes.iter().for_each(|&(at, value)| *world.get_mut(at).unwrap() = value);
        let sum = changed.iter(&world).map(digest_position).sum();
        world.clear_trackers();
        sum
    })
}
