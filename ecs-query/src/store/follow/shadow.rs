//! The values of a type as they were at the world's *base*: the checkpoint that it last took or
//! went back to.
//!
//! A shadow is laid out as its store is, and follows each rearrange, so compaction changes nothing
//! in it. It has the value of each entity that has had the type ever since. One that loses the type
//! has its value moved aside at once, under its eid.

use std::mem::take;

use ecs_core::raw::{Bits, GrowingBits, Mask, PAGE, SeenVersions, Set, Space, WORDS, word_of};
use ecs_eid::raw::Column;

use super::{Follower, Loss, Needs, SharedSet, Trim, Writer};
use crate::sets::{EidWords, Pages, select};
use crate::store::copies::{Exclusive, ShadowPool};
use crate::store::upkeep::{Renumber, Renumbering};
use crate::store::{Cloner, Copies, Indexes, TypeDelta};
use crate::types::Descriptor;

/// Each method that takes a set takes that of the store which it belongs to, and nobody is writing
/// to that.
#[derive(Debug)]
pub(crate) struct Shadow {
    descriptor: Descriptor,
    pool: ShadowPool,
    tag: Bits,
    /// A tag's writers record nothing, so it is compared in the pages whose version rose.
    seen: SeenVersions,
    /// The values that were added or handed out for writing since the base.
    touched: GrowingBits,
    /// Those that a hook was lent in a rollback. The next checkpoint copies them, but what a hook
    /// did to follow one rollback is not for the next to undo.
    lent: Bits,
    /// The values of the base whose entities have lost the type since.
    lost: Copies,
}

/// What a checkpoint takes of one type. The shadow has the written values already, and a swap with
/// those that they replaced takes that back.
pub(crate) struct Capture {
    written: (Pages, Copies),
    gained: (Pages, Copies),
}

/// What a rollback does to one type.
pub(crate) struct TypeRollback {
    /// From the present to the checkpoint, with the values for the store, but for those of `early`.
    pub(crate) net: TypeDelta,
    /// The written values that the store has given up for the base's already, if it was free to.
    pub(in crate::store) early: (Pages, Copies),
    /// From the base to the checkpoint, with the values for the shadow.
    pub(in crate::store) delta: TypeDelta,
    /// The values that come back, once more.
    pub(in crate::store) returning: Copies,
}

impl Shadow {
    /// The shadow of a store as it is now.
    pub(in crate::store) fn new(
        descriptor: &Descriptor,
        cloner: Cloner,
        values: &Exclusive<'_>,
        space: &Space,
    ) -> Self {
        let (mut tag, seen, touched, lent) = Default::default();
        let lost = Copies::new(descriptor, cloner);
        let pool = ShadowPool::new(values, &lost, space);
        if descriptor.is_tag() {
            select(&holders(values.set(), space), &mut tag);
        }
        Shadow { descriptor: *descriptor, pool, tag, seen, touched, lent, lost }
    }

    fn mask(&self, page: usize) -> Mask {
        if self.descriptor.is_tag() { self.tag.mask(page) } else { self.pool.raw().mask(page) }
    }

    /// Where values are recorded as added or written.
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

    /// The indexes whose values were written since the base, and those that have gained the type.
    fn changes(&mut self, set: Set<'_>, column: &Column, is_always: bool) -> (Pages, Pages) {
        self.catch_up(set, column);
        let (mut written, mut gained, space) = (Pages::new(), Pages::new(), column.space());
        let all = if is_always { space.live() } else { self.touched.get() };
        for (page, mut old) in all.pages() {
            if let Set::Pool(pool) = set {
                // Many changes are mostly in many pages.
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

    /// Clones what has changed, if anything has. If `is_always`, every value counts as written.
    /// After a panic, nothing has changed.
    pub(in crate::store) fn capture(
        &mut self,
        values: &Exclusive<'_>,
        column: &Column,
        is_always: bool,
    ) -> Option<Capture> {
        let (mut written, gained) = self.changes(values.set(), column, is_always);
        if !self.lent.is_empty() {
            let mut all = self.lent.clone();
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
            (self.lost.fresh(), self.lost.fresh())
        } else {
            let new = self.lost.of_clones(new, values, &gained);
            (new, self.lost.of_renewed(old, (&mut self.pool.exclusive(), values), &written))
        };
        Some(Capture { written: (written, old), gained: (gained, new) })
    }

    /// Takes back what [`capture`](Self::capture) did.
    pub(in crate::store) fn cancel(&mut self, Capture { written: (pages, old), .. }: &mut Capture) {
        old.swap(self.pool.exclusive(), pages);
    }

    fn forget_changes(&mut self) {
        self.touched().clear();
        self.lent.clear();
    }

    /// Makes the present its base, and returns the way back to the old one.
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

    /// The way back to a time when nobody had the type, for a shadow that is new.
    pub(in crate::store) fn delta_to_empty(&self, set: Set<'_>, column: &Column) -> TypeDelta {
        let gained = EidWords::at(&holders(set, column.space()), column);
        TypeDelta { gained, ..TypeDelta::like(&self.lost) }
    }

    /// Clones what differs in the checkpoint to which `delta` leads from the base, if anything does.
    /// `values` are those of its store. If that `is_free`, it gets the base's written
    /// values at once, which saves a pass. After a panic, nothing has changed.
    pub(in crate::store) fn plan(
        &mut self,
        delta: Option<TypeDelta>,
        (mut values, is_free): (Exclusive<'_>, bool),
        column: &Column,
        is_always: bool,
    ) -> Option<TypeRollback> {
        let (mut pages, gained) = self.changes(values.set(), column, is_always);
        if delta.is_none() && pages.is_empty() && gained.is_empty() && self.lost.eids().is_empty() {
            return None;
        }
        let delta = delta.unwrap_or_else(|| TypeDelta::like(&self.lost));
        let (mut net, mut eids) = (TypeDelta::like(&self.lost), EidWords::at(&pages, column));
        net.then_clones(&delta);
        let hidden = net.hidden();
        if !hidden.is_empty() {
            eids = eids.filtered(&hidden, false);
            pages = eids.pages(column);
        }
        let (later, later_pages) =
            if is_free { Default::default() } else { (take(&mut eids), take(&mut pages)) };
        let since_base = TypeDelta {
            written: self.lost.of_clones(later, &self.pool.exclusive(), &later_pages),
            lost: self.lost.clone_without(&hidden),
            gained: EidWords::at(&gained, column),
        };
        net.absorb(since_base, self.lost.eids());
        let returning = net.lost.clone_without(&EidWords::default());
        let old = self.lost.of_renewed(eids, (&mut values, &self.pool.exclusive()), &pages);
        Some(TypeRollback { net, early: (pages, old), delta, returning })
    }

    /// Makes the checkpoint of `undo` its base, once the store has lost what goes and every entity
    /// has its place. `returned` has the indexes that get the type back. Returns the old base's
    /// values of those whom the way concerned, and what is left to drop.
    pub(in crate::store) fn rebase(
        &mut self,
        (delta, returning): (TypeDelta, Copies),
        returned: &[(usize, Mask)],
        column: &Column,
    ) -> (Copies, [Copies; 3]) {
        let (concerned, TypeDelta { written: mut swapped, lost, .. }) = (delta.hidden(), delta);
        self.sort_lost();
        let mut gone = self.lost.take();
        let unplaced = swapped.split_off(gone.eids());
        swapped.swap(self.pool.exclusive(), &swapped.eids().pages(column));
        swapped.merge(gone.split_off(&concerned));
        self.fill(returning, returned);
        (swapped, [gone, unplaced, lost])
    }

    fn sets(&mut self) -> impl Iterator<Item = &mut Bits> {
        [&mut self.tag, self.touched.get_mut(), &mut self.lent].into_iter()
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
            Writer::HookInRollback => Some(&mut self.lent),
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
        let sets = self.tag.heap_bytes() + self.touched.heap_bytes() + self.lent.heap_bytes();
        size_of::<Shadow>()
            + self.pool.heap_bytes()
            + self.seen.heap_bytes()
            + sets
            + self.lost.heap_bytes()
    }

    /// Panics unless it has only live indexes, and accounts for every value of a pool. O(world).
    fn check(&self, set: Set<'_>, space: &Space) {
        self.pool.raw().check();
        for page in 0..=(space.top() / PAGE) as usize + 1 {
            let (own, mut held) = (self.mask(page), held(set, space, page));
            let is_tag = self.descriptor.is_tag();
            let mut strays = own;
            strays.subtract(&if is_tag { space.live().mask(page) } else { held });
            held.subtract(&own);
            held.subtract(&self.touched.get().mask(page));
            assert!(strays.is_empty() && (is_tag || held.is_empty()), "a shadow is out of step");
        }
    }
}

impl TypeRollback {
    /// Everybody whom it concerns.
    pub(crate) fn eids(&self) -> EidWords {
        let mut eids = self.net.hidden();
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
pub(crate) fn holders(set: Set<'_>, space: &Space) -> Pages {
    let pages = (0..space.top().div_ceil(PAGE) as usize).map(|page| (page, held(set, space, page)));
    pages.filter(|(_, mask)| !mask.is_empty()).collect()
}
