//! Rows of numbers in a few bytes each. `docs/formats.md` specifies them.
//!
//! Each number is stored as its difference from the number above it. That *step* is left out if the
//! row before had the same one. Sorted rows of eids and ids mostly have small or equal steps.

use ecs_group::varint;

pub(super) fn encode<const N: usize>(rows: impl IntoIterator<Item = [u64; N]>) -> Vec<u8> {
    let (mut bytes, mut len, mut above, mut steps) = (Vec::new(), 0, [0; N], [0; N]);
    for row in rows {
        if bytes.len() <= len + N * varint::MAX_LEN {
            bytes.resize(2 * len + 512, 0);
        }
        let (start, mut flags) = (len, 0);
        len += 1;
        for at in 0..N {
            let step = row[at].wrapping_sub(above[at]) as i64;
            let differs = std::mem::replace(&mut steps[at], step) != step;
            // Whether it differs is unpredictable, so it is written either way.
            let written = varint::write((step << 1 ^ step >> 63) as u64, &mut bytes[len..]);
            len += if differs { written } else { 0 };
            flags |= u8::from(differs) << at;
        }
        (bytes[start], above) = (flags, row);
    }
    bytes.truncate(len);
    bytes
}

/// Reads rows. Bytes that are malformed give meaningless ones.
pub(super) struct Rows<'a, const N: usize> {
    rest: &'a [u8],
    above: [u64; N],
    steps: [u64; N],
}

impl<'a, const N: usize> Rows<'a, N> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Rows { rest: bytes, above: [0; N], steps: [0; N] }
    }
}

/// Not inlined, so that the loop for short steps is small enough to be inlined in its callers.
#[inline(never)]
fn read_long(bytes: &[u8]) -> (u64, &[u8]) {
    let (value, len) = varint::read(bytes, 0);
    (value, bytes.get(len..).unwrap_or_default())
}

impl<const N: usize> Iterator for Rows<'_, N> {
    type Item = [u64; N];

    #[inline]
    fn next(&mut self) -> Option<[u64; N]> {
        let (&flags, mut rest) = self.rest.split_first()?;
        for at in 0..N {
            if flags >> at & 1 != 0 {
                let zigzag;
                (zigzag, rest) = match rest {
                    [only @ ..0x80, rest @ ..] => (u64::from(*only), rest),
                    _ => read_long(rest),
                };
                self.steps[at] = zigzag >> 1 ^ (zigzag & 1).wrapping_neg();
            }
            self.above[at] = self.above[at].wrapping_add(self.steps[at]);
        }
        self.rest = rest;
        Some(self.above)
    }
}
