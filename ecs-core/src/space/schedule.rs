//! Where to compact next, and how much of that work an update may do.
//!
//! Each removal earns credit, and moving an index spends it. The credit goes to *dirty* pages in
//! rotation: packing one turns its many holes into one gap above it. Gaps cost little, so they stay
//! until they waste too much memory or index space. Then a *sweep* slides them all up to the top.
//!
//! Each method that makes a step takes `unsplittable`, which gives the run of indexes around an
//! index that must stay consecutive. A step never cuts such a run.

use std::ops::Range;

use super::Space;
use crate::Index;
use crate::mask::{PAGE, page_of, page_start, spans};
use crate::step::CompactionStep;

/// How many indexes one removal pays to move. Under steady churn about one index in twice this many
/// is dead. A higher pace gives longer runs and costlier updates.
const PACE: u64 = 12;
/// The most that one removal or spawn pays when index space is about to run out.
const MAX_PACE: u64 = 256;
/// Credit that an update without removals gets, so that a quiet world ends up compact.
const BASE_CREDIT: i64 = PAGE as i64;
/// An update with removals gets all of `BASE_CREDIT` only if few stores must apply each step, and
/// if the world is so large that passes over it gain more than the step costs.
const FEW_STORES: usize = 8;
const LARGE: u32 = 64 * PAGE;
/// The least that a step costs, in moved indexes.
const STEP_COST: i64 = 512;
/// The cost of a step that moves fewer than 64 indexes. Such a step has only cut off dead indexes
/// at the end, which slowed no pass, so the next step can wait.
const TRIM_COST: i64 = 3072;
/// What looking at a page costs, in moved indexes.
const PAGE_COST: i64 = 64;
/// What a step costs for each pool that it moves, beyond `FEW_STORES`, in moved indexes. A higher
/// cost makes updates cheaper where many types are mixed, and leaves more dead indexes there.
const POOL_COST: i64 = 32;
/// Pages in a step. The pages at both ends are rebuilt twice, so a step should not be tiny, and its
/// values should stay in the cache.
const STEP_PAGES: usize = 8;
/// Waste below this is never worth a sweep.
const TOLERATED: u32 = 8 * PAGE;

#[derive(Clone, Debug, Default)]
pub(super) struct Schedule {
    removals: u64,
    last_top: u32,
    /// Negative when the last step cost more than was left.
    credit: i64,
    /// The page that the rotation or the sweep has reached.
    page: usize,
    sweeping: bool,
    is_running_out: bool,
}

impl Schedule {
    #[inline(always)]
    pub(super) fn earn(&mut self, removals: u16) {
        self.removals += u64::from(removals);
    }
}

impl Space {
    /// How many indexes have died since the last update began.
    #[inline]
    pub fn removals(&self) -> u64 {
        self.schedule.removals
    }

    /// Turns the removals since the last update into credit. Unspent credit lapses, which keeps an
    /// update's cost in proportion to its own removals. `stores` is the number of stores that must
    /// apply each step.
    #[inline]
    pub fn begin_update(&mut self, stores: usize) {
        let kept = self.kept() + self.reserved_len;
        let holes = self.top - kept;
        let running_out = holes > self.room();
        let (mut paying, mut pace) = (std::mem::take(&mut self.schedule.removals), PACE);
        let mut base = BASE_CREDIT;
        if paying > 0 {
            base = base * i64::from(kept.min(LARGE)) / i64::from(LARGE);
            if stores > FEW_STORES {
                base = base * FEW_STORES as i64 / stores as i64;
            }
        }
        if running_out {
            self.release_all();
            // The sweep must reach the top before the spawns use up the remaining room.
            paying = paying.max(self.top.saturating_sub(self.schedule.last_top).into());
            pace = u64::from(4 * kept / (Index::LIMIT - kept)).clamp(PACE, MAX_PACE);
        }
        let wasteful = self.slack > kept / 4 + TOLERATED || self.vacant > kept / 2 + TOLERATED;
        let schedule = &mut self.schedule;
        schedule.credit = schedule.credit.min(0) + base + (paying * pace) as i64;
        (schedule.last_top, schedule.is_running_out) = (self.top, running_out);
        if !schedule.sweeping && self.vacant > 0 && (running_out || wasteful) {
            (schedule.sweeping, schedule.page) = (true, 0);
        }
    }

    /// Takes the next step, if there is work and credit for it.
    pub fn paid_step(
        &mut self,
        unsplittable: impl Fn(u32) -> Range<u32>,
    ) -> Option<CompactionStep> {
        let Schedule { credit, page, sweeping, .. } = self.schedule;
        if credit <= 0 {
            return None;
        }
        let affordable = (credit as u64).div_ceil(PAGE.into()).min(STEP_PAGES as u64) as usize;
        let dirty = self.dirty.next(page);
        let gap = self.page_above_gap(page).filter(|_| sweeping);
        self.schedule.sweeping = gap.is_some();
        let pages = match gap {
            Some(gap) if dirty.is_none_or(|dirty| gap <= dirty) => gap..gap + affordable,
            _ => {
                let first = dirty.or_else(|| self.dirty.next(0))?;
                let run = (first..first + affordable).take_while(|&page| self.dirty.contains(page));
                first..first + run.count()
            }
        };
        let step = self.pack_pages(pages.clone(), unsplittable);
        self.schedule.page = pages.end;
        let cost = step.to().len() as i64 + pages.len() as i64 * PAGE_COST;
        self.schedule.credit -= cost.max(if step.to().len() < 64 { TRIM_COST } else { STEP_COST });
        self.schedule.last_top = self.top;
        Some(step)
    }

    /// Charges the last paid step for moving values in this many `pools`, unless index space is
    /// running out.
    #[inline]
    pub fn charge(&mut self, pools: usize) {
        if !self.schedule.is_running_out {
            self.schedule.credit -= pools.saturating_sub(FEW_STORES) as i64 * POOL_COST;
        }
    }

    /// Takes the next step of closing every hole from `page` upwards, held ones too, and advances
    /// `page`.
    pub fn compact_step(
        &mut self,
        page: &mut usize,
        unsplittable: impl Fn(u32) -> Range<u32>,
    ) -> Option<CompactionStep> {
        self.release_all();
        let gap = self.page_above_gap(*page);
        let limit = gap.unwrap_or(usize::MAX).min(self.dead.len());
        let first = (*page..limit).find(|&page| self.dead[page] > 0).or(gap)?;
        *page = first + STEP_PAGES;
        Some(self.pack_pages(first..*page, unsplittable))
    }

    /// The first page, from `page` on, in which a gap ends.
    fn page_above_gap(&self, page: usize) -> Option<usize> {
        let at = self.gaps.partition_point(|gap| gap.end < page_start(page));
        self.gaps.get(at).map(|gap| page_of(gap.end))
    }

    fn pack_pages(
        &mut self,
        pages: Range<usize>,
        unsplittable: impl Fn(u32) -> Range<u32>,
    ) -> CompactionStep {
        let used = self.used(page_start(pages.start)..page_start(pages.end));
        let used = used.reduce(|all, run| all.start..run.end).expect("the first page is in use");
        // What lies below the first hole would not move.
        let holes = spans(used.start.saturating_sub(1)..used.end)
            .map(|(at, bits)| (at, bits & !self.staying_word(at)));
        let hole = holes
            .filter(|hole| hole.1 != 0)
            .map(|(at, bits)| at as u32 * 64 + bits.trailing_zeros())
            .next();
        let start = hole.map_or(used.start, |hole| hole.saturating_sub(1).max(used.start));
        self.pack(unsplittable(start).start..unsplittable(used.end - 1).end)
    }
}
