//! A device reads its enrolment whole, or not at all.

use tallymark_core::{Enrolment, Layout};

const REPLY: &str = r#"{"worker":312,"layout":"time=41,worker=10,sequence=12,tick=1ms,epoch=5","not_before_ms":1800000000000}"#;

#[test]
fn every_cut_reply_is_refused() {
    assert_eq!(Enrolment::parse(REPLY.as_bytes()).unwrap().worker, 312);
    for len in 0..REPLY.len() {
        assert!(Enrolment::parse(&REPLY.as_bytes()[..len]).is_err(), "{len}");
    }
}

#[test]
fn order_space_and_later_members_do_not_matter() {
    let reply = "\r\n{ \"not_before_ms\" : 1800000000000,\n \"x\": \"a,}\", \"y\": 1, \"layout\": \"twitter\", \"worker\": 9 }\n";
    let read = Enrolment::parse(reply.as_bytes()).unwrap();
    assert_eq!(
        (read.worker, read.layout, read.not_before.0),
        (9, Layout::TWITTER, 1_800_000_000_000)
    );
}

#[test]
fn figures_that_are_missing_repeated_or_too_large_are_refused() {
    for (old, new) in [
        ("312", "1024"),
        ("312", "-1"),
        ("312", "3.5"),
        ("312", "312,\"worker\":313"),
        ("\"worker\"", "\"other\""),
        ("1800000000000", "99999999999999999"),
        ("1800000000000", "1800000000000}{"),
    ] {
        assert!(Enrolment::parse(REPLY.replacen(old, new, 1).as_bytes()).is_err(), "{new}");
    }
    assert!(Enrolment::parse(br#"{"status":409,"code":"pool_full"}"#).is_err());
}
