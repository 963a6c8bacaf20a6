//! Asking the functions of `group_by` about entities that are on their way to an archive, or in
//! one.

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use super::rule::MoveSearch;
use crate::types::Key;
use crate::world::World;

impl World {
    /// Regroups the `leaving` entities whose saved values their hooks have changed, and returns
    /// each with its new group. An entity that would be in no group keeps its old one.
    pub(crate) fn regroup_leaving(
        &mut self,
        leaving: &Bits,
        is_saved: impl Fn(Key) -> bool,
        panics: &mut Panics,
    ) -> Vec<(Eid, Option<u32>)> {
        let mut moved = Vec::new();
        for at in 0..self.groupings.len() {
            let followed = self.stores.at(self.groupings[at].followed).descriptor();
            if is_saved(followed.key()) {
                self.ask(at, panics, |rule, search, panics| {
                    let (world, found) = (search.world, search.found);
                    MoveSearch { found, ..search }.ask_each(rule, leaving.iter(), panics);
                    moved.extend(found.iter().map(|group_move| {
                        (world.column().eid_at(group_move.index), group_move.to)
                    }));
                    found.retain(|group_move| group_move.to.is_some());
                });
            }
        }
        moved
    }

    /// Puts live entities in the groups that their values give, and takes those without a value out
    /// of their assigned groups.
    pub(crate) fn regroup_indexes(&mut self, indexes: &Bits, panics: &mut Panics) {
        for at in 0..self.groupings.len() {
            self.ask(at, panics, |rule, search, panics| {
                search.ask_each(rule, indexes.iter(), panics)
            });
        }
    }

    /// Whether this world's functions put any entity of `other` in another group than its assigned
    /// one.
    pub(crate) fn would_move_any(&self, other: &mut World, panics: &mut Panics) -> bool {
        other.follow_rules(&self.grouping_rules());
        let (all, mut moves) = (other.space().live().clone(), false);
        for at in 0..other.groupings.len() {
            other.ask(at, panics, |rule, search, panics| {
                let mut found = Vec::new();
                MoveSearch { found: &mut found, ..search }.ask_each(rule, all.iter(), panics);
                moves |= !found.is_empty();
            });
        }
        moves
    }
}
