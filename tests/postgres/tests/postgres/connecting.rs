//! URLs, passwords and hosts. Where `psql` is run too, it shows that libpq does the same.

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
};

use tallymark::{CounterStore, Error, ErrorKind, ErrorKind::*};
use tallymark_postgres_rig::{Server, free_port, url_of};

/// Takes a number on a new handle.
pub fn next(url: &str) -> Result<i64, Error> {
    Ok(tallymark::open(url)?.next("n")?)
}

#[track_caller]
pub fn assert_refused(url: &str, kind: ErrorKind, words: &str) {
    let error = next(url).unwrap_err();
    let shown = format!("{error:?} {:?}", std::error::Error::source(&error));
    assert!(error.kind() == kind && shown.contains(words), "{url}: {shown}");
    assert!(!shown.contains("s3cret"), "{shown}");
}

pub fn libpq_connects(url: &str, variables: &[(&str, &str)]) -> bool {
    let mut psql = Command::new(Server::program("psql"));
    psql.args(["-XwAtc", "SELECT 1", url]).env_clear().envs(variables.iter().copied());
    psql.stdin(Stdio::null()).output().unwrap().status.success()
}

/// Whether a process that has just these variables can take a number.
pub fn connects_with(url: &str, variables: &[(&str, &str)]) -> bool {
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", "connecting::variables_and_the_password_file_are_used", "--nocapture"]);
    child.env_clear().env("CHILD_URL", url).envs(variables.iter().copied());
    let said = String::from_utf8(child.output().unwrap().stdout).unwrap();
    assert!(said.contains("the child got") && !said.contains("s3cret"), "{said}");
    said.contains("the child got Ok")
}

/// Has the role `shop`, whose password is `s3cret:@/`.
fn server_with_passwords() -> Server {
    let server = Server::prepare("");
    server.write("pg_hba.conf", "local all all trust\nhost all all 127.0.0.1/32 scram-sha-256");
    let server = server.started();
    server.run(
        "CREATE ROLE shop LOGIN PASSWORD 's3cret:@/'; GRANT CREATE ON DATABASE postgres TO shop",
    );
    server
}

#[test]
fn every_form_of_url_reaches_the_same_counter() {
    let server = Server::start("");
    let (port, (closed, _claim)) = (server.port, free_port());
    let folder = server.socket_folder().display().to_string();
    let urls = [
        format!("postgresql://postgres@localhost:{port}"),
        format!("postgres://%70ostgres@127.0.0.1:{port}/%70ostgres?sslmode=disable"),
        format!("postgres://postgres@127.0.0.1:{closed},127.0.0.1:{port}/postgres"),
        format!("postgres://postgres@{}:{port}", folder.replace('/', "%2F")),
        format!("postgres:///postgres?host={folder}&port={port}&user=postgres&sslmode=require"),
        format!("postgres://postgres@127.0.0.1:{closed}/other?port={port}&dbname=postgres"),
        format!("postgres://postgres@db.invalid:{port}?hostaddr=127.0.0.1"),
        server.url() + "?target_session_attrs=primary&connect_timeout=10&gssencmode=disable",
        server.url()
            + "?keepalives_idle=9&keepalives_interval=2&keepalives_count=3&tcp_user_timeout=9000",
    ];
    for (url, expected) in urls.iter().zip(1..) {
        assert_eq!(next(url).unwrap(), expected, "{url}");
        assert!(libpq_connects(url, &[]), "{url}");
    }
    assert_eq!(next(&(server.url() + "?schema=Other-one")).unwrap(), 1);
}

#[test]
fn the_session_has_the_name_and_the_options_of_the_url() {
    let server = Server::start("log_line_prefix = '<%a> '");
    next(&(server.url() + "?options=-c%20log_statement%3Dall")).unwrap();
    next(&(server.url() + "?options=-c%20log_statement%3Dall&application_name=till%201")).unwrap();
    assert!(server.log().contains("<tallymark> LOG") && server.log().contains("<till 1> LOG"));
    assert_refused(&(server.url() + "?options=-c%20nothing%3D1"), InvalidInput, "nothing");
}

#[test]
fn a_password_works_and_never_shows() {
    let server = server_with_passwords();
    let url =
        |login: &str, rest: &str| format!("postgres://{login}@127.0.0.1:{}/{rest}", server.port);
    for url in [url("shop:s3cret%3A%40%2F", "postgres"), url("shop", "postgres?password=s3cret:@/")]
    {
        let mut store = tallymark::open(&url).unwrap();
        store.next("n").unwrap();
        assert!(!format!("{store:?} {:?}", store.inspect()).contains("s3cret"));
    }
    assert_refused(&url("shop:s3cret", "postgres"), InvalidInput, "password authentication failed");
    assert_refused(&url("shop", "postgres?passfile=/nowhere"), InvalidInput, "password missing");
    assert_refused(&url("shop:s3cret%3A%40%2F", "other"), InvalidInput, "does not exist");
    assert_refused(&url("shop:s3cret/s3cret", "postgres"), InvalidInput, "%2F");
    let (closed, _claim) = free_port();
    assert_refused(&format!("postgres://shop:s3cret@127.0.0.1:{closed}"), Unavailable, "refused");
}

#[test]
fn variables_and_the_password_file_are_used() {
    if let Ok(url) = env::var("CHILD_URL") {
        return println!("the child got {:?}", next(&url));
    }
    let (server, home) = (server_with_passwords(), tempfile::tempdir().unwrap());
    let (port, file) = (server.port.to_string(), home.path().join(".pgpass"));
    let check = |expected: bool, more: &[(&str, &str)]| {
        let place = [("PGHOST", "127.0.0.1"), ("PGPORT", &port), ("PGDATABASE", "postgres")];
        let user = [("PGUSER", "shop"), ("HOME", home.path().to_str().unwrap())];
        let mut variables = [&place, &user[..], more].concat();
        assert_eq!(connects_with("postgres://", &variables), expected, "{more:?}");
        // libpq 14 does not read HOME.
        variables.push(("PGPASSFILE", file.to_str().unwrap()));
        assert_eq!(libpq_connects("postgres://", &variables), expected, "libpq: {more:?}");
    };
    check(false, &[]);
    check(true, &[("PGPASSWORD", "s3cret:@/")]);
    check(false, &[("PGPASSWORD", "s3cret:@/"), ("PGSSLMODE", "require")]);

    let lines = format!("#*:*:*:*:a\n*:1:*:*:b\n127.0.0.1:{port}:*:shop:s3cret\\:@/\r\n*:*:*:*:c");
    fs::write(&file, lines).unwrap();
    fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
    check(true, &[]);
    check(false, &[("PGPASSWORD", "wrong")]);
    fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    check(false, &[]);
    let url = format!("postgres://shop@127.0.0.1:{port}/postgres?passfile={}", file.display());
    assert_refused(&url, InvalidInput, "0600");
}

#[test]
fn of_several_hosts_the_one_that_takes_writes_is_used_and_remembered() {
    let primary = Server::start("");
    let standby = primary.standby("log_connections = on");
    let mut store = tallymark::open(&url_of(&[standby.port, primary.port])).unwrap();
    assert_eq!(store.next("n").unwrap(), 1);
    let visits = || standby.log().matches("application_name=tallymark").count();
    assert_eq!(visits(), 1);

    let ours = "FROM pg_stat_activity WHERE application_name = 'tallymark'";
    primary.run(&format!("SELECT pg_terminate_backend(pid, 10000) {ours}"));
    assert_eq!((store.next("n").unwrap(), visits()), (2, 1));
    let only_standby = standby.url() + "?target_session_attrs=read-write&timeout=500ms";
    assert_refused(&only_standby, Unavailable, "standby");
}

#[test]
fn a_stopped_server_is_passed_over_after_the_connect_timeout() {
    let (stopped, running) = (Server::start(""), Server::start(""));
    stopped.freeze();
    assert_eq!(next(&(url_of(&[stopped.port, running.port]) + "?connect_timeout=1")).unwrap(), 1);
    assert_refused(&(stopped.url() + "?timeout=200ms"), Unavailable, "in time");
}

#[test]
fn a_restart_between_two_calls_goes_unnoticed() {
    let mut server = Server::start("");
    let mut store = tallymark::open(&server.url()).unwrap();
    assert_eq!(store.next("n").unwrap(), 1);
    server.stop();
    server.restart();
    assert_eq!(store.next("n").unwrap(), 2);
    server.restart();
    assert_eq!(store.counter("n").unwrap(), Some(2));
    server.restart();
    assert_eq!(store.next("n").unwrap(), 3);
}

#[tokio::test]
async fn a_blocking_call_works_inside_a_runtime() {
    // The rig's own client would panic here.
    let server = std::thread::spawn(|| Server::start("")).join().unwrap();
    assert_eq!([next(&server.url()).unwrap(), next(&server.url()).unwrap()], [1, 2]);
}
