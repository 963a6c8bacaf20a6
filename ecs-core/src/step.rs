//! One compaction step. Everything that is keyed by index must apply the same steps.

use std::ops::Range;

use crate::Index;
use crate::mask::{Mask, PAGE, WORDS, low_bits, page_of, page_start, spans};

/// One compaction step: the kept indexes of `from` become `to..`, in order.
///
/// Everything between `to` and `from.start` is vacant. Indexes outside `from` do not change.
#[derive(Clone, Debug)]
pub struct CompactionStep {
    from: Range<u32>,
    to: Range<u32>,
    used: Vec<Range<u32>>,
    /// For each word that `from` touches: the kept bits, and the new index of the first of them.
    words: Vec<(u64, u32)>,
}

impl CompactionStep {
    /// `kept_word` gives the bits of each word that are kept.
    pub(crate) fn new(
        from: Range<u32>,
        to: u32,
        used: Vec<Range<u32>>,
        kept_word: impl Fn(usize) -> u64,
    ) -> CompactionStep {
        // Pools rely on values only moving down, and on each index having one outcome.
        assert!(to <= from.start && from.start < from.end && from.end <= Index::LIMIT);
        let mut next = to;
        let mut words = Vec::with_capacity(from.len() / 64 + 2);
        for (at, window) in spans(from.clone()) {
            let keep = kept_word(at) & window;
            words.push((keep, next));
            next += keep.count_ones();
        }
        CompactionStep { used, from, to: to..next, words }
    }

    /// The old indexes, kept and dropped.
    #[inline]
    pub fn from(&self) -> Range<u32> {
        self.from.clone()
    }

    /// The runs of `from` that were not vacant.
    pub fn used(&self) -> &[Range<u32>] {
        &self.used
    }

    /// The vacant indexes that the kept ones slide over.
    #[inline]
    pub fn gap(&self) -> Range<u32> {
        self.to.start..self.from.start
    }

    /// The new indexes.
    #[inline]
    pub fn to(&self) -> Range<u32> {
        self.to.clone()
    }

    /// The kept bits of a word that `from` touches, and the new index of the first of them.
    #[inline(always)]
    pub fn word(&self, at: usize) -> (u64, u32) {
        self.words[at - self.from.start as usize / 64]
    }

    /// The new number of `index`, or `None` if it is dropped.
    #[inline(always)]
    pub fn renumber(&self, index: u32) -> Option<u32> {
        if !self.from.contains(&index) {
            return (!self.gap().contains(&index)).then_some(index);
        }
        let (keep, to) = self.word(index as usize / 64);
        (keep >> (index % 64) & 1 != 0).then(|| to + (keep & low_bits(index % 64)).count_ones())
    }

    /// The pages that lose indexes.
    pub fn source_pages(&self) -> Range<usize> {
        page_of(self.from.start)..page_of(self.from.end - 1) + 1
    }

    /// The pages that gain or lose indexes, ascending.
    pub fn pages(&self) -> impl Iterator<Item = usize> + use<> {
        let sources = self.source_pages();
        let targets = page_of(self.to.start)..self.to.end.div_ceil(PAGE) as usize;
        (targets.start..targets.end.min(sources.start)).chain(sources)
    }

    /// The offsets of `page` that survive, in three parts: below `from`, in it and above it. Within
    /// a part, consecutive offsets stay consecutive.
    #[inline(always)]
    pub fn survivors(&self, page: usize) -> [Mask; 3] {
        let start = page_start(page);
        let offset = |index: u32| index.saturating_sub(start).min(PAGE);
        let mut moving = Mask::EMPTY;
        for (at, _) in spans(offset(self.from.start)..offset(self.from.end)) {
            moving.0[at] = self.word(page * WORDS + at).0;
        }
        [Mask::of(0..offset(self.to.start)), moving, Mask::of(offset(self.from.end)..PAGE)]
    }
}
