//! A world with systems, and every way to write a system as a loop.
//!
//! A system is written once, as `(p: w Pos, v: r Vel, r: o Rot) => kernel`, where `w` writes, `r`
//! reads and `o` is optional. Each engine's macro turns that into a closure over its own query.

use crate::engines::Engine;

type System<E> = Box<dyn FnMut(&mut E)>;

pub(crate) struct Scene<E> {
    /// These come first, since a flecs query must be dropped before its world.
    systems: Vec<System<E>>,
    pub(crate) world: E,
    checksum: fn(&mut E) -> u64,
    /// Systems beyond this many are left out.
    limit: usize,
}

impl<E: Engine> Scene<E> {
    pub(crate) fn new(mut world: E, checksum: fn(&mut E) -> u64) -> Self {
        world.end_frame();
        Scene { systems: Vec::new(), world, checksum, limit: usize::MAX }
    }

    /// Takes only the next `count` systems that are added.
    pub(crate) fn take_only(&mut self, count: usize) {
        self.limit = self.systems.len() + count;
    }

    pub(crate) fn add(&mut self, system: System<E>) {
        if self.systems.len() < self.limit {
            self.systems.push(system);
        }
    }

    pub(crate) fn step(&mut self) {
        self.systems.iter_mut().for_each(|system| system(&mut self.world));
    }

    pub(crate) fn checksum(&mut self) -> u64 {
        (self.checksum)(&mut self.world)
    }
}

/// The type of a term in a query.
macro_rules! term {
    (w $t:ty) => { &mut $t };
    (r $t:ty) => { &$t };
    (o $t:ty) => { Option<&$t> };
}

macro_rules! one_loop {
    ($name:literal, $system:ident $way:ident, $scene:expr, [$($terms:tt => $body:expr),+ $(,)?]) => {{
        #[allow(unused_parens, reason = "one term is not a tuple")]
        let build = move || {
            let mut scene = $scene;
            $(
                let system = $system!($way, scene.world, $terms => $body);
                scene.add(Box::new(system));
            )+
            scene
        };
        ecs_bench::Way::stepped($name, build, Scene::step, Scene::checksum)
    }};
}

/// The ways to run a list of systems. `$scene` must give a [`Scene`] of any engine. More ways of
/// ours may follow, each with its name and its scene, for the workloads in which they matter.
macro_rules! every_loop {
    ($scene:expr, $systems:tt $(, $name:literal => $way:ident in $own_scene:expr)*) => {
        vec![
            one_loop!("ecs", ecs_system each, $scene, $systems),
            one_loop!("ecs/for", ecs_system for_loop, $scene, $systems),
            one_loop!("ecs/kept", ecs_system kept, $scene, $systems),
            one_loop!("ecs/kept-for", ecs_system kept_for_loop, $scene, $systems),
            $(one_loop!($name, ecs_system $way, $own_scene, $systems),)*
            #[cfg(feature = "hecs")]
            one_loop!("hecs", hecs_system each, $scene, $systems),
            #[cfg(feature = "hecs")]
            one_loop!("hecs/for", hecs_system for_loop, $scene, $systems),
            #[cfg(feature = "hecs")]
            one_loop!("hecs/prepared", hecs_system prepared, $scene, $systems),
            #[cfg(feature = "shipyard")]
            one_loop!("shipyard", shipyard_system each, $scene, $systems),
            #[cfg(feature = "sparsey")]
            one_loop!("sparsey", sparsey_system each, $scene, $systems),
            #[cfg(feature = "sparsey")]
            one_loop!("sparsey/group", sparsey_system grouped, $scene, $systems),
            #[cfg(feature = "bevy")]
            one_loop!("bevy", bevy_system contiguous, $scene, $systems),
            #[cfg(feature = "flecs")]
            one_loop!("flecs", flecs_system each, $scene, $systems),
            #[cfg(feature = "flecs")]
            one_loop!("flecs/raw", flecs_system raw, $scene, $systems),
        ]
    };
}
