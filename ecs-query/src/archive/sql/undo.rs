//! The *undo record*, which lets the file alone outlast a crash in the middle of a transaction.
//!
//! SQLite keeps the pages that it is about to overwrite in a journal beside the file. A player who
//! moves only the file would lose the journal, and one who restores a backup would get another
//! file's journal. So before SQLite commits, those pages are appended to the file itself. Cutting
//! them off again ends the transaction. `docs/formats.md` specifies the bytes.

use std::io;
use std::io::{Read, Seek, SeekFrom, Write};

/// The magic's length makes the file's length odd, which that of whole pages never is. So nothing
/// that a game has stored can be mistaken for a record.
const MAGIC: [u8; 7] = *b"ECSUNDO";
/// The file's old length, the bytes of the pages, the size of a page, the checksum and the magic.
const FOOTER: usize = 8 + 8 + 4 + 4 + MAGIC.len();

/// The record of the pages in SQLite's journal, for a file that has `len` bytes. `None` if the
/// journal lacks the first page, which every transaction writes.
///
/// A journal is a header of one sector, and then for each page its number, its bytes and a
/// checksum. It has further headers only once pages were written, which SQLite is told to leave for
/// the commit.
#[cfg(not(target_family = "wasm"))]
pub(super) fn of_journal(journal: &[u8], len: u64) -> Option<Vec<u8>> {
    let number = |at: usize| Some(u32::from_be_bytes(*journal.get(at..)?.first_chunk()?) as usize);
    let (sector, size) = (number(20)?, number(24)?);
    let pages = || journal.get(sector..).unwrap_or_default().chunks_exact(4 + size + 4);
    pages().find(|page| page.starts_with(&1u32.to_be_bytes()))?;
    let mut record = Vec::with_capacity(journal.len() + FOOTER);
    pages().for_each(|page| record.extend_from_slice(&page[..4 + size]));
    record.extend([len, record.len() as u64].map(u64::to_be_bytes).as_flattened());
    record.extend((size as u32).to_be_bytes());
    record.extend(crc32fast::hash(&record).to_be_bytes());
    record.extend(MAGIC);
    Some(record)
}

/// If the file ends in a whole record, puts its pages back and returns the length to cut the file
/// to. An incomplete record was being written when the program ended, and no page had changed by
/// then.
pub(super) fn apply(file: &mut (impl Read + Write + Seek)) -> io::Result<Option<u64>> {
    let (end, mut footer) = (file.seek(SeekFrom::End(0))?, [0; FOOTER]);
    let Some(footer_at) = end.checked_sub(FOOTER as u64).filter(|_| end % 2 == 1) else {
        return Ok(None);
    };
    file.seek(SeekFrom::Start(footer_at))?;
    file.read_exact(&mut footer)?;
    let number =
        |at: std::ops::Range<usize>| footer[at].iter().fold(0, |n, &b| n << 8 | u64::from(b));
    let (len, count, size) = (number(0..8), number(8..16), number(16..20));
    let is_possible = |&start: &u64| len <= start && footer.ends_with(&MAGIC);
    let Some(start) = footer_at.checked_sub(count).filter(is_possible) else { return Ok(None) };
    let mut record = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    Read::take(&mut *file, count + 20).read_to_end(&mut record)?;
    if u64::from(crc32fast::hash(&record)) != number(20..24) {
        return Ok(None);
    }
    for page in record[..count as usize].chunks_exact((size as usize).saturating_add(4)) {
        let (number, bytes) = page.split_first_chunk().expect("it has four bytes");
        let at = u64::from(u32::from_be_bytes(*number).saturating_sub(1)) * size;
        if at < len {
            file.seek(SeekFrom::Start(at))?;
            file.write_all(bytes)?;
        }
    }
    Ok(Some(len))
}
