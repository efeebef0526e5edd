//! Models of flash and EEPROM that enforce the hardware's rules, lose power and wear out.
//!
//! ```
//! use embedded_storage::nor_flash::NorFlash;
//! use tallymark_conformance::flash::{Fault, Flash, chips::Nrf52840};
//!
//! let mut flash = Flash::<Nrf52840>::blank(2);
//! flash.erase(0, 4096).unwrap();
//!
//! flash.power_on(Some(6)); // for six more bytes
//! assert_eq!(flash.write(0, &[1, 2, 3, 4]), Ok(()));
//! assert_eq!(flash.write(4, &[5, 6, 7, 8]), Err(Fault::PowerCut));
//!
//! flash.power_on(None); // boot again, and check what your code makes of it
//! assert_eq!(flash.state().bytes[..4], [1, 2, 3, 4]);
//! ```
//!
//! A call that breaks a rule panics: one that is out of bounds or not aligned, and a write to a
//! word that has not been erased since it was last written.

pub mod chips;
mod eeprom;
mod nor;
mod state;

use std::task::Poll;

pub use chips::Chip;
pub use eeprom::Eeprom;
use embedded_storage::nor_flash::{NorFlashError, NorFlashErrorKind};
pub use nor::Flash;
pub use state::{EraseFault, State};

/// Why a call to a model failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The power went during this call, or before it.
    PowerCut,
    /// The read met a word that ECC cannot correct.
    Unreadable,
    /// The chip reported that the write or erase failed.
    Failed,
}

impl NorFlashError for Fault {
    fn kind(&self) -> NorFlashErrorKind {
        NorFlashErrorKind::Other
    }
}

/// Yields before and after `change`, so that a future can be dropped on either side of it.
async fn between_yields<T>(change: impl FnOnce() -> T) -> T {
    yield_once().await;
    let outcome = change();
    yield_once().await;
    outcome
}

async fn yield_once() {
    let mut has_yielded = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}
