//! Writing components, entities and levels.
//!
//! Each value is serialized twice. The first time finds the eids in it, so that all of them have a name
//! or an error before anything is written.

use std::collections::BTreeSet;
use std::rc::Rc;

use ecs_eid::Eid;
use ecs_eid::raw::with_naming;
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::codec::{Shown, Textual};
use super::links::{Chosen, Met, gone_name};
use super::{ENTITY, Text};
use crate::component::Role;
use crate::dynamic::quoted;
use crate::save::value::described;
use crate::store::{Indexes, Reading};
use crate::{DynError, DynRef, DynType, Status, World};

/// # Writing
///
/// Each gives a value for any serializer, which holds its types borrowed for reading. It leaves out types
/// that are `not_saved`, the marks of tracking, [`Despawning`](crate::Despawning), and the groups that
/// [follow a component](World::group_by). Types are in the order of their names. It does not read
/// values back as a save does, so a format may spoil one, as JSON does a NaN. [`finite`](Self::finite) keeps
/// those from being read.
impl<'a> Text<'a> {
    /// One component, tag or link of an entity. Costs a lookup.
    ///
    /// # Errors
    /// [`DynError::Text`] if the type is not saved or its `Serialize` fails, or as for
    /// [`World::try_get_dyn`].
    pub fn component(
        &self,
        world: &'a World,
        eid: Eid,
        of: DynType,
    ) -> Result<impl Serialize + use<'a>, DynError> {
        let textual = self.registry.textual_needed(of)?;
        let value = world.try_get_dyn(eid, textual.of)?;
        let names = self.names_for(world, links_of(textual, &value)?);
        Ok(Named(Rc::new(names), Component(textual, value)))
    }

    /// One entity, as a level has it. Costs a step for each type, and as much as
    /// [`World::groups_of`].
    ///
    /// # Errors
    /// [`DynError::Text`] if it has a type that is not registered, or whose `Serialize` fails,
    /// [`Error::NoEntity`](crate::Error::NoEntity) or [`Error::Borrowed`](crate::Error::Borrowed).
    pub fn entity(&self, world: &'a World, eid: Eid) -> Result<impl Serialize + use<'a>, DynError> {
        self.each(world, &mut [eid].into_iter()).map(|mut all| all.remove(0))
    }

    /// What [`entity`](Self::entity) gives for each of these, in eid order and without repeats, at
    /// the cost of [`level`](Self::level).
    ///
    /// # Errors
    /// As for [`entity`](Self::entity).
    pub fn entities<I: IntoIterator<Item = Eid>>(
        &self,
        world: &'a World,
        eids: I,
    ) -> Result<Vec<impl Serialize + use<'a, I>>, DynError> {
        self.each(world, &mut eids.into_iter())
    }

    fn each(
        &self,
        world: &'a World,
        eids: &mut dyn Iterator<Item = Eid>,
    ) -> Result<Vec<Named<OneOf<'a>>>, DynError> {
        let (page, links) = self.gather(world, eids)?;
        let (names, page) =
            (Rc::new(self.names_for(world, links.iter().map(|link| link.target))), Rc::new(page));
        Ok((0..page.entities.len())
            .map(|at| Named(names.clone(), OneOf(page.clone(), at)))
            .collect())
    }

    /// These entities as a level, in eid order. Their order and repeats do not matter. One without a
    /// name gets a label if a link leads to it. Costs in proportion to their components, and a search or
    /// a walk in each group.
    ///
    /// # Errors
    /// As for [`entity`](Self::entity), and [`DynError::Text`] for a link to an entity that is neither
    /// among them, nor named, nor gone.
    pub fn level<I: IntoIterator<Item = Eid>>(
        &self,
        world: &'a World,
        eids: I,
    ) -> Result<impl Serialize + use<'a, I>, DynError> {
        self.level_of(world, &mut eids.into_iter())
    }

    fn level_of(
        &self,
        world: &'a World,
        eids: &mut dyn Iterator<Item = Eid>,
    ) -> Result<Named<Page<'a>>, DynError> {
        let (mut page, links) = self.gather(world, eids)?;
        let mut names = self.names_for(world, links.iter().map(|link| link.target));
        for Mention { source, name, target } in links {
            if let Ok(at) = page.entities.binary_search_by_key(&target, |own| own.eid) {
                let label = page.entities[at].name.get_or_insert_with(|| format!("#{}", at + 1));
                names.0.insert(target, label.clone());
            } else if self.names.name_of(target).is_none() && world.status(target) != Status::Gone {
                let source = quoted(&self.name_or_eid(source));
                return Err(DynError::Text(format!(
                    "the `{name}` of {source} leads to entity {target}, which is not in the level \
                     and has no name"
                )));
            }
        }
        Ok(Named(Rc::new(names), page))
    }

    fn name_or_eid(&self, eid: Eid) -> String {
        self.names.name_of(eid).map_or_else(|| format!("#{eid}"), str::to_owned)
    }

    /// The dead are numbered from the newest, so that they keep their order when they are read.
    fn names_for(&self, world: &World, eids: impl IntoIterator<Item = Eid>) -> Chosen {
        let eids = BTreeSet::from_iter(eids).into_iter().rev();
        let (dead, others): (Vec<_>, Vec<_>) =
            eids.partition(|&eid| world.status(eid) == Status::Gone);
        let named = others.into_iter().map(|eid| (eid, self.name_or_eid(eid)));
        Chosen(dead.into_iter().zip((0..).map(gone_name)).chain(named).collect())
    }

    fn gather(
        &self,
        world: &'a World,
        eids: impl IntoIterator<Item = Eid>,
    ) -> Result<(Page<'a>, Vec<Mention<'a>>), DynError> {
        let mut chosen = world.spares.lend();
        eids.into_iter()
            .try_for_each(|eid| world.index_of(eid).map(|index| _ = chosen.insert(index)))?;
        let line = |index| {
            let eid = world.column().eid_at(index);
            let name = self.names.name_of(eid).map(str::to_owned);
            Line { eid, index, name, groups: Vec::new(), types: Vec::new() }
        };
        let mut entities: Vec<_> = chosen.iter().map(line).collect();
        for (eid, group) in world.groups_by_hand(&chosen) {
            let at = entities.partition_point(|own| own.eid < eid);
            entities[at].groups.push(group);
        }

        let mut held = Vec::new();
        for store in world
            .stores
            .iter()
            .filter(|own| !own.is_mark() && own.descriptor().role() != Role::Placement)
        {
            let mut holders = Vec::new();
            store.for_each_holder(world.space(), Indexes::Some(&chosen), |index| {
                holders.push(index)
            });
            if !holders.is_empty()
                && let Some(textual) =
                    self.registry.textual(DynType::describing(store.descriptor()))?
            {
                let name = self.registry.name_of(textual.of).unwrap_or_default();
                held.push(((name, textual, Reading::new(store)?), holders));
            }
        }
        held.sort_by_key(|own| own.0.0);

        let (mut types, mut mentions) = (Vec::new(), Vec::new());
        for ((name, textual, values), holders) in held {
            for index in holders {
                let at = entities.partition_point(|own| own.index < index);
                let (source, value) = (entities[at].eid, values.get_dyn(textual.of, index));
                entities[at].types.push(types.len());
                let links = value.map_or(Ok(Vec::new()), |value| links_of(textual, &value))?;
                mentions.extend(links.into_iter().map(|target| Mention { source, name, target }));
            }
            types.push((name, textual, values));
        }
        Ok((Page { types, entities }, mentions))
    }
}

/// The eids in a value.
fn links_of(textual: Textual, value: &DynRef<'_>) -> Result<Vec<Eid>, DynError> {
    let (met, name) = (Rc::new(Met::default()), textual.of.name());
    let outcome = with_naming(met.clone(), || described::dry_run(&Shown(textual, value)));
    outcome.map_err(|why| DynError::Text(format!("a `{name}` cannot be written: {why}")))?;
    Ok(met.0.take())
}

/// An eid in the value that an entity has of the type of this name.
struct Mention<'a> {
    source: Eid,
    name: &'a str,
    target: Eid,
}

/// A value that is written with names for its eids.
struct Named<T>(Rc<Chosen>, T);

impl<T: Serialize> Serialize for Named<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        with_naming(self.0.clone(), || self.1.serialize(out))
    }
}

struct Component<'a>(Textual, DynRef<'a>);

impl Serialize for Component<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Shown(self.0, &self.1).serialize(out)
    }
}

/// The entities that are to be written, and their types by name.
struct Page<'a> {
    types: Vec<(&'a str, Textual, Reading<'a>)>,
    entities: Vec<Line>,
}

struct Line {
    eid: Eid,
    index: u32,
    name: Option<String>,
    groups: Vec<u32>,
    /// Their positions in the page.
    types: Vec<usize>,
}

impl Serialize for Page<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.entities.iter().map(|line| Entity(self, line)))
    }
}

/// The entity at a position of a page.
struct OneOf<'a>(Rc<Page<'a>>, usize);

impl Serialize for OneOf<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Entity(&self.0, &self.0.entities[self.1]).serialize(out)
    }
}

struct Entity<'a>(&'a Page<'a>, &'a Line);

impl Serialize for Entity<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        // A format that does not name its fields needs them all.
        let (Entity(page, line), needs_all) = (self, !out.is_human_readable());
        let (has_name, has_groups) =
            (needs_all || line.name.is_some(), needs_all || !line.groups.is_empty());
        let mut out =
            out.serialize_struct("Entity", 1 + usize::from(has_name) + usize::from(has_groups))?;
        if has_name {
            out.serialize_field(ENTITY[0], line.name.as_deref().unwrap_or_default())?;
        }
        if has_groups {
            out.serialize_field(ENTITY[1], &line.groups)?;
        }
        out.serialize_field(ENTITY[2], &Components(page, line))?;
        out.end()
    }
}

struct Components<'a>(&'a Page<'a>, &'a Line);

impl Serialize for Components<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Components(page, line) = self;
        // Collected first, since some formats must know how many there are.
        let values =
            line.types.iter().map(|&at| &page.types[at]).filter_map(|(name, textual, values)| {
                Some((name, Component(*textual, values.get_dyn(textual.of, line.index)?)))
            });
        out.collect_map(values.collect::<Vec<_>>())
    }
}
