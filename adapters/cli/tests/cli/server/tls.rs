//! TLS with curl and with Tallymark's own client, and the timeouts of a connection.

use std::{
    io::{Read, Write},
    time::{Duration, Instant},
};

use tallymark_redis_rig::wait_until;

use super::{
    http::{connect, read_response},
    rig::Serving,
};
use crate::support::Home;

pub const NEW_CERTIFICATE: &str =
    "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
    $new -subj /CN=ca -keyout ca.key -out ca.pem &&
    $new -subj /CN=server -CA ca.pem -CAkey ca.key -keyout key.pem -out cert.pem \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false";
const TLS: &str = "--tls-cert cert.pem --tls-key key.pem";

#[test]
fn clients_speak_tls_and_a_hangup_renews_the_certificate_unless_it_is_bad() {
    let home = Home::on_sqlite();
    home.out(NEW_CERTIFICATE);
    let server = Serving::start(&home, TLS);
    let url = server.url.replace("http", "https");
    let curl = |options: &str| home.sh(&format!("curl -sS {options} {url}/healthz")).stdout;
    assert_eq!(
        [curl("--cacert ca.pem --tls-max 1.2"), curl("--cacert ca.pem --tlsv1.3")],
        ["ok\n"; 2]
    );
    assert_eq!(home.out(&format!("tallymark counter next n --store '{url}?ca=ca.pem'")), "1\n");
    let many = format!(
        "curl -sS --cacert ca.pem -X POST -H 'Accept: text/plain' '{url}/v1/ids?count=100000' | wc -l"
    );
    assert_eq!(home.out(&many), "100000\n");
    assert_ne!(home.sh(&format!("curl -sS {}/healthz", server.url)).status, Some(0));

    // Only the certificate has been replaced so far.
    home.out(&format!("mkdir old new; cp *.pem old; cd new; {NEW_CERTIFICATE}; cp cert.pem .."));
    server.signal("HUP");
    let failure = "cannot reload; the old tokens and certificate stay in force";
    wait_until("the refusal", || !server.logged(failure).is_empty());
    assert!(server.logged(failure)[0]["reason"].as_str().unwrap().contains("does not belong"));
    assert_eq!([curl("--cacert old/ca.pem"), curl("--cacert new/ca.pem")], ["ok\n", ""]);
    home.out("cp new/key.pem .");
    server.signal("HUP");
    wait_until("the reload", || !server.logged("reloaded").is_empty());
    assert_eq!([curl("--cacert old/ca.pem"), curl("--cacert new/ca.pem")], ["", "ok\n"]);
}

#[test]
fn a_self_signed_certificate_works_or_the_error_says_how_to_make_one() {
    let home = Home::on_sqlite();
    let next = |more: &str| {
        home.out(&format!(
            "openssl req -x509 -newkey ed25519 -nodes -subj /CN=server -keyout key.pem \
             -out cert.pem -addext subjectAltName=IP:127.0.0.1 {more}"
        ));
        let server = Serving::start(&home, TLS);
        let url = server.url.replace("http", "https");
        home.sh(&format!("tallymark counter next n --store '{url}?ca=cert.pem'"))
    };
    let remedy = "-addext basicConstraints=CA:FALSE";
    next("-addext basicConstraints=CA:TRUE").failed(2, remedy);
    assert_eq!(next(remedy).stdout, "1\n");
}

#[test]
fn a_stalled_handshake_holds_up_neither_other_clients_nor_a_shutdown() {
    let home = Home::on_sqlite();
    home.out(NEW_CERTIFICATE);
    let mut server = Serving::start(&home, &format!("{TLS} --max-connections 4"));
    let url = server.url.replace("http", "https");
    let curl = |path: &str| home.sh(&format!("curl -sS --cacert ca.pem {url}{path}")).stdout;
    // The start of a record that never ends.
    let stall = || {
        connect(server.port)
            .and_then(|mut it| it.write_all(&[22, 3, 1, 2, 0, 1]).map(|()| it))
            .unwrap()
    };
    let (started, mut stalled) =
        (Instant::now(), vec![stall(), stall(), connect(server.port).unwrap()]);
    assert_eq!(curl("/healthz"), "ok\n");
    assert!(started.elapsed() < Duration::from_secs(10));
    wait_until("a refusal in TLS", || {
        stalled.push(stall());
        curl("/healthz").contains("limit of 4 connections")
    });
    for mut stream in stalled {
        assert!(stream.read(&mut [0]).is_ok_and(|count| count == 0));
    }
    assert!(started.elapsed() >= Duration::from_secs(10));
    let _stalled = stall();
    assert!(curl("/metrics").contains("tallymark_handshakes_failed_total 4"));
    let started = Instant::now();
    server.stop();
    assert!(started.elapsed() < Duration::from_secs(7));
}

#[test]
fn the_idle_timeout_ends_an_idle_connection_and_no_request_that_waits() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "--idle-timeout 1s");
    let mut stream = connect(server.port).unwrap();
    let started = Instant::now();
    stream.write_all(b"GET /v1/journal?wait_ms=3000 HTTP/1.1\r\nHost: a\r\n\r\n").unwrap();
    read_response(&stream).unwrap().ok();
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    assert!((4..30).contains(&started.elapsed().as_secs()));
}
