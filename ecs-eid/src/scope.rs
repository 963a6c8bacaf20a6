//! A *scope* makes a thread write eids as other eids or as names, for the duration of a call.
//!
//! An eid may lie anywhere in a user's type, even where serde reads from a buffer of its own. No
//! wrapper around a format reaches there, so the eid itself looks for a thread-local scope.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use serde::Serialize;

use crate::Eid;

#[derive(Clone)]
pub(crate) enum Scope {
    Mapping(Rc<dyn Fn(Eid) -> Eid>),
    #[cfg(feature = "_naming")]
    Naming(Rc<dyn crate::naming::Naming>),
}

thread_local! {
    /// Whether a scope is set. Unlike `CURRENT` it has no destructor, so reading it takes one load.
    static IS_SET: Cell<bool> = const { Cell::new(false) };
    static CURRENT: RefCell<Option<Scope>> = const { RefCell::new(None) };
}

/// Makes this thread serialize each eid as `mapping(eid)` while `run` runs.
pub fn with_mapping<R>(mapping: Rc<dyn Fn(Eid) -> Eid>, run: impl FnOnce() -> R) -> R {
    Scope::Mapping(mapping).during(run)
}

impl Scope {
    pub(crate) fn during<R>(self, run: impl FnOnce() -> R) -> R {
        struct Restore(Option<Scope>);

        impl Drop for Restore {
            fn drop(&mut self) {
                IS_SET.set(self.0.is_some());
                CURRENT.set(self.0.take());
            }
        }

        let _outer = Restore(CURRENT.replace(Some(self)));
        IS_SET.set(true);
        run()
    }

    #[inline]
    pub(crate) fn is_set() -> bool {
        IS_SET.get()
    }

    pub(crate) fn current() -> Scope {
        CURRENT.with_borrow(Clone::clone).expect("it is set")
    }
}

/// Serializes an eid while a scope is set.
#[cold]
pub(crate) fn write<S: serde::Serializer>(eid: Eid, out: S) -> Result<S::Ok, S::Error> {
    match Scope::current() {
        Scope::Mapping(mapping) => mapping(eid).get().serialize(out),
        #[cfg(feature = "_naming")]
        Scope::Naming(naming) => {
            out.serialize_str(&naming.name(eid).map_err(serde::ser::Error::custom)?)
        }
    }
}
