//! Calls and listings, as statements on the caller's connection.

use tallymark_core::{CounterOp, HoldOp, Reply, Request, StockOp};
use tallymark_std::{
    Answer, Entry, Error, ErrorKind, MAX_BATCH,
    backend::{Call, CallAnswer, Span, Table, Visit},
};

use super::{AsyncSql, SqlError};
use crate::{
    Schema,
    step::{Decision, Head, Saved, Scan, Step, garbled, plain_next},
};

/// Each of them follows another transaction's end, so only a fault could use them up.
const MOST_RESTARTS: usize = 1000;

type Done<T, S> = Result<T, SqlError<<S as AsyncSql>::Error>>;

pub(super) struct Steps<S> {
    pub schema: Schema,
    pub sql: S,
}

impl<S: AsyncSql> Steps<S> {
    pub async fn batch(&mut self, requests: &[Request<'_>]) -> Done<Vec<Answer>, S> {
        if requests.len() > MAX_BATCH {
            let message =
                format!("a batch has at most {MAX_BATCH} operations, not {}", requests.len());
            return Err(Error::new(ErrorKind::InvalidInput, message).into());
        }
        match self.call(Call::Batch(requests)).await? {
            CallAnswer::Batch(answers) => Ok(answers),
            _ => Err(garbled().into()),
        }
    }

    /// The answer is neither postponed nor locked.
    pub async fn call(&mut self, call: Call<'_>) -> Done<CallAnswer, S> {
        self.find_tables().await?;
        if let Some(name) = plain_next(&call).filter(|_| self.sql.is_in_transaction()) {
            let statements = self.schema.statements.clone();
            if let Some(value) = self.query(&statements.try_next, &[name]).await? {
                let value = value.parse().map_err(|_| garbled())?;
                return Ok(CallAnswer::Batch(vec![Ok(Reply::to_counter_op(
                    CounterOp::NEXT,
                    value,
                ))]));
            }
        }
        match self.run(call, false).await {
            // It met a due hold in autocommit mode, where it cannot write the expiry.
            Err(SqlError::Store(error))
                if call.is_plain_read() && error.kind() == ErrorKind::InvalidInput =>
            {
                self.run(call, true).await
            }
            done => done,
        }
    }

    async fn run(&mut self, call: Call<'_>, is_read_only: bool) -> Done<CallAnswer, S> {
        let mut restarts = 0;
        while restarts < MOST_RESTARTS {
            let mut step = Step::new(&self.schema, !call.is_plain_read(), &[]);
            step.is_read_only = is_read_only;
            step.confine_to(&call);
            let decision = loop {
                match step.decide(&[call]) {
                    Some(mut decisions) => break decisions.pop().ok_or_else(garbled)?,
                    None => self.load(&mut step).await?,
                }
            };
            match decision {
                Decision::Wait(row) => {
                    self.query(
                        &self.schema.fill("SELECT @schema@.await_row($1, $2)"),
                        &row.parts(),
                    )
                    .await?;
                }
                Decision::Answer(answer) => match (self.save(&step).await?, answer) {
                    (Saved::Conflict, _) => {}
                    (Saved::Yes, CallAnswer::Postponed) => continue,
                    (Saved::Yes, answer) => return Ok(answer),
                },
            }
            restarts += 1;
        }
        let message = "other transactions keep taking the rows that this call needs; try again";
        Err(Error::new(ErrorKind::Unavailable, message).into())
    }

    pub async fn head(&mut self) -> Done<Head, S> {
        self.find_tables().await?;
        let mut step = Step::new(&self.schema, false, &[]);
        self.load(&mut step).await?;
        Ok(step.head.ok_or_else(garbled)?)
    }

    /// Visits every sound entry before it reports a damaged one.
    pub async fn list(&mut self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Done<(), S> {
        let mut scan = Scan::new(&self.schema, table, span)?;
        while scan.from.is_some() {
            let rows = self.page(&mut scan).await?;
            scan.visit(rows, visit);
        }
        scan.damage.map_or(Ok(()), |error| Err(error.into()))
    }

    /// The next page, as it is once the holds that are due have expired.
    pub async fn page(&mut self, scan: &mut Scan) -> Done<Vec<Result<Entry, Error>>, S> {
        let (head, from) = (self.head().await?, scan.from.clone().unwrap_or_default());
        let mut rows = scan.page(self.query(&scan.statement, &[&from]).await?.as_deref())?;
        let is_due = |entry: &Entry| {
            let hold = entry.clone().into_hold();
            hold.is_some_and(|it| it.hold.is_open() && it.hold.is_due(head.now))
        };
        let due = rows.iter().flatten().filter(|entry| is_due(entry));
        let reads = Vec::from_iter(due.map(|entry| Request::hold(entry.name(), HoldOp::Get)));
        if !reads.is_empty() {
            self.batch(&reads).await?;
            rows = scan.page(self.query(&scan.statement, &[&from]).await?.as_deref())?;
        }
        rows.retain(|row| row.as_ref().map_or(true, |entry| entry.is_retained(head.now)));

        let (names, stocks): (Vec<_>, Vec<_>) = (rows.iter_mut().flatten())
            .filter_map(|entry| match entry {
                Entry::Stock { name, stock } if stock.held() > 0 => Some((&*name, stock)),
                _ => None,
            })
            .unzip();
        let reads = Vec::from_iter(names.iter().map(|name| Request::stock(name, StockOp::Get)));
        if !reads.is_empty() {
            for (stock, answer) in stocks.into_iter().zip(self.batch(&reads).await?) {
                *stock = answer.ok().and_then(|it| it.stock().ok()).map_or(*stock, |it| it.stock);
            }
        }
        Ok(rows)
    }

    /// A statement on missing tables would end the caller's transaction, so it looks first.
    async fn find_tables(&mut self) -> Done<(), S> {
        if self.schema.is_known() {
            return Ok(());
        }
        match self.query(&self.schema.look_statement(), &[]).await?.as_deref() {
            Some("missing") if !self.schema.creates => return Err(self.schema.missing().into()),
            Some("missing") => _ = self.query(&self.schema.create_statement(), &[]).await?,
            found => self.schema.set_known(found == Some("committed")),
        }
        Ok(())
    }

    async fn load(&mut self, step: &mut Step) -> Done<(), S> {
        let load = step.load("");
        Ok(step.loaded(self.query(&load.text, &load.parameters()).await?.as_deref())?)
    }

    async fn save(&mut self, step: &Step) -> Done<Saved, S> {
        if !step.has_written() {
            return Ok(Saved::Yes);
        }
        let save = step.save("");
        Ok(Saved::from_reply(self.query(&save.text, &save.parameters()).await?.as_deref())?)
    }

    async fn query(&mut self, statement: &str, parameters: &[&str]) -> Done<Option<String>, S> {
        self.sql.query(statement, parameters).await.map_err(|error| {
            // The tables may have been dropped.
            self.schema.set_known(false);
            SqlError::Database(error)
        })
    }
}
