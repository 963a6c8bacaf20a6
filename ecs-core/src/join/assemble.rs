//! Assembling a search's matches into batches: choosing their form, and locating their values.

use super::advance::Stop;
use super::batch::{Batch, BatchColumn, BatchForm, COUNTING, Locations};
use super::search::{POINTS_CAPACITY, Search};
use super::{Join, Read, Set};
use crate::mask::{Mask, PAGE, page_start};

/// A page with fewer matches leaves most of its cache lines untouched, so it is not prefetched.
const STREAMED: u32 = 96;

impl Join<'_> {
    /// Puts the next batch, which points into `search`, in `out`, and returns whether there was one.
    /// The search has no run left to give.
    #[inline(always)]
    pub(super) fn next_batch(&self, search: &mut Search, out: &mut Batch) -> bool {
        while let Some(stop) = self.next_stop(search, false) {
            let is_found = match stop {
                Stop::Points(len) => self.points(search, len, out),
                Stop::Page(page) => self.open_page(search, page, out),
            };
            if is_found {
                return true;
            }
        }
        false
    }

    /// Puts the first batch of the page at which the search has stopped in `out`, and returns
    /// whether the page has matches. If they form long runs, [`next_run`](Self::next_run) gives the
    /// others.
    #[inline(always)]
    pub(super) fn open_page(&self, search: &mut Search, page: usize, out: &mut Batch) -> bool {
        if let Some(all) = self.match_page(search, page) {
            if self.optional_reads().all(|pool| pool.is_full(page) || pool.lacks_page(page)) {
                search.had_matches = true;
                *out = self.run(search, all, true);
                return true;
            }
            search.mask = Mask::of(all.start % PAGE..all.end - page_start(page));
        }
        let count = search.mask.count();
        if count == 0 {
            return false;
        }
        search.had_matches = true;
        if self.has_long_runs(search, count) {
            search.uncut = 0;
            return self.next_run(search, out);
        }
        *out = self.slots(search, count);
        true
    }

    /// The batch of the `count` matches in the search's mask.
    #[inline(always)]
    fn slots(&self, search: &mut Search, count: u32) -> Batch {
        search.fit(self.reads.len());
        let Search { page, mask, columns, lists, .. } = search;
        let (offsets, lists) = lists.split_first_mut().expect("there is one for the offsets");
        let offsets = if mask.0[0] == u64::MAX && mask.next_run(0) == Some(0..count) {
            &COUNTING[..count as usize]
        } else {
            mask.list(count, offsets);
            &offsets[..count as usize]
        };
        // A separate loop for the usual column, since the others need many more registers.
        let mut is_done = true;
        for (column, read) in columns.iter_mut().zip(&self.reads) {
            let slots = read.pool.spread(*page).filter(|_| read.is_required);
            *column = BatchColumn::of_slots(slots.unwrap_or_default(), offsets);
            is_done &= slots.is_some();
        }
        if !is_done {
            for ((column, list), read) in columns.iter_mut().zip(lists).zip(&self.reads) {
                if column.is_absent() {
                    *column = read.pool.column(*page, (mask, offsets), read.is_required, list);
                }
            }
        }
        let stream = |is_any, read: &Read<'_>| is_any | read.pool.begin_stream(*page);
        let is_streamed = count >= STREAMED && self.reads.iter().fold(false, stream);
        let locations =
            Locations { start: page_start(*page), list: offsets.as_ptr().cast(), is_streamed };
        Batch {
            form: BatchForm::Slots,
            positions: 0..offsets.len(),
            locations,
            columns: columns.as_ptr(),
        }
    }

    /// Puts in `out` those of the search's first `len` indexes that have every required value, and
    /// returns whether there are any.
    #[inline(never)]
    pub(super) fn points(&self, search: &mut Search, mut len: usize, out: &mut Batch) -> bool {
        search.fit(self.reads.len());
        let Search { indexes, steps, addresses, columns, known_column, .. } = search;
        let addresses = &mut addresses[..self.reads.len()];
        // `find_by_steps` writes eight addresses a step, which is wasted on steps of one or two.
        let mut has_steps = (1..len / 2).contains(&steps.len());
        for (column, read) in self.reads.iter().enumerate() {
            columns[column] = BatchColumn::of_points(&addresses[column]);
            let (pool, found, out) = (read.pool, &indexes[..len], &mut addresses[column]);
            let has_all = match self.lead {
                _ if *known_column == Some(column) => true,
                Set::Pool(_) => pool.find_each::<false, false>(found, out),
                // The members of a tag or a view change from frame to frame. Cache misses then lie
                // among hits, where the processor does not overlap them without a prefetch.
                _ if !read.is_required => pool.find_each::<true, false>(found, out),
                _ if has_steps => pool.find_by_steps(indexes, steps, out),
                _ => pool.find_each::<true, true>(found, out),
            };
            if !has_all && read.is_required {
                (len, has_steps) = (drop_lacking(&mut indexes[..len], addresses, column), false);
            }
        }
        let locations = Locations::new(0, indexes.as_ptr().cast());
        let columns = columns.as_ptr();
        *out = Batch { form: BatchForm::Points, positions: 0..len, locations, columns };
        len > 0
    }
}

/// Drops the indexes that have no value in `column`, and their addresses in every column. Returns
/// how many are left.
fn drop_lacking(
    indexes: &mut [u32],
    addresses: &mut [[usize; POINTS_CAPACITY]],
    column: usize,
) -> usize {
    let mut kept = 0;
    for at in 0..indexes.len() {
        let is_kept = addresses[column][at] != 0;
        indexes[kept] = indexes[at];
        addresses.iter_mut().for_each(|column| column[kept] = column[at]);
        kept += usize::from(is_kept);
    }
    kept
}
