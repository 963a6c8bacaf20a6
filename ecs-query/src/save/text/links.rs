//! The names that stand for eids while a value is written or read.

use std::cell::RefCell;
use std::sync::Arc;

use ecs_eid::Eid;
use ecs_eid::raw::Naming;
use hashbrown::{HashMap, HashSet};

use super::names::numbered;
use crate::DynError;
use crate::dynamic::nearest;

/// What a link to a dead entity is written as.
pub(super) const GONE: &str = "#gone";

/// What that is read as: the one eid that no world hands out.
pub(super) const NOBODY: Eid = Eid::new(u64::MAX).expect("it is not zero");

/// Notes the eids that are written.
#[derive(Default)]
pub(super) struct Met(pub(super) RefCell<Vec<Eid>>);

impl Naming for Met {
    fn name(&self, eid: Eid) -> Result<String, String> {
        self.0.borrow_mut().push(eid);
        Ok(eid.to_string())
    }

    fn eid(&self, name: &str) -> Result<Eid, String> {
        Err(format!("{name:?} is read while a value is written"))
    }
}

/// The names of the eids that are to be written.
pub(super) struct Chosen(pub(super) HashMap<Eid, String>);

impl Naming for Chosen {
    fn name(&self, eid: Eid) -> Result<String, String> {
        self.0.get(&eid).cloned().ok_or_else(|| format!("a link became {eid} while it was written"))
    }

    fn eid(&self, name: &str) -> Result<Eid, String> {
        Met::default().eid(name)
    }
}

/// Gives each name that is read a *stand-in*: the eid that counts it among them, from 1.
#[derive(Default)]
pub(super) struct Mentions {
    stand_ins: RefCell<HashMap<String, Eid>>,
    /// For each time that one was read.
    pub(super) read: RefCell<Vec<Eid>>,
    pub(super) expected: Option<Arc<HashSet<String>>>,
}

impl Mentions {
    pub(super) fn expecting(expected: Option<Arc<HashSet<String>>>) -> Mentions {
        Mentions { expected, ..Mentions::default() }
    }

    /// The names, in the order of their stand-ins.
    pub(super) fn take_names(&self) -> Vec<String> {
        let mut all: Vec<_> = self.stand_ins.take().into_iter().collect();
        all.sort_unstable_by_key(|entry| entry.1);
        all.into_iter().map(|entry| entry.0).collect()
    }
}

/// The position of a stand-in among them all.
pub(super) fn position(stand_in: Eid) -> usize {
    usize::try_from(stand_in.get() - 1).unwrap_or(usize::MAX)
}

/// The error of a link to `name`, where `known` would have done.
pub(super) fn missing<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> DynError {
    // Sorted, so that the suggestion does not depend on the order of a hash map.
    let mut known: Vec<_> = known.collect();
    known.sort_unstable();
    DynError::UnknownEntity { name: name.to_owned(), near: nearest(name, known) }
}

impl Naming for Mentions {
    fn name(&self, eid: Eid) -> Result<String, String> {
        Ok(eid.to_string())
    }

    fn eid(&self, name: &str) -> Result<Eid, String> {
        if let Some(known) =
            self.expected.as_ref().filter(|all| name != GONE && !all.contains(name))
        {
            return Err(missing(name, known.iter().map(String::as_str)).to_string());
        }
        let mut all = self.stand_ins.borrow_mut();
        let next = Eid::new(all.len() as u64 + 1).unwrap_or(NOBODY);
        let stand_in = *all.entry_ref(name).or_insert(next);
        self.read.borrow_mut().push(stand_in);
        Ok(stand_in)
    }
}

/// The true eid for each stand-in. A value that is written and read again under it has those.
pub(super) struct Resolved(pub(super) Vec<Eid>);

impl Resolved {
    pub(super) fn get(&self, stand_in: Eid) -> Eid {
        self.0.get(position(stand_in)).copied().unwrap_or(stand_in)
    }
}

impl Naming for Resolved {
    fn name(&self, stand_in: Eid) -> Result<String, String> {
        Ok(format!("#{}", self.get(stand_in)))
    }

    fn eid(&self, name: &str) -> Result<Eid, String> {
        numbered(name).ok_or_else(|| format!("{name:?} was not written as a link"))
    }
}
