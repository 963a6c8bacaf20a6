//! The lookups that a join makes in a pool.

use std::ops::Range;
use std::ptr;

use super::page::PageEntry;
use super::raw::RawPool;
use super::sparse::REGION;
use crate::cpu::{dispatch, prefetch};
use crate::mask::{Mask, PAGE, WORDS, page_of, page_start};

impl RawPool {
    /// The first page at or after `from` that has a value.
    #[inline(always)]
    pub fn next_page(&self, from: usize) -> Option<usize> {
        self.occupied.next(from)
    }

    /// Which of the 64 indexes from `at * 64` have a value.
    #[inline]
    pub fn word(&self, at: usize) -> u64 {
        self.word_unless_sparse(at).unwrap_or_else(|| {
            let listed = self.sparse_from(at).take_while(|index| *index as usize / 64 == at);
            listed.fold(0, |word, index| word | 1 << (index % 64))
        })
    }

    /// As [`word`](Self::word), or `None` if the page has no dense block.
    #[inline(always)]
    pub(crate) fn word_unless_sparse(&self, at: usize) -> Option<u64> {
        let entry = self.pages.get(at / WORDS)?;
        if entry.full().is_some() {
            return Some(u64::MAX);
        }
        Some(entry.dense.as_deref()?.mask.0[at % WORDS])
    }

    /// The first word at or after `from` that has a value.
    pub fn next_word(&self, mut from: usize) -> Option<usize> {
        loop {
            let page = self.next_page(from / WORDS)?;
            let mut words = from.max(page * WORDS)..(page + 1) * WORDS;
            from = words.end;
            let found = match self.block(page) {
                Some(dense) => words.find(|at| dense.mask.0[at % WORDS] != 0),
                None => self.sparse_from(words.start).next().map(|index| index as usize / 64),
            };
            if found.is_some() {
                return found;
            }
        }
    }

    /// The indexes of a page in a sparse block, from word `at` to the end of the page.
    fn sparse_from(&self, at: usize) -> impl Iterator<Item = u32> {
        let page = at / WORDS;
        let listed = self.regions.get(page / REGION).map_or(&[][..], |sparse| {
            &sparse.indexes[sparse.slot(at as u32 * 64)..sparse.slots(page).end]
        });
        listed.iter().map(|index| index.get())
    }

    /// Whether every index of `page` has a value.
    #[inline(always)]
    pub fn is_full(&self, page: usize) -> bool {
        self.pages.get(page).is_some_and(|entry| entry.full().is_some())
    }

    /// Whether `page` has a dense block.
    #[inline(always)]
    pub(crate) fn is_dense(&self, page: usize) -> bool {
        self.block(page).is_some()
    }

    /// The indexes of `page` that have a value, if they are known to be one run.
    #[inline(always)]
    pub(crate) fn only_run(&self, page: usize) -> Option<Range<u32>> {
        self.pages.get(page)?.only_run()
    }

    /// Whether no index of `page` has a value.
    #[inline(always)]
    pub(crate) fn lacks_page(&self, page: usize) -> bool {
        !self.occupied.contains(page)
    }

    /// The address of the first value of `run`, if the directory shows that the pool has all of its
    /// values. `run` must not be empty.
    #[inline(always)]
    pub(crate) fn run_at(&self, run: &Range<u32>) -> Option<*mut u8> {
        let (entry, size) = (self.pages.get(page_of(run.start))?, self.shape.layout.size());
        entry.shortcut(run.end - 1, size).and(entry.shortcut(run.start, size))
    }

    /// Keeps those of these offsets of `page` that have a value.
    #[inline(always)]
    pub fn restrict(&self, page: usize, offsets: &mut Mask) {
        match self.block(page) {
            _ if self.is_full(page) => {}
            Some(dense) => offsets.intersect(&dense.mask),
            None => offsets.intersect(&self.mask(page)),
        }
    }

    /// The slot of offset 0, if `page` keeps each value in the slot of its offset.
    #[inline(always)]
    pub fn spread(&self, page: usize) -> Option<*mut u8> {
        self.pages.get(page)?.spread()
    }

    /// The pages of `range` that have a value, each with the offsets that lie in the range.
    pub fn pages_in(&self, range: Range<u32>) -> Vec<(usize, Mask)> {
        let pages = std::iter::successors(self.next_page(page_of(range.start)), |page| {
            self.next_page(page + 1)
        });
        let offsets = |page| {
            let offset = |index: u32| index.saturating_sub(page_start(page)).min(PAGE);
            (page, Mask::of(offset(range.start)..offset(range.end)))
        };
        pages.take_while(|&page| page_start(page) < range.end).map(offsets).collect()
    }

    /// Every index with the address of its value, ascending.
    pub fn entries(&self) -> impl Iterator<Item = (u32, *mut u8)> {
        self.occupied.iter().flat_map(move |page| {
            let (mask, mut from) = (self.mask(page), 0);
            let runs =
                std::iter::from_fn(move || mask.next_run(from).inspect(|run| from = run.end));
            runs.flat_map(move |run| {
                let start = page_start(page) + run.start;
                let first = self.get(start).unwrap_or(ptr::null_mut());
                let size = self.shape.layout.size();
                (0..run.len()).map(move |at| (start + at as u32, first.wrapping_add(at * size)))
            })
        })
    }

    /// Writes the address of the value at each of `indexes`, or zero, to `out`, and returns whether
    /// all have a value. `PREFETCHES` prefetches the values, so that their cache misses overlap.
    /// `IS_FILTERED` says that each index in a dense block is known to have a value.
    #[inline(never)]
    pub(crate) fn find_each<const PREFETCHES: bool, const IS_FILTERED: bool>(
        &self,
        indexes: &[u32],
        out: &mut [usize],
    ) -> bool {
        let out = &mut out[..indexes.len()];
        let (pages, size, mut has_all) = (&self.pages[..], self.shape.layout.size(), true);
        // A small value may reach into a second cache line.
        let last = size.clamp(1, 64) - 1;
        for (&index, out) in indexes.iter().zip(out) {
            let quick = pages.get(page_of(index)).and_then(|entry| match IS_FILTERED {
                true => entry.spread().map(|at| at.wrapping_add((index % PAGE) as usize * size)),
                false => entry.shortcut(index, size),
            });
            let address = quick.unwrap_or_else(|| {
                std::hint::cold_path();
                let address = self.get(index);
                has_all &= address.is_some();
                address.unwrap_or(ptr::null_mut())
            });
            if PREFETCHES {
                prefetch(address);
                prefetch(address.wrapping_add(last));
            }
            *out = address.expose_provenance();
        }
        has_all
    }

    /// As [`find_each`](Self::find_each) with both flags set, eight indexes at a time. Between two
    /// `steps` there are at most eight indexes, all in one page. Both lists have room for eight
    /// from each step.
    pub(crate) fn find_by_steps<const N: usize>(
        &self,
        indexes: &[u32; N],
        steps: &[u16],
        out: &mut [usize; N],
    ) -> bool {
        let (size, mut has_all, mut steps) = (self.shape.layout.size(), true, steps);
        while steps.len() > 1 {
            if let Ok(size) = u16::try_from(size) {
                steps = dispatch(
                    indexes,
                    &mut *out,
                    #[inline(always)]
                    |indexes, out| find_spread((&self.pages, size.into()), indexes, steps, out),
                );
            }
            if let &[start, end, ..] = steps {
                let (start, end) = (usize::from(start), usize::from(end));
                has_all &= self.find_each::<true, true>(&indexes[start..end], &mut out[start..]);
                steps = &steps[1..];
            }
        }
        has_all
    }

    /// Lists the pool's indexes from the start of `range`, and their addresses, for as long as they
    /// are in sparse blocks and fit. Returns their number, and moves the start of `range` past
    /// them.
    #[inline(never)]
    pub(crate) fn gather(
        &self,
        range: &mut Range<u32>,
        indexes: &mut [u32],
        addresses: &mut [usize],
    ) -> usize {
        assert!(indexes.len() <= addresses.len());
        let dense = self.dense.next(page_of(range.start));
        let stop = dense.map_or(range.end, |page| page_start(page).clamp(range.start, range.end));
        let (mut len, size, mut start) = (0, self.shape.layout.size(), range.start);
        while start < stop && len < indexes.len() {
            let region = page_of(start) / REGION;
            let Some(sparse) = self.regions.get(region).filter(|sparse| !sparse.indexes.is_empty())
            else {
                let next = self.next_page((region + 1) * REGION);
                start = next.map_or(stop, |page| page_start(page / REGION * REGION).min(stop));
                continue;
            };
            let end = page_start((region + 1) * REGION);
            let first = if start == page_start(region * REGION) { 0 } else { sparse.slot(start) };
            let last = if stop >= end { sparse.indexes.len() } else { sparse.slot(stop) };
            let count = (last - first).min(indexes.len() - len);
            let (listed, mut address) =
                (&sparse.indexes[first..][..count], sparse.values.slot(first));
            let outputs = indexes[len..].iter_mut().zip(&mut addresses[len..]);
            for (listed, (index, out)) in listed.iter().zip(outputs) {
                (*index, *out) = (listed.get(), address.expose_provenance());
                address = address.wrapping_add(size);
            }
            len += count;
            start = if first + count < last {
                sparse.indexes[first + count].get()
            } else {
                end.min(stop)
            };
        }
        range.start = start;
        len
    }
}

/// The loop of [`RawPool::find_by_steps`]. It stops at a page that is not spread, and returns the
/// steps from there on.
#[inline(always)]
fn find_spread<'s, const N: usize>(
    (pages, size): (&[PageEntry], u32),
    indexes: &[u32; N],
    mut steps: &'s [u16],
    out: &mut [usize; N],
) -> &'s [u16] {
    let (mut start, last) = (usize::from(steps[0]).min(N - 8), size.clamp(1, 64) as usize - 1);
    while let &[_, end, ..] = steps
        && let Some(slots) = pages.get(page_of(indexes[start])).and_then(PageEntry::spread)
    {
        let slots = slots.expose_provenance();
        for at in start..start + 8 {
            out[at] = slots + (indexes[at] % PAGE * size) as usize;
        }
        let end = usize::from(end - 1).min(N - 9);
        let (low, high) = (out[start], out[end].wrapping_add(last));
        for address in [low, low.midpoint(high), high] {
            prefetch(ptr::without_provenance(address));
        }
        (start, steps) = (end + 1, &steps[1..]);
    }
    steps
}
