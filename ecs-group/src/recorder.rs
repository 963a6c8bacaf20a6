//! Passing each change of a group on to the delta and the reverse index, if the table has them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::delta::GroupDelta;
use crate::demand::Demand;
use crate::group::Group;
use crate::piece::Piece;
use crate::reverse::ReverseIndex;

/// What must hear of the changes to a table.
#[derive(Default)]
pub(crate) struct Records {
    pub(crate) delta: Option<Box<GroupDelta>>,
    /// Only a search locks it. A change has `&mut`.
    demand: Mutex<Option<Box<Demand>>>,
}

impl Records {
    pub(crate) fn lock_demand(&self) -> MutexGuard<'_, Option<Box<Demand>>> {
        self.demand.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub(crate) fn demand(&mut self) -> &mut Option<Box<Demand>> {
        self.demand.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// The recorder for one group of a table that has this version.
    #[inline]
    pub(crate) fn of(&mut self, group: u32, version: u64) -> Recorder<'_> {
        let demand = self.demand.get_mut().unwrap_or_else(PoisonError::into_inner);
        let index = demand.as_mut().and_then(|demand| demand.kept_up(version));
        Recorder { delta: self.delta.as_deref_mut(), index, group }
    }
}

/// Records the changes to one group.
pub(crate) struct Recorder<'a> {
    delta: Option<&'a mut GroupDelta>,
    index: Option<&'a mut ReverseIndex>,
    group: u32,
}

impl Recorder<'_> {
    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.delta.is_some() || self.index.is_some()
    }

    /// Lets `edit` drop members of a piece.
    #[inline]
    pub(crate) fn piece(&mut self, piece: &mut Piece, edit: impl FnOnce(&mut Piece)) {
        let before = self.is_on().then(|| piece.clone());
        edit(piece);
        if let Some(before) = before.filter(|before| before.len() > piece.len()) {
            self.losses(&mut before.runs(), &mut piece.runs());
        }
    }

    /// Lets `edit` drop members anywhere in the group.
    #[inline(always)]
    pub(crate) fn group(&mut self, group: &mut Group, edit: impl FnOnce(&mut Group)) {
        let before = self.is_on().then(|| group.clone());
        edit(group);
        if let Some(before) = before.filter(|before| before.len() > group.len()) {
            self.losses(&mut before.runs(), &mut group.runs());
        }
    }

    /// Records as lost what `before` has and its subset `after` lacks.
    fn losses(
        &mut self,
        before: &mut dyn Iterator<Item = (u64, u64)>,
        after: &mut dyn Iterator<Item = (u64, u64)>,
    ) {
        // Takes `count` ids from the front of a run.
        let rest =
            |(first, len): (u64, u64), count| (count < len).then(|| (first + count, len - count));
        let (mut old, mut kept) = (before.next(), after.next());
        while let Some((first, len)) = old {
            let count = match kept {
                Some(run) if run.0 == first => {
                    kept = rest(run, len.min(run.1)).or_else(|| after.next());
                    len.min(run.1)
                }
                _ => {
                    let count = kept.map_or(len, |run| len.min(run.0 - first));
                    self.run(first, count, false);
                    count
                }
            };
            old = rest((first, len), count).or_else(|| before.next());
        }
    }

    /// Records that the group gained runs that it lacked, or lost some that it had.
    #[inline]
    pub(crate) fn runs(&mut self, runs: impl IntoIterator<Item = (u64, u64)>, is_gain: bool) {
        if self.is_on() {
            runs.into_iter().for_each(|(first, count)| self.run(first, count, is_gain));
        }
    }

    #[inline(never)]
    fn run(&mut self, first: u64, count: u64, is_gain: bool) {
        if let Some(delta) = &mut self.delta {
            delta.push(self.group, first..first + count, is_gain);
        }
        self.run_in_index(first, count, is_gain);
    }

    /// Records a change that the delta must not have.
    pub(crate) fn run_in_index(&mut self, first: u64, count: u64, is_gain: bool) {
        if let Some(index) = &mut self.index {
            index.set(self.group, [(first, count)], is_gain);
        }
    }
}
