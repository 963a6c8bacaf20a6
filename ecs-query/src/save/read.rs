//! Turning records into a new world. Nothing in them is trusted.

use std::io::Read;
use std::ops::Range;

use ecs_codec::Encoding;
use ecs_core::Index;
use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;
use ecs_group::{Decoder as Eids, Group};

use super::frame::{BAD_EIDS, Contents, Reader, record, take};
use super::grouping::GroupingRecord;
use super::set::Positions;
use super::{clusters, set};
use crate::entities::{Block, Blocks};
use crate::error::{Error, SaveError};
use crate::registry::{Handling, Load, Registry, followed_by};
use crate::store::Indexes;
use crate::types::{Descriptor, Key, Origin, Role};
use crate::world::World;

const BAD_ORDER: SaveError = SaveError::Damaged("a record is repeated, missing or out of order");

/// What a snapshot, a chunk or a cell file holds.
pub(crate) struct Parsed {
    /// In a chunk or cell file, each index is the entity's position. Links may lead to entities
    /// elsewhere, and are not indexed.
    pub(crate) world: World,
    /// The last checksum, by which a snapshot knows a cell file.
    pub(super) checksum: u32,
    /// The indexes whose values are in cell files, with the checksums of those. They hold nothing.
    pub(super) awaited: Vec<(Range<u32>, u32)>,
    /// The assigned groups of a chunk's entities that follow a type which was skipped.
    pub(crate) dropped: Vec<(u32, Eid)>,
}

impl Parsed {
    /// The world of a snapshot, unless it needs cell files.
    pub(crate) fn whole(self) -> Result<World, SaveError> {
        let Some((first, _)) = self.awaited.first() else { return Ok(self.world) };
        let count = self.awaited.iter().map(|run| run.0.len()).sum();
        Err(SaveError::MissingCells { first: self.world.column().eid_at(first.start), count })
    }
}

pub(crate) fn read(
    input: &mut dyn Read,
    contents: Contents,
    registry: &Registry,
) -> Result<Parsed, SaveError> {
    read_into(World::new(), input, contents, registry)
}

/// As [`read`], into a world that has nothing but a ledger.
pub(crate) fn read_into(
    world: World,
    input: &mut dyn Read,
    contents: Contents,
    registry: &Registry,
) -> Result<Parsed, SaveError> {
    let (input, positions) = (Reader::new(input, contents)?, Positions::default());
    let mut parser = Parser { input, registry, world, positions, dropped: Vec::new() };
    let (is_whole, mut clusters) = (contents == Contents::Snapshot, None);
    if is_whole && parser.input.version >= 3 && parser.input.kind == record::CLUSTERS {
        clusters = Some(clusters::decode(&parser.input.payload, registry)?);
        parser.input.advance()?;
    }
    parser.entities(is_whole, clusters.as_ref().map(|clusters| &clusters.blocks))?;
    let has_cells = is_whole && parser.input.kind == record::UNLOADED;
    let awaited = if has_cells { parser.unloaded()? } else { Vec::new() };
    let (mut last_type, mut last_group, mut last_resource) = (None, None, None);
    while parser.input.kind == record::TYPE {
        parser.component(&mut last_type, is_whole)?;
    }
    if !is_whole && parser.input.version >= 3 && parser.input.kind == record::DROPPED {
        parser.dropped_memberships()?;
    }
    let has_grouping =
        is_whole && parser.input.version >= 3 && parser.input.kind == record::GROUPING;
    let unfollowed = if has_grouping { parser.grouping()? } else { Vec::new() };
    while is_whole && parser.input.kind == record::GROUP {
        parser.group(&mut last_group)?;
    }
    while is_whole && parser.input.kind == record::RESOURCE {
        parser.resource(&mut last_resource)?;
    }
    if parser.input.kind != record::END || !parser.input.payload.is_empty() {
        return Err(BAD_ORDER);
    }
    let Parser { input, mut world, mut dropped, .. } = parser;
    if is_whole {
        check_empty(&world, &awaited)?;
        clusters.into_iter().for_each(|clusters| world.entities.load_clusters(clusters));
        registry.entries.values().for_each(|e| world.stores.accept_spelling(&e.descriptor));
        if let Some((eid, name)) = world.cut_loops() {
            return Err(Error::Loop { eid, name }.into());
        }
        world.leave_groups(std::mem::take(&mut dropped));
        world.finish_adding(Origin::Reloaded, Panics::default());
        world.await_functions(registry.descriptors(), &unfollowed);
    }
    Ok(Parsed { world, checksum: input.checksum(), awaited, dropped })
}

/// Fails if an entity whose values are in a cell file has any in the snapshot.
fn check_empty(world: &World, awaited: &[(Range<u32>, u32)]) -> Result<(), SaveError> {
    let (mut indexes, mut is_empty) = (Bits::new(), true);
    awaited.iter().for_each(|run| indexes.insert_range(run.0.clone()));
    for store in world.stores.iter().filter(|_| !awaited.is_empty()) {
        store.for_each_holder(world.space(), Indexes::Some(&indexes), |_| is_empty = false);
    }
    is_empty.then_some(()).ok_or(SaveError::Damaged("a set names an entity that the file lacks"))
}

/// Calls `visit` with the heading of each type in a chunk, and decodes no value.
#[cfg(feature = "archive")]
pub(crate) fn for_each_heading(
    mut cell: &[u8],
    mut visit: impl FnMut(&Heading<'_>) -> Result<(), SaveError>,
) -> Result<(), SaveError> {
    let mut input = Reader::new(&mut cell, Contents::Unloaded)?;
    while input.kind != record::END {
        if input.kind == record::TYPE {
            visit(&Heading::take(&mut &input.payload[..], input.version)?)?;
        }
        input.advance()?;
    }
    Ok(())
}

/// Stores `key` in `last`, and fails unless it is greater than the one before.
fn ascend<K: Ord>(last: &mut Option<K>, key: K) -> Result<(), SaveError> {
    let before = last.replace(key);
    if before < *last { Ok(()) } else { Err(BAD_ORDER) }
}

/// The fields with which a Type or Resource record begins.
pub(crate) struct Heading<'a> {
    pub(crate) name: &'a str,
    pub(crate) version: u32,
    encoding: Encoding,
    shape: Option<&'a [u8]>,
}

impl<'a> Heading<'a> {
    /// Format 1 has only compact values, and no shapes.
    fn take(bytes: &mut &'a [u8], format: u32) -> Result<Self, SaveError> {
        let (name, version) = take(bytes)?;
        if format == 1 {
            return Ok(Heading { name, version, encoding: Encoding::Compact, shape: None });
        }
        let (encoding, shape) = match take::<(u8, &[u8])>(bytes)? {
            (0, shape) => (Encoding::Compact, Some(shape)),
            (1, []) => (Encoding::SelfDescribing, None),
            _ => return Err(SaveError::Damaged("a type's encoding is unknown")),
        };
        Ok(Heading { name, version, encoding, shape })
    }
}

/// The type that a heading means and the way to read its values, or `None` to skip it.
pub(crate) fn resolve<'r>(
    registry: &'r Registry,
    (name, version): (&str, u32),
    shape: Option<&[u8]>,
) -> Result<Option<(&'r Descriptor, &'r dyn Load)>, SaveError> {
    let entry = registry.names.types.get(name).and_then(|key| registry.entries.get(key));
    let Some((descriptor, Handling::Use(format))) =
        entry.map(|entry| (&entry.descriptor, &entry.saving))
    else {
        let skips = registry.names.skips_unknown || registry.names.skipped.contains(name);
        return if skips { Ok(None) } else { Err(SaveError::UnknownType(name.to_owned())) };
    };
    let Some(loader) = format.loaders.get(&version) else {
        let (name, current) = (name.to_owned(), format.version);
        return Err(SaveError::NoMigration { name, found: version, current });
    };
    if let Some(shape) = shape {
        loader.check_shape(shape, descriptor, name, version)?;
    }
    Ok(Some((descriptor, &*loader.values)))
}

/// Each method reads the current record, and those that belong to it.
struct Parser<'a> {
    input: Reader<'a>,
    registry: &'a Registry,
    world: World,
    positions: Positions,
    dropped: Vec<(u32, Eid)>,
}

impl Parser<'_> {
    fn entities(&mut self, is_whole: bool, blocks: Option<&Blocks>) -> Result<(), SaveError> {
        if self.input.kind != record::ENTITIES {
            return Err(BAD_ORDER);
        }
        let mut bytes = &self.input.payload[..];
        let next = Eid::new(take(&mut bytes)?).filter(|next| is_whole || next.get() == u64::MAX);
        let next = next.ok_or(SaveError::Damaged("its eid counter is impossible"))?;
        let blocks = || blocks.into_iter().flat_map(Blocks::iter).map(|(_, block)| block);
        if blocks().any(|block| block.end > next.get()) {
            return Err(clusters::BAD_BLOCKS);
        }
        let reserved: u64 = blocks().map(|block| u64::from(block.left)).sum();
        // Each eid ends with one byte below 0x80, so a short list needs no counting.
        let fits = |eids: usize| eids as u64 + reserved <= Index::LIMIT.into();
        if !fits(bytes.len()) && !fits(bytes.iter().filter(|&&byte| byte < 0x80).count()) {
            return Err(SaveError::Damaged("it has more entities than a world can hold"));
        }
        let (entities, positions) = (&mut self.world.entities, &mut self.positions);
        let mut reserved = blocks().map(Block::unused).filter(|run| !run.is_empty()).peekable();
        let mut spawn = |first: Eid, count: u32| {
            while let Some(run) = reserved.next_if(|run| run.start < first.get() + u64::from(count))
            {
                let start = Eid::new(run.start).filter(|_| run.end <= first.get());
                entities.load_reserved(
                    start.ok_or(clusters::BAD_BLOCKS)?,
                    (run.end - run.start) as u32,
                );
                positions.follow(entities.space());
            }
            entities.spawn_from(first, count);
            positions.follow(entities.space());
            Ok::<(), SaveError>(())
        };
        let mut eids = Eids::new(bytes);
        while let Some(first) = eids.next() {
            let more = eids.skip_consecutive();
            let first = first.ok().and_then(Eid::new).filter(|eid| eid.get() + more < next.get());
            spawn(first.ok_or(BAD_EIDS)?, more as u32 + 1)?;
        }
        // An empty run at the counter, which comes after every block.
        spawn(next, 0)?;
        entities.inherit_eids();
        self.input.advance()
    }

    fn unloaded(&mut self) -> Result<Vec<(Range<u32>, u32)>, SaveError> {
        let (mut bytes, mut runs, mut end) = (&self.input.payload[..], Vec::new(), 0);
        while !bytes.is_empty() {
            let (gap, len, file) = take(&mut bytes)?;
            let add = |run| runs.push((run, file));
            self.positions.for_each_run(self.world.space(), &mut end, (gap, len), add)?;
        }
        self.input.advance().map(|()| runs)
    }

    fn component(&mut self, last: &mut Option<String>, is_whole: bool) -> Result<(), SaveError> {
        let mut bytes = &self.input.payload[..];
        let heading = Heading::take(&mut bytes, self.input.version)?;
        let (name, encoding) = (heading.name.to_owned(), heading.encoding);
        ascend(last, name.clone())?;
        let known = resolve(self.registry, (heading.name, heading.version), heading.shape)?;
        let mut runs = self.positions.decode(bytes, self.world.space())?;
        let mut left: usize = runs.iter().map(ExactSizeIterator::len).sum();
        let mut rest = &mut runs[..];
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
            // No type comes twice, since names ascend and each type has one.
            if let Some((descriptor, loader)) = known {
                let runs = set::take_first(&mut rest, count);
                let stores = &mut self.world.stores;
                let outcome = loader.components(bytes, encoding, descriptor, &runs, stores);
                outcome.map_err(|reason| SaveError::value(&name, reason))?;
            } else if followed_by(&name).is_some() {
                for index in set::take_first(&mut rest, count).into_iter().flatten() {
                    self.dropped.push((take(&mut bytes)?, self.world.column().eid_at(index)));
                }
            }
            self.input.advance()?;
        }
        // An empty store of assigned groups still says that groups follow its type.
        if let Some((of, _)) = known.filter(|found| found.0.role() == Role::AssignedGroup) {
            self.world.stores.register(of);
        }
        if is_whole && self.input.kind == record::CHANGES {
            self.changes(known.map(|(descriptor, _)| descriptor))?;
        }
        Ok(())
    }

    fn changes(&mut self, tracked: Option<&Descriptor>) -> Result<(), SaveError> {
        let (mut changed, space) = (&self.input.payload[..], self.world.space());
        let added: &[u8] = take(&mut changed)?;
        let sets = [self.positions.decode(added, space)?, self.positions.decode(changed, space)?];
        if let Some(descriptor) = tracked {
            let id = self.world.stores.register(descriptor);
            self.world.stores.load_change_tags(id, sets);
        }
        self.input.advance()
    }

    /// Returns the assigned groups that had no `group_by` function.
    fn grouping(&mut self) -> Result<Vec<Key>, SaveError> {
        let keys = GroupingRecord::read(&self.input.payload, &mut self.world, self.registry)?;
        self.input.advance().map(|()| keys)
    }

    fn dropped_memberships(&mut self) -> Result<(), SaveError> {
        let mut bytes = &self.input.payload[..];
        while !bytes.is_empty() {
            let (group, eid) = take(&mut bytes)?;
            self.dropped.push((group, Eid::new(eid).ok_or(BAD_EIDS)?));
        }
        self.input.advance()
    }

    fn group(&mut self, last: &mut Option<u32>) -> Result<(), SaveError> {
        let mut bytes = &self.input.payload[..];
        let id = take(&mut bytes)?;
        ascend(last, id)?;
        let group = Group::from_bytes(bytes).map_err(|_| BAD_EIDS)?;
        if !self.world.groups.load(id, group, &self.world.entities) {
            return Err(SaveError::Damaged("a group has a member that the file lacks"));
        }
        self.input.advance()
    }

    fn resource(&mut self, last: &mut Option<String>) -> Result<(), SaveError> {
        let mut bytes = &self.input.payload[..];
        let heading @ Heading { name, encoding, .. } =
            Heading::take(&mut bytes, self.input.version)?;
        ascend(last, name.to_owned())?;
        if let Some((descriptor, loader)) =
            resolve(self.registry, (heading.name, heading.version), heading.shape)?
        {
            if descriptor.role() != Role::Component {
                return Err(SaveError::Damaged(
                    "a resource has the name of a relation or of assigned groups",
                ));
            } else if descriptor.key().is_defined() {
                return Err(SaveError::value(name, "only a Rust type can be a resource"));
            }
            let resource =
                loader.resource(bytes, encoding).map_err(|why| SaveError::value(name, why))?;
            self.world.resources.insert(descriptor.key(), resource);
        }
        self.input.advance()
    }
}
