//! A byte for each index, which a thread can set with a plain store. Setting a bit that shares its
//! word with other threads takes an atomic operation, which costs more than a light loop's body.

use super::scratch::Reusable;

/// The flags of 64 indexes, or of 64 words of indexes.
type Flags = [u8; 64];

/// Flags that are 0 or 1.
#[derive(Debug, Default)]
pub(crate) struct WriteFlags {
    indexes: Vec<Flags>,
    /// A flag for each element of `indexes`, which is set if any of its flags is.
    words: Vec<Flags>,
}

/// Clears the flags, and returns them as bits.
#[inline]
fn take_bits(flags: &mut Flags) -> u64 {
    let eights = flags.as_chunks::<8>().0.iter().rev().map(|&eight| u64::from_le_bytes(eight));
    // The product gathers the lowest bit of each byte in its highest byte.
    let bits =
        eights.fold(0, |bits, eight| bits << 8 | eight.wrapping_mul(0x0102_0408_1020_4080) >> 56);
    *flags = [0; _];
    bits
}

impl WriteFlags {
    /// The flags of the indexes below `top`, and those of their words, which must be set along with
    /// them. No flag may be set yet.
    pub(crate) fn below(&mut self, top: u32) -> [&mut [u8]; 2] {
        let words = top.div_ceil(64) as usize;
        if self.indexes.len() < words {
            let words = words + words / 4;
            (self.indexes, self.words) = (vec![[0; _]; words], vec![[0; _]; words.div_ceil(64)]);
        }
        [self.indexes.as_flattened_mut(), self.words.as_flattened_mut()]
    }

    /// Clears the flags, and calls `visit(word, bits)` with those that were set.
    pub(crate) fn drain(&mut self, mut visit: impl FnMut(usize, u64)) {
        let is_any_set = |flags: &Flags| flags.iter().fold(0, |any, flag| any | flag) != 0;
        for (group, words) in self.words.iter_mut().enumerate().filter(|own| is_any_set(own.1)) {
            for at in ecs_core::raw::ones(take_bits(words)).map(|bit| group * 64 + bit as usize) {
                visit(at, take_bits(&mut self.indexes[at]));
            }
        }
    }
}

impl Reusable for WriteFlags {
    /// Its borrower has drained it.
    fn clear(&mut self) {}

    fn is_oversized(&self, top: u32) -> bool {
        self.indexes.len() * 64 > top as usize * 2 + 4096
    }

    fn heap_bytes(&self) -> usize {
        (self.indexes.capacity() + self.words.capacity()) * size_of::<Flags>()
    }
}
