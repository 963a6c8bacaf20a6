//! The record of a world's clusters: their declarations, and their blocks of eids.

use std::sync::Arc;

use ecs_codec::put;

use super::frame::take;
use crate::entities::{Block, BlockOwner, Clusters, Declaration, Declarations};
use crate::error::SaveError;
use crate::registry::{Handling, Registry};
use crate::types::Key;

/// The flags of a declaration.
const IN_GROUPS: u8 = 1;
const NOT_SAVED: u8 = 2;

pub(super) const BAD_BLOCKS: SaveError = SaveError::Damaged("a cluster's block is impossible");

/// The name that a declared type is saved under, if it is saved.
pub(super) fn saved_name<'r>(of: &Declaration, registry: &'r Registry) -> Option<&'r str> {
    match &registry.entries.get(&of.key?)?.saving {
        Handling::Use(format) => Some(&format.name),
        _ => None,
    }
}

/// The saved type with this Rust name or defined name, which was not saved when the file was
/// written. Two versions of a crate can have types of one name, and then it is neither.
///
/// A Rust name comes from `type_name`, and may differ between builds. After a miss the cluster has
/// no type, and a false match clusters another type. Either changes only which eids later spawns
/// get.
fn saved_since(name: &str, registry: &Registry) -> Option<Key> {
    let mut found = registry.entries.iter().filter(|(_, entry)| {
        matches!(entry.saving, Handling::Use(_)) && entry.descriptor.name() == name
    });
    found.next().filter(|_| found.next().is_none()).map(|(&key, _)| key)
}

/// 0 for a block without a group, and otherwise one more than its group.
pub(super) fn group_number(owner: BlockOwner) -> u64 {
    owner.group().map_or(0, |group| u64::from(group) + 1)
}

pub(super) fn encode(Clusters { declared, blocks }: &Clusters, registry: &Registry) -> Vec<u8> {
    let mut bytes = Vec::new();
    put(&mut bytes, declared.all().len() as u32);
    for of in declared.all() {
        let (flags, name) =
            saved_name(of, registry).map_or((NOT_SAVED, &*of.name), |saved| (0, saved));
        put(&mut bytes, (flags | if of.is_in_groups { IN_GROUPS } else { 0 }, name));
    }
    let mut last_end = 0;
    for (owner, Block { end, size, left }) in blocks.iter() {
        let gap = end - u64::from(size) - std::mem::replace(&mut last_end, end);
        put(&mut bytes, (owner.cluster(), group_number(owner), gap, size, left));
    }
    bytes
}

/// The blocks ascend and do not overlap. The caller checks them against the file's entities.
pub(super) fn decode(mut bytes: &[u8], registry: &Registry) -> Result<Clusters, SaveError> {
    let mut declared = Declarations::default();
    for _ in 0..take::<u32>(&mut bytes)? {
        let (flags, name) = take::<(u8, &str)>(&mut bytes)?;
        if flags > IN_GROUPS | NOT_SAVED {
            return Err(SaveError::Damaged("a cluster is of an unknown kind"));
        }
        let key = match flags & NOT_SAVED {
            0 => registry.names.types.get(name).copied(),
            _ => saved_since(name, registry),
        };
        let name = key
            .map_or(name.to_owned().into(), |key| registry.entries[&key].descriptor.name().into());
        declared.push(Declaration { key, name, is_in_groups: flags & IN_GROUPS != 0 });
    }
    if declared.all().is_empty() {
        return Err(SaveError::Damaged("its record of clusters declares none"));
    }
    let (mut clusters, mut end) =
        (Clusters { declared: Arc::new(declared), ..<_>::default() }, 0u64);
    while !bytes.is_empty() {
        let (cluster, group, gap, size, left) = take::<(u32, u64, u64, u16, u16)>(&mut bytes)?;
        let group = group.checked_sub(1).map(u32::try_from).transpose().map_err(|_| BAD_BLOCKS)?;
        let of = clusters.declared.all().get(cluster as usize).ok_or(BAD_BLOCKS)?;
        let start = end.checked_add(gap).filter(|&start| start > 0).ok_or(BAD_BLOCKS)?;
        end = start.checked_add(size.into()).ok_or(BAD_BLOCKS)?;
        let owner = BlockOwner::new(cluster, group);
        let is_possible =
            left < size && size <= Block::LARGEST && (of.is_in_groups || group.is_none());
        if !is_possible || clusters.blocks.get(owner).is_some() {
            return Err(BAD_BLOCKS);
        }
        clusters.blocks.insert(owner, Block { end, size, left });
    }
    Ok(clusters)
}
