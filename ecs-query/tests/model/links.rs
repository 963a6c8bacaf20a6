//! Two relations, in the model and against it.

use std::collections::{BTreeMap, BTreeSet};

use ecs_query::{Commands, Eid, Error, Link, Relation, World};

use super::ops::Op;
use super::{Model, Record, reach};
use crate::probe::Red;

pub(super) struct OwnedBy;

impl Relation for OwnedBy {
    const DIES_WITH_TARGET: bool = true;
}

pub(super) struct AimsAt;

impl Relation for AimsAt {
    const ALLOWS_LOOPS: bool = true;
}

/// Reads one of the two links of a record.
type Target = fn(&Record) -> Option<Eid>;
const OWNER: Target = |record| record.owner;
const AIM: Target = |record| record.aim;

impl Model {
    pub(super) fn is_dead(&self, eid: Eid) -> bool {
        !self.live.contains_key(&eid) && !self.away.contains_key(&eid)
    }

    /// Up to the first that is not live, or the last before one would repeat or be `eid`.
    fn ancestors(&self, eid: Eid, target: Target) -> Vec<Eid> {
        let mut seen = BTreeSet::from([eid]);
        let above = |eid: &Eid| self.live.get(eid).and_then(target);
        std::iter::successors(above(&eid), above).take_while(|&eid| seen.insert(eid)).collect()
    }

    /// Whether an entity or one of its owners has been taken out, which `settle` is yet to follow
    /// up.
    pub(super) fn is_doomed(&self, eid: Eid) -> bool {
        self.is_dead(*self.ancestors(eid, OWNER).last().unwrap_or(&eid))
    }

    /// Gives the sources of the dead their due.
    pub(super) fn settle(&mut self) {
        let owned = self.live.iter().filter(|entry| entry.1.owner.is_some()).map(|entry| *entry.0);
        let doomed: Vec<Eid> = owned.filter(|&eid| self.is_doomed(eid)).collect();
        doomed.iter().for_each(|eid| _ = self.live.remove(eid));
        let is_lost = |record: &Record| record.aim.is_some_and(|aim| self.is_dead(aim));
        let lost: Vec<Eid> = self.live.iter().filter(|e| is_lost(e.1)).map(|e| *e.0).collect();
        lost.into_iter().for_each(|eid| self.at(eid).aim = None);
        self.clusters.close_surplus(self.live.len());
    }

    /// Unlinks the newest of the `returned` in each loop of owners.
    pub(super) fn cut_loops(&mut self, returned: &BTreeSet<Eid>) {
        for &eid in returned.iter().rev() {
            let top = self.ancestors(eid, OWNER).last().and_then(|top| self.live.get(top));
            if top.is_some_and(|top| top.owner == Some(eid)) {
                self.at(eid).owner = None;
                reach("loop on reload");
            }
            let Some(record) = self.live.get(&eid) else { continue };
            if record.owner.is_some_and(|owner| self.is_dead(owner)) {
                reach("dead owner on reload");
            }
            if record.aim.is_some_and(|aim| self.is_dead(aim)) {
                reach("dead aim on reload");
            }
        }
    }

    fn sources(&self, target: Target) -> BTreeMap<Eid, Vec<Eid>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (&eid, record) in &self.live {
            target(record).inspect(|&target| all.entry(target).or_default().push(eid));
        }
        all
    }

    pub(super) fn redden_descendants(&mut self) {
        let is_red = |eid: &Eid| self.live.get(eid).is_some_and(|record| record.red);
        let heirs = self.live.keys().filter(|&&eid| self.ancestors(eid, AIM).iter().any(is_red));
        heirs.copied().collect::<Vec<_>>().into_iter().for_each(|eid| self.at(eid).red = true);
    }
}

impl Record {
    /// As it is in a copy, to which `renamed` leads.
    pub(super) fn relinked(self, renamed: impl Fn(Eid) -> Option<Eid>) -> Record {
        Record { owner: self.owner.and_then(&renamed), aim: self.aim.and_then(&renamed), ..self }
    }
}

/// Links some of `picks` as chains either way, as one family or at random, or unlinks them.
pub(super) fn relate(world: &mut World, model: &mut Model, op: &Op, picks: &[Eid]) {
    let shape = (op.bits >> 2 & 15) % 6;
    let picks = &picks[..picks.len().min(if shape == 2 { 600 } else { 60 })];
    for (at, &source) in picks.iter().enumerate() {
        let position = match shape {
            0 => at + 1,
            1 => at + picks.len() - 1,
            2 => op.reach,
            _ => at * op.reach / 3 + op.stride,
        };
        let target = picks[position % picks.len()];
        let closes_loop = source == target || model.ancestors(target, OWNER).contains(&source);
        let record = model.at(source);
        match (op.bit(0), shape) {
            (true, 5) => assert_eq!(record.owner.take(), world.unrelate::<OwnedBy>(source)),
            (true, _) if closes_loop => {
                let refusal = world.relate::<OwnedBy>(source, target);
                assert!(matches!(refusal, Err(Error::Loop { eid, .. }) if eid == source));
            }
            (true, _) => {
                assert_eq!(
                    Ok(record.owner.replace(target)),
                    world.relate::<OwnedBy>(source, target)
                )
            }
            (false, _) => {
                let mut commands = Commands::new();
                record.aim = (shape != 5).then_some(target);
                match record.aim {
                    Some(target) => commands.relate::<AimsAt>(source, target),
                    None => commands.unrelate::<AimsAt>(source),
                }
                assert_eq!(commands.apply(world).skipped(), []);
            }
        }
    }
}

pub(super) fn check(world: &World, model: &Model, op: &Op) {
    check_one::<OwnedBy>(world, model, op, OWNER);
    check_one::<AimsAt>(world, model, op, AIM);
}

fn check_one<R: Relation>(world: &World, model: &Model, op: &Op, target: Target) {
    let links = model.live.iter().filter_map(|(&eid, record)| Some((eid, target(record)?)));
    let mut query = world.query::<(Eid, &Link<R>)>();
    assert!(query.iter().map(|(eid, link)| (eid, link.target())).eq(links.clone()));

    let sources = model.sources(target);
    let sources_of = |eid: &Eid| sources.get(eid).map_or(&[][..], |list| list).iter().copied();
    for eid in links.flat_map(|(source, target)| [source, target]).step_by(op.stride * 9 + 4) {
        assert_eq!(world.target::<R>(eid), model.live.get(&eid).and_then(target));
        assert!(world.ancestors::<R>(eid).eq(model.ancestors(eid, target)));
        assert!(world.sources::<R>(eid).eq(sources_of(&eid)));
        assert_eq!(world.sources::<R>(eid).len(), sources_of(&eid).len());
        let (mut below, mut stack) = (Vec::new(), sources_of(&eid).rev().collect::<Vec<_>>());
        while let Some(next) = stack.pop() {
            if next != eid {
                below.push(next);
                stack.extend(sources_of(&next).rev());
            }
        }
        assert!(world.descendants::<R>(eid).eq(below));
    }
    if op.bit(7) && !sources.is_empty() {
        parents_first::<R>(world, model, op, target);
    }
}

fn parents_first<R: Relation>(world: &World, model: &Model, op: &Op, target: Target) {
    let is_match = |eid: &Eid| model.live.get(eid).is_some_and(|record| op.bit(6) || !record.red);
    let (mut expected, mut done) = (Vec::new(), BTreeSet::new());
    let sources = model.sources(target);
    let is_in_order = sources.iter().all(|(target, list)| *target < list[0]);
    let targets = sources.keys().filter(|_| !is_in_order);
    for &eid in targets.chain(model.live.keys()).filter(|eid| is_match(eid)) {
        let line = model.ancestors(eid, target).into_iter().rev().chain([eid]);
        expected.extend(line.filter(|eid| is_match(eid) && done.insert(*eid)));
    }
    expected.retain(|eid| target(&model.live[eid]).is_none_or(|own| model.live.contains_key(&own)));
    let (all, mut found) = (world.query::<Eid>(), Vec::new());
    let mut query = if op.bit(6) { all } else { all.without::<Red>() };
    query.for_each_parents_first_with::<R>(|eid, parent, _| {
        assert_eq!(parent, target(&model.live[&eid]));
        found.push(eid);
    });
    assert_eq!(found, expected);
    found.clear();
    query.for_each_parents_first::<R, u32>(|eid, above| {
        let parent = target(&model.live[&eid]).filter(|&parent| parent != eid);
        assert_eq!(above.copied(), parent.and_then(|parent| model.live.get(&parent)?.plain));
        found.push(eid);
    });
    assert_eq!(found, expected);
}
