//! A file that holds one line of state, twice, each copy in a 512-byte sector of its own:
//!
//! ```text
//! tallymark-KIND 1 generation=7 BODY crc32=1a2b3c4d   (spaces, then a line feed)
//! tallymark-KIND 1 generation=7 BODY crc32=1a2b3c4d   (spaces, then a line feed)
//! ```
//!
//! One write in place replaces both. A crash leaves at most one of them torn, and the other holds
//! the state from before or after the unacknowledged change. Later damage to either leaves its
//! twin, never an older state.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use crc32fast::hash as checksum;
use tallymark_std::{Error, ErrorKind, IoContext, SUSPENDED_OFFSET};

use crate::os::{LockFile, lock_folder, read_start, sync_folder, write_all_at};

const VERSION: u32 = 1;
/// The version of the records in a store that has moved.
const MOVED: u32 = VERSION + SUSPENDED_OFFSET as u32;
/// The name under which a new file is written, before it gets its own.
pub(crate) const DRAFT: &str = ".draft";
const COPY_LEN: usize = 512;
const CRC_KEY: &str = " crc32=";

/// One use of the format.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kind {
    pub name: &'static str,
    /// What to do about a damaged file of this kind.
    pub remedy: &'static str,
}

/// The newest valid copy in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    /// 0 until the first write.
    generation: u64,
    pub body: String,
    /// A copy that is damaged or out of date.
    stale_copy: Option<usize>,
}

impl Record {
    /// Whether the file is as it was created, and so may not outlast a power cut.
    pub fn is_new(&self) -> bool {
        self.generation == 0
    }
}

impl Kind {
    /// Creates the file unless it exists. It appears whole, so an empty file is always damage.
    pub fn create(self, path: &Path, body: &str) -> Result<(), Error> {
        let folder = folder_of(path);
        let _adding = lock_folder(folder)?;
        if fs::symlink_metadata(path).is_ok() {
            return Ok(());
        }
        let (draft, bytes) = (folder.join(DRAFT), self.encode(VERSION, 0, body)?);
        let _ = fs::remove_file(&draft);
        let written = fs::File::create_new(&draft).and_then(|mut file| {
            file.write_all(&bytes)?;
            file.sync_data()
        });
        written.and_then(|()| fs::rename(&draft, path)).doing("create", path)
    }

    pub fn read(self, file: &LockFile) -> Result<Record, Error> {
        let mut buffer = [0; 2 * COPY_LEN];
        let bytes = read_start(file.file(), &mut buffer).doing("read", file.path())?;
        let (first, second) = bytes.split_at(bytes.len().min(COPY_LEN));
        let decoded = self.decode(first, file.path())?;
        let copies =
            [decoded, if second == first { decoded } else { self.decode(second, file.path())? }];
        let newest = copies.iter().flatten().max_by_key(|(generation, _)| *generation);
        let &(generation, body) = newest.ok_or_else(|| self.damaged(file.path()))?;
        let stale_copy = copies.iter().position(|copy| *copy != Some((generation, body)));
        Ok(Record { generation, body: body.to_owned(), stale_copy })
    }

    /// Replaces `old`, which was read under the lock that the caller still holds.
    pub fn write(self, file: &LockFile, old: &Record, body: &str, sync: bool) -> Result<(), Error> {
        self.write_as(VERSION, file, old, body, sync)
    }

    /// Gives `old` the version that older releases refuse, or its plain version again.
    pub fn mark_moved(self, file: &LockFile, old: &Record, is_moved: bool) -> Result<(), Error> {
        self.write_as(if is_moved { MOVED } else { VERSION }, file, old, &old.body, true)
    }

    fn write_as(
        self,
        version: u32,
        file: &LockFile,
        old: &Record,
        body: &str,
        sync: bool,
    ) -> Result<(), Error> {
        if old.is_new() {
            // Whoever created the file may have died before its name was durable.
            sync_folder(folder_of(file.path()))?;
        }
        if let Some(stale) = old.stale_copy {
            // Otherwise this write could tear the only good copy.
            let copy = self.encode(version, old.generation, &old.body)?;
            write_at(file, stale * COPY_LEN, &copy[..COPY_LEN], true)
                .doing("write", file.path())?;
        }
        let generation = old.generation.saturating_add(1);
        if let Err(error) = write_at(file, 0, &self.encode(version, generation, body)?, sync) {
            // The caller hears of a failure, so take back what may have reached the cache.
            let _ = write_at(file, 0, &self.encode(version, old.generation, &old.body)?, sync);
            return Err(error).doing("write", file.path());
        }
        Ok(())
    }

    /// Replaces whatever a damaged file holds.
    pub fn overwrite(self, file: &LockFile, body: &str) -> Result<(), Error> {
        write_at(file, 0, &self.encode(VERSION, 0, body)?, true).doing("write", file.path())
    }

    pub fn damaged(self, path: &Path) -> Error {
        Error::new(ErrorKind::Damaged, format!("{} is damaged; {}", path.display(), self.remedy))
    }

    /// Both copies.
    fn encode(
        self,
        version: u32,
        generation: u64,
        body: &str,
    ) -> Result<[u8; 2 * COPY_LEN], Error> {
        let too_long = |_| Error::new(ErrorKind::Other, "a record outgrew its sector");
        let mut bytes = [b' '; 2 * COPY_LEN];
        let mut line = io::Cursor::new(&mut bytes[..COPY_LEN - 1]);
        write!(line, "tallymark-{} {version} generation={generation} {body}", self.name)
            .map_err(too_long)?;
        let crc = checksum(&line.get_ref()[..line.position() as usize]);
        write!(line, "{CRC_KEY}{crc:08x}").map_err(too_long)?;
        bytes[COPY_LEN - 1] = b'\n';
        bytes.copy_within(..COPY_LEN, COPY_LEN);
        Ok(bytes)
    }

    /// The generation and body of a valid copy.
    fn decode<'a>(self, copy: &'a [u8], path: &Path) -> Result<Option<(u64, &'a str)>, Error> {
        let checked = || {
            let line = str::from_utf8(without_padding(copy)).ok()?;
            let (line, crc) = line.split_at_checked(line.len().checked_sub(8)?)?;
            let line = line.strip_suffix(CRC_KEY)?;
            let valid = u32::from_str_radix(crc, 16) == Ok(checksum(line.as_bytes()));
            let rest = line.strip_prefix("tallymark-")?.strip_prefix(self.name)?;
            let (version, rest) = rest.strip_prefix(' ')?.split_once(' ')?;
            valid.then_some((version.parse::<u32>().ok()?, rest))
        };
        match checked() {
            Some((VERSION | MOVED, mut rest)) => {
                Ok(take_field(&mut rest, "generation").map(|generation| (generation, rest)))
            }
            Some((version, _)) if version > VERSION => Err(newer_format(path)),
            _ => Ok(None),
        }
    }
}

pub(crate) fn newer_format(path: &Path) -> Error {
    let message =
        format!("{} comes from a newer release; upgrade Tallymark to use it", path.display());
    Error::new(ErrorKind::NewerFormat, message)
}

/// Whether one file's content is the trouble, so that other files may still serve.
pub(crate) fn is_unreadable(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Damaged | ErrorKind::NewerFormat)
}

/// Takes `key=value` and the space after it from the front of a body.
pub(crate) fn take_field<T: std::str::FromStr>(body: &mut &str, key: &str) -> Option<T> {
    let (field, rest) = body.split_once(' ').unwrap_or((body, ""));
    let value = field.strip_prefix(key)?.strip_prefix('=')?.parse().ok()?;
    *body = rest;
    Some(value)
}

/// Trimming both ends also reads a file whose line ends were converted while it was copied.
fn without_padding(copy: &[u8]) -> &[u8] {
    let mut line = copy.strip_suffix(b"\n").unwrap_or(copy);
    while let Some(shorter) = line.strip_suffix(&[b' '; 16]) {
        line = shorter;
    }
    line.trim_ascii()
}

fn write_at(file: &LockFile, offset: usize, bytes: &[u8], sync: bool) -> io::Result<()> {
    write_all_at(file.file(), offset as u64, bytes)?;
    if sync { file.file().sync_data() } else { Ok(()) }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
