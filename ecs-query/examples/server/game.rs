//! The simulation, with its checkpoints. It has no journal, reverse index or resync of its own.

use std::collections::{BTreeSet, VecDeque};
use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use ecs_query::{Archive, Checkpoint, Eid, Kept, Link, Registry, Relation, World};
use serde::{Deserialize, Serialize};

use crate::physics::{self, Body, Physics};
use crate::profile::Profile;
use crate::script::{CARRIED, Order, SEATED, Script};

/// The most ticks that a rollback undoes.
pub(crate) const WINDOW: u32 = 8;
/// Chunks are fetched so many ticks before a player comes near.
const LOOKAHEAD: u32 = 4;

pub(crate) type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position(pub(crate) [f32; 2]);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Velocity([f32; 2]);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mesh(pub(crate) u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct NetId(pub(crate) u32);

pub(crate) struct OwnedBy;
impl Relation for OwnedBy {
    const DIES_WITH_TARGET: bool = true;
}

pub(crate) struct Rides;
impl Relation for Rides {}

/// A resource, so that it rolls back with the entities.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Clock {
    tick: u32,
    unloaded_chunks: BTreeSet<u32>,
}

pub(crate) struct Game {
    pub(crate) world: World,
    pub(crate) script: Script,
    /// The ticks for which orders have come late.
    pub(crate) late: BTreeSet<u32>,
    /// Whether far chunks are evicted, and not only unloaded.
    evicts: bool,
    registry: Arc<Registry>,
    archive: Archive,
    /// The start of each of the last ticks, and of the next.
    checkpoints: VecDeque<Checkpoint>,
    walkers: Kept<(&'static mut Position, &'static Velocity)>,
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.saved::<Position>("position", 1).saved::<Velocity>("velocity", 1);
    registry.saved::<Mesh>("mesh", 1).saved::<NetId>("net id", 1).saved::<Body>("body", 1);
    registry.saved_relation::<OwnedBy>("owned by").saved_relation::<Rides>("rides");
    registry.cloned::<Position>().cloned::<Velocity>().cloned::<Mesh>().cloned::<NetId>();
    registry.cloned::<Body>().cloned::<Clock>().not_rolled_back::<Physics>();
    registry.saved::<Clock>("clock", 1).not_saved::<Physics>();
    registry
}

impl Game {
    pub(crate) fn new(script: Script, archive: &Path, evicts: bool) -> Outcome<Game> {
        let (mut world, registry) = (World::new(), Arc::new(registry()));
        world.insert_resource(Clock::default());
        // Creatures lie together, and so do items, and the scenery of each cell.
        world.cluster::<Velocity>();
        world.cluster::<NetId>();
        world.cluster_in_groups::<Mesh>();
        world.group_by(move |position: &Position| script.cell_at(position.0));
        physics::attach(&mut world);
        let (archive, (late, checkpoints)) =
            (Archive::open(archive, registry.clone())?, Default::default());
        let walkers = Kept::new().without::<Link<Rides>>();
        let mut game =
            Game { world, script, late, evicts, registry, archive, checkpoints, walkers };
        script.first_orders().try_for_each(|order| game.obey(order))?;
        game.stream(0)?;
        game.archive.flush()?;
        game.world.update();
        game.world.build_index::<NetId>();
        game.checkpoints.push_back(game.world.checkpoint(&game.registry)?);
        Ok(game)
    }

    /// How many ticks have been played.
    pub(crate) fn tick(&self) -> u32 {
        self.world.resource::<Clock>().tick
    }

    /// Plays one tick.
    pub(crate) fn play(&mut self, profile: &mut Profile) -> Outcome {
        let (tick, script) = (self.tick(), self.script);
        profile.time("stream", || self.stream(tick))?;
        let orders = script.orders(tick, self.late.contains(&tick));
        profile.time("orders", || orders.into_iter().try_for_each(|order| self.obey(order)))?;
        profile.time("move", || {
            self.walkers.on(&self.world).for_each(|(at, speed)| at.0 = script.add(at.0, speed.0));
        });
        profile.time("transforms", || {
            self.carry::<Rides>(SEATED);
            self.carry::<OwnedBy>(CARRIED);
        });
        self.world.resource_mut::<Clock>().tick += 1;
        profile.time("update", || self.world.update());
        profile.time("checkpoint", || {
            if self.checkpoints.len() > WINDOW as usize {
                self.checkpoints.pop_front();
            }
            self.checkpoints.push_back(self.world.checkpoint(&self.registry)?);
            Ok(())
        })
    }

    /// Starts a save, which the archive's thread finishes.
    pub(crate) fn save(&mut self) -> Outcome {
        Ok(self.archive.save(&self.world, "autosave")?)
    }

    /// Waits until the last save is on the disk.
    pub(crate) fn flush(&mut self) -> Outcome {
        Ok(self.archive.flush()?)
    }

    /// Takes in orders that have come `ticks` late, and plays those ticks again.
    pub(crate) fn correct(&mut self, ticks: u32, profile: &mut Profile) -> Outcome {
        self.checkpoints.truncate(self.checkpoints.len() - ticks as usize);
        let start = self.checkpoints.back().ok_or("there is no such checkpoint")?;
        profile
            .time(&format!("rollback of {ticks}"), || self.world.rollback(start, &self.registry))?;
        self.late.insert(self.tick());
        let replay = || (0..ticks).try_for_each(|_| self.play(&mut Profile::default()));
        profile.time(&format!("replay of {ticks}"), replay)
    }

    fn obey(&mut self, order: Order) -> Outcome {
        let world = &mut self.world;
        let both = |one, other| world.find(&NetId(one)).zip(world.find(&NetId(other)));
        match order {
            Order::Scenery { at, mesh } => _ = world.spawn((Position(at), Mesh(mesh))),
            Order::Spawn(new) => {
                let (at, mesh) = (Position(new.at), Mesh(new.mesh));
                let creature = world.spawn((at, Velocity(new.speed), mesh, NetId(new.id)));
                if let Some(radius) = new.radius() {
                    world.insert(creature, (Body::new(radius),))?;
                }
                for id in new.items() {
                    let item = world.spawn((at, Mesh(id), NetId(id)));
                    world.relate::<OwnedBy>(item, creature)?;
                }
            }
            Order::Kill(id) => world.find(&NetId(id)).map_or(Ok(()), |eid| world.despawn(eid))?,
            Order::Retire(oldest) => {
                let mut old = Vec::new();
                world.query::<(Eid, &NetId)>().for_each(|(eid, id)| {
                    old.extend((id.0 < oldest).then_some(eid));
                });
                old.into_iter().try_for_each(|eid| world.despawn(eid))?;
            }
            Order::Give { item, owner } => {
                both(item, owner)
                    .map(|(item, to)| world.relate::<OwnedBy>(item, to))
                    .transpose()?;
            }
            Order::Mount { rider, horse } => {
                both(rider, horse)
                    .map(|(rider, on)| world.relate::<Rides>(rider, on))
                    .transpose()?;
            }
        }
        Ok(())
    }

    /// Puts each source of `R` at an offset from its target, unless that is unloaded.
    fn carry<R: Relation>(&self, offset: [f32; 2]) {
        let mut sources = self.world.query::<&mut Position>().with::<Link<R>>();
        sources.for_each_parents_first::<R, Position>(|own, above| {
            own.0 = above.map_or(own.0, |above| self.script.add(above.0, offset));
        });
    }

    /// Brings back the chunks that players have come near, and sends away those that they have
    /// left.
    fn stream(&mut self, tick: u32) -> Outcome {
        let Game { world, archive, script, evicts, .. } = self;
        let far = script.far_chunks(tick);
        let before =
            std::mem::replace(&mut world.resource_mut::<Clock>().unloaded_chunks, far.clone());
        let cells = |chunk: &u32| script.cells_of(*chunk);
        archive.reload(world, before.difference(&far).flat_map(cells))?;
        let leaving = far.difference(&before).flat_map(cells);
        if *evicts { archive.evict(world, leaving) } else { archive.unload(world, leaving) }?;
        archive.prefetch(
            world,
            far.difference(&script.far_chunks(tick + LOOKAHEAD)).flat_map(cells),
        )?;
        Ok(archive.poll()?)
    }
}
