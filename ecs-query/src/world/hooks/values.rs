//! The two ways in which a hook gets a value: as a `&mut T`, or as a [`DynMut`].

use std::any::Any;
use std::marker::PhantomData;

use crate::error::Error;
use crate::store::{Copies, DynMut, OwnedValue, Store, Stores, TypedStore};
use crate::types::{Component, DynType, TypeKind};

/// How the hooks of a list get their values. [`RustType`] and [`DynType`] implement it.
pub(super) trait ValueAccess: Copy + Send + 'static {
    /// What a hook gets a `&mut` to.
    type Value<'a>;

    /// A reference to the type's store, in the form that [`lend`](Self::lend) needs.
    type StoreRef<'w>: Copy;

    fn find(self, stores: &Stores) -> (&Store, Self::StoreRef<'_>);

    /// Calls `visit` on the value at `index`, if there is one.
    fn lend(
        self,
        found: Self::StoreRef<'_>,
        index: u32,
        visit: impl FnOnce(&mut Self::Value<'_>),
    ) -> Result<(), Error>;

    /// Calls `visit` on a value that an insert has replaced.
    fn lend_replaced(self, old: &mut dyn Any, visit: impl FnOnce(&mut Self::Value<'_>));

    /// Calls `visit` on each value that a rollback has replaced.
    fn lend_reverted(self, old: &mut Copies, visit: impl FnMut(&mut Self::Value<'_>));

    /// Of two descriptions of the same type, the one that knows more.
    fn more_specific(self, _other: Self) -> Self {
        self
    }
}

const SAME_TYPE: &str = "it came from the store of this type";

/// Values of the Rust type `T`.
pub(super) struct RustType<T>(PhantomData<fn(T) -> T>);

impl<T> RustType<T> {
    pub(super) const NEW: Self = RustType(PhantomData);
}

impl<T> Clone for RustType<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for RustType<T> {}

impl<T: Component> ValueAccess for RustType<T> {
    type Value<'a> = T;
    type StoreRef<'w> = TypedStore<'w, T>;

    fn find(self, stores: &Stores) -> (&Store, TypedStore<'_, T>) {
        let typed = stores.find_or_make();
        (typed.store(), typed)
    }

    #[inline]
    fn lend(
        self,
        typed: TypedStore<'_, T>,
        index: u32,
        visit: impl FnOnce(&mut T),
    ) -> Result<(), Error> {
        typed.lend(index, visit)
    }

    fn lend_replaced(self, old: &mut dyn Any, visit: impl FnOnce(&mut T)) {
        visit(OwnedValue::downcast_any(old).expect(SAME_TYPE));
    }

    fn lend_reverted(self, old: &mut Copies, visit: impl FnMut(&mut T)) {
        old.values_mut().iter_mut().for_each(visit);
    }
}

impl ValueAccess for DynType {
    type Value<'a> = DynMut<'a>;
    type StoreRef<'w> = &'w Store;

    fn find(self, stores: &Stores) -> (&Store, &Store) {
        let store = stores.store_for(self.descriptor());
        (store, store)
    }

    fn lend(
        self,
        store: &Store,
        index: u32,
        visit: impl FnOnce(&mut DynMut<'_>),
    ) -> Result<(), Error> {
        store.lend_dyn(self, index, visit)
    }

    fn lend_replaced(self, old: &mut dyn Any, visit: impl FnOnce(&mut DynMut<'_>)) {
        visit(&mut DynMut::of_any(self, old).expect(SAME_TYPE));
    }

    fn lend_reverted(self, old: &mut Copies, mut visit: impl FnMut(&mut DynMut<'_>)) {
        old.values_dyn(self).for_each(|mut value| visit(&mut value));
    }

    /// Prefers the description that knows the type is a link. `DynType::of::<Link<R>>()` does not.
    fn more_specific(self, other: DynType) -> DynType {
        if other.kind() == TypeKind::Link { other } else { self }
    }
}
