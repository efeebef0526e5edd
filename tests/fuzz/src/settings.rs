//! Any setting that has a text form. What is read must write and read back the same.

use std::{fmt, str::FromStr};

use tallymark::{Format, Id, Layout, Scope, UtcOffset, parse_duration};

pub fn check(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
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

fn round_trip<T: FromStr + fmt::Display + fmt::Debug + PartialEq>(text: &str) -> Option<T> {
    let value: T = text.parse().ok()?;
    assert_eq!(value.to_string().parse().ok().as_ref(), Some(&value));
    Some(value)
}
