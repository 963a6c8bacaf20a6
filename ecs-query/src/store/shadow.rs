//! The values of a type as they were at the world's *base*: the checkpoint that it last took or
//! went back to.
//!
//! A shadow is laid out as its store is, and follows each rearrange, so compaction changes nothing
//! in it. It has the value of each entity that has had the type ever since. One that loses the type
//! has its value moved aside at once, under its eid.
#![allow(unsafe_code)]

use std::mem::{replace, take};

use ecs_core::raw::{
    Bits, GrowingBits, Mask, PAGE, RawPool, SeenVersions, Set, Shift, Space, Stash, Step, WORDS,
    ones, word_of,
};
use ecs_eid::raw::Column;

use super::{Cloner, Copies, Indexes};
use crate::checkpoint::TypeDelta;
use crate::component::Descriptor;
use crate::eid_words::{EidWords, Pages, select};

/// Each method that takes a set takes that of the store which it belongs to, and nobody is writing
/// to that.
#[derive(Debug)]
pub(crate) struct Shadow {
    descriptor: Descriptor,
    pool: RawPool,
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
    /// Those of them that are yet to be sorted in.
    newly_lost: (Vec<u64>, Stash),
}

/// What a checkpoint takes of one type. The shadow has the written values already, and a swap with
/// those that they replaced takes that back.
pub(crate) struct Capture {
    written: (Pages, Copies),
    gained: (Pages, Copies),
}

/// What a rollback does to one type.
pub(crate) struct Undo {
    /// From the present to the checkpoint, with the values for the store, but for those of `early`.
    pub(crate) net: TypeDelta,
    /// The written values that the store has given up for the base's already, if it was free to.
    pub(super) early: (Pages, Copies),
    /// From the base to the checkpoint, with the values for the shadow.
    pub(super) way: TypeDelta,
    /// The values that come back, once more.
    pub(super) returning: Copies,
}

impl Shadow {
    /// The shadow of a store as it is now.
    pub(super) fn new(
        descriptor: &Descriptor,
        cloner: Cloner,
        set: Set<'_>,
        space: &Space,
    ) -> Self {
        let (tag, seen, touched, lent) = Default::default();
        let (lost, shape) = (Copies::new(descriptor, cloner), descriptor.shape());
        let (pool, newly_lost) = (RawPool::trimmed(shape), (Vec::new(), Stash::new(shape, 0)));
        let mut shadow =
            Shadow { descriptor: *descriptor, pool, tag, seen, touched, lent, lost, newly_lost };
        match set {
            Set::Pool(pool) => {
                // SAFETY: both hold the cloner's type. After a panic, the shadow is only dropped.
                unsafe { shadow.pool.clone_from(pool, cloner.clones()) };
                for page in (0..space.top().div_ceil(PAGE) as usize).filter(|_| !space.is_clean()) {
                    shadow.pool.forget_in(page, &space.dead_mask(page));
                }
            }
            _ => select(&holders(set, space), &mut shadow.tag),
        }
        shadow
    }

    fn mask(&self, page: usize) -> Mask {
        if self.descriptor.is_tag() { self.tag.mask(page) } else { self.pool.mask(page) }
    }

    /// Where values are recorded as added or written.
    #[inline]
    pub(super) fn touched(&mut self) -> &mut Bits {
        self.touched.get_mut()
    }

    /// The same, ready for atomic writes below `top`.
    #[inline]
    pub(super) fn touched_shared(&self, top: u32) -> &Bits {
        self.touched.writable(top)
    }

    /// The same, once it is ready.
    pub(super) fn touched_again(&self) -> &Bits {
        self.touched.get()
    }

    /// Where values are recorded as lent to a hook.
    pub(super) fn lent(&mut self) -> &mut Bits {
        &mut self.lent
    }

    /// Follows the loss of the type at `at`, which is about to happen.
    pub(super) fn lose(&mut self, at: Indexes<'_>, column: &Column) {
        match at {
            Indexes::One(index) if !self.descriptor.is_tag() => {
                let (eids, values) = &mut self.newly_lost;
                // SAFETY: both hold the shadow's type.
                if unsafe { self.pool.move_one_to(index, values) } {
                    eids.push(column.eid_at(index).get());
                }
            }
            Indexes::One(index) => self.lose_tags(word_of(index), column),
            Indexes::Some(bits) if self.descriptor.is_tag() => {
                bits.words().for_each(|word| self.lose_tags(word, column));
            }
            Indexes::Some(bits) => {
                bits.pages().for_each(|(page, mask)| self.lose_values(page, mask, column));
            }
            Indexes::All => self.lose(Indexes::Some(column.space().live()), column),
        }
    }

    fn lose_tags(&mut self, (at, bits): (usize, u64), column: &Column) {
        let lost = self.tag.remove_word(at, bits) & bits;
        let (eids, values) = &mut self.newly_lost;
        eids.extend(ones(lost).map(|bit| column.eid_at(at as u32 * 64 + bit).get()));
        // SAFETY: a tag has no bytes and no destructor, and only clones of these reach a store.
        unsafe { values.append(lost.count_ones() as usize, |_| {}) };
    }

    fn lose_values(&mut self, page: usize, mut offsets: Mask, column: &Column) {
        offsets.intersect(&self.pool.mask(page));
        if !offsets.is_empty() {
            let (eids, values) = &mut self.newly_lost;
            eids.extend(EidWords::at(&[(page, offsets)], column).iter());
            // SAFETY: both hold the shadow's type.
            unsafe { self.pool.move_to(page, &offsets, values) };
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
        if !self.newly_lost.0.is_empty() {
            let empty = (Vec::new(), Stash::new(self.descriptor.shape(), 0));
            let (mut eids, values) = replace(&mut self.newly_lost, empty);
            // SAFETY: they came from the shadow's pool.
            self.lost.merge(unsafe { self.lost.of_unsorted(&mut eids, values) });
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
                [pool, &self.pool].iter().for_each(|pool| pool.prefetch_block(page + 4));
                pool.restrict(page, &mut old);
                old.intersect(&space.live().mask(page));
            } else {
                old.intersect(&held(set, space, page));
            }
            if !self.pool.is_full(page) {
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
    pub(super) fn capture(
        &mut self,
        set: Set<'_>,
        column: &Column,
        is_always: bool,
    ) -> Option<Capture> {
        let (mut written, gained) = self.changes(set, column, is_always);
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
        let (new, old) = match set {
            // SAFETY: it is the pool of the shadow's store.
            Set::Pool(pool) => unsafe {
                let new = self.lost.of_clones(new, pool, &gained);
                (new, self.lost.of_renewed(old, (&mut self.pool, pool), &written))
            },
            _ => (self.lost.fresh(), self.lost.fresh()),
        };
        Some(Capture { written: (written, old), gained: (gained, new) })
    }

    /// Takes back what [`capture`](Self::capture) did.
    pub(super) fn cancel(&mut self, Capture { written: (pages, old), .. }: &mut Capture) {
        old.swap((self.descriptor.key(), &mut self.pool), pages);
    }

    fn forget_changes(&mut self) {
        self.touched().clear();
        self.lent.clear();
    }

    /// Makes the present its base, and returns the way back to the old one.
    pub(super) fn commit(&mut self, capture: Capture, column: &Column) -> TypeDelta {
        let Capture { written: (_, written), gained: (new, values) } = capture;
        self.fill(values, &new);
        self.forget_changes();
        TypeDelta { written, lost: self.lost.take(), gained: EidWords::at(&new, column) }
    }

    fn fill(&mut self, values: Copies, pages: &[(usize, Mask)]) {
        match self.descriptor.is_tag() {
            true => select(pages, &mut self.tag),
            false => values.fill((self.descriptor.key(), &mut self.pool), pages),
        }
    }

    /// The way back to a time when nobody had the type, for a shadow that is new.
    pub(super) fn way_to_none(&self, set: Set<'_>, column: &Column) -> TypeDelta {
        let gained = EidWords::at(&holders(set, column.space()), column);
        TypeDelta { gained, ..TypeDelta::like(&self.lost) }
    }

    /// Clones what differs in the checkpoint to which `way` leads from the base, if anything does.
    /// It takes the pool and the tag of its store. If that `is_free`, it gets the base's written
    /// values at once, which saves a pass. After a panic, nothing has changed.
    pub(super) fn plan(
        &mut self,
        way: Option<TypeDelta>,
        (pool, tag, is_free): (&mut RawPool, &GrowingBits, bool),
        column: &Column,
        is_always: bool,
    ) -> Option<Undo> {
        let set = if self.descriptor.is_tag() { Set::Tag(tag) } else { Set::Pool(pool) };
        let (mut pages, gained) = self.changes(set, column, is_always);
        if way.is_none() && pages.is_empty() && gained.is_empty() && self.lost.eids().is_empty() {
            return None;
        }
        let way = way.unwrap_or_else(|| TypeDelta::like(&self.lost));
        let (mut net, mut eids) = (TypeDelta::like(&self.lost), EidWords::at(&pages, column));
        net.then_clones(&way);
        let hidden = net.hidden();
        if !hidden.is_empty() {
            eids = eids.filtered(&hidden, false);
            pages = eids.pages(column);
        }
        let (later, later_pages) =
            if is_free { Default::default() } else { (take(&mut eids), take(&mut pages)) };
        let since_base = TypeDelta {
            // SAFETY: it is the shadow's own pool.
            written: unsafe { self.lost.of_clones(later, &self.pool, &later_pages) },
            lost: self.lost.clone_without(&hidden),
            gained: EidWords::at(&gained, column),
        };
        net.absorb(since_base, self.lost.eids());
        let returning = net.lost.clone_without(&EidWords::default());
        // SAFETY: they are the pools of the shadow and its store.
        let old = unsafe { self.lost.of_renewed(eids, (pool, &self.pool), &pages) };
        Some(Undo { net, early: (pages, old), way, returning })
    }

    /// Makes the checkpoint of `undo` its base, once the store has lost what goes and every entity
    /// has its place. `returned` has the indexes that get the type back. Returns the old base's
    /// values of those whom the way concerned, and what is left to drop.
    pub(super) fn rebase(
        &mut self,
        (way, returning): (TypeDelta, Copies),
        returned: &[(usize, Mask)],
        column: &Column,
    ) -> (Copies, [Copies; 3]) {
        let (concerned, TypeDelta { written: mut swapped, lost, .. }) = (way.hidden(), way);
        self.sort_lost();
        let mut gone = self.lost.take();
        let unplaced = swapped.split_off(gone.eids());
        swapped.swap((self.descriptor.key(), &mut self.pool), &swapped.eids().pages(column));
        swapped.merge(gone.split_off(&concerned));
        self.fill(returning, returned);
        (swapped, [gone, unplaced, lost])
    }

    fn sets(&mut self) -> impl Iterator<Item = &mut Bits> {
        [&mut self.tag, self.touched.get_mut(), &mut self.lent].into_iter()
    }

    pub(super) fn rearrange(&mut self, step: &Step) {
        self.pool.rearrange(step);
        self.sets().for_each(|bits| bits.rearrange(step));
        self.seen.rearrange(step);
    }

    pub(super) fn shift(&mut self, shift: &Shift) {
        self.pool.shift(shift);
        self.sets().for_each(|bits| bits.shift(shift));
        self.seen.shift(shift);
    }

    /// Frees idle memory, and returns the bytes that it moved for that.
    pub(super) fn trim(&mut self, top: u32, budget: usize) -> usize {
        self.sets().filter(|bits| bits.is_oversized(top)).for_each(Bits::shrink_to_fit);
        self.pool.trim(top, budget)
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.sets().for_each(Bits::shrink_to_fit);
        self.pool.shrink_to_fit();
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let sets = self.tag.heap_bytes() + self.touched.heap_bytes() + self.lent.heap_bytes();
        let (eids, values) = &self.newly_lost;
        let lost =
            self.lost.heap_bytes() + eids.capacity() * size_of::<u64>() + values.heap_bytes();
        size_of::<Shadow>() + self.pool.heap_bytes() + self.seen.heap_bytes() + sets + lost
    }

    /// Panics unless it has only live indexes, and accounts for every value of a pool. O(world).
    pub(super) fn check(&self, set: Set<'_>, space: &Space) {
        self.pool.check();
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

impl Undo {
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
pub(super) fn holders(set: Set<'_>, space: &Space) -> Pages {
    let pages = (0..space.top().div_ceil(PAGE) as usize).map(|page| (page, held(set, space, page)));
    pages.filter(|(_, mask)| !mask.is_empty()).collect()
}
