//! The devices' real stores: on a model of a flash chip, or in a SQLite file.

use tallymark_conformance::flash::{Chip, Flash, chips::Nor};
use tallymark_core::{
    CounterStore, Name, StockOp, StoreError,
    lending::{Credential, Report},
};
use tallymark_flash::FlashStore;
use tallymark_std::{Gateway, Store, devices::DeviceCredential};

use super::{PerStock, STOCKS, books::Figures, figures_of, text};
use crate::{machine::Machine, world::START};

#[derive(Clone, Copy)]
pub enum Act<'a> {
    /// On the stock at this place in [`STOCKS`].
    Sell(usize, StockOp),
    Report,
    Accept(&'a [u8]),
}

/// Only a report gives any bytes.
pub type Outcome = Result<Vec<u8>, String>;

pub trait Till {
    fn incarnation(&self) -> u64;
    fn figures(&mut self) -> Result<PerStock<Figures>, String>;
    fn perform(&mut self, act: Act<'_>) -> Outcome;
    /// The power goes during the act or just after it, and the device boots again.
    fn cut_power_during(&mut self, act: Act<'_>, random: &mut fastrand::Rng);
}

/// A new store for the device at this place. Few are gateways, as a file costs far more time than a
/// chip. A gateway picks its own incarnation.
pub fn set_up(at: usize, credential: &DeviceCredential, incarnation: u64) -> Box<dyn Till> {
    match at {
        30 | 80 => Box::new(OnSqlite::new(credential)),
        _ if at.is_multiple_of(2) => Box::new(OnFlash::<Nor<4, 256>>::new(credential, incarnation)),
        _ => Box::new(OnFlash::<Nor<8, 512>>::new(credential, incarnation)),
    }
}

type Kiosk<C> = FlashStore<Flash<C>, 1, 8, 0, 0, 4, { STOCKS.len() }>;

struct OnFlash<C> {
    chip: Flash<C>,
    store: Kiosk<C>,
    credential: Credential,
    incarnation: u64,
}

impl<C: Chip> OnFlash<C> {
    fn new(credential: &DeviceCredential, incarnation: u64) -> Self {
        // As small as can be, so that cuts often meet a change of banks.
        let chip = Flash::blank((Kiosk::<C>::MIN_REGION_LEN as usize).div_ceil(C::ERASE_SIZE));
        chip.state().seed(incarnation);
        let mut store = Self::boot(&chip);
        store.provision().and_then(|()| store.set_up_lending(incarnation)).unwrap();
        Self { chip, store, credential: credential.credential.clone(), incarnation }
    }

    fn boot(chip: &Flash<C>) -> Kiosk<C> {
        chip.power_on(None);
        Kiosk::new(chip.clone(), chip.all()).unwrap()
    }
}

impl<C: Chip> Till for OnFlash<C> {
    fn incarnation(&self) -> u64 {
        self.incarnation
    }

    fn figures(&mut self) -> Result<PerStock<Figures>, String> {
        figures_of(&mut self.store)
    }

    fn perform(&mut self, act: Act<'_>) -> Outcome {
        let Self { store, credential, .. } = self;
        match act {
            Act::Sell(stock, op) => sell(store, stock, op),
            Act::Report => store.report(credential, &mut [0; 200]).map(Vec::from).map_err(text),
            Act::Accept(answer) => {
                let accepted =
                    store.accept(credential, answer, |name, why| panic!("{name}: {why}"));
                accepted.map(|_| Vec::new()).map_err(text)
            }
        }
    }

    fn cut_power_during(&mut self, act: Act<'_>, random: &mut fastrand::Rng) {
        self.chip.state().power_on_for_calls(random.u32(..12) >> random.u8(..4));
        _ = self.perform(act);
        self.store = Self::boot(&self.chip);
    }
}

struct OnSqlite {
    machine: Machine,
    credential: DeviceCredential,
    incarnation: u64,
}

impl OnSqlite {
    fn new(credential: &DeviceCredential) -> Self {
        let machine = Machine::new(START);
        let first = perform_on(&machine.store, credential, Act::Report).unwrap();
        let incarnation =
            Report::read(&first, &credential.credential).unwrap().envelope.incarnation;
        Self { machine, credential: credential.clone(), incarnation }
    }
}

impl Till for OnSqlite {
    fn incarnation(&self) -> u64 {
        self.incarnation
    }

    fn figures(&mut self) -> Result<PerStock<Figures>, String> {
        figures_of(&mut self.machine.store)
    }

    fn perform(&mut self, act: Act<'_>) -> Outcome {
        perform_on(&self.machine.store, &self.credential, act)
    }

    fn cut_power_during(&mut self, act: Act<'_>, random: &mut fastrand::Rng) {
        let percent = random.usize(..150).min(100);
        self.machine.crash_during(percent, |store| _ = perform_on(store, &self.credential, act));
    }
}

fn perform_on(store: &Store, credential: &DeviceCredential, act: Act<'_>) -> Outcome {
    let gateway = Gateway::new(store.clone(), credential.clone()).map_err(text)?;
    match act {
        Act::Sell(stock, op) => sell(&mut store.clone(), stock, op),
        Act::Report => gateway.report().map_err(text),
        Act::Accept(answer) => gateway.accept(answer).map(|_| Vec::new()).map_err(text),
    }
}

/// A refusal is no failure. The books say whether the figures should have moved.
fn sell<S: CounterStore<Error: ToString>>(store: &mut S, stock: usize, op: StockOp) -> Outcome {
    match store.apply_stock(Name::new(STOCKS[stock]).unwrap(), op) {
        Err(StoreError::Store(failure)) => Err(text(failure)),
        _ => Ok(Vec::new()),
    }
}
