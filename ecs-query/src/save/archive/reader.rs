//! Reading cells for the calls of a world, which are given no archive.

use std::sync::{Arc, Weak};

use super::Archive;
use super::runner::Runner;
use crate::component::Key;
use crate::groups::CellReader;
use crate::ledger::Portion;
use crate::{Error, Registry, World};

/// It works for as long as its archive lives.
struct Reader {
    runner: Weak<Runner>,
    registry: Weak<Registry>,
}

impl Archive {
    pub(super) fn reader(&self) -> Arc<dyn CellReader> {
        let (runner, registry) = (Arc::downgrade(&self.runner), Arc::downgrade(&self.registry));
        Arc::new(Reader { runner, registry })
    }
}

impl CellReader for Reader {
    fn may_have(&self, key: Key) -> bool {
        // An archive that has been given another registry since may save any type.
        self.registry.upgrade().is_none_or(|own| !own.lacks_name(key))
    }

    fn read(&self, wanted: Vec<Portion>) -> Result<Option<World>, Error> {
        let Some(runner) = self.runner.upgrade() else { return Ok(None) };
        let asked = wanted.clone();
        let fetched = runner.ask(move |worker| Ok(worker.fetch(&asked))).ok();
        let has_failed =
            |own: &&Portion| fetched.as_ref().is_none_or(|all| all.apart.contains_key(&own.cell));
        match wanted.iter().filter(has_failed).find_map(|own| own.eids.iter().next()) {
            Some(eid) => Err(Error::Unreadable(eid)),
            None => Ok(fetched.map(|all| std::mem::take(&mut *all.part.lock()))),
        }
    }
}
