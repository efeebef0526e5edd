//! The file that a backup is written to until it is whole. It is locked meanwhile, so one that is not
//! locked was left by a process that was killed.

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use tempfile::NamedTempFile;

const PREFIX: &str = ".tallymark-backup-";
const SUFFIX: &str = ".partial";

pub fn new_draft(folder: &Path) -> io::Result<NamedTempFile> {
    loop {
        let draft = tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX).tempfile_in(folder)?;
        // Where locks fail, no other backup can lock it and remove it either.
        let _ = draft.as_file().lock();
        // Another backup may have removed it just before it was locked.
        if draft.path().try_exists()? {
            return Ok(draft);
        }
    }
}

/// One that cannot be removed, such as another user's, is no reason to go without a backup.
pub fn remove_abandoned_drafts(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_named = |name: &str| name.starts_with(PREFIX) && name.ends_with(SUFFIX);
        if entry.file_name().to_str().is_some_and(is_named)
            && entry.file_type().is_ok_and(|it| it.is_file())
            && let Ok(file) = File::options().write(true).open(entry.path())
            && file.try_lock().is_ok()
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}
