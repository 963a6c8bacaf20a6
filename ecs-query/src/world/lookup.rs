//! Finding entities by the value of a component.

use std::any::type_name;
use std::hash::Hash;

use ecs_eid::Eid;

use super::World;
use crate::error::{Error, or_panic};
use crate::store::{Lookup, LookupTables, ReadGuard};
use crate::types::Component;

/// # Lookup by value
///
/// The first of these calls for a type builds a hash *index* of its values, in one pass. Each later
/// call first catches up with the values that were added, written or removed since, at amortised
/// O(1) for each. So **the answer is right however the values were written**, except through
/// interior mutability. Unloaded entities are not found.
///
/// An index takes 20 to 100 bytes an entity, and costs as much as a [`Watcher`](crate::Watcher)
/// besides. An update frees the index once half of its entities are gone, and clones and saves do
/// not include it. In both cases the next search builds a new one.
///
/// ```
/// use ecs_query::World;
///
/// #[derive(PartialEq, Eq, Hash)]
/// struct NetId(u32);
///
/// let mut world = World::new();
/// let [ann, bob] = [7, 8].map(|id| world.spawn((NetId(id),)));
/// assert_eq!(world.find(&NetId(8)), Some(bob));
///
/// world.query::<&mut NetId>().for_each(|id| id.0 = 9);
/// assert_eq!(world.find(&NetId(8)), None);
/// assert_eq!(world.find_all(&NetId(9)), [ann, bob]);
/// ```
impl World {
    /// The lowest eid whose `T` equals `value`. O(1) once the index is up to date.
    ///
    /// # Panics
    /// If `T` is borrowed for writing, as it is while the hooks of `T` run.
    #[track_caller]
    pub fn find<T: Component + Hash + Eq>(&self, value: &T) -> Option<Eid> {
        or_panic(self.with_equals(value, |equals| equals.next()))
    }

    /// Every entity whose `T` equals `value`, in eid order. Costs a lookup for each.
    ///
    /// # Panics
    /// If `T` is borrowed for writing.
    #[track_caller]
    pub fn find_all<T: Component + Hash + Eq>(&self, value: &T) -> Vec<Eid> {
        or_panic(self.with_equals(value, |equals| equals.collect()))
    }

    /// The one entity whose `T` equals `value`, at the cost of [`find`](Self::find). Nothing
    /// prevents two entities from having the same value, so use this to detect duplicates.
    ///
    /// # Errors
    /// [`Error::NoValue`], [`Error::SharedValue`], or [`Error::Borrowed`] if `T` is being written.
    #[track_caller]
    pub fn find_unique<T: Component + Hash + Eq>(&self, value: &T) -> Result<Eid, Error> {
        match self.with_equals(value, |equals| [equals.next(), equals.next()])? {
            [Some(only), None] => Ok(only),
            [None, _] => Err(Error::NoValue(type_name::<T>())),
            _ => Err(Error::SharedValue(type_name::<T>())),
        }
    }

    /// Builds the index of `T` or brings it up to date, so that the next search need not.
    ///
    /// # Panics
    /// If `T` is borrowed for writing.
    #[track_caller]
    pub fn build_index<T: Component + Hash + Eq>(&self) {
        or_panic(self.with_index::<T, ()>("build_index::<T>", |_, _, _| {}));
    }

    /// Frees the index of `T`, if there is one. Costs in proportion to its size.
    pub fn remove_index<T: Component>(&mut self) {
        let id = self.stores.id::<T>();
        self.stores.remove_lookup(id);
    }

    #[track_caller]
    fn with_equals<T: Component + Hash + Eq, R>(
        &self,
        value: &T,
        take: impl FnOnce(&mut dyn Iterator<Item = Eid>) -> R,
    ) -> Result<R, Error> {
        self.with_index::<T, R>("find::<T>", |values, lookup, tables| {
            let value_of = |eid| values.get::<T>(self.column().index_of(eid)?);
            take(
                &mut tables
                    .holders_of(lookup.hash_of(value))
                    .filter(|&eid| value_of(eid) == Some(value)),
            )
        })
    }

    #[track_caller]
    fn with_index<T: Component + Hash, R>(
        &self,
        call: &str,
        search: impl FnOnce(&ReadGuard<'_>, &Lookup, &LookupTables) -> R,
    ) -> Result<R, Error> {
        self.stores.check_spelling::<T>(call);
        let values = ReadGuard::new(self.stores.find_or_make::<T>().store())?;
        let lookup = self.stores.lookup(values.store());
        let hash_at = |index| values.get::<T>(index).map(|value| lookup.hash_of(value));
        Ok(search(
            &values,
            lookup,
            &lookup.tables((&self.stores, self.column()), &values, &hash_at),
        ))
    }
}
