//! What can be typed, and what it does.

use std::collections::BTreeMap;
use std::io::Write;

use ecs_query::{Access, DynType, Eid};
use serde::Serialize;
use serde::de::{DeserializeSeed, IgnoredAny};
use serde_json::Value;

use crate::Outcome;
use crate::file::{Limited, Scene};
use crate::mods::{Define, Form};

const HELP: &str = r#"list                          each entity, with its types and groups
show [ENTITY]                 all that one has, or that each has
query PATTERN [@ GROUP...]    the matches of `position:in visible frozen:absent`
types                         each type
define TYPE FORM              "tag", "text", "4 bytes" or ["x:f32", "to:eid"]
spawn {name: "elf", groups: [1], components: {health: 5}}
set ENTITY TYPE[.FIELD] VALUE as in `set elf mana.now 3` or `set elf child_of "witch"`
unset ENTITY TYPE
name ENTITY NAME
join ENTITY GROUP
leave ENTITY GROUP
clone ENTITY
despawn ENTITY
save FILE                     as plain JSON, without any comments that the level had
quit
An entity is its name, or `#` and its eid. A name with spaces goes in double quotes.
A value or a form is JSON5, in which all text is in quotes."#;

/// What is left of a command.
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    fn word(&mut self, what: &str) -> Outcome<String> {
        let rest = self.0.trim_start();
        if rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            let word = strings.next().unwrap_or(Ok(String::new()));
            self.0 = &rest[strings.byte_offset()..];
            return Ok(word.map_err(|error| format!("{what} is not quoted right: {error}"))?);
        }
        let word;
        (word, self.0) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        if word.is_empty() { Err(format!("{what} is missing").into()) } else { Ok(word.to_owned()) }
    }

    fn last(mut self, what: &str) -> Outcome<String> {
        let word = self.word(what)?;
        self.end().map(|()| word)
    }

    fn end(self) -> Outcome {
        if self.is_empty() {
            Ok(())
        } else {
            Err(format!("{:?} is too much", self.0.trim()).into())
        }
    }

    fn is_empty(&self) -> bool {
        self.0.trim().is_empty()
    }

    /// The rest, which is one JSON5 value.
    fn value(self) -> Outcome<json5::Deserializer<'a>> {
        json5::from_str::<Limited<IgnoredAny>>(self.0.trim())
            .map_err(|error| format!("the value is not JSON5, which quotes its text: {error}"))?;
        Ok(json5::Deserializer::from_str(self.0.trim()))
    }
}

fn group(word: &str) -> Outcome<u32> {
    Ok(word.parse().map_err(|_| format!("{word:?} is not a group, from 0 to {}", u32::MAX))?)
}

fn json(value: impl Serialize) -> Outcome<String> {
    Ok(serde_json::to_string(&value)?)
}

impl Scene {
    /// Runs one command. If it fails, nothing has changed.
    pub(crate) fn run(&mut self, line: &str, out: &mut dyn Write) -> Outcome {
        let mut words = Words(line);
        match &*words.word("a command")? {
            "help" => writeln!(out, "{HELP}")?,
            "list" => words.end().and_then(|()| self.list(out))?,
            "show" if words.is_empty() => self.show(self.eids(), out)?,
            "show" => self.show(vec![self.entity(&words.last("the entity")?)?], out)?,
            "query" => self.query(words.0, out)?,
            "types" => {
                let mut types = self.registry.types();
                types.try_for_each(|(name, of)| -> Outcome {
                    Ok(writeln!(out, "{name}: {}", json(Form(of))?)?)
                })?;
            }
            "define" => {
                let name = words.word("the type")?;
                Define(&mut self.registry, &name).deserialize(&mut words.value()?)?;
            }
            "spawn" => {
                let level = self.text().read_entity(&mut words.value()?)?;
                let eids = self.world.spawn_level(level, &mut self.names)?;
                self.show(eids.collect(), out)?;
            }
            "save" if words.0.trim_start().starts_with('"') => {
                self.save(words.last("the file")?.as_ref())?
            }
            "save" if words.is_empty() => return Err("the file is missing".into()),
            "save" => self.save(words.0.trim().as_ref())?,
            verb @ ("set" | "unset" | "name" | "join" | "leave" | "clone" | "despawn") => {
                let eid = self.entity(&words.word("the entity")?)?;
                self.change(verb, eid, words, out)?;
            }
            other => return Err(format!("{other:?} is no command: try `help`").into()),
        }
        self.world.update();
        Ok(())
    }

    fn change(
        &mut self,
        verb: &str,
        mut eid: Eid,
        mut words: Words<'_>,
        out: &mut dyn Write,
    ) -> Outcome {
        match verb {
            "set" => self.set(eid, &words.word("the type")?, words)?,
            "unset" => {
                let name = words.last("the type")?;
                if !self.world.remove_dyn(eid, self.registry.type_named(&name)?) {
                    return Err(format!("{} has no `{name}`", self.label(eid)?).into());
                }
            }
            "name" => self.names.insert(&words.last("the name")?, eid)?,
            "join" => _ = self.world.add_to_group(eid, group(&words.last("the group")?)?)?,
            "leave" => _ = self.world.remove_from_group(eid, group(&words.last("the group")?)?)?,
            "clone" => {
                eid = words
                    .end()
                    .and_then(|()| Ok(self.world.clone_entity(eid, &self.registry)?))?
            }
            _ => {
                let before = words.end().map(|()| self.world.len())?;
                self.world.despawn(eid)?;
                self.names.retain(|eid| self.world.contains(eid));
                return Ok(writeln!(
                    out,
                    "despawned {}, with its children",
                    before - self.world.len()
                )?);
            }
        }
        self.show(vec![eid], out)
    }

    fn set(&mut self, eid: Eid, path: &str, value: Words<'_>) -> Outcome {
        let text = self.text();
        let edit = match (self.registry.type_named(path), path.rsplit_once('.')) {
            (Ok(of), _) => text.read_component(of, &mut value.value()?)?,
            (Err(error), None) => return Err(error.into()),
            (_, Some((name, field))) => {
                let of = self.registry.type_named(name)?;
                let mut whole = serde_json::to_value(text.component(&self.world, eid, of)?)?;
                let fields =
                    whole.as_object_mut().ok_or_else(|| format!("`{name}` has no fields"))?;
                fields.insert(field.to_owned(), text.read::<Value, _>(&mut value.value()?)?);
                text.read_component(of, whole)?
            }
        };
        self.world.apply_edit(eid, edit).map_err(|error| match error {
            ecs_query::Error::Loop { .. } => {
                format!("it would be its own ancestor by `{path}`").into()
            }
            other => other.into(),
        })
    }

    fn entity(&self, name: &str) -> Outcome<Eid> {
        let eid = self.names.try_get(name)?;
        Ok(self.world.contains(eid).then_some(eid).ok_or(ecs_query::Error::NoEntity(eid))?)
    }

    /// An entity as it can be typed.
    fn label(&self, eid: Eid) -> Outcome<String> {
        match self.names.name_of(eid) {
            Some(name)
                if name.contains(|c: char| c.is_whitespace() || c.is_control() || c == '"') =>
            {
                json(name)
            }
            Some(name) => Ok(name.to_owned()),
            None => Ok(format!("#{eid}")),
        }
    }

    fn list(&self, out: &mut dyn Write) -> Outcome {
        // `groups_of` would search every group, or build an index.
        let mut groups = BTreeMap::<Eid, Vec<u32>>::new();
        for group in self.world.groups() {
            self.world.members(group).for_each(|eid| groups.entry(eid).or_default().push(group));
        }
        for eid in self.eids() {
            let types = self.world.names_of(eid, &self.registry)?.join(" ");
            writeln!(
                out,
                "{}: {types} @ {:?}",
                self.label(eid)?,
                groups.remove(&eid).unwrap_or_default()
            )?;
        }
        Ok(())
    }

    /// The eids ascend.
    pub(crate) fn show(&self, eids: Vec<Eid>, out: &mut dyn Write) -> Outcome {
        for (eid, entity) in eids.iter().zip(self.text().entities(&self.world, eids.clone())?) {
            writeln!(out, "#{eid} {}", json(entity)?)?;
        }
        Ok(())
    }

    fn query(&self, line: &str, out: &mut dyn Write) -> Outcome {
        let (pattern, groups) =
            line.rsplit_once(" @ ").map_or((line, None), |(terms, at)| (terms, Some(at)));
        let pattern = self.registry.pattern(pattern.trim())?;
        let mut query = self.world.query_dyn(&pattern);
        if let Some(groups) = groups {
            query =
                query.in_groups(groups.split_whitespace().map(group).collect::<Outcome<Vec<_>>>()?);
        }
        let matches = query.eids();
        drop(query);

        let is_shown =
            |term: &(&str, DynType, Access)| !matches!(term.2, Access::With | Access::Without);
        let text = self.text();
        for &eid in &matches {
            write!(out, "{}", self.label(eid)?)?;
            for (name, of, _) in
                pattern.terms().filter(is_shown).filter(|term| self.world.has_dyn(eid, term.1))
            {
                write!(out, " {name}={}", json(text.component(&self.world, eid, of)?)?)?;
            }
            writeln!(out)?;
        }
        Ok(writeln!(out, "{} matching", matches.len())?)
    }
}
