//! Followers: the data that must hear of each change to a store.
//!
//! | File | Follower | Used by |
//! |---|---|---|
//! | `log/` | The changes that readers have not read yet | Watchers, reports and lookups |
//! | `lookup.rs` | The entities by the hashes of their values | `World::find` |
//! | `sources.rs` | The sources of each target | Relations |
//! | `shadow.rs` | The values at the last checkpoint | Rollbacks |
//! | `grouped.rs` | The values written since the last update | `group_by` |
//! | `hooked.rs` | A marker without data | Hooks |
//!
//! `table.rs` starts, finds and drops followers, and `record.rs` passes each change on to them.
//!
//! To add a follower, implement [`Follower`], and name it in [`Followers`] and in `each_follower!`.
//! `docs/architecture.md` has the steps.
//!
//! A store without followers allocates none of this. While no store has a follower, a spawn or a
//! removal only tests one flag.

/// Runs `$body` on each follower that has been started. `$get` is `get` or `get_mut`, or `slot` for
/// the `OnceLock` itself. A macro lets each call be inlined.
macro_rules! each_follower {
    ($followers:expr, $get:ident, |$follower:ident| $body:expr) => {
        // Each field of `Followers` but `arrivals` belongs in this list.
        each_follower!(@each [lookup log sources shadow grouped hooked] $followers, $get, $follower, $body)
    };
    (@each [$($slot:ident)*] $followers:expr, $get:ident, $follower:ident, $body:expr) => {{
        // If the compiler asks for `..` here, a field is missing from that list. Add the field.
        let Followers { $($slot,)* arrivals: _, has_many_writers: _ } = $followers;
        $(each_follower!(@one $get $slot, $follower, $body);)*
    }};
    (@one slot $slot:ident, $follower:ident, $body:expr) => {{
        let $follower = $slot;
        $body;
    }};
    (@one $get:ident $slot:ident, $follower:ident, $body:expr) => {
        if let Some($follower) = $slot.$get() {
            $body;
        }
    };
}

mod grouped;
mod hooked;
mod log;
mod lookup;
mod record;
mod shadow;
mod sources;
mod table;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use ecs_core::raw::{Bits, GrowingBits, Set, Space};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

pub(crate) use log::{Bookmark, Effect};
pub(crate) use lookup::{Lookup, LookupTables};
pub use record::Recorder;
pub(crate) use shadow::TypeRollback;
pub(super) use shadow::{Capture, Shadow, holders};
pub(crate) use sources::SourceIndex;
pub(super) use table::FollowerRegistry;

use super::upkeep::{Renumber, Renumbering};
use super::{Indexes, InternalValues};
use crate::types::Cause;
use grouped::Grouped;
use hooked::Hooked;
use log::Log;

/// Data that depends on the values of one store, and refers to them by index or by eid.
pub(crate) trait Follower {
    /// What the store must do for this follower, besides calling these methods.
    fn needs(&self) -> Needs;

    /// The set in which to record the index of each value that `writer` adds, replaces or may
    /// write. `None` if the follower ignores that writer.
    ///
    /// A tag's writers record nothing. To follow a tag, compare the pages whose version rose.
    fn write_set(&mut self, writer: Writer) -> Option<&mut Bits>;

    /// The same set as `write_set(Writer::Game)`, for writes through `&World`.
    fn shared_write_set(&self) -> Option<SharedSet<'_>>;

    /// Called before entities lose the type. [`Loss::for_each_index`] gives exactly those.
    ///
    /// For a tag, this is called only when whole entities go, and not when the tag is cleared.
    fn lose(&mut self, loss: &Loss<'_>);

    /// Called when indexes change. Eids and their order stay the same.
    fn renumber(&mut self, how: Renumbering<'_>);

    /// Frees idle memory. Each update calls this, and drops the follower if it returns `false`.
    fn trim(&mut self, trim: &mut Trim) -> bool;

    /// Frees all spare memory.
    fn shrink_to_fit(&mut self);

    fn heap_bytes(&self) -> usize;

    /// Panics unless the follower agrees with its store, whose indexes are `set`. The model test
    /// calls this after each step.
    fn check(&self, set: Set<'_>, space: &Space);
}

/// The followers of one store, in the order in which they hear of a change.
#[derive(Debug, Default)]
pub(super) struct Followers {
    /// The lookup is a reader of the log, so it is trimmed first. The log can then go in the same
    /// update.
    lookup: OnceLock<Lookup>,
    log: OnceLock<Log>,
    pub(super) sources: OnceLock<SourceIndex>,
    pub(super) shadow: OnceLock<Box<Shadow>>,
    grouped: OnceLock<Grouped>,
    hooked: OnceLock<Hooked>,
    arrivals: Arrivals,
    /// Whether several queries may be writing the type, so that no set counts as private.
    pub(super) has_many_writers: AtomicBool,
}

/// The entities that have gained the type during the current call. They are collected only if a
/// follower [needs](Needs::arrivals) them.
#[derive(Debug, Default)]
struct Arrivals {
    indexes: Bits,
    has_any: bool,
}

/// What a follower asks of its store.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    /// Collect the entities that gain the type during a call, so that the world can announce them
    /// at its end.
    pub(crate) arrivals: bool,
    /// Do not overwrite values early, while a rollback is only being planned. The follower needs to
    /// see each value that the rollback replaces.
    pub(crate) replaced_values: bool,
}

impl Needs {
    const NOTHING: Needs = Needs { arrivals: false, replaced_values: false };
}

/// Who writes a value.
#[derive(Clone, Copy)]
pub(crate) enum Writer {
    /// A spawn, an insert, a query or any other call of the game.
    Game,
    /// A rollback, which restores an older value.
    Rollback,
    /// A hook, on a value that has just been recorded. The value must be recorded again in the log,
    /// since another hook may have read the log in between.
    Hook,
    /// A hook, on a value that a rollback has restored.
    HookInRollback,
}

/// A follower's set of written values, which queries on any thread add to.
#[derive(Clone, Copy)]
pub(crate) struct SharedSet<'a> {
    bits: &'a GrowingBits,
    /// Whether the set is *private*: only calls with `&mut World` read it. A query may then set its
    /// bits early, and without atomic operations.
    is_private: bool,
}

/// Describes values that are about to be removed from a store.
pub(crate) struct Loss<'a> {
    /// It may also have dead indexes, and some without the type.
    at: Indexes<'a>,
    cause: Cause,
    /// The indexes that have the type, with some dead ones.
    set: Set<'a>,
    /// The values, if they are links.
    links: Option<InternalValues<'a, Eid>>,
    column: &'a Column,
}

impl Loss<'_> {
    /// Visits the index of each live entity that loses a value, ascending. `self.column.eid_at` gives its eid.
    #[inline]
    fn for_each_index(&self, mut visit: impl FnMut(u32)) {
        let live = self.column.space().live();
        let mut check = |index| {
            if self.set.contains(index) && live.contains(index) {
                visit(index)
            }
        };
        match self.at {
            Indexes::One(index) => check(index),
            Indexes::Some(bits) => bits.iter().for_each(check),
            Indexes::All => live.iter().for_each(check),
        }
    }
}

/// The limits within which one update frees the idle memory of followers.
pub(crate) struct Trim {
    /// All indexes are below this.
    top: u32,
    /// An upper bound on the number of entities that have the type.
    holders: usize,
    /// How many more bytes may be moved.
    budget: usize,
}

impl Trim {
    fn spend(&mut self, bytes: usize) {
        self.budget = self.budget.saturating_sub(bytes);
    }

    /// Shrinks a set that has room for far more indexes than the world has.
    fn shrink(&self, bits: &mut Bits) {
        if bits.is_oversized(self.top) {
            bits.shrink_to_fit();
        }
    }
}

impl Followers {
    /// The combined needs of all followers.
    #[inline(always)]
    pub(super) fn needs(&self) -> Needs {
        let mut all = Needs::NOTHING;
        each_follower!(self, get, |follower| {
            let needs = follower.needs();
            all.arrivals |= needs.arrivals;
            all.replaced_values |= needs.replaced_values;
        });
        all
    }

    #[inline(always)]
    fn for_each_write_set(&mut self, writer: Writer, mut visit: impl FnMut(&mut Bits)) {
        each_follower!(self, get_mut, |follower| follower.write_set(writer).map(&mut visit));
    }

    #[inline(always)]
    fn for_each_shared_set<'a>(&'a self, mut visit: impl FnMut(SharedSet<'a>)) {
        each_follower!(self, get, |follower| follower.shared_write_set().map(&mut visit));
    }

    #[inline]
    fn lose(&mut self, loss: &Loss<'_>) {
        each_follower!(self, get_mut, |follower| follower.lose(loss));
    }

    fn renumber(&mut self, how: Renumbering<'_>) {
        self.arrivals.indexes.renumber(how);
        each_follower!(self, get_mut, |follower| follower.renumber(how));
    }

    /// Trims each follower, drops those that are no longer needed, and returns whether any is left.
    fn trim(&mut self, trim: &mut Trim) -> bool {
        trim.shrink(&mut self.arrivals.indexes);
        let mut has_any = false;
        each_follower!(
            self,
            slot,
            |slot| match slot.get_mut().map(|follower| follower.trim(trim)) {
                Some(true) => has_any = true,
                Some(false) => drop(slot.take()),
                None => {}
            }
        );
        has_any
    }

    fn shrink_to_fit(&mut self) {
        self.arrivals.indexes.shrink_to_fit();
        each_follower!(self, get_mut, |follower| follower.shrink_to_fit());
    }

    fn heap_bytes(&self) -> usize {
        let mut bytes = size_of::<Followers>() + self.arrivals.indexes.heap_bytes();
        each_follower!(self, get, |follower| bytes += follower.heap_bytes());
        bytes
    }

    fn check(&self, set: Set<'_>, space: &Space) {
        assert!(!self.arrivals.has_any && self.arrivals.indexes.is_empty());
        each_follower!(self, get, |follower| follower.check(set, space));
    }
}
