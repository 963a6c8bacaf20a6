//! The same game by brute force: one vector, which never goes back, and the checks against it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Debug;

use ecs_query::{Eid, Relation, World};

use crate::game::{Game, Mesh, NetId, Outcome, OwnedBy, Position, Rides};
use crate::physics::{Ball, Physics};
use crate::player::Player;
use crate::script::{CARRIED, Order, SEATED, Script};

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Live,
    Unloaded,
    Dead,
}

#[derive(Clone, Copy, Default)]
struct Thing {
    state: State,
    at: [f32; 2],
    speed: Option<[f32; 2]>,
    mesh: u32,
    id: Option<u32>,
    radius: Option<f32>,
    owner: Option<usize>,
    horse: Option<usize>,
}

#[derive(Clone)]
pub(crate) struct Mirror {
    script: Script,
    pub(crate) tick: u32,
    things: Vec<Thing>,
    by_id: HashMap<u32, usize>,
    far: BTreeSet<u32>,
}

impl Mirror {
    pub(crate) fn new(script: Script) -> Mirror {
        let (things, by_id, far) = Default::default();
        let mut mirror = Mirror { script, tick: 0, things, by_id, far };
        script.first_orders().for_each(|order| mirror.obey(order));
        mirror
    }

    fn push(&mut self, thing: Thing) -> usize {
        self.by_id.extend(thing.id.map(|id| (id, self.things.len())));
        self.things.push(thing);
        self.things.len() - 1
    }

    fn is_dead(&self, at: Option<usize>) -> bool {
        at.is_some_and(|at| self.things[at].state == State::Dead)
    }

    fn find(&self, id: u32) -> Option<usize> {
        let is_live = |own: &Thing| own.state == State::Live && !self.is_dead(own.owner);
        self.by_id.get(&id).copied().filter(|&at| is_live(&self.things[at]))
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Scenery { at, mesh } => _ = self.push(Thing { at, mesh, ..Thing::default() }),
            Order::Spawn(new) => {
                let plain = |id, mesh| Thing { at: new.at, mesh, id: Some(id), ..Thing::default() };
                let (speed, radius) = (Some(new.speed), new.radius());
                let owner = Some(self.push(Thing { speed, radius, ..plain(new.id, new.mesh) }));
                new.items().for_each(|id| _ = self.push(Thing { owner, ..plain(id, id) }));
            }
            Order::Kill(id) => {
                self.find(id).into_iter().for_each(|at| self.things[at].state = State::Dead)
            }
            Order::Retire(oldest) => {
                let is_old = |own: &Thing| own.id.is_some_and(|id| id < oldest);
                let loaded = self.things.iter_mut().filter(|own| own.state == State::Live);
                loaded.filter(|own| is_old(own)).for_each(|own| own.state = State::Dead);
            }
            Order::Give { item, owner } => {
                if let Some((item, owner)) = self.find(item).zip(self.find(owner)) {
                    self.things[item].owner = Some(owner);
                }
            }
            Order::Mount { rider, horse } => {
                if let Some((rider, horse)) = self.find(rider).zip(self.find(horse)) {
                    self.things[rider].horse = Some(horse);
                }
            }
        }
    }

    /// Plays the next tick.
    pub(crate) fn play(&mut self, late: &BTreeSet<u32>) {
        let (script, far) = (self.script, self.script.far_chunks(self.tick));
        let turned: Vec<u32> = far.symmetric_difference(&self.far).copied().collect();
        for thing in self.things.iter_mut().filter(|thing| thing.state != State::Dead) {
            let chunk = script.chunk_of(script.cell_at(thing.at));
            if turned.contains(&chunk) {
                thing.state = if far.contains(&chunk) { State::Unloaded } else { State::Live };
            }
        }
        script
            .orders(self.tick, late.contains(&self.tick))
            .into_iter()
            .for_each(|own| self.obey(own));
        let live: Vec<usize> =
            self.live().filter(|own| own.1.id.is_some()).map(|own| own.0).collect();
        for &at in &live {
            let mut thing = self.things[at];
            thing.horse = thing.horse.filter(|_| !self.is_dead(thing.horse));
            if self.is_dead(thing.owner) {
                thing.state = State::Dead;
            } else if let (Some(speed), None) = (thing.speed, thing.horse) {
                thing.at = script.add(thing.at, speed);
            }
            self.things[at] = thing;
        }
        live.into_iter().for_each(|at| self.things[at].at = self.place(at));
        (self.tick, self.far) = (self.tick + 1, far);
    }

    /// Where something is, by way of all that carries it.
    fn place(&self, at: usize) -> [f32; 2] {
        let Thing { at: own, owner, horse, .. } = self.things[at];
        let carrier = owner.map(|at| (at, CARRIED)).or(horse.map(|at| (at, SEATED)));
        let carrier = carrier.filter(|carrier| self.things[carrier.0].state == State::Live);
        carrier.map_or(own, |(at, offset)| self.script.add(self.place(at), offset))
    }

    fn live(&self) -> impl Iterator<Item = (usize, &Thing)> {
        self.things.iter().enumerate().filter(|own| own.1.state == State::Live)
    }

    /// Compares the game, which has played as far, and the players that have just heard from it.
    pub(crate) fn check(&self, game: &Game, players: &[Player]) -> Outcome {
        let world = &game.world;
        let eids = self.eids(world)?;
        let eid = |at: usize| eids[at].expect("each that is live has one");
        let seen = |(at, thing): (usize, &Thing)| (eid(at), Position(thing.at), Mesh(thing.mesh));
        let rows = |world: &World| -> Vec<_> {
            let mut all = world.query::<(Eid, &Position, &Mesh)>();
            all.iter().map(|(eid, &at, &mesh)| (eid, at, mesh)).collect()
        };
        let mut all: Vec<_> = self.live().map(seen).collect();
        all.sort_by_key(|row| row.0);
        self.same("transforms", rows(world), all)?;

        let mut by_cell = vec![Vec::new(); self.script.cells() as usize];
        self.live().for_each(|own| by_cell[self.script.cell_at(own.1.at) as usize].push(seen(own)));
        for player in players.iter().filter(|player| player.is_due(self.tick)) {
            let cells = BTreeSet::from(self.script.around(player.number, self.tick, 1));
            let mut near: Vec<_> =
                cells.iter().flat_map(|&cell| by_cell[cell as usize].clone()).collect();
            near.sort_by_key(|row| row.0);
            self.same(&format!("replica {}", player.number), rows(&player.replica), near)?;
        }

        let mut balls: Vec<Ball> =
            world.resource::<Physics>().balls.iter().flatten().copied().collect();
        balls.sort_by_key(|ball| ball.owner);
        let ball = |(at, own): (usize, &Thing)| {
            Some(Ball { owner: eid(at), radius: own.radius?, at: own.at })
        };
        let mut due: Vec<_> = self.live().filter_map(ball).collect();
        due.sort_by_key(|ball| ball.owner);
        self.same("bodies", balls, due)?;

        let ids =
            self.things.iter().enumerate().filter_map(|(at, own)| Some((own.id?, at, own.state)));
        let found = ids.clone().map(|(id, ..)| (id, world.find(&NetId(id))));
        self.same(
            "ids",
            found,
            ids.map(|(id, at, state)| (id, (state == State::Live).then(|| eid(at)))),
        )?;
        self.same_sources::<OwnedBy>("inventories", world, &eids, |thing| thing.owner)?;
        self.same_sources::<Rides>("riders", world, &eids, |thing| thing.horse)
    }

    fn same_sources<R: Relation>(
        &self,
        what: &str,
        world: &World,
        eids: &[Option<Eid>],
        target: fn(&Thing) -> Option<usize>,
    ) -> Outcome {
        let mut lists = BTreeMap::<usize, BTreeSet<Eid>>::new();
        for (at, thing) in self.live() {
            if thing.speed.is_some() {
                lists.entry(at).or_default();
            }
            target(thing).into_iter().for_each(|to| lists.entry(to).or_default().extend(eids[at]));
        }
        let found = lists.iter().map(|(&to, sources)| {
            // Only its sources know the eid of one that is unloaded.
            let unloaded =
                || world.target::<R>(*sources.first()?).filter(|&to| !world.contains(to));
            eids[to].or_else(unloaded).map(|to| Vec::from_iter(world.sources::<R>(to)))
        });
        self.same(what, found, lists.values().map(|list| Some(list.iter().copied().collect())))
    }

    /// The eid of each thing that is live. It finds that by its id, or else by its mesh.
    fn eids(&self, world: &World) -> Outcome<Vec<Option<Eid>>> {
        let mut named = world.query::<(Eid, Option<&NetId>, &Mesh)>();
        let name = |id: Option<u32>, mesh| id.ok_or(mesh);
        let mut found: Vec<_> =
            named.iter().map(|(eid, id, mesh)| (name(id.map(|id| id.0), mesh.0), eid)).collect();
        let mut due: Vec<_> = self.live().map(|(at, own)| (name(own.id, own.mesh), at)).collect();
        found.sort();
        due.sort();
        self.same("entities", found.iter().map(|own| own.0), due.iter().map(|own| own.0))?;
        let mut eids = vec![None; self.things.len()];
        due.iter().zip(found).for_each(|(&(_, at), (_, eid))| eids[at] = Some(eid));
        Ok(eids)
    }

    fn same<T: PartialEq + Debug>(
        &self,
        what: &str,
        found: impl IntoIterator<Item = T>,
        expected: impl IntoIterator<Item = T>,
    ) -> Outcome {
        let (mut found, mut expected) = (found.into_iter(), expected.into_iter());
        loop {
            match (found.next(), expected.next()) {
                (None, None) => return Ok(()),
                (found, expected) if found == expected => {}
                (found, expected) => {
                    let tick = self.tick;
                    return Err(
                        format!("tick {tick}, {what}: {found:?} is not {expected:?}").into()
                    );
                }
            }
        }
    }
}
