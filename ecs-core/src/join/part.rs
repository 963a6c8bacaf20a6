//! The lots of a stretch of indexes, copied out of the room in which a search made them.
#![allow(unsafe_code)]

use std::ops::Range;
use std::{ptr, slice};

use super::lot::{ABSENT, ALL_ABSENT, COUNTING, Form, Lane, Lot, Places};
use crate::cpu::{prefetch, prefetch_start};

/// A lot with fewer matches is kept as points, and so joins its neighbours in one loop. Points take
/// four times the memory of slots.
const FEW: usize = 16;

/// Lots that own what they point to, but for the values.
///
/// While it is being filled, its vectors may move. So its lots and lanes hold positions in them in
/// place of pointers, until it is sealed.
#[derive(Debug, Default)]
pub(super) struct Part {
    /// The indexes that it covers.
    pub(super) range: Range<u32>,
    /// The sum of the versions of its pages, if it may outlast a change elsewhere.
    pub(super) stamp: Option<u64>,
    /// How many matches it has.
    pub(super) len: usize,
    pub(super) lots: Vec<Lot>,
    lanes: Vec<Lane>,
    slots: Vec<u16>,
    indexes: Vec<u32>,
    /// Those of the points, for each lane.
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
        self.lots.clear();
        self.lanes.clear();
        self.slots.clear();
        self.indexes.clear();
        self.addresses.iter_mut().for_each(Vec::clear);
    }

    /// Adds a copy of `lot`, whose positions begin at 0.
    ///
    /// # Safety
    /// The lot must have a lane for each of `sizes`, which are those of the values, and what it
    /// points to must be there.
    pub(super) unsafe fn push(&mut self, lot: &Lot, sizes: &[usize]) {
        let len = lot.positions.len();
        self.len += len;
        // SAFETY: the caller vouches for the lot, and each arm reads it in its own form.
        unsafe {
            let lanes = slice::from_raw_parts(lot.lanes, sizes.len());
            if lot.form == Form::Points {
                self.extend_points(len, lanes.len());
                self.indexes.extend_from_slice(slice::from_raw_parts(lot.places.list.cast(), len));
                for (addresses, lane) in self.addresses.iter_mut().zip(lanes) {
                    addresses.extend_from_slice(slice::from_raw_parts(lane.list.cast(), len));
                }
            } else if len < FEW {
                self.push_as_points(lot, lanes, sizes)
            } else {
                self.push_lists(lot, lanes)
            }
        }
    }

    /// Makes the last lot one of points, with `count` more positions.
    fn extend_points(&mut self, count: usize, lanes: usize) {
        if let Some(last) = self.lots.last_mut().filter(|last| last.form == Form::Points) {
            return last.positions.end += count;
        }
        let list = pending(self.indexes.len());
        self.lots.push(Lot {
            form: Form::Points,
            positions: 0..count,
            places: Places::new(0, list),
            lanes: pending(self.lanes.len()),
        });
        self.lanes.resize(self.lanes.len() + lanes, Lane { list, ..Lane::EMPTY });
        self.addresses.resize_with(lanes, Vec::new);
    }

    /// # Safety
    /// These must be the lanes of `lot`.
    unsafe fn push_as_points(&mut self, lot: &Lot, lanes: &[Lane], sizes: &[usize]) {
        self.extend_points(lot.positions.len(), lanes.len());
        self.indexes.extend(lot.positions().map(|at| lot.index(at)));
        for ((addresses, lane), size) in self.addresses.iter_mut().zip(lanes).zip(sizes) {
            // SAFETY: the caller vouches for it.
            addresses.extend(unsafe { lot.slots(lane.list) }.iter().map(|&slot| match slot {
                ABSENT => 0,
                slot => lane.values.wrapping_add(usize::from(slot) * size).expose_provenance(),
            }));
        }
    }

    /// # Safety
    /// These must be the lanes of `lot`.
    unsafe fn push_lists(&mut self, lot: &Lot, lanes: &[Lane]) {
        let mut keep = |list: *const u8| {
            if is_static(list) {
                return list;
            }
            let position = pending(self.slots.len());
            // SAFETY: it is the list of one of the lanes, or that of the offsets.
            self.slots.extend_from_slice(unsafe { lot.slots(list) });
            position
        };
        let (offsets, first_lane) = (keep(lot.places.list), pending(self.lanes.len()));
        for lane in lanes {
            let list = if lane.list == lot.places.list { offsets } else { keep(lane.list) };
            self.lanes.push(Lane { list, ..*lane });
        }
        let places = Places { list: offsets, ..lot.places };
        self.lots.push(Lot { places, lanes: first_lane, ..lot.alias() });
    }

    /// Ends the filling. Its lots can be read from now on.
    pub(super) fn seal(&mut self) {
        fit(&mut self.lots);
        fit(&mut self.lanes);
        fit(&mut self.slots);
        fit(&mut self.indexes);
        fit(&mut self.addresses);
        self.addresses.iter_mut().for_each(fit);
        for lot in self.lots.iter().filter(|lot| lot.form == Form::Points) {
            let lanes = self.lanes[lot.lanes.addr() / 2..].iter_mut().zip(&self.addresses);
            lanes.for_each(|(lane, addresses)| resolve(&mut lane.list, addresses));
        }
        self.lanes.iter_mut().for_each(|lane| resolve(&mut lane.list, &self.slots));
        for lot in &mut self.lots {
            match lot.form {
                Form::Points => resolve(&mut lot.places.list, &self.indexes),
                _ => resolve(&mut lot.places.list, &self.slots),
            }
            resolve(&mut lot.lanes, &self.lanes);
        }
    }

    /// Asks for the start of each of its lists, which a walk would otherwise wait for in turn.
    #[inline]
    pub(super) fn prefetch(&self) {
        for line in [0, 64, 128] {
            prefetch(self.lots.as_ptr().cast::<u8>().wrapping_add(line));
            prefetch(self.lanes.as_ptr().cast::<u8>().wrapping_add(line));
            prefetch(self.slots.as_ptr().cast::<u8>().wrapping_add(line));
        }
    }

    /// Asks for the first values of the lot at a position, if it is a run.
    #[inline]
    pub(super) fn prefetch_run(&self, at: usize) {
        if self.lots.get(at).is_some_and(|lot| lot.form == Form::Run) {
            let width = self.lanes.len() / self.lots.len();
            self.lanes[at * width..][..width].iter().for_each(|lane| prefetch_start(lane.values));
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.lots.capacity() * size_of::<Lot>()
            + self.lanes.capacity() * size_of::<Lane>()
            + self.slots.capacity() * size_of::<u16>()
            + self.indexes.capacity() * size_of::<u32>()
            + self.addresses.capacity() * size_of::<Vec<usize>>()
            + self.addresses.iter().map(Vec::capacity).sum::<usize>() * size_of::<usize>()
    }
}
