//! Recording the writes of a pass before it starts. Marking a batch at a time would let the closure
//! see where batches end, which depends on compaction.

use std::ops::Range;

use ecs_core::raw::{Bits, Join, Matches};
use smallvec::SmallVec;

use crate::sets::{Scratch, ScratchSets};
use crate::store::Recorder;

/// The sets in which a pass records its writes, each with whether it is private: read only through
/// `&mut World`.
#[derive(Default)]
pub(super) struct WriteSets<'w>(SmallVec<[(&'w Bits, bool); 4]>);

/// Room for the matches that were found, and for a join that matches exactly those. Both are boxed,
/// so that the many passes that need neither have little to drop.
type PinnedMatches<'f, 'h, 'w> = (&'f mut Option<Box<Scratch<'w>>>, &'h mut Option<Box<Join<'f>>>);

impl<'w> WriteSets<'w> {
    #[inline(never)]
    pub(super) fn add(&mut self, recorder: Recorder<'w>) {
        recorder.for_each_set(&mut |set, is_private| self.0.push((set, is_private)));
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

    /// Adds the matches in `range` to each set, and returns the matches to visit. If they depend on
    /// a tag, a second search might find others, so those that were marked are pinned.
    pub(super) fn mark<'f: 'h, 'h>(
        self,
        scratch_sets: &'w ScratchSets,
        matches: &'f dyn Matches,
        range: Range<u32>,
        (found, pinned): PinnedMatches<'f, 'h, 'w>,
    ) -> &'h dyn Matches
    where
        'w: 'f,
    {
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
            return matches;
        }
        let found = &mut ***found.insert(Box::new(scratch_sets.lend()));
        matches.for_each_word(range, &mut |at, bits| found.insert_word(at, bits));
        found.words().for_each(|(at, bits)| mark(at, bits));
        matches.pin(found).map_or(matches, |join| &**pinned.insert(Box::new(join)))
    }
}
