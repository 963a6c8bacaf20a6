//! The Lua values that entities hold.
//!
//! The values are in a Lua table that only the world's primitives refer to, so that Lua can collect
//! a world even if its own components refer to it. An entity holds the number of a slot in that
//! table. A *shelf* allocates those slots.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::boundary::{Arg, Call};
use crate::state::Outcome;

/// The component of a Lua type. A clone, such as a checkpoint's, refers to the same value.
#[derive(Clone)]
pub(crate) struct Stored {
    /// A copy of the claim's slot, which saves a cache miss, or 0 for nil.
    slot: u32,
    shelf: u32,
    claim: Arc<Claim>,
}

/// Keeps a slot taken. Any thread may drop it, and at any time.
struct Claim {
    slot: u32,
    returns: Arc<Returns>,
}

/// Slots that are no longer claimed, but whose values are still in the table.
#[derive(Default)]
struct Returns {
    slots: Mutex<Vec<u32>>,
    has_any: AtomicBool,
}

impl Returns {
    fn lock(&self) -> MutexGuard<'_, Vec<u32>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut slots = self.returns.lock();
        slots.push(self.slot);
        self.returns.has_any.store(true, Relaxed);
    }
}

/// Hands out the slots of one table.
pub(crate) struct Shelf {
    /// Tells shelves apart, since a game may lend one world to several Lua states.
    id: u32,
    free: Vec<u32>,
    returns: Arc<Returns>,
}

impl Shelf {
    pub(crate) fn new() -> Shelf {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Shelf { id: NEXT.fetch_add(1, Relaxed), free: Vec::new(), returns: Arc::default() }
    }

    /// Stores an argument in a new slot.
    pub(crate) fn keep(&mut self, call: &mut Call<'_>, value: Arg) -> Outcome<Stored> {
        if self.free.is_empty() {
            self.free.extend(call.add_slots().into_iter().flatten().rev());
        }
        let slot =
            self.free.pop().ok_or("not enough memory for a Lua value, or calls nest too deeply")?;
        let claim = Arc::new(Claim { slot, returns: self.returns.clone() });
        Ok(Stored { slot: if call.store(slot, value) { slot } else { 0 }, shelf: self.id, claim })
    }

    /// Stores an argument in place of `old`. Clones of `old` keep their value.
    pub(crate) fn replace(&mut self, call: &mut Call<'_>, old: &mut Stored, value: Arg) -> Outcome {
        if old.shelf == self.id && Arc::strong_count(&old.claim) == 1 {
            old.slot = if call.store(old.claim.slot, value) { old.claim.slot } else { 0 };
        } else {
            *old = self.keep(call, value)?;
        }
        Ok(())
    }

    /// The slot of a value, unless it belongs to another shelf.
    #[inline]
    pub(crate) fn slot_of(&self, stored: &Stored) -> Option<u32> {
        (stored.shelf == self.id).then_some(stored.slot)
    }

    /// Lets Lua collect the values that are no longer claimed.
    #[inline]
    pub(crate) fn release(&mut self, call: &mut Call<'_>) {
        if self.returns.has_any.load(Relaxed) {
            self.take_returns(call);
        }
    }

    #[cold]
    fn take_returns(&mut self, call: &mut Call<'_>) {
        let mut slots = self.returns.lock();
        self.returns.has_any.store(false, Relaxed);
        slots.iter().for_each(|&slot| _ = call.store(slot, Arg::NIL));
        self.free.extend(std::mem::take(&mut *slots).into_iter().rev());
    }
}
