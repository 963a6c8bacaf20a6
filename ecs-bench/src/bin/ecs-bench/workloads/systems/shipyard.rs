//! shipyard's workloads.

use rayon::{ThreadPool, ThreadPoolBuilder};
use shipyard::scheduler::IntoWorkloadSystem;
use shipyard::{IntoIter, View, ViewMut, Workload, World};

use super::game::*;

pub(super) struct Shipyard {
    world: World,
    /// `Some` until the first frame.
    workload: Option<Workload>,
    /// The frames run inside it, so that no batch has to be handed over from another thread.
    pool: ThreadPool,
}

impl Shipyard {
    pub(super) fn new(has_threads: bool) -> Shipyard {
        let threads = if has_threads { rayon::current_num_threads() } else { 1 };
        let pool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        Shipyard { world: World::new(), workload: Some(Workload::new("frame")), pool }
    }

    fn add<B, R>(&mut self, system: impl IntoWorkloadSystem<B, R>) {
        self.workload = self.workload.take().map(|workload| workload.with_system(system));
    }
}

impl Game for Shipyard {
    fn spawn<A: Part, B: Part>(&mut self, v: f32, is_alive: bool) {
        let id = self.world.add_entity((Pos::of(v), Vel::of(v), Age::of(v), A::of(v), B::of(v)));
        if is_alive {
            self.world.add_component(id, (Health::of(v), Glow::of(v)));
        }
    }

    fn add_1<W: Part>(&mut self) {
        self.add(|mut w: ViewMut<W>| (&mut w).iter().for_each(|w| work(w, [])));
    }

    fn add_2<W: Part, A: Part>(&mut self) {
        self.add(|mut w: ViewMut<W>, a: View<A>| {
            (&mut w, &a).iter().for_each(|(w, a)| work(w, [a.floats()]))
        });
    }

    fn add_3<W: Part, A: Part, B: Part>(&mut self) {
        self.add(|mut w: ViewMut<W>, a: View<A>, b: View<B>| {
            (&mut w, &a, &b).iter().for_each(|(w, a, b)| work(w, [a.floats(), b.floats()]));
        });
    }

    fn run(&mut self, frames: usize) {
        let world = &self.world;
        self.workload.take().into_iter().for_each(|workload| workload.add_to_world(world).unwrap());
        self.pool.install(|| (0..frames).for_each(|_| world.run_default_workload().unwrap()));
    }

    fn total<T: Part>(&mut self) -> u64 {
        self.world
            .borrow::<View<T>>()
            .unwrap()
            .as_slice()
            .iter()
            .map(digest)
            .fold(0, u64::wrapping_add)
    }
}
