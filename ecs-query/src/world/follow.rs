//! The order in which followers hear of a change: hooks, watchers, relations and groups.
//!
//! A loss is announced *before* it happens, while hooks can still see the whole entity. Arrivals
//! are announced *after* the call has stored them all. Only then does the call apply the commands
//! that hooks have recorded, and pass on a panic. Hooks see the world shared, so no index changes
//! meanwhile.

use ecs_core::raw::{Bits, Panics};

use super::World;
use crate::component::ComponentId;
use crate::error::or_panic;
use crate::hooks::Event;
use crate::store::{Indexes, Reverted};
use crate::{Cause, Component, Origin};

/// # Ending a call
impl World {
    /// Ends a call that may have run hooks.
    pub(crate) fn finish(&mut self, mut panics: Panics) {
        self.apply_recorded(&mut panics);
        panics.resume();
    }

    /// Ends a call that has added or replaced values, and has run no hook.
    #[inline(always)]
    pub(crate) fn finish_adding(&mut self, origin: Origin, panics: Panics) {
        if self.stores.has_news() {
            self.announce_and_finish(origin, panics)
        } else {
            panics.resume()
        }
    }

    #[cold]
    #[inline(never)]
    fn announce_and_finish(&mut self, origin: Origin, mut panics: Panics) {
        self.announce(origin, &mut panics);
        self.finish(panics);
    }

    /// Tells of the values that have arrived or been replaced.
    pub(crate) fn announce(&mut self, origin: Origin, panics: &mut Panics) {
        self.announce_with(origin, &mut [], panics);
    }

    /// The same, and of those that a rollback has replaced.
    pub(crate) fn announce_with(
        &mut self,
        origin: Origin,
        reverted: &mut [Reverted],
        panics: &mut Panics,
    ) {
        let (orphans, mut replaced) = (self.index_arrivals(), self.stores.take_replaced());
        self.with_hooks(|hooks, world| {
            for at in 0..hooks.len() {
                let id = hooks.type_at(at);
                if let Some(arrived) = world.stores.at(id).arrived() {
                    hooks.run(at, Event::Added(Indexes::Some(arrived), origin), world, panics);
                }
                for (_, index, old) in replaced.iter_mut().filter(|replaced| replaced.0 == id) {
                    hooks.run(at, Event::Replaced(*index, &mut **old), world, panics);
                }
                if let Ok(found) = reverted.binary_search_by_key(&id, |own| own.id) {
                    hooks.run(at, Event::Reverted(&mut reverted[found]), world, panics);
                }
            }
        });
        // A restored world has the groups of its source, where some may be due to move.
        if !matches!(origin, Origin::Restored | Origin::RolledBack) {
            self.place_arrivals(origin, panics);
        }
        self.stores.forget_news(&replaced, reverted);
        replaced.into_iter().for_each(|old| _ = panics.run(|| drop(old)));
        if !orphans.is_empty() {
            self.settle_orphans(&orphans, panics);
        }
    }
}

/// # Losses
impl World {
    /// Runs the hooks for the values of one type at `indexes`. Without a type it runs all, and then
    /// children go before their parents.
    pub(crate) fn run_remove_hooks(
        &mut self,
        only: Option<ComponentId>,
        indexes: Indexes<'_>,
        cause: Cause,
        panics: &mut Panics,
    ) {
        self.with_hooks(|hooks, world| {
            let mut run =
                |indexes: Indexes<'_>| hooks.run_removed(only, indexes, cause, world, panics);
            let parents = if only.is_none() { world.parents_among(indexes) } else { Vec::new() };
            if parents.is_empty() {
                return run(indexes);
            }
            let mut others = world.spares.lend();
            others.unite(if let Indexes::Some(bits) = indexes {
                bits
            } else {
                world.space().live()
            });
            parents.iter().for_each(|&parent| _ = others.remove(parent));
            run(Indexes::Some(&others));
            parents.into_iter().for_each(|parent| run(Indexes::One(parent)));
        });
    }

    /// Tells that the entities `at` are about to lose all that they have. It does nothing to their
    /// sources.
    pub(crate) fn announce_loss(&mut self, at: Indexes<'_>, cause: Cause, panics: &mut Panics) {
        if self.stores.is_followed() {
            self.run_remove_hooks(None, at, cause, panics);
            self.stores.record_loss(None, at, cause, self.entities.column());
        }
    }

    /// Ends a call that has failed after its hooks were told that everybody goes.
    #[cold]
    pub(crate) fn take_back_loss(&mut self, mut panics: Panics) {
        let mut hooked = Vec::new();
        self.with_hooks(|hooks, world| {
            for at in 0..hooks.len() {
                hooks.run(at, Event::Added(Indexes::All, Origin::Present), world, &mut panics);
                hooked.push(hooks.type_at(at));
            }
        });
        hooked.into_iter().for_each(|id| self.stores.record_all_lent(id, self.entities.space()));
        self.finish(panics);
    }

    /// Drops one type at `at`, and ends the call.
    pub(crate) fn erase(&mut self, id: ComponentId, at: Indexes<'_>) {
        let mut panics = Panics::default();
        self.erase_followed(id, at, &mut panics);
        self.finish(panics);
    }

    pub(crate) fn erase_followed(&mut self, id: ComponentId, at: Indexes<'_>, panics: &mut Panics) {
        if self.stores.at(id).is_followed() {
            self.run_remove_hooks(Some(id), at, Cause::Removed, panics);
            self.record_removal(id, at);
        }
        self.stores.erase_type(id, at, panics);
    }

    /// Tells all but the hooks that the entities `at` are about to lose one type.
    pub(crate) fn record_removal(&mut self, id: ComponentId, at: Indexes<'_>) {
        self.stores.record_loss(Some(id), at, Cause::Removed, self.entities.column());
        self.unplace(id, at);
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    pub(super) fn take_followed<T: Component>(&mut self, index: u32) -> Option<T> {
        let id = self.stores.id::<T>();
        let store = self.stores.at(id);
        if !store.is_followed() || !store.set().contains(index) {
            return self.stores.take(index);
        }
        or_panic(store.check_writable());
        let mut panics = Panics::default();
        self.run_remove_hooks(Some(id), Indexes::One(index), Cause::Removed, &mut panics);
        self.record_removal(id, Indexes::One(index));
        let value = self.stores.take(index);
        self.apply_recorded(&mut panics);
        panics.resume_or(value)
    }

    #[cold]
    #[inline(never)]
    pub(super) fn despawn_one_followed(&mut self, index: u32) {
        let mut panics = Panics::default();
        if self.is_target(index) {
            let mut doomed = self.spares.take();
            doomed.insert(index);
            self.despawn_followed(doomed, &mut panics);
        } else {
            self.announce_loss(Indexes::One(index), Cause::Despawned, &mut panics);
            self.entities.despawn_noted(index, &mut self.stores, &mut panics);
        }
        self.finish(panics);
    }

    /// Despawns the live ones among `doomed`, which is a spare and has no unloaded index, and gives
    /// their sources their due.
    pub(crate) fn despawn_followed(&mut self, mut doomed: Bits, panics: &mut Panics) {
        if self.stores.is_followed() {
            let targets = self.add_dependants(&mut doomed);
            let (at, cause) = (Indexes::Some(&doomed), Cause::Despawned);
            self.run_remove_hooks(None, at, cause, panics);
            self.unlink_survivors(&targets, &doomed, panics);
            self.stores.record_loss(None, at, cause, self.entities.column());
        }
        self.entities.despawn_all(&doomed, &mut self.stores, panics);
        self.spares.put_back(doomed);
    }

    /// The part of an update that followers take part in.
    #[inline(never)]
    pub(super) fn update_followed(&mut self, panics: &mut Panics) {
        if let Some(tag) = self.stores.despawning_now() {
            // Hooks see the tag, and those on whom they set it wait for the next update.
            let (mut tagged, mut doomed) = (self.spares.take(), self.spares.take());
            tagged.unite(tag);
            doomed.unite(tag);
            self.despawn_followed(doomed, panics);
            self.stores.despawning().subtract(&tagged);
            self.spares.put_back(tagged);
            self.apply_recorded(panics);
        }
        self.regroup_all(panics);
        self.collect_checkpoints(true, panics);
    }
}
