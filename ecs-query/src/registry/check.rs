//! Finding the types that a registry lacks, before a save or a checkpoint needs them.

use std::fmt;

use super::Registry;
use crate::sets::cold_sort;
use crate::types::{Key, Role};
use crate::world::{Commands, World};

/// What a registry is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Purpose {
    /// Snapshots, checksums and the archive. It needs the `serde` feature.
    #[cfg(feature = "serde")]
    Saves,
    /// [`World::checkpoint`] and [`World::rollback`].
    Checkpoints,
    /// Clones of worlds and entities, and prefabs.
    Clones,
}

/// The types that [`Registry::check`] found missing. Its message lists them, with the calls that
/// would register them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Unregistered(Vec<(&'static str, Purpose)>);

impl Unregistered {
    /// The name of each type with the purpose that it cannot serve, in ascending order. O(1).
    pub fn types(&self) -> &[(&'static str, Purpose)] {
        &self.0
    }
}

impl fmt::Display for Unregistered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the registry lacks types that the world has held:")?;
        self.0.iter().try_for_each(|(name, purpose)| {
            let calls = match purpose {
                #[cfg(feature = "serde")]
                Purpose::Saves => "`saved`, `saved_relation`, `tag` or `not_saved`, for saves",
                Purpose::Checkpoints => "`cloned`, `tag` or `not_rolled_back`, for checkpoints",
                Purpose::Clones => "`cloned`, `tag` or `not_cloned`, for clones",
            };
            write!(f, "\n  `{name}` needs {calls}")
        })
    }
}

impl Registry {
    /// Checks that every component, tag, relation and resource that `world` **has ever held** is
    /// registered for these purposes. A save or a checkpoint checks only the values that exist at that
    /// moment. So call this at the end of a test or a play session, to catch the rare ones too.
    /// A type also counts if it is tracked, or if a query has had a [`Flag`](crate::Flag) for it. O(types).
    ///
    /// ```
    /// use ecs_query::{Purpose, Registry, World};
    ///
    /// let mut world = World::new();
    /// let spark = world.spawn((1u32, 0.5f32));
    /// world.despawn(spark)?;
    ///
    /// let missing = Registry::new().cloned::<u32>().check(&world, &[Purpose::Checkpoints]);
    /// assert_eq!(missing.unwrap_err().types(), [("f32", Purpose::Checkpoints)]);
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    ///
    /// # Errors
    /// With all the types that are missing.
    pub fn check(&self, world: &World, purposes: &[Purpose]) -> Result<(), Unregistered> {
        let held = world.stores.iter().filter(|store| store.was_used() && !store.is_change_tag());
        let components = held
            .map(|store| store.descriptor())
            .filter(|of| of.role() != Role::AssignedGroup)
            .map(|of| (of.key(), of.name(), of.is_link()));
        let noted = world.resource_names.iter().flat_map(|names| names.iter());
        let present = world.resources.iter().map(|(&key, resource)| (key, resource.name()));
        let resources = noted
            .map(|(&key, &name)| (key, name))
            .chain(present)
            .filter(|(key, _)| !key.is::<Commands>())
            .map(|(key, name)| (key, name, false));
        let mut missing = Vec::new();
        for (key, name, is_link) in components.chain(resources) {
            let lacking = purposes.iter().filter(|&&purpose| !self.serves(key, is_link, purpose));
            missing.extend(lacking.map(|&purpose| (name, purpose)));
        }
        cold_sort(&mut missing);
        missing.dedup();
        if missing.is_empty() { Ok(()) } else { Err(Unregistered(missing)) }
    }

    fn serves(&self, key: Key, is_link: bool, purpose: Purpose) -> bool {
        let can_clone = is_link || self.cloning(key, "", || true).is_ok();
        match purpose {
            #[cfg(feature = "serde")]
            Purpose::Saves => self.has_saving_rule(key),
            Purpose::Checkpoints => can_clone || self.leaves_alone(key),
            Purpose::Clones => can_clone,
        }
    }
}
