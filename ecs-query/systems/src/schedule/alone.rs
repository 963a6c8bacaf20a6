//! A stage that has the world to itself: a system that takes `&mut World`, or a nested schedule.

use std::time::Duration;

use ecs_query::World;

use super::Schedule;
use super::run::{Label, Run, Stopwatch};
use crate::error::{BoxedError, attempt};
use crate::function::{Conditions, Runner};
use crate::param::Phase;
use crate::state::{StateName, Time, resource_or_default};

pub(super) struct AloneStage {
    pub(super) label: Label,
    pub(super) conditions: Conditions,
    pub(super) body: Body,
}

pub(super) type WorldFn = Box<dyn FnMut(&mut World) -> Result<(), BoxedError> + Send>;

pub(super) enum Body {
    Function(WorldFn),
    Nested(Box<Schedule>, Option<FixedStep>),
}

#[derive(Debug)]
pub(super) struct FixedStep {
    pub(super) clock: StateName,
    pub(super) step: Duration,
    pub(super) most: u32,
}

impl AloneStage {
    pub(super) fn tend(&mut self, phase: &mut Phase<'_>, world: &mut World, run: &mut Run) {
        run.tend((&mut self.conditions, &self.label), phase, world);
        if let Body::Nested(schedule, _) = &mut self.body {
            schedule.tend(phase, world, run);
        }
    }

    pub(super) fn run(&mut self, world: &mut World, is_timed: bool, run: &mut Run) {
        let mut stopwatch = Stopwatch::start(is_timed);
        if self.conditions.0.is_empty() || self.test_conditions(world, run) {
            attempt(|| self.body.run(world, run))
                .unwrap_or_else(|cause| run.fail(&self.label, cause));
        }
        stopwatch.lap(&mut self.label);
    }

    fn test_conditions(&mut self, world: &mut World, run: &mut Run) -> bool {
        let AloneStage { label, conditions, .. } = self;
        run.tend((conditions, label), &mut Phase::Load, world);
        let outcome = attempt(|| conditions.run(world)).map_err(|cause| run.fail(label, cause));
        run.tend((conditions, label), &mut Phase::Store, world);
        run.tend((conditions, label), &mut Phase::Apply(&mut Vec::new()), world);
        outcome.unwrap_or(false)
    }
}

impl Body {
    fn run(&mut self, world: &mut World, run: &mut Run) -> Result<(), BoxedError> {
        match self {
            Body::Function(function) => return function(world),
            Body::Nested(schedule, None) => schedule.run_stages(world, run),
            Body::Nested(schedule, Some(FixedStep { clock, step, most })) => {
                if !world.has_resource::<Time>() {
                    return Err(
                        "a fixed step needs the time: use `run_for` in place of `run`".into()
                    );
                }
                let steps = world.resource_mut::<Time>().steps_due(clock, *step, *most);
                for _ in 0..steps {
                    let outer =
                        resource_or_default::<Time>(world).begin_step(&schedule.name, *step);
                    schedule.run_stages(world, run);
                    resource_or_default::<Time>(world).end_step(outer);
                }
            }
        }
        Ok(())
    }
}
