//! In each frame one system writes messages, and another reads them all.
//!
//! Of the peers, only bevy has messages that systems read.

use std::hint::black_box;

use ecs_bench::{Sample, Sampler, Workload, time};

use crate::plan::K;
use crate::workloads::{Start, sized};

#[derive(Clone, Copy)]
#[cfg_attr(feature = "bevy", derive(bevy_ecs::message::Message))]
struct Hit {
    target: u64,
    damage: u32,
}

/// The sum of the messages that were read.
#[derive(Default)]
#[cfg_attr(feature = "bevy", derive(bevy_ecs::resource::Resource))]
struct Sum(u64);

pub(super) fn workload() -> Workload {
    let ways: &[(_, Start)] = &[
        ("ecs", ours::<false>),
        ("ecs/batch", ours::<true>),
        #[cfg(feature = "bevy")]
        ("bevy", bevy::<false>),
        #[cfg(feature = "bevy")]
        ("bevy/batch", bevy::<true>),
    ];
    sized("systems_messages", &[10 * K], ways, |size| {
        sampler(size, move || hits(size).fold(0, |sum, hit| add(sum, &hit)))
    })
}

#[inline]
fn hits(count: usize) -> impl Iterator<Item = Hit> {
    (0..black_box(count) as u32).map(|n| Hit { target: u64::from(n) * 3, damage: n & 15 })
}

#[inline]
fn add(sum: u64, hit: &Hit) -> u64 {
    sum.wrapping_add(hit.target ^ u64::from(hit.damage))
}

/// `frame` returns the sum of the messages that it has read.
fn sampler(size: usize, mut frame: impl FnMut() -> u64 + 'static) -> Sampler<'static> {
    Box::new(move |round| {
        let frames = round.steps.unwrap_or(super::VISITS.div_ceil(size));
        let (ns, sum) = time(|| (0..frames).map(|_| frame()).fold(0, u64::wrapping_add));
        Sample::of("ns/frame", ns / frames as f64, sum)
    })
}

fn ours<const BATCH: bool>(size: usize) -> Sampler<'static> {
    use ecs_systems::{Reader, ResMut, Schedule, Writer};
    let (mut world, mut schedule) = (ecs_query::World::new(), Schedule::new("frame"));
    world.insert_resource(Sum(0));
    schedule.add(move |mut out: Writer<Hit>| match BATCH {
        true => out.extend(hits(size)),
        false => hits(size).for_each(|hit| out.write(hit)),
    });
    schedule
        .add(|mut hits: Reader<Hit>, mut sum: ResMut<Sum>| sum.0 = hits.read().iter().fold(0, add));
    sampler(size, move || {
        schedule.run(&mut world).unwrap();
        world.resource::<Sum>().0
    })
}

#[cfg(feature = "bevy")]
fn bevy<const BATCH: bool>(size: usize) -> Sampler<'static> {
    use bevy_ecs::prelude::*;
    let (mut world, mut schedule) = (World::new(), super::bevy::schedule(false));
    world.init_resource::<Sum>();
    world.init_resource::<Messages<Hit>>();
    let write = move |mut out: MessageWriter<Hit>| match BATCH {
        true => _ = out.write_batch(hits(size)),
        false => hits(size).for_each(|hit| _ = out.write(hit)),
    };
    let read =
        |mut hits: MessageReader<Hit>, mut sum: ResMut<Sum>| sum.0 = hits.read().fold(0, add);
    schedule.add_systems((write, read).chain());
    sampler(size, move || {
        schedule.run(&mut world);
        // `update` would alternate between two buffers, and so use more of the cache.
        world.resource_mut::<Messages<Hit>>().clear();
        world.resource::<Sum>().0
    })
}
