//! The terms of a query that is built at run time.

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ecs_core::raw::quoted;

use crate::error::{DynError, Error};
use crate::types::{DynType, TypeKind};

/// `Rows` keeps a bit for each term in a `u64`.
pub(crate) const MOST_TERMS: usize = 64;

/// What a term of a [`Pattern`] does with its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Access {
    /// `name` or `name:exist`: a match must have the type. It borrows nothing.
    With,
    /// `name:absent`: a match must lack the type. It borrows nothing.
    Without,
    /// `name:in`: a match must have the type, which is read.
    Read,
    /// `name:update` or `name:out`: a match must have the type, which is read and written.
    Write,
    /// `name?in`: the type is optional, and is read where a match has it.
    MaybeRead,
    /// `name?update` or `name?out`: the type is optional, and is read and written where a match has
    /// it. A tag can be set on any match.
    MaybeWrite,
}

impl Access {
    pub(crate) fn borrows(self) -> bool {
        !matches!(self, Access::With | Access::Without)
    }

    pub(crate) fn writes(self) -> bool {
        matches!(self, Access::Write | Access::MaybeWrite)
    }

    pub(crate) fn is_required(self) -> bool {
        matches!(self, Access::With | Access::Read | Access::Write)
    }

    pub(super) fn suffix(self) -> &'static str {
        match self {
            Access::With => "",
            Access::Without => ":absent",
            Access::Read => ":in",
            Access::Write => ":update",
            Access::MaybeRead => "?in",
            Access::MaybeWrite => "?update",
        }
    }
}

#[derive(Clone)]
pub(super) struct PatternTerm {
    pub(super) of: DynType,
    pub(super) access: Access,
    /// What the pattern calls the type.
    pub(super) name: Box<str>,
    /// The position of the term's batch column, if it reads or writes values in a pool.
    pub(super) column: Option<usize>,
}

/// The terms of a query that is built at run time: up to 64 types, each with an [`Access`]. It is
/// valid in every world, and a clone is O(1).
///
/// [`Registry::pattern`](crate::Registry::pattern) makes one from text, and
/// [`World::query_dyn`](crate::World::query_dyn) runs it.
#[derive(Clone)]
pub struct Pattern {
    /// Unique to this pattern and its clones. The low two bits are zero, to leave room for an
    /// accessor's flags.
    pub(super) id: u64,
    pub(super) terms: Arc<[PatternTerm]>,
}

/// A pattern under construction. Its terms have been checked against each other.
#[derive(Default)]
pub(crate) struct PatternBuilder(Vec<PatternTerm>);

impl PatternBuilder {
    /// Adds a term, or says what is wrong with it.
    pub(crate) fn add(&mut self, of: DynType, access: Access, name: &str) -> Result<(), String> {
        let borrowed = self.0.iter().filter(|term| term.access.borrows() && access.borrows());
        let mut earlier = borrowed.filter(|term| term.of == of);
        if self.0.len() == MOST_TERMS {
            return Err(format!("a pattern has at most {MOST_TERMS} terms"));
        } else if earlier.any(|term| term.access.writes() || access.writes()) {
            let name = quoted(name);
            return Err(format!("{name} is named twice, and written: name it once, with `update`"));
        } else if access.writes() && of.kind() == TypeKind::Link {
            return Err(format!("{} is a relation, which only `relate` can change", quoted(name)));
        } else if access.writes() && of.kind() == TypeKind::Tag && of.make_tags().is_none() {
            return Err(Error::NotATag(of.name()).to_string());
        }
        let columns = self.0.iter().filter(|term| term.column.is_some()).count();
        let column = (access.borrows() && of.kind() != TypeKind::Tag).then_some(columns);
        self.0.push(PatternTerm { of, access, name: name.into(), column });
        Ok(())
    }

    pub(crate) fn finish(self) -> Pattern {
        static NEXT: AtomicU64 = AtomicU64::new(4);
        Pattern { id: NEXT.fetch_add(4, Relaxed), terms: self.0.into() }
    }
}

impl Pattern {
    /// A pattern of these terms, in which each type goes by its own [name](DynType::name). A
    /// pattern without terms matches every entity. O(terms²).
    ///
    /// # Errors
    /// [`DynError::Term`] for a type that is borrowed twice and written, for a link that is
    /// written, for a Rust tag that is written and whose `Default` is not known, or for a 65th
    /// term.
    pub fn new(terms: impl IntoIterator<Item = (DynType, Access)>) -> Result<Pattern, DynError> {
        let mut draft = PatternBuilder::default();
        for ((of, access), number) in terms.into_iter().zip(1..) {
            draft.add(of, access, of.name()).map_err(|reason| {
                let term = format!("{}{}", of.name(), access.suffix());
                DynError::Term { number, column: None, term, reason }
            })?;
        }
        Ok(draft.finish())
    }

    /// The name, type and access of each term, in order. O(terms).
    pub fn terms(&self) -> impl ExactSizeIterator<Item = (&str, DynType, Access)> {
        self.terms.iter().map(|term| (&*term.name, term.of, term.access))
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |term: &PatternTerm| format!("{}{}", term.name, term.access.suffix());
        write!(f, "Pattern({})", self.terms.iter().map(show).collect::<Vec<_>>().join(" "))
    }
}
