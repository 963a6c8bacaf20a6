//! Patterns as text, in the language of luaecs.

use ecs_core::raw::{nearest, quoted, suggestion};

use super::Registry;
use crate::error::DynError;
use crate::query::{Access, MOST_TERMS, Pattern, PatternBuilder};
use crate::types::{Despawning, DynType};

const ACTIONS: [&str; 5] = ["in", "out", "update", "exist", "absent"];

/// How many characters of a term an error keeps.
const LONGEST_KEPT: usize = 1024;

impl Registry {
    /// Reads a pattern: terms between spaces, each the [name](Self::named) of a type and perhaps an
    /// action. O(text + terms²).
    ///
    /// | Term | A match | It is |
    /// |---|---|---|
    /// | `name`, `name:exist` | has it | only tested |
    /// | `name:absent` | lacks it | only tested |
    /// | `name:in` | has it | read |
    /// | `name:update`, `name:out` | has it | read and written |
    /// | `name?in` | may have it | read |
    /// | `name?update`, `name?out` | may have it | read and written. A tag can be set. |
    ///
    /// A name with spaces stands in double quotes. Unless a type has that name, `Added<name>` and
    /// `Changed<name>` are the change tags of a tracked type, `REMOVED` is [`Despawning`], and
    /// `eid` matches every entity. The action `new` of luaecs is refused, since a query cannot add
    /// a component.
    ///
    /// ```
    /// use ecs_query::{Definition, Registry};
    ///
    /// let mut registry = Registry::new();
    /// registry.named::<f32>("speed").define("frozen", Definition::tag())?;
    /// registry.pattern("speed:update frozen:absent")?;
    ///
    /// let error = registry.pattern("speed:in frozne:absent").unwrap_err();
    /// assert_eq!(
    ///     error.to_string(),
    ///     "term 2, `frozne:absent`, at column 10: there is no type `frozne` (did you mean `frozen`?)"
    /// );
    /// # Ok::<(), ecs_query::DynError>(())
    /// ```
    ///
    /// # Errors
    /// [`DynError::Term`] for an unknown name or action, for text without terms, and as for
    /// [`Pattern::new`].
    pub fn pattern(&self, text: &str) -> Result<Pattern, DynError> {
        let (mut draft, mut rest) = (PatternBuilder::default(), text.trim_start());
        for number in 1.. {
            let quote =
                rest.strip_prefix('"').and_then(|inside| inside.find('"')).map_or(0, |at| at + 1);
            let len = rest[quote..].find(char::is_whitespace).map_or(rest.len(), |at| quote + at);
            let outcome = match number > MOST_TERMS {
                true => Err(format!("a pattern has at most {MOST_TERMS} terms")),
                false => self.add_term(&mut draft, &rest[..len]),
            };
            outcome.map_err(|reason| DynError::Term {
                number,
                column: Some(text[..text.len() - rest.len()].chars().count() + 1),
                term: rest[..len].chars().take(LONGEST_KEPT).collect(),
                reason,
            })?;
            rest = rest[len..].trim_start();
            if rest.is_empty() {
                break;
            }
        }
        Ok(draft.finish())
    }

    fn add_term(&self, draft: &mut PatternBuilder, term: &str) -> Result<(), String> {
        let (name, action) = match term.strip_prefix('"') {
            Some(inside) => inside.split_once('"').ok_or("its quotes are not closed")?,
            None => self.split_action(term),
        };
        if name.is_empty() {
            return Err("the name of a type is missing".to_owned());
        } else if name == "eid" && self.find_type(name).is_none() {
            let is_read =
                matches!(access_of(action)?, Access::With | Access::Read | Access::MaybeRead);
            return is_read
                .then_some(())
                .ok_or("every entity has an `eid`, which never changes".into());
        }
        draft.add(self.type_in_pattern(name)?, access_of(action)?, name)
    }

    /// The name and the action of a term without quotes. A name may have a colon in it, as
    /// `mod:mana`.
    fn split_action<'t>(&self, term: &'t str) -> (&'t str, &'t str) {
        let (name, action) = term.split_at(term.rfind([':', '?']).unwrap_or(term.len()));
        let is_name = self.find_type(term).is_some() || term.ends_with('>');
        let is_action = || {
            action.len() < 2 || nearest(&action[1..], ACTIONS.into_iter().chain(["new"])).is_some()
        };
        if !is_name && (is_action() || self.find_type(name).is_some()) {
            (name, action)
        } else {
            (term, "")
        }
    }

    fn type_in_pattern(&self, name: &str) -> Result<DynType, String> {
        let inside = |prefix| name.strip_prefix(prefix)?.strip_suffix('>');
        let change_tag = |name, tag_of: fn(DynType) -> Option<DynType>| {
            let of = self.type_named(name).map_err(|error| error.to_string())?;
            tag_of(of).ok_or_else(|| format!("the tag {} has no value to track", quoted(name)))
        };
        match (self.find_type(name), inside("Added<"), inside("Changed<")) {
            (Some(of), ..) => Ok(of),
            (_, Some(name), _) => change_tag(name, DynType::added),
            (.., Some(name)) => change_tag(name, DynType::changed),
            _ if name == "REMOVED" => Ok(DynType::of_tag::<Despawning>()),
            _ => self.type_named(name).map_err(|error| error.to_string()),
        }
    }
}

/// `action` has its `:` or `?`, unless it is empty.
fn access_of(action: &str) -> Result<Access, String> {
    Ok(match action {
        "" | ":exist" => Access::With,
        ":absent" => Access::Without,
        ":in" => Access::Read,
        ":out" | ":update" => Access::Write,
        "?in" => Access::MaybeRead,
        "?out" | "?update" => Access::MaybeWrite,
        "?exist" | "?absent" => return Err("a filter cannot be optional: write `:` for `?`".into()),
        ":new" | "?new" => {
            return Err(
                "a query cannot add a component: record an insert in `Commands`, or set a \
                        tag through `?out`"
                    .into(),
            );
        }
        _ => {
            let word = action.trim_start_matches([':', '?']);
            let (near, all) = (suggestion(&nearest(word, ACTIONS)), ACTIONS.join("`, `"));
            return Err(format!(
                "{} is no action{near}: after `:` comes one of `{all}`",
                quoted(action)
            ));
        }
    })
}
