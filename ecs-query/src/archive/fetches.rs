//! *Fetches*: requests that the worker decode some entities, whose results wait here for a reload.
//!
//! A chunk never changes, so what was fetched from it is valid for any world that has those
//! entities unloaded.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use ecs_eid::Eid;

use super::ArchiveError;
use super::carrier::SharedCarrier;
use super::runner::{Answer, Backlog, Runner};
use crate::sets::{ChunkGroups, ChunkId, ChunkPart, ChunkRefs, EidRuns};

/// Bytes that are kept for reloads that may never come. Past this, the oldest idle fetches go.
const KEPT_BYTES: usize = 4 << 20;
/// Bytes past which nothing more is fetched ahead, even if none of it is idle.
const MOST_BYTES: usize = 32 << 20;
/// Fetches in use that one search for idle ones passes over. More would make each prefetch slower.
const PASSED_AT_ONCE: usize = 8;
/// The bytes that a fetch is assumed to hold until it is answered: for itself, and for each entity.
const GUESSED_BYTES: [usize; 2] = [12 << 10, 32];
/// A fetch that has not been asked for in this time is idle. Dropping one that is asked for in
/// every frame would only have it made again.
const IDLE_AFTER: Duration = Duration::from_secs(2);

/// The worker's answer to one fetch.
pub(super) struct Fetched {
    pub(super) carrier: SharedCarrier,
    /// The chunks whose values are not in `carrier`.
    pub(super) not_fetched: BTreeMap<ChunkId, NotFetched>,
    /// The memberships that follow a type which the registry skips.
    pub(super) dropped: Vec<(u32, Eid)>,
    /// About the memory of `carrier`, with what its values own.
    pub(super) bytes: usize,
}

/// Some of the entities in a carrier world.
pub(super) struct CarriedEntities {
    pub(super) carrier: SharedCarrier,
    pub(super) eids: EidRuns,
    /// As in [`Fetched`]. It may also have memberships of other entities than `eids`.
    pub(super) dropped: Vec<(u32, Eid)>,
}

pub(super) enum NotFetched {
    /// The chunk could be neither encoded nor cloned. Its only values stay in this carrier until
    /// they are reloaded.
    Unstored(SharedCarrier),
    Failed(ArchiveError),
}

struct Fetch {
    answer: Answer<Fetched>,
    fetched: Option<Result<Fetched, ArchiveError>>,
    /// The chunks that were requested. `users` counts those for which `by_chunk` still names this
    /// fetch.
    chunks: Vec<ChunkId>,
    users: usize,
    bytes: usize,
    /// Only a prefetch sets it, since a target without threads may have no clock.
    asked_at: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Fetches {
    /// The fetches by id, oldest first.
    all: BTreeMap<u64, Fetch>,
    /// For each chunk, the id of its fetch, and the entities that have not been taken out of it.
    by_chunk: BTreeMap<ChunkId, (u64, EidRuns)>,
    next: u64,
    /// The fetches whose bytes are still a guess, oldest first.
    guessed: VecDeque<u64>,
    bytes: usize,
    /// The id at which the search for idle fetches resumes.
    looked_at: u64,
    /// The length of `by_chunk` after the last [`sweep`](Self::sweep).
    swept: usize,
}

impl Fetches {
    pub(super) fn heap_bytes(&self) -> usize {
        self.bytes
    }

    /// As [`request`](Self::request), unless too much has been fetched. Says whether every fetch
    /// that has any of `wanted` is answered.
    pub(super) fn prefetch(
        &mut self,
        wanted: &[ChunkPart],
        chunks: &ChunkGroups,
        runner: &Runner,
    ) -> bool {
        let now = Some(Instant::now());
        self.mark_asked(wanted, now);
        self.trim(runner);
        if self.bytes < MOST_BYTES {
            self.request(wanted, chunks, runner);
            self.mark_asked(wanted, now);
        }
        self.collect_answers();
        let fetches = wanted.iter().filter_map(|chunk_part| self.by_chunk.get(&chunk_part.chunk));
        fetches.map(|entry| &self.all[&entry.0]).all(|fetch| fetch.fetched.is_some())
    }

    fn mark_asked(&mut self, wanted: &[ChunkPart], now: Option<Instant>) {
        for (id, _) in wanted.iter().filter_map(|chunk_part| self.by_chunk.get(&chunk_part.chunk)) {
            self.all.entry(*id).and_modify(|fetch| fetch.asked_at = now);
        }
    }

    /// Collects the answers that have come, and replaces their guessed sizes.
    fn collect_answers(&mut self) {
        while let Some(id) = self.guessed.front() {
            if let Some(fetch) = self.all.get_mut(id) {
                fetch.fetched = fetch.fetched.take().or_else(|| fetch.answer.try_take());
                let Some(fetched) = &fetch.fetched else { return };
                let bytes = fetched.as_ref().map_or(0, |fetched| fetched.bytes);
                self.bytes = self.bytes + bytes - std::mem::replace(&mut fetch.bytes, bytes);
            }
            self.guessed.pop_front();
        }
    }

    /// Drops the oldest idle fetches while too much is kept.
    pub(super) fn trim(&mut self, runner: &Runner) {
        self.collect_answers();
        let is_idle = |fetch: &Fetch| {
            fetch.fetched.is_some() && fetch.asked_at.is_none_or(|then| then.elapsed() > IDLE_AFTER)
        };
        // After the oldest fetch, each call resumes where the last one stopped, and skips only a
        // few that are in use.
        let mut passed = 0;
        while self.bytes > KEPT_BYTES && passed < PASSED_AT_ONCE {
            let oldest = self.all.first_key_value();
            let next = self.all.range(self.looked_at..).next().or(oldest);
            let next = oldest.filter(|(_, fetch)| is_idle(fetch)).or(next);
            let Some((&id, fetch)) = next else { return };
            self.looked_at = id + 1;
            if is_idle(fetch) { self.forget(id, runner) } else { passed += 1 }
        }
        if self.bytes <= KEPT_BYTES {
            self.looked_at = 0;
        }
    }

    /// Drops the fetches of chunks that no world waits for any more, as after a rollback. Unless it
    /// `is_forced`, it does so only when the number of chunks has about doubled.
    pub(super) fn sweep(&mut self, is_forced: bool, refs: &ChunkRefs, runner: &Runner) {
        if is_forced || self.by_chunk.len() > 2 * self.swept + 16 {
            let ended: Vec<_> =
                self.by_chunk.keys().filter(|&&chunk| !refs.is_held(chunk)).copied().collect();
            ended.into_iter().for_each(|chunk| self.forget_chunk(chunk, runner));
            self.swept = self.by_chunk.len();
        }
    }

    /// Requests those of `wanted` that no fetch has.
    pub(super) fn request(&mut self, wanted: &[ChunkPart], chunks: &ChunkGroups, runner: &Runner) {
        let mut new = Vec::new();
        for chunk_part in wanted {
            match self.by_chunk.get(&chunk_part.chunk) {
                None => new.push(chunk_part.clone()),
                Some((_, left)) if chunk_part.eids.without(left).is_empty() => {}
                // Two groups that share a chunk would otherwise keep pushing each other out.
                Some(_) => new.extend(chunks.chunk_part(chunk_part.chunk)),
            }
        }
        if new.is_empty() {
            return;
        }
        let (id, entities) =
            (self.next, new.iter().map(|part| part.eids.len() as usize).sum::<usize>());
        new.iter().for_each(|chunk_part| self.forget_chunk(chunk_part.chunk, runner));
        self.by_chunk
            .extend(new.iter().map(|chunk_part| (chunk_part.chunk, (id, chunk_part.eids.clone()))));
        let (chunks, users) = (new.iter().map(|chunk_part| chunk_part.chunk).collect(), new.len());
        let answer = runner.request(move |worker| Ok(worker.fetch(&new)));
        let bytes = GUESSED_BYTES[0] + entities * GUESSED_BYTES[1];
        self.all.insert(id, Fetch { answer, fetched: None, chunks, users, bytes, asked_at: None });
        self.guessed.push_back(id);
        self.next += 1;
        self.bytes += bytes;
    }

    fn fetch_of(&mut self, chunk: ChunkId) -> (u64, &mut Fetch) {
        let id = self.by_chunk[&chunk].0;
        (id, self.all.get_mut(&id).expect("a chunk leads to a fetch"))
    }

    /// Waits for `wanted`, which has been requested, and returns the carriers that have those
    /// entities. An error comes with its chunk. The failed fetch is forgotten, so that the next
    /// request tries again.
    pub(super) fn wait_for(
        &mut self,
        wanted: &[ChunkPart],
        runner: &Runner,
    ) -> Result<Vec<CarriedEntities>, (ChunkId, ArchiveError)> {
        let (mut carried, mut unstored) =
            (BTreeMap::<u64, (CarriedEntities, Vec<_>)>::new(), Vec::new());
        for ChunkPart { chunk, eids } in wanted {
            let (id, fetch) = self.fetch_of(*chunk);
            let fetched = match fetch.fetched.take().unwrap_or_else(|| fetch.answer.wait()) {
                Ok(fetched) => fetch.fetched.insert(Ok(fetched)).as_mut().expect("it is `Ok`"),
                Err(error) => {
                    self.forget(id, runner);
                    return Err((*chunk, error));
                }
            };
            match fetched.not_fetched.remove(chunk) {
                None => {
                    let (carrier, dropped) = (&fetched.carrier, &fetched.dropped);
                    let new = || CarriedEntities {
                        carrier: carrier.clone(),
                        eids: <_>::default(),
                        dropped: dropped.clone(),
                    };
                    carried
                        .entry(id)
                        .or_insert_with(|| (new(), Vec::new()))
                        .1
                        .extend_from_slice(eids.runs());
                }
                Some(NotFetched::Failed(error)) => {
                    self.forget_chunk(*chunk, runner);
                    return Err((*chunk, error));
                }
                Some(NotFetched::Unstored(carrier)) => {
                    let dropped = fetched.dropped.clone();
                    self.forget_chunk(*chunk, runner);
                    if let Some(eid) = carrier.lock().first_not_live(eids) {
                        return Err((*chunk, ArchiveError::Taken(eid)));
                    }
                    unstored.push(CarriedEntities { carrier, eids: eids.clone(), dropped });
                }
            }
        }
        let carried = carried.into_values().map(|(entities, runs)| CarriedEntities {
            eids: runs.into_iter().collect(),
            ..entities
        });
        Ok(carried.chain(unstored).collect())
    }

    /// Call this after `taken` has been moved out of the carriers that `wait_for` returned.
    pub(super) fn consume(&mut self, taken: &[ChunkPart], runner: &Runner) {
        for chunk_part in taken {
            let Some((_, left)) = self.by_chunk.get_mut(&chunk_part.chunk) else { continue };
            *left = left.without(&chunk_part.eids);
            if left.is_empty() {
                self.forget_chunk(chunk_part.chunk, runner);
            }
        }
        self.trim(runner);
    }

    pub(super) fn clear(&mut self, runner: &Runner) {
        while let Some(&id) = self.all.keys().next() {
            self.forget(id, runner);
        }
    }

    fn forget_chunk(&mut self, chunk: ChunkId, runner: &Runner) {
        let Some((id, _)) = self.by_chunk.remove(&chunk) else { return };
        let fetch = self.all.get_mut(&id).expect("a chunk leads to a fetch");
        fetch.users -= 1;
        if fetch.users == 0 {
            self.forget(id, runner);
        }
    }

    /// Drops a fetch. If values are left in it, the worker drops them. An empty one does not wake
    /// the worker.
    fn forget(&mut self, id: u64, runner: &Runner) {
        let Some(fetch) = self.all.remove(&id) else { return };
        for chunk in fetch.chunks.iter().filter(|_| fetch.users > 0) {
            if self.by_chunk.get(chunk).is_some_and(|entry| entry.0 == id) {
                self.by_chunk.remove(chunk);
            }
        }
        self.bytes -= fetch.bytes;
        if !matches!(&fetch.fetched, Some(Ok(fetched)) if fetched.not_fetched.is_empty() && fetched.carrier.lock().is_empty())
        {
            runner.submit(Backlog::default(), move |_| drop(fetch));
        }
    }
}
