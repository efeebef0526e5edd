//! The file that has a device's credential. No error quotes from it, since it has a secret.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use tallymark::devices::DeviceCredential;
use tallymark_http::Client;
use tallymark_transfer::read_text;

use crate::failure::{Failure, warn};

/// Several times the longest credential.
const MAX_BYTES: usize = 16 << 10;

/// Reads it as any editor saved it.
pub fn read(path: &Path) -> Result<DeviceCredential, Failure> {
    if path.to_string_lossy().trim_start().starts_with("tallymark-device ") {
        return Err(Failure::bad_input("give the name of the credential's file, not its text"));
    }
    let name = format!("the credential in {}", path.display());
    let bad = |why: &dyn std::fmt::Display| Failure::BadInput(format!("cannot read {name}: {why}"));
    let file = File::open(path).map_err(|why| bad(&why))?;
    let text = read_text(&name, file, MAX_BYTES, warn).map_err(Failure::bad_input)?;
    text.parse().map_err(|why| bad(&why))
}

/// A client that acts as the device, and so can only enrol it and post its reports.
pub fn client(url: &str, credential: &DeviceCredential) -> Result<Client, Failure> {
    Ok(Client::new(url, Some(&credential.credential.token().to_string()))?)
}

/// An empty file that only its owner can read. It is removed when dropped, unless it was filled.
pub struct NewFile {
    file: File,
    path: PathBuf,
    is_filled: bool,
}

impl NewFile {
    /// Never replaces a file, which may have another device's only credential.
    pub fn create(path: &Path) -> Result<Self, Failure> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create_new(true).open(path).map_err(|why| {
            Failure::BadInput(match why.kind() {
                io::ErrorKind::AlreadyExists => {
                    format!("{} exists, and is never replaced; name a new file", path.display())
                }
                _ => format!("cannot create {}: {why}", path.display()),
            })
        })?;
        Ok(Self { file, path: path.into(), is_filled: false })
    }

    /// Returns once the file would survive a power cut.
    pub fn fill(mut self, credential: &DeviceCredential) -> io::Result<()> {
        self.file.write_all(format!("{}\n", credential.to_text().trim_end()).as_bytes())?;
        self.file.sync_all()?;
        self.is_filled = true;
        // Not every system can open or sync a folder, and the credential is in its file all the same.
        let folder = std::path::absolute(&self.path).map(|path| path.with_file_name(""));
        let _ = folder.and_then(File::open).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        if !self.is_filled {
            let _ = fs::remove_file(&self.path);
        }
    }
}
