//! Eids that are written as others, for as long as a call lasts.
//!
//! Serde is the only way to every eid in a user's type, so the eid itself asks its thread.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::Eid;

type Mapping = Rc<dyn Fn(Eid) -> Eid>;

thread_local! {
    /// Whether there is a mapping. Having no destructor, it takes one load to read.
    static IS_SET: Cell<bool> = const { Cell::new(false) };
    static CURRENT: RefCell<Option<Mapping>> = const { RefCell::new(None) };
}

/// Has this thread serialize each eid as the one that `mapping` gives for it, while `run` runs.
pub fn with_mapping<R>(mapping: Mapping, run: impl FnOnce() -> R) -> R {
    struct Restore(Option<Mapping>);

    impl Drop for Restore {
        fn drop(&mut self) {
            IS_SET.set(self.0.is_some());
            CURRENT.set(self.0.take());
        }
    }

    let _outer = Restore(CURRENT.replace(Some(mapping)));
    IS_SET.set(true);
    run()
}

#[inline]
pub(crate) fn mapped(eid: Eid) -> Eid {
    #[cold]
    fn ask(eid: Eid) -> Eid {
        CURRENT.with_borrow(Clone::clone).map_or(eid, |mapping| mapping(eid))
    }
    if IS_SET.get() { ask(eid) } else { eid }
}
