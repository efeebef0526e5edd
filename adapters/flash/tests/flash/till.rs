//! Holds, request keys and transactions.

use std::{ops::ControlFlow, time::Duration};

use tallymark_core::{ledger::Moment, *};
use tallymark_flash::{FlashError, FlashStore, SharedRegion, image::WorkerImage};

use crate::{
    device::{Failure, T0, contents},
    fake::{Fake, copy_of},
};

type Flash = Fake<4, 4096>;
pub type Till<F = Flash> = FlashStore<F, 8, 16, 4, 8, 3>;

pub const NO_REPLY: Reply = Reply::new(Outcome::Done, false);
const SALE: [Request; 3] = [
    Request::stock("cola", StockOp::Reserve(1)),
    Request::stock("cola", StockOp::Complete(1)),
    Request::counter("receipt", CounterOp::NEXT),
];

fn open(flash: &Flash) -> Till {
    Till::new(flash.clone(), flash.all()).unwrap()
}

fn stocked(units: u64) -> (Flash, Till) {
    let flash = Flash::blank(4);
    let mut till = open(&flash);
    till.provision().unwrap();
    till.init("cola", units, false).unwrap();
    (flash, till)
}

/// Gives the receipt's number.
pub fn sell(till: &mut Till, key: &str) -> Result<i64, TransactionError<Failure>> {
    let mut replies = [NO_REPLY; 3];
    till.transaction(Transaction::new(&SALE).with_key(key), &mut replies)?;
    Ok(replies[2].counter()?)
}

fn receipt_of(till: &mut Till, key: &str) -> Option<Outcome> {
    let mut last = None;
    assert_eq!(till.outcomes(key, |outcome| last = Some(outcome)), Ok(last.is_some()));
    last
}

#[test]
fn a_sale_cut_at_any_byte_is_whole_or_none_and_its_key_says_which() {
    // The second of these fills its bank, and so goes into the next as part of a snapshot.
    let (probe, mut till) = stocked(100);
    let until_switch = (1..).find(|sale| {
        sell(&mut till, &format!("sale-{sale}")).unwrap();
        probe.state().erases[2] > 0
    });
    for sale in [3, until_switch.unwrap()] {
        let (before, mut till) = stocked(100);
        (1..sale).for_each(|sale| assert_eq!(sell(&mut till, &format!("sale-{sale}")), Ok(sale)));
        let mut seen = [0, 0];
        // Most of a switch is its erase, where one cut is much like another.
        for power_for in (0..).filter(|&at| !(400..8000).contains(&at) || at % 97 == 0) {
            let flash = copy_of(&before);
            flash.state().seed(power_for as u64);
            flash.power_on(Some(power_for));
            let is_acknowledged = sell(&mut open(&flash), "cut").is_ok();
            flash.power_on(None);

            let mut till = open(&flash);
            let receipt = receipt_of(&mut till, "cut");
            let sold = sale - 1 + i64::from(receipt.is_some());
            assert!(
                receipt == Some(Outcome::Counter(sale)) || (receipt.is_none() && !is_acknowledged)
            );
            assert_eq!(till.counter("receipt"), Ok(Some(sold)));
            assert_eq!(till.stock("cola"), Ok(Stock::new(100 - sold as u64, 0, sold as u64).ok()));
            assert_eq!(
                (sell(&mut till, "cut"), sell(&mut open(&flash), "next")),
                (Ok(sale), Ok(sale + 1))
            );
            seen[usize::from(receipt.is_some())] += 1;
            if is_acknowledged {
                break;
            }
        }
        assert!(seen[0] > 100 && seen[1] > 10, "{seen:?}");
    }
}

#[test]
fn a_refused_transaction_leaves_nothing_behind() {
    let (flash, mut till) = stocked(1);
    assert_eq!(sell(&mut till, "first"), Ok(1));
    let written = flash.state().bytes_changed;
    let backwards = [SALE[2], SALE[0]];
    let refused = till.transaction(Transaction::new(&backwards).with_key("k"), &mut [NO_REPLY; 2]);
    let sold_out = Refusal::TooFewAvailable { item: 0, available: 0 };
    assert_eq!(refused, Err(TransactionError::at(1, sold_out)));
    let long = till.transaction(Transaction::new(&[SALE[2]; 4]).with_key("k"), &mut [NO_REPLY; 4]);
    assert_eq!(long, Err(StoreError::Store(FlashError::TooManyItems).into()));
    let long_key = till.with_key("seventeen letters").next("receipt");
    assert_eq!(long_key, Err(StoreError::Store(FlashError::NameTooLong)));
    assert_eq!((receipt_of(&mut till, "k"), flash.state().bytes_changed), (None, written));
    assert_eq!(till.next("receipt"), Ok(2));
}

#[test]
fn the_last_keys_are_kept_whatever_the_time() {
    let (flash, _) = stocked(100);
    for sale in 1..=60 {
        let mut till = open(&flash);
        till.set_time(UnixMillis([0, T0, u64::MAX][sale as usize % 3]));
        assert_eq!(sell(&mut till, &sale.to_string()), Ok(sale));
        for earlier in 1..=sale {
            let kept = (earlier > sale - 8).then_some(Outcome::Counter(earlier));
            assert_eq!(receipt_of(&mut till, &earlier.to_string()), kept);
        }
        assert_eq!(sell(&mut till, &(sale - 7).max(1).to_string()), Ok((sale - 7).max(1)));
    }
    let mut plain = FlashStore::<_, 8>::new(flash.clone(), flash.all()).unwrap();
    assert_eq!(plain.with_key("k").next("receipt"), Err(StoreError::Store(FlashError::Full)));
    assert_eq!(plain.next("receipt"), Ok(61));
}

#[test]
fn ended_holds_give_way_and_open_ones_never_do() {
    let (flash, mut till) = stocked(100);
    for key in ["a", "b", "c", "d"] {
        till.create_hold(key, &[("cola", 2)], None).unwrap();
    }
    let full = Err(StoreError::Store(FlashError::Full));
    assert_eq!(till.create_hold("e", &[("cola", 2)], None), full);
    till.complete_hold("c").unwrap();
    till.release_hold("b").unwrap();
    till.create_hold("e", &[("cola", 2)], None).unwrap();

    let mut till = open(&flash);
    let states = ["a", "b", "c"].map(|key| till.hold(key).unwrap().map(|hold| hold.state()));
    assert_eq!(states, [Some(HoldState::Open), Some(HoldState::Released), None]);
    assert_eq!(till.stock("cola"), Ok(Stock::new(92, 6, 2).unwrap().with_held(6).ok()));
}

#[test]
fn a_hold_expires_only_by_a_time_that_was_given_and_stays_expired() {
    let (flash, mut till) = stocked(1);
    let hold =
        |till: &mut Till| till.create_hold("h", &[("cola", 1)], Some(Duration::from_secs(30)));
    assert_eq!(hold(&mut till), Err(StoreError::Store(FlashError::TimeUnknown)));
    till.set_time(UnixMillis(T0));
    hold(&mut till).unwrap();

    let mut till = open(&flash);
    assert_eq!(till.reserve("cola", 1), Ok(0));
    till.set_time(UnixMillis(T0 + 30_000));
    let expired = Err(Refusal::HoldEnded { state: HoldState::Expired }.into());
    assert_eq!(till.complete_hold("h"), expired);
    assert_eq!(open(&flash).complete_hold("h"), expired);
    assert_eq!(open(&flash).stock("cola").unwrap().unwrap().available(), 1);

    till.set_time(UnixMillis(u64::MAX));
    till.create_hold("late", &[("cola", 1)], Some(Duration::from_secs(30))).unwrap();
    assert_eq!(till.reserve("cola", 1), Ok(0));
}

#[test]
fn a_number_with_a_date_needs_to_be_given_it() {
    let (flash, mut till) = stocked(1);
    let take = |till: &mut Till, day| {
        till.with_key("k").next_number("{YY}-{N:3}", day).map(|number| number.to_string())
    };
    assert_eq!(take(&mut till, Day::Today), Err(Refusal::NoDate.into()));
    let day = Day::On(Date::new(2031, 12, 31).unwrap());
    assert_eq!(
        [take(&mut till, day), take(&mut open(&flash), day)],
        [const { Ok("31-001") }; 2].map(|it| it.map(String::from))
    );
}

/// Time ends a hold's retention in RAM, and never on flash.
fn timeless(reply: Reply) -> Reply {
    match reply.outcome {
        Outcome::Hold(hold) if !hold.is_open() => {
            let hold =
                Hold::new(hold.state(), Some(Moment::FOREVER)).with_revision(hold.revision());
            Reply::new(Outcome::Hold(hold), reply.changed)
        }
        _ => reply,
    }
}

fn holds<S: HoldStore<Error: std::fmt::Debug>>(store: &mut S) -> Vec<String> {
    let mut all = Vec::new();
    let mut add = |key: &str, hold: Hold, items: &[HoldItem<&str>]| {
        all.push(format!("{key} {} {:?} {items:?}", hold.state(), hold.expires()));
        ControlFlow::Continue(())
    };
    store.list_holds("", &mut add).unwrap();
    all
}

#[test]
fn random_requests_and_transactions_get_the_answers_of_the_store_in_ram() {
    const ITEMS: [&[(&str, u64)]; 3] = [&[("a", 1)], &[("b", 2), ("a", 3)], &[("b", 1)]];
    const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
    let mut changes = 0;
    for seed in 0..150 {
        let (flash, random) = (Flash::blank(4), &mut fastrand::Rng::with_seed(seed));
        let open = || FlashStore::<_, 4, 4, 6, 6, 3>::new(flash.clone(), flash.all()).unwrap();
        let (mut till, mut model) = (open(), MemoryStore::<2, 4, 6, 3>::new());
        till.provision().unwrap();
        for name in ["a", "b"] {
            assert_eq!(till.init(name, 20, false).ok(), model.init(name, 20, false).ok());
        }
        let request = |random: &mut fastrand::Rng| {
            let (name, key) = (NAMES[random.usize(..2)], NAMES[random.usize(..6)]);
            let (items, units) = (ITEMS[random.usize(..3)], random.u64(1..4));
            let ttl = Duration::from_millis(random.u64(1..30));
            match random.u8(..14) {
                0 => Request::counter(
                    name,
                    CounterOp::Next { step: random.i64(..), last_used: None },
                ),
                1 => Request::counter(name, CounterOp::Delete),
                2 => Request::stock(name, StockOp::Reserve(units)),
                3 => Request::stock(name, StockOp::Complete(units)),
                4 => Request::stock(name, StockOp::Restock(units << random.u8(..40))),
                5 => Request::stock(name, StockOp::Count(units + 9)),
                6 => Request::hold(key, HoldOp::Create { items, ttl: None }).with_note("note"),
                7 => Request::hold(key, HoldOp::Create { items, ttl: Some(ttl) }),
                8 => Request::hold(key, HoldOp::Change { items, revision: None }),
                9 => Request::hold(key, HoldOp::CompleteSoFar(items)),
                10 => Request::hold(key, HoldOp::CompletePart(items)),
                11 => Request::hold(key, HoldOp::Extend(ttl)),
                12 => Request::hold(key, HoldOp::Release),
                _ => Request::hold(key, HoldOp::Complete),
            }
        };
        for now in (T0..T0 + 60).map(UnixMillis) {
            if random.u8(..4) == 0 {
                till = open();
            }
            till.set_time(now);
            model.set_time(now);
            let requests: Vec<_> = (0..random.u8(1..4)).map(|_| request(random)).collect();
            let key = NAMES.get(random.usize(..18)).copied();
            let (mut got, mut wanted) = ([NO_REPLY; 3], [NO_REPLY; 3]);
            let (ours, theirs) = if let [mut request] = requests[..] {
                request.key = key;
                let ours = till.apply_request(request).map(|reply| got[0] = reply);
                let theirs = model.apply_request(request).map(|reply| wanted[0] = reply);
                (ours.map_err(Into::into), theirs.map_err(Into::into))
            } else {
                let mut transaction = Transaction::new(&requests);
                transaction.key = key;
                (
                    till.transaction(transaction, &mut got),
                    model.transaction(transaction, &mut wanted),
                )
            };
            assert_eq!(format!("{ours:?}"), format!("{theirs:?}"), "seed {seed}: {requests:?}");
            assert_eq!(got, wanted.map(timeless), "seed {seed}: {requests:?}");
            assert_eq!(contents(&mut till).unwrap(), contents(&mut model).unwrap());
            assert_eq!(holds(&mut till), holds(&mut model));
            changes += u32::from(ours.is_ok() && got[0].changed);
        }
    }
    assert!(changes > 2000, "{changes}");
}

#[test]
fn the_smallest_region_holds_the_largest_rows() {
    type Large = FlashStore<Fake<4, 256>, 3, 40, 2, 3, 3>;
    let flash = Fake::<4, 256>::blank(Large::MIN_REGION_LEN as usize / 256);
    let open = || SharedRegion::new(Large::new(flash.clone(), flash.all()).unwrap());
    open().provision_for(&Layout::IDWORKER, 1023, UnixMillis(T0)).unwrap();
    let names: Vec<_> = (0..9).map(|name| format!("{name:040}")).collect();
    let items: Vec<_> = names[..3].iter().map(|name| (name.as_str(), 1 << 50)).collect();
    for (name, _) in &items {
        let stock = Stock::new(1 << 52, 1 << 50, 1 << 50).unwrap();
        open().store().apply_request(Request::stock(name, StockOp::Create(stock))).unwrap();
    }
    let takes: Vec<_> = items.iter().map(|it| Request::stock(it.0, StockOp::Restock(1))).collect();
    for (at, key) in names.iter().enumerate() {
        let mut till = open().into_inner();
        till.set_time(UnixMillis(1 << 52));
        till.transaction(Transaction::new(&takes).with_key(key), &mut [NO_REPLY; 3]).unwrap();
        till.with_note(key).create_hold(key, &items, Some(Hold::MAX_TTL)).unwrap();
        till.change_hold(key, &items, Some(0)).unwrap();
        if at > 0 {
            till.release_hold(&names[at - 1]).unwrap();
        }
    }
    assert_eq!(holds(open().store()).len(), 2);
}

#[test]
fn ids_and_sales_share_two_sectors_from_a_factory_image() {
    let image = WorkerImage::new(16_384, 4, 2).unwrap().shared().unwrap();
    let mut bytes = vec![0; image.size() as usize];
    image.write(&mut bytes, 77, UnixMillis(T0)).unwrap();
    let (flash, mut last) = (Fake::<32, 16_384>::holding(bytes), None);
    for boot in 1..=100 {
        let mut region = SharedRegion::new(Till::new(flash.clone(), flash.all()).unwrap());
        let again = region.provision_for(&Layout::IDWORKER, 1, UnixMillis(0));
        assert_eq!(
            (again, region.store().upgrade()),
            (Err(FlashError::AlreadyProvisioned), Ok(()))
        );
        assert_eq!(region.min_window_ms(), image.default_window_ms());
        let mut ids: Generator<_, _> =
            Generator::new(Config::default(), UnixMillis(T0), region).unwrap();
        let id = ids.next_id().unwrap();
        assert!(last.replace(id) < Some(id) && Layout::IDWORKER.decode(id).unwrap().worker == 77);
        assert_eq!(ids.source_mut().store().with_key(&boot.to_string()).next("n"), Ok(boot));
    }
    assert!(flash.state().erases[0] > 0);
}

#[test]
fn four_pages_of_4_kib_last_300_000_keyed_sales() {
    let (flash, mut till) = stocked(1_000_000);
    // As late in the till's life, with every name and hold in use.
    till.set_counter("receipt", 297_000).unwrap();
    till.reserve("cola", 297_000).and(till.complete("cola", 297_000)).unwrap();
    for name in 0..6 {
        till.init(&format!("product-{name:08}"), 500, false).unwrap();
    }
    for hold in 0..4 {
        till.create_hold(&format!("{hold:016}"), &[("cola", 1)], None).unwrap();
    }
    let sales = 3000;
    for sale in 0..sales {
        sell(&mut till, &format!("{sale:016}")).unwrap();
    }
    let life = 10_000 * sales / flash.state().erases.iter().max().unwrap();
    println!("{life} keyed sales at 10,000 erases a page");
    assert!(life >= 300_000);
}
