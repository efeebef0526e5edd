//! `id`, `decode` and `range`.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::Home;

#[test]
fn ids_rise_within_and_across_runs() {
    let home = Home::new();
    for (options, count) in [("", 5000), ("--lanes 3", 20_000), ("--layout sonyflake", 600)] {
        let run = format!("tallymark id -n {count} {options}");
        let ids = home.numbers(&format!("{run}; {run}"));
        assert_eq!(ids.len(), 2 * count);
        assert!(ids.is_sorted_by(|a, b| a < b), "{options}");
    }
    assert!(home.path(".idworkers/tallymark").is_dir());
}

#[test]
fn spread_varies_the_low_bits_of_ids_that_come_slowly() {
    let ids = "tallymark id --worker 1 --layout js53,tick=5ms -n 2000";
    let home = Home::new();
    let first_sequences = |script: String| {
        let ids = home.numbers(&script);
        let firsts = ids.chunk_by(|a, b| a >> 12 == b >> 12).map(|tick| tick[0] % 8);
        BTreeSet::from_iter(firsts).len()
    };
    assert_eq!(first_sequences(ids.into()), 1);
    assert!(first_sequences(format!("{ids} --spread 8")) > 2);
    home.sh("TALLYMARK_SPREAD=6 tallymark id").failed(2, "power of two");
}

#[test]
fn the_presets_of_other_sites_make_ids_too() {
    for layout in ["mastodon", "tiktok", "tsid"] {
        let script = format!(
            "tallymark id -n 3 --layout {layout} --worker 0 --json | tallymark decode --layout {layout}"
        );
        let ran = Home::new().sh(&script);
        // One in 125 of these ids ends in zeros by chance, and then looks rounded.
        let is_quiet = ran.stderr.lines().all(|warning| warning.contains("only zeros after"));
        assert!(ran.stdout.lines().count() == 3 && is_quiet, "{ran:?}");
    }
}

#[test]
fn concurrent_runs_repeat_nothing() {
    let script =
        "for i in $(seq 12); do tallymark id -n 20000 > out$i & done; wait; sort -u out* | wc -l";
    assert_eq!(Home::new().numbers(script), [240_000]);
}

#[test]
fn every_form_decodes_back_to_its_worker_and_time() {
    let home = Home::new();
    for format in ["int", "sid", "short", "base32"] {
        let options = format!("--format {format} --utc-offset -05:00 --json");
        let made = home.json(&format!("tallymark id --worker 9 {options}"));
        let read = home.json(&format!("tallymark decode {} {options}", made["id"]));
        assert_eq!((&read["worker"], &read["time"]), (&json!(9), &made["time"]));
        assert_eq!(made["scope"], "global");
    }
}

#[test]
fn decode_prints_the_fields_with_the_id_as_a_string() {
    let home = Home::new();
    assert_eq!(
        home.out("tallymark decode 149346876358656 131225bdf6601b55 --utc-offset +08:00"),
        "149346876358656 2013-12-25T07:48:32.267Z worker=112 sequence=0\n\
         151459538665473 2013-12-25T08:05:19.663Z worker=0 sequence=1\n"
    );
    assert_eq!(
        home.json("TALLYMARK_LAYOUT=discord TALLYMARK_JSON=1 tallymark decode 175928847299117063"),
        json!({"id": "175928847299117063", "time": "2016-04-30T11:18:25.796Z", "worker": 32, "sequence": 7})
    );
}

#[test]
fn decode_reads_files_as_people_save_them() {
    let home = Home::new();
    let expected = home.out("tallymark decode 149346876358656 151459538665473");
    let utf16 = "\u{FEFF}149346876358656\r\n151459538665473\r\n".encode_utf16();
    for input in [
        b"149346876358656\n151459538665473".to_vec(),
        b"\xEF\xBB\xBF \"149346876358656\" \r\n\r\n,,\r\n'151459538665473;\r\n".to_vec(),
        b"149346876358656\r151459538665473\r".to_vec(),
        utf16.flat_map(u16::to_le_bytes).collect(),
    ] {
        assert_eq!(home.sh_with_input("tallymark decode", &input).stdout, expected);
    }
    let rounded = home.sh_with_input("tallymark decode", b"149346876358656\r\n\r\n1.49347E+14\r\n");
    rounded.failed(2, "line 3: cannot decode \"1.49347E+14\": a spreadsheet has rounded");
    home.sh("tallymark decode < /dev/zero").failed(2, "too long");
}

#[test]
fn decode_warns_of_a_guess_and_of_the_future() {
    let home = Home::new();
    home.sh("tallymark decode 2612250000000001").failed(0, "--format short");
    home.sh("tallymark decode 9000000000000000000").failed(0, "future");
    assert_eq!(home.sh("tallymark decode 2612250000000001 --format int").stderr, "");
}

#[test]
fn a_range_takes_in_its_last_day_whole() {
    let home = Home::new();
    let day = [860_399_184_113_565_696, 860_399_184_113_565_696 + (86_400_000 << 21) - 1];
    assert_eq!(home.numbers("tallymark range 2026-12-25 2026-12-25"), day);
    assert_eq!(
        home.numbers("tallymark range '2026-12-25 08:00' 2026-12-25T23:59:59.999Z --utc-offset +8"),
        day
    );
    let [id, lowest, highest] = home.numbers("tallymark id; tallymark range 1900-01-01 now")[..]
    else {
        panic!("expected three numbers")
    };
    assert!(lowest == 0 && id <= highest);
}

#[test]
fn a_closed_pipe_ends_the_run_quietly_and_releases() {
    let home = Home::new();
    let ran = home.sh("tallymark id --worker 1 -n 999999999999 | head -1; tallymark id --worker 1");
    assert_eq!((ran.status, ran.stdout.lines().count(), ran.stderr.as_str()), (Some(0), 2, ""));
    home.sh("tallymark id --worker 1 > /dev/full").failed(1, "cannot write the output");
}

#[test]
fn a_long_run_shows_progress_on_a_terminal_only() {
    let home = Home::new();
    let run = "tallymark id --worker 1 -n 3000000 > /dev/null";
    assert!(
        home.out(&format!("TERM=xterm script -qec '{run}' /dev/null")).contains("/3,000,000 ids")
    );
    assert_eq!(home.sh(run).stderr, "");
}

#[test]
fn completions_cover_the_commands() {
    let script = Home::new().out("tallymark completions bash | tee script; bash -n script");
    assert!(script.contains("--last-used") && script.contains("repair"));
}
