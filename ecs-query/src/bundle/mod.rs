//! Sets of components that are spawned or inserted together.
#![allow(unsafe_code)]

mod builder;

use std::any::{TypeId, type_name};

pub use builder::EntityBuilder;

use crate::component::is_tag;
use crate::sealed::Sealed;
use crate::store::Stores;
use crate::{Component, Error};

/// Components of different types: a tuple of up to 12, an [`EntityBuilder`], or two bundles joined
/// by [`and`](Self::and).
///
/// One component is written `(value,)`. A tuple inside a tuple is a single component, like any
/// other type. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a bundle of components",
    label = "expected a tuple of up to 12 components",
    note = "write one component as `(value,)`, and join tuples with `Bundle::and`"
)]
pub trait Bundle: Sealed + Send + Sized {
    /// This bundle and `other` as one. O(1).
    ///
    /// ```
    /// use ecs_query::{Bundle, World};
    ///
    /// let body = (1.5f32, 7u32);
    /// let mut world = World::new();
    /// let eid = world.spawn(body.and(("name",)));
    /// assert!(world.has::<f32>(eid) && world.has::<&str>(eid));
    /// ```
    #[inline(always)]
    fn and<B: Bundle>(self, other: B) -> And<Self, B> {
        And(self, other)
    }

    /// Where a batch writes its values.
    #[doc(hidden)]
    type Slots: Copy;

    /// The values that an insert pushes out.
    #[doc(hidden)]
    type Replaced;

    /// Visits the type of each component.
    #[doc(hidden)]
    fn types(&self, visit: &mut impl FnMut(TypeId, &'static str));

    /// Stores every component, and returns what they replace so that it is dropped afterwards.
    #[doc(hidden)]
    fn put(self, stores: &mut Stores, index: u32) -> Self::Replaced;

    /// Opens `count` slots from `start`.
    ///
    /// # Safety
    /// No type may repeat. There must be at least one index, and they must be above `top`, below
    /// the limit and in one page. `close` must follow before the stores are read.
    #[doc(hidden)]
    unsafe fn open(stores: &mut Stores, start: u32, count: u32) -> Self::Slots;

    /// Moves the components out into the slots at `start + at`. Taking `self` by value would cost
    /// a copy of the whole, whose unaligned reloads stall every store.
    ///
    /// # Safety
    /// The slots must be open and empty, no type may repeat, and `self` must then be forgotten.
    #[doc(hidden)]
    unsafe fn write(&mut self, slots: Self::Slots, stores: &mut Stores, start: u32, at: u32);

    /// Keeps the first `filled` of the slots that were opened.
    ///
    /// # Safety
    /// Exactly those must have been written.
    #[doc(hidden)]
    unsafe fn close(stores: &mut Stores, start: u32, filled: u32, count: u32);
}

/// Refuses a bundle in which a type repeats. For tuples, the compiler works it out.
#[inline(always)]
pub(crate) fn check(bundle: &impl Bundle) -> Result<(), Error> {
    let mut outcome = Ok(());
    bundle.types(&mut |id, name| {
        let mut count = 0;
        bundle.types(&mut |other, _| count += u32::from(other == id));
        if count > 1 {
            outcome = Err(Error::DuplicateComponent(name));
        }
    });
    outcome
}

/// # Safety
/// As for [`Bundle::open`].
#[inline]
unsafe fn open<T: Component>(stores: &mut Stores, start: u32, count: u32) -> *mut T {
    let id = stores.id::<T>();
    let store = stores.open(id);
    if is_tag::<T>() {
        return std::ptr::dangling_mut();
    }
    // SAFETY: nothing is stored above `top`, and the caller vouches for the rest.
    unsafe { store.pool.open(start, count).cast() }
}

/// # Safety
/// As for [`Bundle::close`].
#[inline]
unsafe fn close<T: Component>(stores: &mut Stores, start: u32, filled: u32, count: u32) {
    let id = stores.id::<T>();
    if is_tag::<T>() {
        stores.open(id).tag.get_mut().insert_range(start..start + filled);
    } else if filled < count {
        // SAFETY: `open` made these indexes present.
        unsafe { stores.open(id).pool.close(start + filled, count - filled) };
    }
    stores.mark(id, start..start + filled, true);
}

macro_rules! tuple {
    ($($name:ident $at:tt),*) => {
        #[allow(unused_variables, unused_unsafe, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($name: Component),*> Bundle for ($($name,)*) {
            type Slots = ($(*mut $name,)*);
            type Replaced = ($(Option<$name>,)*);

            #[inline(always)]
            fn types(&self, visit: &mut impl FnMut(TypeId, &'static str)) {
                $(visit(TypeId::of::<$name>(), type_name::<$name>());)*
            }

            #[inline(always)]
            fn put(self, stores: &mut Stores, index: u32) -> Self::Replaced {
                ($(stores.insert(index, self.$at),)*)
            }

            #[inline(always)]
            unsafe fn open(stores: &mut Stores, start: u32, count: u32) -> Self::Slots {
                // SAFETY: the caller's promise holds for each type.
                unsafe { ($(open::<$name>(stores, start, count),)*) }
            }

            #[inline(always)]
            unsafe fn write(&mut self, slots: Self::Slots, _: &mut Stores, _: u32, at: u32) {
                // SAFETY: each slot is open and empty, and the caller forgets the originals.
                unsafe { $(slots.$at.add(at as usize).copy_from_nonoverlapping(&self.$at, 1);)* }
            }

            #[inline(always)]
            unsafe fn close(stores: &mut Stores, start: u32, filled: u32, count: u32) {
                // SAFETY: the caller's promise holds for each type.
                unsafe { $(close::<$name>(stores, start, filled, count);)* }
            }
        }
    };
}

for_tuples!(tuple);

/// Two bundles as one. [`Bundle::and`] makes it.
#[derive(Clone, Copy, Debug)]
pub struct And<A, B>(A, B);

impl<A, B> Sealed for And<A, B> {}

impl<A: Bundle, B: Bundle> Bundle for And<A, B> {
    type Slots = (A::Slots, B::Slots);
    type Replaced = (A::Replaced, B::Replaced);

    #[inline(always)]
    fn types(&self, visit: &mut impl FnMut(TypeId, &'static str)) {
        self.0.types(visit);
        self.1.types(visit);
    }

    #[inline(always)]
    fn put(self, stores: &mut Stores, index: u32) -> Self::Replaced {
        (self.0.put(stores, index), self.1.put(stores, index))
    }

    #[inline(always)]
    unsafe fn open(stores: &mut Stores, start: u32, count: u32) -> Self::Slots {
        // SAFETY: the caller's promise holds for both halves.
        unsafe { (A::open(stores, start, count), B::open(stores, start, count)) }
    }

    #[inline(always)]
    unsafe fn write(&mut self, slots: Self::Slots, stores: &mut Stores, start: u32, at: u32) {
        // SAFETY: the caller's promise holds for both halves.
        unsafe {
            self.0.write(slots.0, stores, start, at);
            self.1.write(slots.1, stores, start, at);
        }
    }

    #[inline(always)]
    unsafe fn close(stores: &mut Stores, start: u32, filled: u32, count: u32) {
        // SAFETY: the caller's promise holds for both halves.
        unsafe {
            A::close(stores, start, filled, count);
            B::close(stores, start, filled, count);
        }
    }
}
