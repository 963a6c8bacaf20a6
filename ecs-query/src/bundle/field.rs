//! How `#[derive(Bundle)]` turns a field of any type into a bundle:
//! `(&&&&Kind::of(&value)).converter()(value)`.
//!
//! Any type can be a component, so no one trait can tell the cases apart. Method lookup does: it
//! takes off one `&` at a time, and picks the first of these traits whose bounds hold.

use std::marker::PhantomData;

use crate::bundle::{Bundle, Maybe};

/// The type of a field.
#[derive(Debug)]
pub struct Kind<T>(PhantomData<T>);

impl<T> Kind<T> {
    /// That of `value`.
    #[inline(always)]
    pub fn of(_value: &T) -> Kind<T> {
        Kind(PhantomData)
    }
}

macro_rules! case {
    ($(#[$doc:meta])* $name:ident<T $(: $bound:ident)?> for $kind:ty, $from:ty => $to:ty, $convert:expr) => {
        $(#[$doc])*
        pub trait $name<T> {
            /// The function that makes the bundle.
            #[inline(always)]
            fn converter(&self) -> fn($from) -> $to {
                $convert
            }
        }

        impl<T $(: $bound)?> $name<T> for $kind {}
    };
}

case! {
    /// A nested bundle.
    Nested<T: Bundle> for &&&Kind<T>, T => T, |bundle| bundle
}
case! {
    /// An optional bundle.
    MaybeNested<T: Bundle> for &&Kind<Option<T>>, Option<T> => Maybe<T>, Maybe
}
case! {
    /// An optional component.
    MaybeOne<T> for &Kind<Option<T>>, Option<T> => Maybe<(T,)>, |one| Maybe(one.map(|one| (one,)))
}
case! {
    /// A component.
    One<T> for Kind<T>, T => (T,), |one| (one,)
}
