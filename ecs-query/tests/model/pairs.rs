//! Which features have met: two meet when one call changes an entity that both have a part in.

use std::collections::BTreeSet;

use ecs_query::Eid;

use super::modded::Modded;
use super::{Model, Record};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Feature {
    Kept,
    Watchers,
    Relations,
    RunTimeTypes,
    Streaming,
    Adoption,
    Rollback,
    Clusters,
}

use Feature::*;

const ALL: [Feature; 8] =
    [Kept, Watchers, Relations, RunTimeTypes, Streaming, Adoption, Rollback, Clusters];

/// What one call did.
pub(super) struct Call<'a> {
    pub(super) before: &'a Model,
    pub(super) after: &'a Model,
    pub(super) is_rollback: bool,
    /// Whom the diffs of kept queries have named since, and whom watchers have.
    pub(super) kept: &'a BTreeSet<Eid>,
    pub(super) watched: &'a BTreeSet<Eid>,
}

/// The pairs that have not met.
#[derive(Debug)]
pub(super) struct Unmet(BTreeSet<[Feature; 2]>);

impl Unmet {
    pub(super) fn all(has_clusters: bool) -> Unmet {
        let pairs = ALL.into_iter().flat_map(|first| ALL.map(|second| [first, second]));
        Unmet(
            pairs
                .filter(|&[first, second]| first < second && (has_clusters || second != Clusters))
                .collect(),
        )
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn strike(&mut self, call: &Call) {
        let models = [call.before, call.after];
        for eid in models.iter().flat_map(|model| model.live.keys()) {
            let records = models.map(|model| model.live.get(eid));
            if records[0] == records[1] {
                continue;
            }
            let is_ever = |test: fn(&Record) -> bool| records.into_iter().flatten().any(test);
            let has_part = |feature: &Feature| match feature {
                Kept => call.kept.contains(eid),
                Watchers => call.watched.contains(eid),
                Relations => is_ever(|record| record.owner.or(record.aim).is_some()),
                RunTimeTypes => is_ever(|record| record.modded != Modded::default()),
                Streaming => models.iter().any(|model| model.away.contains_key(eid)),
                Adoption => is_ever(|record| record.stamps.birth.is_adoption),
                Rollback => call.is_rollback,
                Clusters => is_ever(|record| record.is_clustered),
            };
            self.0.retain(|pair| !pair.iter().all(has_part));
        }
    }
}
