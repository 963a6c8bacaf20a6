//! The structs that derive `Bundle`. Any type can be a component, so the compiler accepts such a struct
//! inside a tuple, where no query would find its fields. This list lets a world refuse it.
//!
//! The derive adds to the list before `main` starts. It does not on WebAssembly, where such code can
//! run again on each call into the module.

use super::Descriptor;
use super::spelling::without_paths;

/// The entry of one struct.
#[cfg(feature = "derive")]
#[derive(Debug)]
pub enum DerivedBundle {
    /// It has no parameters.
    Plain(std::any::TypeId),
    /// It has parameters, and so no one id. The function gives the type name of a stand-in without them,
    /// which has the struct's name and is declared beside it, inside a `const _`.
    Generic(fn() -> &'static str),
}

#[cfg(feature = "derive")]
inventory::collect!(DerivedBundle);

/// Whether a type is a struct that derives `Bundle`. O(generic structs that do).
#[cfg(feature = "derive")]
pub(crate) fn is_derived_bundle(of: &Descriptor) -> bool {
    use std::any::TypeId;
    use std::sync::LazyLock;

    /// The ids of the plain structs, and the names of the generic ones without their arguments.
    static ALL: LazyLock<(hashbrown::HashSet<TypeId>, Vec<String>)> = LazyLock::new(|| {
        let (mut ids, mut names) = (hashbrown::HashSet::new(), Vec::new());
        for entry in inventory::iter::<DerivedBundle> {
            match entry {
                DerivedBundle::Plain(id) => _ = ids.insert(*id),
                DerivedBundle::Generic(stand_in) => names.extend(
                    stand_in().rsplit_once("::_::").map(|(scope, name)| format!("{scope}::{name}")),
                ),
            }
        }
        (ids, names)
    });
    let ((ids, names), own) = (&*ALL, super::spelling::without_arguments(of.name()));
    of.key().rust().is_some_and(|id| ids.contains(&id) || names.iter().any(|name| name == own))
}

#[cfg(not(feature = "derive"))]
pub(crate) fn is_derived_bundle(_: &Descriptor) -> bool {
    false
}

/// Panics if a type that the user has named as a component derives `Bundle`.
#[track_caller]
pub(crate) fn check_against_bundle(of: &Descriptor) {
    if is_derived_bundle(of) {
        refuse_bundle(of.name());
    }
}

/// Panics for a struct that derives `Bundle` and is used as a component.
#[cold]
#[track_caller]
pub(crate) fn refuse_bundle(name: &str) -> ! {
    panic!(
        "`{}` derives `Bundle`, so it is not a component. To add its fields, write `bundle.and((other,))` \
         in place of `(bundle, other)`. To read or remove them, name their types. To store the whole \
         struct, wrap it in another.",
        without_paths(name)
    )
}
