//! A client that takes its settings from the environment, and reports each thing once it is acknowledged.

use std::{io::Write, thread, time::Duration};

use tallymark::{Builder, CounterStore, Error, ErrorKind, HoldStore, IdGenerator, Store};

const BATCHES_A_ROUND: usize = 100;

/// It goes on through every error that a fault explains.
pub fn run() -> ! {
    let (builder, mut ids) = (Builder::from_env().unwrap().on_warning(|_| {}), None);
    let mut store = None;
    loop {
        let made = ids.take().map_or_else(|| builder.build(), Ok);
        let taken = made.and_then(|made| take_ids(ids.insert(made)));
        let opened = store.take().map_or_else(tallymark::open_default, Ok);
        let traded = opened.and_then(|opened| trade(store.insert(opened)));
        for error in [taken, traded].into_iter().filter_map(Result::err) {
            use ErrorKind::{Clock, Io, NoWorkerId, OutcomeUnknown, Unavailable};
            let is_explained =
                matches!(error.kind(), Clock | Io | NoWorkerId | OutcomeUnknown | Unavailable);
            say(format!("{} {error:?}", if is_explained { "error" } else { "grave" }));
            thread::sleep(Duration::from_millis(10));
        }
    }
}

fn take_ids(ids: &mut IdGenerator) -> Result<(), Error> {
    (0..BATCHES_A_ROUND).try_for_each(|_| {
        let ids = ids.next_batch(u64::MAX)?.as_range();
        say(format!("ids {} {}", ids.start, ids.end));
        Ok(())
    })
}

fn trade(store: &mut Store) -> Result<(), Error> {
    let value = store.next("n")?;
    say(format!("value {value}"));
    if store.require_holds().is_ok() {
        store.create_hold(&value.to_string(), &[("s", 1)], None)?;
        store.complete_hold(&value.to_string())?;
    } else {
        assert_eq!(store.reserve("s", 1)?, 1);
        store.complete("s", 1)?;
    }
    say(format!("sold {value}"));
    // The file store changes its files in place, so only a new name needs room on the disk.
    let passing = format!("passing-{value}");
    assert_eq!(store.next(&passing)?, 1);
    store.delete_counter(&passing)?;
    Ok(())
}

/// One write, so that a kill never leaves half a line.
fn say(line: String) {
    if std::io::stdout().write_all((line + "\n").as_bytes()).is_err() {
        std::process::exit(0);
    }
}
