//! The term that sets and clears a tag.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

use atomic_refcell::AtomicRefMut;

use super::{Borrowed, Term, WorldAccess};
use crate::query::footprint::{Footprint, Use};
use crate::store::TagWriter;
use crate::types::{Component, Key};

/// A term and its item: reads, sets and clears the tag `T` on the current entity.
///
/// A change takes effect at once. The query may filter on the same tag, and may run in parallel.
/// It borrows `T` for writing, and does not compile unless `T` is a tag. Every method is O(1).
///
/// ```
/// use ecs_query::{Flag, World};
///
/// #[derive(Default)]
/// struct Dirty;
///
/// let mut world = World::new();
/// let eid = world.spawn((Dirty,));
/// world.query::<Flag<Dirty>>().with::<Dirty>().for_each(|dirty| dirty.clear());
/// assert!(!world.has::<Dirty>(eid));
/// ```
pub struct Flag<'q, T> {
    writer: TagWriter<'q>,
    index: u32,
    tag: PhantomData<fn() -> T>,
}

impl<T> Flag<'_, T> {
    /// Whether the entity has the tag.
    #[inline]
    pub fn get(&self) -> bool {
        self.writer.contains(self.index)
    }

    /// Gives the entity the tag.
    #[inline]
    pub fn set(&self) {
        self.writer.insert(self.index);
    }

    /// Removes the tag from the entity.
    #[inline]
    pub fn clear(&self) {
        self.writer.remove(self.index);
    }

    /// Sets the tag if `on`, and otherwise clears it.
    #[inline]
    pub fn set_to(&self, on: bool) {
        if on { self.set() } else { self.clear() }
    }
}

impl<T> fmt::Debug for Flag<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Flag<{}>({})", type_name::<T>(), self.get())
    }
}

impl<T: Component + Default> Term for Flag<'_, T> {
    type Item<'q> = Flag<'q, T>;
    type State<'w> = TagWriter<'w>;
    type Guard<'w> = Option<AtomicRefMut<'w, ()>>;
    by_index!(|writer, index| Flag { writer, index, tag: PhantomData });

    #[inline]
    fn types(visit: &mut impl FnMut(Key, &'static str, bool)) {
        visit(Key::of::<T>(), type_name::<T>(), true);
    }

    fn describe(footprint: &mut Footprint, _: bool) {
        footprint.add::<T>(Use::Write);
    }

    #[inline]
    fn borrow_stores(access: WorldAccess<'_>) -> Borrowed<'_, Self> {
        let (world, typed) = (access.world, access.world.stores.find_or_make::<T>());
        let guard = access.borrow_mut(typed.store())?;
        Ok((world.stores.tag_writer(typed, world.top()), guard))
    }
}
