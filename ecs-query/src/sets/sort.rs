//! A sort for calls that are rare or have few items.
//!
//! The standard sorts add about 10 KB of code for each type of item and each comparison, which
//! lengthens every build. These share one copy, and pay with an allocation and indirect calls.

use std::cmp::Ordering;

/// A stable sort of `items`.
pub(crate) fn cold_sort<T: Ord>(items: &mut [T]) {
    cold_sort_by(items, T::cmp);
}

/// A stable sort of `items` by `key`.
pub(crate) fn cold_sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    cold_sort_by(items, |a, b| key(a).cmp(&key(b)));
}

/// A stable sort of `items` by `compare`.
pub(crate) fn cold_sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let swaps = swaps(items.len(), &|a, b| compare(&items[a], &items[b]));
    swaps.into_iter().enumerate().for_each(|(at, other)| items.swap(at, other));
}

/// For each position in turn, the one to swap it with. It is empty if the items are sorted.
fn swaps(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    if (1..len).all(|at| compare(at - 1, at).is_le()) {
        return Vec::new();
    }
    let mut sources = Vec::from_iter(0..len);
    sources.sort_by(|&a, &b| compare(a, b));
    // Where each item is after the swaps so far, and which item is at each position.
    let (mut positions, mut items) = (Vec::from_iter(0..len), Vec::from_iter(0..len));
    for (at, source) in sources.iter_mut().enumerate() {
        *source = positions[*source];
        items[*source] = items[at];
        positions[items[at]] = *source;
    }
    sources
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cold_sort_gives_what_the_stable_sort_does() {
        let mut random = fastrand::Rng::with_seed(7);
        for len in 0..200 {
            let mut items: Vec<_> = (0..len).map(|at| (random.u8(..20), at)).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            super::cold_sort_by_key(&mut items, |item| item.0);
            assert_eq!(items, expected);
        }
    }
}
