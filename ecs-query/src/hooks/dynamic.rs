//! Hooks on a type that is named at run time.

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use super::{Event, HookContext, Hooks, INSERT, Origin, ROLLBACK, Run, indexes_of, minds_rollback};
use crate::component::ComponentId;
use crate::error::or_panic;
use crate::store::{Indexes, Reverted};
use crate::{Cause, DynMut, DynType, TypeKind, World};

type Hook<Why> = Box<dyn FnMut(Eid, &mut DynMut<'_>, Why, &mut HookContext<'_>) + Send>;
type ReplaceHook =
    Box<dyn FnMut(Eid, &mut DynMut<'_>, &mut DynMut<'_>, &mut HookContext<'_>) + Send>;

struct DynHooks {
    of: DynType,
    add: Vec<Hook<Origin>>,
    replace: Vec<ReplaceHook>,
    remove: Vec<Hook<Cause>>,
}

impl Run for DynHooks {
    fn run(&mut self, event: Event<'_>, context: &mut HookContext<'_>, panics: &mut Panics) {
        let of = self.of;
        match event {
            Event::Added(at, why) => run_each(&mut self.add, (of, at), why, context, panics),
            Event::Removed(at, why) => run_each(&mut self.remove, (of, at), why, context, panics),
            Event::Replaced(index, old) => {
                let old = DynMut::of_any(of, old).expect("it came from the store of this type");
                self.run_replace((index, old), INSERT, context, panics);
            }
            Event::Reverted(_) if !minds_rollback(&self.add, &self.replace, &self.remove) => {}
            Event::Reverted(Reverted { pages, values, .. }) => {
                for pair in indexes_of(pages).zip(values.values_dyn(of)) {
                    self.run_replace(pair, ROLLBACK, context, panics);
                }
            }
        }
    }
}

impl DynHooks {
    fn run_replace(
        &mut self,
        (index, mut old): (u32, DynMut<'_>),
        (cause, origin): (Cause, Origin),
        context: &mut HookContext<'_>,
        panics: &mut Panics,
    ) {
        let (world, of) = (context.world, self.of);
        let (store, eid) = (world.stores.store_for(of.descriptor()), world.column().eid_at(index));
        if self.replace.is_empty() {
            for hook in &mut self.remove {
                panics.run(|| hook(eid, &mut old, cause, context));
            }
            run_each(&mut self.add, (of, Indexes::One(index)), origin, context, panics);
        }
        for hook in &mut self.replace {
            panics.run(|| {
                or_panic(store.lend_dyn(of, index, |new| hook(eid, &mut old, new, context)))
            });
        }
    }
}

fn run_each<Why: Copy>(
    hooks: &mut [Hook<Why>],
    (of, at): (DynType, Indexes<'_>),
    why: Why,
    context: &mut HookContext<'_>,
    panics: &mut Panics,
) {
    if hooks.is_empty() {
        return;
    }
    let (world, store) = (context.world, context.world.stores.store_for(of.descriptor()));
    store.for_each_holder(world.space(), at, |index| {
        let eid = world.column().eid_at(index);
        for hook in &mut *hooks {
            panics.run(|| or_panic(store.lend_dyn(of, index, |own| hook(eid, own, why, context))));
        }
    });
}

impl Hooks {
    fn of_dyn(&mut self, id: ComponentId, of: DynType) -> &mut DynHooks {
        let hooks = self.entry(id, || DynHooks {
            of,
            add: Vec::new(),
            replace: Vec::new(),
            remove: Vec::new(),
        });
        // An earlier handle may not have known that it is a relation's.
        if of.kind() == TypeKind::Link {
            hooks.of = of;
        }
        hooks
    }
}

/// Those for types that are named at run time follow the rules of [hooks](Self#hooks), at their costs. A Rust type's `_dyn` hooks
/// take a turn of their own, apart from its typed ones.
impl World {
    /// As [`on_add`](Self::on_add).
    ///
    /// # Panics
    /// For a tag, or if `hook` does.
    #[track_caller]
    pub fn on_add_dyn(
        &mut self,
        of: DynType,
        hook: impl FnMut(Eid, &mut DynMut<'_>, Origin, &mut HookContext<'_>) + Send + 'static,
    ) {
        let (id, mut panics) = (self.hooked_dyn(of), Panics::default());
        let mut hook: [Hook<Origin>; 1] = [Box::new(hook)];
        self.with_hooks(|hooks, world| {
            let mut context = HookContext { world, commands: &mut hooks.commands };
            run_each(&mut hook, (of, Indexes::All), Origin::Present, &mut context, &mut panics);
            hooks.of_dyn(id, of).add.extend(hook);
        });
        self.stores.record_all_lent(id, self.entities.space());
        self.finish(panics);
    }

    /// As [`on_replace`](Self::on_replace).
    ///
    /// # Panics
    /// For a tag.
    #[track_caller]
    pub fn on_replace_dyn(
        &mut self,
        of: DynType,
        hook: impl FnMut(Eid, &mut DynMut<'_>, &mut DynMut<'_>, &mut HookContext<'_>) + Send + 'static,
    ) {
        let id = self.hooked_dyn(of);
        self.with_hooks(|hooks, _| hooks.of_dyn(id, of).replace.push(Box::new(hook)));
    }

    /// As [`on_remove`](Self::on_remove).
    ///
    /// # Panics
    /// For a tag.
    #[track_caller]
    pub fn on_remove_dyn(
        &mut self,
        of: DynType,
        hook: impl FnMut(Eid, &mut DynMut<'_>, Cause, &mut HookContext<'_>) + Send + 'static,
    ) {
        let id = self.hooked_dyn(of);
        self.with_hooks(|hooks, _| hooks.of_dyn(id, of).remove.push(Box::new(hook)));
    }

    /// As [`remove_hooks`](Self::remove_hooks).
    pub fn remove_hooks_dyn(&mut self, of: DynType) {
        let id = self.stores.register(of.descriptor());
        self.unhook(id);
    }

    #[track_caller]
    fn hooked_dyn(&mut self, of: DynType) -> ComponentId {
        let name = of.name();
        assert!(
            of.kind() != TypeKind::Tag,
            "the tag `{name}` has no value for a hook: use `watch_dyn`"
        );
        let id = self.stores.register(of.descriptor());
        self.hook(id)
    }
}
