//! What the other tests take for granted.

use std::{
    io::{BufRead, BufReader},
    net::TcpStream,
    path::Path,
    process::{Command, Stdio},
};

use postgres::{Client, NoTls};
use tallymark_postgres_rig::{Mischief, Pooler, Proxy, Server, wait_until};

#[test]
fn a_server_and_its_folder_go_when_their_owner_is_killed() {
    let mut owner = Command::new(env!("CARGO_BIN_EXE_tallymark-postgres-rig"));
    let mut owner = owner.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(owner.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let mut client = Client::connect(&url, NoTls).unwrap();
    let row = client.query_one("SELECT current_setting('data_directory'), inet_server_port()", &[]);
    let (folder, port): (String, i32) = row.map(|row| (row.get(0), row.get(1))).unwrap();
    owner.kill().and_then(|()| owner.wait()).unwrap();
    wait_until("the folder to go", || !Path::new(&folder).exists());
    assert!(client.batch_execute("SELECT 1").is_err());
    assert!(TcpStream::connect(("127.0.0.1", port as u16)).is_err());
}

#[test]
fn a_synchronous_commit_survives_a_crash_and_a_failover() {
    let mut primary = Server::start("");
    primary.run("CREATE TABLE t AS SELECT 1 AS n");
    primary.restart();
    let (heir, other) = (primary.standby(""), primary.standby(""));
    primary.wait_for_any_of(&[&heir]);
    other.detach();
    primary.run("UPDATE t SET n = 2");
    primary.kill();
    assert!(heir.received_bytes() > other.received_bytes());
    heir.promote();
    other.follow(&heir);
    heir.wait_for_any_of(&[&other]);
    heir.run("UPDATE t SET n = n + 1");
    other.catch_up_with(&heir);
    assert_eq!(other.run("SELECT n FROM t"), "3");
}

#[test]
fn the_proxy_loses_a_commit_or_its_reply_in_front_of_a_pooler() {
    let server = Server::start("");
    let pooler = Pooler::before(&server, "");
    let proxy = Proxy::to(pooler.port);
    server.run("CREATE TABLE t ()");
    for (mischief, rows) in [(Mischief::CutRequest, "0"), (Mischief::CutReply, "1")] {
        let mut client = Client::connect(&proxy.url(), NoTls).unwrap();
        proxy.set(mischief);
        client.batch_execute("BEGIN; INSERT INTO t DEFAULT VALUES").unwrap();
        assert!(client.batch_execute("COMMIT").is_err());
        assert_eq!(server.run("SELECT count(*) FROM t"), rows);
    }
}
