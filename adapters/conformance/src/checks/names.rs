use std::ops::ControlFlow;

use tallymark_core::{CounterStore, Name, Refusal};

use super::{all_counters, all_stocks, refusal};
use crate::Fixture;

/// Two of the longest names, which differ only at the end.
fn longest_names<F: Fixture>() -> [String; 2] {
    let len = F::MAX_NAME_LEN;
    assert!((16..=Name::MAX_LEN).contains(&len), "MAX_NAME_LEN must be from 16 to 200");
    let start = "a".repeat(len % 2) + &"\u{e9}".repeat(len / 2 - 1);
    ["\u{e9}", "ab"].map(|end| start.clone() + end)
}

pub fn any_name_is_data<F: Fixture>(fixture: &F) {
    let [longest, twin] = longest_names::<F>();
    let mut names = [
        "../x",
        "a/b",
        "a\\b",
        "a_b",
        "{x}",
        "CON",
        "con",
        "<b>",
        ".",
        "..",
        " ",
        "x ",
        "x",
        "X",
        "-",
        "%2F",
        "*",
        "'; --",
        "\u{e9}",
        "e\u{301}",
        "x crc32=0",
        "absent name=x",
        &longest,
        &twin,
    ];
    names.sort_unstable();
    let mut store = fixture.open();
    for (name, value) in names.into_iter().zip(1..) {
        assert_eq!(store.next_by(name, value, None).unwrap(), value, "{name:?}");
    }
    let expected: Vec<_> = names.into_iter().map(String::from).zip(1..).collect();
    assert_eq!(all_counters(&mut store), expected);
}

pub fn a_name_that_is_too_long_fails_and_is_not_cut_short<F: Fixture>(fixture: &F) {
    let (mut store, [longest, _]) = (fixture.open(), longest_names::<F>());
    store.next(&longest).unwrap();
    store.init(&longest, 1, false).unwrap();
    let too_long = format!("{longest}x");
    let are_taken = [store.next(&too_long).is_ok(), store.init(&too_long, 2, true).is_ok()];
    assert_eq!(are_taken, [false; 2], "the store took a name longer than MAX_NAME_LEN");
    assert_eq!(all_counters(&mut store), [(longest.clone(), 1)]);
    assert_eq!(all_stocks(&mut store), [(longest, [1, 0, 0])]);
}

pub fn bad_names_are_refused(fixture: &impl Fixture) {
    let mut store = fixture.open();
    for (name, why) in [
        ("", Refusal::NameLength),
        (&"x".repeat(201), Refusal::NameLength),
        ("a\nb", Refusal::NameControl),
        ("a\0", Refusal::NameControl),
        ("\u{85}", Refusal::NameControl),
    ] {
        assert_eq!(refusal(store.next(name)), why);
        assert_eq!(refusal(store.init(name, 1, false)), why);
    }
}

pub fn counters_and_stocks_have_separate_names(fixture: &impl Fixture) {
    let mut store = fixture.open();
    store.next("same").unwrap();
    store.init("same", 7, false).unwrap();
    assert_eq!(all_counters(&mut store), [("same".into(), 1)]);
    store.delete_counter("same").unwrap();
    assert_eq!(all_stocks(&mut store), [("same".into(), [7, 0, 0])]);
}

pub fn listings_are_sorted_and_can_be_paged(fixture: &impl Fixture) {
    let mut store = fixture.open();
    for name in ["b", "d", "B", "c", "a"] {
        store.next(name).unwrap();
        store.init(name, 1, false).unwrap();
    }
    for (after, expected) in [("", "Ba"), ("a", "bc"), ("bb", "cd"), ("c", "d"), ("d", "")] {
        let mut pages = [String::new(), String::new()];
        let mut add = |kind: usize, name: &str| {
            pages[kind].push_str(name);
            if pages[kind].len() < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        store.list_counters(after, &mut |name, _| add(0, name)).unwrap();
        store.list_stocks(after, &mut |name, _| add(1, name)).unwrap();
        assert_eq!(pages, [expected, expected]);
    }
}
