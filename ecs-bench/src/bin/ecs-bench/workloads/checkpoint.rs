//! Checkpoints and rollbacks, in a world where a tenth have a name.
//!
//! `ecs/clone` has no checkpoints, and uses `try_clone` and `restore`. `floor` is plain vectors,
//! and copies those that were written into memory that it reuses.

use std::hint::black_box;

use ecs_bench::{Sample, Sampler, Workload, chain, time};
use ecs_query::{Checkpoint, Eid, Mut, Registry, World};

use super::{M, Start, sized, upper_median};
use crate::data::{Mesh, Position, Velocity, advance, digest_position};
use crate::heap;
use crate::plan::{Columns, Rng};

pub(super) fn workload() -> Workload {
    let ways: &[(_, Start)] = &[
        ("ecs/clone", |size| sampler(size, Ours::<World>::new(size))),
        ("ecs", |size| sampler(size, Ours::<Checkpoint>::new(size))),
        ("floor", |size| sampler(size, Plain::new(size))),
    ];
    sized("checkpoint", &[M], ways, |size| sampler(size, Plain::new(size)))
}

const NAMED: usize = 10;
const NEIGHBOURS: usize = 1_000;
const CYCLES: usize = 8;

#[derive(Clone, Copy)]
enum Pass {
    ForEach,
    For,
    Mut,
}

/// What is on the clock in a cycle, which is a change and then a checkpoint or a rollback.
#[derive(Clone, Copy, PartialEq)]
enum Timed {
    Change,
    Checkpoint,
    Rollback,
}

/// Entities are named by their place in spawn order.
trait Subject: 'static {
    type Kept;
    /// Leaves `old` to the caller, unless it reuses its memory.
    fn keep(&mut self, old: &mut Option<Self::Kept>) -> Self::Kept;
    fn go_back(&mut self, kept: &Self::Kept);
    /// Moves these entities, and renames those that have a name if `renames`.
    fn write(&mut self, places: &[usize], renames: bool);
    /// Replaces these entities, for a rollback to undo, and ends the frame.
    fn churn(&mut self, places: &[usize]);
    fn pass(&mut self, pass: Pass);
    /// Frees what dropped checkpoints have needed.
    fn end_frame(&mut self) {}
    fn sum(&self) -> u64;
}

fn rename(name: &mut String) {
    name.insert(0, name.chars().last().unwrap_or('?'));
    name.pop();
}

fn name_of(place: usize) -> String {
    format!("entity number {place}")
}

fn digest_name(name: impl AsRef<str>) -> u64 {
    name.as_ref().bytes().take(2).fold(0, |sum, byte| sum << 8 | u64::from(byte))
}

fn sampler<S: Subject>(size: usize, mut subject: S) -> Sampler<'static> {
    let mut all: Vec<usize> = (0..size).collect();
    Box::new(move |round| {
        let (mut rng, mut figures) = (Rng::new("checkpoint", round.number), Vec::new());
        let mut neighbours = {
            let mut rng = Rng::new("neighbours", round.number);
            move || Vec::from_iter((rng.below(size - NEIGHBOURS)..).take(NEIGHBOURS))
        };
        let mut scattered = |count| {
            let mut places = rng.draw(&mut all, count).to_vec();
            places.sort_unstable();
            places
        };

        let before = heap::live_bytes();
        let (first, kept) = time(|| subject.keep(&mut None));
        let (mut ring, one) = (vec![kept], heap::live_bytes() - before);
        for _ in 1..8 {
            subject.write(&scattered(NEIGHBOURS), true);
            ring.push(subject.keep(&mut None));
        }
        figures.extend([("ns/first checkpoint", first), ("bytes/1 kept", one)]);
        figures.push(("bytes/8 kept", heap::live_bytes() - before));
        let mut kept = ring.pop();
        drop(ring);

        // Each figure is the median of its cycles, which follow one that does not count.
        let mut measure = |unit, timed: Timed, change: &mut dyn FnMut(&mut S)| {
            let cycle = |_| {
                if timed == Timed::Change {
                    // Each way of keeping leaves the caches in another state.
                    black_box(subject.sum());
                }
                let changing = time(|| change(&mut subject)).0;
                if let (Timed::Rollback, Some(kept)) = (timed, &kept) {
                    return time(|| subject.go_back(kept)).0;
                }
                let (keeping, new) = time(|| subject.keep(&mut kept));
                kept = Some(new);
                if timed == Timed::Change { changing } else { keeping }
            };
            figures.push((unit, upper_median((0..=CYCLES).map(cycle).skip(1))));
        };
        measure("ns/checkpoint of nothing", Timed::Checkpoint, &mut |_| {});
        let mut nudge = |own: &mut S| own.write(&neighbours(), true);
        measure("ns/checkpoint of neighbours", Timed::Checkpoint, &mut nudge);
        measure("ns/rollback of neighbours", Timed::Rollback, &mut nudge);
        let mut wander = |own: &mut S| own.write(&scattered(size / 10), false);
        measure("ns/checkpoint of a tenth", Timed::Checkpoint, &mut wander);
        measure("ns/rollback of a tenth", Timed::Rollback, &mut wander);
        let mut churn = |own: &mut S| own.churn(&scattered(NEIGHBOURS));
        measure("ns/rollback of deaths and spawns", Timed::Rollback, &mut churn);
        let mut advance_all = |own: &mut S| own.pass(Pass::ForEach);
        measure("ns/checkpoint of every position", Timed::Checkpoint, &mut advance_all);
        measure("ns/pass", Timed::Change, &mut advance_all);
        measure("ns/for loop", Timed::Change, &mut |own| own.pass(Pass::For));
        measure("ns/pass of Mut", Timed::Change, &mut |own| own.pass(Pass::Mut));
        drop(kept);
        subject.end_frame();
        Sample { figures, checksum: subject.sum() }
    })
}

/// A copy of a world, to which it can go back.
trait Backup: 'static {
    fn keep(world: &mut World, registry: &Registry) -> Self;
    fn go_back(&self, world: &mut World, registry: &Registry);
}

impl Backup for World {
    fn keep(world: &mut World, registry: &Registry) -> World {
        world.try_clone(registry).unwrap()
    }

    fn go_back(&self, world: &mut World, registry: &Registry) {
        world.restore(self, registry).unwrap();
    }
}

impl Backup for Checkpoint {
    fn keep(world: &mut World, registry: &Registry) -> Checkpoint {
        world.checkpoint(registry).unwrap()
    }

    fn go_back(&self, world: &mut World, registry: &Registry) {
        world.rollback(self, registry).unwrap();
    }
}

struct Ours<W> {
    world: World,
    registry: Registry,
    eids: Vec<Eid>,
    backup: std::marker::PhantomData<W>,
}

impl<W> Ours<W> {
    fn new(size: usize) -> Self {
        let (mut world, mut registry) = (World::new(), Registry::new());
        registry.cloned::<Position>().cloned::<Velocity>().cloned::<Mesh>().cloned::<String>();
        let columns = Rng::new("bodies", 0).columns(size);
        let eids: Vec<Eid> = world.spawn_batch(columns.bodies().rows()).unwrap().collect();
        for place in (0..size).step_by(NAMED) {
            world.insert(eids[place], (name_of(place),)).unwrap();
        }
        Ours { world, registry, eids, backup: std::marker::PhantomData }
    }
}

/// One copy of the loops serves both ways, since their alignment alone can change a time by a third.
#[inline(never)]
fn run_pass(world: &World, pass: Pass) {
    match pass {
        Pass::ForEach => {
            world.query::<(&mut Position, &Velocity)>().for_each(|(p, v)| advance(p, v))
        }
        Pass::For => {
            for (position, velocity) in &mut world.query::<(&mut Position, &Velocity)>() {
                advance(position, velocity);
            }
        }
        Pass::Mut => {
            world.query::<(Mut<Position>, &Velocity)>().for_each(|(mut p, v)| advance(&mut p, v))
        }
    }
}

impl<W: Backup> Subject for Ours<W> {
    type Kept = W;

    fn keep(&mut self, _: &mut Option<W>) -> W {
        W::keep(&mut self.world, &self.registry)
    }

    fn go_back(&mut self, kept: &W) {
        kept.go_back(&mut self.world, &self.registry);
    }

    fn write(&mut self, places: &[usize], renames: bool) {
        let mut bodies = self.world.query::<(&mut Position, &Velocity)>();
        let mut names = self.world.query::<&mut String>();
        for eid in places.iter().map(|&place| self.eids[place]) {
            bodies
                .get(eid)
                .into_iter()
                .for_each(|(position, velocity)| advance(position, velocity));
            if renames {
                names.get(eid).into_iter().for_each(rename);
            }
        }
    }

    fn churn(&mut self, places: &[usize]) {
        for &place in places {
            self.world.despawn(self.eids[place]).unwrap();
            self.world.spawn((Position::default(), Velocity::default()));
        }
        self.world.update();
    }

    fn pass(&mut self, pass: Pass) {
        run_pass(&self.world, pass);
    }

    fn end_frame(&mut self) {
        self.world.update();
    }

    fn sum(&self) -> u64 {
        let mut bodies = self.world.query::<(&Position, &Velocity)>();
        let digest = |(position, velocity): (&Position, &Velocity)| {
            digest_position(position) + u64::from(velocity.0[0].to_bits())
        };
        let names = self.world.query::<&String>().iter().map(digest_name).sum();
        chain(names, bodies.iter().map(digest).sum())
    }
}

struct Plain {
    columns: Columns,
    names: Vec<String>,
    /// Whether the positions and the names were written since they were last copied.
    written: [bool; 2],
}

impl Plain {
    fn new(size: usize) -> Plain {
        let names = (0..size).step_by(NAMED).map(name_of).collect();
        Plain { columns: Rng::new("bodies", 0).columns(size), names, written: [true; 2] }
    }
}

type Pools = (Vec<Position>, Vec<String>);

fn copy(
    written: &mut [bool; 2],
    from: (&Vec<Position>, &Vec<String>),
    to: (&mut Vec<Position>, &mut Vec<String>),
) {
    let [positions, names] = std::mem::take(written);
    if positions {
        to.0.clone_from(from.0);
    }
    if names {
        to.1.clone_from(from.1);
    }
}

impl Subject for Plain {
    type Kept = Pools;

    fn keep(&mut self, old: &mut Option<Pools>) -> Pools {
        self.written = self.written.map(|is_written| is_written || old.is_none());
        let (mut positions, mut names) = old.take().unwrap_or_default();
        copy(
            &mut self.written,
            (&self.columns.position, &self.names),
            (&mut positions, &mut names),
        );
        (positions, names)
    }

    fn go_back(&mut self, kept: &Pools) {
        copy(&mut self.written, (&kept.0, &kept.1), (&mut self.columns.position, &mut self.names));
    }

    fn write(&mut self, places: &[usize], renames: bool) {
        self.written = [true, renames];
        for &place in places {
            advance(&mut self.columns.position[place], &self.columns.velocity[place]);
            if renames && place % NAMED == 0 {
                rename(&mut self.names[place / NAMED]);
            }
        }
    }

    fn churn(&mut self, _: &[usize]) {
        self.written = [true; 2];
    }

    fn pass(&mut self, _: Pass) {
        self.written[0] = true;
        self.columns
            .position
            .iter_mut()
            .zip(&self.columns.velocity)
            .for_each(|(p, v)| advance(p, v));
    }

    fn sum(&self) -> u64 {
        let positions: u64 = self.columns.position.iter().map(digest_position).sum();
        let velocities: u64 =
            self.columns.velocity.iter().map(|own| u64::from(own.0[0].to_bits())).sum();
        chain(self.names.iter().map(digest_name).sum(), positions + velocities)
    }
}
