//! The workloads. Several come from ecs_bench_suite and from the benchmarks of flecs and bevy.

mod add_remove;
mod build;
mod commands;
mod heavy;
mod joins;
mod kinds;
mod lookups;
mod passes;
mod save;
mod spawn_despawn;

use crate::timer::Way;

pub(crate) struct Workload {
    pub(crate) name: &'static str,
    /// Whether it is part of the means. The counted set is fixed, so that means can be compared.
    pub(crate) counted: bool,
    pub(crate) ways: Vec<Way>,
}

impl Workload {
    fn new(name: &'static str, ways: Vec<Way>) -> Workload {
        Workload { name, counted: true, ways }
    }
}

pub(crate) fn all() -> Vec<Workload> {
    let families = [
        passes::all(),
        heavy::all(),
        joins::all(),
        kinds::counted(),
        build::all(),
        add_remove::all(),
        spawn_despawn::all(),
        lookups::all(),
        commands::all(),
        save::all(),
        kinds::extra(),
    ];
    families.into_iter().flatten().collect()
}
