//! A call, then what a Redis replies to it. A reply is text; after `*`, texts separated by `|`; after
//! `:`, integers likewise; after `-`, an error. It is never a redirection, which would be followed.

use std::{
    io::{BufReader, Write},
    net::TcpStream,
    ops::ControlFlow::Continue,
    sync::LazyLock,
};

use redis::{FromRedisValue, Parser};
use tallymark::{
    CounterStore, HoldStore,
    redis::{Icicle, Pool, PoolSettings, inspect},
};

use crate::support::scripted::Scripted;

static REDIS: LazyLock<Scripted> = LazyLock::new(|| Scripted::start(serve_connection));

pub fn check(input: &[u8]) {
    let url = &format!("redis://{}?timeout=100ms", REDIS.address);
    let (mut store, pool) = (tallymark::open(url).unwrap(), Pool::at(url).unwrap());
    match REDIS.load(&String::from_utf8_lossy(input)) {
        "next" => drop((store.next("n"), store.next("n"))),
        "reserve" => drop(store.reserve("n", 1)),
        "hold" => drop(store.create_hold("h", &[("n", 1)], None)),
        "list" => drop(store.list_holds("", &mut |_, _, _| Continue(()))),
        "snapshot" => drop(store.snapshot(|_| Continue(()))),
        "info" => drop(pool.info()),
        "init" => drop(pool.init(&PoolSettings::default())),
        "inspect" => assert!(!inspect(url).unwrap().is_empty()),
        _ => {
            let Ok(icicle) = Icicle::connect([url]) else { return };
            let ids = icicle.with_attempts(1).next_batch(10);
            assert!(ids.iter().all(|ids| (1..=10).contains(&ids.len())));
        }
    }
}

fn serve_connection(server: &Scripted, mut stream: &TcpStream) -> Option<()> {
    let (mut parser, mut requests) = (Parser::new(), BufReader::new(stream));
    loop {
        let words =
            Vec::<String>::from_redis_value(parser.parse_value(&mut requests).ok()?).ok()?;
        let reply = if words[0] == "PING" { Some("PONG".into()) } else { server.next_reply() };
        stream.write_all(encoded(reply.as_deref().unwrap_or("-no more")).as_bytes()).ok()?;
    }
}

fn encoded(reply: &str) -> String {
    let text = |text: &str| format!("${}\r\n{text}\r\n", text.len());
    let integer = |text: &str| format!(":{}\r\n", text.parse::<i64>().unwrap_or(0));
    let array = |items: Vec<String>| format!("*{}\r\n{}", items.len(), items.concat());
    match reply.split_at_checked(1) {
        Some(("*", texts)) => array(texts.split('|').map(text).collect()),
        Some((":", integers)) => array(integers.split('|').map(integer).collect()),
        Some(("-", error)) => format!("-ERR {}\r\n", error.replace(['\r', '\n'], " ")),
        _ => text(reply),
    }
}
