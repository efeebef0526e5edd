use std::{ffi::c_char, ptr};

use tallymark::{Error, Gateway, GatewayUpdate, devices::DeviceRegistry};

use crate::{
    arguments::{self, array, invalid, null, output, text},
    lent::{self, Parts, lend},
    status::{guard, tallymark_status},
    store::{handle, tallymark_store},
};

// cbindgen.toml gives it as TALLYMARK_MAX_MESSAGE.
const _: () = assert!(tallymark::lending::Envelope::MAX_LEN == 60_000);

/// Borrows stock from a server, so that a store can sell it with no network.
pub struct tallymark_gateway(Gateway);

/// What an answer did to one lent stock.
#[repr(C)]
pub struct tallymark_gateway_change {
    pub name: *const c_char,
    /// The units that are for sale afterwards.
    pub available: u64,
    /// By how many units the total granted rose.
    pub received: u64,
    /// The units that it took off sale, which the server gets back with the next report.
    pub withdrawn: u64,
    /// The most unsold units that it keeps.
    pub level: u64,
}

/// A stock of an answer that could not be taken. Its units stay held on the server.
#[repr(C)]
pub struct tallymark_gateway_skip {
    pub name: *const c_char,
    pub reason: *const c_char,
}

/// What an answer did, or those of one sync.
#[repr(C)]
pub struct tallymark_gateway_update {
    pub changes: *const tallymark_gateway_change,
    pub change_count: usize,
    pub skipped: *const tallymark_gateway_skip,
    pub skipped_count: usize,
    /// Whether units were withdrawn that the server does not know of yet.
    pub is_report_due: bool,
    /// Whether the server knew of sales or returns that the store had forgotten. The store is then suspended.
    pub had_forgotten: bool,
}

/// Makes a gateway of a SQLite store. `credential` is the text of the file that `tallymark device add` wrote.
/// Either handle can be freed first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_gateway_open(
    store: *const tallymark_store,
    credential: *const c_char,
    gateway: *mut *mut tallymark_gateway,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let place = output(gateway, "gateway")?.write(ptr::null_mut());
        let credential = text(credential, "credential")?.trim_start_matches('\u{feff}').parse()?;
        let opened = Gateway::new(handle(store)?, credential)?;
        *place = Box::into_raw(Box::new(tallymark_gateway(opened)));
        Ok(())
    })
}

/// Frees a gateway. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_gateway_free(gateway: *mut tallymark_gateway) {
    // SAFETY: it came from `Box::into_raw`, and the caller is done with it.
    guard(|| unsafe { arguments::free(gateway) });
}

/// Writes a report for the server into `buffer`, and gives its `length`. TALLYMARK_MAX_MESSAGE bytes are always enough.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_gateway_report(
    gateway: *const tallymark_gateway,
    buffer: *mut u8,
    capacity: usize,
    length: *mut usize,
) -> tallymark_status {
    // SAFETY: the header's contract, and the report fits.
    guard(|| unsafe {
        let length = output(length, "length")?.write(0);
        (!buffer.is_null()).then_some(()).ok_or_else(|| null("buffer"))?;
        let report = inner(gateway)?.report()?;
        if report.len() > capacity {
            return Err(invalid(format!("the report needs a buffer of {} bytes", report.len())));
        }
        buffer.copy_from_nonoverlapping(report.as_ptr(), report.len());
        *length = report.len();
        Ok(())
    })
}

/// Takes in the server's answer. Answers may be lost, repeated, late or out of order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_gateway_accept(
    gateway: *const tallymark_gateway,
    answer: *const u8,
    length: usize,
    update: *mut *const tallymark_gateway_update,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        lend(update, |parts| {
            Ok(view(&[inner(gateway)?.accept(array(answer, length, "answer")?)?], parts))
        })
    }
}

/// Reports to `server`, a store that was opened with the server's URL and needs no token, and accepts the answer.
/// It does so again if that made it return units.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_gateway_sync(
    gateway: *const tallymark_gateway,
    server: *const tallymark_store,
    update: *mut *const tallymark_gateway_update,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        lend(update, |parts| {
            let (devices, mut updates) = (handle(server)?.devices(), Vec::new());
            inner(gateway)?.sync(|report| devices.answer(report), |it| updates.push(it))?;
            Ok(view(&updates, parts))
        })
    }
}

/// Frees an update, with all that it points to. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_gateway_update_free(update: *const tallymark_gateway_update) {
    // SAFETY: it came from `lend`.
    unsafe { lent::free(update) }
}

unsafe fn inner<'a>(gateway: *const tallymark_gateway) -> Result<&'a Gateway, Error> {
    // SAFETY: the header's contract.
    Ok(&unsafe { gateway.as_ref() }.ok_or_else(|| null("gateway"))?.0)
}

fn view(updates: &[GatewayUpdate], parts: &mut Parts) -> tallymark_gateway_update {
    let changes = updates.iter().flat_map(|it| &it.changes).map(|it| tallymark_gateway_change {
        name: parts.text(&it.name),
        available: it.stock.available(),
        received: it.received,
        withdrawn: it.withdrawn,
        level: it.level,
    });
    let changes = Vec::from_iter(changes);
    let skipped = updates.last().into_iter().flat_map(|it| &it.skipped).map(|(name, why)| {
        tallymark_gateway_skip { name: parts.text(name), reason: parts.text(&why.to_string()) }
    });
    let skipped = Vec::from_iter(skipped);
    tallymark_gateway_update {
        change_count: changes.len(),
        changes: parts.array(changes),
        skipped_count: skipped.len(),
        skipped: parts.array(skipped),
        is_report_due: updates.last().is_some_and(GatewayUpdate::is_report_due),
        had_forgotten: updates.iter().any(GatewayUpdate::had_forgotten),
    }
}
