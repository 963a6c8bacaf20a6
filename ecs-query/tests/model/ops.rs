//! Each call, made on the world and on the model.

use std::collections::{BTreeMap, BTreeSet};

use ecs_query::{
    Bundle, Commands, Despawning, DynType, Eid, EntityBuilder, Error, Flag, Kept, Link, Mut, World,
};

use super::followers::{CURSE, HOOK_PANICKED, cell_of, is_cursed};
use super::links::{self, AimsAt};
use super::rollback::{Sprite, Stamps, stamp};
use super::{GROUPS, Model, Record, Run, clusters};
use crate::probe::{Probe, Red, Wide, eid, explode, probe, wide, with_fuse};

macro_rules! verbs {
    ($($verb:ident * $weight:literal),*) => {
        #[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
        pub(super) enum Verb { $($verb),* }
        static VERBS: &[Verb] = &{
            let mut all = [Verb::Spawn; 0 $(+ $weight)*];
            let mut at = 0;
            $(let end = at + $weight; while at < end { all[at] = Verb::$verb; at += 1; })*
            all
        };
    };
}

verbs!(
    Spawn * 5,
    Batch * 5,
    Insert * 8,
    Remove * 4,
    RemoveAll * 1,
    Despawn * 6,
    DespawnLater * 3,
    Update * 8,
    Compact * 1,
    Shrink * 1,
    Clear * 1,
    Regroup * 4,
    TagGroups * 2,
    DespawnGroups * 1,
    Write * 4,
    Retag * 3,
    Propagate * 1,
    ClearChanges * 3,
    Commands * 2,
    SaveAndLoad * 2,
    LoadInto * 1,
    Release * 2,
    Archive * 6,
    Unarchive * 6,
    Slot * 2,
    Adopt * 3,
    Checkpoint * 1,
    Restore * 1,
    Mark * 7,
    Forget * 2,
    Rollback * 7,
    Duplicate * 1,
    Relate * 7,
    Strand * 4,
    Thin * 2,
    Revisit * 2,
    Mod * 7,
    Twin * 2,
    Cluster * 4,
    Scatter * 1,
    Desert * 1,
    Redo * 2,
    Resume * 1
);

/// The verbs of a run, which may be one that declares no cluster. It then lacks those from
/// `Cluster` on.
pub(super) fn verbs(has_clusters: bool) -> &'static [Verb] {
    &VERBS[..VERBS.partition_point(|&verb| has_clusters || verb < Verb::Cluster)]
}

/// A verb, for every `stride`th of `reach` entities from the fraction `from` on. `bits` picks among
/// its variants, and `fuse` says which clone, drop or hook panics.
#[derive(Clone, Debug)]
pub(super) struct Op {
    pub(super) verb: Verb,
    pub(super) from: f64,
    pub(super) reach: usize,
    pub(super) stride: usize,
    pub(super) bits: u32,
    pub(super) fuse: usize,
}

impl Op {
    /// For [`Verb::Duplicate`].
    pub(super) fn clones_a_tree(&self) -> bool {
        !self.bit(0) && self.bit(1)
    }

    pub(super) fn bit(&self, at: u32) -> bool {
        self.bits >> at & 1 != 0
    }

    pub(super) fn group(&self) -> u32 {
        (self.bits >> 8) % GROUPS
    }

    /// The operations that it stands for. Chance alone would seldom unload some links of a chain,
    /// and kill or relink their neighbours before they come back.
    pub(super) fn steps(self) -> Vec<Op> {
        match self.verb {
            Verb::Strand | Verb::Thin | Verb::Revisit => {}
            Verb::Desert => return clusters::desertion(&self),
            Verb::Redo => return clusters::redoing(&self),
            Verb::Resume => return clusters::resumption(&self),
            _ => return vec![self],
        }
        let step = |verb, low_bits: u32, stride| {
            let (bits, reach) = (self.bits & 0x300 | low_bits, self.reach % 40 + 4);
            Op { verb, bits, stride, reach, ..self }
        };
        let (relation, meanwhile) =
            (self.bits & 1, if self.bit(1) { Verb::Relate } else { Verb::Despawn });
        // The family's head keeps its link, so the next of them closes a loop through the unloaded.
        let (chain, family) = (relation, relation | 2 << 2);
        let (away, back) = (Verb::Archive, Verb::Unarchive);
        if self.verb == Verb::Revisit {
            // Some get new sprites during a visit that is then rolled back.
            let (leave, sprite) = (step(away, relation, 1), 1 << 6);
            let before = [step(Verb::Regroup, 2, 1), leave.clone(), step(Verb::Mark, 0, 1)];
            let visit = [step(back, 0, 1), step(Verb::Insert, sprite | self.bits & 7, 2)];
            let after = [step(Verb::Rollback, 1 << 5, 1), step(back, 0, 1)];
            let steps = before.into_iter().chain(visit).chain(self.bit(1).then_some(leave));
            return steps.chain(after).collect();
        }
        if self.verb == Verb::Thin {
            // Some of the unloaded die, and their eids are taken before the rest come back.
            let first =
                [step(Verb::Regroup, 2, 1), step(away, relation, 1), step(Verb::Release, 0, 2)];
            return first
                .into_iter()
                .chain([step(Verb::Adopt, self.bits & 0x3f, 1), step(back, 0, 1)])
                .collect();
        }
        vec![
            step(Verb::Relate, chain, 1),
            step(Verb::Regroup, 2, 3),
            step(away, self.bits >> 3 & 1, 1),
            step(meanwhile, family, 2),
            step(back, 0, 1),
        ]
    }

    /// The components that the low bits choose, which are also given to `record`.
    pub(super) fn bundle(&self, eid: Eid, record: &mut Record) -> EntityBuilder {
        let (mut builder, value) = (EntityBuilder::new(), eid.get() as u32 ^ self.bits);
        if self.bit(0) || self.bit(4) {
            builder.add(value);
            record.set_plain(value);
        }
        if self.bit(1) {
            builder.add(wide(value));
            record.set_wide(value);
        }
        if self.bit(6) {
            builder.add(Sprite(value));
            record.sprite = Some(value);
        }
        if self.bit(2) {
            builder.add(probe());
            record.probe = true;
        }
        if self.bit(3) {
            builder.add(Red);
            record.red = true;
        }
        if self.bit(7) {
            record.modded.add(value, self.bits >> 12, &mut builder);
        }
        builder
    }
}

impl Record {
    fn new(groups: u8) -> Record {
        Record { groups, stamps: Stamps::born(true), ..Record::default() }
    }

    fn set_plain(&mut self, value: u32) {
        let is_new = self.plain.replace(value).is_none();
        (self.added, self.changed) = (self.added || is_new, true);
        (self.writes, self.is_due) = (self.writes + 1, true);
        self.stamps.plain.write(is_new);
        if is_new {
            self.begin_life();
            self.cell = cell_of(value);
        }
    }

    fn set_wide(&mut self, value: u32) {
        self.stamps.wide.write(self.wide.replace(value).is_none());
    }

    /// Follows the arrival of its `u32`, if it has one.
    pub(super) fn begin_life(&mut self) {
        (self.life, self.is_due) = (stamp(), true);
    }

    /// In a world with hooks, it turns red for that.
    fn take_wide(&mut self, is_hooked: bool) -> Option<u32> {
        self.red |= is_hooked && self.wide.is_some();
        self.wide.take()
    }

    pub(super) fn regroup(&mut self) {
        if std::mem::take(&mut self.is_due) && !self.plain.is_some_and(is_cursed) {
            self.cell = self.plain.and_then(cell_of);
        }
    }

    fn take_plain(&mut self) -> Option<u32> {
        (self.added, self.changed, self.cell) = (false, false, None);
        self.plain.take()
    }

    pub(super) fn is_in(&self, group: u32) -> bool {
        self.groups >> group & 1 != 0
    }

    /// As it is after a reload or an import.
    pub(super) fn arrived(mut self) -> Record {
        self.begin_life();
        self.stamps.renew_values();
        self.cell = self.plain.and_then(cell_of);
        Record { added: self.plain.is_some(), changed: self.plain.is_some(), ..self }
    }
}

impl Model {
    pub(super) fn next_at_top(&mut self) -> Eid {
        self.spawned += 1;
        eid(self.spawned)
    }

    /// Makes an entity above all others, as a batch does.
    pub(super) fn spawn(&mut self, groups: u8) -> (Eid, &mut Record) {
        let (eid, record) = (self.next_at_top(), Record::new(groups));
        (eid, self.live.entry(eid).or_insert(record))
    }

    /// Makes one entity of the bundle of `op`, and returns that bundle too.
    fn spawn_bundle(
        &mut self,
        op: &Op,
        group: Option<u32>,
        is_followed: bool,
    ) -> (Eid, EntityBuilder) {
        let mut record =
            Record::new(group.filter(|&group| group < GROUPS).map_or(0, |group| 1 << group));
        // Its eid may depend on its values. Without clusters, this is that eid.
        let serial = eid(self.spawned + 1 - self.clusters.reserved_len());
        let bundle = op.bundle(serial, &mut record);
        (self.spawn_one(record, group, is_followed), bundle)
    }

    pub(super) fn at(&mut self, eid: Eid) -> &mut Record {
        self.live.get_mut(&eid).unwrap()
    }

    /// Spawns copies of some entities, and returns their old and new eids.
    fn duplicate(&mut self, old: &[Eid], adjust: impl Fn(Record) -> Record) -> BTreeMap<Eid, Eid> {
        let renamed: BTreeMap<_, _> = old.iter().map(|&old| (old, self.spawn(0).0)).collect();
        for (&old, &new) in &renamed {
            let copy = adjust(self.at(old).clone()).relinked(|eid| renamed.get(&eid).copied());
            *self.at(new) =
                Record { stamps: Stamps::born(true), is_clustered: false, ..copy }.arrived();
        }
        renamed
    }

    /// Becomes `then`, in which every entity and value is new to the followers.
    pub(super) fn restore(&mut self, then: &Model) {
        *self = then.clone();
        self.each(Record::begin_life);
        let all = self.live.values_mut().chain(self.away.values_mut());
        all.for_each(|record| record.stamps = Stamps::born(false));
    }

    pub(super) fn each(&mut self, change: impl FnMut(&mut Record)) {
        self.live.values_mut().for_each(change);
    }
}

impl Run {
    /// Says whether the injected panic happened.
    pub(super) fn apply(&mut self, op: &Op) -> bool {
        let eids = self.model.live.keys().skip((op.from * self.model.live.len() as f64) as usize);
        let picks: Vec<Eid> = eids.take(op.reach).step_by(op.stride).copied().collect();
        // A panic would leave an entity in its outpost.
        let fuse = if op.verb == Verb::Scatter { 0 } else { op.fuse };
        // The model changes first, since a call finishes its work even if a destructor panics.
        let has_panicked = with_fuse(fuse, || self.change_entities(op, &picks)).is_none()
            || self.change_values(op, &picks)
            || self.release(op)
            || self.use_archive(op)
            || self.copy(op, &picks)
            || self.use_marks(op);
        self.use_mods(op, &picks);
        CURSE.set(false);
        self.model.settle();
        has_panicked
    }

    fn change_entities(&mut self, op: &Op, picks: &[Eid]) {
        let (is_followed, Run { world, model, .. }) = (self.followers.is_some(), self);
        let (group, other) = (op.group(), (op.group() + 1) % GROUPS);
        match op.verb {
            Verb::Spawn => (0..op.reach).for_each(|_| {
                let (eid, bundle) = model.spawn_bundle(op, op.bit(5).then_some(group), is_followed);
                assert_eq!(
                    if op.bit(5) { world.spawn_in(group, bundle) } else { world.spawn(bundle) },
                    eid
                );
            }),
            Verb::Batch => {
                let bundles = (0..op.reach).filter(|n| n % op.stride == 0).map(|n| {
                    if n > 0 && n == op.fuse * 50 {
                        explode();
                    }
                    let (_, record) = model.spawn(1 << group);
                    record.set_plain(n as u32);
                    record.set_wide(n as u32);
                    (n as u32,).and((wide(n as u32),))
                });
                let last = world.spawn_batch_in(group, bundles).unwrap().last();
                assert_eq!(last, Eid::new(model.spawned));
            }
            Verb::Insert => {
                picks.iter().for_each(|&e| world.insert(e, op.bundle(e, model.at(e))).unwrap())
            }
            Verb::Remove => picks.iter().for_each(|&eid| {
                let record = model.at(eid);
                match op.bits % 5 {
                    0 | 1 => assert_eq!(record.take_plain(), world.remove::<u32>(eid)),
                    2 => assert_eq!(
                        record.take_wide(is_followed),
                        world.remove::<Wide>(eid).map(|w| w.0)
                    ),
                    3 => assert_eq!(
                        std::mem::take(&mut record.probe),
                        world.remove::<Probe>(eid).is_some()
                    ),
                    _ => assert_eq!(
                        std::mem::take(&mut record.red),
                        world.remove::<Red>(eid).is_some()
                    ),
                }
            }),
            Verb::RemoveAll if op.bit(0) => {
                model.each(|record| _ = record.take_wide(is_followed));
                world.remove_all::<Wide>();
            }
            Verb::RemoveAll if op.bit(1) && op.bit(2) => {
                model.each(|record| record.aim = None);
                world.remove_all::<Link<AimsAt>>();
            }
            Verb::RemoveAll => {
                model.each(|record| _ = record.take_plain());
                world.remove_all::<u32>();
            }
            Verb::Despawn => picks.iter().for_each(|eid| {
                let exists = !model.is_doomed(*eid);
                model.live.remove(eid);
                assert_eq!(world.despawn(*eid).is_ok(), exists);
                assert_eq!(world.despawn(*eid), Err(Error::NoEntity(*eid)));
            }),
            Verb::DespawnLater if op.bits.is_multiple_of(8) => {
                model.each(Record::regroup);
                model.each(|record| record.despawning |= record.is_in(group));
                model.clusters.close_in(&[group]);
                world.despawn_groups_later([group]);
            }
            Verb::DespawnLater => picks.iter().for_each(|&eid| {
                model.at(eid).despawning = true;
                world.despawn_later(eid).unwrap();
            }),
            Verb::Update => {
                model.live.retain(|_, record| !record.despawning);
                CURSE.set(op.fuse % 2 == 1);
                model.each(Record::regroup);
                world.update();
            }
            Verb::Compact => world.compact(),
            Verb::Shrink => world.shrink_to_fit(),
            Verb::Clear if op.bit(0) => {
                model.clear();
                world.clear();
            }
            Verb::Cluster => clusters::declare(world, &mut model.clusters, op),
            Verb::Scatter => (0..op.reach.min(clusters::OUTPOSTS)).for_each(|n| {
                let outpost = clusters::outpost(n, op);
                let (eid, bundle) = model.spawn_bundle(op, Some(outpost), is_followed);
                assert_eq!(world.spawn_in(outpost, bundle), eid);
                assert_eq!(world.remove_from_group(eid, outpost), Ok(true));
            }),
            Verb::Regroup => picks.iter().for_each(|&eid| {
                let record = model.at(eid);
                let was_in = record.is_in(group);
                record.groups &= !(1 << group);
                match op.bits % 4 {
                    0 => assert_eq!(world.remove_from_group(eid, group), Ok(was_in)),
                    1 => {
                        assert_eq!(world.move_to_group(eid, group, other).is_ok(), was_in);
                        record.groups |= u8::from(was_in) << other;
                    }
                    _ => {
                        assert_eq!(world.add_to_group(eid, group), Ok(!was_in));
                        record.groups |= 1 << group;
                    }
                }
            }),
            Verb::Relate if is_followed => links::relate(world, model, op, picks),
            Verb::DespawnGroups => {
                model.each(Record::regroup);
                let count = model.live.extract_if(.., |_, record| record.is_in(group)).count();
                model.clusters.close_in(&[group]);
                assert_eq!(world.despawn_groups([group, 99, group]), count);
            }
            _ => {}
        }
    }

    fn change_values(&mut self, op: &Op, picks: &[Eid]) -> bool {
        let (is_followed, Run { world, model, writer, .. }) = (self.followers.is_some(), self);
        let group = op.group();
        match op.verb {
            Verb::TagGroups => {
                model.each(|record| record.red = record.is_in(group) || record.is_in(0));
                world.tag_groups::<Red>([group, 0]);
            }
            Verb::Write => {
                write(world, writer, op, picks);
                let picks: BTreeSet<_> = picks.iter().collect();
                for (eid, record) in &mut model.live {
                    let is_written = if op.bits % 6 < 4 { record.red } else { picks.contains(eid) };
                    if let Some(value) = record.plain.filter(|_| is_written) {
                        record.set_plain(value.wrapping_add(1));
                    }
                }
            }
            Verb::Retag if op.bit(0) => {
                let stays = |eid: Eid| eid.get().is_multiple_of(op.stride as u64);
                model.live.iter_mut().for_each(|(&eid, record)| record.red &= stays(eid));
                let mut query = world.query::<(Eid, Flag<Red>)>().with::<Red>();
                query.for_each(|(eid, red)| red.set_to(stays(eid)));
            }
            Verb::Retag => {
                model.each(|r| r.red = r.red && op.bit(1) || r.wide.is_some() && !r.red);
                let query = world.query::<&Wide>().without::<Red>();
                if op.bit(1) { query.add_tag::<Red>() } else { query.set_tag::<Red>() }
            }
            Verb::Propagate if op.bit(0) => {
                model.redden_descendants();
                world.tag_descendants::<Red, AimsAt>();
            }
            Verb::Propagate => {
                let spawned = model.spawned;
                let parent = |value: u32| Eid::new(u64::from(value) % (spawned + 1));
                while {
                    let is_red = |eid| model.live.get(&eid).is_some_and(|record| record.red);
                    let inherits =
                        |r: &Record| !r.red && r.plain.and_then(parent).is_some_and(is_red);
                    let heirs: Vec<Eid> =
                        model.live.iter().filter(|e| inherits(e.1)).map(|e| *e.0).collect();
                    heirs.iter().for_each(|&eid| model.at(eid).red = true);
                    !heirs.is_empty()
                } {}
                world.propagate::<Red, u32>(|&value| parent(value));
            }
            Verb::ClearChanges => {
                model.each(|record| (record.added, record.changed) = (false, false));
                world.clear_changes::<u32>();
            }
            Verb::Commands => {
                let (mut commands, mut skipped) = (Commands::new(), 0);
                let owners: BTreeSet<_> = model.live.values().flat_map(|own| own.owner).collect();
                let mut spawned = Vec::new();
                for &eid in picks {
                    skipped += if model.is_doomed(eid) { 3 } else { 1 };
                    commands.remove::<Despawning>(eid);
                    commands.despawn(eid);
                    commands.insert(eid, (probe(),));
                    model.live.remove(&eid);
                    // Blocks open and close by the number of the living.
                    if owners.contains(&eid) && model.clusters.is_declared() {
                        model.settle();
                    }
                    model.clusters.close_surplus(model.live.len());
                    let (new, bundle) = model.spawn_bundle(op, Some(group), is_followed);
                    spawned.push((commands.spawn_in(group, bundle), new));
                }
                let applied = commands.apply(world);
                assert_eq!(applied.skipped().len(), skipped);
                assert!(
                    spawned.into_iter().all(|(pending, new)| applied.eid(pending) == Some(new))
                );
            }
            _ => {}
        }
        false
    }

    fn copy(&mut self, op: &Op, picks: &[Eid]) -> bool {
        let Run { world, model, checkpoint, registry, .. } = self;
        match op.verb {
            Verb::SaveAndLoad | Verb::LoadInto => return self.save_and_load(op),
            Verb::Adopt => return self.adopt(op),
            Verb::Checkpoint => match with_fuse(op.fuse, || world.try_clone(registry).unwrap()) {
                Some(clone) => *checkpoint = Some((clone, model.clone())),
                None => return true,
            },
            Verb::Restore => {
                let Some((clone, then)) = checkpoint else { return false };
                let outcome = with_fuse(op.fuse, || world.restore(clone, registry).unwrap());
                if outcome.is_none() && !HOOK_PANICKED.get() {
                    model.clear();
                    return true;
                }
                model.restore(then);
                return outcome.is_none();
            }
            Verb::Duplicate if op.bit(0) && model.live.len() < 10_000 => {
                let prefab = world.try_clone(registry).unwrap();
                let outcome = with_fuse(op.fuse * 1000, || world.stamp(&prefab, registry).unwrap());
                // A clone that panics leaves the world as it was, and a hook that does, stamped.
                if outcome.is_some() || HOOK_PANICKED.get() {
                    let all: Vec<Eid> = model.live.keys().copied().collect();
                    model.duplicate(&all, |record| record);
                }
                return outcome.is_none();
            }
            Verb::Duplicate if op.clones_a_tree() => {
                let Some(&root) = picks.first() else { return false };
                let tree = Vec::from_iter(
                    std::iter::once(root)
                        .chain(world.descendants::<AimsAt>(root))
                        .collect::<BTreeSet<_>>(),
                );
                let map =
                    with_fuse(op.fuse, || world.clone_tree::<AimsAt>(root, registry).unwrap());
                if map.is_some() || HOOK_PANICKED.get() {
                    let renamed =
                        model.duplicate(&tree, |record| Record { despawning: false, ..record });
                    for (&old, &new) in &renamed {
                        let Record { owner, aim, .. } = *model.at(old);
                        let copy = model.at(new);
                        (copy.owner, copy.aim) = (copy.owner.or(owner), copy.aim.or(aim));
                    }
                    assert!(map.as_ref().is_none_or(|map| map.iter().eq(renamed)));
                }
                return map.is_none();
            }
            Verb::Duplicate => {
                let extract = || world.extract(picks.iter().copied(), registry).unwrap();
                let Some(mut part) = with_fuse(op.fuse, extract) else { return true };
                let map = with_fuse(op.fuse / 2, || world.import(&mut part, registry).unwrap());
                let renamed =
                    model.duplicate(picks, |record| Record { groups: 0, cell: None, ..record });
                assert!(part.is_empty() && map.as_ref().is_none_or(|map| map.iter().eq(renamed)));
                return map.is_none();
            }
            _ => {}
        }
        false
    }
}

/// Adds 1 to the `u32` of each red entity, or for the last two variants, of each of `picks`.
fn write(world: &mut World, writer: &mut Kept<&mut u32>, op: &Op, picks: &[Eid]) {
    let bump = |value: &mut u32| *value = value.wrapping_add(1);
    match op.bits % 6 {
        0 if op.bit(6) => writer.on(world).for_each(bump),
        0 if op.bit(7) => writer.on(world).iter().for_each(bump),
        0 if op.bit(8) => world.query_mut::<&mut u32>().with::<Red>().for_each(bump),
        0 if op.bit(9) => {
            let split = world.split([DynType::of::<u32>()]).unwrap();
            let mut others = Kept::<&mut u32>::new().without::<Red>();
            let _others = split.open(&mut others).unwrap();
            split.open(writer).unwrap().for_each(bump);
        }
        0 => world.query::<&mut u32>().with::<Red>().for_each(bump),
        1 => {
            for (value, _) in &mut world.query::<(Option<&mut u32>, &Red)>() {
                value.map(bump);
            }
        }
        2 => world
            .query::<&mut u32>()
            .with::<Red>()
            .for_each_run(|run| run.iter_mut().for_each(bump)),
        3 if op.bit(6) => {
            let mut query = world.query_mut::<(Mut<u32>, Option<&Wide>)>().with::<Red>();
            query.for_each_unordered(|(mut value, _)| bump(&mut value));
        }
        3 => world.query::<(Mut<u32>, Option<&Red>)>().for_each(|(mut value, red)| {
            red.inspect(|_| bump(&mut value));
        }),
        4 if op.bit(6) => {
            picks.iter().for_each(|&eid| _ = world.write::<u32>(eid).as_deref_mut().map(bump))
        }
        4 => picks.iter().for_each(|&eid| _ = world.get_mut::<u32>(eid).map(bump)),
        _ => picks.iter().for_each(|&eid| _ = world.query::<&mut u32>().get(eid).map(bump)),
    }
}
