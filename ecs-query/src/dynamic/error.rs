//! Mistakes in what people type, and what they may have meant.

use crate::Error;

/// A longer text is cut short in a message, and is near no name.
const LONGEST_SHOWN: usize = 80;

/// Why a name, a definition, a pattern or a level was refused. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DynError {
    /// The registry or the pattern has no type of this name.
    #[error("there is no type {}{}", quoted(name), suggestion(near))]
    UnknownType {
        /// The name that was given.
        name: String,
        /// One that is like it.
        near: Option<String>,
    },
    /// A type has no field of this name.
    #[error("`{of}` has no field {}{}", quoted(name), suggestion(near))]
    UnknownField {
        /// The name of the type.
        of: &'static str,
        /// The name that was given.
        name: String,
        /// One that is like it.
        near: Option<String>,
    },
    /// No entity has this name.
    #[error("no entity is named {}{}", quoted(name), suggestion(near))]
    UnknownEntity {
        /// The name that was given.
        name: String,
        /// One that is like it.
        near: Option<String>,
    },
    /// A type or a field is not what it was to be read or written as.
    #[error("{0}")]
    WrongType(String),
    /// A type cannot be defined, or an entity named, in this way.
    #[error("the name {} cannot be given: {reason}", quoted(name))]
    Refused {
        /// The name that it was to have.
        name: String,
        /// What is wrong.
        reason: String,
    },
    /// A term of a pattern is wrong.
    #[error("term {number}, {}{}: {reason}", quoted(term), at_column(*column))]
    Term {
        /// Its place among the terms, from 1.
        number: usize,
        /// That of its first character, from 1, if the pattern was text.
        column: Option<usize>,
        /// The term.
        term: String,
        /// What is wrong, and what may have been meant.
        reason: String,
    },
    /// A value cannot be written as text, or given its links.
    #[error("{0}")]
    Text(String),
    /// The world refused.
    #[error(transparent)]
    World(#[from] Error),
}

fn at_column(column: Option<usize>) -> String {
    column.map(|column| format!(", at column {column}")).unwrap_or_default()
}

/// What a user typed, as part of a message: short, and with what cannot be seen spelt out.
pub(crate) fn quoted(text: &str) -> String {
    let mut shown = String::from('`');
    for next in text.chars().take(LONGEST_SHOWN) {
        let is_hidden = next.is_control()
            || next.is_whitespace() && next != ' '
            || matches!(next, '\u{300}'..='\u{36f}' | '\u{200b}' | '\u{feff}');
        if is_hidden { shown.extend(next.escape_default()) } else { shown.push(next) }
    }
    shown + if text.chars().nth(LONGEST_SHOWN).is_some() { "`…" } else { "`" }
}

pub(crate) fn suggestion(near: &Option<String>) -> String {
    near.as_ref().map(|near| format!(" (did you mean {}?)", quoted(near))).unwrap_or_default()
}

/// The first of the names that take the fewest slips to type as `typed`, unless that is over about a third
/// of its letters. Case does not count.
pub(crate) fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let letters = |text: &str| -> Vec<char> {
        text.chars().flat_map(char::to_lowercase).take(LONGEST_SHOWN + 1).collect()
    };
    let typed = Some(letters(typed)).filter(|typed| typed.len() <= LONGEST_SHOWN)?;
    let most = ((typed.len() + 1) / 3).max(1);
    let alike = names.into_iter().filter_map(|name| {
        let own = Some(letters(name)).filter(|own| own.len().abs_diff(typed.len()) <= most)?;
        let has_something_of_it = |slips| slips < own.len().max(typed.len());
        Some((slips(&typed, &own), name))
            .filter(|found| found.0 <= most && has_something_of_it(found.0))
    });
    alike.min_by_key(|found| found.0).map(|found| found.1.to_owned())
}

/// How many letters must be added, dropped, changed or swapped with their neighbour.
fn slips(a: &[char], b: &[char]) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    let (mut above, mut two_above) = (row.clone(), row.clone());
    for i in 0..a.len() {
        (two_above, above, row) = (above, row, two_above);
        row[0] = i + 1;
        for j in 0..b.len() {
            let changed = above[j] + usize::from(a[i] != b[j]);
            row[j + 1] = changed.min(above[j + 1] + 1).min(row[j] + 1);
            if i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j] {
                row[j + 1] = row[j + 1].min(two_above[j - 1] + 1);
            }
        }
    }
    row[b.len()]
}
