//! The rules at work on a store's tables, for Tallymark's own adapters.
//!
//! [`Moment::apply`] is the same with no journal and no time zones.

mod holds;
mod host;
mod transactions;
mod units;

pub use self::host::{Change, Event, HOLD_EXPIRE, Host, ItemChange, NoCalendar};
use super::ledger::{Ledger, Moment};
use crate::{
    CounterOp, Day, KeyRecord, Number, Op, Outcome, Pattern, Refusal, Reply, Request, StockOp,
    StoreError, table::Verb,
};

type Done<T, L> = Result<T, StoreError<<L as Ledger>::Error>>;

/// Refuses any change to a lent stock but a sale. A [`Step`] does this by itself.
#[inline(always)]
pub fn guard_lent_stock<L: Ledger>(ledger: &mut L, name: &str, op: &StockOp) -> Done<(), L> {
    match !op.is_sale_or_read() && ledger.is_lent(name).map_err(StoreError::Store)? {
        true => Err(Refusal::LentStock.into()),
        false => Ok(()),
    }
}

/// One atomic step of a store.
#[derive(Debug)]
pub struct Step<'a, L, H> {
    moment: Moment,
    ledger: &'a mut L,
    host: &'a mut H,
}

impl<'a, L: Ledger, H: Host> Step<'a, L, H> {
    /// A step at `moment`.
    pub const fn new(moment: Moment, ledger: &'a mut L, host: &'a mut H) -> Self {
        Self { moment, ledger, host }
    }

    /// Applies one request. A refused one changes nothing, except that its hold may expire.
    pub fn apply(&mut self, request: &Request<'_>) -> Done<Reply, L> {
        request.check()?;
        if request.needs_upgrade() && !self.ledger.is_upgraded() {
            return Err(Refusal::NeedsUpgrade.into());
        }
        let Some(key) = request.key.filter(|_| !request.is_read()) else {
            return self.apply_op(request, request);
        };
        let fingerprint = request.fingerprint();
        match (self.kept_key(key)?, &request.op) {
            (Some(record), _) if record.fingerprint != fingerprint => {
                Err(Refusal::KeyReused.into())
            }
            (Some(_), Op::Hold(op)) => self.repeat_on_hold(request.name, op),
            (Some(record), _) => Ok(Reply::new(record.outcome, false)),
            (None, op) => {
                let reply = self.apply_op(request, request)?;
                if reply.changed {
                    let outcome = if let Op::Hold(_) = op { Outcome::Done } else { reply.outcome };
                    let record = KeyRecord::new(fingerprint, outcome, self.moment.kept_until);
                    self.ledger.put_key(key, record).map_err(StoreError::Store)?;
                }
                Ok(reply)
            }
        }
    }

    /// The journal takes its key, note and token from `labels`, which differs in a transaction.
    fn apply_op(&mut self, request: &Request<'_>, labels: &Request<'_>) -> Done<Reply, L> {
        let name = request.name;
        match request.op {
            Op::Counter(op) => {
                let (state, value) = self.apply_to_counter(name, op)?;
                let reply = Reply::to_counter_op(op, value);
                if reply.changed {
                    let step =
                        if let CounterOp::Next { step, .. } = op { Some(step) } else { None };
                    self.record(labels, name, Change::Counter { step, value: state });
                }
                Ok(reply)
            }
            Op::Stock(ref op) => self.apply_to_stock(name, op, labels),
            Op::Hold(ref op) => {
                let mut reply = self.apply_to_hold(name, op, request.note());
                if let Ok(Reply { outcome: Outcome::Hold(hold), changed: true }) = &mut reply {
                    self.record(labels, name, Change::Hold(*hold));
                    // A hold that was restored may be due already.
                    if hold.is_open() && self.moment.must_expire(*hold) {
                        *hold = self.present_hold(name)?;
                    }
                }
                reply
            }
            Op::Number(day) => self.next_number(name, day, labels),
            Op::GetKey => {
                Ok(Reply::new(self.kept_key(name)?.ok_or(Refusal::NoKey)?.outcome, false))
            }
            Op::RestoreKey(ref record) => self.restore_key(name, record, &[]),
            Op::RestoreTransactionKey(ref record, outcomes) => {
                self.restore_key(name, record, outcomes)
            }
        }
    }

    fn apply_to_counter(&mut self, name: &str, op: CounterOp) -> Done<(Option<i64>, i64), L> {
        let (state, value) = op.apply(self.ledger.counter(name).map_err(StoreError::Store)?)?;
        if Reply::to_counter_op(op, value).changed {
            self.ledger.put_counter(name, state).map_err(StoreError::Store)?;
        }
        Ok((state, value))
    }

    #[inline(never)]
    fn apply_to_stock(&mut self, name: &str, op: &StockOp, labels: &Request<'_>) -> Done<Reply, L> {
        guard_lent_stock(self.ledger, name, op)?;
        let before = self.ledger.stock(name).map_err(StoreError::Store)?;
        let (stock, outcome) = op.apply(before)?;
        let reply = Reply::to_stock_op(*op, outcome);
        if reply.changed {
            self.ledger.put_stock(name, stock).map_err(StoreError::Store)?;
            let (moved, available_change) = (outcome.moved, host::available_change(before, stock));
            self.record(labels, name, Change::Stock { moved, available_change, stock });
        }
        Ok(reply)
    }

    #[inline(never)]
    fn next_number(&mut self, pattern: &str, day: Day<'_>, labels: &Request<'_>) -> Done<Reply, L> {
        let pattern = Pattern::new(pattern)?;
        let date = self.host.date_for(pattern, day, self.moment.now())?;
        let counter = pattern.counter(date);
        let number = Number::new(date, self.apply_to_counter(counter.as_str(), CounterOp::NEXT)?.1);
        self.record(labels, counter.as_str(), Change::Number(pattern.fill(number)));
        Ok(Reply::new(Outcome::Number(number), true))
    }

    #[inline(never)]
    fn restore_key(
        &mut self,
        key: &str,
        record: &KeyRecord,
        outcomes: &[Outcome],
    ) -> Done<Reply, L> {
        let changed = match self.kept_key(key)? {
            Some(kept) if kept.fingerprint == record.fingerprint => false,
            Some(_) => return Err(Refusal::KeyReused.into()),
            None => record.kept_until > self.moment.now(),
        };
        let written = match outcomes {
            _ if !changed => Ok(()),
            [] => self.ledger.put_key(key, *record),
            _ => self.ledger.put_transaction_key(key, *record, outcomes.iter().copied()),
        };
        written.map(|()| Reply::new(Outcome::Done, changed)).map_err(StoreError::Store)
    }

    fn record(&mut self, labels: &Request<'_>, name: &str, change: Change<'_>) {
        if self.host.has_journal() {
            let Request { key, token_name, .. } = *labels;
            let (op, note) = (Verb::only(&labels.op).spec().name, labels.note());
            self.host.record(&Event { op, name, change, key, token_name, note });
        }
    }

    fn kept_key(&mut self, key: &str) -> Done<Option<KeyRecord>, L> {
        let record = self.ledger.key(key).map_err(StoreError::Store)?;
        Ok(record.filter(|record| record.kept_until > self.moment.now()))
    }
}
