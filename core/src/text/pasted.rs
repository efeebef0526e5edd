//! What clings to an id that went through a clipboard, a document or a spreadsheet.

use crate::TextError;

/// Strips the wrapping, and refuses a number that has been floating-point and lost its last digits.
pub(super) fn clean(text: &str) -> Result<&str, TextError> {
    let text = text.trim_matches(is_wrapping);
    // `="123"` is how exports keep a spreadsheet from rounding.
    let text = text.strip_prefix("=\"").unwrap_or(text);
    if text.is_empty() {
        Err(TextError::Empty)
    } else if is_scientific(text)
        || text.strip_suffix(".0").is_some_and(|whole| is_numeric(whole, b""))
    {
        Err(TextError::Rounded)
    } else {
        Ok(text)
    }
}

fn is_wrapping(character: char) -> bool {
    character.is_whitespace()
        || matches!(
            character,
            '"' | '\'' | '`' | ',' | ';'
            | '\u{2018}'..='\u{201F}' // typographic quotes
            | '\u{200B}'..='\u{200F}' // zero-width and direction marks
            | '\u{FEFF}'
        )
}

/// `1.49347E+14`, `1,49347E+14` or `1E+14`. A bare `E` among digits is base32.
fn is_scientific(text: &str) -> bool {
    let Some((mantissa, exponent)) = text.split_once(['e', 'E']) else { return false };
    is_numeric(mantissa, b".,") && is_numeric(exponent, b"+") && text.contains(['.', ',', '+'])
}

fn is_numeric(text: &str, marks: &[u8]) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit() || marks.contains(&byte))
}
