//! Writing components, entities and levels.
//!
//! A first pass finds the eids in each value, so that all of them have a name or an error before
//! anything is written. The form of each value is chosen later, once the format is known.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use ecs_codec::Tree;
use ecs_codec::text::{Dialect, exact, with_written_eids};
use ecs_core::raw::quoted;
use ecs_eid::Eid;
use ecs_eid::raw::with_naming;
use serde::ser::{Error, SerializeMap, SerializeStruct};
use serde::{Serialize, Serializer};

use super::form::{InForm, ValueForm};
use super::links::{NameTable, gone_name};
use super::names::is_world_name;
use super::value::{TextType, TypedValue};
use super::{ENTITY, Text};
use crate::error::DynError;
use crate::sets::cold_sort_by_key;
use crate::store::{DynRef, Indexes, ReadGuard};
use crate::types::{DynType, Role};
use crate::world::{Status, World};

/// # Writing
///
/// Each gives a value for any serializer, which holds its types borrowed for reading. It leaves out
/// types that are `not_saved`, change tags, [`Despawning`](crate::Despawning), and the groups that
/// [follow a component](World::group_by). Types are in the order of their names.
///
/// Each value is read back as it is written, which takes several times as long as the writing
/// alone. A value that reads back in no form is an error of the serializer, which names its entity
/// and its type.
impl<'a> Text<'a> {
    /// One component, tag or link of an entity. Costs a lookup.
    ///
    /// # Errors
    /// [`DynError::Text`] if the type is not saved or its `Serialize` fails, or as for
    /// [`World::try_get_dyn`]. The serializer fails for a value that needs the exact form in its
    /// format, since only a key within an entity can announce that form.
    pub fn component(
        &self,
        world: &'a World,
        eid: Eid,
        of: DynType,
    ) -> Result<impl Serialize + use<'a>, DynError> {
        let text_type = self.registry.required_text_type(of)?;
        let value = world.try_get_dyn(eid, text_type.of)?;
        let name = self.registry.shown_name(text_type.of);
        let names = self.names_for(world, self.links_of(world, eid, text_type, &value)?);
        Ok(Named(Rc::new(names.into_iter().collect()), Component(name, text_type, value)))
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
        let (document, links) = self.gather(world, eids)?;
        let names = self.names_for(world, links.iter().map(|link| link.target));
        let (names, document) = (Rc::new(NameTable::from_iter(names)), Rc::new(document));
        Ok((0..document.entities.len())
            .map(|at| Named(names.clone(), OneOf(document.clone(), at)))
            .collect())
    }

    /// These entities as a level, in eid order. Their order and repeats do not matter. One without
    /// a name gets a label if a link leads to it. Costs in proportion to their components, and a
    /// search or a walk in each group until [`World::groups_of`] has its index.
    ///
    /// # Errors
    /// As for [`entity`](Self::entity), and [`DynError::Text`] for a link to an entity that is
    /// neither among them, nor named, nor gone.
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
    ) -> Result<Named<Document<'a>>, DynError> {
        let (mut document, links) = self.gather(world, eids)?;
        let mut names = self.names_for(world, links.iter().map(|link| link.target));
        for Mention { source, name, target } in links {
            if let Ok(at) = document.entities.binary_search_by_key(&target, |entity| entity.eid) {
                let label =
                    document.entities[at].name.get_or_insert_with(|| format!("#{}", at + 1));
                names.insert(target, label.clone());
            } else if self.names.name_for(world, target).is_none()
                && world.status(target) != Status::Gone
            {
                let source = quoted(&self.name_or_eid(world, source));
                return Err(DynError::Text(format!(
                    "the `{name}` of {source} leads to entity {target}, which is not in the level \
                     and has no name"
                )));
            }
        }
        // Reading back may take a string that equals one of these names for a link.
        names.extend(document.entities.iter().filter_map(|row| Some((row.eid, row.name.clone()?))));
        Ok(Named(Rc::new(names.into_iter().collect()), document))
    }

    fn name_or_eid(&self, world: &World, eid: Eid) -> String {
        self.names.name_for(world, eid).map_or_else(|| format!("#{eid}"), str::to_owned)
    }

    /// The name of each eid. Dead entities are numbered from the newest, so that they keep their
    /// order when they are read.
    fn names_for(
        &self,
        world: &World,
        eids: impl IntoIterator<Item = Eid>,
    ) -> BTreeMap<Eid, String> {
        let eids = BTreeSet::from_iter(eids).into_iter().rev();
        let (dead, others): (Vec<_>, Vec<_>) =
            eids.partition(|&eid| world.status(eid) == Status::Gone);
        let named = others.into_iter().map(|eid| (eid, self.name_or_eid(world, eid)));
        dead.into_iter().zip((0..).map(gone_name)).chain(named).collect()
    }

    fn gather(
        &self,
        world: &'a World,
        eids: impl IntoIterator<Item = Eid>,
    ) -> Result<(Document<'a>, Vec<Mention<'a>>), DynError> {
        let mut chosen = world.scratch_sets.lend();
        eids.into_iter()
            .try_for_each(|eid| world.index_of(eid).map(|index| _ = chosen.insert(index)))?;
        let row = |index| {
            let eid = world.column().eid_at(index);
            let name = self.names.name_for(world, eid).map(str::to_owned);
            EntityRow { eid, index, name, groups: Vec::new(), types: Vec::new() }
        };
        let mut entities: Vec<_> = chosen.iter().map(row).collect();
        for (eid, group) in world.groups_by_hand(&chosen) {
            let at = entities.partition_point(|entity| entity.eid < eid);
            entities[at].groups.push(group);
        }

        let mut held = Vec::new();
        for store in world.stores.iter().filter(|store| {
            !store.is_change_tag() && store.descriptor().role() != Role::AssignedGroup
        }) {
            let mut holders = Vec::new();
            store.for_each_holder(world.space(), Indexes::Some(&chosen), |index| {
                holders.push(index)
            });
            if !holders.is_empty()
                && let Some(text_type) =
                    self.registry.text_type(DynType::describing(store.descriptor()))?
            {
                let name = self.registry.name_of(text_type.of).unwrap_or_default();
                held.push(((name, text_type, ReadGuard::new(store)?), holders));
            }
        }
        cold_sort_by_key(&mut held, |((name, ..), _)| *name);

        let (mut types, mut mentions) = (Vec::new(), Vec::new());
        for ((name, text_type, values), holders) in held {
            for index in holders {
                let at = entities.partition_point(|entity| entity.index < index);
                let (source, value) = (entities[at].eid, values.get_dyn(text_type.of, index));
                entities[at].types.push(types.len());
                let links = value.map_or(Ok(Vec::new()), |value| {
                    self.links_of(world, source, text_type, &value)
                })?;
                mentions.extend(links.into_iter().map(|target| Mention { source, name, target }));
            }
            types.push((name, text_type, values));
        }
        Ok((Document { types, entities }, mentions))
    }

    /// The eids in a value of the entity `source`.
    fn links_of(
        &self,
        world: &World,
        source: Eid,
        text_type: TextType,
        value: &DynRef<'_>,
    ) -> Result<Vec<Eid>, DynError> {
        let (tree, links) = with_written_eids(|| text_type.tree(value));
        let is_infinite = |node: &Tree| node.float().is_some_and(|number| !number.is_finite());
        let why = match tree {
            Ok((tree, _)) if self.limits.is_finite && tree.has(&mut &is_infinite) => {
                "it has a number that is NaN or infinite, and would not open again with `finite`"
                    .to_owned()
            }
            Ok(_) => return Ok(links),
            Err(why) => why,
        };
        let name = self.registry.shown_name(text_type.of);
        Err(DynError::Text(refusal(name, &self.name_or_eid(world, source), &why)))
    }
}

fn refusal(name: &str, entity: &str, why: &str) -> String {
    format!("the `{name}` of {} cannot be written: {why}", quoted(entity))
}

/// A link to `target`, in the value of the type `name` that `source` has.
struct Mention<'a> {
    source: Eid,
    name: &'a str,
    target: Eid,
}

/// A value that is written with names for its eids.
struct Named<T>(Rc<NameTable>, T);

impl<T: Serialize> Serialize for Named<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        with_naming(self.0.clone(), || self.1.serialize(out))
    }
}

/// A value with the name of its type.
struct Component<'a>(&'a str, TextType, DynRef<'a>);

impl Serialize for Component<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Component(name, text_type, value) = self;
        let why = match ValueForm::choose(
            *text_type,
            value,
            Dialect::of::<S::Error>(out.is_human_readable()),
        ) {
            Ok(ValueForm::Exact(_)) => {
                "this format would spoil it, except as a part of its entity".to_owned()
            }
            Ok(form) => return InForm(&form, TypedValue(*text_type, value)).serialize(out),
            Err(why) => why,
        };
        Err(Error::custom(format_args!("the `{name}` cannot be written: {why}")))
    }
}

/// The entities that are to be written, and their types by name.
struct Document<'a> {
    types: Vec<(&'a str, TextType, ReadGuard<'a>)>,
    entities: Vec<EntityRow>,
}

struct EntityRow {
    eid: Eid,
    index: u32,
    name: Option<String>,
    groups: Vec<u32>,
    /// The positions of the entity's types in the document.
    types: Vec<usize>,
}

impl Serialize for Document<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.entities.iter().map(|row| Entity(self, row)))
    }
}

/// The entity at a position in a document.
struct OneOf<'a>(Rc<Document<'a>>, usize);

impl Serialize for OneOf<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Entity(&self.0, &self.0.entities[self.1]).serialize(out)
    }
}

struct Entity<'a>(&'a Document<'a>, &'a EntityRow);

impl Serialize for Entity<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        // A format that does not name its fields needs them all.
        let (Entity(document, row), needs_all) = (self, !out.is_human_readable());
        let (has_name, has_groups) =
            (needs_all || row.name.is_some(), needs_all || !row.groups.is_empty());
        let mut out =
            out.serialize_struct("Entity", 1 + usize::from(has_name) + usize::from(has_groups))?;
        if has_name {
            out.serialize_field(ENTITY[0], row.name.as_deref().unwrap_or_default())?;
        }
        if has_groups {
            out.serialize_field(ENTITY[1], &row.groups)?;
        }
        out.serialize_field(ENTITY[2], &Components(document, row))?;
        out.end()
    }
}

struct Components<'a>(&'a Document<'a>, &'a EntityRow);

impl Serialize for Components<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Components(document, row) = self;
        // Collected first, since some formats must know how many there are.
        let values = row.types.iter().map(|&at| &document.types[at]).filter_map(
            |(name, text_type, values)| {
                Some((*name, *text_type, values.get_dyn(text_type.of, row.index)?))
            },
        );
        let (values, dialect) =
            (Vec::from_iter(values), Dialect::of::<S::Error>(out.is_human_readable()));
        let mut out = out.serialize_map(Some(values.len()))?;
        for (name, text_type, value) in values {
            let form = ValueForm::choose(text_type, &value, dialect).map_err(|why| {
                let entity = row.name.clone().filter(|name| is_world_name(name));
                Error::custom(refusal(
                    name,
                    &entity.unwrap_or_else(|| format!("#{}", row.eid)),
                    &why,
                ))
            })?;
            let key = match form {
                ValueForm::Exact(_) => Cow::Owned(name.to_owned() + exact::SUFFIX),
                _ => Cow::Borrowed(name),
            };
            out.serialize_entry(&key, &InForm(&form, TypedValue(text_type, &value)))?;
        }
        out.end()
    }
}
