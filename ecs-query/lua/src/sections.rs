//! The sections of luaecs's files, and renumbering the entities that those are read into.
//!
//! A *rank* is the position of an entity among all that exist. A section of eids has native 64-bit
//! numbers: the first eid, then each difference less one. Any other section has big-endian 3-byte
//! numbers, the first rank and then each difference, followed by the values.

use ecs_query::raw::{Filter, is_past};
use ecs_query::{Eid, World};

use crate::boundary::Call;
use crate::bulk::copy_values;
use crate::state::{Outcome, Ownership, ScriptWorld, fault};
use crate::view::{TypeView, ViewKind};

const RANK_BYTES: usize = 3;

fn all_eids(world: &World) -> Vec<Eid> {
    Filter::default().eids(world)
}

/// The rank of an entity that exists.
fn rank(all: &[Eid], eid: Eid) -> usize {
    all.partition_point(|&other| other < eid)
}

fn take_section<'a>(call: &mut Call<'a>) -> Outcome<&'a [u8]> {
    let arg = call.take();
    Ok(call.bytes(arg).ok_or("a section is a string")?)
}

fn check_storable(view: &TypeView) -> Outcome {
    match view.kind {
        ViewKind::Lua | ViewKind::Alias => {
            Err(fault!("`{}` has no bytes that a file could hold", view.name))
        }
        _ => Ok(()),
    }
}

fn decode_eids(bytes: &[u8]) -> Option<Vec<Eid>> {
    let mut next = 0u64;
    let decode = |step: &[u8; 8]| {
        let eid = Eid::new(next.checked_add(u64::from_ne_bytes(*step))?)
            .filter(|&eid| eid <= Eid::MAX)?;
        next = eid.get() + 1;
        Some(eid)
    };
    bytes.as_chunks().0.iter().map(decode).collect()
}

fn decode_ranks(bytes: &[u8], view: &TypeView) -> Outcome<Vec<usize>> {
    let mut ranks: Vec<usize> = Vec::with_capacity(bytes.len() / RANK_BYTES);
    for &[high, middle, low] in bytes.as_chunks().0 {
        let (step, last) = (u32::from_be_bytes([0, high, middle, low]) as usize, ranks.last());
        let rank = last.unwrap_or(&0) + step;
        // luaecs can list an entity twice in the section of a tag.
        if rank >= World::MAX_ENTITIES || last == Some(&rank) && view.kind != ViewKind::Tag {
            return Err(fault!(
                "the section of `{}` is damaged at holder {}",
                view.name,
                ranks.len() + 1
            ));
        }
        ranks.push(rank);
    }
    Ok(ranks)
}

impl ScriptWorld {
    /// `(view)`: returns the number of entities that have the type, or of all entities for nil, and
    /// their section.
    pub(crate) fn section(&mut self, call: &mut Call<'_>) -> Outcome {
        let (all, mut bytes) = (all_eids(&self.world), Vec::new());
        if let Some(view) = self.views.take_number(call).map(|number| self.views.at(number)) {
            check_storable(view)?;
            let (holders, values) = copy_values(&mut self.world, view, &mut self.scratch);
            let mut last = 0;
            for rank in holders.iter().map(|&eid| rank(&all, eid) as u32) {
                bytes.extend(&(rank - std::mem::replace(&mut last, rank)).to_be_bytes()[1..]);
            }
            bytes.extend(values);
            call.push_integer(holders.len() as i64);
        } else {
            let mut next = 0;
            for eid in all.iter().map(|eid| eid.get()) {
                bytes.extend((eid - std::mem::replace(&mut next, eid + 1)).to_ne_bytes());
            }
            call.push_integer(all.len() as i64);
        }
        call.reply_bytes(bytes);
        Ok(())
    }

    /// `(view, section)`: loads the section, and returns its last rank. It spawns entities for
    /// ranks that have none yet. A later call gives those their final eids.
    pub(crate) fn load_section(&mut self, call: &mut Call<'_>) -> Outcome {
        let (view, bytes) = (self.views.take(call)?, take_section(call)?);
        let (world, name) = (&mut self.world, &view.name);
        check_storable(view)?;
        if view.holders().after(world, 0).is_some() {
            return Err(fault!("`{name}` has holders already"));
        }
        let (ranks, values) = bytes.split_at(bytes.len() / (RANK_BYTES + view.size) * RANK_BYTES);
        let ranks = decode_ranks(ranks, view)?;
        let missing = ranks.last().map_or(0, |last| (last + 1).saturating_sub(world.len()));
        if missing > 0 && (self.has_loaded_eids || self.ownership != Ownership::Own) {
            let (needed, len) = (world.len() + missing, world.len());
            return Err(fault!(
                "the section of `{name}` is for {needed} entities or more, and there are {len}"
            ));
        }
        world.spawn_batch(std::iter::repeat_n((), missing))?;

        let (all, value) = (all_eids(world), &mut self.scratch[..view.size]);
        for (at, &rank) in ranks.iter().enumerate() {
            value.copy_from_slice(&values[at * view.size..][..view.size]);
            view.record_pointers(value);
            // A game's hook may have despawned it.
            _ = world.insert(all[rank], view.make(value)?);
        }
        call.push_integer(ranks.last().map_or(0, |&last| last as i64));
        Ok(())
    }

    /// `(section)`: assigns these eids to the entities, by rank.
    pub(crate) fn load_eids(&mut self, call: &mut Call<'_>) -> Outcome {
        self.check_own("read a section of eids")?;
        let eids = decode_eids(take_section(call)?).ok_or("the section of eids is damaged")?;
        let all = all_eids(&self.world);
        let (len, needed) = (eids.len(), self.ranks_in_use(&all));
        if len < needed {
            return Err(fault!(
                "the section has {len} eids, and there are components for {needed}"
            ));
        }
        self.renumber(&all, &eids)?;
        self.has_loaded_eids = true;
        Ok(())
    }

    /// `()`: numbers the entities from 1, up to the last that has a component.
    pub(crate) fn generate_eids(&mut self, _: &mut Call<'_>) -> Outcome {
        self.check_own("`generate_eid`")?;
        let all = all_eids(&self.world);
        let eids: Vec<_> = (1..=self.ranks_in_use(&all) as u64).filter_map(Eid::new).collect();
        self.renumber(&all, &eids)
    }

    /// How many entities there are, up to the last that has a component.
    fn ranks_in_use(&self, all: &[Eid]) -> usize {
        let last =
            self.views.whole().filter_map(|view| view.holders().eids(&self.world).pop()).max();
        last.map_or(0, |eid| rank(all, eid) + 1)
    }

    /// Moves the components and groups of `all` to a new world of `eids`, by rank. Entities beyond
    /// the length of `eids` must have no components.
    fn renumber(&mut self, all: &[Eid], eids: &[Eid]) -> Outcome {
        let next = eids.last().map_or(Some(Eid::MIN), |last| Eid::new(last.get() + 1));
        let (next, old) = (next.ok_or("the section of eids is damaged")?, &mut self.world);
        if all == eids && !is_past(old, next) {
            return Ok(());
        }
        let mut new = World::with_first_eid(next);
        new.adopt_batch(eids.iter().map(|&eid| (eid, ())))?;
        for group in old.groups() {
            for &eid in old.members(group).filter_map(|member| eids.get(rank(all, member))) {
                new.add_to_group(eid, group)?;
            }
        }
        for view in self.views.whole() {
            for eid in view.holders().eids(old) {
                let value = old.take_dyn(eid, view.dyn_type())?;
                new.insert(eids[rank(all, eid)], value)?;
            }
        }
        (self.world, self.ranks) = (new, Default::default());
        Ok(())
    }
}
