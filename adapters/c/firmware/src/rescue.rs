use core::ffi::{c_char, c_void};

use tallymark::{Name, Stock, flash::Value};

use crate::{
    arguments::{characters, handle, slice, text},
    build_settings::NAMES,
    status::{invalid, status, tallymark_fw_status},
    store::{tallymark_fw_store, tallymark_fw_units},
};

/// A counter or a stock whose last changes may have been lost.
#[repr(C)]
pub struct tallymark_fw_doubt {
    pub name: [c_char; 17],
    pub is_stock: bool,
    /// A lent stock is dropped, whatever `settle` changes here, and the store's incarnation ends.
    pub is_lent: bool,
    /// How many records are damaged, which is the most changes that were lost.
    pub damaged: u32,
    /// This and the fields below are its last known state. Change them to one that is safe to go on from.
    pub exists: bool,
    /// A counter's.
    pub value: i64,
    /// A stock's. `moved` is not used.
    pub stock: tallymark_fw_units,
}

/// Repairs a store whose calls give TALLYMARK_FW_DAMAGED, and does nothing to one that is whole. What is provably
/// current is kept, and `settle` is called for each other counter and stock. If it returns false, the region
/// stays as it is. Open holds that may have ended are dropped, and their units stay reserved. If the window of a
/// shared region is in doubt, its ids need `tallymark_fw_ids_reassign`.
///
/// What only a damaged record held has left no trace, and such a counter would start again from 1. So name the
/// `counters` and `stocks` that the firmware uses: `settle` gets the missing ones too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_store_rescue(
    store: *mut tallymark_fw_store,
    counters: *const *const c_char,
    counter_count: usize,
    stocks: *const *const c_char,
    stock_count: usize,
    settle: Option<
        unsafe extern "C" fn(context: *mut c_void, doubt: *mut tallymark_fw_doubt) -> bool,
    >,
    context: *mut c_void,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let settle = settle.ok_or(invalid(()))?;
        let mut names = [""; NAMES];
        let names =
            names.get_mut(..counter_count.saturating_add(stock_count)).ok_or(invalid(()))?;
        let given = slice(counters, counter_count)?.iter().chain(slice(stocks, stock_count)?);
        for (name, given) in names.iter_mut().zip(given) {
            *name = Name::new(text(*given)?)?.as_str();
        }
        let (counters, stocks) = names.split_at_checked(counter_count).ok_or(invalid(()))?;
        Ok(handle(store)?.store().rescue(counters, stocks, |name, last, damaged| {
            let mut doubt = tallymark_fw_doubt::new(name, last, damaged)?;
            settle(context, &mut doubt).then(|| doubt.settled(last))?
        })?)
    })
}

impl tallymark_fw_doubt {
    /// `None` for a longer name than C can give, which Rust firmware may have stored.
    fn new(name: &str, last: Value, damaged: u32) -> Option<Self> {
        let (is_stock, value, stock) = match last {
            Value::Counter(value) => (false, value, None),
            Value::Stock(stock) => (true, None, stock),
            Value::LentStock(stock) => (true, None, Some(stock)),
            _ => return None,
        };
        (name.len() <= 16).then(|| Self {
            name: characters(name),
            is_stock,
            is_lent: matches!(last, Value::LentStock(_)),
            damaged,
            exists: value.is_some() || stock.is_some(),
            value: value.unwrap_or(0),
            stock: stock.map(|stock| tallymark_fw_units::new(0, stock)).unwrap_or_default(),
        })
    }

    fn settled(&self, last: Value) -> Option<Value> {
        let tallymark_fw_units { available, reserved, completed, .. } = self.stock;
        Some(match (self.is_stock, self.exists) {
            _ if matches!(last, Value::LentStock(_)) => last,
            (true, true) => Value::Stock(Some(Stock::new(available, reserved, completed).ok()?)),
            (true, false) => Value::Stock(None),
            (false, exists) => Value::Counter(exists.then_some(self.value)),
        })
    }
}
