//! The methods that say how a type that is defined at run time is saved.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::plain::{plain_loader, write_plain};
use super::{Loader, Writing};
use crate::error::DynError;
use crate::registry::{Definition, Handling, Registry};
use crate::store::{DynMut, DynRef};
use crate::types::{Component, DynType, TypeKind};

type MakeLoader = fn(DynType) -> Loader;

/// Makes the loader of an old version of a type.
type Migration = Box<dyn FnOnce(DynType) -> Result<Loader, DynError>>;

/// What a definition says about saves.
pub(in crate::registry) struct Saving {
    version: u32,
    /// How to write the type, and how to read its current version.
    rule: Handling<(Writing, MakeLoader)>,
    migrations: Vec<(u32, Migration)>,
}

impl Saving {
    pub(in crate::registry) fn new(is_plain: bool) -> Saving {
        let loader: MakeLoader = |of| plain_loader(of, None);
        let rule = if is_plain {
            Handling::Use((Writing::of_plain(write_plain), loader))
        } else {
            Handling::Unknown
        };
        Saving { version: 1, rule, migrations: Vec::new() }
    }
}

/// # Saving
///
/// These need the `serde` feature.
impl<T: Component> Definition<T> {
    /// Numbers its [shape](Registry#types-that-change). A file with other fields under the same
    /// version is refused.
    pub fn version(mut self, version: u32) -> Self {
        self.saving.version = version;
        self
    }

    /// As [`Registry::saved`], for an opaque type.
    pub fn saved(self) -> Self
    where
        T: Serialize + DeserializeOwned,
    {
        self.written_by(Writing::compact::<T>())
    }

    /// As [`Registry::saved_self_describing`], for an opaque type.
    pub fn saved_self_describing(self) -> Self
    where
        T: Serialize + DeserializeOwned,
    {
        self.written_by(Writing::self_describing::<T>())
    }

    fn written_by(mut self, writing: Writing) -> Self
    where
        T: Serialize + DeserializeOwned,
    {
        if self.is_opaque() {
            self.saving.rule = Handling::Use((writing, |_| Loader::of::<T>()));
        }
        self
    }

    /// As [`Registry::not_saved`]. Text leaves it out too.
    pub fn not_saved(mut self) -> Self {
        self.saving.rule = Handling::LeaveOut;
        self
    }

    /// As [`Registry::migrated`], for an opaque type. [`Registry::define`] refuses it for any other
    /// type.
    pub fn migrated<Old: DeserializeOwned + 'static>(
        mut self,
        version: u32,
        convert: impl Fn(Old) -> T + Send + Sync + 'static,
    ) -> Self {
        let migration = |of: DynType| match of.kind() {
            TypeKind::Opaque => Ok(Loader::new(convert)),
            _ => Err(of.is_not("opaque, as `migrated` needs: use `migrated_from`")),
        };
        self.saving.migrations.push((version, Box::new(migration)));
        self
    }
}

impl Definition {
    /// Reads `version` of a tag, record or raw bytes as what `old` describes. The new value begins
    /// with each old field that has kept its name and type, and is otherwise zero. `convert` sets
    /// the rest. It needs the `serde` feature.
    ///
    /// ```
    /// use ecs_query::{Definition, Registry, Scalar::F32, World};
    ///
    /// let first = || Definition::record([("now", F32)]);
    /// let (mut old, mut world, mut file) = (Registry::new(), World::new(), Vec::new());
    /// let witch = world.spawn(old.define("mana", first())?.value(20f32)?);
    /// world.save(&mut file, &old)?;
    ///
    /// let second = Definition::record([("most", F32), ("now", F32)]).version(2);
    /// let mut registry = Registry::new();
    /// let mana = registry.define("mana", second.migrated_from(1, first(), |_, new| new.set("most", 50f32)))?;
    /// let world = World::load(&file[..], &registry)?;
    /// assert_eq!(world.get_dyn(witch, mana).unwrap().downcast(), Some(&[50f32, 20.0]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn migrated_from(
        mut self,
        version: u32,
        old: Definition,
        convert: impl Fn(&DynRef<'_>, &mut DynMut<'_>) -> Result<(), DynError> + Send + Sync + 'static,
    ) -> Definition {
        let migration =
            move |of: DynType| Ok(plain_loader(old.to_type(of.name())?, Some(Box::new(convert))));
        self.saving.migrations.push((version, Box::new(migration)));
        self
    }
}

impl Registry {
    /// Registers a type whose name is free. If it fails, nothing has changed.
    pub(in crate::registry) fn save_defined(
        &mut self,
        of: DynType,
        saving: Saving,
    ) -> Result<(), DynError> {
        let (descriptor, Saving { version, rule, migrations }) = (*of.descriptor(), saving);
        let (writing, loader) = match rule {
            Handling::Use(how) => how,
            Handling::Unknown => return Ok(()),
            Handling::LeaveOut => {
                self.entry_for(descriptor).saving = Handling::LeaveOut;
                return Ok(());
            }
        };
        let mut loaders = std::collections::BTreeMap::from([(version, loader(of))]);
        for (old, migration) in migrations {
            if loaders.insert(old, migration(of)?).is_some() {
                let reason = format!("it would read version {old} in two ways");
                return Err(DynError::Refused { name: of.name().to_owned(), reason });
            }
        }
        self.name(descriptor, of.name(), version, writing).loaders = loaders;
        if !descriptor.is_tag() {
            self.name_assigned_groups(descriptor, of.name());
        }
        Ok(())
    }
}
