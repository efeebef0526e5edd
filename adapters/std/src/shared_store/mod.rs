//! A store's calls through `&self`.
//!
//! The core's traits take `&mut self` and promise no `Send`, as firmware needs. These two are for
//! programs with threads. They are traits, and not methods of `Store`, so that they hide the core's
//! calls only where they are imported.

#[cfg(feature = "tokio")]
mod asynchronous;
mod blocking;
mod calls;
#[cfg(test)]
mod tests;

use tallymark_core::{Request, Transaction};

#[cfg(feature = "tokio")]
pub use self::asynchronous::AsyncSharedStore;
pub use self::blocking::SharedStore;

/// A shared store whose changes carry a request key, a note or both. With a key it is for one change
/// and its retries. See [`SharedStore::with_key`].
#[derive(Debug)]
#[must_use = "the key and the note apply to a call on this value"]
pub struct SharedKeyed<'a, S> {
    store: &'a S,
    key: Option<&'a str>,
    note: Option<&'a str>,
}

impl<'a, S> SharedKeyed<'a, S> {
    fn request(&self, mut request: Request<'a>) -> Request<'a> {
        (request.key, request.note) = (self.key.or(request.key), self.note.or(request.note));
        request
    }

    fn labelled(&self, mut whole: Transaction<'a>) -> Transaction<'a> {
        (whole.key, whole.note) = (self.key.or(whole.key), self.note.or(whole.note));
        whole
    }
}
