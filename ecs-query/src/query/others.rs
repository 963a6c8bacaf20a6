//! Reaching other entities from inside a loop.
#![allow(unsafe_code)]

use std::any::type_name;
use std::fmt;

use atomic_refcell::{AtomicRef, AtomicRefMut};
use ecs_eid::Eid;

use super::{Query, Term};
use crate::error::Error;
use crate::store::{Ref, RefMut, TypedStore};
use crate::types::{Component, Key};
use crate::world::{LinkGraph, World};

/// Access to the components of every entity except the current one, even to the types that the
/// query is writing. Each method costs a lookup.
pub struct Others<'a> {
    world: &'a World,
    current: u32,
    /// Whether the query has borrowed a type for writing.
    writes: fn(Key) -> bool,
}

#[inline]
fn writes<Q: Term>(key: Key) -> bool {
    let mut found = false;
    Q::types(&mut |other, _, writes| found |= writes && other == key);
    found
}

impl<Q: Term> Query<'_, Q> {
    /// As [`for_each`](Self::for_each), and `visit` can reach other entities. It sees what the pass
    /// has written so far. Marking another entity as changed does not make the pass visit it.
    ///
    /// ```
    /// use ecs_query::{Eid, World};
    ///
    /// struct Parent(Eid);
    /// struct Depth(u32);
    ///
    /// let mut world = World::new();
    /// let root = world.spawn((Depth(0),));
    /// let child = world.spawn((Parent(root), Depth(0)));
    /// let leaf = world.spawn((Parent(child), Depth(0)));
    ///
    /// world.query::<(&Parent, &mut Depth)>().for_each_with(|(parent, depth), others| {
    ///     depth.0 = others.get::<Depth>(parent.0).map_or(0, |above| above.0 + 1);
    /// });
    /// assert_eq!(world.get::<Depth>(leaf).unwrap().0, 2);
    /// ```
    #[inline]
    pub fn for_each_with(&mut self, mut visit: impl FnMut(Q::Item<'_>, &mut Others<'_>)) {
        let world = self.world;
        // `visit` must accept items of any lifetime, so it cannot keep an item and later reach the
        // same entity through `Others`.
        self.for_each_indexed(move |current, item| {
            visit(item, &mut Others::beside::<Q>(world, current));
        });
    }
}

impl<'a> Others<'a> {
    /// For a query of `Q` whose only live item is that of `current`.
    #[inline(always)]
    pub(super) fn beside<Q: Term>(world: &'a World, current: u32) -> Others<'a> {
        Others { world, current, writes: writes::<Q> }
    }

    #[inline(always)]
    fn is_only_writer<T: Component>(&self, typed: TypedStore<'_, T>) -> bool {
        (self.writes)(Key::of::<T>()) && !typed.store().is_split()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn find<T: Component>(&self, eid: Eid) -> Result<(TypedStore<'a, T>, u32, *mut T), Error> {
        let index = self.world.index_of(eid)?;
        if index == self.current {
            return Err(Error::SameEntity(eid));
        }
        let found = self
            .world
            .stores
            .find::<T>()
            .and_then(|typed| Some((typed, index, typed.address(index)?)));
        found.ok_or(Error::NoComponent { eid, name: type_name::<T>() })
    }

    /// Reads a component of another entity.
    ///
    /// # Errors
    /// [`Error::SameEntity`] for the current entity, [`Error::NoEntity`], [`Error::NoComponent`],
    /// or [`Error::Borrowed`] if something outside this query is writing `T`, or it is
    /// [split](World::split).
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn get<T: Component>(&self, eid: Eid) -> Result<Ref<'_, T>, Error> {
        self.world.stores.check_spelling::<T>("get::<T>");
        let (typed, _, value) = self.find::<T>(eid)?;
        // SAFETY: the slot holds a `T`. Either a guard keeps writers away, or the query is the only
        // writer: its one item is for another index, and `&self` excludes `get_mut`.
        let read = || unsafe { &*value };
        Ok(match self.is_only_writer(typed) {
            true => Ref::unguarded(read()),
            false => Ref::guarded(AtomicRef::map(typed.store().borrow()?, |()| read())),
        })
    }

    /// A component of another entity, for writing.
    ///
    /// # Errors
    /// As for [`get`](Self::get). It is also [`Error::Borrowed`] if `T` is being read, even by
    /// this query, unless that is from [`query_mut`](World::query_mut): ask for `&mut T` there. A
    /// link is [`Error::ReadOnly`].
    #[inline]
    #[track_caller]
    pub fn get_mut<T: Component>(&mut self, eid: Eid) -> Result<RefMut<'_, T>, Error> {
        self.world.stores.check_spelling::<T>("get_mut::<T>");
        let (typed, index, value) = self.find::<T>(eid)?;
        typed.store().check_writable()?;
        // SAFETY: the slot holds a `T`. Either a guard is exclusive, or the query's is: its one
        // item is for another index, and `&mut self` excludes other references from here.
        let write = || unsafe { &mut *value };
        let value = match self.is_only_writer(typed) {
            true => RefMut::unguarded(write()),
            false => RefMut::guarded(AtomicRefMut::map(typed.store().borrow_mut()?, |()| write())),
        };
        if let Some(recorder) = self.world.stores.recorder(typed.store(), self.world.top())? {
            recorder.record(index);
        }
        Ok(value)
    }

    /// Whether the entity exists and has the tag or component `T`. It borrows nothing, so the
    /// current entity may be asked about too.
    #[inline]
    #[track_caller]
    pub fn has<T: Component>(&self, eid: Eid) -> bool {
        self.world.has::<T>(eid)
    }
}

/// Reads the values of one type while a query has one live item. It borrows the store once, for the
/// whole pass.
pub(super) struct OtherValues<'a, T> {
    typed: TypedStore<'a, T>,
    /// `None` if the query has borrowed them for writing.
    _guard: Option<AtomicRef<'a, ()>>,
}

impl<'a, T: Component> OtherValues<'a, T> {
    /// For an open query of `Q`.
    #[inline]
    pub(super) fn beside<Q: Term>(world: &'a World) -> Result<Self, Error> {
        let typed = world.stores.find_or_make::<T>();
        let is_only_writer = writes::<Q>(Key::of::<T>()) && !typed.store().is_split();
        let guard = (!is_only_writer).then(|| typed.store().borrow());
        Ok(OtherValues { typed, _guard: guard.transpose()? })
    }

    /// The value of the target of `current`. The result may be used only while the query's one live
    /// item is that of `current`.
    #[inline(always)]
    pub(super) fn of_target(&self, graph: Option<LinkGraph<'_>>, current: u32) -> Option<&T> {
        let index = graph?.live_target(current)?;
        // SAFETY: the slot holds a `T`. Either the guard keeps writers away, or the query is the
        // only writer, and its one item is for another index.
        self.typed.address(index).filter(|_| index != current).map(|value| unsafe { &*value })
    }
}

impl fmt::Debug for Others<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Others")
            .field("current", &self.world.column().eid_at(self.current))
            .finish()
    }
}
