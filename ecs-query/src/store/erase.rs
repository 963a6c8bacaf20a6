//! Dropping the values of a store, or forgetting those that have moved to another.
//!
//! [`Stores::erase_type`] also clears the change tags, and a destructor that panics does not stop
//! it. Only a rollback erases from a store directly, since it restores the change tags separately.

use ecs_core::raw::{Bits, Panics};
use ecs_eid::raw::Column;

use super::change_tags::ChangeTags;
use super::{Store, Stores};
use crate::types::{Cause, ComponentId, Descriptor};

/// The indexes that an operation applies to.
#[derive(Clone, Copy)]
pub(crate) enum Indexes<'a> {
    One(u32),
    Some(&'a Bits),
    All,
}

impl Store {
    #[inline]
    pub(super) fn erase(&mut self, indexes: Indexes<'_>, panics: &mut Panics) {
        if self.descriptor.is_tag() {
            return self.erase_bits(indexes);
        }
        match indexes {
            Indexes::One(index) => self.pool.discard_one(index, panics),
            Indexes::Some(bits) => {
                bits.pages().for_each(|(page, mask)| self.pool.discard(page, &mask, panics));
            }
            Indexes::All => self.pool.clear(panics),
        }
    }

    #[inline]
    fn erase_bits(&mut self, indexes: Indexes<'_>) {
        match indexes {
            Indexes::One(index) => _ = self.tag.get_mut().remove(index),
            Indexes::Some(bits) => self.tag.get_mut().subtract(bits),
            Indexes::All => self.tag.get_mut().clear(),
        }
    }
}

impl Stores {
    /// Drops the values of one type at `at`, and clears its change tags there.
    #[inline]
    pub(crate) fn erase_type(&mut self, id: ComponentId, at: Indexes<'_>, panics: &mut Panics) {
        let store = self.at_mut(id);
        store.erase(at, panics);
        if let Some(change_tags) = store.change_tags {
            self.erase_change_tags(change_tags, at);
        }
    }

    #[inline(never)]
    pub(super) fn erase_change_tags(&mut self, change_tags: ChangeTags, indexes: Indexes<'_>) {
        change_tags.both().into_iter().for_each(|tag| self.at_mut(tag).erase_bits(indexes));
    }

    /// Clears the groups that `group_by` assigned at `at`.
    pub(crate) fn erase_assigned_groups(
        &mut self,
        id: ComponentId,
        at: Indexes<'_>,
        column: &Column,
    ) {
        self.record_loss(Some(id), at, Cause::Removed, column);
        self.erase_type(id, at, &mut Panics::default());
    }

    /// Drops the values of every type at `indexes`.
    pub(crate) fn erase(&mut self, indexes: Indexes<'_>, panics: &mut Panics) {
        self.settle();
        for at in 0..self.used.len() {
            self.erase_type(self.used[at], indexes, panics);
        }
    }

    /// Whether [`erase_dead`](Self::erase_dead) has anything to do.
    #[inline]
    pub(crate) fn has_destructors(&self) -> bool {
        !self.dropping.is_empty()
    }

    /// Drops the values that have a destructor, at indexes whose entities have just died. Other
    /// values stay until compaction closes those holes, so that a despawn costs nothing for their
    /// types.
    pub(crate) fn erase_dead(&mut self, indexes: Indexes<'_>, panics: &mut Panics) {
        for at in 0..self.dropping.len() {
            self.erase_type(self.dropping[at], indexes, panics);
        }
    }

    /// Calls `despawn` with the indexes that have `Despawning`, if there are any, and then clears
    /// the tag.
    #[inline]
    pub(crate) fn drain_despawning(&mut self, despawn: impl FnOnce(&mut Stores, &Bits)) {
        self.settle();
        let Some(id) = self.despawning else { return };
        let tag = self.at_mut(id).tag.get_mut();
        if !tag.is_empty() {
            let mut doomed = std::mem::take(tag);
            despawn(self, &doomed);
            doomed.clear();
            *self.at_mut(id).tag.get_mut() = doomed;
        }
    }

    /// Lets `receive` copy the values out of each store except the change tags. Then it empties
    /// every store without running destructors, even if `receive` panics.
    pub(super) fn move_out(&mut self, mut receive: impl FnMut(&Store)) {
        self.settle();
        let mut panics = Panics::default();
        for store in self.all.iter_mut().filter(|store| !store.is_empty()) {
            if !store.is_change_tag {
                panics.run(|| receive(store));
            }
            store.pool.forget();
            store.tag.get_mut().clear();
        }
        panics.resume();
    }

    /// As [`move_out`](Self::move_out), for the values at `indexes` in the stores that `is_wanted`
    /// accepts.
    pub(super) fn move_some_out(
        &mut self,
        indexes: &Bits,
        is_wanted: impl Fn(&Descriptor) -> bool,
        mut receive: impl FnMut(&Store),
    ) {
        self.settle();
        let mut panics = Panics::default();
        for at in 0..self.used.len() {
            let id = self.used[at];
            let store = self.at_mut(id);
            if !store.is_change_tag && is_wanted(&store.descriptor) {
                panics.run(|| receive(store));
                indexes.pages().for_each(|(page, mask)| store.pool.forget_in(page, &mask));
                if store.descriptor.is_tag() || store.change_tags.is_some() {
                    self.erase_type(id, Indexes::Some(indexes), &mut panics);
                }
            }
        }
        panics.resume();
    }
}

impl Drop for Stores {
    fn drop(&mut self) {
        if self.has_destructors() {
            let mut panics = Panics::default();
            self.erase_dead(Indexes::All, &mut panics);
            panics.resume_unless_unwinding();
        }
    }
}
