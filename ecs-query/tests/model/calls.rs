//! Each call, made on the world and on the model.

use std::collections::BTreeSet;

use ecs_query::{Bundle, Commands, Despawning, DynType, Eid, Error, Flag, Kept, Link, Mut, World};

use super::followers::{CURSE, HOOK_PANICKED};
use super::links::{self, AimsAt};
use super::ops::{Op, Verb};
use super::{GROUPS, Record, Run, clusters};
use crate::probe::{Probe, Red, Wide, explode, probe, wide, with_fuse};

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
