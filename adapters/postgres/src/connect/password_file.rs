//! libpq's password file, whose lines are `host:port:database:user:password`.

use std::{fs, io, path::Path};

use tokio_postgres::Config;

use super::host::Host;

/// Reads the file each time, so that a password can be changed. An error says why it was not used.
pub(super) fn find(path: &Path, host: &Host, config: &Config) -> Result<Option<String>, String> {
    let text = match read_private(path) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(why) => return Err(format!("the password file was not used: {why}")),
    };
    let wanted = [
        host.name_in_password_file(),
        &host.port.to_string(),
        config.get_dbname().unwrap_or_default(),
        config.get_user().unwrap_or_default(),
    ];
    Ok(text.lines().find_map(|line| password(line, wanted)))
}

fn read_private(path: &Path) -> io::Result<Vec<u8>> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&fs::metadata(path)?) & 0o077 != 0 {
        return Err(io::Error::other("others have access to it; set its mode to 0600"));
    }
    fs::read(path)
}

/// A comment needs no care, as no host begins with `#`.
fn password(mut line: &str, wanted: [&str; 4]) -> Option<String> {
    for wanted in wanted {
        line = line.strip_prefix("*:").or_else(|| {
            let (value, rest) = field(line);
            rest.filter(|_| value == wanted)
        })?;
    }
    Some(field(line).0)
}

/// The first field without its escapes, and what follows its colon.
fn field(line: &str) -> (String, Option<&str>) {
    let (mut value, mut chars) = (String::new(), line.chars());
    loop {
        match chars.next() {
            None => return (value, None),
            Some(':') => return (value, Some(chars.as_str())),
            Some('\\') => value.push(chars.next().unwrap_or('\\')),
            Some(other) => value.push(other),
        }
    }
}
