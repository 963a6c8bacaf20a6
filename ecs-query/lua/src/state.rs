//! What the primitives of one world work on.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ecs_query::raw::{ComponentBuffer, EntityAccess};
use ecs_query::{Eid, Registry, World};

use crate::boundary::{Arg, Call};
use crate::ranks::PositionCache;
use crate::rows::RowPlan;
use crate::shelf::Shelf;
use crate::spawns::Spawns;
use crate::types::Views;

pub(crate) type Outcome<T = ()> = Result<T, Fault>;

/// The text that Lua is to raise.
#[expect(clippy::box_collection, reason = "so an outcome fits a register")]
pub(crate) struct Fault(pub(crate) Box<String>);

impl<T: ToString> From<T> for Fault {
    #[cold]
    #[inline(never)]
    fn from(error: T) -> Fault {
        Fault(Box::new(error.to_string()))
    }
}

impl Fault {
    #[cold]
    pub(crate) fn of_entity(self, eid: Eid) -> Fault {
        format!("{} (entity {})", self.0, eid.get().cast_signed()).into()
    }
}

/// A [`Fault`] of a formatted text.
macro_rules! fault {
    ($($text:tt)*) => { $crate::state::Fault::from(format_args!($($text)*)) };
}

pub(crate) use fault;

/// Who owns the world.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ownership {
    /// A script made it.
    Own,
    /// A game has lent it to scripts.
    Lent,
    /// The game has taken it back, and left an empty world here.
    Away,
}

/// A world, with what its scripts need. Each method that takes a [`Call`] is a primitive, whose
/// comment begins with its Lua arguments.
pub(crate) struct ScriptWorld {
    pub(crate) world: World,
    pub(crate) registry: Registry,
    pub(crate) ownership: Ownership,
    /// Cursors, loops and accessors hold a copy of this number, and become invalid when it changes.
    /// No two worlds have the same.
    pub(crate) lease: i64,
    pub(crate) views: Views,
    pub(crate) plans: Vec<RowPlan>,
    pub(crate) shelf: Shelf,
    /// Empty between calls.
    pub(crate) parts: ComponentBuffer,
    /// Room for the bytes of any one value.
    pub(crate) scratch: Vec<u8>,
    /// Code that updates or replaces the world must clear this.
    pub(crate) ranks: PositionCache,
    /// Empty between loans.
    pub(crate) spawns: Spawns,
    /// The views that scripts have defined in a lent world, each with whether it is saved.
    pub(crate) declared: Vec<(usize, bool)>,
    /// Whether a lent world's saves leave out every Lua type.
    pub(crate) skips_lua: bool,
    /// Whether a file has said how many entities there are.
    pub(crate) has_loaded_eids: bool,
}

/// A world that Lua and a [`Host`](crate::Host) may both hold. With mlua's `send` feature, they can
/// be on two threads.
#[derive(Clone)]
pub(crate) struct SharedWorld(Arc<Mutex<ScriptWorld>>);

/// How Lua holds a world.
pub(crate) enum WorldOwner {
    Alone(Box<ScriptWorld>),
    WithHost(SharedWorld),
}

impl SharedWorld {
    pub(crate) fn new() -> SharedWorld {
        SharedWorld(Arc::new(Mutex::new(ScriptWorld::new(Ownership::Away))))
    }

    /// Ignores poisoning, since a panic in a hook leaves a usable world.
    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, ScriptWorld> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl WorldOwner {
    pub(crate) fn alone() -> WorldOwner {
        WorldOwner::Alone(Box::new(ScriptWorld::new(Ownership::Own)))
    }

    #[inline(always)]
    pub(crate) fn run(
        &mut self,
        call: &mut Call<'_>,
        primitive: impl Fn(&mut ScriptWorld, &mut Call<'_>) -> Outcome,
    ) -> Outcome {
        let mut guard;
        let state = match self {
            WorldOwner::Alone(state) => &mut **state,
            WorldOwner::WithHost(shared) => {
                guard = shared.lock();
                if guard.ownership == Ownership::Away {
                    return Err("the world was lent for a call that has ended".into());
                }
                &mut *guard
            }
        };
        let outcome = primitive(state, call);
        state.shelf.release(call);
        outcome
    }
}

impl ScriptWorld {
    fn new(ownership: Ownership) -> ScriptWorld {
        ScriptWorld {
            world: World::new(),
            registry: Registry::new(),
            ownership,
            lease: 0,
            views: Views::new(),
            plans: Vec::new(),
            shelf: Shelf::new(),
            parts: ComponentBuffer::default(),
            scratch: Vec::new(),
            ranks: PositionCache::default(),
            spawns: Spawns::default(),
            declared: Vec::new(),
            skips_lua: false,
            has_loaded_eids: false,
        }
    }

    /// `()`: changes the lease, and returns the new one.
    pub(crate) fn renew(&mut self, call: &mut Call<'_>) -> Outcome {
        static NEXT: AtomicI64 = AtomicI64::new(1);
        self.lease = NEXT.fetch_add(1, Relaxed);
        call.push_integer(self.lease);
        Ok(())
    }

    /// Refuses a call that would change eids which a game relies on.
    pub(crate) fn check_own(&self, what: &str) -> Outcome {
        match self.ownership {
            Ownership::Own => Ok(()),
            _ => Err(fault!("a world that is lent keeps its eids, so it cannot {what}")),
        }
    }
}

/// Takes an argument that must be an integer.
#[inline]
pub(crate) fn take_integer(call: &mut Call<'_>, what: &str) -> Outcome<i64> {
    let arg = call.take();
    call.whole(arg).ok_or_else(|| not_integer(call, arg, what))
}

#[cold]
fn not_integer(call: &Call<'_>, arg: Arg, what: &str) -> Fault {
    fault!("{what} must be an integer, not {}", call.describe(arg))
}

/// Takes an eid. An eid from 2^63 on is negative in Lua.
#[inline]
pub(crate) fn take_eid(call: &mut Call<'_>) -> Outcome<u64> {
    take_integer(call, "an eid").map(i64::cast_unsigned)
}

#[inline]
pub(crate) fn push_eid(call: &mut Call<'_>, eid: Eid) {
    call.push_integer(eid.get().cast_signed());
}

/// The entity, if it exists.
#[inline]
pub(crate) fn find(world: &mut World, eid: u64) -> Option<EntityAccess<'_>> {
    EntityAccess::of(world, Eid::new(eid)?)
}

/// The entity, which must exist.
#[inline]
pub(crate) fn visit(world: &mut World, eid: u64) -> Outcome<EntityAccess<'_>> {
    find(world, eid).ok_or_else(|| no_entity(eid))
}

#[cold]
pub(crate) fn no_entity(eid: u64) -> Fault {
    fault!("there is no entity {}", eid.cast_signed())
}
