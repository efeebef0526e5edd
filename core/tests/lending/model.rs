//! Visits every state that one server, one device and a faulty network can reach on the real rules.

use std::collections::HashSet;

use tallymark_core::{Stock, StockOp, UnixMillis, lending::*};

const UNITS: u64 = 2;

/// A stock's available, reserved and completed units, and its held ones.
type Figures = [u8; 4];

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
struct Server {
    stock: Figures,
    account: Account,
    allotment: Allotment,
    loans: [Loan; 2],
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
struct Device {
    incarnation: usize,
    stock: Figures,
    borrowed: Borrowed,
}

/// The incarnation, the level number, and what it says of the stock.
type Message<T> = (usize, u64, T);

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
struct World {
    server: Server,
    device: Device,
    /// The network can keep one of each for as long as it likes, and deliver it again and again.
    late_report: Option<Message<Totals>>,
    late_answer: Option<Message<Offer>>,
    backup: Option<Server>,
    /// What the wiped incarnation had sold.
    sold_before: u8,
    is_restored: bool,
    /// How often the level has been set, which is also the time.
    allotments: u8,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// Messages are lost, repeated, late and out of order. So it is with the others too.
    Network,
    Wipe,
    WriteOff,
    Restore,
}

#[derive(Clone, Copy, PartialEq)]
enum Broken {
    Nothing,
    /// The device reports a withdrawal, and then a power cut undoes it.
    ReturnsBeforeStoring,
    TakesAnyIncarnation,
}

fn change<T>(figures: &mut Figures, step: impl FnOnce(&mut Stock) -> T) -> T {
    let [available, reserved, completed, held] = figures.map(u64::from);
    let mut stock = Stock::new(available, reserved, completed).unwrap().with_held(held).unwrap();
    let outcome = step(&mut stock);
    *figures =
        [stock.available(), stock.reserved(), stock.completed(), stock.held()].map(|it| it as u8);
    outcome
}

fn apply(figures: &mut Figures, op: StockOp) {
    change(figures, |stock| *stock = op.apply(Some(*stock)).map_or(*stock, |(it, _)| it.unwrap()));
}

impl Server {
    fn answer(&mut self, (incarnation, level_number, totals): Message<Totals>) -> Message<Offer> {
        let Self { account, allotment, loans, .. } = self;
        let elsewhere = loans[1 - incarnation].unsold();
        let offer = change(&mut self.stock, |stock| {
            account.check(level_number);
            loans[incarnation].book(totals, account, allotment, stock).unwrap();
            loans[incarnation].top_up(account, allotment, elsewhere, stock)
        });
        (incarnation, account.level_number, offer)
    }

    fn sold_on_the_web(&self) -> u64 {
        u64::from(self.stock[2]) - self.loans.iter().map(Loan::completed).sum::<u64>()
    }
}

impl Device {
    fn report(mut self) -> Message<Totals> {
        let totals = change(&mut self.stock, |stock| self.borrowed.totals(*stock));
        (self.incarnation, self.borrowed.level_number, totals)
    }

    fn accept(&mut self, (incarnation, level_number, offer): Message<Offer>, broken: Broken) {
        if incarnation == self.incarnation || broken == Broken::TakesAnyIncarnation {
            change(&mut self.stock, |stock| self.borrowed.accept(offer, level_number, stock))
                .unwrap();
        }
    }
}

impl World {
    fn successors(self, fault: Fault, broken: Broken) -> Vec<Self> {
        let mut all = Vec::new();
        let mut after = |step: &dyn Fn(&mut Self)| {
            let mut next = self;
            step(&mut next);
            all.push(next);
        };
        for op in [StockOp::Reserve(1), StockOp::Complete(1), StockOp::Release(1)] {
            after(&|it| apply(&mut it.device.stock, op));
        }
        after(&|it| {
            [StockOp::Reserve(1), StockOp::Complete(1)]
                .into_iter()
                .for_each(|op| apply(&mut it.server.stock, op))
        });
        for level in (0..3).filter(|_| self.allotments < 2) {
            after(&|it| {
                it.allotments += 1;
                let now = UnixMillis(10 * u64::from(it.allotments));
                it.server.account.allot(&mut it.server.allotment, level, now).unwrap();
            });
        }
        // A cut on either side is a message that is lost, before its step or after it.
        after(&|it| it.late_report = Some(it.device.report()));
        for report in [Some(self.device.report()), self.late_report].into_iter().flatten() {
            after(&|it| _ = it.server.answer(report));
            after(&|it| it.late_answer = Some(it.server.answer(report)));
            after(&|it| it.device.accept(it.server.answer(report), broken));
        }
        if let Some(answer) = self.late_answer {
            after(&|it| it.device.accept(answer, broken));
            if broken == Broken::ReturnsBeforeStoring {
                let mut unstored = self.device;
                unstored.accept(answer, broken);
                after(&|it| it.late_report = Some(unstored.report()));
            }
        }
        match fault {
            Fault::Wipe if self.device.incarnation == 0 => after(&|it| {
                it.sold_before = it.device.stock[2];
                it.device = Device { incarnation: 1, ..Device::default() };
            }),
            Fault::WriteOff if self.server.loans[0].written_off.is_none() => {
                for sold in 0..=UNITS {
                    after(&|Self { server: Server { stock, account, loans, .. }, .. }| {
                        let _refused =
                            change(stock, |stock| loans[0].write_off(sold, account, stock));
                    });
                }
            }
            Fault::Restore if !self.is_restored => match self.backup {
                None => after(&|it| it.backup = Some(it.server)),
                Some(backup) => {
                    after(&|it| (it.server, it.backup, it.is_restored) = (backup, None, true))
                }
            },
            _ => {}
        }
        all
    }

    /// The units that are sold or could be, wherever they are.
    fn units(&self) -> u64 {
        let on_device: u8 = self.device.stock[..3].iter().sum();
        u64::from(self.server.stock[0] + on_device + self.sold_before)
            + self.server.sold_on_the_web()
    }

    fn check(mut self, broken: Broken) -> Result<(), &'static str> {
        let require = |holds: bool, what| if holds { Ok(()) } else { Err(what) };
        let Server { stock, loans, account, .. } = self.server;
        require(stock[..3].iter().sum::<u8>() == UNITS as u8, "the server's units are conserved")?;
        require(
            u64::from(stock[3]) == loans.iter().map(Loan::held).sum(),
            "the loans are what is held",
        )?;
        let is_faultless = !self.is_restored && loans[0].written_off.is_none();
        if is_faultless {
            require(self.units() <= UNITS, "no unit is for sale twice")?;
            require(!account.is_stopped, "lending goes on")?;
        }

        // The buyers at the device give up, and messages get through.
        let reserved = self.device.stock[1].into();
        apply(&mut self.device.stock, StockOp::Release(reserved));
        for _ in 0..3 {
            self.device.accept(self.server.answer(self.device.report()), broken);
        }
        let (loan, totals) = (self.server.loans[self.device.incarnation], self.device.report().2);
        require(loan.totals == totals, "both sides agree")?;
        let level = if loan.written_off.is_some() { 0 } else { self.server.allotment.level };
        require(u64::from(self.device.stock[0]) <= level, "the device keeps to its level")?;
        if self.device.incarnation == 0 {
            require(
                self.units() + loan.surplus() == UNITS + loan.shortfall(),
                "every difference shows",
            )?;
        }
        Ok(())
    }
}

/// The number of states, or what one of them breaks.
fn explore(fault: Fault, broken: Broken) -> Result<usize, String> {
    let server = Server { stock: [UNITS as u8, 0, 0, 0], ..Server::default() };
    let mut pending = vec![World { server, ..World::default() }];
    let mut seen = HashSet::new();
    while let Some(world) = pending.pop() {
        assert!(seen.len() < 3_000_000, "the model has grown too large to check quickly");
        world.check(broken).map_err(|what| format!("not so: {what}, in {world:?}"))?;
        let next = world.successors(fault, broken);
        pending.extend(next.into_iter().filter(|&next| next != world && seen.insert(next)));
    }
    Ok(seen.len())
}

#[test]
fn no_unit_is_sold_twice_whatever_the_network_does_and_through_a_wipe() {
    for fault in [Fault::Network, Fault::Wipe] {
        let states = explore(fault, Broken::Nothing).unwrap();
        println!("{states} states");
        assert!(states > 1000);
    }
}

#[test]
fn after_a_write_off_or_a_restore_every_difference_shows() {
    for fault in [Fault::WriteOff, Fault::Restore] {
        let states = explore(fault, Broken::Nothing).unwrap();
        println!("{states} states");
        assert!(states > 1000);
    }
}

#[test]
fn the_check_fails_when_a_rule_is_broken() {
    for broken in [Broken::ReturnsBeforeStoring, Broken::TakesAnyIncarnation] {
        assert!(explore(Fault::Wipe, broken).unwrap_err().starts_with("not so: "));
    }
}
