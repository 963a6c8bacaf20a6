//! The list of workloads. Those of `basic` run on every engine. Each other module has a world and
//! ways of its own.

mod archive;
mod basic;
mod changes;
mod checkpoint;
mod dynamic;
mod group_designs;
mod group_moves;
mod groups_of;
mod linked;
mod long_run;
mod many_groups;
mod relations;
mod returns;
mod saving;
mod schema;
mod systems;
mod wander;
mod watchers;

use ecs_bench::{Sample, Sampler, Way, Workload};

use crate::engines::*;
use crate::model::Model;
use crate::plan::{BASIC_WORKLOADS, K, M, Plan, WorkloadId};
use crate::{Engine, Library};

/// The largest size that leaves room below the limit of 24 bits.
const MAX_SIZE: usize = 16_740_000;
/// The same for a world that is aged, which spawns a ninth more.
const MAX_AGED_SIZE: usize = 15 * M;

pub(crate) fn all() -> Vec<Workload> {
    let mut all: Vec<_> = BASIC_WORKLOADS.iter().map(basic_workload).collect();
    all.extend([schema::workload(), long_run::workload()]);
    all.extend(many_groups::all());
    all.extend(wander::all());
    all.extend(group_designs::all());
    all.extend([group_moves::workload(), groups_of::workload()]);
    all.extend([changes::workload(), watchers::read(), watchers::pass()]);
    all.extend(relations::all());
    all.extend(dynamic::all());
    all.extend([saving::snapshot(), saving::restore(), checkpoint::workload()]);
    all.extend([saving::stream(), saving::stream_scattered(), archive::slot(), archive::explore()]);
    all.extend(returns::all());
    all.extend(systems::all());
    all
}

fn basic_workload(&(id, name): &(WorkloadId, &'static str)) -> Workload {
    fn way<E: Engine>(id: WorkloadId, start: fn(&Plan) -> Sampler<'_>) -> Option<Way> {
        E::supports(id).then(|| {
            Way::new(E::NAME, move |input| start(input.shared(|| Plan::new(id, input.size))))
        })
    }
    fn library<E: Library>(id: WorkloadId) -> Option<Way> {
        way::<E>(id, basic::library_sampler::<E>)
    }
    let mut ways = vec![way::<floor::Floor>(id, basic::sampler::<floor::Floor>)];
    macro_rules! add {
        ($module:ident::$engine:ident: $($variant:ident)*) => {
            ways.extend([$(library::<$module::$engine<$variant>>(id)),*])
        };
    }
    add!(ecs::Ecs: PLAIN DIRECT FOR GET KEPT VIEW CLUSTERED CLUSTERED_DIRECT);
    #[cfg(feature = "hecs")]
    add!(hecs::Hecs: PLAIN SCAN INDEX FOR GET);
    #[cfg(feature = "bevy")]
    add!(bevy::Bevy: PLAIN SCAN INDEX SPARSE);
    #[cfg(feature = "shipyard")]
    add!(shipyard::Shipyard: PLAIN SCAN INDEX);
    #[cfg(feature = "flecs")]
    add!(flecs::Flecs: PLAIN RAW SPARSE TOGGLE);

    let on_request = id == WorkloadId::FrameBySize;
    Workload {
        model: library::<Model>(id),
        sizes: id.sizes(),
        huge_size: (id.is_select() && !on_request).then_some(10 * M),
        max_size: if id.is_aged() { MAX_AGED_SIZE } else { MAX_SIZE },
        repeats: matches!(id, WorkloadId::Memory | WorkloadId::MemoryScattered).then_some(1),
        on_request,
        ..Workload::new(name, ways.into_iter().flatten().collect())
    }
}

/// Builds a world of the given size.
type Start = fn(usize) -> Sampler<'static>;

/// A workload whose ways and model need only a size to start.
fn sized(
    name: &'static str,
    sizes: &'static [usize],
    ways: &[(&'static str, Start)],
    model: Start,
) -> Workload {
    let way = |&(name, start): &(_, Start)| Way::new(name, move |input| start(input.size));
    let workload = Workload::new(name, ways.iter().map(way).collect());
    Workload { model: Some(way(&("model", model))), sizes, max_size: MAX_AGED_SIZE, ..workload }
}

/// The model of a workload that has the same checksum in every round.
fn always(checksum: u64) -> Sampler<'static> {
    Box::new(move |_| Sample { figures: Vec::new(), checksum })
}

/// The middle time, or the greater of the two middle ones. It is 0 if there are none.
fn upper_median(times: impl Iterator<Item = f64>) -> f64 {
    let mut times: Vec<_> = times.collect();
    times.sort_by(f64::total_cmp);
    times.get(times.len() / 2).copied().unwrap_or(0.0)
}
