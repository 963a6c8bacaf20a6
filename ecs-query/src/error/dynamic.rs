//! Errors in names, definitions, patterns and levels, which people type.

use ecs_core::raw::{quoted, suggestion};

use super::Error;

/// Why a name, a definition, a pattern or a level was refused. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DynError {
    /// The registry or the pattern has no type of this name.
    #[error("there is no type {}{}", quoted(name), suggestion(near))]
    UnknownType {
        /// The name that was given.
        name: String,
        /// A known name that is similar.
        near: Option<String>,
    },
    /// A type has no field of this name.
    #[error("`{of}` has no field {}{}", quoted(name), suggestion(near))]
    UnknownField {
        /// The name of the type.
        of: &'static str,
        /// The name that was given.
        name: String,
        /// A known name that is similar.
        near: Option<String>,
    },
    /// No entity has this name.
    #[error("no entity is named {}{}", quoted(name), suggestion(near))]
    UnknownEntity {
        /// The name that was given.
        name: String,
        /// A known name that is similar.
        near: Option<String>,
    },
    /// A type or a field is not what it was to be read or written as.
    #[error("{0}")]
    WrongType(String),
    /// A type cannot be defined, or an entity named, in this way.
    #[error("the name {} cannot be given: {reason}", quoted(name))]
    Refused {
        /// The name that was to be given.
        name: String,
        /// What is wrong.
        reason: String,
    },
    /// A term of a pattern is wrong.
    #[error("term {number}, {}{}: {reason}", quoted(term), at_column(*column))]
    Term {
        /// Its position among the terms, from 1.
        number: usize,
        /// The column of its first character, from 1, if the pattern was text.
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
