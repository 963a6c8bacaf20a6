//! How the model and its records change when entities and values come and go.

use std::collections::BTreeMap;

use ecs_query::{Eid, EntityBuilder};

use super::followers::{cell_of, is_cursed};
use super::ops::Op;
use super::rollback::{Stamps, stamp};
use super::{GROUPS, Model, Record};
use crate::probe::eid;

impl Record {
    fn new(groups: u8) -> Record {
        Record { groups, stamps: Stamps::born(true), ..Record::default() }
    }

    pub(super) fn set_plain(&mut self, value: u32) {
        let is_new = self.plain.replace(value).is_none();
        (self.added, self.changed) = (self.added || is_new, true);
        (self.writes, self.is_due) = (self.writes + 1, true);
        self.stamps.plain.write(is_new);
        if is_new {
            self.begin_life();
            self.cell = cell_of(value);
        }
    }

    pub(super) fn set_wide(&mut self, value: u32) {
        self.stamps.wide.write(self.wide.replace(value).is_none());
    }

    /// Follows the arrival of its `u32`, if it has one.
    pub(super) fn begin_life(&mut self) {
        (self.life, self.is_due) = (stamp(), true);
    }

    /// In a world with hooks, it turns red for that.
    pub(super) fn take_wide(&mut self, is_hooked: bool) -> Option<u32> {
        self.red |= is_hooked && self.wide.is_some();
        self.wide.take()
    }

    pub(super) fn regroup(&mut self) {
        if std::mem::take(&mut self.is_due) && !self.plain.is_some_and(is_cursed) {
            self.cell = self.plain.and_then(cell_of);
        }
    }

    pub(super) fn take_plain(&mut self) -> Option<u32> {
        (self.added, self.changed, self.cell) = (false, false, None);
        self.plain.take()
    }

    pub(super) fn is_in(&self, group: u32) -> bool {
        self.groups >> group & 1 != 0
    }

    /// As it is after a reload or an import.
    pub(super) fn arrived(mut self) -> Record {
        self.begin_life();
        self.stamps.renew_values();
        self.cell = self.plain.and_then(cell_of);
        Record { added: self.plain.is_some(), changed: self.plain.is_some(), ..self }
    }
}

impl Model {
    pub(super) fn next_at_top(&mut self) -> Eid {
        self.spawned += 1;
        eid(self.spawned)
    }

    /// Makes an entity above all others, as a batch does.
    pub(super) fn spawn(&mut self, groups: u8) -> (Eid, &mut Record) {
        let (eid, record) = (self.next_at_top(), Record::new(groups));
        (eid, self.live.entry(eid).or_insert(record))
    }

    /// Makes one entity of the bundle of `op`, and returns that bundle too.
    pub(super) fn spawn_bundle(
        &mut self,
        op: &Op,
        group: Option<u32>,
        is_followed: bool,
    ) -> (Eid, EntityBuilder) {
        let mut record =
            Record::new(group.filter(|&group| group < GROUPS).map_or(0, |group| 1 << group));
        // Its eid may depend on its values. Without clusters, this is that eid.
        let serial = eid(self.spawned + 1 - self.clusters.reserved_len());
        let bundle = op.bundle(serial, &mut record);
        (self.spawn_one(record, group, is_followed), bundle)
    }

    pub(super) fn at(&mut self, eid: Eid) -> &mut Record {
        self.live.get_mut(&eid).unwrap()
    }

    /// Spawns copies of some entities, and returns their old and new eids.
    pub(super) fn duplicate(
        &mut self,
        old: &[Eid],
        adjust: impl Fn(Record) -> Record,
    ) -> BTreeMap<Eid, Eid> {
        let renamed: BTreeMap<_, _> = old.iter().map(|&old| (old, self.spawn(0).0)).collect();
        for (&old, &new) in &renamed {
            let copy = adjust(self.at(old).clone()).relinked(|eid| renamed.get(&eid).copied());
            *self.at(new) =
                Record { stamps: Stamps::born(true), is_clustered: false, ..copy }.arrived();
        }
        renamed
    }

    /// Becomes `then`, in which every entity and value is new to the followers.
    pub(super) fn restore(&mut self, then: &Model) {
        *self = then.clone();
        self.each(Record::begin_life);
        let all = self.live.values_mut().chain(self.away.values_mut());
        all.for_each(|record| record.stamps = Stamps::born(false));
    }

    pub(super) fn each(&mut self, change: impl FnMut(&mut Record)) {
        self.live.values_mut().for_each(change);
    }
}
