//! What is recorded of changes.
//!
//! Every pool and tag keeps versions of its own, which [`Store::set`] gives. A tracked type also
//! has two tags, its *marks*, that say which values were added and changed.

use std::ops::Range;

use ecs_core::raw::Bits;

use super::{Store, Stores};
use crate::component::ComponentId;

#[derive(Clone, Copy, Debug)]
pub(super) struct Marks {
    pub(super) added: ComponentId,
    pub(super) changed: ComponentId,
}

impl Marks {
    pub(super) fn both(self) -> [ComponentId; 2] {
        [self.added, self.changed]
    }
}

impl Stores {
    /// Starts tracking a type. It does nothing for a tag.
    pub(crate) fn track(&mut self, id: ComponentId) {
        if let Some(marks) = self.at(id).descriptor.marks() {
            let [added, changed] = marks.map(|mark| self.register(&mark));
            self.count_as_used(id);
            self.at_mut(added).is_mark = true;
            self.at_mut(changed).is_mark = true;
            self.at_mut(id).marks = Some(Marks { added, changed });
        }
    }

    pub(super) fn stop_tracking(&mut self) {
        self.all.iter_mut().for_each(|store| (store.marks, store.is_mark) = (None, false));
    }

    /// The `Added` and `Changed` tags of `store`, if it is tracked.
    pub(crate) fn marks_of(&self, store: &Store) -> Option<[&Store; 2]> {
        store.marks.map(|marks| marks.both().map(|mark| self.at(mark)))
    }

    /// The `Changed` tag of `store`, if it is tracked, ready for atomic writes below `top`.
    #[inline]
    pub(crate) fn changes<'a>(&'a self, store: &Store, top: u32) -> Option<&'a Bits> {
        store.marks.map(|marks| self.shared_bits(self.at(marks.changed), top))
    }

    /// Tracks a type, and sets its `Added` and `Changed` tags on these runs.
    #[cfg(feature = "serde")]
    pub(crate) fn load_marks(&mut self, id: ComponentId, runs: [Vec<Range<u32>>; 2]) {
        self.track(id);
        for (mark, runs) in self.at(id).marks.into_iter().flat_map(Marks::both).zip(runs) {
            runs.into_iter().for_each(|run| self.set_mark(mark, run));
        }
    }

    /// Records that `run` gained values of a type.
    #[inline]
    pub(super) fn record_added(&mut self, id: ComponentId, run: Range<u32>) {
        if let Some(marks) = self.at(id).marks {
            self.set_mark(marks.added, run.clone());
            self.set_mark(marks.changed, run);
        }
    }

    /// Records that the value at `index` was replaced, or handed out for writing.
    #[inline]
    pub(super) fn record_changed(&mut self, marks: Option<Marks>, index: u32) {
        if let Some(marks) = marks {
            self.set_mark_at(marks.changed, index);
        }
    }

    #[inline(never)]
    fn set_mark_at(&mut self, mark: ComponentId, index: u32) {
        self.listed(mark).tag.get_mut().insert(index);
    }

    #[inline(never)]
    fn set_mark(&mut self, mark: ComponentId, run: Range<u32>) {
        self.listed(mark).tag.get_mut().insert_range(run);
    }
}
