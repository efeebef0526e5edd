//! A table as a stocktake: each figure is how many units are unsold, the reserved ones included.

use tallymark::{Entry, Error, Op, Outcome, Refusal, Reply, Request, Stock, StockOp, Store};

use super::{
    Reporter,
    check::Summary,
    requests::{in_batches, send},
};
use crate::{Event, Stage, entry::read_request, source::Entries};

/// Applies a table as [`StockOp::Count`] does, so that holds and completed units stay. A stock that
/// the store lacks is added. One with more units reserved than were counted is kept as it is.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stocktake {
    /// With a request key, each stock is counted at most once, so a repeat cannot undo later sales.
    pub key: Option<String>,
    /// For the journal.
    pub note: Option<String>,
}

pub fn check(entry: &Entry) -> Result<(), String> {
    match entry {
        Entry::Stock { stock, .. } if stock.reserved() + stock.completed() == 0 => Ok(()),
        _ => {
            Err("a stocktake has only a name and the units that were counted, as `available`"
                .into())
        }
    }
}

/// One stock of the table.
struct Count<'a> {
    line: u64,
    entry: &'a Entry,
    units: u64,
    key: Option<String>,
}

impl Count<'_> {
    fn request<'a>(&'a self, stocktake: &'a Stocktake) -> Request<'a> {
        let mut request = Request::new(self.entry.name(), Op::Stock(StockOp::Count(self.units)));
        (request.key, request.note) = (self.key.as_deref(), stocktake.note.as_deref());
        request
    }
}

pub fn run(
    stocktake: &Stocktake,
    file: &mut Entries<'_>,
    summary: &Summary,
    store: &Store,
    is_dry: bool,
    reporter: &mut Reporter<'_>,
) -> Result<(), Error> {
    if let Some(key) = &stocktake.key {
        store.require_holds()?;
        Request::new(key, Op::GetKey).check()?;
    }
    (reporter.on_event)(Event::Started(Stage::Writing, Some(summary.entries)));
    in_batches(file, summary, |batch| {
        let counts = Vec::from_iter(batch.iter().filter_map(|(line, entry)| {
            let Entry::Stock { stock, .. } = entry else { return None };
            // The name stands for its row, which may move when the file is mended.
            let of_name = read_request(entry).fingerprint();
            let key = stocktake.key.as_ref().map(|key| format!("{key}/{of_name:016x}"));
            Some(Count { line: *line, entry, units: stock.available(), key })
        }));
        let requests = Vec::from_iter(counts.iter().map(|count| count.request(stocktake)));
        requests.iter().try_for_each(Request::check)?;
        let stored = send(store, &Vec::from_iter(counts.iter().map(|it| read_request(it.entry))))?;
        let answers = match is_dry {
            true => foresee(store, &counts, &stored)?,
            false => apply(store, &requests, &stored)?,
        };
        for ((count, stored), answer) in counts.iter().zip(&stored).zip(answers) {
            match (stored, answer) {
                (_, Err(why)) => {
                    reporter.keep(count.line, count.entry, &format!("was not counted: {why}"))
                }
                (Err(_), Ok(_)) => reporter.report.added += 1,
                (Ok(_), Ok(true)) => reporter.report.replaced += 1,
                (Ok(_), Ok(false)) => reporter.report.unchanged += 1,
            }
        }
        (reporter.on_event)(Event::Progressed(batch.len() as u64));
        Ok(())
    })
}

/// For each count, whether it moved any units.
type Answers = Vec<Result<bool, Refusal>>;

/// A new stock is made empty and then counted, so that its key is used like any other's.
fn apply(
    store: &Store,
    counts: &[Request<'_>],
    stored: &[Result<Reply, Refusal>],
) -> Result<Answers, Error> {
    let empty = Op::Stock(StockOp::Create(Stock::new(0, 0, 0)?));
    let missing = counts.iter().zip(stored).filter(|(_, stored)| stored.is_err());
    send(store, &Vec::from_iter(missing.map(|(count, _)| Request::new(count.name, empty))))?;
    let has_moved =
        |reply: Reply| reply.changed && matches!(reply.outcome, Outcome::Stock(it) if it.moved > 0);
    Ok(send(store, counts)?.into_iter().map(|answer| answer.map(has_moved)).collect())
}

fn foresee(
    store: &Store,
    counts: &[Count<'_>],
    stored: &[Result<Reply, Refusal>],
) -> Result<Answers, Error> {
    let keys = counts.iter().filter_map(|it| Some(Request::new(it.key.as_ref()?, Op::GetKey)));
    let mut first_answers = send(store, &Vec::from_iter(keys))?.into_iter();
    let stock_in = |answer: &Result<Reply, Refusal>| match answer.ok()?.outcome {
        Outcome::Stock(it) => Some(it.stock),
        _ => None,
    };
    let foreseen = |(count, stored): (&Count<'_>, _)| match (
        first_answers.next().as_ref().and_then(stock_in),
        stock_in(stored),
    ) {
        (Some(then), _) if then.available() + then.reserved() == count.units => Ok(false),
        (Some(_), _) => Err(Refusal::KeyReused),
        (None, None) => Ok(true),
        (None, stock) => StockOp::Count(count.units).apply(stock).map(|(_, it)| it.moved > 0),
    };
    Ok(counts.iter().zip(stored).map(foreseen).collect())
}
