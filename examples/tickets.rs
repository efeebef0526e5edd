//! 1,000 buyers compete for 100 seats: `cargo run --example tickets --features sqlite`.
//!
//! Some walk away, some send everything twice, and some pay after their hold has expired. Exactly
//! 100 seats are sold, and whoever paid has a seat or a refund.

use std::{collections::BTreeSet, thread, time::Duration};

use tallymark::{
    CounterOp, CounterStore, Error, HoldState, HoldStore, Refusal, Request, Sqlite, Store,
    StoreError,
};

const SEATS: u64 = 100;
const BUYERS: u32 = 1000;
const ONE_SEAT: &[(&str, u64)] = &[("seats", 1)];
const TIME_TO_PAY: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Ticket(i64),
    LateTicket(i64),
    Refunded,
    WalkedAway,
    SoldOut,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let mut store = Sqlite::new(folder.path().join("sale.db")).open()?;
    store.init("seats", SEATS, false)?;

    let start = |buyer| {
        let mut store = store.clone();
        thread::spawn(move || buy(&mut store, buyer))
    };
    let buyers: Vec<_> = (0..BUYERS).map(start).collect();
    let endings = buyers.into_iter().map(|buyer| buyer.join().expect("a buyer panicked"));
    let endings = endings.collect::<Result<Vec<_>, _>>()?;

    let count = |is_it: fn(&Ending) -> bool| endings.iter().filter(|ending| is_it(ending)).count();
    println!("paid in time:        {}", count(|ending| matches!(ending, Ending::Ticket(_))));
    println!("paid late, got one:  {}", count(|ending| matches!(ending, Ending::LateTicket(_))));
    println!("paid late, refunded: {}", count(|ending| *ending == Ending::Refunded));
    println!("walked away:         {}", count(|ending| *ending == Ending::WalkedAway));
    println!("found it sold out:   {}", count(|ending| *ending == Ending::SoldOut));

    let seats = store.stock("seats")?.expect("made above");
    let mut tickets = BTreeSet::new();
    for ending in endings {
        if let Ending::Ticket(number) | Ending::LateTicket(number) = ending {
            assert!(tickets.insert(number), "ticket {number} was issued twice");
        }
    }
    assert_eq!((seats.completed(), tickets.len() as u64), (SEATS, SEATS));
    println!("sold:                {}", seats.completed());
    Ok(())
}

fn buy(store: &mut Store, buyer: u32) -> Result<Ending, Error> {
    let order = format!("order-{buyer}");
    while !hold_a_seat(store, &order)? {
        if store.stock("seats")?.is_some_and(|seats| seats.exhausted()) {
            return Ok(Ending::SoldOut);
        }
        // Someone's hold may yet expire.
        thread::sleep(Duration::from_millis(100 + u64::from(buyer % 200)));
    }
    match buyer % 5 {
        0 => Ok(Ending::WalkedAway),
        1 => {
            thread::sleep(TIME_TO_PAY + Duration::from_millis(u64::from(buyer % 100)));
            payment_arrived(store, &order)
        }
        2 => {
            // A double click, and a payment callback that comes twice.
            hold_a_seat(store, &order)?;
            let first = payment_arrived(store, &order)?;
            assert_eq!(payment_arrived(store, &order)?, first);
            Ok(first)
        }
        _ => payment_arrived(store, &order),
    }
}

fn hold_a_seat(store: &mut Store, order: &str) -> Result<bool, Error> {
    match store.create_hold(order, ONE_SEAT, Some(TIME_TO_PAY)) {
        Ok(_) => Ok(true),
        Err(StoreError::Refused(Refusal::TooFewAvailable { .. })) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Safe to call any number of times for one order, even after a crash in the middle.
fn payment_arrived(store: &mut Store, order: &str) -> Result<Ending, Error> {
    match store.complete_hold(order) {
        Ok(_) => Ok(Ending::Ticket(store.with_key(order).next("tickets")?)),
        Err(StoreError::Refused(Refusal::HoldEnded { state: HoldState::Expired })) => {
            paid_late(store, order)
        }
        Err(error) => Err(error.into()),
    }
}

fn paid_late(store: &mut Store, order: &str) -> Result<Ending, Error> {
    let (verdict, second_hold) = (format!("late/{order}"), format!("{order}/late"));
    let has_seat = match store.create_hold(&second_hold, ONE_SEAT, None) {
        Ok(_) => true,
        Err(StoreError::Refused(Refusal::TooFewAvailable { .. })) => false,
        Err(error) => return Err(error.into()),
    };
    // A repeat could find a seat that has come free, so the first verdict to be stored stands.
    match store.apply_request(Request::counter(&verdict, CounterOp::Create(has_seat.into()))) {
        Ok(_) | Err(StoreError::Refused(Refusal::CounterExists)) => {}
        Err(error) => return Err(error.into()),
    }
    if store.counter(&verdict)? == Some(1) {
        store.complete_hold(&second_hold)?;
        return Ok(Ending::LateTicket(store.with_key(order).next("tickets")?));
    } else if has_seat {
        store.release_hold(&second_hold)?;
    }
    Ok(Ending::Refunded)
}

#[test]
fn exactly_100_are_sold() {
    main().unwrap();
}
