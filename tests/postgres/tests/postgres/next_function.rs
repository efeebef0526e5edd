//! `SELECT tallymark.next(name)`, which repeats a little of the core's rules in SQL.

use postgres::error::SqlState;
use tallymark::{CounterStore, Name};

use crate::support::*;

#[test]
fn it_takes_the_names_that_the_core_takes() {
    let (server, mut store) = started();
    let mut caller = Caller::in_autocommit(&server);
    let long = ["x".repeat(200), "x".repeat(201), "é".repeat(100), "é".repeat(100) + "x"];
    let odd =
        ["", " ", "'; --", "a\\b", "{x}", "\"", "\u{2028}", "\u{200b}", "😀"].map(String::from);
    let one_letter = ('\u{1}'..='\u{a1}').map(|letter| format!("<{letter}>"));
    for name in long.into_iter().chain(odd).chain(one_letter) {
        let outcome = caller.next_in_sql(&name);
        match Name::new(&name) {
            Ok(_) => assert_eq!((outcome.unwrap(), store.next(&name).unwrap()), (1, 2), "{name:?}"),
            Err(_) => assert!(state(outcome).code().starts_with("22"), "{name:?}"),
        }
    }
    assert!(state(server.try_run("SELECT tallymark.next(NULL)")).code().starts_with("22"));
}

#[test]
fn it_has_the_one_argument_that_a_grant_names() {
    let (server, _) = started();
    assert_eq!(server.run("SELECT has_function_privilege('tallymark.next(text)', 'EXECUTE')"), "t");
}

#[test]
fn it_refuses_to_overflow() {
    let (server, mut store) = started();
    let mut caller = Caller::in_autocommit(&server);
    store.set_counter("n", i64::MAX - 1).unwrap();
    assert_eq!(caller.next_in_sql("n").unwrap(), i64::MAX);
    assert_eq!(state(caller.next_in_sql("n")), SqlState::NUMERIC_VALUE_OUT_OF_RANGE);
    assert_eq!(store.counter("n").unwrap(), Some(i64::MAX));
}

#[test]
fn it_refuses_a_suspended_store_until_it_is_resumed() {
    let (server, store) = started();
    let mut caller = Caller::in_autocommit(&server);
    suspend(&store).unwrap();
    let error = caller.next_in_sql("n").unwrap_err();
    assert!(error.as_db_error().unwrap().message().contains("suspended"), "{error:?}");
    store.resume(false).unwrap();
    assert_eq!(caller.next_in_sql("n").unwrap(), 1);
}

#[test]
fn it_refuses_a_damaged_counter() {
    let (server, _) = started();
    server.run("ALTER TABLE tallymark.counters ALTER value DROP NOT NULL");
    server.run("UPDATE tallymark.counters SET value = NULL");
    assert!(Caller::in_autocommit(&server).next_in_sql("warm-up").is_err());
}

#[test]
fn it_writes_the_entry_that_the_library_writes() {
    let (server, mut store) = started();
    let name = "a \"b\" \\ é";
    server.set_clock("tallymark", 0, 4_000_000_000_000);
    let mut cursor = journal_end(&store);
    store.next(name).unwrap();
    store.delete_counter(name).unwrap();
    Caller::in_autocommit(&server).next_in_sql(name).unwrap();
    let [by_library, _, mut by_function] = read_on(&store, &mut cursor).try_into().unwrap();
    by_function.cursor = by_library.cursor;
    assert_eq!(by_function, by_library);
}

#[test]
fn it_numbers_each_row_of_a_statement_and_can_be_a_default() {
    let (server, store) = started();
    let mut cursor = journal_end(&store);
    server.run(
        "CREATE TABLE invoices (number bigint DEFAULT tallymark.next('invoice'), customer int);
         INSERT INTO invoices (customer) SELECT generate_series(1, 300)",
    );
    assert_eq!(server.run("SELECT count(*) FROM invoices WHERE number = customer"), "300");
    let entries = read_on(&store, &mut cursor);
    assert!(entries.iter().map(|entry| entry.counter().unwrap().1.unwrap()).eq(1..=300));
}
