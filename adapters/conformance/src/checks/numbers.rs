//! Numbers with a pattern.

use std::time::Duration;

use tallymark::{CounterStore, Day, HoldStore, Refusal, Store};

use super::{all_counters, refusal};
use crate::{Fixture, TimedFixture};

fn on(date: &str) -> Day<'static> {
    Day::On(date.parse().unwrap())
}

pub fn a_number_starts_again_when_the_text_around_it_changes(fixture: &impl Fixture) {
    let mut store = fixture.open();
    store.set_counter("{{{N}}}", 99).unwrap();
    for (pattern, date, text) in [
        ("I-{YYYY}-{N:6}", "2026-11-30", "I-2026-000001"),
        ("I-{YYYY}-{N}", "2026-12-31", "I-2026-2"),
        ("I-{YYYY}-{N:3}", "2027-01-01", "I-2027-001"),
        ("{YY}{MM}{DD}{N}", "2005-02-03", "0502031"),
        ("{{{N:2}}}", "2026-11-30", "{100}"),
        ("{N:19}", "2026-11-30", "0000000000000000001"),
    ] {
        assert_eq!(store.next_number(pattern, on(date)).unwrap().to_string(), text);
    }
    assert_eq!(store.next_number("{N}", Day::Today).unwrap().to_string(), "2");
    let counters =
        [("050203{N}", 1), ("I-2026-{N}", 2), ("I-2027-{N}", 1), ("{N}", 2), ("{{{N}}}", 100)];
    assert_eq!(all_counters(&mut store), counters.map(|(name, value)| (name.to_owned(), value)));
}

pub fn bad_patterns_are_refused(fixture: &impl Fixture) {
    let mut store = fixture.open();
    for (patterns, expected) in [
        (&["I-{YYYY}", "{N}{N:2}", "{{N}}"][..], Refusal::NumberFieldCount),
        (&["{N", "{N}}", "{n}", "{YYY}{N}", "{}{N}", "}{N}"], Refusal::BadPattern),
        (&["{N:0}", "{N:20}", "{N:}", "{N:x}", "{N:+6}"], Refusal::BadWidth),
        (&[""], Refusal::NameLength),
        (&["{N}\n"], Refusal::NameControl),
    ] {
        for pattern in patterns {
            assert_eq!(
                refusal(store.next_number(pattern, on("2026-11-30"))),
                expected,
                "{pattern}"
            );
        }
    }
    assert_eq!(all_counters(&mut store), []);
}

pub fn a_repeat_gives_the_first_text_after_midnight(fixture: &impl TimedFixture<Store = Store>) {
    const PATTERN: &str = "{YYYY}-{MM}-{DD}/{N}";
    let mut store = fixture.open();
    // In 13 hours it is midnight in one of these, which are 12 hours apart.
    let days = [("utc", Day::Today), ("far", Day::TodayIn("Etc/GMT-12"))];
    let take = |store: &mut Store| {
        days.map(|(key, day)| store.with_key(key).next_number(PATTERN, day).unwrap())
    };
    let first = take(&mut store);
    fixture.pass_time(&mut store, Duration::from_hours(13));
    assert_eq!(take(&mut store), first);
    assert_eq!(all_counters(&mut store).iter().map(|it| it.1).sum::<i64>(), 2);

    let same_date = Day::On(first[0].number().date);
    assert_eq!(refusal(store.with_key("utc").next_number(PATTERN, same_date)), Refusal::KeyReused);
    assert_eq!(refusal(store.with_key("utc").next_number("{N}", Day::Today)), Refusal::KeyReused);
}

pub fn time_zones_have_dates_of_their_own(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = fixture.open();
    let mut date = |zone| store.next_number("{DD}/{N}", Day::TodayIn(zone)).unwrap().number().date;
    // They are 25 hours apart.
    assert!(date("Pacific/Pago_Pago") < date("Pacific/Kiritimati"));
    for zone in ["Europe/Atlantis", "", "../../etc/passwd", "Etc/Unknown"] {
        assert_eq!(
            refusal(store.next_number("x{N}", Day::TodayIn(zone))),
            Refusal::UnknownTimeZone
        );
    }
    assert_eq!(store.counter("x{N}").unwrap(), None);
}
