//! The members of groups that are set aside while they are unloaded.
#![cfg_attr(not(feature = "serde"), allow(dead_code, reason = "nothing can be unloaded"))]

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ecs_group::Decoder;

use crate::eid_runs::EidRuns;
use crate::shared::Empty;
use crate::world::FileId;

/// Memberships by the file that their entities went to, since they come back a file at a time.
#[derive(Clone, Default)]
pub(super) struct UnloadedMembers {
    /// One [`Entry`] after another. A file may have members of many groups, and few of each.
    by_file: BTreeMap<FileId, Vec<u8>>,
    /// The group, file and offset of each entry. One that is not here has been released, and its
    /// bytes go with those of its file.
    places: BTreeSet<(u32, FileId, u32)>,
}

impl Empty for UnloadedMembers {
    const EMPTY: &'static Self = &Self { by_file: BTreeMap::new(), places: BTreeSet::new() };
}

/// Bytes before an entry's runs: the group's id, and the length of the runs.
const HEAD: usize = 8;

/// Members of one group in one file. Some may have died.
struct Entry<'a> {
    id: u32,
    /// Where each run of eids starts and ends, as one list of ascending ids.
    bounds: &'a [u8],
}

impl<'a> Entry<'a> {
    fn at(bytes: &'a [u8], offset: u32) -> Entry<'a> {
        let (head, rest) = bytes[offset as usize..].split_at(HEAD);
        let [id, len] = [0, 1].map(|at| u32::from_le_bytes(head.as_chunks().0[at]));
        Entry { id, bounds: &rest[..len as usize] }
    }

    fn len(&self) -> usize {
        HEAD + self.bounds.len()
    }

    fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        let mut bounds = Decoder::new(self.bounds).map(|bound| bound.expect("it was encoded here"));
        std::iter::from_fn(move || Some(bounds.next()?..bounds.next()?))
    }
}

impl UnloadedMembers {
    pub(super) fn is_empty(&self) -> bool {
        self.by_file.is_empty()
    }

    /// Sets ascending runs of a group's members aside.
    pub(super) fn add(&mut self, file: FileId, id: u32, runs: impl Iterator<Item = Range<u64>>) {
        let mut bounds = Vec::new();
        for run in runs {
            if bounds.pop_if(|end| *end == run.start).is_none() {
                bounds.push(run.start);
            }
            bounds.push(run.end);
        }
        if bounds.is_empty() {
            return;
        }
        let bounds = ecs_group::encode(&bounds).expect("the runs ascend");
        let bytes = self.by_file.entry(file).or_default();
        let offset = u32::try_from(bytes.len()).expect("a file's memberships take under 4 GiB");
        // There may be many files, so grow by less than `extend` would.
        if bytes.capacity() - bytes.len() < HEAD + bounds.len() {
            bytes.reserve_exact(HEAD + bounds.len() + bytes.len() / 4);
        }
        bytes.extend([id, bounds.len() as u32].map(u32::to_le_bytes).as_flattened());
        bytes.extend(bounds);
        self.places.insert((id, file, offset));
    }

    /// Removes the entries of a file, and calls `visit` on each of their runs with its group.
    pub(super) fn take_file(&mut self, file: FileId, mut visit: impl FnMut(u32, Range<u64>)) {
        let (bytes, mut offset) = (self.by_file.remove(&file).unwrap_or_default(), 0);
        while offset < bytes.len() {
            let entry = Entry::at(&bytes, offset as u32);
            if self.places.remove(&(entry.id, file, offset as u32)) {
                entry.runs().for_each(|run| visit(entry.id, run));
            }
            offset += entry.len();
        }
    }

    /// Removes the entries of a group, and calls `visit` on each of their runs.
    pub(super) fn take_group(&mut self, id: u32, mut visit: impl FnMut(Range<u64>)) {
        let of_group = (id, FileId(0), 0)..=(id, FileId(u32::MAX), u32::MAX);
        for (_, file, offset) in self.places.extract_if(of_group, |_| true) {
            Entry::at(&self.by_file[&file], offset).runs().for_each(&mut visit);
        }
    }

    /// Removes `eids` from every entry, and calls `visit` on each run of them with its group.
    pub(super) fn take_eids(&mut self, eids: &EidRuns, mut visit: impl FnMut(u32, Range<u64>)) {
        let mut files = BTreeSet::new();
        for (file, entry) in self.entries().filter(|_| !eids.is_empty()) {
            for run in entry.runs() {
                eids.divide(run, |_, is_in| files.extend(is_in.then_some(file)));
            }
        }
        for file in files {
            let mut left = BTreeMap::<u32, Vec<_>>::new();
            self.take_file(file, |id, run| {
                eids.divide(run, |part, goes| match goes {
                    true => visit(id, part),
                    false => left.entry(id).or_default().push(part),
                });
            });
            for (id, runs) in left {
                self.add(file, id, EidRuns::from_iter(runs).runs().iter().cloned());
            }
        }
    }

    fn entries(&self) -> impl Iterator<Item = (FileId, Entry<'_>)> {
        self.places.iter().map(|&(_, file, offset)| (file, Entry::at(&self.by_file[&file], offset)))
    }

    pub(super) fn for_each_run(&self, mut visit: impl FnMut(u32, Range<u64>)) {
        self.entries().for_each(|(_, entry)| entry.runs().for_each(|run| visit(entry.id, run)));
    }

    /// Calls `visit` with the group and the bytes of each entry.
    pub(super) fn for_each_size(&self, mut visit: impl FnMut(u32, usize)) {
        self.entries().for_each(|(_, entry)| visit(entry.id, entry.len()));
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.by_file.values_mut().for_each(Vec::shrink_to_fit);
    }

    /// It takes the nodes of its trees to be two thirds full, since they do not say.
    pub(super) fn heap_bytes(&self) -> usize {
        let nodes = self.by_file.len() * size_of::<(FileId, Vec<u8>)>()
            + self.places.len() * size_of::<(u32, FileId, u32)>();
        self.by_file.values().map(Vec::capacity).sum::<usize>() + nodes * 3 / 2
    }

    /// Panics unless its places are those of entries, and lets `check` look at each run.
    pub(super) fn check(&self, check: impl Fn(FileId, u32, Range<u64>)) {
        assert!(self.entries().map(|(_, entry)| entry.id).eq(self.places.iter().map(|at| at.0)));
        self.entries().for_each(|(file, e)| e.runs().for_each(|run| check(file, e.id, run)));
    }
}
