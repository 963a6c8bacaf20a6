//! A static world, and then a hundred times as many short-lived entities. One in ten of those is
//! in a group that is never selected.

use std::collections::VecDeque;

use ecs_bench::{Sample, Sampler, Workload, chain, time};

use super::basic::build;
use super::{M, Start, sized};
use crate::engines::PLAIN;
use crate::engines::ecs::Ecs;
use crate::model::Model;
use crate::plan::{CHURN_LIFETIME, CHURN_PER_FRAME, Columns, Plan, Rng, WorkloadId};
use crate::{Engine, heap};

pub(super) fn workload() -> Workload {
    let ways: &[(_, Start)] = &[("ecs", |size| start::<Ecs<PLAIN>>(size, 100 * size))];
    // Every frame spawns the same values, so the checksums do not depend on how long it runs.
    sized("long_run", &[M], ways, |size| start::<Model>(size, 0))
}

/// Frames in a measurement: four laps of the camera.
const MEASURED: usize = 1024;

struct Game<'a, E: Engine> {
    plan: &'a Plan,
    engine: E,
    old: Vec<E::Handle>,
    young: VecDeque<Vec<E::Handle>>,
    /// What a frame spawns outside any group, and in the unread one.
    births: [Columns; 2],
    unread: Vec<u32>,
}

impl<E: Engine> Game<'_, E> {
    fn run(&mut self, frames: usize) -> u64 {
        let areas = self.plan.path.iter().cycle().take(frames);
        areas.fold(0, |sum, area| {
            let expired = self.young.len() == CHURN_LIFETIME;
            let mut born = self.young.pop_front_if(|_| expired).unwrap_or_default();
            self.engine.despawn(&born);
            born.clear();
            self.engine.spawn(self.births[0].bodies(), &mut born);
            self.engine.spawn_in_cells(self.births[1].bodies(), &self.unread, &mut born);
            self.young.push_back(born);
            self.engine.end_frame();
            chain(sum, self.engine.select(area))
        })
    }

    /// Frame time, lookup time and heap, with a checksum. One lookup in ten is of a young entity.
    fn measure(&mut self) -> ([f64; 3], u64) {
        let (frames, seen) = time(|| self.run(MEASURED));
        let bytes = heap::live_bytes();
        let mut rng = Rng::new("lookup", 0);
        let pick = |n: usize| match n % 10 {
            0 => self.young[rng.below(CHURN_LIFETIME)][rng.below(CHURN_PER_FRAME)],
            _ => self.old[self.plan.pool[rng.below(self.plan.size)] as usize],
        };
        let handles: Vec<_> = (0..self.plan.size).map(pick).collect();
        let (lookups, read) = time(|| self.engine.lookup(&handles));
        ([frames / MEASURED as f64, lookups / handles.len() as f64, bytes], chain(seen, read))
    }
}

fn start<E: Engine>(size: usize, short_lived: usize) -> Sampler<'static> {
    let plan = Plan::new(WorkloadId::SelectStreamed, size);
    Box::new(move |_| {
        let births =
            [9, 1].map(|tenths| Rng::new("births", tenths).columns(CHURN_PER_FRAME * tenths / 10));
        let unread = vec![plan.side * plan.side; CHURN_PER_FRAME / 10];
        let before = heap::live_bytes();
        let (engine, old) = build::<E>(&plan);
        let before = before + size_of_val(&old[..]) as f64;
        let mut game = Game { plan: &plan, engine, old, young: VecDeque::new(), births, unread };
        game.run(M / CHURN_PER_FRAME);
        let (early, first) = game.measure();
        game.run(short_lived / CHURN_PER_FRAME);
        let (late, last) = game.measure();
        let per_entity = |bytes: f64| (bytes - before) / size as f64;
        let figures = vec![
            ("ns/early frame", early[0]),
            ("ns/late frame", late[0]),
            ("ns/early lookup", early[1]),
            ("ns/late lookup", late[1]),
            ("bytes/entity early", per_entity(early[2])),
            ("bytes/entity late", per_entity(late[2])),
        ];
        Sample { figures, checksum: chain(first, last) }
    })
}
