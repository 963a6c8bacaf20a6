//! Reading components, entities and levels. Nothing in them is trusted.

use std::fmt;
use std::rc::Rc;

use ecs_eid::Eid;
use ecs_eid::raw::with_naming;
use hashbrown::{HashMap, HashSet};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::codec::Textual;
use super::guard::Watch;
use super::level::{Draft, Part, Target, describe};
use super::links::{Mentions, gone_eid, missing};
use super::names::numbered;
use super::tape::Tape;
use super::{ENTITY, Edit, Level, Text};
use crate::dynamic::quoted;
use crate::save::defined::FieldAmong;
use crate::{DynError, DynType, TypeKind, World};

/// # Reading
///
/// Each costs in proportion to the input, and changes no world. An error is the format's own, with its
/// line if the format gives one. It names the entity, the type and the field, and suggests a near name.
impl Text<'_> {
    /// Reads a list of entities. Their links may name each other in any order, and those that have a
    /// name already. As a [`DeserializeSeed`], a `&Text` does this within a file of your own.
    ///
    /// # Errors
    /// For an unknown type or field, a repeated name, type, field or spelling of a key, a link to
    /// nobody, a loop that its relation does not allow, a value that does not fit, or input past a
    /// [limit](Self::with_limits).
    pub fn read_level<'de, D: Deserializer<'de>>(&self, input: D) -> Result<Level, D::Error> {
        let watch = self.watch();
        let mut reader = Reader::new(self, &watch);
        watch.guard(input).deserialize_seq(Entities(&mut reader))?;
        reader.finish(false).map_err(Error::custom)
    }

    /// Reads one entity, as a level of its own. A link may also give an eid, as `#17`.
    ///
    /// # Errors
    /// As for [`read_level`](Self::read_level).
    pub fn read_entity<'de, D: Deserializer<'de>>(&self, input: D) -> Result<Level, D::Error> {
        let watch = self.watch();
        let mut reader = Reader::new(self, &watch);
        Entity(&mut reader).deserialize(watch.guard(input))?;
        reader.finish(true).map_err(Error::custom)
    }

    /// Reads one value of a type. A link may also give an eid, as `#17`.
    ///
    /// # Errors
    /// As for [`read_level`](Self::read_level).
    pub fn read_component<'de, D: Deserializer<'de>>(
        &self,
        of: DynType,
        input: D,
    ) -> Result<Edit, D::Error> {
        let (textual, watch) =
            (self.registry.textual_needed(of).map_err(Error::custom)?, self.watch());
        let mut reader = Reader::new(self, &watch);
        let mut part = Value(&mut reader, textual).deserialize(watch.guard(input))?;
        if let Some(part) = &mut part {
            reader.resolve(part, true).map_err(Error::custom)?;
        }
        let value = part.map(|part| part.value);
        Ok(Edit { of: textual.of, value })
    }

    /// Reads a value of your own under the same limits, and refuses its unknown fields. It is for what
    /// a file has beside its level.
    ///
    /// # Errors
    /// For those, and as the value's `Deserialize` does.
    pub fn read<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        &self,
        input: D,
    ) -> Result<T, D::Error> {
        T::deserialize(self.watch().guard(input))
    }

    fn watch(&self) -> Watch {
        Watch::new(self.limits)
    }
}

/// As [`Text::read_level`].
impl<'de> DeserializeSeed<'de> for &Text<'_> {
    type Value = Level;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Level, D::Error> {
        self.read_level(input)
    }
}

/// A message with where it belongs: in a part of the entity that has this position and name.
fn locate(entity: Option<(usize, &str)>, part: Option<&str>, message: impl fmt::Display) -> String {
    let entity = entity.map(|(at, name)| describe(at, name));
    let places: Vec<_> = part.map(quoted).into_iter().chain(entity).collect();
    format!("{message}, in {}", places.join(" of "))
}

struct Reader<'a> {
    text: &'a Text<'a>,
    watch: &'a Watch,
    mentions: Rc<Mentions>,
    /// The last is being read.
    entities: Vec<Draft>,
    positions: HashMap<String, usize>,
    /// The types that have been met, so that each is looked up once.
    types: HashMap<String, Textual>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a Text<'a>, watch: &'a Watch) -> Reader<'a> {
        let mentions = Rc::new(Mentions::expecting(text.expected.clone()));
        let (entities, positions, types) = Default::default();
        Reader { text, watch, mentions, entities, positions, types }
    }

    fn entity(&mut self) -> &mut Draft {
        self.entities.last_mut().expect("one is being read")
    }

    /// An error in the entity that is being read.
    fn fail<E: Error>(&self, part: Option<&str>, message: impl fmt::Display) -> E {
        let entity = self.entities.last().map(|entity| (self.entities.len() - 1, &*entity.name));
        E::custom(locate(entity, part, message))
    }

    fn name_of(&self, of: DynType) -> &'a str {
        self.text.registry.shown_name(of)
    }

    fn give_name<E: Error>(&mut self, name: &str) -> Result<(), E> {
        let at = self.entities.len() - 1;
        let owner = match (self.positions.get(name), self.text.names.get(name)) {
            _ if name.is_empty() => return Ok(()),
            _ if gone_eid(name).is_some() => "the dead".to_owned(),
            (Some(&earlier), _) => describe(earlier, ""),
            (_, Some(eid)) => format!("the world's entity #{eid}"),
            _ => {
                self.positions.insert(name.to_owned(), at);
                self.entity().name = name.to_owned();
                return Ok(());
            }
        };
        Err(self.fail(None, format_args!("the name {} is already that of {owner}", quoted(name))))
    }

    fn type_named<E: Error>(&mut self, name: &str) -> Result<Textual, E> {
        if let Some(&known) = self.types.get(name) {
            return Ok(known);
        }
        let registry = self.text.registry;
        let found = registry.type_named(name).and_then(|of| registry.textual_needed(of));
        let found = found.map_err(|error| self.fail(None, error))?;
        self.types.insert(name.to_owned(), found);
        Ok(found)
    }

    /// Whom a name means. If it `takes_eids`, `#17` may be that eid.
    fn target(&self, name: &str, takes_eids: bool) -> Option<Target> {
        let eid = || gone_eid(name).or_else(|| numbered(name).filter(|_| takes_eids));
        let outside = || self.text.names.get(name).or_else(eid).map(Target::Outside);
        self.positions.get(name).copied().map(Target::Inside).or_else(outside)
    }

    /// Reads a part again with the names that exist. That may succeed without the others, if an
    /// untagged enum only tried them as links.
    fn resolve(&self, part: &mut Part, takes_eids: bool) -> Result<(), DynError> {
        let outcome = part.resolve(|name| self.target(name, takes_eids)?.eid(Eid::MIN));
        outcome.map_err(|error| {
            let unknown = part.names().iter().find(|name| self.target(name, takes_eids).is_none());
            let own = self.positions.keys().map(String::as_str);
            let known = own.chain(self.text.names.iter().map(|entry| entry.0));
            unknown.map_or(error, |name| missing(name, known))
        })
    }

    /// Finds whom each link means.
    fn finish(mut self, takes_eids: bool) -> Result<Level, String> {
        let mut level =
            Level { entities: std::mem::take(&mut self.entities), targets: HashMap::new() };
        for (at, entity) in level.entities.iter_mut().enumerate() {
            for part in &mut entity.parts {
                let found = part
                    .names()
                    .iter()
                    .filter_map(|name| Some((name.clone(), self.target(name, takes_eids)?)));
                let found: Vec<_> = found.collect();
                if found.len() < part.names().len()
                    && let Err(error) = self.resolve(part, takes_eids)
                {
                    return Err(locate(
                        Some((at, &entity.name)),
                        Some(self.name_of(part.textual.of)),
                        error,
                    ));
                }
                level.targets.extend(found);
            }
        }
        let Some((at, of)) = level.find_loop() else { return Ok(level) };
        let message = "it would be its own ancestor, and the relation does not allow loops";
        Err(locate(Some((at, &level.entities[at].name)), Some(self.name_of(of)), message))
    }
}

struct Entities<'r, 'a>(&'r mut Reader<'a>);

impl<'de> Visitor<'de> for Entities<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of entities")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Entity(self.0))?.is_some() {}
        Ok(())
    }
}

struct Entity<'r, 'a>(&'r mut Reader<'a>);

impl<'de> DeserializeSeed<'de> for Entity<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        if self.0.entities.len() == World::MAX_ENTITIES {
            return Err(Error::custom(crate::Error::Full));
        }
        self.0.entities.push(Draft::default());
        input.deserialize_struct("Entity", &ENTITY, self)
    }
}

impl<'de> Visitor<'de> for Entity<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an entity, with its `name`, `groups` and `components`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let name = items.next_element_seed(Word(|name: &str| self.0.give_name(name)))?;
        let groups = items.next_element()?;
        match (name, groups, items.next_element_seed(Components(self.0))?) {
            (Some(()), Some(groups), Some(())) => self.0.entity().groups = groups,
            _ => {
                return Err(self.0.fail(None, "an entity as a list needs all three of its fields"));
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut is_read = [false; ENTITY.len()];
        while let Some(at) = entries
            .next_key_seed(FieldAmong(&ENTITY))
            .map_err(|why| self.0.fail::<A::Error>(None, why))?
        {
            if std::mem::replace(&mut is_read[at], true) {
                return Err(self.0.fail(None, format_args!("`{}` is given twice", ENTITY[at])));
            }
            match ENTITY[at] {
                "name" => entries.next_value_seed(Word(|name: &str| self.0.give_name(name)))?,
                "groups" => match entries.next_value() {
                    Ok(groups) => self.0.entity().groups = groups,
                    Err(why) => return Err(self.0.fail(Some("groups"), why)),
                },
                _ => entries.next_value_seed(Components(self.0))?,
            }
        }
        Ok(())
    }
}

/// Reads a string and checks it at once, so that the format blames that very place.
struct Word<F>(F);

type Said = serde::de::value::Error;

impl<'de, T, F: FnOnce(&str) -> Result<T, Said>> DeserializeSeed<'de> for Word<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<T, D::Error> {
        input.deserialize_str(self)
    }
}

impl<T, F: FnOnce(&str) -> Result<T, Said>> Visitor<'_> for Word<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name")
    }

    fn visit_str<E: Error>(self, word: &str) -> Result<T, E> {
        self.0(word).map_err(E::custom)
    }
}

struct Components<'r, 'a>(&'r mut Reader<'a>);

impl<'de> DeserializeSeed<'de> for Components<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Components<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map from the names of types to values")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let (reader, mut seen) = (self.0, HashSet::new());
        while let Some(textual) = entries.next_key_seed(Word(|name: &str| {
            let found = reader.type_named(name)?;
            let twice = || reader.fail(None, format_args!("{} is given twice", quoted(name)));
            seen.insert(found.of).then_some(found).ok_or_else(twice)
        }))? {
            let part = entries.next_value_seed(Value(reader, textual))?;
            reader.entity().parts.extend(part);
        }
        Ok(())
    }
}

struct Value<'r, 'a>(&'r mut Reader<'a>, Textual);

impl<'de> DeserializeSeed<'de> for Value<'_, '_> {
    type Value = Option<Part>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Option<Part>, D::Error> {
        let (watch, Value(reader, textual)) = (self.0.watch, self);
        let (start, is_human_readable) = (watch.path.borrow().len(), input.is_human_readable());
        watch.first_error.take();
        watch.events.replace(Some(Vec::new()));
        let outcome = with_naming(reader.mentions.clone(), || textual.deserialize(input));
        let (events, names) =
            (watch.events.take().unwrap_or_default(), reader.mentions.take_names());

        let name = reader.name_of(textual.of);
        let value = outcome.map_err(|error| {
            let message = watch.first_error.take().unwrap_or_else(|| error.to_string());
            let path = name.to_owned() + &watch.path.borrow()[start..];
            reader.fail::<D::Error>(Some(&path), reader.mentions.explain(message))
        })?;
        if textual.of.kind() == TypeKind::Link && names.iter().any(|name| gone_eid(name).is_some())
        {
            return Err(reader.fail(Some(name), "a relation cannot lead to the dead"));
        }
        let links =
            (!names.is_empty()).then(|| Box::new((names, Tape { events, is_human_readable })));
        Ok(value.map(|value| Part { textual, value, links }))
    }
}
