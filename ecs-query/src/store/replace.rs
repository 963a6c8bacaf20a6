//! Replacing the contents of a world's stores with those of another world, for a clone or a
//! restore.

use ecs_core::raw::Panics;

use super::{Cloner, Indexes, ReadGuard, Store, Stores};
use crate::sets::cold_sort;
use crate::types::ComponentId;

/// A store of a world that is being cloned.
pub(crate) enum Original<'a> {
    Cloned(ReadGuard<'a>, Cloner),
    /// The values are not cloned. The clone only tracks the type if the original does.
    LeftOut(&'a Store),
}

impl Stores {
    /// Makes these stores clones of `source`. `originals` has each store of `source` except the
    /// change tags. If user code panics, this erases everything and returns `false`.
    pub(crate) fn clone_from(
        &mut self,
        source: &Stores,
        originals: &[Original<'_>],
        panics: &mut Panics,
    ) -> bool {
        let mut erase_panics = Panics::default();
        self.erase_all_but_reusable(originals, &mut erase_panics);
        let cloned = panics.run(|| {
            erase_panics.resume();
            originals.iter().for_each(|original| self.clone_store(source, original));
        });
        if cloned.is_none() {
            self.erase(Indexes::All, panics);
        }
        cloned.is_some()
    }

    /// Empties every store, except those whose memory the clone will reuse: the cloned types
    /// without a destructor.
    fn erase_all_but_reusable(&mut self, originals: &[Original<'_>], panics: &mut Panics) {
        let mut reused = Vec::new();
        for original in originals {
            if let Original::Cloned(reading, _) = original
                && !reading.store().pool.needs_drop()
            {
                reused.push(self.register(&reading.store().descriptor).position());
            }
        }
        cold_sort(&mut reused);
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
                // Copy the bits instead of swapping them, to keep the page versions that a log
                // compares.
                ours.tag.get_mut().clone_from(theirs.tag.get());
                theirs.tag.get_mut().clear();
            }
        }
    }

    /// Registers the type of another world's store, and returns its id here. If that world tracks
    /// the type, this one does too.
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
