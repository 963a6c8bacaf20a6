//! Measurements that each have their own world and their own rows.

mod archive;
mod changes;
mod checkpoint;
mod dynamic;
mod group_designs;
mod group_moves;
mod linked;
mod long_run;
mod many_groups;
mod relations;
mod saving;
mod schema;
mod wander;
mod watchers;

use crate::runner::Expected;
use crate::trial::Trial;

/// Builds a world of the given size, and returns what measures it.
type Start = fn(usize) -> Trial<'static>;

pub(crate) struct Study {
    pub(crate) name: &'static str,
    pub(crate) sizes: &'static [usize],
    pub(crate) rows: &'static [(&'static str, Start)],
    /// Works the checksums out without any library.
    pub(crate) expected: fn(usize) -> Expected<'static>,
}

pub(crate) static ALL: &[Study] = &[
    schema::STUDY,
    long_run::STUDY,
    many_groups::STREAMED,
    many_groups::SCATTERED,
    wander::MOVING,
    wander::RESTING,
    wander::ALL_MOVE,
    group_designs::STREAMED,
    group_designs::SCATTERED,
    group_moves::STUDY,
    changes::STUDY,
    watchers::READ,
    watchers::PASS,
    relations::ORDERED,
    relations::SHUFFLED,
    relations::DESPAWN,
    dynamic::DENSE,
    dynamic::MIXED,
    saving::SNAPSHOT,
    saving::RESTORE,
    checkpoint::STUDY,
    saving::STREAM,
    saving::STREAM_SCATTERED,
    archive::SLOT,
    archive::EXPLORE,
];

const K: usize = 1_000;
const M: usize = 1_000_000;

fn always(checksum: u64) -> Expected<'static> {
    Box::new(move |_| checksum)
}

/// The checksums of a trial that runs on a model.
fn checksums(mut trial: Trial<'static>) -> Expected<'static> {
    Box::new(move |repeat| trial(repeat).checksum)
}
