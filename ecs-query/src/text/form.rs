//! Choosing a form in which a value reads back from a format.
//!
//! No format can be asked to read what it writes. So the value is read from a tree, which is first
//! changed as the format would change it.

use ecs_codec::text::{Dialect, exact};
use ecs_codec::{Replay, ReplayLog, Tree};
use serde::{Serialize, Serializer};

use super::value::{TextType, TypedValue};
use crate::store::DynRef;
use crate::types::TypeKind;

pub(super) enum ValueForm {
    /// What the value's `Serialize` gives.
    Own,
    /// The same, but with an empty table for each unit, or without the fields that the type does
    /// not read.
    Mended(Tree),
    Exact(Tree),
}

/// A value in the form that was chosen for it.
pub(super) struct InForm<'a>(pub(super) &'a ValueForm, pub(super) TypedValue<'a>);

impl Serialize for InForm<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            ValueForm::Own => self.1.serialize(out),
            ValueForm::Mended(node) => node.serialize(out),
            ValueForm::Exact(node) => exact::write(node, out),
        }
    }
}

impl ValueForm {
    /// Fails if the value reads back in no form.
    pub(super) fn choose(
        text_type: TextType,
        value: &DynRef<'_>,
        dialect: Dialect,
    ) -> Result<ValueForm, String> {
        let reads_back_compact = || text_type.fns.is_none_or(|fns| (fns.reads_back_compact)(value));
        let is_safe = match (text_type.of.kind(), text_type.fns) {
            (TypeKind::Link, _) | (TypeKind::Tag | TypeKind::Bytes, None) => true,
            _ => dialect == Dialect::Positional && reads_back_compact(),
        };
        if is_safe {
            return Ok(ValueForm::Own);
        }
        let (node, ambiguous) = text_type.tree(value)?;
        let reads_back_from = |dialect: Dialect, node: &Tree| {
            let (passed, notes) = (dialect.pass(node)?, ReplayLog::default());
            text_type.read_back(value, Replay::new(&passed, &notes)).ok()?;
            // Within serde's buffer, a format is not told the type that would explain newtypes,
            // empty structs or bytes.
            let is_misread = match dialect {
                Dialect::Ron => ambiguous > notes.newtypes(),
                Dialect::Json5 => node.has(&mut |part| matches!(part, Tree::Bytes(_))),
                _ => false,
            };
            let is_spoilt = notes.has_unread() || is_misread && notes.was_untyped();
            (!is_spoilt).then_some(passed)
        };
        let has_unit = || node.has(&mut |part| *part == Tree::Unit);
        let passed = match dialect {
            Dialect::Positional | Dialect::Unnamed => None,
            Dialect::UnknownBinary if !reads_back_compact() => None,
            Dialect::Unknown | Dialect::UnknownBinary => Dialect::TEXT
                .into_iter()
                .try_fold(Tree::Unit, |_, known| reads_back_from(known, &node)),
            _ => reads_back_from(dialect, &node),
        };
        match passed {
            Some(passed) if dialect == Dialect::Toml && has_unit() => {
                return Ok(ValueForm::Mended(passed));
            }
            Some(_) => return Ok(ValueForm::Own),
            None => {}
        }

        let notes = ReplayLog::default();
        text_type.read_back(value, Replay::new(&node, &notes))?;
        let node = notes.without_unread(&node);
        let takes_trees = matches!(dialect, Dialect::Json | Dialect::Json5 | Dialect::Toml);
        let mended =
            (takes_trees && notes.has_unread()).then(|| reads_back_from(dialect, &node)).flatten();
        Ok(mended.map_or(ValueForm::Exact(node), ValueForm::Mended))
    }
}
