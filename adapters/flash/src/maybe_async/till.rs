//! Holds, request keys and transactions. The core's rules change the table in RAM, and then the rows
//! that they changed are written as one change. After a refusal the table is read from the flash again.

use core::ops::ControlFlow;

use heapless::{String, Vec};
use tallymark_core::{
    Hold, HoldItem, HoldOp, KeyRecord, Op, Outcome as Answer, Reply, Request, StoreError,
    Transaction, TransactionError, UnixMillis,
    ledger::Moment,
    step::{NoCalendar, Step},
};

use super::{FlashStore, HoldStore, NorFlash, maybe_async, store::Outcome};
use crate::{
    FlashError,
    store::{Row, RowKind, read_outcomes},
};

type VisitHold<'a, T> = &'a mut dyn FnMut(&str, Hold, &[HoldItem<&str>]) -> T;

#[maybe_async(AFIT)]
impl<
    F: NorFlash,
    const N: usize,
    const L: usize,
    const H: usize,
    const K: usize,
    const I: usize,
    const B: usize,
> FlashStore<F, N, L, H, K, I, B>
{
    /// Tells the store the true time, so that the next call expires the holds that are due.
    ///
    /// Only holds with a time to live need it. After a reboot none expires until it is called.
    pub fn set_time(&mut self, now: UnixMillis) {
        self.now = now;
    }

    /// Applies all of a transaction or none of it, even through a power cut, and puts the reply to
    /// each operation in `replies`, which must have room for them.
    pub async fn transaction(
        &mut self,
        transaction: Transaction<'_>,
        replies: &mut [Reply],
    ) -> Result<(), TransactionError<FlashError<F::Error>>> {
        transaction.check()?;
        self.open().await.map_err(StoreError::Store)?;
        if !self.journal.head.is_upgraded() {
            return Err(StoreError::Store(FlashError::NeedsUpgrade).into());
        }
        for (at, request) in transaction.requests.iter().enumerate() {
            self.check_time(request).map_err(|cause| TransactionError::at(at, cause))?;
        }
        Step::new(self.moment(), &mut self.rows(), &mut NoCalendar)
            .transact(&transaction, replies)?;
        Ok(self.commit().await.map_err(StoreError::Store)?)
    }

    /// Whether the change with this request key happened, as long as it is among the last `KEYS`.
    /// If so, this visits what each of its operations answered.
    pub async fn outcomes(&mut self, key: &str, mut visit: impl FnMut(Answer)) -> Outcome<bool, F> {
        self.mount().await?;
        let Some(row) = self.table.get(RowKind::Key, key) else { return Ok(false) };
        if !read_outcomes(row, &mut visit).ok_or(FlashError::Damaged)? {
            visit(row.key_record().ok_or(FlashError::Damaged)?.outcome);
        }
        Ok(true)
    }

    /// An expiry is written down before anything can report it.
    pub(super) async fn expire_holds(&mut self) -> Outcome<(), F> {
        let moment = self.moment();
        let is_due = |row: &Row<'_>| {
            row.is(RowKind::Hold)
                && row.fields().hold().is_some_and(|it| it.is_open() && it.is_due(moment.now()))
        };
        while let Some(row) = self.table.rows().find(is_due) {
            let key = row.name().and_then(|key| String::<L, u8>::try_from(key).ok());
            match Step::new(moment, &mut self.rows(), &mut NoCalendar)
                .expire(&key.ok_or(FlashError::NameTooLong)?)
            {
                Ok(()) => {}
                Err(StoreError::Store(error)) => return Err(error),
                // Its stocks do not have its units.
                Err(StoreError::Refused(_)) => return Err(FlashError::Damaged),
            }
        }
        self.commit().await
    }

    fn moment(&self) -> Moment {
        Moment::keeping_forever(self.now)
    }

    fn check_time(&self, request: &Request<'_>) -> Result<(), StoreError<FlashError<F::Error>>> {
        match request.op {
            Op::Hold(HoldOp::Create { ttl: Some(_), .. } | HoldOp::Extend(_))
                if self.now.0 == 0 =>
            {
                Err(StoreError::Store(FlashError::TimeUnknown))
            }
            _ => Ok(()),
        }
    }
}

fn visit_hold<T, E, const ITEMS: usize>(
    row: Row<'_>,
    visit: VisitHold<'_, T>,
) -> Result<T, FlashError<E>> {
    let ((hold, _, fields), key) = row.hold().zip(row.name()).ok_or(FlashError::Damaged)?;
    let mut items = Vec::<_, ITEMS>::new();
    fields.items().try_for_each(|item| items.push(item)).map_err(|_| FlashError::TooManyItems)?;
    Ok(visit(key, hold, &items))
}

#[maybe_async(AFIT)]
impl<
    F: NorFlash,
    const N: usize,
    const L: usize,
    const H: usize,
    const K: usize,
    const I: usize,
    const B: usize,
> HoldStore for FlashStore<F, N, L, H, K, I, B>
{
    async fn apply_request(
        &mut self,
        request: Request<'_>,
    ) -> Result<Reply, StoreError<Self::Error>> {
        self.check_time(&request)?;
        self.open().await.map_err(StoreError::Store)?;
        let reply = Step::new(self.moment(), &mut self.rows(), &mut NoCalendar).apply(&request)?;
        self.commit().await.map(|()| reply).map_err(StoreError::Store)
    }

    async fn read_hold(
        &mut self,
        key: &str,
        visit: &mut dyn FnMut(&str, Hold, &[HoldItem<&str>]),
    ) -> Result<(), StoreError<Self::Error>> {
        Request::hold(key, HoldOp::Get).check()?;
        self.open().await.map_err(StoreError::Store)?;
        let Some(row) = self.table.get(RowKind::Hold, key) else { return Ok(()) };
        visit_hold::<_, _, I>(row, visit).map_err(StoreError::Store)
    }

    async fn list_holds(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Hold, &[HoldItem<&str>]) -> ControlFlow<()>,
    ) -> Result<(), Self::Error> {
        self.list(RowKind::Hold, after, |_, row| visit_hold::<_, _, I>(row, visit)).await
    }

    async fn list_keys(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, KeyRecord) -> ControlFlow<()>,
    ) -> Result<(), Self::Error> {
        self.list(RowKind::Key, after, |key, row| {
            Ok(visit(key, row.key_record().ok_or(FlashError::Damaged)?))
        })
        .await
    }
}
