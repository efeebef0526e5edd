//! Twenty buyers race for five seats: `cargo run -p tallymark --example seats --features std`.

use std::{error::Error, thread};

use tallymark::{CounterStore, FileStore};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let mut store = FileStore::open(&folder)?;
    store.init("seats", 5, false)?;

    let buyers = (1..=20).map(|buyer| {
        let store = store.clone();
        thread::spawn(move || buy(store, buyer))
    });
    for buyer in buyers.collect::<Vec<_>>() {
        buyer.join().expect("a buyer panicked")?;
    }
    println!("{:?}", store.stock("seats")?);
    Ok(())
}

fn buy(mut store: FileStore, buyer: u32) -> Result<(), tallymark::Error> {
    if store.reserve("seats", 1)? == 0 {
        return Ok(());
    }
    let payment_failed = buyer.is_multiple_of(4);
    if payment_failed {
        store.release("seats", 1)?;
    } else {
        store.complete("seats", 1)?;
        println!("buyer {buyer} has a seat");
    }
    Ok(())
}
