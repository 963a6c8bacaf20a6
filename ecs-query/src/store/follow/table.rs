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
use crate::sets::EidRuns;
use crate::store::upkeep::Renumbering;
use crate::store::{Plain, Store, Stores};
use crate::types::{ComponentId, Descriptor, Link, Relation, Role};

/// A value that an insert has replaced, with its type and index.
pub(crate) type Replaced = (ComponentId, u32, Box<dyn Any + Send + Sync>);

/// The table's part.
#[derive(Debug, Default)]
pub(crate) struct Following {
    /// Whether any store has followers. Those that began through `&World` may not be listed yet.
    any: AtomicBool,
    pub(in crate::store) ids: Vec<ComponentId>,
    /// Those of relations, by name, so that their order does not depend on the world's history.
    relations: Vec<ComponentId>,
    /// Whether the call under way has anything to announce.
    pub(in crate::store) has_unannounced: bool,
    pub(in crate::store) replaced: Vec<Replaced>,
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

    /// Who has gained the type in the call under way, if anybody has.
    #[inline]
    pub(crate) fn arrived(&self) -> Option<&Bits> {
        let arrivals = &self.followers()?.arrivals;
        arrivals.has_any.then_some(&arrivals.indexes)
    }

    /// Its set and its links beside its followers, if it has any of those.
    pub(in crate::store) fn split(
        &mut self,
    ) -> Option<(Set<'_>, Option<Plain<'_, Eid>>, &mut Followers)> {
        let Store { pool, tag, descriptor, followers, .. } = self;
        let set = if descriptor.is_tag() { Set::Tag(tag) } else { Set::Pool(pool) };
        Some((set, Plain::of_links(pool, descriptor), followers.get_mut()?))
    }

    /// Follows a change of its marks or its followers.
    pub(in crate::store) fn review_recording(&mut self) {
        *self.is_recorded.get_mut() = self.change_tags.is_some() || self.is_followed();
    }

    /// The bytes of its followers but the shadow, which counts among those of checkpoints.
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

    /// Whether values have arrived or been replaced, and followers are yet to hear of it.
    #[inline]
    pub(crate) fn has_unannounced(&self) -> bool {
        self.following.has_unannounced
    }

    /// The stores of relations.
    #[inline]
    pub(crate) fn relations(&self) -> &[ComponentId] {
        &self.following.relations
    }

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

    /// Lists the stores that have followers.
    pub(in crate::store) fn list_followed(&mut self) {
        self.following.ids = self.ids().filter(|&id| self.at(id).is_followed()).collect();
        *self.following.any.get_mut() = !self.following.ids.is_empty();
    }

    /// The log of a store, which is begun if need be. It ends with the first update that finds no
    /// reader.
    #[inline]
    pub(crate) fn log<'a>(&self, store: &'a Store, space: &Space) -> &'a Log {
        self.follow(store).log.get_or_init(|| Log::new(store.set(), space))
    }

    /// The index of a store's values, which is made empty if need be.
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

    /// The values of a type that groups follow, which the next update must look at.
    pub(crate) fn regrouped(&mut self, id: ComponentId) -> &mut Bits {
        let grouped =
            self.at_mut(id).followers_mut().and_then(|followers| followers.grouped.get_mut());
        grouped.expect("groups follow it").0.get_mut()
    }

    /// The id of the links of `R`, whose store is made that of a relation if need be.
    #[inline]
    pub(crate) fn relation<R: Relation>(&mut self) -> ComponentId {
        let id = self.id::<Link<R>>();
        if self.at(id).sources().is_none() {
            self.declare_relation(id, &Descriptor::of_link::<R>());
        }
        id
    }

    /// A query may have made the store of a link, without knowing that it is one. It is empty then.
    #[cold]
    pub(in crate::store) fn declare_relation(&mut self, id: ComponentId, descriptor: &Descriptor) {
        debug_assert!(matches!(descriptor.role(), Role::Link(_)) && self.at(id).is_empty());
        self.at_mut(id).descriptor = *descriptor;
        self.follow_mut(id).sources = SourceIndex::default().into();
        self.following.relations.push(id);
        self.following.relations.sort_by_key(|id| self.all[id.position()].descriptor.name());
    }

    #[inline]
    pub(crate) fn sources_mut(&mut self, id: ComponentId) -> &mut SourceIndex {
        let sources = self.at_mut(id).followers_mut().and_then(|own| own.sources.get_mut());
        sources.expect("it is a relation")
    }

    /// Who has gained a type in the call under way.
    pub(crate) fn arrivals(&self, id: ComponentId) -> impl Iterator<Item = u32> {
        self.at(id).arrived().into_iter().flat_map(Bits::iter)
    }

    /// Calls `visit` with the relation, its index, the source and the target of each link that has
    /// arrived.
    pub(crate) fn for_each_new_link(
        &mut self,
        mut visit: impl FnMut(ComponentId, &mut SourceIndex, u32, Eid),
    ) {
        for &id in &self.following.relations {
            if let Some((_, Some(links), followers)) = self.all[id.position()].split()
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

    /// Has each relation keep the sources of `targets` by eid, since those are about to lose their indexes.
    pub(crate) fn evict_targets(&mut self, targets: &Bits, column: &Column) {
        for at in 0..self.relations().len() {
            self.sources_mut(self.relations()[at]).evict(targets, column);
        }
    }

    /// The reverse, once `targets` have indexes again.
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

    /// Frees what no reader needs, and moves about `budget` bytes at most for it. A store that is
    /// left without followers is written as fast as before.
    pub(in crate::store) fn trim_followers(&mut self, top: u32, budget: usize) {
        let mut trim = Trim { top, holders: 0, budget };
        self.following.ids.retain(|id| {
            let store = &mut self.all[id.position()];
            trim.holders = if store.descriptor.is_tag() { top } else { store.pool.len() } as usize;
            if store.followers_mut().is_some_and(|followers| !followers.trim(&mut trim)) {
                store.followers.take();
                store.review_recording();
            }
            store.is_followed()
        });
        *self.following.any.get_mut() = !self.following.ids.is_empty();
    }

    pub(in crate::store) fn shrink_followers(&mut self, top: u32) {
        self.trim_followers(top, 0);
        self.all.iter_mut().filter_map(Store::followers_mut).for_each(Followers::shrink_to_fit);
    }

    /// Panics unless the followers are listed, in step with their stores, and have heard
    /// everything.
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
