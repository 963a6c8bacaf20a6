//! The net changes to some entities' values, stored as ascending runs of eids.

use ecs_core::raw::{low_bits, ones};
use ecs_eid::Eid;

use crate::types::Cause;

/// The net change to one entity's value over some span of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Added,
    Changed,
    Removed(Cause),
    /// The entity lost its value, and then got another.
    Renewed(Cause),
}

impl Effect {
    /// The net effect of `self` followed by `later`. It keeps the cause of the first loss, since a
    /// value that came and went afterwards may have left no record.
    fn then(self, later: Effect, is_tag: bool) -> Option<Effect> {
        use Effect::{Added, Changed, Removed, Renewed};
        match (self, later) {
            (Added, Removed(_)) => None,
            (Added, _) => Some(Added),
            (Changed, _) => Some(later),
            (Removed(cause) | Renewed(cause), Removed(_)) => Some(Removed(cause)),
            (Removed(Cause::Removed), _) if is_tag => None,
            (Removed(cause) | Renewed(cause), _) => Some(Renewed(cause)),
        }
    }
}

/// The most eids that a run with holes spans.
const SPAN: u64 = 32;

/// Some eids that have the same effect. The first and the last eid of its span are members. A short
/// run may have holes between them, so changes to a scattered tenth of the world take only about
/// one run for every four eids.
#[derive(Clone, Copy, Debug)]
struct EffectRun {
    first: u64,
    /// The number of eids if `is_solid`. Otherwise bit `n` says whether `first + n` is a member.
    len_or_bits: u32,
    is_solid: bool,
    effect: Effect,
}

impl EffectRun {
    #[inline]
    fn end(self) -> u64 {
        self.first
            + u64::from(if self.is_solid { self.len_or_bits } else { self.len_or_bits.ilog2() + 1 })
    }

    /// A bit for each of the 64 eids from `from` on, set for members. `from` must be in the run's
    /// span.
    #[inline]
    fn bits_from(self, from: u64) -> u64 {
        match self.is_solid {
            true => low_bits((self.end() - from).min(64) as u32),
            false => u64::from(self.len_or_bits) >> (from - self.first),
        }
    }
}

/// A list of runs, with no eid in two of them. The runs ascend and their spans do not overlap,
/// unless they were pushed out of order and have not been sorted yet.
#[derive(Clone, Debug, Default)]
pub(super) struct EffectRuns(Vec<EffectRun>);

impl EffectRuns {
    /// How many runs there are.
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds `len` consecutive eids. Calls may come in any order, if [`sort`](Self::sort) follows.
    #[inline]
    pub(super) fn push(&mut self, first: u64, len: u32, effect: Effect) {
        match self.0.last_mut() {
            Some(last) if last.is_solid && last.end() == first && last.effect == effect => {
                last.len_or_bits += len
            }
            _ => self.0.push(EffectRun { first, len_or_bits: len, is_solid: true, effect }),
        }
    }

    /// Adds `first + n` for each bit `n`. These eids must be above all that were pushed before, and
    /// no eid that is pushed later may lie between them.
    #[inline]
    pub(super) fn push_bits(&mut self, mut first: u64, mut bits: u64, effect: Effect) {
        while bits != 0 {
            (first, bits) =
                (first + u64::from(bits.trailing_zeros()), bits >> bits.trailing_zeros());
            let last = self.0.last_mut().filter(|last| last.effect == effect);
            let taken = match last {
                Some(last) if last.is_solid && last.end() == first => {
                    last.len_or_bits += bits.trailing_ones();
                    bits.trailing_ones()
                }
                Some(last) if first - last.first < SPAN => {
                    let skipped = (first - last.first) as u32;
                    last.len_or_bits = (last.bits_from(last.first) | bits << skipped) as u32;
                    last.is_solid = false;
                    SPAN as u32 - skipped
                }
                _ => {
                    let len = bits.trailing_ones();
                    let is_solid = u64::from(len) >= SPAN || bits >> len == 0;
                    let len_or_bits = if is_solid { len } else { bits as u32 };
                    self.0.push(EffectRun { first, len_or_bits, is_solid, effect });
                    if is_solid { len } else { SPAN as u32 }
                }
            };
            (first, bits) = (first.wrapping_add(taken.into()), bits.unbounded_shr(taken));
        }
    }

    /// As [`push_bits`](Self::push_bits), for one eid.
    #[inline]
    pub(super) fn push_one(&mut self, eid: u64, effect: Effect) {
        match self.0.last() {
            Some(last) if eid - last.first < SPAN => self.push_bits(eid, 1, effect),
            _ => self.push(eid, 1, effect),
        }
    }

    /// As [`push_bits`](Self::push_bits), for several sets of bits that do not overlap. A set
    /// without an effect is skipped.
    #[inline]
    pub(super) fn push_parts<const N: usize>(
        &mut self,
        first: u64,
        parts: [(u64, Option<Effect>); N],
    ) {
        let mut present = parts
            .iter()
            .filter_map(|&(bits, effect)| Some((bits, effect?)))
            .filter(|part| part.0 != 0);
        let all = present.clone().fold(0, |all, part| all | part.0);
        let Some((_, effect)) = present.next() else { return };
        if present.all(|part| part.1 == effect) {
            return self.push_bits(first, all, effect);
        }
        for bit in ones(all) {
            let found = parts.iter().find_map(|part| part.1.filter(|_| part.0 >> bit & 1 != 0));
            self.push_bits(first + u64::from(bit), 1, found.unwrap_or(effect));
        }
    }

    /// How many eids have an effect that `is_counted` accepts.
    pub(super) fn count(&self, is_counted: impl Fn(Effect) -> bool) -> usize {
        let count =
            |run: &EffectRun| if run.is_solid { run.len_or_bits } else { run.len_or_bits.count_ones() } as usize;
        self.0.iter().filter(|run| is_counted(run.effect)).map(count).sum()
    }

    pub(super) fn sort(&mut self) {
        self.0.sort_unstable_by_key(|run| run.first);
    }

    #[inline]
    pub(super) fn for_each(&self, mut visit: impl FnMut(Eid, Effect)) {
        for run in &self.0 {
            // One call of `visit`, so that it is inlined.
            let mut parts = if run.is_solid { 1 } else { run.len_or_bits };
            let len = if run.is_solid { u64::from(run.len_or_bits) } else { 1 };
            while parts != 0 {
                let first = run.first + u64::from(parts.trailing_zeros());
                (first..first + len).filter_map(Eid::new).for_each(|eid| visit(eid, run.effect));
                parts &= parts - 1;
            }
        }
    }

    /// The net effect of `self` followed by `later`.
    pub(super) fn then(&self, later: &EffectRuns, is_tag: bool) -> EffectRuns {
        self.combine(later, |first, second| match (first, second) {
            (Some(first), Some(second)) => first.then(second, is_tag),
            _ => first.or(second),
        })
    }

    /// Every eid that is in either list. The effects in the result mean nothing.
    pub(super) fn union(&self, other: &EffectRuns) -> EffectRuns {
        self.combine(other, |_, _| Some(Effect::Changed))
    }

    /// Drops each [`Effect::Changed`] whose eid is also in `later`. A reader learns about that
    /// entity from `later` anyway.
    pub(super) fn without_changes_in(&self, later: &EffectRuns) -> EffectRuns {
        self.combine(later, |ours, theirs| {
            ours.filter(|&e| e != Effect::Changed || theirs.is_none())
        })
    }

    /// Merges two lists. It cuts both wherever a run of either begins or ends, and `choose` gives
    /// the effect of each part from its effects in the two lists.
    fn combine(
        &self,
        other: &EffectRuns,
        choose: impl Fn(Option<Effect>, Option<Effect>) -> Option<Effect>,
    ) -> EffectRuns {
        let (mut sides, mut done) = ([&self.0[..], &other.0[..]], 0);
        let mut all = EffectRuns(Vec::with_capacity(self.len().max(other.len())));
        loop {
            let heads = sides.map(|side| side.first().copied());
            let Some(start) = heads.iter().flatten().map(|run| run.first.max(done)).min() else {
                return all;
            };
            let next_cut = |run: &EffectRun| if run.first > start { run.first } else { run.end() };
            done = heads.iter().flatten().map(next_cut).fold(u64::MAX, u64::min);
            let [ours, theirs] = heads.map(|head| head.filter(|run| run.first <= start));
            let effects = [ours, theirs].map(|run| run.map(|run| run.effect));
            if done - start > SPAN {
                let effect = choose(effects[0], effects[1]);
                effect
                    .into_iter()
                    .for_each(|effect| all.push(start, (done - start) as u32, effect));
            } else {
                let part = low_bits((done - start) as u32);
                let [a, b] =
                    [ours, theirs].map(|run| run.map_or(0, |run| run.bits_from(start) & part));
                let only = |bits: u64, ours, theirs| {
                    (bits, (bits != 0).then(|| choose(ours, theirs)).flatten())
                };
                let both = only(a & b, effects[0], effects[1]);
                all.push_parts(
                    start,
                    [both, only(a & !b, effects[0], None), only(b & !a, None, effects[1])],
                );
            }
            for side in &mut sides {
                if side.first().is_some_and(|run| run.end() == done) {
                    *side = &side[1..];
                }
            }
        }
    }

    /// The effects on `eids`, which must ascend. Costs a search for each run or for each eid,
    /// whichever are fewer.
    pub(super) fn among(&self, eids: &[Eid]) -> EffectRuns {
        let mut found = EffectRuns::default();
        if self.len() <= eids.len() {
            found.push_among(&self.0, eids);
            return found;
        }
        // Each step of a binary search waits for memory. So run one search for each stretch of
        // nearby eids, all in lockstep.
        let stretches = eids.chunk_by(|a, b| b.get() - a.get() <= SPAN);
        let mut searches: Vec<(&[Eid], usize)> = stretches.map(|stretch| (stretch, 0)).collect();
        let mut left = self.len();
        while left > 1 {
            for (stretch, at) in &mut searches {
                let is_above = self.0[*at + left / 2].first <= stretch[0].get();
                *at += std::hint::select_unpredictable(is_above, left / 2, 0);
            }
            left -= left / 2;
        }
        searches.into_iter().for_each(|(stretch, at)| found.push_among(&self.0[at..], stretch));
        found
    }

    fn push_among(&mut self, mut runs: &[EffectRun], mut eids: &[Eid]) {
        while let (Some(run), Some(eid)) = (runs.first(), eids.first().map(|eid| eid.get())) {
            if run.end() <= eid {
                runs = skip_while(runs, |run| run.end() <= eid);
            } else if eid < run.first {
                eids = skip_while(eids, |eid| eid.get() < run.first);
            } else {
                if run.bits_from(eid) & 1 != 0 {
                    self.push(eid, 1, run.effect);
                }
                eids = &eids[1..];
            }
        }
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.0.capacity() * size_of::<EffectRun>()
    }
}

/// Skips the leading items for which `is_early` holds, by galloping search.
fn skip_while<T>(items: &[T], is_early: impl Fn(&T) -> bool) -> &[T] {
    let mut end = 1;
    while items.get(end).is_some_and(&is_early) {
        end *= 2;
    }
    &items[end / 2 + items[end / 2..end.min(items.len())].partition_point(is_early)..]
}
