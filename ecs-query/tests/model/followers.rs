//! Watchers, reports, hooks, indexes and followed groups that last through a run, against the
//! model.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use ecs_query::{Cause, Eid, Has, Link, Origin, View, Watcher, World};

use super::links::OwnedBy;
use super::ops::{Op, Verb};
use super::rollback::{Birth, Value};
use super::{Model, Record, reach};
use crate::probe::{Red, Wide, burns_now, explode, wide, with_fuse};

/// The groups that follow the `u32`.
pub(super) const CELLS: std::ops::Range<u32> = 10..13;

pub(super) fn cell_of(value: u32) -> Option<u32> {
    (value % 4 != 3).then_some(CELLS.start + value / 4 % 3)
}

thread_local! {
    /// While it is set, the function that groups follow panics for the values that `is_cursed`.
    pub(super) static CURSE: Cell<bool> = const { Cell::new(false) };
    pub(super) static HOOK_PANICKED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn is_cursed(value: u32) -> bool {
    CURSE.get() && value.is_multiple_of(7)
}

/// What the hooks on `Wide` keep outside the world.
#[derive(Default)]
struct Outside {
    values: BTreeMap<Eid, u32>,
    origins: BTreeSet<String>,
    causes: Vec<(Eid, Cause)>,
    /// Whom `on_add` and `on_replace` have seen in this operation.
    added: Vec<Eid>,
    replaced: Vec<Eid>,
}

/// Which `u32` each entity has, and how often it was written.
type Lives = BTreeMap<Eid, (u64, u32)>;

#[derive(Default)]
pub(super) struct Followers {
    outside: Arc<Mutex<Outside>>,
    pub(super) labels: super::modded::Labels,
    /// Each with what it has been told, and whether it is yet to read this world.
    watchers: [(Watcher<u32>, Lives, bool); 3],
    red: (Watcher<Red>, BTreeSet<Eid>),
    owners: (Watcher<Link<OwnedBy>>, BTreeMap<Eid, Eid>),
    view: View<(Option<&'static u32>, Has<Red>)>,
    /// What the view has been told, and whether each was red.
    replica: BTreeMap<Eid, (Option<(u64, u32)>, bool)>,
    /// The entity under each of those eids, and whether it has been there ever since.
    seen: BTreeMap<Eid, (Birth, bool)>,
    /// The `Wide`s before this operation.
    wides: BTreeMap<Eid, Value>,
    last: Lives,
    /// Why each life of a `u32` ended.
    ends: BTreeMap<u64, Cause>,
    /// Whom `watchers` have named in the last check.
    pub(super) told: BTreeSet<Eid>,
}

fn may_panic() {
    if burns_now() {
        HOOK_PANICKED.set(true);
        explode();
    }
}

fn life(record: &Record) -> Option<(u64, u32)> {
    record.plain.map(|_| (record.life, record.writes))
}

fn cause(eid: Eid, model: &Model, op: &Op) -> Cause {
    match op.verb {
        Verb::Restore | Verb::LoadInto => Cause::Restored,
        Verb::Rollback => Cause::RolledBack,
        _ if model.live.contains_key(&eid) => Cause::Removed,
        _ if model.away.contains_key(&eid) => Cause::Unloaded,
        _ => Cause::Despawned,
    }
}

/// Puts everybody in the cell of his value, by way of a function that differs for all.
pub(super) fn place_anew(world: &mut World, model: &mut Model) {
    world.group_by(|_: &u32| CELLS.end);
    group(world);
    model.each(|record| record.cell = record.plain.and_then(cell_of));
}

fn group(world: &mut World) {
    world.group_by(|&value: &u32| if is_cursed(value) { explode() } else { cell_of(value) });
}

impl Followers {
    /// Gives a new world its hooks and its function for groups. One that loses a `Wide` turns red.
    pub(super) fn attach(&mut self, world: &mut World) {
        self.labels.attach(world);
        let [add, replace, remove] = [(); 3].map(|()| self.outside.clone());
        world.on_add(move |eid, new: &mut Wide, origin, context| {
            assert!(context.world.has::<Wide>(eid));
            assert_eq!(add.lock().unwrap().values.insert(eid, new.0), None);
            add.lock().unwrap().added.push(eid);
            add.lock().unwrap().origins.insert(format!("{origin:?}"));
            may_panic();
        });
        world.on_replace(move |eid, old: &mut Wide, new, _| {
            assert_eq!(replace.lock().unwrap().values.insert(eid, new.0), Some(old.0));
            replace.lock().unwrap().replaced.push(eid);
            may_panic();
        });
        world.on_remove(move |eid, old: &mut Wide, cause, context| {
            assert!(context.world.has::<Wide>(eid));
            assert_eq!(remove.lock().unwrap().values.remove(&eid), Some(old.0));
            remove.lock().unwrap().causes.push((eid, cause));
            if cause == Cause::Removed {
                context.commands.insert(eid, (Red,));
            }
            may_panic();
        });
        group(world);
        self.seen.clear();
        self.watchers.iter_mut().for_each(|watcher| watcher.2 = true);
    }

    /// Each reader rests through some operations, so that changes pile up.
    pub(super) fn check(&mut self, world: &World, model: &Model, op: &Op) {
        let now: Lives = model.live.iter().filter_map(|(&e, r)| Some((e, life(r)?))).collect();
        for (&eid, &(life, _)) in &self.last {
            if now.get(&eid).is_none_or(|now| now.0 != life) {
                self.ends.insert(life, cause(eid, model, op));
            }
        }
        self.last = now;
        self.told.clear();
        for (eid, (birth, is_steady)) in &mut self.seen {
            let record = model.live.get(eid).or(model.away.get(eid));
            *is_steady &= record.is_some_and(|record| record.stamps.birth == *birth);
        }
        for (at, reads) in [op.bit(1), op.bits.is_multiple_of(5), op.bits.is_multiple_of(23)]
            .into_iter()
            .enumerate()
        {
            if reads {
                self.watch_values(at, world);
            }
        }
        self.hooks(model, op);
        cells(world, model);
        if op.bit(2) {
            self.watch_tag_and_links(world, model);
        }
        if op.bit(3) {
            self.report(world, model, op);
        }
        if op.bit(4) {
            lookups(world, model, op);
        }
    }

    fn watch_values(&mut self, at: usize, world: &World) {
        let ((watcher, known, is_foreign), now) = (&mut self.watchers[at], &self.last);
        let changes = watcher.read(world);
        if std::mem::take(is_foreign) {
            known.clear();
        } else {
            assert!(!changes.lost_history());
        }
        let is_gone =
            |(eid, then): &(&Eid, &(u64, u32))| now.get(eid).is_none_or(|n| n.0 != then.0);
        let removed = known.iter().filter(is_gone).map(|(&eid, then)| (eid, self.ends[&then.0]));
        let added = now.iter().filter(|(eid, now)| known.get(eid).is_none_or(|k| k.0 != now.0));
        let changed =
            now.iter().filter(|(e, n)| known.get(e).is_some_and(|k| k.0 == n.0 && k != *n));
        assert_eq!(changes.removed(), removed.collect::<Vec<_>>());
        assert!(changes.added().iter().eq(added.map(|entry| entry.0)));
        assert!(changes.changed().iter().eq(changed.map(|entry| entry.0)));
        known.clone_from(now);
        self.told.extend(changes.added().iter().chain(changes.changed()));
        self.told.extend(changes.removed().iter().map(|entry| entry.0));
    }

    fn watch_tag_and_links(&mut self, world: &World, model: &Model) {
        let (changes, red) = (self.red.0.read(world), &mut self.red.1);
        red.retain(|_| !changes.lost_history());
        assert!(changes.removed().iter().all(|(eid, _)| red.remove(eid)));
        assert!(changes.added().iter().all(|&eid| red.insert(eid)) && changes.changed().is_empty());
        assert!(red.iter().eq(model.live.iter().filter(|entry| entry.1.red).map(|entry| entry.0)));

        let (changes, owners) = (self.owners.0.read(world), &mut self.owners.1);
        owners.retain(|_, _| !changes.lost_history());
        assert!(changes.removed().iter().all(|(eid, _)| owners.remove(eid).is_some()));
        let fresh = changes.added().iter().chain(changes.changed());
        owners.extend(fresh.map(|&eid| (eid, world.target::<OwnedBy>(eid).unwrap())));
        let expected = model.live.iter().filter_map(|(eid, r)| Some((eid, r.owner.as_ref()?)));
        assert!(owners.iter().eq(expected));
    }

    fn hooks(&mut self, model: &Model, op: &Op) {
        let Outside { values, origins, causes, added, replaced } =
            &mut *self.outside.lock().unwrap();
        let expected = model.live.iter().filter_map(|(eid, r)| Some((eid, r.wide.as_ref()?)));
        assert!(values.iter().eq(expected), "after {op:?}");
        let wides = model.live.iter().filter(|entry| entry.1.wide.is_some());
        let before =
            std::mem::replace(&mut self.wides, wides.map(|(&e, r)| (e, r.stamps.wide)).collect());
        let (added, replaced) = (std::mem::take(added), std::mem::take(replaced));
        if op.verb == Verb::Rollback {
            let only_in =
                |these: &BTreeMap<Eid, Value>, those: &BTreeMap<Eid, Value>| -> Vec<Eid> {
                    let is_new = |(eid, own): &(&Eid, &Value)| {
                        those.get(eid).is_none_or(|other| other.life != own.life)
                    };
                    these.iter().filter(is_new).map(|entry| *entry.0).collect()
                };
            // Children go before their parents.
            causes.sort_by_key(|entry| entry.0);
            assert!(causes.iter().map(|entry| entry.0).eq(only_in(&before, &self.wides)));
            assert_eq!(added, only_in(&self.wides, &before));
            // The values that hooks were lent in an earlier rollback may be among them too.
            let differs = |(eid, now): &(&Eid, &Value)| {
                before.get(eid).is_some_and(|old| old.life == now.life && old != *now)
            };
            assert!(
                self.wides.iter().filter(differs).all(|own| replaced.binary_search(own.0).is_ok())
            );
        }
        let is_load = op.verb == Verb::SaveAndLoad;
        for (eid, found) in causes.drain(..) {
            assert_eq!(found, if is_load { Cause::Dropped } else { cause(eid, model, op) });
        }
        let origin = match op.verb {
            Verb::SaveAndLoad => Origin::Present,
            Verb::Unarchive => Origin::Reloaded,
            Verb::Adopt => Origin::Adopted,
            Verb::Restore | Verb::LoadInto => Origin::Restored,
            Verb::Rollback => Origin::RolledBack,
            Verb::Duplicate if !op.clones_a_tree() => Origin::Imported,
            Verb::Twin if op.bit(0) => Origin::Loaded,
            _ => Origin::Inserted,
        };
        assert!(std::mem::take(origins).iter().all(|found| *found == format!("{origin:?}")));
    }

    fn report(&mut self, world: &World, model: &Model, op: &Op) {
        let cells = if op.bit(13) { [CELLS.start, 0] } else { [CELLS.start, CELLS.start + 1] };
        self.view.set_groups(cells);
        let is_seen =
            |r: &Record| r.cell.is_some_and(|c| cells.contains(&c)) || op.bit(13) && r.is_in(0);
        let seen = model.live.iter().filter(|entry| is_seen(entry.1));
        let now: BTreeMap<_, _> = seen.map(|(&eid, r)| (eid, (life(r), r.red))).collect();

        let (report, replica) = (self.view.report(world), &mut self.replica);
        assert!(report.left().is_sorted());
        assert!(report.left().iter().all(|eid| replica.remove(eid).is_some()));
        for (eid, &(birth, is_steady)) in self.seen.iter().filter(|own| now.contains_key(own.0)) {
            let (has_stayed, now) = (replica.contains_key(eid), model.live[eid].stamps.birth);
            assert!(has_stayed || !is_steady, "{eid} has left in vain after {op:?}");
            if now != birth && now.is_spawn {
                assert!(!has_stayed, "{eid} names somebody else after {op:?}");
                reach("view of an eid that was handed out again");
            }
        }
        self.seen = now.keys().map(|eid| (*eid, (model.live[eid].stamps.birth, true))).collect();
        let changed = replica.iter().filter(|(eid, then)| now[eid] != **then).map(|entry| entry.0);
        assert!(report.changed().iter().eq(changed), "after {op:?}");
        assert!(report.entered().iter().eq(now.keys().filter(|eid| !replica.contains_key(eid))));
        *replica = now;
    }
}

fn cells(world: &World, model: &Model) {
    for cell in CELLS {
        let members = model.live.iter().filter(|entry| entry.1.cell == Some(cell));
        assert!(world.members(cell).eq(members.map(|entry| *entry.0)));
    }
}

fn lookups(world: &World, model: &Model, op: &Op) {
    with_fuse(op.fuse, || world.build_index::<Wide>());
    let holders = |has: &dyn Fn(&Record) -> bool| -> Vec<Eid> {
        model.live.iter().filter(|entry| has(entry.1)).map(|entry| *entry.0).collect()
    };
    for record in model.live.values().step_by(model.live.len() / 3 + 1) {
        for value in [record.plain, record.wide].into_iter().flatten().chain([op.stride as u32]) {
            let expected = holders(&|other| other.plain == Some(value));
            assert_eq!(world.find_all(&value), expected);
            assert_eq!(world.find_unique(&value).is_ok(), expected.len() == 1);
            let expected = holders(&|other| other.wide == Some(value));
            assert_eq!(world.find(&wide(value)), expected.first().copied());
        }
    }
}
