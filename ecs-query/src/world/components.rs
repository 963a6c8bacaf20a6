//! Inserting, reading and removing components of a Rust type.

use std::any::type_name;

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use super::World;
use crate::bundle::{self, Bundle, FlatBundle, Take};
use crate::error::{Error, or_panic};
use crate::store::{Indexes, Ref, RefMut};
use crate::types::{Component, ComponentId, Origin, is_tag};

/// # Components
///
/// ```
/// struct Health(u32);
/// struct Burning;
///
/// let mut world = ecs_query::World::new();
/// let orc = world.spawn((Health(10),));
/// world.insert(orc, (Burning,))?;
/// world.get_mut::<Health>(orc).unwrap().0 -= 1;
/// assert_eq!(world.get::<Health>(orc).unwrap().0, 9);
/// assert!(world.remove::<Burning>(orc).is_some() && !world.has::<Burning>(orc));
/// # Ok::<(), ecs_query::Error>(())
/// ```
impl World {
    /// Gives an entity these components, replacing any that it has of the same types. Costs a
    /// lookup, and moves at most one block for each component.
    ///
    /// # Errors
    /// [`Error::NoEntity`] or [`Error::DuplicateComponent`]. The bundle is dropped.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn insert(&mut self, eid: Eid, bundle: impl Bundle) -> Result<(), Error> {
        let bundle = bundle.into_flat();
        bundle::check(&bundle)?;
        let (index, mut panics) = (self.index_of(eid)?, Panics::default());
        bundle.put(&mut self.stores, index, &mut panics);
        self.finish_adding(Origin::Inserted, panics);
        Ok(())
    }

    /// Removes a component and returns it, if the entity exists and has it. Costs a lookup, and
    /// moves at most one block.
    ///
    /// # Panics
    /// If `T` is a [`Link`](crate::Link).
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn remove<T: Component>(&mut self, eid: Eid) -> Option<T> {
        self.stores.check_spelling::<T>("remove::<T>");
        let index = self.column().index_of(eid)?;
        if !is_tag::<T>() && self.stores.is_followed() {
            return self.take_followed(index);
        }
        self.stores.take(index)
    }

    /// Removes and returns all of these components, or removes none on an error. The `on_remove`
    /// hooks run while the entity still has all of them. Costs a lookup, and moves at most one
    /// block for each component.
    ///
    /// ```
    /// let mut world = ecs_query::World::new();
    /// let orc = world.spawn((7u32, "orc", 1.5f32));
    /// assert!(world.take::<(u32, char)>(orc).is_err());
    /// assert_eq!(world.take::<(u32, &str)>(orc), Ok((7, "orc")));
    /// ```
    ///
    /// # Errors
    /// [`Error::NoEntity`], [`Error::NoComponent`], [`Error::DuplicateComponent`], or
    /// [`Error::ReadOnly`] for a [`Link`](crate::Link).
    #[inline]
    #[track_caller]
    pub fn take<T: Take>(&mut self, eid: Eid) -> Result<T, Error> {
        let (index, mut panics) = (self.index_of(eid)?, Panics::default());
        let (ids, promises) = T::promise(&mut self.stores, eid, index)?;
        self.announce_removal(ids.as_ref(), Indexes::One(index), &mut panics);
        let values = T::take_from(&mut self.stores, promises);
        self.apply_hook_commands(&mut panics);
        Ok(panics.resume_or(values))
    }

    /// As [`remove`](Self::remove), but it drops the value, which may be a link.
    #[inline]
    pub(super) fn discard<T: Component>(&mut self, eid: Eid) -> Result<(), Error> {
        self.stores.check_spelling::<T>("remove::<T>");
        let index = self.index_of(eid)?;
        if self.stores.is_followed() {
            let id = self.stores.id::<T>();
            self.erase(id, Indexes::One(index));
        } else {
            self.stores.take::<T>(index);
        }
        Ok(())
    }

    /// Removes a tag or component from every entity. Costs in proportion to the entities that have
    /// it.
    #[track_caller]
    pub fn remove_all<T: Component>(&mut self) {
        self.stores.check_spelling::<T>("remove_all::<T>");
        let id = self.stores.id::<T>();
        self.erase(id, Indexes::All);
    }

    /// Whether the entity exists and has a `T`. Costs a lookup, and borrows nothing.
    #[inline]
    #[track_caller]
    pub fn has<T: Component>(&self, eid: Eid) -> bool {
        self.stores.check_spelling::<T>("has::<T>");
        let address = |index| self.stores.find::<T>()?.address(index);
        self.column().index_of(eid).and_then(address).is_some()
    }

    /// Reads a component, if the entity exists and has it. Costs a lookup and a borrow. To read
    /// many, [`Query::get`](crate::Query::get) is faster, since it borrows once.
    ///
    /// # Panics
    /// If `T` is borrowed for writing. A [hook](Self#hooks) borrows only the value that it is given.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn get<T: Component>(&self, eid: Eid) -> Option<Ref<'_, T>> {
        self.stores.check_spelling::<T>("get::<T>");
        let index = self.column().index_of(eid)?;
        Some(or_panic(self.stores.find::<T>()?.get(index)?))
    }

    /// As [`get`](Self::get), but says why there is no value.
    ///
    /// # Errors
    /// [`Error::NoEntity`], [`Error::NoComponent`] or [`Error::Borrowed`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn try_get<T: Component>(&self, eid: Eid) -> Result<Ref<'_, T>, Error> {
        self.stores.check_spelling::<T>("try_get::<T>");
        let index = self.index_of(eid)?;
        let found = self.stores.find::<T>().and_then(|typed| typed.get(index));
        found.unwrap_or(Err(Error::NoComponent { eid, name: type_name::<T>() }))
    }

    /// A component for writing, if the entity exists and has it. Costs a lookup. With only
    /// `&World`, use [`write`](Self::write).
    ///
    /// # Panics
    /// If `T` is a [`Link`](crate::Link).
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn get_mut<T: Component>(&mut self, eid: Eid) -> Option<&mut T> {
        self.stores.check_spelling::<T>("get_mut::<T>");
        self.stores.get_mut(self.column().index_of(eid)?)
    }

    /// As [`get_mut`](Self::get_mut), through `&World`. The result borrows all of `T` for writing.
    /// Costs a lookup and a borrow.
    ///
    /// ```
    /// let mut world = ecs_query::World::new();
    /// let orc = world.spawn((10u32,));
    /// world.spawn((orc,)); // A bullet.
    /// world.query::<&ecs_query::Eid>().for_each(|&hit| *world.write::<u32>(hit).unwrap() -= 1);
    /// assert_eq!(*world.get::<u32>(orc).unwrap(), 9);
    /// ```
    ///
    /// # Panics
    /// If `T` is borrowed, or is a [`Link`](crate::Link).
    #[inline]
    #[track_caller]
    pub fn write<T: Component>(&self, eid: Eid) -> Option<RefMut<'_, T>> {
        self.stores.check_spelling::<T>("write::<T>");
        Some(or_panic(self.stores.write(self.column().index_of(eid)?, self.top())?))
    }

    /// As [`write`](Self::write), but says why there is no value.
    ///
    /// # Errors
    /// [`Error::NoEntity`], [`Error::NoComponent`], [`Error::Borrowed`] or [`Error::ReadOnly`].
    #[inline]
    #[track_caller]
    pub fn try_write<T: Component>(&self, eid: Eid) -> Result<RefMut<'_, T>, Error> {
        self.stores.check_spelling::<T>("try_write::<T>");
        let found = self.stores.write(self.index_of(eid)?, self.top());
        found.unwrap_or(Err(Error::NoComponent { eid, name: type_name::<T>() }))
    }

    /// Drops the values of one type at `at`, and then [finishes](Self::finish) the call.
    pub(crate) fn erase(&mut self, id: ComponentId, at: Indexes<'_>) {
        let mut panics = Panics::default();
        self.erase_followed(id, at, &mut panics);
        self.finish(panics);
    }

    pub(crate) fn erase_followed(&mut self, id: ComponentId, at: Indexes<'_>, panics: &mut Panics) {
        if self.stores.at(id).is_followed() {
            self.announce_removal(&[id], at, panics);
        }
        self.stores.erase_type(id, at, panics);
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn take_followed<T: Component>(&mut self, index: u32) -> Option<T> {
        let id = self.stores.id::<T>();
        let store = self.stores.at(id);
        if !store.is_followed() || !store.set().contains(index) {
            return self.stores.take(index);
        }
        or_panic(store.check_writable());
        let mut panics = Panics::default();
        self.announce_removal(&[id], Indexes::One(index), &mut panics);
        let value = self.stores.take(index);
        self.apply_hook_commands(&mut panics);
        panics.resume_or(value)
    }
}
