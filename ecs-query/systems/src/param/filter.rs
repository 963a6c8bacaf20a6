//! Filters as types.

use std::marker::PhantomData;

use ecs_query::{Component, Kept, Term, TypeList};

/// The filter of a [`Query`](crate::Query) or a [`View`](crate::View): [`With`], [`Without`],
/// [`WithAny`], or a tuple of up to 12 filters, all of which must pass.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a filter",
    note = "the filters are `With<T>`, `Without<T>`, `WithAny<(A, B)>` and tuples of those",
    note = "for changes, use `With<Changed<T>>`, or take a `Watcher<T>`"
)]
pub trait Filter: 'static {
    /// Adds the filter to a kept query.
    fn add_to<Q: Term>(kept: Kept<Q>) -> Kept<Q>;
}

/// Keeps the entities that have the tag or component `T`.
#[derive(Debug)]
pub struct With<T>(PhantomData<T>);

impl<T: Component> Filter for With<T> {
    fn add_to<Q: Term>(kept: Kept<Q>) -> Kept<Q> {
        kept.with::<T>()
    }
}

/// Keeps the entities that lack the tag or component `T`.
#[derive(Debug)]
pub struct Without<T>(PhantomData<T>);

impl<T: Component> Filter for Without<T> {
    fn add_to<Q: Term>(kept: Kept<Q>) -> Kept<Q> {
        kept.without::<T>()
    }
}

/// Keeps the entities that have at least one of the types in the tuple `L`.
#[derive(Debug)]
pub struct WithAny<L>(PhantomData<L>);

impl<L: TypeList + 'static> Filter for WithAny<L> {
    fn add_to<Q: Term>(kept: Kept<Q>) -> Kept<Q> {
        kept.with_any::<L>()
    }
}

macro_rules! tuple {
    ($($name:ident $at:tt)*) => {
        impl<$($name: Filter),*> Filter for ($($name,)*) {
            fn add_to<Q: Term>(kept: Kept<Q>) -> Kept<Q> {
                $(let kept = $name::add_to(kept);)*
                kept
            }
        }
    };
}

up_to_twelve!(tuple);
