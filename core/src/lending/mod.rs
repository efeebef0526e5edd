//! The rules and the messages by which a server lends stock to a device that sells it offline.
//!
//! A unit is for sale in one place only. For each incarnation of a device and each stock there are
//! three [`Totals`], which only rise. The device sends them in a [`Report`], the server in an
//! [`Answer`], and each side keeps the highest that it has seen. So a message may be lost, repeated,
//! late or out of order.
//!
//! Nothing here does I/O. Each side must make the outcome of a step durable, all or none, before it
//! sends a message that tells of it.
//!
//! The server's side is not public API. Programs use it through `Store::devices`.

mod device;
mod device_sync;
mod message;
mod server;
mod token;

pub use self::{
    device::Borrowed,
    device_sync::{Accepted, DeviceLedger, LineError, SyncError, accept, report},
    message::{Answer, Credential, Envelope, MessageError, Report},
    server::{Account, Allotment, Loan, Trail},
    token::Token,
};

/// How the keys of the holds begin in which a server keeps lent units.
pub const HOLD_PREFIX: &str = "tallymark-loan/";

/// The level number of a device that knows it has forgotten something, as after a restore or a copy.
/// Nobody can say which of its units are unsold, so they stay held until they are written off.
pub const FORGOTTEN: u64 = u64::MAX;

/// What has become of one stock on one incarnation of a device, since that began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Totals {
    /// The units that the server has lent.
    pub granted: u64,
    /// Those that the device has sold.
    pub sold: u64,
    /// Those that it has taken off sale, for the server to have back.
    pub returned: u64,
}

/// What an answer says of one stock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Offer {
    /// The highest totals that the server knows.
    pub totals: Totals,
    /// The most unsold units that the device should keep.
    pub level: u64,
}

impl Totals {
    /// The units that the device still has.
    pub const fn unsold(self) -> u64 {
        self.granted.saturating_sub(self.returned).saturating_sub(self.sold)
    }

    fn highest(self, other: Self) -> Self {
        Self {
            granted: self.granted.max(other.granted),
            sold: self.sold.max(other.sold),
            returned: self.returned.max(other.returned),
        }
    }
}
