//! The primitives that work on a whole world, type or group.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use ecs_query::raw::{EntityAccess, Filter, StoreHandle, has_clusters, is_past};
use ecs_query::{DynValue, Eid, Status, World};

use crate::boundary::Call;
use crate::scalar::head;
use crate::shelf::Stored;
use crate::state::{
    Fault, Outcome, ScriptWorld, fault, find, no_entity, take_eid, take_integer, visit,
};
use crate::view::{TypeView, ViewKind};

fn take_group(call: &mut Call<'_>) -> Outcome<u32> {
    take_integer(call, "a group").map(|group| group as u32)
}

/// The entities that have a type, ascending, and the concatenated bytes of their values.
pub(crate) fn copy_values(
    world: &mut World,
    view: &TypeView,
    scratch: &mut [u8],
) -> (Vec<Eid>, Vec<u8>) {
    let holders = view.holders().eids(world);
    let mut bytes = Vec::with_capacity(holders.len() * view.size);
    for &eid in holders.iter().filter(|_| view.size > 0) {
        if let Some(mut value) =
            EntityAccess::of(world, eid).as_mut().and_then(|entity| entity.peek(&view.handle))
        {
            view.with_bytes(&mut value, scratch, |stored| bytes.extend_from_slice(stored));
        }
    }
    (holders, bytes)
}

type Moved = Vec<(Eid, DynValue)>;

/// Every value of `from`, converted to a value of `to`, and the bytes of those values.
fn recast(world: &mut World, from: &TypeView, to: &TypeView) -> Outcome<(Moved, Vec<u8>)> {
    let (holders, mut bytes) = copy_values(world, from, &mut []);
    let is_alike = from.pointers().eq(to.pointers());
    let convert = |(at, eid): (usize, Eid)| {
        let stored = || world.get_dyn(eid, from.dyn_type())?.downcast::<Stored>().cloned();
        if let Some(stored) = (from.kind == ViewKind::Lua).then(stored).flatten() {
            return Ok((eid, to.dyn_type().value(stored)?));
        }
        let bytes = &mut bytes[at * to.size..][..to.size];
        if !is_alike {
            to.record_pointers(bytes);
        }
        Ok((eid, to.make(bytes)?))
    };
    let values = holders.into_iter().enumerate().map(convert).collect::<Outcome<_>>()?;
    Ok((values, bytes))
}

/// Gives each type exactly these values. If a game's hook panics, this finishes before it resumes
/// the panic. A hook may also despawn entities.
fn exchange(world: &mut World, types: [(&TypeView, Moved); 2]) {
    let mut panic = None;
    let mut step = |world: &mut World, change: &mut dyn FnMut(&mut World)| {
        let outcome = catch_unwind(AssertUnwindSafe(|| change(world)));
        panic = panic.take().or(outcome.err());
    };
    for (view, values) in types {
        for eid in view.holders().eids(world).into_iter().rev() {
            if values.binary_search_by_key(&eid, |value| value.0).is_err() {
                step(world, &mut |world| _ = world.remove_dyn(eid, view.dyn_type()));
            }
        }
        let mut values = values.into_iter();
        while values.len() > 0 {
            step(world, &mut |world| {
                values.by_ref().for_each(|(eid, value)| _ = world.insert(eid, value))
            });
        }
    }
    if let Some(panic) = panic {
        resume_unwind(panic);
    }
}

fn has_tag(world: &mut World, eid: u64, tag: &StoreHandle) -> bool {
    find(world, eid).is_some_and(|mut entity| entity.has(tag))
}

/// Passes a tag from parent to child along `pairs`, transitively. Each child is live, lacks the tag
/// and is in one pair.
fn pass_down(world: &mut World, tag: &StoreHandle, mut pairs: Vec<(u64, u64)>) -> Outcome {
    let first = pairs.extract_if(.., |pair| has_tag(world, pair.0, tag));
    let mut heirs: Vec<u64> = first.map(|pair| pair.1).collect();
    if !heirs.is_empty() {
        pairs.sort_unstable();
    }
    while let Some(heir) = heirs.pop() {
        visit(world, heir)?.set_tag(tag, true)?;
        let from = &pairs[pairs.partition_point(|pair| pair.0 < heir)..];
        heirs.extend(from.iter().take_while(|pair| pair.0 == heir).map(|pair| pair.1));
    }
    Ok(())
}

impl ScriptWorld {
    /// `(view)`: destroys the entities that have the type, and returns whether the number of
    /// entities fell.
    pub(crate) fn update(&mut self, call: &mut Call<'_>) -> Outcome {
        let (view, removed) = (self.views.take(call)?, self.views.removed());
        self.ranks.clear();
        let mut spared = Vec::new();
        // Other types go through `REMOVED` and `World::update` too, since that also compacts.
        if view.dyn_type() != removed.dyn_type() {
            spared = removed.holders().eids(&self.world);
            self.world.remove_all_dyn(removed.dyn_type());
            view.holders().add_tag(&mut self.world, &removed.handle)?;
        }
        let guard = RestoreRemoved { world: &mut self.world, spared };
        let len = guard.world.len();
        guard.world.update();
        call.push_boolean(guard.world.len() < len);
        Ok(())
    }

    /// `(view)`: removes the type from every entity.
    pub(crate) fn clear(&mut self, call: &mut Call<'_>) -> Outcome {
        self.world.remove_all_dyn(self.views.take(call)?.dyn_type());
        Ok(())
    }

    /// `()`: starts again with an empty world.
    pub(crate) fn clear_all(&mut self, _: &mut Call<'_>) -> Outcome {
        self.check_own("`clearall`")?;
        (self.world, self.ranks, self.has_loaded_eids) = Default::default();
        Ok(())
    }

    /// `()`: returns the bytes that are reserved, and the bytes that the script's values take.
    pub(crate) fn memory(&mut self, call: &mut Call<'_>) -> Outcome {
        let reserved = self.world.memory().total();
        let bytes = |view: &TypeView| view.holders().count(&self.world) * view.dyn_type().size();
        let used: usize = self.views.whole().map(bytes).sum();
        call.push_integer(reserved as i64);
        call.push_integer(used.min(reserved) as i64);
        Ok(())
    }

    /// `()`: frees spare memory.
    pub(crate) fn collect(&mut self, _: &mut Call<'_>) -> Outcome {
        self.ranks = Default::default();
        self.world.shrink_to_fit();
        Ok(())
    }

    /// `(view)`: returns the eids of the entities that have the type, or of all entities for nil.
    pub(crate) fn eids(&mut self, call: &mut Call<'_>) -> Outcome {
        let view = self.views.take_number(call).map(|number| self.views.at(number));
        let eids = view.map_or_else(Filter::default, TypeView::holders).eids(&self.world);
        call.reply_list(eids.into_iter().map(Eid::get));
        Ok(())
    }

    /// `(view, view)`: exchanges the entities and values of two types, and returns the bytes of the
    /// first type.
    pub(crate) fn swap(&mut self, call: &mut Call<'_>) -> Outcome {
        let (one, other) = (self.views.take(call)?, self.views.take(call)?);
        if one.size != other.size || (one.kind == ViewKind::Lua) != (other.kind == ViewKind::Lua) {
            return Err(fault!("`{}` and `{}` differ in size", one.name, other.name));
        } else if let Some(view) = [one, other].into_iter().find(|view| view.codec.is_some()) {
            return Err(fault!(
                "`{}` is a Rust type, whose hidden fields a swap would lose",
                view.name
            ));
        }
        let (moved, bytes) = recast(&mut self.world, one, other)?;
        if one.dyn_type() != other.dyn_type() {
            let (moved_back, _) = recast(&mut self.world, other, one)?;
            exchange(&mut self.world, [(other, moved), (one, moved_back)]);
        }
        call.reply_bytes(bytes);
        Ok(())
    }

    /// `(view, tag)`: passes the tag from each parent to its newer children. A child's value begins
    /// with its parent's eid. With clusters, eids do not show which entity is newer, so the tag
    /// passes to all children.
    pub(crate) fn propagate(&mut self, call: &mut Call<'_>) -> Outcome {
        let (view, tag) = (self.views.take(call)?, self.views.take_tag(call)?);
        if view.size < size_of::<u64>() {
            return Err(fault!("`{}` is too small to begin with the eid of a parent", view.name));
        }
        let children = Filter { excluded: vec![tag.handle.clone()], ..view.holders() };
        let (mut eid, is_unordered, mut waiting) = (0, has_clusters(&self.world), Vec::new());
        while let Some(mut child) = children.after(&mut self.world, eid) {
            eid = child.eid().get();
            let parent = child.peek(&view.handle).map_or(0, |mut value| {
                view.with_bytes(&mut value, &mut self.scratch, |stored| {
                    u64::from_ne_bytes(head(stored))
                })
            });
            if parent < eid && has_tag(&mut self.world, parent, &tag.handle) {
                visit(&mut self.world, eid)?.set_tag(&tag.handle, true)?;
            } else if is_unordered && parent != 0 {
                waiting.push((parent, eid));
            }
        }
        pass_down(&mut self.world, &tag.handle, waiting)
    }

    /// `(group, eid)`: adds the entity to the group. A destroyed entity is ignored.
    pub(crate) fn group_add(&mut self, call: &mut Call<'_>) -> Outcome {
        let (group, number) = (take_group(call)?, take_eid(call)?);
        let world = &mut self.world;
        let eid = Eid::new(number).filter(|&eid| is_past(world, eid));
        let eid = eid.ok_or_else(|| no_entity(number))?;
        match world.add_to_group(eid, group) {
            Err(_) if world.status(eid) == Status::Unloaded => {
                Err(fault!("entity {number} is unloaded"))
            }
            _ => Ok(()),
        }
    }

    /// `(tag, group...)`: puts the tag on exactly the members of those groups.
    pub(crate) fn group_enable(&mut self, call: &mut Call<'_>) -> Outcome {
        let tag = self.views.take_tag(call)?;
        let mut groups = Vec::new();
        while call.has_more() {
            groups.push(take_group(call)?);
        }
        self.world.tag_groups_dyn(tag.dyn_type(), groups).map_err(Fault::from)
    }

    /// `(group)`: returns the eids of the group's members.
    pub(crate) fn group_get(&mut self, call: &mut Call<'_>) -> Outcome {
        let group = take_group(call)?;
        call.reply_list(self.world.members(group).map(Eid::get));
        Ok(())
    }
}

/// Restores `REMOVED` on the entities that an update of another type must spare, even if a hook has
/// panicked.
struct RestoreRemoved<'w> {
    world: &'w mut World,
    spared: Vec<Eid>,
}

impl Drop for RestoreRemoved<'_> {
    fn drop(&mut self) {
        self.spared.iter().for_each(|&eid| _ = self.world.despawn_later(eid));
    }
}
