//! Setting up, and the commands that act on a whole store.

use tallymark_postgres_rig::Server as Postgres;

use crate::{
    backup::{SAME_AS_SHOP, shop},
    manual::blocks_in,
    server::rig::Serving,
    support::Home,
};

/// Commands that between them write every table.
const WORK: &str = r#"set -e; t=tallymark; $t stock init seats 9; $t hold create gone seats=1 --ttl 1ms
    $t hold create paid seats=2 --ttl 1h; $t hold change paid seats=3
    echo '{"operations":[{"op":"hold_complete","name":"paid"},{"op":"number_next","name":"INV-{N:3}"}]}' |
        $t transaction - --key paid/pay
    $t retention 7d; $t journal keep 400d; $t journal --name paid | cut -f 3; $t stock show seats
    $t counter set n 1; $t counter delete n; $t upgrade
    { $t postgres init; $t id --lease "$TALLYMARK_STORE"; $t backup saved; $t resume; $t doctor; } > /dev/null"#;
const WORKED: &str = "open\nopen\nopen\ncompleted\nINV-001\nhold_create\nhold_change\nhold_complete
available=6 reserved=0 completed=3 exhausted=false\nthe store has the newest format already\n";

/// The manual's block of SQL that has these words, for the rig's database.
fn grants(words: &str) -> String {
    let blocks = blocks_in("docs/postgres.md", "sql");
    let block = blocks.iter().find(|block| block.contains(words)).unwrap();
    block.replace("DATABASE shop", "DATABASE postgres")
}

fn as_app(database: &Postgres, query: &str) -> String {
    format!("export TALLYMARK_STORE='{}{query}';", database.url().replace("postgres@", "app@"))
}

#[test]
fn the_manuals_grant_is_enough_for_tables_that_are_created_on_first_use() {
    let (home, database) = (Home::new(), Postgres::start("fsync = on"));
    let store = as_app(&database, "");
    database.run("CREATE ROLE app LOGIN");
    let refused = home.sh(&format!("{store} tallymark counter next n"));
    assert!(refused.status != Some(0) && refused.stderr.contains("permission"), "{refused:?}");
    database.run(&grants("GRANT CREATE"));
    assert_eq!(home.out(&format!("{store} {WORK}")), WORKED);
}

#[test]
fn the_manuals_grants_are_enough_for_tables_from_a_migration() {
    let (home, database) = (Home::new(), Postgres::start("fsync = on"));
    let store = as_app(&database, "?create=false");
    database.run("CREATE ROLE app LOGIN");
    home.sh(&format!("{store} tallymark counter next n")).failed(1, "no tables");
    database.run(&home.out("tallymark postgres sql"));
    database.run(&grants("GRANT USAGE"));
    assert_eq!(home.out(&format!("{store} {WORK}")), WORKED);
    assert_eq!(database.run("SET ROLE app; SELECT tallymark.next('INV-{N}')"), "2");
    database.run(&format!("CREATE ROLE checkout; {}", grants("REVOKE")));
    assert_eq!(database.run("SET ROLE checkout; SELECT tallymark.next('INV-{N}')"), "3");
    assert!(database.try_run("SET ROLE checkout; TABLE tallymark.devices").is_err());

    database.run(&home.out("tallymark postgres sql --schema other"));
    let other = format!("{}?schema=other&create=false", database.url());
    assert_eq!(home.out(&format!("tallymark counter next 'INV-{{N}}' --store '{other}'")), "1\n");
    home.sh("tallymark postgres sql --schema ''").failed(2, "schema");
}

#[test]
fn a_store_moves_in_and_out_with_its_journal_and_its_pool() {
    let (home, database) = (shop(), Postgres::start(""));
    let [first, second] = ["a", "b"].map(|schema| format!("{}?schema={schema}", database.url()));
    let script = format!(
        "set -e; journal() {{ tallymark journal --json; tallymark journal keep; }}
        tallymark journal keep 400d; journal > before; test $(wc -l < before) -gt 20
        for to in '{first}' '{second}' sqlite:last.db; do
            tallymark move --to $to | cut -d ' ' -f 1,2
            tallymark counter next n 2>&1 | grep -c '(moved)' || :
            export TALLYMARK_STORE=$to; {SAME_AS_SHOP} || exit; journal | cmp - before
        done"
    );
    assert_eq!(home.out(&script), "entries=38 pool=true\n1\n".repeat(3));
    home.sh(&format!("tallymark id --lease '{first}'")).failed(1, "moved");
    home.sh(&format!("tallymark postgres init '{first}'")).failed(1, "moved");
    home.sh(&format!("tallymark move --store sqlite:last.db --to '{first}'")).failed(3, "moved");
}

#[test]
fn backups_and_exports_fill_a_store_and_come_out_of_it_whole() {
    let (home, database) = (shop(), Postgres::start(""));
    let on = |schema: &str, script: &str| {
        format!("export TALLYMARK_STORE='{}?schema={schema}'; {script}", database.url())
    };
    home.out(&on("a", "tallymark restore shop.backup"));
    home.sh(&on("a", "tallymark counter next n")).failed(1, "(restored)");
    assert!(home.sh(&on("a", "tallymark doctor")).stdout.contains("fail  suspension"));
    home.out(&on("a", &format!("tallymark resume; {SAME_AS_SHOP} && tallymark backup again")));
    home.out(&on("b", &format!("tallymark restore again; tallymark resume; {SAME_AS_SHOP}")));
    home.out(&on("a", "tallymark export --pool > pool.json"));
    let import = format!("tallymark import all.json; tallymark import pool.json; {SAME_AS_SHOP}");
    home.out(&on("c", &import));
    assert_eq!(home.out(&on("c", "tallymark counter next n --key =cmd")), "1\n");

    assert!(home.out(&on("mistyped", "tallymark doctor")).contains("has no tables"));
    for command in ["upgrade", "resume", "journal"] {
        home.sh(&on("mistyped", &format!("tallymark {command}"))).failed(2, "there is no store");
    }
    home.sh(&on("mistyped", "tallymark move --to sqlite:new.db")).failed(3, "check its URL");
}

#[test]
fn a_server_starts_without_its_database_and_outlasts_its_restart() {
    let (home, mut database) = (Home::new(), Postgres::prepare(""));
    let server = Serving::start(&home, &format!("--store '{}?timeout=300ms'", database.url()));
    for value in ["1", "2"] {
        server.wait_for_readiness(503);
        server.ask("POST /v1/counters/n/next", "").is_problem(503, "unavailable");
        database.restart();
        server.wait_for_readiness(200);
        assert_eq!(server.json("POST /v1/counters/n/next", "")["value"], value);
        database.kill();
    }
}

#[test]
fn a_server_suspends_a_store_whose_schema_was_dropped_and_puts_its_pool_back() {
    let (home, database) = (Home::new(), Postgres::start(""));
    let store = format!("--store {}", database.url());
    let server = Serving::start(&home, &store);
    server.json("POST /v1/counters/n/next", "");
    database.run("DROP SCHEMA tallymark CASCADE");
    server.ask("POST /v1/counters/n/next", "").is_problem(503, "rolled_back");
    home.sh(&format!("tallymark counter next n {store}")).failed(1, "(rolled_back)");
    home.out(&format!("tallymark counter set n 1 {store} && tallymark resume {store}"));
    server.wait_for_readiness(200);
    assert_eq!(server.json("POST /v1/counters/n/next", "")["value"], "2");
    tallymark_postgres_rig::wait_until("the pool", || {
        server.ask("POST /v1/leases", "").status == 200
    });
}
