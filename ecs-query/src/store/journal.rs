//! What is recorded of changes.
//!
//! Every pool and tag keeps versions of its own, which [`Store::set`] gives. A tracked type also
//! has two tags, its *marks*, that say which values were added and changed. A type with followers
//! has its changes passed on to them from here.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use ecs_core::raw::{Bits, GrowingBits, Mask, Panics, Set, Space, word_of};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

use super::followers::{Followers, Replaced};
use super::{Indexes, Plain, Reverted, Store, Stores};
use crate::component::ComponentId;
use crate::eid_words::select;
use crate::relation::SourceIndex;
use crate::watch::Log;
use crate::{Cause, Component, Error};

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

/// Where writes to a type are recorded while the world is shared: any of its `Changed` tag, its log,
/// its shadow, and the set for the groups that follow it. The last two are *unseen*: nobody reads them
/// before the writer is done.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recorder<'a> {
    first: &'a Bits,
    /// The followers, if `first` is not all.
    more: Option<&'a Followers>,
    /// Whether `first` is unseen. All the others then are too.
    is_unseen: bool,
}

/// The sets in which followers record writes, each with whether it is unseen.
fn touched_by(followers: &Followers) -> impl Iterator<Item = (&Bits, bool)> {
    // A log that began after the writer did has no room yet, and misses what that does.
    let log = followers.log.get().map(|log| (log.touched_again(), false));
    let log = log.filter(|log| log.0.capacity() > 0);
    let shadow = followers.shadow.as_ref().map(|shadow| (shadow.touched_again(), true));
    log.into_iter().chain(shadow).chain(followers.regrouped.as_ref().map(|set| (set.get(), true)))
}

impl<'a> Recorder<'a> {
    #[inline(always)]
    pub(crate) fn record(self, index: u32) {
        // One call for all: arguments held for a second call would take a loop's registers.
        #[cold]
        #[inline(never)]
        fn record_all(first: &Bits, more: &Followers, index: u32) {
            first.insert_shared(index);
            touched_by(more).for_each(|(bits, _)| bits.insert_shared(index));
        }
        match self.more {
            None => self.first.insert_shared(index),
            Some(more) => record_all(self.first, more, index),
        }
    }

    /// Whether all of its sets are unseen.
    #[inline(always)]
    pub(crate) fn is_unseen(self) -> bool {
        self.is_unseen
    }

    /// Its sets, each with whether it is unseen.
    pub(crate) fn sets(self) -> impl Iterator<Item = (&'a Bits, bool)> {
        let more = self.more.into_iter().flat_map(touched_by);
        let others = more.filter(move |set| !std::ptr::eq(set.0, self.first));
        std::iter::once((self.first, self.is_unseen)).chain(others)
    }
}

impl Store {
    /// Whether it has marks or followers.
    #[inline(always)]
    pub(super) fn is_recorded(&self) -> bool {
        self.is_recorded.load(Relaxed)
    }

    /// Refuses a type that only the library may change.
    pub(crate) fn check_writable(&self) -> Result<(), Error> {
        self.links().map_or(Ok(()), |_| Err(Error::ReadOnly(self.descriptor.name())))
    }

    /// Calls `visit` with where its followers record values as added or written, unless it
    /// is a tag.
    #[inline(always)]
    fn touch(&mut self, mut visit: impl FnMut(&mut Bits)) {
        let is_tag = self.descriptor.is_tag();
        if let Some(followers) = self.followers_mut().filter(|_| !is_tag) {
            if let Some(log) = followers.log.get_mut() {
                visit(log.touched());
            }
            if let Some(shadow) = &mut followers.shadow {
                visit(shadow.touched());
            }
            if let Some(regrouped) = &mut followers.regrouped {
                visit(regrouped.get_mut());
            }
        }
    }
}

/// # Marks
impl Stores {
    /// Starts tracking a type. It does nothing for a tag.
    pub(crate) fn track(&mut self, id: ComponentId) {
        if let Some(marks) = self.at(id).descriptor.marks() {
            let [added, changed] = marks.map(|mark| self.register(&mark));
            self.count_as_used(id);
            self.at_mut(added).is_mark = true;
            self.at_mut(changed).is_mark = true;
            self.at_mut(id).marks = Some(Marks { added, changed });
            self.at_mut(id).review_recording();
        }
    }

    /// The types that are tracked.
    pub(crate) fn tracked(&self) -> impl Iterator<Item = ComponentId> {
        self.ids().filter(|&id| self.at(id).marks.is_some())
    }

    /// The ids of the marks of a type, if it is tracked.
    pub(crate) fn mark_ids(&self, id: ComponentId) -> impl Iterator<Item = ComponentId> + use<> {
        self.at(id).marks.into_iter().flat_map(Marks::both)
    }

    /// The `Added` and `Changed` tags of `store`, if it is tracked.
    pub(crate) fn marks_of(&self, store: &Store) -> Option<[&Store; 2]> {
        store.marks.map(|marks| marks.both().map(|mark| self.at(mark)))
    }

    /// Tracks a type, and sets its `Added` and `Changed` tags on these runs.
    #[cfg(feature = "serde")]
    pub(crate) fn load_marks(&mut self, id: ComponentId, runs: [Vec<Range<u32>>; 2]) {
        self.track(id);
        for (mark, runs) in self.at(id).marks.into_iter().flat_map(Marks::both).zip(runs) {
            runs.into_iter().for_each(|run| self.mark(mark).insert_range(run));
        }
    }

    fn mark(&mut self, mark: ComponentId) -> &mut Bits {
        self.listed(mark).tag.get_mut()
    }
}

/// # Writes
impl Stores {
    /// What a writer of `store`, who has borrowed it, must tell of its writes below `top`.
    #[inline]
    pub(crate) fn recorder<'a>(
        &'a self,
        store: &'a Store,
        top: u32,
    ) -> Result<Option<Recorder<'a>>, Error> {
        if store.is_recorded() { self.make_recorder(store, top) } else { Ok(None) }
    }

    fn make_recorder<'a>(
        &'a self,
        store: &'a Store,
        top: u32,
    ) -> Result<Option<Recorder<'a>>, Error> {
        store.check_writable()?;
        let followers = store.followers().filter(|_| !store.descriptor.is_tag());
        let changed = store.marks.map(|marks| self.shared_bits(self.at(marks.changed), top));
        let log = followers.and_then(|own| own.log.get()).map(|log| log.touched_shared(top));
        let shadow =
            followers.and_then(|own| own.shadow.as_ref()).map(|own| own.touched_shared(top));
        let regrouped =
            followers.and_then(|own| own.regrouped.as_ref()).map(|own| own.writable(top));
        let mut sets = [changed, log, shadow, regrouped].into_iter().flatten();
        let (first, is_unseen) = (sets.next(), changed.or(log).is_none());
        Ok(first.map(|first| Recorder { first, more: sets.next().and(followers), is_unseen }))
    }

    /// Records that `run` gained values of a type.
    #[inline]
    pub(super) fn record_added(&mut self, id: ComponentId, run: Range<u32>) {
        if self.at(id).is_recorded() {
            self.mark_added(id, run);
        }
    }

    #[inline(never)]
    fn mark_added(&mut self, id: ComponentId, run: Range<u32>) {
        for mark in self.at(id).marks.into_iter().flat_map(Marks::both) {
            self.mark(mark).insert_range(run.clone());
        }
        self.pass_on_added(id, run);
    }

    fn pass_on_added(&mut self, id: ComponentId, run: Range<u32>) {
        let store = &mut self.all[id.position()];
        store.touch(|touched| touched.insert_range(run.clone()));
        if let Some(followers) = store.followers_mut().filter(|own| own.wants_arrivals()) {
            followers.arrived.insert_range(run);
            (followers.has_arrivals, self.following.has_news) = (true, true);
        }
    }

    /// Tells the followers that every value is new, and sets no mark.
    pub(crate) fn record_all_added(&mut self, space: &Space) {
        self.settle();
        for at in 0..self.following.ids.len() {
            let id = self.following.ids[at];
            self.at(id).runs(space).into_iter().for_each(|run| self.pass_on_added(id, run));
        }
    }

    /// Records that the value at `index` was replaced, or handed out for writing.
    #[inline(never)]
    pub(super) fn record_changed(&mut self, id: ComponentId, index: u32) {
        if let Some(marks) = self.at(id).marks {
            self.mark(marks.changed).insert(index);
        }
        self.at_mut(id).touch(|touched| _ = touched.insert(index));
    }

    /// Tells all but the shadow and the marks that a rollback has replaced the values at `written`,
    /// and given the type back to `returned`.
    pub(super) fn record_returned(
        &mut self,
        id: ComponentId,
        written: &[(usize, Mask)],
        returned: &[(usize, Mask)],
    ) {
        let store = &mut self.all[id.position()];
        let is_tag = store.descriptor.is_tag();
        if let Some(Followers { log, regrouped, .. }) = store.followers_mut().filter(|_| !is_tag) {
            let regrouped = regrouped.as_mut().map(GrowingBits::get_mut);
            for touched in log.get_mut().map(Log::touched).into_iter().chain(regrouped) {
                select(written, touched);
                select(returned, touched);
            }
        }
        let followers = store.followers_mut().filter(|_| !returned.is_empty());
        if let Some(followers) = followers.filter(|own| own.wants_arrivals()) {
            select(returned, &mut followers.arrived);
            (followers.has_arrivals, self.following.has_news) = (true, true);
        }
    }

    /// Tells the followers that a new hook has had every value of a type, and sets no mark.
    pub(crate) fn record_all_lent(&mut self, id: ComponentId, space: &Space) {
        if self.at(id).check_writable().is_ok() {
            for run in self.at(id).runs(space) {
                self.at_mut(id).touch(|touched| touched.insert_range(run.clone()));
            }
        }
    }

    /// Records that `old` was replaced, and gives it back unless a hook wants it.
    #[inline]
    pub(super) fn record_replaced<T: Component>(
        &mut self,
        id: ComponentId,
        index: u32,
        old: T,
    ) -> Option<T> {
        if self.at(id).is_recorded() {
            self.record_changed(id, index);
            if self.at(id).followers().is_some_and(|followers| followers.is_hooked) {
                self.keep_for_hook((id, index, Box::new(old)));
                return None;
            }
        }
        Some(old)
    }

    #[inline(never)]
    fn keep_for_hook(&mut self, replaced: Replaced) {
        self.following.replaced.push(replaced);
        self.following.has_news = true;
    }

    pub(crate) fn take_replaced(&mut self) -> Vec<Replaced> {
        std::mem::take(&mut self.following.replaced)
    }

    /// Ends the announcing of arrivals, of `replaced` and of `reverted`. Their hooks may have
    /// written to the values after another hook had read the log, so that has them again.
    pub(crate) fn forget_news(&mut self, replaced: &[Replaced], reverted: &[Reverted]) {
        for Reverted { id, pages, .. } in reverted {
            let followers = self.at_mut(*id).followers_mut().filter(|own| own.is_hooked);
            let Some(Followers { log, shadow, .. }) = followers else { continue };
            log.get_mut().into_iter().for_each(|log| select(pages, log.touched()));
            shadow.iter_mut().for_each(|shadow| select(pages, shadow.lent()));
        }
        for &(id, index, _) in replaced {
            self.record_changed(id, index);
        }
        for id in &self.following.ids {
            let followers = self.all[id.position()].followers_mut();
            if let Some(followers) = followers.filter(|own| own.has_arrivals) {
                followers.forget_arrivals(!reverted.is_empty());
            }
        }
        self.following.has_news = false;
    }
}

/// # Losses
impl Stores {
    /// Tells the logs, the shadows and the indexes of sources that one type, or every type, is
    /// about to go from `at`.
    pub(crate) fn record_loss(
        &mut self,
        only: Option<ComponentId>,
        at: Indexes<'_>,
        cause: Cause,
        column: &Column,
    ) {
        self.settle();
        for id in only.as_ref().map_or(&self.following.ids[..], std::slice::from_ref) {
            let Some((set, links, followers)) = self.all[id.position()].split() else { continue };
            // A tag that is merely cleared is found by comparison, as one that a query clears is.
            let is_told = only.is_none() || !matches!(set, Set::Tag(_));
            if let Some(shadow) = followers.shadow.as_mut().filter(|_| is_told) {
                shadow.lose(at, column);
            }
            if let Some(log) = followers.log.get_mut().filter(|_| is_told) {
                match at {
                    Indexes::One(index) => log.lose(word_of(index), cause, set, column),
                    Indexes::Some(bits) => {
                        bits.words().for_each(|w| log.lose(w, cause, set, column))
                    }
                    Indexes::All => log.lose_all(cause, set, column),
                }
            }
            if let Some((sources, links)) = followers.sources.as_mut().zip(links) {
                unlist(sources, links, at, column);
            }
        }
    }

    /// Takes back a link that has arrived, and that nobody has heard of.
    pub(crate) fn withdraw(&mut self, id: ComponentId, index: u32) {
        self.erase_type(id, Indexes::One(index), &mut Panics::default());
        let store = self.at_mut(id);
        store.touch(|touched| _ = touched.remove(index));
        store.followers_mut().map(|followers| followers.arrived.remove(index));
    }
}

/// Takes the links of the live ones among `at` out of their index.
pub(super) fn unlist(
    sources: &mut SourceIndex,
    links: Plain<'_, Eid>,
    at: Indexes<'_>,
    column: &Column,
) {
    let mut remove = |index| {
        if let Some(target) = links.get(index).filter(|_| column.space().live().contains(index)) {
            sources.remove(column.eid_at(index), target, column);
        }
    };
    match at {
        Indexes::One(index) => remove(index),
        Indexes::Some(bits) => bits.iter().for_each(remove),
        Indexes::All => *sources = SourceIndex::default(),
    }
}
