//! The stores that the library fills itself: links, and the groups that entities were placed in.
//!
//! Their values are plain numbers, and change only through `&mut World`. So they are read as
//! copies, without a borrow, and without the Rust type that tells one such store from another.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use ecs_core::raw::{Panics, RawPool};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

use super::{Indexes, Store, Stores};
use crate::component::{ComponentId, Descriptor, Role};
use crate::relation::Policy;

/// The values of such a store, which are `V`s.
#[derive(Clone, Copy)]
pub(crate) struct Plain<'a, V> {
    pool: &'a RawPool,
    values: PhantomData<V>,
}

impl<V: Copy> Plain<'_, V> {
    #[inline(always)]
    pub(crate) fn get(self, index: u32) -> Option<V> {
        // SAFETY: the role of the store says that it holds `V`s, and nobody can borrow it for
        // writing.
        unsafe { self.pool.get_sized(index, size_of::<V>()).map(|value| value.cast::<V>().read()) }
    }
}

impl<'a> Plain<'a, Eid> {
    /// The values of a store's pool, if its descriptor is that of a relation.
    pub(super) fn of_links(pool: &'a RawPool, descriptor: &Descriptor) -> Option<Self> {
        matches!(descriptor.role(), Role::Link(_)).then_some(Plain { pool, values: PhantomData })
    }
}

impl Store {
    /// The targets, if it is the store of a relation.
    #[inline]
    pub(crate) fn links(&self) -> Option<(Plain<'_, Eid>, Policy)> {
        let Role::Link(policy) = self.descriptor.role() else { return None };
        Some((Plain { pool: &self.pool, values: PhantomData }, policy))
    }

    /// The groups of a store of placements.
    pub(crate) fn placements(&self) -> Plain<'_, u32> {
        assert_eq!(self.descriptor.role(), Role::Placement);
        Plain { pool: &self.pool, values: PhantomData }
    }
}

impl Stores {
    /// Changes the target of a link that has arrived, and is not indexed yet.
    pub(crate) fn redirect(&mut self, id: ComponentId, index: u32, target: Eid) {
        let store = self.at_mut(id);
        if let Some(link) = store.links().and(store.pool.get(index)) {
            // SAFETY: the slot holds an eid, and `&mut self` is exclusive.
            unsafe { link.cast::<Eid>().write(target) };
        }
    }

    /// Sets or clears a placement.
    pub(crate) fn set_placement(
        &mut self,
        id: ComponentId,
        index: u32,
        group: Option<u32>,
        column: &Column,
    ) {
        assert_eq!(self.at(id).descriptor.role(), Role::Placement);
        let Some(group) = group else {
            return self.erase_placements(id, Indexes::One(index), column);
        };
        // SAFETY: a store of placements holds `u32`s.
        unsafe { self.listed(id).pool.insert(index, group) };
        if self.at(id).is_recorded() {
            self.record_changed(id, index);
        }
    }

    pub(crate) fn erase_placements(&mut self, id: ComponentId, at: Indexes<'_>, column: &Column) {
        self.at_mut(id).shadow_mut().into_iter().for_each(|shadow| shadow.lose(at, column));
        self.erase_type(id, at, &mut Panics::default());
    }
}
