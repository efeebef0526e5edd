use serde_json::json;
use tallymark_redis_rig::wait_until;

use super::teams::{Teams, hold, stock};

#[test]
fn metrics_show_refusals_holds_and_chosen_stocks_within_the_tokens_prefixes() {
    let chosen = "[metrics]\nstocks = ['a/x', 'b/x', 'a/missing']\nstock_prefixes = ['a/t', 'b/t']";
    let teams = Teams::start("--store sqlite:store.db", chosen);
    teams.apply("ops", ["a/x", "a/y", "a/t\"\\{é}", "b/x", "b/t"].map(stock));
    let mut brief = hold("a/brief", &["a/x"]);
    brief["ttl_ms"] = 1.into();
    teams.apply("ops", [hold("a/1", &["a/x"]), hold("b/1", &["b/x"]), brief]);
    teams
        .ask("a", "POST /v1/stocks/a%2Fx/reserve", r#"{"units":99}"#)
        .is_problem(409, "too_few_available");
    teams.ask("a", "GET /v1/stocks/b%2Fx", "").is_problem(403, "forbidden");
    let missing = json!({"op": "counter_get", "name": "a/none"});
    teams.ask("a", "POST /v1/batch", &json!({"operations": [missing, missing]}).to_string()).ok();

    let scrape = |caller| teams.ask(caller, "GET /metrics", "").ok().body;
    wait_until("the expiry", || scrape("a-metrics").contains("holds{state=\"expired\"} 1\n"));
    let own = scrape("a-metrics");
    for line in [
        r#"refusals_total{code="too_few_available"} 1"#,
        r#"refusals_total{code="forbidden"} 1"#,
        r#"refusals_total{code="no_counter"} 2"#,
        r#"refusals_total{code="busy"} 0"#,
        r#"holds{state="open"} 1"#,
        r#"stock_units{stock="a/x",state="available"} 9"#,
        r#"stock_units{stock="a/x",state="reserved"} 1"#,
        r#"stock_units{stock="a/t\"\\{é}",state="available"} 10"#,
    ] {
        assert!(own.contains(&format!("\ntallymark_{line}\n")), "{line}: {own}");
    }
    assert!(!own.contains("b/") && !own.contains("a/y"), "{own}");
    wait_until("the count", || scrape("old-read").contains("holds{state=\"open\"} 2\n"));
    let all = scrape("old-read");
    assert!(all.contains("stock=\"b/x\"") && all.contains("stock=\"b/t\""), "{all}");
    let checked = teams.home.sh_with_input("promtool check metrics", all.as_bytes());
    assert!(checked.status == Some(0) && checked.stderr.is_empty(), "{checked:?}");

    for (accept, is_open_metrics) in [
        ("*/*", false),
        ("text/plain;version=0.0.4", false),
        ("application/openmetrics-text;q=0, */*", false),
        ("application/openmetrics-text; q=0.2, text/plain; q=0.5", false),
        (
            "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5,*/*;q=0.1",
            true,
        ),
    ] {
        let reply = teams.ask("ops", &format!("GET /metrics\nAccept: {accept}"), "").ok();
        let kind = if is_open_metrics { "application/openmetrics-text" } else { "text/plain" };
        assert!(reply.head.contains(&format!("content-type: {kind}; version=")), "{accept}");
        assert_eq!(reply.body.find("# EOF\n"), is_open_metrics.then(|| reply.body.len() - 6));
    }
}
