//! The shadow of a store: a copy of its values as they were at the *base*, which is the checkpoint
//! that the world last took or rolled back to.
//!
//! A shadow uses the same indexes as its store, and is renumbered with it. It has the base value of
//! each entity that has had the type ever since the base. When an entity loses the type, its base
//! value moves at once to a list by eid.
//!
//! A checkpoint calls [`Shadow::capture`], and then [`Shadow::commit`]. A rollback calls
//! [`Shadow::plan`], and then [`Shadow::rebase`]. In both, the first step makes all the clones, and
//! can be undone if one of them panics.

use std::mem::take;

use ecs_core::raw::{Bits, GrowingBits, Mask, PAGE, SeenVersions, Set, Space, WORDS, word_of};
use ecs_eid::raw::Column;

use super::{Follower, Loss, Needs, SharedSet, Trim, Writer};
use crate::sets::{EidWords, Pages, select};
use crate::store::copies::{ExclusiveValues, ShadowPool};
use crate::store::upkeep::{Renumber, Renumbering};
use crate::store::{Cloner, Copies, Indexes, TypeDelta};
use crate::types::Descriptor;

/// The shadow of one store. A `set` or `values` parameter always belongs to that store, which
/// nobody is writing.
#[derive(Debug)]
pub(crate) struct Shadow {
    descriptor: Descriptor,
    pool: ShadowPool,
    /// For a tag, the indexes that have had it ever since the base.
    tag: Bits,
    /// A tag's writers record nothing. So the tag is compared with `tag`, in the pages whose
    /// version has risen above these.
    seen: SeenVersions,
    /// The indexes whose values were added or handed out for writing since the base.
    touched: GrowingBits,
    /// The indexes whose values a hook may have written during a rollback. The next checkpoint
    /// copies them. They are kept apart from `touched` so that another rollback does not undo the
    /// hook's work.
    hook_written: Bits,
    /// The base values of the entities that have lost the type since the base.
    lost: Copies,
}

/// What a checkpoint has cloned of one type, before it is committed. `gained` has the clones of new
/// values. The clones of written values are already in the shadow, and `written` has the old values
/// that they replaced, so a swap undoes the capture.
pub(crate) struct Capture {
    written: (Pages, Copies),
    gained: (Pages, Copies),
}

/// The plan for rolling back one type.
pub(crate) struct TypeRollback {
    /// The delta from the present to the checkpoint, with the values for the store. It leaves out
    /// the entities in `early`.
    pub(crate) net: TypeDelta,
    /// The store's values that planning has already replaced with clones from the base. It is empty
    /// if a follower [needs](Needs::replaced_values) to see them replaced.
    pub(in crate::store) early: (Pages, Copies),
    /// The delta from the base to the checkpoint, with the values for the shadow.
    pub(in crate::store) delta: TypeDelta,
    /// A second clone of each value in `net.lost`, for the shadow.
    pub(in crate::store) returning: Copies,
}

impl Shadow {
    /// The shadow of a store as it is now.
    pub(in crate::store) fn new(
        descriptor: &Descriptor,
        cloner: Cloner,
        values: &ExclusiveValues<'_>,
        space: &Space,
    ) -> Self {
        let (mut tag, seen, touched, hook_written) = Default::default();
        let lost = Copies::new(descriptor, cloner);
        let pool = ShadowPool::new(values, &lost, space);
        if descriptor.is_tag() {
            select(&holders(values.set(), space), &mut tag);
        }
        Shadow { descriptor: *descriptor, pool, tag, seen, touched, hook_written, lost }
    }

    fn mask(&self, page: usize) -> Mask {
        if self.descriptor.is_tag() { self.tag.mask(page) } else { self.pool.raw().mask(page) }
    }

    /// The set in which added and written values are recorded.
    #[inline]
    pub(in crate::store) fn touched(&mut self) -> &mut Bits {
        self.touched.get_mut()
    }

    fn lose_tags(&mut self, (at, bits): (usize, u64), column: &Column) {
        let lost = self.tag.remove_word(at, bits) & bits;
        self.pool.lose_tags((at, lost), column);
    }

    pub(in crate::store) fn lose_at(&mut self, at: Indexes<'_>, column: &Column) {
        match at {
            Indexes::One(index) if !self.descriptor.is_tag() => self.pool.lose_one(index, column),
            Indexes::One(index) => self.lose_tags(word_of(index), column),
            Indexes::Some(bits) if self.descriptor.is_tag() => {
                bits.words().for_each(|word| self.lose_tags(word, column));
            }
            Indexes::Some(bits) => {
                bits.pages().for_each(|(page, mask)| self.pool.lose_in(page, mask, column));
            }
            Indexes::All => self.lose_at(Indexes::Some(column.space().live()), column),
        }
    }

    /// Brings `lost`, and for a tag `touched` too, up to date.
    fn catch_up(&mut self, set: Set<'_>, column: &Column) {
        if let Set::Tag(tag) = set
            && !self.seen.is_current(tag.get())
        {
            let mut seen = take(&mut self.seen);
            seen.look(tag.get(), column.space().top(), |page| {
                for (at, held) in (page * WORDS..).zip(held(set, column.space(), page).0) {
                    self.lose_tags((at, !held), column);
                    self.touched.get_mut().insert_word(at, held & !self.tag.word(at));
                }
            });
            self.seen = seen;
        }
        self.sort_lost();
    }

    fn sort_lost(&mut self) {
        if let Some(lost) = self.pool.take_lost() {
            self.lost.merge(lost);
        }
    }

    /// The indexes whose values were written since the base, and the indexes that have gained the
    /// type. If `copies_all`, every value counts as written.
    fn changes(&mut self, set: Set<'_>, column: &Column, copies_all: bool) -> (Pages, Pages) {
        self.catch_up(set, column);
        let (mut written, mut gained, space) = (Pages::new(), Pages::new(), column.space());
        let all = if copies_all { space.live() } else { self.touched.get() };
        for (page, mut old) in all.pages() {
            if let Set::Pool(pool) = set {
                // Many changes usually span many pages, so prefetch a few pages ahead.
                [pool, self.pool.raw()].iter().for_each(|pool| pool.prefetch_block(page + 4));
                pool.restrict(page, &mut old);
                old.intersect(&space.live().mask(page));
            } else {
                old.intersect(&held(set, space, page));
            }
            if !self.pool.raw().is_full(page) {
                let mut new = old;
                new.subtract(&self.mask(page));
                old.subtract(&new);
                gained.extend((!new.is_empty()).then_some((page, new)));
            }
            if !old.is_empty() && !self.descriptor.is_tag() {
                written.push((page, old));
            }
        }
        (written, gained)
    }

    /// Clones what has changed since the base, or returns `None` if nothing has. If `copies_all`,
    /// every value counts as written. If a clone panics, the shadow is left unchanged.
    pub(in crate::store) fn capture(
        &mut self,
        values: &ExclusiveValues<'_>,
        column: &Column,
        copies_all: bool,
    ) -> Option<Capture> {
        let (mut written, gained) = self.changes(values.set(), column, copies_all);
        if !self.hook_written.is_empty() {
            let mut all = self.hook_written.clone();
            select(&written, &mut all);
            written = all.pages().collect();
            written.iter_mut().for_each(|(page, mask)| mask.intersect(&self.mask(*page)));
            written.retain(|(_, mask)| !mask.is_empty());
        }
        if written.is_empty() && gained.is_empty() && self.lost.eids().is_empty() {
            self.forget_changes();
            return None;
        }
        let [old, new] = [&written, &gained].map(|pages| EidWords::at(pages, column));
        let (new, old) = if self.descriptor.is_tag() {
            (self.lost.empty_like(), self.lost.empty_like())
        } else {
            let new = self.lost.clones_from(new, values, &gained);
            (
                new,
                self.lost.overwrite_with_clones(
                    old,
                    (&mut self.pool.exclusive(), values),
                    &written,
                ),
            )
        };
        Some(Capture { written: (written, old), gained: (gained, new) })
    }

    /// Undoes [`capture`](Self::capture).
    pub(in crate::store) fn cancel(&mut self, Capture { written: (pages, old), .. }: &mut Capture) {
        old.swap(self.pool.exclusive(), pages);
    }

    fn forget_changes(&mut self) {
        self.touched().clear();
        self.hook_written.clear();
    }

    /// Makes the present state the base, and returns the delta from it to the old base.
    pub(in crate::store) fn commit(&mut self, capture: Capture, column: &Column) -> TypeDelta {
        let Capture { written: (_, written), gained: (new, values) } = capture;
        self.fill(values, &new);
        self.forget_changes();
        TypeDelta { written, lost: self.lost.take(), gained: EidWords::at(&new, column) }
    }

    fn fill(&mut self, values: Copies, pages: &[(usize, Mask)]) {
        match self.descriptor.is_tag() {
            true => select(pages, &mut self.tag),
            false => values.fill(self.pool.exclusive(), pages),
        }
    }

    /// For a new shadow: the delta to a state in which no entity has the type.
    pub(in crate::store) fn delta_to_empty(&self, set: Set<'_>, column: &Column) -> TypeDelta {
        let gained = EidWords::at(&holders(set, column.space()), column);
        TypeDelta { gained, ..TypeDelta::like(&self.lost) }
    }

    /// Makes the clones for a rollback, or returns `None` if the type has not changed. `delta`
    /// leads from the base to the checkpoint, and `values` are the store's.
    ///
    /// If `may_write_early`, written values are replaced with clones from the base at once, which
    /// saves a pass. If a clone panics, the store and the shadow are left unchanged.
    pub(in crate::store) fn plan(
        &mut self,
        delta: Option<TypeDelta>,
        (mut values, may_write_early): (ExclusiveValues<'_>, bool),
        column: &Column,
        copies_all: bool,
    ) -> Option<TypeRollback> {
        let (mut pages, gained) = self.changes(values.set(), column, copies_all);
        if delta.is_none() && pages.is_empty() && gained.is_empty() && self.lost.eids().is_empty() {
            return None;
        }
        let delta = delta.unwrap_or_else(|| TypeDelta::like(&self.lost));
        let (mut net, mut eids) = (TypeDelta::like(&self.lost), EidWords::at(&pages, column));
        net.prepend_clones(&delta);
        let overridden = net.overridden();
        if !overridden.is_empty() {
            eids = eids.filtered(&overridden, false);
            pages = eids.pages(column);
        }
        let (later, later_pages) =
            if may_write_early { Default::default() } else { (take(&mut eids), take(&mut pages)) };
        let since_base = TypeDelta {
            written: self.lost.clones_from(later, &self.pool.exclusive(), &later_pages),
            lost: self.lost.clone_without(&overridden),
            gained: EidWords::at(&gained, column),
        };
        net.absorb(since_base, self.lost.eids());
        let returning = net.lost.clone_without(&EidWords::default());
        let old =
            self.lost.overwrite_with_clones(eids, (&mut values, &self.pool.exclusive()), &pages);
        Some(TypeRollback { net, early: (pages, old), delta, returning })
    }

    /// Makes the checkpoint that `delta` leads to the new base. Call it once the store has lost the
    /// values that go, and every returning entity has an index. `returned` has the indexes that get
    /// the type back.
    ///
    /// Returns the old base's values of the entities that `delta` overrides, and the values that
    /// are left for the caller to drop.
    pub(in crate::store) fn rebase(
        &mut self,
        (delta, returning): (TypeDelta, Copies),
        returned: &[(usize, Mask)],
        column: &Column,
    ) -> (Copies, [Copies; 3]) {
        let (concerned, TypeDelta { written: mut swapped, lost, .. }) = (delta.overridden(), delta);
        self.sort_lost();
        let mut gone = self.lost.take();
        let unplaced = swapped.split_off(gone.eids());
        swapped.swap(self.pool.exclusive(), &swapped.eids().pages(column));
        swapped.merge(gone.split_off(&concerned));
        self.fill(returning, returned);
        (swapped, [gone, unplaced, lost])
    }

    fn sets(&mut self) -> impl Iterator<Item = &mut Bits> {
        [&mut self.tag, self.touched.get_mut(), &mut self.hook_written].into_iter()
    }
}

impl Follower for Shadow {
    #[inline]
    fn needs(&self) -> Needs {
        Needs::NOTHING
    }

    #[inline]
    fn write_set(&mut self, writer: Writer) -> Option<&mut Bits> {
        match writer {
            Writer::Game => Some(self.touched.get_mut()),
            Writer::HookInRollback => Some(&mut self.hook_written),
            Writer::Rollback | Writer::Hook => None,
        }
    }

    #[inline]
    fn shared_write_set(&self) -> Option<SharedSet<'_>> {
        Some(SharedSet { bits: &self.touched, is_private: true })
    }

    #[inline]
    fn lose(&mut self, loss: &Loss<'_>) {
        self.lose_at(loss.at, loss.column);
    }

    fn renumber(&mut self, how: Renumbering<'_>) {
        self.pool.renumber(how);
        self.sets().for_each(|bits| bits.renumber(how));
        self.seen.renumber(how);
    }

    fn trim(&mut self, trim: &mut Trim) -> bool {
        self.sets().for_each(|bits| trim.shrink(bits));
        trim.spend(self.pool.trim(trim.top, trim.budget));
        true
    }

    fn shrink_to_fit(&mut self) {
        self.sets().for_each(Bits::shrink_to_fit);
        self.pool.shrink_to_fit();
    }

    fn heap_bytes(&self) -> usize {
        let sets =
            self.tag.heap_bytes() + self.touched.heap_bytes() + self.hook_written.heap_bytes();
        size_of::<Shadow>()
            + self.pool.heap_bytes()
            + self.seen.heap_bytes()
            + sets
            + self.lost.heap_bytes()
    }

    /// Panics unless the shadow has only live indexes, and each live value of a pool is in the
    /// shadow or in `touched`. O(world).
    fn check(&self, set: Set<'_>, space: &Space) {
        self.pool.raw().check();
        for page in 0..=(space.top() / PAGE) as usize + 1 {
            let (copied, mut held) = (self.mask(page), held(set, space, page));
            let is_tag = self.descriptor.is_tag();
            let mut strays = copied;
            strays.subtract(&if is_tag { space.live().mask(page) } else { held });
            held.subtract(&copied);
            held.subtract(&self.touched.get().mask(page));
            assert!(strays.is_empty() && (is_tag || held.is_empty()), "a shadow is out of step");
        }
    }
}

impl TypeRollback {
    /// Every entity whose value the rollback changes, adds or removes.
    pub(crate) fn eids(&self) -> EidWords {
        let mut eids = self.net.overridden();
        eids.unite(self.net.lost.eids());
        eids.unite(self.early.1.eids());
        eids
    }
}

/// The live offsets of `page` that are in `set`.
fn held(set: Set<'_>, space: &Space, page: usize) -> Mask {
    let mut held = set.mask(page);
    held.intersect(&space.live().mask(page));
    held
}

/// The live indexes of `set`.
pub(in crate::store) fn holders(set: Set<'_>, space: &Space) -> Pages {
    let pages = (0..space.top().div_ceil(PAGE) as usize).map(|page| (page, held(set, space, page)));
    pages.filter(|(_, mask)| !mask.is_empty()).collect()
}
