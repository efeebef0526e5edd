//! The tables: how they come to be, and what happens when they are not as expected.

use std::ops::ControlFlow;

use postgres::error::SqlState;
use tallymark::{CounterStore, Error, ErrorKind, HoldStore, JournalQuery, postgres::Schema};
use tallymark_postgres_rig::{Server, racing};

use crate::support::*;

fn next_at(url: &str) -> Result<i64, Error> {
    Ok(tallymark::open(url)?.next("n")?)
}

/// With spaces between.
fn tables(server: &Server) -> String {
    let tables = server
        .run("SELECT string_agg(tablename, ' ') FROM pg_tables WHERE schemaname = 'tallymark'");
    assert!(tables.contains("counters"));
    tables
}

#[test]
fn racing_first_uses_create_one_store() {
    let server = Server::start("");
    for name in ["first", "second", "third"] {
        let mut values = racing(8, |at| {
            if at % 2 == 0 {
                return next_at(&format!("{}?schema={name}&{PATIENT}", server.url())).unwrap();
            }
            let mut caller = Caller::begin(&server);
            caller.schema = Schema::new(name).unwrap();
            let value = caller.store().next("n").unwrap();
            caller.commit();
            value
        });
        values.sort_unstable();
        assert_eq!(values, [1, 2, 3, 4, 5, 6, 7, 8]);
    }
}

#[test]
fn tables_that_a_caller_created_and_rolled_back_are_created_again() {
    let server = Server::start("");
    let mut caller = Caller::in_autocommit(&server);
    for end in ["ROLLBACK", "ROLLBACK", "COMMIT"] {
        caller.run("BEGIN");
        assert_eq!([(); 2].map(|()| caller.store().next("n").unwrap()), [1, 2]);
        caller.run(end);
    }
    assert_eq!(next_at(&server.url()).unwrap(), 3);
}

#[test]
fn nothing_is_created_if_that_is_forbidden_and_the_printed_sql_does_it() {
    let server = Server::start("");
    let url = format!("{}?create=false", server.url());
    let mut caller = Caller::begin(&server);
    caller.schema = Schema::default().create(false);
    assert!(next_at(&url).is_err() && caller.store().next("n").is_err());
    assert_eq!(server.run("SELECT to_regnamespace('tallymark')"), "");

    server.run(&Schema::default().sql());
    caller.run("ROLLBACK; BEGIN");
    assert_eq!([next_at(&url).unwrap(), caller.store().next("n").unwrap()], [1, 2]);
}

#[test]
fn the_owner_of_an_empty_schema_needs_no_other_right() {
    let server = Server::start("");
    server.run("CREATE ROLE shop LOGIN; CREATE SCHEMA tallymark AUTHORIZATION shop");
    let mut store = open(&server.url().replace("postgres@", "shop@"), "");
    assert_eq!(store.with_key("k").next("n").unwrap(), 1);
    assert_eq!(store.journal(&JournalQuery::new()).unwrap().entries.len(), 2);
    suspend(&store).unwrap();
}

#[test]
fn schemas_are_stores_of_their_own_and_do_not_wait_for_each_other() {
    let (server, _) = started();
    let mut caller = Caller::begin(&server);
    caller.store().next("n").unwrap();
    // A keyword, which works only in quotes.
    let mut other = open(&server.url(), "schema=order&lock_timeout=100ms");
    assert_eq!(other.next("n").unwrap(), 1);
    suspend(&other).unwrap();
    assert_eq!(caller.store().next("n").unwrap(), 2);
}

#[test]
fn a_dropped_schema_fails_only_the_handles_that_knew_it() {
    let (server, mut store) = started();
    server.run("DROP SCHEMA tallymark CASCADE");
    assert_eq!(kind(store.next("warm-up")), ErrorKind::RolledBack);
    assert_eq!(next_at(&server.url()).unwrap(), 1);
    assert_eq!(kind(store.next("warm-up")), ErrorKind::RolledBack);
    assert_eq!(next_at(&server.url()).unwrap(), 2);
    tallymark::open(&server.url()).unwrap().resume(false).unwrap();
    assert_eq!(store.next("n").unwrap(), 3);
}

#[test]
fn a_renamed_schema_is_refused_by_every_way_in_whoever_has_its_old_name() {
    let server = Server::start("");
    let first = format!("{}?schema=first", server.url());
    assert_eq!([next_at(&first).unwrap(), next_at(&first).unwrap()], [1, 2]);
    // These have seen sound tables under the name that the renamed schema gets.
    let (mut known, mut caller) = (open(&server.url(), ""), Caller::begin(&server));
    for way in WAYS {
        caller.next(way, "n").unwrap();
    }
    caller.commit();
    server.run("DROP SCHEMA tallymark CASCADE; ALTER SCHEMA first RENAME TO tallymark");

    for old_name_is_taken in [false, true] {
        if old_name_is_taken {
            assert_eq!(next_at(&first).unwrap(), 1);
        }
        let store = tallymark::open(&server.url()).unwrap();
        let mut errors = vec![
            known.next("n").unwrap_err().to_string(),
            next_at(&server.url()).unwrap_err().to_string(),
            store.clone().counter("n").unwrap_err().to_string(),
            store.journal(&JournalQuery::new()).unwrap_err().to_string(),
            suspend(&store).unwrap_err().to_string(),
        ];
        for way in WAYS {
            caller.run("BEGIN");
            errors.push(format!("{:?}", caller.next(way, "n").unwrap_err()));
            caller.run("ROLLBACK");
        }
        assert!(errors.iter().all(|it| it.contains("was created as first")), "{errors:#?}");
    }
    assert_eq!(next_at(&first).unwrap(), 2);
    server.run("DROP SCHEMA first CASCADE; ALTER SCHEMA tallymark RENAME TO first");
    assert_eq!(next_at(&first).unwrap(), 3);
}

#[test]
fn row_level_security_on_any_table_is_refused_for_a_role_that_it_binds() {
    let (server, mut owner) = started();
    server.run(
        "CREATE ROLE shop LOGIN; GRANT USAGE ON SCHEMA tallymark TO shop;
         GRANT ALL ON ALL TABLES IN SCHEMA tallymark TO shop",
    );
    let mut store = open(&server.url().replace("postgres@", "shop@"), "");
    let mut caller = Caller::in_autocommit(&server);
    caller.run("SET ROLE shop");
    for table in tables(&server).split(' ') {
        server.run(&format!("ALTER TABLE tallymark.{table} ENABLE ROW LEVEL SECURITY"));
        let errors = [
            store.counter("warm-up").unwrap_err().to_string(),
            store.list_counters("", &mut |_, _| ControlFlow::Continue(())).unwrap_err().to_string(),
            store.snapshot(&mut |_| ControlFlow::Continue(())).unwrap_err().to_string(),
            format!("{:?}", caller.next_in_sql("warm-up").unwrap_err()),
        ];
        assert!(errors.iter().all(|it| it.contains("security can hide")), "{table}: {errors:#?}");
        assert_eq!(owner.counter("warm-up").unwrap(), Some(2));
        server.run(&format!("ALTER TABLE tallymark.{table} DISABLE ROW LEVEL SECURITY"));
    }
    assert_eq!(store.next("warm-up").unwrap(), 3);
}

#[test]
fn even_a_superuser_cannot_empty_a_table() {
    let (server, mut store) = started();
    let mut caller = Caller::in_autocommit(&server);
    for table in tables(&server).split(' ') {
        let as_replica = "SET session_replication_role = replica; DELETE FROM";
        for verb in ["DELETE FROM", "TRUNCATE", as_replica] {
            let outcome = caller.client.batch_execute(&format!("{verb} tallymark.{table}"));
            assert_eq!(state(outcome), SqlState::RESTRICT_VIOLATION, "{verb} {table}");
        }
    }
    assert_eq!(next_at(&server.url()).unwrap(), 1);
    assert_eq!(store.next("warm-up").unwrap(), 2);
}

#[test]
fn tallymarks_own_deletions_do_not_open_the_tables_to_the_rest_of_a_callers_transaction() {
    let (server, _) = started();
    let deletions: [fn(&mut Caller); 3] = [
        |caller| assert_eq!(caller.store().delete_counter("warm-up").unwrap(), Some(1)),
        |caller| caller.run("SELECT tallymark.keep_up(10, true)"),
        |caller| caller.run("SELECT tallymark.request_upkeep(10); SET CONSTRAINTS ALL IMMEDIATE"),
    ];
    for delete in deletions {
        let mut caller = Caller::begin(&server);
        delete(&mut caller);
        let outcome = caller.client.batch_execute("DELETE FROM tallymark.counters");
        assert_eq!(state(outcome), SqlState::RESTRICT_VIOLATION);
    }
}

#[test]
fn a_newer_format_is_refused_by_every_way_in_and_left_alone() {
    let (server, mut store) = started();
    server.run("UPDATE tallymark.store SET format = format + 1");
    let kinds = [
        kind(store.next("n")),
        kind(store.counter("n")),
        kind(store.list_counters("", &mut |_, _| ControlFlow::Continue(()))),
        kind(store.journal(&JournalQuery::new())),
        kind(suspend(&store)),
        kind(next_at(&server.url())),
        kind_within(Caller::begin(&server).store().next("n")),
    ];
    assert_eq!(kinds, [ErrorKind::NewerFormat; 7]);
    server.run("UPDATE tallymark.store SET format = format - 1");
    assert_eq!(store.next("n").unwrap(), 1);
}

#[test]
fn a_handle_works_whatever_the_databases_defaults() {
    let server = Server::start(
        "default_transaction_isolation = serializable\nsearch_path = ''\n\
         standard_conforming_strings = off\nbytea_output = escape\nextra_float_digits = -10",
    );
    let name = "a\\'b";
    let values = racing(4, |_| {
        let mut store = open(&server.url(), PATIENT);
        [(); 10].map(|()| store.next(name).unwrap())
    });
    assert_eq!(values.concat().iter().sum::<i64>(), 40 * 41 / 2);
    assert_eq!(Caller::begin(&server).next_in_sql(name).unwrap(), 41);
}

#[test]
fn a_second_run_of_the_migration_adds_no_second_store() {
    let (server, mut store) = started();
    // As psql goes on after an error.
    for statement in Schema::default().sql().split(";\n").filter(|it| it.starts_with("INSERT")) {
        assert!(server.try_run(statement).is_err(), "{statement}");
    }
    assert_eq!((store.next("warm-up").unwrap(), journal_end(&store).position()), (2, 2));
}

#[test]
fn an_applications_own_table_named_store_is_left_alone() {
    let server = Server::start("");
    server.run("CREATE TABLE public.store AS SELECT 'Main Street' AS address");
    let mut store = tallymark::open(&format!("{}?schema=public", server.url())).unwrap();
    let error = tallymark::Error::from(store.next("n").unwrap_err());
    assert!(error.to_string().contains("choose another schema"), "{error}");
}
