//! `decode`, on what people paste and save.

use serde_json::json;

use crate::support::{Home, Ran};

const TWEET: &str = "1567881733600600065 2022-09-08T14:25:09.781Z";
const DISCORD: &str = "175928847299117063 2016-04-30T11:18:25.796Z";
const TIKTOK: &str = "7086595171827322158 2022-04-14T22:48:35.000Z";
const TOOT: &str = "103270115826048975 2019-12-08T03:48:33.849Z";
/// Instagram's API gives this id beside the code `DHtWpRvMBiw`.
const POST: &str = "3597631270905977008 2025-03-27T15:58:09.591Z";

fn decode(options: &str, input: &str) -> Ran {
    Home::new().sh_with_input(&format!("tallymark decode {options}"), input.as_bytes())
}

/// Each id with its time.
fn read(ran: &Ran) -> Vec<&str> {
    ran.stdout.lines().map(|line| line.split(" worker=").next().unwrap()).collect()
}

#[test]
fn links_and_mentions_give_their_id_in_their_sites_layout() {
    let cases = [
        ("https://x.com/someone/status/ID?s=20", TWEET),
        ("https://mobile.twitter.com/12345/status/ID/photo/1#m", TWEET),
        ("<HTTPS://X.COM/i/web/status/ID>", TWEET),
        ("[a post](https://twitter.com/a/statuses/ID).", TWEET),
        ("x.com/status/status/ID/", TWEET),
        ("https://twitter.com/#!/a/status/ID", TWEET),
        ("https://twitter.com/intent/like?lang=en&tweet_id=ID", TWEET),
        ("https://api.x.com/2/tweets/ID", TWEET),
        ("<https://x.com/a/status/ID|a post>", TWEET),
        ("https://discord.com/api/v10/channels/103735883630395392/messages/ID", DISCORD),
        ("https://discord.com/oauth2/authorize?permissions=8&client_id=ID", DISCORD),
        ("https://mastodon.social/@someone/ID.json", TOOT),
        ("https://www.threads.com/@someone/post/DHtWpRvMBiw", POST),
        ("<@ID>", DISCORD),
        ("<@!ID>", DISCORD),
        ("<@&ID>", DISCORD),
        ("\\<#ID>", DISCORD),
        ("<:mm2:ID>", DISCORD),
        ("<a:b1nzy:ID>", DISCORD),
        ("</play song:ID>", DISCORD),
        ("https://discord.com/channels/81384788765712384/103735883630395392/ID", DISCORD),
        ("https://canary.discord.com/channels/@me/103735883630395392/ID", DISCORD),
        (
            "https://cdn.discordapp.com/attachments/103735883630395392/ID/20160430111825.png?ex=1",
            DISCORD,
        ),
        ("https://cdn.discordapp.com/emojis/ID.webp?size=96", DISCORD),
        ("https://www.tiktok.com/@user/video/ID?web_id=7459287841546292488", TIKTOK),
        ("https://m.tiktok.com/v/ID.html", TIKTOK),
        ("https://mastodon.social/@someone/ID", TOOT),
        ("https://social.example/deck/@someone@other.example/ID/favourites", TOOT),
        ("https://social.example/users/someone/statuses/ID", TOOT),
        ("https://www.instagram.com/p/DHtWpRvMBiw/?img_index=2", POST),
        ("https://instagram.com/someone/reel/DHtWpRvMBiw", POST),
        ("https://instagram.com/p/DHtWpRvMBiwabcdefghijklmnopqrstuvwxyz01/", POST),
        ("https://instagram.com/stories/someone/ID/", POST),
    ];
    let text = |(text, right): &(&str, &str)| text.replace("ID", right.split(' ').next().unwrap());
    let ran = decode("", &Vec::from_iter(cases.iter().map(text)).join("\n"));
    assert_eq!((read(&ran), &*ran.stderr), (cases.map(|it| it.1).to_vec(), ""));
}

#[test]
fn numbers_are_read_as_other_systems_show_them() {
    for (arguments, right) in [
        (
            "1245771331041990029_12345678 --layout instagram",
            "1245771331041990029 2016-05-08T17:12:17.037Z",
        ),
        ("-9223372036854775807 --layout discord", "9223372036854775809 2084-09-06T15:47:35.552Z"),
        ("1,567,881,733,600,600,065 --layout twitter", TWEET),
        ("103270115826048975 --layout mastodon", TOOT),
        ("7086595171827322158 --layout TikTok", TIKTOK),
        ("0123456789ABC --layout tsid", "38390726480144748 2020-04-15T22:31:02.458Z"),
        (
            "4194304 --layout twitter,epoch=2016-11-01T00:00:00+08:00",
            "4194304 2016-10-31T16:00:00.001Z",
        ),
    ] {
        assert_eq!(read(&decode(arguments, "")), [right]);
    }
}

#[test]
fn a_worker_id_is_shown_in_the_parts_that_the_layout_names() {
    let arguments = "1278735254782615552 --layout time=41,datacenter=5,worker=5,sequence=12,epoch=1288834974657";
    assert!(decode(arguments, "").stdout.ends_with("Z datacenter=11 worker=2 sequence=0\n"));
    let object = Home::new().json(&format!("tallymark decode --json {arguments}"));
    assert_eq!(object["fields"], json!({ "datacenter": 11, "worker": 2 }));
    assert_eq!(object["worker"], 11 * 32 + 2);
}

#[test]
fn a_result_that_may_be_wrong_has_a_warning() {
    for (arguments, code, words) in [
        ("1294030472427830000 --layout twitter", "zeroed", "spreadsheet"),
        ("131225121466337000000 --utc-offset +08:00", "zeroed", "spreadsheet"),
        ("13179370605 --layout twitter", "too_small", "before November 2010"),
        ("https://x.com/jack/status/20", "too_small", "before November 2010"),
        ("13122512146633709977 --utc-offset +08:00", "short_sid", "lost one"),
        (
            "5 --layout twitter,tick=1s,epoch=1577203200",
            "epoch_1970",
            "milliseconds, which means 1970-01-19",
        ),
        ("5 --layout twitter,epoch=20250101", "epoch_1970", "1970-01-01T05:37:30.101Z"),
        ("'<@175928847299117063>' --layout twitter", "other_site", "layout discord"),
        ("1245771331041990029_12345678", "guessed_site", "instagram was a guess"),
        ("https://mirror.example/a/status/1567881733600600065", "guessed_site", "twitter was a"),
        (
            "103735883630395392-175928847299117063",
            "guessed_site",
            "175928847299117063: the layout discord",
        ),
        ("'https://shop.example/2013/order?id=149346876358656'", "unknown_site", "unknown site"),
    ] {
        let ran = decode(&format!("--json {arguments}"), "");
        let object: serde_json::Value = serde_json::from_str(&ran.failed(0, words).stdout).unwrap();
        assert_eq!(object["warnings"][0]["code"], code, "{arguments}");
    }
    let in_a_run = decode("--layout twitter", "1294030472427829999\n1294030472427830000\n");
    assert_eq!(in_a_run.stderr, "");
    for command in ["id --worker 1", "range 2026-01-01 now"] {
        let script = format!("tallymark {command} --layout idworker,epoch=20250101");
        Home::new().sh(&script).failed(0, "is read as milliseconds");
    }
}

#[test]
fn text_with_no_certain_id_is_refused_with_the_cause() {
    for (text, why) in [
        ("https://vm.tiktok.com/ZMabc123/", "short link"),
        ("https://www.instagram.com/share/p/BAbCdEfGh/", "short link"),
        ("https://www.instagram.com/reels/audio/1234567890123456/", "no id"),
        ("https://www.instagram.com/p/DHtWpRvMBiw/c/17901295314156468/", "no id"),
        ("https://www.instagram.com/stories/highlights/17901295314156468/", "no id"),
        ("https://x.com/1567881733600600065", "no id"),
        ("https://notx.com/149346876358656/151459538665473", "several numbers"),
        ("https://x.com/a/status/1567881733600600065 and more", "one link"),
        ("<t:1618953630:d>", "timestamp"),
        ("<@175928847299117063> <@80351110224678912>", "one Discord mention"),
        ("-9223372036854775807", "all 64 bits"),
    ] {
        decode(&format!("-- '{text}'"), "").failed(2, why);
    }
    decode("--layout discord -9223372036854775809", "").failed(2, "does not fit");
    Home::new().sh("touch ids.csv; tallymark decode ids.csv").failed(2, "put < before");
}

#[test]
fn the_ids_of_a_table_or_of_json_are_found() {
    for (options, list) in [
        ("", "id\nA\nB\n"),
        ("", "Tweet ID\r\nA\r\nTweet ID\r\nB"),
        ("", "n,id,author_id,text\n1,A,B,\"one, \"\"two\"\"\nthree\"\n,,,\n2,B,A,5\" nail\n"),
        ("", "sep=;\nwhen;tweet\n2022-09-08;A\n2022-09-09;B\n"),
        ("", "a\tA\t3\nb\tB\t4\n"),
        ("", "A 2022-09-08T14:25:09.781Z worker=1\nB 2022-09-08T14:25:09.781Z worker=1\n"),
        ("", " n | id \n---+----\n 1 | A\n 2 | B\n(2 rows)\n"),
        ("--column 2", "+---+---+\n| n | x |\n+---+---+\n| 1 | A |\n| 2 | B |\n+---+---+\n"),
        ("--column 'reply TO'", "id,Reply to\nB,A\nA,B\n"),
        ("", "who,url\nx,https://x.com/a/status/A\ny,https://x.com/a/status/B\n"),
        ("", "{\"id\":\"A\"}\n{\"id\":1.5e18,\"id_str\":\"B\"}\n"),
        ("--column to", "{\"id\":1,\"to\":A}\n{\"id\":2,\"to\":B}\n"),
        ("", "{\"ids\":[\"A\",\"B\"]}"),
        ("", "{\n  \"ids\": [\n    \"A\",\n    \"B\"\n  ]\n}\n"),
        ("", "[\n  {\n    \"by\": {\n    },\n    \"id\": A\n  },\n  {\n    \"id\": B\n  }\n]"),
        ("", "[\n  \"A\",\n  \"B\"\n]\n"),
    ] {
        let ids = ["1567881733600600065", "1278735254782615552"];
        let ran = decode(
            &format!("--layout twitter {options}"),
            &list.replace('A', ids[0]).replace('B', ids[1]),
        );
        assert_eq!(Vec::from_iter(read(&ran).iter().map(|it| &it[..19])), ids, "{list}: {ran:?}");
    }
}

#[test]
fn a_list_stops_at_a_bad_row_or_a_choice_unless_told_what_to_do() {
    let id = "149346876358656";
    for (list, why) in [
        (
            "order_id,user_id\nID,ID\n",
            "\"order_id\", \"user_id\" could have the ids; choose one with --column",
        ),
        ("order_id,other\n1.49347E+14,ID\n", "choose one with --column"),
        ("name,id\na,ID\nb,c,ID\n", "line 3: the row has 3 cells"),
        ("id,name\nID,\"a\nID,b\n", "line 2: a quote is not closed"),
        ("nonsense\n", "line 1: cannot decode \"nonsense\""),
        ("{\"id\":\n5}", "not valid JSON"),
    ] {
        decode("", &list.replace("ID", id)).failed(2, why);
    }
    decode("--column x", &format!("a,b\n1,{id}")).failed(2, "no column \"x\", only \"a\", \"b\"");
    let ran = decode("--skip-invalid", &format!("id,n\n{id},1\nn/a,2\n,3\n{id},4\n"));
    assert_eq!((ran.status, read(&ran).len()), (Some(0), 2));
    assert!(
        ran.stderr.contains("line 3: cannot decode \"n/a\"") && ran.stderr.contains("line 4: ")
    );
    // A bad row that comes first is not taken for the header.
    for (options, list) in [
        ("", "id\nnot found\nID\n"),
        ("", "Orders\nn,order_id\n1,n/a\n2,ID\n"),
        ("--column order", "n;order;user\n1;;x\n2;ID;ID\n"),
    ] {
        let ran = decode(&format!("--skip-invalid {options}"), &list.replace("ID", id));
        assert!(read(&ran).len() == 1 && ran.stderr.contains(": cannot decode"), "{ran:?}");
        assert_eq!(decode(options, &list.replace("ID", id)).status, Some(2), "{list}");
    }
    let script = "tallymark id --worker 1 --layout twitter --json | tallymark decode --layout icicle,epoch=2000-01-01";
    Home::new().sh(script).failed(0, "check --layout");
}
