//! [`DynType`], and the process-wide table of the types that it can refer to.
//!
//! Stores, errors and checkpoints hold a type's name and key without counting references, and may
//! outlive any registry. So the table never frees a definition. Equal definitions share one entry.

use std::alloc::Layout;
use std::any::TypeId;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use ecs_core::raw::{ValueLayout, nearest};
use hashbrown::HashMap;

use super::record::scalars_of;
use super::{
    ByteAccess, Companions, Component, Descriptor, Field, Key, Relation, Scalar, make_tag_values,
};
use crate::error::DynError;

/// What kind of values a [`DynType`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TypeKind {
    /// No data.
    Tag,
    /// Named scalars.
    Record,
    /// A fixed number of bytes.
    Bytes,
    /// Values of some Rust type, under a name that was given at run time.
    Opaque,
    /// An ordinary Rust type.
    Rust,
    /// The [`Link`](crate::Link) of a relation, which reads as the [`Eid`](crate::Eid) of its
    /// target.
    Link,
}

/// The structure of a type that is defined at run time. Two definitions are the same type if they
/// agree in this and in their name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TypeStructure {
    Tag,
    Record(Vec<(String, Scalar)>),
    Bytes(usize),
    Opaque(TypeId),
}

/// The layout and destructor of opaque values, and their Rust type.
pub(crate) type Opaque = (ValueLayout, fn() -> TypeId);

/// What the table knows about one type.
struct TypeInfo {
    descriptor: Descriptor,
    kind: TypeKind,
    fields: Vec<Field>,
    #[cfg(feature = "serde")]
    field_names: Vec<&'static str>,
    /// The scalar type of every field or byte, if they all have the same one.
    uniform: Option<Scalar>,

    /// `Some` for a type that is defined at run time.
    companions: Option<Companions>,
}

#[derive(Default)]
struct TypeTable {
    /// By key, and by whether the type is known to be a link.
    by_key: HashMap<(Key, bool), &'static TypeInfo>,
    defined: HashMap<(String, TypeStructure), &'static TypeInfo>,
}

static TABLE: LazyLock<RwLock<TypeTable>> = LazyLock::new(RwLock::default);

impl TypeTable {
    fn read() -> RwLockReadGuard<'static, TypeTable> {
        TABLE.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write() -> RwLockWriteGuard<'static, TypeTable> {
        TABLE.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn intern(
        &mut self,
        descriptor: Descriptor,
        kind: TypeKind,
        fields: Vec<Field>,
        companions: Option<Companions>,
    ) -> &'static TypeInfo {
        let scalars = || fields.iter().map(Field::scalar);
        let uniform = match kind {
            TypeKind::Bytes => Some(Scalar::U8),
            _ => scalars().next().filter(|&first| scalars().all(|other| other == first)),
        };

        let info = TypeInfo {
            #[cfg(feature = "serde")]
            field_names: fields.iter().map(Field::name).collect(),
            descriptor,
            kind,
            fields,
            uniform,
            companions,
        };
        let entry = self.by_key.entry((descriptor.key(), descriptor.is_link()));
        entry.or_insert_with(|| Box::leak(Box::new(info)))
    }

    fn define(
        &mut self,
        name: &str,
        form: &TypeStructure,
        opaque: Option<Opaque>,
    ) -> &'static TypeInfo {
        let leak = |text: String| &*String::leak(text);
        let (mut fields, mut values) = (Vec::new(), None);
        let (kind, shape) = match form {
            TypeStructure::Tag => (TypeKind::Tag, ValueLayout::of::<()>()),
            TypeStructure::Bytes(size) => (
                TypeKind::Bytes,
                ValueLayout::plain(Layout::array::<u8>(*size).expect("it is limited")),
            ),
            TypeStructure::Record(named) => {
                let layout;
                (fields, layout) = Field::lay_out(
                    named.iter().map(|(name, scalar)| (leak(name.clone()), *scalar)),
                );
                (TypeKind::Record, ValueLayout::plain(layout))
            }
            TypeStructure::Opaque(_) => {
                let (shape, rust) = opaque.expect("it comes with the form");
                values = Some(rust);
                (TypeKind::Opaque, shape)
            }
        };
        // Each type takes four keys: one for itself, and three for its companions.
        let key = |part| Key::defined(4 * self.defined.len() + part);
        let companions = [(1, "Added"), (2, "Changed"), (3, "GroupOf")]
            .map(|(part, word)| (key(part), leak(format!("ecs_query::{word}<{name}>"))));
        let find = |key| TypeTable::read().by_key[&(key, false)].companions.expect("it is defined");
        let descriptor =
            Descriptor::new((key(0), leak(name.to_owned())), shape, values, Some(find));
        let scalars = fields.iter().map(Field::scalar).filter(|&scalar| scalar != Scalar::Bool);
        let unrestricted: usize = scalars.map(|scalar| scalar.layout().size()).sum();
        let descriptor = descriptor.with_byte_access(match kind {
            TypeKind::Record if unrestricted < descriptor.size() => ByteAccess::Read,
            TypeKind::Record | TypeKind::Bytes => ByteAccess::Write,
            _ => ByteAccess::None,
        });
        let info = self.intern(descriptor, kind, fields, Some(companions));
        self.defined.insert((name.to_owned(), form.clone()), info);
        info
    }
}

/// A component type as a run-time value: either a Rust type, or a type that
/// [`Registry::define`](crate::Registry::define) made. It is valid in every world. Each method is
/// O(1), unless it says otherwise.
///
/// ```
/// use ecs_query::{Bundle, Definition, Registry, Scalar, World};
///
/// let mut registry = Registry::new();
/// let mana = registry.define("mana", Definition::record([("now", Scalar::F32), ("most", Scalar::F32)]))?;
///
/// let mut world = World::new();
/// let witch = world.spawn(("witch",).and(mana.zeroed()?.with("most", 50f32)?));
/// world.get_dyn_mut(witch, mana).unwrap().set("now", 20f32)?;
/// assert_eq!(world.get_dyn(witch, mana).unwrap().downcast(), Some(&[20f32, 50.0]));
/// # Ok::<(), ecs_query::DynError>(())
/// ```
#[derive(Clone, Copy)]
pub struct DynType {
    info: &'static TypeInfo,
    /// Makes the values for new bits, if this is a Rust tag whose `Default` is known.
    make_tags: Option<fn(usize)>,
}

impl DynType {
    /// The Rust type `T`. Costs a lock and a hash lookup, so keep the result.
    pub fn of<T: Component>() -> DynType {
        DynType::describing(&Descriptor::of::<T>())
    }

    /// As [`of`](Self::of), for a tag that will be set without a value being passed. The result
    /// remembers the tag's `Default`. It does not compile unless `T` is a tag.
    pub fn of_tag<T: Component + Default>() -> DynType {
        DynType::of::<T>().with_tag_maker(Some(make_tag_values::<T>))
    }

    /// As [`of`](Self::of), for the links of `R`.
    pub fn of_relation<R: Relation>() -> DynType {
        DynType::describing(&Descriptor::of_link::<R>())
    }

    /// The type that a descriptor describes. The descriptor must not be that of a `GroupOf`.
    pub(crate) fn describing(of: &Descriptor) -> DynType {
        let known = TypeTable::read().by_key.get(&(of.key(), of.is_link())).copied();
        let info = known.unwrap_or_else(|| {
            let other = if of.is_link() { TypeKind::Link } else { TypeKind::Rust };
            TypeTable::write().intern(
                *of,
                if of.is_tag() { TypeKind::Tag } else { other },
                Vec::new(),
                None,
            )
        });
        DynType { info, make_tags: None }
    }

    /// Finds or defines the type with this name and form. The caller has validated both.
    pub(crate) fn defined(name: &str, form: &TypeStructure, opaque: Option<Opaque>) -> DynType {
        let mut table = TypeTable::write();
        let known = table.defined.get(&(name.to_owned(), form.clone())).copied();
        DynType { info: known.unwrap_or_else(|| table.define(name, form, opaque)), make_tags: None }
    }

    /// Whether this type was defined with `form`.
    pub(crate) fn has_structure(self, form: &TypeStructure) -> bool {
        let table = TypeTable::read();
        let known = table.defined.get(&(self.name().to_owned(), form.clone()));
        known.is_some_and(|info| info.descriptor.key() == self.key())
    }

    pub(crate) fn with_tag_maker(self, make_tags: Option<fn(usize)>) -> DynType {
        DynType { make_tags, ..self }
    }

    /// The name that the type was defined under. For a Rust type, it is the one that
    /// [`std::any::type_name`] gives.
    #[inline]
    pub fn name(self) -> &'static str {
        self.info.descriptor.name()
    }

    /// Whether this is the Rust type `T`.
    #[inline]
    pub fn is<T: Component>(self) -> bool {
        self.key().is::<T>()
    }

    /// What kind of values the type has.
    #[inline]
    pub fn kind(self) -> TypeKind {
        self.info.kind
    }

    /// The size of one value, in bytes.
    #[inline]
    pub fn size(self) -> usize {
        self.info.descriptor.size()
    }

    /// The fields of a record, in order. Any other type has none.
    pub fn fields(self) -> &'static [Field] {
        &self.info.fields
    }

    /// The type's [`Added`](crate::Added) tag, or `None` if the type is itself a tag. Costs as much
    /// as [`of`](Self::of).
    pub fn added(self) -> Option<DynType> {
        self.change_tag(0)
    }

    /// The type's [`Changed`](crate::Changed) tag, or `None` if the type is itself a tag. Costs as
    /// much as [`of`](Self::of).
    pub fn changed(self) -> Option<DynType> {
        self.change_tag(1)
    }

    fn change_tag(self, which: usize) -> Option<DynType> {
        Some(
            DynType::describing(&self.descriptor().change_tags()?[which])
                .with_tag_maker(Some(|_| ())),
        )
    }

    #[inline]
    pub(crate) fn descriptor(self) -> &'static Descriptor {
        &self.info.descriptor
    }

    #[inline]
    pub(crate) fn key(self) -> Key {
        self.info.descriptor.key()
    }

    #[cfg(feature = "serde")]
    pub(crate) fn field_names(self) -> &'static [&'static str] {
        &self.info.field_names
    }

    /// The function to call with the number of newly set bits, as for [`make_tag_values`]. It is
    /// `None` unless this is a tag that can be set without a value.
    pub(crate) fn make_tags(self) -> Option<fn(usize)> {
        if self.kind() == TypeKind::Tag && self.is_plain() { Some(|_| ()) } else { self.make_tags }
    }

    /// Whether this is a tag, a record or raw bytes that were defined at run time. The values of
    /// such a *plain* type are only initialised bytes, which any code may create.
    #[inline]
    pub(crate) fn is_plain(self) -> bool {
        self.key().is_defined() && self.kind() != TypeKind::Opaque
    }

    /// Whether any bytes of the right size are a valid value: the type is plain, and has neither
    /// padding nor a `bool`.
    pub(crate) fn takes_any_bytes(self) -> bool {
        self.descriptor().byte_access() == ByteAccess::Write
    }

    /// Whether a whole value can be read as exactly one value of the Rust type `of`.
    #[inline]
    pub(crate) fn is_whole(self, of: TypeId) -> bool {
        self.descriptor().holds_type(of) || self.count_of(of) == Some(1)
    }

    /// How many values of the Rust type `of` make up one value of this type. It is `None` unless
    /// `of` is a scalar or an array of scalars, and this type consists of nothing else.
    pub(crate) fn count_of(self, of: TypeId) -> Option<usize> {
        let (scalar, len) = self.info.uniform.and_then(|_| scalars_of(of))?;
        let size = scalar.layout().size() * len;
        let fits = self.info.uniform == Some(scalar) && self.size().is_multiple_of(size);
        fits.then(|| self.size() / size)
    }

    /// The offset of the field `name`, which must have the Rust type `of`. An array type also
    /// covers the fields that follow. `rust` is the name of `of`, for the error.
    pub(crate) fn offset_of(self, name: &str, of: TypeId, rust: &str) -> Result<usize, DynError> {
        let fields = self.fields();
        let Some(at) = fields.iter().position(|field| field.name() == name) else {
            let near = nearest(name, fields.iter().map(Field::name));
            return Err(DynError::UnknownField { of: self.name(), name: name.to_owned(), near });
        };
        let fits = scalars_of(of).is_some_and(|(scalar, len)| {
            fields
                .get(at..at + len)
                .is_some_and(|all| all.iter().all(|field| field.scalar() == scalar))
        });
        fits.then(|| fields[at].offset()).ok_or_else(|| {
            let (of, scalar) = (self.name(), fields[at].scalar());
            DynError::WrongType(format!(
                "`{of}.{name}` is of type `{scalar}`, and is not a `{rust}`"
            ))
        })
    }

    /// The error for using this type as `what`.
    pub(crate) fn is_not(self, what: impl fmt::Display) -> DynError {
        DynError::WrongType(format!("`{}` is {}, and is not {what}", self.name(), self.in_words()))
    }

    pub(crate) fn in_words(self) -> String {
        match self.kind() {
            TypeKind::Tag => "a tag".to_owned(),
            TypeKind::Bytes => format!("{} raw bytes", self.size()),
            TypeKind::Opaque => "an opaque type".to_owned(),
            TypeKind::Rust => "a Rust type".to_owned(),
            TypeKind::Link => "a relation".to_owned(),
            TypeKind::Record => {
                let show = |field: &Field| format!("{}: {}", field.name(), field.scalar());
                let fields: Vec<_> = self.fields().iter().map(show).collect();
                format!("a record of {{{}}}", fields.join(", "))
            }
        }
    }
}

impl PartialEq for DynType {
    #[inline]
    fn eq(&self, other: &DynType) -> bool {
        std::ptr::eq(self.info, other.info) || self.key() == other.key()
    }
}

impl Eq for DynType {}

impl Hash for DynType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Debug for DynType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DynType({})", self.name())
    }
}
