//! Whole numbers, as people and spreadsheets write them.

use super::escape::text_formula;

/// A spreadsheet keeps this many digits of a number, and turns the rest into zeros.
const EXACT_DIGITS: usize = 15;

/// A number that could be read two ways, or has lost digits, is an error that completes the
/// sentence `"1,000" ...`.
pub(super) fn whole(cell: &str) -> Result<i64, &'static str> {
    let as_text = cell.strip_prefix('\'').or_else(|| text_formula(cell));
    let text = as_text.unwrap_or(cell);
    if is_scientific(text) {
        return Err(
            "was rounded by a spreadsheet; format its column as text, and enter every digit",
        );
    }
    let (sign, unsigned) = match text.strip_prefix(['-', '−']) {
        Some(unsigned) => ("-", unsigned),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let digits = digits(unsigned)?;
    let all = digits.trim_start_matches('0');
    // A round number such as 10^18 was more likely typed than rounded.
    let kept = all.trim_end_matches('0').len();
    if as_text.is_none() && all.len() > EXACT_DIGITS && (2..=EXACT_DIGITS).contains(&kept) {
        return Err("looks rounded to 15 digits by a spreadsheet; if it is exact, put ' before it");
    }
    format!("{sign}{digits}").parse().map_err(|_| "does not fit a signed 64-bit integer")
}

pub(super) fn is_scientific(text: &str) -> bool {
    text.split_once(['e', 'E']).is_some_and(|(mantissa, exponent)| {
        mantissa.replace(',', ".").parse::<f64>().is_ok() && exponent.parse::<i32>().is_ok()
    })
}

/// Removes thousands separators, and a fraction of zeros.
fn digits(text: &str) -> Result<String, &'static str> {
    let without_fraction = text.rfind(['.', ',']).and_then(|at| {
        let (integer, mark, fraction) = (&text[..at], &text[at..=at], &text[at + 1..]);
        let is_fraction = is_digits(fraction) && !integer.contains(mark);
        Some((ungrouped(integer).filter(|_| is_fraction)?, fraction))
    });
    match (ungrouped(text), without_fraction) {
        (Some(_), Some(_)) => {
            Err("is ambiguous, as its separator may mark thousands or decimals; write digits alone")
        }
        (Some(digits), None) => Ok(digits),
        (None, Some((digits, fraction))) if fraction.bytes().all(|digit| digit == b'0') => {
            Ok(digits)
        }
        _ => Err("is not a whole number"),
    }
}

/// Reads `1234567`, and `1,234,567` or `12,34,567` with any one of the usual separators.
fn ungrouped(text: &str) -> Option<String> {
    let Some(separator) = text.chars().find(|c| !c.is_ascii_digit()) else {
        return is_digits(text).then(|| text.to_owned());
    };
    let groups: Vec<_> = text.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    let is_grouped = ",.'’_ \u{A0}\u{202F}\u{2009}".contains(separator)
        && groups.iter().all(|group| is_digits(group))
        && first.len() <= 3
        && !first.starts_with('0')
        && [2, 3].iter().any(|&len| middle.iter().all(|group| group.len() == len))
        && last.len() == 3;
    is_grouped.then(|| groups.concat())
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::whole;

    #[test]
    fn numbers_with_one_reading_are_read() {
        for (value, spellings) in [
            (100, &["100", "+100", "0100", "100.0", "100,00", "100.0000", "'100", "=\"100\""][..]),
            (0, &["0", "-0", "0.000"]),
            (-1000, &["-1000", "−1 000", "-1'000", "-1,000.00", "-1.000,0", "-1000.000"]),
            (1_234_567, &["1,234,567", "1.234.567", "12,34,567", "1\u{202F}234\u{202F}567,000"]),
            (i64::MIN, &["-9223372036854775808"]),
            (1_000_000_000_000_000_000, &["1000000000000000000"]),
            (123_456_789_012_345_000, &["'123456789012345000"]),
        ] {
            spellings.iter().for_each(|text| assert_eq!(whole(text), Ok(value), "{text}"));
        }
    }

    #[test]
    fn other_numbers_are_refused_with_the_reason() {
        for (why, spellings) in [
            ("ambiguous", &["1,000", "1.000", "100.000", "-12,345"][..]),
            ("rounded", &["1.2E+17", "1,2E+17", "1e3", "123456789012345000"]),
            (
                "not a whole",
                &["", "1.5", "1,00,0", "1.", ".0", "(5)", "5%", "$5", "--5", "1 2", "١"],
            ),
            ("does not fit", &["9223372036854775808"]),
        ] {
            for text in spellings {
                assert!(whole(text).is_err_and(|error| error.contains(why)), "{text}");
            }
        }
    }
}
