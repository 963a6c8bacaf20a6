//! Files, the archive with its slots, and adoption, on the world and on the model.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ecs_query::{Archive, ArchiveError, Eid, Error, Registry, SaveError, Status, World};
use tempfile::TempDir;

use super::followers::{CELLS, cell_of};
use super::ops::{Op, Verb};
use super::rollback::Stamps;
use super::{GROUPS, Model, Record, Run, reach};
use crate::probe::{eid, with_fuse};

/// Unloaded groups.
#[derive(Clone)]
pub(super) struct File {
    bytes: Vec<u8>,
    records: BTreeMap<Eid, Record>,
    /// Those of them that the world still waits for.
    awaited: BTreeSet<Eid>,
}

/// An archive, and what each of its slots is to hold.
pub(super) struct Shelter {
    archive: Archive,
    slots: BTreeMap<String, Model>,
    /// Whether values may be waiting for a reload that has not come.
    has_prefetched: bool,
    _folder: TempDir,
}

impl Shelter {
    fn open<'a>(own: &'a mut Option<Shelter>, registry: &Arc<Registry>) -> &'a mut Shelter {
        own.get_or_insert_with(|| {
            let folder = tempfile::tempdir().unwrap();
            let archive = Archive::open(folder.path().join("game"), registry.clone()).unwrap();
            Shelter { archive, slots: BTreeMap::new(), has_prefetched: false, _folder: folder }
        })
    }

    /// Waits for its thread, and says whether that then holds no values.
    pub(super) fn settle(&mut self) -> bool {
        assert!(self.archive.slots().unwrap().iter().map(|slot| &slot.name).eq(self.slots.keys()));
        self.archive.poll().unwrap();
        !self.has_prefetched
    }
}

impl Model {
    /// Takes unloaded entities out, wherever they are.
    fn take_away(&mut self, choose: impl Fn(&Eid, &Record) -> bool) -> BTreeMap<Eid, Record> {
        let taken: BTreeMap<_, _> = self.away.extract_if(.., |eid, r| choose(eid, r)).collect();
        self.archived.retain(|eid, _| !taken.contains_key(eid));
        self.files.iter_mut().for_each(|file| file.awaited.retain(|eid| !taken.contains_key(eid)));
        taken
    }

    fn arrive(&mut self, records: BTreeMap<Eid, Record>) {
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

/// One group, two that overlap, or one that follows a value.
fn chosen(op: &Op, is_followed: bool) -> (Vec<u32>, impl Fn(&Record) -> bool) {
    let groups = match op.bits >> 4 & 3 {
        1 => vec![op.group(), (op.group() + 1) % GROUPS, op.group()],
        2 if is_followed => vec![CELLS.start + op.group() % 3],
        _ => vec![op.group()],
    };
    let has = |r: &Record, id| if id < GROUPS { r.is_in(id) } else { r.cell == Some(id) };
    (groups.clone(), move |record: &Record| groups.iter().any(|&id| has(record, id)))
}

/// Says whether the injected panic happened, and otherwise checks the result.
fn expect<T: PartialEq + std::fmt::Debug>(op: &Op, expected: T, call: impl FnOnce() -> T) -> bool {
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
                    (record.groups, record.stamps) = (0, Stamps::born(false));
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

    pub(super) fn use_archive(&mut self, op: &Op) -> bool {
        let Run { world, model, registry, shelter, followers, .. } = self;
        if cfg!(miri) || !matches!(op.verb, Verb::Archive | Verb::Unarchive | Verb::Slot) {
            return false;
        }
        let Shelter { archive, slots, has_prefetched, .. } = Shelter::open(shelter, registry);
        let ((groups, is_chosen), name) = (chosen(op, followers.is_some()), op.group().to_string());
        match op.verb {
            Verb::Archive => {
                let leaving: Vec<_> = model.live.extract_if(.., |_, r| is_chosen(r)).collect();
                model.archived.extend(leaving.iter().map(|entry| (entry.0, op.bit(0))));
                let count = leaving.len();
                model.away.extend(leaving);
                expect(op, count, || match op.bit(0) {
                    true => archive.evict(world, groups).unwrap(),
                    false => archive.unload(world, groups).unwrap(),
                })
            }
            Verb::Unarchive if op.bits % 8 == 7 => {
                *has_prefetched = true;
                archive.prefetch(world, groups).map(|_| false).unwrap()
            }
            Verb::Unarchive => {
                let archived = model.archived.clone();
                let back = model.take_away(|eid, r| archived.contains_key(eid) && is_chosen(r));
                let is_evicted = |eid: &Eid| archived[eid] && back.contains_key(eid);
                if back.keys().any(is_evicted) && model.live.keys().next_back() > back.keys().next()
                {
                    reach("evicted entity back below newer ones");
                }
                if model
                    .live
                    .values()
                    .any(|r| r.owner.is_some_and(|eid| back.contains_key(&eid) && is_evicted(&eid)))
                {
                    reach("evicted target back");
                }
                let count = back.len();
                model.arrive(back);
                expect(op, count, || archive.reload(world, groups).unwrap())
            }
            _ if op.bits.is_multiple_of(4) => {
                match slots.remove(&name) {
                    Some(_) => archive.delete(&name).unwrap(),
                    None => assert!(matches!(archive.delete(&name), Err(ArchiveError::NoSlot(_)))),
                }
                false
            }
            _ if model.away.len() > model.archived.len() => {
                assert!(matches!(archive.save(world, &name), Err(ArchiveError::InFiles)));
                false
            }
            _ => {
                let saved = with_fuse(op.fuse, || archive.save(world, &name).unwrap());
                saved.map(|()| slots.insert(name, model.clone())).is_none()
            }
        }
    }

    /// Replaces the world with itself, by way of a snapshot or a slot, or with an older slot.
    pub(super) fn save_and_load(&mut self, op: &Op) {
        let Run { world, model, marks, registry, shelter, followers, .. } = self;
        let [mut first, mut second] = [Vec::new(), Vec::new()];
        let saved = world.save(&mut first, registry);
        assert_eq!(matches!(saved, Err(SaveError::InArchive)), !model.archived.is_empty());
        let older = shelter.as_ref().and_then(|own| own.slots.keys().nth(op.reach % 3).cloned());
        if older.is_none() && saved.is_err() && model.away.len() > model.archived.len() {
            return;
        } else if older.is_some() || saved.is_err() {
            let Shelter { archive, slots, .. } = Shelter::open(shelter, registry);
            let name = older.unwrap_or_else(|| {
                archive.save(world, "now").unwrap();
                slots.insert("now".into(), model.clone());
                "now".into()
            });
            if slots[&name].archived.keys().any(|eid| !model.archived.contains_key(eid)) {
                reach("slot whose cell has been reloaded since");
            }
            (*world, *model) = (archive.load(&name).unwrap(), slots[&name].clone());
        } else {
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
        let gone = eids.filter(|&eid| model.status(eid) == Status::Gone);
        let (mut records, mut batch) = (BTreeMap::new(), Vec::new());
        for eid in gone.take(op.reach).step_by(op.stride) {
            let record = Record { stamps: Stamps::born(false), ..Record::default() };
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
