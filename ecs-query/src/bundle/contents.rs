//! A look at the components of an entity that is yet to be spawned.

use std::any::Any;

use crate::Bundle;
use crate::component::Key;
use crate::store::Owned;

/// Components on their way to a new entity.
pub(crate) trait Contents {
    /// Visits the key and the name of each type.
    fn for_each_type(&self, visit: &mut dyn FnMut(Key, &'static str));

    /// Visits its value of a type, if it has one: a Rust value, or an [`Owned`].
    fn with_value(&self, key: Key, visit: &mut dyn FnMut(&dyn Any));
}

impl<B: Bundle> Contents for B {
    fn for_each_type(&self, mut visit: &mut dyn FnMut(Key, &'static str)) {
        self.types(&mut visit);
    }

    fn with_value(&self, key: Key, visit: &mut dyn FnMut(&dyn Any)) {
        self.show_value(key, visit);
    }
}

impl Contents for Vec<Owned> {
    fn for_each_type(&self, visit: &mut dyn FnMut(Key, &'static str)) {
        self.iter().map(|value| value.dyn_type()).for_each(|of| visit(of.key(), of.name()));
    }

    fn with_value(&self, key: Key, visit: &mut dyn FnMut(&dyn Any)) {
        self.iter().filter(|value| value.dyn_type().key() == key).for_each(|value| visit(value));
    }
}
