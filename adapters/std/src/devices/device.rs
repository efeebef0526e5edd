use tallymark_core::{UnixMillis, lending::Loan};

/// What a server knows of a device, apart from its secret.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Device {
    /// The name that the operator gave it.
    pub serial: String,
    /// The short number that its messages carry.
    pub number: u32,
    /// When it was first added.
    pub added: UnixMillis,
    /// Whether its credential is refused.
    pub is_revoked: bool,
    /// Whether its books have differed since a level was last set. Nothing is lent to it meanwhile.
    pub is_stopped: bool,
    /// When a report of it was last booked.
    pub last_report: Option<UnixMillis>,
    /// How many unsold units of each stock it should have, in the order of their names.
    pub levels: Vec<(String, u64)>,
    /// Those that have reported, in the order of their first reports.
    pub incarnations: Vec<Incarnation>,
}

/// A device's store, from when it is set up until it is wiped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Incarnation {
    /// Its random number, which is shown as 16 hex digits.
    pub id: u64,
    /// When a report of it was last booked.
    pub last_report: UnixMillis,
    /// Whether an operator has written it off.
    pub is_written_off: bool,
    /// What it was lent of each stock, in the order of their names.
    pub loans: Vec<(String, Loan)>,
}

impl Device {
    /// The longest serial number, in bytes.
    pub const MAX_SERIAL_LEN: usize = 100;
    /// The most stocks that one incarnation is ever lent.
    pub const MAX_STOCKS: usize = 250;

    /// The loans of all its incarnations, each with its stock's name.
    pub fn loans(&self) -> impl Iterator<Item = (&str, &Loan)> {
        self.incarnations.iter().flat_map(|it| &it.loans).map(|(name, loan)| (name.as_str(), loan))
    }

    /// The units of all stocks that the server holds for it.
    pub fn units_out(&self) -> u64 {
        self.loans().fold(0, |sum, (_, loan)| sum.saturating_add(loan.held()))
    }

    /// Whether lending to it has stopped, or any loan has a shortfall or a surplus.
    pub fn books_differ(&self) -> bool {
        self.is_stopped || self.loans().any(|(_, it)| it.shortfall() > 0 || it.surplus() > 0)
    }
}
