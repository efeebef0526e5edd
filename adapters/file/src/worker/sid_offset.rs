//! The one offset of a folder's Sids. A Sid spells local time, so under two offsets two different
//! ids can have the same Sid.

use std::path::PathBuf;

use tallymark_core::UtcOffset;
use tallymark_std::{Error, ErrorKind};

use super::WorkerFolder;
use crate::{
    os::LockFile,
    record::{Kind, Record, take_field},
};

const OFFSET_FILE: Kind = Kind {
    name: "sid-offset",
    remedy: "delete it, then give the UTC offset that this folder's Sids have always had",
};

impl WorkerFolder {
    /// The offset of the Sids made from this folder, if there were any.
    pub fn sid_offset(&self) -> Result<Option<UtcOffset>, Error> {
        let Some(file) = LockFile::open_to_read(&self.offset_path())? else { return Ok(None) };
        file.wait_shared()?;
        Ok(Some(read(&file)?.0))
    }

    /// An error if Sids with this offset, by default UTC, could repeat the folder's earlier ones.
    pub fn check_sid_offset(&self, given: Option<UtcOffset>) -> Result<(), Error> {
        let (folder, offset) = (self.path().display(), given.unwrap_or_default());
        let message = match self.sid_offset()? {
            Some(stored) if stored != offset => format!(
                "Sids from {folder} have the UTC offset {stored}, and with {offset} they could \
                 repeat; set the UTC offset (TALLYMARK_UTC_OFFSET) to {stored}"
            ),
            _ if given.is_none() && self.is_used_by_java()? => format!(
                "Java has used {folder} and writes Sids in local time; set the UTC offset \
                 (TALLYMARK_UTC_OFFSET) to that of Java"
            ),
            None if given.is_none() && self.expects_java()? => format!(
                "Java is set up to use {folder} and writes Sids in local time; set the UTC offset \
                 (TALLYMARK_UTC_OFFSET) to that of Java"
            ),
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::InvalidInput, message))
    }

    /// Checks the offset, and if it is the folder's first, records it.
    #[doc(hidden)]
    pub fn admit_sids(&self, given: Option<UtcOffset>) -> Result<(), Error> {
        self.check_sid_offset(given)?;
        let path = self.offset_path();
        OFFSET_FILE.create(&path, &format!("offset={}", given.unwrap_or_default()))?;
        let file = LockFile::open(&path)?.ok_or_else(|| OFFSET_FILE.damaged(&path))?;
        file.wait_exclusive()?;
        let (_, record) = read(&file)?;
        if record.is_new() {
            OFFSET_FILE.write(&file, &record, &record.body, true)?;
        }
        drop(file);
        // Another process may have been first.
        self.check_sid_offset(given)
    }

    fn offset_path(&self) -> PathBuf {
        self.state_dir().join(OFFSET_FILE.name)
    }
}

fn read(file: &LockFile) -> Result<(UtcOffset, Record), Error> {
    let record = OFFSET_FILE.read(file)?;
    let offset = take_field(&mut record.body.as_str(), "offset");
    Ok((offset.ok_or_else(|| OFFSET_FILE.damaged(file.path()))?, record))
}
