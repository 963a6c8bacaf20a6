//! Kept queries and views that last through a whole run, against the model.

use std::collections::BTreeSet;

use ecs_query::{Diff, Eid, Kept, View, World};

use super::check::{filtered, one_type, optional_types, passes, two_types};
use super::ops::Op;
use super::{GROUPS, Model, Record};
use crate::probe::Wide;

pub(super) struct Keepers {
    /// The operation that chose their filters.
    filters: Op,
    one: Kept<(Eid, &'static u32)>,
    two: Kept<(Eid, &'static u32, &'static Wide)>,
    optional: Kept<(Eid, Option<&'static u32>, Option<&'static Wide>)>,
    view: View<(Eid, &'static u32)>,
    filtered_view: View<(Eid, &'static u32, &'static Wide)>,
    /// What the diffs of `one` and of `view` add up to.
    mirrors: [BTreeSet<Eid>; 2],
    /// Whom those diffs have named in the last check.
    pub(super) told: BTreeSet<Eid>,
}

impl Keepers {
    pub(super) fn new(op: &Op) -> Keepers {
        Keepers {
            filters: op.clone(),
            one: filtered!(Kept::new(), op),
            two: filtered!(Kept::new(), op),
            optional: Kept::new(),
            view: View::new(),
            filtered_view: filtered!(View::new(), op),
            mirrors: Default::default(),
            told: BTreeSet::new(),
        }
    }

    /// Each of them rests through some operations, so that changes pile up.
    pub(super) fn check(&mut self, world: &World, model: &Model, op: &Op) {
        self.told.clear();
        let is_kept = |record: &Record| passes(record, &self.filters);
        if op.bit(10) {
            let has_match =
                model.live.values().any(|record| record.plain.is_some() && is_kept(record));
            assert!(!(self.one.is_known_empty(world) && has_match));
            one_type(self.one.on(world), model, op, &is_kept);
        }
        if op.bit(11) && op.bit(12) {
            let test = |record: &Record| is_kept(record) && passes(record, op);
            one_type(filtered!(self.one.on(world), op), model, op, &test);
            self.told.extend(follow(self.one.diff(world), &mut self.mirrors[0], model, is_kept));
        }
        let has_pair = |record: &Record| record.plain.and(record.wide).is_some() && is_kept(record);
        assert!(!(self.two.is_known_empty(world) && model.live.values().any(has_pair)));
        two_types(self.two.on(world), model, op, &is_kept);
        let mut optional = self.optional.on(world);
        let found = optional.iter().map(|(eid, a, b)| (eid, a.copied(), b.map(|wide| wide.0)));
        assert!(found.eq(model.live.iter().map(|(&eid, r)| (eid, r.plain, r.wide))));
        optional_types(optional, model, &|_| true);

        if op.bit(13) && op.bit(14) {
            let groups = (0..GROUPS).filter(|group| op.bit(28 + group));
            self.view.set_groups(groups.clone());
            self.filtered_view.set_groups(groups);
        }
        let groups = self.view.groups().to_vec();
        let is_seen = |record: &Record| groups.iter().any(|&group| record.is_in(group));
        one_type(self.view.on(world), model, op, &is_seen);
        if op.bit(15) {
            self.told.extend(follow(self.view.diff(world), &mut self.mirrors[1], model, is_seen));
        }
        if op.bit(11) {
            two_types(self.filtered_view.on(world), model, op, &|r| is_seen(r) && is_kept(r));
        }
    }
}

/// Returns those whom the diff names.
fn follow(
    diff: Diff,
    mirror: &mut BTreeSet<Eid>,
    model: &Model,
    test: impl Fn(&Record) -> bool,
) -> Vec<Eid> {
    assert!(diff.left().is_sorted() && diff.entered().is_sorted());
    assert!(diff.left().iter().all(|eid| mirror.remove(eid)));
    assert!(diff.entered().iter().all(|&eid| mirror.insert(eid)));
    let matches = model.live.iter().filter(|entry| entry.1.plain.is_some() && test(entry.1));
    assert!(mirror.iter().eq(matches.map(|entry| entry.0)));
    [diff.left(), diff.entered()].concat()
}
