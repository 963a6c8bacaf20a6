//! Hashes, which serve as random numbers and as checksums.

pub(crate) fn mix(x: u64) -> u64 {
    let x = (x ^ x >> 31).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (x ^ x >> 29).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 7
}

/// Each `which` is a coin of its own.
pub(crate) fn coin(entity: usize, which: u64) -> bool {
    mix(mix(entity as u64) ^ which) & 64 == 0
}

/// The `n`th of a fixed sequence of numbers under `bound`.
pub(crate) fn below(bound: usize, n: usize) -> usize {
    mix(mix(n as u64)) as usize % bound
}

pub(crate) fn shuffled<T>(mut items: Vec<T>) -> Vec<T> {
    (1..items.len()).for_each(|at| items.swap(at, mix(at as u64) as usize % (at + 1)));
    items
}
