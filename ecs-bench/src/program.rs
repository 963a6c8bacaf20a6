//! The two programs that use the driver.

/// Chooses the defaults of the command line and the layout of the results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Program {
    /// `ecs-bench`, which reports every figure of every way.
    #[default]
    Large,
    /// `suite`, which reports one line for each workload and then the mean ratios.
    Suite,
}

impl Program {
    pub(crate) fn command(self) -> &'static str {
        match self {
            Program::Large => "cargo xtask bench",
            Program::Suite => "cargo xtask suite [--native]",
        }
    }

    pub(crate) fn about(self) -> &'static str {
        match self {
            Program::Large => "Compares this library with its peers on large worlds.",
            Program::Suite => {
                "Compares this library with its peers on small workloads. A ratio is our time over \
                 the best peer's."
            }
        }
    }

    /// The width of the column of workload names.
    pub(crate) fn name_width(self) -> usize {
        match self {
            Program::Large => 18,
            Program::Suite => 26,
        }
    }
}
