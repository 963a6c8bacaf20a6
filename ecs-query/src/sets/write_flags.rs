//! A byte for each index, which a thread can set with a plain store. Setting a bit that shares its
//! word with other threads takes an atomic operation, which costs more than a light loop's body.

use ecs_core::raw::ones;

use super::scratch::Reusable;

/// 64 flags, each of which is 0 or 1.
type Flags = [u8; 64];

/// The flags of the indexes, and two levels of summaries. A flag of a summary stands for 64 of the
/// level below, and is set if any of those is.
#[derive(Debug, Default)]
pub(crate) struct WriteFlags([Vec<Flags>; 3]);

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
    /// Each level, with room for the indexes below `top`. No flag may be set yet.
    pub(crate) fn below(&mut self, top: u32) -> [&mut [u8]; 3] {
        let words = top.div_ceil(64) as usize;
        if self.0[0].len() < words {
            self.0 = [1, 64, 64 * 64].map(|each| vec![[0; _]; (words + words / 4).div_ceil(each)]);
        }
        self.0.each_mut().map(|level| level.as_flattened_mut())
    }

    /// Clears the flags, and calls `visit(word, bits)` with those of the indexes that were set.
    pub(crate) fn drain(&mut self, mut visit: impl FnMut(usize, u64)) {
        let [indexes, middle, top] = &mut self.0;
        let take = |level: &mut [Flags], at: usize| {
            ones(take_bits(&mut level[at])).map(move |bit| at * 64 + bit as usize)
        };
        let words = (0..top.len()).flat_map(|at| take(top, at)).flat_map(|at| take(middle, at));
        words.for_each(|at| visit(at, take_bits(&mut indexes[at])));
    }
}

impl Reusable for WriteFlags {
    /// Its borrower has drained it.
    fn clear(&mut self) {}

    fn is_oversized(&self, top: u32) -> bool {
        self.0[0].len() * 64 > top as usize * 2 + 4096
    }

    fn heap_bytes(&self) -> usize {
        self.0.iter().map(Vec::capacity).sum::<usize>() * size_of::<Flags>()
    }
}
