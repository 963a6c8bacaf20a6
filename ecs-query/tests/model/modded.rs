//! Types that are defined at run time, their queries, watchers and hooks, and copies of entities.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock, Mutex};

use ecs_query::{
    Access, Definition, DynKept, DynQuery, DynRef, DynType, DynValue, DynWatcher, Eid,
};
use ecs_query::{EntityBuilder, Pattern, Registry, Scalar, World};

use super::ops::{Op, Verb};
use super::rollback::Stamps;
use super::{GROUPS, Model, Record, Run, reach};
use crate::probe::{Red, Wide};

/// What an entity has of a record with padding, an opaque string and a tag.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Modded {
    mana: Option<u32>,
    label: Option<u32>,
    lit: bool,
}

pub(super) fn define(registry: &mut Registry) -> [DynType; 3] {
    let mana =
        Definition::record([("odd", Scalar::Bool), ("now", Scalar::U32), ("spare", Scalar::U8)]);
    let label = Definition::opaque::<String>().cloned().saved();
    let all = [
        registry.define("mana", mana),
        registry.define("label", label),
        registry.define("lit", Definition::tag()),
    ];
    all.map(Result::unwrap)
}

/// They come from a registry of their own.
static TYPES: LazyLock<[DynType; 3]> = LazyLock::new(|| define(&mut Registry::new()));

pub(super) fn mana() -> DynType {
    TYPES[0]
}

fn number(value: &DynRef<'_>) -> u32 {
    value
        .downcast::<String>()
        .map_or_else(|| *value.get("now").unwrap(), |text| text.parse().unwrap())
}

impl Modded {
    pub(super) fn has_mana(&self) -> bool {
        self.mana.is_some()
    }

    /// Gives itself and the builder the types that the low three bits choose.
    pub(super) fn add(&mut self, value: u32, bits: u32, builder: &mut EntityBuilder) {
        let [mana, label, lit] = *TYPES;
        if bits & 1 == 0 {
            builder.add_dyn(mana.zeroed().unwrap().with("now", value).unwrap());
            self.mana = Some(value);
        }
        if bits & 2 == 0 {
            builder.add_dyn(label.value(value.to_string()).unwrap());
            self.label = Some(value);
        }
        if bits & 4 == 0 {
            builder.add_dyn(lit.zeroed().unwrap());
            self.lit = true;
        }
    }
}

impl Run {
    pub(super) fn use_mods(&mut self, op: &Op, picks: &[Eid]) {
        let (Run { world, model, .. }, [mana, label, lit]) = (&mut *self, *TYPES);
        let taken = |value: Option<DynValue>| value.map(|value| number(&value));
        match (op.verb, op.bits % 8) {
            (Verb::Mod, 0 | 1) => picks.iter().for_each(|&eid| {
                let mut builder = EntityBuilder::new();
                model.at(eid).modded.add(op.bits ^ eid.get() as u32, op.bits >> 4, &mut builder);
                world.insert(eid, builder).unwrap();
            }),
            (Verb::Mod, 2) => picks.iter().for_each(|&eid| {
                let own = &mut model.at(eid).modded;
                match op.bits >> 4 & 3 {
                    0 => assert_eq!(taken(world.take_dyn(eid, mana).ok()), own.mana.take()),
                    1 => assert_eq!(taken(world.take_dyn(eid, label).ok()), own.label.take()),
                    2 => assert_eq!(world.remove_dyn(eid, label), own.label.take().is_some()),
                    _ => assert_eq!(world.remove_dyn(eid, lit), std::mem::take(&mut own.lit)),
                }
            }),
            (Verb::Mod, 3) if op.bit(4) => {
                model.each(|record| record.modded.lit = record.is_in(op.group()));
                world.tag_groups_dyn(lit, [op.group()]).unwrap();
            }
            (Verb::Mod, 3) => {
                model.each(|record| {
                    record.modded.lit = record.modded.mana.is_some() && !record.modded.lit
                });
                let pattern = Pattern::new([(lit, Access::MaybeWrite)]).unwrap();
                world
                    .query_dyn(&pattern)
                    .for_each(|row| row.set_tag(lit, row.has_dyn(mana) && !row.has_dyn(lit)));
            }
            (Verb::Mod, _) => {
                let has_wide = |record: &Record| record.wide.is_some() || !op.bit(4) || !op.bit(5);
                let written =
                    model.live.values_mut().filter(|record| !record.red && has_wide(record));
                written
                    .flat_map(|record| &mut record.modded.mana)
                    .for_each(|now| *now = now.wrapping_add(1));
                write(world, op);
            }
            (Verb::Twin, _) => self.twin(op, &picks[..picks.len().min(200)]),
            _ => {}
        }
    }

    /// Copies each entity by itself, or all as a level.
    fn twin(&mut self, op: &Op, picks: &[Eid]) {
        let (is_followed, Run { world, model, registry, .. }) = (self.followers.is_some(), self);
        let twin_of = |original: Record| {
            let stamps = Stamps::born(true);
            Record { stamps, despawning: false, is_clustered: false, ..original }.arrived()
        };
        if !op.bit(0) {
            for &old in picks {
                let twin = twin_of(model.at(old).clone());
                let first = (0..GROUPS).find(|&group| twin.is_in(group));
                let new = model.spawn_one(twin, first, is_followed);
                assert_eq!(world.clone_entity(old, registry), Ok(new));
            }
            return;
        }
        let renamed: BTreeMap<_, _> = picks.iter().map(|&old| (old, model.spawn(0).0)).collect();
        for (&old, &new) in &renamed {
            let copy =
                model.at(old).clone().relinked(|eid| Some(*renamed.get(&eid).unwrap_or(&eid)));
            *model.at(new) = twin_of(copy);
        }
        let mut names = ecs_query::EntityNames::new();
        let targets =
            picks.iter().flat_map(|eid| [model.live[eid].owner, model.live[eid].aim]).flatten();
        for target in targets.filter(|target| !renamed.contains_key(target)) {
            names.insert(&target.to_string(), target).unwrap();
            reach("level with a link that leads out of it");
        }
        let text = registry.text(&names);
        let bytes =
            postcard::to_allocvec(&text.level(world, picks.iter().copied()).unwrap()).unwrap();
        let level = text.read_level(&mut postcard::Deserializer::from_bytes(&bytes)).unwrap();
        assert!(world.spawn_level(level, &mut names).unwrap().eq(renamed.into_values()));
    }
}

/// Adds 1 to the mana of each entity that is not red. For one variant, that must have a `Wide` too.
fn write(world: &mut World, op: &Op) {
    let ([mana, ..], bump) = (*TYPES, |now: &mut u32| *now = now.wrapping_add(1));
    let access = if op.bits >> 4 & 3 == 2 { Access::MaybeWrite } else { Access::Write };
    let pattern = Pattern::new([(DynType::of::<Red>(), Access::Without), (mana, access)]).unwrap();
    let now = pattern.field::<u32>("mana.now").unwrap();
    match op.bits >> 4 & 3 {
        0 if op.bit(6) => world.query_dyn(&pattern).for_each(|row| bump(&mut row[now])),
        0 => {
            let eids = world.query_dyn(&pattern).eids();
            for eid in eids {
                match op.bit(7) {
                    true => bump(world.get_dyn_mut(eid, mana).unwrap().get_mut("now").unwrap()),
                    false => bump(&mut world.query_dyn(&pattern).get(eid).unwrap()[now]),
                }
            }
        }
        1 => world.query_dyn(&pattern).for_each_run(|rows| rows.field_mut(now).for_each(bump)),
        2 => world.query_dyn(&pattern).for_each(|row| row.get_mut(now).into_iter().for_each(bump)),
        _ => world.query::<&Wide>().join(&pattern).for_each(|_, row| bump(&mut row[now])),
    }
}

/// What hooks keep of the labels, outside the world.
#[derive(Default)]
pub(super) struct Labels(Arc<Mutex<BTreeMap<Eid, u32>>>);

impl Labels {
    pub(super) fn attach(&self, world: &mut World) {
        let ([add, replace, remove], label) = ([(); 3].map(|()| self.0.clone()), TYPES[1]);
        world.on_add_dyn(label, move |eid, new, _, _| {
            assert_eq!(add.lock().unwrap().insert(eid, number(new)), None)
        });
        world.on_replace_dyn(label, move |eid, old, new, _| {
            assert_eq!(replace.lock().unwrap().insert(eid, number(new)), Some(number(old)));
        });
        world.on_remove_dyn(label, move |eid, old, _, _| {
            assert_eq!(remove.lock().unwrap().remove(&eid), Some(number(old)));
        });
    }
}

/// Kept queries and a watcher that last through a run.
pub(super) struct Mirrors {
    kept: [DynKept; 2],
    /// Whom the second of those has, by what it has reported.
    replica: BTreeMap<Eid, Modded>,
    watcher: DynWatcher,
    watched: BTreeMap<Eid, u32>,
}

/// What each match has. It also checks the `u32` of each, which is a Rust type.
fn rows(mut query: DynQuery<'_>, pattern: &Pattern, model: &Model) -> Vec<(Eid, Modded)> {
    let (now, label) =
        (pattern.field::<u32>("mana.now").unwrap(), pattern.value::<String>("label").unwrap());
    let (plain, mut found) = (pattern.value::<u32>("u32").unwrap(), Vec::new());
    query.for_each(|row| {
        assert_eq!(row.get(plain), model.live[&row.eid()].plain.as_ref());
        let (mana, label) =
            (row.get(now).copied(), row.get(label).map(|text| text.parse().unwrap()));
        found.push((row.eid(), Modded { mana, label, lit: row.has_dyn(TYPES[2]) }));
    });
    assert_eq!(query.count(), found.len());
    found
}

impl Mirrors {
    pub(super) fn new() -> Mirrors {
        let [mana, label, lit] = *TYPES;
        let kept = [Access::MaybeRead, Access::Read].map(|access| {
            let optional = [label, DynType::of::<u32>(), lit].map(|of| (of, Access::MaybeRead));
            DynKept::new(Pattern::new(optional.into_iter().chain([(mana, access)])).unwrap())
        });
        Mirrors {
            kept,
            replica: BTreeMap::new(),
            watcher: DynWatcher::new(mana),
            watched: BTreeMap::new(),
        }
    }

    /// A run without `labels` follows nothing.
    pub(super) fn check(&mut self, world: &World, model: &Model, op: &Op, labels: Option<&Labels>) {
        let all = || model.live.iter().map(|(&eid, record)| (eid, record.modded));
        let ([everybody, view], mana) = (&mut self.kept, TYPES[0]);
        let pattern = everybody.pattern().clone();
        let query = if op.bit(9) { world.query_dyn(&pattern) } else { everybody.on(world) };
        assert!(rows(query, &pattern, model).into_iter().eq(all()));

        view.set_groups([op.group(), 1]);
        let is_seen = |eid: &Eid| model.live[eid].is_in(op.group()) || model.live[eid].is_in(1);
        let seen: Vec<_> = all().filter(|(eid, own)| own.mana.is_some() && is_seen(eid)).collect();
        let pattern = view.pattern().clone();
        assert_eq!(rows(view.on(world), &pattern, model), seen);

        let Some(labels) = labels else { return };
        let expected = all().filter_map(|(eid, own)| Some((eid, own.label?)));
        assert!(labels.0.lock().unwrap().iter().map(|(&eid, &label)| (eid, label)).eq(expected));

        let report = view.report(world);
        report.left().iter().for_each(|eid| _ = self.replica.remove(eid));
        let told: BTreeSet<_> = report.entered().iter().chain(report.changed()).collect();
        self.replica.extend(seen.iter().filter(|row| told.contains(&row.0)).copied());
        assert!(self.replica.iter().map(|(&eid, &own)| (eid, own)).eq(seen));

        let changes = self.watcher.read(world);
        if changes.lost_history() {
            self.watched.clear();
        }
        changes.removed().iter().for_each(|(eid, _)| assert!(self.watched.remove(eid).is_some()));
        for &eid in changes.added().iter().chain(changes.changed()) {
            self.watched.insert(eid, number(&world.get_dyn(eid, mana).unwrap()));
        }
        let expected = all().filter_map(|(eid, own)| Some((eid, own.mana?)));
        assert!(self.watched.iter().map(|(&eid, &now)| (eid, now)).eq(expected));
        match op.verb {
            Verb::Rollback if !changes.changed().is_empty() => {
                reach("rollback of a record's value")
            }
            Verb::Unarchive if !changes.added().is_empty() => {
                reach("record that comes from the archive")
            }
            _ => {}
        }
    }
}
