use core::{
    ffi::{c_char, c_void},
    ptr::null_mut,
};

use tallymark::{Generator, GeneratorError, Layout, WorkerIdSource, flash::FlashWorker};

use crate::{
    arguments::{handle, output, put, room},
    clock::tallymark_fw_clock,
    layout::{self, Settings},
    place::Place,
    region::tallymark_fw_region,
    source::{SHORT_WINDOW_MS, Source},
    status::{Failed, Outcome, invalid, status, tallymark_fw_status},
};

/// The bytes that a generator needs.
pub const TALLYMARK_FW_IDS_SIZE: usize = 384;
const _: () = assert!(size_of::<tallymark_fw_ids>() + 7 <= TALLYMARK_FW_IDS_SIZE);

/// Makes ids that rise strictly, from a worker id and a window in flash.
pub struct tallymark_fw_ids(Generator<tallymark_fw_clock, Source, 1, Settings>);

/// Makes a generator in `memory`, which must last as long as it is used. Nothing is read yet. A `layout`
/// of NULL is "idworker". A `window_ms` of 0 is the window with which the region lasts 20 years.
/// In a library that was built with TALLYMARK_FIXED_LAYOUT, every `layout` must be that very text, or NULL for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_init(
    memory: *mut c_void,
    size: usize,
    layout: *const c_char,
    clock: *const tallymark_fw_clock,
    region: *const tallymark_fw_region,
    window_ms: u32,
    ids: *mut *mut tallymark_fw_ids,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    unsafe {
        init(memory, size, layout, clock, ids, || {
            let (flash, range) = tallymark_fw_region::checked(region)?;
            let worker = FlashWorker::new(flash, range)?;
            let window_ms = window(window_ms, &worker);
            Ok(Place::Own(worker.with_window_ms(window_ms)))
        })
    }
}

/// The same with the worker id in the store's region, for chips with few, large sectors. The two handles then
/// count as one: use them from one context at a time, and make the generator anew whenever the store is.
/// The library must be built with the feature "shared-region".
#[cfg(feature = "shared-region")]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_init_shared(
    memory: *mut c_void,
    size: usize,
    layout: *const c_char,
    clock: *const tallymark_fw_clock,
    store: *mut crate::store::tallymark_fw_store,
    window_ms: u32,
    ids: *mut *mut tallymark_fw_ids,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    unsafe {
        init(memory, size, layout, clock, ids, || {
            let store = core::ptr::NonNull::new(store).ok_or(invalid(()))?;
            let window_ms = window(window_ms, &store.as_ref().shared);
            Ok(Place::Shared(crate::place::SharedStore { store, window_ms }))
        })
    }
}

/// Keeps the generator's place inside its window in the 4 words at `kept`, so that a wake from deep sleep writes
/// no flash. Call it after each init, before the first id. The words must keep their values through the sleep,
/// must not be behind a write-back cache, and may start as garbage. Never copy them and put the copy back: ids
/// would repeat. The library must be built with the feature "retained-grant".
#[cfg(feature = "retained-grant")]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_retain(
    ids: *mut tallymark_fw_ids,
    kept: *mut u32,
) -> tallymark_fw_status {
    // SAFETY: the header's contract; an `AtomicU32` is laid out as a `u32`.
    status(|| unsafe {
        let words = kept.is_aligned().then(|| kept.cast::<[_; 4]>().as_ref()).flatten();
        let words = words.ok_or(invalid(()))?;
        handle(ids)?.make_anew(|source| source.retained_in(words))
    })
}

/// The next id. With TALLYMARK_FW_RETRY, `retry_in_ms` says when to call again; it may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_next_id(
    ids: *mut tallymark_fw_ids,
    id: *mut u64,
    retry_in_ms: *mut u32,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let place = output(id)?;
        place.write(note_wait(handle(ids)?.0.next_id(), retry_in_ms)?.get());
        Ok(())
    })
}

/// The same, and whether the id carries the true time. It does not while ids lead the clock, as after a power cut,
/// nor while a tick clock goes on without a valid time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_next_stamped(
    ids: *mut tallymark_fw_ids,
    id: *mut u64,
    truly_timed: *mut bool,
    retry_in_ms: *mut u32,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let (id, truly_timed) = (output(id)?, output(truly_timed)?);
        let stamped = note_wait(handle(ids)?.0.next_stamped(), retry_in_ms)?;
        id.write(stamped.id.get());
        truly_timed.write(stamped.truly_timed);
        Ok(())
    })
}

/// Hands back the unused part of the window, so that after a planned reset ids do not lead the clock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_release(
    ids: *mut tallymark_fw_ids,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| Ok(unsafe { handle(ids) }?.0.release()?))
}

#[inline(always)]
unsafe fn init(
    memory: *mut c_void,
    size: usize,
    layout: *const c_char,
    clock: *const tallymark_fw_clock,
    ids: *mut *mut tallymark_fw_ids,
    place: impl FnOnce() -> Outcome<Place>,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let handle = output(ids)?.write(null_mut());
        let (clock, source) = (tallymark_fw_clock::checked(clock)?, Source::Flash(place()?));
        let settings = layout::settings(layout::layout(layout)?);
        let made = Generator::new(settings, clock, source).map_err(invalid)?;
        *handle = room(memory, size)?.write(tallymark_fw_ids(made));
        Ok(())
    })
}

fn window(given_ms: u32, source: &impl WorkerIdSource) -> u32 {
    if given_ms > 0 { given_ms } else { source.min_window_ms().max(SHORT_WINDOW_MS) }
}

unsafe fn note_wait<T, E>(
    taken: Result<T, GeneratorError<Failed, E>>,
    retry_in_ms: *mut u32,
) -> Result<T, GeneratorError<Failed, E>> {
    if let Err(GeneratorError::Refused(refusal)) = &taken {
        // SAFETY: the header's contract.
        unsafe { put(retry_in_ms, refusal.retry_in_ms().unwrap_or(0)) };
    }
    taken
}

impl tallymark_fw_ids {
    pub(crate) fn layout(&self) -> Layout {
        self.0.config().layout
    }

    pub(crate) fn place(&mut self) -> &mut Place {
        self.0.source_mut().place()
    }

    /// Drops the grant and the last id, as a reset would. A running generator never goes back by itself.
    pub(crate) fn start_over(&mut self) -> Outcome {
        self.make_anew(|source| source)
    }

    fn make_anew(&mut self, change: impl FnOnce(Source) -> Source) -> Outcome {
        const { assert!(!core::mem::needs_drop::<Self>()) };
        let settings = layout::settings(self.layout());
        // SAFETY: it has no destructor, and the original is used again only if the copy comes to nothing.
        let (clock, source) = unsafe { core::ptr::read(&self.0) }.into_parts();
        self.0 = Generator::new(settings, clock, change(source)).map_err(invalid)?;
        Ok(())
    }
}
