//! Choosing a form in which a format gives a value back.
//!
//! No format can be asked to read what it writes. So the value is read from a tree, which is first changed
//! as the format would change it.

use std::ptr;

use serde::{Serialize, Serializer};

use super::codec::{Shown, Textual};
use super::dialect::Dialect;
use super::exact;
use crate::save::{Node, Notes, Replay};
use crate::store::DynRef;
use crate::types::TypeKind;

pub(super) enum Form {
    /// What its `Serialize` gives.
    Own,
    /// Nearly that, but with an empty table for each unit, or without the fields that it does not read.
    Mended(Node),
    Exact(Node),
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
                dialect == Dialect::Positional && codec.is_none_or(|own| (own.is_compact)(value))
            }
        };
        if is_safe {
            return Ok(Form::Own);
        }
        let (node, ambiguous) = textual.tree(value)?;
        let is_given_back = |dialect: Dialect, node: &Node| {
            let (passed, notes) = (dialect.pass(node)?, Notes::default());
            textual.read_back(value, Replay::new(&passed, &notes)).ok()?;
            // Within serde's buffer, a format is not told the type that would explain these.
            let is_misread = match dialect {
                Dialect::Ron => ambiguous > notes.newtypes.get(),
                Dialect::Json5 => node.has(&mut |own| matches!(own, Node::Bytes(_))),
                _ => false,
            };
            (!(is_misread && notes.was_untyped.get()) && notes.unread.take().is_empty())
                .then_some(passed)
        };
        let has_unit = || node.has(&mut |own| *own == Node::Unit);
        let own = match dialect {
            Dialect::Positional => None,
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

        let notes = Notes::default();
        textual.read_back(value, Replay::new(&node, &notes))?;
        let mut unread = notes.unread.take();
        unread.sort_unstable();
        let node = without(&node, &unread);
        let takes_trees = matches!(dialect, Dialect::Json | Dialect::Json5 | Dialect::Toml);
        let mended =
            (takes_trees && !unread.is_empty()).then(|| is_given_back(dialect, &node)).flatten();
        Ok(mended.map_or(Form::Exact(node), Form::Mended))
    }
}

/// A copy that lacks the entries whose values are at these addresses, which ascend.
fn without(node: &Node, unread: &[*const Node]) -> Node {
    match node {
        Node::Some(inner) => Node::Some(Box::new(without(inner, unread))),
        Node::List(items) => Node::List(items.iter().map(|item| without(item, unread)).collect()),
        Node::Map(entries) => {
            let kept =
                entries.iter().filter(|own| unread.binary_search(&ptr::from_ref(&own.1)).is_err());
            Node::Map(
                kept.map(|(key, value)| (without(key, unread), without(value, unread))).collect(),
            )
        }
        leaf => leaf.clone(),
    }
}
