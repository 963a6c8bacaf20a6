//! Taking several components from an entity at once.

use std::any::type_name;

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use crate::component::ComponentId;
use crate::sealed::Sealed;
use crate::store::{Indexes, Stores};
use crate::{Cause, Component, Error, World};

/// A tuple of up to 12 component types, for [`World::take`]. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of component types",
    note = "write the types as `(A, B)`, without `&`, and take one with `remove`"
)]
pub trait Take: Sealed + Sized {
    #[doc(hidden)]
    type Ids: AsRef<[(ComponentId, &'static str)]>;

    #[doc(hidden)]
    #[track_caller]
    fn ids(stores: &mut Stores) -> Self::Ids;

    /// # Safety
    /// As for `Stores::take_seen`, for each of the types, which differ.
    #[doc(hidden)]
    unsafe fn take_from(stores: &mut Stores, index: u32) -> Self;
}

macro_rules! tuple {
    ($($name:ident $at:tt),*) => {
        #[allow(unused_variables, unused_unsafe, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($name: Component),*> Take for ($($name,)*) {
            type Ids = [(ComponentId, &'static str); <[usize]>::len(&[$($at),*])];

            #[inline]
            fn ids(stores: &mut Stores) -> Self::Ids {
                $(stores.check_spelling::<$name>("T");)*
                [$((stores.id::<$name>(), type_name::<$name>())),*]
            }

            #[inline]
            unsafe fn take_from(stores: &mut Stores, index: u32) -> Self {
                // SAFETY: the caller's promise holds for each type.
                unsafe { ($(stores.take_seen::<$name>(index),)*) }
            }
        }
    };
}

for_tuples!(tuple);

impl World {
    /// The work of [`take`](Self::take).
    #[inline]
    #[track_caller]
    pub(crate) fn take_tuple<T: Take>(&mut self, eid: Eid) -> Result<T, Error> {
        let (index, ids) = (self.index_of(eid)?, T::ids(&mut self.stores));
        let mut panics = Panics::default();
        self.prepare_taking(eid, index, ids.as_ref(), &mut panics)?;
        // SAFETY: the index had each type, and hooks, which see the world shared, can take nothing.
        let values = unsafe { T::take_from(&mut self.stores, index) };
        self.apply_recorded(&mut panics);
        Ok(panics.resume_or(values))
    }

    /// Checks that the entity can give up these types, and tells their followers.
    pub(crate) fn prepare_taking(
        &mut self,
        eid: Eid,
        index: u32,
        types: &[(ComponentId, &'static str)],
        panics: &mut Panics,
    ) -> Result<(), Error> {
        for (at, &(id, name)) in types.iter().enumerate() {
            if types[..at].iter().any(|earlier| earlier.0 == id) {
                return Err(Error::DuplicateComponent(name));
            } else if !self.stores.at(id).set().contains(index) {
                return Err(Error::NoComponent { eid, name });
            }
            self.stores.at(id).check_writable()?;
        }
        if self.stores.is_followed() {
            let at = Indexes::One(index);
            for &(id, _) in types {
                self.run_remove_hooks(Some(id), at, Cause::Removed, panics);
            }
            types.iter().for_each(|&(id, _)| self.record_removal(id, at));
        }
        Ok(())
    }
}
