//! Changes that are recorded while the world is shared, and applied later.

use std::fmt;
use std::hash::Hash;
use std::ops::Index;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use ecs_core::raw::Panics;
use ecs_eid::Eid;
use hashbrown::HashMap;

use super::World;
use crate::bundle::Bundle;
use crate::error::Error;
use crate::types::{Component, DynType, Link, Relation};

/// An entity whose spawn is recorded, and which has no eid yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pending {
    /// Differs between buffers, and between successive uses of one buffer.
    series: u64,
    position: usize,
}

/// The entity that a command is for: an [`Eid`] or a [`Pending`] converts into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target(Result<Eid, Pending>);

impl From<Eid> for Target {
    fn from(eid: Eid) -> Target {
        Target(Ok(eid))
    }
}

impl From<Pending> for Target {
    fn from(pending: Pending) -> Target {
        Target(Err(pending))
    }
}

/// A command that could not be applied. Its values were dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// How many commands came before it.
    pub position: usize,
    /// Why it was skipped.
    pub error: Error,
}

/// The results of applying commands. Index it with a [`Pending`] to get that entity's eid.
#[derive(Default)]
pub struct Applied {
    eids: HashMap<u64, Vec<Option<Eid>>>,
    skipped: Vec<Skipped>,
}

impl Applied {
    /// The eid of a pending entity, once it is spawned. O(1).
    pub fn eid(&self, pending: Pending) -> Option<Eid> {
        *self.eids.get(&pending.series)?.get(pending.position)?
    }

    /// The commands that were skipped, in order. O(1).
    pub fn skipped(&self) -> &[Skipped] {
        &self.skipped
    }

    fn resolve(&self, target: Target) -> Result<Eid, Error> {
        target.0.or_else(|pending| self.eid(pending).ok_or(Error::NotSpawned))
    }
}

/// As [`Applied::eid`], but panics where that gives `None`.
impl Index<Pending> for Applied {
    type Output = Eid;

    #[track_caller]
    fn index(&self, pending: Pending) -> &Eid {
        match self.eids.get(&pending.series).and_then(|eids| eids.get(pending.position)) {
            Some(Some(eid)) => eid,
            _ => Error::NotSpawned.raise(),
        }
    }
}

impl fmt::Debug for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spawned = self.eids.values().flatten().flatten().count();
        f.debug_struct("Applied")
            .field("spawned", &spawned)
            .field("skipped", &self.skipped)
            .finish()
    }
}

type BoxedCommand = Box<dyn FnOnce(&mut World, &mut Applied) -> Result<(), Error> + Send>;

enum Command {
    /// A command that owns no value, and so needs no allocation.
    Inline(fn(&mut World, Eid, [u32; 2]) -> Result<(), Error>, Target, [u32; 2]),
    Boxed(BoxedCommand),
}

impl Command {
    // It has two callers, and a call for each command would add a tenth to its cost.
    #[inline(always)]
    fn apply(self, position: usize, world: &mut World, applied: &mut Applied) {
        let outcome = match self {
            Command::Inline(run, target, groups) => {
                applied.resolve(target).and_then(|eid| run(world, eid, groups))
            }
            Command::Boxed(run) => run(world, applied),
        };
        applied.skipped.extend(outcome.err().map(|error| Skipped { position, error }));
    }
}

/// A list of changes to make to a world later.
///
/// Recording is amortised O(1), with one allocation for a command that holds values or a closure.
/// Applying a command costs as much as the [`World`] method of the same name. Dropping the buffer
/// drops the values in it. A buffer can also be [a resource](World::apply_commands).
///
/// ```
/// use ecs_query::{Commands, Eid, World};
///
/// struct Owner(Eid);
///
/// let mut world = World::new();
/// let mut commands = Commands::new();
/// let ship = commands.spawn(("ship",));
/// let gun = commands.spawn(("gun",));
/// commands.insert_with(gun, move |spawned| (Owner(spawned[ship]),));
///
/// let applied = commands.apply(&mut world);
/// assert!(applied.skipped().is_empty());
/// assert_eq!(world.get::<Owner>(applied[gun]).unwrap().0, applied[ship]);
/// ```
#[derive(Default)]
pub struct Commands {
    /// The mutex only makes the buffer `Sync`. It is never locked, so the length is kept beside it.
    list: Mutex<Vec<Command>>,
    len: usize,
    /// The entity of the last spawn that was recorded.
    last: Option<Pending>,
}

impl Commands {
    /// An empty buffer. It does not allocate.
    pub fn new() -> Commands {
        Commands::default()
    }

    /// How many commands are recorded.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether no command is recorded.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Records [`World::spawn`]. Later commands can use the result as their target.
    pub fn spawn(&mut self, bundle: impl Bundle + 'static) -> Pending {
        self.push_spawn(|world| world.try_spawn(bundle))
    }

    /// Records [`World::spawn_in`].
    pub fn spawn_in(&mut self, group: u32, bundle: impl Bundle + 'static) -> Pending {
        self.push_spawn(move |world| world.try_spawn_in(group, bundle))
    }

    /// Records [`World::insert`].
    pub fn insert(&mut self, target: impl Into<Target>, bundle: impl Bundle + 'static) {
        self.insert_with(target, |_| bundle);
    }

    /// Records [`World::insert`] of a bundle that is made when the command is applied, so that it
    /// can hold the eids of entities spawned by earlier commands.
    pub fn insert_with<B: Bundle>(
        &mut self,
        target: impl Into<Target>,
        bundle: impl FnOnce(&Applied) -> B + Send + 'static,
    ) {
        let target = target.into();
        self.push_boxed(move |world, applied| {
            world.insert(applied.resolve(target)?, bundle(applied))
        });
    }

    /// Records [`World::remove`]. An entity that exists and lacks a `T` is not reported.
    pub fn remove<T: Component>(&mut self, target: impl Into<Target>) {
        self.push_inline(target, [0; 2], |world, eid, _| world.discard::<T>(eid));
    }

    /// Records [`World::remove_dyn`]. An entity that exists and lacks the type is not reported.
    pub fn remove_dyn(&mut self, target: impl Into<Target>, of: DynType) {
        let target = target.into();
        self.push_boxed(move |world, applied| {
            let eid = applied.resolve(target)?;
            world.index_of(eid).map(|_| _ = world.remove_dyn(eid, of))
        });
    }

    /// Records [`World::relate`].
    pub fn relate<R: Relation>(&mut self, source: impl Into<Target>, target: impl Into<Target>) {
        let (source, target) = (source.into(), target.into());
        self.push_boxed(move |world, applied| {
            world.relate::<R>(applied.resolve(source)?, applied.resolve(target)?).map(drop)
        });
    }

    /// Records [`World::unrelate`]. An entity that exists and has no such link is not reported.
    pub fn unrelate<R: Relation>(&mut self, source: impl Into<Target>) {
        self.remove::<Link<R>>(source);
    }

    /// Records [`World::despawn`].
    pub fn despawn(&mut self, target: impl Into<Target>) {
        self.push_inline(target, [0; 2], |world, eid, _| world.despawn(eid));
    }

    /// Records [`World::despawn_later`].
    pub fn despawn_later(&mut self, target: impl Into<Target>) {
        self.push_inline(target, [0; 2], |world, eid, _| world.despawn_later(eid));
    }

    /// Records [`World::add_to_group`].
    pub fn add_to_group(&mut self, target: impl Into<Target>, group: u32) {
        self.push_inline(target, [group; 2], |world, eid, [id, _]| {
            world.add_to_group(eid, id).map(drop)
        });
    }

    /// Records [`World::remove_from_group`].
    pub fn remove_from_group(&mut self, target: impl Into<Target>, group: u32) {
        self.push_inline(target, [group; 2], |world, eid, [id, _]| {
            world.remove_from_group(eid, id).map(drop)
        });
    }

    /// Records [`World::move_to_group`].
    pub fn move_to_group(&mut self, target: impl Into<Target>, from: u32, to: u32) {
        self.push_inline(target, [from, to], |world, eid, [from, to]| {
            world.move_to_group(eid, from, to)
        });
    }

    /// Records any other change. The closure also gets the eids that earlier commands spawned.
    pub fn run(&mut self, change: impl FnOnce(&mut World, &Applied) + Send + 'static) {
        self.push_boxed(|world, applied| {
            change(world, applied);
            Ok(())
        });
    }

    /// Moves the commands of `other` to the end of this buffer. Their pending entities stay valid
    /// here. O(commands moved).
    pub fn append(&mut self, other: &mut Commands) {
        self.len += other.len;
        self.list().append(other.list_to_empty());
    }

    /// Drops every command, and keeps the buffer's memory. O(commands).
    pub fn clear(&mut self) {
        self.list_to_empty().clear();
    }

    /// Applies the commands in the order in which they were recorded, and leaves the buffer empty
    /// and ready for reuse. A command that fails is skipped, and reported in the result.
    ///
    /// # Panics
    /// If a closure, hook or destructor panics, or a command takes a [`Bundle`] for a component. The
    /// remaining commands are then dropped.
    pub fn apply(&mut self, world: &mut World) -> Applied {
        let mut applied = Applied::default();
        for (position, command) in self.list_to_empty().drain(..).enumerate() {
            command.apply(position, world, &mut applied);
        }
        applied
    }

    /// As [`apply`](Self::apply), but it catches each panic and goes on.
    pub(super) fn apply_despite_panics(
        mut self,
        world: &mut World,
        panics: &mut Panics,
    ) -> Applied {
        let mut applied = Applied::default();
        for (position, command) in self.list_to_empty().drain(..).enumerate() {
            panics.run(|| command.apply(position, world, &mut applied));
        }
        applied
    }

    fn push_spawn(
        &mut self,
        spawn: impl FnOnce(&mut World) -> Result<Eid, Error> + Send + 'static,
    ) -> Pending {
        static SERIES: AtomicU64 = AtomicU64::new(0);
        let pending = match self.last {
            Some(last) => Pending { position: last.position + 1, ..last },
            None => Pending { series: SERIES.fetch_add(1, Relaxed), position: 0 },
        };
        self.push_boxed(move |world, applied| {
            // Push the entry before spawning, so that later spawns keep their positions if a hook
            // panics.
            let eids = applied.eids.entry(pending.series).or_default();
            let eid = eids.push_mut(None);
            *eid = Some(spawn(world)?);
            Ok(())
        });
        *self.last.insert(pending)
    }

    fn push_inline(
        &mut self,
        target: impl Into<Target>,
        groups: [u32; 2],
        run: fn(&mut World, Eid, [u32; 2]) -> Result<(), Error>,
    ) {
        self.push(Command::Inline(run, target.into(), groups));
    }

    fn push_boxed(
        &mut self,
        run: impl FnOnce(&mut World, &mut Applied) -> Result<(), Error> + Send + 'static,
    ) {
        self.push(Command::Boxed(Box::new(run)));
    }

    #[inline]
    fn push(&mut self, command: Command) {
        self.len += 1;
        self.list().push(command);
    }

    #[inline]
    fn list(&mut self) -> &mut Vec<Command> {
        self.list.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// The list, for a caller that leaves it empty even after a panic.
    fn list_to_empty(&mut self) -> &mut Vec<Command> {
        (self.len, self.last) = (0, None);
        self.list()
    }
}

impl fmt::Debug for Commands {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Commands").field("len", &self.len()).finish()
    }
}
