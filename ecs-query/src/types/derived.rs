//! The structs that derive `Bundle`. Any type can be a component, so the compiler accepts such a struct
//! inside a tuple, where no query would find its fields. This list lets a world refuse it.
//!
//! The derive adds to the list before `main` starts. It does not on WebAssembly, where such code can
//! run again on each call into the module.

use super::spelling::without_paths;

/// The entry of one struct. The function gives the name of a stand-in without parameters, which has
/// the struct's name and is declared beside it, inside a `const _`.
#[cfg(feature = "derive")]
#[derive(Debug)]
pub struct DerivedBundle(pub fn() -> &'static str);

#[cfg(feature = "derive")]
inventory::collect!(DerivedBundle);

/// Whether the type of this name is a struct that derives `Bundle`, with any arguments.
#[cfg(feature = "derive")]
pub(crate) fn is_derived_bundle(name: &str) -> bool {
    use std::sync::LazyLock;

    static PATHS: LazyLock<hashbrown::HashSet<String>> = LazyLock::new(|| {
        let stand_ins = inventory::iter::<DerivedBundle>().map(|entry| entry.0());
        let parts = stand_ins.filter_map(|stand_in| stand_in.rsplit_once("::_::"));
        parts.map(|(scope, name)| format!("{scope}::{name}")).collect()
    });
    PATHS.contains(name.split_once('<').map_or(name, |(path, _)| path))
}

#[cfg(not(feature = "derive"))]
pub(crate) fn is_derived_bundle(_name: &str) -> bool {
    false
}

/// Panics if a type that is used as a component is a struct that derives `Bundle`.
#[track_caller]
pub(crate) fn check_against_bundle(name: &str) {
    assert!(
        !is_derived_bundle(name),
        "`{}` derives `Bundle`, so it is no component. To add its fields, write `bundle.and((other,))` in \
         place of `(bundle, other)`. To read or remove them, name their types. To store the whole struct, \
         wrap it in another.",
        without_paths(name)
    );
}
