//! Reading components, entities and levels. Nothing in them is trusted.

use std::fmt;
use std::rc::Rc;

use ecs_codec::text::{ReadState, exact};
use ecs_codec::{Reason, Replay, ReplayLog, Rounding, audit};
use ecs_core::raw::quoted;
use ecs_eid::raw::with_naming;
use hashbrown::{HashMap, HashSet};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::level::{Links, ParsedEntity, ParsedValue, describe, locate};
use super::links::{NameTable, Placeholders, gone_eid};
use super::value::TextType;
use super::{ENTITY, Edit, Level, Levels, Text};
use crate::registry::FieldAmong;
use crate::types::{DynType, TypeKind};
use crate::world::World;

/// # Reading
///
/// Each costs in proportion to the input, and changes no world. An error is the format's own, with
/// its line if the format gives one. It names the entity, the type and the field, and suggests a
/// near name.
impl<'a> Text<'a> {
    /// Reads a list of entities. Their links may name each other in any order, and those that have
    /// a name already. As a [`DeserializeSeed`], a `&Text` does this within a file of your own.
    ///
    /// # Errors
    /// For an unknown type or field, a repeated name, type, field or key, a link to an unknown
    /// entity, a loop that its relation does not allow, a value that does not fit, or input past a
    /// [limit](Self::with_limits).
    pub fn read_level<'de, D: Deserializer<'de>>(&self, input: D) -> Result<Level, D::Error> {
        let mut levels = self.levels();
        levels.read(input)?;
        levels.finish().map_err(Error::custom)
    }

    /// Begins to read levels that may link to each other. O(1).
    pub fn levels(&self) -> Levels<'a> {
        Levels::new(self, false)
    }

    /// Reads one entity, as a level of its own. A link may also give an eid, as `#17`.
    ///
    /// # Errors
    /// As for [`read_level`](Self::read_level).
    pub fn read_entity<'de, D: Deserializer<'de>>(&self, input: D) -> Result<Level, D::Error> {
        let mut levels = Levels::new(self, true);
        levels.add(|reader| {
            let input = reader.state.guard(input);
            Entity(reader).deserialize(input)
        })?;
        levels.finish().map_err(Error::custom)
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
        let (text_type, state) =
            (self.registry.required_text_type(of).map_err(Error::custom)?, self.state());
        let levels = Levels::new(self, true);
        let mut reader = Reader::new(&levels, &state);
        let mut parsed = ValueSeed(&mut reader, text_type).deserialize(state.guard(input))?;
        if let Some(parsed) = &mut parsed {
            let linked = levels.link(parsed, &HashMap::new());
            linked.map_err(|(path, message)| reader.fail::<D::Error>(Some(&path), message))?;
            parsed.resolve(ecs_eid::Eid::MIN).map_err(Error::custom)?;
        }
        let targets = parsed
            .iter()
            .flat_map(ParsedValue::targets)
            .filter_map(|link| link.1.outside())
            .collect();
        Ok(Edit { of: text_type.of, value: parsed.map(|parsed| parsed.value), targets })
    }

    /// Reads a value of your own under the same limits, and refuses its unknown fields. It is for
    /// what a file has beside its level.
    ///
    /// # Errors
    /// For input past a limit or an unknown field, or if the value's `Deserialize` fails.
    pub fn read<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        &self,
        input: D,
    ) -> Result<T, D::Error> {
        let (state, is_human_readable) = (self.state(), input.is_human_readable());
        state.start_tape();
        let value = T::deserialize(state.guard(input))?;
        let tape = state.finish_tape(is_human_readable);
        if let Some(tree) = state.has_buffer().then(|| tape.tree()).flatten() {
            let reread = |input: Replay<'_>| T::deserialize(input).map(|_| None);
            audit(&tree, &reread, Rounding::ToFinite).map_err(|misread| {
                match misread.path.trim_start_matches('.') {
                    "" => D::Error::custom(misread.message),
                    path => D::Error::custom(locate(None, Some(path), misread.message)),
                }
            })?;
        }
        Ok(value)
    }

    pub(super) fn state(&self) -> ReadState {
        ReadState::new(self.limits)
    }
}

/// As [`Text::read_level`].
impl<'de> DeserializeSeed<'de> for &Text<'_> {
    type Value = Level;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Level, D::Error> {
        self.read_level(input)
    }
}

/// Reads one level.
pub(super) struct Reader<'a> {
    text: &'a Text<'a>,
    earlier: &'a Levels<'a>,
    state: &'a ReadState,
    placeholders: Rc<Placeholders>,
    /// The last one is being read.
    pub(super) entities: Vec<ParsedEntity>,
    /// The position of the entity with each name or label.
    pub(super) positions: HashMap<String, usize>,
    /// The keys that have been met, so that each is looked up once. Each has its type, and whether
    /// its value is in the exact form.
    types: HashMap<String, (TextType, bool)>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(earlier: &'a Levels<'a>, state: &'a ReadState) -> Reader<'a> {
        let text = &earlier.text;
        let placeholders = Rc::new(Placeholders::expecting(text.expected.clone()));
        let (entities, positions, types) = Default::default();
        Reader { text, earlier, state, placeholders, entities, positions, types }
    }

    pub(super) fn entities<'de, D: Deserializer<'de>>(&mut self, input: D) -> Result<(), D::Error> {
        self.state.guard(input).deserialize_seq(Entities(self))
    }

    fn entity(&mut self) -> &mut ParsedEntity {
        self.entities.last_mut().expect("one is being read")
    }

    /// An error in the entity that is being read.
    fn fail<E: Error>(&self, path: Option<&str>, message: impl fmt::Display) -> E {
        let entity =
            self.entities.last().map(|entity| describe(self.entities.len() - 1, &entity.name));
        E::custom(locate(entity, path, message))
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
            _ if self.earlier.named.contains_key(name) => {
                "an entity of an earlier level".to_owned()
            }
            (_, Some(eid)) => format!("the world's entity #{eid}"),
            _ => {
                self.positions.insert(name.to_owned(), at);
                self.entity().name = name.to_owned();
                return Ok(());
            }
        };
        Err(self.fail(None, format_args!("the name {} is already that of {owner}", quoted(name))))
    }

    fn type_named<E: Error>(&mut self, name: &str) -> Result<(TextType, bool), E> {
        if let Some(&known) = self.types.get(name) {
            return Ok(known);
        }
        let registry = self.text.registry;
        let bare = name.strip_suffix(exact::SUFFIX).filter(|_| registry.find_type(name).is_none());
        let found = registry
            .type_named(bare.unwrap_or(name))
            .and_then(|of| registry.required_text_type(of));
        let found = (found.map_err(|error| self.fail(None, error))?, bare.is_some());
        self.types.insert(name.to_owned(), found);
        Ok(found)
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
        if self.0.earlier.entities.len() + self.0.entities.len() == World::MAX_ENTITIES {
            return Err(Error::custom(crate::error::Error::Full));
        }
        self.0.entities.push(ParsedEntity::default());
        input.deserialize_struct("Entity", &ENTITY, self)
    }
}

impl<'de> Visitor<'de> for Entity<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an entity, with its `name`, `groups` and `components`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let name = items.next_element_seed(CheckedName(|name: &str| self.0.give_name(name)))?;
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
                "name" => {
                    entries.next_value_seed(CheckedName(|name: &str| self.0.give_name(name)))?
                }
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

/// Reads a string and checks it at once, so that the format's error points at that string.
struct CheckedName<F>(F);

impl<'de, T, F: FnOnce(&str) -> Result<T, Reason>> DeserializeSeed<'de> for CheckedName<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<T, D::Error> {
        input.deserialize_str(self)
    }
}

impl<T, F: FnOnce(&str) -> Result<T, Reason>> Visitor<'_> for CheckedName<F> {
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
        while let Some((text_type, is_exact)) =
            entries.next_key_seed(CheckedName(|name: &str| {
                let found = reader.type_named(name)?;
                let twice = || reader.fail(None, format_args!("{} is given twice", quoted(name)));
                seen.insert(found.0.of).then_some(found).ok_or_else(twice)
            }))?
        {
            let value = ValueSeed(reader, text_type);
            let parsed = match is_exact {
                true => entries.next_value_seed(ExactValueSeed(value))?,
                false => entries.next_value_seed(value)?,
            };
            reader.entity().values.extend(parsed);
        }
        Ok(())
    }
}

struct ValueSeed<'r, 'a>(&'r mut Reader<'a>, TextType);

impl<'de> DeserializeSeed<'de> for ValueSeed<'_, '_> {
    type Value = Option<ParsedValue>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Option<ParsedValue>, D::Error> {
        let (state, ValueSeed(reader, text_type)) = (self.0.state, self);
        let (start, is_human_readable) = (state.path().len(), input.is_human_readable());
        state.start_tape();
        let outcome = with_naming(reader.placeholders.clone(), || text_type.deserialize(input));
        let (tape, names) =
            (state.finish_tape(is_human_readable), reader.placeholders.take_names());

        let name = reader.name_of(text_type.of);
        let value = outcome.map_err(|error| {
            let message = state.take_first_error().unwrap_or_else(|| error.to_string());
            let path = name.to_owned() + &state.path()[start..];
            reader.fail::<D::Error>(Some(&path), reader.placeholders.explain(message))
        })?;
        if text_type.of.kind() == TypeKind::Link
            && names.iter().any(|name| gone_eid(name).is_some())
        {
            return Err(reader.fail(Some(name), "a relation cannot lead to the dead"));
        }
        let needs_audit = state.needs_audit();
        if names.is_empty() && needs_audit {
            with_naming(Rc::new(NameTable::default()), || text_type.audit(&tape)).map_err(
                |misread| {
                    reader
                        .fail::<D::Error>(Some(&(name.to_owned() + &misread.path)), misread.message)
                },
            )?;
        }
        let links = (!names.is_empty())
            .then(|| Box::new(Links { names, targets: HashMap::new(), tape, needs_audit }));
        Ok(value.map(|value| ParsedValue { text_type, value, links }))
    }
}

struct ExactValueSeed<'r, 'a>(ValueSeed<'r, 'a>);

impl<'de> DeserializeSeed<'de> for ExactValueSeed<'_, '_> {
    type Value = Option<ParsedValue>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Option<ParsedValue>, D::Error> {
        let ValueSeed(reader, text_type) = &self.0;
        let (state, name) = (reader.state, reader.name_of(text_type.of));
        let node = exact::read(input).map_err(|why| reader.fail::<D::Error>(Some(name), why))?;
        self.0
            .deserialize(state.guard(Replay::new(&node, &ReplayLog::default())))
            .map_err(Error::custom)
    }
}
