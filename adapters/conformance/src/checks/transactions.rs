//! Operations that all happen, or none.

use tallymark::{
    AsyncStore, CounterOp, CounterStore, Day, ErrorKind, HoldOp, HoldState, HoldStore, Op, Refusal,
    Reply, Request, StockOp, Store, StoreError, SuspendReason, Transaction, TransactionAnswer,
};

use super::{MINUTE, all_counters, all_holds, all_stocks, race_with, refusal, stocked};
use crate::TimedFixture;

const INVOICE: Request<'static> = Request::number("INV-{N:3}", Day::Today);
const ONE_SEAT: HoldOp<'static> = HoldOp::Create { items: &[("seats", 1)], ttl: Some(MINUTE) };

#[track_caller]
fn refused(answer: TransactionAnswer) -> (Option<usize>, Refusal) {
    let error = answer.expect_err("the transaction should be refused");
    (error.operation, error.refusal().unwrap_or_else(|| panic!("the store failed: {error}")))
}

fn sale(order: &str) -> [Request<'_>; 2] {
    [Request::hold(order, HoldOp::Complete), INVOICE]
}

pub fn later_operations_see_earlier_ones(fixture: &impl TimedFixture<Store = Store>) {
    let requests = [
        Request::stock("seats", StockOp::Init(3)),
        Request::hold("h", ONE_SEAT),
        Request::hold("h", HoldOp::Change { items: &[("seats", 2)], revision: Some(0) }),
        // It lasts that long already, which is no reason to refuse.
        Request::hold("h", HoldOp::Extend(MINUTE / 2)),
        Request::hold("h", HoldOp::Complete),
        Request::stock("seats", StockOp::Get),
        INVOICE,
        INVOICE,
    ];
    let replies = fixture.open().transaction(Transaction::new(&requests)).unwrap();
    assert_eq!(
        Vec::from_iter(replies.iter().map(|it| it.changed)),
        [true, true, true, false, true, false, true, true]
    );
    assert_eq!(replies[5].stock().unwrap().stock.completed(), 2);
    assert_eq!(replies[7].number(INVOICE.name).unwrap().to_string(), "INV-002");
    assert_eq!(all_stocks(&mut fixture.open()), [("seats".into(), [1, 0, 2])]);
}

pub fn any_refusal_undoes_all_and_names_its_operation(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = stocked(fixture, &[("seats", 3), ("meals", 0), ("old", 1)]);
    store.create_hold("paid", &[("seats", 1)], None).unwrap();
    let state = |store: &mut Store| (all_counters(store), all_stocks(store), all_holds(store));
    let before = state(&mut store);
    let none = |available| Refusal::TooFewAvailable { item: 0, available };
    let basket = HoldOp::Create { items: &[("seats", 1), ("meals", 1)], ttl: None };
    for (last, expected) in [
        (Request::stock("seats", StockOp::Reserve(2)), none(1)),
        (Request::stock("meals", StockOp::ReservePartial(2)), none(0)),
        (Request::stock("meals", StockOp::Withdraw(1)), none(0)),
        (Request::stock("old", StockOp::Get), Refusal::NoStock),
        (Request::hold("more", basket), Refusal::TooFewAvailable { item: 1, available: 0 }),
        (Request::hold("new", ONE_SEAT), Refusal::AlreadyApplied),
        (Request::number("{N}", Day::TodayIn("Europe/Atlantis")), Refusal::UnknownTimeZone),
    ] {
        let requests = [
            INVOICE,
            Request::hold("paid", HoldOp::Complete),
            Request::hold("new", ONE_SEAT),
            Request::stock("old", StockOp::Delete),
            last,
        ];
        assert_eq!(
            refused(store.transaction(Transaction::new(&requests).with_key("k"))),
            (Some(4), expected)
        );
        assert_eq!(state(&mut store), before);
    }
    assert_eq!(store.with_key("k").next("unused").unwrap(), 1);
}

pub fn a_repeat_on_a_hold_takes_no_second_number(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = stocked(fixture, &[("seats", 3)]);
    store.apply_request(Request::hold("h", ONE_SEAT)).unwrap();
    store.transaction(Transaction::new(&sale("h")).with_key("first")).unwrap();
    let requests = sale("h");
    for again in [Transaction::new(&requests), Transaction::new(&requests).with_key("second")] {
        assert_eq!(refused(store.transaction(again)), (Some(0), Refusal::AlreadyApplied));
    }
    assert_eq!(all_counters(&mut store), [("INV-{N}".into(), 1)]);
}

pub fn a_basket_that_needs_no_change_can_still_be_sold(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = stocked(fixture, &[("seats", 3)]);
    store.batch(&["h", "other"].map(|key| Request::hold(key, ONE_SEAT))).unwrap();
    let same = Request::hold("h", HoldOp::Change { items: &[("seats", 1)], revision: None });
    let sell = |key| store.transaction(Transaction::new(&[same, sale(key)[0], INVOICE]));
    assert_eq!(refused(sell("other")), (Some(0), Refusal::AlreadyApplied));
    assert_eq!(Vec::from_iter(sell("h").unwrap().iter().map(|it| it.changed)), [false, true, true]);
    assert_eq!(refused(sell("h")), (Some(1), Refusal::AlreadyApplied));
    assert_eq!(all_counters(&mut store), [("INV-{N}".into(), 1)]);
}

pub fn a_repeat_under_its_key_gets_the_first_answers(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = stocked(fixture, &[("seats", 3)]);
    let requests = [
        Request::hold("h", ONE_SEAT),
        Request::stock("seats", StockOp::Reserve(1)),
        Request::counter("n", CounterOp::Set(i64::MIN)),
        Request::stock("seats", StockOp::Get),
        INVOICE,
    ];
    let keyed = |requests| Transaction::new(requests).with_key("k");
    let first = store.transaction(keyed(&requests)).unwrap();
    fixture.pass_time(&mut store, MINUTE * 2);
    let repeats = Vec::from_iter(first.iter().map(|it| Reply::new(it.outcome, false)));
    assert_eq!(fixture.open().transaction(keyed(&requests).with_note("again")).unwrap(), repeats);
    assert_eq!(all_stocks(&mut store), [("seats".into(), [2, 1, 0])]);

    let swapped = [requests[1], requests[0], requests[2], requests[3], INVOICE];
    for other in [&requests[..4], &swapped] {
        assert_eq!(refused(store.transaction(keyed(other))), (None, Refusal::KeyReused));
    }
    assert_eq!(refusal(store.with_key("k").next("n")), Refusal::KeyReused);
    store.with_key("single").apply_request(INVOICE).unwrap();
    assert_eq!(
        refused(store.transaction(Transaction::new(&[INVOICE]).with_key("single"))).1,
        Refusal::KeyReused
    );
}

pub fn an_expiry_that_it_reports_is_written(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = stocked(fixture, &[("seats", 1)]);
    store.apply_request(Request::hold("h", ONE_SEAT)).unwrap();
    fixture.pass_time(&mut store, MINUTE * 2);
    let expired = Refusal::HoldEnded { state: HoldState::Expired };
    let late = [INVOICE, Request::hold("h", HoldOp::Complete)];
    assert_eq!(refused(store.transaction(Transaction::new(&late))), (Some(1), expired));
    assert_eq!(all_counters(&mut store), []);
    // A day after it was written, the hold is dropped.
    fixture.pass_time(&mut store, MINUTE * 60 * 25);
    assert_eq!(store.hold("h").unwrap(), None);
    assert_eq!(all_stocks(&mut store), [("seats".into(), [1, 0, 0])]);
}

pub fn bad_transactions_are_refused(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = fixture.open();
    let many = [INVOICE; Transaction::MAX_LEN + 1];
    for requests in [&many[..0], &many] {
        assert_eq!(
            refused(store.transaction(Transaction::new(requests))),
            (None, Refusal::OperationCount)
        );
    }
    for (bad, expected) in [
        (INVOICE.with_key("own"), Refusal::KeyInTransaction),
        (INVOICE.with_note("a\nb"), Refusal::BadNote),
        (Request::new("k", Op::GetKey), Refusal::NotInTransaction),
        (Request::stock("seats", StockOp::Reserve(0)), Refusal::NoUnits),
        (Request::counter("", CounterOp::NEXT), Refusal::NameLength),
    ] {
        assert_eq!(
            refused(store.transaction(Transaction::new(&[INVOICE, bad]))),
            (Some(1), expected)
        );
    }
    assert_eq!(
        refused(store.transaction(Transaction::new(&[INVOICE]).with_key(""))),
        (None, Refusal::BadKey)
    );
    assert_eq!(all_counters(&mut store), []);
    for _ in 0..2 {
        let replies = store.transaction(Transaction::new(&many[1..]).with_key("k")).unwrap();
        assert_eq!(replies[99].number(INVOICE.name).unwrap().to_string(), "INV-100");
    }
}

pub fn racing_sales_take_numbers_with_no_gaps(fixture: &(impl TimedFixture<Store = Store> + Sync)) {
    let mut store = stocked(fixture, &[("seats", 60)]);
    let orders = Vec::from_iter((0..60).map(|order| order.to_string()));
    store
        .batch(&Vec::from_iter(orders.iter().map(|order| Request::hold(order, ONE_SEAT))))
        .unwrap();
    // Half of the callers share a handle, and so their commits.
    let (shared, opened) = (store.clone(), std::sync::atomic::AtomicUsize::new(0));
    let open = || match opened.fetch_add(1, std::sync::atomic::Ordering::Relaxed) % 2 {
        0 => shared.clone(),
        _ => fixture.open(),
    };
    let taken = race_with(open, 8, |store, caller| {
        let sell = |(at, order): (usize, &String)| {
            if caller == 0 && at % 3 == 0 {
                let _may_be_paid = store.release_hold(order);
            }
            let replies = store
                .transaction(Transaction::new(&[INVOICE, Request::hold(order, HoldOp::Complete)]));
            let replies =
                replies.inspect_err(|error| assert_eq!(error.operation, Some(1), "{error}"));
            Some(replies.ok()?[0].number(INVOICE.name).unwrap().number().value)
        };
        Vec::from_iter(orders.iter().enumerate().filter_map(sell))
    });
    let mut numbers = taken.concat();
    numbers.sort_unstable();
    let sold = store.stock("seats").unwrap().unwrap().completed().cast_signed();
    assert!(sold >= 40);
    assert_eq!(numbers, Vec::from_iter(1..=sold));
    assert_eq!(store.counter("INV-{N}").unwrap(), Some(sold));
}

pub fn tasks_sell_and_a_postponed_one_is_not_forgotten(fixture: &impl TimedFixture<Store = Store>) {
    let mut blocking = stocked(fixture, &[("seats", 2000)]);
    let orders = Vec::from_iter((0..2000).map(|order| order.to_string()));
    blocking
        .batch(&Vec::from_iter(orders.iter().map(|order| Request::hold(order, ONE_SEAT))))
        .unwrap();
    fixture.pass_time(&mut blocking, MINUTE * 2);
    let sell = |(order, store): (u32, AsyncStore)| async move {
        let (key, items) = (format!("new {order}"), [("seats", 100)]);
        let create =
            Request::hold(&key, HoldOp::Create { items: &items, ttl: None }).with_note(&key);
        let requests = [create, Request::number("{N}", Day::TodayIn("Asia/Tokyo"))];
        let replies = store.transaction(Transaction::new(&requests).with_key(&key)).await.unwrap();
        assert_eq!(store.hold_record(&key).await.unwrap().unwrap().details.note, Some(key));
        replies[1].number("{N}").unwrap().number().value
    };
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let store = AsyncStore::from(blocking);
        let mut numbers = Vec::new();
        for task in Vec::from_iter((0..20).map(|order| tokio::spawn(sell((order, store.clone())))))
        {
            numbers.push(task.await.unwrap());
        }
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter(1..=20));
    });
}

pub fn a_suspended_store_takes_only_repairs(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = stocked(fixture, &[("seats", 3)]);
    let suspended = store.update_status(|status| {
        status.suspend(SuspendReason::Restored, "");
        Ok(())
    });
    suspended.unwrap();
    let repairs =
        [Request::counter("n", CounterOp::Set(7)), Request::stock("seats", StockOp::Count(2))];
    let error = store.transaction(Transaction::new(&[repairs[0], INVOICE])).unwrap_err();
    assert!(
        matches!(&error.cause, StoreError::Store(it) if it.kind() == ErrorKind::Suspended),
        "{error}"
    );
    assert_eq!(all_counters(&mut store), []);
    store.transaction(Transaction::new(&repairs)).unwrap();
    assert_eq!(all_stocks(&mut store), [("seats".into(), [2, 0, 0])]);
}

pub fn a_stocktake_may_end_holds_while_suspended(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = stocked(fixture, &[("seats", 2)]);
    store.batch(&["paid", "left"].map(|key| Request::hold(key, ONE_SEAT))).unwrap();
    let suspended = store.update_status(|status| {
        status.suspend(SuspendReason::Restored, "");
        Ok(())
    });
    suspended.unwrap();
    fixture.pass_time(&mut store, MINUTE * 2);
    let repair = [
        sale("paid")[0],
        Request::hold("left", HoldOp::Release),
        Request::stock("seats", StockOp::Count(0)),
        INVOICE,
    ];
    for no_repair in [&repair[..2], &repair] {
        assert_eq!(store.transaction(Transaction::new(no_repair)).unwrap_err().refusal(), None);
    }
    store.transaction(Transaction::new(&repair[..3])).unwrap();
    store.resume(false).unwrap();
    assert_eq!(all_stocks(&mut store), [("seats".into(), [0, 0, 1])]);
}
