//! The configuration file, and reloading it.

use std::{fs, io::Write};

use tallymark_redis_rig::wait_until;

use super::{
    http::{connect, read_response},
    rig::Serving,
};
use crate::{manual::blocks_in, support::Home};

const SECRET: &str = "s3cret-0123456789abcdef";
const SHOP: &str = "[tokens.shop]\nrole = 'use'\n";

fn status(server: &Serving, secret: &str, request: &str) -> u16 {
    server.ask(&format!("{request}\nAuthorization: Bearer {secret}"), "").status
}

#[test]
fn an_error_names_its_line_and_never_a_secret() {
    let home = Home::on_sqlite();
    fs::write(home.path("empty"), "# none yet\n").unwrap();
    fs::write(home.path("two-words"), format!("{SECRET}\nBearer {SECRET}\n")).unwrap();
    // `@` is a token that lacks only its secret, and `$` is a secret.
    for (text, line, what) in [
        ("\nport = 1\nport = 2", 3, "duplicate key"),
        ("@secret = $", 3, "quoted"),
        ("@secret = \"$", 3, "string"),
        ("@$ = 1", 3, "expected role, prefixes, grants, secret, secret_file"),
        ("@secret = '$'\nlisten = '::1'", 4, "unknown here"),
        ("@secret = '$ $'", 3, "no spaces"),
        ("@secret = '{{$}}'", 3, "no variable"),
        ("@secret = 'TOKEN=$'", 3, "no variable"),
        ("@secret = “$”", 3, "curly quotes"),
        ("@secret\u{a0}= '$'", 3, "no-break"),
        (" \n", 1, "is empty"),
        ("@secret = 's3cret'", 3, "at least 16"),
        ("@secret = { value = '$' }", 3, "one value"),
        ("@secret_file = '$'", 3, "No such file"),
        ("@secret_file = 'empty'", 3, "has no secret"),
        ("@secret_file = 'two-words'", 3, "line 2 of the file"),
        ("@secret = '$'\n[tokens.b]\nrole = 'read'\nsecret = '$'", 6, "same secret"),
        ("\n@", 2, "needs a secret"),
        ("@request_keys = 'old'", 3, "as in token:shop"),
        ("@prefixes = []", 3, "leave it out"),
        ("@prefixes = [\n'a/',\n'',\n]", 5, "1 to 200 bytes"),
        ("@prefixes = 'shop/*'", 3, "plain text"),
        ("@prefixes = '{YYYY}'", 3, "braces"),
        ("@grants = ['$']", 3, "stock_restock"),
        ("@prefixes = 'a/'\ngrants = 'backup'", 4, "cannot be combined with prefixes"),
        ("[tokens.shop]\nrole = 'read'\ngrants = 'counter_set'", 3, "needs the role use"),
        ("[tokens.shop]\nrole = '$'", 2, "metrics, read, use or administer"),
        ("[tokens.shop]\nsecret = '$'", 1, "needs a role"),
        ("[tokens.'a:$']\nrole = 'use'", 1, "ASCII letters"),
        ("[tokens]\nshop = '$'", 2, "expected a table"),
        ("no_auth = true\n@secret = '$'", 2, "no_auth"),
        ("token = '$'", 1, "unknown here"),
        ("first = true", 1, "unknown here"),
        ("allow = ['10.0.0.0/8', '$']", 1, "not an address"),
        ("layout = '$'", 1, "layout"),
        ("\nstore = 'mysql://:$@localhost'", 2, "file:DIR"),
        ("lanes = 0", 1, "from 1 to 256"),
        ("lease_time = '2h'", 1, "lease"),
        ("idle_timeout = 75", 1, "with its unit"),
        ("idle_timeout = '0s'", 1, "from 1s to 24h"),
        ("workers = '1-9'\nlease_workers = '5-9'", 1, "cannot be combined"),
        ("tls_key = '$'", 1, "needs both"),
        ("tls_cert = 'two-words'\ntls_key = 'two-words'", 1, "in PEM"),
        ("[metrics]\nstock = 'a'", 2, "expected stocks, stock_prefixes"),
    ] {
        let text = text.replace("@localhost", "%localhost").replace('@', SHOP).replace('%', "@");
        fs::write(home.path("c.toml"), text.replace('$', SECRET)).unwrap();
        let ran = home.sh("timeout 60 tallymark serve --port 0 --config c.toml");
        ran.failed(2, &format!("c.toml, line {line}: ")).failed(2, what);
        assert!(!ran.stderr.contains("s3cret"), "{ran:?}");
    }
    fs::write(home.path("c.toml"), "lease-workers = '5-90'\nport = 1\nlayout = 'js53'").unwrap();
    home.sh("timeout 60 tallymark serve --port 0 --config c.toml")
        .failed(2, "highest is 31; see c.toml, line 1 (lease_workers), line 3 (layout)");
    home.sh("tallymark serve --config missing.toml").failed(2, "missing.toml: No such file");
}

#[test]
fn a_hangup_reloads_tokens_however_they_were_saved_and_a_bad_file_changes_nothing() {
    let home = Home::on_sqlite();
    fs::create_dir(home.path("etc")).unwrap();
    let config = format!(
        "store = 'sqlite:own.db'\nport = 1\n{SHOP}prefixes = 'café/'\nsecret_file = 'shop'\n"
    );
    let save = |name: &str, bytes: &[u8]| fs::write(home.path("etc").join(name), bytes).unwrap();
    save("c.toml", config.as_bytes());
    save("shop", SECRET.as_bytes());
    let server = Serving::start(&home, "--config etc/c.toml");
    assert!(home.path("own.db").exists());
    let reload = |message: &str| {
        let count = server.logged(message).len();
        server.signal("HUP");
        wait_until(message, || server.logged(message).len() > count);
    };
    let mut open = connect(server.port).unwrap();
    let mut on_open_connection = || {
        write!(open, "POST /v1/id HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {SECRET}\r\n\r\n")
            .unwrap();
        read_response(&open).unwrap().status
    };
    assert_eq!(on_open_connection(), 200);

    let failure = "cannot reload; the old tokens and certificate stay in force";
    for bad in [
        "",
        "# none",
        &config[..config.len() - 4],
        &config.replace("'shop'", "'gone'"),
        "no_auth = true",
        // Cut off before its prefixes.
        &format!("{SHOP}secret_file = 'shop'\n"),
    ] {
        save("c.toml", bad.as_bytes());
        reload(failure);
        assert_eq!([SECRET, "x"].map(|it| status(&server, it, "POST /v1/id")), [200, 401]);
    }
    assert!(server.logged(failure)[2]["reason"].as_str().unwrap().contains("c.toml, line 6"));
    save("c.toml", config.as_bytes());
    save("shop", b"another-secret-of-the-shop");
    reload("reloaded");
    assert_eq!(on_open_connection(), 401);

    let editors: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| text.replace('\n', " \r\r").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.chars().map(|latin_1| latin_1 as u8).collect(),
    ];
    for (number, saved) in editors.iter().enumerate() {
        let (new, old) = (format!("{SECRET}-{number}"), format!("{SECRET}-old"));
        save("c.toml", &saved(&config));
        save("shop", &saved(&format!("#-----------------\n{new}\n\n  {old}\n")));
        reload("reloaded");
        let next = |secret| status(&server, secret, "POST /v1/counters/caf%C3%A9%2Fn/next");
        assert_eq!([&*new, &old, "#-----------------"].map(next), [200, 200, 401]);
    }
    assert!(server.logged("reloaded").iter().all(|line| line.get("needs_restart").is_none()));
    // The flag's port wins over the file's, so a change to that needs nothing.
    let changed = config.replace("port = 1", "port = 2\nlisten = '127.0.0.2'");
    save("c.toml", format!("{changed}[metrics]\nstocks = 'seats'\n").as_bytes());
    reload("reloaded");
    assert_eq!(server.logged("reloaded").pop().unwrap()["needs_restart"], "listen, metrics.stocks");
    assert!(!home.out("cat log-*").contains("s3cret"));
}

#[test]
fn the_manuals_configurations_are_read() {
    let home = Home::on_sqlite();
    home.out("mkdir secrets; for name in shop billing ops prometheus; do openssl rand -hex 24 > secrets/$name; done");
    home.out(super::tls::NEW_CERTIFICATE);
    for block in
        ["docs/access.md", "docs/configuration.md"].iter().flat_map(|it| blocks_in(it, "toml"))
    {
        fs::write(home.path("c.toml"), block).unwrap();
        Serving::start(
            &home,
            "--config c.toml --listen 127.0.0.1 --store sqlite:db --drain-time 0s",
        )
        .stop();
    }
}
