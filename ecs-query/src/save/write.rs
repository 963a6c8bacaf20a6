//! Turning a world into records.

use std::any::TypeId;

use atomic_refcell::AtomicRef;
use ecs_core::raw::{Bits, ones};
use ecs_group::Group;

use super::frame::{Writer, put, record};
use super::{Format, SaveError, set};
use crate::component::Unloaded;
use crate::copy::Ranks;
use crate::query::Join;
use crate::registry::Rule;
use crate::store::{Source, Store};
use crate::{Registry, World};

/// Writes the part of a world that is at some indexes.
pub(super) struct Saver<'a> {
    world: &'a World,
    indexes: &'a Bits,
    ranks: Ranks,
    /// The types to write, by name. They are borrowed throughout, so the file shows one moment.
    types: Vec<(&'a Format, &'a Store, AtomicRef<'a, ()>)>,
}

/// How to save a type, or `None` to leave it out. `is_held` says whether a value exists.
fn format_of<'a>(
    registry: &'a Registry,
    id: TypeId,
    name: &'static str,
    is_held: impl FnOnce() -> bool,
) -> Result<Option<&'a Format>, SaveError> {
    match registry.entries.get(&id).map_or(&Rule::Unknown, |entry| &entry.saving) {
        Rule::Use(format) => Ok(Some(format)),
        Rule::Unknown if is_held() => Err(SaveError::Unregistered(name)),
        _ => Ok(None),
    }
}

/// A resource's name, version and bytes.
type Encoded<'a> = (&'a str, u32, Vec<u8>);

/// A world's resources, by name.
pub(super) fn encode_resources<'a>(
    world: &World,
    registry: &'a Registry,
) -> Result<Vec<Encoded<'a>>, SaveError> {
    let mut resources = Vec::new();
    for (&id, resource) in &world.resources {
        if let Some(format) = format_of(registry, id, resource.name, || true)? {
            let bytes = (format.write_resource)(&format.name, resource)?;
            resources.push((&*format.name, format.version, bytes));
        }
    }
    resources.sort_unstable();
    Ok(resources)
}

impl<'a> Saver<'a> {
    /// Fails, before anything is written, if a type is not registered or is being written.
    pub(super) fn new(
        world: &'a World,
        indexes: &'a Bits,
        registry: &'a Registry,
    ) -> Result<Self, SaveError> {
        let mut saver = Saver { world, indexes, ranks: Ranks::new(indexes), types: Vec::new() };
        for store in world.stores.iter().filter(|store| !store.is_mark) {
            let is_held = || !saver.holders(store).is_empty();
            if let Some(format) = format_of(registry, store.kind.id, store.kind.name, is_held)? {
                saver.types.push((format, store, store.read()?));
            }
        }
        saver.types.sort_unstable_by_key(|(format, ..)| &format.name);
        Ok(saver)
    }

    fn holders(&self, store: &'a Store) -> Join<'a> {
        Join::of(self.world.column.space(), [Source::Tag(self.indexes), store.source()])
    }

    pub(super) fn entities(&self, next: u64, out: &mut Writer<'_>) -> Result<(), SaveError> {
        let (mut eids, column) = (Group::new(), &self.world.column);
        for (at, bits) in self.indexes.words() {
            let eid = |bit| column.eid_at(at as u32 * 64 + bit).get();
            if bits == u64::MAX && eid(63) - eid(0) == 63 {
                eids.insert_run(eid(0), 64);
            } else {
                eids.extend(ones(bits).map(eid));
            }
        }
        out.record(record::ENTITIES, next, &eids.to_bytes()).map(drop)
    }

    pub(super) fn unloaded(&self, out: &mut Writer<'_>) -> Result<(), SaveError> {
        let mut runs: Vec<(u32, u32, u32)> = Vec::new();
        let (mut rank, mut end) = (self.ranks.ascending(), 0);
        for index in self.world.column.space().parked().iter() {
            let (position, Unloaded(file)) = (rank(index), self.world.stores.unloaded(index));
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
    ) -> Result<(), SaveError> {
        for &(format, store, _) in &self.types {
            let holders = self.holders(store);
            let (set, marks) =
                (set::encode(&holders, &self.ranks), store.marks.filter(|_| with_changes));
            if set.is_empty() && marks.is_none() {
                continue;
            }
            out.record(record::TYPE, (&format.name, format.version), &set)?;
            (format.write_values)(&format.name, store, &holders, out)?;
            if let Some(marks) = marks {
                let marked = |id| set::encode(&self.holders(self.world.stores.at(id)), &self.ranks);
                let [added, changed] = marks.map(marked);
                out.record(record::CHANGES, added, &changed)?;
            }
        }
        Ok(())
    }

    pub(super) fn groups(&self, out: &mut Writer<'_>) -> Result<(), SaveError> {
        let World { groups, column, .. } = self.world;
        for (id, group) in groups.ids().into_iter().filter_map(|id| Some((id, groups.get(id)?))) {
            let mut kept = group.clone();
            kept.prune(&crate::world::Kept(column));
            if !kept.is_empty() {
                out.record(record::GROUP, id, &kept.to_bytes())?;
            }
        }
        Ok(())
    }
}
