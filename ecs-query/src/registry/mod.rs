//! What the user says about types, so that worlds can be cloned, merged and saved.

mod check;
mod definition;
mod names;
mod parse;
#[cfg(feature = "serde")]
mod saved;

use std::collections::BTreeMap;
use std::fmt;

pub use check::{Purpose, Unregistered};
pub use definition::Definition;
#[cfg(feature = "text")]
pub(crate) use saved::{FieldAmong, Fill, PlainValue, TextFns};
#[cfg(feature = "serde")]
pub(crate) use saved::{Load, Mapper, Replacement, SavedType, ValueSource, followed_by};

use crate::error::Error;
use crate::sets::cold_sort;
use crate::store::{Cloner, Resource};
use crate::types::{Component, Descriptor, Despawning, EidMap, Key, KeyMap, Role, make_tag_values};
use crate::world::{Commands, World};

/// What to do with the values of a type.
pub(crate) enum Handling<How> {
    /// The type has no rule, so meeting a value is an error.
    Unknown,
    LeaveOut,
    Use(How),
}

#[derive(Clone, Copy)]
pub(crate) struct Cloning {
    pub(crate) components: Cloner,
    pub(crate) resource: fn(&Resource) -> Result<Resource, Error>,
}

pub(crate) struct Registration {
    pub(crate) descriptor: Descriptor,
    pub(crate) cloning: Handling<Cloning>,
    pub(crate) is_left_alone: bool,
    pub(crate) is_always_copied: bool,
    /// The name by which text and patterns know the type.
    name: Option<Box<str>>,
    /// For a Rust tag, the function that makes its values.
    make_tags: Option<fn(usize)>,
    #[cfg(feature = "serde")]
    pub(crate) saving: Handling<Box<SavedType>>,
}

type Linker = Box<dyn Fn(&mut World, &EidMap) + Send + Sync>;

/// Says how to name, clone and save each type, as a component and as a resource, and how to relink
/// components. It also [defines](Self::define) types at run time.
///
/// A world needs none until it is cloned, imported, saved or given a checkpoint. Then every type of
/// which it holds a value must be registered, so that nothing is left behind by mistake.
/// [`check`](Self::check) finds the missing ones ahead of time. The library's own tags need no
/// registration, and a relation needs it only to be saved. Each method is O(log types) at most, unless
/// it says otherwise.
///
/// | A type that is | Needs, for saves and streaming | Needs, for checkpoints and clones |
/// |---|---|---|
/// | Data | `saved` or `saved_self_describing` | [`cloned`](Self::cloned) |
/// | Data that needs both | `saved_and_cloned` | The same call |
/// | A tag | [`tag`](Self::tag) | The same call |
/// | A relation | `saved_relation` | Nothing |
/// | A sprite, a cache or a handle | `not_saved` | [`not_cloned`](Self::not_cloned), or [`not_rolled_back`](Self::not_rolled_back) for checkpoints alone |
/// | Made at run time | [`define`](Self::define) | The same call |
///
/// ```
/// use ecs_query::{Registry, World};
///
/// let mut registry = Registry::new();
/// registry.cloned::<u32>();
///
/// let mut world = World::new();
/// let eid = world.spawn((1u32,));
/// let checkpoint = world.checkpoint(&registry)?;
/// world.despawn(eid)?;
/// world.rollback(&checkpoint, &registry)?;
/// assert_eq!(*world.get::<u32>(eid).unwrap(), 1);
/// # Ok::<(), ecs_query::Error>(())
/// ```
pub struct Registry {
    pub(crate) entries: KeyMap<Registration>,
    pub(crate) linkers: Vec<(Key, Linker)>,
    /// The types that text can name.
    by_name: BTreeMap<Box<str>, Key>,
    #[cfg(feature = "serde")]
    pub(crate) names: saved::SavedNames,
}

impl Registry {
    /// A registry that knows only the library's own types.
    pub fn new() -> Registry {
        let mut registry = Registry {
            entries: KeyMap::default(),
            linkers: Vec::new(),
            by_name: BTreeMap::new(),
            #[cfg(feature = "serde")]
            names: Default::default(),
        };
        registry.tag::<Despawning>("ecs_query::Despawning");
        registry
    }

    fn entry<T: Component>(&mut self) -> &mut Registration {
        self.entry_for(Descriptor::of::<T>())
    }

    fn entry_for(&mut self, descriptor: Descriptor) -> &mut Registration {
        self.entries.entry(descriptor.key()).or_insert(Registration {
            descriptor,
            cloning: Handling::Unknown,
            is_left_alone: false,
            is_always_copied: false,
            name: None,
            make_tags: None,
            #[cfg(feature = "serde")]
            saving: Handling::Unknown,
        })
    }

    /// Lets values of `T` be cloned.
    pub fn cloned<T: Component + Clone>(&mut self) -> &mut Registry {
        let resource = |held: &Resource| Ok(Resource::new(held.get::<T>()?.clone()));
        self.entry::<T>().cloning =
            Handling::Use(Cloning { components: Cloner::of::<T>(), resource });
        if let Some(assigned_groups) =
            self.entries.get_mut(&Descriptor::of::<T>().assigned_groups().key())
        {
            assigned_groups.cloning = Handling::Unknown;
        }
        self
    }

    /// Leaves `T` out of clones. A restored world loses its components of this type, and keeps its
    /// resource. A rollback [leaves both alone](Self::not_rolled_back). For a relation `R`, name
    /// `Link<R>`.
    pub fn not_cloned<T: Component>(&mut self) -> &mut Registry {
        self.entry::<T>().cloning = Handling::LeaveOut;
        self.entry_for(Descriptor::of::<T>().assigned_groups()).cloning = Handling::LeaveOut;
        self
    }

    /// Makes [checkpoints](World::checkpoint) and rollbacks leave `T` alone, as a component and as
    /// a resource. It is for what is no part of the simulation, such as a sprite or a sound handle.
    /// It needs no `Clone`, and changes nothing for [`World::try_clone`] and [`World::restore`].
    ///
    /// An entity that exists both at the checkpoint and at the rollback keeps its current `T`. If
    /// the type is saved, that also holds for an entity that was unloaded or reloaded in between,
    /// and the rollback then waits for the archive. An entity that the rollback despawns loses its
    /// `T`, and one that it revives has none. A `restore` in between replaces every `T`. For a
    /// relation `R`, name [`Link<R>`](crate::Link). A source whose target the rollback removes is
    /// then unlinked, and never despawned.
    pub fn not_rolled_back<T: Component>(&mut self) -> &mut Registry {
        self.entry::<T>().is_left_alone = true;
        self
    }

    /// As [`cloned`](Self::cloned), for a type that can change through a shared reference, as an
    /// atomic or a `Mutex` does. **No checkpoint can see such a change**, so each one copies every
    /// value of this type, and each rollback replaces them all and reports them as changed.
    ///
    /// It does not help a value whose clones share what changes, as through an `Arc`.
    pub fn always_copied<T: Component + Clone>(&mut self) -> &mut Registry {
        self.cloned::<T>().entry::<T>().is_always_copied = true;
        self
    }

    /// Lets the tag `T` be cloned, and saved and [named](Self::named) under `name`. It needs
    /// neither `Clone` nor serde. It does not compile unless `T` is a tag.
    ///
    /// # Panics
    /// With the `serde` feature, if the name is taken, or the type is saved already or has another
    /// name.
    #[track_caller]
    pub fn tag<T: Component + Default>(&mut self, name: &str) -> &mut Registry {
        let resource = |_: &Resource| Ok(Resource::new(T::default()));
        self.entry::<T>().cloning =
            Handling::Use(Cloning { components: Cloner::by_default::<T>(), resource });
        self.entry::<T>().make_tags = Some(make_tag_values::<T>);
        #[cfg(feature = "serde")]
        self.name_tag::<T>(name);
        self.try_name(Descriptor::of::<T>(), name);
        self
    }

    /// Says where a component holds eids, so that [`World::import`] and [`World::stamp`] can
    /// rewrite them. A saved type needs no such call, since serde shows its eids. `relink` replaces
    /// an earlier closure for `T`. Resources are not imported, and so not relinked.
    ///
    /// `relink` usually sets each link to what [`EidMap::get`] gives. That clears a link to an
    /// entity that was not imported, whose eid would name an unrelated entity in the new world.
    /// [`World::stamp`] has an example.
    pub fn linked<T: Component>(
        &mut self,
        relink: impl Fn(&mut T, &EidMap) + Send + Sync + 'static,
    ) -> &mut Registry {
        let linker = move |world: &mut World, map: &EidMap| {
            world.query::<&mut T>().for_each(|value| relink(value, map));
        };
        self.linkers.retain(|(key, _)| *key != Key::of::<T>());
        self.linkers.push((Key::of::<T>(), Box::new(linker)));
        self
    }

    /// How to clone a type, or `None` to leave it out. `is_held` says whether a value exists.
    pub(crate) fn cloning(
        &self,
        key: Key,
        name: &'static str,
        is_held: impl FnOnce() -> bool,
    ) -> Result<Option<Cloning>, Error> {
        match self.entries.get(&key).map_or(&Handling::Unknown, |entry| &entry.cloning) {
            Handling::Use(cloning) => Ok(Some(*cloning)),
            Handling::Unknown if is_held() => Err(Error::NotCloneable(name)),
            _ => Ok(None),
        }
    }

    /// A clone of a resource, or `None` to leave it out.
    pub(crate) fn clone_resource(
        &self,
        key: Key,
        resource: &Resource,
    ) -> Result<Option<Resource>, Error> {
        if key.is::<Commands>() && !self.leaves_out_of_clones(key) {
            return check_applied(resource).map(|()| Some(Resource::new(Commands::new())));
        }
        let cloning = self.cloning(key, resource.name(), || true)?;
        cloning.map(|cloning| (cloning.resource)(resource)).transpose()
    }

    /// As [`cloning`](Self::cloning), for components. The library's own types need no registration.
    pub(crate) fn cloner(
        &self,
        descriptor: &Descriptor,
        is_held: impl FnOnce() -> bool,
    ) -> Result<Option<Cloner>, Error> {
        if let Some(cloner) = Cloner::of_internal(descriptor) {
            return Ok((!self.leaves_out_of_clones(descriptor.key())).then_some(cloner));
        }
        let cloning = self.cloning(descriptor.key(), descriptor.name(), is_held)?;
        Ok(cloning.map(|cloning| cloning.components))
    }

    /// Each registered type, in no particular order.
    #[cfg(feature = "serde")]
    pub(crate) fn descriptors(&self) -> impl Iterator<Item = Descriptor> {
        self.entries.values().map(|entry| entry.descriptor)
    }

    /// Whether a rollback leaves a type alone.
    pub(crate) fn leaves_alone(&self, key: Key) -> bool {
        let is_left = |entry: &Registration| {
            entry.is_left_alone || matches!(entry.cloning, Handling::LeaveOut)
        };
        self.entries.get(&key).is_some_and(is_left)
    }

    /// Whether every value of a type counts as written at each checkpoint.
    pub(crate) fn always_copies(&self, key: Key) -> bool {
        self.entries.get(&key).is_some_and(|entry| entry.is_always_copied)
    }

    /// Whether a type is registered for saves, or to be left out of them.
    #[cfg(feature = "serde")]
    pub(crate) fn has_saving_rule(&self, key: Key) -> bool {
        self.entries.get(&key).is_some_and(|entry| !matches!(entry.saving, Handling::Unknown))
    }

    /// Whether a type is registered with `not_cloned`.
    pub(crate) fn leaves_out_of_clones(&self, key: Key) -> bool {
        self.entries.get(&key).is_some_and(|entry| matches!(entry.cloning, Handling::LeaveOut))
    }
}

/// Fails unless the resource [`Commands`] is empty.
pub(crate) fn check_applied(commands: &Resource) -> Result<(), Error> {
    commands.get::<Commands>()?.is_empty().then_some(()).ok_or(Error::Unapplied)
}

impl Default for Registry {
    fn default() -> Registry {
        Registry::new()
    }
}

/// Lists the type names.
impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let types = self.entries.values().map(|entry| &entry.descriptor);
        let mut names: Vec<_> =
            types.filter(|of| of.role() != Role::AssignedGroup).map(Descriptor::name).collect();
        cold_sort(&mut names);
        f.debug_tuple("Registry").field(&names).finish()
    }
}
