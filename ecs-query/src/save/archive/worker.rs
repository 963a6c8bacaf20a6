//! What the archive's thread does.
//!
//! An unloaded cell is always in one of three places: *unstored*, as values that could not be
//! encoded; *unwritten*, as bytes that wait for the disk; or in the database.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ecs_core::raw::{Bits, Panics};

use super::error::{ArchiveError, guarded};
use super::fetches::{Apart, Fetched};
use super::parts::SharedPart;
use super::slots::Slot;
use super::sql::{Blob, Database, MOST_BLOB_BYTES, Writes};
use crate::component::{Key, KeyMap};
use crate::ledger::{CellId, Cells, Holds, Portion, Sheet};
use crate::save::frame::Contents;
use crate::save::read::read;
use crate::store::Stores;
use crate::{Registry, SaveError, World};

/// Unwritten bytes past which they are written although more jobs wait.
const WRITTEN_AT: usize = 4 << 20;
/// Failures that are kept for a user who does not ask. Later ones would say the same.
const MOST_FAILURES: usize = 1024;

/// The failures that are yet to be reported, from the oldest.
#[derive(Clone, Default)]
pub(super) struct Failures(Arc<Mutex<VecDeque<ArchiveError>>>);

impl Failures {
    fn list(&self) -> MutexGuard<'_, VecDeque<ArchiveError>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, failure: ArchiveError) {
        let mut list = self.list();
        let is_save = matches!(failure, ArchiveError::NotSaved { .. });
        // A full disk fails every write, and is one failure until somebody has heard of it.
        let is_repeat = || list.iter().any(|known| known.to_string() == failure.to_string());
        if is_save || list.len() < MOST_FAILURES && !is_repeat() {
            list.push_back(failure);
        }
    }

    pub(super) fn take(&self) -> Option<ArchiveError> {
        self.list().pop_front()
    }
}

struct Unstored {
    part: SharedPart,
    group: u32,
    reason: String,
}

impl Unstored {
    fn error(&self) -> ArchiveError {
        ArchiveError::NotStored { group: self.group, reason: self.reason.clone() }
    }
}

pub(super) struct Worker {
    database: Database,
    registry: Arc<Registry>,
    holds: Arc<Holds>,
    failures: Failures,
    unstored: BTreeMap<CellId, Unstored>,
    unwritten: BTreeMap<CellId, Blob>,
    /// The bytes that have joined `unwritten` since the last attempt to write.
    fresh_bytes: usize,
    /// The numbers of the sheets that may have cells which nothing needs.
    released: BTreeSet<u64>,
    /// The types that it has met, each with whether the database has its shape.
    types: KeyMap<bool>,
    has_written: bool,
}

impl Worker {
    pub(super) fn new(database: Database, registry: Arc<Registry>, holds: Arc<Holds>) -> Worker {
        let (failures, unstored, unwritten, fresh_bytes, released, types, has_written) =
            Default::default();
        Worker {
            database,
            registry,
            holds,
            failures,
            unstored,
            unwritten,
            fresh_bytes,
            released,
            types,
            has_written,
        }
    }

    pub(super) fn failures(&self) -> Failures {
        self.failures.clone()
    }

    /// Runs a job. A panic in it is a failure, and the thread goes on.
    pub(super) fn run(&mut self, job: impl FnOnce(&mut Worker)) {
        let outcome = guarded(|_| {
            job(self);
            Ok(())
        });
        self.report(outcome);
    }

    pub(super) fn check_shapes(&mut self) -> Result<(), ArchiveError> {
        self.check_shapes_of(&self.registry)
    }

    fn check_shapes_of(&self, registry: &Registry) -> Result<(), ArchiveError> {
        self.database.shapes()?.iter().try_for_each(|recorded| registry.check_record(recorded))
    }

    /// What the old registry has encoded is written first, with its shapes. Values that it could not
    /// encode must not be left to one that may not know them.
    pub(super) fn set_registry(&mut self, registry: Arc<Registry>) -> Result<(), ArchiveError> {
        self.forget_unneeded();
        if let Some(unstored) = self.unstored.values().next() {
            return Err(unstored.error());
        }
        if !self.unwritten.is_empty() {
            self.write(false, |_| Ok(Vec::new()))?;
        }
        self.check_shapes_of(&registry)?;
        self.types.clear();
        self.registry = registry;
        Ok(())
    }

    /// Has the next write record the shapes of these types.
    pub(super) fn meet(&mut self, types: impl IntoIterator<Item = Key>) {
        types.into_iter().for_each(|key| _ = self.types.entry(key).or_default());
    }

    fn report(&self, outcome: Result<(), ArchiveError>) {
        outcome.unwrap_or_else(|failure| self.failures.add(failure));
    }
}

/// # Cells
impl Worker {
    /// Encodes a cell for each of `groups`. An entity's `values` are at its rank among them all.
    pub(super) fn store(&mut self, values: Stores, cells: Vec<Portion>, groups: Vec<u32>) {
        let mut part = World::part_of(&Portion::unite(&cells));
        part.stores = values;
        self.meet(part.types_held());
        let (mut indexes, mut stored, mut failed) = (Bits::new(), Bits::new(), Vec::new());
        for (group, Portion { cell, eids }) in groups.into_iter().zip(cells) {
            eids.select_live(part.column(), &mut indexes);
            match guarded(|panics| self.encode(&part, &indexes, panics)) {
                Ok(bytes) => {
                    self.fresh_bytes += bytes.len();
                    self.unwritten.insert(cell, Blob { first_eid: eids.runs()[0].start, bytes });
                    stored.unite(&indexes);
                }
                Err(error) => failed.push((cell, group, error.to_string())),
            }
            indexes.clear();
            if self.fresh_bytes > WRITTEN_AT {
                self.write_behind();
            }
        }
        if failed.is_empty() {
            return;
        }
        let mut panics = Panics::default();
        part.entities.despawn_all(&stored, &mut part.stores, &mut panics);
        let part = SharedPart::new(part);
        for (cell, group, reason) in failed {
            let unstored = Unstored { part: part.clone(), group, reason };
            self.failures.add(unstored.error());
            self.unstored.insert(cell, unstored);
        }
        panics.resume();
    }

    fn encode(
        &self,
        part: &World,
        at: &Bits,
        panics: &mut Panics,
    ) -> Result<Vec<u8>, ArchiveError> {
        let mut bytes = Vec::new();
        part.write_part(at, &mut bytes, &self.registry, panics)?;
        if bytes.len() > MOST_BLOB_BYTES {
            let message = format!("its values take more than {MOST_BLOB_BYTES} bytes");
            return Err(SaveError::Io(std::io::Error::other(message)).into());
        }
        Ok(bytes)
    }

    /// Decodes some entities into one world. A cell that fails does not spoil the others.
    pub(super) fn fetch(&mut self, portions: &[Portion]) -> Fetched {
        let (mut part, mut apart) = (World::part_of(&Portion::unite(portions)), BTreeMap::new());
        for portion in portions {
            let outcome = guarded(|panics| self.fetch_one(portion, &mut part, panics));
            let other = outcome.unwrap_or_else(|error| Some(Apart::Failed(error)));
            apart.extend(other.map(|other| (portion.cell, other)));
        }
        Fetched { part: SharedPart::new(part), apart }
    }

    /// Gives entities of `to` their values, or else says where those are.
    fn fetch_one(
        &self,
        Portion { cell, eids }: &Portion,
        to: &mut World,
        panics: &mut Panics,
    ) -> Result<Option<Apart>, ArchiveError> {
        let mut whole = if let Some(Unstored { part, .. }) = self.unstored.get(cell) {
            // A clone leaves the values for a world that is restored to a time before this reload.
            let copy = part.lock().clone_saved(&self.registry, panics)?;
            match copy.filter(|copy| copy.first_lacking(eids).is_none()) {
                Some(copy) => copy,
                None => return Ok(Some(Apart::Unstored(part.clone()))),
            }
        } else {
            let decode = |mut bytes: &[u8]| read(&mut bytes, Contents::Unloaded, &self.registry);
            let decoded = match self.unwritten.get(cell) {
                Some(blob) => decode(&blob.bytes),
                None => decode(&self.database.cell(*cell)?),
            };
            decoded.map_err(|error| self.database.blame(error))?.0
        };
        if whole.first_lacking(eids).is_some() {
            return Err(self.database.damaged("a cell lacks an entity that a slot has in it"));
        }
        let mut targets = Vec::new();
        for run in eids.runs() {
            to.column().for_each_index(run.start, run.end - run.start, |index| targets.push(index));
        }
        to.take_values(&mut whole, eids, &targets);
        Ok(None)
    }
}

/// # Writing
impl Worker {
    /// Writes the cells that wait and whatever `change` does, and deletes what nothing needs, all or
    /// nothing.
    fn write(
        &mut self,
        is_synced: bool,
        change: impl Fn(&Writes<'_>) -> Result<Vec<u64>, ArchiveError>,
    ) -> Result<(), ArchiveError> {
        let mut outcome = self.try_write(is_synced, &change);
        // The log may have taken the room itself. Emptying it also drops a commit whose sync has
        // failed, and makes a file that has been moved whole.
        for is_last in [false, true] {
            let is_io = matches!(outcome, Err(ArchiveError::Io { .. }));
            if is_io && self.database.checkpoint().is_ok() && !is_last {
                outcome = self.try_write(is_synced, &change);
            }
        }
        outcome.and_then(|()| self.database.check_place())
    }

    fn try_write(
        &mut self,
        is_synced: bool,
        change: impl Fn(&Writes<'_>) -> Result<Vec<u64>, ArchiveError>,
    ) -> Result<(), ArchiveError> {
        self.forget_unneeded();
        self.fresh_bytes = 0;
        let writes = self.database.begin(is_synced)?;
        if !self.has_written {
            // The last program to use the file may have been killed.
            self.released.extend(writes.sheet_numbers()?);
        }
        let new = self.types.iter().filter(|own| !own.1).map(|own| *own.0);
        new.filter_map(|key| self.registry.record_of(key))
            .try_for_each(|own| writes.insert_shape(&own))?;
        self.unwritten.iter().try_for_each(|(&cell, blob)| writes.insert_cell(cell, blob))?;
        self.released.extend(change(&writes)?);
        for &number in &self.released {
            writes.delete_cells(number, self.holds.held(number))?;
        }
        writes.commit()?;
        (self.unwritten, self.released) = Default::default();
        self.types.values_mut().for_each(|is_recorded| *is_recorded = true);
        self.has_written = true;
        Ok(())
    }

    fn forget_unneeded(&mut self) {
        // What goes after this is seen by the next call.
        self.released.extend(self.holds.take_released());
        self.unwritten.retain(|&cell, _| self.holds.is_held(cell));
        let unneeded: Vec<_> =
            self.unstored.extract_if(.., |&cell, _| !self.holds.is_held(cell)).collect();
        unneeded.into_iter().for_each(|cell| self.run(|_| drop(cell)));
    }

    /// Writes what is new, unless that failed last time and nothing has come since. An archive that
    /// has only been read is left alone.
    pub(super) fn write_behind(&mut self) {
        self.forget_unneeded();
        let is_tidying = self.has_written && self.unwritten.is_empty() && !self.released.is_empty();
        if self.fresh_bytes > 0 || is_tidying {
            let outcome = self.write(false, |_| Ok(Vec::new()));
            self.report(outcome);
        }
    }

    pub(super) fn flush(&mut self) -> Result<(), ArchiveError> {
        self.forget_unneeded();
        if self.has_written || !self.unwritten.is_empty() {
            self.write(true, |_| Ok(Vec::new()))?;
            self.database.shrink()?;
        }
        // The log may also be one that a crash has left.
        self.database.checkpoint()?;
        self.database.check_place()?;
        self.unstored.values().next().map_or(Ok(()), |unstored| Err(unstored.error()))
    }

    /// No world can reload anything from now on, so only the slots' cells stay.
    pub(super) fn close(&mut self) {
        if self.has_written {
            // With no holders, and as if for the first time, a write looks at every cell.
            (self.holds, self.has_written) = (Arc::new(Holds::new(0, 0)), false);
            // A failure leaves that to the next program that writes.
            drop(self.write(true, |_| Ok(Vec::new())).and_then(|()| self.database.shrink()));
        }
    }
}

/// # Slots
impl Worker {
    /// Stores a slot, once `encode` has given its snapshot.
    pub(super) fn save(
        &mut self,
        slot: Slot,
        sheets: &[Arc<Sheet>],
        encode: impl FnOnce(&Registry, &mut Panics) -> Result<Vec<u8>, ArchiveError>,
    ) {
        let outcome = guarded(|panics| encode(&self.registry, panics)).and_then(|snapshot| {
            for (cell, unstored) in &self.unstored {
                let at = sheets.binary_search_by_key(&cell.sheet(), |sheet| sheet.number());
                if at.is_ok_and(|at| sheets[at].cells() & cell.bit() != 0) {
                    return Err(unstored.error());
                }
            }
            self.write(true, |writes| writes.put_slot(&slot, &snapshot, sheets))
        });
        let name = |cause| ArchiveError::NotSaved { slot: slot.name, source: Box::new(cause) };
        self.report(outcome.map_err(name));
    }

    pub(super) fn slots(&mut self) -> Result<Vec<Slot>, ArchiveError> {
        self.database.slots()
    }

    pub(super) fn load(&mut self, name: &str) -> Result<World, ArchiveError> {
        let (snapshot, sheets) = self.database.slot(name, &self.holds)?;
        let cells = Cells::new(self.holds.clone(), sheets);
        World::load_slot(&snapshot, cells, &self.registry)
            .map_err(|error| self.database.blame(error))
    }

    /// It writes no cell that waits, since it may be what makes room for those.
    pub(super) fn delete(&mut self, name: &str) -> Result<(), ArchiveError> {
        let unwritten = std::mem::take(&mut self.unwritten);
        let outcome = self.write(true, |writes| writes.delete_slot(name));
        self.fresh_bytes = unwritten.values().map(|blob| blob.bytes.len()).sum();
        self.unwritten = unwritten;
        outcome
    }
}
