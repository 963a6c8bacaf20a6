use std::sync::OnceLock;

use ecs_core::raw::Bits;

/// A tag's bits, which a query can enlarge through `&World`.
///
/// Other threads may be reading, so the old bits stay where they are and a larger copy is chained
/// to them. The last in the chain counts, and the next `&mut` drops the rest.
#[derive(Debug, Default)]
pub(crate) struct TagCell {
    bits: Bits,
    larger: OnceLock<Box<TagCell>>,
}

impl TagCell {
    #[inline(always)]
    fn last(&self) -> &TagCell {
        let mut cell = self;
        while let Some(larger) = cell.larger.get() {
            cell = larger;
        }
        cell
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> &Bits {
        &self.last().bits
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self) -> &mut Bits {
        if self.larger.get().is_some() {
            self.collapse();
        }
        &mut self.bits
    }

    /// Sets `index` and returns `true`, if that needs no allocation.
    #[inline(always)]
    pub(crate) fn try_insert(&mut self, index: u32) -> bool {
        let fits = self.larger.get().is_none() && self.bits.has_room_for(index);
        if fits {
            self.bits.insert(index);
        }
        fits
    }

    #[cold]
    fn collapse(&mut self) {
        while let Some(larger) = self.larger.take() {
            *self = *larger;
        }
    }

    /// The bits, with room for every index below `top`. Writers all pass the same `top` while the
    /// world is shared, so nobody writes to bits that are being copied.
    #[inline]
    pub(crate) fn writable(&self, top: u32) -> &Bits {
        let last = self.last();
        if last.bits.capacity() >= top {
            return &last.bits;
        }
        let larger = last.larger.get_or_init(|| {
            let mut larger = Box::<TagCell>::default();
            larger.bits.reserve(top.max(last.bits.capacity() / 2 * 3));
            larger.bits.clone_from(&last.bits);
            larger
        });
        &larger.bits
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.bits.heap_bytes() + self.larger.get().map_or(0, |larger| larger.heap_bytes())
    }
}
