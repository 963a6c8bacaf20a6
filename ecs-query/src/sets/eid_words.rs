//! A set of eids as 64-bit words. It suits sets that may be scattered, and are often combined.

use ecs_core::raw::{Bits, Mask, WORDS, dispatch, low_bits, ones};
use ecs_eid::raw::Column;

/// A set of indexes, as a mask for each page. The pages ascend, and no mask is empty.
pub(crate) type Pages = Vec<(usize, Mask)>;

/// Adds the indexes of `pages` to `out`.
pub(crate) fn select(pages: &[(usize, Mask)], out: &mut Bits) {
    for (page, mask) in pages {
        (page * WORDS..).zip(mask.0).for_each(|(at, bits)| out.insert_word(at, bits));
    }
}

/// Pairs of `eid / 64` and a bit for each of those 64 eids. The pairs ascend, and no word is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct EidWords(Vec<(u64, u64)>);

impl EidWords {
    /// The eids at some indexes that are in use.
    pub(crate) fn at(pages: &[(usize, Mask)], column: &Column) -> EidWords {
        let mut eids = EidWords::default();
        for (page, mask) in pages {
            for (at, bits) in (page * WORDS..).zip(mask.0) {
                column
                    .for_each_eid_stretch(at, [bits], |first, [bits]| eids.push_bits(first, bits));
            }
        }
        eids
    }

    /// The set of `eids`, which must ascend.
    pub(crate) fn of(eids: &[u64]) -> EidWords {
        let mut words = EidWords::default();
        eids.iter().for_each(|&eid| words.push_bits(eid, 1));
        words
    }

    /// Adds `first + n` for each bit `n`. Bit 0 must be set, and `first` must be above every
    /// member.
    #[inline]
    fn push_bits(&mut self, first: u64, bits: u64) {
        let (at, shifted) = (first / 64, u128::from(bits) << (first % 64));
        match self.0.last_mut() {
            Some(last) if last.0 == at => last.1 |= shifted as u64,
            _ => self.0.push((at, shifted as u64)),
        }
        if shifted >> 64 != 0 {
            self.0.push((at + 1, (shifted >> 64) as u64));
        }
    }

    /// The indexes of the members that the eid column has, whether or not they are live.
    pub(crate) fn pages(&self, column: &Column) -> Pages {
        let mut pages = Pages::new();
        let mut put = |index: u32, bits: u64| {
            let shifted = u128::from(bits) << (index % 64);
            let parts = (index as usize / 64..).zip([shifted as u64, (shifted >> 64) as u64]);
            for (at, bits) in parts.filter(|part| part.1 != 0) {
                match pages.last_mut() {
                    Some((page, mask)) if *page == at / WORDS => mask.0[at % WORDS] |= bits,
                    _ => pages.push_mut((at / WORDS, Mask::EMPTY)).1.0[at % WORDS] = bits,
                }
            }
        };
        for &(at, ours) in &self.0 {
            let (low, end) = (ours.trailing_zeros(), 64 - ours.leading_zeros());
            let (first, count) = (at * 64 + u64::from(low), u64::from(end - low));
            column.for_each_span(first, count, |eid, present, index| {
                let wanted = ours >> (eid % 64) & present;
                if present & present.wrapping_add(1) == 0 {
                    return put(index, wanted);
                }
                let rank = |bit| (present & low_bits(bit)).count_ones();
                put(index, ones(wanted).fold(0, |packed, bit| packed | 1 << rank(bit)));
            });
        }
        pages
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn count(&self) -> usize {
        dispatch(
            self,
            (),
            #[inline(always)]
            |set, ()| set.0.iter().map(|word| word.1.count_ones() as usize).sum(),
        )
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = u64> {
        self.0.iter().flat_map(|&(at, bits)| ones(bits).map(move |bit| at * 64 + u64::from(bit)))
    }

    /// The position and bits of each word, with the bits that `other` has at that position.
    fn beside<'a>(&'a self, other: &'a EidWords) -> impl Iterator<Item = (u64, u64, u64)> {
        let mut rest = &other.0[..];
        self.0.iter().map(move |&(at, ours)| {
            while rest.first().is_some_and(|word| word.0 < at) {
                rest = &rest[1..];
            }
            (at, ours, rest.first().filter(|word| word.0 == at).map_or(0, |word| word.1))
        })
    }

    /// The intersection with `other` if `is_in`, and otherwise the difference.
    pub(crate) fn filtered(&self, other: &EidWords, is_in: bool) -> EidWords {
        let flip = if is_in { 0 } else { u64::MAX };
        let words = self.beside(other).map(|(at, ours, theirs)| (at, ours & (theirs ^ flip)));
        EidWords(words.filter(|word| word.1 != 0).collect())
    }

    pub(crate) fn unite(&mut self, other: &EidWords) {
        if other.is_empty() {
            return;
        }
        self.0.extend_from_slice(&other.0);
        self.merge_parts();
    }

    pub(crate) fn union<'a>(sets: impl Iterator<Item = &'a EidWords>) -> EidWords {
        let mut all = EidWords(sets.flat_map(|set| &set.0).copied().collect());
        all.merge_parts();
        all
    }

    /// Restores the order after several sets were concatenated. The stable sort merges sorted parts
    /// quickly.
    fn merge_parts(&mut self) {
        self.0.sort_by_key(|word| word.0);
        self.0.dedup_by(|later, first| {
            first.1 |= if later.0 == first.0 { later.1 } else { 0 };
            later.0 == first.0
        });
    }

    /// Cuts the members, in order, into stretches that are wholly inside or outside `other`. Calls
    /// `visit` with the length of each stretch, and with whether it is inside.
    pub(crate) fn divide(&self, other: &EidWords, mut visit: impl FnMut(usize, bool)) {
        let (mut len, mut was_in) = (0, false);
        let mut add = |count: usize, is_in: bool| {
            if std::mem::replace(&mut was_in, is_in) != is_in && len > 0 {
                visit(std::mem::take(&mut len), !is_in);
            }
            len += count;
        };
        for (_, ours, theirs) in self.beside(other) {
            match ours & theirs {
                common if common == 0 || common == ours => {
                    add(ours.count_ones() as usize, common != 0)
                }
                common => ones(ours).for_each(|bit| add(1, common >> bit & 1 != 0)),
            }
        }
        if len > 0 {
            visit(len, was_in);
        }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.0.capacity() * size_of::<(u64, u64)>()
    }
}
