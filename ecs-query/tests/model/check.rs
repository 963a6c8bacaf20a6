//! Every way of reading a world, against the model.

use std::collections::BTreeMap;

use ecs_query::{Added, Changed, Despawning, Eid, Has, Query, World};

use super::followers::CELLS;
use super::ops::Op;
use super::rollback::Sprite;
use super::{GROUPS, Model, Record};
use crate::probe::{Probe, Red, Wide, eid};

pub(super) fn everything(world: &World, model: &Model, op: &Op) {
    assert_eq!((world.len(), world.unloaded_len()), (model.live.len(), model.away.len()));
    records(world, model);
    joins(world, model, op);
    for group in 0..GROUPS {
        let members = model.live.iter().filter(|entry| entry.1.is_in(group)).map(|entry| *entry.0);
        assert!(world.members(group).eq(members.clone()));
        assert_eq!(world.count_members(group), members.count());
    }
    let is_used = |&group: &u32| model.live.values().any(|record| record.is_in(group));
    assert!(world.groups().filter(|id| !CELLS.contains(id)).eq((0..GROUPS).filter(is_used)));
    let has_unloaded = |&group: &u32| model.away.values().any(|record| record.is_in(group));
    let unloaded = world.unloaded_groups().filter(|id| !CELLS.contains(id));
    assert!(unloaded.eq((0..GROUPS).filter(has_unloaded)));
    for eid in (1..model.spawned + 70).step_by(op.stride + 6).map(eid) {
        let record = model.live.get(&eid);
        assert_eq!(world.contains(eid), record.is_some());
        assert_eq!(world.status(eid), model.status(eid));
        assert_eq!(world.get::<u32>(eid).map(|value| *value), record.and_then(|r| r.plain));
        assert_eq!(world.has::<Wide>(eid), record.is_some_and(|r| r.wide.is_some()));
        assert_eq!(world.is_in_group(eid, 1), record.is_some_and(|r| r.is_in(1)));
    }
}

/// Asks often enough, after most calls, for the groups to build a reverse index and to keep it.
pub(super) fn groups_of(world: &World, model: &Model, op: &Op, is_followed: bool) {
    for (&eid, record) in model.live.iter().step_by(op.stride).cycle().take(op.reach.min(600)) {
        let cell = record.cell.filter(|_| is_followed);
        let groups = (0..GROUPS).filter(|&group| record.is_in(group)).chain(cell);
        assert_eq!(world.groups_of(eid), Ok(groups.collect()));
    }
}

pub(super) type Versions = (u64, BTreeMap<(&'static str, Option<u32>), (u64, u64)>);

/// Within an epoch no version falls, and each rises if what it stands for has changed.
pub(super) fn versions(world: &World, last: &mut Versions) {
    let (epoch, before) = std::mem::replace(last, world.versions());
    for (key, now) in last.1.iter().filter(|_| last.0 == epoch) {
        assert!(before.get(key).is_none_or(|then| now.0 > then.0 || now == then), "{key:?}");
    }
}

fn records(world: &World, model: &Model) {
    type Tags = (Has<Probe>, Has<Red>, Has<Despawning>, Has<Added<u32>>, Has<Changed<u32>>);
    let mut expected = model.live.iter();
    world.query::<(Eid, Option<&u32>, Option<&Wide>, Tags)>().for_each(
        |(eid, plain, wide, tags)| {
            assert!(wide.is_none_or(|wide| std::ptr::from_ref(wide).is_aligned()));
            let (plain, wide) = (plain.copied(), wide.map(|wide| wide.0));
            let (probe, red, despawning, added, changed) = tags;
            let (&expected_eid, record) = expected.next().expect("too many entities");
            let found = Record { plain, wide, probe, red, despawning, added, changed, ..*record };
            assert_eq!((eid, &found), (expected_eid, record));
        },
    );
    assert_eq!(expected.next(), None);
    let sprites = model.live.iter().filter_map(|(&eid, record)| Some((eid, record.sprite?)));
    assert!(world.query::<(Eid, &Sprite)>().iter().map(|(eid, own)| (eid, own.0)).eq(sprites));
}

/// Whether the high bits of the operation choose the filter that has this number.
pub(super) fn chooses(op: &Op, filter: u32) -> bool {
    op.bit(16 + filter) && op.bit(24 + filter)
}

/// Adds the filters that `op` chooses to a query, a kept query or a view.
macro_rules! filtered {
    ($query:expr, $op:expr) => {{
        use ecs_query::{Changed, Despawning};
        use $crate::probe::{Probe, Red};
        use $crate::{GROUPS, check::chooses};
        let (q, op) = ($query, $op);
        let q = if chooses(op, 0) { q.with::<Red>() } else { q };
        let q = if chooses(op, 1) { q.without::<Probe>() } else { q };
        let q = if chooses(op, 2) { q.with_any::<(Changed<u32>, Probe)>() } else { q };
        let q = if chooses(op, 3) { q.in_groups([op.group(), 3]) } else { q };
        let q = if chooses(op, 4) { q.not_in_groups([(op.group() + 1) % GROUPS]) } else { q };
        if chooses(op, 5) { q.without::<Despawning>() } else { q }
    }};
}

pub(super) use filtered;

pub(super) fn passes(record: &Record, op: &Op) -> bool {
    let tests = [
        record.red,
        !record.probe,
        record.changed || record.probe,
        record.is_in(op.group()) || record.is_in(3),
        !record.is_in((op.group() + 1) % GROUPS),
        !record.despawning,
    ];
    (0..).zip(tests).all(|(at, passes)| passes || !chooses(op, at))
}

fn joins(world: &World, model: &Model, op: &Op) {
    one_type(filtered!(world.query(), op), model, op, &|record| passes(record, op));
    two_types(filtered!(world.query(), op), model, op, &|record| passes(record, op));
    optional_types(filtered!(world.query(), op), model, &|record| passes(record, op));
}

type OptionalTypes = (Eid, Option<&'static u32>, Option<&'static Wide>);

/// The unordered pass takes those who have neither first, and those who have both last.
pub(super) fn optional_types(mut query: Query<OptionalTypes>, model: &Model, test: &Test) {
    let matches = model.live.iter().filter(|entry| test(entry.1));
    let mut rows: Vec<_> = matches.map(|(&eid, r)| (eid, r.plain, r.wide)).collect();
    let (mut ordered, mut unordered) = (Vec::new(), Vec::new());
    query.for_each(|(eid, a, b)| ordered.push((eid, a.copied(), b.map(|wide| wide.0))));
    query.for_each_unordered(|(eid, a, b)| unordered.push((eid, a.copied(), b.map(|wide| wide.0))));
    assert_eq!(ordered, rows);
    rows.sort_by_key(|row| (row.2.is_some(), row.1.is_some()));
    assert_eq!(unordered, rows);
}

/// Says whether an entity passes the filters of a query.
type Test<'a> = dyn Fn(&Record) -> bool + 'a;

pub(super) fn one_type(mut query: Query<(Eid, &u32)>, model: &Model, op: &Op, test: &Test) {
    let matches = model.live.iter().filter(|entry| test(entry.1));
    let plain: Vec<_> = matches.filter_map(|(&eid, r)| Some((eid, r.plain?))).collect();
    let mut iter = query.iter().map(|(eid, value)| (eid, *value));
    let mut found: Vec<_> = std::iter::from_fn(|| iter.next()).take(op.reach).collect();
    iter.for_each(|row| found.push(row));
    assert_eq!(found, plain);
    assert_eq!(query.first().map(|row| row.0), plain.first().map(|row| row.0));
    assert_eq!((query.count(), query.single().is_ok()), (plain.len(), plain.len() == 1));
    for &eid in model.live.keys().step_by(37) {
        assert_eq!(query.get(eid).is_some(), plain.binary_search_by_key(&eid, |row| row.0).is_ok());
    }
    found.clear();
    query.for_each_run(|(eids, values)| found.extend(eids.zip(values.iter().copied())));
    assert_eq!(found, plain);
}

pub(super) fn two_types(mut query: Query<(Eid, &u32, &Wide)>, model: &Model, op: &Op, test: &Test) {
    let matches = model.live.iter().filter(|entry| test(entry.1));
    let both: Vec<_> = matches.filter_map(|(&eid, r)| Some((eid, r.plain?, r.wide?))).collect();
    assert!(both.iter().take(op.reach).all(|row| query.get(row.0).is_some()));
    let row = |(eid, plain, wide): (Eid, &u32, &Wide)| (eid, *plain, wide.0);
    assert!(query.iter().map(row).eq(both.iter().copied()));
    #[cfg(feature = "rayon")]
    {
        let push = |mut rows: Vec<_>, item| {
            rows.push(row(item));
            rows
        };
        let size = op.stride * 7;
        let chunks = query.chunk_size(size).par_fold(
            || vec![Vec::new()],
            |mut one, item| {
                one[0] = push(std::mem::take(&mut one[0]), item);
                one
            },
            |mut all, mut next| {
                all.append(&mut next);
                all
            },
        );
        assert!(chunks.iter().filter(|chunk| !chunk.is_empty()).eq(both.chunks(size)));
    }
}
