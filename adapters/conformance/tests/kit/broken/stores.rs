use std::{
    collections::BTreeSet,
    ops::ControlFlow,
    sync::{Arc, Mutex},
    time::Duration,
};

use tallymark::{
    Answer, Error, ErrorKind, Op, Outcome, Reply, Request, StockOp, Store, StoreError,
    backend::{Backend, Span, Table, Visit},
};
use tallymark_conformance::{
    DamageFixture, Fixture, TimedFixture,
    checks::{damage, names, operations},
};

use crate::memory::OnHeap;

const LACKS_AN_OPERATION: u8 = 1;
const IGNORES_AN_ARGUMENT: u8 = 2;
const GIVES_THE_WRONG_KIND: u8 = 3;
const CUTS_NAMES_SHORT: u8 = 4;
const READS_DAMAGE_AS_ZERO: u8 = 5;
const FAILS_THE_WHOLE_BATCH: u8 = 6;
const STOPS_LISTING_AT_DAMAGE: u8 = 7;

super::finds! { Flawed:
    a_missing_operation: LACKS_AN_OPERATION, operations::every_operation_is_the_cores, "key_restore";
    an_ignored_argument: IGNORES_AN_ARGUMENT,
        operations::every_operation_on_counters_and_stock_is_the_cores, "stock_reserve";
    a_reply_of_the_wrong_kind: GIVES_THE_WRONG_KIND, operations::every_operation_is_the_cores, "stock_withdraw";
    a_name_cut_short: CUTS_NAMES_SHORT,
        names::a_name_that_is_too_long_fails_and_is_not_cut_short, "longer than MAX_NAME_LEN";
    damage_read_as_zero: READS_DAMAGE_AS_ZERO, damage::a_damaged_entry_is_an_error_and_never_zero, "got Ok(Some(0))";
    damage_that_spreads: FAILS_THE_WHOLE_BATCH,
        damage::damage_fails_only_its_own_requests_in_a_batch, "needs no damaged entry";
    a_listing_that_stops_early: STOPS_LISTING_AT_DAMAGE,
        damage::listings_visit_the_sound_entries_and_then_report, "every sound entry";
}

type Damaged = Arc<Mutex<BTreeSet<String>>>;

#[derive(Default)]
struct Flawed<const FLAW: u8>(OnHeap, Damaged);

/// Takes names of up to 20 bytes, and acts as if some were damaged.
#[derive(Debug)]
struct Wrapper<const FLAW: u8>(Store, Damaged);

fn failure(kind: ErrorKind) -> Answer {
    Err(StoreError::Store(Error::new(kind, "on purpose")))
}

impl<const FLAW: u8> Wrapper<FLAW> {
    fn is_damaged(&self, name: &str) -> bool {
        self.1.lock().unwrap().contains(name)
    }

    fn apply(&self, mut request: Request<'_>) -> Answer {
        match (FLAW, request.op) {
            (CUTS_NAMES_SHORT, _) => {
                request.name = &request.name[..request.name.floor_char_boundary(20)];
            }
            _ if request.name.len() > 20 => return failure(ErrorKind::InvalidInput),
            (READS_DAMAGE_AS_ZERO, _) if self.is_damaged(request.name) => {
                return Ok(Reply::new(Outcome::Counter(0), false));
            }
            _ if self.is_damaged(request.name) => return failure(ErrorKind::Damaged),
            (LACKS_AN_OPERATION, Op::RestoreKey(_)) => return failure(ErrorKind::Unsupported),
            (IGNORES_AN_ARGUMENT, Op::Stock(StockOp::ReservePartial(units))) => {
                request.op = Op::Stock(StockOp::Reserve(units));
            }
            _ => {}
        }
        let reply = self.0.run(&[request]).remove(0)?;
        Ok(match (FLAW, request.op) {
            (GIVES_THE_WRONG_KIND, Op::Stock(StockOp::Withdraw(_))) => {
                Reply::new(Outcome::Done, reply.changed)
            }
            _ => reply,
        })
    }
}

impl<const FLAW: u8> Backend for Wrapper<FLAW> {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        if FLAW == FAILS_THE_WHOLE_BATCH && requests.iter().any(|it| self.is_damaged(it.name)) {
            return vec![failure(ErrorKind::Damaged); requests.len()];
        }
        requests.iter().map(|request| self.apply(*request)).collect()
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        self.skipping_damage(visit, |visit| self.0.list(table, span, visit))
    }

    fn snapshot(&self, visit: Visit<'_>) -> Result<Option<tallymark::Cursor>, Error> {
        let mut end = None;
        self.skipping_damage(visit, |visit| Backend::snapshot(&self.0, visit).map(|it| end = it))?;
        Ok(end)
    }
}

impl<const FLAW: u8> Wrapper<FLAW> {
    fn skipping_damage(
        &self,
        visit: Visit<'_>,
        list: impl FnOnce(Visit<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut outcome = Ok(());
        list(&mut |entry| {
            if !self.is_damaged(entry.name()) {
                return visit(entry);
            }
            outcome = Err(Error::new(ErrorKind::Damaged, "on purpose"));
            match FLAW {
                STOPS_LISTING_AT_DAMAGE => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            }
        })?;
        outcome
    }
}

impl<const FLAW: u8> Fixture for Flawed<FLAW> {
    type Store = Store;

    const MAX_NAME_LEN: usize = 20;

    fn open(&self) -> Store {
        Store::new(Wrapper::<FLAW>(self.0.open(), self.1.clone()))
    }
}

impl<const FLAW: u8> TimedFixture for Flawed<FLAW> {
    fn pass_time(&self, store: &mut Store, time: Duration) {
        self.0.pass_time(store, time);
    }
}

impl<const FLAW: u8> DamageFixture for Flawed<FLAW> {
    fn damage_counter(&self, name: &str) {
        self.1.lock().unwrap().insert(name.into());
    }

    fn damage_stock(&self, name: &str) {
        self.damage_counter(name);
    }
}
