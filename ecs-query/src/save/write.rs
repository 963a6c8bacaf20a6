//! Turning a world into records.

use std::collections::BTreeMap;

use ecs_core::raw::{Bits, Join, Panics, Ranks, Set};
use ecs_group::Group;

use super::frame::{Writer, fields, record};
use super::set;
use crate::error::SaveError;
use crate::registry::{Handling, Registry, SavedType, ValueSource, check_applied};
use crate::sets::cold_sort;
use crate::store::{Indexes, ReadGuard, Store};
use crate::types::{Key, Role};
use crate::world::{Commands, World};

/// Writes the part of a world that is at some indexes.
pub(crate) struct Saver<'a> {
    world: &'a World,
    indexes: &'a Bits,
    ranks: Ranks,
    /// The types to write, by name. They are borrowed throughout, so the file shows one moment.
    types: Vec<(&'a SavedType, ReadGuard<'a>)>,
}

/// How to save a type, or `None` to leave it out. `is_held` says whether a value exists.
fn format_of<'a>(
    registry: &'a Registry,
    key: Key,
    name: &'static str,
    is_held: impl FnOnce() -> bool,
) -> Result<Option<&'a SavedType>, SaveError> {
    match registry.entries.get(&key).map_or(&Handling::Unknown, |entry| &entry.saving) {
        Handling::Use(format) => Ok(Some(format)),
        Handling::Unknown if is_held() => Err(SaveError::Unregistered(name)),
        _ => Ok(None),
    }
}

/// Takes the kind of a record, its first fields and its other bytes.
type Sink<'a> = &'a mut dyn FnMut(u8, &[u8], &[u8]) -> Result<(), SaveError>;

/// Records that were encoded ahead of the rest of their file, by the names of their types.
#[derive(Default)]
pub(crate) struct Encoded {
    components: BTreeMap<String, Vec<(u8, Vec<u8>)>>,
    resources: BTreeMap<String, Vec<u8>>,
}

impl Encoded {
    /// Adds the components of the chosen types.
    #[cfg(feature = "archive")]
    pub(crate) fn add_components(
        &mut self,
        saver: &Saver<'_>,
        is_chosen: impl Fn(Key) -> bool,
        panics: &mut Panics,
    ) -> Result<(), SaveError> {
        for saved in
            saver.types.iter().filter(|(_, values)| is_chosen(values.store().descriptor().key()))
        {
            let records = self.components.entry(saved.0.name.clone()).or_default();
            let mut keep = |kind, head: &[u8], rest: &[u8]| {
                records.push((kind, [head, rest].concat()));
                Ok(())
            };
            saver.component(saved, true, &mut keep, panics)?;
        }
        Ok(())
    }

    /// Adds the resources of the chosen types.
    pub(crate) fn add_resources(
        &mut self,
        world: &World,
        registry: &Registry,
        is_chosen: impl Fn(Key) -> bool,
        panics: &mut Panics,
    ) -> Result<(), SaveError> {
        for (format, bytes) in encode_chosen_resources(world, registry, is_chosen, panics)? {
            self.resources.insert(format.name.clone(), [fields(format.heading()), bytes].concat());
        }
        Ok(())
    }

    pub(super) fn write_resources(&self, out: &mut Writer<'_>) -> Result<(), SaveError> {
        self.resources.values().try_for_each(|payload| out.record(record::RESOURCE, (), payload))
    }
}

/// The format and the bytes of each of a world's resources.
pub(super) fn encode_resources<'a>(
    world: &World,
    registry: &'a Registry,
    panics: &mut Panics,
) -> Result<Vec<(&'a SavedType, Vec<u8>)>, SaveError> {
    encode_chosen_resources(world, registry, |_| true, panics)
}

fn encode_chosen_resources<'a>(
    world: &World,
    registry: &'a Registry,
    is_chosen: impl Fn(Key) -> bool,
    panics: &mut Panics,
) -> Result<Vec<(&'a SavedType, Vec<u8>)>, SaveError> {
    let mut resources = Vec::new();
    for (&key, resource) in &world.resources {
        if key.is::<Commands>() && !registry.has_saving_rule(key) {
            check_applied(resource)?;
        } else if let Some(format) = format_of(registry, key, resource.name(), || true)?
            && is_chosen(key)
        {
            let mut emit = |_, bytes: &[u8]| {
                resources.push((format, bytes.to_vec()));
                Ok(())
            };
            format.write(ValueSource::Resource(resource), &mut emit, panics)?;
        }
    }
    Ok(resources)
}

impl<'a> Saver<'a> {
    /// Fails, before anything is written, if a type is not registered or is being written.
    pub(crate) fn new(
        world: &'a World,
        indexes: &'a Bits,
        registry: &'a Registry,
    ) -> Result<Self, SaveError> {
        let mut saver = Saver { world, indexes, ranks: Ranks::new(indexes), types: Vec::new() };
        for store in world.stores.iter().filter(|store| !store.is_change_tag()) {
            let (key, name) = (store.descriptor().key(), store.descriptor().name());
            // Assigned groups are saved if the type that they follow is.
            let is_needed = store.descriptor().role() != Role::AssignedGroup;
            let is_held = || is_needed && !saver.holders(store).is_empty();
            if let Some(format) = format_of(registry, key, name, is_held)? {
                saver.types.push((format, ReadGuard::new(store)?));
            }
        }
        saver.types.sort_unstable_by_key(|(format, ..)| &format.name);
        Ok(saver)
    }

    pub(super) fn types(&self) -> &[(&'a SavedType, ReadGuard<'a>)] {
        &self.types
    }

    pub(super) fn holders(&self, store: &'a Store) -> Join<'a> {
        Join::of(self.world.space(), [Set::Bits(self.indexes), store.set()])
    }

    pub(crate) fn entities(&self, next: u64, out: &mut Writer<'_>) -> Result<(), SaveError> {
        let mut eids = Group::new();
        self.world
            .column()
            .for_each_eid_run(self.indexes, |first, count| eids.insert_run(first, count));
        out.record(record::ENTITIES, next, &eids.to_bytes())
    }

    /// Writes every type, in the order of their names. The types in `encoded` are copied from
    /// there.
    pub(crate) fn components(
        &self,
        is_snapshot: bool,
        encoded: &Encoded,
        out: &mut Writer<'_>,
        panics: &mut Panics,
    ) -> Result<(), SaveError> {
        let mut write = |kind, head: &[u8], rest: &[u8]| out.parts(kind, head, rest);
        let mut ahead = encoded.components.iter().peekable();
        for saved in self.types.iter().map(Some).chain([None]) {
            let comes_first =
                |(name, _): &(&String, _)| saved.is_none_or(|saved| **name <= saved.0.name);
            while let Some((_, records)) = ahead.next_if(comes_first) {
                records.iter().try_for_each(|(kind, payload)| write(*kind, &[], payload))?;
            }
            if let Some(saved) =
                saved.filter(|saved| !encoded.components.contains_key(&saved.0.name))
            {
                self.component(saved, is_snapshot, &mut write, panics)?;
            }
        }
        Ok(())
    }

    /// Only a snapshot says which types are tracked, and which are followed by groups.
    fn component(
        &self,
        (format, reading): &(&'a SavedType, ReadGuard<'a>),
        is_snapshot: bool,
        sink: Sink<'_>,
        panics: &mut Panics,
    ) -> Result<(), SaveError> {
        let encode = |store| set::encode(&self.holders(store), &self.ranks);
        let (store, set) = (reading.store(), encode(reading.store()));
        let change_tags = self.world.stores.change_tags_of(store).filter(|_| is_snapshot);
        let is_followed = is_snapshot && self.world.assigns_to(store.descriptor().key());
        if set.is_empty() && change_tags.is_none() && !is_followed {
            return Ok(());
        }
        sink(record::TYPE, &fields(format.heading()), &set)?;
        let values = ValueSource::Components(reading, self.world.space(), self.indexes);
        let mut emit = |count, bytes: &[u8]| sink(record::VALUES, &fields(count), bytes);
        format.write(values, &mut emit, panics)?;
        if let Some([added, changed]) = change_tags.map(|change_tags| change_tags.map(encode)) {
            sink(record::CHANGES, &fields(added), &changed)?;
        }
        Ok(())
    }

    pub(super) fn groups(
        &self,
        registry: &Registry,
        out: &mut Writer<'_>,
    ) -> Result<(), SaveError> {
        self.for_each_group(registry, |id, group| out.record(record::GROUP, id, &group.to_bytes()))
    }

    /// Leaves out the memberships that follow a type which is not saved.
    pub(super) fn for_each_group(
        &self,
        registry: &Registry,
        mut visit: impl FnMut(u32, Group) -> Result<(), SaveError>,
    ) -> Result<(), SaveError> {
        let mut unsaved =
            self.world.assigned_memberships(Indexes::All, |of| registry.is_unsaved(of));
        cold_sort(&mut unsaved);
        self.world.groups.try_for_each_pruned(&self.world.entities, |id, mut group| {
            let from_group = unsaved[unsaved.partition_point(|placed| placed.0 < id)..].iter();
            from_group
                .take_while(|placed| placed.0 == id)
                .for_each(|(_, eid)| _ = group.remove(eid.get()));
            if group.is_empty() { Ok(()) } else { visit(id, group) }
        })
    }
}
