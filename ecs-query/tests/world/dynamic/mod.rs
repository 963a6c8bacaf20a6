//! Types and queries that are made at run time.

mod patterns;
mod queries;
#[cfg(feature = "serde")]
mod saves;
mod types;

use ecs_query::{Definition, DynType, Registry, Scalar};

fn vector() -> Definition {
    Definition::record([("x", Scalar::F32), ("y", Scalar::F32)])
}

/// A registry with `position`, `velocity` and the tag `frozen`, and `u32` as `number`.
pub(crate) fn modded() -> (Registry, [DynType; 3]) {
    let mut registry = Registry::new();
    let all = [("position", vector()), ("velocity", vector()), ("frozen", Definition::tag())];
    let types = all.map(|(name, definition)| registry.define(name, definition).unwrap());
    registry.named::<u32>("number").cloned::<u32>();
    (registry, types)
}
