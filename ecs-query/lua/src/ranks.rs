//! Finding the holders of a type by their position, which the storage does not keep.

use ecs_query::raw::{Visit, has_hooks};
use ecs_query::{Bundle, Eid, World};

use crate::boundary::Call;
use crate::state::{Outcome, State, fault, push_eid, take_whole};
use crate::view::View;

/// The first holders of a type, as far as anybody has asked.
#[derive(Default)]
pub(crate) struct Holders {
    eids: Vec<Eid>,
    stamp: Option<[u64; 2]>,
}

impl Holders {
    /// The first `count`, or all if they are fewer. It may give more.
    fn first(&mut self, count: usize, view: &View, world: &mut World) -> &[Eid] {
        let stamp = Some(view.handle.stamp(world));
        if std::mem::replace(&mut self.stamp, stamp) != stamp {
            self.eids.clear();
        }
        if self.eids.len() < count {
            let (holders, mut last) = (view.holders(), self.eids.last().map_or(0, |eid| eid.get()));
            while self.eids.len() < count
                && let Some(next) = holders.after(world, last).map(|next| next.eid())
            {
                self.eids.push(next);
                last = next.get();
            }
        }
        &self.eids
    }

    /// Says that `eid` is all that the type has gained since it was last asked about.
    fn gained(&mut self, eid: Eid, view: &View, world: &mut World) {
        let is_behind = self.eids.last().is_none_or(|&last| last < eid);
        self.stamp = is_behind.then(|| view.handle.stamp(world));
    }
}

impl State {
    /// `(view, position)`: gives the eid of that holder, counted from 1.
    pub(crate) fn nth(&mut self, call: &mut Call<'_>) -> Outcome {
        let (number, view) = self.views.take_numbered(call)?;
        let position = take_whole(call, "a position")?;
        let count = usize::try_from(position).unwrap_or(0);
        let eids = self.holders.entry(number).or_default().first(count, view, &mut self.world);
        let eid = eids.get(count.wrapping_sub(1)).copied();
        push_eid(
            call,
            eid.ok_or_else(|| fault!("`{}` has no holder number {position}", view.name))?,
        );
        Ok(())
    }

    /// `(tag, view, value...)`: gives the value to the holder of the tag that comes after as many as
    /// have the type, and spawns that one if need be.
    pub(crate) fn temporary(&mut self, call: &mut Call<'_>) -> Outcome {
        let State { world, views, shelf, scratch, holders, .. } = self;
        let (tag_number, tag) = views.take_tag(call)?;
        let ((number, view), first) = (views.take_numbered(call)?, call.take());
        let value = view.take_new(call, first, (shelf, scratch))?;

        let count = holders.entry(number).or_default().first(usize::MAX, view, world).len();
        let carriers = holders.entry(tag_number).or_default().first(count + 1, tag, world);
        let (carrier, is_new) = match carriers.get(count).copied() {
            Some(eid) if Visit::of(world, eid).is_some_and(|mut own| own.has(&view.handle)) => {
                return Err(view.held(eid));
            }
            Some(eid) => (world.insert(eid, value).map(|()| eid), false),
            None if carriers.len() == count => {
                (world.try_spawn(value.and(tag.make(&mut [])?)), true)
            }
            None => return Err(fault!("`{}` has more holders than `{}`", view.name, tag.name)),
        };
        let carrier = carrier?;

        // So a frame's calls cost O(1) each. A hook may have changed more, though.
        if !has_hooks(world) {
            holders.entry(number).or_default().gained(carrier, view, world);
            if is_new {
                holders.entry(tag_number).or_default().gained(carrier, tag, world);
            }
        }
        Ok(())
    }
}
