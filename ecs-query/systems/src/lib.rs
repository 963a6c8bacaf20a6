#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

/// Calls a macro for each length of tuple, with its type parameters and their positions.
macro_rules! up_to_twelve {
    ($each:ident) => {
        up_to_twelve!(@from $each [] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
    };
    (@from $each:ident [$($done:tt)*]) => {
        $each!($($done)*);
    };
    (@from $each:ident [$($done:tt)*] $next:ident $at:tt $($rest:tt)*) => {
        $each!($($done)*);
        up_to_twelve!(@from $each [$($done)* $next $at] $($rest)*);
    };
}

// Each module uses only those before it.
mod error;

mod state;

mod access;

mod param;

mod function;

mod schedule;

pub use error::{AddError, Cause, Failure, RunError, SystemResult};
pub use function::{Outcome, SystemFn};
pub use param::{
    Entities, Filter, Local, Others, Param, Query, Reader, Res, ResMut, Scratch, View, Watcher,
    With, WithAny, Without, Writer,
};
pub use schedule::{IntoSystem, Schedule, System, Threads, Timing};
pub use state::{Locals, Messages, Time};
