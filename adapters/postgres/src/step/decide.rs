//! Answers calls: finds the rows that each needs, and runs the rules for those that have them.

use std::{cell::RefCell, collections::BTreeSet};

use tallymark_core::{
    CounterOp, HoldOp, Name, Op, Pattern, Reply, Request, StockOp, StoreError, ledger::Moment,
};
use tallymark_std::{
    Error,
    backend::{Call, CallAnswer, Database},
    date_of,
};

use super::{Expires, Kind, LIST, RowId, Step, StepTables, as_row_damage, push};

pub(crate) enum Decision {
    Answer(CallAnswer),
    /// Another transaction has a row that the call needs.
    Wait(RowId),
}

impl Step {
    /// For a caller's transaction, which keeps its locks for long: it expires only the holds on the
    /// call's own stocks, and none to read a stock.
    pub fn confine_to(&mut self, call: &Call<'_>) {
        let (mut stocks, is_sound) = (String::new(), |name: &&str| Name::new(name).is_ok());
        for name in BTreeSet::from_iter(call.needed_stocks().filter(is_sound)) {
            push(&mut stocks, LIST, name);
        }
        self.expires =
            if call.is_plain_read() { Expires::NoneOn(stocks) } else { Expires::On(stocks) };
    }

    /// One decision for each call, or `None` if it must load first.
    pub fn decide(&mut self, calls: &[Call<'_>]) -> Option<Vec<Decision>> {
        self.undo();
        let mut waits: Vec<_> = calls.iter().map(|call| self.want_rows_of(call).err()).collect();
        while !self.wants_more() {
            // Reads come first, as they may see rows that are not locked.
            let mut running = Vec::from_iter((0..calls.len()).filter(|&at| waits[at].is_none()));
            running.sort_by_cached_key(|&at| !calls[at].is_read());
            let chosen = Vec::from_iter(running.iter().map(|&at| calls[at]));
            let answers = Once(RefCell::new(self)).apply_calls(&chosen);
            if self.wants_more() {
                break;
            }
            let mut answered = running.iter().zip(&answers);
            if let Some((at, row)) =
                answered.find_map(|(&at, answer)| Some((at, self.held_back(&calls[at], answer)?)))
            {
                waits[at] = Some(row);
                self.undo();
                continue;
            }
            let mut decisions =
                Vec::from_iter(waits.into_iter().map(|row| row.map(Decision::Wait)));
            for (at, answer) in running.into_iter().zip(answers) {
                decisions[at] = Some(Decision::Answer(answer));
            }
            return decisions.into_iter().collect();
        }
        None
    }

    /// `Err` has a row of the call's that is busy.
    fn want_rows_of(&mut self, call: &Call<'_>) -> Result<(), RowId> {
        self.wanted.any_due |= call.sees_holds();
        match call {
            Call::Transaction(transaction) if transaction.check::<Error>().is_err() => {
                return Ok(());
            }
            Call::Transaction(transaction) => {
                if let Some(key) = transaction.key.filter(|_| !transaction.is_read()) {
                    self.lock(Kind::Key, key)?;
                }
            }
            Call::Devices(step) if step.check().is_err() => return Ok(()),
            Call::Devices(step) if call.is_read() => {
                step.rows.iter().for_each(|row| _ = self.read(Kind::Device, row.name));
                return Ok(());
            }
            Call::Devices(step) => {
                step.rows.iter().try_for_each(|row| self.lock(Kind::Device, row.name).map(drop))?;
            }
            _ => {}
        }
        let mut requests = call.requests().iter().filter(|it| it.check().is_ok());
        let (writes, is_plain_read) = (!call.is_read(), call.is_plain_read());
        requests.try_for_each(|it| self.want_rows(it, writes, is_plain_read))
    }

    fn want_rows(
        &mut self,
        request: &Request<'_>,
        writes: bool,
        is_plain_read: bool,
    ) -> Result<(), RowId> {
        let (name, now) = (request.name, self.now());
        if let Some(key) = request.key.filter(|_| !request.is_read()) {
            self.lock(Kind::Key, key)?;
        }
        let kind = match request.op {
            Op::Counter(_) => Kind::Counter,
            Op::Stock(_) => Kind::Stock,
            Op::Number(day) => {
                let (Ok(pattern), Ok(date)) = (Pattern::new(name), date_of(day, now)) else {
                    return Ok(());
                };
                return self.lock(Kind::Counter, pattern.counter(date).as_str()).map(drop);
            }
            Op::Hold(op) => {
                // Reading a hold that is due writes its expiry, but a plain read does not wait to.
                if writes
                    || self
                        .read(Kind::Hold, name)
                        .is_ok_and(|it| it.is_some_and(|it| it.is_due(now)))
                {
                    match is_plain_read {
                        true if self.is_read_only => {}
                        true => _ = self.lock_hold(name),
                        false => _ = self.lock_hold(name)?,
                    }
                }
                return stocks_of(op).try_for_each(|stock| self.lock(Kind::Stock, stock).map(drop));
            }
            // Its answer acknowledges a change, so it is made like one.
            _ => return self.lock(Kind::Key, name).map(drop),
        };
        if writes {
            self.lock(kind, name)?;
        } else {
            let _ = self.read(kind, name);
        }
        Ok(())
    }

    /// A call goes on beside a due hold that cannot expire yet, unless those units may be what it lacks.
    fn held_back(&self, call: &Call<'_>, answer: &CallAnswer) -> Option<RowId> {
        if self.late.is_empty() {
            return None;
        }
        let is_short = |(request, reply): (&Request<'_>, &Reply)| match request.op {
            Op::Stock(
                StockOp::Reserve(units) | StockOp::ReservePartial(units) | StockOp::Withdraw(units),
            ) => reply.stock().is_ok_and(|outcome| outcome.moved < units),
            _ => false,
        };
        let requests = call.requests().iter();
        let lacks_units = match answer {
            CallAnswer::Batch(_) if call.is_plain_read() => false,
            CallAnswer::Batch(answers) => requests.zip(answers).any(|(request, it)| match it {
                Ok(reply) => is_short((request, reply)),
                Err(cause) => matches!(cause, StoreError::Refused(_)),
            }),
            CallAnswer::Transaction(Ok(replies)) => {
                call.is_read() || requests.zip(replies).any(is_short)
            }
            CallAnswer::Transaction(Err(error)) => error.refusal().is_some(),
            CallAnswer::Devices(answer) => answer.as_ref().is_err_and(|it| it.refusal().is_some()),
            _ => false,
        };
        call.needed_stocks().filter(|_| lacks_units).find_map(|stock| self.late.get(stock).cloned())
    }
}

/// The counter's name, if the call only adds 1 to it, with no label. The schema can do that by itself.
pub(crate) fn plain_next<'a>(call: &Call<'a>) -> Option<&'a str> {
    let Call::Batch(&[request]) = *call else { return None };
    let is_plain = request == Request::counter(request.name, CounterOp::NEXT);
    (is_plain && request.check().is_ok()).then_some(request.name)
}

/// Those that the operation may take units of. The stocks that the hold has already come with it.
fn stocks_of<'a>(op: HoldOp<'a>) -> impl Iterator<Item = &'a str> {
    let (pairs, items) = match op {
        HoldOp::Create { items, .. } | HoldOp::Change { items, .. } => (items, &[][..]),
        HoldOp::Restore { items, .. } | HoldOp::RestoreWithDetails { items, .. } => {
            (&[][..], items)
        }
        _ => Default::default(),
    };
    pairs.iter().map(|pair| pair.0).chain(items.iter().map(|item| item.name))
}

/// Runs the rules once on the rows that are at hand.
struct Once<'a>(RefCell<&'a mut Step>);

impl Database for Once<'_> {
    type Error = Error;
    type Tables<'a> = StepTables<'a>;

    fn transact<T>(
        &self,
        _: bool,
        mut work: impl FnMut(&mut Self::Tables<'_>, Moment) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let step = &mut **self.0.borrow_mut();
        let moment = step.moment();
        work(&mut StepTables { step, direct: None }, moment).inspect_err(|_| step.undo())
    }

    fn as_row_damage(&self, error: Error) -> Result<Error, Error> {
        as_row_damage(error)
    }
}
