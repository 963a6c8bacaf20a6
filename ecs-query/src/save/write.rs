//! Turning a world into records.

use ecs_core::raw::{Bits, Join, Panics, Ranks, Set};
use ecs_group::Group;

use super::format::Values;
use super::frame::{Writer, put, record};
use super::{Format, SaveError, set};
use crate::component::{Key, Role, Rule};
use crate::store::{Indexes, Reading, Store};
use crate::world::FileId;
use crate::{Registry, World};

/// Writes the part of a world that is at some indexes.
pub(super) struct Saver<'a> {
    world: &'a World,
    indexes: &'a Bits,
    ranks: Ranks,
    /// The types to write, by name. They are borrowed throughout, so the file shows one moment.
    types: Vec<(&'a Format, Reading<'a>)>,
}

/// How to save a type, or `None` to leave it out. `is_held` says whether a value exists.
fn format_of<'a>(
    registry: &'a Registry,
    key: Key,
    name: &'static str,
    is_held: impl FnOnce() -> bool,
) -> Result<Option<&'a Format>, SaveError> {
    match registry.entries.get(&key).map_or(&Rule::Unknown, |entry| &entry.saving) {
        Rule::Use(format) => Ok(Some(format)),
        Rule::Unknown if is_held() => Err(SaveError::Unregistered(name)),
        _ => Ok(None),
    }
}

/// A resource's format and bytes.
type Encoded<'a> = (&'a Format, Vec<u8>);

/// A world's resources, by name.
pub(super) fn encode_resources<'a>(
    world: &World,
    registry: &'a Registry,
    panics: &mut Panics,
) -> Result<Vec<Encoded<'a>>, SaveError> {
    let mut resources = Vec::new();
    for (&key, resource) in &world.resources {
        if let Some(format) = format_of(registry, key, resource.name(), || true)? {
            let mut emit = |_, bytes: &[u8]| {
                resources.push((format, bytes.to_vec()));
                Ok(())
            };
            format.write(Values::Resource(resource), &mut emit, panics)?;
        }
    }
    resources.sort_unstable_by_key(|(format, _)| &format.name);
    Ok(resources)
}

/// Fails if a resource is not registered.
#[cfg(feature = "archive")]
pub(super) fn check_resources(world: &World, registry: &Registry) -> Result<(), SaveError> {
    let mut resources = world.resources.iter();
    resources.try_for_each(|(&key, own)| format_of(registry, key, own.name(), || true).map(drop))
}

impl<'a> Saver<'a> {
    /// Fails, before anything is written, if a type is not registered or is being written.
    pub(super) fn new(
        world: &'a World,
        indexes: &'a Bits,
        registry: &'a Registry,
    ) -> Result<Self, SaveError> {
        let mut saver = Saver { world, indexes, ranks: Ranks::new(indexes), types: Vec::new() };
        for store in world.stores.iter().filter(|store| !store.is_mark()) {
            let (key, name) = (store.descriptor().key(), store.descriptor().name());
            // Placements are saved if the type that they follow is.
            let is_needed = store.descriptor().role() != Role::Placement;
            let is_held = || is_needed && !saver.holders(store).is_empty();
            if let Some(format) = format_of(registry, key, name, is_held)? {
                saver.types.push((format, Reading::new(store)?));
            }
        }
        saver.types.sort_unstable_by_key(|(format, ..)| &format.name);
        Ok(saver)
    }

    pub(super) fn types(&self) -> &[(&'a Format, Reading<'a>)] {
        &self.types
    }

    pub(super) fn holders(&self, store: &'a Store) -> Join<'a> {
        Join::of(self.world.space(), [Set::Bits(self.indexes), store.set()])
    }

    pub(super) fn entities(&self, next: u64, out: &mut Writer<'_>) -> Result<(), SaveError> {
        let mut eids = Group::new();
        self.world
            .column()
            .for_each_eid_run(self.indexes, |first, count| eids.insert_run(first, count));
        out.record(record::ENTITIES, next, &eids.to_bytes()).map(drop)
    }

    pub(super) fn unloaded(&self, out: &mut Writer<'_>) -> Result<(), SaveError> {
        let mut runs: Vec<(u32, u32, u32)> = Vec::new();
        let (mut rank, mut end) = (self.ranks.ascending(), 0);
        for (index, FileId(file)) in self.world.entities.filed() {
            let position = rank(index);
            match runs.last_mut() {
                Some((_, len, last)) if position == end && *last == file => *len += 1,
                _ => runs.push((position - end, 1, file)),
            }
            end = position + 1;
        }
        let mut bytes = Vec::new();
        runs.into_iter().for_each(|run| put(&mut bytes, run));
        if !bytes.is_empty() {
            out.record(record::UNLOADED, (), &bytes)?;
        }
        Ok(())
    }

    pub(super) fn components(
        &self,
        with_changes: bool,
        out: &mut Writer<'_>,
        panics: &mut Panics,
    ) -> Result<(), SaveError> {
        let encode = |store| set::encode(&self.holders(store), &self.ranks);
        for (format, reading) in &self.types {
            let set = encode(reading.store());
            let marks = self.world.stores.marks_of(reading.store()).filter(|_| with_changes);
            if set.is_empty() && marks.is_none() {
                continue;
            }
            out.record(record::TYPE, format.heading(), &set)?;
            let values = Values::Components(reading, self.world.space(), self.indexes);
            let mut emit = |count, bytes: &[u8]| out.record(record::VALUES, count, bytes).map(drop);
            format.write(values, &mut emit, panics)?;
            if let Some([added, changed]) = marks.map(|marks| marks.map(encode)) {
                out.record(record::CHANGES, added, &changed)?;
            }
        }
        Ok(())
    }

    pub(super) fn groups(
        &self,
        registry: &Registry,
        out: &mut Writer<'_>,
    ) -> Result<(), SaveError> {
        self.for_each_group(registry, |id, group| {
            out.record(record::GROUP, id, &group.to_bytes()).map(drop)
        })
    }

    /// Leaves out the memberships that follow a type which is not saved.
    pub(super) fn for_each_group(
        &self,
        registry: &Registry,
        mut visit: impl FnMut(u32, Group) -> Result<(), SaveError>,
    ) -> Result<(), SaveError> {
        let mut unsaved = self.world.placed(Indexes::All, |of| registry.lacks_name(of));
        unsaved.sort_unstable();
        self.world.groups.try_for_each_whole(&self.world.entities, |id, mut group| {
            let own = unsaved[unsaved.partition_point(|placed| placed.0 < id)..].iter();
            own.take_while(|placed| placed.0 == id)
                .for_each(|(_, eid)| _ = group.remove(eid.get()));
            if group.is_empty() { Ok(()) } else { visit(id, group) }
        })
    }
}
