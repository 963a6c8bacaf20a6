//! The archive with its slots, on the world and on the model.

use std::collections::BTreeMap;
use std::sync::Arc;

use ecs_query::{Archive, ArchiveError, Eid, Registry, World};

use super::followers::{self, CELLS};
use super::ops::{Op, Verb};
use super::unloading::expect;
use super::{GROUPS, Model, Record, Run, reach};
use crate::probe::with_fuse;

/// An archive, and what each of its slots is to hold.
pub(super) struct Shelter {
    archive: Archive,
    slots: BTreeMap<String, Model>,
    /// Whether values may be waiting for a reload that has not come.
    has_prefetched: bool,
    /// The folder of its file.
    _folder: Option<Box<dyn std::any::Any>>,
}

/// Where an archive is.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(target_family = "wasm", expect(dead_code, reason = "it has no threads or files"))]
pub(super) enum Kind {
    /// In memory, without a thread. A panic that is injected into it would be a failure to store.
    Plain,
    Threaded,
    File,
}

impl Shelter {
    pub(super) fn new(kind: Kind, registry: &Arc<Registry>) -> Shelter {
        let (mut archive, _folder) = match kind {
            #[cfg(not(target_family = "wasm"))]
            Kind::File => {
                let folder = tempfile::tempdir().unwrap();
                let archive = Archive::open(folder.path().join("game"), registry.clone());
                (archive.unwrap(), Some(Box::new(folder) as _))
            }
            _ => (Archive::in_memory(registry.clone()).unwrap(), None),
        };
        archive.use_thread(kind != Kind::Plain).unwrap();
        Shelter { archive, slots: BTreeMap::new(), has_prefetched: false, _folder }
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

impl Run {
    pub(super) fn use_archive(&mut self, op: &Op) -> bool {
        let Run { world, model, shelter, followers, .. } = self;
        if cfg!(miri) || !matches!(op.verb, Verb::Archive | Verb::Unarchive | Verb::Slot) {
            return false;
        }
        let Shelter { archive, slots, has_prefetched, .. } = shelter;
        let ((groups, is_chosen), name) = (chosen(op, followers.is_some()), op.group().to_string());
        match op.verb {
            Verb::Archive => {
                model.each(Record::regroup);
                // A reload would take these for a sign that the function has changed.
                if followers.is_some() && model.live.values().any(Record::is_misplaced) {
                    followers::place_anew(world, model);
                }
                let leaving: Vec<_> = model.live.extract_if(.., |_, r| is_chosen(r)).collect();
                model.archived.extend(leaving.iter().map(|entry| (entry.0, op.bit(0))));
                let count = leaving.len();
                model.away.extend(leaving);
                model.clusters.close_in(&groups);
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
            _ => {
                let saved = with_fuse(op.fuse, || archive.save(world, &name).unwrap());
                if op.bit(7) {
                    let bytes = archive.to_bytes().unwrap();
                    let mut copy = Archive::from_bytes(&bytes, archive.registry().clone()).unwrap();
                    assert_eq!(copy.slots().unwrap(), archive.slots().unwrap());
                }
                saved.map(|()| slots.insert(name, model.clone())).is_none()
            }
        }
    }

    /// An older slot, or the world itself if only a slot can hold it.
    pub(super) fn load_slot(&mut self, op: &Op) -> Option<(World, Model)> {
        let Run { world, model, shelter: Shelter { archive, slots, .. }, .. } = self;
        let name = match slots.keys().nth(op.reach % 3) {
            Some(older) => older.clone(),
            None if model.archived.is_empty() => return None,
            None => {
                archive.save(world, "now").unwrap();
                slots.insert("now".into(), model.clone());
                "now".into()
            }
        };
        if slots[&name].archived.keys().any(|eid| !model.archived.contains_key(eid)) {
            reach("slot whose cell has been reloaded since");
        }
        Some((archive.load(&name).unwrap(), slots[&name].clone()))
    }

    /// Waits for the archive's thread, and says whether that then holds no values.
    pub(super) fn settle_archive(&mut self) -> bool {
        let Shelter { archive, slots, has_prefetched, .. } = &mut self.shelter;
        assert!(archive.slots().unwrap().iter().map(|slot| &slot.name).eq(slots.keys()));
        archive.poll().unwrap();
        !*has_prefetched
    }
}
