//! Turning records into a new world. Nothing in them is trusted.
#![allow(unsafe_code)]

use std::io::Read;

use ecs_core::Index;
use ecs_core::raw::spans;
use ecs_eid::Eid;
use ecs_group::{Decoder as Eids, Group};

use super::format::Decoder;
use super::frame::{Contents, Reader, record, take};
use super::{SaveError, set};
use crate::component::{Kind, Unloaded};
use crate::registry::Rule;
use crate::{Registry, World};

const BAD_EIDS: SaveError = SaveError::Damaged("a list of eids is malformed");
const BAD_ORDER: SaveError = SaveError::Damaged("a record is repeated, missing or out of order");

/// The world in a file, and the file's checksum. Each index is the entity's position in the file.
pub(super) fn read(
    input: &mut dyn Read,
    contents: Contents,
    registry: &Registry,
) -> Result<(World, u32), SaveError> {
    let mut loader = Loader { input: Reader::new(input, contents)?, registry, world: World::new() };
    let is_whole = contents == Contents::Snapshot;
    loader.entities(is_whole)?;
    if is_whole && loader.input.kind == record::UNLOADED {
        loader.unloaded()?;
    }
    let (mut last_type, mut last_group, mut last_resource) = (None, None, None);
    while loader.input.kind == record::TYPE {
        loader.component(&mut last_type, is_whole)?;
    }
    while is_whole && loader.input.kind == record::GROUP {
        loader.group(&mut last_group)?;
    }
    while is_whole && loader.input.kind == record::RESOURCE {
        loader.resource(&mut last_resource)?;
    }
    if loader.input.kind != record::END || !loader.input.payload.is_empty() {
        return Err(BAD_ORDER);
    }
    Ok((loader.world, loader.input.checksum()))
}

/// Makes `key` the last one, if it is above it.
fn ascend<K: Ord>(last: &mut Option<K>, key: K) -> Result<(), SaveError> {
    let before = last.replace(key);
    if before < *last { Ok(()) } else { Err(BAD_ORDER) }
}

/// The type that a name means and the way to read this version of it, or `None` to skip it.
fn resolve<'r>(
    registry: &'r Registry,
    name: &str,
    version: u32,
) -> Result<Option<(Kind, &'r dyn Decoder)>, SaveError> {
    let entry = registry.names.types.get(name).and_then(|id| registry.entries.get(id));
    let Some((kind, Rule::Use(format))) = entry.map(|entry| (entry.kind, &entry.saving)) else {
        let skips = registry.names.skips_unknown || registry.names.skipped.contains(name);
        return if skips { Ok(None) } else { Err(SaveError::UnknownType(name.to_owned())) };
    };
    match format.decoders.get(&version) {
        Some(decoder) => Ok(Some((kind, &**decoder))),
        None => Err(SaveError::NoMigration {
            name: name.to_owned(),
            found: version,
            current: format.version,
        }),
    }
}

/// Each method reads the record at hand, and those that belong to it.
struct Loader<'a> {
    input: Reader<'a>,
    registry: &'a Registry,
    world: World,
}

impl Loader<'_> {
    fn entities(&mut self, is_whole: bool) -> Result<(), SaveError> {
        if self.input.kind != record::ENTITIES {
            return Err(BAD_ORDER);
        }
        let mut bytes = &self.input.payload[..];
        let next = Eid::new(take(&mut bytes)?).filter(|next| is_whole || next.get() == u64::MAX);
        let next = next.ok_or(SaveError::Damaged("its eid counter is impossible"))?;
        if bytes.iter().filter(|&&byte| byte < 0x80).count() > Index::LIMIT as usize {
            return Err(SaveError::Damaged("it has more entities than a world can hold"));
        }
        let (column, mut first, mut count) = (&mut self.world.column, Eid::MIN, 0);
        for eid in Eids::new(bytes) {
            let Some(eid) = eid.ok().and_then(Eid::new).filter(|&eid| eid < next) else {
                return Err(BAD_EIDS);
            };
            if eid.get() != first.get() + u64::from(count) {
                column.push_run(std::mem::replace(&mut first, eid), std::mem::take(&mut count));
            }
            count += 1;
        }
        column.push_run(first, count);
        column.skip_to(next);
        self.input.advance()
    }

    fn unloaded(&mut self) -> Result<(), SaveError> {
        let (mut bytes, mut end) = (&self.input.payload[..], 0);
        while !bytes.is_empty() {
            let (gap, len, file) = take(&mut bytes)?;
            let run = set::checked_run(self.world.column.space(), end, gap, len)?;
            end = run.end;
            spans(run.clone())
                .for_each(|(at, bits)| self.world.column.space_mut().park_word(at, bits));
            run.for_each(|index| _ = self.world.stores.insert(index, Unloaded(file)));
        }
        self.input.advance()
    }

    fn component(&mut self, last: &mut Option<String>, is_whole: bool) -> Result<(), SaveError> {
        let mut bytes = &self.input.payload[..];
        let (name, version): (String, u32) = take(&mut bytes)?;
        ascend(last, name.clone())?;
        let known = resolve(self.registry, &name, version)?;
        let mut runs = set::decode(bytes, self.world.column.space())?;
        let mut left: usize = runs.iter().map(ExactSizeIterator::len).sum();
        self.input.advance()?;

        while left > 0 {
            let mut bytes = &self.input.payload[..];
            let count = if self.input.kind == record::VALUES {
                take::<u32>(&mut bytes)? as usize
            } else {
                0
            };
            if count == 0 || count > left {
                return Err(SaveError::Damaged("a type has the wrong number of values"));
            }
            left -= count;
            if let Some((_, decoder)) = known {
                // SAFETY: the runs are checked and ascend. No type comes twice, since names ascend
                // and each type has one.
                unsafe { decoder.values(bytes, count, &mut runs, &mut self.world.stores) }
                    .map_err(|reason| SaveError::value(&name, reason))?;
            }
            self.input.advance()?;
        }
        if is_whole && self.input.kind == record::CHANGES {
            self.changes(known.map(|(kind, _)| kind).filter(|kind| !kind.is_tag))?;
        }
        Ok(())
    }

    fn changes(&mut self, kind: Option<Kind>) -> Result<(), SaveError> {
        let World { column, stores, .. } = &mut self.world;
        let mut changed = &self.input.payload[..];
        let added: &[u8] = take(&mut changed)?;
        let sets = [set::decode(added, column.space())?, set::decode(changed, column.space())?];
        if let Some(kind) = kind {
            let id = stores.register(kind);
            for (mark, runs) in stores.track(id).into_iter().zip(sets) {
                runs.into_iter().for_each(|run| stores.open(mark).tag.get_mut().insert_range(run));
            }
        }
        self.input.advance()
    }

    fn group(&mut self, last: &mut Option<u32>) -> Result<(), SaveError> {
        let mut bytes = &self.input.payload[..];
        let id = take(&mut bytes)?;
        ascend(last, id)?;
        let group = Group::from_bytes(bytes).map_err(|_| BAD_EIDS)?;
        let mut kept = 0;
        group.for_each_run(|first, count| kept += self.world.column.count_kept(first, count));
        if kept != group.len() as u64 {
            return Err(SaveError::Damaged("a group has a member that the file lacks"));
        }
        self.world.groups.put(id, group);
        self.input.advance()
    }

    fn resource(&mut self, last: &mut Option<String>) -> Result<(), SaveError> {
        let mut bytes = &self.input.payload[..];
        let (name, version): (&str, u32) = take(&mut bytes)?;
        ascend(last, name.to_owned())?;
        if let Some((kind, decoder)) = resolve(self.registry, name, version)? {
            let resource = decoder.resource(bytes).map_err(|why| SaveError::value(name, why))?;
            self.world.resources.insert(kind.id, resource);
        }
        self.input.advance()
    }
}
