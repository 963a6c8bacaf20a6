//! A filter on groups, some of which are large enough that decoding them may not pay.

use std::panic::RefUnwindSafe;
use std::sync::OnceLock;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use ecs_core::raw::{Bits, IndexFilter, Join, Matches, Set};
use ecs_group::Group;

use crate::sets::Scratch;
use crate::world::World;

/// A group that takes no more steps than this to decode is decoded at once.
const SMALL: usize = 2048;
/// Searching a group for one eid takes about as long as this many steps of decoding.
const SEARCH_COST: usize = 24;

/// The steps that decoding a group takes: one for each run, and one for each word of indexes.
fn decoding_cost(group: &Group) -> usize {
    group.most_runs() + group.len() / 64
}

/// Whether a group is worth a [`Selection`].
#[inline]
pub(super) fn is_large(group: &Group) -> bool {
    group.len() > SMALL && decoding_cost(group) > SMALL
}

/// A filter on the members of some groups. At first it searches the large groups for each entity
/// that it is asked about. Once that has cost as much as decoding them would, it decodes them.
pub(super) struct Selection<'w> {
    world: &'w World,
    is_wanted: bool,
    /// The members of the small groups.
    small: Scratch<'w>,
    large: Vec<(u32, &'w Group)>,
    searches_left: AtomicIsize,
    decoded: OnceLock<Scratch<'w>>,
}

impl<'w> Selection<'w> {
    pub(super) fn new(
        world: &'w World,
        is_wanted: bool,
        small: Scratch<'w>,
        large: Vec<(u32, &'w Group)>,
    ) -> Selection<'w> {
        let cost: usize = large.iter().map(|(_, group)| decoding_cost(group)).sum();
        let searches_left = AtomicIsize::new((cost / SEARCH_COST / large.len()) as isize);
        Selection { world, is_wanted, small, large, searches_left, decoded: OnceLock::new() }
    }

    /// The key by which selections are sorted. An earlier selection narrows the join, which may
    /// spare the later ones their decoding.
    pub(super) fn order(&self) -> impl Ord + use<> {
        (!self.is_wanted, self.searches_left.load(Relaxed))
    }

    fn decoded(&self) -> &Bits {
        self.decoded.get_or_init(|| {
            let World { groups, entities, scratch_sets, .. } = self.world;
            let mut all = scratch_sets.lend();
            all.unite(&self.small);
            groups.mark_members(&self.large, entities.column(), &mut all);
            all
        })
    }

    /// Adds this condition to a join, which must already have chosen its leading set.
    pub(super) fn add_to<'a>(&'a self, join: &mut Join<'a>) {
        let searches = usize::try_from(self.searches_left.load(Relaxed)).unwrap_or(0);
        if self.decoded.get().is_none() && join.has_at_most(searches) {
            join.require_probe(self);
        } else if self.is_wanted {
            join.require(Set::Bits(self.decoded()));
            join.choose_lead();
        } else {
            join.exclude(Set::Bits(self.decoded()));
        }
    }
}

/// A selection reads only the eid column and the groups, which no panic leaves half changed.
impl RefUnwindSafe for Selection<'_> {}

impl IndexFilter for Selection<'_> {
    fn passes(&self, index: u32) -> bool {
        let is_member = if self.decoded.get().is_none()
            && self.searches_left.fetch_sub(1, Relaxed) > 0
        {
            let eid = self.world.column().eid_at(index).get();
            self.small.contains(index) || self.large.iter().any(|(_, group)| group.contains(eid))
        } else {
            self.decoded().contains(index)
        };
        is_member == self.is_wanted
    }
}
