//! Our schedule, and the same passes called by hand.

use ecs_bench::Sampler;
use ecs_query::{Bundle, Kept, Term, World};
use ecs_systems::{Query, Schedule, Threads};

use super::game::*;

pub(super) const CLUSTERED: u8 = 1;
pub(super) const THREADS: u8 = 2;

/// With `PAR`, each system uses `par_for_each`.
pub(super) struct Ours<const PAR: bool> {
    world: World,
    schedule: Schedule,
    is_clustered: bool,
}

impl<const PAR: bool> Ours<PAR> {
    pub(super) fn new(options: u8) -> Self {
        let mut schedule = Schedule::new("frame");
        if options & THREADS == 0 {
            schedule.set_threads(Threads::Never);
        }
        Ours { world: World::new(), schedule, is_clustered: options & CLUSTERED != 0 }
    }

    fn add<Q: Term + 'static>(
        &mut self,
        visit: impl Fn(Q::Item<'_>) + Copy + Send + Sync + 'static,
    ) {
        self.schedule.add(
            move |mut query: Query<Q>| {
                if PAR { query.par_for_each(visit) } else { query.for_each(visit) }
            },
        );
    }
}

/// Calls `$then` with a system's terms and its work.
macro_rules! pass {
    (($($then:tt)*) $w:ident $($r:ident $name:ident)*) => {
        $($then)*::<(&mut $w, $(&$r),*)>(|(w, $($name),*)| work(w, [$($name.floats()),*]))
    };
}

impl<const PAR: bool> Game for Ours<PAR> {
    fn declare_kind<K: Part>(&mut self) {
        if self.is_clustered {
            self.world.cluster::<K>();
        }
    }

    fn spawn<A: Part, B: Part>(&mut self, v: f32, is_alive: bool) {
        let life = is_alive.then(|| (Health::of(v), Glow::of(v)));
        self.world.spawn((Pos::of(v), Vel::of(v), Age::of(v), A::of(v), B::of(v)).and_maybe(life));
    }

    fn add_1<W: Part>(&mut self) {
        pass!((self.add) W);
    }

    fn add_2<W: Part, A: Part>(&mut self) {
        pass!((self.add) W A a);
    }

    fn add_3<W: Part, A: Part, B: Part>(&mut self) {
        pass!((self.add) W A a B b);
    }

    fn run(&mut self, frames: usize) {
        (0..frames).for_each(|_| self.schedule.run(&mut self.world).unwrap());
    }

    fn total<T: Part>(&mut self) -> u64 {
        self.world.query::<&T>().fold(0, |sum, value| sum.wrapping_add(digest(value)))
    }
}

fn kept<Q: Term>(visit: impl Fn(Q::Item<'_>) + Copy) -> impl FnMut(&World) {
    let mut kept = Kept::<Q>::new();
    move |world| kept.on(world).for_each(visit)
}

fn kept_nothing() -> impl FnMut(&World) {
    |_| {}
}

/// The frame as direct calls, which the compiler is free to inline.
pub(super) fn by_hand(options: u8, size: usize) -> Sampler<'static> {
    let mut game = Ours::<false>::new(options);
    populate(&mut game, size, 8);
    macro_rules! pass_of {
        (add_1 $w:ident) => { pass!((kept) $w) };
        (add_2 $w:ident $a:ident) => { pass!((kept) $w $a a) };
        (add_3 $w:ident $a:ident $b:ident) => { pass!((kept) $w $a a $b b) };
    }
    macro_rules! in_turn {
        () => { kept_nothing() };
        ([$($first:ident)*] $($rest:tt)*) => {{
            let (mut first, mut rest) = (pass_of!($($first)*), in_turn!($($rest)*));
            move |world: &World| {
                first(world);
                rest(world);
            }
        }};
    }
    let mut frame = with_frame!(in_turn);
    super::sampler(game, size, move |game, frames| (0..frames).for_each(|_| frame(&game.world)))
}
