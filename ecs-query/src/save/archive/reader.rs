//! Reading cells for a rollback, which is given no archive.

use std::sync::{Arc, Weak};

use super::Archive;
use super::runner::Runner;
use crate::checkpoint::{CellReader, is_left_alone};
use crate::ledger::Portion;
use crate::{Error, Registry, World};

/// It works for as long as its archive lives.
pub(super) struct Reader {
    runner: Weak<Runner>,
    registry: Weak<Registry>,
}

impl Archive {
    pub(super) fn reader(&self) -> Reader {
        Reader { runner: Arc::downgrade(&self.runner), registry: Arc::downgrade(&self.registry) }
    }
}

impl CellReader for Reader {
    fn read(&self, wanted: Vec<Portion>, rules: &Registry) -> Result<Option<World>, Error> {
        // An archive that has been given another registry since may save any type.
        let saving = self.registry.upgrade();
        let is_saved = |key| saving.as_ref().is_none_or(|own| !own.lacks_name(key));
        let mut types = rules.entries.values().map(|entry| &entry.descriptor);
        let is_needed = types.any(|of| is_left_alone(of, rules) && is_saved(of.key()));
        let Some(runner) = self.runner.upgrade().filter(|_| is_needed) else { return Ok(None) };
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
