//! Levels and edits that have been read, and putting them into a world.

use std::fmt;
use std::rc::Rc;

use ecs_codec::text::Tape;
use ecs_core::raw::{Panics, quoted};
use ecs_eid::raw::with_naming;
use ecs_eid::{Eid, EidRange};
use hashbrown::HashMap;

use super::EntityNames;
use super::links::NameTable;
use super::names::is_world_name;
use super::value::TextType;
use crate::entities::DatedEid;
use crate::error::{DynError, Error};
use crate::store::{DynValue, OwnedValue};
use crate::types::{DynType, Origin, Role, TypeKind};
use crate::world::{FirstEntity, NewEids, Spawner, Status, World};

/// A component that has been read.
pub(super) struct ParsedValue {
    pub(super) text_type: TextType,
    pub(super) value: OwnedValue,
    /// `Some` if the value has placeholder eids.
    pub(super) links: Option<Box<Links>>,
}

/// What is needed to replace a value's placeholder eids.
pub(super) struct Links {
    /// The names in the value, in the order of their first use.
    pub(super) names: Vec<String>,
    /// The target of each name that has one. It is filled once all entities have been read.
    pub(super) targets: HashMap<String, LinkTarget>,
    pub(super) tape: Tape,
    /// Whether the value's reader may have dropped a part. The audit waits until the names are
    /// resolved, since its result depends on which of them are links.
    pub(super) needs_audit: bool,
}

impl ParsedValue {
    /// Each name that is a link, with its target.
    pub(super) fn targets(&self) -> impl Iterator<Item = (&str, LinkTarget)> {
        self.links.iter().flat_map(|links| {
            links.names.iter().filter_map(|name| Some((&**name, *links.targets.get(name)?)))
        })
    }

    /// Reads the value again with the true eids. `first` is the eid of the level's first entity.
    pub(super) fn resolve(&mut self, first: Eid) -> Result<(), DynError> {
        let Some(links) = &self.links else { return Ok(()) };
        let known =
            self.targets().filter_map(|(name, target)| Some((target.eid(first)?, name.to_owned())));
        let value = with_naming(Rc::new(known.collect::<NameTable>()), || {
            links.tape.replay(self.text_type)
        });
        let name = self.text_type.of.name();
        let failed = |why| DynError::Text(format!("a `{name}` cannot be given its links: {why}"));
        value.map_err(failed)?.into_iter().for_each(|value| self.value = value);
        Ok(())
    }
}

/// An entity that has been read.
#[derive(Default)]
pub(super) struct ParsedEntity {
    /// Empty if the entity has no name.
    pub(super) name: String,
    pub(super) groups: Vec<u32>,
    pub(super) values: Vec<ParsedValue>,
}

/// An entity as an error message shows it.
pub(super) fn describe(position: usize, name: &str) -> String {
    let name = if name.is_empty() { String::new() } else { format!(" ({})", quoted(name)) };
    format!("entity {}{name}", position + 1)
}

/// Adds to a message the path and the entity that it is about.
pub(super) fn locate(
    entity: Option<String>,
    path: Option<&str>,
    message: impl fmt::Display,
) -> String {
    let locations: Vec<_> = path.map(quoted).into_iter().chain(entity).collect();
    format!("{message}, in {}", locations.join(" of "))
}

/// The entity that a name means.
#[derive(Clone, Copy)]
pub(super) enum LinkTarget {
    /// The entity at this position in the level.
    Inside(usize),
    Outside(DatedEid),
    /// An eid that no world hands out.
    Dead(Eid),
}

impl LinkTarget {
    /// The target's eid. `first` is the eid of the level's first entity.
    pub(super) fn eid(self, first: Eid) -> Option<Eid> {
        match self {
            LinkTarget::Inside(at) => Eid::new(first.get() + at as u64),
            LinkTarget::Outside(DatedEid { eid, .. }) | LinkTarget::Dead(eid) => Some(eid),
        }
    }

    /// A key that is equal for two targets if they are the same entity.
    pub(super) fn identity(self) -> (bool, Option<Eid>) {
        (matches!(self, LinkTarget::Inside(_)), self.eid(Eid::MIN))
    }

    pub(super) fn outside(self) -> Option<DatedEid> {
        if let LinkTarget::Outside(dated) = self { Some(dated) } else { None }
    }
}

/// Entities that have been read, and are in no world yet. [`World::spawn_level`] takes it.
#[must_use = "no world has it until it is given to `World::spawn_level`"]
pub struct Level {
    pub(super) entities: Vec<ParsedEntity>,
    /// The position of the first entity of each level that it was read from.
    pub(super) starts: Vec<usize>,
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

    /// The number of the input level that has the entity at this position.
    pub(super) fn number_of(&self, at: usize) -> usize {
        self.starts.partition_point(|&start| start <= at) - 1
    }

    /// The entity at this position, as an error message shows it.
    pub(super) fn describe(&self, at: usize) -> String {
        let number = self.number_of(at);
        let entity = describe(at - self.starts[number], &self.entities[at].name);
        if self.starts.len() > 1 { format!("{entity} of level {}", number + 1) } else { entity }
    }

    /// Fails if a link would lead to another entity of `world` than it did when it was read.
    fn check_links(&self, world: &World) -> Result<(), DynError> {
        let is_gone = |dated: DatedEid| world.status(dated.eid) == Status::Gone;
        if let Some((at, ..)) = self.links().find(|link| link.2.outside().is_some_and(is_gone)) {
            let source = self.describe(at);
            return Err(DynError::Text(format!(
                "a relation of {source} leads to one that is gone"
            )));
        }
        let is_unknown = |target: LinkTarget| {
            target.outside().is_some_and(|dated| !world.entities.recognises(dated))
        };
        for (at, entity) in self.entities.iter().enumerate() {
            if let Some((name, _)) =
                entity.values.iter().flat_map(ParsedValue::targets).find(|link| is_unknown(link.1))
            {
                let message =
                    format_args!("the world has never had {}, or has undone it", quoted(name));
                return Err(DynError::Text(locate(Some(self.describe(at)), None, message)));
            }
        }
        Ok(())
    }

    /// The source, the relation and the target of each link.
    fn links(&self) -> impl Iterator<Item = (usize, DynType, LinkTarget)> {
        self.entities.iter().enumerate().flat_map(move |(at, entity)| {
            let link = move |parsed: &ParsedValue| {
                let of = Some(parsed.text_type.of).filter(|of| of.kind() == TypeKind::Link)?;
                Some((at, of, parsed.targets().next()?.1))
            };
            entity.values.iter().filter_map(link)
        })
    }

    /// A source in a loop that its relation does not allow, with that relation. No link leads into
    /// the level from outside, so a loop lies within it.
    pub(super) fn find_loop(&self) -> Option<(usize, DynType)> {
        let inner = self.links().filter_map(|(source, of, target)| {
            match (of.descriptor().role(), target) {
                (Role::Link(policy), LinkTarget::Inside(target)) if !policy.allows_loops => {
                    Some(((source, of), target))
                }
                _ => None,
            }
        });
        let inner: Vec<_> = inner.collect();
        // Each climb stamps the links that it follows, and has found a loop if it meets its own
        // stamp.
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

/// A component, tag or link that has been read, and that no entity has yet. [`World::apply_edit`]
/// takes it.
#[derive(Debug)]
#[must_use = "no entity has it until it is given to `World::apply_edit`"]
pub struct Edit {
    pub(super) of: DynType,
    /// `None` takes a tag away.
    pub(super) value: Option<OwnedValue>,
    /// The entities that it links to.
    pub(super) targets: Vec<DatedEid>,
}

impl Edit {
    /// The value, for a bundle. A link has none, nor has a tag that was `false`. This call has no
    /// world, so only [`World::apply_edit`] checks that an eid such as `#17` has been handed out.
    /// O(1).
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
    /// Spawns the entities of a level in their order, adds their names to `names`, and returns
    /// their eids. Hooks run once all are there, with their links and groups, and see
    /// [`Origin::Loaded`]. Costs in proportion to the level. A value that holds eids is
    /// deserialized again here, from a record of its input.
    ///
    /// # Errors
    /// [`DynError::Refused`] if a name has been taken since the level was read, [`DynError::Text`]
    /// if a relation leads to an entity that is gone or a link to one that the world has never had
    /// or has undone, or [`Error::Full`] or
    /// [`Error::OutOfEids`]. Neither the world nor the names change then.
    pub fn spawn_level(
        &mut self,
        mut level: Level,
        names: &mut EntityNames,
    ) -> Result<EidRange, DynError> {
        let mut kept =
            level.entities.iter().map(|entity| &*entity.name).filter(|name| is_world_name(name));
        kept.try_for_each(|name| names.check_free(name, Some(self.entities.lineage())))?;
        level.check_links(self)?;
        self.entities.make_room(level.len(), &mut self.stores)?;

        let first = self.column().next();
        let mut values = level.entities.iter_mut().flat_map(|entity| &mut entity.values);
        values.try_for_each(|parsed| parsed.resolve(first))?;

        // There is room, and the names are free and differ, so nothing fails from here on.
        names.follow(self);
        Ok(self
            .spawn_with(LevelSpawner { entities: level.entities, names }, Panics::default())?
            .range)
    }

    /// Gives an entity a component that has been read, in place of the one that it has. A tag that
    /// was `false` is taken away. Costs what [`insert`](Self::insert) or [`relate`](Self::relate)
    /// does.
    ///
    /// # Errors
    /// As for `insert` and `relate`, and [`Error::NoEntity`] if the value
    /// links to an entity that the world has never had or has undone.
    pub fn apply_edit(&mut self, eid: Eid, edit: Edit) -> Result<(), crate::error::Error> {
        let Edit { of, value, targets } = edit;
        if let Some(unknown) = targets.iter().find(|&&dated| !self.entities.recognises(dated)) {
            return Err(crate::error::Error::NoEntity(unknown.eid));
        }
        let Some(value) = value else {
            return self.index_of(eid).map(|_| _ = self.remove_dyn(eid, of));
        };
        match value.downcast::<Eid>().filter(|_| of.kind() == TypeKind::Link) {
            Some(&target) => self.relate_dyn(of, eid, target).map(drop),
            None => self.insert(eid, DynValue::new(value)),
        }
    }
}

/// The entities of a level, whose links have their eids and whose names are free.
struct LevelSpawner<'a> {
    entities: Vec<ParsedEntity>,
    names: &'a mut EntityNames,
}

impl Spawner for LevelSpawner<'_> {
    const ORIGIN: Origin = Origin::Loaded;
    // Reading has refused a loop within the level, and nothing links into it.
    const MAY_CLOSE_LOOPS: bool = false;
    type Groups = Vec<(u32, Eid)>;

    fn eids(&self) -> NewEids<'_> {
        NewEids::Consecutive(self.entities.len())
    }

    fn store_values(
        self,
        world: &mut World,
        first: FirstEntity,
        panics: &mut Panics,
    ) -> Result<Self::Groups, Error> {
        let (mut members, new) = (Vec::new(), world.column().since(first.eid).zip(first.index..));
        for (ParsedEntity { name, groups, values }, (eid, index)) in
            self.entities.into_iter().zip(new)
        {
            values
                .into_iter()
                .for_each(|parsed| world.stores.insert_dyn(index, parsed.value, panics));
            members.extend(groups.into_iter().map(|group| (group, eid)));
            if is_world_name(&name) {
                self.names.add(&name, DatedEid::now(eid, Some(world.entities.lineage())));
            }
        }
        Ok(members)
    }

    fn join_groups(members: Self::Groups, world: &mut World, _: Eid) {
        members
            .into_iter()
            .for_each(|(group, eid)| _ = world.groups.insert(group, eid, &world.entities));
    }
}
