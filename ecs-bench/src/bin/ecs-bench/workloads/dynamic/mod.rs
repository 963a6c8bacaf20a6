//! Adds velocities to positions, through types and queries that are known only at run time, beside
//! the same through Rust types.

mod ecs;
#[cfg(feature = "flecs")]
mod flecs;

use ecs_bench::{Sample, Sampler, Workload, time};

use super::{K, M, Start, sized};
use crate::data::{Position, Velocity, digest_position};
use crate::plan::Rng;

/// An entity's position, and its velocity if it has one.
type Body = (Position, Option<Velocity>);

/// Each pass adds each velocity to its position.
trait Passes: 'static {
    fn new(bodies: &[Body]) -> Self;

    /// Reaches each value as a whole.
    fn by_row(&mut self);

    /// Reaches each of the six numbers by itself.
    fn by_field(&mut self);

    fn by_slice(&mut self);

    /// The sum of the digests of all positions.
    fn checksum(&mut self) -> u64;
}

pub(super) fn all() -> [Workload; 2] {
    [workload::<1>("dynamic_dense"), workload::<2>("dynamic_mixed")]
}

/// One entity in `SHARE` has a velocity.
fn workload<const SHARE: usize>(name: &'static str) -> Workload {
    let ways: &[(_, Start)] = &[
        ("ecs/typed", |size| sampler::<ecs::Typed<false>>(size, SHARE)),
        ("ecs/dynamic", |size| sampler::<ecs::Dynamic<false>>(size, SHARE)),
        ("ecs/typed kept", |size| sampler::<ecs::Typed<true>>(size, SHARE)),
        ("ecs/dynamic kept", |size| sampler::<ecs::Dynamic<true>>(size, SHARE)),
        #[cfg(feature = "flecs")]
        ("flecs/dynamic", |size| sampler::<flecs::Dynamic>(size, SHARE)),
    ];
    sized(name, &[10 * K, M], ways, |size| sampler::<Vec<Body>>(size, SHARE))
}

/// A repeat visits about so many entities in each kind of pass.
const VISITS: usize = 10 * M;

fn sampler<P: Passes>(size: usize, share: usize) -> Sampler<'static> {
    let mut rng = Rng::new("dynamic", 0);
    let body =
        |_| (Position(rng.floats(1.0)), (rng.below(share) == 0).then(|| Velocity(rng.floats(1.0))));
    let bodies: Vec<Body> = (0..size).map(body).collect();
    let mut engine = P::new(&bodies);
    let matches = bodies.iter().filter(|body| body.1.is_some()).count();
    Box::new(move |round| {
        let passes = round.steps.unwrap_or((VISITS / size).min(K));
        let kinds: [(_, fn(&mut P)); 3] = [
            ("ns/match by row", P::by_row),
            ("ns/match by field", P::by_field),
            ("ns/match by slice", P::by_slice),
        ];
        let totals = kinds.map(|(unit, pass)| {
            // The first pass brings the world into the caches, which another engine has had.
            pass(&mut engine);
            (unit, time(|| (0..passes).for_each(|_| pass(&mut engine))).0)
        });
        Sample::per((passes * matches).max(1), &totals, engine.checksum())
    })
}

#[inline(always)]
fn add(places: &mut [f32], speeds: &[f32]) {
    places.iter_mut().zip(speeds).for_each(|(place, speed)| *place += speed);
}

/// The model.
impl Passes for Vec<Body> {
    fn new(bodies: &[Body]) -> Self {
        bodies.to_vec()
    }

    fn by_row(&mut self) {
        self.iter_mut().for_each(|(p, v)| v.iter().for_each(|v| add(&mut p.0, &v.0)));
    }

    fn by_field(&mut self) {
        self.by_row();
    }

    fn by_slice(&mut self) {
        self.by_row();
    }

    fn checksum(&mut self) -> u64 {
        self.iter().map(|body| digest_position(&body.0)).sum()
    }
}
