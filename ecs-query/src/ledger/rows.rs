//! Rows of numbers in a few bytes each. `docs/formats.md` specifies them.
//!
//! Each number is given as its step from the one above it, unless that is the step of the row
//! before. Sorted rows of eids and ids mostly take small or equal steps.

use ecs_group::varint;

pub(super) fn encode<const N: usize>(rows: impl IntoIterator<Item = [u64; N]>) -> Vec<u8> {
    let (mut bytes, mut above, mut steps) = (Vec::with_capacity(256), [0; N], [0; N]);
    for row in rows {
        let flags = bytes.len();
        bytes.push(0);
        for at in 0..N {
            let step = row[at].wrapping_sub(above[at]) as i64;
            if std::mem::replace(&mut steps[at], step) != step {
                bytes[flags] |= 1 << at;
                let (zigzag, end) = ((step << 1 ^ step >> 63) as u64, bytes.len());
                bytes.extend([0; varint::MAX_LEN]);
                let len = varint::write(zigzag, &mut bytes[end..]);
                bytes.truncate(end + len);
            }
        }
        above = row;
    }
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

impl<const N: usize> Iterator for Rows<'_, N> {
    type Item = [u64; N];

    #[inline]
    fn next(&mut self) -> Option<[u64; N]> {
        let flags = *self.rest.split_off_first()?;
        for at in 0..N {
            if flags >> at & 1 != 0 {
                let (zigzag, len) = varint::read(self.rest, 0);
                self.rest = self.rest.get(len..).unwrap_or_default();
                self.steps[at] = zigzag >> 1 ^ (zigzag & 1).wrapping_neg();
            }
            self.above[at] = self.above[at].wrapping_add(self.steps[at]);
        }
        Some(self.above)
    }
}
