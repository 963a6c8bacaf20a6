//! What a system can ask of the world without declaring a type.

use ecs_query::{Eid, Error, Relation, Sources, Status, World};

use super::{Context, Param, Setup};

/// Which entities exist, with their links and groups. None of that changes until commands are applied, so
/// this parameter makes no system wait. Each method is that of [`World`], at the same cost.
#[derive(Clone, Copy, Debug)]
pub struct Entities<'w>(&'w World);

impl Param for Entities<'_> {
    type Item<'w> = Entities<'w>;
    type State = ();

    fn new_state(_: &mut Setup<'_>) {}

    #[inline(always)]
    fn fetch<'w>((): &'w mut (), context: Context<'w>) -> Result<Entities<'w>, Error> {
        Ok(Entities(context.world))
    }
}

impl<'w> Entities<'w> {
    /// How many entities are loaded.
    pub fn len(self) -> usize {
        self.0.len()
    }

    /// Whether none is.
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// Whether the entity exists and is loaded.
    #[inline]
    pub fn contains(self, eid: Eid) -> bool {
        self.0.contains(eid)
    }

    /// Whether the entity is live, unloaded or gone.
    pub fn status(self, eid: Eid) -> Status {
        self.0.status(eid)
    }

    /// The entity that `source` links to.
    #[inline]
    pub fn target<R: Relation>(self, source: Eid) -> Option<Eid> {
        self.0.target::<R>(source)
    }

    /// The entities that link to `target`.
    #[inline]
    pub fn sources<R: Relation>(self, target: Eid) -> Sources<'w> {
        self.0.sources::<R>(target)
    }

    /// The entity's target, that one's target, and so on.
    pub fn ancestors<R: Relation>(self, eid: Eid) -> impl Iterator<Item = Eid> + use<'w, R> {
        self.0.ancestors::<R>(eid)
    }

    /// The entity's sources, their sources, and so on.
    pub fn descendants<R: Relation>(self, eid: Eid) -> impl Iterator<Item = Eid> + use<'w, R> {
        self.0.descendants::<R>(eid)
    }

    /// Whether the entity is a loaded member of the group.
    pub fn is_in_group(self, eid: Eid, group: u32) -> bool {
        self.0.is_in_group(eid, group)
    }

    /// The entity's groups, ascending.
    ///
    /// # Errors
    /// [`Error::NoEntity`].
    pub fn groups_of(self, eid: Eid) -> Result<Vec<u32>, Error> {
        self.0.groups_of(eid)
    }

    /// The loaded members of a group, in eid order.
    pub fn members(self, group: u32) -> impl Iterator<Item = Eid> + use<'w> {
        self.0.members(group)
    }

    /// How many loaded members a group has.
    pub fn count_members(self, group: u32) -> usize {
        self.0.count_members(group)
    }
}
