//! The rules at work on a store's tables, for Tallymark's own adapters.
//!
//! [`Moment::apply`] is the same with no journal and no time zones.

mod holds;
mod host;
mod transactions;
mod units;

pub use self::host::{Change, Event, HOLD_EXPIRE, Host, ItemChange};
use super::ledger::{Ledger, Moment};
use crate::{
    CounterOp, Date, Day, HoldOp, KeyRecord, Number, Op, Outcome, Pattern, Refusal, Reply, Request,
    StockOp, StoreError, table::Verb,
};

type Done<T, L> = Result<T, StoreError<<L as Ledger>::Error>>;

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
        match (self.kept_key(key)?, request.op) {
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
        let (reply, change) = match request.op {
            Op::Counter(op) => self.apply_to_counter(name, op)?,
            Op::Stock(op) => self.apply_to_stock(name, op)?,
            Op::Hold(op) => {
                let reply = self.apply_to_hold(name, op, request.note())?;
                (reply, Change::Hold(reply.hold()?.hold))
            }
            Op::Number(day) => {
                let (pattern, date) = (Pattern::new(name)?, self.date_of(day)?);
                let counter = pattern.counter(date);
                let (reply, _) = self.apply_to_counter(counter.as_str(), CounterOp::NEXT)?;
                let number = Number::new(date, reply.counter()?);
                self.record(labels, counter.as_str(), Change::Number(pattern.fill(number)));
                return Ok(Reply::new(Outcome::Number(number), true));
            }
            Op::GetKey => {
                return Ok(Reply::new(self.kept_key(name)?.ok_or(Refusal::NoKey)?.outcome, false));
            }
            Op::RestoreKey(record) => return self.restore_key(name, record, &[]),
            Op::RestoreTransactionKey(record, outcomes) => {
                return self.restore_key(name, record, outcomes);
            }
        };
        if reply.changed {
            self.record(labels, name, change);
        }
        // A hold that was restored may be due already.
        if let Change::Hold(hold) = change
            && reply.changed
            && hold.is_open()
            && self.moment.must_expire(hold)
        {
            return Ok(Reply { changed: true, ..self.repeat_on_hold(name, HoldOp::Get)? });
        }
        Ok(reply)
    }

    fn apply_to_counter(&mut self, name: &str, op: CounterOp) -> Done<(Reply, Change<'static>), L> {
        let (state, value) = op.apply(self.ledger.counter(name).map_err(StoreError::Store)?)?;
        let reply = Reply::to_counter_op(op, value);
        if reply.changed {
            self.ledger.put_counter(name, state).map_err(StoreError::Store)?;
        }
        let step = if let CounterOp::Next { step, .. } = op { Some(step) } else { None };
        Ok((reply, Change::Counter { step, value: state }))
    }

    fn apply_to_stock(&mut self, name: &str, op: StockOp) -> Done<(Reply, Change<'static>), L> {
        let before = self.ledger.stock(name).map_err(StoreError::Store)?;
        let (stock, outcome) = op.apply(before)?;
        let reply = Reply::to_stock_op(op, outcome);
        if reply.changed {
            self.ledger.put_stock(name, stock).map_err(StoreError::Store)?;
        }
        let available_change = host::available_change(before, stock);
        Ok((reply, Change::Stock { moved: outcome.moved, available_change, stock }))
    }

    fn restore_key(
        &mut self,
        key: &str,
        record: KeyRecord,
        outcomes: &[Outcome],
    ) -> Done<Reply, L> {
        let changed = match self.kept_key(key)? {
            Some(kept) if kept.fingerprint == record.fingerprint => false,
            Some(_) => return Err(Refusal::KeyReused.into()),
            None => record.kept_until > self.moment.now(),
        };
        let written = match outcomes {
            _ if !changed => Ok(()),
            [] => self.ledger.put_key(key, record),
            _ => self.ledger.put_transaction_key(key, record, outcomes.iter().copied()),
        };
        written.map(|()| Reply::new(Outcome::Done, changed)).map_err(StoreError::Store)
    }

    fn date_of(&self, day: Day<'_>) -> Result<Date, Refusal> {
        let now = self.moment.now();
        match day {
            Day::On(date) => Ok(date),
            Day::Today => Date::in_utc(now).ok_or(Refusal::BadDate),
            Day::TodayIn(zone) => self.host.date_in(zone, now),
        }
    }

    fn record(&mut self, labels: &Request<'_>, name: &str, change: Change<'_>) {
        if self.host.has_journal() {
            let Request { key, token_name, .. } = *labels;
            let (op, note) = (Verb::of(labels.op).0.spec().name, labels.note());
            self.host.record(&Event { op, name, change, key, token_name, note });
        }
    }

    fn kept_key(&mut self, key: &str) -> Done<Option<KeyRecord>, L> {
        let record = self.ledger.key(key).map_err(StoreError::Store)?;
        Ok(record.filter(|record| record.kept_until > self.moment.now()))
    }
}
