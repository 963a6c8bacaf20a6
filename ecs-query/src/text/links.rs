//! The names that stand for eids while a value is written or read.

use std::cell::RefCell;
use std::sync::Arc;

use ecs_core::raw::nearest;
use ecs_eid::Eid;
use ecs_eid::raw::Naming;
use hashbrown::{HashMap, HashSet};

use crate::error::DynError;
use crate::sets::{cold_sort, cold_sort_by_key};

/// The name of a dead entity, by its position among the dead of one text.
pub(super) fn gone_name(position: usize) -> String {
    if position == 0 { "#gone".to_owned() } else { format!("#gone{}", position + 1) }
}

/// The eid of such a name. These eids count down from `u64::MAX`, which no world hands out. Two
/// dead entities must get different eids, since they may be keys of one map.
pub(super) fn gone_eid(name: &str) -> Option<Eid> {
    let position = match name.strip_prefix("#gone")? {
        "" => 0,
        number => number.parse::<u32>().ok()?.checked_sub(1)?,
    };
    Eid::new(u64::MAX - u64::from(position))
}

/// Notes the names that are read, and gives each a placeholder eid, since its true eid is not known
/// yet.
pub(super) struct Placeholders {
    placeholder_eids: RefCell<HashMap<String, Eid>>,
    expected: Option<Arc<HashSet<String>>>,
    /// The last name that was not expected.
    unexpected: RefCell<Option<String>>,
}

impl Placeholders {
    pub(super) fn expecting(expected: Option<Arc<HashSet<String>>>) -> Placeholders {
        Placeholders {
            expected,
            placeholder_eids: RefCell::default(),
            unexpected: RefCell::default(),
        }
    }

    /// The names that were read since the last call, in the order of their first use.
    pub(super) fn take_names(&self) -> Vec<String> {
        let mut all: Vec<_> = self.placeholder_eids.take().into_iter().collect();
        cold_sort_by_key(&mut all, |entry| entry.1);
        all.into_iter().map(|entry| entry.0).collect()
    }

    /// Adds a suggestion to the message of an error about an unknown name. The search waits until
    /// here, since an untagged enum may recover from any number of such errors.
    pub(super) fn explain(&self, message: String) -> String {
        let (Some(name), Some(known)) = (self.unexpected.take(), &self.expected) else {
            return message;
        };
        message
            .replace(&unknown(&name), &missing(&name, known.iter().map(String::as_str)).to_string())
    }
}

/// The error of a link to `name`, with the nearest of the `known` names.
pub(super) fn missing<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> DynError {
    // Sorted, so that the suggestion does not depend on the order of a hash map.
    let mut known: Vec<_> = known.collect();
    cold_sort(&mut known);
    DynError::UnknownEntity { name: name.to_owned(), near: nearest(name, known) }
}

fn unknown(name: &str) -> String {
    missing(name, std::iter::empty()).to_string()
}

impl Naming for Placeholders {
    fn name(&self, eid: Eid) -> Result<String, String> {
        Ok(eid.to_string())
    }

    fn eid(&self, name: &str) -> Result<Eid, String> {
        if self.expected.as_ref().is_some_and(|all| !all.contains(name) && gone_eid(name).is_none())
        {
            self.unexpected.replace(Some(name.to_owned()));
            return Err(unknown(name));
        }
        let mut all = self.placeholder_eids.borrow_mut();
        let next = Eid::new(all.len() as u64 + 1).unwrap_or(Eid::MAX);
        Ok(*all.entry_ref(name).or_insert(next))
    }
}

/// The names that a value may have, and their eids.
#[derive(Default)]
pub(super) struct NameTable {
    names: HashMap<Eid, String>,
    eids: HashMap<String, Eid>,
}

/// An eid is written as the last of its names.
impl FromIterator<(Eid, String)> for NameTable {
    fn from_iter<I: IntoIterator<Item = (Eid, String)>>(all: I) -> NameTable {
        let mut known = NameTable::default();
        for (eid, name) in all {
            known.eids.insert(name.clone(), eid);
            known.names.insert(eid, name);
        }
        known
    }
}

impl Naming for NameTable {
    fn name(&self, eid: Eid) -> Result<String, String> {
        self.names
            .get(&eid)
            .cloned()
            .ok_or_else(|| format!("a link became {eid} while it was written"))
    }

    fn eid(&self, name: &str) -> Result<Eid, String> {
        self.eids.get(name).copied().ok_or_else(|| unknown(name))
    }
}
