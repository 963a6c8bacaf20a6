//! The worker: the jobs that run on the archive's thread, or at once if there is none.
//!
//! An unloaded chunk is always in one of three states: *unstored*, as values that could not be
//! encoded; *unwritten*, as bytes that wait for the disk; or in the database.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use super::carrier::SharedCarrier;
use super::error::guarded;
use super::failures::Failures;
use super::fetches::{Fetched, NotFetched};
use super::shapes::Recorded;
use super::sql::{Blob, Database, MOST_BLOB_BYTES, Writes};
use super::{ArchiveError, Slot};
use crate::error::SaveError;
use crate::groups::NewChunks;
use crate::registry::Registry;
use crate::save::{
    Contents, Encoded, Saver, USUAL_FORMAT, Writer, for_each_heading, read, resolve,
};
use crate::sets::{
    CHUNKS_PER_SHEET, ChunkGroups, ChunkId, ChunkPart, ChunkRefs, EidRuns, Sheet, cold_sort_by_key,
};
use crate::types::{Key, KeyMap};
use crate::world::World;

/// Chunks wait in memory until they take this many bytes, or a save or a flush comes. Only a slot
/// needs them on the disk, and each write waits for the disk three times.
const WRITTEN_AT: usize = 4 << 20;
/// The memory of a waiting chunk besides its bytes.
const CHUNK_BYTES: usize = 2 * size_of::<(ChunkId, Blob)>();
/// The initial size of the buffer in which chunks are encoded. glibc may serve a small request with
/// memory that the caller's thread has allocated. That memory stays in its arena as it grows, and
/// the two threads then fight for one lock.
const FIRST_BUFFER: usize = 8 << 10;

struct Unstored {
    carrier: SharedCarrier,
    group: u32,
    reason: String,
    /// The memberships that followed a skipped type.
    dropped: Vec<(u32, Eid)>,
}

impl Unstored {
    fn error(&self) -> ArchiveError {
        ArchiveError::NotStored { group: self.group, reason: self.reason.clone() }
    }
}

pub(super) struct Worker {
    database: Database,
    registry: Arc<Registry>,
    refs: Arc<ChunkRefs>,
    failures: Failures,
    unstored: BTreeMap<ChunkId, Unstored>,
    unwritten: BTreeMap<ChunkId, Blob>,
    /// The bytes that have joined `unwritten` since the last attempt to write.
    fresh_bytes: usize,
    /// The free space that a flush leaves for the next save. Without it, each flush would move the
    /// slot that was just written into the space of the slot that it replaced.
    spare_bytes: usize,
    /// The memory of all of `unwritten`.
    held_bytes: Arc<AtomicUsize>,
    /// The numbers of the sheets that may have chunks which nothing needs.
    released: BTreeSet<u64>,
    /// The types that the worker has seen, each with whether the database has its shape.
    types: KeyMap<bool>,
    /// After the first write, a sheet number above which the file has no sheet and no chunk.
    written_to: Option<u64>,
}

impl Worker {
    pub(super) fn new(database: Database, registry: Arc<Registry>, refs: Arc<ChunkRefs>) -> Worker {
        let (failures, unstored, unwritten, fresh_bytes, held_bytes, released, types, written_to) =
            Default::default();
        Worker {
            database,
            registry,
            refs,
            failures,
            unstored,
            unwritten,
            fresh_bytes,
            spare_bytes: 0,
            held_bytes,
            released,
            types,
            written_to,
        }
    }

    pub(super) fn failures(&self) -> Failures {
        self.failures.clone()
    }

    pub(super) fn held_bytes(&self) -> Arc<AtomicUsize> {
        self.held_bytes.clone()
    }

    /// Runs a job. A panic in it is a failure, and the thread goes on.
    pub(super) fn run(&mut self, job: impl FnOnce(&mut Worker)) {
        let outcome = guarded(|_| {
            job(self);
            Ok(())
        });
        self.report(outcome);
    }

    /// Refuses a registry that disagrees with the file. If it `upgrades`, it then upgrades a file
    /// of release 0.1. Otherwise that waits for the first write.
    pub(super) fn begin(&mut self, upgrades: bool) -> Result<(), ArchiveError> {
        self.check_shapes_of(&self.registry.clone())?;
        if upgrades { self.database.upgrade() } else { Ok(()) }
    }

    fn check_shapes_of(&mut self, registry: &Registry) -> Result<(), ArchiveError> {
        self.database.prepare_to_read()?;
        self.database.shapes()?.iter().try_for_each(|recorded| registry.check_record(recorded))
    }

    /// What the old registry has encoded is written first, with its shapes. Values that it could
    /// not encode must not be left to a registry that may not know them.
    pub(super) fn set_registry(&mut self, registry: Arc<Registry>) -> Result<(), ArchiveError> {
        self.forget_unneeded();
        if let Some(unstored) = self.unstored.values().next() {
            return Err(unstored.error());
        }
        if !self.unwritten.is_empty() {
            self.write(|_| Ok(Vec::new()))?;
        }
        self.check_shapes_of(&registry)?;
        self.types.clear();
        self.registry = registry;
        Ok(())
    }

    /// Has the next write record the shapes of these types.
    pub(super) fn note_types(&mut self, types: impl IntoIterator<Item = Key>) {
        types.into_iter().for_each(|key| _ = self.types.entry(key).or_default());
    }

    fn report(&self, outcome: Result<(), ArchiveError>) {
        outcome.unwrap_or_else(|failure| self.failures.add(failure));
    }
}

/// # Chunks
impl Worker {
    /// Encodes new chunks. Those that fail stay in memory as values.
    pub(super) fn store(&mut self, NewChunks { chunks, groups, values, mut dropped }: NewChunks) {
        cold_sort_by_key(&mut dropped, |&(group, eid)| (eid, group));
        self.forget_unneeded();
        let mut carrier = World::carrier_of(&ChunkPart::unite(&chunks));
        carrier.stores = values;
        self.note_types(carrier.types_held());
        let (mut indexes, mut stored, mut failed) = (Bits::new(), Bits::new(), Vec::new());
        let mut bytes = Vec::with_capacity(FIRST_BUFFER);
        for (group, ChunkPart { chunk, eids }) in groups.into_iter().zip(chunks) {
            eids.select_live(carrier.column(), &mut indexes);
            let dropped = memberships_of(&eids, &dropped);
            match guarded(|panics| self.encode(&carrier, &indexes, &dropped, &mut bytes, panics)) {
                Ok(()) => {
                    let blob = Blob { first_eid: eids.runs()[0].start, bytes: bytes[..].into() };
                    // A rollback may have dropped the chunk meanwhile.
                    if self.refs.is_held(chunk) {
                        self.fresh_bytes += weight(&blob);
                        self.held_bytes.fetch_add(weight(&blob), Relaxed);
                        self.unwritten.insert(chunk, blob);
                    }
                    stored.unite(&indexes);
                }
                Err(error) => failed.push((chunk, group, error.to_string(), dropped)),
            }
            indexes.clear();
            if self.fresh_bytes > WRITTEN_AT {
                let outcome = self.write(|_| Ok(Vec::new()));
                self.report(outcome);
            }
        }
        if failed.is_empty() {
            return;
        }
        let mut panics = Panics::default();
        carrier.entities.despawn_all(&stored, &mut carrier.stores, &mut panics);
        let carrier = SharedCarrier::new(carrier);
        for (chunk, group, reason, dropped) in failed {
            let unstored = Unstored { carrier: carrier.clone(), group, reason, dropped };
            self.failures.add(unstored.error());
            self.unstored.insert(chunk, unstored);
        }
        panics.resume();
    }

    fn encode(
        &self,
        carrier: &World,
        at: &Bits,
        dropped: &[(u32, Eid)],
        bytes: &mut Vec<u8>,
        panics: &mut Panics,
    ) -> Result<(), ArchiveError> {
        bytes.clear();
        let saver = Saver::new(carrier, at, &self.registry)?;
        let version = if dropped.is_empty() { USUAL_FORMAT } else { Saver::DROPPED_FORMAT };
        let mut out = Writer::new(bytes, version, Contents::Unloaded)?;
        saver.entities(u64::MAX, &mut out)?;
        saver.components(false, &Encoded::default(), &mut out, panics)?;
        saver.dropped_memberships(dropped, &mut out)?;
        out.finish()?;
        if bytes.len() > MOST_BLOB_BYTES {
            let message = format!("its values take more than {MOST_BLOB_BYTES} bytes");
            return Err(SaveError::Io(std::io::Error::other(message)).into());
        }
        Ok(())
    }

    /// Decodes some entities into one world. A chunk that fails does not affect the others.
    pub(super) fn fetch(&mut self, chunk_parts: &[ChunkPart]) -> Fetched {
        let carrier = SharedCarrier::new(World::carrier_of(&ChunkPart::unite(chunk_parts)));
        let mut fetched =
            Fetched { carrier, not_fetched: BTreeMap::new(), dropped: Vec::new(), bytes: 0 };
        let mut is_checked = false;
        for chunk_part in chunk_parts {
            let outcome = guarded(|panics| {
                if !is_checked && !self.unwritten.contains_key(&chunk_part.chunk) {
                    self.database.prepare_to_read()?;
                    is_checked = true;
                }
                self.fetch_one(chunk_part, &mut fetched, panics)
            });
            let other = outcome.unwrap_or_else(|error| Some(NotFetched::Failed(error)));
            fetched.not_fetched.extend(other.map(|other| (chunk_part.chunk, other)));
        }
        fetched.bytes += size_of::<World>() + fetched.carrier.lock().memory().total();
        fetched
    }

    /// Moves the values of one chunk part into the carrier of `to`, or else says where they are.
    fn fetch_one(
        &self,
        ChunkPart { chunk, eids }: &ChunkPart,
        to: &mut Fetched,
        panics: &mut Panics,
    ) -> Result<Option<NotFetched>, ArchiveError> {
        // The chunk's other entities may since have come back, and joined those groups by hand.
        let is_wanted = |&(_, eid): &(u32, Eid)| eids.contains(eid);
        let mut whole = if let Some(Unstored { carrier, dropped, .. }) = self.unstored.get(chunk) {
            to.dropped.extend(dropped.iter().copied().filter(is_wanted));
            // A clone leaves the values for a world that is restored to a time before this reload.
            let copy = carrier.lock().clone_saved(&self.registry, |_| false, panics)?;
            match copy.filter(|copy| copy.first_not_live(eids).is_none()) {
                Some(copy) => copy,
                None => return Ok(Some(NotFetched::Unstored(carrier.clone()))),
            }
        } else {
            let mut decode = |mut bytes: &[u8]| {
                // What values own is not known, and is seldom less than their bytes.
                to.bytes += bytes.len();
                read(&mut bytes, Contents::Unloaded, &self.registry)
            };
            let decoded = match self.unwritten.get(chunk) {
                Some(blob) => decode(&blob.bytes),
                None => decode(&self.database.chunk(*chunk)?),
            };
            let parsed = decoded.map_err(|error| self.database.blame(error))?;
            to.dropped.extend(parsed.dropped.into_iter().filter(is_wanted));
            parsed.world
        };
        if whole.first_not_live(eids).is_some() {
            return Err(self.database.damaged("a chunk lacks an entity that a slot has in it"));
        }
        to.carrier.lock().take_values(&mut whole, eids);
        Ok(None)
    }
}

/// # Writing
impl Worker {
    /// Writes the chunks that wait and whatever `change` does, and deletes what nothing needs, all
    /// or nothing.
    fn write(
        &mut self,
        change: impl Fn(&Writes<'_>) -> Result<Vec<u64>, ArchiveError>,
    ) -> Result<(), ArchiveError> {
        self.forget_unneeded();
        self.fresh_bytes = 0;
        self.database.write(|writes| {
            if self.written_to.is_none() {
                // The last program to use the file may have been killed.
                self.released.extend(writes.sheet_numbers()?);
            }
            let new =
                self.types.iter().filter(|(_, is_recorded)| !**is_recorded).map(|(&key, _)| key);
            new.filter_map(|key| self.registry.record_of(key))
                .try_for_each(|recorded| writes.insert_shape(&recorded))?;
            self.unwritten
                .iter()
                .try_for_each(|(&chunk, blob)| writes.insert_chunk(chunk, blob))?;
            self.released.extend(change(writes)?);
            self.released
                .iter()
                .try_for_each(|&number| writes.delete_chunks(number, self.refs.held(number)))
        })?;
        self.held_bytes.fetch_sub(self.unwritten.values().map(weight).sum(), Relaxed);
        (self.unwritten, self.released) = Default::default();
        self.types.values_mut().for_each(|is_recorded| *is_recorded = true);
        self.written_to = Some(self.refs.newest_number());
        Ok(())
    }

    fn forget_unneeded(&mut self) {
        // A sheet that is dropped after this is seen by the next call.
        for number in self.refs.take_released() {
            let (first, held) = (number * CHUNKS_PER_SHEET, self.refs.held(number));
            let chunks = ChunkId(first)..ChunkId(first + CHUNKS_PER_SHEET);
            let unneeded = self.unwritten.extract_if(chunks, |chunk, _| held & chunk.bit() == 0);
            let bytes = unneeded.map(|(_, blob)| weight(&blob)).sum();
            self.fresh_bytes = self.fresh_bytes.saturating_sub(bytes);
            self.held_bytes.fetch_sub(bytes, Relaxed);
            // The first write looks at every sheet.
            self.released
                .extend(self.written_to.is_some_and(|last| number <= last).then_some(number));
        }
        let unneeded: Vec<_> =
            self.unstored.extract_if(.., |&chunk, _| !self.refs.is_held(chunk)).collect();
        unneeded.into_iter().for_each(|chunk| self.run(|_| drop(chunk)));
    }

    /// An archive that has only been read is left alone.
    pub(super) fn flush(&mut self) -> Result<(), ArchiveError> {
        self.forget_unneeded();
        self.database.upgrade()?;
        if self.written_to.is_some() || !self.unwritten.is_empty() {
            self.write(|_| Ok(Vec::new()))?;
            self.database.shrink(self.spare_bytes)?;
        }
        self.unstored.values().next().map_or(Ok(()), |unstored| Err(unstored.error()))
    }

    /// No world can reload anything from now on, so only the slots' chunks stay.
    pub(super) fn close(&mut self) {
        if self.written_to.is_some() {
            // With no references, and as if for the first time, a write looks at every chunk.
            (self.refs, self.written_to) = (Arc::new(ChunkRefs::new(0, 0)), None);
            self.unwritten.clear();
            // A failure loses nothing, and leaves that to the next program that writes.
            drop(self.write(|_| Ok(Vec::new())).and_then(|()| self.database.shrink(0)));
        }
        self.unstored.clear();
    }
}

/// # Slots
impl Worker {
    /// Stores a slot, once `encode` has given its snapshot. Without a time, it asks the database.
    pub(super) fn save(
        &mut self,
        (name, saved_at): (String, Option<SystemTime>),
        sheets: &[Arc<Sheet>],
        encode: impl FnOnce(&Registry, &mut Panics) -> Result<Vec<u8>, ArchiveError>,
    ) {
        let outcome = guarded(|panics| encode(&self.registry, panics)).and_then(|snapshot| {
            for (chunk, unstored) in &self.unstored {
                let at = sheets.binary_search_by_key(&chunk.sheet(), |sheet| sheet.number());
                if at.is_ok_and(|at| sheets[at].chunk_mask() & chunk.bit() != 0) {
                    return Err(unstored.error());
                }
            }
            self.spare_bytes = 0;
            self.write(|writes| writes.put_slot((&name, saved_at), &snapshot, sheets))?;
            self.spare_bytes = snapshot.len() + snapshot.len() / 8;
            Ok(())
        });
        match outcome {
            Ok(()) => self.failures.mark_saved(&name),
            Err(cause) => {
                self.failures.add(ArchiveError::NotSaved { slot: name, source: cause.into() })
            }
        }
    }

    pub(super) fn slots(&mut self) -> Result<Vec<Slot>, ArchiveError> {
        self.failures.take_stale(None)?;
        self.database.prepare_to_read()?;
        self.database.slots()
    }

    pub(super) fn load(&mut self, name: &str) -> Result<World, ArchiveError> {
        self.failures.take_stale(Some(name))?;
        self.database.prepare_to_read()?;
        let (snapshot, sheets) = self.database.slot(name, &self.refs)?;
        let (chunks, types) =
            (ChunkGroups::new(self.refs.clone(), sheets), self.database.shapes()?);
        let world = World::load_slot(&snapshot, chunks, &types, &self.registry)
            .map_err(|error| self.database.blame(error))?;
        let is_read = |recorded: &Recorded| {
            resolve(&self.registry, (&recorded.name, recorded.version), None).is_ok()
        };
        if !self.database.lists_every_type() || !types.iter().all(is_read) {
            self.check_types(&world)?;
        }
        Ok(world)
    }

    /// Fails if a chunk of the world has a type or a version that the registry cannot read. One
    /// that is damaged is left for its reload to report, so that the rest can be loaded.
    fn check_types(&self, world: &World) -> Result<(), ArchiveError> {
        let mut last = None;
        let sheets = world.groups.chunk_groups().into_iter().flat_map(ChunkGroups::sheets);
        for run in sheets.flat_map(|sheet| sheet.members()) {
            if last.replace(run.chunk) != Some(run.chunk)
                && let Ok(bytes) = self.database.chunk(run.chunk)
                && let Err(error) = for_each_heading(&bytes, |heading| {
                    resolve(&self.registry, (heading.name, heading.version), None).map(drop)
                })
                && !error.is_malformed()
            {
                return Err(ArchiveError::from(error).in_group(run.group));
            }
        }
        Ok(())
    }

    /// Deletes a slot. It writes none of the waiting chunks, since the disk may have no room for
    /// them until the slot is gone.
    pub(super) fn delete(&mut self, name: &str) -> Result<(), ArchiveError> {
        self.forget_unneeded();
        let (unwritten, fresh_bytes) = (std::mem::take(&mut self.unwritten), self.fresh_bytes);
        let outcome = self.write(|writes| writes.delete_slot(name));
        (self.unwritten, self.fresh_bytes) = (unwritten, fresh_bytes);
        self.spare_bytes = 0;
        outcome
    }

    pub(super) fn bytes(&mut self) -> Result<Vec<u8>, ArchiveError> {
        self.failures.take_stale(None)?;
        let mut bytes = Vec::new();
        self.database.copy_to(&mut bytes).map(|()| bytes)
    }

    #[cfg(not(target_family = "wasm"))]
    pub(super) fn back_up(&mut self, path: &std::path::Path) {
        let name = |cause| ArchiveError::NotBackedUp { path: path.into(), source: Box::new(cause) };
        let outcome = self.database.back_up(path).map_err(name);
        self.report(outcome);
    }
}

/// The memberships of `eids` among `all`, which ascend by eid.
fn memberships_of(eids: &EidRuns, all: &[(u32, Eid)]) -> Vec<(u32, Eid)> {
    let position = |bound: u64| all.partition_point(|(_, eid)| eid.get() < bound);
    eids.runs()
        .iter()
        .flat_map(|run| &all[position(run.start)..position(run.end)])
        .copied()
        .collect()
}

fn weight(blob: &Blob) -> usize {
    CHUNK_BYTES + blob.bytes.len()
}
