//! The components, which are all arrays of floats.

use crate::engines::Stored;
use crate::random::mix;

pub(crate) trait Part: Stored + Copy {
    /// The value that the `n`th entity starts with.
    fn of(n: usize) -> Self;
    fn digest(&self) -> u64;
}

/// Declares types of `$len` floats. The number beside a name varies its starting values.
///
/// Const generics would be shorter, but flecs gives all instances of such a type one id.
macro_rules! parts {
    ($len:literal: $($name:ident $number:literal)*) => {$(
        #[derive(Clone, Copy, Default)]
        #[cfg_attr(feature = "flecs", derive(flecs_ecs::macros::Component))]
        pub(crate) struct $name(pub(crate) [f32; $len]);

        impl Part for $name {
            #[inline]
            fn of(n: usize) -> Self {
                $name([start(n, $number); $len])
            }

            fn digest(&self) -> u64 {
                self.0.iter().fold(1, |sum, value| mix(sum ^ u64::from(value.to_bits())))
            }
        }

        #[cfg(feature = "shipyard")]
        impl shipyard::Component for $name {
            type Tracking = shipyard::track::Untracked;
        }

        #[cfg(feature = "bevy")]
        impl bevy_ecs::component::Component for $name {
            const STORAGE_TYPE: bevy_ecs::component::StorageType =
                bevy_ecs::component::StorageType::Table;
            type Mutability = bevy_ecs::component::Mutable;
        }
    )*};
}

parts!(16: Mat 0 Mat2 1);
parts!(3: Pos 0 Rot 1 Vel 2);
parts!(2: V0 0 V1 1 V2 2 V3 3 V4 4 V5 5 V6 6 V7 7 V8 8 V9 9);
parts!(2: V10 10 V11 11 V12 12 V13 13 V14 14 V15 15 V16 16 V17 17 V18 18);
parts!(2: V19 19 V20 20 V21 21 V22 22 V23 23 V24 24 V25 25 V26 26 V27 27);
parts!(1: S0 0 S1 1 S2 2 S3 3 S4 4 S5 5 S6 6 S7 7 S8 8 S9 9 S10 10 S11 11 S12 12 S13 13);
parts!(1: S14 14 S15 15 S16 16 S17 17 S18 18 S19 19 S20 20 S21 21 S22 22 S23 23 S24 24 S25 25);
parts!(1: Data 99);

#[inline]
fn start(n: usize, number: usize) -> f32 {
    (n % 64 + number % 7 + 1) as f32
}

#[inline]
pub(crate) fn body(n: usize) -> (Mat, Pos, Rot, Vel) {
    (Mat::of(n), Pos::of(n), Rot::of(n), Vel::of(n))
}

#[inline]
pub(crate) fn mover(n: usize) -> (Pos, Vel) {
    (Pos::of(n), Vel::of(n))
}

/// The kernel of most passes.
#[inline(always)]
pub(crate) fn add<const LEN: usize>(to: &mut [f32; LEN], from: &[f32; LEN]) {
    *to = std::array::from_fn(|at| to[at] + from[at]);
}

/// Calls a macro with the given tokens and then 26 types, each of which marks a kind of entity.
macro_rules! with_26_kinds {
    ($then:ident $($first:tt)*) => {
        $then! {
            $($first)*
            S0 S1 S2 S3 S4 S5 S6 S7 S8 S9 S10 S11 S12 S13 S14 S15 S16 S17 S18 S19 S20 S21 S22 S23
            S24 S25
        }
    };
}

/// As [`with_26_kinds`], with types of 8 bytes. `V0` and `V1` are not among them.
macro_rules! with_26_wide_kinds {
    ($then:ident $($first:tt)*) => {
        $then! {
            $($first)*
            V2 V3 V4 V5 V6 V7 V8 V9 V10 V11 V12 V13 V14 V15 V16 V17 V18 V19 V20 V21 V22 V23 V24 V25
            V26 V27
        }
    };
}

pub(crate) use {with_26_kinds, with_26_wide_kinds};
