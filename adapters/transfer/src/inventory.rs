//! What a store or a backup has, and whether another store could take it.

use tallymark::{
    Entry, Error, ErrorKind, Store,
    backend::{Backend, DeviceRow},
};
use tallymark_pool::{PoolBackup, WorkerPool};
use tallymark_std::snapshot_order;

use crate::{
    balance::Balance,
    devices::{is_lent_hold, is_of_gateway, is_sound, lacks_devices},
    entry::{is_hold_or_key, items_of, kind, write_request},
    stores::lacks_newest_entries,
};

/// Counts and checks entries that come in the order of a snapshot, with no memory for each one.
#[derive(Default)]
pub struct Inventory {
    pub entries: u64,
    pub devices: u64,
    has_holds_or_keys: bool,
    /// Rows of the table of devices, or lent holds.
    has_loans: bool,
    /// The last of a gateway's own rows, which has its incarnation.
    pub gateway_row: Option<DeviceRow>,
    needs_upgrade: bool,
    last: (usize, String),
    balance: Balance,
}

impl Inventory {
    pub fn add(&mut self, entry: &Entry) -> Result<(), String> {
        let about = |why| format!("the {} {:?} {why}", kind(entry), entry.name());
        if let Entry::Device(row) = entry {
            is_sound(row).then_some(()).ok_or_else(|| about("is not valid".into()))?;
            self.devices += u64::from(!matches!(row.device(), Ok(None)));
            if is_of_gateway(row) {
                self.gateway_row = Some(row.clone());
            }
        } else {
            let items = items_of(entry);
            let request = write_request(entry, &items, false).for_lending();
            request.check().map_err(|why| about(format!("is not valid: {why}")))?;
            self.needs_upgrade |= request.needs_upgrade();
        }
        let (table, name) = snapshot_order(entry);
        if (table, name) <= (self.last.0, &self.last.1) {
            return Err(about("is repeated or out of order".into()));
        }
        self.last.0 = table;
        name.clone_into(&mut self.last.1);
        self.entries += 1;
        self.has_holds_or_keys |= is_hold_or_key(entry);
        self.has_loans |= matches!(entry, Entry::Device(_)) || is_lent_hold(entry);
        self.balance.add(entry);
        Ok(())
    }

    /// Call this after the last entry.
    pub fn check_balance(&self) -> Result<(), String> {
        let why = "the held units of a stock are not those of its open holds";
        self.balance.is_even().then_some(()).ok_or_else(|| why.into())
    }

    /// Refuses a store that cannot keep these entries and this pool. It changes nothing.
    pub fn check_fits(&self, pool: Option<&PoolBackup>, target: &Store) -> Result<(), Error> {
        if self.has_loans
            && let Some(why) = lacks_devices(target)?
        {
            return Err(unfit("the books of devices", why));
        }
        if self.gateway_row.is_some() && !target.can_be_gateway() {
            let why = Error::new(ErrorKind::Unsupported, "a gateway's store must be SQLite");
            return Err(unfit("the gateway's books", why));
        }
        if self.has_holds_or_keys {
            target.require_holds().map_err(|why| unfit("the holds and request keys", why))?;
        }
        if self.needs_upgrade
            && let Some(why) = lacks_newest_entries(target)?
        {
            return Err(unfit("holds or request keys of the newest kinds", why));
        }
        let Some(pool) = pool else { return Ok(()) };
        let what = match target.lease_provider() {
            Some(_) => "the pool of worker ids, which only a server's own store can take,",
            None => "the pool of worker ids",
        };
        let target = WorkerPool::of(target).map_err(|why| unfit(what, why))?;
        target.covers(pool).map(drop)
    }
}

pub fn unfit(what: &str, why: Error) -> Error {
    let message = format!("nothing was changed, as {what} would be lost in the new store: {why}");
    let kind = if why.kind() == ErrorKind::Refused { why.kind() } else { ErrorKind::Unsupported };
    Error::with_source(kind, message, why)
}

/// The error for a store whose own entries fail these checks.
pub fn unsound(why: String) -> Error {
    let message = format!(
        "the store cannot be copied, as {why}; see `tallymark doctor`, and rescue it with a CSV export"
    );
    Error::new(ErrorKind::Damaged, message)
}
