use std::ops::ControlFlow;

use tallymark_core::{CounterStore, Refusal};

use crate::{Fixture, all_counters, all_stocks, refusal};

pub fn any_name_is_data(fixture: &impl Fixture) {
    let (longest, twin) = ("\u{e9}".repeat(100), "\u{e9}".repeat(99) + "ab");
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
