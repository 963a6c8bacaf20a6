//! The methods that register a Rust type for saving.

use std::any::type_name;

use ecs_codec::Encoding;
use ecs_eid::Eid;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::write::{Writing, write_compact, write_tags};
use super::{Loader, SavedType, assigned_groups_of};
use crate::registry::{Handling, Registry};
use crate::types::{Component, Descriptor, Key, Relation, Role};

/// # Saving
///
/// These need the `serde` feature. Each type is saved in one of two encodings.
///
/// | | [`saved`](Self::saved) | [`saved_self_describing`](Self::saved_self_describing) |
/// |---|---|---|
/// | Encoding | Compact: [postcard](https://docs.rs/postcard) | With names and kinds of value |
/// | Serde's `tag`, `untagged`, `flatten`, `skip_serializing_if`, skipped variants, JSON | Mostly refused | Saved |
/// | An added default field, an added or moved variant | Needs a new version | Loads |
///
/// **A value that would not read back equal is refused** with
/// [`SaveError::Value`](crate::SaveError::Value), as is one that its own `Deserialize` rejects or
/// alters. Equal means equal in all that `Serialize` shows. A `skip`ped field comes back as its
/// default, keys that differ only in one are refused, order counts only in a `Vec` or `VecDeque`,
/// and what changes by itself meanwhile, as a timer does, is not compared. Nor is the order of the
/// bytes of a string that a type's own code reads, since it may stand for a hash map. Serde's
/// compact form of a `SocketAddrV6` leaves out its scope.
///
/// **To check this, saving deserializes copies of values and drops them**, so neither may disturb
/// the original. A compact type of derived structs and enums, numbers, strings and standard
/// collections is copied once for each combination of variants and options that its values take.
/// With other serde code, which includes `transparent`, `Arc` and `Duration`, every value is
/// copied, which takes about four times as long. The same goes for a type with a set or map whose
/// keys are your own types, for a value of over 65,536 numbers and strings, and for every
/// self-describing value.
///
/// # Types that change
///
/// A file records the *shape* of each compact type: its fields and variants, by name and in order,
/// and what each holds. **Another shape under the same version is refused** with
/// [`SaveError::ShapeChanged`](crate::SaveError::ShapeChanged). Give the type a new version, and
/// read the old one with [`migrated`](Self::migrated).
///
/// It is no change to rename a Rust type, to wrap one in a `Box` or a newtype, to swap one sequence
/// or map for another, or to rename a field or variant and keep the old name as a serde `alias`.
/// A set that was a list drops its repeats.
/// [`unchecked_types`](Self::unchecked_types) says what cannot be checked.
///
/// **To learn a shape, a registry runs the type's `Deserialize` on made-up input**, when it first
/// needs it and never again. Each run is stopped with an error. On the way, samples are made and
/// dropped of the keys of maps, and of all but the last element of tuples, tuple structs, tuple
/// variants and arrays. Their `Deserialize` and `Drop` must tolerate that. A panic in either is
/// caught, though its message is printed, and it ends a program that is built to abort on panics.
/// So does a reader that unwraps the error: register such a type as [`unchecked`](Self::unchecked).
/// A self-describing type is run in this way only to read a file in which it is compact.
impl Registry {
    /// Saves `T` compactly under `name`, which must stay the same in every release of your program.
    /// `version` numbers the [shape](#types-that-change) of `T`.
    ///
    /// # Panics
    /// If the name is taken, or the type is saved already or has another name.
    #[track_caller]
    pub fn saved<T>(&mut self, name: &str, version: u32) -> &mut Registry
    where
        T: Component + Serialize + DeserializeOwned,
    {
        let format = self.name(Descriptor::of::<T>(), name, version, Writing::compact::<T>());
        format.loaders.insert(version, Loader::of::<T>());
        self.name_assigned_groups(Descriptor::of::<T>(), name);
        self
    }

    /// [`saved`](Self::saved) and [`cloned`](Self::cloned) in one call, for a type that goes into
    /// both saves and checkpoints.
    ///
    /// # Panics
    /// As for [`saved`](Self::saved).
    #[track_caller]
    pub fn saved_and_cloned<T>(&mut self, name: &str, version: u32) -> &mut Registry
    where
        T: Component + Clone + Serialize + DeserializeOwned,
    {
        self.saved::<T>(name, version).cloned::<T>()
    }

    /// As [`saved`](Self::saved), in an encoding that names fields and variants. It takes ten times
    /// as long or more, and about three more bytes for each field.
    ///
    /// Under the same version, fields with a default may be added, variants added, both reordered,
    /// a value made optional, and a number given another type that holds it exactly. A value that
    /// no longer fits fails to load with [`SaveError::Value`](crate::SaveError::Value), as does one
    /// with a field that has gone.
    ///
    /// A file says which encoding it has, so a type may change between the two and keep its
    /// version. Compact files still need the shape that they were written with.
    ///
    /// ```
    /// use ecs_query::{Registry, World};
    /// use serde_json::{Value, json};
    ///
    /// let mut registry = Registry::new();
    /// registry.saved_self_describing::<Value>("script state", 1);
    ///
    /// let (mut world, mut bytes) = (World::new(), Vec::new());
    /// let door = world.spawn((json!({"open": true, "keys": [3, null]}),));
    /// world.save(&mut bytes, &registry)?;
    /// let loaded = World::load(&bytes[..], &registry)?;
    /// assert_eq!(loaded.get::<Value>(door).unwrap()["keys"][0], 3);
    /// # Ok::<(), ecs_query::SaveError>(())
    /// ```
    ///
    /// Saving refuses a value that nests more than 256 deep. Serde reads what is inside `tag`,
    /// `untagged` and `flatten` by itself, so there:
    ///
    /// - 128-bit integers cannot be read, and saving refuses them.
    /// - A tuple fills a struct by position.
    /// - Loading serializes each value, to see that nothing was dropped. If the type has changed,
    ///   it also deserializes and drops copies.
    /// - Of `untagged` variants that `Serialize` shows alike, the first comes back. Saving refuses
    ///   the others if the enum is `T` itself, and cannot tell if it is deeper in. Likewise, a new
    ///   variant that fits an old value takes it if it comes first.
    ///
    /// # Panics
    /// If the name is taken, or the type is saved already or has another name.
    #[track_caller]
    pub fn saved_self_describing<T>(&mut self, name: &str, version: u32) -> &mut Registry
    where
        T: Component + Serialize + DeserializeOwned,
    {
        let format =
            self.name(Descriptor::of::<T>(), name, version, Writing::self_describing::<T>());
        format.loaders.insert(version, Loader::of::<T>());
        self.name_assigned_groups(Descriptor::of::<T>(), name);
        self
    }

    /// Saves the links of `R` under `name`, which must stay the same in every release of your
    /// program.
    ///
    /// A link has the bytes of an [`Eid`], at version 1. So this also reads a component of that
    /// name and version that held just an eid. A source whose target the file lacks is despawned or
    /// unlinked, as it loads.
    ///
    /// # Panics
    /// If the name is taken or the relation has one.
    #[track_caller]
    pub fn saved_relation<R: Relation>(&mut self, name: &str) -> &mut Registry {
        self.name_plain::<Eid>(Descriptor::of_link::<R>(), name);
        self
    }

    /// Reads `version` of `T` as an `Old`, in either encoding, and converts it. `Old` must have the
    /// [shape](#types-that-change) that the type had then.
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
        let Handling::Use(format) = &mut self.entry::<T>().saving else {
            panic!("`{}` must be registered with `saved` before it is migrated", type_name::<T>());
        };
        let is_new = !format.loaders.contains_key(&version);
        assert!(is_new, "version {version} of {:?} is registered twice", format.name);
        format.loaders.insert(version, Loader::new(convert));
        self
    }

    /// Records and checks no [shape](#types-that-change) for the versions of `T` that are
    /// registered so far. Their `Deserialize` then never sees made-up input, which helps if it
    /// would panic on that.
    ///
    /// # Panics
    /// If `T` has no name yet.
    #[track_caller]
    pub fn unchecked<T: Component>(&mut self) -> &mut Registry {
        let Handling::Use(format) = &mut self.entry::<T>().saving else {
            panic!("`{}` must be registered with `saved` before it is unchecked", type_name::<T>());
        };
        format.loaders.values_mut().for_each(Loader::skip_shape);
        self
    }

    /// The name and version of each type whose [shape](#types-that-change) is known only in part,
    /// in ascending order. The rest of such a type is still checked. It learns every shape that is
    /// not known yet, in time that follows the number of fields and variants.
    ///
    /// What cannot be known is:
    ///
    /// - An element of a tuple, tuple struct, tuple variant or array that comes after one whose
    ///   reader rejects every sample, and the values of a map with such keys. Samples are small
    ///   numbers, and short strings and lists. Named fields are known whatever their neighbours do.
    /// - What needs the self-describing encoding, such as an `untagged` enum or a JSON value.
    /// - What is over 128 levels deep, or past 4,096 types or 65,536 fields and variants.
    ///
    /// A self-describing type needs no shape, so only its `migrated` versions can be listed.
    ///
    /// No check sees a change of meaning, such as metres to feet, or one within a string or bytes,
    /// or within an enum that converts itself to a number.
    /// A reader that picks its next type by the data is known only for one sample, and is not
    /// listed. Files of format 1 record no shapes.
    ///
    /// ```
    /// let mut registry = ecs_query::Registry::new();
    /// registry.saved::<(String, u8)>("title", 1).saved::<Option<serde_json::Value>>("extra", 2);
    /// assert_eq!(registry.unchecked_types(), [("extra", 2)]);
    /// ```
    pub fn unchecked_types(&self) -> Vec<(&str, u32)> {
        let mut unchecked = Vec::new();
        for key in self.names.types.values() {
            let Handling::Use(format) = &self.entries[key].saving else { continue };
            for (&version, loader) in &format.loaders {
                let needs_shape =
                    format.writing.encoding == Encoding::Compact || version != format.version;
                if needs_shape && !loader.shape().is_whole() {
                    unchecked.push((&*format.name, version));
                }
            }
        }
        unchecked
    }

    /// Leaves `T` out of saves, and with it whether `T` is tracked. Unloading drops its values for
    /// good. For a relation `R`, name `Link<R>`.
    ///
    /// # Panics
    /// If the type is saved under a name.
    #[track_caller]
    pub fn not_saved<T: Component>(&mut self) -> &mut Registry {
        self.set_saving(Descriptor::of::<T>(), Handling::LeaveOut);
        self
    }

    /// Lets loading skip the type of this name, which the program no longer has.
    pub fn skip(&mut self, name: &str) -> &mut Registry {
        self.names.skipped.extend([name.to_owned(), assigned_groups_of(name)]);
        self
    }

    /// Lets loading skip every type that is not registered.
    pub fn skip_unknown(&mut self) -> &mut Registry {
        self.names.skips_unknown = true;
        self
    }

    #[track_caller]
    pub(in crate::registry) fn name_tag<T: Component + Default>(&mut self, name: &str) {
        self.name(Descriptor::of::<T>(), name, 1, Writing::of_plain(write_tags));
        self.migrated(1, |()| T::default());
    }

    /// Whether the type has no name to be saved under.
    pub(crate) fn is_unsaved(&self, key: Key) -> bool {
        !self.entries.get(&key).is_some_and(|entry| matches!(entry.saving, Handling::Use(_)))
    }

    /// Saves the assigned groups that follow the type of this name, in worlds that have any.
    #[track_caller]
    pub(super) fn name_assigned_groups(&mut self, followed: Descriptor, name: &str) {
        self.name_plain::<u32>(followed.assigned_groups(), &assigned_groups_of(name));
    }

    /// Saves a store that the library fills with `V`s.
    #[track_caller]
    fn name_plain<V>(&mut self, descriptor: Descriptor, name: &str)
    where
        V: Component + Serialize + DeserializeOwned,
    {
        let format = self.name(descriptor, name, 1, Writing::of_plain(write_compact::<V>));
        format.loaders.insert(1, Loader::new(|value: V| value));
    }

    #[track_caller]
    pub(super) fn name(
        &mut self,
        of: Descriptor,
        name: &str,
        version: u32,
        writing: Writing,
    ) -> &mut SavedType {
        assert!(!self.names.types.contains_key(name), "the name {name:?} is registered twice");
        let (signatures, loaders) = Default::default();
        let format = SavedType { name: name.to_owned(), version, writing, signatures, loaders };
        if of.role() != Role::AssignedGroup {
            self.give_name(of, name);
        }
        self.set_saving(of, Handling::Use(Box::new(format)));
        self.names.types.insert(name.to_owned(), of.key());
        let Handling::Use(format) = &mut self.entry_for(of).saving else {
            unreachable!("it was set")
        };
        format
    }

    #[track_caller]
    fn set_saving(&mut self, descriptor: Descriptor, rule: Handling<Box<SavedType>>) {
        let entry = self.entry_for(descriptor);
        if let Handling::Use(format) = &entry.saving {
            panic!("`{}` is already registered as {:?}", descriptor.name(), format.name);
        }
        // An earlier call may have described a link as a mere component.
        (entry.descriptor, entry.saving) = (descriptor, rule);
    }
}
