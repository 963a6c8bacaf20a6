//! The hooks of one type, and which of them run for each event.

use ecs_core::raw::{Mask, Panics, page_start};
use ecs_eid::Eid;

use super::values::ValueAccess;
use super::{ErasedHookList, Event, HookContext};
use crate::error::or_panic;
use crate::store::{Indexes, Reverted};
use crate::types::{Cause, Origin};

pub(super) type Hook<V, Why> = Box<
    dyn for<'v> FnMut(Eid, &mut <V as ValueAccess>::Value<'v>, Why, &mut HookContext<'_>) + Send,
>;

pub(super) type ReplaceHook<V> = Box<
    dyn for<'old, 'new> FnMut(
            Eid,
            &mut <V as ValueAccess>::Value<'old>,
            &mut <V as ValueAccess>::Value<'new>,
            &mut HookContext<'_>,
        ) + Send,
>;

pub(super) struct HookList<V: ValueAccess> {
    pub(super) values: V,
    pub(super) add: Vec<Hook<V, Origin>>,
    pub(super) replace: Vec<ReplaceHook<V>>,
    pub(super) remove: Vec<Hook<V, Cause>>,
}

impl<V: ValueAccess> ErasedHookList for HookList<V> {
    fn run(&mut self, event: Event<'_>, context: &mut HookContext<'_>, panics: &mut Panics) {
        let values = self.values;
        match event {
            Event::Added(at, origin) => {
                run_each(&mut self.add, (values, at), origin, context, panics)
            }
            Event::Removed(at, cause) => {
                run_each(&mut self.remove, (values, at), cause, context, panics)
            }
            Event::Replaced(index, old) => values.lend_replaced(old, |old| {
                self.run_replace(
                    (index, old),
                    (Cause::Replaced, Origin::Replaced),
                    context,
                    panics,
                );
            }),
            Event::Reverted(_) if !self.sees_rollbacks() => {}
            Event::Reverted(Reverted { pages, values: old, .. }) => {
                let mut indexes = indexes_of(pages);
                values.lend_reverted(old, |old| {
                    let index = indexes.next().expect("each value has an index");
                    self.run_replace(
                        (index, old),
                        (Cause::RolledBack, Origin::RolledBack),
                        context,
                        panics,
                    );
                });
            }
        }
    }
}

impl<V: ValueAccess> HookList<V> {
    pub(super) fn new(values: V) -> Self {
        HookList { values, add: Vec::new(), replace: Vec::new(), remove: Vec::new() }
    }

    /// Whether the hooks run when a rollback replaces a value with an older clone. `on_add` has
    /// already run on the clone's original, and the clone often shares a handle with the value that
    /// it replaces. So `on_add` and `on_remove` must both run, or neither.
    fn sees_rollbacks(&self) -> bool {
        !self.replace.is_empty() || !self.add.is_empty() && !self.remove.is_empty()
    }

    /// Runs the hooks for a replaced value. Without an `on_replace`, that is `on_remove` with
    /// `cause`, and then `on_add` with `origin`.
    fn run_replace(
        &mut self,
        (index, old): (u32, &mut V::Value<'_>),
        (cause, origin): (Cause, Origin),
        context: &mut HookContext<'_>,
        panics: &mut Panics,
    ) {
        let (world, values) = (context.world, self.values);
        let ((_, found), eid) = (values.find(&world.stores), world.column().eid_at(index));
        if self.replace.is_empty() {
            for hook in &mut self.remove {
                panics.run(|| hook(eid, old, cause, &mut context.for_one_call()));
            }
            run_each(&mut self.add, (values, Indexes::One(index)), origin, context, panics);
        }
        for hook in &mut self.replace {
            let call = |new: &mut V::Value<'_>| hook(eid, old, new, &mut context.for_one_call());
            panics.run(|| or_panic(values.lend(found, index, call)));
        }
    }
}

/// Runs each of `hooks` on each value at `at`, in eid order.
pub(super) fn run_each<V: ValueAccess, Why: Copy>(
    hooks: &mut [Hook<V, Why>],
    (values, at): (V, Indexes<'_>),
    why: Why,
    context: &mut HookContext<'_>,
    panics: &mut Panics,
) {
    if hooks.is_empty() {
        return;
    }
    let (world, (store, found)) = (context.world, values.find(&context.world.stores));
    store.for_each_holder(world.space(), at, |index| {
        let eid = world.column().eid_at(index);
        for hook in &mut *hooks {
            let call =
                |value: &mut V::Value<'_>| hook(eid, value, why, &mut context.for_one_call());
            panics.run(|| or_panic(values.lend(found, index, call)));
        }
    });
}

fn indexes_of(pages: &[(usize, Mask)]) -> impl Iterator<Item = u32> {
    pages.iter().flat_map(|(page, mask)| mask.runs().flatten().map(|at| page_start(*page) + at))
}
