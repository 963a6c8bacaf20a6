//! The names of entities.

use std::collections::BTreeMap;
use std::sync::Arc;

use ecs_eid::Eid;

use crate::DynError;
use crate::dynamic::nearest;

/// The names by which [`Text`](crate::Text) knows the entities of one world. An entity has one at most,
/// and keeps it until it is removed here. Each method is O(log names), unless it says otherwise.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EntityNames {
    eids: BTreeMap<Arc<str>, Eid>,
    names: BTreeMap<Eid, Arc<str>>,
}

impl EntityNames {
    /// No names. It does not allocate.
    pub fn new() -> EntityNames {
        EntityNames::default()
    }

    /// Names an entity, in place of any name that it has.
    ///
    /// # Errors
    /// [`DynError::Refused`] if another entity has the name, or that is empty or begins with `#`.
    pub fn insert(&mut self, name: &str, eid: Eid) -> Result<(), DynError> {
        if self.get(name) != Some(eid) {
            self.check_free(name)?;
            self.remove(eid);
            let name = Arc::<str>::from(name);
            self.eids.insert(name.clone(), eid);
            self.names.insert(eid, name);
        }
        Ok(())
    }

    pub(super) fn check_free(&self, name: &str) -> Result<(), DynError> {
        let reason = match self.get(name) {
            Some(eid) => format!("entity {eid} has it"),
            None if name.is_empty() || name.starts_with('#') => {
                "it is empty or begins with `#`".into()
            }
            None => return Ok(()),
        };
        Err(DynError::Refused { name: name.to_owned(), reason })
    }

    /// Takes an entity's name away, and says whether it had one.
    pub fn remove(&mut self, eid: Eid) -> bool {
        self.names.remove(&eid).and_then(|name| self.eids.remove(&name)).is_some()
    }

    /// Keeps the names of the entities that `keep` accepts, such as those that are not gone. O(names).
    pub fn retain(&mut self, mut keep: impl FnMut(Eid) -> bool) {
        let leaving: Vec<Eid> = self.names.keys().copied().filter(|&eid| !keep(eid)).collect();
        leaving.into_iter().for_each(|eid| _ = self.remove(eid));
    }

    /// The entity of this name.
    pub fn get(&self, name: &str) -> Option<Eid> {
        self.eids.get(name).copied()
    }

    /// As [`get`](Self::get), for what somebody has typed. It also takes `#17` for the eid 17.
    ///
    /// # Errors
    /// [`DynError::UnknownEntity`], which costs a look at every name.
    pub fn try_get(&self, name: &str) -> Result<Eid, DynError> {
        self.get(name).or_else(|| numbered(name)).ok_or_else(|| DynError::UnknownEntity {
            near: nearest(name, self.eids.keys().map(|known| &**known)),
            name: name.to_owned(),
        })
    }

    /// The name of an entity.
    pub fn name_of(&self, eid: Eid) -> Option<&str> {
        self.names.get(&eid).map(|name| &**name)
    }

    /// Each name with its entity, in eid order. O(names).
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Eid)> {
        self.names.iter().map(|(&eid, name)| (&**name, eid))
    }
}

/// The eid of `#17`.
pub(super) fn numbered(name: &str) -> Option<Eid> {
    Eid::new(name.strip_prefix('#')?.parse().ok()?)
}
