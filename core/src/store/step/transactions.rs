use super::{Done, Host, Step};
use crate::{
    KeyRecord, Op, Outcome, Refusal, Reply, Request, StoreError, Transaction, TransactionError,
    ledger::Ledger, store::transaction::require_effect,
};

type Failure<L> = TransactionError<<L as Ledger>::Error>;

impl<L: Ledger, H: Host> Step<'_, L, H> {
    /// Checks a transaction, and expires those of its holds that are due. What this writes is kept
    /// even if the transaction is refused, since an expiry is written down before it is reported.
    pub fn prepare(&mut self, transaction: &Transaction<'_>) -> Result<(), Failure<L>> {
        transaction.check()?;
        if !self.ledger.is_upgraded() {
            return Err(Refusal::NeedsUpgrade.into());
        }
        for request in transaction.requests.iter().filter(|it| matches!(it.op, Op::Hold(_))) {
            // Any failure comes again in its turn, unless the request key answers first.
            let _ = self.expire(request.name);
        }
        Ok(())
    }

    /// Applies a transaction that was [prepared](Self::prepare), and puts a reply for each operation in
    /// `replies`. After an error, the caller must discard what this wrote to the tables and the journal.
    pub fn transact(
        &mut self,
        transaction: &Transaction<'_>,
        replies: &mut [Reply],
    ) -> Result<(), Failure<L>> {
        let Transaction { requests, key, note, token_name } = *transaction;
        let replies = replies.get_mut(..requests.len()).ok_or(Refusal::OperationCount)?;
        let keyed =
            key.filter(|_| !transaction.is_read()).map(|key| (key, transaction.fingerprint()));
        if let Some((key, fingerprint)) = keyed
            && let Some(record) = self.kept_key(key)?
        {
            let is_repeat = record.fingerprint == fingerprint;
            is_repeat.then_some(()).ok_or(Refusal::KeyReused)?;
            return Ok(self.repeat(key, replies)?);
        }
        for ((at, request), reply) in requests.iter().enumerate().zip(replies.iter_mut()) {
            let labels = Request { key, note: request.note().or(note), token_name, ..*request };
            *reply = self.apply_op(request, &labels).map_err(|it| TransactionError::at(at, it))?;
            require_effect(request, *reply, requests).map_err(|it| TransactionError::at(at, it))?;
        }
        if let Some((key, fingerprint)) = keyed.filter(|_| replies.iter().any(|it| it.changed)) {
            let record = KeyRecord::new(fingerprint, Outcome::Done, self.moment.kept_until);
            let outcomes = replies.iter().map(|reply| reply.outcome);
            self.ledger.put_transaction_key(key, record, outcomes).map_err(StoreError::Store)?;
        }
        Ok(())
    }

    fn repeat(&mut self, key: &str, replies: &mut [Reply]) -> Done<(), L> {
        let mut unanswered = replies.iter_mut();
        let mut answer = |outcome| {
            if let Some(reply) = unanswered.next() {
                *reply = Reply::new(outcome, false);
            }
        };
        self.ledger.transaction_outcomes(key, &mut answer).map_err(StoreError::Store)?;
        // The key was copied from another store without its answers.
        unanswered.next().map_or(Ok(()), |_| Err(Refusal::AlreadyApplied.into()))
    }
}
