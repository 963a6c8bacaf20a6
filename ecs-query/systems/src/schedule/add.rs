//! Naming a system, and putting it in a stage.

use std::time::Duration;

use ecs_query::World;

use super::alone::{AloneStage, Body};
use super::run::Label;
use super::shared::SharedStage;
use super::system::{IntoSystem, Kind, Name, System};
use super::{Schedule, Stage};
use crate::access::{Uses, short_name};
use crate::error::AddError;
use crate::function::{Conditional, Conditions};
use crate::param::StateNames;

/// # Adding systems
impl Schedule {
    /// Adds a system, or a nested schedule, after all others. O(systems).
    ///
    /// A system has the name of its function, without the path. If that is taken, a number follows, as in
    /// `think #2`.
    ///
    /// # Panics
    /// Where [`try_add`](Self::try_add) fails.
    #[track_caller]
    pub fn add<Signature>(&mut self, system: impl IntoSystem<Signature>) -> &mut Schedule {
        match self.try_add(system) {
            Ok(schedule) => schedule,
            Err(error) => panic!("{error}"),
        }
    }

    /// As [`add`](Self::add), without the panic.
    ///
    /// # Errors
    /// If the parameters of the system or of one of its conditions conflict, or its name is in use. Two
    /// queries that write one type do not conflict if one requires a type that the other excludes.
    pub fn try_add<Signature>(
        &mut self,
        system: impl IntoSystem<Signature>,
    ) -> Result<&mut Schedule, AddError> {
        self.add_system(system.into_system())?;
        Ok(self)
    }

    /// Adds a point at which the commands of all earlier systems are applied. Later systems see their
    /// effects, and wait for that. O(systems).
    pub fn apply_commands(&mut self) -> &mut Schedule {
        fn apply_commands(_: &mut World) {}
        self.add(apply_commands)
    }

    /// As [`apply_commands`](Self::apply_commands), and then calls [`World::update`]. A game needs that
    /// once a frame, and a schedule does not do it unasked. O(systems).
    pub fn update(&mut self) -> &mut Schedule {
        fn update(world: &mut World) {
            world.update();
        }
        self.add(update)
    }

    fn add_system(&mut self, added: System) -> Result<(), AddError> {
        let System { name, functions, conditions, kind } = added;
        let system = self.choose_name(name)?;
        let (mut names, mut uses) =
            (StateNames::new(&self.name, &system, functions.clone()), Uses::default());
        let label = Label { schedule: self.name.clone(), system, time: Duration::ZERO };
        let test = |names: &mut _, uses: &mut _, system: &str| {
            let built = conditions.into_iter().map(|build| build(system, names, uses));
            built.collect::<Result<_, _>>().map(Conditions)
        };
        match kind {
            // The system is built first, so that a new condition does not rename its state.
            Kind::Shared(build) => {
                let mut runner = build(&label.system, &mut names, &mut uses)?;
                let conditions = test(&mut names, &mut uses, &label.system)?;
                if !conditions.0.is_empty() {
                    runner = Box::new(Conditional(conditions, runner));
                }
                self.has_messages |= uses.needs.messages;
                self.open_stage().push(runner, label, uses);
            }
            Kind::Alone(body) => {
                let conditions = test(&mut names, &mut uses, &label.system)?;
                if let Body::Nested(nested, _) = &body {
                    let own = self.schedule_names();
                    if let Some(name) =
                        nested.schedule_names().into_iter().find(|name| own.contains(name))
                    {
                        return Err(AddError::NameInUse(name.to_owned()));
                    }
                    self.has_messages |= nested.has_messages;
                }
                self.has_messages |= uses.needs.messages;
                self.stages.push(Stage::Alone(AloneStage { label, conditions, body }));
            }
        }
        self.functions.extend(functions);
        Ok(())
    }

    /// The last stage if systems can join it, or else a new one.
    fn open_stage(&mut self) -> &mut SharedStage {
        if !matches!(self.stages.last(), Some(Stage::Shared(_))) {
            self.stages.push(Stage::Shared(SharedStage::default()));
        }
        let Some(Stage::Shared(stage)) = self.stages.last_mut() else {
            unreachable!("it was pushed")
        };
        stage
    }

    fn choose_name(&self, name: Name) -> Result<String, AddError> {
        let labels = self.stages.iter().flat_map(Stage::labels);
        let taken: std::collections::HashSet<_> =
            labels.map(|label| label.system.as_str()).collect();
        let first = match name {
            Name::Given(name) if taken.contains(name.as_str()) => {
                return Err(AddError::NameInUse(name));
            }
            Name::Given(name) => name,
            Name::Path(path) => match path.trim_end_matches("::{{closure}}") {
                function if function == path => function_name(path),
                function => format!("closure in {}", function_name(function)),
            },
        };
        let numbered = (2..).map(|number| format!("{first} #{number}"));
        let free = std::iter::once(first.clone())
            .chain(numbered)
            .find(|name| !taken.contains(name.as_str()));
        Ok(free.expect("the numbers do not end"))
    }

    /// The names of this schedule and of all that are nested in it.
    fn schedule_names(&self) -> Vec<&str> {
        let mut names = vec![self.name.as_str()];
        for stage in &self.stages {
            if let Stage::Alone(AloneStage { body: Body::Nested(nested, _), .. }) = stage {
                names.extend(nested.schedule_names());
            }
        }
        names
    }
}

/// The end of a function's path, with its type arguments.
fn function_name(path: &str) -> String {
    let is_outermost = |&(at, _): &(usize, _)| {
        let count = |sign| path[at..].matches(sign).count();
        count("<") + count("->") == count(">")
    };
    let start = path.rmatch_indices("::").find(is_outermost).map_or(0, |(at, _)| at + 2);
    short_name(&path[start..])
}
