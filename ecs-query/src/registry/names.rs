//! The names by which text knows types.

use ecs_core::raw::nearest;
use ecs_eid::Eid;

use super::Registry;
use crate::error::{DynError, Error};
use crate::sets::cold_sort;
use crate::types::{Component, Descriptor, Despawning, DynType, Key};
use crate::world::World;

/// # Names
///
/// A type is named by [`define`](Self::define), [`named`](Self::named), [`tag`](Self::tag), or by
/// being saved. It has one name, which no other type has.
impl Registry {
    /// Names `T` for [patterns](Self::pattern) and inspectors, without saving it.
    ///
    /// # Panics
    /// If another type has the name, or this one has another.
    #[track_caller]
    pub fn named<T: Component>(&mut self, name: &str) -> &mut Registry {
        self.give_name(Descriptor::of::<T>(), name);
        self
    }

    /// The type of this name.
    ///
    /// # Errors
    /// [`DynError::UnknownType`], which costs a look at every name.
    pub fn type_named(&self, name: &str) -> Result<DynType, DynError> {
        self.find_type(name).ok_or_else(|| DynError::UnknownType {
            near: nearest(name, self.by_name.keys().map(|known| &**known)),
            name: name.to_owned(),
        })
    }

    /// The name of a type, if it has one.
    pub fn name_of(&self, of: DynType) -> Option<&str> {
        self.name_by_key(of.key())
    }

    /// The types that have a name, sorted by name, without the library's own. O(types).
    pub fn types(&self) -> impl Iterator<Item = (&str, DynType)> {
        let named = self.by_name.iter().filter(|(_, key)| !key.is::<Despawning>());
        named.map(|(name, key)| (&**name, self.type_by_key(key)))
    }

    pub(crate) fn find_type(&self, name: &str) -> Option<DynType> {
        self.by_name.get(name).map(|key| self.type_by_key(key))
    }

    fn type_by_key(&self, key: &Key) -> DynType {
        let entry = &self.entries[key];
        DynType::describing(&entry.descriptor).with_tag_maker(entry.make_tags)
    }

    fn name_by_key(&self, key: Key) -> Option<&str> {
        self.entries.get(&key)?.name.as_deref()
    }

    #[track_caller]
    pub(super) fn give_name(&mut self, of: Descriptor, name: &str) {
        if !self.try_name(of, name) {
            match self.name_by_key(of.key()) {
                Some(other) => panic!("`{}` is already registered as {other:?}", of.name()),
                None => panic!("the name {name:?} is registered twice"),
            }
        }
    }

    /// Gives the type this name if both are free, and returns whether the type has the name
    /// afterwards.
    pub(super) fn try_name(&mut self, of: Descriptor, name: &str) -> bool {
        if self.name_by_key(of.key()).is_none() && !self.by_name.contains_key(name) {
            self.entry_for(of).name = Some(name.into());
            self.by_name.insert(name.into(), of.key());
        }
        self.name_by_key(of.key()) == Some(name)
    }
}

impl World {
    /// The registered names of an entity's components, tags and links, ascending. It leaves out
    /// types without a name, and the library's own tags: [`Added`](crate::Added),
    /// [`Changed`](crate::Changed) and [`Despawning`]. O(types).
    ///
    /// # Errors
    /// [`Error::NoEntity`].
    pub fn names_of<'r>(&self, eid: Eid, registry: &'r Registry) -> Result<Vec<&'r str>, Error> {
        let held = self.user_stores_at(self.index_of(eid)?);
        let mut names: Vec<_> =
            held.filter_map(|store| registry.name_by_key(store.descriptor().key())).collect();
        cold_sort(&mut names);
        Ok(names)
    }
}
