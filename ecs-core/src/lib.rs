#![doc = include_str!("../README.md")]

mod bits;
mod index;
mod kernel;
mod mask;
mod page_set;
mod pool;
mod rearrange;
mod space;
mod tag;

pub use index::Index;
pub use pool::Pool;
pub use rearrange::{IndexSpace, Rearrange};
pub use tag::TagSet;

/// The untyped storage, for the crates built on this one. It may change in any release.
#[doc(hidden)]
pub mod raw {
    pub use crate::bits::Bits;
    pub use crate::kernel::{BitCounter, dispatch, prefetch};
    pub use crate::mask::{Mask, PAGE, WORDS, low_bits, ones, page_of, page_start, spans};
    pub use crate::pool::{CloneRun, RawPool, Shape, clone_run};
    pub use crate::space::{Space, Step};

    /// The public form of a step.
    pub fn publish(step: Step) -> crate::Rearrange {
        crate::Rearrange(step)
    }
}
