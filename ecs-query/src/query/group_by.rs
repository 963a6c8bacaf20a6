//! Starting and ending a `group_by`. Its function runs in a query, and `world/grouping` moves the
//! entities.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use ecs_core::raw::{Bits, Panics};

use crate::store::{DynRef, OwnedValue, ReadGuard};
use crate::types::{
    Component, Descriptor, DynType, GroupOf, TypeKind, check_against_bundle, is_tag,
};
use crate::world::{GroupFunction, GroupMove, MoveSearch, World};

/// # Groups that follow a component
impl World {
    /// Keeps each entity that has a `T` in the group that `group_of` returns for its value: a
    /// `u32`, or `None` for no group. This call costs a pass.
    ///
    /// An entity joins its group as soon as it gains a `T`, and leaves the group when it loses the
    /// `T`. **When the value is written or replaced, the next [`update`](Self::update) moves the
    /// entity.** The update calls `group_of` once for each such value, and until then queries see
    /// the old group. A call that unloads or despawns whole groups makes those moves first. The
    /// world keeps 4 bytes for each entity with a `T`, and a bit for each write.
    ///
    /// An entity cannot be taken out of that group by hand. Its other memberships are left alone.
    ///
    /// The function is part of the program, not of the world's state. No rollback or restore
    /// removes or replaces it, and a clone has it too. **A loaded world lacks it, and panics where
    /// it would need it**, as in `update`. Call `group_by` again after a load: that moves no
    /// entity, so the world goes on exactly as the saved one does.
    ///
    /// Replacing the function with another at once moves the entities for which the two differ.
    /// `Archive::regroup` does the same for unloaded entities.
    ///
    /// If `T` is left out of a clone, a save or an archive, or is skipped in a load, then so are
    /// the memberships that follow it.
    ///
    /// ```
    /// use ecs_query::World;
    ///
    /// struct Position(f32);
    ///
    /// let mut world = World::new();
    /// world.group_by(|position: &Position| (position.0 / 100.0) as u32);
    /// let deer = world.spawn((Position(95.0),));
    /// assert!(world.members(0).eq([deer]));
    ///
    /// world.query::<&mut Position>().for_each(|position| position.0 += 10.0);
    /// world.update();
    /// assert!(world.members(1).eq([deer]) && world.count_members(0) == 0);
    /// ```
    ///
    /// # Panics
    /// If `group_of` panics, here or in a later call. That call finishes its work first, and the
    /// entity stays in its old group until its value changes again.
    #[track_caller]
    pub fn group_by<T: Component, G: Into<Option<u32>>>(
        &mut self,
        group_of: impl Fn(&T) -> G + Send + Sync + 'static,
    ) {
        const { assert!(!is_tag::<T>(), "a tag has no value that a group could follow") };
        check_against_bundle(&Descriptor::of::<T>());
        let rule = TypedFunction(move |value: &T| group_of(value).into(), PhantomData);
        self.begin_grouping(Descriptor::of::<T>(), Arc::new(rule));
    }

    /// As [`group_by`](Self::group_by), for a type that is named at run time.
    ///
    /// # Panics
    /// As for [`group_by`](Self::group_by), and for a tag.
    #[track_caller]
    pub fn group_by_dyn<G: Into<Option<u32>>>(
        &mut self,
        of: DynType,
        group_of: impl Fn(&DynRef<'_>) -> G + Send + Sync + 'static,
    ) {
        assert!(of.kind() != TypeKind::Tag, "the tag `{}` has no value to follow", of.name());
        let rule = DynFunction(move |value: &DynRef<'_>| group_of(value).into(), of);
        self.begin_grouping(*of.descriptor(), Arc::new(rule));
    }

    /// Ends [`group_by`](Self::group_by) for `T`. Entities, including unloaded ones, stay in their
    /// groups as if they had been added by hand. Costs in proportion to the live entities.
    pub fn stop_grouping<T: Component>(&mut self) {
        self.end_grouping(Descriptor::of::<T>());
    }

    /// As [`stop_grouping`](Self::stop_grouping), for a type that is named at run time.
    pub fn stop_grouping_dyn(&mut self, of: DynType) {
        if of.kind() != TypeKind::Tag {
            self.end_grouping(*of.descriptor());
        }
    }
}

/// Records an entity that must move. It is not inlined, so that the loop around it stays small.
#[cold]
#[inline(never)]
fn push_move(found: &mut Vec<GroupMove>, index: u32, from: Option<u32>, to: Option<u32>) {
    found.push(GroupMove { index, from, to });
}

/// The function of `group_by`.
struct TypedFunction<T, F>(F, PhantomData<fn(&T)>);

impl<T: Component, F: Fn(&T) -> Option<u32> + Send + Sync> GroupFunction for TypedFunction<T, F> {
    fn group_at(&self, values: &ReadGuard<'_>, index: u32) -> Option<u32> {
        values.get(index).and_then(&self.0)
    }

    fn group_of(&self, value: &dyn Any) -> Option<u32> {
        value
            .downcast_ref()
            .or_else(|| value.downcast_ref::<OwnedValue>()?.downcast())
            .and_then(&self.0)
    }

    fn find_moves(&self, search: MoveSearch<'_>, indexes: &mut Bits, panics: &mut Panics) {
        let MoveSearch { world, found, .. } = search;
        loop {
            let mut last = None;
            let pass = || {
                let (group_of, last, found) = (&self.0, &mut last, &mut *found);
                let mut values = world.query::<(&T, Option<&GroupOf<T>>)>().at_indexes(indexes);
                values.for_each_indexed(
                    #[inline(always)]
                    move |index, (value, assigned)| {
                        *last = Some(index);
                        let (from, to) = (assigned.map(|assigned| assigned.0), group_of(value));
                        if from != to {
                            push_move(found, index, from, to);
                        }
                    },
                );
            };
            // After a panic, the next pass resumes after the value that caused it.
            let (None, Some(last)) = (panics.run(pass), last) else { return };
            indexes.remove_range(0..last + 1);
        }
    }
}

/// The function of `group_by_dyn`.
struct DynFunction<F>(F, DynType);

impl<F: Fn(&DynRef<'_>) -> Option<u32> + Send + Sync> GroupFunction for DynFunction<F> {
    #[inline]
    fn group_at(&self, values: &ReadGuard<'_>, index: u32) -> Option<u32> {
        values.get_dyn(self.1, index).and_then(|value| self.0(&value))
    }

    fn group_of(&self, value: &dyn Any) -> Option<u32> {
        DynRef::of_any(self.1, value).and_then(|value| self.0(&value))
    }

    fn find_moves(&self, search: MoveSearch<'_>, indexes: &mut Bits, panics: &mut Panics) {
        indexes.intersect_shared(search.world.space().live());
        search.ask_each(self, indexes.iter(), panics);
    }
}
