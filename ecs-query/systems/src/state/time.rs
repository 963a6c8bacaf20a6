//! The game's clock, and what each fixed step has yet to simulate.

use std::collections::BTreeMap;
use std::time::Duration;

use super::name::{Owned, StateName};

/// The resource that says how much game time has passed. [`Schedule::run_for`](crate::Schedule::run_for)
/// inserts and advances it. It reads no real clock. Register it to save and roll back the fixed steps
/// with the world. Each method is O(1), or O(log fixed steps).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Time {
    frame: Moment,
    /// That of the innermost fixed step that is running.
    step: Option<Moment>,
    fixed: BTreeMap<String, Owned<FixedClock>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Moment {
    delta: Duration,
    elapsed: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct FixedClock {
    own: Moment,
    /// The time that has passed and is not simulated yet.
    owed: Duration,
    /// The outer clock's elapsed time when `owed` last grew, so that no delta counts twice.
    seen: Duration,
}

impl Time {
    /// The time of this frame, or the step in a schedule with a [fixed step](crate::Schedule::every).
    #[inline]
    pub fn delta(&self) -> Duration {
        self.now().delta
    }

    /// [`delta`](Self::delta) in seconds.
    #[inline]
    pub fn delta_secs(&self) -> f32 {
        self.delta().as_secs_f32()
    }

    /// The sum of all deltas so far, with this one.
    #[inline]
    pub fn elapsed(&self) -> Duration {
        self.now().elapsed
    }

    /// How far the frame is past the last step of the fixed schedule of this name, from 0 to 1 step. Use
    /// it to interpolate. It is `None` until that schedule has had its turn.
    pub fn overstep(&self, schedule: &str) -> Option<f32> {
        let clock = &self.fixed.get(schedule)?.value;
        Some(clock.owed.div_duration_f32(clock.own.delta))
    }

    #[inline]
    fn now(&self) -> Moment {
        self.step.unwrap_or(self.frame)
    }

    pub(crate) fn advance(&mut self, delta: Duration) {
        (self.frame, self.step) =
            (Moment { delta, elapsed: self.frame.elapsed.saturating_add(delta) }, None);
    }

    /// How many steps a fixed schedule must take now. Time beyond `most` steps is dropped. It panics if
    /// a different schedule owns the clock.
    pub(crate) fn steps_due(&mut self, name: &StateName, step: Duration, most: u32) -> u32 {
        let now = self.now();
        let clock = self.clock(&name.text).claim(name).unwrap_or_else(|| name.refuse());
        if std::mem::replace(&mut clock.seen, now.elapsed) != now.elapsed {
            clock.owed = clock.owed.saturating_add(now.delta);
        }
        let (owed, each) = (clock.owed.as_nanos(), step.as_nanos());
        let steps = (owed / each).min(most.into());
        (clock.own.delta, clock.owed) =
            (step, Duration::from_nanos_u128(steps * each + owed % each));
        steps as u32
    }

    /// Begins one step, and returns what to pass to [`end_step`](Self::end_step).
    pub(crate) fn begin_step(&mut self, schedule: &str, step: Duration) -> Option<Moment> {
        let clock = &mut self.clock(schedule).value;
        clock.owed = clock.owed.saturating_sub(step);
        clock.own = Moment { delta: step, elapsed: clock.own.elapsed.saturating_add(step) };
        let own = clock.own;
        self.step.replace(own)
    }

    pub(crate) fn end_step(&mut self, outer: Option<Moment>) {
        self.step = outer;
    }

    fn clock(&mut self, schedule: &str) -> &mut Owned<FixedClock> {
        if !self.fixed.contains_key(schedule) {
            self.fixed.insert(schedule.to_owned(), Owned::default());
        }
        self.fixed.get_mut(schedule).expect("it was just inserted")
    }
}
