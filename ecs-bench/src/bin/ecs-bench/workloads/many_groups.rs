//! What a member costs when 9 groups are selected, and when about 1,000 are.

use ecs_bench::{Sample, Sampler, Workload, chain, time_read_only};

use super::basic::build;
use super::{M, Start, sized};
use crate::Engine;
use crate::engines::ecs::Ecs;
use crate::engines::{DIRECT, PLAIN, VIEW};
use crate::model::Model;
use crate::plan::{Area, Plan, WorkloadId};

pub(super) fn all() -> [Workload; 2] {
    [workload::<false>("many_streamed"), workload::<true>("many_scattered")]
}

fn workload<const SCATTERED: bool>(name: &'static str) -> Workload {
    let ways: &[(_, Start)] = &[
        ("ecs", start::<Ecs<PLAIN>, SCATTERED>),
        ("ecs/direct", start::<Ecs<DIRECT>, SCATTERED>),
        ("ecs/view", start::<Ecs<VIEW>, SCATTERED>),
        #[cfg(feature = "hecs")]
        ("hecs/index", start::<crate::engines::hecs::Hecs<{ crate::engines::INDEX }>, SCATTERED>),
    ];
    sized(name, &[M], ways, |size| start::<Model, SCATTERED>(size))
}

fn start<E: Engine, const SCATTERED: bool>(size: usize) -> Sampler<'static> {
    let workload = if SCATTERED { WorkloadId::SelectScattered } else { WorkloadId::SelectStreamed };
    let plan = Plan::new(workload, size);
    let (mut engine, _) = build::<E>(&plan);
    let width = plan.side.min(32);
    let wide = (0..=(plan.side - width).min(7)).map(|x| Area::square(x, 0, width, plan.side));
    let populations = plan.populations();
    let routes = [("ns/member of 9", plan.path), ("ns/member of 1,024", wide.collect())];
    Box::new(move |round| {
        let mut sample = Sample { figures: Vec::new(), checksum: 0 };
        for (unit, areas) in &routes {
            let members: usize =
                areas.iter().flat_map(Area::cells).map(|&c| populations[c as usize]).sum();
            let lap = || areas.iter().fold(0, |sum, area| chain(sum, engine.select(area)));
            let (ns, checksum) = time_read_only(round.steps, lap);
            sample.figures.push((unit, ns / members as f64));
            sample.checksum = chain(sample.checksum, checksum);
        }
        sample
    })
}
