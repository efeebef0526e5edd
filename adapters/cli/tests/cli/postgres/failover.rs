//! Three servers on one database, which fails over under load.

use tallymark_postgres_rig::{Server as Postgres, racing, url_of, wait_until};

use super::traffic::Traffic;
use crate::{server::rig::Serving, support::Home};

/// They start at once, on a database that has no tables yet.
fn three_servers(home: &Home, url: &str) -> Vec<Serving> {
    let options = format!("--store '{url}' --lease-time 3s");
    racing(3, |_| Serving::start_exactly("", home, &options))
}

#[test]
fn with_synchronous_standbys_nothing_is_lost_and_the_servers_go_on() {
    let (home, mut primary) = (Home::new(), Postgres::start(""));
    let mut standbys = [primary.standby(""), primary.standby("")];
    primary.wait_for_any_of(&[&standbys[0], &standbys[1]]);
    let url = url_of(&[standbys[0].port, primary.port, standbys[1].port]);
    let servers = three_servers(&home, &url);
    let traffic = Traffic::with_sales(&servers);
    traffic.during(|| {
        traffic.goes_on();
        // So that it matters which of the two is promoted.
        standbys[0].detach();
        traffic.goes_on();
        primary.kill();
        standbys.sort_by_cached_key(Postgres::received_bytes);
        let [behind, ahead] = &standbys;
        ahead.set("synchronous_standby_names", &behind.name());
        ahead.promote();
        behind.follow(ahead);
        traffic.goes_on();
    });
    traffic.assert_nothing_repeated();
    traffic.assert_nothing_lost(&mut tallymark::open(&url).unwrap());
    assert!(servers.iter().all(|server| server.logged("suspended").is_empty()));
}

#[test]
fn with_an_asynchronous_standby_that_lags_the_servers_suspend_the_store() {
    let (home, mut primary) = (Home::new(), Postgres::start(""));
    let standby = primary.standby("");
    let url = url_of(&[primary.port, standby.port]);
    let servers = three_servers(&home, &url);
    let tallymark = |words: &str| home.sh(&format!("tallymark {words} --store {url}"));
    let traffic = Traffic::without_sales(&servers);
    traffic.during(|| {
        traffic.goes_on();
        standby.catch_up_with(&primary);
        standby.detach();
        traffic.goes_on();
        primary.kill();
        standby.promote();
        for server in &servers {
            wait_until("a suspension", || {
                server.ask("GET /readyz", "").body.contains("rolled_back")
            });
            // Until a probe of the store has passed, a server gives the last probe's failure.
            wait_until("the refusal's reason", || {
                let reply = server.ask("POST /v1/counters/n/next", "");
                assert_eq!(reply.status, 503, "{reply:?}");
                reply.json()["code"] == "rolled_back"
            });
            wait_until("ids", || server.ask("GET /readyz?for=ids", "").status == 200);
        }
        // A process that saw nothing of it is refused too.
        tallymark("counter next n").failed(1, "(rolled_back)");
        let last = *traffic.books.lock().unwrap().values.iter().max().unwrap();
        assert!(tallymark("counter get n").stdout.trim().parse::<i64>().unwrap() < last);
        assert_eq!(tallymark(&format!("counter set n {last}")).status, Some(0));
        assert_eq!(tallymark("resume").stdout, "resumed; it was suspended as rolled_back\n");
        traffic.goes_on();
    });
    traffic.assert_nothing_repeated();
}
