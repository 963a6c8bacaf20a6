//! Resources as parameters.

use std::any::type_name;
use std::ops::{Deref, DerefMut};

use ecs_query::{Component, DynType, Error, Ref, RefMut, World};

use super::{Context, Param, Setup};
use crate::access::{Claim, Declaration};

/// A resource, for reading. If the world lacks it, the system fails without running. Take an
/// `Option<Res<T>>` to run all the same. [`Time`](crate::Time) exists from the first
/// [`run_for`](crate::Schedule::run_for). Costs a hash lookup and a borrow.
#[derive(Debug)]
pub struct Res<'w, T>(Ref<'w, T>);

/// As [`Res`], for writing. The next checkpoint clones it, whether or not the system writes.
#[derive(Debug)]
pub struct ResMut<'w, T>(RefMut<'w, T>);

macro_rules! resource {
    ($name:ident, $borrow:ident, writes: $writes:literal) => {
        impl<T: Component> Param for $name<'_, T> {
            type Item<'w> = $name<'w, T>;
            type State = ();

            fn declare(declaration: &mut Declaration) {
                declaration
                    .claim::<Self>(Claim::Resource { of: DynType::of::<T>(), writes: $writes });
            }

            fn new_state(_: &mut Setup<'_>) {}

            fn check(world: &World) -> Result<(), Error> {
                world.has_resource::<T>().then_some(()).ok_or(Error::NoResource(type_name::<T>()))
            }

            #[inline]
            fn fetch<'w>((): &'w mut (), context: Context<'w>) -> Result<$name<'w, T>, Error> {
                context.world.$borrow().map($name)
            }
        }

        impl<T: Component> Param for Option<$name<'_, T>> {
            type Item<'w> = Option<$name<'w, T>>;
            type State = ();

            fn declare(declaration: &mut Declaration) {
                $name::<T>::declare(declaration);
            }

            fn new_state(_: &mut Setup<'_>) {}

            #[inline]
            fn fetch<'w>(state: &'w mut (), context: Context<'w>) -> Result<Self::Item<'w>, Error> {
                match $name::fetch(state, context) {
                    Err(Error::NoResource(_)) => Ok(None),
                    found => found.map(Some),
                }
            }
        }

        impl<T> Deref for $name<'_, T> {
            type Target = T;

            #[inline]
            fn deref(&self) -> &T {
                &self.0
            }
        }
    };
}

resource!(Res, try_resource, writes: false);
resource!(ResMut, try_resource_mut, writes: true);

impl<T> DerefMut for ResMut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
