//! What has been read, and putting it into a world.

use std::fmt;
use std::rc::Rc;

use ecs_core::raw::Panics;
use ecs_eid::raw::with_naming;
use ecs_eid::{Eid, EidRange};
use hashbrown::HashMap;

use super::EntityNames;
use super::codec::Textual;
use super::links::Known;
use super::tape::Tape;
use crate::component::Role;
use crate::dynamic::quoted;
use crate::store::Owned;
use crate::{DynError, DynType, DynValue, Origin, Status, TypeKind, World};

/// A component that has been read.
pub(super) struct Part {
    pub(super) textual: Textual,
    pub(super) value: Owned,
    /// If it has stand-ins for eids: the names that they are for, and how to read it again.
    pub(super) links: Option<Box<(Vec<String>, Tape)>>,
}

impl Part {
    pub(super) fn names(&self) -> &[String] {
        self.links.as_ref().map_or(&[], |links| &links.0)
    }

    /// Reads it again, with the eids that `eid_of` gives for its names.
    pub(super) fn resolve(&mut self, eid_of: impl Fn(&str) -> Option<Eid>) -> Result<(), DynError> {
        let Some((names, tape)) = self.links.as_deref() else { return Ok(()) };
        let known = names.iter().filter_map(|name| Some((name.clone(), eid_of(name)?)));
        let value = with_naming(Rc::new(Known(known.collect())), || tape.replay(self.textual));
        let name = self.textual.of.name();
        let failed = |why| DynError::Text(format!("a `{name}` cannot be given its links: {why}"));
        value.map_err(failed)?.into_iter().for_each(|value| self.value = value);
        Ok(())
    }
}

/// An entity that has been read.
#[derive(Default)]
pub(super) struct Draft {
    /// It is empty if there is none.
    pub(super) name: String,
    pub(super) groups: Vec<u32>,
    pub(super) parts: Vec<Part>,
}

/// An entity in the words of an error.
pub(super) fn describe(position: usize, name: &str) -> String {
    let name = if name.is_empty() { String::new() } else { format!(" ({})", quoted(name)) };
    format!("entity {}{name}", position + 1)
}

/// Whom a name means.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// The entity at this position in the level.
    Inside(usize),
    Outside(Eid),
}

impl Target {
    /// Its eid, if the level's begin with `first`.
    pub(super) fn eid(self, first: Eid) -> Option<Eid> {
        match self {
            Target::Inside(at) => Eid::new(first.get() + at as u64),
            Target::Outside(eid) => Some(eid),
        }
    }
}

/// Entities that have been read, and are in no world yet. [`World::spawn_level`] takes it.
#[must_use = "no world has it until it is given to `World::spawn_level`"]
pub struct Level {
    pub(super) entities: Vec<Draft>,
    /// For each name that a link has.
    pub(super) targets: HashMap<String, Target>,
}

impl Level {
    /// How many entities it has. O(1).
    pub fn len(&self) -> usize {
        self.entities.len()
    }

    /// Whether it has none. O(1).
    pub fn is_empty(&self) -> bool {
        self.entities.is_empty()
    }

    /// The source, the relation and the target of each link.
    fn links(&self) -> impl Iterator<Item = (usize, DynType, Target)> {
        self.entities.iter().enumerate().flat_map(move |(at, entity)| {
            let link = move |part: &Part| {
                let name =
                    part.names().first().filter(|_| part.textual.of.kind() == TypeKind::Link)?;
                Some((at, part.textual.of, *self.targets.get(name)?))
            };
            entity.parts.iter().filter_map(link)
        })
    }

    /// A source in a loop that its relation does not allow, with that relation. No link leads into
    /// the level from outside, so a loop lies within it.
    pub(super) fn find_loop(&self) -> Option<(usize, DynType)> {
        let inner = self.links().filter_map(|(source, of, target)| {
            match (of.descriptor().role(), target) {
                (Role::Link(policy), Target::Inside(target)) if !policy.allows_loops => {
                    Some(((source, of), target))
                }
                _ => None,
            }
        });
        let inner: Vec<_> = inner.collect();
        // Each climb marks its way, and is in a loop if it meets its own mark.
        let mut links: HashMap<_, _> = inner.iter().map(|&(from, to)| (from, (to, None))).collect();
        for (climb, &((mut at, of), _)) in inner.iter().enumerate() {
            while let Some((target, mark)) = links.get_mut(&(at, of)) {
                match *mark {
                    Some(earlier) if earlier == climb => return Some((at, of)),
                    Some(_) => break,
                    None => (at, *mark) = (*target, Some(climb)),
                }
            }
        }
        None
    }
}

impl fmt::Debug for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Level").field("len", &self.len()).finish()
    }
}

/// A component, tag or link that has been read, and that no entity has yet. [`World::apply_edit`] takes it.
#[derive(Debug)]
#[must_use = "no entity has it until it is given to `World::apply_edit`"]
pub struct Edit {
    pub(super) of: DynType,
    /// `None` takes a tag away.
    pub(super) value: Option<Owned>,
}

impl Edit {
    /// The value, for a bundle. A link has none, nor has a tag that was `false`. O(1).
    pub fn into_value(self) -> Option<DynValue> {
        self.value.filter(|_| self.of.kind() != TypeKind::Link).map(DynValue::new)
    }
}

/// # Text
///
/// These need the `text` feature. They take what a [`Text`](crate::Text) has read.
///
/// ```
/// use ecs_query::{EntityNames, Registry, World};
/// use serde_json::json;
///
/// let (mut world, mut registry, mut names) = (World::new(), Registry::new(), EntityNames::new());
/// let gold = registry.saved::<u32>("gold", 1).type_named("gold")?;
/// let level = registry.text(&names).read_level(json!([{"name": "chest"}]))?;
/// world.spawn_level(level, &mut names)?;
///
/// let chest = names.get("chest").unwrap();
/// world.apply_edit(chest, registry.text(&names).read_component(gold, json!(50))?)?;
/// assert_eq!(*world.get::<u32>(chest).unwrap(), 50);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
impl World {
    /// Spawns the entities of a level in their order, adds their names to `names`, and returns their
    /// eids. Hooks run once all are there, with their links and groups. Costs in proportion to the
    /// level. A value that holds eids is deserialized again here, from a record of its input.
    ///
    /// # Errors
    /// [`DynError::Refused`] if a name has been taken since the level was read, [`DynError::Text`] if a
    /// relation leads to an entity that is gone, or [`Error::Full`](crate::Error::Full) or
    /// [`Error::OutOfEids`](crate::Error::OutOfEids). Neither the world nor the names change then.
    pub fn spawn_level(
        &mut self,
        mut level: Level,
        names: &mut EntityNames,
    ) -> Result<EidRange, DynError> {
        let is_kept = |name: &str| !name.is_empty() && !name.starts_with('#');
        let mut kept =
            level.entities.iter().map(|entity| &*entity.name).filter(|name| is_kept(name));
        kept.try_for_each(|name| names.check_free(name))?;
        for (source, _, target) in level.links() {
            if matches!(target, Target::Outside(eid) if self.status(eid) == Status::Gone) {
                let source = describe(source, &level.entities[source].name);
                return Err(DynError::Text(format!(
                    "a relation of {source} leads to one that is gone"
                )));
            }
        }
        self.entities.make_room(level.len(), &mut self.stores)?;

        let first = self.column().next();
        let eid_of = |name: &str| level.targets.get(name)?.eid(first);
        let mut parts = level.entities.iter_mut().flat_map(|entity| &mut entity.parts);
        parts.try_for_each(|part| part.resolve(eid_of))?;

        // There is room, and the names are free and differ, so nothing fails from here on.
        for Draft { name, groups, parts } in level.entities {
            let values = parts.into_iter().map(|part| part.value).collect();
            self.entities.ready(&mut self.stores)?;
            let (eid, index) = self.entities.spawn();
            self.furnish((eid, index), values, &groups);
            if is_kept(&name) {
                names.insert(&name, eid)?;
            }
        }
        let spawned = self.column().since(first);
        self.finish_adding(Origin::Inserted, Panics::default());
        Ok(spawned)
    }

    /// Gives an entity a component that has been read, in place of the one that it has. A tag that was
    /// `false` is taken away. Costs what [`insert`](Self::insert) or [`relate`](Self::relate) does.
    ///
    /// # Errors
    /// As for those.
    pub fn apply_edit(&mut self, eid: Eid, edit: Edit) -> Result<(), crate::Error> {
        let Edit { of, value } = edit;
        let Some(value) = value else {
            return self.index_of(eid).map(|_| _ = self.remove_dyn(eid, of));
        };
        match value.downcast::<Eid>().filter(|_| of.kind() == TypeKind::Link) {
            Some(&target) => self.relate_dyn(of, eid, target).map(drop),
            None => self.insert(eid, DynValue::new(value)),
        }
    }
}
