//! How a group learns which of its members are dead.

/// Says which ids are live, so that groups can drop the others.
///
/// Any `Fn(u64) -> bool` is one. Implement it yourself if you can answer for a run of ids faster
/// than one by one, as a bitset can.
///
/// ```
/// use ecs_group::{Group, Liveness};
///
/// /// All ids from this one on are live.
/// struct Since(u64);
///
/// impl Liveness for Since {
///     fn count_live(&self, first: u64, count: u64) -> u64 {
///         count.saturating_sub(self.0.saturating_sub(first))
///     }
/// }
///
/// let mut group: Group = (1..=1000).collect();
/// group.prune(&Since(999));
/// assert!(group.iter().eq([999, 1000]));
/// ```
pub trait Liveness {
    /// How many of the `count` consecutive ids from `first` on are live.
    ///
    /// Groups ask only about their members, at least one at a time. The run may end at `u64::MAX`,
    /// where `first + count` overflows.
    fn count_live(&self, first: u64, count: u64) -> u64;
}

impl<F: Fn(u64) -> bool> Liveness for F {
    #[inline]
    fn count_live(&self, first: u64, count: u64) -> u64 {
        (0..count).map(|offset| u64::from(self(first + offset))).sum()
    }
}

/// Up to this length, a partly dead run is cheaper to ask about id by id than to halve.
const SHORT_RUN: u64 = 16;

/// Visits the live parts of a run in order, and returns how many ids they hold.
pub(crate) fn live_runs(
    live: &impl Liveness,
    first: u64,
    count: u64,
    visit: &mut impl FnMut(u64, u64),
) -> u64 {
    match live.count_live(first, count) {
        0 => 0,
        alive if alive >= count => {
            visit(first, count);
            count
        }
        _ if count <= SHORT_RUN => {
            let ids = (0..count).map(|offset| first + offset);
            ids.filter(|&id| live.count_live(id, 1) > 0).fold(0, |alive, id| {
                visit(id, 1);
                alive + 1
            })
        }
        _ => {
            let half = count / 2;
            live_runs(live, first, half, visit) + live_runs(live, first + half, count - half, visit)
        }
    }
}

/// As `live`, except that the ids being inserted count as live even if `live` does not know them
/// yet.
pub(crate) struct Including<'a, L> {
    pub(crate) live: &'a L,
    pub(crate) first: u64,
    pub(crate) last: u64,
}

impl<L: Liveness> Liveness for Including<'_, L> {
    #[inline]
    fn count_live(&self, first: u64, count: u64) -> u64 {
        let last = first + (count - 1);
        let (low, high) = (first.max(self.first), last.min(self.last));
        if low > high {
            return self.live.count_live(first, count);
        }
        let below = if first < low { self.live.count_live(first, low - first) } else { 0 };
        let above = if high < last { self.live.count_live(high + 1, last - high) } else { 0 };
        below + (high - low + 1) + above
    }
}
