//! The names under which state is kept, and the check that two systems do not use one name.

use std::any::TypeId;
use std::sync::{Arc, Weak};

/// The functions that a system or a schedule calls. They tell a schedule that was built again, which
/// carries on with the state, from another that only has its name.
pub(crate) type Functions = Vec<TypeId>;

/// A name, as the system or the fixed step that uses it holds it.
#[derive(Debug)]
pub(crate) struct StateName {
    pub(crate) text: String,
    user: Arc<Functions>,
}

impl StateName {
    pub(crate) fn new(text: String, user: &[TypeId]) -> StateName {
        StateName { text, user: Arc::new(user.to_vec()) }
    }

    /// Fails the system whose [`Owned::claim`] was refused.
    #[cold]
    pub(crate) fn refuse(&self) -> ! {
        panic!(
            "another schedule keeps state under the name {:?} in this world, and has other systems: give \
             each schedule its own name, or drop the other first",
            self.text
        )
    }
}

/// A piece of state, and who used it last. That is no part of the game, so it is neither saved nor compared.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub(crate) struct Owned<T> {
    pub(crate) value: T,
    #[cfg_attr(feature = "serde", serde(skip))]
    owner: Weak<Functions>,
}

impl<T> Owned<T> {
    /// The value, unless a system with other functions has used it and still exists.
    #[inline]
    pub(crate) fn claim(&mut self, name: &StateName) -> Option<&mut T> {
        if self.owner.as_ptr() != Arc::as_ptr(&name.user) {
            if self.owner.upgrade().is_some_and(|owner| owner != name.user) {
                return None;
            }
            self.owner = Arc::downgrade(&name.user);
        }
        Some(&mut self.value)
    }

    pub(crate) fn map<U>(self, convert: impl FnOnce(T) -> U) -> Owned<U> {
        Owned { value: convert(self.value), owner: self.owner }
    }
}

impl<T> From<T> for Owned<T> {
    fn from(value: T) -> Owned<T> {
        Owned { value, owner: Weak::new() }
    }
}

impl<T: PartialEq> PartialEq for Owned<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Eq> Eq for Owned<T> {}
