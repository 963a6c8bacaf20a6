//! How each registered type is written and read.

use std::any::type_name;
use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ecs_core::raw::{Bits, Join, Panics, Set, Space};
use ecs_eid::Eid;
use serde::Serialize;
use serde::de::{DeserializeOwned, Error};

use super::SaveError;
use super::value::{Decoder, Emit, RECORD_BYTES, Reason, Records, Shapes};
use crate::component::{Descriptor, Key, Rule};
use crate::store::{Reading, Resource, Stores};
use crate::{Component, Registry, Relation};

/// Values of one type that are to be written.
#[derive(Clone, Copy)]
pub(super) enum Values<'a> {
    /// Those that a store has at the live ones among some indexes.
    Components(&'a Reading<'a>, &'a Space, &'a Bits),
    Resource(&'a Resource),
}

type WriteValues = fn(&Format, Values<'_>, Emit<'_>, &mut Panics) -> Result<(), SaveError>;

pub(crate) struct Format {
    pub(super) name: String,
    pub(super) version: u32,
    write: WriteValues,
    /// What earlier saves have found out about the type.
    shapes: Mutex<Shapes>,
    /// By the version that they read.
    pub(super) loaders: BTreeMap<u32, Box<dyn Load>>,
}

impl Format {
    /// Gives `values` to `emit`, a record at a time.
    pub(super) fn write(
        &self,
        values: Values<'_>,
        emit: Emit<'_>,
        panics: &mut Panics,
    ) -> Result<(), SaveError> {
        (self.write)(self, values, emit, panics)
    }

    fn shapes(&self) -> MutexGuard<'_, Shapes> {
        self.shapes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a name in a file means.
#[derive(Default)]
pub(crate) struct Names {
    pub(super) types: BTreeMap<String, Key>,
    pub(super) skipped: BTreeSet<String>,
    pub(super) skips_unknown: bool,
}

/// Reads one version of one type.
pub(super) trait Load: Send + Sync {
    /// Reads a value for each index of `runs`, which have none of this type.
    fn components(
        &self,
        bytes: &[u8],
        of: &Descriptor,
        runs: &[Range<u32>],
        to: &mut Stores,
    ) -> Result<(), Reason>;

    fn resource(&self, bytes: &[u8]) -> Result<Resource, Reason>;
}

/// Reads a `Stored`, and converts it with the function.
struct Converting<Stored, F>(F, PhantomData<fn(Stored)>);

impl<Stored: DeserializeOwned, T, F: Fn(Stored) -> T> Converting<Stored, F> {
    fn decode(&self, bytes: &[u8], count: usize) -> Result<Vec<T>, Reason> {
        let mut input = Decoder::new(bytes);
        let mut values = Vec::with_capacity(count.min(RECORD_BYTES / size_of::<T>().max(1)));
        for _ in 0..count {
            values.push(self.0(Stored::deserialize(&mut input)?));
        }
        let left_over = "bytes are left over, so the type has changed without a new version";
        if input.is_at_end() { Ok(values) } else { Err(Reason::custom(left_over)) }
    }
}

impl<Stored, T, F> Load for Converting<Stored, F>
where
    Stored: DeserializeOwned,
    T: Component,
    F: Fn(Stored) -> T + Send + Sync,
{
    fn components(
        &self,
        bytes: &[u8],
        of: &Descriptor,
        runs: &[Range<u32>],
        to: &mut Stores,
    ) -> Result<(), Reason> {
        to.insert_runs(of, runs, self.decode(bytes, runs.iter().map(Range::len).sum())?);
        Ok(())
    }

    fn resource(&self, bytes: &[u8]) -> Result<Resource, Reason> {
        Ok(Resource::new(self.decode(bytes, 1)?.remove(0)))
    }
}

fn write_values<T: Component + Serialize + DeserializeOwned>(
    format: &Format,
    values: Values<'_>,
    emit: Emit<'_>,
    panics: &mut Panics,
) -> Result<(), SaveError> {
    // The lock is not held while user code runs. A save that fails or overlaps only learns again.
    let shapes = std::mem::take(&mut *format.shapes());
    let resource;
    let mut records = Records::<T>::new(&format.name, shapes, emit, panics);
    let mut outcome = Ok(());
    match values {
        Values::Components(store, space, indexes) => {
            store.for_each_slice(space, indexes, |slice| {
                if outcome.is_ok() {
                    outcome = records.push(slice);
                }
            })
        }
        Values::Resource(held) => {
            resource = held.get::<T>()?;
            outcome = records.push(std::slice::from_ref(&resource));
        }
    }
    outcome?;
    *format.shapes() = records.finish()?;
    Ok(())
}

/// A tag is stored as a unit struct, which takes no bytes.
fn write_tags(
    _: &Format,
    tags: Values<'_>,
    emit: Emit<'_>,
    _: &mut Panics,
) -> Result<(), SaveError> {
    let count = match tags {
        Values::Components(tag, space, at) => {
            Join::of(space, [Set::Bits(at), tag.store().set()]).count()
        }
        Values::Resource(_) => 1,
    };
    if count > 0 { emit(count as u32, &[]) } else { Ok(()) }
}

/// # Saving
///
/// These need the `serde` feature. Values are stored as [postcard](https://docs.rs/postcard), which
/// does not describe itself: give a type a new version whenever its fields change.
///
/// **A value that would not read back equal is refused** with [`SaveError::Value`]. Serde's `tag`,
/// `untagged`, `flatten` and `skip_serializing_if`, skipped variants and JSON values mostly are, and
/// so is a value that its own `Deserialize` rejects or alters. Equal means equal in all that
/// `Serialize` shows. So a `skip`ped field comes back as its default, order counts only in a `Vec` or
/// `VecDeque`, and what changes by itself meanwhile, as a timer does, is not compared.
///
/// **To check this, saving deserializes copies of values and drops them**, so neither may disturb
/// the original. A type of derived structs and enums, numbers, strings and standard collections has
/// one copy made for each shape that its values take. One with other serde code, which includes
/// `transparent`, `Arc` and `Duration`, has one made of every value, which takes about four times as
/// long. So has a value of over 65,536 numbers and strings.
impl Registry {
    /// Saves `T` under `name`, which must stay the same in every release of your program. `version`
    /// numbers the layout of `T`.
    ///
    /// # Panics
    /// If the name is taken or the type has one.
    #[track_caller]
    pub fn saved<T>(&mut self, name: &str, version: u32) -> &mut Registry
    where
        T: Component + Serialize + DeserializeOwned,
    {
        self.name(Descriptor::of::<T>(), name, version, write_values::<T>);
        self.name_placements(Descriptor::of_placement::<T>(), name);
        self.migrated(version, |value: T| value)
    }

    /// Saves the links of `R` under `name`, which must stay the same in every release of your
    /// program.
    ///
    /// A link has the bytes of an [`Eid`], at version 1. So this also reads a component of that
    /// name and version that held just an eid. A source whose target the file lacks gets its due as
    /// it loads.
    ///
    /// # Panics
    /// If the name is taken or the relation has one.
    #[track_caller]
    pub fn saved_relation<R: Relation>(&mut self, name: &str) -> &mut Registry {
        self.name_plain::<Eid>(Descriptor::of_link::<R>(), name);
        self
    }

    /// Reads `version` of `T` as an `Old`, and converts it.
    ///
    /// ```
    /// use ecs_query::{Registry, World};
    ///
    /// let (mut old, mut bytes) = (World::new(), Vec::new());
    /// let eid = old.spawn((7u8,));
    /// old.save(&mut bytes, Registry::new().saved::<u8>("health", 1))?;
    ///
    /// let mut registry = Registry::new();
    /// registry.saved::<f32>("health", 2).migrated(1, |old: u8| f32::from(old));
    /// let world = World::load(&bytes[..], &registry)?;
    /// assert_eq!(*world.get::<f32>(eid).unwrap(), 7.0);
    /// # Ok::<(), ecs_query::SaveError>(())
    /// ```
    ///
    /// # Panics
    /// If `T` has no name yet, or that version of it can be read already.
    #[track_caller]
    pub fn migrated<Old: DeserializeOwned + 'static, T: Component>(
        &mut self,
        version: u32,
        convert: impl Fn(Old) -> T + Send + Sync + 'static,
    ) -> &mut Registry {
        let Rule::Use(format) = &mut self.entry::<T>().saving else {
            panic!("`{}` must be registered with `saved` before it is migrated", type_name::<T>());
        };
        let is_new = !format.loaders.contains_key(&version);
        assert!(is_new, "version {version} of {:?} is registered twice", format.name);
        format.loaders.insert(version, Box::new(Converting(convert, PhantomData)));
        self
    }

    /// Leaves `T` out of saves, and with it whether `T` is tracked. Unloading drops its values for
    /// good.
    ///
    /// # Panics
    /// If the type has a name.
    #[track_caller]
    pub fn not_saved<T: Component>(&mut self) -> &mut Registry {
        self.set_saving(Descriptor::of::<T>(), Rule::LeaveOut);
        self
    }

    /// Lets loading pass over the type of this name, which the program no longer has.
    pub fn skip(&mut self, name: &str) -> &mut Registry {
        self.names.skipped.extend([name.to_owned(), placements_of(name)]);
        self
    }

    /// Lets loading pass over every type that is not registered.
    pub fn skip_unknown(&mut self) -> &mut Registry {
        self.names.skips_unknown = true;
        self
    }

    #[track_caller]
    pub(crate) fn name_tag<T: Component + Default>(&mut self, name: &str) {
        self.name(Descriptor::of::<T>(), name, 1, write_tags);
        self.migrated(1, |()| T::default());
    }

    /// Whether the type has no name to be saved under.
    pub(super) fn lacks_name(&self, key: Key) -> bool {
        !self.entries.get(&key).is_some_and(|entry| matches!(entry.saving, Rule::Use(_)))
    }

    /// Saves the placements that follow the type of this name, in worlds that have any.
    #[track_caller]
    fn name_placements(&mut self, placements: Descriptor, name: &str) {
        self.name_plain::<u32>(placements, &placements_of(name));
    }

    /// Saves a store that the library fills with `V`s.
    #[track_caller]
    fn name_plain<V>(&mut self, descriptor: Descriptor, name: &str)
    where
        V: Component + Serialize + DeserializeOwned,
    {
        let format = self.name(descriptor, name, 1, write_values::<V>);
        format.loaders.insert(1, Box::new(Converting(|value: V| value, PhantomData)));
    }

    #[track_caller]
    fn name(
        &mut self,
        of: Descriptor,
        name: &str,
        version: u32,
        write: WriteValues,
    ) -> &mut Format {
        assert!(!self.names.types.contains_key(name), "the name {name:?} is registered twice");
        let (shapes, loaders) = Default::default();
        let format = Format { name: name.to_owned(), version, write, shapes, loaders };
        self.set_saving(of, Rule::Use(Box::new(format)));
        self.names.types.insert(name.to_owned(), of.key());
        let Rule::Use(format) = &mut self.entry_for(of).saving else { unreachable!("it was set") };
        format
    }

    #[track_caller]
    fn set_saving(&mut self, descriptor: Descriptor, rule: Rule<Box<Format>>) {
        let entry = self.entry_for(descriptor);
        if let Rule::Use(format) = &entry.saving {
            panic!("`{}` is already registered as {:?}", descriptor.name(), format.name);
        }
        // An earlier call may have described a link as a mere component.
        (entry.descriptor, entry.saving) = (descriptor, rule);
    }
}

/// The name of the placements that follow the type of this name.
fn placements_of(name: &str) -> String {
    format!("ecs_query::GroupOf<{name}>")
}
