//! A pattern bound to one world: its terms with their stores, which it has borrowed.

use atomic_refcell::{AtomicRef, AtomicRefMut};

use super::pattern::PatternTerm;
use super::{Access, Pattern};
use crate::error::Error;
use crate::query::filter::Filter;
use crate::store::{Recorder, Store, TagWriter};
use crate::types::DynType;
use crate::world::World;

/// A term that borrows its type.
pub(super) struct BoundTerm<'w> {
    pub(super) term: &'w PatternTerm,
    pub(super) store: &'w Store,
    /// `Some` if the term writes values, and the type has change tags or followers that record
    /// writes.
    pub(super) recorder: Option<Recorder<'w>>,
    /// `Some` if the term writes a tag.
    pub(super) tag: Option<TagWriter<'w>>,
    _guard: (Option<AtomicRef<'w, ()>>, Option<AtomicRefMut<'w, ()>>),
}

/// A pattern whose stores are borrowed from one world.
pub(in crate::query) struct BoundPattern<'w> {
    pub(super) world: &'w World,
    /// The id of the pattern.
    pub(super) id: u64,
    /// The terms that have a batch column come first, in the order of those columns.
    pub(super) terms: Vec<BoundTerm<'w>>,
    pub(super) columns: usize,
}

impl<'w> BoundPattern<'w> {
    /// Borrows the types of `pattern`. Terms that borrow nothing are added to `filter` instead.
    pub(in crate::query) fn new(
        world: &'w World,
        pattern: &'w Pattern,
        filter: &mut Filter<'w>,
    ) -> Result<BoundPattern<'w>, Error> {
        let mut bound = BoundPattern { world, id: pattern.id, terms: Vec::new(), columns: 0 };
        for term in pattern.terms.iter() {
            let store = world.stores.asked_for(term.of.descriptor());
            if !term.access.borrows() {
                filter.add_type(store, term.access == Access::With);
                continue;
            }
            let (mut recorder, mut tag, mut guard) = (None, None, (None, None));
            if term.access.writes() {
                guard.1 = Some(store.borrow_mut()?);
                match term.column {
                    Some(_) => recorder = world.stores.recorder(store, world.top())?,
                    None => tag = Some(world.stores.tag_writer_dyn(term.of, world.top())?),
                }
            } else {
                guard.0 = Some(store.borrow()?);
            }
            let at = term.column.unwrap_or(bound.terms.len());
            bound.terms.insert(at, BoundTerm { term, store, recorder, tag, _guard: guard });
            bound.columns += usize::from(term.column.is_some());
        }
        Ok(bound)
    }

    /// Visits each borrowed store, with `true` if a match must be in it.
    pub(in crate::query) fn stores(&self, visit: &mut impl FnMut(&'w Store, bool)) {
        self.terms
            .iter()
            .for_each(|bound_term| visit(bound_term.store, bound_term.term.access.is_required()));
    }

    /// The recorders of the required terms, which mark every match. An optional term instead
    /// records each value as it is handed out.
    pub(super) fn recorders(&self) -> impl Iterator<Item = Recorder<'w>> {
        self.terms
            .iter()
            .filter(|bound_term| bound_term.term.access.is_required())
            .filter_map(|bound_term| bound_term.recorder)
    }

    /// The term that borrows this type.
    #[inline]
    pub(super) fn term_of(&self, of: DynType) -> Option<&BoundTerm<'w>> {
        self.terms.iter().find(|bound_term| bound_term.term.of == of)
    }
}
