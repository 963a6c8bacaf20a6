//! The members of some groups, kept decoded from frame to frame.

use ecs_core::raw::{Arrivals, Source, Sources, Union, fit};
use ecs_group::Group;

use super::Membership;
use crate::world::Entities;

/// The indexes of the members of some groups, with a few that have died or been unloaded since.
pub(crate) struct KeptGroups {
    /// Ascending, and once each.
    ids: Vec<u32>,
    /// The groups at the last refresh, ascending, each with the version that it had if it existed.
    known: Vec<(u32, Option<u64>)>,
    /// What `ids` was before the last choice. Only its memory matters.
    spare: Vec<u32>,
    /// The version of all groups together, unless others have been chosen since.
    version: Option<u64>,
    /// How many steps of rearranging it has followed.
    steps: u64,
    live_version: u64,
    members: Union,
    /// While it is true of one of the groups, their versions are followed and none is decoded.
    is_too_large: fn(&Group) -> bool,
    is_decoded: bool,
}

impl KeptGroups {
    pub(crate) fn new(is_too_large: fn(&Group) -> bool) -> KeptGroups {
        let (ids, known, spare, members) = Default::default();
        let (version, steps, live_version, is_decoded) = (None, 0, 0, true);
        KeptGroups {
            ids,
            known,
            spare,
            version,
            steps,
            live_version,
            members,
            is_too_large,
            is_decoded,
        }
    }

    pub(crate) fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// The members at the last refresh, unless they are too many to keep.
    pub(crate) fn members(&self) -> Option<&Union> {
        self.is_decoded.then_some(&self.members)
    }

    pub(crate) fn choose(&mut self, ids: impl Iterator<Item = u32>) {
        self.spare.clear();
        self.spare.extend(ids);
        self.adopt_spare();
    }

    fn adopt_spare(&mut self) {
        self.spare.sort_unstable();
        self.spare.dedup();
        if self.spare != self.ids {
            std::mem::swap(&mut self.spare, &mut self.ids);
            self.version = None;
            self.spare.clear();
            self.spare.shrink_to(self.ids.len() * 2);
        }
    }

    /// Brings the members up to date, and says whether any group may have gained or lost one.
    pub(crate) fn refresh(
        &mut self,
        groups: &Membership,
        entities: &Entities,
        is_same_world: bool,
    ) -> bool {
        let is_usable = is_same_world && self.follow_steps(entities) && !self.has_decayed(entities);
        if !is_usable {
            self.forget();
        }
        self.steps = entities.steps().count();
        let version = Some(groups.listed.version());
        if std::mem::replace(&mut self.version, version) == version {
            return false;
        }
        let now = self.ids.iter().map(|&id| (id, groups.listed.version_of(id)));
        if is_usable && now.clone().eq(self.known.iter().copied()) {
            return false;
        }
        let now: Vec<_> = now.collect();
        let existing = self.ids.iter().filter_map(|&id| groups.listed(id));
        let is_decoded = !existing.clone().any(self.is_too_large);
        if !(is_decoded && self.is_decoded) {
            self.members = Union::default();
            self.known.clear();
        }
        if is_decoded {
            self.decode_changed(&now, groups, entities);
        }
        (self.known, self.is_decoded) = (now, is_decoded);
        fit(&mut self.ids);
        true
    }

    fn forget(&mut self) {
        self.members.clear();
        self.known.clear();
        self.version = None;
    }

    /// Renumbers the members, unless the world has forgotten a step.
    fn follow_steps(&mut self, entities: &Entities) -> bool {
        if !self.is_decoded {
            return true;
        }
        let steps = entities.steps().since(self.steps);
        steps.map(|steps| steps.for_each(|step| self.members.rearrange(step))).is_some()
    }

    /// Whether most members seem to have gone. Decoding their groups again has those tidied.
    fn has_decayed(&mut self, entities: &Entities) -> bool {
        let (space, version) = (entities.space(), entities.space().live().version());
        std::mem::replace(&mut self.live_version, version) != version
            && !space.is_clean()
            && self.members.looks_idle(version / 2, |at| space.live().word(at))
    }

    /// Replaces the members of the groups that differ between `now` and what it knows.
    fn decode_changed(
        &mut self,
        now: &[(u32, Option<u64>)],
        groups: &Membership,
        entities: &Entities,
    ) {
        let mut stale = Sources::default();
        for (these, those) in [(now, &self.known[..]), (&self.known[..], now)] {
            let mut rest = those.iter().peekable();
            for group in these {
                while rest.next_if(|other| *other < group).is_some() {}
                if rest.peek() != Some(&group) {
                    stale.insert(Source::of(group.0));
                }
            }
        }
        let ids = self.ids.iter().copied().filter(|&id| stale.contains(Source::of(id)));
        let changed = ids.filter_map(|id| Some((id, groups.listed(id)?)));
        let (runs, members) = changed.clone().fold((0, 0), |(runs, members), (_, group)| {
            (runs + group.most_runs() + 1, members + group.len())
        });
        let mut arrivals = Arrivals::with_capacity(runs, members);
        for (id, group) in changed {
            groups.list_group(id, group, entities.column(), &mut arrivals);
        }
        self.members.replace(&stale, arrivals);
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        (self.ids.capacity() + self.spare.capacity()) * size_of::<u32>()
            + self.known.capacity() * size_of::<(u32, Option<u64>)>()
            + self.members.heap_bytes()
    }
}
