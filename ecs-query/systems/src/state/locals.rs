//! The values of `Local` parameters.

use std::collections::BTreeMap;

use super::name::{Owned, StateName};

/// The resource that holds every [`Local<T>`](crate::Local) of a world, under the name of its schedule
/// and system. Register it as you would a `T`:
///
/// ```
/// ecs_query::Registry::new().cloned::<ecs_systems::Locals<u32>>();
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Locals<T> {
    /// A value is `None` while its system has it.
    values: BTreeMap<String, Owned<Option<T>>>,
}

impl<T> Locals<T> {
    /// Each value with its name, such as `"turn/spawn_waves"`, by ascending name. O(values).
    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.values.iter().filter_map(|(name, slot)| Some((name.as_str(), slot.value.as_ref()?)))
    }

    /// Converts each value, for [`Registry::migrated`](ecs_query::Registry). O(values).
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Locals<U> {
        let values = self
            .values
            .into_iter()
            .map(|(name, slot)| (name, slot.map(|value| value.map(&mut convert))));
        Locals { values: values.collect() }
    }

    /// Takes a system's value out, if it has one yet. Returns `None` if a different system owns it.
    pub(crate) fn take(&mut self, name: &StateName) -> Option<Option<T>> {
        self.values.get_mut(&name.text).map_or(Some(None), |slot| Some(slot.claim(name)?.take()))
    }

    pub(crate) fn put(&mut self, name: &StateName, value: T) {
        match self.values.get_mut(&name.text) {
            Some(slot) => slot.value = Some(value),
            None => {
                _ = self.values.entry(name.text.clone()).or_insert(Some(value).into()).claim(name)
            }
        }
    }
}

impl<T> Default for Locals<T> {
    fn default() -> Self {
        Locals { values: BTreeMap::new() }
    }
}
