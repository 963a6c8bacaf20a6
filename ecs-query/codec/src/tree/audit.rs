//! Finding what a type's `Deserialize` has silently dropped from its input.
//!
//! Serde reads `tag`, `untagged` and `flatten` from its own buffer, where no wrapper can see it
//! ignore a field or round a number. A wrapper cannot see a map merge two keys either. So the audit
//! writes the value again and compares the result with the input. A difference proves nothing,
//! since an alias makes one too. A *trial* settles each difference: it reads the input again with
//! that one part changed.

use std::collections::BTreeSet;
use std::fmt::Write;

use ecs_core::raw::{nearest, quoted, suggestion};

use super::{Replay, ReplayError, ReplayLog, Tree};

/// A trial keeps only one element of a list or map that is longer than this, so that its cost does
/// not grow with the whole value. Serde has no longer tuple or array.
const LONG: usize = 32;
/// Trials may copy this many nodes for each node of the input, plus `FREE_WORK`. After that, a key
/// that has passed one trial is trusted elsewhere in the value, which keeps the cost linear.
const WORK_PER_NODE: usize = 64;
const FREE_WORK: usize = 1 << 20;

/// Reads a value of some type, and returns the tree that the value writes, if it can be written.
pub type Reread<'a> = &'a dyn Fn(Replay<'_>) -> Result<Option<Tree>, ReplayError>;

/// Which numbers a float may round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// None.
    Never,
    /// Any number, but not to infinity.
    ToFinite,
}

/// What was dropped.
#[derive(Debug)]
pub struct Misread {
    /// Where, such as `.items[2]`. It is empty for the value itself.
    pub path: String,
    /// What the `Deserialize` did there.
    pub message: String,
}

/// Checks that the `Deserialize` behind `reread` takes in all of `input`.
///
/// # Errors
/// If it ignores a field, merges two keys or rounds a number. The last two show only in a type that
/// can be written.
pub fn audit(input: &Tree, reread: Reread<'_>, rounding: Rounding) -> Result<(), Misread> {
    let Some(Outcome { output, .. }) = read(input, reread) else { return Ok(()) };
    let (path, passed, work_left) =
        (Vec::new(), BTreeSet::new(), FREE_WORK + WORK_PER_NODE * size(input));
    let mut audit =
        Audit { input, reread, rounding, has_output: output.is_some(), path, passed, work_left };
    audit
        .walk(input, &Tree::Unit, output.as_ref())
        .map_err(|message| Misread { path: audit.path_text(), message })
}

/// What a successful read has shown.
#[derive(PartialEq)]
struct Outcome {
    /// How many errors the reader recovered from, as an untagged enum does for each variant that
    /// does not fit.
    errors: u64,
    /// The tree that the value writes, with its maps sorted.
    output: Option<Tree>,
}

fn read(input: &Tree, reread: Reread<'_>) -> Option<Outcome> {
    let before = ReplayError::count();
    let mut output = reread(Replay::new(input, &ReplayLog::default())).ok()?;
    output.iter_mut().for_each(Tree::sort);
    Some(Outcome { errors: ReplayError::count() - before, output })
}

fn size(node: &Tree) -> usize {
    let mut count = 0;
    node.has(&mut |_| {
        count += 1;
        false
    });
    count
}

/// A copy of `node`, with the node at the end of a path of positions replaced if there is an
/// `edit`.
fn copy(node: &Tree, edit: Option<(&[usize], &Tree)>, is_short: bool) -> Tree {
    let (step, rest) = match edit {
        Some(([], new)) => return new.clone(),
        Some(([step, rest @ ..], new)) => (*step, Some((rest, new))),
        None => (0, None),
    };
    let kept = |len| if is_short && len > LONG { step..step + 1 } else { 0..len };
    let child = |at, child| copy(child, rest.filter(|_| at == step), is_short);
    match node {
        Tree::Some(inner) => Tree::Some(Box::new(child(0, inner))),
        Tree::List(items) => {
            Tree::List(kept(items.len()).map(|at| child(at, &items[at])).collect())
        }
        Tree::Map(all) => Tree::Map(
            kept(all.len()).map(|at| (all[at].0.clone(), child(at, &all[at].1))).collect(),
        ),
        leaf => leaf.clone(),
    }
}

struct Audit<'a> {
    input: &'a Tree,
    reread: Reread<'a>,
    rounding: Rounding,
    has_output: bool,
    /// The positions that lead to the current node, or to the one that failed.
    path: Vec<usize>,
    /// The keys at or under which a trial has been made.
    passed: BTreeSet<&'a Tree>,
    work_left: usize,
}

impl<'a> Audit<'a> {
    fn path_text(&self) -> String {
        let (mut node, mut path_text) = (self.input, String::new());
        for &at in &self.path {
            node = match node {
                Tree::Some(inner) => inner,
                Tree::List(items) => {
                    _ = write!(path_text, "[{at}]");
                    &items[at]
                }
                Tree::Map(entries) => {
                    _ = write!(path_text, ".{}", name(&entries[at].0));
                    &entries[at].1
                }
                leaf => leaf,
            };
        }
        path_text
    }

    /// Checks a node that is under `key`. `output` is what the value writes in its place, if that
    /// is known.
    fn walk(&mut self, node: &'a Tree, key: &'a Tree, output: Option<&Tree>) -> Result<(), String> {
        let output = output.map(Tree::bare);
        match node {
            Tree::Some(inner) => self.within(0, |audit| audit.walk(inner, key, output)),
            Tree::List(items) => items.iter().enumerate().try_for_each(|(at, item)| {
                let written = if let Some(Tree::List(all)) = output { all.get(at) } else { None };
                self.within(at, |audit| audit.walk(item, key, written))
            }),
            Tree::Map(entries) => {
                let written = if let Some(Tree::Map(all)) = output { &all[..] } else { &[] };
                (0..entries.len()).try_for_each(|at| self.check_entry(entries, at, written))
            }
            _ if output.is_some_and(|written| self.is_alike(node, written)) => Ok(()),
            _ => self.check_number(node, key),
        }
    }

    fn within<T>(
        &mut self,
        at: usize,
        check: impl FnOnce(&mut Self) -> Result<T, String>,
    ) -> Result<T, String> {
        self.path.push(at);
        check(self).inspect(|_| _ = self.path.pop())
    }

    /// Whether two nodes agree, apart from what they hold.
    fn is_alike(&self, read: &Tree, written: &Tree) -> bool {
        match (read.bare(), written.bare()) {
            (Tree::Map(_), Tree::Map(_)) | (Tree::Unit, Tree::None) => true,
            (Tree::List(read), Tree::List(written)) => read.len() == written.len(),
            (Tree::Integer(_), Tree::Single(_) | Tree::Double(_)) => {
                self.rounding == Rounding::ToFinite
            }
            (&Tree::Double(bits), &Tree::Single(single)) if self.rounding == Rounding::ToFinite => {
                let rounded = f64::from_bits(bits) as f32;
                rounded.is_finite() && rounded.to_bits() == single
            }
            (read, written) => read == written,
        }
    }

    fn is_worth_a_trial(&mut self, key: &'a Tree) -> bool {
        self.passed.insert(key) || self.work_left > 0
    }

    /// Reads the input with `new` in place of the current node.
    fn trial(&mut self, new: &Tree, is_short: bool) -> Option<Outcome> {
        let input = copy(self.input, Some((&self.path, new)), is_short);
        self.work_left = self.work_left.saturating_sub(size(&input));
        read(&input, self.reread)
    }

    /// The baseline for a trial: the outcome with the result of `make` in place of the current
    /// node. Also returns whether long lists and maps could be shortened.
    fn control(&mut self, make: impl Fn(bool) -> Tree) -> Option<(Outcome, bool)> {
        [true, false]
            .into_iter()
            .find_map(|is_short| Some((self.trial(&make(is_short), is_short)?, is_short)))
    }

    fn check_entry(
        &mut self,
        entries: &'a [(Tree, Tree)],
        at: usize,
        output: &[(Tree, Tree)],
    ) -> Result<(), String> {
        let (key, value) = &entries[at];
        let written =
            output.binary_search_by(|entry| entry.0.cmp(key)).ok().map(|at| &output[at].1);
        if !written.is_some_and(|written| self.is_alike(value, written))
            && self.is_worth_a_trial(key)
        {
            if self.within(at, |audit| Ok(audit.is_passed_over(value)))? {
                let (name, known) =
                    (name(key), Vec::from_iter(output.iter().map(|entry| name(&entry.0))));
                let others = known.iter().map(String::as_str).filter(|&other| other != name);
                let near = suggestion(&nearest(&name, others));
                return Err(format!("there is no field {}{near}", quoted(&name)));
            }
            // A long map that has kept its length has merged nothing.
            let may_merge = entries.len() <= LONG || output.len() < entries.len();
            if self.has_output && written.is_none() && may_merge && self.is_merged(entries, at) {
                return Err(format!(
                    "the key {} is given twice, in two spellings",
                    quoted(&name(key))
                ));
            }
        }
        self.within(at, |audit| audit.walk(value, key, written))
    }

    /// Whether the reader does just the same if the current value is one that it cannot take.
    fn is_passed_over(&mut self, value: &Tree) -> bool {
        let control = self.control(|is_short| copy(value, None, is_short));
        control.is_some_and(|(usual, is_short)| self.trial(&Tree::Poison, is_short) == Some(usual))
    }

    /// Whether another entry of the current map overwrites this one, if this one comes first.
    fn is_merged(&mut self, entries: &[(Tree, Tree)], at: usize) -> bool {
        let map = |chosen: &mut dyn Iterator<Item = usize>, is_short| {
            let entry = |at: usize| (entries[at].0.clone(), copy(&entries[at].1, None, is_short));
            Tree::Map(chosen.map(entry).collect())
        };
        let others = || (0..entries.len()).filter(|&other| other != at);
        let Some((without, is_short)) = self.control(|is_short| map(&mut others(), is_short))
        else {
            return false;
        };
        let mut output = |chosen: &mut dyn Iterator<Item = usize>| {
            self.trial(&map(chosen, is_short), is_short).and_then(|outcome| outcome.output)
        };
        // The trial gives the entry twice, which a struct refuses. A reader may also leave out an
        // entry on purpose, but then it does so even if that entry is the only one.
        output(&mut [at, at].into_iter().chain(others()))
            .is_some_and(|with| Some(with) == without.output)
            && output(&mut [at].into_iter())
                .is_none_or(|alone| Some(alone) != output(&mut std::iter::empty()))
    }

    /// Fails if the reader gives the same result for a number as for the float that the number
    /// rounds to.
    fn check_number(&mut self, node: &Tree, key: &'a Tree) -> Result<(), String> {
        let (number, is_double, shown) = match *node {
            Tree::Integer(whole) => {
                (whole as f64, whole as f64 as i128 == whole, whole.to_string())
            }
            Tree::Double(bits) => {
                (f64::from_bits(bits), true, format!("{:?}", f64::from_bits(bits)))
            }
            _ => return Ok(()),
        };
        let rounded = if is_double { f64::from(number as f32) } else { number };
        let fault = match self.rounding {
            _ if !number.is_finite() || is_double && rounded == number => return Ok(()),
            _ if rounded.is_infinite() => "is too large for an `f32`",
            Rounding::Never => "is not exactly a float of the type",
            Rounding::ToFinite => return Ok(()),
        };
        if !self.has_output || !self.is_worth_a_trial(key) {
            return Ok(());
        }
        let Some((usual, is_short)) = self.control(|_| node.clone()) else { return Ok(()) };
        let mut is_same_as = |other| {
            self.trial(&Tree::double(other), is_short).is_some_and(|outcome| outcome == usual)
        };
        // A field that is read and not written gives the same for any number.
        match is_same_as(rounded) && !is_same_as(if rounded == 1.0 { 2.0 } else { 1.0 }) {
            true => Err(format!("{shown} {fault}")),
            false => Ok(()),
        }
    }
}

/// A key as an error message shows it.
fn name(key: &Tree) -> String {
    key.key_text().unwrap_or_else(|| format!("{key:?}"))
}
