//! Eids that are written and read as names, for as long as a call lasts.
//!
//! An eid may lie anywhere in a user's type, even where serde reads from a buffer of its own. No
//! wrapper around a format reaches there, so the eid itself asks its thread.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::Eid;

/// Translates between eids and names. An error is a message for the user.
pub trait Naming {
    /// The name of an eid that is being written.
    ///
    /// # Errors
    /// If it cannot be written.
    fn name(&self, eid: Eid) -> Result<String, String>;

    /// The eid of a name that was read.
    ///
    /// # Errors
    /// If it has none.
    fn eid(&self, name: &str) -> Result<Eid, String>;
}

thread_local! {
    /// Whether there is a naming. Having no destructor, it takes one load to read.
    static IS_SET: Cell<bool> = const { Cell::new(false) };
    static CURRENT: RefCell<Option<Rc<dyn Naming>>> = const { RefCell::new(None) };
}

/// Has this thread's serde calls on eids go through `naming` while `run` runs.
pub fn with_naming<R>(naming: Rc<dyn Naming>, run: impl FnOnce() -> R) -> R {
    struct Restore(Option<Rc<dyn Naming>>);

    impl Drop for Restore {
        fn drop(&mut self) {
            IS_SET.set(self.0.is_some());
            CURRENT.set(self.0.take());
        }
    }

    let _outer = Restore(CURRENT.replace(Some(naming)));
    IS_SET.set(true);
    run()
}

#[inline]
pub(crate) fn is_set() -> bool {
    IS_SET.get()
}

fn current() -> Rc<dyn Naming> {
    CURRENT.with_borrow(Clone::clone).expect("it is set")
}

#[cold]
pub(crate) fn write<S: serde::Serializer>(eid: Eid, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&current().name(eid).map_err(serde::ser::Error::custom)?)
}

#[cold]
pub(crate) fn read<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Eid, D::Error> {
    struct Name;

    impl serde::de::Visitor<'_> for Name {
        type Value = Eid;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("the name of an entity")
        }

        fn visit_str<E: serde::de::Error>(self, name: &str) -> Result<Eid, E> {
            current().eid(name).map_err(E::custom)
        }
    }

    input.deserialize_str(Name)
}
