//! A server that lends to one device, by the core's rules.

use std::collections::BTreeMap;

use tallymark_core::{Stock, StockOp, UnixMillis, lending::*};

pub const CREDENTIAL: Credential = Credential::new(1000, *b"thirty-two bytes that are secret");
/// What each of its stocks starts with.
pub const UNITS: u64 = 1000;

#[derive(Default)]
pub struct Lender {
    pub account: Account,
    stocks: BTreeMap<String, (Stock, Allotment)>,
    /// By incarnation and stock.
    loans: BTreeMap<(u64, String), Loan>,
}

impl Lender {
    pub fn with(levels: &[(&str, u64)]) -> Self {
        let mut lender = Self::default();
        levels.iter().for_each(|&(name, level)| lender.allot(name, level));
        lender
    }

    pub fn allot(&mut self, name: &str, level: u64) {
        let new = (Stock::new(UNITS, 0, 0).unwrap(), Allotment::default());
        let (_, allotment) = self.stocks.entry(name.into()).or_insert(new);
        self.account.allot(allotment, level, UnixMillis(crate::device::T0)).unwrap();
    }

    pub fn answer(&mut self, report: &[u8]) -> Vec<u8> {
        let Self { account, stocks, loans } = self;
        let report = Report::read(report, &CREDENTIAL).unwrap();
        let incarnation = report.envelope.incarnation;
        account.check(report.envelope.level_number);
        for (name, totals) in report.lines() {
            let (stock, allotment) = stocks.get_mut(name).unwrap();
            let loan = loans.entry((incarnation, name.into())).or_default();
            loan.book(totals, account, allotment, stock).unwrap();
        }
        let mut offers = Vec::new();
        for (name, (stock, allotment)) in stocks {
            let others = loans.iter().filter(|(key, _)| key.0 != incarnation && key.1 == *name);
            let elsewhere = others.map(|(_, loan)| loan.unsold()).sum();
            let loan = loans.entry((incarnation, name.clone())).or_default();
            offers.push((name.as_str(), loan.top_up(account, allotment, elsewhere, stock)));
        }
        let envelope = Envelope { incarnation, level_number: account.level_number };
        Answer::write(&mut [0; 1000], &CREDENTIAL, envelope, offers).unwrap().to_vec()
    }

    /// Takes up to that many units off sale, as a buyer on the web does, and gives how many.
    pub fn sell(&mut self, name: &str, units: u64) -> u64 {
        let (stock, _) = self.stocks.get_mut(name).unwrap();
        let (_, outcome) = StockOp::Withdraw(units).apply(Some(*stock)).unwrap();
        *stock = outcome.stock;
        outcome.moved
    }

    /// Available, out and sold by the device.
    pub fn figures(&self, name: &str) -> [u64; 3] {
        figures(self.stocks[name].0)
    }
}

pub fn figures(stock: Stock) -> [u64; 3] {
    [stock.available(), stock.reserved(), stock.completed()]
}
