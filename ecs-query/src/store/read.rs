//! Making references to the values in a store. Queries get addresses from here or from a join, and
//! make their own references in `query/term/` and `query/dynamic/`.
//!
//! Each function checks the type against the store's descriptor, or takes a [`TypedStore`], which
//! has been checked already. It then takes the store's borrow flag, or requires `&mut`.
#![allow(unsafe_code)]

use std::any::TypeId;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::{ptr, slice};

use atomic_refcell::{AtomicRef, AtomicRefMut};
use ecs_core::raw::{Bits, Join, RawPool, Set, Space};
use ecs_eid::Eid;

use super::{Cloner, DynMut, DynRef, OwnedValue, Ref, RefMut, Store, Stores};
use crate::error::{Error, or_panic};
use crate::types::{
    ByteAccess, Component, ComponentId, Descriptor, DynType, Key, Policy, Role, is_tag,
};

/// A store that is known to be that of `T`.
#[derive(Debug)]
pub struct TypedStore<'a, T> {
    store: &'a Store,
    values: PhantomData<fn() -> T>,
}

impl<T> Clone for TypedStore<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for TypedStore<'_, T> {}

impl Stores {
    /// The store of `T`, if there is one yet.
    #[inline]
    pub(crate) fn find<T: Component>(&self) -> Option<TypedStore<'_, T>> {
        self.store_of::<T>().map(|store| TypedStore { store, values: PhantomData })
    }

    /// The store of `T`, which is made if there is none. A caller that keeps the store must use
    /// this and not [`find`](Self::find), or it would miss values that the type gains later. It
    /// panics for a struct that derives `Bundle`.
    #[inline]
    pub(crate) fn find_or_make<T: Component>(&self) -> TypedStore<'_, T> {
        #[cold]
        #[inline(never)]
        fn search<T: Component>(stores: &Stores) -> &Store {
            stores
                .search(Key::of::<T>())
                .unwrap_or_else(|| stores.make_late(Descriptor::of::<T>))
                .as_component()
        }
        let store = self.guess::<T>().map_or_else(|| search::<T>(self), |id| self.at(id));
        TypedStore { store, values: PhantomData }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub(crate) fn get_mut<T: Component>(&mut self, index: u32) -> Option<&mut T> {
        let typed = self.find::<T>()?;
        let value = typed.address(index)?;
        if typed.store.is_recorded() {
            self.record_handed_out::<T>(index);
        }
        // SAFETY: the slot holds a `T`, recording does not move it, and `&mut self` is exclusive.
        Some(unsafe { &mut *value })
    }

    /// Borrows the value at `index` for writing, if there is one. All indexes are below `top`.
    #[inline]
    pub(crate) fn write<T: Component>(
        &self,
        index: u32,
        top: u32,
    ) -> Option<Result<RefMut<'_, T>, Error>> {
        let typed = self.find::<T>()?;
        let value = typed.address(index)?;
        Some(typed.store.borrow_mut().and_then(|guard| {
            self.recorder(typed.store, top)?.inspect(|recorder| recorder.record(index));
            // SAFETY: the slot holds a `T`, the guard is exclusive, and `recorder` refuses a link.
            Ok(RefMut::guarded(AtomicRefMut::map(guard, |()| unsafe { &mut *value })))
        }))
    }

    #[inline(never)]
    #[track_caller]
    fn record_handed_out<T: Component>(&mut self, index: u32) {
        let id = self
            .guess::<T>()
            .unwrap_or_else(|| self.search_or_register(Key::of::<T>(), Descriptor::of::<T>));
        or_panic(self.at(id).check_writable());
        self.record_changed(id, index);
    }

    /// The value at `index` for writing, if there is one. It is recorded as changed.
    pub(crate) fn get_dyn_mut(
        &mut self,
        of: DynType,
        index: u32,
    ) -> Option<Result<DynMut<'_>, Error>> {
        let id = self.register(of.descriptor());
        self.hand_out((id, of), index, true)
    }

    /// As [`get_dyn_mut`](Self::get_dyn_mut), where `id` is the store of `of`. The value is
    /// recorded as changed only if `is_written`.
    #[inline(always)]
    pub(super) fn hand_out(
        &mut self,
        (id, of): (ComponentId, DynType),
        index: u32,
        is_written: bool,
    ) -> Option<Result<DynMut<'_>, Error>> {
        let value = self.at(id).locate_as(of, index)?;
        if let Err(error) = self.at(id).check_writable() {
            return Some(Err(error));
        } else if is_written && self.at(id).is_recorded() {
            self.record_changed(id, index);
        }
        // SAFETY: `locate_as` checked that the slot holds a value of `of`, recording does not move
        // it, and `&mut self` is exclusive.
        Some(Ok(unsafe { DynMut::new(of, value) }))
    }

    /// As [`Store::bytes`], for writing. The value is recorded as changed. Returns `None` if the
    /// type has padding or a `bool`.
    #[inline(always)]
    pub(super) fn bytes_mut(&mut self, id: ComponentId, index: u32) -> Option<&mut [u8]> {
        let Store { pool, descriptor, .. } = self.at(id);
        let value = pool.get(index).filter(|_| descriptor.byte_access() == ByteAccess::Write)?;
        let size = descriptor.size();
        if self.at(id).is_recorded() {
            self.record_changed(id, index);
        }
        // SAFETY: the descriptor says that any bytes are a value, recording does not move it, and
        // `&mut self` is exclusive.
        Some(unsafe { slice::from_raw_parts_mut(value, size) })
    }
}

impl<'a, T: Component> TypedStore<'a, T> {
    #[inline(always)]
    pub(crate) fn store(self) -> &'a Store {
        self.store
    }

    /// As [`Store::set`], but the compiler knows which kind it is.
    #[inline(always)]
    pub(crate) fn set(self) -> Set<'a> {
        if is_tag::<T>() { Set::Tag(&self.store.tag) } else { Set::Pool(&self.store.pool) }
    }

    /// The address of the value at `index`.
    #[inline(always)]
    pub(crate) fn address(self, index: u32) -> Option<*mut T> {
        if is_tag::<T>() {
            return self.store.tag.get().contains(index).then_some(ptr::dangling_mut());
        }
        // SAFETY: the pool has the shape of `T`.
        unsafe { self.store.pool.get_sized(index, size_of::<T>()) }.map(<*mut u8>::cast)
    }

    /// Borrows the value at `index`, if there is one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn get(self, index: u32) -> Option<Result<Ref<'a, T>, Error>> {
        let value = self.address(index)?;
        // SAFETY: the slot holds a `T`, and `borrow_value` has ruled out writers.
        let read = || unsafe { &*value };
        Some(self.store.borrow_value(index).map(|guard| match guard {
            Some(guard) => Ref::guarded(AtomicRef::map(guard, |()| read())),
            None => Ref::unguarded(read()),
        }))
    }

    /// Calls `visit`, which runs a hook, on the value at `index`, if there is one. It records no
    /// write. For a link, `visit` gets a copy, since others read links without a borrow.
    pub(crate) fn lend(self, index: u32, visit: impl FnOnce(&mut T)) -> Result<(), Error> {
        let Some(value) = self.address(index) else { return Ok(()) };
        if self.store.links().is_some() {
            // SAFETY: the slot holds a link, which is a plain eid that nobody is writing.
            visit(&mut ManuallyDrop::new(unsafe { value.read() }));
        } else {
            let _loan = self.store.lend_value(index)?;
            // SAFETY: the slot holds a `T`, and the loan is the only access to it.
            visit(unsafe { &mut *value });
        }
        Ok(())
    }
}

/// A store that is borrowed for reading.
pub(crate) struct ReadGuard<'a> {
    store: &'a Store,
    _guard: AtomicRef<'a, ()>,
}

impl<'a> ReadGuard<'a> {
    pub(crate) fn new(store: &'a Store) -> Result<ReadGuard<'a>, Error> {
        Ok(ReadGuard { store, _guard: store.borrow()? })
    }

    pub(crate) fn store(&self) -> &'a Store {
        self.store
    }

    /// The value at `index`. It panics unless this is the store of `T`.
    #[inline]
    pub(crate) fn get<T: Component>(&self, index: u32) -> Option<&T> {
        assert_eq!(self.store.descriptor.key(), Key::of::<T>());
        let typed = TypedStore::<T> { store: self.store, values: PhantomData };
        // SAFETY: the slot holds a `T`, and the guard keeps writers away.
        typed.address(index).map(|value| unsafe { &*value })
    }

    /// Calls `visit` with slices of the values at the live indexes among `indexes`, in order.
    #[cfg_attr(not(feature = "serde"), expect(dead_code, reason = "only saving reads slices"))]
    pub(crate) fn for_each_slice<'r, T: Component>(
        &'r self,
        space: &Space,
        indexes: &Bits,
        mut visit: impl FnMut(&'r [T]),
    ) {
        assert!(self.store.descriptor.holds::<T>());
        let typed = TypedStore::<T> { store: self.store, values: PhantomData };
        Join::of(space, [Set::Bits(indexes), self.store.set()]).for_each_run(|run| {
            // Only a change tag can lose an index during the borrow, and its values take no bytes.
            let first = typed.address(run.start).unwrap_or(ptr::dangling_mut());
            // SAFETY: the store has each index of the run, their values are adjacent, and the
            // guard keeps writers away.
            visit(unsafe { slice::from_raw_parts(first, run.len()) });
        });
    }

    /// The value at `index`. It panics unless this is the store of `of`.
    #[inline]
    pub(crate) fn get_dyn(&self, of: DynType, index: u32) -> Option<DynRef<'_>> {
        // SAFETY: `locate_as` checked that the slot holds a value of `of`, and the guard keeps
        // writers away.
        self.store().locate_as(of, index).map(|value| unsafe { DynRef::new(of, value, None) })
    }

    /// A clone of the value at `index`, if there is one.
    pub(crate) fn clone_at(&self, cloner: Cloner, index: u32) -> Option<OwnedValue> {
        let (store, clones) = (self.store(), cloner.clones_for(self.store()));
        let (of, value) = (DynType::describing(&store.descriptor), store.locate(index)?);
        // SAFETY: the store holds the cloner's type, and the guard keeps writers away.
        Some(unsafe { OwnedValue::new(of, |memory| clones.run(value, memory, 1)) })
    }
}

impl Store {
    /// The dangling, aligned address that stands for every value of a tag.
    pub(super) fn tag_address(&self) -> *mut u8 {
        ptr::without_provenance_mut(self.descriptor.shape().layout().align())
    }

    /// The address of the value at `index`.
    #[inline]
    pub(crate) fn locate(&self, index: u32) -> Option<*mut u8> {
        match self.descriptor.is_tag() {
            true => self.tag.get().contains(index).then(|| self.tag_address()),
            false => self.pool.get(index),
        }
    }

    /// As [`locate`](Self::locate), but panics unless this is the store of `of`.
    #[inline]
    fn locate_as(&self, of: DynType, index: u32) -> Option<*mut u8> {
        assert!(self.descriptor.key() == of.key());
        self.locate(index)
    }

    /// Borrows the value at `index`, if there is one.
    pub(crate) fn get_dyn(&self, of: DynType, index: u32) -> Option<Result<DynRef<'_>, Error>> {
        let value = self.locate_as(of, index)?;
        // SAFETY: `locate_as` checked that the slot holds a value of `of`, and `borrow_value` has
        // ruled out writers.
        Some(self.borrow_value(index).map(|guard| unsafe { DynRef::new(of, value, guard) }))
    }

    /// As [`TypedStore::lend`], for a type that is named at run time.
    pub(crate) fn lend_dyn(
        &self,
        of: DynType,
        index: u32,
        visit: impl FnOnce(&mut DynMut<'_>),
    ) -> Result<(), Error> {
        let Some(value) = self.locate_as(of, index) else { return Ok(()) };
        if let Some(mut copy) = self.links().and_then(|(links, _)| links.get(index)) {
            // SAFETY: a link is laid out as an eid, and nothing else refers to the local copy.
            visit(&mut unsafe { DynMut::new(of, ptr::from_mut::<Eid>(&mut copy).cast()) });
        } else {
            let _loan = self.lend_value(index)?;
            // SAFETY: `locate_as` checked that the slot holds a value of `of`, and the loan is the
            // only access to it.
            visit(&mut unsafe { DynMut::new(of, value) });
        }
        Ok(())
    }

    /// The bytes of the record or raw bytes at `index`, if there are any.
    #[inline(always)]
    pub(super) fn bytes(&mut self, index: u32) -> Option<&[u8]> {
        let value =
            self.pool.get(index).filter(|_| self.descriptor.byte_access() != ByteAccess::None)?;
        // SAFETY: the descriptor says that all bytes of a value are initialised, and `&mut self`
        // keeps writers away.
        Some(unsafe { slice::from_raw_parts(value, self.descriptor.size()) })
    }

    /// The value at `index`, if there is one and this is the store of an opaque type of `T`s.
    #[inline(always)]
    pub(super) fn opaque<T: Component>(&mut self, index: u32) -> Option<&T> {
        let value = self.pool.get(index).filter(|_| self.descriptor.wraps(TypeId::of::<T>()))?;
        // SAFETY: the store holds `T`s, and `&mut self` keeps writers away.
        Some(unsafe { &*value.cast() })
    }

    /// The targets and the relation's policy, if this is the store of a relation.
    #[inline]
    pub(crate) fn links(&self) -> Option<(InternalValues<'_, Eid>, Policy)> {
        let Role::Link(policy) = self.descriptor.role() else { return None };
        Some((InternalValues { pool: &self.pool, values: PhantomData }, policy))
    }

    /// The assigned groups. It panics unless this is the store of a `GroupOf`.
    pub(crate) fn assigned_groups(&self) -> InternalValues<'_, u32> {
        assert_eq!(self.descriptor.role(), Role::AssignedGroup);
        InternalValues { pool: &self.pool, values: PhantomData }
    }
}

/// Reads the values of a store that only the library writes: links, or the groups that `group_by`
/// assigned.
///
/// These values are plain numbers, and change only through `&mut World`. So they are read by copy,
/// without the borrow flag.
#[derive(Clone, Copy)]
pub(crate) struct InternalValues<'a, V> {
    pool: &'a RawPool,
    values: PhantomData<V>,
}

impl<V: Copy> InternalValues<'_, V> {
    #[inline(always)]
    pub(crate) fn get(self, index: u32) -> Option<V> {
        // SAFETY: the role of the store says that it holds `V`s, and nobody can borrow it for
        // writing.
        unsafe { self.pool.get_sized(index, size_of::<V>()).map(|value| value.cast::<V>().read()) }
    }
}

impl<'a> InternalValues<'a, Eid> {
    /// The values of a store's pool, if its descriptor is that of a relation.
    pub(super) fn of_links(pool: &'a RawPool, descriptor: &Descriptor) -> Option<Self> {
        matches!(descriptor.role(), Role::Link(_))
            .then_some(InternalValues { pool, values: PhantomData })
    }
}
