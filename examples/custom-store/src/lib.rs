//! A store in one text file, and a wrapper that counts the requests to any store.
//!
//! Read `store.rs` first. docs/extending.md explains the traits.

mod counting;
mod file;
mod rows;
mod store;

use std::sync::{Arc, atomic::AtomicU64};

use tallymark::{Error, Store, backend::register_scheme};

pub use self::{counting::Counting, store::TextStore};

/// Has this process open `text:FOLDER` and `counted:URL`. Returns the count of the requests to all
/// `counted:` stores.
pub fn register() -> Result<Arc<AtomicU64>, Error> {
    register_scheme("text", |request| {
        Ok(Store::new(TextStore::open(request.rest, request.retention)?))
    })?;
    let requests = Arc::new(AtomicU64::new(0));
    let count = requests.clone();
    register_scheme("counted", move |request| {
        Ok(Store::new(Counting::new(request.open_inner(request.rest)?, count.clone())))
    })?;
    Ok(requests)
}
