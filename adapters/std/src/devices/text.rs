//! A device's books as the text of its row. docs/formats.md describes it.

use tallymark_core::{
    Name, Stock, UnixMillis,
    lending::{Account, Allotment, Loan, Totals},
};

use super::{
    books::{Books, IncarnationBooks, LoanBooks},
    credential::read_credential,
};
use crate::backend::fields::{Fields, Line};

impl Books {
    pub fn to_text(&self) -> String {
        let mut text = self.credential.device().to_string();
        text.word(&hex::encode(self.credential.secret())).number(self.revision);
        text.number(self.added.0).number(u8::from(self.is_revoked));
        text.number(u8::from(self.account.is_stopped)).number(self.account.level_number);
        text.number(self.holds);
        for (name, Allotment { level, recovered, .. }) in &self.allotments {
            text.word("a").number(*level).number(*recovered).number(name.len()).word(name);
        }
        for own in &self.incarnations {
            text.word("i").number(own.id).number(own.last_report.0);
            text.number(u8::from(own.is_written_off)).number(own.hold);
            if own.trail.received > 0 {
                text.word("r").number(own.trail.received);
            }
            for (name, LoanBooks { loan, in_ended_holds }) in &own.loans {
                let Totals { granted, sold, returned } = loan.totals;
                text.word("l").number(granted).number(sold).number(returned).number(loan.taken);
                text.optional(loan.written_off).number(*in_ended_holds);
                text.number(name.len()).word(name);
                if loan.uncovered > 0 {
                    text.word("u").number(loan.uncovered).number(name.len()).word(name);
                }
            }
        }
        text
    }

    pub fn from_text(serial: &str, text: &str) -> Option<Self> {
        let fields = &mut Fields::of(text);
        let credential = read_credential(fields.word()?, fields.word()?)?;
        let (revision, added) = (count(fields)?, UnixMillis(fields.number()?));
        let mut books = Self {
            revision,
            is_revoked: flag(fields)?,
            account: read_account(fields)?,
            holds: count(fields)?,
            ..Self::new(serial, credential, added)
        };
        while let Some(kind) = fields.word() {
            match kind {
                "a" => {
                    let mut allotment = Allotment::default();
                    (allotment.level, allotment.recovered) = (count(fields)?, count(fields)?);
                    books.allotments.insert(name(fields)?, allotment);
                }
                "i" => books.incarnations.push(IncarnationBooks {
                    id: fields.number()?,
                    last_report: UnixMillis(fields.number()?),
                    is_written_off: flag(fields)?,
                    hold: count(fields)?,
                    ..IncarnationBooks::default()
                }),
                "r" => books.incarnations.last_mut()?.trail.received = fields.number()?,
                "l" => {
                    let loan = read_loan(fields)?;
                    books.incarnations.last_mut()?.loans.insert(name(fields)?, loan);
                }
                "u" => {
                    let (units, own) = (count(fields)?, books.incarnations.last_mut()?);
                    let LoanBooks { loan, in_ended_holds } = own.loans.get_mut(&name(fields)?)?;
                    loan.uncovered = units;
                    (units <= loan.totals.sold && *in_ended_holds <= loan.completed())
                        .then_some(())?;
                }
                _ => return None,
            }
        }
        Some(books)
    }
}

fn read_account(fields: &mut Fields<'_>) -> Option<Account> {
    let mut account = Account::default();
    (account.is_stopped, account.level_number) = (flag(fields)?, fields.number()?);
    Some(account)
}

fn read_loan(fields: &mut Fields<'_>) -> Option<LoanBooks> {
    let totals = Totals { granted: count(fields)?, sold: count(fields)?, returned: count(fields)? };
    let mut loan = Loan::default();
    (loan.totals, loan.taken, loan.written_off) = (totals, count(fields)?, fields.optional()?);
    let in_ended_holds = count(fields).filter(|&units| units <= loan.completed())?;
    (loan.written_off <= Some(Stock::MAX_UNITS)).then_some(LoanBooks { loan, in_ended_holds })
}

fn count(fields: &mut Fields<'_>) -> Option<u64> {
    fields.number().filter(|&count| count <= Stock::MAX_UNITS)
}

fn flag(fields: &mut Fields<'_>) -> Option<bool> {
    fields.number::<u8>().filter(|&flag| flag <= 1).map(|flag| flag == 1)
}

/// A name may have spaces, so its length comes first.
fn name(fields: &mut Fields<'_>) -> Option<String> {
    let len = fields.number()?;
    Some(Name::new(fields.of_length(len)?).ok()?.as_str().into())
}
