//! Files, snapshots and adoption, on the world and on the model.

use std::collections::{BTreeMap, BTreeSet};

use ecs_query::{Eid, Error, SaveError, Status, World};

use super::followers::cell_of;
use super::ops::{Op, Verb};
use super::rollback::Stamps;
use super::{Model, Record, Run, reach};
use crate::probe::{eid, with_fuse};

/// Unloaded groups.
#[derive(Clone)]
pub(super) struct File {
    bytes: Vec<u8>,
    records: BTreeMap<Eid, Record>,
    /// Those of them that the world still waits for.
    awaited: BTreeSet<Eid>,
}

impl Model {
    /// Takes unloaded entities out, wherever they are.
    pub(super) fn take_away(
        &mut self,
        choose: impl Fn(&Eid, &Record) -> bool,
    ) -> BTreeMap<Eid, Record> {
        let taken: BTreeMap<_, _> = self.away.extract_if(.., |eid, r| choose(eid, r)).collect();
        self.archived.retain(|eid, _| !taken.contains_key(eid));
        self.files.iter_mut().for_each(|file| file.awaited.retain(|eid| !taken.contains_key(eid)));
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
    pub(super) fn use_files(&mut self, op: &Op) -> bool {
        let Run { world, model, registry, .. } = self;
        let group = op.group();
        match op.verb {
            Verb::Unload => {
                let records: BTreeMap<_, _> =
                    model.live.extract_if(.., |_, r| r.is_in(group)).collect();
                model.clusters.close_in(&[group]);
                let mut bytes = Vec::new();
                let unload = || world.unload_groups([group], &mut bytes, registry).unwrap();
                let has_panicked = expect(op, records.len(), unload);
                model.away.extend(records.clone());
                // After an adoption, a file can have the very bytes of one whose entities are gone.
                model.files.retain(|file| file.bytes != bytes);
                model.files.push(File {
                    bytes,
                    awaited: records.keys().copied().collect(),
                    records,
                });
                has_panicked
            }
            Verb::Reload if !model.files.is_empty() => {
                let file = model.files.swap_remove(op.reach % model.files.len());
                let back = model.take_away(|eid, _| file.awaited.contains(eid));
                let count = Some(back.len()).filter(|&count| count > 0 || file.records.is_empty());
                model.arrive(back);
                let has_panicked =
                    expect(op, count, || world.reload(&file.bytes[..], registry).ok());
                assert!(
                    file.records.is_empty() || world.reload(&file.bytes[..], registry).is_err()
                );
                has_panicked
            }
            Verb::Rescue if !model.files.is_empty() => {
                let at = op.reach % model.files.len();
                let is_in_other_file = |eid: &Eid| {
                    let mut others = model.files.iter().enumerate().filter(|own| own.0 != at);
                    others.any(|(_, other)| other.awaited.contains(eid))
                };
                if model.files[at].records.keys().any(is_in_other_file) {
                    return false;
                }
                let File { bytes, mut records, awaited } = model.files.swap_remove(at);
                records.retain(|&eid, _| model.status(eid) == Status::Gone);
                for record in records.values_mut() {
                    (record.groups, record.stamps) = (0, Stamps::adopted());
                }
                if !records.is_empty() && !awaited.is_empty() {
                    reach("rescue of the gone beside the unloaded");
                }
                records.append(&mut model.take_away(|eid, _| awaited.contains(eid)));
                let eids = records.keys().copied().collect();
                model.arrive(records);
                expect(op, eids, || world.rescue(&bytes[..], registry).unwrap())
            }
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

    /// Replaces the world with itself, by way of a snapshot or a slot, or with an older slot.
    pub(super) fn save_and_load(&mut self, op: &Op) {
        let [mut first, mut second] = [Vec::new(), Vec::new()];
        let saved = self.world.save(&mut first, &self.registry);
        assert_eq!(matches!(saved, Err(SaveError::InArchive)), !self.model.archived.is_empty());
        let has_slot = self.load_slot(op);
        let Run { world, model, marks, registry, followers, .. } = self;
        if !has_slot {
            if saved.is_err() {
                return assert!(!model.archived.is_empty());
            }
            *world = World::load(&first[..], registry).unwrap();
            world.save(&mut second, registry).unwrap();
            assert!(first == second);
        }
        marks.drain(..).for_each(|mark| mark.assert_foreign(world, registry));
        followers.iter_mut().for_each(|followers| followers.attach(world));
        model.each(|record| record.cell = record.plain.and_then(cell_of));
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

/// What `shelter.rs` does, for a build that has no archive.
#[cfg(not(feature = "archive"))]
impl Run {
    pub(super) fn use_archive(&mut self, _: &Op) -> bool {
        false
    }

    fn load_slot(&mut self, _: &Op) -> bool {
        false
    }

    pub(super) fn settle_archive(&mut self) -> bool {
        true
    }
}
