//! The order in which followers hear of a change, which is called *announcing* it. No other file
//! runs hooks for a change. Only `store/` itself records a loss without this file: for assigned
//! groups, and for single types in a rollback.
//!
//! A loss is announced *before* it happens:
//!
//! 1. `on_remove` hooks run, children first, while they can still see the whole entity.
//! 2. The followers of each store record it.
//! 3. An entity that stays leaves the group that the value gave it.
//!
//! Values that a call adds, its *arrivals*, are announced *after* it has stored them all:
//!
//! 1. Each relation indexes its new links.
//! 2. `on_add` and `on_replace` hooks run.
//! 3. The entities join the groups that their values give.
//! 4. The sources of links to dead targets are despawned or unlinked.
//!
//! Only then does the call apply the commands that hooks have recorded, and resume any panic that
//! it has caught. Hooks get only `&World`, so no index changes while they run.

use ecs_core::raw::{Bits, Panics};

use super::World;
use super::hooks::Event;
use crate::store::{Indexes, Reverted};
use crate::types::{Cause, ComponentId, Origin, refuse_bundle};

/// # Ending a call
impl World {
    /// Ends a call that may have run hooks: applies their commands, and resumes a caught panic.
    pub(crate) fn finish(&mut self, mut panics: Panics) {
        self.apply_hook_commands(&mut panics);
        panics.resume();
    }

    /// Ends a call that has added or replaced values, and has run no hook yet. It announces those
    /// values first, if any follower needs that. It then panics if one was a struct that derives `Bundle`.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn finish_adding(&mut self, origin: Origin, panics: Panics) {
        if self.stores.has_unannounced() {
            self.announce_and_finish(origin, panics)
        } else {
            panics.resume()
        }
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn announce_and_finish(&mut self, origin: Origin, mut panics: Panics) {
        let stored_bundle = self.stores.take_stored_bundle();
        self.announce(origin, &mut panics);
        self.finish(panics);
        if let Some(name) = stored_bundle {
            refuse_bundle(name);
        }
    }

    /// Announces the values that the current call has added or replaced.
    pub(crate) fn announce(&mut self, origin: Origin, panics: &mut Panics) {
        self.announce_with(origin, &mut [], panics);
    }

    /// As [`announce`](Self::announce), and also announces the values that a rollback has replaced.
    /// `reverted` must be sorted by id.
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
                if let Ok(found) = reverted.binary_search_by_key(&id, |values| values.id) {
                    hooks.run(at, Event::Reverted(&mut reverted[found]), world, panics);
                }
            }
        });
        // A restore or a rollback brings back the groups as they were, even for entities that the
        // next update will move.
        if !matches!(origin, Origin::Restored | Origin::RolledBack) {
            self.group_arrivals(origin, panics);
        }
        self.stores.end_announcing(&replaced, reverted);
        replaced.into_iter().for_each(|old| _ = panics.run(|| drop(old)));
        if !orphans.is_empty() {
            self.settle_orphans(&orphans, panics);
        }
    }
}

/// A loss that the hooks have seen, but the other followers have not. Pass it to
/// [`World::confirm_loss`] before the values are removed, or to [`World::cancel_loss`].
#[must_use]
pub(crate) struct PendingLoss<'a> {
    /// The types that the entities lose, or `None` if the entities themselves go.
    types: Option<&'a [ComponentId]>,
    at: Indexes<'a>,
    cause: Cause,
}

/// # Losses
impl World {
    /// Announces that the entities `at` are about to lose all their components. It does not despawn
    /// or unlink the entities that link to them.
    pub(crate) fn announce_loss(&mut self, at: Indexes<'_>, cause: Cause, panics: &mut Panics) {
        if self.stores.is_followed() {
            let loss = self.begin_loss(None, at, cause, panics);
            self.confirm_loss(loss);
        }
    }

    /// Announces that the entities `at` are about to lose some types, but will still exist.
    #[inline]
    pub(super) fn announce_removal(
        &mut self,
        types: &[ComponentId],
        at: Indexes<'_>,
        panics: &mut Panics,
    ) {
        if self.stores.is_followed() {
            let loss = self.begin_loss(Some(types), at, Cause::Removed, panics);
            self.confirm_loss(loss);
        }
    }

    /// Announces that the world is about to be dropped. Only hooks can still notice.
    pub(crate) fn announce_drop(&mut self, panics: &mut Panics) {
        self.run_remove_hooks(None, Indexes::All, Cause::Dropped, panics);
    }

    /// The first half of an announcement: runs the `on_remove` hooks. It is separate for callers
    /// that have work to do before [`confirm_loss`](Self::confirm_loss).
    #[inline]
    pub(crate) fn begin_loss<'a>(
        &mut self,
        types: Option<&'a [ComponentId]>,
        at: Indexes<'a>,
        cause: Cause,
        panics: &mut Panics,
    ) -> PendingLoss<'a> {
        match types {
            None => self.run_remove_hooks(None, at, cause, panics),
            Some(types) => {
                types.iter().for_each(|&id| self.run_remove_hooks(Some(id), at, cause, panics))
            }
        }
        PendingLoss { types, at, cause }
    }

    /// As [`begin_loss`](Self::begin_loss), for a rollback. The entities in `leaving` go entirely,
    /// while others lose single types: `losers` adds the indexes that lose a given type to a set.
    /// Each hook sees both kinds together, in eid order, except that parents come after their
    /// children.
    pub(crate) fn begin_rollback_loss<'a>(
        &mut self,
        leaving: &'a Bits,
        losers: impl Fn(ComponentId, &mut Bits),
        panics: &mut Panics,
    ) -> PendingLoss<'a> {
        let cause = Cause::RolledBack;
        self.with_hooks(|hooks, world| {
            let (parents, mut going) =
                (world.parents_among(Indexes::Some(leaving)), world.scratch_sets.lend());
            for at in 0..hooks.len() {
                going.clear();
                losers(hooks.type_at(at), &mut going);
                going.unite(leaving);
                parents.iter().for_each(|&parent| _ = going.remove(parent));
                hooks.run(at, Event::Removed(Indexes::Some(&going), cause), world, panics);
            }
            for parent in parents {
                hooks.run_removed(None, Indexes::One(parent), cause, world, panics);
            }
        });
        // If no entity leaves, an empty list of types spares `confirm_loss` a visit to each store.
        let types = if leaving.is_empty() { Some(&[][..]) } else { None };
        PendingLoss { types, at: Indexes::Some(leaving), cause }
    }

    /// The second half of an announcement: tells the followers of each store, and takes entities
    /// that stay out of their assigned groups.
    #[inline]
    pub(crate) fn confirm_loss(&mut self, PendingLoss { types, at, cause }: PendingLoss<'_>) {
        let Some(types) = types else {
            return self.stores.record_loss(None, at, cause, self.entities.column());
        };
        for &id in types {
            self.stores.record_loss(Some(id), at, cause, self.entities.column());
            self.ungroup(id, at);
        }
    }

    /// Ends a call that has failed after [`begin_loss`](Self::begin_loss). It runs the `on_add`
    /// hooks with [`Origin::Present`], to undo the `on_remove` hooks.
    #[cold]
    pub(crate) fn cancel_loss(&mut self, loss: PendingLoss<'_>, mut panics: Panics) {
        let mut hooked = Vec::new();
        self.with_hooks(|hooks, world| {
            for at in 0..hooks.len() {
                hooks.run(at, Event::Added(loss.at, Origin::Present), world, &mut panics);
                hooked.push(hooks.type_at(at));
            }
        });
        hooked
            .into_iter()
            .for_each(|id| self.stores.record_all_hook_writes(id, self.entities.space()));
        self.finish(panics);
    }

    /// Runs the `on_remove` hooks of the type `only` at `indexes`. If `only` is `None`, it runs
    /// those of all types, children before their parents.
    fn run_remove_hooks(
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
            let mut others = world.scratch_sets.lend();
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
}
