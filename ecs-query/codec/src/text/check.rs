//! Checking that one value reads back, before it is written as text.

use std::cell::RefCell;
use std::mem::discriminant;
use std::rc::Rc;

use ecs_eid::Eid;
use ecs_eid::raw::{Naming, with_naming};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::compact::{Decoder, Encoder};
use crate::compare::Comparer;
use crate::read_back::RecordEncoder;
use crate::{Replay, ReplayError, Tree};

/// Whether reading `input` gives a value that equals `original`.
///
/// # Errors
/// If `T` rejects the input.
pub fn reads_back<T: Serialize + DeserializeOwned>(
    original: &T,
    input: Replay<'_>,
) -> Result<bool, ReplayError> {
    let copy = T::deserialize(input)?;
    // `Serialize` does not show which variant of an untagged enum it is, nor which strings are
    // links.
    let links = |value: &T| with_written_eids(|| Tree::of(value)).1.len();
    let is_other_variant = input.log.was_untyped()
        && (discriminant(original) != discriminant(&copy) || links(original) != links(&copy));
    Ok(!is_other_variant && is_copy(original, &copy))
}

/// Whether a value reads back equal from the compact encoding.
pub fn reads_back_compact<T: Serialize + DeserializeOwned>(value: &T) -> bool {
    let mut record = Encoder::empty();
    record.encode(value).is_ok() && {
        let mut input = Decoder::new(record.bytes());
        T::deserialize(&mut input).is_ok_and(|copy| input.is_at_end() && is_copy(value, &copy))
    }
}

/// The [`Reread`](crate::Reread) of `T`.
///
/// # Errors
/// If `T` rejects the input.
pub fn reread<T: Serialize + DeserializeOwned>(
    input: Replay<'_>,
) -> Result<Option<Tree>, ReplayError> {
    Ok(Tree::of(&T::deserialize(input)?).ok().map(|(tree, _)| tree))
}

/// Whether `copy` equals `original` in all that does not change by itself.
fn is_copy<T: Serialize>(original: &T, copy: &T) -> bool {
    let comparer = Comparer::default();
    comparer.are_equal(original, copy)
        || matches!(
            [original, copy, original].map(|value| comparer.profile(value)),
            [Ok(before), Ok(copy), Ok(after)] if before.is_matched_by(&copy, &after)
        )
}

/// Runs `write`, and returns its result with the eids that it serialized.
pub fn with_written_eids<R>(write: impl FnOnce() -> R) -> (R, Vec<Eid>) {
    let written = Rc::new(WrittenEids::default());
    (with_naming(written.clone(), write), written.0.take())
}

#[derive(Default)]
struct WrittenEids(RefCell<Vec<Eid>>);

impl Naming for WrittenEids {
    fn name(&self, eid: Eid) -> Result<String, String> {
        self.0.borrow_mut().push(eid);
        Ok(eid.to_string())
    }

    fn eid(&self, name: &str) -> Result<Eid, String> {
        Err(format!("{name:?} is read while a value is written"))
    }
}
