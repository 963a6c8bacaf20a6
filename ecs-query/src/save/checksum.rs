//! A digest of what a save would hold, in parts.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::hash::Hasher;
use std::ops::Range;

use ecs_codec::for_checksum;
use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use twox_hash::XxHash64;

use super::clusters;
use super::write::{Saver, encode_resources};
use crate::entities::Clusters;
use crate::error::SaveError;
use crate::registry::{Registry, ValueSource};
use crate::sets::{ChunkPart, EidRuns};
use crate::world::World;

/// A digest of a world's saved state, which [`World::checksum`] gives. It is the same on every
/// platform, and in every release with the same save format. It is no defence against forgery.
///
/// Peers can exchange its [`value`](Self::value) every tick, and the whole of it, through serde,
/// once those differ. It has a 64-bit hash of each of these parts that is not empty:
///
/// | Name | Covers |
/// |---|---|
/// | That of a saved type or relation | The entities that have it, and their values |
/// | `ecs_query::GroupOf<name>` | Where [`group_by`](World::group_by) has put each entity |
/// | `ecs_query::Resource<name>` | The resource |
/// | `ecs_query::Entities` | The live eids |
/// | `ecs_query::NextEid` | The eid counter: the lowest eid above all that were handed out or reserved |
/// | `ecs_query::Clusters` | The declared [clusters](World#clusters), and their blocks of eids |
/// | `ecs_query::Unloaded` | The unloaded eids, wherever they are. Their values are not read. |
/// | `ecs_query::Groups` | The live and unloaded members of each group |
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Checksum(BTreeMap<String, u64>);

/// Hashes numbers as 8 bytes, lowest first.
#[derive(Default)]
struct PartHasher(XxHash64);

impl PartHasher {
    fn number(&mut self, number: u64) -> &mut PartHasher {
        self.bytes(&number.to_le_bytes())
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut PartHasher {
        self.0.write(bytes);
        self
    }

    fn eids(&mut self, eids: &EidRuns) -> &mut PartHasher {
        self.number(eids.runs().len() as u64);
        eids.runs().iter().for_each(|run| _ = self.number(run.start).number(run.end));
        self
    }

    /// Leaves out Rust's names of types, which may differ between builds.
    fn clusters(
        &mut self,
        Clusters { declared, blocks }: &Clusters,
        registry: &Registry,
    ) -> &mut PartHasher {
        self.number(declared.all().len() as u64);
        for of in declared.all() {
            let name = clusters::saved_name(of, registry).unwrap_or_default();
            self.number(of.is_in_groups.into()).number(name.len() as u64).bytes(name.as_bytes());
        }
        for (owner, block) in blocks.iter() {
            self.number(owner.cluster().into()).number(clusters::group_number(owner));
            self.number(block.end).number(block.size.into()).number(block.left.into());
        }
        self
    }
}

impl Checksum {
    fn add(&mut self, name: impl Into<String>, digest: &PartHasher) {
        self.0.insert(name.into(), digest.0.finish());
    }

    /// All parts as one number. O(parts).
    pub fn value(&self) -> u64 {
        let mut all = PartHasher::default();
        for (name, hash) in self.parts() {
            all.number(name.len() as u64).bytes(name.as_bytes()).number(hash);
        }
        all.0.finish()
    }

    /// The name and the hash of each part, by the bytes of their names. O(parts).
    pub fn parts(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, &hash)| (name.as_str(), hash))
    }

    /// The names of the parts that differ, or that only one of the two has, in that order. Costs a
    /// search for each part.
    pub fn differences<'a>(&'a self, other: &'a Checksum) -> Vec<&'a str> {
        let names: BTreeSet<_> = self.0.keys().chain(other.0.keys()).map(String::as_str).collect();
        names.into_iter().filter(|&name| self.0.get(name) != other.0.get(name)).collect()
    }
}

/// Shows its [`value`](Checksum::value) as 16 hexadecimal digits.
impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.value())
    }
}

/// As a map from the name of each part to its hash.
impl Serialize for Checksum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Checksum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Checksum, D::Error> {
        BTreeMap::deserialize(deserializer).map(Checksum)
    }
}

/// # Checksums
///
/// These need the `serde` feature.
impl World {
    /// A digest of the game state that [`save`](Self::save) writes, at about its cost. It also
    /// takes a world with entities in an archive.
    ///
    /// It does not depend on compaction, threads, checkpoints, [tracking](Self::track), where
    /// unloaded entities are stored, or the order of a `HashMap` or `HashSet` of std or hashbrown.
    /// It does depend on the registered names, versions and encodings, on the bits of each float,
    /// and on the order of any other collection.
    ///
    /// ```
    /// use ecs_query::{Registry, World};
    ///
    /// let mut registry = Registry::new();
    /// registry.saved::<u32>("gold", 1).saved::<String>("name", 1);
    /// let [mut ours, mut theirs] = [World::new(), World::new()];
    /// let spawn = |world: &mut World| ["ann", "bob"].map(|name| world.spawn((String::from(name), 5u32)));
    /// let ([ann, bob], _) = (spawn(&mut ours), spawn(&mut theirs));
    /// assert_eq!(ours.checksum(&registry)?.value(), theirs.checksum(&registry)?.value());
    ///
    /// *theirs.get_mut::<u32>(bob).unwrap() += 1;
    /// assert_eq!(ours.checksum(&registry)?.differences(&theirs.checksum(&registry)?), ["gold"]);
    /// assert_eq!(ours.checksum_of([ann], &registry)?, theirs.checksum_of([ann], &registry)?);
    /// assert_ne!(ours.checksum_of([bob], &registry)?, theirs.checksum_of([bob], &registry)?);
    /// # Ok::<(), ecs_query::SaveError>(())
    /// ```
    ///
    /// # Errors
    /// [`SaveError::Unregistered`], [`SaveError::World`] or [`SaveError::Value`], as for `save`.
    pub fn checksum(&self, registry: &Registry) -> Result<Checksum, SaveError> {
        let mut panics = Panics::default();
        let outcome = for_checksum(|| self.sum_whole(registry, &mut panics));
        panics.resume_or(outcome)
    }

    /// As [`checksum`](Self::checksum), for just the live ones among these entities, and without
    /// groups, resources or the next eid. By halving a range of eids, two peers find the entity in
    /// which they differ. Order and repeats do not matter. Costs in proportion to the eids.
    ///
    /// # Errors
    /// As for [`checksum`](Self::checksum).
    pub fn checksum_of(
        &self,
        eids: impl IntoIterator<Item = Eid>,
        registry: &Registry,
    ) -> Result<Checksum, SaveError> {
        let (mut chosen, mut panics) = (self.scratch_sets.lend(), Panics::default());
        let indexes = eids.into_iter().filter_map(|eid| self.column().index_of(eid));
        indexes.for_each(|index| _ = chosen.insert(index));
        let saver = Saver::new(self, &chosen, registry)?;
        let outcome = for_checksum(|| self.sum_entities(&saver, &chosen, &mut panics));
        panics.resume_or(outcome)
    }

    fn sum_whole(&self, registry: &Registry, panics: &mut Panics) -> Result<Checksum, SaveError> {
        let saver = Saver::new(self, self.space().live(), registry)?;
        let mut sum = self.sum_entities(&saver, self.space().live(), panics)?;
        for (format, bytes) in encode_resources(self, registry, panics)? {
            let name = format!("ecs_query::Resource<{}>", format.name);
            sum.add(name, PartHasher::default().number(format.version.into()).bytes(&bytes));
        }
        sum.add("ecs_query::NextEid", PartHasher::default().number(self.column().next().get()));
        if let Some(clusters) = self.entities.clusters() {
            sum.add("ecs_query::Clusters", PartHasher::default().clusters(clusters, registry));
        }

        let indexed = EidRuns::at(self.space().unloaded(), self.column());
        let archived = ChunkPart::unite(&self.entities.chunk_index().chunk_parts());
        let unloaded: EidRuns = indexed.runs().iter().chain(archived.runs()).cloned().collect();
        if !unloaded.is_empty() {
            sum.add("ecs_query::Unloaded", PartHasher::default().eids(&unloaded));
        }

        let mut groups = BTreeMap::<u32, Vec<Range<u64>>>::new();
        saver.for_each_group(registry, |id, group| {
            groups.insert(id, group.runs().map(|(first, count)| first..first + count).collect());
            Ok(())
        })?;
        for sheet in self.groups.chunk_groups().into_iter().flat_map(|chunks| chunks.sheets()) {
            sheet.members().for_each(|run| groups.entry(run.group).or_default().push(run.eids));
        }
        if !groups.is_empty() {
            let mut digest = PartHasher::default();
            for (id, runs) in groups {
                digest.number(id.into()).eids(&runs.into_iter().collect());
            }
            sum.add("ecs_query::Groups", &digest);
        }
        Ok(sum)
    }

    /// The parts for the live `indexes`, which are those of `saver`.
    fn sum_entities<'a>(
        &'a self,
        saver: &Saver<'a>,
        indexes: &Bits,
        panics: &mut Panics,
    ) -> Result<Checksum, SaveError> {
        let mut sum = Checksum(BTreeMap::new());
        if !indexes.is_empty() {
            let live = EidRuns::at(indexes, self.column());
            sum.add("ecs_query::Entities", PartHasher::default().eids(&live));
        }
        let holders = |store| {
            let mut holders = self.scratch_sets.lend();
            saver.holders(store).for_each_run(|run| holders.insert_range(run));
            EidRuns::at(&holders, self.column())
        };
        for (format, reading) in saver.types() {
            let (eids, mut digest) = (holders(reading.store()), PartHasher::default());
            if eids.is_empty() {
                continue;
            }
            digest.number(format.version.into()).eids(&eids);
            let mut emit = |_, bytes: &[u8]| {
                digest.bytes(bytes);
                Ok(())
            };
            format.write(
                ValueSource::Components(reading, self.space(), indexes),
                &mut emit,
                panics,
            )?;
            sum.add(&format.name, &digest);
        }
        Ok(sum)
    }
}
