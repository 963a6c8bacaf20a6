//! Access to an archive, for the calls of `World` that take no `Archive`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::runner::{Backlog, Runner};
use crate::error::Error;
use crate::groups::{ArchiveHandle, Decoded, NewChunks};
use crate::registry::Registry;
use crate::sets::ChunkPart;
use crate::types::{Key, KeyMap};

/// The memory of a queued unload besides its values, counted in entities.
const UNLOAD_OVERHEAD: usize = 64;

/// Does not keep the archive alive. Once that is dropped, it reads and stores nothing.
pub(super) struct WeakArchive {
    runner: Weak<Runner>,
    /// The types that any of the archive's registries has saved.
    saved: Mutex<KeyMap<()>>,
}

impl WeakArchive {
    pub(super) fn new(runner: &Arc<Runner>, registry: &Registry) -> WeakArchive {
        let handle = WeakArchive { runner: Arc::downgrade(runner), saved: Mutex::default() };
        handle.add_saved_types(registry);
        handle
    }

    fn saved(&self) -> MutexGuard<'_, KeyMap<()>> {
        self.saved.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn add_saved_types(&self, registry: &Registry) {
        let keys = registry.entries.keys().filter(|&&key| !registry.is_unsaved(key));
        self.saved().extend(keys.map(|&key| (key, ())));
    }
}

impl ArchiveHandle for WeakArchive {
    fn saves(&self, key: Key) -> bool {
        self.saved().contains_key(&key)
    }

    fn store(&self, new: NewChunks) {
        let Some(runner) = self.runner.upgrade() else { return };
        let entities =
            new.chunks.iter().map(|part| part.eids.len() as usize).sum::<usize>() + UNLOAD_OVERHEAD;
        let load = Backlog { entities, saves: 0, sharing: new.values.has_destructors().into() };
        runner.submit(load, move |worker| worker.store(new));
    }

    fn read(&self, wanted: Vec<ChunkPart>) -> Result<Option<Decoded>, Error> {
        let Some(runner) = self.runner.upgrade() else { return Ok(None) };
        let asked = wanted.clone();
        let fetched = runner.ask(move |worker| Ok(worker.fetch(&asked))).ok();
        let has_failed = |part: &&ChunkPart| {
            fetched.as_ref().is_none_or(|all| all.not_fetched.contains_key(&part.chunk))
        };
        match wanted.iter().filter(has_failed).find_map(|part| part.eids.iter().next()) {
            Some(eid) => Err(Error::Unreadable(eid)),
            None => Ok(fetched.map(|all| {
                let (entities, values) = all.carrier.lock().take_contents();
                Decoded { entities, values, dropped: all.dropped }
            })),
        }
    }
}
