//! Components, entities and levels in any serde format, under their names.
//!
//! Reading makes values that belong to no world, and only a second call puts them into one. So no
//! mistake, even at the very end of a file, changes a world.

mod form;
mod level;
mod levels;
mod links;
mod names;
mod read;
mod value;
mod write;

use std::fmt;
use std::sync::Arc;

use ecs_codec::text::Limits;
use hashbrown::HashSet;

pub use level::{Edit, Level};
pub use levels::Levels;
pub use names::EntityNames;

use crate::registry::Registry;

/// The fields of an entity.
const ENTITY: [&str; 3] = ["name", "groups", "components"];

/// Writes and reads components, entities and levels in any serde format. It needs the `text`
/// feature.
///
/// It takes each type that is saved, under its registered name. A level is a list of entities, each
/// with an optional `name`, `groups` and `components`:
///
/// ```
/// use ecs_query::{Definition, EntityNames, Registry, Relation, Scalar, World};
///
/// struct ChildOf;
/// impl Relation for ChildOf {}
///
/// let mut registry = Registry::new();
/// registry.saved::<u32>("gold", 1).saved_relation::<ChildOf>("child_of");
/// registry.define("lock", Definition::record([("key", Scalar::Eid)]))?;
/// let file = r#"[
///     {"name": "chest", "groups": [7], "components": {"gold": 50, "lock": {"key": "key"}}},
///     {"name": "key", "components": {"child_of": "chest"}}
/// ]"#;
///
/// let (mut world, mut names) = (World::new(), EntityNames::new());
/// let level = registry.text(&names).read_level(&mut serde_json::Deserializer::from_str(file))?;
/// let eids = world.spawn_level(level, &mut names)?;
/// assert_eq!(world.target::<ChildOf>(names.try_get("key")?), names.get("chest"));
///
/// let written = serde_json::to_value(registry.text(&names).level(&world, eids)?)?;
/// assert_eq!(written, serde_json::from_str::<serde_json::Value>(file)?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// | Type | As text |
/// |---|---|
/// | A tag from `tag` or `define` | `true`. With `false`, the entity lacks it. |
/// | A record | A struct with every field. An eid field is an option, and may be left out. |
/// | Raw bytes | A list of numbers, or in a binary format its bytes |
/// | A Rust or opaque type | As its own serde code has it |
/// | A relation, and any [`Eid`](crate::Eid) within a value | The name of the entity. `#gone`, `#gone2` and so on have died. |
///
/// A name that begins with `#` is a label, which is valid only within its level. Outside a level,
/// `#17` is the eid 17, if the world has handed that out.
///
/// **What is written reads back equal, or is refused.** Where a format would spoil a value, as JSON
/// does infinity and TOML does `None`, an entity has it in an exact form, under a key such as
/// `range#exact`.
///
/// **Reading drops nothing.** It refuses a field that the type does not read, two spellings of one
/// key, and a number that is too large for its float, even within serde's `flatten`, `tag` and
/// `untagged`. A link is a string, so an `untagged` enum takes it for the first variant that takes
/// one. Text has no versions, so `migrated` does not apply.
///
/// Both checks deserialize copies of values and drop them, as saving does.
#[derive(Clone)]
pub struct Text<'a> {
    registry: &'a Registry,
    names: &'a EntityNames,
    limits: Limits,
    /// The names that a link may give, if they are known ahead.
    expected: Option<Arc<HashSet<String>>>,
}

impl Registry {
    /// Writes and reads text with the names of these types and of these entities. It needs the
    /// `text` feature. O(1).
    pub fn text<'a>(&'a self, names: &'a EntityNames) -> Text<'a> {
        let limits = Limits { size: 1 << 24, depth: 128, is_finite: false };
        Text { registry: self, names, limits, expected: None }
    }
}

impl Text<'_> {
    /// Sets how much input one read accepts. The defaults are a `size` of 16,777,216 and a `depth`
    /// of 128. A read stops with an error as soon as it passes either. O(1).
    ///
    /// The size counts each value and key, and each 16 bytes of a string. The depth counts each
    /// list, map, struct, variant, newtype and `Some`, from the top. Reading takes stack for each.
    /// These limits do not cover what a format buffers before it hands anything over.
    #[must_use]
    pub fn with_limits(self, size: usize, depth: usize) -> Self {
        Text { limits: Limits { size, depth, ..self.limits }, ..self }
    }

    /// Makes reads and writes refuse NaN and infinity, for a game in which those are mistakes.
    /// O(1).
    #[must_use]
    pub fn finite(self) -> Self {
        Text { limits: Limits { is_finite: true, ..self.limits }, ..self }
    }

    /// Says which names and labels the level has, for a caller that has looked through it before. A
    /// link to an unknown name is then refused as it is read, so the format can give its line.
    /// Otherwise the error comes only at the end. O(names).
    #[must_use]
    pub fn expecting(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        let known = self.names.iter().map(|(name, _)| name.to_owned());
        Text {
            expected: Some(Arc::new(names.into_iter().map(Into::into).chain(known).collect())),
            ..self
        }
    }
}

impl fmt::Debug for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Text").field(&self.limits).finish()
    }
}
