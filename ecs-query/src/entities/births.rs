//! The order of spawns in a world with clusters, where eids do not tell it.

use std::ops::Range;

use ecs_eid::Eid;

use super::Entities;

/// A world keeps this record only while a caller has asked for it.
pub(super) struct Births {
    runs: Vec<Range<u64>>,
    /// The eid counter at the last note. Batches have taken the eids from there on.
    noted: u64,
}

impl Entities {
    /// Begins or ends the record of spawns.
    pub(crate) fn record_births(&mut self, is_on: bool) {
        let noted = self.column.next().get();
        self.births = is_on.then(|| Box::new(Births { runs: Vec::new(), noted }));
    }

    /// Notes a spawn, before which the eid counter was at `top`.
    #[cold]
    pub(super) fn note_birth(&mut self, eid: Eid, top: Eid) {
        let Some(births) = &mut self.births else { return };
        births.runs.extend(Some(births.noted..top.get()).filter(|batch| !batch.is_empty()));
        births.runs.push(eid.get()..eid.get() + 1);
        births.noted = self.column.next().get();
    }

    /// The eids that were handed out since the last call, in that order.
    pub(crate) fn take_births(&mut self) -> impl Iterator<Item = Eid> {
        let next = self.column.next().get();
        let runs = self.births.as_mut().map(|births| {
            let batches = std::mem::replace(&mut births.noted, next)..next;
            births.runs.drain(..).chain([batches])
        });
        runs.into_iter().flatten().flatten().filter_map(Eid::new)
    }
}
