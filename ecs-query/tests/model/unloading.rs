//! Releasing the unloaded, snapshots and adoption, on the world and on the model.

use std::collections::BTreeMap;

use ecs_query::{Eid, Error, SaveError, Status, World};

use super::ops::{Op, Verb};
use super::rollback::Stamps;
use super::{Model, Record, Run};
use crate::probe::{eid, with_fuse};

impl Model {
    /// Takes unloaded entities out.
    pub(super) fn take_away(
        &mut self,
        choose: impl Fn(&Eid, &Record) -> bool,
    ) -> BTreeMap<Eid, Record> {
        let taken: BTreeMap<_, _> = self.away.extract_if(.., |eid, r| choose(eid, r)).collect();
        self.archived.retain(|eid, _| !taken.contains_key(eid));
        taken
    }

    pub(super) fn arrive(&mut self, records: BTreeMap<Eid, Record>) {
        let eids = records.keys().copied().collect();
        self.live.extend(records.into_iter().map(|(eid, record)| (eid, record.arrived())));
        self.cut_loops(&eids);
    }

    pub(super) fn status(&self, eid: Eid) -> Status {
        match (self.live.contains_key(&eid), self.away.contains_key(&eid)) {
            (true, _) => Status::Live,
            (_, true) => Status::Unloaded,
            _ => Status::Gone,
        }
    }
}

/// Says whether the injected panic happened, and otherwise checks the result.
pub(super) fn expect<T: PartialEq + std::fmt::Debug>(
    op: &Op,
    expected: T,
    call: impl FnOnce() -> T,
) -> bool {
    with_fuse(op.fuse, call).map(|found| assert_eq!(found, expected)).is_none()
}

impl Run {
    pub(super) fn release(&mut self, op: &Op) -> bool {
        let Run { world, model, .. } = self;
        let group = op.group();
        match op.verb {
            Verb::Release if op.bit(0) => {
                let count = model.take_away(|_, record| record.is_in(group)).len();
                expect(op, count, || world.release_unloaded([group]))
            }
            Verb::Release => {
                let eids = model.away.keys().skip((op.from * model.away.len() as f64) as usize);
                for eid in eids.step_by(op.stride).take(op.reach % 50).copied().collect::<Vec<_>>()
                {
                    model.take_away(|&other, _| other == eid);
                    if expect(op, Ok(()), || world.despawn_unloaded(eid)) {
                        return true;
                    }
                    assert_eq!(world.despawn_unloaded(eid), Err(Error::NotUnloaded(eid)));
                }
                false
            }
            _ => false,
        }
    }

    /// Replaces the world with itself, by way of a snapshot or a slot, or with an older slot. `LoadInto`
    /// keeps its set-up. Says whether the injected panic happened.
    pub(super) fn save_and_load(&mut self, op: &Op) -> bool {
        let [mut first, mut second] = [Vec::new(), Vec::new()];
        let saved = self.world.save(&mut first, &self.registry);
        assert_eq!(matches!(saved, Err(SaveError::InArchive)), !self.model.archived.is_empty());
        let slot = self.load_slot(op);
        let Run { world, model, marks, registry, followers, .. } = self;
        let (loaded, then) = slot.unwrap_or_else(|| {
            let loaded = World::load(&first[..], registry).unwrap();
            loaded.save(&mut second, registry).unwrap();
            assert!(first == second);
            (loaded, model.clone())
        });
        if op.verb == Verb::LoadInto {
            model.restore(&then);
            return with_fuse(op.fuse, || world.restore_from(loaded, registry)).is_none();
        }
        (*world, *model) = (loaded, then);
        marks.drain(..).for_each(|mark| mark.assert_foreign(world, registry));
        let before = world.checksum(registry).unwrap();
        followers.iter_mut().for_each(|followers| followers.attach(world));
        assert_eq!(world.checksum(registry).unwrap(), before, "set-up is not game state");
        model.each(|record| record.is_due = true);
        false
    }

    /// Adopts some eids that are gone, as bundles or from another world.
    pub(super) fn adopt(&mut self, op: &Op) -> bool {
        let Run { world, model, .. } = self;
        let eids = (1 + (op.from * model.spawned as f64) as u64..=model.spawned).map(eid);
        let gone = eids.filter(|&eid| model.is_dead(eid) && !model.clusters.is_reserved(eid));
        let (mut records, mut batch) = (BTreeMap::new(), Vec::new());
        for eid in gone.take(op.reach).step_by(op.stride) {
            let record = Record { stamps: Stamps::adopted(), ..Record::default() };
            batch.push((eid, op.bundle(eid, records.entry(eid).or_insert(record))));
        }
        let too_new = eid(model.spawned + 1);
        assert_eq!(world.adopt_batch([(too_new, ())]), Err(Error::EidTooNew(too_new)));
        for &used in model.live.keys().take(1).chain(model.away.keys().next_back()) {
            let batch = records.keys().chain([&used]).map(|&eid| (eid, ()));
            assert_eq!(world.adopt_batch(batch), Err(Error::EidInUse(used)));
        }
        batch.reverse();
        if op.bit(5) {
            model.arrive(records);
            return expect(op, Ok(()), || world.adopt_batch(batch));
        }
        let mut source = World::with_first_eid(too_new);
        source.adopt_batch(batch).unwrap();
        for (&eid, record) in records.iter_mut().step_by(2) {
            source.add_to_group(eid, op.group()).unwrap();
            record.groups = 1 << op.group();
        }
        let count = records.len();
        model.arrive(records);
        let has_panicked = expect(op, Ok(count), || world.adopt(&mut source));
        assert!(source.is_empty());
        has_panicked
    }
}
