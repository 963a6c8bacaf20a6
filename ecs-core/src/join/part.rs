//! One part of a plan: the batches of a range of indexes, copied out of the search that made them.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;

use super::batch::{ABSENT, ALL_ABSENT, Batch, BatchColumn, BatchForm, COUNTING, Locations};
use super::search::Search;
use crate::cpu::{prefetch, prefetch_start};

/// A batch with fewer matches is kept as points, and so joins its neighbours in one loop. Points
/// take four times the memory of slots.
const FEW: usize = 16;

/// Batches, with everything that they point to except the values.
///
/// Invariant: every list of a batch is static or lies in these vectors. Only a [`PartBuilder`]
/// changes the vectors, and it gives no access to the batches.
#[derive(Debug, Default)]
pub(super) struct PlanPart {
    /// The indexes that the part covers.
    pub(super) range: Range<u32>,
    /// The sum of the versions of those pages, or `None` if the part cannot be reused.
    pub(super) stamp: Option<u64>,
    len: usize,
    lists: PartLists,
}

#[derive(Debug, Default)]
struct PartLists {
    batches: Vec<Batch>,
    columns: Vec<BatchColumn>,
    slots: Vec<u16>,
    indexes: Vec<u32>,
    /// For each column, the addresses of the values of the points.
    addresses: Vec<Vec<usize>>,
}

// SAFETY: it never touches a value, and all else that it points to is static or its own.
unsafe impl Send for PartLists {}
// SAFETY: as above, and nothing changes through a shared reference.
unsafe impl Sync for PartLists {}

impl PlanPart {
    /// The number of matches.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn batches(&self) -> &[Batch] {
        &self.lists.batches
    }

    /// Prefetches the start of each list, which a walk would otherwise wait for in turn.
    #[inline]
    pub(super) fn prefetch(&self) {
        for line in [0, 64, 128] {
            prefetch(self.lists.batches.as_ptr().cast::<u8>().wrapping_add(line));
            prefetch(self.lists.columns.as_ptr().cast::<u8>().wrapping_add(line));
            prefetch(self.lists.slots.as_ptr().cast::<u8>().wrapping_add(line));
        }
    }

    /// Prefetches the first values of the batch at position `at`, if it is a run.
    #[inline]
    pub(super) fn prefetch_run(&self, at: usize) {
        if self.lists.batches.get(at).is_some_and(|batch| batch.form == BatchForm::Run) {
            let width = self.lists.columns.len() / self.lists.batches.len();
            self.lists.columns[at * width..][..width]
                .iter()
                .for_each(|column| prefetch_start(column.values));
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.lists.batches.capacity() * size_of::<Batch>()
            + self.lists.columns.capacity() * size_of::<BatchColumn>()
            + self.lists.slots.capacity() * size_of::<u16>()
            + self.lists.indexes.capacity() * size_of::<u32>()
            + self.lists.addresses.capacity() * size_of::<Vec<usize>>()
            + self.lists.addresses.iter().map(Vec::capacity).sum::<usize>() * size_of::<usize>()
    }
}

/// A [`PlanPart`] that is being filled. Its vectors may still move, so its batches and columns hold
/// [`pending`] positions in place of pointers.
pub(super) struct PartBuilder {
    pub(super) range: Range<u32>,
    pub(super) stamp: Option<u64>,
    len: usize,
    lists: PartLists,
}

impl PartBuilder {
    /// An empty part for the indexes from `start` on, which reuses the memory of `old`.
    pub(super) fn new(old: PlanPart, start: u32, stamp: Option<u64>) -> PartBuilder {
        let mut lists = old.lists;
        lists.batches.clear();
        lists.columns.clear();
        lists.slots.clear();
        lists.indexes.clear();
        lists.addresses.iter_mut().for_each(Vec::clear);
        PartBuilder { range: start..start, stamp, len: 0, lists }
    }

    /// The number of matches so far.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Adds a copy of `batch`, which `search` has just made. `sizes` has the size of a value in
    /// each column. The lists are read from the search, and not through the batch's pointers.
    pub(super) fn push(&mut self, batch: &Batch, search: &Search, sizes: &[usize]) {
        let (len, lists) = (batch.positions.len(), &mut self.lists);
        self.len += len;
        if batch.form == BatchForm::Points {
            lists.extend_points(len, sizes.len());
            lists.indexes.extend_from_slice(&search.indexes[..len]);
            for (kept, found) in lists.addresses.iter_mut().zip(&search.addresses) {
                kept.extend_from_slice(&found[..len]);
            }
        } else if len < FEW {
            lists.push_as_points(batch, search, sizes)
        } else {
            lists.push_slots(batch, search, sizes.len())
        }
    }

    /// Frees spare capacity, and turns the pending positions into pointers.
    pub(super) fn finish(mut self) -> PlanPart {
        let PartLists { batches, columns, slots, indexes, addresses } = &mut self.lists;
        fit(batches);
        fit(columns);
        fit(slots);
        fit(indexes);
        fit(addresses);
        addresses.iter_mut().for_each(fit);
        for batch in batches.iter().filter(|batch| batch.form == BatchForm::Points) {
            let pairs = columns[batch.columns.addr() / 2..].iter_mut().zip(&*addresses);
            pairs.for_each(|(column, addresses)| resolve(&mut column.list, addresses));
        }
        columns.iter_mut().for_each(|column| resolve(&mut column.list, slots));
        for batch in batches {
            match batch.form {
                BatchForm::Points => resolve(&mut batch.locations.list, indexes),
                _ => resolve(&mut batch.locations.list, slots),
            }
            resolve(&mut batch.columns, columns);
        }
        PlanPart { range: self.range, stamp: self.stamp, len: self.len, lists: self.lists }
    }
}

impl PartLists {
    /// Adds `count` positions to the last batch if it has points, or else to a new batch of points.
    fn extend_points(&mut self, count: usize, columns: usize) {
        if let Some(last) = self.batches.last_mut().filter(|last| last.form == BatchForm::Points) {
            return last.positions.end += count;
        }
        let list = pending(self.indexes.len());
        self.batches.push(Batch {
            form: BatchForm::Points,
            positions: 0..count,
            locations: Locations::new(0, list),
            columns: pending(self.columns.len()),
        });
        self.columns
            .resize(self.columns.len() + columns, BatchColumn { list, ..BatchColumn::EMPTY });
        self.addresses.resize_with(columns, Vec::new);
    }

    fn push_as_points(&mut self, batch: &Batch, search: &Search, sizes: &[usize]) {
        let (len, Locations { start, list, .. }) = (batch.positions.len(), batch.locations);
        self.extend_points(len, sizes.len());
        let offsets = search.list_at(list, None, len);
        self.indexes.extend(offsets.iter().map(|&offset| start + u32::from(offset)));
        let columns = self.addresses.iter_mut().zip(&search.columns).zip(sizes);
        for (number, ((addresses, column), size)) in columns.enumerate() {
            let slots = search.list_at(column.list, Some(number), len);
            addresses.extend(slots.iter().map(|&slot| match slot {
                ABSENT => 0,
                slot => column.values.wrapping_add(usize::from(slot) * size).expose_provenance(),
            }));
        }
    }

    fn push_slots(&mut self, batch: &Batch, search: &Search, columns: usize) {
        let len = batch.positions.len();
        let mut keep = |list: *const u8, column: Option<usize>| {
            if is_static(list) {
                return list;
            }
            let position = pending(self.slots.len());
            self.slots.extend_from_slice(search.list_at(list, column, len));
            position
        };
        let (offsets, first_column) =
            (keep(batch.locations.list, None), pending(self.columns.len()));
        for (number, column) in search.columns[..columns].iter().enumerate() {
            let is_offsets = column.list == batch.locations.list;
            let list = if is_offsets { offsets } else { keep(column.list, Some(number)) };
            self.columns.push(BatchColumn { list, ..*column });
        }
        let locations = Locations { list: offsets, ..batch.locations };
        self.batches.push(Batch {
            form: batch.form,
            positions: 0..len,
            locations,
            columns: first_column,
        });
    }
}

/// Whether a list is static, and so needs no copy.
fn is_static(list: *const u8) -> bool {
    list == COUNTING.as_ptr().cast() || list == ALL_ABSENT.as_ptr().cast()
}

/// A placeholder pointer for a position in a vector. It is odd, unlike the address of any list.
fn pending<T>(position: usize) -> *const T {
    ptr::without_provenance(position * 2 + 1)
}

/// Replaces a placeholder from [`pending`] with the address of that position in `within`.
fn resolve<L, T>(list: &mut *const L, within: &[T]) {
    if list.addr() % 2 == 1 {
        *list = within.as_ptr().wrapping_add(list.addr() / 2).cast();
    }
}

/// Frees a vector's spare capacity, unless there is little.
pub fn fit<T>(vector: &mut Vec<T>) {
    if vector.capacity() > vector.len() + vector.len() / 4 + 4 {
        vector.shrink_to(vector.len() + vector.len() / 8);
    }
}
