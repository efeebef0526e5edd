//! All that a server keeps for one device, and how the core's rules apply to it. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use tallymark_core::{
    Name, Refusal, Stock, StoreError, UnixMillis,
    lending::{Account, Allotment, Credential, Loan, Offer, Report, Totals, Trail},
};

use super::{Device, Done, Incarnation};
use crate::{Error, ErrorKind};

/// Over all incarnations of a device, so that no device can make its row grow without end.
const MAX_LOANS: usize = 1000;

#[derive(Clone)]
pub(super) struct Books {
    pub serial: String,
    pub credential: Credential,
    /// Rises with each change, so that even a repeat is a write, and waits until it is durable.
    pub revision: u64,
    pub added: UnixMillis,
    pub is_revoked: bool,
    pub account: Account,
    /// How many lent holds it has had.
    pub holds: u64,
    pub allotments: BTreeMap<String, Allotment>,
    pub incarnations: Vec<IncarnationBooks>,
}

#[derive(Clone, Default)]
pub(super) struct IncarnationBooks {
    pub id: u64,
    pub last_report: UnixMillis,
    pub is_written_off: bool,
    /// The number of its latest hold, which is open while any units are held.
    pub hold: u64,
    pub trail: Trail,
    pub loans: BTreeMap<String, LoanBooks>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct LoanBooks {
    pub loan: Loan,
    /// The units that were completed in holds which have ended.
    pub in_ended_holds: u64,
}

/// The units that each stock has available. Until they have been read, each has plenty.
#[derive(Default)]
pub(super) struct Available(pub Option<BTreeMap<String, u64>>);

impl Books {
    pub fn new(serial: &str, credential: Credential, added: UnixMillis) -> Self {
        Self {
            serial: serial.into(),
            credential,
            revision: 0,
            added,
            is_revoked: false,
            account: Account::default(),
            holds: 0,
            allotments: BTreeMap::new(),
            incarnations: Vec::new(),
        }
    }

    pub fn allot(&mut self, levels: &[(&str, u64)], now: UnixMillis) -> Done<()> {
        for &(name, level) in levels {
            self.account.allot(self.allotments.entry(name.into()).or_default(), level, now)?;
        }
        self.allotments.retain(|_, it| it.level > 0);
        let latest = self.incarnations.iter().max_by_key(|it| it.last_report);
        let lent =
            latest.filter(|it| !it.is_written_off).into_iter().flat_map(|it| it.loans.keys());
        let has_room =
            lent.chain(self.allotments.keys()).collect::<BTreeSet<_>>().len() <= Device::MAX_STOCKS;
        let only_ends = levels.iter().all(|&(_, level)| level == 0);
        if has_room || only_ends { Ok(()) } else { Err(too_many_stocks()) }
    }

    /// Books a report, tops the device up if it `lends`, and gives the lines of the answer.
    pub fn answer(
        &mut self,
        report: &Report<'_>,
        available: &Available,
        lends: bool,
        now: UnixMillis,
    ) -> Done<Vec<(String, Offer)>> {
        let id = report.envelope.incarnation;
        let place = self.incarnations.iter().position(|it| it.id == id);
        let mut own = place.map_or_else(
            || IncarnationBooks { id, ..IncarnationBooks::default() },
            |at| self.incarnations.remove(at),
        );
        own.last_report = now;
        self.account.check(report.envelope.level_number);
        let reported: BTreeMap<_, _> = report.lines().collect();
        if !reported.keys().all(|name| own.open_loan(name)) {
            return Err(too_many_stocks());
        }
        let compared = own.loans.iter().map(|(name, it)| {
            (reported.get(name.as_str()).copied().unwrap_or_default(), it.loan.totals)
        });
        let is_in_doubt =
            !own.trail.follow(report.envelope.level_number, compared) && !own.is_written_off;
        self.account.is_stopped |= is_in_doubt;
        if !own.is_written_off {
            self.allotments.keys().for_each(|name| _ = own.open_loan(name));
        }
        let mut offers = Vec::new();
        for (name, LoanBooks { loan, .. }) in &mut own.loans {
            let mut stock = available.stock(name, loan)?;
            let mut none = Allotment::default();
            let allotment = self.allotments.get_mut(name).unwrap_or(&mut none);
            if let Some(&totals) = reported.get(name.as_str()) {
                let returned = if is_in_doubt { 0 } else { totals.returned };
                loan.book(Totals { returned, ..totals }, &mut self.account, allotment, &mut stock)?;
            }
            offers.push((name.clone(), *allotment, stock));
        }
        // Only now, since a difference in any line stops the lending of all.
        let mut account = self.account;
        account.is_stopped |= !lends;
        let mut lines = Vec::new();
        for ((name, allotment, mut stock), own) in offers.into_iter().zip(own.loans.values_mut()) {
            let others = self.incarnations.iter().filter_map(|it| it.loans.get(&name));
            let elsewhere = others.fold(0u64, |sum, it| sum.saturating_add(it.loan.unsold()));
            let offer = own.loan.top_up(&account, &allotment, elsewhere, &mut stock);
            if offer.level > 0 || offer.totals.unsold() > 0 || reported.contains_key(name.as_str())
            {
                lines.push((name, offer));
            }
        }
        self.incarnations.insert(place.unwrap_or(self.incarnations.len()), own);
        self.make_room_beside(id).map(|()| lines)
    }

    /// Gives the incarnation that it wrote off.
    pub fn write_off(
        &mut self,
        incarnation: Option<u64>,
        sold: &[(&str, u64)],
        available: &Available,
    ) -> Done<u64> {
        let at = self.choose(incarnation)?;
        let own = &mut self.incarnations[at];
        if let Some((name, _)) = sold.iter().find(|(name, _)| !own.loans.contains_key(*name)) {
            return Err(refused(format!("that incarnation was never lent {name:?}")));
        }
        for (name, LoanBooks { loan, .. }) in &mut own.loans {
            let known = loan.totals.sold.max(loan.written_off.unwrap_or(0));
            let most = loan.totals.granted.saturating_sub(loan.totals.returned).max(known);
            let given = sold.iter().find(|it| it.0 == name).map(|it| it.1);
            // A shortfall would be taken off sale on the device's word alone.
            let is_even = loan.unsold() == 0 && loan.shortfall() == 0;
            let total = given.or(is_even.then_some(known));
            let Some(total) = total.filter(|total| (known..=most).contains(total)) else {
                return Err(refused(format!(
                    "give the total of {name:?} that it has sold: at least the {known} that are \
                     booked, and at most the {most} that it had; if copies of it sold more, \
                     give that many and withdraw the rest from the stock"
                )));
            };
            let mut stock = available.stock(name, loan)?;
            loan.write_off(total, &mut self.account, &mut stock)?;
        }
        own.is_written_off = true;
        Ok(own.id)
    }

    /// The stocks that its next step may take units of.
    pub fn stock_names(&self) -> BTreeSet<&str> {
        let lent = self.incarnations.iter().flat_map(|it| it.loans.keys());
        lent.chain(self.allotments.keys()).map(String::as_str).collect()
    }

    /// In words, how the books have come to differ since they were `before`.
    pub fn differences_since(&self, before: &Self) -> Vec<String> {
        let mut found = Vec::new();
        if self.account.is_stopped && !before.account.is_stopped {
            found.push("the device's report does not match the server's books, so lending to it has stopped".into());
        }
        for (name, allotment) in &self.allotments {
            let earlier = before.allotments.get(name).map_or(0, |it| it.recovered);
            if allotment.recovered > earlier {
                found.push(format!("{} of {name:?} taken off sale", allotment.recovered - earlier));
            }
        }
        for own in &self.incarnations {
            let earlier = before.incarnations.iter().find(|it| it.id == own.id);
            for (name, LoanBooks { loan, .. }) in &own.loans {
                let old = earlier.and_then(|it| it.loans.get(name)).copied().unwrap_or_default();
                let kinds = [
                    ("shortfall", old.loan.shortfall(), loan.shortfall()),
                    ("surplus", old.loan.surplus(), loan.surplus()),
                ];
                found.extend(kinds.into_iter().filter(|it| it.2 > it.1).map(|(kind, _, units)| {
                    format!("a {kind} of {units} of {name:?} in incarnation {:016x}", own.id)
                }));
            }
        }
        found
    }

    pub fn to_device(&self) -> Device {
        let incarnation = |it: &IncarnationBooks| Incarnation {
            id: it.id,
            last_report: it.last_report,
            is_written_off: it.is_written_off,
            loans: it.loans.iter().map(|(name, it)| (name.clone(), it.loan)).collect(),
        };
        Device {
            serial: self.serial.clone(),
            number: self.credential.device(),
            added: self.added,
            is_revoked: self.is_revoked,
            is_stopped: self.account.is_stopped,
            last_report: self.incarnations.iter().map(|it| it.last_report).max(),
            levels: self.allotments.iter().map(|(name, it)| (name.clone(), it.level)).collect(),
            incarnations: self.incarnations.iter().map(incarnation).collect(),
        }
    }

    /// It never guesses among several: a write-off that is sent again would end the one now in use.
    fn choose(&self, incarnation: Option<u64>) -> Done<usize> {
        let chosen = match incarnation {
            Some(id) => self.incarnations.iter().position(|it| it.id == id),
            None => (self.incarnations.len() == 1).then_some(0),
        };
        chosen.ok_or_else(|| {
            let ids = Vec::from_iter(self.incarnations.iter().map(|it| format!("{:016x}", it.id)));
            refused(match ids.is_empty() {
                true => "the device has never reported, so nothing was lent to it".into(),
                false => format!("name one of the device's incarnations: {}", ids.join(", ")),
            })
        })
    }

    /// Drops the settled incarnations that have been silent longest, if there are too many loans.
    fn make_room_beside(&mut self, id: u64) -> Done<()> {
        while self.incarnations.iter().map(|it| it.loans.len().max(1)).sum::<usize>() > MAX_LOANS {
            let others = self.incarnations.iter().enumerate().filter(|(_, it)| it.id != id);
            let oldest = others.filter(|(_, it)| it.is_settled()).min_by_key(|it| it.1.last_report);
            let why = "the device has too many incarnations with units out; write some off";
            self.incarnations.remove(oldest.ok_or_else(|| refused(why.into()))?.0);
        }
        Ok(())
    }
}

impl IncarnationBooks {
    /// False if it has no loan of this stock, and no room for one.
    fn open_loan(&mut self, name: &str) -> bool {
        if !self.loans.contains_key(name) && self.loans.len() < Device::MAX_STOCKS {
            let mut loan = Loan::default();
            loan.written_off = self.is_written_off.then_some(0);
            self.loans.insert(name.into(), LoanBooks { loan, in_ended_holds: 0 });
        }
        self.loans.contains_key(name)
    }

    fn is_settled(&self) -> bool {
        let is_even = |it: &LoanBooks| it.loan.unsold() == 0 && it.loan.shortfall() == 0;
        self.is_written_off || self.loans.values().all(is_even)
    }
}

impl Available {
    /// As much of a stock as the rules need for this loan.
    fn stock(&self, name: &str, loan: &Loan) -> Result<Stock, Refusal> {
        let known = self.0.as_ref().map(|stocks| stocks.get(name).copied().unwrap_or(0));
        let available = known.unwrap_or(u64::MAX).min(Stock::MAX_UNITS.saturating_sub(loan.taken));
        Stock::new(available, loan.held(), 0)?.with_held(loan.held())
    }
}

pub(super) fn check_serial(serial: &str) -> Done<()> {
    let fits = serial.len() <= Device::MAX_SERIAL_LEN && serial.trim() == serial;
    // A URL's path cannot have those two.
    if fits && Name::new(serial).is_ok() && ![".", ".."].contains(&serial) {
        return Ok(());
    }
    let message = format!(
        "a serial number must have 1 to {} bytes, no control characters and no space at its ends, \
         and cannot be `.` or `..`",
        Device::MAX_SERIAL_LEN
    );
    Err(StoreError::Store(Error::new(ErrorKind::InvalidInput, message)))
}

/// Refuses pairs of a stock's name and units that are wrong in themselves.
pub(super) fn check_amounts(amounts: &[(&str, u64)]) -> Done<()> {
    if amounts.len() > Device::MAX_STOCKS {
        return Err(too_many_stocks());
    }
    let mut names = BTreeSet::new();
    for (item, &(name, units)) in (0..).zip(amounts) {
        Name::new(name)?;
        names.insert(name).then_some(()).ok_or(Refusal::RepeatedItem { item })?;
        (units <= Stock::MAX_UNITS).then_some(()).ok_or(Refusal::AmountTooLarge)?;
    }
    Ok(())
}

fn too_many_stocks() -> StoreError<Error> {
    refused(format!(
        "one incarnation of a device can be lent at most {} stocks, the earlier ones included; \
         take its units back, and give it a new store",
        Device::MAX_STOCKS
    ))
}

fn refused(message: String) -> StoreError<Error> {
    StoreError::Store(Error::new(ErrorKind::Refused, message))
}
