//! The primitives that work on one entity.

use ecs_query::raw::{BufferedMut, EntityAccess};

use crate::boundary::{Call, LuaType};
use crate::state::{Fault, Outcome, ScriptWorld, fault, find, push_eid, take_eid, visit};
use crate::view::{TypeView, ViewKind};

/// A change to a component that an entity already has.
enum Edit<'v> {
    ClearTag(&'v TypeView),
    /// With the bytes of a whole value.
    SetField(&'v TypeView, Vec<u8>),
}

impl Edit<'_> {
    fn apply(self, entity: &mut EntityAccess<'_>) -> Outcome {
        match self {
            Edit::ClearTag(tag) => Ok(entity.set_tag(&tag.handle, false)?),
            Edit::SetField(view, mut bytes) => entity
                .write(&view.handle)
                .map_or(Ok(()), |mut whole| view.store(&mut whole, &mut bytes)),
        }
    }
}

impl ScriptWorld {
    /// `(layouts, components, is_new, eid)`: as [`give`](Self::give) if [`Call::spread`] can read
    /// the table of components. Otherwise it returns nothing.
    pub(crate) fn give_plain(&mut self, call: &mut Call<'_>) -> Outcome {
        let (layouts, components) = (call.take(), call.take());
        if call.spread(components, layouts) { self.give(call) } else { Ok(()) }
    }

    /// `(is_new, eid, view, value..., view, value..., ...)`: adds components to an entity or to a
    /// new one, and returns its eid. If a component is refused, nothing changes.
    pub(crate) fn give(&mut self, call: &mut Call<'_>) -> Outcome {
        let ScriptWorld { world, views, shelf, scratch, ranks, spawns, .. } = self;
        // After an error or a panic, the parts are dropped.
        let (mut parts, mut edits) = (std::mem::take(&mut self.parts), Vec::new());
        let (is_new, eid) = (call.take(), take_eid(call)?);
        let mut entity = if call.is_true(is_new) { None } else { Some(visit(world, eid)?) };
        while call.has_more() {
            let (view, first) = (views.take(call)?, call.take());
            let holder =
                entity.as_mut().and_then(|entity| entity.has(&view.handle).then(|| entity.eid()));
            let is_given = parts.get_mut(view.dyn_type()).is_some();
            match view.kind {
                ViewKind::Tag => match call.boolean(first) {
                    Some(true) if !is_given => parts.add(view.make(&mut [])?),
                    Some(true) => {}
                    Some(false) => {
                        parts.remove(view.dyn_type());
                        edits.extend(holder.map(|_| Edit::ClearTag(view)));
                    }
                    None => return Err(view.refusal("", "a boolean", call, first)),
                },
                ViewKind::Alias => {
                    let (bytes, span) = (view.parse_or_copy(call, first, scratch)?, view.span());
                    match parts.get_mut(view.dyn_type()) {
                        Some(BufferedMut::Bytes(whole)) => {
                            whole[span.clone()].copy_from_slice(&bytes[span])
                        }
                        Some(BufferedMut::Value(mut whole)) => view.store(&mut whole, bytes)?,
                        None if holder.is_some() => {
                            edits.push(Edit::SetField(view, bytes.to_vec()))
                        }
                        None => {
                            return Err(fault!(
                                "`{}` is a field of a struct that the entity lacks",
                                view.name
                            ));
                        }
                    }
                }
                _ if let Some(eid) = holder => return Err(view.already_present(eid)),
                _ if is_given => return Err(fault!("`{}` is given twice", view.name)),
                kind if kind == ViewKind::Lua || view.codec.is_some() => {
                    parts.add(view.take_new(call, first, (shelf, scratch))?);
                }
                _ => parts.add_bytes(&view.handle, view.parse_or_copy(call, first, scratch)?),
            }
        }

        let is_new = entity.is_none();
        let eid = ranks.follow(world, |world| {
            if is_new {
                return Ok(world.try_spawn(parts.drain()).inspect(|_| spawns.catch_up(world))?);
            }
            let mut entity = visit(world, eid)?;
            edits.into_iter().try_for_each(|edit| edit.apply(&mut entity))?;
            let eid = entity.eid();
            Ok(world.insert(eid, parts.drain()).map(|()| eid)?)
        })?;
        push_eid(call, eid);
        self.parts = parts;
        Ok(())
    }

    /// `(view, eid)`: returns a boolean for a tag, and otherwise the entity's value, if it has one.
    pub(crate) fn get(&mut self, call: &mut Call<'_>) -> Outcome {
        let view = self.views.take(call)?;
        let mut entity = visit(&mut self.world, take_eid(call)?)?;
        match view.kind {
            ViewKind::Tag => call.push_boolean(entity.has(&view.handle)),
            ViewKind::Raw => return Err(fault!("`{}` is raw, and Lua cannot read it", view.name)),
            _ => _ = view.push(&mut entity, call, (&self.shelf, &mut self.scratch))?,
        }
        Ok(())
    }

    /// `(view, eid, takes_bytes, value...)`: sets or clears a tag, or overwrites the entity's
    /// value.
    pub(crate) fn set(&mut self, call: &mut Call<'_>) -> Outcome {
        let view = self.views.take(call)?;
        let mut entity = visit(&mut self.world, take_eid(call)?)?;
        let (takes_bytes, first) = (call.take(), call.take());
        if view.kind == ViewKind::Tag {
            return entity.set_tag(&view.handle, call.is_true(first)).map_err(Fault::from);
        }
        let takes_bytes = call.is_true(takes_bytes);
        if view.kind == ViewKind::Raw && !takes_bytes && call.lua_type(first) == LuaType::String {
            return Err(fault!("`{}` is raw, so only `object` can overwrite it", view.name));
        }
        view.overwrite(
            &mut entity,
            call,
            (first, takes_bytes),
            (&mut self.shelf, &mut self.scratch),
        )
    }

    /// `(view, value...)`: returns the bytes of the value.
    pub(crate) fn encode(&mut self, call: &mut Call<'_>) -> Outcome {
        let (view, first) = (self.views.take(call)?, call.take());
        let bytes = view.parse_or_copy(call, first, &mut self.scratch)?.to_vec();
        call.reply_bytes(bytes);
        Ok(())
    }

    /// `(eid)`: returns whether the entity exists.
    pub(crate) fn exist(&mut self, call: &mut Call<'_>) -> Outcome {
        let exists = find(&mut self.world, take_eid(call)?).is_some();
        call.push_boolean(exists);
        Ok(())
    }

    /// `(eid)`: sets `REMOVED`, or returns `true` if there is no such entity.
    pub(crate) fn remove(&mut self, call: &mut Call<'_>) -> Outcome {
        match find(&mut self.world, take_eid(call)?) {
            Some(mut entity) => entity.set_tag(&self.views.removed().handle, true)?,
            None => call.push_boolean(true),
        }
        Ok(())
    }
}
