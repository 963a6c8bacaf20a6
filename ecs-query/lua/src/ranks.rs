//! Finding the nth entity that has a type. The storage does not keep such positions.

use ecs_query::raw::{EntityAccess, Filter, has_clusters, has_hooks};
use ecs_query::{Bundle, Eid, World};

use crate::boundary::Call;
use crate::state::{Outcome, ScriptWorld, fault, push_eid, take_integer};
use crate::view::TypeView;

/// The first entities that have a type, as many as have been asked for.
struct Holders {
    /// Requires just that type.
    filter: Filter,
    eids: Vec<Eid>,
    /// The type's stamp when `eids` was last known to be right.
    stamp: [u64; 2],
}

impl Holders {
    /// If the type has changed, keeps only the eids below `changed`.
    fn catch_up(&mut self, world: &mut World, changed: Eid) {
        let stamp = self.filter.required[0].stamp(world);
        if std::mem::replace(&mut self.stamp, stamp) != stamp {
            self.eids.truncate(self.eids.partition_point(|&eid| eid < changed));
        }
    }
}

/// The [`Holders`] of each type that has been asked about.
#[derive(Default)]
pub(crate) struct PositionCache(Vec<Holders>);

impl PositionCache {
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// The first `count` entities that have a type, or all if there are fewer. The result may be
    /// longer.
    fn first(&mut self, count: usize, view: &TypeView, world: &mut World) -> &[Eid] {
        let known = self
            .0
            .iter()
            .position(|holders| holders.filter.required[0].dyn_type() == view.dyn_type());
        let at = known.unwrap_or_else(|| {
            self.0.push(Holders { filter: view.holders(), eids: Vec::new(), stamp: [0; 2] });
            self.0.len() - 1
        });
        self.0[at].catch_up(world, Eid::MIN);
        let Holders { filter, eids, .. } = &mut self.0[at];
        while eids.len() < count
            && let Some(next) = filter.after(world, eids.last().map_or(0, |last| last.get()))
        {
            eids.push(next.eid());
        }
        eids
    }

    /// Lets `change` spawn or change the one entity that it returns, and keeps the cached eids
    /// below that entity.
    #[inline]
    pub(crate) fn follow(
        &mut self,
        world: &mut World,
        change: impl FnOnce(&mut World) -> Outcome<Eid>,
    ) -> Outcome<Eid> {
        self.0.iter_mut().for_each(|holders| holders.catch_up(world, Eid::MIN));
        let eid = change(world)?;
        let oldest = if has_hooks(world) { Eid::MIN } else { eid };
        self.0.iter_mut().for_each(|holders| holders.catch_up(world, oldest));
        Ok(eid)
    }
}

/// Spawns an entity with the highest eid, so that it comes last for each of its types.
fn spawn_at_top(world: &mut World, bundle: impl Bundle) -> Outcome<Eid> {
    match has_clusters(world) {
        true => Ok(world.spawn_batch([bundle])?.next().expect("the batch has one")),
        false => Ok(world.try_spawn(bundle)?),
    }
}

impl ScriptWorld {
    /// `(view, position)`: returns the eid at that position, counted from 1, among the entities
    /// that have the type.
    pub(crate) fn nth(&mut self, call: &mut Call<'_>) -> Outcome {
        let (view, position) = (self.views.take(call)?, take_integer(call, "a position")?);
        let count = usize::try_from(position).unwrap_or(0);
        let found = self.ranks.first(count, view, &mut self.world).get(count.wrapping_sub(1));
        let eid = found.ok_or_else(|| fault!("`{}` has no holder number {position}", view.name))?;
        push_eid(call, *eid);
        Ok(())
    }

    /// `(tag, view, value...)`: if n entities have the type, adds the value to entity n + 1 of
    /// those that have the tag. It spawns that entity if necessary.
    pub(crate) fn temporary(&mut self, call: &mut Call<'_>) -> Outcome {
        let ScriptWorld { world, views, shelf, scratch, ranks, spawns, .. } = self;
        let (tag, view, first) = (views.take_tag(call)?, views.take(call)?, call.take());
        let value = view.take_new(call, first, (shelf, scratch))?;

        let count = ranks.first(usize::MAX, view, world).len();
        let carriers = ranks.first(count + 1, tag, world);
        if carriers.len() < count {
            return Err(fault!("`{}` has more holders than `{}`", view.name, tag.name));
        }
        let carrier = carriers.get(count).copied();
        let give = |world: &mut World| match carrier {
            Some(eid)
                if EntityAccess::of(world, eid)
                    .is_some_and(|mut entity| entity.has(&view.handle)) =>
            {
                Err(view.already_present(eid))
            }
            Some(eid) => Ok(world.insert(eid, value).map(|()| eid)?),
            None => {
                let new = spawn_at_top(world, value.and(tag.make(&mut [])?))?;
                spawns.catch_up(world);
                Ok(new)
            }
        };
        ranks.follow(world, give).map(drop)
    }
}
