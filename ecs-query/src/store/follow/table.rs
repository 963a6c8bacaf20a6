//! Starting, finding and ending the followers of a world's stores.

use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ecs_core::raw::{Bits, Set, Space};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

use super::grouped::Grouped;
use super::hooked::Hooked;
use super::log::Log;
use super::lookup::Lookup;
use super::sources::SourceIndex;
use super::{Followers, Trim};
use crate::sets::{EidRuns, cold_sort_by_key};
use crate::store::upkeep::Renumbering;
use crate::store::{InternalValues, Store, Stores};
use crate::types::{ComponentId, Descriptor, Link, Relation, Role};

/// A value that an insert has replaced, with its type and index.
pub(crate) type Replaced = (ComponentId, u32, Box<dyn Any + Send + Sync>);

/// What [`Stores`] keeps about the followers of all its stores.
#[derive(Debug, Default)]
pub(crate) struct FollowerRegistry {
    /// Whether any store has followers. A store that got its first through `&World` is not in `ids`
    /// until the next [`Stores::settle`].
    any: AtomicBool,
    /// The stores that have followers.
    pub(super) ids: Vec<ComponentId>,
    /// The stores of relations. They are sorted by name, so that their order does not depend on the
    /// world's history.
    relations: Vec<ComponentId>,
    /// Whether the current call has arrivals or replaced values to announce.
    pub(super) has_unannounced: bool,
    /// A struct that derives `Bundle`, and that the current call has stored as a component.
    stored_bundle: Option<ComponentId>,
    /// The values that the current call has replaced, kept for their hooks.
    pub(super) replaced: Vec<Replaced>,
}

impl Store {
    #[inline]
    pub(in crate::store) fn followers(&self) -> Option<&Followers> {
        self.followers.get().map(|followers| &**followers)
    }

    #[inline]
    pub(in crate::store) fn followers_mut(&mut self) -> Option<&mut Followers> {
        self.followers.get_mut().map(|followers| &mut **followers)
    }

    #[inline]
    pub(crate) fn is_followed(&self) -> bool {
        self.followers.get().is_some()
    }

    /// The sources of each target, if it is the store of a relation.
    #[inline]
    pub(crate) fn sources(&self) -> Option<&SourceIndex> {
        self.followers()?.sources.get()
    }

    /// The indexes that have gained the type during the current call, if there are any and a
    /// follower needs them.
    #[inline]
    pub(crate) fn arrived(&self) -> Option<&Bits> {
        let arrivals = &self.followers()?.arrivals;
        arrivals.has_any.then_some(&arrivals.indexes)
    }

    /// Borrows the store's index set, its links and its followers at the same time. Returns `None`
    /// if it has no followers.
    pub(in crate::store) fn split_followers(
        &mut self,
    ) -> Option<(Set<'_>, Option<InternalValues<'_, Eid>>, &mut Followers)> {
        let Store { pool, tag, descriptor, followers, .. } = self;
        let set = if descriptor.is_tag() { Set::Tag(tag) } else { Set::Pool(pool) };
        Some((set, InternalValues::of_links(pool, descriptor), followers.get_mut()?))
    }

    /// Call this whenever the store gains or loses change tags or followers.
    pub(in crate::store) fn update_is_recorded(&mut self) {
        *self.is_recorded.get_mut() = self.change_tags.is_some() || self.is_followed();
    }

    /// The heap bytes of the followers, except the shadow, which counts as checkpoint memory.
    pub(crate) fn follower_bytes(&self) -> usize {
        self.followers().map_or(0, Followers::heap_bytes) - self.shadow_bytes()
    }
}

impl Stores {
    /// Whether any store has followers, which must then hear of each loss before it happens.
    #[inline]
    pub(crate) fn is_followed(&mut self) -> bool {
        *self.following.any.get_mut()
    }

    /// Whether values have been added or replaced, and the world has yet to announce that.
    #[inline]
    pub(crate) fn has_unannounced(&self) -> bool {
        self.following.has_unannounced
    }

    /// Has the world refuse this type when it ends the current call.
    pub(in crate::store) fn note_stored_bundle(&mut self, id: ComponentId) {
        (self.following.stored_bundle, self.following.has_unannounced) = (Some(id), true);
    }

    /// The name of the type that was [noted](Self::note_stored_bundle), once.
    pub(crate) fn take_stored_bundle(&mut self) -> Option<&'static str> {
        self.following.stored_bundle.take().map(|id| self.at(id).descriptor.name())
    }

    /// The stores of relations.
    #[inline]
    pub(crate) fn relations(&self) -> &[ComponentId] {
        &self.following.relations
    }

    /// The followers of a store. An empty set of them is made if it has none.
    fn follow<'a>(&self, store: &'a Store) -> &'a Followers {
        store.followers.get_or_init(|| {
            store.is_recorded.store(true, Relaxed);
            self.following.any.store(true, Relaxed);
            self.has_unlisted.store(true, Relaxed);
            Box::default()
        })
    }

    pub(in crate::store) fn follow_mut(&mut self, id: ComponentId) -> &mut Followers {
        self.follow(self.at(id));
        self.settle();
        self.at_mut(id).followers_mut().expect("it is followed")
    }

    /// Rebuilds the list of the stores that have followers.
    pub(in crate::store) fn list_followed(&mut self) {
        self.following.ids = self.ids().filter(|&id| self.at(id).is_followed()).collect();
        *self.following.any.get_mut() = !self.following.ids.is_empty();
    }

    /// The log of a store, which is started if there is none. The first update that finds it
    /// without readers drops it.
    #[inline]
    pub(crate) fn log<'a>(&self, store: &'a Store, space: &Space) -> &'a Log {
        self.follow(store).log.get_or_init(|| Log::new(store.set(), space))
    }

    /// The lookup by value of a store. An empty one is made if there is none.
    #[inline]
    pub(crate) fn lookup<'a>(&self, store: &'a Store) -> &'a Lookup {
        self.follow(store).lookup.get_or_init(Lookup::default)
    }

    pub(crate) fn remove_lookup(&mut self, id: ComponentId) {
        if let Some(followers) = self.at_mut(id).followers_mut() {
            followers.lookup.take();
        }
    }

    pub(crate) fn set_hooked(&mut self, id: ComponentId, is_hooked: bool) {
        self.follow_mut(id).hooked = if is_hooked { Hooked.into() } else { OnceLock::new() };
    }

    pub(crate) fn set_grouped(&mut self, id: ComponentId, is_grouped: bool) {
        let grouped = &mut self.follow_mut(id).grouped;
        if is_grouped {
            grouped.get_or_init(Grouped::default);
        } else {
            grouped.take();
        }
    }

    /// The indexes whose group the next update must check, for a type that `group_by` reads.
    pub(crate) fn regrouped(&mut self, id: ComponentId) -> &mut Bits {
        let grouped =
            self.at_mut(id).followers_mut().and_then(|followers| followers.grouped.get_mut());
        grouped.expect("groups follow it").0.get_mut()
    }

    /// The id of `Link<R>`. It declares the relation if this is its first use.
    #[inline]
    pub(crate) fn relation<R: Relation>(&mut self) -> ComponentId {
        let id = self.id::<Link<R>>();
        if self.at(id).sources().is_none() {
            self.declare_relation(id, &Descriptor::of_link::<R>());
        }
        id
    }

    /// Turns an empty store into that of a relation. A query may have made the store earlier,
    /// without knowing that its type is a link.
    #[cold]
    pub(in crate::store) fn declare_relation(&mut self, id: ComponentId, descriptor: &Descriptor) {
        debug_assert!(matches!(descriptor.role(), Role::Link(_)) && self.at(id).is_empty());
        self.at_mut(id).descriptor = *descriptor;
        self.follow_mut(id).sources = SourceIndex::default().into();
        self.following.relations.push(id);
        cold_sort_by_key(&mut self.following.relations, |id| {
            self.all[id.position()].descriptor.name()
        });
    }

    #[inline]
    pub(crate) fn sources_mut(&mut self, id: ComponentId) -> &mut SourceIndex {
        let sources =
            self.at_mut(id).followers_mut().and_then(|followers| followers.sources.get_mut());
        sources.expect("it is a relation")
    }

    /// The indexes that have gained a type during the current call.
    pub(crate) fn arrivals(&self, id: ComponentId) -> impl Iterator<Item = u32> {
        self.at(id).arrived().into_iter().flat_map(Bits::iter)
    }

    /// Calls `visit` for each link that was stored during the current call. It gets the relation,
    /// the relation's source index, the index of the source, and the target.
    pub(crate) fn for_each_new_link(
        &mut self,
        mut visit: impl FnMut(ComponentId, &mut SourceIndex, u32, Eid),
    ) {
        for &id in &self.following.relations {
            if let Some((_, Some(links), followers)) = self.all[id.position()].split_followers()
                && followers.arrivals.has_any
                && let Some(sources) = followers.sources.get_mut()
            {
                let targets = followers
                    .arrivals
                    .indexes
                    .iter()
                    .filter_map(|index| Some((index, links.get(index)?)));
                targets.for_each(|(index, target)| visit(id, sources, index, target));
            }
        }
    }

    /// Has each relation keep the sources of `targets` by eid, since the targets are about to lose
    /// their indexes.
    pub(crate) fn evict_targets(&mut self, targets: &Bits, column: &Column) {
        for at in 0..self.relations().len() {
            self.sources_mut(self.relations()[at]).evict(targets, column);
        }
    }

    /// Undoes [`evict_targets`](Self::evict_targets), once `targets` have indexes again.
    pub(crate) fn restore_targets(&mut self, targets: &EidRuns, column: &Column) {
        for at in 0..self.relations().len() {
            self.sources_mut(self.relations()[at]).restore_indexes(targets, column);
        }
    }

    pub(in crate::store) fn renumber_followers(&mut self, how: Renumbering<'_>) {
        for id in &self.following.ids {
            if let Some(followers) = self.all[id.position()].followers_mut() {
                followers.renumber(how);
            }
        }
    }

    /// Frees the followers' idle memory, moving at most about `budget` bytes, and drops the
    /// followers that are no longer needed. A store that is left without any is written at full
    /// speed again.
    pub(in crate::store) fn trim_followers(&mut self, top: u32, budget: usize) {
        let mut trim = Trim { top, holders: 0, budget };
        self.following.ids.retain(|id| {
            let store = &mut self.all[id.position()];
            trim.holders = if store.descriptor.is_tag() { top } else { store.pool.len() } as usize;
            if store.followers_mut().is_some_and(|followers| !followers.trim(&mut trim)) {
                store.followers.take();
                store.update_is_recorded();
            }
            store.is_followed()
        });
        *self.following.any.get_mut() = !self.following.ids.is_empty();
    }

    pub(in crate::store) fn shrink_followers(&mut self, top: u32) {
        self.trim_followers(top, 0);
        self.all.iter_mut().filter_map(Store::followers_mut).for_each(Followers::shrink_to_fit);
    }

    /// Panics unless every followed store is listed, every follower agrees with its store, and no
    /// change is unannounced.
    pub(in crate::store) fn check_followers(&mut self, space: &Space) {
        assert!(!self.has_unannounced() && self.following.replaced.is_empty());
        assert_eq!(self.is_followed(), !self.following.ids.is_empty());
        for id in self.ids() {
            let store = self.at(id);
            assert_eq!(store.is_followed(), self.following.ids.contains(&id));
            assert_eq!(store.is_recorded(), store.is_followed() || store.change_tags.is_some());
            if let Some(followers) = store.followers() {
                followers.check(store.set(), space);
            }
        }
    }
}
