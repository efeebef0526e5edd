//! The values that arguments take, with errors that say what is expected.

use std::{ops::RangeInclusive, path::Path};

use tallymark::MAX_LANES;

/// Reads a count of at least 1.
pub fn positive(text: &str) -> Result<u64, String> {
    amount(text)
        .ok()
        .filter(|&count| count > 0)
        .ok_or("expected a whole number of 1 or more".into())
}

/// Reads a count that may be 0.
pub fn amount(text: &str) -> Result<u64, String> {
    text.trim().parse().map_err(|_| "expected a whole number of 0 or more".into())
}

/// Reads `NAME=N`.
pub fn item(text: &str) -> Result<(String, u64), String> {
    let (name, units) =
        text.rsplit_once('=').ok_or("expected a stock's name, = and a number, like seats=2")?;
    Ok((name.to_owned(), amount(units)?))
}

pub fn revision(text: &str) -> Result<u32, String> {
    text.trim().parse().map_err(|_| format!("expected a whole number from 0 to {}", u32::MAX))
}

pub fn lanes(text: &str) -> Result<u16, String> {
    text.trim().parse().map_err(|_| format!("expected a whole number from 1 to {MAX_LANES}"))
}

pub fn spread(text: &str) -> Result<u16, String> {
    text.trim().parse().map_err(|_| "expected a power of two, such as 8".into())
}

pub fn worker_id(text: &str) -> Result<u32, String> {
    text.trim()
        .parse()
        .map_err(|_| "expected a whole number that fits the layout's worker bits".into())
}

pub fn worker_range(text: &str) -> Result<RangeInclusive<u32>, String> {
    let (first, last) = text.split_once('-').ok_or("expected a range like 512-1023")?;
    Ok(worker_id(first)?..=worker_id(last)?)
}

/// Reads a counter's value.
pub fn integer(text: &str) -> Result<i64, String> {
    let range = || format!("expected a whole number from {} to {}", i64::MIN, i64::MAX);
    text.trim().parse().map_err(|_| range())
}

/// Whether a store's URL was given for a file. Do not echo it then, as it may have a password.
pub fn is_url(file: &Path) -> bool {
    let text = file.to_string_lossy();
    text.split_once("://").is_some_and(|(scheme, _)| !Path::new(&format!("{scheme}:")).exists())
}
