//! The async form, beside the blocking one.

use std::{
    pin::pin,
    task::{Context, Waker},
};

use embassy_embedded_hal::adapter::{BlockingAsync, YieldingAsync};
use embassy_futures::block_on;
use tallymark_core::{
    Config, CounterStore, Layout, SharedGenerator, UnixMillis,
    asynch::{CounterStore as _, Keeper},
};
use tallymark_flash::{FlashStore, FlashWorker, asynch};

use crate::{device::T0, fake::Fake};

type Flash = Fake<4, 1024>;

/// Yields before each write and erase.
fn yielding(flash: &Flash) -> YieldingAsync<BlockingAsync<Flash>> {
    YieldingAsync::new(BlockingAsync::new(flash.clone()))
}

/// Drops `future` unless it finishes within `polls`.
pub fn give_up_after<T>(polls: u32, future: impl Future<Output = T>) -> Option<T> {
    let mut future = pin!(future);
    (0..polls).find_map(|_| match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        std::task::Poll::Ready(outcome) => Some(outcome),
        std::task::Poll::Pending => None,
    })
}

#[test]
fn both_forms_write_the_same_bytes() {
    let (first, second) = (Flash::blank(2), Flash::blank(2));
    let mut blocking = FlashStore::<_, 2>::new(first.clone(), first.all()).unwrap();
    let mut awaited = asynch::FlashStore::<_, 2>::new(yielding(&second), second.all()).unwrap();
    assert_eq!(blocking.provision(), block_on(awaited.provision()));
    assert_eq!(blocking.init("s", 20, false), block_on(awaited.init("s", 20, false)));
    for _ in 0..30 {
        assert_eq!(blocking.next("n"), block_on(awaited.next("n")));
        assert_eq!(blocking.reserve("s", 1), block_on(awaited.reserve("s", 1)));
    }
    assert_eq!(blocking.counter("n"), Ok(Some(30)));
    assert_eq!(first.state().bytes, second.state().bytes);
}

#[test]
fn a_store_call_dropped_at_any_await_repeats_no_value() {
    let flash = Flash::blank(2);
    let mut store = asynch::FlashStore::<_, 2>::new(yielding(&flash), flash.all()).unwrap();
    block_on(store.provision()).unwrap();
    let mut random = fastrand::Rng::with_seed(5);
    let calls = (0..5000).filter_map(|_| give_up_after(random.u32(1..14), store.next("n")));
    let values: Vec<i64> = calls.map(Result::unwrap).collect();
    assert!((1000..4900).contains(&values.len()) && values.is_sorted_by(|a, b| a < b));
}

#[test]
fn a_keeper_dropped_at_any_await_repeats_no_id() {
    let flash = Flash::blank(2);
    FlashWorker::new(flash.clone(), flash.all()).unwrap().provision(7, UnixMillis(0)).unwrap();
    let (mut random, mut last, mut issued) = (fastrand::Rng::with_seed(5), None, 0);
    for _boot in 0..200 {
        let ids: SharedGenerator = SharedGenerator::new(Config::default()).unwrap();
        let worker = asynch::FlashWorker::new(yielding(&flash), flash.all()).unwrap();
        let mut keeper = Keeper::new(&ids, worker.with_window_ms(0)).unwrap();
        for step in 0..20 {
            let now = UnixMillis(T0 + step * 1900);
            give_up_after(random.u32(1..8), keeper.prepare(now)).transpose().unwrap();
            if let Ok(id) = ids.next_id(now) {
                assert!(
                    last.replace(id) < Some(id) && Layout::IDWORKER.decode(id).unwrap().worker == 7
                );
                issued += 1;
            }
            if random.u8(..8) == 0 {
                give_up_after(random.u32(1..8), keeper.release()).transpose().unwrap();
            }
        }
    }
    assert!(issued > 1000);
}
