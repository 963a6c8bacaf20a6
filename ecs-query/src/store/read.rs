//! References to the values in a store, and to resources.
#![allow(unsafe_code)]

use std::any::{Any, type_name};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use atomic_refcell::{AtomicRef, AtomicRefCell, AtomicRefMut};
use ecs_core::raw::{Bits, Join, Set, Space};

use super::{Ref, RefMut, Store, Stores};
use crate::component::{Descriptor, Key, is_tag};
use crate::error::or_panic;
use crate::{Component, Error};

/// A store that is known to be that of `T`.
#[derive(Debug)]
pub struct Typed<'a, T> {
    store: &'a Store,
    values: PhantomData<fn() -> T>,
}

impl<T> Clone for Typed<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Typed<'_, T> {}

impl Stores {
    /// The store of `T`, if there is one yet.
    #[inline]
    pub(crate) fn find<T: Component>(&self) -> Option<Typed<'_, T>> {
        self.store_of::<T>().map(|store| Typed { store, values: PhantomData })
    }

    /// The store of `T`, which is made if need be. Whoever keeps a store must use this, or would
    /// miss what the type gains meanwhile.
    #[inline]
    pub(crate) fn find_or_make<T: Component>(&self) -> Typed<'_, T> {
        let store = self.store_of::<T>().unwrap_or_else(|| self.make_late(Descriptor::of::<T>));
        Typed { store, values: PhantomData }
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

    #[inline(never)]
    #[track_caller]
    fn record_handed_out<T: Component>(&mut self, index: u32) {
        let id = self.id::<T>();
        or_panic(self.at(id).check_writable());
        self.record_changed(id, index);
    }
}

impl<'a, T: Component> Typed<'a, T> {
    #[inline(always)]
    pub(crate) fn store(self) -> &'a Store {
        self.store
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
        // SAFETY: the slot holds a `T`, and the guard keeps writers away.
        let read = |guard| Ref::guarded(AtomicRef::map(guard, |()| unsafe { &*value }));
        Some(self.store.borrow().map(read))
    }

    /// Lets a hook have the value at `index`, if there is one, and records no write. Of a link it
    /// gets a copy, since links are read without a borrow.
    pub(crate) fn lend(self, index: u32, visit: impl FnOnce(&mut T)) -> Result<(), Error> {
        let Some(value) = self.address(index) else { return Ok(()) };
        if self.store.links().is_some() {
            // SAFETY: the slot holds a link, which is a plain eid that nobody is writing.
            visit(&mut ManuallyDrop::new(unsafe { value.read() }));
        } else {
            let _guard = self.store.borrow_mut()?;
            // SAFETY: the slot holds a `T`, and the guard is exclusive.
            visit(unsafe { &mut *value });
        }
        Ok(())
    }
}

/// A store that nobody can write for as long as this exists.
pub(crate) struct Reading<'a> {
    store: &'a Store,
    _guard: AtomicRef<'a, ()>,
}

impl<'a> Reading<'a> {
    pub(crate) fn new(store: &'a Store) -> Result<Reading<'a>, Error> {
        Ok(Reading { store, _guard: store.borrow()? })
    }

    pub(crate) fn store(&self) -> &'a Store {
        self.store
    }

    /// The value at `index`, in the store of `T`.
    #[inline]
    pub(crate) fn get<T: Component>(&self, index: u32) -> Option<&T> {
        assert_eq!(self.store.descriptor.key(), Key::of::<T>());
        let typed = Typed::<T> { store: self.store, values: PhantomData };
        // SAFETY: the slot holds a `T`, and the guard keeps writers away.
        typed.address(index).map(|value| unsafe { &*value })
    }

    /// Calls `visit` with the values at the live ones among `indexes`, in order.
    #[cfg_attr(not(feature = "serde"), expect(dead_code, reason = "only saving reads slices"))]
    pub(crate) fn for_each_slice<'r, T: Component>(
        &'r self,
        space: &Space,
        indexes: &Bits,
        mut visit: impl FnMut(&'r [T]),
    ) {
        assert!(self.store.descriptor.holds::<T>());
        let typed = Typed::<T> { store: self.store, values: PhantomData };
        Join::of(space, [Set::Bits(indexes), self.store.set()]).for_each_run(|run| {
            // Only a mark can lose an index meanwhile, and its values take no bytes.
            let first = typed.address(run.start).unwrap_or(ptr::dangling_mut());
            // SAFETY: the store has each index of the run, their values are adjacent, and the
            // guard keeps writers away.
            visit(unsafe { std::slice::from_raw_parts(first, run.len()) });
        });
    }
}

/// A value of which a world has one.
pub(crate) struct Resource {
    name: &'static str,
    value: AtomicRefCell<Box<dyn Any + Send + Sync>>,
    /// Whether it was not handed out for writing since the world's base took a clone of it.
    is_copied: AtomicBool,
}

impl Resource {
    pub(crate) fn new<T: Component>(value: T) -> Resource {
        let value = AtomicRefCell::new(Box::new(value) as _);
        Resource { name: type_name::<T>(), value, is_copied: false.into() }
    }

    pub(crate) fn is_copied(&self) -> bool {
        self.is_copied.load(Relaxed)
    }

    pub(crate) fn set_copied(&self, is_copied: bool) {
        self.is_copied.store(is_copied, Relaxed);
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    /// Borrows the value, which is a `T`.
    pub(crate) fn get<T: Component>(&self) -> Result<Ref<'_, T>, Error> {
        let guard = self.value.try_borrow().map_err(|_| Error::Borrowed(self.name))?;
        let typed = AtomicRef::map(guard, |value| value.downcast_ref().expect("keyed by type"));
        Ok(Ref::guarded(typed))
    }

    pub(crate) fn get_mut<T: Component>(&self) -> Result<RefMut<'_, T>, Error> {
        let guard = self.value.try_borrow_mut().map_err(|_| Error::Borrowed(self.name))?;
        self.is_copied.store(false, Relaxed);
        let typed = AtomicRefMut::map(guard, |value| value.downcast_mut().expect("keyed by type"));
        Ok(RefMut::guarded(typed))
    }

    pub(crate) fn into_inner<T: Component>(self) -> Option<T> {
        // The cell's own `into_inner` asserts that no guard was ever forgotten.
        // SAFETY: the cell is owned here, so no guard of it can be used again.
        let value = unsafe { self.value.as_ptr().replace(Box::new(())) };
        value.downcast().ok().map(|value| *value)
    }
}
