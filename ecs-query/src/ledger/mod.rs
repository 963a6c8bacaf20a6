//! What a world knows of its entities that are in an archive.
//!
//! A *cell* is what one group put into an archive at one time. It never changes there. The ledger
//! says which of its entities the world still waits for, and in which groups they are. It needs no
//! index for them, and takes a few bytes for each run of eids.
//!
//! Its parts are shared and never changed in place, so that a clone of a world or a slot costs
//! little for them.
#![cfg_attr(not(feature = "archive"), allow(dead_code, reason = "there is no archive"))]

mod cells;
mod holds;
mod homes;
mod list;
mod rows;
mod sheet;
mod table;

use std::ops::Range;

pub(crate) use cells::Cells;
#[cfg(feature = "archive")]
pub(crate) use holds::Holds;
pub(crate) use homes::Homes;
pub(crate) use list::Seen;
#[cfg(feature = "archive")]
pub(crate) use sheet::{CELLS_PER_SHEET, Sheet};

use crate::eid_runs::EidRuns;

/// Names a cell in its archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct CellId(pub(crate) u64);

/// A run of entities that are in one cell and one group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Members {
    pub(crate) cell: CellId,
    pub(crate) group: u32,
    pub(crate) eids: Range<u64>,
}

/// Some entities of one cell. A list of these ascends by cell, and has none twice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Portion {
    pub(crate) cell: CellId,
    pub(crate) eids: EidRuns,
}

impl Portion {
    /// Sorts runs by their cells.
    pub(crate) fn list(mut runs: Vec<(CellId, Range<u64>)>) -> Vec<Portion> {
        runs.sort_by_key(|(cell, run)| (*cell, run.start));
        let portion = |same: &[(CellId, Range<u64>)]| Portion {
            cell: same[0].0,
            eids: same.iter().map(|(_, run)| run.clone()).collect(),
        };
        runs.chunk_by(|a, b| a.0 == b.0).map(portion).collect()
    }

    pub(crate) fn count_runs(portions: &[Portion]) -> usize {
        portions.iter().map(|portion| portion.eids.runs().len()).sum()
    }

    /// The entities of all of them.
    pub(crate) fn unite(portions: &[Portion]) -> EidRuns {
        let lists: Vec<_> = portions.iter().map(|portion| portion.eids.runs()).collect();
        lists.concat().into_iter().collect()
    }
}
