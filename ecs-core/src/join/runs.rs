//! Batches of adjacent matches: a page that is one run, and a page that is cut into long runs.

use std::ops::Range;

use super::batch::{Batch, BatchColumn, BatchForm, COUNTING, Locations};
use super::search::Search;
use super::walk::WalkPosition;
use super::{Join, Set};
use crate::cpu::prefetch_start;
use crate::mask::{PAGE, page_of, page_start};

/// A page whose runs are this long on average is visited run by run. Shorter runs lose more to
/// mispredicted ends than they gain from vector instructions.
const LONG_RUN: u32 = 32;

impl Join<'_> {
    /// Puts the matches of the lead's next page in `walk`, if the pools' directories show that they
    /// are one run. That holds wherever entities of a kind are clustered or were spawned together.
    /// It reads no mask and needs no [`Search`], which would be most of a small query's cost.
    #[inline(always)]
    pub(super) fn next_plain_run(&self, walk: &mut WalkPosition) -> Option<()> {
        let (Set::Pool(lead), None) = (self.lead, &self.rare) else { return None };
        let WalkPosition { range, columns, batch, .. } = walk;
        let Some(page) = lead.next_page(page_of(range.start)) else {
            range.start = range.end;
            return None;
        };
        let lead_run = lead.only_run(page)?;
        let run = range.start.max(lead_run.start)..range.end.min(lead_run.end);
        if run.is_empty() || self.space.has_dead(page) || !self.passes_whole(&run) {
            return None;
        }
        for (column, read) in columns.get_mut(..self.reads.len())?.iter_mut().zip(&self.reads) {
            column.write(match read.pool.run_at(&run) {
                Some(first) => BatchColumn::of_slots(first, &COUNTING),
                None if !read.is_required && read.pool.lacks_page(page) => BatchColumn::absent(),
                None => return None,
            });
        }
        *batch = batch_of_run(run, columns.as_ptr().cast());
        let next = lead.next_page(page + 1);
        range.start = next.map_or(range.end, |next| page_start(next).min(range.end));
        if let Some(next) = next.filter(|&next| next > page + 1) {
            self.prefetch_run(lead.only_run(next));
        }
        Some(())
    }

    /// Whether the sets that are not read are known to let all of `run` pass.
    #[inline(always)]
    fn passes_whole(&self, run: &Range<u32>) -> bool {
        self.required.iter().all(|set| matches!(set, Set::Pool(pool) if pool.run_at(run).is_some()))
            && self.excluded.iter().all(|set| set.lacks_page(page_of(run.start)))
    }

    /// The processor cannot predict a jump over pages, and would wait for the values after it.
    #[inline(never)]
    fn prefetch_run(&self, run: Option<Range<u32>>) {
        let Some(run) = run else { return };
        self.reads.iter().filter_map(|read| read.pool.run_at(&run)).for_each(prefetch_start);
    }

    /// Whether the `count` matches in the search's mask form long runs, and each optional pool has
    /// a value for all of them or for none.
    #[inline(always)]
    pub(super) fn has_long_runs(&self, search: &Search, count: u32) -> bool {
        let (mask, is_long) =
            (&search.mask, |runs: u32| count >= LONG_RUN * runs.saturating_sub(1));
        // In most pages of scattered matches, one word decides.
        count >= LONG_RUN
            && is_long((mask.0[0] & !(mask.0[0] << 1)).count_ones())
            && is_long(mask.count_runs())
            && self.optional_reads().all(|pool| pool.covers(search.page, mask).is_some())
    }

    /// Puts the next run of a page that is being cut into runs in `out`, and returns whether there
    /// was one.
    #[inline(always)]
    pub(super) fn next_run(&self, search: &mut Search, out: &mut Batch) -> bool {
        let from = std::mem::replace(&mut search.uncut, PAGE);
        let Some(run) = search.mask.next_run(from) else { return false };
        let origin = page_start(search.page);
        search.uncut = run.end;
        *out = self.run(search, origin + run.start..origin + run.end, from == 0);
        true
    }

    /// The batch of `run`, for all or none of whose indexes each pool has a value. Unless it
    /// `is_first` in its page, a pool that had none for the last run has none for this.
    #[inline(always)]
    pub(super) fn run(&self, search: &mut Search, run: Range<u32>, is_first: bool) -> Batch {
        search.fit(self.reads.len());
        for (column, read) in search.columns.iter_mut().zip(&self.reads) {
            if is_first || !column.is_absent() {
                *column = read.pool.column_from(run.start, read.is_required);
            }
        }
        batch_of_run(run, search.columns.as_ptr())
    }
}

#[inline(always)]
fn batch_of_run(run: Range<u32>, columns: *const BatchColumn) -> Batch {
    let locations = Locations::new(run.start, COUNTING.as_ptr().cast());
    Batch { form: BatchForm::Run, positions: 0..(run.end - run.start) as usize, locations, columns }
}
