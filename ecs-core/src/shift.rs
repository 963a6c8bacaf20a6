//! Opening indexes in the middle, which moves those above. Everything that is keyed by index must
//! apply the same [`Shift`].

use std::ops::Range;

use crate::Index;

/// New numbers for the indexes from a floor upwards, in the same order. An index from the floor
/// upwards that gets no new number is dropped.
#[derive(Clone, Debug)]
pub struct Shift {
    /// Runs of old indexes, each with the new number of its first index. The first run covers
    /// everything below the floor, which does not move.
    moves: Vec<(Range<u32>, u32)>,
    floor: u32,
}

impl Shift {
    /// A shift that drops every index from `floor` on.
    pub fn new(floor: u32) -> Shift {
        Shift { moves: vec![(0..floor, 0)], floor }
    }

    /// The lowest index that may change.
    pub fn floor(&self) -> u32 {
        self.floor
    }

    /// Moves the indexes of `from` to `to..`.
    ///
    /// # Panics
    /// Unless both ranges lie above those of earlier calls, and within the limit.
    pub fn push(&mut self, from: Range<u32>, to: u32) {
        let (last, last_to) = self.moves.last_mut().expect("there is always one");
        let last_end = *last_to + last.len() as u32;
        // Pools rely on no two values getting the same index.
        assert!(last.end <= from.start && from.start < from.end && last_end <= to);
        assert!(u64::from(to) + from.len() as u64 <= Index::LIMIT.into());
        if (last.end, last_end) == (from.start, to) {
            last.end = from.end;
        } else {
            self.moves.push((from, to));
        }
    }

    /// Calls `visit` with each part of the ascending `runs` that is kept, and its new first index.
    pub(crate) fn renumber(
        &self,
        runs: impl Iterator<Item = Range<u32>>,
        mut visit: impl FnMut(Range<u32>, u32),
    ) {
        let mut runs = runs.peekable();
        let Some(first) = runs.peek() else { return };
        let mut rest =
            &self.moves[self.moves.partition_point(|(from, _)| from.end <= first.start)..];
        for run in runs {
            while let [(from, to), later @ ..] = rest {
                let part = run.start.max(from.start)..run.end.min(from.end);
                if !part.is_empty() {
                    visit(part.clone(), to + (part.start - from.start));
                }
                if from.end > run.end {
                    break;
                }
                rest = later;
            }
        }
    }
}
