//! The program's arguments, one a line, which are read but not run; a time; lines of ids; and the
//! server's configuration.

use clap::Parser;
use tallymark::UtcOffset;
use tallymark_cli::parsers::{Cli, Lines, TimeArgument, read_config, usage_error};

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

    if let Err(error) = read_config(&text) {
        let line = error.strip_prefix("c.toml, line ").and_then(|it| it.split_once(": "));
        let line: usize = line.expect(&error).0.parse().unwrap();
        assert!((1..=text.split('\n').count()).contains(&line), "{error}");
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
