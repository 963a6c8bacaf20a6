//! Which entities are live, unloaded and dead. No other file changes that, and each change here
//! takes the stores along.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ecs_core::raw::{Bits, PAGE, Panics, Space, Step, publish};
use ecs_core::{Index, Pool};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

use super::steps::Steps;
use crate::Error;
use crate::store::{Indexes, Stores};

/// The bytes that one update may move to free idle memory. More would free it in fewer frames, and
/// make each of those longer.
const TRIMMED_BYTES: usize = 256 << 10;

/// What a world knows a file of unloaded groups by: its last checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileId(pub(crate) u32);

pub(crate) struct Entities {
    column: Column,
    /// The file of each unloaded index, and of no other.
    files: Pool<FileId>,
    /// How many indexes each of those files has.
    awaited: BTreeMap<FileId, u32>,
    /// Differs between all worlds, and changes when one is cleared or restored. Versions can be
    /// compared only within one epoch.
    epoch: u64,
    steps: Steps,
}

fn new_epoch() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// Hands a step of the column to all else that is keyed by index. Returns how many pools of
/// components had values there.
fn follow(step: Step, files: &mut Pool<FileId>, steps: &mut Steps, stores: &mut Stores) -> usize {
    steps.record(&step);
    let pools = stores.rearrange(&step);
    files.rearrange(&publish(step));
    pools
}

#[inline(never)]
fn erase_one(index: u32, stores: &mut Stores) {
    let mut panics = Panics::default();
    stores.erase_dead(Indexes::One(index), &mut panics);
    panics.resume();
}

impl Entities {
    #[inline]
    pub(crate) fn new(first: Eid) -> Entities {
        let (files, awaited, steps) = Default::default();
        Entities { column: Column::new(first), files, awaited, epoch: new_epoch(), steps }
    }

    #[inline]
    pub(crate) fn column(&self) -> &Column {
        &self.column
    }

    #[inline]
    pub(crate) fn space(&self) -> &Space {
        self.column.space()
    }

    #[inline]
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch
    }

    #[inline]
    pub(crate) fn steps(&self) -> &Steps {
        &self.steps
    }

    /// The file that `index` went to, if it is unloaded.
    #[inline]
    pub(crate) fn file_of(&self, index: u32) -> Option<FileId> {
        self.files.get(Index::new(index)?).copied()
    }

    /// Whether an unloaded entity is in this file.
    pub(crate) fn awaits(&self, file: FileId) -> bool {
        self.awaited.contains_key(&file)
    }

    /// Sees to it that `count` entities fit above the top.
    pub(crate) fn make_room(&mut self, count: usize, stores: &mut Stores) -> Result<(), Error> {
        self.column.check_room(count).map_err(Error::no_room)?;
        if (self.space().room() as usize) < count {
            self.compact(stores);
        }
        Ok(())
    }

    /// How many entities can be spawned at the top of one page: at least one.
    #[inline]
    pub(crate) fn ready(&mut self, stores: &mut Stores) -> Result<u32, Error> {
        if self.column.ready() == 0 {
            self.prepare(stores)?;
        }
        Ok(self.column.ready())
    }

    #[inline(never)]
    fn prepare(&mut self, stores: &mut Stores) -> Result<(), Error> {
        self.make_room(1, stores)?;
        self.column.prepare(PAGE);
        Ok(())
    }

    /// Spawns an entity that is ready, and returns its eid and index.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub(crate) fn spawn(&mut self) -> (Eid, u32) {
        self.column.push()
    }

    /// Spawns so many of the entities that are ready.
    pub(crate) fn spawn_many(&mut self, count: u32) {
        self.column.extend(count);
    }

    /// Spawns `count` entities from the eid `first`, which is not below the next. They must fit.
    pub(crate) fn spawn_from(&mut self, first: Eid, count: u32) {
        self.column.push_run(first, count);
    }

    /// Makes `eid`, which is not below the next one, the next one.
    pub(crate) fn skip_to(&mut self, eid: Eid) {
        self.column.skip_to(eid);
    }

    /// Takes back the entities from `first` on, whose eids nobody has seen.
    #[cold]
    pub(crate) fn unspawn(&mut self, first: Eid, stores: &mut Stores, panics: &mut Panics) {
        for eid in self.column.since(first) {
            if let Some(index) = self.column.index_of(eid) {
                panics.run(|| self.despawn(index, stores));
            }
        }
        self.compact(stores);
        self.column.rewind(first);
    }

    /// Makes a live index dead.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub(crate) fn despawn(&mut self, index: u32, stores: &mut Stores) {
        self.column.space_mut().kill(index);
        if stores.has_destructors() {
            erase_one(index, stores);
        }
    }

    /// Makes the live ones among `indexes` dead. None of them is unloaded.
    pub(crate) fn despawn_all(&mut self, indexes: &Bits, stores: &mut Stores, panics: &mut Panics) {
        self.column.space_mut().kill_all(indexes);
        stores.erase_dead(Indexes::Some(indexes), panics);
    }

    /// Moves the components of every live entity to the `targets` of `to`. They die here.
    pub(crate) fn hand_over(&mut self, stores: &mut Stores, to: &mut Stores, targets: &[u32]) {
        to.insert_moved(stores, self.space(), targets);
        let live = self.space().live().clone();
        self.column.space_mut().kill_all(&live);
    }

    /// Does the compaction that removals have paid for, and frees some idle memory.
    pub(crate) fn update(&mut self, stores: &mut Stores) {
        self.column.update_stores(stores.in_use(), |step| {
            follow(step, &mut self.files, &mut self.steps, stores)
        });
        let top = self.space().top();
        if self.space().is_oversized() {
            self.column.shrink_to_fit();
        }
        let spent = self.files.trim(top, TRIMMED_BYTES);
        stores.trim(top, TRIMMED_BYTES.saturating_sub(spent));
    }

    pub(crate) fn compact(&mut self, stores: &mut Stores) {
        self.column.compact(|step| _ = follow(step, &mut self.files, &mut self.steps, stores));
    }

    /// Removes every entity. Eids go on from where they were.
    pub(crate) fn clear(&mut self, stores: &mut Stores, panics: &mut Panics) {
        *self = Entities::new(self.column.next());
        stores.erase(Indexes::All, panics);
    }

    /// Follows the cloning of the stores of `source`'s world into those of this one.
    pub(crate) fn copy_from(&mut self, source: &Entities) {
        self.column.copy_from(&source.column);
        self.files.clone_from(&source.files);
        self.awaited.clone_from(&source.awaited);
        self.epoch = new_epoch();
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.column.shrink_to_fit();
        self.files.shrink_to_fit();
        self.steps.shrink_to_fit();
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let awaited = 2 * self.awaited.len() * size_of::<(FileId, u32)>();
        self.column.heap_bytes() + self.files.raw().heap_bytes() + awaited + self.steps.heap_bytes()
    }

    /// Panics unless the column is in order, and exactly the unloaded have a file. O(world).
    pub(crate) fn check(&self) {
        self.column.check();
        self.files.raw().check();
        assert!(self.files.iter().map(|entry| entry.0.get()).eq(self.space().unloaded().iter()));
        let mut counts = BTreeMap::new();
        self.files.iter().for_each(|(_, &file)| *counts.entry(file).or_default() += 1);
        assert_eq!(counts, self.awaited);
    }
}

#[cfg(feature = "serde")]
impl Entities {
    /// Makes live indexes unloaded, and drops all that they hold.
    pub(crate) fn unload(
        &mut self,
        indexes: &Bits,
        file: FileId,
        stores: &mut Stores,
        panics: &mut Panics,
    ) {
        stores.erase(Indexes::Some(indexes), panics);
        self.column.space_mut().unload(indexes);
        self.files.fill(indexes, file);
        if !indexes.is_empty() {
            *self.awaited.entry(file).or_default() += indexes.count();
        }
    }

    /// Makes runs of live indexes unloaded, in a world that is being read and holds nothing yet.
    pub(crate) fn load_unloaded(&mut self, runs: Vec<(std::ops::Range<u32>, FileId)>) {
        let mut all = Bits::new();
        for (run, file) in runs {
            *self.awaited.entry(file).or_default() += run.len() as u32;
            all.insert_range(run.clone());
            self.files.extend(run.filter_map(Index::new).map(|index| (index, file)));
        }
        self.column.space_mut().unload(&all);
    }

    /// Makes unloaded indexes of one file live again, without components.
    pub(crate) fn reload(&mut self, indexes: &Bits, file: FileId) {
        self.stop_awaiting(file, indexes.count());
        self.files.remove_all(indexes);
        self.column.space_mut().reload(indexes);
    }

    /// Makes unloaded indexes dead, and returns the files that have none left.
    pub(crate) fn release(&mut self, indexes: &Bits) -> Vec<FileId> {
        let mut files: Vec<FileId> =
            indexes.iter().filter_map(|index| self.file_of(index)).collect();
        files.chunk_by(FileId::eq).for_each(|same| self.stop_awaiting(same[0], same.len() as u32));
        files.dedup();
        files.retain(|&file| !self.awaits(file));
        self.files.remove_all(indexes);
        self.column.space_mut().reload(indexes);
        self.column.space_mut().kill_all(indexes);
        files
    }

    fn stop_awaiting(&mut self, file: FileId, count: u32) {
        if let Some(left) = self.awaited.get_mut(&file) {
            *left -= count;
            if *left == 0 {
                self.awaited.remove(&file);
            }
        }
    }
}
