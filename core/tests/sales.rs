//! Transactions and numbers with no heap and no calendar. The conformance kit has the rest.

use std::ops::ControlFlow;

use tallymark_core::{
    CounterOp, CounterStore, Date, Day, HoldOp, HoldStore, MemoryFull, MemoryStore, Name, Outcome,
    Refusal, Reply, Request, Stock, StockOp, StockOutcome, StoreError, Transaction,
    TransactionError, UnixMillis,
};

type Memory = MemoryStore<2, 16, 2, 2>;

const NUMBER: Request<'_> = Request::number("{YY}/{N}", Day::Today);
const SALE: [Request<'_>; 2] = [NUMBER, Request::hold("h", HoldOp::Complete)];

fn transact(
    store: &mut Memory,
    transaction: Transaction<'_>,
) -> Result<String, TransactionError<MemoryFull>> {
    let mut replies = [Reply::new(Outcome::Done, false); 3];
    store.transaction(transaction, &mut replies)?;
    Ok(replies[0].number(NUMBER.name)?.to_string())
}

#[test]
fn a_store_with_no_heap_applies_a_transaction_whole_and_once() {
    let mut store = Memory::new();
    store.set_time(UnixMillis(1_798_761_599_999));
    store.init("seats", 1, false).unwrap();
    let sale = Transaction::new(&SALE).with_key("pay");
    assert_eq!(transact(&mut store, sale), Err(TransactionError::at(1, Refusal::NoHold)));
    store.create_hold("h", &[("seats", 1)], None).unwrap();
    assert_eq!(transact(&mut store, sale).unwrap(), "26/1");

    store.set_time(UnixMillis(1_798_761_600_000));
    assert_eq!(transact(&mut store, sale).unwrap(), "26/1");
    assert_eq!(
        transact(&mut store, Transaction::new(&SALE)),
        Err(TransactionError::at(1, Refusal::AlreadyApplied))
    );
    assert_eq!(transact(&mut store, Transaction::new(&[NUMBER])).unwrap(), "27/1");
}

#[test]
fn a_transaction_that_does_not_fit_changes_nothing() {
    let mut store = Memory::new();
    let [a, b] = ["a", "b"].map(|name| Request::counter(name, CounterOp::NEXT));
    let (too_many_names, too_many_answers) = ([NUMBER, a, b], [NUMBER; 3]);
    for (transaction, expected) in [
        (Transaction::new(&too_many_names), StoreError::Store(MemoryFull::Names { max: 2 })),
        (
            Transaction::new(&too_many_answers).with_key("k"),
            StoreError::Store(MemoryFull::Operations { max: 2 }),
        ),
        (Transaction::new(&[NUMBER; 4]), Refusal::OperationCount.into()),
    ] {
        assert_eq!(transact(&mut store, transaction).unwrap_err().cause, expected);
        assert_eq!(store.counter("70/{N}"), Ok(None));
    }
}

/// A store written for the release, which has only the required methods.
struct Plain(Memory);

impl CounterStore for Plain {
    type Error = MemoryFull;

    fn apply_counter(
        &mut self,
        name: Name<'_>,
        op: CounterOp,
    ) -> Result<i64, StoreError<MemoryFull>> {
        self.0.apply_counter(name, op)
    }

    fn apply_stock(
        &mut self,
        name: Name<'_>,
        op: StockOp,
    ) -> Result<StockOutcome, StoreError<MemoryFull>> {
        self.0.apply_stock(name, op)
    }

    fn list_counters(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, i64) -> ControlFlow<()>,
    ) -> Result<(), MemoryFull> {
        self.0.list_counters(after, visit)
    }

    fn list_stocks(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Stock) -> ControlFlow<()>,
    ) -> Result<(), MemoryFull> {
        self.0.list_stocks(after, visit)
    }
}

#[test]
fn a_store_with_no_calendar_never_guesses_a_date() {
    let mut store = Plain(Memory::new());
    for day in [Day::Today, Day::TodayIn("Europe/Berlin")] {
        assert_eq!(store.next_number("{DD}-{N}", day), Err(Refusal::NoDate.into()));
    }
    let leap_day = Day::On(Date::new(2028, 2, 29).unwrap());
    assert_eq!(store.next_number("{DD}-{N}", leap_day).unwrap().to_string(), "29-1");
}

#[test]
fn only_a_day_that_exists_is_a_date() {
    for text in ["1970-01-01", "2028-02-29", "9999-12-31"] {
        assert_eq!(text.parse::<Date>().unwrap().to_string(), text);
    }
    for text in [
        "",
        "2027-02-29",
        "2026-13-01",
        "2026-11-00",
        "1969-12-31",
        "2026-1-1",
        "30.11.2026",
        "2026-11-30T00:00",
    ] {
        assert_eq!(text.parse::<Date>(), Err(Refusal::BadDate), "{text}");
    }
    assert_eq!(Date::new(2026, 1, u32::MAX), None);
}

#[cfg(feature = "serde")]
mod serde_forms {
    use serde_json::{from_value, json, to_value};
    use tallymark_core::{Hold, HoldState, Stock, UnixMillis};

    #[test]
    fn a_stock_and_a_hold_come_back_as_they_were() {
        let stock = Stock::new(7, 3, 1).unwrap().with_held(2).unwrap();
        let figures = json!({"available": 7, "reserved": 3, "completed": 1, "held": 2});
        assert_eq!(to_value(stock).unwrap(), figures);
        assert_eq!(from_value::<Stock>(figures).unwrap(), stock);
        for state in HoldState::ALL {
            let hold = Hold::new(state, Some(UnixMillis(5))).with_revision(4);
            let members = json!({"state": state.name(), "due_ms": 5, "revision": 4});
            assert_eq!(to_value(hold).unwrap(), members);
            assert_eq!(from_value::<Hold>(members).unwrap(), hold);
        }
        let (both, mut bytes) = ((stock, Hold::new(HoldState::Open, None)), [0; 32]);
        assert_eq!(postcard::from_bytes(postcard::to_slice(&both, &mut bytes).unwrap()), Ok(both));
    }

    #[test]
    fn impossible_figures_are_refused() {
        let stock = |[available, reserved, held]: [u64; 3]| {
            from_value::<Stock>(
                json!({"available": available, "reserved": reserved, "completed": 1, "held": held}),
            )
        };
        assert!(stock([Stock::MAX_UNITS - 2, 1, 1]).is_ok());
        assert!(stock([Stock::MAX_UNITS - 1, 1, 1]).is_err() && stock([u64::MAX, 1, 0]).is_err());
        let message = stock([0, 1, 2]).unwrap_err().to_string();
        assert_eq!(message, "2 units are held, but only 1 are reserved");
        for (state, due_ms) in [("lost", Some(5)), ("completed", None), ("open", Some(1u64 << 53))]
        {
            let hold = json!({"state": state, "due_ms": due_ms, "revision": 0});
            assert!(from_value::<Hold>(hold).is_err(), "{state}");
        }
    }
}
