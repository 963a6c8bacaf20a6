//! Making lots of what a search finds: choosing their form, and finding their values.

use std::ops::Range;

use super::batch::{Batch, BatchColumn, COUNTING, Form, Locations};
use super::room::{ROOM, Room};
use super::search::Stop;
use super::{Join, Set};
use crate::cpu::prefetch_start;
use crate::mask::{Mask, PAGE, page_of, page_start};

/// A page whose runs are this long on average is visited run by run. Shorter runs lose more to
/// mispredicted ends than they gain from vector instructions.
const LONG_RUN: u32 = 32;
/// Fewer matches in a page leave most of its cache lines untouched, so it is not streamed.
const STREAMED: u32 = 96;

impl Join<'_> {
    /// The next lot, which points into `room`.
    #[inline(always)]
    pub(super) fn next_batch(&self, room: &mut Room) -> Option<Batch> {
        loop {
            if let Some(run) = self.next_run(room) {
                return Some(run);
            }
            let batch = match self.next_stop(room, false)? {
                Stop::Points(len) => self.points(room, len),
                Stop::Page(page) => self.open_page(room, page),
            };
            if batch.is_some() {
                return batch;
            }
        }
    }

    /// The matches of the lead's next page, if it takes no mask to see that they are one run. That is so
    /// wherever a kind is clustered or was spawned together, and is most of a small query's cost.
    #[inline(always)]
    pub(super) fn next_plain_run(&self, room: &mut Room) -> Option<Batch> {
        let Set::Pool(lead) = self.required[0].set else { return None };
        let Some(page) = lead.next_page(page_of(room.range.start)) else {
            room.range.start = room.range.end;
            return None;
        };
        let own = lead.only_run(page)?;
        let run = room.range.start.max(own.start)..room.range.end.min(own.end);
        if run.is_empty() || !self.is_plain || room.uncut != PAGE || !self.space.is_page_clean(page)
        {
            return None;
        }
        for required in self.required[1..].iter().filter(|required| !required.is_read) {
            let Set::Pool(pool) = required.set else { return None };
            pool.run_at(&run)?;
        }
        room.fit(self.reads.len());
        for (column, read) in room.columns.iter_mut().zip(&self.reads) {
            *column = match read.pool.run_at(&run) {
                Some(first) => BatchColumn::of_slots(first, &COUNTING),
                None if !read.is_required && read.pool.lacks_page(page) => BatchColumn::absent(),
                None => return None,
            };
        }
        room.range.start = room.range.end.min(page_start(page + 1));
        // A processor does not foresee a leap, and would wait for the memory behind it.
        if let Some(next) = lead.next_page(page + 1).filter(|&next| next > page + 1)
            && let Some(next) = lead.only_run(next)
        {
            for read in &self.reads {
                read.pool.run_at(&next).into_iter().for_each(prefetch_start);
            }
        }
        Some(batch_of_run(room, run))
    }

    /// The lot of the page at which the search has stopped. Where there is none, or are several,
    /// they come from [`next_run`](Self::next_run).
    #[inline(always)]
    pub(super) fn open_page(&self, room: &mut Room, page: usize) -> Option<Batch> {
        let mut optional = self.reads.iter().filter(|read| !read.is_required);
        if let Some(all) = self.match_page(room, page) {
            if optional.clone().all(|read| read.pool.covers(page, &Mask::FULL).is_some()) {
                return Some(self.run(room, all));
            }
            room.mask = Mask::of(all.start % PAGE..all.end - page_start(page));
        }
        let count = room.mask.count();
        if count == 0 {
            return None;
        }
        room.had_matches = true;
        if count >= LONG_RUN
            && count >= LONG_RUN * (room.mask.count_runs() - 1)
            && optional.all(|read| read.pool.covers(page, &room.mask).is_some())
        {
            room.uncut = 0;
            return None;
        }
        Some(self.slots(room, count))
    }

    /// The next run of a page that is being cut into runs.
    #[inline(always)]
    pub(super) fn next_run(&self, room: &mut Room) -> Option<Batch> {
        let from = std::mem::replace(&mut room.uncut, PAGE);
        let (run, origin) = (room.mask.next_run(from)?, page_start(room.page));
        room.uncut = run.end;
        Some(self.run(room, origin + run.start..origin + run.end))
    }

    #[inline(always)]
    fn run(&self, room: &mut Room, run: Range<u32>) -> Batch {
        room.fit(self.reads.len());
        for (column, read) in room.columns.iter_mut().zip(&self.reads) {
            *column = read.pool.column_from(run.start);
        }
        batch_of_run(room, run)
    }

    /// The `count` matches of the room's mask.
    #[inline(always)]
    fn slots(&self, room: &mut Room, count: u32) -> Batch {
        room.fit(self.reads.len());
        let Room { page, mask, columns, lists, .. } = room;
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
        let places =
            Locations { start: page_start(*page), list: offsets.as_ptr().cast(), is_streamed };
        Batch { form: Form::Slots, positions: 0..offsets.len(), places, columns: columns.as_ptr() }
    }

    /// Those of the room's first `len` indexes that have every value which is required.
    #[inline(never)]
    pub(super) fn points(&self, room: &mut Room, mut len: usize) -> Option<Batch> {
        room.fit(self.reads.len());
        let Room { indexes, steps, addresses, columns, known, .. } = room;
        let addresses = &mut addresses[..self.reads.len()];
        // Steps of one or two indexes would mostly write surplus.
        let mut has_steps = (1..len / 2).contains(&steps.len());
        for (column, read) in self.reads.iter().enumerate() {
            columns[column] = BatchColumn::of_points(&addresses[column]);
            let (pool, found, out) = (read.pool, &indexes[..len], &mut addresses[column]);
            let has_all = match self.required[0].set {
                _ if *known == Some(column) => true,
                Set::Pool(_) => pool.find_each::<false, false>(found, out),
                // The members of a tag or a view change from frame to frame, so misses hide among
                // hits, where the processor cannot overlap them by itself.
                _ if !read.is_required => pool.find_each::<true, false>(found, out),
                _ if has_steps => pool.find_by_steps(indexes, steps, out),
                _ => pool.find_each::<true, true>(found, out),
            };
            if !has_all && read.is_required {
                (len, has_steps) = (drop_lacking(&mut indexes[..len], addresses, column), false);
            }
        }
        let places = Locations::new(0, indexes.as_ptr().cast());
        let columns = columns.as_ptr();
        (len > 0).then_some(Batch { form: Form::Points, positions: 0..len, places, columns })
    }
}

/// The lot of a run whose lanes the room has.
#[inline(always)]
fn batch_of_run(room: &Room, run: Range<u32>) -> Batch {
    let places = Locations::new(run.start, COUNTING.as_ptr().cast());
    Batch { form: Form::Run, positions: 0..run.len(), places, columns: room.columns.as_ptr() }
}

/// Drops the indexes, and their addresses, that have none in `column`. Returns how many are left.
fn drop_lacking(indexes: &mut [u32], addresses: &mut [[usize; ROOM]], column: usize) -> usize {
    let mut kept = 0;
    for at in 0..indexes.len() {
        let is_kept = addresses[column][at] != 0;
        indexes[kept] = indexes[at];
        addresses.iter_mut().for_each(|column| column[kept] = column[at]);
        kept += usize::from(is_kept);
    }
    kept
}
