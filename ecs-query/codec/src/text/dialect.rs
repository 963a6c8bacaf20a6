//! What each format makes of the values that it cannot tell apart.
//!
//! Serde does not say which format it has, so this guesses from the name of the format's error
//! type, which wrappers around a format keep. Every value is read back, whatever the guess, but
//! from a model of the format.
//!
//! A format that is missed must pass the models of all known formats. If the compiler spells names
//! in an unknown way, no model is trusted. A false match needs a crate with a known format's name
//! that also agrees on `is_human_readable`.

use std::any::type_name;

use crate::Tree;
use crate::guess::names_are_paths;

/// A format, as far as its treatment of values is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// `serde_json`.
    Json,
    /// `json5`.
    Json5,
    /// `toml`, `toml_edit` or `basic-toml`.
    Toml,
    /// `ron`.
    Ron,
    /// A format that names no fields and no kinds of value, such as postcard or bincode.
    Positional,
    /// Any other text format, or one behind `erased_serde`. It may be any of [`TEXT`](Self::TEXT).
    Unknown,
    /// Any other binary format. It may also be [positional](Self::Positional).
    UnknownBinary,
    /// The names of types tell nothing in this build, so only the exact form is safe.
    Unnamed,
}

impl Dialect {
    /// The text formats that have a model.
    pub const TEXT: [Dialect; 4] = [Dialect::Json, Dialect::Json5, Dialect::Toml, Dialect::Ron];

    /// The dialect of the format whose error type is `E`.
    #[inline]
    pub fn of<E>(is_human_readable: bool) -> Dialect {
        let is_from = |prefix| type_name::<E>().starts_with(prefix);
        match is_human_readable {
            _ if !names_are_paths() => Dialect::Unnamed,
            true if is_from("serde_json::") => Dialect::Json,
            true if is_from("json5::") => Dialect::Json5,
            true if is_from("toml::") || is_from("toml_") || is_from("basic_toml::") => {
                Dialect::Toml
            }
            true if is_from("ron::") => Dialect::Ron,
            true => Dialect::Unknown,
            false if is_from("postcard") || is_from("bincode") => Dialect::Positional,
            false if is_from("alloc::boxed::Box<bincode") => Dialect::Positional,
            false => Dialect::UnknownBinary,
        }
    }

    /// What a reader gets once `node` has been written, or `None` if it cannot be written.
    pub fn pass(self, node: &Tree) -> Option<Tree> {
        Some(match (node, self) {
            (Tree::Unit, Dialect::Toml) => Tree::Map(Vec::new()),
            (Tree::None, Dialect::Toml) => return None,
            (Tree::Some(inner), Dialect::Ron) => Tree::Some(Box::new(self.pass(inner)?)),
            (Tree::None, Dialect::Ron) => Tree::None,
            (Tree::Some(inner), _) => self.pass(inner)?,
            (Tree::None, _) => Tree::Unit,
            (Tree::Single(_) | Tree::Double(_), _) => self.pass_float(node)?,
            // RON has these only with a feature.
            (Tree::Huge(_), Dialect::Ron) => return None,
            (&Tree::Integer(number), Dialect::Ron) if !(-1 << 63..1 << 64).contains(&number) => {
                return None;
            }
            (Tree::Bytes(bytes), Dialect::Json | Dialect::Toml) => {
                Tree::List(bytes.iter().map(|&byte| Tree::Integer(byte.into())).collect())
            }
            (Tree::List(items), _) => {
                Tree::List(items.iter().map(|item| self.pass(item)).collect::<Option<_>>()?)
            }
            (Tree::Map(entries), _) => {
                let kept =
                    entries.iter().filter(|entry| self != Dialect::Toml || entry.1 != Tree::None);
                let passed =
                    kept.map(|(key, value)| Some((self.pass_key(key)?, self.pass(value)?)));
                Tree::Map(passed.collect::<Option<_>>()?)
            }
            _ => node.clone(),
        })
    }

    fn pass_key(self, key: &Tree) -> Option<Tree> {
        match self {
            Dialect::Json | Dialect::Json5 | Dialect::Toml => key.key_text().map(Tree::Text),
            _ => self.pass(key),
        }
    }

    fn pass_float(self, node: &Tree) -> Option<Tree> {
        let number = decimal(node)?;
        match self {
            _ if !number.is_finite() => {
                matches!(self, Dialect::Json5 | Dialect::Toml | Dialect::Ron).then(|| node.clone())
            }
            // JSON5 writes a whole number as an integer, and reads no integer of over 128 bits.
            Dialect::Json5 if number.abs() >= u128::MAX as f64 => None,
            Dialect::Json5 if number.fract() == 0.0 && number.abs() < i64::MAX as f64 => {
                Some(Tree::Integer(number as i128))
            }
            _ => Some(Tree::double(number)),
        }
    }
}

/// A float as it is read from its shortest digits.
pub(super) fn decimal(node: &Tree) -> Option<f64> {
    match *node {
        Tree::Single(bits) => format!("{:e}", f32::from_bits(bits)).parse().ok(),
        _ => node.float(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_format_is_not_taken_for_postcard_by_its_error_alone() {
        assert_eq!(Dialect::of::<postcard::Error>(false), Dialect::Positional);
        assert_eq!(Dialect::of::<postcard::Error>(true), Dialect::Unknown);
    }
}
