//! Which types checkpoints cover, and which they leave alone.

use crate::error::Error;
use crate::registry::Registry;
use crate::types::{ComponentId, Descriptor, Despawning, Role};
use crate::world::World;

/// Whether rollbacks leave a type alone. Assigned groups and `Despawning` are part of an entity's
/// own state, so they are rolled back whatever the registry says.
pub(super) fn is_left_alone(of: &Descriptor, registry: &Registry) -> bool {
    of.role() != Role::AssignedGroup && !of.holds::<Despawning>() && registry.leaves_alone(of.key())
}

/// What checkpoints do with one store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Treatment {
    LeftAlone,
    /// The store has a shadow. If it `is_always_copied`, every value counts as written.
    Shadowed {
        is_always_copied: bool,
    },
    /// The store was empty at every checkpoint, and so has no shadow.
    New,
}

impl World {
    /// The treatment of each store, by ascending id. Fails unless the registry leaves alone the
    /// same types as at earlier checkpoints.
    pub(super) fn treatments(
        &mut self,
        registry: &Registry,
    ) -> Result<Vec<(ComponentId, Treatment)>, Error> {
        let rules = self.timeline.iter().flat_map(|timeline| &timeline.resource_rules);
        for (&key, &(name, was_left)) in rules {
            if registry.leaves_alone(key) != was_left {
                return Err(Error::RuleChanged(name));
            }
        }
        let ids = self.stores.settled_ids();
        let left = self.timeline.as_ref().map_or(&[][..], |timeline| &timeline.left_alone);
        let mut all = Vec::with_capacity(ids.len());
        for id in ids {
            let (store, of) = (self.stores.at(id), self.stores.at(id).descriptor());
            let is_left = is_left_alone(of, registry);
            let was_left = left.binary_search(&id).is_ok();
            if is_left && store.has_shadow() || was_left && !is_left {
                return Err(Error::RuleChanged(of.name()));
            }
            all.push(match (is_left, store.has_shadow()) {
                (true, _) => (id, Treatment::LeftAlone),
                (_, true) => {
                    (id, Treatment::Shadowed { is_always_copied: registry.always_copies(of.key()) })
                }
                _ => (id, Treatment::New),
            });
        }
        // The change tags of a type that is left alone are left alone too.
        for id in self.stores.tracked() {
            for tag in self.stores.change_tag_ids(id) {
                if all[id.position()].1 == Treatment::LeftAlone && !self.stores.at(tag).has_shadow()
                {
                    all[tag.position()].1 = Treatment::LeftAlone;
                }
            }
        }
        Ok(all)
    }
}
