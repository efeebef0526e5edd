//! What becomes of an entry, given its namesake in the store.

use tallymark::{Entry, Outcome, Stock, SystemClock};

use crate::commands::stock::plain;

pub enum Verdict {
    Add,
    Replace,
    Unchanged,
    /// Completes the sentence `the counter "n" ...`.
    Keep(String),
}

#[derive(Clone, Copy)]
pub struct Rules {
    pub force: bool,
    /// Whether a stock is yet to be given its holds, as it is when just written.
    pub is_before_holds: bool,
}

impl Rules {
    pub fn judge(self, entry: &Entry, found: Option<Outcome>) -> Verdict {
        let differs = |how| if self.force { Verdict::Replace } else { Verdict::Keep(how) };
        match (entry, found) {
            (Entry::Counter { value, .. }, Some(Outcome::Counter(stored))) if stored != *value => {
                differs(format!("is {stored} in the store and {value} in the file"))
            }
            (Entry::Stock { stock, .. }, Some(Outcome::Stock(stored))) => match stored.stock {
                stored if self.is_same_stock(*stock, stored) => Verdict::Unchanged,
                stored if stored.held() > 0 => {
                    Verdict::Keep("differs, and has open holds in the store".into())
                }
                stored => differs(format!("differs; the store has {}", plain(stored))),
            },
            (Entry::Hold { hold, .. }, Some(Outcome::Hold(stored)))
                if !hold.is_open() && stored.state() != hold.state() =>
            {
                Verdict::Keep(format!("is {} in the store", stored.state()))
            }
            (Entry::Key { record, .. }, Some(stored)) if stored != record.outcome => {
                Verdict::Keep("was used for another change in the store".into())
            }
            (_, Some(_)) => Verdict::Unchanged,
            (Entry::Hold { hold, .. }, None)
                if !hold.is_open() && hold.is_due(SystemClock::read()) =>
            {
                Verdict::Unchanged
            }
            (Entry::Key { record, .. }, None) if record.kept_until <= SystemClock::read() => {
                Verdict::Unchanged
            }
            (_, None) => Verdict::Add,
        }
    }

    /// Holds that have come or gone make no difference.
    fn is_same_stock(self, filed: Stock, stored: Stock) -> bool {
        let figures = |stock: Stock, held| {
            (stock.available() + stock.reserved(), stock.reserved() - held, stock.completed())
        };
        figures(filed, if self.is_before_holds { 0 } else { filed.held() })
            == figures(stored, stored.held())
    }
}
