//! A server that lends its stock to 100 devices, and sells the rest on the web.

mod audit;
mod books;
mod operator;
mod radio;
mod sabotage;
mod till;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use tallymark_core::{CounterStore, StockOp};
use tallymark_std::{
    Store,
    devices::{DeviceCredential, DeviceRegistry},
};

use self::{
    books::{Books, Figures},
    operator::Operator,
    radio::{Kind, Message, Radio},
    till::{Act, Till},
};
use crate::{
    Sabotage, Tally,
    checker::{Verdict, require},
    clock::empty_store,
    world::START,
};

const STOCKS: [&str; 2] = ["seats", "meals"];
const DEVICES: usize = 100;
const STEPS: u32 = 6000;

/// One value for each of [`STOCKS`].
type PerStock<T> = [T; STOCKS.len()];

struct Device {
    credential: DeviceCredential,
    till: Box<dyn Till>,
    /// Where the books have its present incarnation.
    life: usize,
    levels: PerStock<u64>,
}

struct World {
    random: fastrand::Rng,
    clock: Arc<AtomicU64>,
    server: Store,
    devices: Vec<Device>,
    radio: Radio,
    operator: Operator,
    books: Books,
    sabotage: Option<Sabotage>,
    tally: Tally,
}

/// Runs one world of devices, first with faults and then without. The same seed gives the same run.
pub fn run_lending(seed: u64, sabotage: Option<Sabotage>) -> Result<Tally, String> {
    let mut world = World::new(seed, sabotage);
    // In about a third of the worlds, the operator never errs and nothing is restored.
    let first_mishap = world.random.u32(..STEPS * 3 / 2);
    for step in 0..STEPS {
        let stepped = world.step(step >= first_mishap);
        stepped.map_err(|why| format!("seed {seed}, step {step} of the lending: {why}"))?;
    }
    world.heal().map_err(|why| format!("seed {seed}, after the lending: {why}"))?;
    let Tally { power_cuts, operator_steps, wipes, .. } = world.tally;
    let faults = world.radio.faults + power_cuts + operator_steps + wipes;
    Ok(Tally { faults, units_sold_offline: world.books.sold_offline(), ..world.tally })
}

impl World {
    fn new(seed: u64, sabotage: Option<Sabotage>) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let clock = Arc::new(AtomicU64::new(START.0));
        let mut server = empty_store(&clock);
        // The smaller ones sell out.
        let units = STOCKS.map(|name| {
            let units = random.u64(300..2000);
            server.init(name, units, false).map(|_| units).unwrap()
        });
        let mut world = Self {
            radio: Radio::new(random.fork()),
            random,
            clock,
            server,
            devices: Vec::new(),
            operator: Operator::default(),
            books: Books::new(units),
            sabotage,
            tally: Tally::default(),
        };
        for at in 0..DEVICES {
            let credential = world.server.devices().add(&format!("till-{at}")).unwrap();
            let till = till::set_up(at, &credential, world.random.u64(1..u64::MAX));
            let life = world.books.begin_life(at, till.incarnation());
            world.devices.push(Device { credential, till, life, levels: PerStock::default() });
            world.change_levels(at).unwrap();
        }
        world
    }

    fn step(&mut self, allows_mishaps: bool) -> Verdict {
        self.clock.fetch_add(self.random.u64(1..100), Relaxed);
        // Some devices are busy, and others are silent for long.
        let at = self.random.usize(..DEVICES) >> self.random.u8(..4);
        match self.random.u16(..1000) {
            0..6 => self.wipe(at),
            6..60 => self.operate(at, allows_mishaps)?,
            60..100 => self.sell_on_the_web()?,
            100..400 => self.sell_offline(at)?,
            400..650 => self.radio.take_late().map_or(Ok(()), |late| self.send(late))?,
            _ => self.sync(at)?,
        }
        self.books.check(figures_of(&mut self.server)?)
    }

    fn wipe(&mut self, at: usize) {
        self.tally.wipes += 1;
        let device = &mut self.devices[at];
        let incarnation = match self.sabotage {
            Some(Sabotage::ReuseTheIncarnation) => device.till.incarnation(),
            _ => self.random.u64(1..u64::MAX),
        };
        device.till = till::set_up(at, &device.credential, incarnation);
        self.books.lives[device.life].end();
        device.life = self.books.begin_life(at, device.till.incarnation());
    }

    fn sell_on_the_web(&mut self) -> Verdict {
        let (stock, units) = (self.random.usize(..STOCKS.len()), self.random.u64(1..4));
        if !self.operator.has_to_resume {
            let sold = self.take_on_the_server(stock, units)?;
            self.books.sold_on_the_web[stock] += sold;
        }
        Ok(())
    }

    /// Completes as many of `units` as there are, and gives how many.
    fn take_on_the_server(&mut self, stock: usize, units: u64) -> Result<u64, String> {
        let taken = self.server.reserve_partial(STOCKS[stock], units).map_err(text)?;
        if taken > 0 {
            self.server.complete(STOCKS[stock], taken).map_err(text)?;
        }
        self.books.booked_for_the_web[stock] += taken;
        Ok(taken)
    }

    fn sell_offline(&mut self, at: usize) -> Verdict {
        let stock = self.random.usize(..STOCKS.len());
        let op = match self.books.lives[self.devices[at].life].figures[stock].reserved {
            0 => StockOp::Reserve(self.random.u64(1..4)),
            units if self.random.u8(..5) == 0 => StockOp::Release(units),
            units => StockOp::Complete(units),
        };
        self.perform(at, Act::Sell(stock, op))?.transpose().map(drop)
    }

    /// Gives the device's own outcome, unless the power was cut before that was known.
    fn perform(&mut self, at: usize, act: Act<'_>) -> Result<Option<till::Outcome>, String> {
        let Device { till, life, .. } = &mut self.devices[at];
        let outcome = if self.radio.is_troubled() && self.random.u8(..8) == 0 {
            self.tally.power_cuts += 1;
            till.cut_power_during(act, &mut self.random);
            None
        } else {
            Some(till.perform(act))
        };
        let followed =
            till.figures().and_then(|it| self.books.lives[*life].follow(act, outcome.as_ref(), it));
        followed.map(|()| outcome).map_err(|why| format!("device {at}: {why}"))
    }

    fn sync(&mut self, at: usize) -> Verdict {
        let Some(bytes) = self.perform(at, Act::Report)?.transpose()? else { return Ok(()) };
        let Device { credential, life, .. } = &self.devices[at];
        self.books.lives[*life].check_report(&bytes, &credential.credential)?;
        self.send(Message { kind: Kind::Report, life: *life, device: at, bytes, is_spoiled: false })
    }

    fn send(&mut self, message: Message) -> Verdict {
        let Some(mut message) = self.radio.carry(message) else { return Ok(()) };
        self.tamper_with(&mut message);
        match message.kind {
            Kind::Report if message.is_spoiled => self.expect_a_refusal(&message),
            Kind::Report => self.answer(message),
            Kind::Answer => self.accept(&message),
        }
    }

    fn expect_a_refusal(&mut self, report: &Message) -> Verdict {
        self.tally.messages_refused += 1;
        let before = self.shown(report.device)?;
        let is_refused = self.server.devices().answer(&report.bytes).is_err();
        require(is_refused && self.shown(report.device)? == before, || {
            format!("a damaged report of device {} was taken", report.device)
        })
    }

    fn answer(&mut self, report: Message) -> Verdict {
        let bytes = self.server.devices().answer(&report.bytes).map_err(text)?;
        let Device { credential, levels, .. } = &self.devices[report.device];
        self.books.answered(report.life, &report.bytes, &bytes, &credential.credential, *levels)?;
        self.send(Message { kind: Kind::Answer, bytes, ..report })
    }

    fn accept(&mut self, answer: &Message) -> Verdict {
        let at = answer.device;
        let is_its_own = !answer.is_spoiled && answer.life == self.devices[at].life;
        match self.perform(at, Act::Accept(&answer.bytes))? {
            Some(Ok(_)) => require(is_its_own, || format!("device {at} took a wrong answer")),
            Some(Err(why)) if is_its_own => Err(format!("device {at} refused its answer: {why}")),
            Some(Err(_)) => {
                self.tally.messages_refused += 1;
                Ok(())
            }
            None => Ok(()),
        }
    }

    /// What an operator is shown of a device.
    fn shown(&self, at: usize) -> Result<tallymark_std::devices::Device, String> {
        self.server.devices().get(&self.devices[at].credential.serial).map_err(text)
    }
}

fn figures_of<S: CounterStore<Error: std::fmt::Display>>(
    store: &mut S,
) -> Result<PerStock<Figures>, String> {
    let [first, second] = STOCKS.map(|name| store.stock(name).map_err(text));
    Ok([first?, second?].map(|stock| stock.unwrap_or_default().into()))
}

fn text(error: impl ToString) -> String {
    error.to_string()
}
