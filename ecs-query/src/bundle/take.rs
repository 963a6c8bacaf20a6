//! Taking several components from an entity at once.

use std::any::type_name;

use ecs_eid::Eid;

use crate::error::Error;
use crate::sealed::Sealed;
use crate::store::{Promised, Stores};
use crate::types::{Component, ComponentId};

/// A tuple of up to 12 component types, for [`World::take`](crate::World::take). The trait is
/// sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of component types",
    note = "write the types as `(A, B)`, without `&`, and take one with `remove`"
)]
pub trait Take: Sealed + Sized {
    #[doc(hidden)]
    type Ids: AsRef<[ComponentId]>;

    #[doc(hidden)]
    type Promises;

    /// Checks that `eid`, which is at `index`, has each type, and that each may be removed.
    #[doc(hidden)]
    #[track_caller]
    fn promise(
        stores: &mut Stores,
        eid: Eid,
        index: u32,
    ) -> Result<(Self::Ids, Self::Promises), Error>;

    #[doc(hidden)]
    fn take_from(stores: &mut Stores, promises: Self::Promises) -> Self;
}

macro_rules! tuple {
    ($($name:ident $at:tt),*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($name: Component),*> Take for ($($name,)*) {
            type Ids = [ComponentId; <[usize]>::len(&[$($at),*])];
            type Promises = ($(Promised<$name>,)*);

            #[inline]
            fn promise(
                stores: &mut Stores,
                eid: Eid,
                index: u32,
            ) -> Result<(Self::Ids, Self::Promises), Error> {
                $(stores.check_spelling::<$name>("T");)*
                let ids = [$(stores.id::<$name>()),*];
                let promises = ($(match ids[..$at].contains(&ids[$at]) {
                    true => return Err(Error::DuplicateComponent(type_name::<$name>())),
                    false => stores.promise::<$name>(eid, index)?,
                },)*);
                Ok((ids, promises))
            }

            #[inline]
            fn take_from(stores: &mut Stores, promises: Self::Promises) -> Self {
                ($(stores.take_promised(promises.$at),)*)
            }
        }
    };
}

for_tuples!(tuple);
