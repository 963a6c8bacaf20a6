//! Bundles that are put together at run time.

use std::any::{Any, type_name};
use std::fmt;

use ecs_core::raw::Panics;

use crate::store::{DynMut, DynRef, DynValue, OwnedValue, Stores};
use crate::types::{Component, DynType, Key};

/// A [`Bundle`](crate::Bundle) whose components are chosen at run time.
///
/// ```
/// use ecs_query::{EntityBuilder, World};
///
/// let mut world = World::new();
/// let mut builder = EntityBuilder::new();
/// builder.add(3u32);
/// if world.is_empty() {
///     builder.add("first");
/// }
/// *builder.get_mut::<u32>().unwrap() += 1;
/// assert_eq!(builder.replace(9u32), Some(4));
/// let eid = world.spawn(builder.build());
/// assert!(world.has::<&str>(eid) && builder.is_empty());
/// ```
#[derive(Default)]
pub struct EntityBuilder {
    parts: Vec<Box<dyn ErasedComponent>>,
}

/// A component of an erased type.
pub(super) trait ErasedComponent: Send + Sync {
    fn key(&self) -> Key;

    fn name(&self) -> &'static str;

    fn put(self: Box<Self>, stores: &mut Stores, index: u32, panics: &mut Panics);

    /// The Rust value, or an [`OwnedValue`].
    fn value(&self) -> &dyn Any;

    fn value_mut(&mut self) -> &mut dyn Any;

    fn into_owned(self: Box<Self>) -> OwnedValue;
}

struct RustComponent<T>(T);

impl<T: Component> ErasedComponent for RustComponent<T> {
    fn key(&self) -> Key {
        Key::of::<T>()
    }

    fn name(&self) -> &'static str {
        type_name::<T>()
    }

    fn put(self: Box<Self>, stores: &mut Stores, index: u32, panics: &mut Panics) {
        super::put_one(self.0, stores, index, panics);
    }

    fn value(&self) -> &dyn Any {
        &self.0
    }

    fn value_mut(&mut self) -> &mut dyn Any {
        &mut self.0
    }

    fn into_owned(self: Box<Self>) -> OwnedValue {
        DynValue::of(self.0).into_owned()
    }
}

impl ErasedComponent for OwnedValue {
    fn key(&self) -> Key {
        self.dyn_type().key()
    }

    fn name(&self) -> &'static str {
        self.dyn_type().name()
    }

    fn put(self: Box<Self>, stores: &mut Stores, index: u32, panics: &mut Panics) {
        stores.insert_dyn(index, *self, panics);
    }

    fn value(&self) -> &dyn Any {
        self
    }

    fn value_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn into_owned(self: Box<Self>) -> OwnedValue {
        *self
    }
}

impl EntityBuilder {
    /// An empty builder. It does not allocate.
    pub fn new() -> EntityBuilder {
        EntityBuilder::default()
    }

    /// Adds a component, at the cost of one allocation. As with a tuple, the world refuses a
    /// builder that holds a type twice.
    pub fn add<T: Component>(&mut self, value: T) -> &mut EntityBuilder {
        self.parts.push(Box::new(RustComponent(value)));
        self
    }

    /// Adds a component, and returns the one of the same type that it replaces. O(components).
    pub fn replace<T: Component>(&mut self, value: T) -> Option<T> {
        if let Some(old) = self.get_mut() {
            return Some(std::mem::replace(old, value));
        }
        self.add(value);
        None
    }

    /// Removes the builder's `T`, and returns it. O(components).
    pub fn remove<T: Component>(&mut self) -> Option<T> {
        let part = self.parts.remove(self.position(Key::of::<T>())?);
        DynValue::new(part.into_owned()).into_inner().ok()
    }

    /// The builder's `T`. O(components).
    pub fn get<T: Component>(&self) -> Option<&T> {
        let value = self.parts[self.position(Key::of::<T>())?].value();
        value.downcast_ref().or_else(|| value.downcast_ref::<OwnedValue>()?.downcast())
    }

    /// The builder's `T`, for writing. O(components).
    pub fn get_mut<T: Component>(&mut self) -> Option<&mut T> {
        let at = self.position(Key::of::<T>())?;
        OwnedValue::downcast_any(self.parts[at].value_mut())
    }

    /// As [`add`](Self::add), for a value whose type is known only at run time.
    pub fn add_dyn(&mut self, value: DynValue) -> &mut EntityBuilder {
        self.parts.push(Box::new(value.into_owned()));
        self
    }

    /// As [`replace`](Self::replace), for a type that is named at run time.
    pub fn replace_dyn(&mut self, value: DynValue) -> Option<DynValue> {
        let old = self.remove_dyn(value.dyn_type());
        self.add_dyn(value);
        old
    }

    /// As [`remove`](Self::remove), for a type that is named at run time.
    pub fn remove_dyn(&mut self, of: DynType) -> Option<DynValue> {
        Some(DynValue::new(self.parts.remove(self.position(of.key())?).into_owned()))
    }

    /// As [`get`](Self::get), for a type that is named at run time.
    pub fn get_dyn(&self, of: DynType) -> Option<DynRef<'_>> {
        DynRef::of_any(of, self.parts[self.position(of.key())?].value())
    }

    /// As [`get_mut`](Self::get_mut), for a type that is named at run time.
    pub fn get_dyn_mut(&mut self, of: DynType) -> Option<DynMut<'_>> {
        let at = self.position(of.key())?;
        DynMut::of_any(of, self.parts[at].value_mut())
    }

    /// Whether the builder holds a `T`. O(components).
    pub fn has<T: Component>(&self) -> bool {
        self.position(Key::of::<T>()).is_some()
    }

    fn position(&self, key: Key) -> Option<usize> {
        self.parts.iter().position(|part| part.key() == key)
    }

    /// Whether the builder holds no component. O(1).
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Takes the components out as a bundle, and leaves the builder empty. O(1).
    pub fn build(&mut self) -> EntityBuilder {
        std::mem::take(self)
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &dyn ErasedComponent> {
        self.parts.iter().map(|part| &**part)
    }

    pub(super) fn into_parts(self) -> impl Iterator<Item = Box<dyn ErasedComponent>> {
        self.parts.into_iter()
    }
}

/// Lists the names of the components.
impl fmt::Debug for EntityBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.parts.iter().map(|part| part.name())).finish()
    }
}
