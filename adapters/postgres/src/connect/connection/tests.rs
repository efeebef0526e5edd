use tallymark_postgres_rig::Server;
use tokio_postgres::error::SqlState;

use super::*;
use crate::connect::Address;

const LONG: Duration = Duration::from_secs(60);

fn connect(url: &str) -> Connection {
    Address::parse(url).unwrap().connect().unwrap()
}

#[test]
fn each_statement_of_a_pipeline_has_its_own_reply() {
    let server = Server::start("");
    let mut connection = connect(&server.url());
    let [several, failed, null, none, joined] = connection.pipeline(
        LONG,
        [
            ("BEGIN; SELECT 1, 2 UNION ALL SELECT 3, 4; COMMIT", &[]),
            ("SELECT (1 / $1::int)::text", &["0"]),
            ("SELECT nullif($1, 'a')", &["a"]),
            ("SELECT $1 WHERE false", &["a"]),
            ("SELECT $1 || $2", &["é'", "\\"]),
        ],
    );
    assert!(
        matches!(failed, Err(Failure::Database(it)) if *it.code() == SqlState::DIVISION_BY_ZERO)
    );
    let values = [several, null, none, joined].map(Result::unwrap);
    assert_eq!(values, [Some("1".into()), None, None, Some("é'\\".into())]);

    assert_eq!(connection.take_warning(), None);
    let noisy = "DO $$ BEGIN RAISE WARNING 'loud'; RAISE NOTICE 'quiet'; END $$";
    assert!(connection.pipeline(LONG, [(noisy, &[])])[0].is_ok());
    assert_eq!([(); 2].map(|()| connection.take_warning()), [Some("loud".into()), None]);
}

#[test]
fn megabytes_pass_both_ways_at_once() {
    let server = Server::start("");
    let text = "0123456789abcdef".repeat(1 << 19);
    let by_socket = format!("{}?host={}", server.url(), server.socket_folder().display());
    for url in [server.url(), by_socket] {
        let replies = connect(&url).pipeline(LONG, [("SELECT $1", &[&*text][..]); 3]);
        assert!(replies.into_iter().all(|reply| reply.unwrap().as_ref() == Some(&text)));
    }
}

#[test]
fn a_session_that_the_server_ends_is_lost_but_its_earlier_replies_count() {
    let server = Server::start("");
    let mut connection = connect(&server.url());
    let end = "SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(10)";
    let [before, ended, after] =
        connection.pipeline(LONG, [("SELECT 1", &[]), (end, &[]), ("SELECT 2", &[])]);
    assert_eq!(before.unwrap().as_deref(), Some("1"));
    let [later] = connection.pipeline(LONG, [("SELECT 3", &[])]);
    assert!(matches!(ended, Err(Failure::Lost(why)) if why.contains("administrator")));
    assert!(matches!([after, later], [Err(Failure::Lost(_)), Err(Failure::Lost(_))]));
}

#[test]
fn a_stopped_server_times_out_and_its_late_reply_is_never_taken() {
    let server = Server::start("");
    for text in ["small".into(), "large".repeat(4 << 20)] {
        let mut connection = connect(&server.url());
        server.freeze();
        let [reply] = connection.pipeline(Duration::from_millis(100), [("SELECT $1", &[&text])]);
        server.thaw();
        assert!(matches!(reply, Err(Failure::Lost(why)) if why.contains("in time")));
        assert!(matches!(connection.pipeline(LONG, [("SELECT 1", &[])]), [Err(Failure::Lost(_))]));
    }
}
