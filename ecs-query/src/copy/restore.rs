//! Rollback: making one world a clone of another.

use atomic_refcell::AtomicRef;

use crate::panics::Panics;
use crate::query::Join;
use crate::registry::{Cloner, Rule};
use crate::store::Store;
use crate::{Error, Registry, World};

/// A store of the source, borrowed, with the means to clone it unless it is left out.
type Original<'a> = (&'a Store, Option<(Cloner, AtomicRef<'a, ()>)>);

/// # Rollback
impl World {
    /// A clone of the whole world: entities with their eids, groups, tracking and resources. The
    /// same calls then give the same results in both. O(world).
    ///
    /// # Errors
    /// [`Error::NotCloneable`], or [`Error::Borrowed`] if a type is being written.
    pub fn try_clone(&self, registry: &Registry) -> Result<World, Error> {
        let mut copy = World::new();
        copy.restore(self, registry)?;
        Ok(copy)
    }

    /// Makes this world a clone of `source`, and reuses its memory for values without `Drop`.
    /// O(both worlds).
    ///
    /// **This also rewinds the eid counter.** The eids that were handed out since `source` was
    /// cloned are handed out again, so forget any that are kept outside the world.
    ///
    /// # Errors
    /// As for [`try_clone`](Self::try_clone).
    ///
    /// # Panics
    /// If a component's `clone` or destructor does. The world is then left without entities.
    pub fn restore(&mut self, source: &World, registry: &Registry) -> Result<(), Error> {
        let mut resources = Vec::new();
        for (&id, resource) in &source.resources {
            if let Some(cloner) = registry.cloner(id, resource.name, || true)? {
                resources.push((id, (cloner.resource)(resource)?));
            }
        }
        self.restore_entities(source, registry)?;
        let stays = |id: &_| matches!(registry.entries.get(id), Some(e) if matches!(e.cloning, Rule::LeaveOut));
        let _old: Vec<_> = self.resources.extract_if(|id, _| !stays(id)).collect();
        self.resources.extend(resources);
        Ok(())
    }

    pub(super) fn restore_entities(
        &mut self,
        source: &World,
        registry: &Registry,
    ) -> Result<(), Error> {
        let mut originals = Vec::new();
        for store in source.stores.iter().filter(|store| !store.is_mark) {
            let is_held = || !Join::of(source.column.space(), [store.source()]).is_empty();
            originals.push(match registry.cloner(store.kind.id, store.kind.name, is_held)? {
                Some(cloner) => (store, Some((cloner, store.read()?))),
                None => (store, None),
            });
        }
        let mut panics = Panics::default();
        panics.run(|| self.clone_stores(source, &originals));
        if panics.has_any() {
            self.clear_entities(&mut panics);
        } else {
            self.column.copy_from(&source.column);
            self.groups.clone_from(&source.groups);
        }
        panics.resume();
        Ok(())
    }

    fn clone_stores(&mut self, source: &World, originals: &[Original<'_>]) {
        let ids: Vec<usize> = originals.iter().map(|(s, _)| self.stores.register(s.kind)).collect();
        let mut is_cloned = vec![false; self.stores.iter().count()];
        ids.iter().zip(originals).for_each(|(&id, (_, how))| is_cloned[id] = how.is_some());
        for (store, is_cloned) in self.stores.iter_mut().zip(is_cloned) {
            store.marks = None;
            store.tag.get_mut().clear();
            if !is_cloned {
                store.pool.clear();
            }
        }
        for (&id, (original, how)) in ids.iter().zip(originals) {
            let marks = original.marks.map(|theirs| self.stores.track(id).into_iter().zip(theirs));
            let Some((cloner, _)) = how else { continue };
            let store = self.stores.open(id);
            store.tag.get_mut().clone_from(original.tag.get());
            // SAFETY: both pools hold the cloner's type, and the original is borrowed for reading.
            unsafe { store.pool.clone_from(&original.pool, cloner.run) };
            for (ours, theirs) in marks.into_iter().flatten() {
                self.stores.open(ours).tag.get_mut().clone_from(source.stores.at(theirs).tag.get());
            }
        }
    }
}
