//! Makes changes to the rows atomic and durable. Nothing here is particular to Tallymark but the errors.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use tallymark::{Error, ErrorKind, backend::outcome_unknown};

use crate::rows::Rows;

#[derive(Debug)]
pub struct TextFile {
    folder: PathBuf,
}

impl TextFile {
    /// A missing folder is an error, since a mistyped one would start every counter again.
    pub fn in_folder(folder: &Path) -> Result<Self, Error> {
        Ok(Self { folder: folder.canonicalize().map_err(|cause| failed(folder, cause))? })
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join("store.txt")
    }

    /// Runs `work` under a lock, and stores what it has changed unless it fails.
    pub fn update<T>(&self, work: impl FnOnce(&mut Rows) -> Result<T, Error>) -> Result<T, Error> {
        let failed = |cause| failed(&self.path(), cause);
        // The lock is on the folder, because each change replaces the file.
        let folder = File::open(&self.folder).map_err(failed)?;
        folder.lock().map_err(failed)?;
        let mut rows = match fs::read(self.path()) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Rows::default(),
            read => Rows::parse(&read.map_err(failed)?).ok_or_else(|| {
                Error::new(ErrorKind::Damaged, format!("{} is damaged", self.path().display()))
            })?,
        };
        let done = work(&mut rows)?;
        if rows.have_changed() {
            self.replace(&rows.to_text()).map_err(failed)?;
        }
        // Also with no change: an answer may rest on one whose writer died before this step. If it
        // fails, the new file is in place, but may not survive a power cut.
        folder.sync_all().map_err(|cause| outcome_unknown(failed(cause)))?;
        Ok(done)
    }

    fn replace(&self, text: &str) -> io::Result<()> {
        let draft = self.folder.join("store.new");
        let mut file = File::create(&draft)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(draft, self.path())
    }
}

fn failed(path: &Path, cause: io::Error) -> Error {
    Error::with_source(ErrorKind::Io, format!("cannot use {}: {cause}", path.display()), cause)
}
