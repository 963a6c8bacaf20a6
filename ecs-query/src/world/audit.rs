//! Hidden methods that this crate's tests use to check a world. They may change in any release.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use ecs_core::raw::{PAGE, Set, page_start};

use super::World;
use crate::types::Component;

/// The version and a hash of the contents of each page of a set, and of each group. The key `None`
/// stands for the whole set, or for all groups.
type Versions = BTreeMap<(&'static str, Option<u32>), (u64, u64)>;

fn hashed(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Adds an entry for each of `parts`, and one with `version` for the whole.
fn record(
    all: &mut Versions,
    name: &'static str,
    version: u64,
    parts: impl Iterator<Item = (u32, u64, Option<u64>)>,
) {
    let mut whole = Vec::new();
    for (part, version, contents) in parts {
        all.insert((name, Some(part)), (version, contents.unwrap_or(0)));
        whole.extend(contents.map(|contents| (part, contents)));
    }
    all.insert((name, None), (version, hashed(whole)));
}

/// A hash of a page's indexes and of the addresses of their values, or `None` for an empty page.
fn contents(set: Set<'_>, page: usize) -> Option<u64> {
    let mask = set.mask(page);
    let address = |offset| match set {
        Set::Pool(pool) => pool.get(page_start(page) + offset),
        _ => None,
    };
    let runs: Vec<_> = mask.runs().map(|run| (address(run.start), run)).collect();
    (!runs.is_empty()).then(|| hashed(runs))
}

#[doc(hidden)]
impl World {
    /// How many pages of `T` are sparse, packed and spread, and how many gaps compaction has left.
    pub fn census<T: Component>(&self) -> ([usize; 3], usize) {
        let pages = self.stores.find::<T>().map(|typed| typed.store().census());
        (pages.unwrap_or_default(), self.space().gaps().len())
    }

    /// How many indexes are below the top, and how many of those are held.
    pub fn count_indexes(&self) -> (u32, u32) {
        (self.top(), self.space().held_len())
    }

    /// Whether the groups have a whole reverse index. Panics if it is wrong. O(world).
    pub fn check_reverse_index(&self) -> bool {
        self.groups.check_reverse_index()
    }

    /// Panics unless the invariants of `docs/architecture.md` hold. O(world).
    pub fn check_invariants(&mut self) {
        self.entities.check();
        self.stores.check(self.entities.space());
        self.groups.check(&self.entities);
        self.check_reverse_index();
        self.check_relations();
        self.check_timeline();
    }

    /// The epoch, and every version with a hash of the contents that it covers. O(world).
    pub fn versions(&self) -> (u64, Versions) {
        let mut all = Versions::new();
        let stores = self.stores.iter().map(|store| (store.descriptor().name(), store.set()));
        for (name, set) in stores.chain([("live entities", Set::Bits(self.space().live()))]) {
            let page = |at: u32| (at, set.page_version(at as usize), contents(set, at as usize));
            record(&mut all, name, set.version(), (0..=self.top() / PAGE).map(page));
        }
        let (version, groups) = self.groups.versions();
        let members = |id| self.groups.listed(id).map(|group| hashed(group.to_bytes()));
        record(
            &mut all,
            "all groups",
            version,
            groups.map(|(id, version)| (id, version, members(id))),
        );
        (self.entities.epoch(), all)
    }
}
