//! Private supertraits, which keep other crates from implementing the traits of bundles and
//! queries.

/// Other crates cannot name this trait, so they cannot implement a trait that requires it.
pub trait Sealed {}

/// Calls a macro for each length of tuple, with its type parameters and their positions.
macro_rules! for_tuples {
    ($each:ident) => {
        for_tuples!($each [] A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10, L 11,);
    };
    ($each:ident [$($done:ident $at:tt,)*]) => {
        $each!($($done $at),*);
    };
    ($each:ident [$($done:ident $at:tt,)*] $next:ident $position:tt, $($rest:tt)*) => {
        $each!($($done $at),*);
        for_tuples!($each [$($done $at,)* $next $position,] $($rest)*);
    };
}

macro_rules! seal {
    ($($name:ident $at:tt),*) => {
        impl<$($name),*> Sealed for ($($name,)*) {}
    };
}

for_tuples!(seal);
