//! Checkpoints, each beside a full clone and a copy of the model.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ecs_query::{Checkpoint, Error, Registry, World};
use serde::{Deserialize, Serialize};

use super::followers::{self, cell_of};
use super::ops::{Op, Verb};
use super::{Model, Record, Run, reach};
use crate::probe::with_fuse;

const MOST_MARKS: usize = 6;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sprite(pub(super) u32);

/// A number that is given once.
pub(super) fn stamp() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// What tells an entity from others with its eid.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Birth {
    stamp: u64,
    pub(super) is_spawn: bool,
    pub(super) is_adoption: bool,
}

/// When an entity gained a type, and when that was last written.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Value {
    pub(super) life: u64,
    written: u64,
}

impl Value {
    pub(super) fn write(&mut self, is_new: bool) {
        *self = Value { life: if is_new { stamp() } else { self.life }, written: stamp() };
    }
}

/// A rollback brings these back, so two moments differ in one exactly if it happened between them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Stamps {
    pub(super) birth: Birth,
    pub(super) plain: Value,
    pub(super) wide: Value,
}

impl Stamps {
    pub(super) fn born(is_spawn: bool) -> Stamps {
        let birth = Birth { stamp: stamp(), is_spawn, is_adoption: false };
        let mut stamps = Stamps { birth, ..Stamps::default() };
        stamps.renew_values();
        stamps
    }

    pub(super) fn adopted() -> Stamps {
        let mut stamps = Stamps::born(false);
        stamps.birth.is_adoption = true;
        stamps
    }

    pub(super) fn renew_values(&mut self) {
        self.plain.write(true);
        self.wide.write(true);
    }
}

pub(super) struct Mark {
    checkpoint: Checkpoint,
    clone: World,
    model: Model,
    /// The world's resource at the time. They rise.
    number: u32,
}

impl Mark {
    pub(super) fn probes(&self) -> usize {
        self.model.probes()
    }

    pub(super) fn assert_foreign(&self, world: &mut World, registry: &Registry) {
        assert_eq!(world.rollback(&self.checkpoint, registry), Err(Error::OtherWorld));
    }

    /// Panics unless `world` is like the clone in all but sprites.
    fn compare(&self, world: &World, registry: &Registry) {
        let [ours, theirs] = [world, &self.clone].map(|own| own.checksum(registry).unwrap());
        let differences = ours.differences(&theirs);
        assert!(differences.iter().all(|&name| name == "sprite"), "{differences:?}");
        let save = |world: &World| {
            let mut bytes = Vec::new();
            world.save(&mut bytes, registry).is_ok().then_some(bytes)
        };
        assert!(!differences.is_empty() || save(world) == save(&self.clone));
    }
}

impl Record {
    /// Whether the function of the groups has panicked for it.
    pub(super) fn is_misplaced(&self) -> bool {
        !self.is_due && self.cell != self.plain.and_then(cell_of)
    }

    /// Follows a rollback to it, in a world that had `now` under its eid, or else the unloaded `away`.
    fn come_back(&mut self, now: Option<&Record>, away: Option<&Record>) {
        let survivor = now.or(away).filter(|now| now.stamps.birth == self.stamps.birth);
        self.sprite = survivor.and_then(|now| now.sprite);
        let (plain, was_due) = (self.stamps.plain, self.is_due);
        match now.filter(|now| now.plain.is_some() && now.stamps.plain.life == plain.life) {
            Some(now) => {
                self.life = now.life;
                self.writes = now.writes + u32::from(now.stamps.plain != plain);
            }
            None => self.begin_life(),
        }
        self.is_due = was_due;
    }
}

impl Run {
    /// Says whether the injected panic happened.
    pub(super) fn use_marks(&mut self, op: &Op) -> bool {
        let Run { world, model, marks, mark_count, registry, .. } = self;
        match op.verb {
            Verb::Mark => {
                *mark_count += 1;
                let number = *mark_count;
                world.insert_resource(number);
                let Some(checkpoint) = with_fuse(op.fuse, || world.checkpoint(registry).unwrap())
                else {
                    reach("panic in a checkpoint");
                    return true;
                };
                let clone = world.try_clone(registry).unwrap();
                marks.push(Mark { checkpoint, clone, model: model.clone(), number });
                if marks.len() > MOST_MARKS {
                    marks.remove(op.reach % marks.len());
                }
            }
            Verb::Forget if op.bits.is_multiple_of(8) => marks.clear(),
            Verb::Forget if !marks.is_empty() => drop(marks.remove(op.reach % marks.len())),
            Verb::Rollback if !marks.is_empty() => return self.roll_back(op),
            _ => {}
        }
        false
    }

    fn roll_back(&mut self, op: &Op) -> bool {
        let Run { world, model, marks, registry, followers, .. } = self;
        let at = if op.bit(5) { marks.len() - 1 } else { op.reach % marks.len() };
        if op.bit(3) && op.bit(4) {
            marks.truncate(at + 1);
        }
        let mark = &marks[at];
        let base = world.insert_resource(0u32);
        // A long fuse outlasts the clones, and reaches the hooks and the destructors.
        let fuse = op.fuse * if op.bit(6) { op.reach / 4 + 1 } else { 1 };
        let is_done =
            with_fuse(fuse, || world.rollback(&mark.checkpoint, registry).unwrap()).is_some();
        if *world.resource::<u32>() != mark.number {
            assert!(!is_done);
            reach("rollback that a panic has stopped");
            return true;
        }
        mark.compare(world, registry);

        let now = std::mem::replace(model, mark.model.clone());
        model
            .live
            .iter_mut()
            .for_each(|(eid, record)| record.come_back(now.live.get(eid), now.away.get(eid)));
        for (eid, record) in &mut model.away {
            let now = now.live.get(eid).or(now.away.get(eid));
            let survivor = now.filter(|now| now.stamps.birth == record.stamps.birth);
            if let Some(now) = survivor.filter(|now| now.sprite != record.sprite) {
                reach("rollback that leaves an unloaded entity a newer sprite");
                record.sprite = now.sprite;
            }
        }
        // Whether the next update asks about such a one depends on what else was undone.
        if followers.is_some()
            && now.live.values().chain(model.live.values()).any(Record::is_misplaced)
        {
            followers::place_anew(world, model);
        }

        model.note_rollback_of_blocks(&now);
        let is_other = |(eid, own): (_, &Record)| {
            now.live.get(eid).is_some_and(|now| {
                now.stamps.birth != own.stamps.birth && own.stamps.birth.is_spawn
            })
        };
        let is_gone = |eid| now.status(eid) == ecs_query::Status::Gone;
        let oldest_revived = model.live.keys().find(|&&eid| is_gone(eid));
        let states = [
            ("rollback that has outlasted a panic", !is_done),
            (
                "rollback to a later checkpoint",
                base.is_some_and(|base| (1..mark.number).contains(&base)),
            ),
            ("rollback to another entity under one eid", model.live.iter().any(is_other)),
            (
                "rollback of a death among the living",
                oldest_revived.is_some_and(|eid| now.live.keys().next_back() > Some(eid)),
            ),
            (
                "rollback of an eviction",
                now.archived.iter().any(|own| *own.1 && model.live.contains_key(own.0)),
            ),
            ("rollback of a reload", model.away.keys().any(|eid| now.live.contains_key(eid))),
        ];
        states.into_iter().filter(|state| state.1).for_each(|state| reach(state.0));
        !is_done
    }
}
