//! Telling whether a file is the only copy of unloaded entities, or of a whole game.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use ecs_group::Decoder as Eids;

use super::SaveError;
use super::frame::{ARCHIVE_ID, Contents, Reader, record, take};
use crate::World;
use crate::world::FileId;

impl World {
    /// Whether this world may still need `file`. A damaged one counts unless what is left of it
    /// shows otherwise, since it may yet be repaired.
    pub(super) fn may_need(&self, mut file: File) -> io::Result<bool> {
        match self.is_awaited(&mut BufReader::new(&file)) {
            Ok(is_awaited) => Ok(is_awaited),
            Err(SaveError::Io(error)) => Err(error),
            Err(SaveError::Empty | SaveError::WrongKind { .. }) => Ok(false),
            Err(SaveError::NotASave) => {
                Ok(last_checksum(&mut file)?.is_some_and(|file| self.awaits(file)))
            }
            Err(_) => Ok(true),
        }
    }

    fn is_awaited(&self, input: &mut dyn Read) -> Result<bool, SaveError> {
        let mut input = Reader::new(input, Contents::Unloaded)?;
        let mut eids = &input.payload[..];
        take::<u64>(&mut eids)?;
        let is_unloaded = |eid| {
            self.column().place_of(eid).is_some_and(|index| self.entities.file_of(index).is_some())
        };
        if !self.checkpoint_awaits(None) && !Eids::new(eids).flatten().any(is_unloaded) {
            return Ok(false);
        }
        while input.kind != record::END {
            input.advance()?;
        }
        Ok(self.awaits(FileId(input.checksum())))
    }

    fn awaits(&self, file: FileId) -> bool {
        self.entities.awaits(file) || self.checkpoint_awaits(Some(file))
    }
}

/// Whether a file begins as an archive does, or as its log. It is left at its start.
pub(super) fn is_archive(mut file: &File) -> io::Result<bool> {
    let mut header = Vec::new();
    file.rewind()?;
    file.take(72).read_to_end(&mut header)?;
    file.rewind()?;
    let is_log = matches!(header[..], [0x37, 0x7f, 0x06, 0x82 | 0x83, ..]);
    Ok(is_log || header.starts_with(b"SQLite format 3\0") && header.get(68..) == Some(&ARCHIVE_ID))
}

/// What a file would be known by, if it were one of ours with a damaged start.
fn last_checksum(file: &mut File) -> io::Result<Option<FileId>> {
    let mut bytes = [0; 4];
    let Some(start) = file.metadata()?.len().checked_sub(4) else { return Ok(None) };
    file.seek(SeekFrom::Start(start))?;
    file.read_exact(&mut bytes)?;
    Ok(Some(FileId(u32::from_le_bytes(bytes))))
}
