//! The URL of a Redis, a server or a folder. No error may echo it, and nothing is connected to.

use tallymark::{open, redis::Pool};
use tallymark_http::Client;

const SECRET: &str = "hunter2";

pub fn check(input: &[u8]) {
    let url = &*String::from_utf8_lossy(input);
    for error in [Pool::at(url).err(), Client::new(url, None).err()].into_iter().flatten() {
        assert!(!error.to_string().contains(SECRET), "{error}");
    }
    if let Ok(client) = Client::new(url, None) {
        assert_eq!(Client::new(client.url(), None).unwrap().url(), client.url());
    }
    if url.starts_with("file:") {
        assert!(open(url).iter().all(|store| store.folder().unwrap().is_absolute()));
    }
}
