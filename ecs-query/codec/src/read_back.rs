//! Reading a record as a load would, to see that it gives the originals.

use ecs_core::raw::Panics;
use serde::Serialize;
use serde::de::{DeserializeOwned, Error};

use crate::Reason;
use crate::compare::Comparer;

/// How often the thorough comparison is tried. Another thread may change a value and change it back
/// during one attempt, but rarely during three.
const ATTEMPTS: usize = 3;

/// The values of one record, in one of the encodings.
pub(crate) trait RecordEncoder {
    fn empty() -> Self;

    fn encode<T: Serialize>(&mut self, value: &T) -> Result<(), Reason>;

    fn bytes(&self) -> &[u8];

    fn take_bytes_of(&mut self, other: Self);

    /// Decodes a copy of each original, and gives `take` both and where the copy's bytes end.
    fn read_copies<'v, T: DeserializeOwned + 'v>(
        &mut self,
        originals: impl Iterator<Item = &'v T>,
        take: impl FnMut(&T, T, usize) -> Result<(), Reason>,
    ) -> Result<(), Reason>;
}

pub(crate) fn differs() -> Reason {
    Reason::custom("it would come back as another value")
}

/// Fails unless `record` gives the `originals`. It may write the record again.
pub(crate) fn read_back<T: Serialize + DeserializeOwned>(
    record: &mut impl RecordEncoder,
    originals: &[&[T]],
    panics: &mut Panics,
) -> Result<(), Reason> {
    let (comparer, mut are_equal, mut reached) = (Comparer::default(), true, 0);
    record.read_copies(originals.iter().copied().flatten(), |original, copy, end| {
        are_equal &= comparer.are_equal(original, &copy);
        panics.run(|| drop(copy));
        reached = end;
        Ok(())
    })?;
    are_equal &= reached == record.bytes().len();
    for _ in 0..ATTEMPTS {
        are_equal = are_equal || rewrite_and_compare(record, originals, &comparer, panics)?;
    }
    if are_equal { Ok(()) } else { Err(differs()) }
}

/// Writes the record again, and profiles each original before and after. That tells a part that
/// changes by itself from a part that reading changes.
fn rewrite_and_compare<T: Serialize + DeserializeOwned, R: RecordEncoder>(
    record: &mut R,
    originals: &[&[T]],
    comparer: &Comparer,
    panics: &mut Panics,
) -> Result<bool, Reason> {
    let originals = originals.iter().copied().flatten();
    let (mut anew, mut written) = (R::empty(), Vec::new());
    for original in originals.clone() {
        let before = comparer.profile(original)?;
        anew.encode(original)?;
        written.push((before, anew.bytes().len()));
    }
    let (mut written, mut are_equal) = (written.into_iter(), true);
    let outcome = anew.read_copies(originals, |original, copy, reached| {
        let (before, end) = written.next().expect("each original was written");
        let read = comparer.profile(&copy);
        panics.run(|| drop(copy));
        are_equal = reached == end && before.is_matched_by(&read?, &comparer.profile(original)?);
        if are_equal { Ok(()) } else { Err(differs()) }
    });
    if are_equal {
        outcome?;
        record.take_bytes_of(anew);
    }
    Ok(are_equal)
}
