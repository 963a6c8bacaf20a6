//! Bundles that are put together at run time.

use std::any::type_name;
use std::fmt;

use ecs_core::raw::Panics;

use crate::Component;
use crate::component::Key;
use crate::store::{Intake, Stores};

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
/// let eid = world.spawn(builder.build());
/// assert!(world.has::<&str>(eid) && builder.is_empty());
/// ```
#[derive(Default)]
pub struct EntityBuilder {
    parts: Vec<Box<dyn Part>>,
}

/// A component of an erased type.
pub(super) trait Part: Send + Sync {
    fn key(&self) -> Key;

    fn name(&self) -> &'static str;

    fn put(self: Box<Self>, stores: &mut Stores, index: u32, panics: &mut Panics);

    fn write(self: Box<Self>, intake: &mut Intake<'_>, at: u32);
}

struct Boxed<T>(T);

impl<T: Component> Part for Boxed<T> {
    fn key(&self) -> Key {
        Key::of::<T>()
    }

    fn name(&self) -> &'static str {
        type_name::<T>()
    }

    fn put(self: Box<Self>, stores: &mut Stores, index: u32, panics: &mut Panics) {
        super::put_one(self.0, stores, index, panics);
    }

    fn write(self: Box<Self>, intake: &mut Intake<'_>, at: u32) {
        intake.insert(at, self.0);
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
        self.parts.push(Box::new(Boxed(value)));
        self
    }

    /// Whether it holds a `T`. O(components).
    pub fn has<T: Component>(&self) -> bool {
        self.parts.iter().any(|part| part.key() == Key::of::<T>())
    }

    /// Whether it holds nothing. O(1).
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Takes the components out as a bundle, and leaves the builder empty. O(1).
    pub fn build(&mut self) -> EntityBuilder {
        std::mem::take(self)
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &dyn Part> {
        self.parts.iter().map(|part| &**part)
    }

    pub(super) fn into_parts(self) -> impl Iterator<Item = Box<dyn Part>> {
        self.parts.into_iter()
    }
}

/// Lists the names of the components.
impl fmt::Debug for EntityBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.parts.iter().map(|part| part.name())).finish()
    }
}
