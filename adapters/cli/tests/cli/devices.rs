//! `tallymark device`, on a store of its own and through a server.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;
use tallymark::{
    devices::DeviceCredential,
    lending::{Answer, Credential, Envelope, Report, Totals},
};

use crate::{server::rig::Serving, support::Home};

pub fn credential(home: &Home, file: &str) -> Credential {
    fs::read_to_string(home.path(file)).unwrap().parse::<DeviceCredential>().unwrap().credential
}

/// Of the stock `tickets`, with its totals granted, sold and returned.
pub fn report(credential: &Credential, incarnation: u64, totals: [u64; 3]) -> Vec<u8> {
    let ([granted, sold, returned], envelope) = (totals, Envelope { incarnation, level_number: 0 });
    let lines = [("tickets", Totals { granted, sold, returned })];
    Report::write(&mut [0; 100], credential, envelope, lines).unwrap().to_vec()
}

/// The text with `TIME` for each time.
fn timeless(text: &str) -> String {
    let mask = |word: &str| match word.strip_prefix("last_report=2") {
        Some(rest) => format!("last_report=TIME{}", &rest[rest.len() - 1..]),
        None => word.into(),
    };
    text.split_inclusive(char::is_whitespace).map(mask).collect()
}

#[test]
fn a_devices_life_on_a_local_store() {
    a_devices_life(&Home::new(), "sqlite:store.db");
}

#[test]
fn a_devices_life_through_a_server() {
    let home = Home::new();
    a_devices_life(&home, &Serving::start(&home, "--store sqlite:store.db --log-level debug").url);
    assert!(home.out("cat log-*").contains("device added"));
}

fn a_devices_life(home: &Home, store: &str) {
    let sh =
        |script: &str| home.sh(&format!("export TALLYMARK_STORE={store} S='a/b ?#é'; {script}"));
    let out = |script: &str| {
        let ran = sh(script);
        assert_eq!(ran.status, Some(0), "{script}: {ran:?}");
        timeless(&ran.stdout)
    };
    out(r#"tallymark stock init tickets 100; umask 0; tallymark device add "$S" -o key"#);
    assert_eq!(fs::metadata(home.path("key")).unwrap().permissions().mode() & 0o777, 0o600);
    let key = credential(home, "key");
    let granted_after = |incarnation, totals| {
        fs::write(home.path("report"), report(&key, incarnation, totals)).unwrap();
        out("tallymark device answer < report > answer");
        let answer = fs::read(home.path("answer")).unwrap();
        let answer = Answer::read(&answer, &key, incarnation).unwrap();
        answer.lines().next().unwrap().1.totals.granted
    };

    sh("tallymark device add other -o key").failed(2, "key exists");
    sh(r#"tallymark device add "$S" -o second"#).failed(3, "device revoke");
    assert!(!home.path("second").exists());
    sh("tallymark device show other").failed(3, "no such device");
    sh(r#"tallymark device allot "$S" tickets=1 typo=1"#).failed(3, "\"typo\"");
    assert_eq!(
        out("tallymark device list"),
        "a/b ?#é\tstate=active books=agree last_report=never\n"
    );

    out(r#"tallymark device allot "$S" tickets=20"#);
    assert_eq!([granted_after(7, [0, 0, 0]), granted_after(7, [20, 3, 0])], [20, 23]);
    assert_eq!(
        out(r#"tallymark device show "$S""#),
        "state=active books=agree last_report=TIME\n\
         stock=tickets level=20 out=20 sold=3 returned=0\n\
         incarnation=0000000000000007 last_report=TIME\tstock=tickets out=20 sold=3 returned=0\n"
    );

    // It is wiped, and its first incarnation is written off although that goes on selling.
    assert_eq!(granted_after(0xabc, [0, 0, 0]), 0);
    assert!(out(r#"tallymark device show "$S""#).contains("the incarnation 0000000000000007"));
    sh(r#"tallymark device write-off "$S" tickets=5"#).failed(3, "0000000000000abc");
    out(r#"tallymark device write-off "$S" --incarnation 0000000000000007 tickets=5"#);
    assert_eq!(out("tallymark stock reserve tickets 95"), "95\n");
    granted_after(7, [23, 9, 14]);
    let shown = out(r#"tallymark device show "$S""#);
    assert!(shown.starts_with("state=stopped books=differ "), "{shown}");
    assert!(shown.contains("level=20 out=0 sold=9 returned=14 shortfall=4\n"), "{shown}");
    assert!(shown.contains("remedy: The store could not take 4 of \"tickets\""), "{shown}");
    sh("tallymark device list").failed(0, "\"a/b ?#é\" needs attention");
    let listed: serde_json::Value = out("tallymark device list --json").parse().unwrap();
    assert_eq!(
        listed["stocks"],
        json!([{"name": "tickets", "level": 20, "out": 0, "sold": 9, "returned": 14, "shortfall": 4, "surplus": 0}])
    );

    sh("head -c 30 report | tallymark device answer").failed(2, "altered or cut short");
    sh("tallymark device answer < /dev/zero").failed(2, "at most 60000 bytes");
    out(r#"tallymark device revoke "$S""#);
    sh("tallymark device answer < report").failed(3, "revoked");
    out(r#"tallymark device add "$S" -o second"#);
    sh("tallymark device answer < report").failed(2, "another secret");

    let journal = out(r#"tallymark journal --name "$S" | cut -f 3,5"#);
    let ops = Vec::from_iter(journal.lines().map(|line| line.split('\t').next().unwrap()));
    let expected = ["add", "allot", "write_off", "difference", "revoke", "add"];
    assert_eq!(ops, expected.map(|op| format!("device_{op}")));
    assert!(journal.contains("device_allot\ttext=\"tickets=20\"\n"), "{journal}");
    let secrets = out("cut -d ' ' -f 4 key second");
    let everything = out("tallymark journal --json; tallymark device list --json; cat log-* || :");
    assert!(secrets.len() == 2 * 65 && !secrets.lines().any(|secret| everything.contains(secret)));
}

#[test]
fn a_credential_that_cannot_be_written_is_reported_with_the_remedy() {
    let home = Home::new();
    let server = Serving::start(&home, "--store sqlite:store.db");
    let add = format!("tallymark device add ferry -o key --store {}", server.url);
    home.sh(&add.replace("key", "missing/key")).failed(2, "cannot create missing/key");
    assert_eq!(server.json("GET /v1/devices", "")["devices"], json!([]));

    home.sh(&format!("trap '' XFSZ; ulimit -f 0; {add}")).failed(1, "`tallymark device revoke`");
    home.out(&format!("tallymark device revoke ferry --store {} && {add}", server.url));
    assert_eq!(
        server.json("GET /v1/devices/ferry", "")["number"],
        credential(&home, "key").device()
    );
}
