//! Recording an iterator's writes for checkpoints and `group_by`, a batch at a time.
//!
//! Recording each item as it is yielded would make a `for` loop several times slower. These sets
//! are private: nobody reads them while the iterator lives. So a whole batch is recorded ahead, and
//! the part that was not reached is cleared at the end. A leaked iterator has only recorded too
//! much.

use std::ops::Range;

use ecs_core::raw::{Batch, Bits, low_bits};

pub(super) struct BatchRecorder<'w> {
    pub(super) sets: Vec<&'w Bits>,
    /// No other thread writes to these indexes.
    range: Range<u32>,
    /// The bits that the last batch newly set: the set, the position of the word, and the bits.
    added: Vec<(&'w Bits, usize, u64)>,
}

impl BatchRecorder<'_> {
    /// For an iterator over the indexes `range`.
    pub(super) fn new(range: Range<u32>) -> Box<Self> {
        Box::new(BatchRecorder { sets: Vec::new(), range, added: Vec::new() })
    }

    #[inline(never)]
    pub(super) fn record(&mut self, batch: &Batch) {
        self.added.clear();
        batch.for_each_word(|at, bits| {
            for &set in &self.sets {
                let new = bits & !set.word(at);
                if new != 0 {
                    set.insert_word_alone(at, new, &self.range);
                    self.added.push((set, at, new));
                }
            }
        });
    }

    /// Clears the bits that the last batch set, from the index `first` on.
    pub(super) fn take_back(&mut self, first: u32) {
        for (set, at, bits) in self.added.drain(..) {
            let reached = low_bits(first.saturating_sub(at as u32 * 64).min(64));
            set.remove_word_shared(at, bits & !reached);
        }
    }
}
