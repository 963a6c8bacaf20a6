//! What the user says about types, so that worlds can be cloned, merged and saved.

use std::any::TypeId;
use std::fmt;

use ecs_core::raw::{CloneRun, clone_run};

use crate::component::{Kind, Unloaded, vouch_for_tag};
use crate::type_map::TypeMap;
use crate::world::Resource;
use crate::{Component, Despawning, EidMap, Error, World};

/// What to do with the values of a type.
pub(crate) enum Rule<How> {
    /// Nothing was said, so meeting a value is an error.
    Unknown,
    LeaveOut,
    Use(How),
}

#[derive(Clone, Copy)]
pub(crate) struct Cloner {
    pub(crate) run: CloneRun,
    pub(crate) resource: fn(&Resource) -> Result<Resource, Error>,
}

pub(crate) struct Entry {
    pub(crate) kind: Kind,
    pub(crate) cloning: Rule<Cloner>,
    #[cfg(feature = "serde")]
    pub(crate) saving: Rule<crate::save::Format>,
}

type Linker = Box<dyn Fn(&mut World, &EidMap) + Send + Sync>;

/// Says how to clone, save and relink each type, as a component and as a resource.
///
/// A world needs none until it is cloned, imported or saved. Then every type of which it holds a
/// value must be registered, so that nothing is left behind by mistake. The library's own tags
/// need no registration. Each method is O(log types) at most.
///
/// ```
/// use ecs_query::{Registry, World};
///
/// let mut registry = Registry::new();
/// registry.cloned::<u32>();
///
/// let mut world = World::new();
/// let eid = world.spawn((1u32,));
/// let checkpoint = world.try_clone(&registry)?;
/// world.despawn(eid)?;
/// world.restore(&checkpoint, &registry)?;
/// assert_eq!(*world.get::<u32>(eid).unwrap(), 1);
/// # Ok::<(), ecs_query::Error>(())
/// ```
pub struct Registry {
    pub(crate) entries: TypeMap<Entry>,
    pub(crate) linkers: Vec<(TypeId, Linker)>,
    #[cfg(feature = "serde")]
    pub(crate) names: crate::save::Names,
}

impl Registry {
    /// A registry that knows only the library's own types.
    pub fn new() -> Registry {
        let mut registry = Registry {
            entries: TypeMap::default(),
            linkers: Vec::new(),
            #[cfg(feature = "serde")]
            names: Default::default(),
        };
        registry.tag::<Despawning>("ecs_query::Despawning").cloned::<Unloaded>();
        registry
    }

    pub(crate) fn entry<T: Component>(&mut self) -> &mut Entry {
        self.entries.entry(TypeId::of::<T>()).or_insert_with(|| Entry {
            kind: Kind::of::<T>(),
            cloning: Rule::Unknown,
            #[cfg(feature = "serde")]
            saving: Rule::Unknown,
        })
    }

    /// Lets values of `T` be cloned.
    pub fn cloned<T: Component + Clone>(&mut self) -> &mut Registry {
        let resource = |held: &Resource| Ok(Resource::new(held.read::<T>()?.clone()));
        self.entry::<T>().cloning = Rule::Use(Cloner { run: clone_run::<T>, resource });
        self
    }

    /// Leaves `T` out of clones. A restored world loses its components of this type, and keeps its
    /// resource.
    pub fn not_cloned<T: Component>(&mut self) -> &mut Registry {
        self.entry::<T>().cloning = Rule::LeaveOut;
        self
    }

    /// Lets the tag `T` be cloned, and saved under `name`. It needs neither `Clone` nor serde. It
    /// does not compile unless `T` is a tag.
    ///
    /// # Panics
    /// With the `serde` feature, if the name is taken or the type has one.
    #[track_caller]
    pub fn tag<T: Component + Default>(&mut self, name: &str) -> &mut Registry {
        vouch_for_tag::<T>();
        let resource = |_: &Resource| Ok(Resource::new(T::default()));
        self.entry::<T>().cloning = Rule::Use(Cloner { run: |_, _, _| {}, resource });
        #[cfg(feature = "serde")]
        self.name_tag::<T>(name);
        let _ = name;
        self
    }

    /// Says where a component holds eids, so that [`World::import`] can rewrite them. `relink`
    /// usually calls [`EidMap::rewrite`] on each. It replaces an earlier closure for `T`.
    pub fn linked<T: Component>(
        &mut self,
        relink: impl Fn(&mut T, &EidMap) + Send + Sync + 'static,
    ) -> &mut Registry {
        let linker = move |world: &mut World, map: &EidMap| {
            world.query::<&mut T>().for_each(|value| relink(value, map));
        };
        self.linkers.retain(|(id, _)| *id != TypeId::of::<T>());
        self.linkers.push((TypeId::of::<T>(), Box::new(linker)));
        self
    }

    /// How to clone a type, or `None` to leave it out. `is_held` says whether a value exists.
    pub(crate) fn cloner(
        &self,
        id: TypeId,
        name: &'static str,
        is_held: impl FnOnce() -> bool,
    ) -> Result<Option<Cloner>, Error> {
        match self.entries.get(&id).map_or(&Rule::Unknown, |entry| &entry.cloning) {
            Rule::Use(cloner) => Ok(Some(*cloner)),
            Rule::Unknown if is_held() => Err(Error::NotCloneable(name)),
            _ => Ok(None),
        }
    }
}

impl Default for Registry {
    fn default() -> Registry {
        Registry::new()
    }
}

/// Lists the type names.
impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names: Vec<_> = self.entries.values().map(|entry| entry.kind.name).collect();
        names.sort_unstable();
        f.debug_tuple("Registry").field(&names).finish()
    }
}
