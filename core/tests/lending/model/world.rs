//! All that can happen next.

use tallymark_core::{StockOp, UnixMillis, lending::*};

use super::{
    Broken, Fault,
    sides::{Device, Message, Server},
};

pub const UNITS: u64 = 2;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
pub struct World {
    pub server: Server,
    pub device: Device,
    /// The network can keep one of each for as long as it likes, and deliver it again and again.
    pub late_report: Option<Message<Totals>>,
    pub late_answer: Option<Message<Offer>>,
    pub past: Past,
    /// What buyers at the device have really got, whatever it remembers.
    pub sold_at_the_device: u64,
    /// How often the level has been set, which is also the time.
    allotments: u8,
}

/// How far the fault has come, with what neither side can know of it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
pub enum Past {
    #[default]
    Nothing,
    /// With the total that the first incarnation had sold.
    Wiped(u64),
    WrittenOff,
    ServerBackedUp(Server),
    ServerRestored,
    DeviceBackedUp(Device),
    /// It was told, and began anew. With the total that the first incarnation had sold.
    DeviceRestored(u64),
    /// It was not told. With the most units that can now be sold twice, if it synced before it sold again.
    DeviceRolledBack(Option<u64>),
}

impl World {
    pub fn new() -> Self {
        let mut world = Self::default();
        world.server.stock.apply(StockOp::Restock(UNITS));
        world
    }

    pub fn sync(&mut self, broken: Broken) {
        self.device.accept(self.server.answer(self.device.report(), broken), broken);
    }

    pub fn successors(self, fault: Fault, broken: Broken, visit: &mut dyn FnMut(Self)) {
        let mut after = |step: &dyn Fn(&mut Self)| {
            let mut next = self;
            step(&mut next);
            visit(next);
        };
        after(&|it| it.device.stock.apply(StockOp::Reserve(1)));
        if self.device.stock.get().reserved() > 0 {
            after(&|it| it.device.stock.apply(StockOp::Release(1)));
            after(&|it| {
                it.device.stock.apply(StockOp::Complete(1));
                it.sold_at_the_device += 1;
            });
        }
        after(&|it| {
            it.server.stock.apply(StockOp::Reserve(1));
            it.server.stock.apply(StockOp::Complete(1));
        });
        for level in (0..=UNITS).filter(|_| self.allotments < 2) {
            after(&|it| {
                it.allotments += 1;
                let now = UnixMillis(10 * u64::from(it.allotments));
                it.server.account.allot(&mut it.server.allotment, level, now).unwrap();
            });
        }
        self.messages(broken, &mut after);
        self.faults(fault, broken, &mut after);
    }

    /// Each step is atomic, so a cut on either side is a message that is lost before it or after it.
    fn messages(self, broken: Broken, after: &mut impl FnMut(&dyn Fn(&mut Self))) {
        after(&|it| it.late_report = Some(it.device.report()));
        for report in [Some(self.device.report()), self.late_report].into_iter().flatten() {
            let mut server = self.server;
            let answer = server.answer(report, broken);
            after(&|it| it.server = server);
            after(&|it| (it.server, it.late_answer) = (server, Some(answer)));
            after(&|it| {
                it.server = server;
                it.device.accept(answer, broken);
            });
            if broken == Broken::GrantsBeforeStoring {
                after(&|it| it.late_answer = Some(answer));
            }
        }
        if let Some(answer) = self.late_answer {
            let mut device = self.device;
            device.accept(answer, broken);
            after(&|it| it.device = device);
            if broken == Broken::ReturnsBeforeStoring {
                after(&|it| it.late_report = Some(device.report()));
            }
        }
    }

    fn faults(self, fault: Fault, broken: Broken, after: &mut impl FnMut(&dyn Fn(&mut Self))) {
        let (_, _, totals) = self.device.report();
        match (fault, self.past) {
            (Fault::Wipe, Past::Nothing) => after(&|it| {
                it.past = Past::Wiped(totals.sold);
                it.device = Device { incarnation: 1, ..Device::default() };
            }),
            (_, Past::Wiped(sold) | Past::DeviceRestored(sold))
                if self.server.loans[0].written_off.is_none() =>
            {
                after(&|it| _ = it.server.write_off(sold));
            }
            (Fault::WriteOff, Past::Nothing) => (0..=UNITS).for_each(|sold| {
                after(&|it| {
                    if it.server.write_off(sold) {
                        it.past = Past::WrittenOff;
                    }
                })
            }),
            (Fault::RestoredServer, Past::Nothing) => {
                after(&|it| it.past = Past::ServerBackedUp(it.server));
            }
            (_, Past::ServerBackedUp(backup)) => {
                after(&|it| (it.server, it.past) = (backup, Past::ServerRestored));
            }
            (Fault::RestoredDevice, Past::Nothing) => {
                after(&|it| it.past = Past::DeviceBackedUp(it.device));
            }
            (_, Past::DeviceBackedUp(backup)) => {
                after(&|it| (it.device, it.past) = (backup, Past::DeviceRolledBack(None)));
                let heard = self.server.loans[0].totals;
                let unreported = totals.sold - heard.sold + totals.returned - heard.returned;
                after(&|it| {
                    it.device = backup;
                    it.sync(broken);
                    // On flash, the buyers who have reserved units can still complete them.
                    let reserved = it.device.stock.get().reserved();
                    let is_shown = heard.sold > backup.report().2.sold
                        || heard.returned > backup.borrowed.returned;
                    it.past =
                        Past::DeviceRolledBack(Some(if is_shown { reserved } else { unreported }));
                });
                // Without its report of the loss, this is a wipe. The level stays, to keep the search short.
                after(&|it| {
                    it.device = Device { incarnation: 1, ..Device::default() };
                    it.late_report = Some((0, FORGOTTEN, backup.report().2));
                    (it.allotments, it.past) = (2, Past::DeviceRestored(totals.sold));
                });
            }
            _ => {}
        }
    }
}
