//! The types that a query touches, and whether two queries can be open at once.

use crate::types::{Component, Descriptor, DynType, Key, Spelling};

/// What a query does with a type. One type can have several uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Use {
    Read,
    Write,
    /// Every match has the type.
    Require,
    /// No match has it.
    Exclude,
    /// It matters in some other way which entities have it.
    Test,
}

/// The types that a [kept query](crate::Kept::footprint) or a view reads, writes and tests. A
/// scheduler needs these to tell which queries can run at once. It is the same for every world.
///
/// The lists may have a type more than once. Each method costs a step for each term and filter, or
/// for each pair of those of two queries.
///
/// ```
/// use ecs_query::{DynType, Kept};
///
/// struct Player;
///
/// let players = Kept::<(&mut f32, &u8)>::new().with::<Player>().footprint();
/// let others = Kept::<(&f32, &u8)>::new().without::<Player>().footprint();
/// assert!(players.conflicts(&others).eq([DynType::of::<f32>()]));
/// assert!(players.is_disjoint_from(&others));
/// ```
#[derive(Clone, Debug)]
pub struct Footprint(Vec<(Descriptor, Use)>);

impl Footprint {
    pub(super) fn new() -> Footprint {
        Footprint(Vec::new())
    }

    pub(super) fn add<T: Component>(&mut self, how: Use) {
        self.add_described(Descriptor::of::<T>(), how);
    }

    pub(super) fn add_described(&mut self, of: Descriptor, how: Use) {
        self.0.push((of, how));
    }

    /// The types that it borrows for reading.
    pub fn reads(&self) -> impl Iterator<Item = DynType> {
        self.used(&[Use::Read]).map(DynType::describing)
    }

    /// The types that it borrows for writing. Writing a tracked type also sets its
    /// [`changed`](DynType::changed) tag, which is not listed.
    pub fn writes(&self) -> impl Iterator<Item = DynType> {
        self.used(&[Use::Write]).map(DynType::describing)
    }

    /// The types for which it asks whether an entity has them, by a term or a filter. Only for a tag
    /// can the answer change through `&World`.
    pub fn tests(&self) -> impl Iterator<Item = DynType> {
        self.used(&[Use::Require, Use::Exclude, Use::Test]).map(DynType::describing)
    }

    /// A type that the query names twice, at least once for writing. Such a query cannot be opened.
    pub fn aliased(&self) -> Option<DynType> {
        let is_repeated = |of: &&Descriptor| {
            self.used(&[Use::Read, Use::Write]).filter(|other| other.key() == of.key()).count() > 1
        };
        self.used(&[Use::Write]).find(is_repeated).map(DynType::describing)
    }

    /// The types that both queries borrow, at least one of them for writing. They cannot be open at
    /// once, unless these types are [split](crate::World::split).
    pub fn conflicts(&self, other: &Footprint) -> impl Iterator<Item = DynType> {
        self.contested(other).map(DynType::describing)
    }

    /// Whether no entity can match both, because one requires a type that the other excludes. A tag
    /// that either query writes does not count, and nor do `Added` and `Changed`.
    pub fn is_disjoint_from(&self, other: &Footprint) -> bool {
        let is_ruled_out = |(of, how): (&Descriptor, Use)| {
            let opposite = if how == Use::Require { Use::Exclude } else { Use::Require };
            other.firm_conditions().any(|theirs| theirs.0.key() == of.key() && theirs.1 == opposite)
        };
        self.firm_conditions().any(is_ruled_out)
    }

    pub(super) fn contested(&self, other: &Footprint) -> impl Iterator<Item = &Descriptor> {
        let written = self.used(&[Use::Write]).filter(|of| other.has(of.key(), Use::Read));
        let borrowed = self.used(&[Use::Read, Use::Write]);
        written.chain(borrowed.filter(|of| other.has(of.key(), Use::Write)))
    }

    /// The types that decide the matches, or what is in their items.
    pub(super) fn conditions(&self) -> impl Iterator<Item = (Key, Use)> {
        let uses = self.0.iter().map(|(of, how)| (of.key(), *how));
        uses.filter(|(_, how)| !matches!(how, Use::Read | Use::Write))
    }

    /// The required and excluded types whose holders the query itself does not change.
    pub(super) fn firm_conditions(&self) -> impl Iterator<Item = (&Descriptor, Use)> {
        let may_change = |of: &Descriptor| {
            of.is_tag()
                && (self.has(of.key(), Use::Write) || Spelling::tracked_by(of.name()).is_some())
        };
        let conditions =
            self.0.iter().filter(|(_, how)| matches!(how, Use::Require | Use::Exclude));
        conditions.map(|(of, how)| (of, *how)).filter(move |(of, _)| !may_change(of))
    }

    /// Stops counting the conditions on a type as firm.
    pub(super) fn doubt(&mut self, key: Key) {
        for (_, how) in self.0.iter_mut().filter(|(of, _)| of.key() == key) {
            if matches!(how, Use::Require | Use::Exclude) {
                *how = Use::Test;
            }
        }
    }

    fn used(&self, uses: &'static [Use]) -> impl Iterator<Item = &Descriptor> {
        self.0.iter().filter(|(_, how)| uses.contains(how)).map(|(of, _)| of)
    }

    fn has(&self, key: Key, how: Use) -> bool {
        self.0.iter().any(|used| used.0.key() == key && used.1 == how)
    }
}
