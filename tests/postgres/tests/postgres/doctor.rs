//! What `doctor` says of a deployment, and the grants that the manual names.

use std::time::Duration;

use tallymark::{
    CounterStore, HoldStore,
    Severity::{self, Fail, Warn},
    postgres::Schema,
};
use tallymark_postgres_rig::Server;

use crate::{connecting::next, pooler::use_everything};

/// Gives the message.
#[track_caller]
fn assert_finds(url: &str, check: &str, severity: Severity, words: &str) -> String {
    let findings = tallymark::open(url).unwrap().inspect();
    let name = format!("PostgreSQL {check}");
    let found = findings.iter().find(|it| it.check == name.trim() && it.severity == severity);
    let found = found.filter(|it| it.message.contains(words));
    found.unwrap_or_else(|| panic!("{findings:#?}")).message.clone()
}

/// The URL of a new role that has no rights of its own.
fn ordinary_role(server: &Server) -> String {
    server.run("CREATE ROLE shop LOGIN");
    server.url().replace("postgres@", "shop@")
}

/// Runs the grants that `doctor` asks for, which must be enough.
fn grant_as_told(server: &Server, url: &str, words: &str) {
    server.run(assert_finds(url, "grants", Fail, words).split_once("run: ").unwrap().1);
    assert_finds(url, "grants", Severity::Ok, "");
}

#[test]
fn an_unlogged_table_of_the_stores_fails() {
    let server = Server::start("");
    next(&server.url()).unwrap();
    server.run("CREATE UNLOGGED TABLE tallymark.scratch (n int)");
    assert_finds(&server.url(), "durability", Warn, "fsync is off");
    server.run("ALTER TABLE tallymark.counters SET UNLOGGED");
    assert_finds(&server.url(), "durability", Fail, "SET LOGGED on counters");
}

#[test]
fn a_table_whose_guard_against_deletion_is_off_is_named() {
    let server = Server::start("");
    next(&server.url()).unwrap();
    server.run("CREATE TABLE tallymark.scratch (n int)");
    for change in ["DISABLE TRIGGER ALL", "ENABLE TRIGGER ALL"] {
        server.run(&format!("ALTER TABLE tallymark.counters {change}"));
        assert_finds(&server.url(), "tables", Warn, "ENABLE ALWAYS TRIGGER guard on counters");
    }
    server.run("ALTER TABLE tallymark.counters ENABLE ALWAYS TRIGGER guard");
    assert_finds(&server.url(), "tables", Severity::Ok, "agree");
}

#[test]
fn settings_that_can_lose_changes_are_named() {
    let server = Server::start("synchronous_commit = off");
    let url = server.url();
    assert_finds(&url, "", Severity::Ok, &server.run("SHOW server_version"));
    assert_finds(&url, "durability", Warn, "fsync is off");
    server.set("fsync", "on");
    assert_finds(&url, "durability", Warn, "full_page_writes is off");
    server.set("full_page_writes", "on");
    assert_finds(
        &url,
        "durability",
        Severity::Ok,
        "synchronous_commit is off, but Tallymark raises",
    );

    assert_finds(&url, "tables", Severity::Ok, "the first call creates them");
    assert_finds(&format!("{url}?create=false"), "tables", Fail, "create=false");
    assert_eq!(server.run("SELECT to_regnamespace('tallymark')"), "");

    tallymark::open(&url).unwrap().next("n").unwrap();
    assert_finds(&url, "autovacuum", Severity::Ok, "on");
    server.run("ALTER TABLE tallymark.holds SET (autovacuum_enabled = off)");
    assert_finds(&url, "autovacuum", Warn, "off for holds");
    server.set("autovacuum", "off");
    assert_finds(&url, "autovacuum", Warn, "autovacuum is off");
    server.set("default_transaction_read_only", "on");
    assert_finds(&url, "", Fail, "read-only");
}

#[test]
fn each_arrangement_of_standbys_is_told_apart() {
    let primary = Server::start("");
    let (url, ordinary) = (primary.url(), ordinary_role(&primary));
    let finds =
        |url: &str, severity, words: &str| assert_finds(url, "replication", severity, words);
    tallymark::open(&url).unwrap().next("n").unwrap();
    finds(&url, Severity::Ok, "no standby");

    let one = primary.standby("");
    assert_finds(&one.url(), "", Fail, "is a standby");
    finds(&url, Warn, "every standby is asynchronous");
    finds(&ordinary, Warn, "every standby is asynchronous");

    primary.wait_for_any_of(&[&one]);
    finds(&url, Severity::Ok, "a failover loses nothing");
    finds(&ordinary, Warn, "pg_monitor");
    primary.run("GRANT pg_monitor TO shop");
    finds(&ordinary, Severity::Ok, "a failover loses nothing");
    primary.run("REVOKE pg_monitor FROM shop");

    let other = primary.standby("");
    let [one_name, other_name] = [one.name(), other.name()];
    finds(&url, Warn, &format!("promote only {one_name};"));
    let wait_for = |setting: &str, state: &str, count: usize| {
        primary.set("synchronous_standby_names", setting);
        let counted =
            format!("SELECT count(*) FROM pg_stat_replication WHERE sync_state = '{state}'");
        primary.wait_for(&format!("({counted}) = {count}"));
    };
    wait_for(&format!("ANY 1 ({one_name}, {other_name})"), "quorum", 2);
    finds(&url, Warn, "has received the most");
    wait_for(&format!("{other_name}, {one_name}"), "potential", 1);
    finds(&url, Warn, &format!("promote only {other_name};"));
    wait_for("first 2(*)", "sync", 2);
    finds(&url, Severity::Ok, "a failover loses nothing");

    drop(other);
    primary.wait_for("(SELECT count(*) FROM pg_stat_replication) = 1");
    finds(&url, Fail, "commits hang");
    finds(&ordinary, Fail, "commits hang");
    wait_for("absent", "async", 1);
    finds(&url, Fail, "commits hang");
}

#[test]
fn stocks_and_holds_that_disagree_are_found() {
    let server = Server::start("");
    let (url, mut store) = (server.url(), tallymark::open(&server.url()).unwrap());
    store.init("seats", 9, false).unwrap();
    store.create_hold("timed", &[("seats", 2)], Some(Duration::from_secs(600))).unwrap();
    store.create_hold("lasting", &[("seats", 3)], None).unwrap();
    assert_finds(&url, "tables", Severity::Ok, "agree");
    server.run("ALTER TABLE tallymark.hold_expiries DISABLE TRIGGER guard");
    server.run("DELETE FROM tallymark.hold_expiries");
    assert_finds(&url, "tables", Fail, "disagrees with the hold \"timed\"");
}

#[test]
fn an_ordinary_role_creates_its_own_tables() {
    let server = Server::start("");
    let url = ordinary_role(&server);
    server.run("CREATE SCHEMA own AUTHORIZATION shop; CREATE SCHEMA lent");
    use_everything(&format!("{url}?schema=own"));
    grant_as_told(&server, &format!("{url}?schema=lent"), "USAGE, CREATE ON SCHEMA");
    use_everything(&format!("{url}?schema=lent"));
    grant_as_told(&server, &url, "CREATE ON DATABASE");
    use_everything(&url);
}

#[test]
fn an_ordinary_role_uses_the_tables_that_an_owner_made() {
    let server = Server::start("");
    let url = ordinary_role(&server);
    server.run("CREATE ROLE owner; GRANT CREATE ON DATABASE postgres TO owner");
    server.run(&format!("SET ROLE owner; {}", Schema::default().sql()));
    assert_finds(&url, "grants", Fail, "USAGE ON SCHEMA");
    server.run(
        "GRANT USAGE ON SCHEMA tallymark TO shop;
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA tallymark TO shop;
         CREATE TABLE tallymark.not_ours ()",
    );
    use_everything(&url);
    assert_eq!(next(&format!("{url}?create=false")).unwrap(), 2);

    server.run("REVOKE DELETE ON tallymark.holds FROM shop");
    grant_as_told(&server, &url, "ON ALL TABLES");
    server.run("REVOKE EXECUTE ON FUNCTION tallymark.next FROM PUBLIC");
    grant_as_told(&server, &url, "ON ALL FUNCTIONS");
}
