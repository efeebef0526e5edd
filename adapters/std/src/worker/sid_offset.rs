//! The offset of a folder's Sids.
//!
//! A Sid spells local time. Moving the offset west brings the last hours round again, and with
//! them the same Sids. Moving it east only skips some.

use tallymark_core::UtcOffset;

use super::WorkerFolder;
use crate::{
    Error, ErrorKind, Warner, Warning,
    os::LockFile,
    record::{Kind, take_field},
};

const OFFSET_FILE: Kind = Kind {
    name: "sid-offset",
    remedy: "delete it, then give the UTC offset that this folder's Sids have always had",
};

impl WorkerFolder {
    /// Checks that Sids with this offset (by default UTC) cannot repeat the folder's earlier ones,
    /// and records it.
    pub fn admit_sids(&self, given: Option<UtcOffset>, warner: &Warner) -> Result<(), Error> {
        if given.is_none() && self.is_used_by_java()? {
            let message = format!(
                "Java has used {} and writes Sids in local time; give that UTC offset with \
                 --utc-offset or TALLYMARK_UTC_OFFSET",
                self.path().display()
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let (offset, path) = (given.unwrap_or_default(), self.state_dir().join(OFFSET_FILE.name));
        let body = format!("offset={offset}");
        if !path.exists() {
            OFFSET_FILE.create(&path, &body)?;
        }
        let file = LockFile::open(&path)?.ok_or_else(|| OFFSET_FILE.damaged(&path))?;
        file.wait_exclusive()?;
        let record = OFFSET_FILE.read(&file)?;
        let stored: UtcOffset = take_field(&mut record.body.as_str(), "offset")
            .ok_or_else(|| OFFSET_FILE.damaged(&path))?;
        // Nobody chose the default, so it must not move the offset either way.
        if offset < stored || (given.is_none() && offset != stored) {
            let message = format!(
                "Sids from {} have the UTC offset {stored}, and with {offset} they could repeat; \
                 give {stored} with --utc-offset or TALLYMARK_UTC_OFFSET",
                self.path().display()
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        if offset != stored || record.is_new() {
            OFFSET_FILE.write(&file, &record, body, true)?;
        }
        if offset != stored {
            warner.warn(&Warning::SidOffsetMoved { from: stored, to: offset });
        }
        Ok(())
    }
}
