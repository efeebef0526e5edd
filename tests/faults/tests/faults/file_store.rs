//! The file store's files, torn, damaged and moved.

use std::{fs, ops::ControlFlow, path::PathBuf};

use tallymark::{CounterStore, Error, ErrorKind, FileStore};

use crate::support::*;

/// A store whose counter `n` is at 41, and that counter's file.
fn at_41(host: &Host) -> (FileStore, PathBuf) {
    let mut store = FileStore::open(host.path("store")).unwrap().without_sync();
    store.set_counter("n", 40).unwrap();
    store.next("n").unwrap();
    (store, only_file(&host.path("store"), ".counter"))
}

#[test]
fn a_write_torn_at_any_byte_from_either_end_leaves_the_old_or_the_new_value() {
    let host = Host::new();
    let (mut store, path) = at_41(&host);
    let old = fs::read(&path).unwrap();
    store.next("n").unwrap();
    let new = fs::read(&path).unwrap();
    for cut in 0..=new.len() {
        for (front, back) in [(&new, &old), (&old, &new)] {
            fs::write(&path, [&front[..cut], &back[cut..]].concat()).unwrap();
            let found = store.counter("n").unwrap().unwrap();
            assert!(found == 41 || found == 42, "cut at {cut}");
            assert_eq!(store.next("n").unwrap(), found + 1);
        }
    }
}

#[test]
fn any_one_flipped_bit_or_lost_sector_leaves_the_acknowledged_value() {
    let host = Host::new();
    let (mut store, path) = at_41(&host);
    let whole = fs::read(&path).unwrap();
    let flipped = (0..whole.len() * 8).map(|bit| {
        let mut bytes = whole.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    let lost = [[&[0; 512], &whole[512..]].concat(), whole[..512].to_vec()];
    for damaged in flipped.chain(lost.clone()) {
        fs::write(&path, damaged).unwrap();
        assert_eq!(store.counter("n").unwrap(), Some(41));
    }
    for damaged in lost {
        fs::write(&path, damaged).unwrap();
        assert_eq!(store.next("n").unwrap(), 42);
        assert_eq!(fs::read_to_string(&path).unwrap().matches("value=42").count(), 2);
    }
}

#[test]
fn an_unreadable_file_is_an_error_that_names_it_and_is_never_zero() {
    let host = Host::new();
    let (mut store, path) = at_41(&host);
    store.next("other").unwrap();
    let edited = fs::read_to_string(&path).unwrap().replace("value=41", "value=14");
    for (content, kind) in [
        (String::new(), ErrorKind::Damaged),
        ("41\n".into(), ErrorKind::Damaged),
        (edited, ErrorKind::Damaged),
        (record("tallymark-counter 1 generation=9 value=1 name=other"), ErrorKind::Damaged),
        (record("tallymark-counter 2 whatever comes"), ErrorKind::NewerFormat),
    ] {
        fs::write(&path, &content).unwrap();
        let mut listed = Vec::new();
        let listing = store.list_counters("", &mut |name, _| {
            listed.push(name.to_owned());
            ControlFlow::Continue(())
        });
        let errors: [Error; 5] = [
            store.next("n").unwrap_err().into(),
            store.counter("n").unwrap_err().into(),
            store.set_counter("n", 1).unwrap_err().into(),
            store.delete_counter("n").unwrap_err().into(),
            listing.unwrap_err(),
        ];
        for error in errors {
            assert_eq!(error.kind(), kind);
            assert!(error.to_string().contains(path.to_str().unwrap()), "{error}");
        }
        assert_eq!((listed, fs::read_to_string(&path).unwrap()), (vec!["other".into()], content));
    }
}

#[test]
fn files_of_format_1_open_in_any_folder_even_with_converted_line_ends() {
    let counter = record("tallymark-counter 1 generation=7 value=-42 name=Invoices 2026");
    let stock =
        record("tallymark-stock 1 generation=2 available=3 reserved=2 completed=1 name=a/b");
    for line_end in ["\n", "\r\n"] {
        let host = Host::new();
        for (name, content) in [
            ("invoices_2026-fd20284e52feda061ce5c9bc8b6bd06f.counter", &counter),
            ("a_b-c14cddc033f64b9dea80ea675cf280a0.stock", &stock),
        ] {
            fs::write(host.path(name), content.replace('\n', line_end)).unwrap();
        }
        let mut store = FileStore::open(host.path("")).unwrap();
        assert_eq!(store.next("Invoices 2026").unwrap(), -41);
        assert_eq!(store.next("Invoices 2026").unwrap(), -40);
        assert_eq!(store.complete("a/b", 2).unwrap().completed(), 3);
    }
}

#[test]
fn a_store_whose_folder_vanishes_does_not_start_again_from_zero() {
    let host = Host::new();
    let (mut store, _) = at_41(&host);
    fs::rename(host.path("store"), host.path("moved")).unwrap();
    assert_eq!(Error::from(store.next("n").unwrap_err()).kind(), ErrorKind::Io);
    assert!(store.counter("n").is_err());
    assert_eq!(FileStore::open(host.path("moved")).unwrap().next("n").unwrap(), 42);
}

#[test]
fn reads_and_refusals_create_nothing() {
    let host = Host::new();
    let mut store = FileStore::open(host.path("store")).unwrap();
    assert_eq!(store.counter("n").unwrap(), None);
    assert!(store.reserve("s", 1).is_err() && store.next_by("n", 0, None).is_err());
    assert!(!host.path("store").exists());
}
