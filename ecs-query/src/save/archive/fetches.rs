//! The entities that have been asked of the archive's thread, and wait to be reloaded.
//!
//! A cell never changes, so what was fetched of it is good for any world that waits for that.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::error::ArchiveError;
use super::parts::SharedPart;
use super::thread::{Answer, Backlog, Thread};
use crate::eid_runs::EidRuns;
use crate::ledger::{CellId, Cells, Portion};

/// Entities that are kept for reloads that may never come. Past this, the oldest idle fetches go.
const MOST_KEPT: u64 = 1 << 18;
/// A fetch that nobody has asked about for so long is idle. To drop one that is asked for in every
/// frame would only have it made again.
const IDLE_AFTER: Duration = Duration::from_secs(2);

/// What the archive's thread has made of one fetch.
pub(super) struct Fetched {
    pub(super) part: SharedPart,
    /// The cells whose values are not in `part`.
    pub(super) apart: BTreeMap<CellId, Apart>,
}

pub(super) enum Apart {
    /// These are the only values that there are, so they stay there until they are reloaded.
    Unstored(SharedPart),
    Failed(ArchiveError),
}

struct Fetch {
    answer: Answer<Fetched>,
    fetched: Option<Result<Fetched, ArchiveError>>,
    /// The cells that it was asked for, and how many of them still lead here.
    cells: Vec<CellId>,
    users: usize,
    entities: u64,
    asked_at: Instant,
}

impl Fetch {
    fn is_answered(&mut self) -> bool {
        self.fetched = self.fetched.take().or_else(|| self.answer.try_take());
        self.fetched.is_some()
    }
}

#[derive(Default)]
pub(super) struct Fetches {
    /// From the oldest.
    all: BTreeMap<u64, Fetch>,
    /// The fetch that has each cell, and which entities it has left of that.
    by_cell: BTreeMap<CellId, (u64, EidRuns)>,
    next: u64,
    entities: u64,
}

impl Fetches {
    /// Sees to it that each of `wanted` is in a fetch.
    pub(super) fn request(&mut self, wanted: &[Portion], cells: &Cells, thread: &Thread) {
        let (mut new, asked_at) = (Vec::new(), Instant::now());
        for portion in wanted {
            match self.by_cell.get(&portion.cell) {
                None => new.push(portion.clone()),
                Some((_, left)) if portion.eids.without(left).is_empty() => {
                    self.of(portion.cell).1.asked_at = asked_at
                }
                // Two groups that share a cell would otherwise keep pushing each other out.
                Some(_) => new.extend(cells.portion(portion.cell)),
            }
        }
        if new.is_empty() {
            return;
        }
        let (id, entities) = (self.next, new.iter().map(|portion| portion.eids.len()).sum());
        new.iter().for_each(|portion| self.forget_cell(portion.cell, thread));
        let is_idle =
            |fetch: &mut Fetch| asked_at - fetch.asked_at > IDLE_AFTER && fetch.is_answered();
        while self.entities + entities > MOST_KEPT
            && let Some(oldest) =
                self.all.iter_mut().find_map(|(&id, own)| is_idle(own).then_some(id))
        {
            self.forget(oldest, thread);
        }
        self.by_cell.extend(new.iter().map(|portion| (portion.cell, (id, portion.eids.clone()))));
        let (cells, users) = (new.iter().map(|portion| portion.cell).collect(), new.len());
        let answer = thread.request(move |worker| Ok(worker.fetch(&new)));
        self.all.insert(id, Fetch { answer, fetched: None, cells, users, entities, asked_at });
        self.next += 1;
        self.entities += entities;
    }

    fn of(&mut self, cell: CellId) -> (u64, &mut Fetch) {
        let id = self.by_cell[&cell].0;
        (id, self.all.get_mut(&id).expect("a cell leads to a fetch"))
    }

    /// Whether all of `wanted`, which has been requested, has been answered.
    pub(super) fn are_ready(&mut self, wanted: &[Portion]) -> bool {
        wanted.iter().all(|portion| self.of(portion.cell).1.is_answered())
    }

    /// Waits for `wanted`, which has been requested, and returns the parts that have it, each with
    /// its share. What has failed is forgotten, so that the next request tries again.
    pub(super) fn wait_for(
        &mut self,
        wanted: &[Portion],
        thread: &Thread,
    ) -> Result<Vec<(SharedPart, EidRuns)>, ArchiveError> {
        let (mut shares, mut unstored) = (BTreeMap::<u64, (SharedPart, Vec<_>)>::new(), Vec::new());
        for Portion { cell, eids } in wanted {
            let (id, fetch) = self.of(*cell);
            let fetched = match fetch.fetched.take().unwrap_or_else(|| fetch.answer.wait()) {
                Ok(fetched) => fetch.fetched.insert(Ok(fetched)).as_mut().expect("it is `Ok`"),
                Err(error) => {
                    self.forget(id, thread);
                    return Err(error);
                }
            };
            match fetched.apart.remove(cell) {
                None => {
                    let share = shares.entry(id).or_insert_with(|| (fetched.part.clone(), vec![]));
                    share.1.extend_from_slice(eids.runs());
                }
                Some(Apart::Failed(error)) => {
                    self.forget_cell(*cell, thread);
                    return Err(error);
                }
                Some(Apart::Unstored(part)) => {
                    self.forget_cell(*cell, thread);
                    if let Some(eid) = part.lock().first_lacking(eids) {
                        return Err(ArchiveError::Taken(eid));
                    }
                    unstored.push((part, eids.clone()));
                }
            }
        }
        let shares = shares.into_values().map(|(part, runs)| (part, runs.into_iter().collect()));
        Ok(shares.chain(unstored).collect())
    }

    /// Follows the taking of `taken` out of the parts that `wait_for` gave.
    pub(super) fn consume(&mut self, taken: &[Portion], thread: &Thread) {
        for portion in taken {
            let Some((_, left)) = self.by_cell.get_mut(&portion.cell) else { continue };
            *left = left.without(&portion.eids);
            if left.is_empty() {
                self.forget_cell(portion.cell, thread);
            }
        }
    }

    pub(super) fn clear(&mut self, thread: &Thread) {
        while let Some(&id) = self.all.keys().next() {
            self.forget(id, thread);
        }
    }

    fn forget_cell(&mut self, cell: CellId, thread: &Thread) {
        let Some((id, _)) = self.by_cell.remove(&cell) else { return };
        let fetch = self.all.get_mut(&id).expect("a cell leads to a fetch");
        fetch.users -= 1;
        if fetch.users == 0 {
            self.forget(id, thread);
        }
    }

    /// Values that are left in it are dropped on the archive's thread, which is not woken for less.
    fn forget(&mut self, id: u64, thread: &Thread) {
        let Some(fetch) = self.all.remove(&id) else { return };
        for cell in fetch.cells.iter().filter(|_| fetch.users > 0) {
            if self.by_cell.get(cell).is_some_and(|entry| entry.0 == id) {
                self.by_cell.remove(cell);
            }
        }
        self.entities -= fetch.entities;
        if !matches!(&fetch.fetched, Some(Ok(own)) if own.apart.is_empty() && own.part.lock().is_empty())
        {
            thread.submit(Backlog::default(), move |_| drop(fetch));
        }
    }
}
