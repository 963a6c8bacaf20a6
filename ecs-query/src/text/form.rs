//! Choosing a form in which a format gives a value back.
//!
//! No format can be asked to read what it writes. So the value is read from a tree, which is first changed
//! as the format would change it.

use ecs_codec::text::{Dialect, exact};
use ecs_codec::{Replay, ReplayLog, Tree};
use serde::{Serialize, Serializer};

use super::value::{Shown, Textual};
use crate::store::DynRef;
use crate::types::TypeKind;

pub(super) enum Form {
    /// What its `Serialize` gives.
    Own,
    /// Nearly that, but with an empty table for each unit, or without the fields that it does not read.
    Mended(Tree),
    Exact(Tree),
}

/// A value in the form that was chosen for it.
pub(super) struct Formed<'a>(pub(super) &'a Form, pub(super) Shown<'a>);

impl Serialize for Formed<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Form::Own => self.1.serialize(out),
            Form::Mended(node) => node.serialize(out),
            Form::Exact(node) => exact::write(node, out),
        }
    }
}

impl Form {
    /// Fails if the value would come back in no form.
    pub(super) fn choose(
        textual: Textual,
        value: &DynRef<'_>,
        dialect: Dialect,
    ) -> Result<Form, String> {
        let is_safe = match (textual.of.kind(), textual.codec) {
            (TypeKind::Link, _) | (TypeKind::Tag | TypeKind::Bytes, None) => true,
            (_, codec) => {
                dialect == Dialect::Positional
                    && codec.is_none_or(|own| (own.reads_back_compact)(value))
            }
        };
        if is_safe {
            return Ok(Form::Own);
        }
        let (node, ambiguous) = textual.tree(value)?;
        let is_given_back = |dialect: Dialect, node: &Tree| {
            let (passed, notes) = (dialect.pass(node)?, ReplayLog::default());
            textual.read_back(value, Replay::new(&passed, &notes)).ok()?;
            // Within serde's buffer, a format is not told the type that would explain these.
            let is_misread = match dialect {
                Dialect::Ron => ambiguous > notes.newtypes(),
                Dialect::Json5 => node.has(&mut |own| matches!(own, Tree::Bytes(_))),
                _ => false,
            };
            (!(is_misread && notes.was_untyped()) && !notes.has_unread()).then_some(passed)
        };
        let has_unit = || node.has(&mut |own| *own == Tree::Unit);
        let own = match dialect {
            Dialect::Positional | Dialect::Unnamed => None,
            Dialect::Hidden => is_given_back(Dialect::Json, &node)
                .and_then(|_| is_given_back(Dialect::Toml, &node)),
            _ => is_given_back(dialect, &node),
        };
        match own {
            Some(passed) if dialect == Dialect::Toml && has_unit() => {
                return Ok(Form::Mended(passed));
            }
            Some(_) => return Ok(Form::Own),
            None => {}
        }

        let notes = ReplayLog::default();
        textual.read_back(value, Replay::new(&node, &notes))?;
        let node = notes.without_unread(&node);
        let takes_trees = matches!(dialect, Dialect::Json | Dialect::Json5 | Dialect::Toml);
        let mended =
            (takes_trees && notes.has_unread()).then(|| is_given_back(dialect, &node)).flatten();
        Ok(mended.map_or(Form::Exact(node), Form::Mended))
    }
}
