use std::time::Duration;

use crate::{Error, ErrorKind};

/// Reads a span of time as the command line does: `500ms`, `90s`, `10m`, `1h30m` or `2d`.
pub fn parse_duration(text: &str) -> Result<Duration, Error> {
    let expected = "expected a time with its unit, like 500ms, 90s, 10m, 1h30m or 2d";
    // In capitals, `10M` would be months.
    let span = humantime::parse_duration(&text.trim().to_lowercase());
    span.map_err(|_| Error::new(ErrorKind::InvalidInput, expected))
}

/// Writes whole milliseconds in the largest unit that is exact, as [`parse_duration`] reads them.
pub fn duration_text(span: Duration) -> String {
    let ms = span.as_millis();
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
    let (len, unit) = units.into_iter().find(|unit| ms.is_multiple_of(unit.0)).unwrap_or((1, "ms"));
    format!("{}{unit}", ms / len)
}
