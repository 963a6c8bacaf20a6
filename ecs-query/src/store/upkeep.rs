//! What is done to every store at once. A panicking destructor never stops it half way.

use ecs_core::raw::{Bits, Mask, Step, WORDS};

use super::table::DESPAWNING;
use super::{Store, Stores};
#[cfg(feature = "serde")]
use crate::component::Unloaded;
use crate::panics::Panics;

/// The pages that have a bit set, each with its bits.
fn pages(bits: &Bits) -> impl Iterator<Item = (usize, Mask)> {
    let after = |word: usize| bits.next_word(word).map(|word| word / WORDS);
    std::iter::successors(after(0), move |page| after((page + 1) * WORDS))
        .map(|page| (page, bits.mask(page)))
}

impl Stores {
    pub(crate) fn despawning(&mut self) -> &mut Bits {
        self.all[DESPAWNING].tag.get_mut()
    }

    /// Drops the values with a destructor at an index that has died.
    #[inline(always)]
    pub(crate) fn bury_one(&mut self, index: u32) {
        if !self.dropping.is_empty() {
            self.drop_one(index);
        }
    }

    #[inline(never)]
    fn drop_one(&mut self, index: u32) {
        let mut panics = Panics::default();
        for &id in &self.dropping {
            panics.run(|| self.all[id].pool.discard_one(index));
        }
        panics.resume();
    }

    /// Drops the values with a destructor at indexes that have died.
    pub(crate) fn bury(&mut self, dead: &Bits, panics: &mut Panics) {
        for (page, mask) in pages(dead).take_while(|_| !self.dropping.is_empty()) {
            for &id in &self.dropping {
                panics.run(|| self.all[id].pool.discard(page, &mask));
            }
        }
    }

    /// Removes all that is stored at these indexes.
    #[cfg(feature = "serde")]
    pub(crate) fn strip(&mut self, indexes: &Bits, panics: &mut Panics) {
        self.settle();
        for &id in &self.used {
            let store = &mut self.all[id];
            if store.kind.is_tag {
                indexes
                    .words()
                    .for_each(|(at, bits)| _ = store.tag.get_mut().remove_word(at, bits));
            } else {
                for (page, mask) in pages(indexes) {
                    panics.run(|| store.pool.discard(page, &mask));
                }
            }
        }
    }

    /// The file that a parked index went to.
    #[cfg(feature = "serde")]
    #[inline]
    pub(crate) fn unloaded(&self, index: u32) -> Unloaded {
        let file = self.get::<Unloaded>().get::<Unloaded>(index).expect("the index is parked");
        // SAFETY: the slot holds an `Unloaded`, which is only written through `&mut self`.
        unsafe { *file }
    }

    #[cfg(feature = "serde")]
    pub(crate) fn forget_unloaded(&mut self, indexes: &Bits) {
        let id = self.id::<Unloaded>();
        pages(indexes).for_each(|(page, mask)| self.all[id].pool.discard(page, &mask));
    }

    /// Renumbers every store, and strikes the empty ones off the list.
    pub(crate) fn rearrange(&mut self, step: &Step) {
        self.settle();
        self.used.retain(|&id| {
            let store = &mut self.all[id];
            match store.kind.is_tag {
                true => store.tag.get_mut().rearrange(step),
                false => store.pool.rearrange(step),
            }
            store.listed = !store.is_empty();
            store.listed
        });
        self.dropping.retain(|&id| self.all[id].listed);
    }

    /// Empties one store, and its marks.
    pub(crate) fn clear_one(&mut self, id: usize) {
        for tag in self.all[id].marks.into_iter().flatten().chain([id]) {
            self.all[tag].tag.get_mut().clear();
        }
        self.all[id].pool.clear();
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Store> {
        self.settle();
        self.all.iter_mut()
    }

    pub(crate) fn clear(&mut self, panics: &mut Panics) {
        for store in self.iter_mut() {
            store.tag.get_mut().clear();
            panics.run(|| store.pool.clear());
        }
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        for store in self.iter_mut() {
            store.tag.get_mut().shrink_to_fit();
            store.pool.shrink_to_fit();
        }
    }
}

impl Drop for Stores {
    fn drop(&mut self) {
        let mut panics = Panics::default();
        self.all.iter_mut().for_each(|store| panics.run(|| store.pool.clear()));
        if !std::thread::panicking() {
            panics.resume();
        }
    }
}
