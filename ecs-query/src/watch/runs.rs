//! What has become of the values of some entities, as ascending runs of eids.

use ecs_eid::Eid;

use super::Cause;

/// The net result, for one entity, of all that happened in some span of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Added,
    Changed,
    Removed(Cause),
    /// It lost its value, and has another.
    Renewed(Cause),
}

impl Effect {
    /// This and then `later`. The cause is that of the first loss, since a value that came and went
    /// afterwards may have left no trace.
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

#[derive(Clone, Copy, Debug)]
struct Run {
    first: u64,
    len: u32,
    effect: Effect,
}

impl Run {
    fn end(self) -> u64 {
        self.first + u64::from(self.len)
    }
}

/// No eid is in two of them. They ascend, unless they were pushed out of order and are not sorted
/// yet.
#[derive(Clone, Debug, Default)]
pub(super) struct Runs(Vec<Run>);

impl Runs {
    /// How many runs there are.
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(super) fn push(&mut self, first: u64, len: u32, effect: Effect) {
        match self.0.last_mut() {
            Some(last) if last.end() == first && last.effect == effect => last.len += len,
            _ => self.0.push(Run { first, len, effect }),
        }
    }

    /// How many eids have an effect that `is_counted`.
    pub(super) fn count(&self, is_counted: impl Fn(Effect) -> bool) -> usize {
        self.0.iter().filter(|run| is_counted(run.effect)).map(|run| run.len as usize).sum()
    }

    pub(super) fn sort(&mut self) {
        self.0.sort_unstable_by_key(|run| run.first);
    }

    #[inline]
    pub(super) fn for_each(&self, mut visit: impl FnMut(Eid, Effect)) {
        for run in &self.0 {
            (run.first..run.end()).filter_map(Eid::new).for_each(|eid| visit(eid, run.effect));
        }
    }

    /// The net result of these and then `later`.
    pub(super) fn then(&self, later: &Runs, is_tag: bool) -> Runs {
        self.combine(later, |first, second| match (first, second) {
            (Some(first), Some(second)) => first.then(second, is_tag),
            _ => first.or(second),
        })
    }

    /// Every eid that is in either. Their effects mean nothing.
    pub(super) fn union(&self, other: &Runs) -> Runs {
        self.combine(other, |_, _| Some(Effect::Changed))
    }

    /// These without the changes to eids that `later` has too, which tells a reader as much.
    pub(super) fn without_changes_in(&self, later: &Runs) -> Runs {
        self.combine(later, |own, theirs| own.filter(|&e| e != Effect::Changed || theirs.is_none()))
    }

    /// Cuts both wherever a run of either begins or ends, and lets `choose` say what each part has.
    fn combine(
        &self,
        other: &Runs,
        choose: impl Fn(Option<Effect>, Option<Effect>) -> Option<Effect>,
    ) -> Runs {
        let (mut sides, mut done) = ([&self.0[..], &other.0[..]], 0);
        let mut all = Runs(Vec::with_capacity(self.len().max(other.len())));
        loop {
            let heads = sides.map(|side| side.first().copied());
            let Some(start) = heads.iter().flatten().map(|run| run.first.max(done)).min() else {
                return all;
            };
            let next_cut = |run: &Run| if run.first > start { run.first } else { run.end() };
            done = heads.iter().flatten().map(next_cut).fold(u64::MAX, u64::min);
            let [own, theirs] = heads.map(|head| head.filter(|run| run.first <= start));
            if let Some(effect) = choose(own.map(|run| run.effect), theirs.map(|run| run.effect)) {
                all.push(start, (done - start) as u32, effect);
            }
            for side in &mut sides {
                if side.first().is_some_and(|run| run.end() == done) {
                    *side = &side[1..];
                }
            }
        }
    }

    /// What it has for the ascending `eids`. Costs a search for each of whichever are fewer.
    pub(super) fn among(&self, mut eids: &[Eid]) -> Runs {
        let (mut runs, mut found) = (&self.0[..], Runs::default());
        while let (Some(run), Some(eid)) = (runs.first(), eids.first().map(|eid| eid.get())) {
            if run.end() <= eid {
                runs = skip_while(runs, |run| run.end() <= eid);
            } else if eid < run.first {
                eids = skip_while(eids, |eid| eid.get() < run.first);
            } else {
                found.push(eid, 1, run.effect);
                eids = &eids[1..];
            }
        }
        found
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.0.capacity() * size_of::<Run>()
    }
}

/// Passes the items at the front that `is_early`, in steps that double.
fn skip_while<T>(items: &[T], is_early: impl Fn(&T) -> bool) -> &[T] {
    let mut end = 1;
    while items.get(end).is_some_and(&is_early) {
        end *= 2;
    }
    &items[end / 2 + items[end / 2..end.min(items.len())].partition_point(is_early)..]
}
