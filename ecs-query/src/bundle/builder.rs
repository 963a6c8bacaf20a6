use std::any::{TypeId, type_name};
use std::fmt;

use super::Bundle;
use crate::Component;
use crate::sealed::Sealed;
use crate::store::Stores;

/// A [`Bundle`] whose components are chosen at run time.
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
/// let eid = world.spawn(builder.build());
/// assert!(world.has::<&str>(eid) && builder.is_empty());
/// ```
#[derive(Default)]
pub struct EntityBuilder {
    parts: Vec<Box<dyn Part>>,
}

/// A component of an erased type.
trait Part: Send + Sync {
    fn kind(&self) -> (TypeId, &'static str);

    /// Stores the value, and holds the one that it replaces instead.
    fn swap(&mut self, stores: &mut Stores, index: u32);
}

impl<T: Component> Part for Option<T> {
    fn kind(&self) -> (TypeId, &'static str) {
        (TypeId::of::<T>(), type_name::<T>())
    }

    fn swap(&mut self, stores: &mut Stores, index: u32) {
        *self = self.take().and_then(|value| stores.insert(index, value));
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
        self.parts.push(Box::new(Some(value)));
        self
    }

    /// Whether it holds a `T`. O(components).
    pub fn has<T: Component>(&self) -> bool {
        self.parts.iter().any(|part| part.kind().0 == TypeId::of::<T>())
    }

    /// Whether it holds nothing. O(1).
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Takes the components out as a bundle, and leaves the builder empty. O(1).
    pub fn build(&mut self) -> EntityBuilder {
        std::mem::take(self)
    }
}

impl Sealed for EntityBuilder {}

impl Bundle for EntityBuilder {
    type Slots = ();
    type Replaced = EntityBuilder;

    fn types(&self, visit: &mut impl FnMut(TypeId, &'static str)) {
        self.parts.iter().map(|part| part.kind()).for_each(|(id, name)| visit(id, name));
    }

    fn put(mut self, stores: &mut Stores, index: u32) -> EntityBuilder {
        self.parts.iter_mut().for_each(|part| part.swap(stores, index));
        self
    }

    unsafe fn open(_: &mut Stores, _: u32, _: u32) {}

    unsafe fn write(&mut self, (): (), stores: &mut Stores, start: u32, at: u32) {
        self.build().put(stores, start + at);
    }

    unsafe fn close(_: &mut Stores, _: u32, _: u32, _: u32) {}
}

/// Lists the names of the components.
impl fmt::Debug for EntityBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.parts.iter().map(|part| part.kind().1)).finish()
    }
}
