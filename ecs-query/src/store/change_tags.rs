//! The two change tags of a tracked type, `Added` and `Changed`.

#[cfg(feature = "serde")]
use std::ops::Range;

use ecs_core::raw::Bits;

use super::{Store, Stores};
use crate::types::ComponentId;

#[derive(Clone, Copy, Debug)]
pub(super) struct ChangeTags {
    pub(super) added: ComponentId,
    pub(super) changed: ComponentId,
}

impl ChangeTags {
    pub(super) fn both(self) -> [ComponentId; 2] {
        [self.added, self.changed]
    }
}

impl Stores {
    /// Starts tracking a type. It does nothing for a tag.
    pub(crate) fn track(&mut self, id: ComponentId) {
        if let Some(change_tags) = self.at(id).descriptor.change_tags() {
            let [added, changed] = change_tags.map(|tag| self.register(&tag));
            self.count_as_used(id);
            self.at_mut(added).is_change_tag = true;
            self.at_mut(changed).is_change_tag = true;
            self.at_mut(id).change_tags = Some(ChangeTags { added, changed });
            self.at_mut(id).update_is_recorded();
        }
    }

    /// The types that are tracked.
    pub(crate) fn tracked(&self) -> impl Iterator<Item = ComponentId> {
        self.ids().filter(|&id| self.at(id).change_tags.is_some())
    }

    /// The ids of a type's change tags, if it is tracked.
    pub(crate) fn change_tag_ids(
        &self,
        id: ComponentId,
    ) -> impl Iterator<Item = ComponentId> + use<> {
        self.at(id).change_tags.into_iter().flat_map(ChangeTags::both)
    }

    /// The `Added` and `Changed` tags of `store`, if it is tracked.
    pub(crate) fn change_tags_of(&self, store: &Store) -> Option<[&Store; 2]> {
        store.change_tags.map(|change_tags| change_tags.both().map(|tag| self.at(tag)))
    }

    /// Tracks a type, and sets its `Added` and `Changed` tags on these runs.
    #[cfg(feature = "serde")]
    pub(crate) fn load_change_tags(&mut self, id: ComponentId, runs: [Vec<Range<u32>>; 2]) {
        self.track(id);
        for (tag, runs) in self.at(id).change_tags.into_iter().flat_map(ChangeTags::both).zip(runs)
        {
            runs.into_iter().for_each(|run| self.change_tag_bits(tag).insert_range(run));
        }
    }

    /// The bits of the change tag `tag`, for setting some.
    pub(super) fn change_tag_bits(&mut self, tag: ComponentId) -> &mut Bits {
        self.listed(tag).tag.get_mut()
    }
}
