//! Keeps a spreadsheet from running a name as a formula, or turning it into a number or a date.

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Puts an apostrophe before a name that needs one. Such a name also gets one after each semicolon,
/// where a spreadsheet that splits at semicolons would begin a cell.
pub(super) fn escape(name: &str) -> String {
    let lower = name.to_lowercase();
    let is_date = MONTHS.iter().any(|month| lower.starts_with(month))
        && name.contains(|c: char| c.is_ascii_digit());
    let is_plain = name.starts_with(char::is_alphabetic)
        && !name.ends_with(char::is_whitespace)
        && !name.contains([';', '\u{FFFD}'])
        && !is_date
        && !["true", "false"].contains(&lower.as_str());
    if is_plain { name.to_owned() } else { format!("'{}", name.replace(';', ";'")) }
}

/// Undoes [`escape`], for a cell that begins with an apostrophe.
pub(super) fn unescape(cell: &str) -> String {
    cell.strip_prefix('\'').unwrap_or(cell).replace(";'", ";")
}

/// The text in `="007"`, which is how other programs protect a cell.
pub(super) fn text_formula(cell: &str) -> Option<&str> {
    cell.strip_prefix("=\"")?.strip_suffix('"')
}
