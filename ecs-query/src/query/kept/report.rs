//! Finding the items that have changed, among the entities that stayed in a kept query's matches.

use ecs_core::raw::fit;
use ecs_eid::Eid;
use smallvec::SmallVec;

use super::Diff;
use super::diff::LastMatches;
use crate::store::{Bookmark, Effect, Store};
use crate::types::Key;
use crate::world::World;

/// A [`Diff`], and the matches that stayed and changed: all that a replica needs. Each method is
/// O(1).
///
/// ```
/// use ecs_query::{View, World};
///
/// let mut world = World::new();
/// let [oak, deer] = [10u32, 20].map(|health| world.spawn_in(1, (health,)));
/// let mut view = View::<&u32>::new();
/// view.set_groups([1]);
/// assert_eq!(view.report(&world).entered(), [oak, deer]);
///
/// *world.get_mut::<u32>(deer).unwrap() -= 1;
/// world.despawn(oak)?;
/// let report = view.report(&world);
/// assert_eq!((report.left(), report.changed()), (&[oak][..], &[deer][..]));
/// # Ok::<(), ecs_query::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report<'a> {
    diff: Diff<'a>,
    changed: &'a [Eid],
}

impl<'a> Report<'a> {
    /// As [`Diff::entered`].
    pub fn entered(self) -> &'a [Eid] {
        self.diff.entered()
    }

    /// As [`Diff::left`].
    pub fn left(self) -> &'a [Eid] {
        self.diff.left()
    }

    /// The matches that have not just entered and whose item may have changed, in eid order. An
    /// item may have changed if:
    ///
    /// - one of its values was replaced or handed out for writing, even by this query;
    /// - an optional value came or went;
    /// - the answer of a [`Has`](crate::Has) or a [`Flag`](crate::Flag) changed.
    ///
    /// If history was [lost](crate::Changes::lost_history), it lists every match that has not just
    /// entered.
    pub fn changed(self) -> &'a [Eid] {
        self.changed
    }
}

/// The stores in a query's terms, once each. The `bool` is `true` if the values matter, and `false`
/// if only their presence does.
#[derive(Default)]
pub(super) struct WatchedStores<'w>(SmallVec<[(&'w Store, bool); 8]>);

impl<'w> WatchedStores<'w> {
    /// Adds a store whose values matter. Add all of these first, since only the first entry for a
    /// store counts.
    pub(super) fn add_borrowed(&mut self, world: &'w World, key: Key) {
        self.add(world.stores.search(key).expect("the query has made it"), true);
    }

    pub(super) fn add_tested(&mut self, store: &'w Store) {
        self.add(store, false);
    }

    fn add(&mut self, store: &'w Store, reads_values: bool) {
        if !self.0.iter().any(|known| std::ptr::eq(known.0, store)) {
            self.0.push((store, reads_values));
        }
    }
}

/// The state of a kept query's reports. It stays empty if `report` is never called.
#[derive(Default)]
pub(super) struct Reporter {
    /// One for each watched store.
    bookmarks: Vec<Option<Bookmark>>,
    changed: Vec<Eid>,
}

impl Reporter {
    /// Finds the changed items among `last`. The caller must have borrowed the stores whose values
    /// matter.
    pub(super) fn look(
        &mut self,
        world: &World,
        WatchedStores(stores): &WatchedStores<'_>,
        last: &LastMatches,
    ) {
        let (Reporter { bookmarks, changed }, diff, mut is_known) = (self, last.diff(), true);
        changed.clear();
        bookmarks.resize(stores.len(), None);
        for (&(store, reads_values), bookmark) in stores.iter().zip(bookmarks) {
            is_known &= world.read_log(store, bookmark, Some(last.eids()), |eid, effect| {
                let differs = matches!(effect, Effect::Added | Effect::Removed(_));
                if differs || reads_values && !store.descriptor().is_tag() {
                    changed.push(eid);
                }
            });
        }
        if !is_known {
            last.eids().clone_into(changed);
        }
        // Each store gave an ascending part, which the stable sort merges quickly.
        changed.sort();
        changed.dedup();
        changed.retain(|eid| diff.entered().binary_search(eid).is_err());
        if changed.capacity() > 2 * last.eids().len() {
            fit(changed);
        }
    }

    pub(super) fn report<'a>(&'a self, last: &'a LastMatches) -> Report<'a> {
        Report { diff: last.diff(), changed: &self.changed }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.bookmarks.capacity() * size_of::<Option<Bookmark>>()
            + self.changed.capacity() * size_of::<Eid>()
    }
}
