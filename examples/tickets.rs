//! A ticket shop: `cargo run -p tallymark --example tickets --features sqlite`.
//!
//! 200 buyers compete for 100 seats. Some add a seat, some walk away, some pay late, and some return
//! their tickets. Every payment callback comes twice, yet the invoice numbers have no gaps.

use std::{thread, time::Duration};

use tallymark::{
    CounterStore, Day, Error, HoldOp, HoldState::Expired, HoldStore, JournalQuery, Refusal,
    Request, Sqlite, StockOp, Store, StoreError, Transaction,
};

const TIME_TO_PAY: Duration = Duration::from_millis(300);
const INVOICE: Request<'_> = Request::number("INV-{N:4}", Day::Today);
const REFUND: Request<'_> = Request::number("REFUND-{N:4}", Day::Today);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let mut store = Sqlite::new(folder.path().join("shop.db")).open()?;
    store.init("seats", 100, false)?;
    // Longer than a payment provider retries.
    store.set_retention(Some(Duration::from_hours(30 * 24)))?;

    let start = |(buyer, mut store)| thread::spawn(move || buy(&mut store, buyer));
    let buyers: Vec<_> = (0..200).map(|buyer| (buyer, store.clone())).map(start).collect();
    let papers: Result<Vec<_>, _> = buyers.into_iter().map(|it| it.join().unwrap()).collect();
    let mut invoices: Vec<_> =
        papers?.into_iter().flatten().filter(|it| it.starts_with("INV")).collect();
    invoices.sort();
    assert!(invoices.iter().zip(1..).all(|(text, number)| *text == format!("INV-{number:04}")));

    // A real shop would keep the cursor, and follow for ever to remind those who walked away.
    let mut query = JournalQuery::new().name("seats").wait(TIME_TO_PAY * 2);
    while let page = store.journal(&query)?
        && !page.entries.is_empty()
    {
        let expiries = page.entries.iter().filter(|entry| entry.op == "hold_expire");
        expiries.for_each(|entry| println!("{} expired", entry.name));
        query = query.after(page.next);
    }
    let seats = store.stock("seats")?.unwrap();
    assert!(seats.reserved() == 0 && !invoices.is_empty());
    println!("{} invoices, and {} seats are left", invoices.len(), seats.available());
    Ok(())
}

/// Gives the number of the buyer's invoice or refund, if they paid.
fn buy(store: &mut Store, buyer: u32) -> Result<Option<String>, Error> {
    let order = format!("order-{buyer}");
    if !has_enough(store.create_hold(&order, &[("seats", 1)], Some(TIME_TO_PAY)))? {
        return Ok(None);
    }
    // If there is no second seat, the hold keeps the first.
    let has_two =
        buyer.is_multiple_of(3) && has_enough(store.change_hold(&order, &[("seats", 2)], Some(0)))?;
    let seats = 1 + u64::from(has_two);
    match buyer % 5 {
        0 => return Ok(None),
        1 => thread::sleep(TIME_TO_PAY * 2),
        _ => {}
    }
    let paper = payment_arrived(store, &order, seats)?;
    assert_eq!(payment_arrived(store, &order, seats)?, paper);
    if buyer % 5 == 2 && paper.starts_with("INV") {
        let note = format!("{paper} was returned");
        store.with_key(&format!("{order}/return")).with_note(&note).restock("seats", seats)?;
    }
    Ok(Some(paper))
}

/// Safe to call any number of times. The three endings share one request key, so only one happens.
fn payment_arrived(store: &Store, order: &str, seats: u64) -> Result<String, Error> {
    let in_time = [INVOICE, Request::hold(order, HoldOp::Complete)];
    let on_seats = |op| Request::stock("seats", op);
    let late = [INVOICE, on_seats(StockOp::Reserve(seats)), on_seats(StockOp::Complete(seats))];
    let key = format!("{order}/pay");
    // Twice, since another callback may choose an earlier ending meanwhile.
    for _ in 0..2 {
        for ending in [&in_time[..], &late, &[REFUND]] {
            match store.transaction(Transaction::new(ending).with_key(&key)) {
                Ok(replies) => return Ok(replies[0].number(ending[0].name)?.to_string()),
                Err(error) if error.refusal() == Some(Refusal::KeyReused) => {}
                Err(error) => _ = has_enough::<()>(Err(error.cause))?,
            }
        }
    }
    Err(Refusal::KeyReused.into())
}

/// False if the seats are gone, and an error for anything else that went wrong.
fn has_enough<T>(answer: Result<T, StoreError<Error>>) -> Result<bool, Error> {
    use Refusal::{HoldEnded, TooFewAvailable};
    match answer {
        Err(StoreError::Refused(TooFewAvailable { .. } | HoldEnded { state: Expired })) => {
            Ok(false)
        }
        other => Ok(other.map(|_| true)?),
    }
}

#[test]
fn the_invoices_have_no_gaps() {
    main().unwrap();
}
