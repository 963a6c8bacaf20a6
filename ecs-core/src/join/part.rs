//! The batches of a stretch of indexes, copied out of the room in which a search made them.
#![allow(unsafe_code)]

use std::ops::Range;
use std::{ptr, slice};

use super::batch::{ABSENT, ALL_ABSENT, Batch, BatchColumn, COUNTING, Form, Locations};
use crate::cpu::{prefetch, prefetch_start};

/// A batch with fewer matches is kept as points, and so joins its neighbours in one loop. Points
/// take four times the memory of slots.
const FEW: usize = 16;

/// Batches that own what they point to, but for the values.
///
/// While it is being filled, its vectors may move. So its batches and columns hold positions in
/// them in place of pointers, until it is sealed.
#[derive(Debug, Default)]
pub(super) struct Part {
    /// The indexes that it covers.
    pub(super) range: Range<u32>,
    /// The sum of the versions of its pages, if it may outlast a change elsewhere.
    pub(super) stamp: Option<u64>,
    /// How many matches it has.
    pub(super) len: usize,
    pub(super) batches: Vec<Batch>,
    columns: Vec<BatchColumn>,
    slots: Vec<u16>,
    indexes: Vec<u32>,
    /// Those of the points, for each column.
    addresses: Vec<Vec<usize>>,
}

// SAFETY: it never touches a value, and all else that it points to is static or its own.
unsafe impl Send for Part {}
// SAFETY: as above, and nothing changes through a shared reference.
unsafe impl Sync for Part {}

/// Whether a list lasts for ever, and so needs no copy.
fn is_static(list: *const u8) -> bool {
    list == COUNTING.as_ptr().cast() || list == ALL_ABSENT.as_ptr().cast()
}

/// Stands for a position until the part is sealed. It is odd, which no static list's address is.
fn pending<T>(position: usize) -> *const T {
    ptr::without_provenance(position * 2 + 1)
}

fn resolve<L, T>(list: &mut *const L, within: &[T]) {
    if list.addr() % 2 == 1 {
        *list = within.as_ptr().wrapping_add(list.addr() / 2).cast();
    }
}

/// Frees a vector's spare room, unless there is little.
pub fn fit<T>(vector: &mut Vec<T>) {
    if vector.capacity() > vector.len() + vector.len() / 4 + 4 {
        vector.shrink_to(vector.len() + vector.len() / 8);
    }
}

impl Part {
    /// Empties it for the indexes from `start` on, and keeps its memory.
    pub(super) fn reset(&mut self, start: u32, stamp: Option<u64>) {
        (self.range, self.stamp, self.len) = (start..start, stamp, 0);
        self.batches.clear();
        self.columns.clear();
        self.slots.clear();
        self.indexes.clear();
        self.addresses.iter_mut().for_each(Vec::clear);
    }

    /// Adds a copy of `batch`, whose positions begin at 0.
    ///
    /// # Safety
    /// The batch must have a column for each of `sizes`, which are those of the values, and what it
    /// points to must be there.
    pub(super) unsafe fn push(&mut self, batch: &Batch, sizes: &[usize]) {
        let len = batch.positions.len();
        self.len += len;
        // SAFETY: the caller vouches for the batch, and each arm reads it in its own form.
        unsafe {
            let columns = slice::from_raw_parts(batch.columns, sizes.len());
            if batch.form == Form::Points {
                self.extend_points(len, columns.len());
                self.indexes
                    .extend_from_slice(slice::from_raw_parts(batch.locations.list.cast(), len));
                for (addresses, column) in self.addresses.iter_mut().zip(columns) {
                    addresses.extend_from_slice(slice::from_raw_parts(column.list.cast(), len));
                }
            } else if len < FEW {
                self.push_as_points(batch, columns, sizes)
            } else {
                self.push_lists(batch, columns)
            }
        }
    }

    /// Makes the last batch one of points, with `count` more positions.
    fn extend_points(&mut self, count: usize, columns: usize) {
        if let Some(last) = self.batches.last_mut().filter(|last| last.form == Form::Points) {
            return last.positions.end += count;
        }
        let list = pending(self.indexes.len());
        self.batches.push(Batch {
            form: Form::Points,
            positions: 0..count,
            locations: Locations::new(0, list),
            columns: pending(self.columns.len()),
        });
        self.columns
            .resize(self.columns.len() + columns, BatchColumn { list, ..BatchColumn::EMPTY });
        self.addresses.resize_with(columns, Vec::new);
    }

    /// # Safety
    /// These must be the columns of `batch`.
    unsafe fn push_as_points(&mut self, batch: &Batch, columns: &[BatchColumn], sizes: &[usize]) {
        self.extend_points(batch.positions.len(), columns.len());
        self.indexes.extend(batch.positions().map(|at| batch.index(at)));
        for ((addresses, column), size) in self.addresses.iter_mut().zip(columns).zip(sizes) {
            // SAFETY: the caller vouches for it.
            addresses.extend(unsafe { batch.slots(column.list) }.iter().map(|&slot| match slot {
                ABSENT => 0,
                slot => column.values.wrapping_add(usize::from(slot) * size).expose_provenance(),
            }));
        }
    }

    /// # Safety
    /// These must be the columns of `batch`.
    unsafe fn push_lists(&mut self, batch: &Batch, columns: &[BatchColumn]) {
        let mut keep = |list: *const u8| {
            if is_static(list) {
                return list;
            }
            let position = pending(self.slots.len());
            // SAFETY: it is the list of one of the columns, or that of the offsets.
            self.slots.extend_from_slice(unsafe { batch.slots(list) });
            position
        };
        let (offsets, first_column) = (keep(batch.locations.list), pending(self.columns.len()));
        for column in columns {
            let list =
                if column.list == batch.locations.list { offsets } else { keep(column.list) };
            self.columns.push(BatchColumn { list, ..*column });
        }
        let locations = Locations { list: offsets, ..batch.locations };
        self.batches.push(Batch { locations, columns: first_column, ..batch.alias() });
    }

    /// Ends the filling. Its batches can be read from now on.
    pub(super) fn seal(&mut self) {
        fit(&mut self.batches);
        fit(&mut self.columns);
        fit(&mut self.slots);
        fit(&mut self.indexes);
        fit(&mut self.addresses);
        self.addresses.iter_mut().for_each(fit);
        for batch in self.batches.iter().filter(|batch| batch.form == Form::Points) {
            let columns = self.columns[batch.columns.addr() / 2..].iter_mut().zip(&self.addresses);
            columns.for_each(|(column, addresses)| resolve(&mut column.list, addresses));
        }
        self.columns.iter_mut().for_each(|column| resolve(&mut column.list, &self.slots));
        for batch in &mut self.batches {
            match batch.form {
                Form::Points => resolve(&mut batch.locations.list, &self.indexes),
                _ => resolve(&mut batch.locations.list, &self.slots),
            }
            resolve(&mut batch.columns, &self.columns);
        }
    }

    /// Asks for the start of each of its lists, which a walk would otherwise wait for in turn.
    #[inline]
    pub(super) fn prefetch(&self) {
        for line in [0, 64, 128] {
            prefetch(self.batches.as_ptr().cast::<u8>().wrapping_add(line));
            prefetch(self.columns.as_ptr().cast::<u8>().wrapping_add(line));
            prefetch(self.slots.as_ptr().cast::<u8>().wrapping_add(line));
        }
    }

    /// Asks for the first values of the batch at a position, if it is a run.
    #[inline]
    pub(super) fn prefetch_run(&self, at: usize) {
        if self.batches.get(at).is_some_and(|batch| batch.form == Form::Run) {
            let width = self.columns.len() / self.batches.len();
            self.columns[at * width..][..width]
                .iter()
                .for_each(|column| prefetch_start(column.values));
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.batches.capacity() * size_of::<Batch>()
            + self.columns.capacity() * size_of::<BatchColumn>()
            + self.slots.capacity() * size_of::<u16>()
            + self.indexes.capacity() * size_of::<u32>()
            + self.addresses.capacity() * size_of::<Vec<usize>>()
            + self.addresses.iter().map(Vec::capacity).sum::<usize>() * size_of::<usize>()
    }
}
