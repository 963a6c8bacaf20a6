//! The part of a pass that is compiled once for all queries: finding the matches, and recording
//! the writes before the pass starts.

use std::ops::Range;

use ecs_core::raw::{Bits, Join, JoinPlan, Matches, Walk};
use smallvec::SmallVec;

use super::filter::Filter;
use crate::sets::{Scratch, ScratchSets};
use crate::store::Recorder;
use crate::world::World;

/// The part of a pass that depends on the query's types and on the user's closure.
pub(super) trait PassBody<'w> {
    /// Adds the sets in which all matches are to be recorded as written.
    fn write_sets(&self, sets: &mut WriteSets<'w>);

    /// Visits the matches. It is called once.
    fn run(&mut self, matches: &dyn Matches, walk: &mut Walk);
}

/// Runs a pass over all matches of a query, whose terms are those of `join`.
#[inline(never)]
pub(super) fn run_query<'a, 'w>(
    (world, filter): (&'w World, &'a Filter<'w>),
    join: &mut Join<'a>,
    is_pinned: bool,
    body: &mut dyn PassBody<'w>,
) {
    run_pass(&world.scratch_sets, filter.matches(join), 0..world.top(), is_pinned, body);
}

/// As [`run_query`], for a plan that is known to be valid.
#[inline(never)]
pub(super) fn run_plan<'w>(world: &'w World, plan: &JoinPlan, body: &mut dyn PassBody<'w>) {
    run_pass(&world.scratch_sets, plan, 0..world.top(), false, body);
}

/// Records the matches in `range` as written, and lets `body` visit them. Recording a batch at a
/// time would let the closure see where batches end, which depends on compaction.
///
/// If anything is recorded, or if `is_pinned`, changes to tags during the pass do not affect which
/// entities it visits.
#[inline]
pub(super) fn run_pass<'w>(
    scratch_sets: &'w ScratchSets,
    matches: &dyn Matches,
    range: Range<u32>,
    is_pinned: bool,
    body: &mut dyn PassBody<'w>,
) {
    let (mut sets, walk) = (WriteSets::default(), &mut Walk::new(range.clone()));
    body.write_sets(&mut sets);
    if sets.0.is_empty() && !is_pinned {
        return body.run(matches, walk);
    }
    let found = sets.mark(scratch_sets, matches, range);
    let pinned = found.as_ref().and_then(|found| matches.pin(found));
    body.run(pinned.as_ref().map_or(matches, |join| join), walk);
}

/// The sets in which a pass records its writes, each with whether it is private: read only through
/// `&mut World`.
#[derive(Default)]
pub(super) struct WriteSets<'w>(SmallVec<[(&'w Bits, bool); 4]>);

impl<'w> WriteSets<'w> {
    /// Adds the sets of `recorder`, and returns `true`.
    #[inline(never)]
    pub(super) fn add(&mut self, recorder: Recorder<'w>) -> bool {
        recorder.for_each_set(&mut |set, is_private| self.0.push((set, is_private)));
        true
    }

    /// Sets `bits` in one word of each set. No other writer of a private set has an index of `own`.
    #[inline]
    pub(super) fn insert_word(&self, at: usize, bits: u64, own: &Range<u32>) {
        for &(set, is_private) in &self.0 {
            match is_private {
                true => set.insert_word_alone(at, bits, own),
                false => set.insert_word_shared(at, bits),
            }
        }
    }

    /// Adds the matches in `range` to each set. Returns them if they depend on a tag, since a second
    /// search might then find others.
    fn mark(
        &self,
        scratch_sets: &'w ScratchSets,
        matches: &dyn Matches,
        range: Range<u32>,
    ) -> Option<Scratch<'w>> {
        let (sets, whole) = (&self.0[..], range.clone());
        let mut mark = |at, bits| self.insert_word(at, bits, &whole);
        if !matches.may_change() {
            match *sets {
                [] => {}
                [(set, false)] => {
                    matches.for_each_word(range, &mut |at, bits| set.insert_word_shared(at, bits))
                }
                [(set, true)] => matches
                    .for_each_word(range, &mut |at, bits| set.insert_word_alone(at, bits, &whole)),
                _ => matches.for_each_word(range, &mut mark),
            }
            return None;
        }
        let mut found = scratch_sets.lend();
        matches.for_each_word(range, &mut |at, bits| found.insert_word(at, bits));
        found.words().for_each(|(at, bits)| mark(at, bits));
        Some(found)
    }
}
