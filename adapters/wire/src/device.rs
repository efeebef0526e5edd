//! The devices that a store lends stock to.

use std::{collections::BTreeMap, fmt, str::FromStr};

use tallymark_core::{
    UnixMillis,
    lending::{self, Totals},
};
use tallymark_std::devices as host;

use crate::{Item, Text};

/// The type of a report's and an answer's bytes.
pub const MESSAGE_TYPE: &str = "application/octet-stream";

wire! {
    /// A device and its books. It has no secret.
    pub struct Device {
        pub serial: String,
        /// What its messages call it.
        pub number: u32,
        /// Its credential is refused.
        pub revoked: bool,
        /// It is lent nothing until a level is set again, because a report showed that one side had forgotten something.
        pub stopped: bool,
        /// It is stopped, or one of its stocks has a shortfall or a surplus.
        pub books_differ: bool,
        /// What happened and what to do, if it needs an operator.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub remedy: Option<String>,
        pub added_ms: u64,
        /// Null until its first report.
        pub last_report_ms: Option<u64>,
        /// The sums over its incarnations, in the order of the names.
        pub stocks: Vec<DeviceStock>,
        pub incarnations: Vec<Incarnation>,
    }

    #[derive(Default)]
    pub struct DeviceStock {
        pub name: String,
        /// How many unsold units the device should have.
        pub level: u64,
        /// The units that were lent, and are not yet reported as sold or returned, or written off.
        pub out: u64,
        /// As reported, or written off.
        pub sold: u64,
        pub returned: u64,
        /// The units that it has or has sold, but that the store could not take off sale. That many may be oversold.
        pub shortfall: u64,
        /// The units that were written off as sold, and have since been returned. They are not on sale.
        pub surplus: u64,
    }

    /// One set-up of a device's store. A device that is wiped comes back as another.
    pub struct Incarnation {
        /// 16 hex digits.
        #[cfg_attr(feature = "schema", schema(value_type = String))]
        pub id: Text<IncarnationId>,
        pub last_report_ms: u64,
        pub written_off: bool,
        pub loans: Vec<Loan>,
    }

    /// The totals of one stock on one incarnation.
    pub struct Loan {
        /// The stock's name.
        pub name: String,
        pub granted: u64,
        pub sold: u64,
        pub returned: u64,
        /// The units of the store's stock that are reserved or completed for it.
        pub taken: u64,
        /// The part of its shortfall that was sold before it was lent more, and stays on record.
        pub uncovered: u64,
        /// The total sold that an operator gave, or null unless it is written off.
        pub written_off_sold: Option<u64>,
    }

    pub struct DevicePage {
        /// In the order of their serial numbers.
        pub devices: Vec<Device>,
        /// The `after` of the next page, or null.
        pub next: Option<String>,
    }

    #[serde(deny_unknown_fields)]
    pub struct AddDevice {
        pub serial: String,
    }

    #[serde(deny_unknown_fields)]
    pub struct Allot {
        /// How many unsold units of each stock the device should have. Other levels stay as they are.
        pub levels: Vec<Item>,
    }

    #[serde(deny_unknown_fields)]
    pub struct WriteOff {
        /// It may be left out if the device has had only one.
        #[cfg_attr(feature = "schema", schema(value_type = Option<String>))]
        #[serde(skip_serializing_if = "Option::is_none")]
        pub incarnation: Option<Text<IncarnationId>>,
        /// How many units of each stock it has sold in all, the reported ones included.
        pub sold: Vec<Item>,
    }
}

/// An incarnation, written as 16 hex digits.
#[derive(Clone, Copy, Debug)]
pub struct IncarnationId(pub u64);

impl fmt::Display for IncarnationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for IncarnationId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let id = u64::from_str_radix(text.trim(), 16).ok().filter(|_| text.trim().len() == 16);
        id.map(Self).ok_or("an incarnation has 16 hex digits")
    }
}

// It has no `Debug`, which keeps the secret out of logs.
#[derive(serde::Deserialize, serde::Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct AddedDevice {
    pub serial: String,
    pub number: u32,
    /// The line of its credential file. It has the secret, and is given only this once.
    pub credential: String,
}

impl From<&host::Device> for Device {
    fn from(device: &host::Device) -> Self {
        let stocks = DeviceStock::all_of(device);
        Self {
            serial: device.serial.clone(),
            number: device.number,
            revoked: device.is_revoked,
            stopped: device.is_stopped,
            books_differ: device.books_differ(),
            remedy: remedy(device, &stocks),
            added_ms: device.added.0,
            last_report_ms: device.last_report.map(|time| time.0),
            stocks,
            incarnations: device.incarnations.iter().map(Into::into).collect(),
        }
    }
}

impl From<&host::Incarnation> for Incarnation {
    fn from(incarnation: &host::Incarnation) -> Self {
        let loan = |(name, loan): &(String, lending::Loan)| Loan {
            name: name.clone(),
            granted: loan.totals.granted,
            sold: loan.totals.sold,
            returned: loan.totals.returned,
            taken: loan.taken,
            uncovered: loan.uncovered,
            written_off_sold: loan.written_off,
        };
        Self {
            id: Text(IncarnationId(incarnation.id)),
            last_report_ms: incarnation.last_report.0,
            written_off: incarnation.is_written_off,
            loans: incarnation.loans.iter().map(loan).collect(),
        }
    }
}

impl From<Device> for host::Device {
    fn from(device: Device) -> Self {
        let mut it = Self::default();
        (it.serial, it.number) = (device.serial, device.number);
        (it.is_revoked, it.is_stopped) = (device.revoked, device.stopped);
        it.added = UnixMillis(device.added_ms);
        it.last_report = device.last_report_ms.map(UnixMillis);
        let levels = device.stocks.into_iter().map(|stock| (stock.name, stock.level));
        it.levels = levels.filter(|&(_, level)| level > 0).collect();
        it.incarnations = device.incarnations.into_iter().map(Into::into).collect();
        it
    }
}

impl From<Incarnation> for host::Incarnation {
    fn from(incarnation: Incarnation) -> Self {
        let loan = |Loan { name, granted, sold, returned, taken, uncovered, written_off_sold }| {
            let mut loan = lending::Loan::default();
            loan.totals = Totals { granted, sold, returned };
            (loan.taken, loan.uncovered, loan.written_off) = (taken, uncovered, written_off_sold);
            (name, loan)
        };
        let mut it = Self::default();
        (it.id, it.is_written_off) = (incarnation.id.0.0, incarnation.written_off);
        it.last_report = UnixMillis(incarnation.last_report_ms);
        it.loans = incarnation.loans.into_iter().map(loan).collect();
        it
    }
}

impl DeviceStock {
    /// Each stock that has a level or a loan.
    pub fn all_of(device: &host::Device) -> Vec<Self> {
        let mut stocks = BTreeMap::<&str, Self>::new();
        for (name, level) in &device.levels {
            stocks.entry(name).or_default().level = *level;
        }
        for (name, loan) in device.loans() {
            stocks.entry(name).or_default().add(loan);
        }
        stocks.into_iter().map(|(name, sums)| Self { name: name.into(), ..sums }).collect()
    }

    pub fn add(&mut self, loan: &lending::Loan) {
        let sold = loan.totals.sold.max(loan.written_off.unwrap_or(0));
        for (sum, units) in [
            (&mut self.out, loan.unsold()),
            (&mut self.sold, sold),
            (&mut self.returned, loan.totals.returned),
            (&mut self.shortfall, loan.shortfall()),
            (&mut self.surplus, loan.surplus()),
        ] {
            *sum = sum.saturating_add(units);
        }
    }
}

fn remedy(device: &host::Device, stocks: &[DeviceStock]) -> Option<String> {
    let mut sentences = Vec::new();
    for DeviceStock { name, shortfall, surplus, .. } in stocks {
        if *shortfall > 0 {
            sentences.push(format!(
                "The store could not take {shortfall} of {name:?} off sale that the device has or \
                 has sold, so that many may be oversold."
            ));
        }
        if *surplus > 0 {
            sentences.push(format!(
                "The device returned {surplus} of {name:?} that were written off as sold, and they \
                 are not on sale."
            ));
        }
    }
    // A stocktake would put a shortfall that is still on the device on sale here as well.
    if device.loans().any(|(_, loan)| loan.unsold() > loan.held()) {
        sentences.push("First take its units back: allot it 0, and let it report twice.".into());
    }
    // Unlike a restock it is safe to repeat, and a difference stays on record after it is settled.
    if !sentences.is_empty() {
        sentences
            .push("Count the unsold units, and book them with `tallymark stock count`.".into());
    }
    if device.is_stopped {
        sentences.push(
            "Lending has stopped, because a report did not match the store's books, as after a \
             restore, a write-off or a copied device. Check its sales, write off any \
             incarnation that has ended, and then set a level with `tallymark device allot`."
                .into(),
        );
    }
    for earlier in device.incarnations.iter().rev().skip(1) {
        if earlier.loans.iter().any(|(_, loan)| loan.unsold() > 0) {
            sentences.push(format!(
                "An earlier incarnation still has units out, which count toward the level. If its \
                 store is gone, run `tallymark device write-off` for the incarnation {}.",
                IncarnationId(earlier.id)
            ));
        }
    }
    if device.is_revoked && stocks.iter().any(|stock| stock.out > 0) {
        sentences.push(
            "It is revoked and cannot report, so its units stay out until `tallymark device \
             write-off`, or until it has a new credential from `tallymark device add`."
                .into(),
        );
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}
