//! The game that every library runs: its components, its eight kinds of entity, and its systems.

use crate::plan::Rng;

/// What a component must be for each library that is built in.
macro_rules! bounds {
    ($($feature:literal $alias:ident = $bound:path;)*) => {
        $(
            #[cfg(feature = $feature)]
            pub(super) trait $alias: $bound {}
            #[cfg(feature = $feature)]
            impl<T: $bound> $alias for T {}
            #[cfg(not(feature = $feature))]
            pub(super) use std::any::Any as $alias;
        )*

        /// A component, which is a few floats.
        pub(super) trait Part: Copy + Send + Sync + 'static $(+ $alias)* {
            fn of(value: f32) -> Self;
            fn floats(&self) -> &[f32];
            fn floats_mut(&mut self) -> &mut [f32];
        }
    };
}

bounds! {
    "bevy" InBevy = bevy_ecs::component::Component<Mutability = bevy_ecs::component::Mutable>;
    "flecs" InFlecs = super::flecs::Stored;
    "shipyard" InShipyard = shipyard::Component<Tracking = shipyard::track::Untracked>;
}

macro_rules! parts {
    ($len:literal: $($name:ident)*) => {$(
        #[derive(Clone, Copy, Default)]
        #[cfg_attr(feature = "bevy", derive(bevy_ecs::component::Component))]
        #[cfg_attr(feature = "flecs", derive(flecs_ecs::macros::Component))]
        #[cfg_attr(feature = "shipyard", derive(shipyard::Component))]
        pub(super) struct $name([f32; $len]);

        impl Part for $name {
            fn of(value: f32) -> Self {
                $name([value; $len])
            }

            #[inline(always)]
            fn floats(&self) -> &[f32] {
                &self.0
            }

            #[inline(always)]
            fn floats_mut(&mut self) -> &mut [f32] {
                &mut self.0
            }
        }
    )*};
}

parts!(3: Pos Vel);
parts!(2: Glow Gear0 Gear1 Gear2 Gear3 Gear4 Gear5 Gear6 Gear7);
parts!(1: Age Health Kind0 Kind1 Kind2 Kind3 Kind4 Kind5 Kind6 Kind7);

/// The work of every system on one entity. The values stay small however many frames pass.
#[inline(always)]
pub(super) fn work<const READS: usize>(written: &mut impl Part, read: [&[f32]; READS]) {
    for (at, value) in written.floats_mut().iter_mut().enumerate() {
        *value =
            read.iter().fold(*value * 0.5 + 1.0, |sum, floats| sum + floats[at % floats.len()]);
    }
}

pub(super) fn digest(value: &impl Part) -> u64 {
    value.floats().iter().fold(1, |sum, float| ecs_bench::chain(sum, float.to_bits().into()))
}

/// A world with a list of systems. Each system writes its first type and reads the others.
pub(super) trait Game: Sized + 'static {
    fn declare_kind<K: Part>(&mut self) {}

    /// Spawns an entity with `Pos`, `Vel`, `Age` and these two, and if it `is_alive` with `Health` and
    /// `Glow`. All have this value.
    fn spawn<A: Part, B: Part>(&mut self, value: f32, is_alive: bool);

    fn end_spawning(&mut self) {}

    fn add_1<W: Part>(&mut self);
    fn add_2<W: Part, A: Part>(&mut self);
    fn add_3<W: Part, A: Part, B: Part>(&mut self);

    fn run(&mut self, frames: usize);

    /// The sum of the digests of one type.
    fn total<T: Part>(&mut self) -> u64;
}

/// Calls a macro with the types of each of a frame's 30 systems.
macro_rules! with_frame {
    ($each:ident) => {
        with_frame!($each: Kind0 Gear0 Kind1 Gear1 Kind2 Gear2 Kind3 Gear3 Kind4 Gear4 Kind5 Gear5 Kind6 Gear6 Kind7 Gear7)
    };
    ($each:ident: $($kind:ident $gear:ident)*) => {
        $each! {
            $([add_1 $kind])*
            $([add_2 Vel $kind])*
            [add_1 Age] [add_2 Health Age] [add_2 Pos Vel] [add_1 Vel]
            $([add_3 $gear $kind Pos])*
            [add_2 Glow Health] [add_2 Glow Pos]
        }
    };
}

pub(super) use with_frame;

pub(super) fn add_frame(game: &mut impl Game) {
    macro_rules! add {
        ($([$method:ident $($part:ident)*])*) => {{ $(game.$method::<$($part),*>();)* }};
    }
    with_frame!(add);
}

/// Adds 100 systems, each for the types of two different kinds.
pub(super) fn add_idle_systems(game: &mut impl Game) {
    macro_rules! add {
        ($($written:ident)*) => {$(
            game.add_2::<$written, Kind4>();
            game.add_2::<$written, Kind5>();
            game.add_3::<$written, Kind6, Pos>();
            game.add_3::<$written, Kind7, Vel>();
        )*};
    }
    for _ in 0..5 {
        add!(Gear0 Gear1 Gear2 Gear3 Kind0);
    }
}

/// Spawns entities of the first few kinds, in a random order. The even kinds also have `Health` and `Glow`.
pub(super) fn populate<G: Game>(game: &mut G, size: usize, kinds: usize) {
    macro_rules! spawners {
        ($($kind:ident $gear:ident)*) => {{
            $(game.declare_kind::<$kind>();)*
            [$(G::spawn::<$kind, $gear>),*]
        }};
    }
    let spawners = spawners!(Kind0 Gear0 Kind1 Gear1 Kind2 Gear2 Kind3 Gear3 Kind4 Gear4 Kind5 Gear5 Kind6 Gear6 Kind7 Gear7);
    let mut rng = Rng::new("systems", 0);
    for n in 0..size {
        let kind = rng.below(kinds);
        spawners[kind](game, (n % 64) as f32, kind.is_multiple_of(2));
    }
    game.end_spawning();
}

/// These types depend on all the others, but for the gear of six kinds.
pub(super) fn checksum(game: &mut impl Game) -> u64 {
    let totals =
        [game.total::<Pos>(), game.total::<Glow>(), game.total::<Gear0>(), game.total::<Gear7>()];
    totals.into_iter().fold(0, ecs_bench::chain)
}

/// Does a system's work on one table's columns. They are the arguments of a function that is not inlined,
/// so the compiler knows that they do not overlap, and can vectorise the loop.
#[cfg(any(feature = "bevy", feature = "flecs"))]
macro_rules! rows {
    ($written:expr $(, $read:ident)*) => {{
        #[inline(never)]
        fn rows(written: &mut [impl Part] $(, $read: &[impl Part])*) {
            $(let $read = &$read[..written.len()];)*
            for (_at, value) in written.iter_mut().enumerate() {
                work(value, [$($read[_at].floats()),*]);
            }
        }
        rows($written $(, $read)*)
    }};
}

#[cfg(any(feature = "bevy", feature = "flecs"))]
pub(super) use rows;
