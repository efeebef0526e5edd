//! The program's arguments, one a line, which are read but not run; a time; and lines of ids.

use clap::Parser;
use tallymark::UtcOffset;
use tallymark_cli::parsers::{Cli, Lines, TimeArgument, usage_error};

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Err(error) = Cli::try_parse_from(["tallymark"].into_iter().chain(text.split('\n'))) {
        assert!(!usage_error(&error).is_empty());
    }

    for time in text.lines().filter_map(|line| line.parse::<TimeArgument>().ok()) {
        for offset in [-1080, 1080].map(|minutes| UtcOffset::from_minutes(minutes).unwrap()) {
            assert!(time.start(offset) <= time.end(offset));
        }
    }

    let plain = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut lines, mut expected) = (Lines::new(input), plain.lines());
    while let Ok(line) = lines.next(|| Ok(())) {
        assert_eq!(line.as_deref(), expected.next());
        if line.is_none() {
            break;
        }
    }
}
