//! The terms that ask whether an entity has a type.

use std::any::{TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;

use atomic_refcell::AtomicRefMut;
use ecs_core::raw::Bits;

use super::Term;
use crate::component::vouch_for_tag;
use crate::sealed::Sealed;
use crate::store::Store;
use crate::{Component, Error, World};

/// A term whose item is a `bool`: whether the entity has the tag or component `T`. It borrows
/// nothing.
#[derive(Debug)]
pub struct Has<T>(PhantomData<fn() -> T>);

impl<T> Sealed for Has<T> {}

impl<T: Component> Term for Has<T> {
    type Item<'q> = bool;
    type State<'w> = &'w Store;
    type Guard<'w> = ();
    type Cursor = ();
    const NO_CURSOR: () = ();

    #[inline(always)]
    fn open(world: &World) -> Result<(&Store, ()), Error> {
        Ok((world.stores.get::<T>(), ()))
    }

    #[inline(always)]
    unsafe fn fetch<'q, 'w: 'q>(store: Self::State<'w>, (): (), start: u32, at: usize) -> bool {
        store.get::<T>(start + at as u32).is_some()
    }
}

/// A term and its item: reads, sets and clears the tag `T` on the current entity.
///
/// A change takes effect at once. The query may filter on the same tag, and may run in parallel.
/// It borrows `T` for writing, and does not compile unless `T` is a tag. Every method is O(1).
///
/// ```
/// use ecs_query::{Flag, World};
///
/// #[derive(Default)]
/// struct Dirty;
///
/// let mut world = World::new();
/// let eid = world.spawn((Dirty,));
/// world.query::<Flag<Dirty>>().with::<Dirty>().for_each(|dirty| dirty.clear());
/// assert!(!world.has::<Dirty>(eid));
/// ```
pub struct Flag<'q, T> {
    bits: &'q Bits,
    index: u32,
    tag: PhantomData<fn() -> T>,
}

impl<T> Flag<'_, T> {
    /// Whether the entity has the tag.
    #[inline]
    pub fn get(&self) -> bool {
        self.bits.contains(self.index)
    }

    /// Gives the entity the tag.
    #[inline]
    pub fn set(&self) {
        self.bits.insert_shared(self.index as usize / 64, 1 << (self.index % 64));
    }

    /// Takes the tag from the entity.
    #[inline]
    pub fn clear(&self) {
        self.bits.remove_shared(self.index as usize / 64, 1 << (self.index % 64));
    }

    /// Sets the tag if `on`, and otherwise clears it.
    #[inline]
    pub fn set_to(&self, on: bool) {
        if on { self.set() } else { self.clear() }
    }
}

impl<T> fmt::Debug for Flag<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Flag<{}>({})", type_name::<T>(), self.get())
    }
}

impl<T> Sealed for Flag<'_, T> {}

impl<T: Component + Default> Term for Flag<'_, T> {
    type Item<'q> = Flag<'q, T>;
    type State<'w> = &'w Bits;
    type Guard<'w> = AtomicRefMut<'w, ()>;
    type Cursor = ();
    const NO_CURSOR: () = ();

    #[inline(always)]
    fn types(visit: &mut impl FnMut(TypeId, &'static str, bool)) {
        visit(TypeId::of::<T>(), type_name::<T>(), true);
    }

    #[inline]
    fn open(world: &World) -> Result<(&Bits, Self::Guard<'_>), Error> {
        vouch_for_tag::<T>();
        let store = world.stores.shared_tag::<T>();
        let guard = store.write()?;
        Ok((world.stores.shared_bits(store, world.top()), guard))
    }

    #[inline(always)]
    unsafe fn fetch<'q, 'w: 'q>(
        bits: Self::State<'w>,
        (): (),
        start: u32,
        at: usize,
    ) -> Flag<'q, T> {
        Flag { bits, index: start + at as u32, tag: PhantomData }
    }
}
