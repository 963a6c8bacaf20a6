//! Passing each change of a store on to its change tags and its followers.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use ecs_core::raw::{Bits, Mask, Panics, Set, Space};
use ecs_eid::raw::Column;

use super::table::Replaced;
use super::{Follower, Followers, Loss, SharedSet, Writer};
use crate::error::Error;
use crate::sets::select;
use crate::store::change_tags::ChangeTags;
use crate::store::{Indexes, Reverted, Store, Stores};
use crate::types::{Cause, Component, ComponentId};

/// Records writes to a type through `&World`: in its `Changed` tag, and in the
/// shared write sets of its followers.
#[derive(Clone, Copy, Debug)]
pub struct Recorder<'a> {
    first: &'a Bits,
    /// The followers, unless `first` is the only set and is not [private](SharedSet::is_private).
    more: Option<&'a Followers>,
}

/// Visits the followers' sets that [`Stores::recorder`] has made writable, each with whether it is
/// private.
#[inline(always)]
fn for_each_ready_set<'a>(followers: &'a Followers, mut visit: impl FnMut(&'a Bits, bool)) {
    followers.for_each_shared_set(|SharedSet { bits, is_private }| {
        // A follower that was started after the recorder was made has no capacity yet, and misses that
        // recorder's writes.
        if bits.get().capacity() > 0 {
            visit(bits.get(), is_private && !followers.has_many_writers.load(Relaxed));
        }
    });
}

impl<'a> Recorder<'a> {
    #[inline(always)]
    pub(crate) fn record(self, index: u32) {
        if self.more.is_some() || !self.first.contains(index) {
            self.record_in_all(index);
        }
    }

    /// This is not inlined, since it would take registers and space in every query's loop.
    #[inline(never)]
    fn record_in_all(self, index: u32) {
        self.first.insert_shared(index);
        if let Some(more) = self.more {
            for_each_ready_set(more, |bits, _| bits.insert_shared(index));
        }
    }

    /// Whether all of its sets are [private](SharedSet::is_private).
    pub(crate) fn is_private(self) -> bool {
        let mut are_private = true;
        self.for_each_set(&mut |_, is_private| are_private &= is_private);
        are_private
    }

    /// Visits its sets, each with whether it is private.
    pub(crate) fn for_each_set(self, visit: &mut dyn FnMut(&'a Bits, bool)) {
        let mut has_first = false;
        if let Some(more) = self.more {
            for_each_ready_set(more, |bits, is_private| {
                has_first |= std::ptr::eq(bits, self.first);
                visit(bits, is_private);
            });
        }
        if !has_first {
            visit(self.first, false);
        }
    }
}

impl Store {
    /// Whether the store has change tags or followers.
    #[inline(always)]
    pub(crate) fn is_recorded(&self) -> bool {
        self.is_recorded.load(Relaxed)
    }

    /// Visits the sets in which the followers record the writes of `writer`. A tag has none.
    #[inline(always)]
    fn for_each_write_set(&mut self, writer: Writer, visit: impl FnMut(&mut Bits)) {
        let is_tag = self.descriptor.is_tag();
        if let Some(followers) = self.followers_mut().filter(|_| !is_tag) {
            followers.for_each_write_set(writer, visit);
        }
    }

    /// Lets `add` extend the arrivals if a follower needs them, and returns whether one does.
    #[inline(always)]
    fn add_arrivals(&mut self, add: impl FnOnce(&mut Bits)) -> bool {
        let Some(followers) = self.followers_mut().filter(|followers| followers.needs().arrivals)
        else {
            return false;
        };
        add(&mut followers.arrivals.indexes);
        followers.arrivals.has_any = true;
        true
    }

    #[inline]
    fn is_hooked(&self) -> bool {
        self.followers().is_some_and(|followers| followers.hooked.get().is_some())
    }
}

/// # Writes
impl Stores {
    /// The recorder for writes to `store` at indexes below `top`, or `None` if nothing records
    /// them. The caller must have borrowed the store for writing. It fails for links.
    #[inline]
    pub(crate) fn recorder<'a>(
        &'a self,
        store: &'a Store,
        top: u32,
    ) -> Result<Option<Recorder<'a>>, Error> {
        if !store.is_recorded() {
            return Ok(None);
        }
        store.check_writable().map(|()| self.make_recorder(store, top))
    }

    /// As [`recorder`](Self::recorder), for a store that is [writable](Store::check_writable).
    pub(crate) fn make_recorder<'a>(&'a self, store: &'a Store, top: u32) -> Option<Recorder<'a>> {
        let followers = store.followers().filter(|_| !store.descriptor.is_tag());
        let changed = store
            .change_tags
            .map(|change_tags| self.shared_bits(self.at(change_tags.changed), top));
        let mut recorder = changed.map(|first| Recorder { first, more: None });
        if let Some(all) = followers {
            all.for_each_shared_set(|SharedSet { bits, is_private }| {
                let first = bits.writable(top);
                match &mut recorder {
                    None => {
                        recorder = Some(Recorder { first, more: followers.filter(|_| is_private) })
                    }
                    Some(recorder) => recorder.more = followers,
                }
            });
        }
        recorder
    }

    /// Records that `run` gained values of a type.
    #[inline]
    pub(in crate::store) fn record_added(&mut self, id: ComponentId, run: Range<u32>) {
        if self.at(id).is_recorded() {
            self.record_added_slow(id, run);
        }
    }

    #[inline(never)]
    fn record_added_slow(&mut self, id: ComponentId, run: Range<u32>) {
        for tag in self.at(id).change_tags.into_iter().flat_map(ChangeTags::both) {
            self.change_tag_bits(tag).insert_range(run.clone());
        }
        self.tell_followers_added(id, run);
    }

    fn tell_followers_added(&mut self, id: ComponentId, run: Range<u32>) {
        let store = &mut self.all[id.position()];
        store.for_each_write_set(Writer::Game, |written| written.insert_range(run.clone()));
        self.following.has_unannounced |= store.add_arrivals(|arrived| arrived.insert_range(run));
    }

    /// Tells the followers that every value is new. It sets no change tag.
    pub(crate) fn record_all_added(&mut self, space: &Space) {
        self.settle();
        for at in 0..self.following.ids.len() {
            let id = self.following.ids[at];
            self.at(id).runs(space).into_iter().for_each(|run| self.tell_followers_added(id, run));
        }
    }

    /// Records that the value at `index` was replaced, or handed out for writing.
    #[inline(never)]
    pub(in crate::store) fn record_changed(&mut self, id: ComponentId, index: u32) {
        if let Some(change_tags) = self.at(id).change_tags {
            self.change_tag_bits(change_tags.changed).insert(index);
        }
        self.at_mut(id).for_each_write_set(Writer::Game, |touched| _ = touched.insert(index));
    }

    /// Records that a rollback has replaced the values at `written`, and given the type back to
    /// `returned`. The shadow and the change tags are not told, since the rollback restores them
    /// itself.
    pub(in crate::store) fn record_returned(
        &mut self,
        id: ComponentId,
        written: &[(usize, Mask)],
        returned: &[(usize, Mask)],
    ) {
        let store = &mut self.all[id.position()];
        store.for_each_write_set(Writer::Rollback, |set| {
            select(written, set);
            select(returned, set);
        });
        if !returned.is_empty() {
            self.following.has_unannounced |=
                store.add_arrivals(|arrived| select(returned, arrived));
        }
    }

    /// Tells the followers that a hook may have written every value of a type. It sets no change
    /// tag. No follower has just recorded these values, so they count as the game's writes.
    pub(crate) fn record_all_hook_writes(&mut self, id: ComponentId, space: &Space) {
        if self.at(id).check_writable().is_ok() {
            for run in self.at(id).runs(space) {
                self.at_mut(id)
                    .for_each_write_set(Writer::Game, |touched| touched.insert_range(run.clone()));
            }
        }
    }

    /// Records that `old` was replaced. Returns `old`, unless the type has hooks: it is then kept
    /// until they have run.
    #[inline]
    pub(in crate::store) fn record_replaced<T: Component>(
        &mut self,
        id: ComponentId,
        index: u32,
        old: T,
    ) -> Option<T> {
        if self.at(id).is_recorded() {
            self.record_changed(id, index);
            if self.at(id).is_hooked() {
                self.keep_for_hook((id, index, Box::new(old)));
                return None;
            }
        }
        Some(old)
    }

    #[inline(never)]
    fn keep_for_hook(&mut self, replaced: Replaced) {
        self.following.replaced.push(replaced);
        self.following.has_unannounced = true;
    }

    pub(crate) fn take_replaced(&mut self) -> Vec<Replaced> {
        std::mem::take(&mut self.following.replaced)
    }

    /// Call this after the hooks for the arrivals, for `replaced` and for `reverted` have run. It
    /// records those values again, since the hooks may have written them, and clears the arrivals.
    pub(crate) fn end_announcing(&mut self, replaced: &[Replaced], reverted: &[Reverted]) {
        for Reverted { id, pages, .. } in reverted {
            if self.at(*id).is_hooked() {
                self.at_mut(*id)
                    .for_each_write_set(Writer::HookInRollback, |set| select(pages, set));
            }
        }
        for &(id, index, _) in replaced {
            self.record_changed(id, index);
        }
        let writer = if reverted.is_empty() { Writer::Hook } else { Writer::HookInRollback };
        for id in &self.following.ids {
            let Some(followers) = self.all[id.position()].followers_mut() else { continue };
            if std::mem::take(&mut followers.arrivals.has_any) {
                if followers.hooked.get().is_some() {
                    each_follower!(followers, get_mut, |follower| follower
                        .write_set(writer)
                        .map(|set| set.unite(&followers.arrivals.indexes)));
                }
                followers.arrivals.indexes.clear();
            }
        }
        self.following.has_unannounced = false;
    }
}

/// # Losses
impl Stores {
    /// Tells the followers that the entities `at` are about to lose the type `only`, or every type
    /// if that is `None`.
    pub(crate) fn record_loss(
        &mut self,
        only: Option<ComponentId>,
        at: Indexes<'_>,
        cause: Cause,
        column: &Column,
    ) {
        self.settle();
        for id in only.as_ref().map_or(&self.following.ids[..], std::slice::from_ref) {
            let Some((set, links, followers)) = self.all[id.position()].split_followers() else {
                continue;
            };
            // Clearing a tag is not recorded here. Followers find it by comparison, as they do when
            // a query clears the tag.
            if only.is_none() || !matches!(set, Set::Tag(_)) {
                followers.lose(&Loss { at, cause, set, links, column });
            }
        }
    }

    /// Removes a link that was stored during the current call and has not been announced, as if it
    /// had never been stored.
    pub(crate) fn withdraw_link(&mut self, id: ComponentId, index: u32) {
        self.erase_type(id, Indexes::One(index), &mut Panics::default());
        let store = self.at_mut(id);
        store.for_each_write_set(Writer::Game, |touched| _ = touched.remove(index));
        store.followers_mut().map(|followers| followers.arrivals.indexes.remove(index));
    }
}
