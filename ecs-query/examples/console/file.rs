//! Level files: JSON5, with a mod's `types` and the `entities` in either order.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use ecs_query::{Eid, EntityNames, Registry, Text, World};
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::mods::{DefineAll, Form};
use crate::{Outcome, game};

/// A larger file is refused unread.
const MOST_BYTES: u64 = 64 << 20;

/// All that a level file holds.
pub(crate) struct Scene {
    pub(crate) registry: Registry,
    pub(crate) world: World,
    pub(crate) names: EntityNames,
}

/// A value that is read under the library's limits of size and depth, since json5 has none.
pub(crate) struct Limited<T>(pub(crate) T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Limited<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Registry::new().text(&EntityNames::new()).read(input).map(Limited)
    }
}

/// What a first look finds: that the file is whole, and which entities it names.
#[derive(Deserialize)]
struct Outline {
    #[serde(default, rename = "types")]
    _types: IgnoredAny,
    entities: Vec<Heading>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Heading {
    name: String,
    groups: IgnoredAny,
    components: IgnoredAny,
}

/// Reads the value under one key of the file, if it has that.
struct Section<S>(&'static str, S);

impl<'de, S: DeserializeSeed<'de>> Visitor<'de> for Section<S> {
    type Value = Option<S::Value>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a level")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let (mut seed, mut found) = (Some(self.1), None);
        while let Some(key) = entries.next_key::<String>()? {
            match seed.take_if(|_| key == self.0) {
                Some(seed) => found = Some(entries.next_value_seed(seed)?),
                None => _ = entries.next_value::<IgnoredAny>()?,
            }
        }
        Ok(found)
    }
}

/// The message of an error. Where the library has wrapped one that had a place already, or has found a
/// loop at the end, json5 adds the place of the map around it, which this drops.
fn exact(error: json5::Error) -> String {
    let message = error.to_string();
    let inner = error.position().and_then(|place| message.strip_suffix(&format!(" at {place}")));
    inner
        .filter(|inner| inner.contains(" at line ") || inner.contains("its own ancestor"))
        .unwrap_or(&message)
        .to_owned()
}

impl Scene {
    pub(crate) fn open(path: &Path) -> Outcome<Scene> {
        let mut bytes = Vec::new();
        File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MOST_BYTES {
            return Err(format!("it is larger than {} MB", MOST_BYTES >> 20).into());
        }
        Scene::decode(&bytes)
    }

    /// It takes UTF-8, and UTF-16 with a byte-order mark.
    pub(crate) fn decode(bytes: &[u8]) -> Outcome<Scene> {
        let (text, encoding, has_errors) = encoding_rs::UTF_8.decode(bytes);
        let is_bad = |next| next == '\0' || has_errors && next == char::REPLACEMENT_CHARACTER;
        if let Some(at) = text.find(is_bad) {
            let (line, name) = (json5::Position::from_offset(at, &text).line + 1, encoding.name());
            return Err(
                format!("line {line} is not valid {name} text: save the file as UTF-8").into()
            );
        }
        Scene::parse(&text)
    }

    fn parse(file: &str) -> Outcome<Scene> {
        let Limited::<Outline>(outline) =
            json5::from_str(file).map_err(|error| match error.position() {
                Some(_) => error.to_string(),
                None => format!(
                    "the file ends too soon, at line {}: {error}",
                    file.lines().count().max(1)
                ),
            })?;
        let input = || json5::Deserializer::from_str(file);
        let (mut registry, mut world, mut names) =
            (game::registry(), World::new(), EntityNames::new());
        input().deserialize_map(Section("types", DefineAll(&mut registry)))?;
        let text = registry
            .text(&names)
            .finite()
            .expecting(outline.entities.into_iter().map(|own| own.name));
        if let Some(level) = input().deserialize_map(Section("entities", &text)).map_err(exact)? {
            world.spawn_level(level, &mut names)?;
        }
        Ok(Scene { registry, world, names })
    }

    pub(crate) fn text(&self) -> Text<'_> {
        self.registry.text(&self.names).finite()
    }

    pub(crate) fn eids(&self) -> Vec<Eid> {
        self.world.query::<Eid>().iter().collect()
    }

    pub(crate) fn to_json(&self) -> Outcome<String> {
        #[derive(Serialize)]
        struct Whole<'a, E> {
            types: BTreeMap<&'a str, Form>,
            entities: E,
        }
        let game = game::registry();
        let modded = self.registry.types().filter(|&(_, of)| game.name_of(of).is_none());
        let types = modded.map(|(name, of)| (name, Form(of))).collect();
        let entities = self.text().level(&self.world, self.eids())?;
        Ok(serde_json::to_string_pretty(&Whole { types, entities })? + "\n")
    }

    /// Writes the file whole or not at all, and only if it would open again.
    pub(crate) fn save(&self, path: &Path) -> Outcome {
        Ok(self.write(path).map_err(|error| format!("{}: {error}", path.display()))?)
    }

    fn write(&self, path: &Path) -> Outcome {
        let json = self.to_json()?;
        if json.len() as u64 > MOST_BYTES {
            return Err(format!("the file would be larger than {} MB", MOST_BYTES >> 20).into());
        } else if let Err(error) = Scene::parse(&json) {
            return Err(format!("the file would not open again: {error}").into());
        }
        // A symlink stays, and its target is replaced.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        let mut new = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
        if let Ok(old) = fs::metadata(&path) {
            new.as_file().set_permissions(old.permissions())?;
        }
        new.write_all(json.as_bytes())?;
        new.as_file().sync_all()?;
        new.persist(&path).map_err(|failure| failure.error)?;
        Ok(())
    }
}
