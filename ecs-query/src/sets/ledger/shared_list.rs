//! A list that clones share, so that an edit after a clone copies little of it.

use std::ops::Range;
use std::sync::Arc;

/// The most items in a segment. An edit copies one segment, and after a clone also a pointer to
/// each.
const SEGMENT_ITEMS: usize = 32;

/// The shared allocations that have been counted.
#[derive(Default)]
pub(crate) struct CountedAllocations(hashbrown::HashSet<usize>);

impl CountedAllocations {
    /// The size of what `shared` points to, with what `more` adds for it. 0 if that has been
    /// counted.
    pub(crate) fn count<T: ?Sized>(
        &mut self,
        shared: &Arc<T>,
        more: impl FnOnce(&mut CountedAllocations) -> usize,
    ) -> usize {
        let is_new = self.0.insert(Arc::as_ptr(shared).addr());
        if is_new { 2 * size_of::<usize>() + size_of_val(&**shared) + more(self) } else { 0 }
    }
}

/// Some items, with the position of the first in the list. No segment is empty.
type Segment<T> = (usize, Arc<[T]>);

#[derive(Clone)]
pub(super) struct SharedList<T>(Option<Arc<Vec<Segment<T>>>>);

impl<T> Default for SharedList<T> {
    fn default() -> Self {
        SharedList(None)
    }
}

impl<T: Clone> SharedList<T> {
    fn segments(&self) -> &[Segment<T>] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    pub(super) fn len(&self) -> usize {
        self.segments().last().map_or(0, |(start, items)| start + items.len())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.segments().iter().flat_map(|segment| segment.1.iter())
    }

    /// The position of the segment that has the item at `at`, or else of the last.
    fn segment_of(&self, at: usize) -> usize {
        self.segments().partition_point(|segment| segment.0 <= at).saturating_sub(1)
    }

    pub(super) fn get(&self, at: usize) -> Option<&T> {
        let (start, items) = self.segments().get(self.segment_of(at))?;
        items.get(at - start)
    }

    /// As for a slice.
    pub(super) fn partition_point(&self, is_before: impl Fn(&T) -> bool) -> usize {
        let (segments, begins_before) =
            (self.segments(), |segment: &Segment<T>| is_before(&segment.1[0]));
        // Each step of a search follows a pointer, and the newest items are the most wanted.
        let is_in_last = segments.last().is_some_and(begins_before);
        let after =
            if is_in_last { segments.len() } else { segments.partition_point(begins_before) };
        let segment = after.checked_sub(1).map(|at| &segments[at]);
        segment.map_or(0, |(start, items)| start + items.partition_point(is_before))
    }

    /// Replaces the items in `range` with `new`.
    pub(super) fn splice(&mut self, range: Range<usize>, new: impl IntoIterator<Item = T>) {
        let (first, mut end) = (self.segment_of(range.start), 0);
        let base = self.segments().get(first).map_or(0, |segment| segment.0);
        let (segments, mut items) = (Arc::make_mut(self.0.get_or_insert_default()), Vec::new());
        // A segment that would be left small is merged with the next.
        while let Some(segment) = segments.get(first + end)
            && (end == 0 || items.len() < (range.end - base).max(range.len() + SEGMENT_ITEMS / 4))
        {
            items.extend_from_slice(&segment.1);
            end += 1;
        }
        items.splice(range.start - base..range.end - base, new);
        let size = items.len().div_ceil(items.len().div_ceil(SEGMENT_ITEMS).max(1)).max(1);
        let (count, mut items) = (items.len().div_ceil(size), items.into_iter());
        segments.splice(
            first..first + end,
            (0..count).map(|_| (0, items.by_ref().take(size).collect())),
        );
        let mut start = base;
        for segment in &mut segments[first..] {
            segment.0 = start;
            start += segment.1.len();
        }
        if segments.is_empty() {
            self.0 = None;
        } else if segments.capacity() > 4 * segments.len() {
            segments.shrink_to(2 * segments.len());
        }
    }

    /// The bytes of the shared allocations that are not in `seen`. `owned` gives the bytes that an
    /// item points to.
    pub(super) fn uncounted_bytes(
        &self,
        seen: &mut CountedAllocations,
        owned: impl Fn(&T, &mut CountedAllocations) -> usize,
    ) -> usize {
        let Some(segments) = &self.0 else { return 0 };
        seen.count(segments, |seen| {
            let of_segment = |(_, items): &Segment<T>| {
                seen.count(items, |seen| items.iter().map(|item| owned(item, seen)).sum())
            };
            segments.capacity() * size_of::<Segment<T>>()
                + segments.iter().map(of_segment).sum::<usize>()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn list_agrees_with_a_vector_and_leaves_its_clones_alone() {
        let (mut list, mut plain) = (SharedList::default(), Vec::new());
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..if cfg!(miri) { 20 } else { 2000u32 } {
            let (before, start) = ((list.clone(), plain.clone()), rng.usize(..=plain.len()));
            let (most_removed, most_added) = if round % 500 < 300 { (3, 9) } else { (90, 2) };
            let range = start..plain.len().min(start + rng.usize(..most_removed));
            let new = vec![round; rng.usize(..most_added)];
            list.splice(range.clone(), new.clone());
            plain.splice(range, new);
            assert!(list.iter().eq(&plain) && before.0.iter().eq(&before.1));
            assert!((0..=plain.len()).all(|at| list.get(at) == plain.get(at)));
            assert!(list.len() == plain.len() && list.segments().len() <= 1 + plain.len() / 8);
        }
    }
}
