//! Adds velocities to positions, through types and queries that are known only at run time, beside
//! the same through Rust types.

mod ecs;
#[cfg(feature = "flecs")]
mod flecs;

use super::{K, M, Study, checksums};
use crate::data::{Position, Velocity, digest_position};
use crate::plan::Rng;
use crate::trial::{Sample, Trial, time};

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

macro_rules! study {
    ($name:literal, $share:expr) => {
        Study {
            name: $name,
            sizes: &[10 * K, M],
            rows: &[
                ("ecs/typed", |size| trial::<ecs::Typed<false>>(size, $share)),
                ("ecs/dynamic", |size| trial::<ecs::Dynamic<false>>(size, $share)),
                ("ecs/typed kept", |size| trial::<ecs::Typed<true>>(size, $share)),
                ("ecs/dynamic kept", |size| trial::<ecs::Dynamic<true>>(size, $share)),
                #[cfg(feature = "flecs")]
                ("flecs/dynamic", |size| trial::<flecs::Dynamic>(size, $share)),
            ],
            expected: |size| checksums(trial::<Vec<Body>>(size, $share)),
        }
    };
}

/// Every entity has a velocity.
pub(super) const DENSE: Study = study!("dynamic_dense", 1);
/// A random half has.
pub(super) const MIXED: Study = study!("dynamic_mixed", 2);

/// A repeat visits about so many entities in each way.
const VISITS: usize = 10 * M;

/// One entity in `share` has a velocity.
fn trial<P: Passes>(size: usize, share: usize) -> Trial<'static> {
    let mut rng = Rng::new("dynamic", 0);
    let body =
        |_| (Position(rng.floats(1.0)), (rng.below(share) == 0).then(|| Velocity(rng.floats(1.0))));
    let bodies: Vec<Body> = (0..size).map(body).collect();
    let (mut engine, passes) = (P::new(&bodies), (VISITS / size).min(K));
    let visits = (passes * bodies.iter().filter(|body| body.1.is_some()).count()).max(1) as f64;
    Box::new(move |_| {
        let ways: [(_, fn(&mut P)); 3] = [
            ("ns/match by row", P::by_row),
            ("ns/match by field", P::by_field),
            ("ns/match by slice", P::by_slice),
        ];
        let figures = ways.map(|(unit, pass)| {
            // The first pass brings the world into the caches, which another engine has had.
            pass(&mut engine);
            (unit, time(|| (0..passes).for_each(|_| pass(&mut engine))).0 / visits)
        });
        Sample { figures: figures.to_vec(), checksum: engine.checksum() }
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
