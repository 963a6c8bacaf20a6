//! Inspecting the components of an entity before it is spawned, to choose its cluster and group.

use std::any::Any;

use super::FlatBundle;
use crate::entities::Declarations;
use crate::store::OwnedValue;
use crate::types::Key;

/// The components that a new entity is about to get.
pub(crate) trait Contents {
    /// The position of the first declared cluster whose type is among the components.
    fn cluster(&self, declared: &Declarations) -> Option<u32>;

    /// Visits the component of this type, if there is one. `visit` gets a Rust value or an
    /// [`OwnedValue`].
    fn with_value(&self, key: Key, visit: &mut dyn FnMut(&dyn Any));
}

impl<B: FlatBundle> Contents for B {
    fn cluster(&self, declared: &Declarations) -> Option<u32> {
        let mut first = u32::MAX;
        self.types(&mut |key, name| {
            first = first.min(declared.find(key, name).unwrap_or(u32::MAX))
        });
        (first != u32::MAX).then_some(first)
    }

    fn with_value(&self, key: Key, visit: &mut dyn FnMut(&dyn Any)) {
        self.show_value(key, visit);
    }
}

impl Contents for Vec<OwnedValue> {
    fn cluster(&self, declared: &Declarations) -> Option<u32> {
        self.iter()
            .map(|value| value.dyn_type())
            .filter_map(|of| declared.find(of.key(), of.name()))
            .min()
    }

    fn with_value(&self, key: Key, visit: &mut dyn FnMut(&dyn Any)) {
        self.iter().filter(|value| value.dyn_type().key() == key).for_each(|value| visit(value));
    }
}
