//! The *exact form* of a value, which every format gives back as it was. `docs/formats.md` specifies it.

use ecs_core::raw::quoted;
use serde::de::{Deserializer, Error};
use serde::{Deserialize, Serialize, Serializer, ser};

use super::dialect::{Dialect, decimal};
use crate::save::value::described;
use crate::save::{AnyNode, Bytes, Node};

/// What follows the name of a type whose value has this form.
pub(super) const SUFFIX: &str = "#exact";

const NONE: &str = "#none";
const UNIT: &str = "#unit";
/// The keys of maps of one entry that stand for something else.
const WRAPPERS: [&str; 6] = ["#some", "#text", "#integer", "#float", "#bytes", "#map"];

pub(super) fn write<S: Serializer>(node: &Node, out: S) -> Result<S::Ok, S::Error> {
    match out.is_human_readable() {
        true => spell(node, Dialect::of::<S::Error>(true)).serialize(out),
        false => Bytes(&described::to_bytes(node).map_err(ser::Error::custom)?).serialize(out),
    }
}

pub(super) fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Node, D::Error> {
    if input.is_human_readable() {
        return unspell(Node::deserialize(input)?).map_err(Error::custom);
    }
    let Node::Bytes(bytes) = input.deserialize_byte_buf(AnyNode)? else {
        return Err(Error::custom("an exact form must be bytes"));
    };
    let mut input = described::Decoder::new(&bytes);
    let node = input.value().map_err(Error::custom)?;
    input.is_at_end().then_some(node).ok_or_else(|| Error::custom("bytes are left over"))
}

fn wrap(key: &str, contents: Node) -> Node {
    Node::Map(vec![(Node::Text(key.to_owned()), contents)])
}

fn is_wrapper(entries: &[(Node, Node)]) -> bool {
    matches!(entries, [(Node::Text(key), _)] if WRAPPERS.contains(&key.as_str()))
}

fn spell(node: &Node, dialect: Dialect) -> Node {
    let spell = |node| spell(node, dialect);
    match node {
        Node::None => Node::Text(NONE.to_owned()),
        Node::Unit => Node::Text(UNIT.to_owned()),
        Node::Some(inner) => wrap("#some", spell(inner)),
        Node::Text(text) if text == NONE || text == UNIT => wrap("#text", node.clone()),
        Node::Integer(number) if i64::try_from(*number).is_err() => {
            wrap("#integer", Node::Text(number.to_string()))
        }
        Node::Huge(number) => wrap("#integer", Node::Text(number.to_string())),
        Node::Single(_) | Node::Double(_) => {
            let (wide, short) =
                (node.float().unwrap_or_default(), decimal(node).unwrap_or_default());
            // The shortest digits of one `f32` give its neighbour by way of an `f64`.
            let number = if short as f32 == wide as f32 { short } else { wide };
            match dialect.pass(&Node::double(number)) {
                Some(plain) if plain == Node::double(number) && number.is_finite() => plain,
                _ => wrap("#float", Node::Text(format!("{number:?}"))),
            }
        }
        Node::Bytes(bytes) => wrap(
            "#bytes",
            Node::List(bytes.iter().map(|&byte| Node::Integer(byte.into())).collect()),
        ),
        Node::List(items) => Node::List(items.iter().map(spell).collect()),
        Node::Map(all)
            if is_wrapper(all) || all.iter().any(|own| !matches!(own.0, Node::Text(_))) =>
        {
            let pairs = all.iter().map(|(key, value)| Node::List(vec![spell(key), spell(value)]));
            wrap("#map", Node::List(pairs.collect()))
        }
        Node::Map(all) => {
            Node::Map(all.iter().map(|(key, value)| (key.clone(), spell(value))).collect())
        }
        _ => node.clone(),
    }
}

fn unspell(node: Node) -> Result<Node, String> {
    Ok(match node {
        Node::Text(text) if text == NONE => Node::None,
        Node::Text(text) if text == UNIT => Node::Unit,
        Node::List(items) => Node::List(items.into_iter().map(unspell).collect::<Result<_, _>>()?),
        Node::Map(mut entries) if is_wrapper(&entries) => {
            let (key, contents) = entries.remove(0);
            let key = key.key_text().unwrap_or_default();
            unwrap(&key, contents)?
                .ok_or_else(|| format!("{} holds the wrong kind of value", quoted(&key)))?
        }
        Node::Map(entries) => {
            let entries = entries.into_iter().map(|(key, value)| Ok((key, unspell(value)?)));
            Node::Map(entries.collect::<Result<_, String>>()?)
        }
        plain => plain,
    })
}

/// What a wrapper stands for, or `None` if its contents do not fit it.
fn unwrap(key: &str, contents: Node) -> Result<Option<Node>, String> {
    let byte =
        |item| if let Node::Integer(number) = item { u8::try_from(number).ok() } else { None };
    let pair =
        |item| if let Node::List(both) = item { <[Node; 2]>::try_from(both).ok() } else { None };
    Ok(match (key, contents) {
        ("#some", inner) => Some(Node::Some(Box::new(unspell(inner)?))),
        ("#text", text @ Node::Text(_)) => Some(text),
        ("#integer", Node::Text(digits)) => {
            digits.parse().map(Node::Integer).or_else(|_| digits.parse().map(Node::Huge)).ok()
        }
        // Digits that are too large would parse as infinity.
        ("#float", Node::Text(text)) => {
            let is_word = !text.contains(|next: char| next.is_ascii_digit());
            text.parse().ok().filter(|number: &f64| number.is_finite() || is_word).map(Node::double)
        }
        ("#bytes", Node::List(items)) => {
            items.into_iter().map(byte).collect::<Option<_>>().map(Node::Bytes)
        }
        ("#map", pairs) => match unspell(pairs)? {
            Node::List(items) => items
                .into_iter()
                .map(|item| pair(item).map(Into::into))
                .collect::<Option<_>>()
                .map(Node::Map),
            _ => None,
        },
        _ => None,
    })
}
