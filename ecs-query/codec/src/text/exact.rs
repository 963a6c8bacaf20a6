//! The *exact form* of a value, which reads back unchanged from every format. `docs/formats.md`
//! specifies it.

use ecs_core::raw::quoted;
use serde::de::{Deserializer, Error};
use serde::{Deserialize, Serialize, Serializer, ser};

use super::dialect::{Dialect, decimal};
use crate::tree::TreeVisitor;
use crate::{Bytes, Tree, described};

/// What follows the name of a type whose value is in the exact form.
pub const SUFFIX: &str = "#exact";

const NONE: &str = "#none";
const UNIT: &str = "#unit";
/// The keys of maps of one entry that stand for something else.
const WRAPPERS: [&str; 6] = ["#some", "#text", "#integer", "#float", "#bytes", "#map"];

/// Writes `node` in the exact form.
///
/// # Errors
/// The format's.
pub fn write<S: Serializer>(node: &Tree, out: S) -> Result<S::Ok, S::Error> {
    match out.is_human_readable() {
        true => spell(node, Dialect::of::<S::Error>(true)).serialize(out),
        false => Bytes(&described::to_bytes(node).map_err(ser::Error::custom)?).serialize(out),
    }
}

/// Reads a value in the exact form.
///
/// # Errors
/// The format's, or if the input is no exact form.
pub fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Tree, D::Error> {
    if input.is_human_readable() {
        return unspell(Tree::deserialize(input)?).map_err(Error::custom);
    }
    let Tree::Bytes(bytes) = input.deserialize_byte_buf(TreeVisitor)? else {
        return Err(Error::custom("an exact form must be bytes"));
    };
    let mut input = described::Decoder::new(&bytes);
    let node = input.value().map_err(Error::custom)?;
    input.is_at_end().then_some(node).ok_or_else(|| Error::custom("bytes are left over"))
}

fn wrap(key: &str, contents: Tree) -> Tree {
    Tree::Map(vec![(Tree::Text(key.to_owned()), contents)])
}

fn is_wrapper(entries: &[(Tree, Tree)]) -> bool {
    matches!(entries, [(Tree::Text(key), _)] if WRAPPERS.contains(&key.as_str()))
}

fn spell(node: &Tree, dialect: Dialect) -> Tree {
    let spell = |node| spell(node, dialect);
    match node {
        Tree::None => Tree::Text(NONE.to_owned()),
        Tree::Unit => Tree::Text(UNIT.to_owned()),
        Tree::Some(inner) => wrap("#some", spell(inner)),
        Tree::Text(text) if text == NONE || text == UNIT => wrap("#text", node.clone()),
        Tree::Integer(number) if i64::try_from(*number).is_err() => {
            wrap("#integer", Tree::Text(number.to_string()))
        }
        Tree::Huge(number) => wrap("#integer", Tree::Text(number.to_string())),
        Tree::Single(_) | Tree::Double(_) => {
            let (wide, short) =
                (node.float().unwrap_or_default(), decimal(node).unwrap_or_default());
            // The shortest digits of one `f32` give its neighbour by way of an `f64`.
            let number = if short as f32 == wide as f32 { short } else { wide };
            match dialect.pass(&Tree::double(number)) {
                Some(plain) if plain == Tree::double(number) && number.is_finite() => plain,
                _ => wrap("#float", Tree::Text(format!("{number:?}"))),
            }
        }
        Tree::Bytes(bytes) => wrap(
            "#bytes",
            Tree::List(bytes.iter().map(|&byte| Tree::Integer(byte.into())).collect()),
        ),
        Tree::List(items) => Tree::List(items.iter().map(spell).collect()),
        Tree::Map(all)
            if is_wrapper(all) || all.iter().any(|entry| !matches!(entry.0, Tree::Text(_))) =>
        {
            let pairs = all.iter().map(|(key, value)| Tree::List(vec![spell(key), spell(value)]));
            wrap("#map", Tree::List(pairs.collect()))
        }
        Tree::Map(all) => {
            Tree::Map(all.iter().map(|(key, value)| (key.clone(), spell(value))).collect())
        }
        _ => node.clone(),
    }
}

fn unspell(node: Tree) -> Result<Tree, String> {
    Ok(match node {
        Tree::Text(text) if text == NONE => Tree::None,
        Tree::Text(text) if text == UNIT => Tree::Unit,
        Tree::List(items) => Tree::List(items.into_iter().map(unspell).collect::<Result<_, _>>()?),
        Tree::Map(mut entries) if is_wrapper(&entries) => {
            let (key, contents) = entries.remove(0);
            let key = key.key_text().unwrap_or_default();
            unwrap(&key, contents)?
                .ok_or_else(|| format!("{} holds the wrong kind of value", quoted(&key)))?
        }
        Tree::Map(entries) => {
            let entries = entries.into_iter().map(|(key, value)| Ok((key, unspell(value)?)));
            Tree::Map(entries.collect::<Result<_, String>>()?)
        }
        plain => plain,
    })
}

/// What a wrapper stands for, or `None` if its contents do not fit it.
fn unwrap(key: &str, contents: Tree) -> Result<Option<Tree>, String> {
    let byte =
        |item| if let Tree::Integer(number) = item { u8::try_from(number).ok() } else { None };
    let pair =
        |item| if let Tree::List(both) = item { <[Tree; 2]>::try_from(both).ok() } else { None };
    Ok(match (key, contents) {
        ("#some", inner) => Some(Tree::Some(Box::new(unspell(inner)?))),
        ("#text", text @ Tree::Text(_)) => Some(text),
        ("#integer", Tree::Text(digits)) => {
            digits.parse().map(Tree::Integer).or_else(|_| digits.parse().map(Tree::Huge)).ok()
        }
        // Digits that are too large would parse as infinity.
        ("#float", Tree::Text(text)) => {
            let is_word = !text.contains(|next: char| next.is_ascii_digit());
            text.parse().ok().filter(|number: &f64| number.is_finite() || is_word).map(Tree::double)
        }
        ("#bytes", Tree::List(items)) => {
            items.into_iter().map(byte).collect::<Option<_>>().map(Tree::Bytes)
        }
        ("#map", pairs) => match unspell(pairs)? {
            Tree::List(items) => items
                .into_iter()
                .map(|item| pair(item).map(Into::into))
                .collect::<Option<_>>()
                .map(Tree::Map),
            _ => None,
        },
        _ => None,
    })
}
