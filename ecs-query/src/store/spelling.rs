//! Deciding whether a type that the user has named is a mistake, such as the `&T` in `get::<&T>`.
//! `types/spelling.rs` parses the names and has the messages.

use std::any::type_name;

use super::{Stores, Usage};
use crate::types::{Component, Descriptor, Despawning, Key, Spelling, is_tag};

impl Stores {
    /// Turns off the spelling check for a type that is really meant, although this world may never
    /// have held it.
    #[cfg(feature = "serde")]
    pub(crate) fn accept_spelling(&mut self, descriptor: &Descriptor) {
        if Spelling::of(descriptor.name()).is_some() {
            let id = self.register(descriptor);
            self.count_as_used(id);
        }
    }

    /// Panics if `T` is probably a mistake: a reference to or a tuple of components, a relation in
    /// place of its link, or a change tag of a type that is not tracked. `call` is the user's call,
    /// for the message. For an ordinary type with data, this compiles to nothing in an optimised
    /// build.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn check_spelling<T: Component>(&self, call: &str) {
        let name = type_name::<T>();
        // A relation is usually a unit struct, so only a debug build checks other types.
        let may_be_relation = is_tag::<T>() || cfg!(debug_assertions);
        let is_suspect = matches!(name.as_bytes(), [b'&' | b'(', ..])
            || is_tag::<T>() && Spelling::tracked_by(name).is_some()
            || may_be_relation && !self.relations().is_empty();
        if is_suspect && self.guess::<T>().is_none_or(|id| self.at(id).usage == Usage::Never) {
            self.check_name(Key::of::<T>(), name, call);
        }
    }

    /// Panics if this is the `Added` or `Changed` tag of a type that is not tracked.
    #[inline]
    #[track_caller]
    pub(crate) fn check_tracked(&self, of: &Descriptor) {
        if of.is_tag() && Spelling::tracked_by(of.name()).is_some() {
            self.check_name(of.key(), of.name(), "");
        }
    }

    #[inline(never)]
    #[track_caller]
    fn check_name(&self, key: Key, name: &str, call: &str) {
        let is_used = |name: &&str| {
            *name == type_name::<Despawning>()
                || self.iter().any(|store| store.descriptor.name() == *name && store.was_used())
        };
        if self.search(key).is_some_and(|store| store.is_change_tag || store.was_used()) {
            return;
        }
        Spelling::check_against_change_tag(name);
        for &id in self.relations() {
            Spelling::check_against_link(name, self.at(id).descriptor.name(), call);
        }
        if let Some(spelling) = Spelling::of(name)
            && spelling.parts().iter().all(is_used)
        {
            spelling.correct(call);
        }
    }
}
