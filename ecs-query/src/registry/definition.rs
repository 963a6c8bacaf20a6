//! Defining a type at run time, together with how a registry clones and saves it.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;

use ecs_core::raw::{ValueLayout, quoted};
use hashbrown::HashSet;

use super::{Cloning, Handling, Registry};
use crate::error::DynError;
use crate::query::{Access, Pattern};
use crate::store::Cloner;
use crate::types::{Component, DynType, EidMap, Opaque, Scalar, TypeStructure, is_tag};
use crate::world::World;

const LONGEST_NAME: usize = 255;
const MOST_FIELDS: usize = 1024;
const MOST_BYTES: usize = 65_536;

type Setup = Box<dyn FnOnce(&mut Registry, DynType)>;

/// What a type is to be, for [`Registry::define`]. `T` is the Rust type of an opaque one.
///
/// Tags, records and raw bytes are cloned, and saved at version 1, unless a method here says
/// otherwise. An opaque type is neither cloned nor saved until a method says so. Each method is
/// O(1), or O(fields).
#[must_use = "it does nothing until it is given to `Registry::define`"]
pub struct Definition<T = ()> {
    form: TypeStructure,
    opaque: Option<Opaque>,
    cloning: Handling<fn(DynType) -> Cloner>,
    #[cfg(feature = "serde")]
    pub(super) saving: super::saved::Saving,
    setups: Vec<Setup>,
    values: PhantomData<fn(T) -> T>,
}

impl Definition {
    /// A type without data, which takes one bit for each entity.
    pub fn tag() -> Definition {
        Definition::new(TypeStructure::Tag, None)
    }

    /// From 1 to 1,024 named scalars, laid out in this order as C would.
    pub fn record(fields: impl IntoIterator<Item = (impl Into<String>, Scalar)>) -> Definition {
        let fields = fields.into_iter().take(MOST_FIELDS + 1);
        Definition::new(
            TypeStructure::Record(fields.map(|(name, of)| (name.into(), of)).collect()),
            None,
        )
    }

    /// From 1 to 65,536 bytes that mean nothing to the library, without alignment.
    pub fn bytes(size: usize) -> Definition {
        Definition::new(TypeStructure::Bytes(size), None)
    }

    /// Values that own something, such as a string or a script's table. They are stored as `T`s and
    /// dropped as such. Any number of types can have the same `T`, and none of them is the
    /// component `T`. It does not compile for a `T` that would be a tag.
    ///
    /// ```
    /// use ecs_query::{Definition, Registry, World};
    ///
    /// let mut registry = Registry::new();
    /// let title = registry.define("title", Definition::opaque::<String>().cloned())?;
    /// let mut world = World::new();
    /// let book = world.spawn(title.value(String::from("Maps"))?);
    /// assert_eq!(world.get_dyn(book, title).unwrap().downcast::<String>().unwrap(), "Maps");
    /// assert!(!world.has::<String>(book));
    /// # Ok::<(), ecs_query::DynError>(())
    /// ```
    pub fn opaque<T: Component>() -> Definition<T> {
        const { assert!(!is_tag::<T>(), "this type has no data: use `Definition::tag`") };
        Definition::new(
            TypeStructure::Opaque(TypeId::of::<T>()),
            Some((ValueLayout::of::<T>(), TypeId::of::<T>)),
        )
    }
}

impl<T: Component> Definition<T> {
    fn new(form: TypeStructure, opaque: Option<Opaque>) -> Self {
        Definition {
            cloning: if opaque.is_some() {
                Handling::Unknown
            } else {
                Handling::Use(Cloner::of_bytes)
            },
            #[cfg(feature = "serde")]
            saving: super::saved::Saving::new(opaque.is_none()),
            form,
            opaque,
            setups: Vec::new(),
            values: PhantomData,
        }
    }

    /// As [`Registry::cloned`], for an opaque type.
    pub fn cloned(mut self) -> Self
    where
        T: Clone,
    {
        if self.opaque.is_some() {
            self.cloning = Handling::Use(Cloner::of_opaque::<T>);
        }
        self
    }

    /// As [`Registry::always_copied`], for an opaque type.
    pub fn always_copied(self) -> Self
    where
        T: Clone,
    {
        self.cloned()
            .then(|registry, of| registry.entry_for(*of.descriptor()).is_always_copied = true)
    }

    /// As [`Registry::not_cloned`].
    pub fn not_cloned(self) -> Self {
        Definition { cloning: Handling::LeaveOut, ..self }
    }

    /// As [`Registry::not_rolled_back`].
    pub fn not_rolled_back(self) -> Self {
        self.then(|registry, of| registry.entry_for(*of.descriptor()).is_left_alone = true)
    }

    /// As [`Registry::linked`], for an opaque type. The eid fields of a record need no such call.
    pub fn linked(self, relink: impl Fn(&mut T, &EidMap) + Send + Sync + 'static) -> Self {
        self.then(|registry, of| {
            let Ok(pattern) = Pattern::new([(of, Access::Write)]) else { return };
            let Ok(value) = pattern.value::<T>(of.name()) else { return };
            let linker = move |world: &mut World, map: &EidMap| {
                world.query_dyn(&pattern).for_each(|row| relink(&mut row[value], map));
            };
            registry.linkers.retain(|(key, _)| *key != of.key());
            registry.linkers.push((of.key(), Box::new(linker)));
        })
    }

    fn then(mut self, setup: impl FnOnce(&mut Registry, DynType) + 'static) -> Self {
        self.setups.push(Box::new(setup));
        self
    }

    #[cfg(feature = "serde")]
    pub(super) fn is_opaque(&self) -> bool {
        self.opaque.is_some()
    }

    /// The type that this describes, under `name`. No registry need have it.
    pub(super) fn to_type(&self, name: &str) -> Result<DynType, DynError> {
        check(name, &self.form)
            .map_err(|reason| DynError::Refused { name: name.to_owned(), reason })?;
        Ok(DynType::defined(name, &self.form, self.opaque))
    }
}

fn check(name: &str, form: &TypeStructure) -> Result<(), String> {
    let is_name = |name: &str| {
        (1..=LONGEST_NAME).contains(&name.len())
            && !name.contains(|next: char| next.is_control() || "|\"".contains(next))
    };
    let rule =
        format!("must have 1 to {LONGEST_NAME} bytes, and no `|`, `\"` or control character");
    if !is_name(name) {
        return Err(format!("it {rule}"));
    } else if name.starts_with("ecs_query::") {
        return Err("names that begin with `ecs_query::` are the library's".to_owned());
    }
    match form {
        TypeStructure::Bytes(size) if !(1..=MOST_BYTES).contains(size) => {
            Err(format!("raw bytes must be from 1 to {MOST_BYTES}, and not {size}"))
        }
        TypeStructure::Record(fields) if !(1..=MOST_FIELDS).contains(&fields.len()) => {
            Err(format!("a record must have from 1 to {MOST_FIELDS} fields"))
        }
        TypeStructure::Record(fields) => {
            let mut seen = HashSet::new();
            fields.iter().try_for_each(|(field, _)| match (is_name(field), seen.insert(field)) {
                (false, _) => Err(format!("the name of its field {} {rule}", quoted(field))),
                (_, false) => Err(format!("it has two fields {}", quoted(field))),
                _ => Ok(()),
            })
        }
        _ => Ok(()),
    }
}

impl<T> fmt::Debug for Definition<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Definition").field(&self.form).finish()
    }
}

/// # Types that are defined at run time
impl Registry {
    /// Defines a type under `name`, which must stay the same in every release of what defines it.
    /// There can be any number of them. O(fields + log types).
    ///
    /// The same name and fields are the same type, in every registry and world. To define it again
    /// here changes nothing, so the first definition must say how it is cloned and saved. Each
    /// distinct type keeps about 500 bytes and its fields until the process ends.
    ///
    /// # Errors
    /// [`DynError::Refused`] if another type has the name, if the [`Definition`] is past a limit or
    /// repeats a field, or if a name is empty, has over 255 bytes, has `|`, `"` or a control
    /// character, or begins with `ecs_query::`.
    pub fn define<T: Component>(
        &mut self,
        name: &str,
        definition: Definition<T>,
    ) -> Result<DynType, DynError> {
        if let Some(known) = self.find_type(name) {
            let reason = format!("it is already {}", known.in_words());
            let refusal = DynError::Refused { name: name.to_owned(), reason };
            return if known.has_structure(&definition.form) { Ok(known) } else { Err(refusal) };
        }
        let of = definition.to_type(name)?;
        let descriptor = *of.descriptor();
        #[cfg(feature = "serde")]
        self.save_defined(of, definition.saving)?;
        self.give_name(descriptor, name);
        self.entry_for(descriptor).cloning = match definition.cloning {
            Handling::Unknown => Handling::Unknown,
            Handling::Use(cloner) => {
                let resource = |_: &_| unreachable!("only a Rust type can be a resource");
                Handling::Use(Cloning { components: cloner(of), resource })
            }
            Handling::LeaveOut => {
                self.entry_for(descriptor.assigned_groups()).cloning = Handling::LeaveOut;
                Handling::LeaveOut
            }
        };
        definition.setups.into_iter().for_each(|setup| setup(self, of));
        Ok(of)
    }
}
