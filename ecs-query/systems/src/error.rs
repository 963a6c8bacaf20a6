//! Why a system was refused, or has failed.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) type BoxedError = Box<dyn Error + Send + Sync>;

/// What a system returns to use `?` on errors of any type.
pub type SystemResult = Result<(), Box<dyn Error + Send + Sync>>;

/// Why a schedule refused a system. The schedule is as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AddError {
    /// Two parameters borrow one type, and at least one of them writes it.
    #[error("the parameters `{first}` and `{second}` of `{system}` conflict over `{over}`: {fix}")]
    Conflict {
        /// The system's name.
        system: String,
        /// The type of the earlier parameter.
        first: String,
        /// The type of the later one.
        second: String,
        /// The component, tag or resource.
        over: String,
        /// What would end the conflict.
        fix: &'static str,
    },
    /// A query names a type twice, at least once for writing.
    #[error(
        "the parameter `{query}` of `{system}` names `{over}` twice, at least once for writing"
    )]
    Aliased {
        /// The system's name.
        system: String,
        /// The type of the parameter.
        query: String,
        /// The component or tag.
        over: String,
    },
    /// The name of a nested schedule, or one that was given with `named`, is in use.
    #[error("the name {0:?} is in use: state is stored under names, so choose another")]
    NameInUse(String),
}

/// How a system failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// It returned this error, or a parameter gave it, as a missing resource does.
    #[error("failed: {0}")]
    Error(Box<dyn Error + Send + Sync>),
    /// It, one of its conditions or one of its commands panicked, with this message.
    #[error("panicked: {0}")]
    Panic(String),
}

impl Cause {
    #[cold]
    fn of_panic(payload: Box<dyn Any + Send>) -> Cause {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Cause::Panic(text.unwrap_or("(its payload is not text)").to_owned())
    }
}

/// Runs user code, and catches its error or its panic. A world stays usable after any panic.
#[inline(always)]
pub(crate) fn attempt<T>(run: impl FnOnce() -> Result<T, BoxedError>) -> Result<T, Cause> {
    catch_unwind(AssertUnwindSafe(run)).map_err(Cause::of_panic)?.map_err(Cause::Error)
}

/// One system that has failed.
#[derive(Debug, thiserror::Error)]
#[error("the system `{system}` of the schedule {schedule:?} {cause}")]
#[non_exhaustive]
pub struct Failure {
    /// The name of the schedule that the system was added to.
    pub schedule: String,
    /// The system's name.
    pub system: String,
    /// What happened.
    pub cause: Cause,
}

/// The systems that failed in one run. All others have run.
#[derive(Debug, thiserror::Error)]
pub struct RunError(pub(crate) Vec<Failure>);

impl RunError {
    /// The failures, in the order of a run on one thread. There is at least one. O(1).
    pub fn failures(&self) -> &[Failure] {
        &self.0
    }
}

/// One line for each failure.
impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.0.iter().map(Failure::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}
