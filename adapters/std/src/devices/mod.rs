//! The server's side of lending stock to devices that sell it offline.

mod answer;
mod books;
mod credential;
mod device;
mod holds;
mod steps;
mod text;

use std::ops::ControlFlow::{self, Break};

use tallymark_core::{
    Refusal, StoreError,
    lending::{Credential, Token},
};

pub(crate) use self::steps::number_row;
use self::{
    books::{Books, check_amounts, check_serial},
    steps::{DEVICE_ROW, MAX_ATTEMPTS, Steps, at_once, device_row, parse, too_busy},
};
pub use self::{
    credential::DeviceCredential,
    device::{Device, Incarnation},
};
use crate::{
    Entry, Error, Store,
    backend::{Backend, DeviceOutcome, DeviceRow, DeviceStep, Purpose, RowSwap, Span, Table},
    os::{random, random_bytes},
};

type Done<T> = Result<T, StoreError<Error>>;

/// What an operator does with devices, and the answers to their reports.
///
/// A suspended store takes all of this but a new device, and lends nothing meanwhile. So after a
/// restore, the devices can tell it what it has forgotten before anything is on sale.
pub trait DeviceRegistry {
    /// Records a device, and gives its credential, which cannot be read again. A revoked device
    /// gets a new secret, and keeps its books.
    fn add(&self, serial: &str) -> Done<DeviceCredential>;

    /// Sets how many unsold units of these stocks the device should have. Its other levels stay.
    /// Units move with its next report. If lending to it had stopped, it goes on.
    fn allot(&self, serial: &str, levels: &[(&str, u64)]) -> Done<Device>;

    /// One device.
    fn get(&self, serial: &str) -> Done<Device>;

    /// Visits the devices whose serial numbers sort after `after`.
    fn list(&self, after: &str, visit: &mut dyn FnMut(Device) -> ControlFlow<()>) -> Done<()>;

    /// Refuses the device's credential from now on. Its units stay held until they are written off.
    fn revoke(&self, serial: &str) -> Done<Device>;

    /// Ends the loans of an incarnation that is lost or wiped. `sold` has the total that it has sold
    /// of each stock of which it has units or a shortfall, and the rest go on sale again.
    ///
    /// The incarnation may be left out only if the device has had no other.
    fn write_off(
        &self,
        serial: &str,
        incarnation: Option<u64>,
        sold: &[(&str, u64)],
    ) -> Done<Device>;

    /// Books a report and tops the device up in one atomic step, and gives the answer once that is
    /// durable. A message that is refused changes nothing.
    fn answer(&self, report: &[u8]) -> Done<Vec<u8>>;
}

/// A store's devices. Its calls are those of [`DeviceRegistry`].
///
/// ```
/// # use tallymark_core::{CounterStore, lending::{Envelope, Report}};
/// # use tallymark_std::devices::DeviceRegistry;
/// # let mut store = tallymark_std::InMemory::new().open()?;
/// store.init("tickets", 100, false)?;
/// let ferry = store.devices().add("ferry-1")?;
/// store.devices().allot("ferry-1", &[("tickets", 20)])?;
/// # let (mut buffer, envelope) = ([0; 64], Envelope { incarnation: 7, level_number: 0 });
/// # let first_report = Report::write(&mut buffer, &ferry.credential, envelope, [])?;
/// store.devices().answer(first_report)?;
/// assert_eq!(store.devices().get("ferry-1")?.units_out(), 20);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Devices {
    store: Store,
    token_name: Option<String>,
}

impl Store {
    /// The devices to which it lends stock.
    pub fn devices(&self) -> Devices {
        Devices { store: self.clone(), token_name: None }
    }
}

impl Devices {
    /// Has the journal record changes under the name of a server's token.
    #[must_use]
    #[doc(hidden)]
    pub fn with_token_name(self, name: &str) -> Self {
        Self { token_name: Some(name.into()).filter(|_| !name.is_empty()), ..self }
    }

    /// The serial number of the device whose [token](Credential::token) this is, unless it is revoked.
    #[doc(hidden)]
    pub fn serial_of_token(&self, token: &str) -> Done<Option<String>> {
        let Some(number) = Token::device(token) else { return Ok(None) };
        let steps = self.steps();
        match at_once(async { steps.read(&steps.serial_of(number).await?).await }) {
            Ok(it) => Ok((it.credential.has_token(token) && !it.is_revoked).then_some(it.serial)),
            Err(StoreError::Refused(Refusal::NoDevice | Refusal::NeedsUpgrade)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// For a copy of a store. It is not public API.
    #[doc(hidden)]
    pub fn take_step(&self, step: DeviceStep<'_>) -> Done<DeviceOutcome> {
        at_once(self.steps().take(step))
    }

    fn steps(&self) -> Steps<'_, Store> {
        Steps { caller: &self.store, token_name: self.token_name.as_deref() }
    }

    /// `None` if the serial number is taken.
    async fn add_new(&self, serial: &str, secret: [u8; 32]) -> Done<Option<Credential>> {
        let (steps, name) = (self.steps(), device_row(serial));
        for _ in 0..MAX_ATTEMPTS {
            let (None, now) = steps.read_row(&name).await? else { return Ok(None) };
            // Random, so that a restored store does not give it again. It takes four bytes in a message.
            let number = (random().map_err(StoreError::Store)? >> 36) as u32;
            let books = Books::new(serial, Credential::new(number, secret), now);
            let (index, text, words) =
                (number_row(number), books.to_text(), format!("number {number}"));
            let rows = [
                RowSwap { name: &name, old: None, new: Some(&text) },
                RowSwap { name: &index, old: None, new: Some(serial) },
            ];
            let entry = Some(steps.entry("device_add", serial, &words));
            let step = DeviceStep { entry, ..DeviceStep::new(Purpose::Change, &rows) };
            if steps.take(step).await?.differing.is_none() {
                return Ok(Some(books.credential));
            }
        }
        Err(too_busy())
    }
}

impl DeviceRegistry for Devices {
    fn add(&self, serial: &str) -> Done<DeviceCredential> {
        check_serial(serial)?;
        if let Some(remote) = self.store.remote_devices() {
            return remote.add(serial);
        }
        let secret = random_bytes().map_err(StoreError::Store)?;
        if let Some(credential) = at_once(self.add_new(serial, secret))? {
            return Ok(DeviceCredential::new(serial.into(), credential));
        }
        let ((), books) = at_once(self.steps().update(serial, false, |books, _| {
            books.is_revoked.then_some(()).ok_or(Refusal::DeviceExists)?;
            books.credential = Credential::new(books.credential.device(), secret);
            books.is_revoked = false;
            Ok(((), Some(("device_add", "a new secret".into()))))
        }))?;
        Ok(DeviceCredential::new(books.serial, books.credential))
    }

    fn allot(&self, serial: &str, levels: &[(&str, u64)]) -> Done<Device> {
        check_serial(serial).and(check_amounts(levels))?;
        (!levels.is_empty()).then_some(()).ok_or(Refusal::NoLevels)?;
        if let Some(remote) = self.store.remote_devices() {
            return remote.allot(serial, levels);
        }
        let stocks = at_once(self.steps().available(levels.iter().map(|it| it.0)))?;
        let ((), books) = at_once(self.steps().update(serial, false, |books, attempt| {
            for (item, &(name, _)) in (0..).zip(levels) {
                let is_known = stocks.contains_key(name) || books.allotments.contains_key(name);
                is_known.then_some(()).ok_or(Refusal::NoItemStock { item })?;
            }
            books.allot(levels, attempt.now)?;
            Ok(((), Some(("device_allot", in_words(levels)))))
        }))?;
        Ok(books.to_device())
    }

    fn get(&self, serial: &str) -> Done<Device> {
        check_serial(serial)?;
        match self.store.remote_devices() {
            Some(remote) => remote.get(serial),
            None => Ok(at_once(self.steps().read(serial))?.to_device()),
        }
    }

    fn list(&self, after: &str, visit: &mut dyn FnMut(Device) -> ControlFlow<()>) -> Done<()> {
        if let Some(remote) = self.store.remote_devices() {
            return remote.list(after, visit);
        }
        let mut damage = None;
        let listed =
            self.store.list(Table::Devices, Span::After(&device_row(after)), &mut |entry| {
                let Entry::Device(row) = entry else { return Break(()) };
                match row.device() {
                    Ok(Some(device)) => return visit(device),
                    Ok(None) => return Break(()),
                    Err(error) => _ = damage.get_or_insert(error),
                }
                ControlFlow::Continue(())
            });
        listed.and(damage.map_or(Ok(()), Err)).map_err(StoreError::Store)
    }

    fn revoke(&self, serial: &str) -> Done<Device> {
        check_serial(serial)?;
        if let Some(remote) = self.store.remote_devices() {
            return remote.revoke(serial);
        }
        let ((), books) = at_once(self.steps().update(serial, false, |books, _| {
            let is_repeat = std::mem::replace(&mut books.is_revoked, true);
            Ok(((), (!is_repeat).then(|| ("device_revoke", "its secret is refused".into()))))
        }))?;
        Ok(books.to_device())
    }

    fn write_off(
        &self,
        serial: &str,
        incarnation: Option<u64>,
        sold: &[(&str, u64)],
    ) -> Done<Device> {
        check_serial(serial).and(check_amounts(sold))?;
        if let Some(remote) = self.store.remote_devices() {
            return remote.write_off(serial, incarnation, sold);
        }
        let ((), books) = at_once(self.steps().update(serial, false, |books, attempt| {
            let before = books.clone();
            let id = books.write_off(incarnation, sold, &attempt.available)?;
            let mut words = vec![format!("incarnation {id:016x}")];
            words.extend((!sold.is_empty()).then(|| format!("sold {}", in_words(sold))));
            words.extend(books.differences_since(&before));
            Ok(((), Some(("device_write_off", words.join("; ")))))
        }))?;
        Ok(books.to_device())
    }

    fn answer(&self, report: &[u8]) -> Done<Vec<u8>> {
        match self.store.remote_devices() {
            Some(remote) => remote.answer(report),
            None => at_once(self.steps().answer(report)),
        }
    }
}

type LentHold = (String, Vec<(String, u64)>);

impl DeviceRow {
    /// The device whose books this row has, or `None` for any other kind of row.
    pub fn device(&self) -> Result<Option<Device>, Error> {
        Ok(self.books()?.map(|books| books.to_device()))
    }

    /// The open holds that this row says a store has: each one's key, and the held units of each stock.
    #[doc(hidden)]
    pub fn lent_holds(&self) -> Result<Vec<LentHold>, Error> {
        let Some(books) = self.books()? else { return Ok(Vec::new()) };
        let holds = books.incarnations.into_iter().map(|own| {
            let held = own.loans.into_iter().map(|(name, it)| (name, it.loan.held()));
            (holds::key(&books.serial, own.hold), Vec::from_iter(held.filter(|it| it.1 > 0)))
        });
        Ok(holds.filter(|(_, held)| !held.is_empty()).collect())
    }

    fn books(&self) -> Result<Option<Books>, Error> {
        let serial = self.name.strip_prefix(DEVICE_ROW);
        Ok(serial.map(|serial| parse(serial, &self.text)).transpose()?)
    }
}

fn in_words(amounts: &[(&str, u64)]) -> String {
    Vec::from_iter(amounts.iter().map(|(name, units)| format!("{name}={units}"))).join(", ")
}
