//! Reading all values of a record, and checking that nothing was dropped.

use serde::Serialize;
use serde::de::{DeserializeOwned, Error};

use super::{Decoder, Encoder};
use crate::read_back::RecordEncoder;
use crate::{Misread, Reason, Replay, Reread, Rounding, Tree, audit};

/// The `Serialize` of a stored type, which the old type of a migration need not have.
#[derive(Debug)]
pub struct Rewrite<T>(fn(&mut Encoder, &T) -> Result<(), Reason>);

impl<T: Serialize> Rewrite<T> {
    /// Uses the `Serialize` of `T`.
    pub fn of_type() -> Rewrite<T> {
        Rewrite(Encoder::encode)
    }
}

/// Reads a record of `count` self-describing values. Merged keys and numbers that serde's buffer
/// rounds show only with `rewrite`.
///
/// # Errors
/// If the bytes are malformed or left over, or if `T` rejects a value or drops any part of one.
pub fn read_described<T: DeserializeOwned>(
    bytes: &[u8],
    count: usize,
    rewrite: Option<&Rewrite<T>>,
) -> Result<Vec<T>, Reason> {
    let (mut input, mut values) = (Decoder::new(bytes), Vec::new());
    for _ in 0..count {
        values.push(input.value().map_err(misfit)?);
    }
    if !input.is_at_end() {
        return Err(Reason::custom("bytes are left over"));
    }
    let is_whole = match rewrite {
        // A type that has not changed gives the same bytes.
        Some(Rewrite(write)) if input.may_drop || input.may_merge => {
            let mut again = Encoder::empty();
            values.iter().all(|value| write(&mut again, value).is_ok()) && again.bytes() == bytes
        }
        _ => !input.may_drop,
    };
    if !is_whole {
        let reread = |input: Replay<'_>| {
            let value = T::deserialize(input)?;
            Ok(rewrite
                .and_then(|Rewrite(write)| Encoder::tree(&|out| write(out, &value)).ok())
                .map(|(tree, _)| tree))
        };
        audit_all(bytes, &reread)?;
    }
    Ok(values)
}

fn audit_all(bytes: &[u8], reread: Reread<'_>) -> Result<(), Reason> {
    let mut input = Decoder::new(bytes);
    while !input.is_at_end() {
        audit(&input.value::<Tree>()?, reread, Rounding::Never).map_err(misread)?;
    }
    Ok(())
}

#[cold]
fn misfit(why: impl std::fmt::Display) -> Reason {
    Reason::custom(format_args!(
        "{why}. If the type has changed, give it a new version and read this one with `migrated`"
    ))
}

#[cold]
fn misread(Misread { path, message }: Misread) -> Reason {
    match path.trim_start_matches('.') {
        "" => misfit(message),
        path => misfit(format_args!("in `{path}`: {message}")),
    }
}
