//! Assembling a search's matches into batches: choosing their form, and locating their values.

use std::ops::Range;

use super::advance::Stop;
use super::batch::{Batch, BatchColumn, BatchForm, COUNTING, Locations};
use super::search::{POINTS_CAPACITY, Search};
use super::{Join, Set};
use crate::cpu::prefetch_start;
use crate::mask::{Mask, PAGE, page_of, page_start};

/// A page whose runs are this long on average is visited run by run. Shorter runs lose more to
/// mispredicted ends than they gain from vector instructions.
const LONG_RUN: u32 = 32;
/// A page with fewer matches leaves most of its cache lines untouched, so it is not prefetched.
const STREAMED: u32 = 96;

impl Join<'_> {
    /// The next batch, which points into `search`.
    #[inline(always)]
    pub(super) fn next_batch(&self, search: &mut Search) -> Option<Batch> {
        loop {
            if let Some(run) = self.next_run(search) {
                return Some(run);
            }
            let batch = match self.next_stop(search, false)? {
                Stop::Points(len) => self.points(search, len),
                Stop::Page(page) => self.open_page(search, page),
            };
            if batch.is_some() {
                return batch;
            }
        }
    }

    /// The matches of the lead's next page, if the pools' directories show that they are one run.
    /// That holds wherever entities of a kind are clustered or were spawned together. Avoiding the
    /// masks saves most of a small query's cost.
    #[inline(always)]
    pub(super) fn next_plain_run(&self, search: &mut Search) -> Option<Batch> {
        let Set::Pool(lead) = self.required[0].set else { return None };
        let Some(page) = lead.next_page(page_of(search.range.start)) else {
            search.range.start = search.range.end;
            return None;
        };
        let lead_run = lead.only_run(page)?;
        let run = search.range.start.max(lead_run.start)..search.range.end.min(lead_run.end);
        if run.is_empty()
            || !self.is_plain
            || search.uncut != PAGE
            || !self.space.is_page_clean(page)
        {
            return None;
        }
        for required in self.required[1..].iter().filter(|required| !required.is_read) {
            let Set::Pool(pool) = required.set else { return None };
            pool.run_at(&run)?;
        }
        search.fit(self.reads.len());
        for (column, read) in search.columns.iter_mut().zip(&self.reads) {
            *column = match read.pool.run_at(&run) {
                Some(first) => BatchColumn::of_slots(first, &COUNTING),
                None if !read.is_required && read.pool.lacks_page(page) => BatchColumn::absent(),
                None => return None,
            };
        }
        search.range.start = search.range.end.min(page_start(page + 1));
        // The processor cannot predict a jump over pages, and would wait for the values after it.
        if let Some(next) = lead.next_page(page + 1).filter(|&next| next > page + 1)
            && let Some(next) = lead.only_run(next)
        {
            for read in &self.reads {
                read.pool.run_at(&next).into_iter().for_each(prefetch_start);
            }
        }
        Some(batch_of_run(search, run))
    }

    /// The batch of the page at which the search has stopped. `None` if the page has no matches, or
    /// has long runs, which [`next_run`](Self::next_run) then gives one by one.
    #[inline(always)]
    pub(super) fn open_page(&self, search: &mut Search, page: usize) -> Option<Batch> {
        let mut optional = self.reads.iter().filter(|read| !read.is_required);
        if let Some(all) = self.match_page(search, page) {
            if optional.clone().all(|read| read.pool.covers(page, &Mask::FULL).is_some()) {
                return Some(self.run(search, all));
            }
            search.mask = Mask::of(all.start % PAGE..all.end - page_start(page));
        }
        let count = search.mask.count();
        if count == 0 {
            return None;
        }
        search.had_matches = true;
        if count >= LONG_RUN
            && count >= LONG_RUN * (search.mask.count_runs() - 1)
            && optional.all(|read| read.pool.covers(page, &search.mask).is_some())
        {
            search.uncut = 0;
            return None;
        }
        Some(self.slots(search, count))
    }

    /// The next run of a page that is being cut into runs.
    #[inline(always)]
    pub(super) fn next_run(&self, search: &mut Search) -> Option<Batch> {
        let from = std::mem::replace(&mut search.uncut, PAGE);
        let (run, origin) = (search.mask.next_run(from)?, page_start(search.page));
        search.uncut = run.end;
        Some(self.run(search, origin + run.start..origin + run.end))
    }

    #[inline(always)]
    fn run(&self, search: &mut Search, run: Range<u32>) -> Batch {
        search.fit(self.reads.len());
        for (column, read) in search.columns.iter_mut().zip(&self.reads) {
            *column = read.pool.column_from(run.start);
        }
        batch_of_run(search, run)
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
        let mut is_streamed = false;
        for ((column, list), read) in columns.iter_mut().zip(lists).zip(&self.reads) {
            *column = read.pool.column(*page, (mask, offsets), read.is_required, list);
            is_streamed |= count >= STREAMED && read.pool.begin_stream(*page);
        }
        let locations =
            Locations { start: page_start(*page), list: offsets.as_ptr().cast(), is_streamed };
        Batch {
            form: BatchForm::Slots,
            positions: 0..offsets.len(),
            locations,
            columns: columns.as_ptr(),
        }
    }

    /// The batch of those of the search's first `len` indexes that have every required value.
    #[inline(never)]
    pub(super) fn points(&self, search: &mut Search, mut len: usize) -> Option<Batch> {
        search.fit(self.reads.len());
        let Search { indexes, steps, addresses, columns, known_column, .. } = search;
        let addresses = &mut addresses[..self.reads.len()];
        // `find_by_steps` writes eight addresses a step, which is wasted on steps of one or two.
        let mut has_steps = (1..len / 2).contains(&steps.len());
        for (column, read) in self.reads.iter().enumerate() {
            columns[column] = BatchColumn::of_points(&addresses[column]);
            let (pool, found, out) = (read.pool, &indexes[..len], &mut addresses[column]);
            let has_all = match self.required[0].set {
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
        (len > 0).then_some(Batch {
            form: BatchForm::Points,
            positions: 0..len,
            locations,
            columns,
        })
    }
}

/// The batch of a run whose columns are already in the search.
#[inline(always)]
fn batch_of_run(search: &Search, run: Range<u32>) -> Batch {
    let locations = Locations::new(run.start, COUNTING.as_ptr().cast());
    Batch {
        form: BatchForm::Run,
        positions: 0..run.len(),
        locations,
        columns: search.columns.as_ptr(),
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
