//! The seam for back ends: URL schemes, the causes of errors, and a back end that misbehaves.

use std::{error::Error as _, io, iter, time::Duration};

use tallymark::{
    Answer, Builder, CounterStore, Error, ErrorKind, InMemory, Request, Store, StoreOptions,
    backend::{Backend, Span, Table, Visit, register_scheme},
};
use tallymark_redis_rig::{Server, free_port};

use crate::support::*;

fn has_source<E: std::error::Error + 'static>(error: &Error) -> bool {
    iter::successors(error.source(), |cause| (*cause).source()).any(|cause| cause.is::<E>())
}

fn failure_of(url: &str) -> Error {
    tallymark::open(url).and_then(|mut store| Ok(store.next("n")?)).unwrap_err()
}

#[test]
fn a_registered_scheme_gets_the_url_and_the_options() {
    register_scheme("Own.store-1", |request| {
        assert_eq!((request.url, request.rest), ("own.STORE-1+tls://a:b", "//a:b"));
        assert_eq!((request.retention, request.token), (Duration::from_secs(9), Some("secret")));
        InMemory::new().open()
    })
    .unwrap();
    let options = StoreOptions::new().url("own.STORE-1+tls://a:b").token("secret");
    let mut store = options.clone().retention(Duration::from_secs(9)).open().unwrap();
    assert_eq!(store.next("n").unwrap(), 1);
    let error = options.retention(Duration::ZERO).open().unwrap_err();
    assert!(error.to_string().contains("retention"), "{error}");
}

#[test]
fn a_scheme_that_is_taken_or_malformed_is_refused() {
    let register = |scheme| register_scheme(scheme, |_| InMemory::new().open());
    register("taken").unwrap();
    for scheme in ["TAKEN", "", "1st", "a:", "a+b", "a b"] {
        assert_eq!(register(scheme).unwrap_err().kind(), ErrorKind::InvalidInput, "{scheme:?}");
    }
}

#[test]
fn an_unknown_scheme_is_refused_without_echoing_the_url() {
    for url in ["ftp://user:hunter2@host", "hunter2", "sqlite+x:hunter2"] {
        for error in [failure_of(url), Builder::new().lease(url).build().unwrap_err()] {
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(!error.to_string().contains("hunter2"), "{error}");
        }
    }
}

#[test]
fn an_error_keeps_its_source() {
    let (host, (port, _claim)) = (Host::new(), free_port());
    let file = host.path("store.db").display().to_string();
    tallymark::open(&format!("sqlite:{file}")).unwrap().next("n").unwrap();
    rusqlite::Connection::open(&file).unwrap().execute_batch("DROP TABLE counters").unwrap();
    assert!(has_source::<rusqlite::Error>(&failure_of(&format!("sqlite:{file}"))));
    assert!(has_source::<io::Error>(&failure_of(&format!("file:{file}/below"))));
    assert!(has_source::<io::Error>(&failure_of(&format!("http://127.0.0.1:{port}"))));
    assert!(failure_of(&format!("redis://127.0.0.1:{port}")).source().is_some());
}

#[test]
fn no_source_shows_a_password() {
    // Redis quotes the arguments of a command that it does not know.
    let redis = Server::start("rename-command AUTH other");
    let error = failure_of(&redis.url().replace("://", "://:hunter2@"));
    for cause in iter::successors(Some(&error as &dyn std::error::Error), |it| (*it).source()) {
        assert!(!format!("{cause} {cause:?}").contains("hunter2"), "{cause:?}");
    }
}

#[test]
fn a_forked_child_cannot_count_in_its_parents_memory() {
    assert_eq!(Host::new().start(&["fork", "memory"]).finish(), ["1", "Unsupported", "2"]);
}

#[test]
fn a_back_end_that_panics_or_gives_no_answer_leaves_the_outcome_unknown() {
    #[derive(Debug)]
    struct Broken {
        panics: bool,
        shares_commits: bool,
    }

    impl Backend for Broken {
        fn run(&self, _: &[Request<'_>]) -> Vec<Answer> {
            assert!(!self.panics);
            Vec::new()
        }

        fn list(&self, _: Table, _: Span<'_>, _: Visit<'_>) -> Result<(), Error> {
            Ok(())
        }

        fn shares_commits(&self) -> bool {
            self.shares_commits
        }
    }

    for (panics, shares_commits) in [(true, true), (true, false), (false, true), (false, false)] {
        let error = Store::new(Broken { panics, shares_commits }).next("n").unwrap_err();
        assert_eq!(Error::from(error).kind(), ErrorKind::OutcomeUnknown);
    }
}
