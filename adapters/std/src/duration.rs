use std::time::Duration;

use crate::{Error, ErrorKind};

/// Reads a span of time as the command line does: `500ms`, `90s`, `10m`, `1h30m` or `2d`.
pub fn parse_duration(text: &str) -> Result<Duration, Error> {
    let expected = "expected a time with its unit, like 500ms, 90s, 10m, 1h30m or 2d";
    // In capitals, `10M` would be months.
    let span = humantime::parse_duration(&text.trim().to_lowercase());
    span.map_err(|_| Error::new(ErrorKind::InvalidInput, expected))
}
