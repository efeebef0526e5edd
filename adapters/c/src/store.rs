use std::ffi::c_char;

use tallymark::{Error, Op, Reply, Request, Store};
use tallymark_ffi as ffi;

use crate::{
    arguments::{self, null, optional_text, output, tallymark_setting, text},
    shared::Shared,
    status::{guard, tallymark_status},
};

static SHARED: Shared<tallymark_store> = Shared::new();

/// Keeps counters, stock and holds.
pub struct tallymark_store {
    store: Store,
    note: Option<String>,
}

/// Opens sqlite:FILE, file:DIR, postgres://HOST/DATABASE, redis://HOST or http://HOST:PORT; with a `url` of
/// NULL, the default store. The settings are token and retention.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_store_open(
    url: *const c_char,
    settings: *const tallymark_setting,
    count: usize,
    store: *mut *mut tallymark_store,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let place = output(store, "store")?.write(std::ptr::null_mut());
        let opened =
            ffi::store(optional_text(url, "url")?, &arguments::settings(settings, count)?)?;
        *place = Box::into_raw(Box::new(tallymark_store { store: opened, note: None }));
        Ok(())
    })
}

/// The same, but equal arguments give the same handle, which lasts until the process exits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_store_shared(
    url: *const c_char,
    settings: *const tallymark_setting,
    count: usize,
    store: *mut *const tallymark_store,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let place = output(store, "store")?.write(std::ptr::null());
        let (url, settings) = (optional_text(url, "url")?, arguments::settings(settings, count)?);
        let open = || ffi::store(url, &settings).map(|store| tallymark_store { store, note: None });
        *place = SHARED.get_or_make(format!("{url:?} {settings:?}"), open)?;
        Ok(())
    })
}

/// Gives another handle to the same store, whose changes carry `note`: up to 200 bytes for the journal,
/// which a hold also keeps from its creation. It is cheap, and either handle can be freed first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_store_with_note(
    store: *const tallymark_store,
    note: *const c_char,
    noted: *mut *mut tallymark_store,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let place = output(noted, "noted")?.write(std::ptr::null_mut());
        let (store, note) = (handle(store)?, Some(text(note, "note")?.into()));
        *place = Box::into_raw(Box::new(tallymark_store { store, note }));
        Ok(())
    })
}

/// Frees a handle from tallymark_store_open or tallymark_store_with_note. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_store_free(store: *mut tallymark_store) {
    // SAFETY: it came from `Box::into_raw`, and the caller is done with it.
    guard(|| unsafe { arguments::free(store) });
}

pub(crate) unsafe fn handle(store: *const tallymark_store) -> Result<Store, Error> {
    // SAFETY: the header's contract.
    Ok(unsafe { store.as_ref() }.ok_or_else(|| null("store"))?.store.clone())
}

pub(crate) unsafe fn note_of<'a>(store: *const tallymark_store) -> Option<&'a str> {
    // SAFETY: the header's contract.
    unsafe { store.as_ref() }?.note.as_deref()
}

pub(crate) unsafe fn apply(
    store: *const tallymark_store,
    name: *const c_char,
    op: Op<'_>,
    request_key: *const c_char,
) -> Result<Reply, Error> {
    // SAFETY: the header's contract.
    unsafe {
        let mut request = Request::new(text(name, "the name or key")?, op);
        (request.key, request.note) = (optional_text(request_key, "request_key")?, note_of(store));
        ffi::apply(&handle(store)?, request)
    }
}
