//! Reading components, entities and levels. Nothing in them is trusted.

use std::fmt;
use std::rc::Rc;

use ecs_eid::raw::with_naming;
use hashbrown::{HashMap, HashSet};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::codec::Textual;
use super::guard::Watch;
use super::level::{Draft, Part, Target, describe};
use super::links::{GONE, Mentions, NOBODY, Resolved, missing, position};
use super::names::numbered;
use super::{ENTITY, Edit, Level, Text};
use crate::dynamic::quoted;
use crate::save::defined::FieldAmong;
use crate::{DynType, World};

/// # Reading
///
/// Each costs in proportion to the input, and changes no world. An error is the format's own, with its
/// line if the format gives one. It names the entity, the type and the field, and suggests a near name.
impl Text<'_> {
    /// Reads a list of entities. Their links may name each other in any order, and those that have a
    /// name already. As a [`DeserializeSeed`], a `&Text` does this within a file of your own.
    ///
    /// # Errors
    /// For an unknown type or field, a repeated name, type or field, a link to nobody, a loop that its
    /// relation does not allow, a value that does not fit, or input past a [limit](Self::with_limits).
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
        let part = Value(&mut reader, textual).deserialize(watch.guard(input))?;
        let find = |name: &String| if name == GONE { Ok(NOBODY) } else { self.names.find(name) };
        let eids: Result<_, _> = reader.mentions.take_names().iter().map(find).collect();
        let eids = Rc::new(Resolved(eids.map_err(Error::custom)?));
        let value = part.map(|part| part.resolve(&eids)).transpose().map_err(Error::custom)?;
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

struct Reader<'a> {
    text: &'a Text<'a>,
    watch: &'a Watch,
    mentions: Rc<Mentions>,
    /// For each stand-in, the entity and the type in which it was first read.
    first_mentions: Vec<(usize, DynType)>,
    /// The last is being read.
    entities: Vec<Draft>,
    positions: HashMap<String, usize>,
    /// The types that have been met, so that each is looked up once.
    types: HashMap<String, Textual>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a Text<'a>, watch: &'a Watch) -> Reader<'a> {
        let mentions = Rc::new(Mentions::expecting(text.expected.clone()));
        let (first_mentions, entities, positions, types) = Default::default();
        Reader { text, watch, mentions, first_mentions, entities, positions, types }
    }

    fn entity(&mut self) -> &mut Draft {
        self.entities.last_mut().expect("one is being read")
    }

    /// A message with where it belongs: in the entity at a position, and perhaps in a part of it.
    fn locate(&self, at: usize, part: Option<&str>, message: impl fmt::Display) -> String {
        let entity = self.entities.get(at).map(|entity| describe(at, &entity.name));
        let places: Vec<_> = part.map(quoted).into_iter().chain(entity).collect();
        format!("{message}, in {}", places.join(" of "))
    }

    fn fail<E: Error>(&self, part: Option<&str>, message: impl fmt::Display) -> E {
        E::custom(self.locate(self.entities.len().saturating_sub(1), part, message))
    }

    fn name_of(&self, of: DynType) -> &'a str {
        self.text.registry.name_of(of).unwrap_or(of.name())
    }

    fn give_name<E: Error>(&mut self, name: &str) -> Result<(), E> {
        let at = self.entities.len() - 1;
        let owner = match (self.positions.get(name), self.text.names.get(name)) {
            _ if name.is_empty() => return Ok(()),
            _ if name == GONE => "the dead".to_owned(),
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

    /// Finds whom each link means. If it `takes_eids`, `#17` may be that eid.
    fn finish(mut self, takes_eids: bool) -> Result<Level, String> {
        let mut targets = Vec::new();
        for (name, &(at, of)) in self.mentions.take_names().iter().zip(&self.first_mentions) {
            let eid =
                if name == GONE { Some(NOBODY) } else { numbered(name).filter(|_| takes_eids) };
            let outside = self.text.names.get(name).or(eid).map(Target::Outside);
            let Some(target) = self.positions.get(name).copied().map(Target::Inside).or(outside)
            else {
                let own = self.positions.keys().map(String::as_str);
                let known = own.chain(self.text.names.iter().map(|entry| entry.0));
                return Err(self.locate(at, Some(self.name_of(of)), missing(name, known)));
            };
            targets.push(target);
        }
        let level = Level { entities: std::mem::take(&mut self.entities), targets };
        let Some((at, of)) = level.find_loop() else { return Ok(level) };
        self.entities = level.entities;
        let message = "it would be its own ancestor, and the relation does not allow loops";
        Err(self.locate(at, Some(self.name_of(of)), message))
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
        while let Some(at) = entries.next_key_seed(FieldAmong(&ENTITY))? {
            if std::mem::replace(&mut is_read[at], true) {
                return Err(self.0.fail(None, format_args!("`{}` is given twice", ENTITY[at])));
            }
            match ENTITY[at] {
                "name" => entries.next_value_seed(Word(|name: &str| self.0.give_name(name)))?,
                "groups" => self.0.entity().groups = entries.next_value()?,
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
        let Value(reader, textual) = self;
        let start = reader.watch.path.borrow().len();
        reader.watch.first_error.take();
        let value = with_naming(reader.mentions.clone(), || textual.deserialize(input)).map_err(
            |error| {
                let message = reader.watch.first_error.take().unwrap_or_else(|| error.to_string());
                let path =
                    reader.name_of(textual.of).to_owned() + &reader.watch.path.borrow()[start..];
                reader.fail::<D::Error>(Some(&path), message)
            },
        )?;

        let read = reader.mentions.read.take();
        let known = read.iter().map(|&stand_in| position(stand_in) + 1).max().unwrap_or(0);
        let here = (reader.entities.len().saturating_sub(1), textual.of);
        reader.first_mentions.resize(known.max(reader.first_mentions.len()), here);
        Ok(value.map(|value| Part { textual, value, has_links: !read.is_empty() }))
    }
}
