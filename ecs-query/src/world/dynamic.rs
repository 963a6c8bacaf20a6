//! Reading and removing components whose type is named at run time.

use std::borrow::Borrow;

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use super::World;
use crate::error::{Error, or_panic};
use crate::store::{DynMut, DynRef, DynValue, Indexes};
use crate::types::{DynType, TypeKind};

/// # Types that are named at run time
///
/// Each of these methods does the same as the one without `_dyn`, but takes a [`DynType`] instead
/// of `T`, and costs a hash lookup more. A [`DynValue`] is spawned and inserted like any other
/// bundle.
///
/// ```
/// use ecs_query::{Definition, Registry, Scalar, World};
///
/// let mana = Registry::new().define("mana", Definition::record([("now", Scalar::F32)]))?;
/// let mut world = World::new();
/// let witch = world.spawn(mana.zeroed()?);
/// world.get_dyn_mut(witch, mana).unwrap().set("now", 20f32)?;
/// assert_eq!(world.take_dyn(witch, mana)?.get("now"), Ok(&20f32));
/// # Ok::<(), ecs_query::DynError>(())
/// ```
impl World {
    /// As [`has`](Self::has).
    pub fn has_dyn(&self, eid: Eid, of: DynType) -> bool {
        self.stores.check_tracked(of.descriptor());
        self.holder_index(eid, of).is_some()
    }

    /// The index of an entity, if it has the type.
    fn holder_index(&self, eid: Eid, of: DynType) -> Option<u32> {
        let store = self.stores.search(of.key())?;
        self.column().index_of(eid).filter(|&index| store.set().contains(index))
    }

    /// As [`get`](Self::get).
    ///
    /// # Panics
    /// If the type is borrowed for writing.
    #[track_caller]
    pub fn get_dyn(&self, eid: Eid, of: DynType) -> Option<DynRef<'_>> {
        let index = self.column().index_of(eid)?;
        Some(or_panic(self.stores.search(of.key())?.get_dyn(of, index)?))
    }

    /// As [`try_get`](Self::try_get).
    ///
    /// # Errors
    /// [`Error::NoEntity`], [`Error::NoComponent`] or [`Error::Borrowed`].
    pub fn try_get_dyn(&self, eid: Eid, of: DynType) -> Result<DynRef<'_>, Error> {
        let index = self.index_of(eid)?;
        let found = self.stores.search(of.key()).and_then(|store| store.get_dyn(of, index));
        found.unwrap_or(Err(Error::NoComponent { eid, name: of.name() }))
    }

    /// As [`get_mut`](Self::get_mut).
    ///
    /// # Panics
    /// If the type is a [`Link`](crate::Link).
    #[track_caller]
    pub fn get_dyn_mut(&mut self, eid: Eid, of: DynType) -> Option<DynMut<'_>> {
        let index = self.column().index_of(eid)?;
        Some(or_panic(self.stores.get_dyn_mut(of, index)?))
    }

    /// As [`take`](Self::take), for one type.
    ///
    /// # Errors
    /// [`Error::NoEntity`], [`Error::NoComponent`], or [`Error::ReadOnly`] for a link.
    pub fn take_dyn(&mut self, eid: Eid, of: DynType) -> Result<DynValue, Error> {
        let (index, id) = (self.index_of(eid)?, self.stores.register(of.descriptor()));
        let (missing, mut panics) =
            (Error::NoComponent { eid, name: of.name() }, Panics::default());
        if !self.stores.at(id).set().contains(index) {
            return Err(missing);
        }
        self.stores.at(id).check_writable()?;
        self.announce_removal(&[id], Indexes::One(index), &mut panics);
        let value = self.stores.take_dyn(of, index).map(DynValue::new);
        self.apply_hook_commands(&mut panics);
        panics.resume_or(value).ok_or(missing)
    }

    /// As [`remove`](Self::remove), but it drops the value, which may be a link. Returns whether
    /// there was one.
    pub fn remove_dyn(&mut self, eid: Eid, of: DynType) -> bool {
        let index = self.holder_index(eid, of);
        if let Some(index) = index {
            let id = self.stores.register(of.descriptor());
            self.erase(id, Indexes::One(index));
        }
        index.is_some()
    }

    /// As [`remove_all`](Self::remove_all).
    pub fn remove_all_dyn(&mut self, of: DynType) {
        let id = self.stores.register(of.descriptor());
        self.erase(id, Indexes::All);
    }

    /// As [`track`](Self::track). The change tags are [`DynType::added`] and [`DynType::changed`].
    ///
    /// # Panics
    /// For a tag.
    #[track_caller]
    pub fn track_dyn(&mut self, of: DynType) {
        assert!(of.kind() != TypeKind::Tag, "the tag `{}` has no value to track", of.name());
        let id = self.stores.register(of.descriptor());
        self.stores.track(id);
    }

    /// As [`clear_changes`](Self::clear_changes).
    pub fn clear_changes_dyn(&mut self, of: DynType) {
        for tag in of.descriptor().change_tags().into_iter().flatten() {
            let id = self.stores.register(&tag);
            self.erase(id, Indexes::All);
        }
    }

    /// As [`tag_groups`](Self::tag_groups).
    ///
    /// # Errors
    /// [`Error::NotATag`].
    pub fn tag_groups_dyn(
        &mut self,
        tag: DynType,
        groups: impl IntoIterator<Item: Borrow<u32>>,
    ) -> Result<(), Error> {
        let World { stores, groups: all, entities, .. } = self;
        stores.replace_tag_dyn(tag, |bits| all.select_and_prune(groups, entities, bits))
    }
}
