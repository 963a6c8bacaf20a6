//! Replacing all that a world's stores hold with the contents of another world.

use ecs_core::raw::Panics;

use super::{Cloner, Indexes, ReadGuard, Store, Stores};
use crate::types::ComponentId;

/// A store of a world that is being cloned.
pub(crate) enum Original<'a> {
    Cloned(ReadGuard<'a>, Cloner),
    /// Only its being tracked is taken over.
    LeftOut(&'a Store),
}

impl Stores {
    /// Makes these stores clones of `source`, whose stores but for the marks are `originals`.
    /// Returns `false` if user code panicked, and has then erased everything.
    pub(crate) fn clone_from(
        &mut self,
        source: &Stores,
        originals: &[Original<'_>],
        panics: &mut Panics,
    ) -> bool {
        let mut own = Panics::default();
        self.erase_all_but_reusable(originals, &mut own);
        let cloned = panics.run(|| {
            own.resume();
            originals.iter().for_each(|original| self.clone_store(source, original));
        });
        if cloned.is_none() {
            self.erase(Indexes::All, panics);
        }
        cloned.is_some()
    }

    /// A clone reuses the memory of values that need no dropping.
    fn erase_all_but_reusable(&mut self, originals: &[Original<'_>], panics: &mut Panics) {
        let mut reused = Vec::new();
        for original in originals {
            if let Original::Cloned(reading, _) = original
                && !reading.store().pool.needs_drop()
            {
                reused.push(self.register(&reading.store().descriptor).position());
            }
        }
        reused.sort_unstable();
        self.settle();
        for id in self.ids().filter(|id| reused.binary_search(&id.position()).is_err()) {
            self.erase_type(id, Indexes::All, panics);
        }
    }

    fn clone_store(&mut self, source: &Stores, original: &Original<'_>) {
        let theirs = match original {
            Original::Cloned(reading, _) => reading.store(),
            Original::LeftOut(store) => store,
        };
        let id = self.register_like(theirs);
        let Original::Cloned(reading, cloner) = original else { return };
        if !theirs.is_empty() {
            self.listed(id);
        }
        self.at_mut(id).clone_values_from(reading, *cloner);
        self.copy_change_tags(id, source.change_tags_of(theirs));
    }

    /// Moves all that `source` holds into these stores, which are empty. No user code runs.
    #[cfg(feature = "serde")]
    pub(crate) fn take_from(&mut self, source: &mut Stores) {
        for at in
            source.settled_ids().filter(|&at| !source.at(at).is_change_tag).collect::<Vec<_>>()
        {
            let id = self.register_like(source.at(at));
            self.copy_change_tags(id, source.change_tags_of(source.at(at)));
            let theirs = source.at_mut(at);
            if !theirs.is_empty() {
                let ours = self.listed(id);
                std::mem::swap(&mut ours.pool, &mut theirs.pool);
                // A copy keeps the versions that a log compares.
                ours.tag.get_mut().clone_from(theirs.tag.get());
                theirs.tag.get_mut().clear();
            }
        }
    }

    /// The id of the type of another world's store, which is tracked here if it is there.
    fn register_like(&mut self, theirs: &Store) -> ComponentId {
        let id = self.register(&theirs.descriptor);
        if theirs.change_tags.is_some() {
            self.track(id);
        }
        if theirs.was_used() {
            self.count_as_used(id);
        }
        id
    }

    fn copy_change_tags(&mut self, id: ComponentId, theirs: Option<[&Store; 2]>) {
        for (ours, theirs) in self.change_tag_ids(id).zip(theirs.into_iter().flatten()) {
            self.listed(ours).tag.get_mut().clone_from(theirs.tag.get());
        }
    }
}
