//! Components that count their lives, and can be told to panic.
#![allow(dead_code, reason = "each test program uses a part")]

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicIsize, Ordering::SeqCst};

use ecs_query::{Eid, World};
use serde::{Deserialize, Serialize};

thread_local! {
    static ALIVE: Cell<isize> = const { Cell::new(0) };
    static FUSE: Cell<usize> = const { Cell::new(0) };
    static IS_ARCHIVE: bool = std::thread::current().name() == Some("ecs archive");
}

/// How many `Probe` values exist on this thread.
pub(crate) fn alive() -> usize {
    ALIVE.get().try_into().expect("a value was dropped twice")
}

/// What the threads of archives have made, less what they have dropped. Only one test at a time may
/// give them a `Probe`.
static IN_ARCHIVES: AtomicIsize = AtomicIsize::new(0);

/// How many `Probe` values exist on this thread, and on those of archives that are idle. Only a
/// difference counts, since archives have also dropped the values of earlier tests' threads.
pub(crate) fn alive_with_archives() -> isize {
    ALIVE.get() + IN_ARCHIVES.load(SeqCst)
}

fn count(change: isize) {
    match IS_ARCHIVE.with(|is| *is) {
        true => _ = IN_ARCHIVES.fetch_add(change, SeqCst),
        false => ALIVE.set(ALIVE.get() + change),
    }
}

/// Counts one step of user code, and says whether that is the one to panic.
pub(crate) fn burns_now() -> bool {
    FUSE.replace(FUSE.get().saturating_sub(1)) == 1
}

fn burn() {
    if burns_now() {
        resume_unwind(Box::new(Injected));
    }
}

struct Injected;

/// Runs `work` with the `nth` clone, hash or drop of a `Probe` set to panic, or none for 0. Gives
/// `None` if it did.
pub(crate) fn with_fuse<T>(nth: usize, work: impl FnOnce() -> T) -> Option<T> {
    FUSE.set(nth);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    FUSE.set(0);
    outcome
        .map_err(|panic| panic.downcast::<Injected>().unwrap_or_else(|real| resume_unwind(real)))
        .ok()
}

/// Panics in the way that `with_fuse` expects.
pub(crate) fn explode() -> ! {
    resume_unwind(Box::new(Injected))
}

/// Zero-sized, with a destructor.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "()")]
pub(crate) struct Probe(());

impl From<()> for Probe {
    fn from((): ()) -> Probe {
        count(1);
        Probe(())
    }
}

impl Clone for Probe {
    fn clone(&self) -> Probe {
        burn();
        probe()
    }
}

impl Hash for Probe {
    fn hash<H: Hasher>(&self, _: &mut H) {
        burn();
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        count(-1);
        burn();
    }
}

pub(crate) fn probe() -> Probe {
    ().into()
}

/// Over-aligned, with a destructor.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(align(64))]
pub(crate) struct Wide(pub(crate) u32, Probe);

pub(crate) fn wide(value: u32) -> Wide {
    Wide(value, probe())
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Red;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Blue;

pub(crate) fn eid(number: u64) -> Eid {
    Eid::new(number).unwrap()
}

/// Entities 1 to `count`, each with its number as a `u32`.
pub(crate) fn numbered(count: u32) -> World {
    let mut world = World::new();
    world.spawn_batch((1..=count).map(|n| (n,))).unwrap();
    world
}

/// The numbers of the entities that have a `T`.
pub(crate) fn holders<T: ecs_query::Component>(world: &World) -> Vec<u64> {
    world.query::<Eid>().with::<T>().iter().map(Eid::get).collect()
}
