//! The archive with its slots, on the world and on the model.

use std::collections::BTreeMap;
use std::sync::Arc;

use ecs_query::{Archive, ArchiveError, Eid, Registry};
use tempfile::TempDir;

use super::followers::CELLS;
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

    /// Replaces the world with an older slot, or with itself if only a slot can hold it. Says
    /// whether it did.
    pub(super) fn load_slot(&mut self, op: &Op) -> bool {
        let Run { world, model, shelter: Some(shelter), .. } = self else { return false };
        let Shelter { archive, slots, .. } = shelter;
        let name = match slots.keys().nth(op.reach % 3) {
            Some(older) => older.clone(),
            None if model.archived.is_empty() || model.away.len() > model.archived.len() => {
                return false;
            }
            None => {
                archive.save(world, "now").unwrap();
                slots.insert("now".into(), model.clone());
                "now".into()
            }
        };
        if slots[&name].archived.keys().any(|eid| !model.archived.contains_key(eid)) {
            reach("slot whose cell has been reloaded since");
        }
        (*world, *model) = (archive.load(&name).unwrap(), slots[&name].clone());
        true
    }

    /// Waits for the archive's thread, and says whether that then holds no values.
    pub(super) fn settle_archive(&mut self) -> bool {
        let Some(Shelter { archive, slots, has_prefetched, .. }) = &mut self.shelter else {
            return true;
        };
        assert!(archive.slots().unwrap().iter().map(|slot| &slot.name).eq(slots.keys()));
        archive.poll().unwrap();
        !*has_prefetched
    }
}
