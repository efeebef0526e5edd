//! Keeps an incarnation's hold equal to its loans, with the ordinary operations on holds.
//!
//! The hold ends when nothing is held any more, and the next loan gets a new one.

use tallymark_core::{HoldOp, Request, lending::HOLD_PREFIX};

use super::books::{Books, IncarnationBooks, LoanBooks};

type Amounts<'a> = Vec<(&'a str, u64)>;

/// What must happen to the hold of the incarnation that a step has changed.
#[derive(Default)]
pub(super) struct HoldChange {
    key: String,
    note: String,
    old_units: Vec<(String, u64)>,
    units: Vec<(String, u64)>,
    /// Unless they are as before.
    completed: Option<Vec<(String, u64)>>,
    stays_open: bool,
}

impl HoldChange {
    /// Finds it, and notes in `books` if a hold begins or ends.
    pub fn between(before: &Books, books: &mut Books) -> Self {
        let none = IncarnationBooks::default();
        for own in &mut books.incarnations {
            let old = before.incarnations.iter().find(|it| it.id == own.id).unwrap_or(&none);
            let [old_units, units] = [old, own].map(|it| amounts(it, |it| it.loan.taken));
            let [old_completed, completed] =
                [old, own].map(|it| amounts(it, |it| it.loan.completed()));
            let completed = Some(completed).filter(|it| *it != old_completed);
            if units == old_units && completed.is_none() {
                continue;
            }
            if old_units.is_empty() {
                books.holds += 1;
                own.hold = books.holds;
            }
            let stays_open = own.loans.values().any(|it| it.loan.held() > 0);
            if !stays_open {
                own.loans.values_mut().for_each(|it| it.in_ended_holds = it.loan.completed());
            }
            let (key, note) = (key(&books.serial, own.hold), format!("device {}", books.serial));
            return Self { key, note, old_units, units, completed, stays_open };
        }
        Self::default()
    }

    /// What [`requests`](Self::requests) borrows.
    pub fn amounts(&self) -> [Amounts<'_>; 2] {
        [&self.units[..], self.completed.as_deref().unwrap_or_default()]
            .map(|amounts| amounts.iter().map(|(name, units)| (name.as_str(), *units)).collect())
    }

    pub fn requests<'a>(
        &'a self,
        [items, completed]: &'a [Amounts<'a>; 2],
        token_name: Option<&'a str>,
    ) -> Vec<Request<'a>> {
        let resize = match () {
            () if self.units == self.old_units => None,
            () if self.units.is_empty() => Some(HoldOp::Release),
            () if self.old_units.is_empty() => Some(HoldOp::Create { items, ttl: None }),
            () => Some(HoldOp::Change { items, revision: None }),
        };
        let complete = match self.stays_open {
            true => self.completed.is_some().then_some(HoldOp::CompleteSoFar(completed)),
            false => (!self.units.is_empty()).then_some(HoldOp::Complete),
        };
        let request = |op| {
            let mut request = Request::hold(&self.key, op).with_note(&self.note).for_lending();
            request.token_name = token_name;
            request
        };
        resize.into_iter().chain(complete).map(request).collect()
    }
}

pub(super) fn key(serial: &str, hold: u64) -> String {
    format!("{HOLD_PREFIX}{serial}/{hold}")
}

/// The part of each loan's total that is in the present hold, unless that is nothing.
fn amounts(own: &IncarnationBooks, total: fn(&LoanBooks) -> u64) -> Vec<(String, u64)> {
    let parts = own.loans.iter().map(|(name, it)| (name, total(it) - it.in_ended_holds));
    parts.filter(|it| it.1 > 0).map(|(name, units)| (name.clone(), units)).collect()
}
