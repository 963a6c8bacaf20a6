//! Measurements that each have their own world and their own rows.

use crate::runner::Expected;
use crate::trial::Trial;

/// Builds a world of the given size, and returns what measures it.
type Start = fn(usize) -> Trial<'static>;

pub(crate) struct Study {
    pub(crate) name: &'static str,
    pub(crate) sizes: &'static [usize],
    pub(crate) rows: &'static [(&'static str, Start)],
    /// Works the checksums out without any library.
    pub(crate) expected: fn(usize) -> Expected<'static>,
    pub(crate) most_repeats: usize,
    pub(crate) is_on_request: bool,
}

pub(crate) static ALL: &[Study] = &[];
