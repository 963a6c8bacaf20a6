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

use ecs_bench::Workload;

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
