//! The failures on the archive's thread that have not been reported yet.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::ArchiveError;

/// The most failures that are kept for a user who does not poll. Those of saves and backups are
/// always kept.
const MOST_FAILURES: usize = 1024;

struct Failure {
    error: ArchiveError,
    message: String,
    /// The slot that is older than its user believes, unless a later save has succeeded.
    stale_slot: Option<String>,
    /// Whether `Archive::is_busy` has returned `true` because of this failure.
    is_announced: bool,
}

/// The failures, oldest first.
#[derive(Clone, Default)]
pub(super) struct Failures(Arc<Mutex<VecDeque<Failure>>>);

impl Failures {
    fn list(&self) -> MutexGuard<'_, VecDeque<Failure>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn add(&self, error: ArchiveError) {
        let (mut list, message) = (self.list(), error.to_string());
        let (stale_slot, is_asked_for) = match &error {
            ArchiveError::NotSaved { slot, .. } => (Some(slot.clone()), true),
            other => (None, matches!(other, ArchiveError::NotBackedUp { .. })),
        };
        // A full disk fails every write, and counts as one failure until it is reported.
        if let Some(known) = list.iter_mut().find(|known| known.message == message) {
            known.stale_slot = stale_slot;
        } else if is_asked_for || list.len() < MOST_FAILURES {
            list.push_back(Failure { error, message, stale_slot, is_announced: false });
        }
    }

    /// Notes that a save of this slot has succeeded, so the slot is not stale.
    pub(super) fn mark_saved(&self, slot: &str) {
        self.list()
            .iter_mut()
            .for_each(|failure| _ = failure.stale_slot.take_if(|stale| stale == slot));
    }

    /// Whether a failure has come since the last call.
    pub(super) fn announce(&self) -> bool {
        self.list().back_mut().is_some_and(|last| !std::mem::replace(&mut last.is_announced, true))
    }

    /// Takes the oldest failure.
    pub(super) fn take(&self) -> Result<(), ArchiveError> {
        self.list().pop_front().map_or(Ok(()), |failure| Err(failure.error))
    }

    /// Takes the oldest failure that has left `slot` stale, or any slot if that is `None`.
    pub(super) fn take_stale(&self, slot: Option<&str>) -> Result<(), ArchiveError> {
        let mut list = self.list();
        let is_meant = |stale: &str| slot.is_none_or(|slot| slot == stale);
        let found =
            list.iter().position(|failure| failure.stale_slot.as_deref().is_some_and(is_meant));
        found.and_then(|at| list.remove(at)).map_or(Ok(()), |failure| Err(failure.error))
    }
}
