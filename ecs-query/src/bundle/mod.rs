//! Bundles: sets of components that are spawned or inserted together.
//!
//! This file has [`FlatBundle`], which stores the components, and all the `unsafe` code.
//!
//! - `compose.rs`: the public [`Bundle`], and `field.rs` for the fields of structs that derive it.
//! - `builder.rs` and `parts.rs`: bundles that are put together at run time.
//! - `batch.rs`: spawning many bundles, a page at a time.
//! - `contents.rs`: inspecting a bundle before it is spawned.
//! - `take.rs`: the reverse of an insert, for a tuple of types.
#![allow(unsafe_code)]

mod batch;
mod builder;
mod compose;
mod contents;
pub mod field;
mod parts;
mod take;

use std::any::{Any, type_name};
use std::mem::{ManuallyDrop, needs_drop};
use std::ops::Range;

use ecs_core::raw::Panics;

pub(crate) use batch::spawn_all;
pub use builder::EntityBuilder;
pub use compose::{And, Bundle, Maybe};
pub(crate) use contents::Contents;
pub use parts::{BufferedMut, ComponentBuffer};
pub use take::Take;

use crate::error::Error;
use crate::sealed::Sealed;
use crate::store::{DynValue, NewSlots, Stores};
use crate::types::{Component, DynType, Key};

/// A [`Bundle`] in the form in which it is stored. Only this module implements it, since the
/// `unsafe` code trusts [`types`](Self::types).
pub trait FlatBundle: Sealed + Send + Sized {
    /// The address of the first slot of each type, where a batch writes its values.
    type Slots: Copy + Default;

    /// Visits the type of each component.
    fn types(&self, visit: &mut impl FnMut(Key, &'static str));

    /// Visits the component of this type, if there is one. `visit` gets a Rust value or an
    /// `OwnedValue`.
    fn show_value(&self, key: Key, visit: &mut dyn FnMut(&dyn Any));

    /// Stores every component, and drops what they replace.
    fn put(self, stores: &mut Stores, index: u32, panics: &mut Panics);

    /// Makes slots for the types that are the same in every bundle of a batch.
    ///
    /// # Safety
    /// `new_slots` must be dropped, and must count as filled only the slots that `write` has
    /// written.
    unsafe fn reserve_slots(_new_slots: &mut NewSlots<'_>) -> Self::Slots {
        Self::Slots::default()
    }

    /// Moves the components to position `at` of `new_slots`. It takes `&mut self` because passing
    /// `self` by value would copy the whole bundle, and the unaligned reloads of that copy stall
    /// the processor.
    ///
    /// # Safety
    /// The slots must come from `reserve_slots` on this `new_slots`, and position `at` must exist
    /// and be empty. The caller must then forget `self`.
    #[inline]
    unsafe fn write(&mut self, _slots: Self::Slots, new_slots: &mut NewSlots<'_>, at: u32) {
        // A bundle without slots inserts its values one by one. It replaces none, so no destructor
        // runs.
        self.types(&mut |key, _| assert!(!new_slots.has_slots_for(key)));
        // SAFETY: `put` uses only the stores of the bundle's types, which have no reserved slots,
        // as asserted above. The caller forgets the original.
        let ((stores, index), bundle) =
            unsafe { (new_slots.other_stores(at), std::ptr::read(self)) };
        bundle.put(stores, index, &mut Panics::default());
    }
}

/// Refuses a bundle in which a type repeats. For a tuple, the compiler reduces this to a constant.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn check(bundle: &impl FlatBundle) -> Result<(), Error> {
    let mut outcome = Ok(());
    bundle.types(&mut |key, name| {
        debug_assert!(
            !key.is::<DynType>(),
            "a `DynType` is no value of its type: spawn what its `zeroed` or `value` gives. (If the \
             handle is meant as a component, wrap it in a struct.)"
        );
        let mut count = 0;
        bundle.types(&mut |other, _| count += u32::from(other == key));
        if count > 1 {
            outcome = Err(Error::DuplicateComponent(name));
        }
    });
    outcome
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn put_one<T: Component>(value: T, stores: &mut Stores, index: u32, panics: &mut Panics) {
    if let Some(old) = stores.insert(index, value)
        && needs_drop::<T>()
    {
        panics.run(|| drop(old));
    }
}

/// Writes `first` and as many of `rest` as fit to `run`, which must be vacant indexes of one page.
/// The caller has already checked `first`. `filled` counts the bundles written, and is right even
/// after a panic.
#[inline]
fn fill<B: FlatBundle>(
    stores: &mut Stores,
    run: Range<u32>,
    first: B,
    rest: &mut impl Iterator<Item = B>,
    filled: &mut u32,
) -> Result<(), Error> {
    let room = run.len();
    let mut new_slots = NewSlots::new(stores, run);
    // SAFETY: `new_slots` is dropped in this function, and counts a slot only once it is written.
    let slots = unsafe { B::reserve_slots(&mut new_slots) };
    let (mut at, mut first) = (0, ManuallyDrop::new(first));
    let mut write = |bundle: &mut B| {
        // SAFETY: this runs at most `room` times, so the slot exists and is empty. Each bundle that
        // gets here is in a `ManuallyDrop`.
        unsafe {
            bundle.write(slots, &mut new_slots, at);
            new_slots.set_filled(at + 1);
        }
        at += 1;
        *filled = at;
    };
    write(&mut first);
    // Unlike `next`, this passes each bundle on without wrapping it, which saves a copy.
    rest.take(room - 1).try_for_each(|bundle| {
        check(&bundle)?;
        write(&mut ManuallyDrop::new(bundle));
        Ok(())
    })
}

macro_rules! tuple {
    ($($name:ident $at:tt),*) => {
        #[allow(unused_variables, unused_unsafe, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($name: Component),*> FlatBundle for ($($name,)*) {
            type Slots = ($(*mut $name,)*);

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn types(&self, visit: &mut impl FnMut(Key, &'static str)) {
                $(visit(Key::of::<$name>(), type_name::<$name>());)*
            }

            #[inline]
            fn show_value(&self, key: Key, visit: &mut dyn FnMut(&dyn Any)) {
                $(if key.is::<$name>() { visit(&self.$at) })*
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn put(self, stores: &mut Stores, index: u32, panics: &mut Panics) {
                $(put_one(self.$at, stores, index, panics);)*
            }

            #[inline]
            unsafe fn reserve_slots(new_slots: &mut NewSlots<'_>) -> Self::Slots {
                // SAFETY: the caller promises to drop `new_slots` and to count only slots that
                // `write` has filled, and `write` fills one for each type.
                unsafe { ($(new_slots.reserve_for::<$name>(),)*) }
            }

            #[inline]
            unsafe fn write(&mut self, slots: Self::Slots, _: &mut NewSlots<'_>, at: u32) {
                // SAFETY: the caller promises that each slot exists and is empty, and forgets the
                // originals.
                unsafe { $(slots.$at.add(at as usize).copy_from_nonoverlapping(&self.$at, 1);)* }
            }
        }
    };
}

for_tuples!(tuple);

impl<A, B> Sealed for And<A, B> {}

impl<A: FlatBundle, B: FlatBundle> FlatBundle for And<A, B> {
    type Slots = (A::Slots, B::Slots);

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn types(&self, visit: &mut impl FnMut(Key, &'static str)) {
        self.0.types(visit);
        self.1.types(visit);
    }

    #[inline]
    fn show_value(&self, key: Key, visit: &mut dyn FnMut(&dyn Any)) {
        self.0.show_value(key, visit);
        self.1.show_value(key, visit);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn put(self, stores: &mut Stores, index: u32, panics: &mut Panics) {
        self.0.put(stores, index, panics);
        self.1.put(stores, index, panics);
    }

    #[inline]
    unsafe fn reserve_slots(new_slots: &mut NewSlots<'_>) -> Self::Slots {
        // SAFETY: the caller promises to drop `new_slots` and to count only slots that `write` has
        // filled, and `write` fills those of both halves.
        unsafe { (A::reserve_slots(new_slots), B::reserve_slots(new_slots)) }
    }

    #[inline]
    unsafe fn write(&mut self, slots: Self::Slots, new_slots: &mut NewSlots<'_>, at: u32) {
        // SAFETY: each half gets the slots that it reserved. The caller promises that position `at`
        // is empty, and forgets both halves.
        unsafe {
            self.0.write(slots.0, new_slots, at);
            self.1.write(slots.1, new_slots, at);
        }
    }
}

impl Sealed for EntityBuilder {}

/// The types differ from one builder to the next, so a batch reserves no slots for them.
impl FlatBundle for EntityBuilder {
    type Slots = ();

    fn types(&self, visit: &mut impl FnMut(Key, &'static str)) {
        self.parts().for_each(|part| visit(part.key(), part.name()));
    }

    fn show_value(&self, key: Key, visit: &mut dyn FnMut(&dyn Any)) {
        self.parts().filter(|part| part.key() == key).for_each(|part| visit(part.value()));
    }

    fn put(self, stores: &mut Stores, index: u32, panics: &mut Panics) {
        self.into_parts().for_each(|part| part.put(stores, index, panics));
    }
}

impl Sealed for DynValue {}

impl FlatBundle for DynValue {
    type Slots = ();

    fn types(&self, visit: &mut impl FnMut(Key, &'static str)) {
        visit(self.dyn_type().key(), self.dyn_type().name());
    }

    fn show_value(&self, key: Key, visit: &mut dyn FnMut(&dyn Any)) {
        if self.dyn_type().key() == key {
            visit(self.as_owned());
        }
    }

    fn put(self, stores: &mut Stores, index: u32, panics: &mut Panics) {
        stores.insert_dyn(index, self.into_owned(), panics);
    }
}

impl<B> Sealed for Maybe<B> {}

impl<B: FlatBundle> FlatBundle for Maybe<B> {
    type Slots = ();

    #[inline]
    fn types(&self, visit: &mut impl FnMut(Key, &'static str)) {
        self.0.iter().for_each(|bundle| bundle.types(visit));
    }

    #[inline]
    fn show_value(&self, key: Key, visit: &mut dyn FnMut(&dyn Any)) {
        self.0.iter().for_each(|bundle| bundle.show_value(key, visit));
    }

    #[inline]
    fn put(self, stores: &mut Stores, index: u32, panics: &mut Panics) {
        self.0.into_iter().for_each(|bundle| bundle.put(stores, index, panics));
    }
}
