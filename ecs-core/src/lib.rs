#![doc = include_str!("../README.md")]

mod bits;
mod cpu;
mod index;
mod join;
mod mask;
mod names;
mod page_set;
mod panics;
mod pool;
mod rearrange;
mod shift;
mod space;
mod step;
mod tag;
mod word_list;

pub use index::Index;
pub use pool::Pool;
pub use rearrange::{IndexSpace, Rearrange};
pub use tag::TagSet;

/// The untyped storage, for the crates built on this one. It may change in any release.
#[doc(hidden)]
pub mod raw {
    pub use crate::bits::{Bits, GrowingBits, Ranks, SeenVersions};
    pub use crate::cpu::{BitCounter, dispatch, dispatch_with, keep_scalar, prefetch};
    pub use crate::join::{
        Batch, BatchColumn, BatchForm, IndexFilter, Join, JoinPlan, Location, Locations, Matches,
        Set, Walk, fit,
    };
    pub use crate::mask::{
        Mask, PAGE, WORDS, low_bits, ones, page_of, page_parts, page_start, spans, word_of,
    };
    pub use crate::names::{nearest, quoted, suggestion};
    pub use crate::panics::Panics;
    pub use crate::pool::{Clones, RawPool, Stash, ValueLayout};
    pub use crate::shift::{NewPages, Shift, Window};
    pub use crate::space::{Occupancy, Space};
    pub use crate::step::CompactionStep;
    pub use crate::word_list::{Stretch, WordList};

    /// Wraps a compaction step in its public type.
    pub fn publish(step: CompactionStep) -> crate::Rearrange {
        crate::Rearrange(step)
    }
}
