use std::{sync::Arc, time::Duration};

use tallymark_core::{CounterStore, Day, HoldStore, Request, Transaction, UnixMillis};

use super::SharedStore;
use crate::{InMemory, Store};

fn store() -> Store {
    InMemory::new().clock(|| UnixMillis(1_800_000_000_000)).open().unwrap()
}

#[test]
fn each_call_answers_as_its_twin_does() {
    let (shared, mut owned) = (Arc::new(store()), store());
    macro_rules! compare {
        ($($twin:ident::$name:ident($($argument:expr),*);)*) => {$(
            assert_eq!(
                format!("{:?}", SharedStore::$name(&shared, $($argument),*)),
                format!("{:?}", $twin::$name(&mut owned, $($argument),*)),
                stringify!($name),
            );
        )*};
    }
    // The first round finds nothing stored, and the second finds what the first left.
    for reset in [false, true] {
        compare! {
            CounterStore::counter("c"); CounterStore::delete_counter("c"); CounterStore::next("c");
            CounterStore::next_by("c", 3, Some(10)); CounterStore::set_counter("c", 20);
            CounterStore::next_number("{YYYY}-{N}", Day::Today); CounterStore::next("");
            CounterStore::stock("s"); CounterStore::delete_stock("s"); CounterStore::reserve("s", 1);
            CounterStore::init("s", 8, false); CounterStore::init("s", 9, reset);
            CounterStore::reserve("s", 10); CounterStore::reserve_partial("s", 10);
            CounterStore::complete("s", 1); CounterStore::release("s", 2);
            CounterStore::withdraw("s", 3); CounterStore::restock("s", 4);
            CounterStore::count_stock("s", 50);
        }
        let key = if reset { "second" } else { "first" };
        compare! {
            HoldStore::hold(key); HoldStore::complete_hold(key);
            HoldStore::create_hold(key, &[("s", 5)], Some(Duration::from_secs(1)));
            HoldStore::extend_hold(key, Duration::from_secs(9));
            HoldStore::change_hold(key, &[("s", 6)], Some(1));
            HoldStore::change_hold(key, &[("s", 6)], Some(0));
            HoldStore::complete_hold_so_far(key, &[("s", 1)]);
            HoldStore::complete_hold_in_part("first", &[("s", 2)]); HoldStore::release_hold(key);
            HoldStore::hold(key); CounterStore::stock("s");
        }
    }
}

#[test]
fn a_key_and_a_note_reach_a_call_and_a_transaction() {
    let store = store();
    let requests = [Request::number("{N}", Day::Today)];
    for _ in 0..2 {
        let keyed = SharedStore::with_key(&store, "call");
        assert_eq!(keyed.with_note("why").next("c").unwrap(), 1);
        let keyed = SharedStore::with_key(&store, "whole");
        let replies = keyed.transaction(Transaction::new(&requests)).unwrap();
        assert_eq!(replies[0].number("{N}").unwrap().to_string(), "1");
    }
    let entries = store.journal(&crate::JournalQuery::new()).unwrap().entries;
    assert_eq!(Vec::from_iter(entries.iter().map(|it| it.note.as_deref())), [Some("why"), None]);
}
