//! A password shows nowhere, wherever in the URL it is, and whatever is wrong with the URL.

use tallymark_postgres_rig::{Server as Postgres, free_port, wait_until};

use crate::{server::rig::Serving, support::Home};

const PASSWORD: &str = "hunter2";

#[test]
fn no_error_has_it() {
    let (home, (closed, _claim)) = (Home::on_sqlite(), free_port());
    home.out("tallymark counter next n");
    let urls = [
        "postgres://app:PW@HOST/shop?timeout=1ms",
        "postgresql://app@HOST/shop?timeout=1ms&password=PW",
        "postgres://app:PW@HOST/shop?nonsense=1",
        "postgres://app@HOST/shop?timeout=1ms?password=PW",
        "postgres://app@HOST/shop?sslmode=disable;password=PW",
        "postgres://app@HOST/shop?PW",
        "postgres://app:%zzPW@HOST/shop?timeout=1ms",
        "postgres://app:PW@[::1/shop",
        "postgres:/app:PW@HOST/shop",
        "postgress://app:PW@HOST/shop",
        "app:PW@HOST/shop",
        "host=127.0.0.1 password=PW",
    ];
    for url in urls {
        let url = url.replace("PW", PASSWORD).replace("HOST", &format!("127.0.0.1:{closed}"));
        let ran = home.sh(&format!(
            "for words in 'counter next n --store' 'id --lease' 'doctor --store' 'doctor --lease' \
                'postgres init' 'move --to' export; do tallymark $words '{url}' && echo succeeded; done"
        ));
        let printed = ran.stdout + &ran.stderr;
        assert!(!printed.contains(PASSWORD) && !printed.contains("succeeded"), "{url}: {printed}");
    }
    for command in ["backup", "restore", "import"] {
        let ran =
            home.sh(&format!("tallymark {command} postgres://app:{PASSWORD}@127.0.0.1:{closed}"));
        assert!(!ran.failed(2, "a file").stderr.contains(PASSWORD), "{ran:?}");
    }
}

#[test]
fn no_log_page_backup_or_status_has_it() {
    let (home, mut database) = (Home::on_sqlite(), Postgres::start(""));
    let plain = database.url();
    let first = plain.replace('@', &format!(":{PASSWORD}@")) + "?timeout=300ms";
    let second = format!("{plain}?schema=second&password={PASSWORD}");
    let server = Serving::start(&home, &format!("--store '{first}' --log-level debug"));
    server.json("POST /v1/counters/n/next", "");
    let mut seen = home.out(&format!(
        "exec 2>&1; tallymark move --store '{first}' --to '{second}'; tallymark counter next n --store '{first}'
        tallymark doctor --store '{first}' --lease '{second}'; tallymark backup - --store '{first}'"
    ));
    seen += &database.run("SELECT status FROM tallymark.store");
    let mut look = || {
        for path in ["/", "/metrics", "/readyz", "/v1/status", "/v1/workers", "/v1/counters/n"] {
            seen += &server.ask(&format!("GET {path}"), "").body;
        }
    };
    server.wait_for_readiness(503);
    look();
    database.kill();
    wait_until("the outage", || server.logged("down").iter().any(|it| it["code"] == "unavailable"));
    look();
    seen += &home.out(&format!("cat log-{}", server.port));
    assert!(seen.contains("it has moved to") && seen.contains("second"), "{seen}");
    assert!(!seen.contains(PASSWORD), "{seen}");
}
