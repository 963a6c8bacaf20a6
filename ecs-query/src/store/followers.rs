//! What follows the changes of a store: its log, its shadow, an index of its values, the sources of
//! its links, and the arrivals that hooks and groups have yet to hear of.
//!
//! A store that nothing follows has none of this, and while no store has, a world tests one flag.

use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ecs_core::raw::{Bits, GrowingBits, Set, Shift, Space, Step};
use ecs_eid::Eid;

use super::shadow::Shadow;
use super::{Plain, Store, Stores};
use crate::component::{ComponentId, Descriptor, Role};
use crate::lookup::Lookup;
use crate::relation::SourceIndex;
use crate::watch::Log;
use crate::{Link, Relation};

#[derive(Debug, Default)]
pub(super) struct Followers {
    pub(super) log: OnceLock<Log>,
    lookup: OnceLock<Lookup>,
    pub(super) sources: Option<SourceIndex>,
    pub(super) shadow: Option<Box<Shadow>>,
    pub(super) is_hooked: bool,
    /// If groups follow the type, the values that were added or handed out for writing since the last
    /// update, with some that have gone since.
    pub(super) regrouped: Option<GrowingBits>,
    /// Who has gained the type in the call under way, if anything [`wants`](Self::wants_arrivals)
    /// that.
    pub(super) arrived: Bits,
    pub(super) has_arrivals: bool,
}

/// A value that an insert has replaced, with its type and index.
pub(crate) type Replaced = (ComponentId, u32, Box<dyn Any + Send + Sync>);

/// The table's part.
#[derive(Debug, Default)]
pub(super) struct Following {
    /// Whether any store has followers. Those that began through `&World` may not be listed yet.
    any: AtomicBool,
    pub(super) ids: Vec<ComponentId>,
    /// Those of relations, by name, so that their order does not depend on the world's history.
    relations: Vec<ComponentId>,
    /// Whether the call under way has anything to announce.
    pub(super) has_news: bool,
    pub(super) replaced: Vec<Replaced>,
}

impl Followers {
    pub(super) fn wants_arrivals(&self) -> bool {
        self.is_hooked || self.regrouped.is_some() || self.sources.is_some()
    }

    pub(super) fn forget_arrivals(&mut self, is_rollback: bool) {
        if let Some(log) = self.log.get_mut().filter(|_| self.is_hooked) {
            log.touched().unite(&self.arrived);
        }
        if let Some(shadow) = self.shadow.as_mut().filter(|_| self.is_hooked && is_rollback) {
            shadow.lent().unite(&self.arrived);
        }
        self.arrived.clear();
        self.has_arrivals = false;
    }

    /// The sets of indexes that belong to no log or shadow.
    fn own_sets(&mut self) -> impl Iterator<Item = &mut Bits> {
        self.regrouped.iter_mut().map(GrowingBits::get_mut).chain([&mut self.arrived])
    }

    fn heap_bytes(&self) -> usize {
        size_of::<Followers>()
            + self.log.get().map_or(0, Log::heap_bytes)
            + self.lookup.get().map_or(0, Lookup::heap_bytes)
            + self.sources.as_ref().map_or(0, SourceIndex::heap_bytes)
            + self.regrouped.as_ref().map_or(0, GrowingBits::heap_bytes)
            + self.arrived.heap_bytes()
    }
}

impl Store {
    #[inline]
    pub(super) fn followers(&self) -> Option<&Followers> {
        self.followers.get().map(|followers| &**followers)
    }

    #[inline]
    pub(super) fn followers_mut(&mut self) -> Option<&mut Followers> {
        self.followers.get_mut().map(|followers| &mut **followers)
    }

    #[inline]
    pub(crate) fn is_followed(&self) -> bool {
        self.followers.get().is_some()
    }

    /// The sources of each target, if it is the store of a relation.
    #[inline]
    pub(crate) fn sources(&self) -> Option<&SourceIndex> {
        self.followers()?.sources.as_ref()
    }

    /// Who has gained the type in the call under way, if anybody has.
    #[inline]
    pub(crate) fn arrived(&self) -> Option<&Bits> {
        self.followers().filter(|own| own.has_arrivals).map(|own| &own.arrived)
    }

    /// Its set and its links beside its followers, if it has any of those.
    pub(super) fn split(&mut self) -> Option<(Set<'_>, Option<Plain<'_, Eid>>, &mut Followers)> {
        let Store { pool, tag, descriptor, followers, .. } = self;
        let set = if descriptor.is_tag() { Set::Tag(tag) } else { Set::Pool(pool) };
        Some((set, Plain::of_links(pool, descriptor), followers.get_mut()?))
    }

    /// Follows a change of its marks or its followers.
    pub(super) fn review_recording(&mut self) {
        *self.is_recorded.get_mut() = self.marks.is_some() || self.is_followed();
    }

    pub(crate) fn follower_bytes(&self) -> usize {
        self.followers().map_or(0, Followers::heap_bytes)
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
    pub(crate) fn has_news(&self) -> bool {
        self.following.has_news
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

    pub(super) fn follow_mut(&mut self, id: ComponentId) -> &mut Followers {
        self.follow(self.at(id));
        self.settle();
        self.at_mut(id).followers_mut().expect("it is followed")
    }

    /// Lists the stores that have followers.
    pub(super) fn list_followed(&mut self) {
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
        self.follow_mut(id).is_hooked = is_hooked;
    }

    pub(crate) fn set_grouped(&mut self, id: ComponentId, is_grouped: bool) {
        let regrouped = &mut self.follow_mut(id).regrouped;
        *regrouped = is_grouped.then(|| regrouped.take().unwrap_or_default());
    }

    /// The values of a type that groups follow, which the next update must look at.
    pub(crate) fn regrouped(&mut self, id: ComponentId) -> &mut Bits {
        let regrouped = self.at_mut(id).followers_mut().and_then(|own| own.regrouped.as_mut());
        regrouped.expect("groups follow it").get_mut()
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
    pub(super) fn declare_relation(&mut self, id: ComponentId, descriptor: &Descriptor) {
        debug_assert!(matches!(descriptor.role(), Role::Link(_)) && self.at(id).is_empty());
        self.at_mut(id).descriptor = *descriptor;
        self.follow_mut(id).sources = Some(SourceIndex::default());
        self.following.relations.push(id);
        self.following.relations.sort_by_key(|id| self.all[id.position()].descriptor.name());
    }

    #[inline]
    pub(crate) fn sources_mut(&mut self, id: ComponentId) -> &mut SourceIndex {
        let sources = self.at_mut(id).followers_mut().and_then(|own| own.sources.as_mut());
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
                && let Followers { arrived, sources: Some(sources), has_arrivals: true, .. } =
                    followers
            {
                let targets = arrived.iter().filter_map(|index| Some((index, links.get(index)?)));
                targets.for_each(|(index, target)| visit(id, sources, index, target));
            }
        }
    }

    pub(super) fn rearrange_followers(&mut self, step: &Step) {
        for id in &self.following.ids {
            let Some(followers) = self.all[id.position()].followers_mut() else { continue };
            followers.own_sets().for_each(|set| set.rearrange(step));
            followers.log.get_mut().into_iter().for_each(|log| log.rearrange(step));
            followers.sources.iter_mut().for_each(|sources| sources.rearrange(step));
            followers.shadow.iter_mut().for_each(|shadow| shadow.rearrange(step));
        }
    }

    pub(super) fn shift_followers(&mut self, shift: &Shift) {
        for id in &self.following.ids {
            let Some(followers) = self.all[id.position()].followers_mut() else { continue };
            followers.own_sets().for_each(|set| set.shift(shift));
            followers.log.get_mut().into_iter().for_each(|log| log.shift(shift));
            followers.sources.iter_mut().for_each(|sources| sources.shift(shift));
            followers.shadow.iter_mut().for_each(|shadow| shadow.shift(shift));
        }
    }

    /// Frees what no reader needs, and moves about `budget` bytes at most for it. A store that is
    /// left without followers is written as fast as before.
    pub(super) fn trim_followers(&mut self, top: u32, mut budget: usize) {
        self.following.ids.retain(|id| {
            let store = &mut self.all[id.position()];
            let holders = if store.descriptor.is_tag() { top } else { store.pool.len() } as usize;
            let Some(followers) = store.followers_mut() else { return false };
            followers.lookup.get_mut().into_iter().for_each(|lookup| lookup.trim(holders));
            if followers.log.get_mut().is_some_and(|log| !log.trim(top)) {
                followers.log.take();
            }
            if let Some(sources) = &mut followers.sources {
                budget = budget.saturating_sub(sources.trim(top, budget));
            }
            if let Some(shadow) = &mut followers.shadow {
                budget = budget.saturating_sub(shadow.trim(top, budget));
            }
            followers.own_sets().filter(|set| set.is_oversized(top)).for_each(Bits::shrink_to_fit);
            if !followers.wants_arrivals()
                && followers.log.get().is_none()
                && followers.shadow.is_none()
            {
                store.followers.take();
                store.review_recording();
            }
            store.is_followed()
        });
        *self.following.any.get_mut() = !self.following.ids.is_empty();
    }

    pub(super) fn shrink_followers(&mut self, top: u32) {
        self.trim_followers(top, 0);
        for followers in self.all.iter_mut().filter_map(Store::followers_mut) {
            followers.own_sets().for_each(Bits::shrink_to_fit);
            followers.log.get_mut().into_iter().for_each(Log::shrink_to_fit);
            followers.sources.iter_mut().for_each(SourceIndex::shrink_to_fit);
            followers.shadow.iter_mut().for_each(|shadow| shadow.shrink_to_fit());
        }
    }

    /// Panics unless the followers are listed, in step with their stores, and have heard
    /// everything.
    pub(super) fn check_followers(&mut self, space: &Space) {
        assert!(!self.has_news() && self.following.replaced.is_empty());
        assert_eq!(self.is_followed(), !self.following.ids.is_empty());
        for id in self.ids() {
            let store = self.at(id);
            assert_eq!(store.is_followed(), self.following.ids.contains(&id));
            assert_eq!(store.is_recorded(), store.is_followed() || store.marks.is_some());
            let Some(followers) = store.followers() else { continue };
            assert!(!followers.has_arrivals && followers.arrived.is_empty());
            followers.log.get().into_iter().for_each(|log| log.check(store.set(), space));
            followers.shadow.iter().for_each(|shadow| shadow.check(store.set(), space));
        }
    }
}
