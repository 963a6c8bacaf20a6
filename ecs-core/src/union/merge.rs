//! Merging ascending lists of numbers, none of which is 0 or `u64::MAX`.
//!
//! Each step of a merge waits for the comparison before it. So these work from both ends at once,
//! which takes half the time of the standard library's sort.

/// Both lists in one.
pub(super) fn merged(a: &[u64], b: &[u64]) -> Vec<u64> {
    let mut out = vec![0; a.len() + b.len()];
    merge(a, b, &mut out);
    out
}

/// Sorts numbers that ascend in long stretches. O(len × log stretches).
pub(super) fn sorted(mut numbers: Vec<u64>) -> Vec<u64> {
    let mut ends: Vec<usize> =
        (1..numbers.len()).filter(|&at| numbers[at] < numbers[at - 1]).collect();
    if ends.is_empty() {
        return numbers;
    }
    ends.push(numbers.len());
    let mut spare = vec![0; numbers.len()];
    while ends.len() > 1 {
        let (mut start, pairs) = (0, ends.len().div_ceil(2));
        for pair in 0..pairs {
            let (middle, end) = (ends[2 * pair], ends[(2 * pair + 1).min(ends.len() - 1)]);
            merge(&numbers[start..middle], &numbers[middle..end], &mut spare[start..end]);
            (ends[pair], start) = (end, end);
        }
        ends.truncate(pairs);
        std::mem::swap(&mut numbers, &mut spare);
    }
    numbers
}

#[inline(never)]
fn merge(a: &[u64], b: &[u64], out: &mut [u64]) {
    let at = |list: &[u64], at: usize, otherwise| list.get(at).copied().unwrap_or(otherwise);
    let (mut low_a, mut low_b) = (0, 0);
    let (mut high_a, mut high_b) = (a.len().wrapping_sub(1), b.len().wrapping_sub(1));
    let (front, back) = out.split_at_mut(out.len().div_ceil(2));
    for (low, high) in front.iter_mut().zip(back.iter_mut().rev()) {
        let (x, y) = (at(a, low_a, u64::MAX), at(b, low_b, u64::MAX));
        *low = x.min(y);
        low_a += usize::from(x < y);
        low_b += usize::from(x >= y);

        let (x, y) = (at(a, high_a, 0), at(b, high_b, 0));
        *high = x.max(y);
        high_a = high_a.wrapping_sub(usize::from(x >= y));
        high_b = high_b.wrapping_sub(usize::from(x < y));
    }
    if let Some(middle) = front.get_mut(back.len()) {
        *middle = at(a, low_a, u64::MAX).min(at(b, low_b, u64::MAX));
    }
}

#[test]
fn sorting_agrees_with_the_standard_library() {
    for len in 0..200u64 {
        for step in [1, 7, 37, 96] {
            let mut numbers: Vec<u64> = (0..len).map(|n| n * step % 97 + 1).collect();
            let found = sorted(numbers.clone());
            numbers.sort();
            assert_eq!(found, numbers);
        }
    }
}
