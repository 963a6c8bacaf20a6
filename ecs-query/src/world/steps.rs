//! The latest steps of rearranging, for those who keep indexes from frame to frame.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ecs_core::raw::Step;

/// Steps that are kept, of about 2 KB each. Following more would cost a view more than decoding its
/// groups again does.
const KEPT: usize = 48;

/// It only counts the steps until somebody asks for them.
#[derive(Default)]
pub(crate) struct Steps {
    count: u64,
    latest: VecDeque<Step>,
    is_wanted: AtomicBool,
}

impl Steps {
    pub(super) fn record(&mut self, step: &Step) {
        self.count += 1;
        if *self.is_wanted.get_mut() {
            if self.latest.len() == KEPT {
                self.latest.pop_front();
            }
            self.latest.push_back(step.clone());
        }
    }

    /// Follows a change of indexes that is no step, so that nobody can follow from before it.
    pub(super) fn record_leap(&mut self) {
        self.count += 1;
        self.latest.clear();
    }

    /// How many there have been. Asking has the later ones kept.
    #[inline]
    pub(crate) fn count(&self) -> u64 {
        if !self.is_wanted.load(Relaxed) {
            self.is_wanted.store(true, Relaxed);
        }
        self.count
    }

    /// The steps after the first `count` of this epoch, unless one is no longer kept.
    #[inline]
    pub(crate) fn since(&self, count: u64) -> Option<impl Iterator<Item = &Step>> {
        let skipped = (self.latest.len() as u64).checked_sub(self.count - count)?;
        Some(self.latest.range(skipped as usize..))
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.latest = VecDeque::new();
        self.is_wanted = false.into();
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.latest.capacity() * size_of::<Step>()
            + self.latest.iter().map(Step::heap_bytes).sum::<usize>()
    }
}
