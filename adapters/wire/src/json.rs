//! Whole numbers from languages that have only floating-point ones, and write 2 as `2.0`.

/// A floating-point number keeps this many decimal digits for certain.
const EXACT_DIGITS: usize = 15;

/// Calls `read` on the JSON. If that fails, and the JSON has whole numbers with a fraction or an
/// exponent, calls it again with those as plain integers.
pub fn with_whole_numbers<T, E>(json: &[u8], read: impl Fn(&[u8]) -> Result<T, E>) -> Result<T, E> {
    read(json).or_else(|error| match rewritten(json) {
        plain if plain == json => Err(error),
        plain => read(&plain),
    })
}

fn rewritten(mut json: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(json.len());
    while let Some(&first) = json.first() {
        let in_number = |byte: &&u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
        let (token, rest) = json.split_at(match first {
            b'"' => string_len(json),
            _ => json.iter().take_while(in_number).count().max(1),
        });
        match whole(token) {
            // Padded, so that an error's column is still that of the request.
            Some(number) => plain.extend(format!("{number:<0$}", token.len()).bytes()),
            None => plain.extend(token),
        }
        json = rest;
    }
    plain
}

fn string_len(json: &[u8]) -> usize {
    let mut at = 1;
    while at < json.len() && json[at] != b'"' {
        at += if json[at] == b'\\' { 2 } else { 1 };
    }
    json.len().min(at + 1)
}

/// `None` for a number that may have been rounded, on its way here or by this reading.
fn whole(token: &[u8]) -> Option<i64> {
    let text = str::from_utf8(token).ok().filter(|text| text.contains(['.', 'e', 'E']))?;
    let value: f64 = serde_json::from_str(text).ok()?;
    let digits = text.split(['e', 'E']).next()?.replace(['-', '.'], "");
    let digits = digits.trim_matches('0').len();
    let is_exact = digits <= EXACT_DIGITS && (value != 0.0 || digits == 0) && value.abs() < 1e15;
    (is_exact && value.fract() == 0.0).then_some(value as i64)
}
