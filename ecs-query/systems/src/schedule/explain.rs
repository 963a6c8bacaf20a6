//! How long each system takes, and what it waits for.

use std::fmt;
use std::time::Duration;

use super::alone::{AloneStage, Body};
use super::{Schedule, Stage};

/// How long one system took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing<'a> {
    /// The name of the schedule that the system was added to.
    pub schedule: &'a str,
    /// The system's name.
    pub system: &'a str,
    /// The time of the system and its conditions, without applying its commands.
    pub time: Duration,
}

impl Schedule {
    /// The time of each system in the last run that was timed, in the order listed. A nested schedule has
    /// an entry for its whole turn, and then those of its systems for one step. O(systems).
    ///
    /// The first runs are timed, and then as many as add about 0.3%: every run if systems take over 10 µs on
    /// average, and at least one in 251. So are the 250 runs after one that threads could speed up.
    /// [`time_every_run`](Self::time_every_run) times all. On WebAssembly the times are zero.
    pub fn timings(&self) -> Vec<Timing<'_>> {
        let mut timings = Vec::new();
        for stage in &self.stages {
            timings.extend(stage.labels().map(|label| Timing {
                schedule: &label.schedule,
                system: &label.system,
                time: label.time,
            }));
            if let Stage::Alone(AloneStage { body: Body::Nested(nested, _), .. }) = stage {
                timings.extend(nested.timings());
            }
        }
        timings
    }

    fn explain(&self, f: &mut fmt::Formatter<'_>, depth: usize) -> fmt::Result {
        let margin = "  ".repeat(depth);
        for stage in &self.stages {
            match stage {
                Stage::Shared(stage) => {
                    for (label, links) in stage.labels.iter().zip(&stage.links) {
                        writeln!(f, "{margin}{}", label.system)?;
                        for &(earlier, reason) in &links.waits_for {
                            writeln!(
                                f,
                                "{margin}  waits for {}, {reason}",
                                stage.labels[earlier].system
                            )?;
                        }
                    }
                }
                Stage::Alone(AloneStage { label, body, .. }) => {
                    write!(f, "{margin}{}, which runs alone ", label.system)?;
                    let Body::Nested(nested, fixed) = body else {
                        writeln!(f, "since it needs `&mut World`")?;
                        continue;
                    };
                    let pace = fixed
                        .as_ref()
                        .map(|fixed| format!(", every {:?}", fixed.step))
                        .unwrap_or_default();
                    writeln!(f, "since it is a schedule{pace}:")?;
                    nested.explain(f, depth + 1)?;
                }
            }
        }
        Ok(())
    }
}

/// Lists the systems, each with those that it waits for and the reason. A wait that follows from the others
/// is left out.
impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}:", self.name)?;
        self.explain(f, 1)
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let systems: Vec<_> =
            self.stages.iter().flat_map(Stage::labels).map(|label| &label.system).collect();
        f.debug_struct("Schedule").field("name", &self.name).field("systems", &systems).finish()
    }
}
