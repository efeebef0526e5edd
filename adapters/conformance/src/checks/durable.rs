use tallymark_core::CounterStore;

use super::{all_counters, all_stocks};
use crate::Fixture;

pub fn every_change_outlives_its_handle(fixture: &impl Fixture) {
    for value in 1..=3 {
        assert_eq!(fixture.open().next("kept").unwrap(), value);
    }
    fixture.open().next("gone").unwrap();
    fixture.open().delete_counter("gone").unwrap();
    fixture.open().init("seats", 9, false).unwrap();
    fixture.open().reserve("seats", 5).unwrap();
    fixture.open().complete("seats", 2).unwrap();
    assert_eq!(all_counters(&mut fixture.open()), [("kept".into(), 3)]);
    assert_eq!(all_stocks(&mut fixture.open()), [("seats".into(), [4, 3, 2])]);
}
