//! A bitset that can be enlarged while it is shared.

use std::sync::OnceLock;

use super::Bits;

/// The bits of a tag, which a query can enlarge through a shared reference.
///
/// Other threads may be reading, so the old bits stay where they are and a larger copy is chained
/// to them. The last in the chain is the current one, and the next `&mut` drops the rest.
#[derive(Debug, Default)]
pub struct GrowingBits {
    bits: Bits,
    larger: OnceLock<Box<GrowingBits>>,
}

impl GrowingBits {
    #[inline(always)]
    fn last(&self) -> &GrowingBits {
        let mut link = self;
        while let Some(larger) = link.larger.get() {
            link = larger;
        }
        link
    }

    /// The current bits. They do not show what is written after the next enlargement.
    #[inline(always)]
    pub fn get(&self) -> &Bits {
        &self.last().bits
    }

    /// The bits, to change.
    #[inline]
    pub fn get_mut(&mut self) -> &mut Bits {
        if self.larger.get().is_some() {
            self.collapse();
        }
        &mut self.bits
    }

    /// Sets `index` and returns `true`, if that needs no allocation.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub fn try_insert(&mut self, index: u32) -> bool {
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
    /// bits are shared, so nobody writes to bits that are being copied.
    #[inline]
    pub fn writable(&self, top: u32) -> &Bits {
        let last = self.last();
        if last.bits.capacity() >= top { &last.bits } else { last.enlarge(top) }
    }

    #[cold]
    fn enlarge(&self, top: u32) -> &Bits {
        let larger = self.larger.get_or_init(|| {
            let mut bits = Bits { versions: self.bits.versions.succeeding(), ..Bits::new() };
            bits.reserve(top.max(self.bits.capacity() / 2 * 3));
            bits.clone_from(&self.bits);
            Box::new(GrowingBits { bits, larger: OnceLock::new() })
        });
        &larger.bits
    }

    /// Bytes allocated.
    pub fn heap_bytes(&self) -> usize {
        self.bits.heap_bytes() + self.larger.get().map_or(0, |larger| larger.heap_bytes())
    }
}
