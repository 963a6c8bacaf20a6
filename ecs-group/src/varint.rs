//! One base-128 varint: seven bits a byte, lowest first, with the top bit set where more follow.
//!
//! What is public here is for `ecs-query`, and may change in any release.

/// The length of the longest varint.
pub const MAX_LEN: usize = 10;
/// The "more follow" bit of each byte of a word.
pub(crate) const MORE: u64 = 0x8080_8080_8080_8080;

/// How many bytes `value` takes.
#[inline]
pub(crate) fn len(value: u64) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}

/// Writes `value` at the start of `out`, which must have room, and returns its length.
#[inline]
pub fn write(mut value: u64, out: &mut [u8]) -> usize {
    let mut at = 0;
    while value >= 0x80 {
        out[at] = value as u8 | 0x80;
        value >>= 7;
        at += 1;
    }
    out[at] = value as u8;
    at + 1
}

/// The eight bytes from `at` on, first byte lowest. Bytes past the end read as zero.
#[inline(always)]
pub(crate) fn word(bytes: &[u8], at: usize) -> u64 {
    match bytes[at..].first_chunk() {
        Some(chunk) => u64::from_le_bytes(*chunk),
        None => short_word(&bytes[at..]),
    }
}

#[cold]
fn short_word(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// The value and length of the varint at `at`. A malformed one gives a meaningless value, and a
/// length of at most `MAX_LEN` that may pass the end of `bytes`.
///
/// Lengths of 1 to 4 share one path, since a branch between them would be mispredicted.
#[inline(always)]
pub fn read(bytes: &[u8], at: usize) -> (u64, usize) {
    let Some(&four) = bytes[at..].first_chunk() else { return read_long(&bytes[at..]) };
    let word = u32::from_le_bytes(four);
    let ends = !word & MORE as u32;
    if ends == 0 {
        return read_long(&bytes[at..]);
    }
    let encoded = word & (ends ^ (ends - 1));
    let pairs = (encoded & 0x007f_007f) | (encoded & 0x7f00_7f00) >> 1;
    let value = (pairs & 0x3fff) | (pairs >> 16) << 14;
    (u64::from(value), ends.trailing_zeros() as usize / 8 + 1)
}

/// The value and length of the varint that ends `bytes`, unless it begins before them.
#[inline(always)]
pub(crate) fn read_back(bytes: &[u8; 5]) -> Option<(u64, usize)> {
    let earlier = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
    let len = (!earlier & MORE as u32).leading_zeros() as usize / 8 + 1;
    let encoded = u32::from_le_bytes([bytes[1], bytes[2], bytes[3], bytes[4]]);
    (len < 5).then(|| read(&(encoded >> (32 - 8 * len)).to_le_bytes(), 0))
}

/// The slow path of [`read`]. It is inlined, since a call would make the loop around it spill
/// registers.
#[inline(always)]
fn read_long(bytes: &[u8]) -> (u64, usize) {
    std::hint::cold_path();
    let mut value = 0;
    for (at, &byte) in bytes.iter().take(MAX_LEN).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * at);
        if byte < 0x80 {
            return (value, at + 1);
        }
    }
    (value, MAX_LEN.min(bytes.len() + 1))
}

/// How many varints end in `bytes`.
pub(crate) fn count(bytes: &[u8]) -> usize {
    // Summing in a byte lets the compiler use full-width vectors.
    let ends = |chunk: &[u8]| chunk.iter().map(|byte| !byte >> 7).fold(0, u8::wrapping_add);
    bytes.chunks(128).map(|chunk| usize::from(ends(chunk))).sum()
}

/// How far the varints that end in `word` advance an id, and how many bytes they take. The word
/// must start at a varint. `None` if it holds one of more than three bytes.
#[inline]
pub(crate) fn span(word: u64) -> Option<(u64, usize)> {
    const EVEN: u64 = 0x00ff_00ff_00ff_00ff;
    let sum = |bytes: u64| {
        ((bytes & EVEN) + (bytes >> 8 & EVEN)).wrapping_mul(0x0001_0001_0001_0001) >> 48
    };
    let more = word & MORE;
    if more == 0 {
        return Some((sum(word) + 8, 8));
    }
    if more & more << 8 & more << 16 != 0 {
        return None;
    }
    let ends = more ^ MORE;
    let unfinished = ends.leading_zeros();
    let digits = word & !MORE & u64::MAX >> unfinished;
    // Masks of the bytes that come second or later, and third, in their varint.
    let later = (more << 1).wrapping_mul(0xff);
    let third = later & later << 8;
    let advance = sum(digits + (ends >> 7))
        + sum(digits & later) * ((1 << 7) - 1)
        + sum(digits & third) * ((1 << 14) - (1 << 7));
    Some((advance, 8 - unfinished as usize / 8))
}
