//! Tokens, the allow-list, and browsers.

use super::rig::Serving;
use crate::support::Home;

#[test]
fn beyond_loopback_it_needs_a_token_or_the_flag() {
    let home = Home::on_sqlite();
    // In a network of its own, so that nothing but loopback exists.
    let serve = |options: &str| {
        home.sh(&format!(
            "unshare -Urn timeout --preserve-status 2 tallymark serve --log-level off {options}"
        ))
    };
    for options in ["--listen 0.0.0.0", "--listen '[::]:80'", "--listen 0.0.0.0 --allow 10.0.0.0/8"]
    {
        serve(options).failed(2, "TALLYMARK_TOKEN");
    }
    serve("--listen 0.0.0.0 --token ' '").failed(2, "a token must have");
    serve("--no-auth --token a").failed(2, "--no-auth");
    serve("--allow example.com").failed(2, "not an address or a network");
    serve("--store file:x").failed(2, "sqlite:FILE");
    assert!(!home.path(".local").exists());
    assert_eq!(serve("--listen 0.0.0.0 --no-auth").stdout, "http://0.0.0.0:18001\n");
    assert_eq!(serve("--listen 0.0.0.0:9 --read-token a").stdout, "http://0.0.0.0:9\n");
    let plain = "ip link set lo up; TALLYMARK_PORT=tcp://10.0.0.1:1 timeout --preserve-status 2 tallymark serve";
    assert_eq!(home.out(&format!("unshare -Urn sh -c '{plain}'")), "http://127.0.0.1:18001\n");
}

#[test]
fn a_read_only_token_changes_nothing_and_no_token_reads_nothing() {
    let home = Home::on_sqlite();
    let server = Serving::start(
        &home,
        "--token 'old-secret new-secret' --read-token peek --log-level debug",
    );
    let with = |token: &str, request: &str, body: &str| {
        server.ask(&format!("{request}\nAuthorization: Bearer {token}"), body)
    };
    let batch = |op: &str| format!(r#"{{"operations":[{{"op":"{op}","name":"c"}}]}}"#);
    let changes = [
        "POST /v1/id",
        "POST /v1/counters/c/next",
        "PUT /v1/devices/1",
        "POST /v1/leases",
        "GET /inc?ipu=a",
    ];
    for request in changes {
        with("peek", request, "").is_problem(403, "forbidden");
        with("old-secre", request, "").is_problem(401, "unauthorized");
        with("new-secret", request, "").ok();
    }
    with("peek", "POST /v1/batch", &batch("counter_next")).is_problem(403, "forbidden");
    assert_eq!(
        with("peek", "POST /v1/batch", &batch("counter_get")).json()["results"][0]["value"],
        "1"
    );
    for path in ["/v1/counters", "/v1/workers", "/v1/snapshot", "/metrics"] {
        server.ask(&format!("GET {path}"), "").is_problem(401, "unauthorized");
        with("peek", &format!("GET {path}"), "").ok();
    }
    for path in ["/", "/healthz", "/readyz", "/v1/openapi.json"] {
        server.text(path);
    }

    let (url, next) = (&server.url, "tallymark counter next c --store");
    assert_eq!(home.out(&format!("TALLYMARK_TOKEN=old-secret {next} {url}")), "2\n");
    home.sh(&format!("TALLYMARK_TOKEN=peek {next} {url}")).failed(2, "may only read");
    let wrong = home.sh(&format!("{next} {}", url.replace("//", "//:hunter2@")));
    assert!(!wrong.failed(2, "token is missing or wrong").stderr.contains("hunter2"));
    home.sh(&format!("tallymark id --server {url}")).failed(2, "allowed addresses");
    home.out(&format!("export TALLYMARK_TOKEN=old-secret; tallymark id --server {url} && tallymark id --lease {url}"));
    home.out("! grep -e -secret -e peek log-*");
}

#[test]
fn the_allow_list_opens_the_four_old_routes_and_no_others() {
    let home = Home::on_sqlite();
    let listed = Serving::start(&home, "--token secret --allow 10.0.0.0/8,127.0.0.1");
    assert_eq!(listed.text("/inc?ipu=a"), "0001");
    listed.ask("POST /v1/id", "").is_problem(401, "unauthorized");
    for options in ["--token secret", "--allow 10.0.0.0/8"] {
        let server = Serving::start(&home, options);
        for path in ["/see", "/list", "/inc?ipu=b", "/sync?ipu=b&ids=0002"] {
            server
                .ask(&format!("GET {path}\nX-Forwarded-For: 10.0.0.1"), "")
                .is_problem(403, "forbidden");
        }
        let line = &server.logged("idworker client refused")[2];
        assert_eq!([&line["peer"], &line["ipu"], &line["level"]], ["127.0.0.1", "b", "WARN"]);
    }
    assert_eq!(listed.text("/list"), "a:0001");
}

#[test]
fn any_sign_of_a_browser_stops_a_change() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    let signs = [
        "Origin: null",
        "Sec-Fetch-Site: same-origin",
        "Referer: http://a/",
        "User-Agent: Mozilla/5.0",
        "Accept-Language: en-US",
        // A page that passes itself off as Deno, or as PowerShell.
        "Accept-Language: *\nUser-Agent: Deno/2.1.4\nConnection: keep-alive",
        "Accept-Language: en\nUser-Agent: Mozilla/5.0 PowerShell/7.4.0",
    ];
    for sign in signs {
        server.ask(&format!("GET /inc?ipu=a\n{sign}"), "").is_problem(403, "forbidden");
        server.ask(&format!("GET /sync?ipu=a&ids=0001\n{sign}"), "").is_problem(403, "forbidden");
        server
            .ask(&format!("GET /v1/counters\nHost: rebound.test\n{sign}"), "")
            .is_problem(403, "forbidden");
        server.ask(&format!("GET /list\n{sign}"), "").ok();
    }
    server.ask("POST /v1/counters/c/next\nOrigin: http://a", "").is_problem(403, "forbidden");
    home.out(&format!("exec 3<>/dev/tcp/127.0.0.1/{}; printf 'HEAD /inc?ipu=a HTTP/1.0\\r\\n\\r\\n' >&3; grep -m1 ' 405' <&3", server.port));
    assert_eq!(server.text("/see"), "0000");
    // Java, under its default host name, and Node.
    server.ask("GET /inc?ipu=a\nHost: id.worker.server:18001\nUser-Agent: Java/17\nAccept: text/html, image/gif", "").ok();
    server
        .ask("GET /inc?ipu=a\nAccept-Language: *\nSec-Fetch-Mode: cors\nUser-Agent: node", "")
        .ok();
}
