//! Any setting that has a text form, a pattern, or a line of the journal.
//! What is read must write and read back the same.

use std::{fmt, str::FromStr};

use tallymark::{
    Cursor, Date, Format, Id, JournalEntry, JournalKeep, Layout, Name, Number, Pattern, Scope,
    UtcOffset,
    backend::text::{names_in_line, time_of_line},
    parse_duration,
};

pub fn check(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    check_pattern(text);
    check_journal_line(text);
    round_trip::<Cursor>(text);
    round_trip::<Date>(text);
    round_trip::<JournalKeep>(text);
    round_trip::<Format>(text);
    round_trip::<Id>(text);
    round_trip::<Scope>(text);
    round_trip::<UtcOffset>(text);
    if let Some(layout) = round_trip::<Layout>(text) {
        let last = layout.last_valid_time();
        let highest = layout.compose(last, layout.max_worker(), layout.max_sequence()).unwrap();
        assert_eq!(layout.id_range(layout.spec().epoch, last), Ok(Id::new(0)..=highest));
        assert!(layout.decode(highest).unwrap().time <= last && last.to_string().ends_with('Z'));
    }
    if let Ok(id) = serde_json::from_str::<Id>(text) {
        assert!(text.contains(&id.get().to_string()) || text.contains('\\'));
    }
    let _ = (serde_json::from_str::<Layout>(text), parse_duration(text));
}

fn check_pattern(text: &str) {
    let Ok(pattern) = Pattern::new(text) else { return };
    let date = Date::new(9999, 12, 31).unwrap();
    let counter = pattern.counter(date);
    // The counter's name is whole, so it is a pattern for the same text without the padding.
    let unpadded = Pattern::new(Name::new(counter.as_str()).unwrap().as_str()).unwrap();
    let fill = |pattern: Pattern<'_>, value| pattern.fill(Number::new(date, value)).to_string();
    assert_eq!(fill(pattern, i64::MAX), fill(unpadded, i64::MAX));
    assert_ne!(fill(pattern, 1), fill(pattern, 10));
}

fn check_journal_line(text: &str) {
    let Some(entry) = JournalEntry::from_line(Cursor::new(9, 1), text) else { return };
    let line = entry.to_line();
    assert_eq!(JournalEntry::from_line(entry.cursor, &line).as_ref(), Some(&entry));
    assert!(!line.contains('\n') && time_of_line(&line) == Some(entry.time));
    let mut names = entry.stocks().map(|it| it.0).chain([&*entry.name]);
    assert!(names.all(|name| names_in_line(&line).any(|it| it == name)));
}

fn round_trip<T: FromStr + fmt::Display + fmt::Debug + PartialEq>(text: &str) -> Option<T> {
    let value: T = text.parse().ok()?;
    assert_eq!(value.to_string().parse().ok().as_ref(), Some(&value));
    Some(value)
}
