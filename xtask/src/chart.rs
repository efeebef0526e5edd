//! Draws the manual's table of speeds, so that the chart has no figures of its own.

use std::{fmt::Write, fs};

use crate::run::{Outcome, in_words, root};

/// A row's work, its peer, and how many times as fast as the peer it was.
struct Bar<'a> {
    work: &'a str,
    peer: &'a str,
    speedup: f64,
}

const CHART: &str = "docs/performance.svg";
/// Limits, and Tallymark itself in another setting.
const NOT_PEERS: [&str; 8] = [
    "the layout's cap",
    "limit",
    "one lane",
    "100,000",
    "1,000,000",
    "on worker files",
    "one server",
    "the peak before",
];
const NOT_SPEEDS_OF_OURS: [&str; 2] = ["its p99", "a script that only reads and writes"];

const ROW: usize = 24;
const TOP: usize = 56;
/// Where a speedup of 1 lies, and how far each doubling moves from it.
const EVEN_X: f64 = 610.0;
const DOUBLING: f64 = 56.0;

pub fn draw() -> Outcome {
    fs::write(root().join(CHART), from_the_table()?).map_err(in_words)
}

fn from_the_table() -> Outcome<String> {
    let page = fs::read_to_string(root().join("docs/performance.md")).map_err(in_words)?;
    Ok(svg(&Vec::from_iter(page.lines().filter_map(bar))))
}

fn bar(row: &str) -> Option<Bar<'_>> {
    let [work, ours, peer, ratio, _target] =
        Vec::from_iter(row.strip_prefix("| ")?.split(" | "))[..]
    else {
        return None;
    };
    let (peer, ratio) = (peer.split_once(": ")?.0, ratio.parse::<f64>().ok()?);
    let speedup = if ours.ends_with("/s") { ratio } else { ratio.recip() };
    let is_shown = !NOT_PEERS.contains(&peer) && !NOT_SPEEDS_OF_OURS.contains(&work);
    is_shown.then_some(Bar { work, peer, speedup })
}

fn svg(bars: &[Bar<'_>]) -> String {
    let (bottom, x) = (TOP + bars.len() * ROW, |speedup: f64| EVEN_X + speedup.log2() * DOUBLING);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1000 {}" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="22" font-size="15" font-weight="bold">Tallymark's speed as a multiple of its peer's (log scale; left of 1x, the peer wins)</text>
"##,
        bottom + 12
    );
    for speedup in [0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0] {
        let (x, y, stroke) = (x(speedup), TOP - 8, if speedup == 1.0 { "#222" } else { "#ddd" });
        let _infallible = writeln!(
            svg,
            r#"<path d="M{x} {TOP}V{bottom}" stroke="{stroke}"/><text x="{x}" y="{y}" text-anchor="middle">{speedup}x</text>"#
        );
    }
    for (at, Bar { work, peer, speedup }) in bars.iter().enumerate() {
        let (top, end) = (TOP + at * ROW + 4, x(*speedup));
        let (left, right, base) = (end.min(EVEN_X), end.max(EVEN_X), top + 13);
        let fill = if *speedup < 1.0 { "#d55e00" } else { "#0072b2" };
        let (work, peer, decimals) =
            (as_text(work), as_text(peer), if *speedup < 10.0 { 2 } else { 0 });
        let _infallible = writeln!(
            svg,
            r##"<text x="12" y="{base}">{work} <tspan fill="#666">against {peer}</tspan></text><rect x="{left:.1}" y="{top}" width="{:.1}" height="16" fill="{fill}"/><text x="{:.1}" y="{base}">{speedup:.decimals$}x</text>"##,
            right - left,
            right + 5.0
        );
    }
    svg + "</svg>\n"
}

fn as_text(markdown: &str) -> String {
    markdown.replace('`', "").replace('&', "&amp;").replace('<', "&lt;")
}

#[test]
fn the_chart_shows_the_table() {
    let drawn = fs::read_to_string(root().join(CHART)).unwrap();
    assert!(drawn == from_the_table().unwrap(), "run `cargo xtask chart`");
}
