//! The components of one entity, and of one type.
#![allow(unsafe_code)]

use std::any::type_name;

use atomic_refcell::AtomicRef;
use ecs_eid::Eid;

use super::World;
use crate::bundle::check;
use crate::component::is_tag;
use crate::{Added, Bundle, Changed, Component, Error, Ref};

impl World {
    /// Gives an entity these components, in place of any that it has of the same types. Costs a
    /// lookup, and moves at most one block for each.
    ///
    /// # Errors
    /// [`Error::NoEntity`] or [`Error::DuplicateComponent`]. The bundle is dropped.
    #[inline(always)]
    pub fn insert(&mut self, eid: Eid, bundle: impl Bundle) -> Result<(), Error> {
        check(&bundle)?;
        let index = self.index_of(eid)?;
        bundle.put(&mut self.stores, index);
        Ok(())
    }

    /// Takes a component from an entity, if the entity exists and has it. Costs a lookup, and
    /// moves at most one block.
    #[inline(always)]
    pub fn remove<T: Component>(&mut self, eid: Eid) -> Option<T> {
        self.stores.remove(self.column.index_of(eid)?)
    }

    /// Takes a tag or component from every entity. Costs in proportion to those that have it.
    pub fn remove_all<T: Component>(&mut self) {
        let id = self.stores.id::<T>();
        self.stores.clear_one(id);
    }

    /// Whether the entity exists and has a `T`. Costs a lookup, and borrows nothing.
    #[inline]
    pub fn has<T: Component>(&self, eid: Eid) -> bool {
        self.column.index_of(eid).is_some_and(|i| self.stores.get::<T>().get::<T>(i).is_some())
    }

    /// Reads a component, if the entity exists and has it. Costs a lookup and a borrow. To read
    /// many, [`Query::get`](crate::Query::get) is faster, since it borrows once.
    ///
    /// # Panics
    /// If `T` is borrowed for writing.
    #[inline]
    #[track_caller]
    pub fn get<T: Component>(&self, eid: Eid) -> Option<Ref<'_, T>> {
        match self.try_get(eid) {
            Err(error @ Error::Borrowed(_)) => error.raise(),
            found => found.ok(),
        }
    }

    /// As [`get`](Self::get), but says why there is no value.
    ///
    /// # Errors
    /// [`Error::NoEntity`], [`Error::NoComponent`] or [`Error::Borrowed`].
    #[inline(always)]
    pub fn try_get<T: Component>(&self, eid: Eid) -> Result<Ref<'_, T>, Error> {
        let (index, store) = (self.index_of(eid)?, self.stores.get::<T>());
        let value =
            store.get::<T>(index).ok_or(Error::NoComponent { eid, name: type_name::<T>() })?;
        // SAFETY: the slot holds a `T`, and the guard keeps writers away.
        Ok(Ref::guarded(AtomicRef::map(store.read()?, |()| unsafe { &*value })))
    }

    /// A component to change, if the entity exists and has it. Costs a lookup. Through `&World`,
    /// use [`Query::get`](crate::Query::get).
    #[inline(always)]
    pub fn get_mut<T: Component>(&mut self, eid: Eid) -> Option<&mut T> {
        self.stores.get_mut(self.column.index_of(eid)?)
    }

    /// From now on, sets [`Added<T>`] and [`Changed<T>`]. O(1). It does not compile for a tag.
    ///
    /// ```
    /// use ecs_query::{Changed, Eid, World};
    ///
    /// let mut world = World::new();
    /// let [_, hit] = [10u32, 20].map(|health| world.spawn((health,)));
    /// world.track::<u32>();
    /// *world.get_mut::<u32>(hit).unwrap() -= 1;
    /// assert_eq!(world.query::<Eid>().with::<Changed<u32>>().single(), Ok(hit));
    /// world.clear_changes::<u32>();
    /// ```
    pub fn track<T: Component>(&mut self) {
        const { assert!(!is_tag::<T>(), "a tag has no value whose changes could be tracked") };
        let id = self.stores.id::<T>();
        self.stores.track(id);
    }

    /// Takes [`Added<T>`] and [`Changed<T>`] from every entity. Costs what changed.
    pub fn clear_changes<T: Component>(&mut self) {
        self.remove_all::<Added<T>>();
        self.remove_all::<Changed<T>>();
    }
}
