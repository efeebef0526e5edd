//! Text forms of a stock, a hold's items and a request key's outcome, for a back end to store.
//! Every later release reads what these functions write.

use std::fmt::Write;

use tallymark_core::{HoldItem, Name, Outcome, Stock, StockOutcome, table::OutcomeView};

/// One line for each item: `UNITS COMPLETED NAME`. A name cannot contain a line feed.
pub fn items_to_text(items: &[HoldItem<impl AsRef<str>>]) -> String {
    let mut text = String::with_capacity(64);
    for HoldItem { name, units, completed } in items {
        let _infallible = writeln!(text, "{units} {completed} {}", name.as_ref());
    }
    text
}

/// Reads what [`items_to_text`] wrote.
pub fn items_from_text(text: &str) -> Option<Vec<HoldItem<String>>> {
    let item = |line: &str| {
        let (units, rest) = line.split_once(' ')?;
        let (completed, name) = rest.split_once(' ')?;
        Some(HoldItem {
            name: Name::new(name).ok()?.as_str().into(),
            units: units.parse().ok()?,
            completed: completed.parse().ok()?,
        })
    };
    text.strip_suffix('\n')?.split('\n').map(item).collect()
}

/// `VALUE` for a counter, `MOVED AVAILABLE RESERVED COMPLETED HELD` for a stock, or else nothing.
pub fn outcome_to_text(outcome: Outcome) -> String {
    match OutcomeView::of(outcome) {
        OutcomeView::Counter(value) => value.to_string(),
        OutcomeView::Stock(StockOutcome { moved, stock, .. }) => {
            format!("{moved} {}", stock_to_text(stock))
        }
        OutcomeView::Hold(_) | OutcomeView::Done => String::new(),
    }
}

/// Reads what [`outcome_to_text`] wrote.
pub fn outcome_from_text(text: &str) -> Option<Outcome> {
    Some(match text.split_once(' ') {
        None if text.is_empty() => Outcome::Done,
        None => Outcome::Counter(text.parse().ok()?),
        Some((moved, stock)) => {
            Outcome::Stock(StockOutcome::new(moved.parse().ok()?, stock_from_text(stock)?))
        }
    })
}

/// `AVAILABLE RESERVED COMPLETED HELD`.
pub fn stock_to_text(stock: Stock) -> String {
    format!("{} {} {} {}", stock.available(), stock.reserved(), stock.completed(), stock.held())
}

/// Reads what [`stock_to_text`] wrote.
pub fn stock_from_text(text: &str) -> Option<Stock> {
    let mut figures = text.splitn(4, ' ');
    let mut next = || figures.next()?.parse().ok();
    Stock::new(next()?, next()?, next()?).ok()?.with_held(next()?).ok()
}
