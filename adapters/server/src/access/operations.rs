//! Who may apply each operation, and to which names.

use std::{collections::BTreeMap, ops::ControlFlow::Break};

use tallymark::Request;
use tallymark_core::table::{Arguments, OpView, Verb};
use tallymark_std::backend::{Backend, Span, Table};

use super::{Identity, Need, Rights, Role};
use crate::{response::ApiError, service::Service};

pub(super) const NEGATIVE_STEP: &str = "negative_step";
const LAST_USED: &str = "last_used";
const STOCK_RESET: &str = "stock_reset";

const HOLDS_IN_A_READ: usize = 100;
const OPERATIONS_IN_A_LOG_LINE: usize = 100;

/// It has no catch-all arm, so a new operation does not compile until it has a need.
const fn need_of(verb: Verb) -> Need {
    use Verb::*;
    match verb {
        CounterGet | StockGet | HoldGet | KeyGet => Need::Role(Role::Read),
        CounterNext | NumberNext | StockReserve | StockComplete | StockRelease | StockWithdraw
        | HoldCreate | HoldChange | HoldComplete | HoldRelease | HoldExtend => {
            Need::Role(Role::Use)
        }
        CounterSet | CounterCreate | CounterDelete | StockInit | StockRestock | StockCount
        | StockDelete | StockCreate | StockSet | HoldRestore | KeyRestore => {
            Need::Grant(verb.spec().name)
        }
    }
}

/// What the operation needs, and what its arguments add. A new argument must be named here too.
fn needs(request: &Request<'_>) -> impl Iterator<Item = Need> + use<> {
    let (verb, arguments) = Verb::of(request.op);
    let Arguments {
        step,
        last_used,
        reset,
        value: _,
        units: _,
        partial: _,
        items: _,
        ttl: _,
        stock: _,
        hold: _,
        record: _,
        revision: _,
        keep_open: _,
        date: _,
        time_zone: _,
    } = arguments;
    let further = [
        step.is_some_and(|step| step < 0).then_some(NEGATIVE_STEP),
        last_used.map(|_| LAST_USED),
        (reset == Some(true)).then_some(STOCK_RESET),
    ];
    [need_of(verb)].into_iter().chain(further.into_iter().flatten().map(Need::Grant))
}

pub(super) fn grants() -> impl Iterator<Item = &'static str> {
    let of_verbs = Verb::ALL.iter().filter_map(|&verb| need_of(verb).grant());
    of_verbs.chain([NEGATIVE_STEP, LAST_USED, STOCK_RESET])
}

impl Rights {
    fn check_request(&self, request: &Request<'_>) -> Result<(), ApiError> {
        needs(request).try_for_each(|need| self.check(need))?;
        let (verb, Arguments { items, hold, .. }) = Verb::of(request.op);
        // A request key is the caller's own, whatever it begins with.
        let own = (!matches!(OpView::of(request.op), OpView::Key)).then_some(request.name);
        let asked = items.into_iter().flatten().map(|item| item.0);
        let restored = hold.into_iter().flat_map(|hold| hold.1).map(|item| item.name);
        own.into_iter().chain(asked).chain(restored).try_for_each(|name| self.require(name))?;
        let may_go_back = match verb {
            Verb::CounterNext => self.roster.may_count_down(request.name),
            Verb::NumberNext => self.roster.may_number_down(request.name),
            _ => false,
        };
        if may_go_back && !self.has(Need::Grant(NEGATIVE_STEP)) {
            let detail = "a token has the grant negative_step on this counter, so it may count \
                          down, and a positive step would repeat its values; this needs that grant too";
            return Err(ApiError::new("forbidden", detail));
        }
        Ok(())
    }
}

impl Service {
    /// Refuses all of `requests` unless the caller may apply each, and logs the administration among them.
    pub async fn authorize(
        &self,
        requests: &[Request<'_>],
        who: &Identity,
    ) -> Result<(), ApiError> {
        for (index, request) in requests.iter().enumerate() {
            who.check_request(request).map_err(|error| error.at_operation(index))?;
        }
        if who.has_prefixes() {
            Box::pin(self.check_holds(requests, who)).await?;
        }
        log_administration(requests, who);
        Ok(())
    }

    /// A token with wider prefixes may have put other stocks in a hold, which a request need not name.
    async fn check_holds(&self, requests: &[Request<'_>], who: &Identity) -> Result<(), ApiError> {
        let mut first_uses = BTreeMap::new();
        for (index, request) in requests.iter().enumerate() {
            // Creating names all that it moves, and leaves a hold that exists alone.
            let is_on_a_hold = matches!(OpView::of(request.op), OpView::Hold(_))
                && Verb::of(request.op).0 != Verb::HoldCreate;
            if is_on_a_hold && request.check().is_ok() {
                first_uses.entry(request.name).or_insert(index);
            }
        }
        for part in Vec::from_iter(first_uses).chunks(HOLDS_IN_A_READ) {
            let holds: Vec<_> = part.iter().map(|&(key, index)| (key.to_owned(), index)).collect();
            let who = who.clone();
            let reading = self.read(&self.access_checks, move |store| {
                for (key, index) in holds {
                    let mut verdict = Ok(());
                    store.list(Table::Holds, Span::Only(&key), &mut |hold| {
                        verdict = who.require_stocks_of(&hold);
                        Break(())
                    })?;
                    if let Err(error) = verdict {
                        return Ok(Err(error.at_operation(index)));
                    }
                }
                Ok(Ok(()))
            });
            reading.await??;
        }
        Ok(())
    }
}

/// Before it is applied, since a request can be given up while its change still commits.
fn log_administration(requests: &[Request<'_>], who: &Identity) {
    // Programs that were written before tokens had names pass `last_used` with every call.
    let is_routine =
        |request: &Request<'_>| who.name().is_none() && Verb::of(request.op).0 == Verb::CounterNext;
    let logged =
        requests.iter().filter(|it| needs(it).any(Need::is_administration) && !is_routine(it));
    let describe = |it: &Request<'_>| {
        let name = &it.name[..it.name.floor_char_boundary(tallymark::Name::MAX_LEN)];
        format!("{} {name:?}", Verb::of(it.op).0.spec().name)
    };
    for part in logged.map(describe).collect::<Vec<_>>().chunks(OPERATIONS_IN_A_LOG_LINE) {
        let (token, peer, action) = (who.name(), who.peer, part.join(", "));
        tracing::info!(token, %peer, action, "administration");
    }
}
