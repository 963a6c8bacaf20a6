//! The members of groups that are set aside while they are unloaded.
#![cfg_attr(not(feature = "serde"), allow(dead_code, reason = "nothing can be unloaded"))]

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ecs_group::Decoder;

use crate::world::FileId;

/// Memberships by the file that their entities went to, since they come back a file at a time.
#[derive(Clone, Default)]
pub(super) struct UnloadedMembers {
    /// One [`Entry`] after another. A file may have members of many groups, and few of each.
    by_file: BTreeMap<FileId, Vec<u8>>,
    /// The files that have an entry for each group.
    files: BTreeSet<(u32, FileId)>,
}

/// Bytes before an entry's runs: the group's id, and the length of the runs.
const HEAD: usize = 8;

/// Members of one group in one file. Some may have died.
struct Entry<'a> {
    id: u32,
    /// Where each run of eids starts and ends, as one list of ascending ids.
    bounds: &'a [u8],
}

impl Entry<'_> {
    fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        let mut bounds = Decoder::new(self.bounds).map(|bound| bound.expect("it was encoded here"));
        std::iter::from_fn(move || Some(bounds.next()?..bounds.next()?))
    }

    fn append_to(&self, bytes: &mut Vec<u8>) {
        bytes.extend([self.id, self.bounds.len() as u32].map(u32::to_le_bytes).as_flattened());
        bytes.extend(self.bounds);
    }
}

fn entries(mut bytes: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    std::iter::from_fn(move || {
        let [id, len] = *bytes.split_off(..HEAD)?.as_chunks().0 else { return None };
        let bounds = bytes.split_off(..u32::from_le_bytes(len) as usize)?;
        Some(Entry { id: u32::from_le_bytes(id), bounds })
    })
}

impl UnloadedMembers {
    /// Sets ascending runs of a group's members aside.
    pub(super) fn add(&mut self, file: FileId, id: u32, runs: impl Iterator<Item = Range<u64>>) {
        let mut bounds = Vec::new();
        for run in runs {
            if bounds.pop_if(|end| *end == run.start).is_none() {
                bounds.push(run.start);
            }
            bounds.push(run.end);
        }
        if !bounds.is_empty() {
            let bounds = ecs_group::encode(&bounds).expect("the runs ascend");
            Entry { id, bounds: &bounds }.append_to(self.by_file.entry(file).or_default());
            self.files.insert((id, file));
        }
    }

    /// Removes the entries of a file, and calls `visit` on each of their runs with its group.
    pub(super) fn take_file(&mut self, file: FileId, mut visit: impl FnMut(u32, Range<u64>)) {
        for entry in entries(&self.by_file.remove(&file).unwrap_or_default()) {
            self.files.remove(&(entry.id, file));
            entry.runs().for_each(|run| visit(entry.id, run));
        }
    }

    /// Removes the entries of a group, and calls `visit` on each of their runs.
    pub(super) fn take_group(&mut self, id: u32, mut visit: impl FnMut(Range<u64>)) {
        let of_group = (id, FileId(0))..=(id, FileId(u32::MAX));
        for (_, file) in self.files.extract_if(of_group, |_| true) {
            let mut others = Vec::new();
            for entry in entries(&self.by_file.remove(&file).unwrap_or_default()) {
                match entry.id == id {
                    true => entry.runs().for_each(&mut visit),
                    false => entry.append_to(&mut others),
                }
            }
            if !others.is_empty() {
                self.by_file.insert(file, others);
            }
        }
    }

    fn entries(&self) -> impl Iterator<Item = (FileId, Entry<'_>)> {
        self.by_file.iter().flat_map(|(&file, bytes)| entries(bytes).map(move |e| (file, e)))
    }

    pub(super) fn for_each_run(&self, mut visit: impl FnMut(u32, Range<u64>)) {
        self.entries().for_each(|(_, entry)| entry.runs().for_each(|run| visit(entry.id, run)));
    }

    /// Calls `visit` with the group and the bytes of each entry.
    pub(super) fn for_each_size(&self, mut visit: impl FnMut(u32, usize)) {
        self.entries().for_each(|(_, entry)| visit(entry.id, HEAD + entry.bounds.len()));
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.by_file.values_mut().for_each(Vec::shrink_to_fit);
    }

    /// It takes the nodes of its trees to be half full, since they do not say.
    pub(super) fn heap_bytes(&self) -> usize {
        self.by_file.values().map(Vec::capacity).sum::<usize>()
            + 2 * self.by_file.len() * size_of::<(FileId, Vec<u8>)>()
            + 2 * self.files.len() * size_of::<(u32, FileId)>()
    }

    /// Panics unless its two indexes agree, and lets `check` look at each run.
    pub(super) fn check(&self, check: impl Fn(FileId, u32, Range<u64>)) {
        let pairs: BTreeSet<_> = self.entries().map(|(file, entry)| (entry.id, file)).collect();
        assert_eq!(pairs, self.files);
        self.entries().for_each(|(file, e)| e.runs().for_each(|run| check(file, e.id, run)));
    }
}
