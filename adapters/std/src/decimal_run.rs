//! Writes consecutive numbers in decimal, much faster than one by one.

use std::{io::Write, ops::Range};

/// Room for 20 digits and what stands around them, in a size that is copied without a loop.
const SLOT: usize = 32;

/// Appends each number between `before` and `after`, which have at most 12 bytes together.
pub fn write_decimal_run(text: &mut Vec<u8>, numbers: Range<u64>, (before, after): (&str, &str)) {
    let mut first = numbers.start;
    while first < numbers.end {
        let mut slot = [0; SLOT];
        let mut rest = &mut slot[..];
        write!(rest, "{before}{first}{after}").expect("a number fits its slot");
        let width = SLOT - rest.len();
        if first < 100 {
            text.extend_from_slice(&slot[..width]);
            first += 1;
            continue;
        }
        // Within a thousand, only the last three digits differ.
        let endings = &ENDINGS[(first % 1000) as usize..];
        let count = (numbers.end - first).min(endings.len() as u64) as usize;
        let (start, ending_at) = (text.len(), width - after.len() - 3);
        text.resize(start + count * width + SLOT, 0);
        let lines = &mut text[start..];
        for (line, ending) in endings[..count].iter().enumerate() {
            let place = &mut lines[line * width..][..SLOT];
            place.copy_from_slice(&slot);
            place[ending_at..ending_at + 3].copy_from_slice(ending);
        }
        text.truncate(start + count * width);
        first += count as u64;
    }
}

static ENDINGS: [[u8; 3]; 1000] = {
    let (mut endings, mut at) = ([[b'0'; 3]; 1000], 0);
    while at < 1000 {
        endings[at][0] += (at / 100) as u8;
        endings[at][1] += (at / 10 % 10) as u8;
        endings[at][2] += (at % 10) as u8;
        at += 1;
    }
    endings
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consecutive_numbers_carry_into_every_digit() {
        for numbers in [0..12_000, 998_950..1_000_001, 7..7, u64::MAX - 3000..u64::MAX] {
            for (before, after) in [("", ""), ("", "\n"), ("\"", "\",")] {
                let mut text = b"[".to_vec();
                write_decimal_run(&mut text, numbers.clone(), (before, after));
                let expected = numbers.clone().map(|number| format!("{before}{number}{after}"));
                assert_eq!(text, format!("[{}", String::from_iter(expected)).as_bytes());
            }
        }
    }
}
