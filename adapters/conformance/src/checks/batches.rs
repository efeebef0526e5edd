//! Checks of what only a `Store` has: batches, snapshots, the async form, and large sizes.

use std::ops::ControlFlow;

use tallymark::{
    AsyncStore, CounterOp, CounterStore, Entry, ErrorKind, Hold, HoldOp, HoldStore, MAX_BATCH,
    Refusal, Request, StockOp, Store, asynch,
};

use super::{MINUTE, all_holds, all_stocks, refusal, stocked};
use crate::TimedFixture;

const NEXT: CounterOp = CounterOp::NEXT;

pub fn a_batch_runs_in_order_and_a_refusal_stops_nothing(
    fixture: &impl TimedFixture<Store = Store>,
) {
    let create = HoldOp::Create { items: &[("s", 2)], ttl: None };
    let answers = fixture.open().batch(&[
        Request::stock("s", StockOp::Init(3)),
        Request::hold("first", create),
        Request::hold("second", create),
        Request::counter("", NEXT),
        Request::hold("first", HoldOp::Complete),
        Request::counter("n", NEXT).with_key("k"),
        Request::counter("n", NEXT).with_key("k"),
    ]);
    let brief = |answer: tallymark::Answer| match answer {
        Ok(reply) => Ok(reply.changed),
        refused => Err(refusal(refused)),
    };
    let too_few = Err(Refusal::TooFewAvailable { item: 0, available: 1 });
    assert_eq!(
        Vec::from_iter(answers.unwrap().into_iter().map(brief)),
        [Ok(true), Ok(true), too_few, Err(Refusal::NameLength), Ok(true), Ok(true), Ok(false)]
    );
    assert_eq!(all_stocks(&mut fixture.open()), [("s".into(), [1, 0, 2])]);
}

pub fn a_batch_has_at_most_10000_operations(fixture: &impl TimedFixture<Store = Store>) {
    let (mut store, requests) = (fixture.open(), vec![Request::counter("n", NEXT); MAX_BATCH + 1]);
    assert_eq!(store.batch(&requests).unwrap_err().kind(), ErrorKind::InvalidInput);
    assert!(store.batch(&[]).unwrap().is_empty());
    let values = store.batch(&requests[1..]).unwrap().into_iter();
    assert!(values.map(|answer| answer.unwrap().counter().unwrap()).eq(1..=10_000));
    assert_eq!(store.counter("n").unwrap(), Some(10_000));
}

pub fn a_batch_sees_its_own_holds_in_any_order_of_keys(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = stocked(fixture, &[("s", 1000)]);
    let create = HoldOp::Create { items: &[("s", 1)], ttl: None };
    for (round, stride) in [1, 37, 199].into_iter().enumerate() {
        let keys = Vec::from_iter((0..200).map(|at| format!("{:03}.{round}", at * stride % 200)));
        let each = |op| keys.iter().map(move |key| Request::hold(key, op));
        let requests =
            Vec::from_iter([create, create, HoldOp::Complete, create].into_iter().flat_map(each));
        let changed =
            store.batch(&requests).unwrap().into_iter().map(|answer| answer.unwrap().changed);
        assert!(changed.eq([true, false, true, false].into_iter().flat_map(|all| [all; 200])));
    }
    assert_eq!(all_stocks(&mut store), [("s".into(), [400, 0, 600])]);
}

pub fn a_hold_can_have_1000_items<F: TimedFixture<Store = Store>>(fixture: &F) {
    let len = F::MAX_NAME_LEN;
    let names = Vec::from_iter((0..Hold::MAX_ITEMS).rev().map(|number| format!("{number:len$}")));
    let items = Vec::from_iter(names.iter().map(|name| (name.as_str(), 2)));
    let mut store = fixture.open();
    store
        .batch(&Vec::from_iter(names.iter().map(|name| Request::stock(name, StockOp::Init(2)))))
        .unwrap();
    store.create_hold("h", &items, None).unwrap();
    assert!(store.complete_hold_in_part("h", &items[..500]).unwrap().changed);
    assert_eq!(all_holds(&mut store)[0].2.len(), 1000);
    assert_eq!(
        all_stocks(&mut store).iter().filter(|(_, figures)| *figures == [0, 0, 2]).count(),
        500
    );
}

pub fn one_call_sees_any_number_of_expiries(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = stocked(fixture, &[("s", 25_000)]);
    let keys = Vec::from_iter((0..25_000).map(|order| order.to_string()));
    let create = HoldOp::Create { items: &[("s", 1)], ttl: Some(MINUTE * 10) };
    for keys in keys.chunks(MAX_BATCH) {
        store.batch(&Vec::from_iter(keys.iter().map(|key| Request::hold(key, create)))).unwrap();
    }
    fixture.pass_time(&mut store, MINUTE * 11);
    assert_eq!(store.reserve("s", 25_000).unwrap(), 25_000);
    let mut entries = 0;
    let counted = store.snapshot(|_| {
        entries += 1;
        ControlFlow::Continue(())
    });
    assert_eq!((counted.is_ok(), entries), (true, 25_001));
}

pub fn tasks_and_threads_share_one_store(fixture: &impl TimedFixture<Store = Store>) {
    let blocking = stocked(fixture, &[("s", 50)]);
    let buy = |(order, mut store): (u32, AsyncStore)| async move {
        use asynch::{CounterStore, HoldStore};
        let key = format!("order {order:03}");
        if store.create_hold(&key, &[("s", 1)], None).await.is_ok() {
            store.complete_hold(&key).await.unwrap();
        }
        store.with_key(&key).next("n").await.unwrap()
    };
    let mut twin = blocking.clone();
    let thread =
        std::thread::spawn(move || Vec::from_iter((0..100).map(|_| twin.next("n").unwrap())));
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let mut store = AsyncStore::from(blocking);
        let tasks = Vec::from_iter((0..100).map(|order| tokio::spawn(buy((order, store.clone())))));
        let mut values = Vec::new();
        for task in tasks {
            values.push(task.await.unwrap());
        }
        values.extend(thread.join().unwrap());
        values.sort_unstable();
        assert_eq!(values, Vec::from_iter(1..=200));

        let page = store.holds_page("", 30).await.unwrap();
        assert_eq!(store.hold_entry(page[0].name()).await.unwrap().as_ref(), page.first());
        assert_eq!(store.holds_page(page[29].name(), 30).await.unwrap().len(), 20);
        let records = store.hold_records_page(page[9].name(), 5).await.unwrap();
        assert!(records.iter().map(|it| &*it.key).eq(page[10..15].iter().map(Entry::name)));
        assert_eq!(store.hold_record(&records[0].key).await.unwrap().as_ref(), records.first());
        let stocks = store.stocks_page("", 9).await.unwrap();
        assert!(matches!(stocks[..], [Entry::Stock { stock, .. }] if stock.completed() == 50));
        let mut keys = 0;
        let mut count = |_: &str, _| {
            keys += 1;
            ControlFlow::Continue(())
        };
        asynch::HoldStore::list_keys(&mut store, "", &mut count).await.unwrap();
        assert_eq!(keys, 100);
    });
}
