//! The Rust half of a pattern: finding its rows, and reading and writing their values.

use std::cell::Cell;

use ecs_query::raw::{EntityAccess, Filter};
use ecs_query::{Eid, World};

use crate::boundary::{Arg, Call, LuaType};
use crate::shelf::Shelf;
use crate::spawns::Spawns;
use crate::state::{Fault, Outcome, ScriptWorld, fault, find, no_entity, push_eid, take_eid};
use crate::types::{Views, take_word};
use crate::view::{TypeView, ViewKind};

/// A value that a plan reads. It gives one result for each of its scalars, or one result if it has
/// none. The results are nil if the entity lacks the type.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Optional,
    Required,
    /// Only whether the entity has the type.
    Probe,
}

/// A value that a plan takes from the arguments. A nil value is skipped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Output {
    Store,
    Add,
    /// The value must equal the entity's.
    Verify,
}

/// What one of the glue's generated functions reads and writes. A world never drops its plans.
#[derive(Default)]
pub(crate) struct RowPlan {
    filter: Filter,
    inputs: Vec<(usize, Input)>,
    outputs: Vec<(usize, Output)>,
}

/// How far a loop has come.
pub(crate) struct Progress {
    plan: i64,
    lease: i64,
    /// The eid of the current row, or 0 before the first.
    eid: Cell<u64>,
    /// The serial of the first of the [`Spawns`] that happened during the loop and has not been
    /// examined.
    serial: Cell<u64>,
    /// Whether only those spawns are left to visit.
    is_at_spawns: Cell<bool>,
}

impl Progress {
    pub(crate) fn new(plan: i64, lease: i64) -> Progress {
        let (eid, serial, is_at_spawns) = Default::default();
        Progress { plan, lease, eid, serial, is_at_spawns }
    }

    /// The next match: by eid among the entities that are older than the loop, and then by serial.
    #[inline(always)]
    fn next<'w>(
        &self,
        filter: &Filter,
        world: &'w mut World,
        spawns: &mut Spawns,
    ) -> Option<EntityAccess<'w>> {
        spawns.catch_up(world);
        if self.eid.get() == 0 {
            self.serial.set(spawns.count());
        } else if self.serial.get() < spawns.count() || self.is_at_spawns.get() {
            let eid = self.next_beside_spawns(filter, world, spawns)?;
            return EntityAccess::of(world, eid);
        }
        filter.after(world, self.eid.get())
    }

    #[cold]
    fn next_beside_spawns(
        &self,
        filter: &Filter,
        world: &mut World,
        spawns: &mut Spawns,
    ) -> Option<Eid> {
        let mut passed = self.eid.get();
        while !self.is_at_spawns.get() {
            match filter.after(world, passed).map(|next| next.eid()) {
                Some(eid) if spawns.is_since(eid, self.serial.get()) => passed = eid.get(),
                Some(eid) => return Some(eid),
                None => self.is_at_spawns.set(true),
            }
        }
        let is_match = |mut entity: EntityAccess<'_>| {
            filter.required.iter().all(|of| entity.has(of))
                && !filter.excluded.iter().any(|of| entity.has(of))
        };
        let mut left = spawns.since(self.serial.get()).iter();
        let &(serial, eid) =
            left.find(|spawn| EntityAccess::of(world, spawn.1).is_some_and(is_match))?;
        self.serial.set(serial + 1);
        Some(eid)
    }
}

#[inline]
fn take_plan<'p>(plans: &'p [RowPlan], call: &mut Call<'_>) -> Outcome<&'p RowPlan> {
    let arg = call.take();
    Ok(call.whole(arg).and_then(|number| plans.get(number as usize)).ok_or("that is no plan")?)
}

impl RowPlan {
    /// Pushes the eid and the inputs, and returns the eid.
    #[inline(always)]
    fn read(
        &self,
        entity: &mut EntityAccess<'_>,
        call: &mut Call<'_>,
        (views, shelf, scratch): (&Views, &Shelf, &mut [u8]),
    ) -> Outcome<Eid> {
        let eid = entity.eid();
        push_eid(call, eid);
        for &(view, input) in &self.inputs {
            let view = views.at(view);
            let is_flag = input == Input::Probe || view.kind == ViewKind::Tag;
            let is_present = match is_flag {
                true => entity.has(&view.handle),
                false => view.push(entity, call, (shelf, scratch))?,
            };
            match is_present {
                true if is_flag => call.push_boolean(true),
                true => {}
                false if input == Input::Required => return Err(view.lacking(eid)),
                false if is_flag => call.push_nil(),
                false => (0..view.extra_args().max(1)).for_each(|_| call.push_nil()),
            }
        }
        Ok(eid)
    }

    /// Adding a component may run a game's hook, so each output looks for the entity again.
    #[inline(always)]
    fn write(
        &self,
        (world, eid): (&mut World, u64),
        call: &mut Call<'_>,
        (views, shelf, scratch): (&Views, &mut Shelf, &mut [u8]),
    ) -> Outcome {
        for &(view, output) in &self.outputs {
            let (view, first) = (views.at(view), call.take());
            if call.lua_type(first) == LuaType::Nil {
                (0..view.extra_args()).for_each(|_| _ = call.take());
                continue;
            }
            let mut entity = find(world, eid).ok_or_else(|| no_entity(eid))?;
            match output {
                Output::Store if view.kind == ViewKind::Tag => {
                    let refusal = || view.refusal("", "a boolean", call, first);
                    let is_set = call.boolean(first).ok_or_else(refusal)?;
                    entity.set_tag(&view.handle, is_set)?;
                }
                Output::Store => {
                    view.overwrite(&mut entity, call, (first, false), (shelf, scratch))?
                }
                Output::Add if entity.has(&view.handle) => {
                    return Err(view.already_present(entity.eid()));
                }
                Output::Add => add(view, (entity.eid(), world), call, first, (shelf, scratch))?,
                Output::Verify => verify(view, &mut entity, call, first, scratch)?,
            }
        }
        Ok(())
    }
}

#[inline(never)]
fn add(
    view: &TypeView,
    (eid, world): (Eid, &mut World),
    call: &mut Call<'_>,
    first: Arg,
    (shelf, scratch): (&mut Shelf, &mut [u8]),
) -> Outcome {
    let value = match view.kind {
        ViewKind::Value | ViewKind::Struct => view.make(view.parse(call, first, scratch)?)?,
        _ => view.take_new(call, first, (shelf, scratch))?,
    };
    Ok(world.insert(eid, value)?)
}

#[cold]
fn verify(
    view: &TypeView,
    entity: &mut EntityAccess<'_>,
    call: &mut Call<'_>,
    first: Arg,
    scratch: &mut [u8],
) -> Outcome {
    let seen = view.parse_wrapping(call, first, scratch)?.to_vec();
    let is_same = entity.peek(&view.handle).is_none_or(|mut value| {
        view.with_bytes(&mut value, scratch, |stored| {
            view.fields
                .iter()
                .all(|field| field.scalar.is_same(&stored[field.offset..], &seen[field.offset..]))
        })
    });
    let (name, eid) = (&view.name, entity.eid().get().cast_signed());
    is_same.then_some(()).ok_or_else(|| {
        fault!("`{name}` is only `in`, but the cursor's differs from that of entity {eid}")
    })
}

impl ScriptWorld {
    /// `(view, role, view, role, ...)`: makes a plan, and returns its number.
    pub(crate) fn plan(&mut self, call: &mut Call<'_>) -> Outcome {
        let mut plan = RowPlan::default();
        while call.has_more() {
            let (number, view) = self.views.take_numbered(call)?;
            match take_word(call)? {
                "with" => plan.filter.required.push(view.handle.clone()),
                "without" => plan.filter.excluded.push(view.handle.clone()),
                "optional" => plan.inputs.push((number, Input::Optional)),
                "required" => plan.inputs.push((number, Input::Required)),
                "probe" => plan.inputs.push((number, Input::Probe)),
                "store" => plan.outputs.push((number, Output::Store)),
                "add" => plan.outputs.push((number, Output::Add)),
                "verify" => plan.outputs.push((number, Output::Verify)),
                other => return Err(fault!("`{other}` is no role")),
            }
        }
        call.push_integer(self.plans.len() as i64);
        self.plans.push(plan);
        Ok(())
    }

    /// `(outputs...)`: writes the loop's current row, if the loop has begun and any outputs are
    /// given. Then it returns the eid and the inputs of the next match, if there is one.
    #[inline(always)]
    pub(crate) fn advance(&mut self, call: &mut Call<'_>, progress: &Progress) -> Outcome {
        let ScriptWorld { world, views, plans, shelf, scratch, lease, spawns, .. } = self;
        let plan = plans.get(progress.plan as usize).filter(|_| progress.lease == *lease);
        let (plan, eid) =
            (plan.ok_or("this loop was kept past a loan or a change of eids")?, progress.eid.get());
        if call.has_more() && eid != 0 {
            plan.write((world, eid), call, (views, shelf, scratch))?;
        }
        let Some(mut next) = progress.next(&plan.filter, world, spawns) else { return Ok(()) };
        let eid = plan.read(&mut next, call, (views, shelf, scratch))?;
        progress.eid.set(eid.get());
        Ok(())
    }

    /// `(plan)`: returns the eid and the inputs of the first match, if there is one.
    pub(crate) fn first(&mut self, call: &mut Call<'_>) -> Outcome {
        let ScriptWorld { world, views, plans, shelf, scratch, .. } = self;
        let plan = take_plan(plans, call)?;
        let Some(mut first) = plan.filter.after(world, 0) else { return Ok(()) };
        plan.read(&mut first, call, (views, shelf, scratch)).map(drop)
    }

    /// `(plan, eid)`: returns the eid and the inputs, if the entity exists.
    pub(crate) fn read(&mut self, call: &mut Call<'_>) -> Outcome {
        let ScriptWorld { world, views, plans, shelf, scratch, .. } = self;
        let plan = take_plan(plans, call)?;
        let Some(mut entity) = find(world, take_eid(call)?) else { return Ok(()) };
        plan.read(&mut entity, call, (views, shelf, scratch)).map(drop)
    }

    /// `(plan, eid, outputs...)`: writes the outputs to the entity.
    pub(crate) fn write(&mut self, call: &mut Call<'_>) -> Outcome {
        let ScriptWorld { world, views, plans, shelf, scratch, .. } = self;
        let (plan, eid) = (take_plan(plans, call)?, take_eid(call)?);
        plan.write((world, eid), call, (views, shelf, scratch))
    }

    /// `(plan)`: returns the number of matches.
    pub(crate) fn count(&mut self, call: &mut Call<'_>) -> Outcome {
        let count = take_plan(&self.plans, call)?.filter.count(&self.world);
        call.push_integer(count as i64);
        Ok(())
    }

    /// `(tag, plan, keeps)`: clears the tag unless `keeps` is true, and then tags the matches.
    pub(crate) fn filter(&mut self, call: &mut Call<'_>) -> Outcome {
        let (tag, plan) = (self.views.take_tag(call)?, take_plan(&self.plans, call)?);
        let keeps = call.take();
        if !call.is_true(keeps) {
            self.world.remove_all_dyn(tag.dyn_type());
        }
        plan.filter.add_tag(&mut self.world, &tag.handle).map_err(Fault::from)
    }
}
