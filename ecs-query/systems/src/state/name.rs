//! The names under which state is kept, and the check that two systems do not use one name.

use std::any::TypeId;
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// The functions that a system or a schedule calls. They tell a schedule that was built again, which
/// carries on with the state, from another that only has its name.
pub(crate) type Functions = Vec<TypeId>;

/// What tells the users of a name apart.
#[derive(Debug, PartialEq)]
struct User {
    functions: Functions,
    /// The step, if the user is a fixed step.
    step: Option<Duration>,
}

/// A name, as the system or the fixed step that uses it holds it.
#[derive(Debug)]
pub(crate) struct StateName {
    pub(crate) text: String,
    user: Arc<User>,
}

impl StateName {
    pub(crate) fn new(text: String, functions: &[TypeId], step: Option<Duration>) -> StateName {
        StateName { text, user: Arc::new(User { functions: functions.to_vec(), step }) }
    }

    /// Fails the system whose [`Owned::claim`] was refused.
    #[cold]
    pub(crate) fn refuse(&self) -> ! {
        panic!(
            "a different system keeps state under the name {:?} in this world: rename one of them or its \
             schedule, or drop the other schedule first",
            self.text
        )
    }
}

/// A piece of state, and its *owner*: the first of its users that still exists. The owner is not part of
/// the game, so it is not saved, compared or printed.
#[derive(Clone, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub(crate) struct Owned<T> {
    pub(crate) value: T,
    #[cfg_attr(feature = "serde", serde(skip))]
    owner: Weak<User>,
}

impl<T> Owned<T> {
    /// The value, unless its owner differs from the user of `name`.
    #[inline]
    pub(crate) fn claim(&mut self, name: &StateName) -> Option<&mut T> {
        if self.owner.as_ptr() != Arc::as_ptr(&name.user) {
            match self.owner.upgrade() {
                Some(owner) if owner != name.user => return None,
                Some(_) => {}
                None => self.owner = Arc::downgrade(&name.user),
            }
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

impl<T: fmt::Debug> fmt::Debug for Owned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<T: PartialEq> PartialEq for Owned<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Eq> Eq for Owned<T> {}
