//! Reading one or more levels, and resolving their links.

use std::fmt;
use std::ops::Range;
use std::rc::Rc;

use ecs_eid::Eid;
use ecs_eid::raw::with_naming;
use hashbrown::HashMap;
use serde::de::{DeserializeSeed, Deserializer};

use super::level::{LinkTarget, ParsedEntity, ParsedValue, locate};
use super::links::{NameTable, gone_eid, missing};
use super::names::{is_world_name, numbered};
use super::read::Reader;
use super::{Level, Text};
use crate::entities::DatedEid;
use crate::error::DynError;

/// Reads several levels as one, so that they can link to each other. [`Text::levels`] makes it.
///
/// Names are shared, and each level has its own labels. Within a file of your own, a `&mut Levels`
/// is the [`DeserializeSeed`] of one more level.
///
/// ```
/// use ecs_query::{Eid, EntityNames, Registry, World};
/// use serde_json::json;
///
/// let (mut world, mut registry, mut names) = (World::new(), Registry::new(), EntityNames::new());
/// registry.saved::<Eid>("leads_to", 1);
/// let mut levels = registry.text(&names).levels();
/// levels.read(json!([{"name": "gate", "components": {"leads_to": "stairs"}}]))?;
/// let cellar = levels.read(json!([{"name": "stairs", "components": {"leads_to": "gate"}}]))?;
///
/// let eids = world.spawn_level(levels.finish()?, &mut names)?;
/// assert_eq!(eids.get(cellar.start), names.get("stairs"));
/// assert_eq!(*world.get::<Eid>(names.try_get("gate")?).unwrap(), names.try_get("stairs")?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "it gives its entities to `finish`"]
pub struct Levels<'a> {
    pub(super) text: Text<'a>,
    pub(super) entities: Vec<ParsedEntity>,
    /// The position of each entity that has a name.
    pub(super) named: HashMap<String, usize>,
    /// For each level, the position of its first entity, and that of each label.
    starts: Vec<usize>,
    labels: Vec<HashMap<String, usize>>,
    /// Whether a link may give an eid, as `#17`.
    takes_eids: bool,
}

impl<'a> Levels<'a> {
    pub(super) fn new(text: &Text<'a>, takes_eids: bool) -> Levels<'a> {
        let (entities, named, starts, labels) = Default::default();
        Levels { text: text.clone(), entities, named, starts, labels, takes_eids }
    }

    /// Reads one more list of entities, and returns their positions among all. Costs in proportion
    /// to the input, to which the [limits](Text::with_limits) apply.
    ///
    /// # Errors
    /// As for [`Text::read_level`], except that links and loops are checked by
    /// [`finish`](Self::finish). The levels that were read before stay.
    pub fn read<'de, D: Deserializer<'de>>(&mut self, input: D) -> Result<Range<usize>, D::Error> {
        self.add(|reader| reader.entities(input))
    }

    pub(super) fn add<E>(
        &mut self,
        read: impl FnOnce(&mut Reader<'_>) -> Result<(), E>,
    ) -> Result<Range<usize>, E> {
        let (state, start) = (self.text.state(), self.entities.len());
        let mut reader = Reader::new(self, &state);
        read(&mut reader)?;
        let Reader { entities, positions, .. } = reader;
        let positions = positions.into_iter().map(|(name, at)| (name, start + at));
        let (named, labels): (HashMap<_, _>, _) =
            positions.partition(|entry| is_world_name(&entry.0));
        self.entities.extend(entities);
        self.named.extend(named);
        self.starts.push(start);
        self.labels.push(labels);
        Ok(start..self.entities.len())
    }

    /// All that was read as one level, in that order. Costs in proportion to the values that have
    /// links.
    ///
    /// # Errors
    /// [`DynError::Text`] for a link to an unknown entity, a loop that its relation does not allow,
    /// or a value with links that would lose a field or a key.
    pub fn finish(mut self) -> Result<Level, DynError> {
        let mut level =
            Level { entities: std::mem::take(&mut self.entities), starts: self.starts.clone() };
        for at in 0..level.len() {
            let labels = &self.labels[level.number_of(at)];
            let mut values = level.entities[at].values.iter_mut();
            if let Err((path, message)) = values.try_for_each(|parsed| self.link(parsed, labels)) {
                return Err(DynError::Text(locate(Some(level.describe(at)), Some(&path), message)));
            }
        }
        let Some((at, of)) = level.find_loop() else { return Ok(level) };
        let message = "it would be its own ancestor, and the relation does not allow loops";
        let name = self.text.registry.shown_name(of);
        Err(DynError::Text(locate(Some(level.describe(at)), Some(name), message)))
    }

    /// The entity that a name means.
    fn target(&self, name: &str, labels: &HashMap<String, usize>) -> Option<LinkTarget> {
        let typed =
            || numbered(name).filter(|_| self.takes_eids).map(|eid| DatedEid::now(eid, None));
        let inside =
            labels.get(name).or_else(|| self.named.get(name)).copied().map(LinkTarget::Inside);
        let outside =
            || self.text.names.dated_eid(name, None).or_else(typed).map(LinkTarget::Outside);
        inside.or_else(|| gone_eid(name).map(LinkTarget::Dead)).or_else(outside)
    }

    /// Finds the targets of a value's links, and checks that the value reads correctly with them.
    /// An error has the path and the message.
    pub(super) fn link(
        &self,
        parsed: &mut ParsedValue,
        labels: &HashMap<String, usize>,
    ) -> Result<(), (String, String)> {
        let name = self.text.registry.shown_name(parsed.text_type.of);
        let Some(links) = &mut parsed.links else { return Ok(()) };
        let found =
            links.names.iter().filter_map(|name| Some((name.clone(), self.target(name, labels)?)));
        links.targets = found.collect();
        let unknown = links.names.iter().find(|name| !links.targets.contains_key(*name));
        if unknown.is_none() && !links.needs_audit {
            return Ok(());
        }

        // Any placeholder eids will do, as long as two names of one entity get the same.
        let mut placeholder_eids = HashMap::new();
        let known = links.targets.iter().map(|(name, target)| {
            let next = Eid::new(placeholder_eids.len() as u64 + 1).unwrap_or(Eid::MAX);
            (*placeholder_eids.entry(target.identity()).or_insert(next), name.clone())
        });
        with_naming(Rc::new(known.collect::<NameTable>()), || {
            // An unknown name is no error if an untagged enum only tried it as a link.
            if let Some(unknown) = unknown
                && links.tape.replay(parsed.text_type).is_err()
            {
                let in_level = labels.keys().chain(self.named.keys()).map(String::as_str);
                let known = in_level.chain(self.text.names.iter().map(|entry| entry.0));
                return Err((name.to_owned(), missing(unknown, known).to_string()));
            }
            let audited =
                if links.needs_audit { parsed.text_type.audit(&links.tape) } else { Ok(()) };
            audited.map_err(|misread| (name.to_owned() + &misread.path, misread.message))
        })
    }
}

/// As [`Levels::read`].
impl<'de> DeserializeSeed<'de> for &mut Levels<'_> {
    type Value = Range<usize>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Range<usize>, D::Error> {
        self.read(input)
    }
}

impl fmt::Debug for Levels<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Levels")
            .field("levels", &self.starts.len())
            .field("len", &self.entities.len())
            .finish()
    }
}
