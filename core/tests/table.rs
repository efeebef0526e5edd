//! The table of operations and refusals agrees with itself.

use std::{collections::BTreeSet, time::Duration};

use tallymark_core::{
    Hold, HoldDetails, HoldState, KeyRecord, Outcome, Refusal, Request, Stock, UnixMillis,
    table::{Arguments, BadArguments, Param, RefusalDetails, Verb},
};

fn given(params: &[Param]) -> Arguments<'static> {
    let mut it = Arguments::NONE;
    for param in params {
        match param {
            Param::Step => it.step = Some(-2),
            Param::LastUsed => it.last_used = Some(3),
            Param::Value => it.value = Some(4),
            Param::Units => it.units = Some(5),
            Param::Partial => it.partial = Some(true),
            Param::Reset => it.reset = Some(true),
            Param::Items => it.items = Some(&[("seats", 6)]),
            Param::Ttl => it.ttl = Some(Duration::from_secs(7)),
            Param::Stock => it.stock = Stock::new(8, 9, 10).ok(),
            Param::Hold => {
                it.hold = Some((Hold::new(HoldState::Open, None), &[], HoldDetails::NONE))
            }
            Param::Record => {
                it.record = Some((KeyRecord::new(11, Outcome::Done, UnixMillis(12)), &[]))
            }
            Param::Revision => it.revision = Some(13),
            Param::KeepOpen => it.keep_open = Some(true),
            Param::Date => it.date = "2026-11-30".parse().ok(),
            // It excludes a date.
            Param::TimeZone => it.time_zone = it.date.is_none().then_some("Europe/Berlin"),
        }
    }
    it
}

#[test]
fn an_operation_is_taken_apart_as_it_was_put_together() {
    for &verb in Verb::ALL {
        let arguments = given(verb.spec().params);
        let op = verb.with(&arguments).unwrap();
        assert_eq!(Verb::of(op), (verb, arguments));
        assert_eq!(Verb::from_name(verb.spec().name), Some(verb));
        let request = Request::new("name {N}", op);
        assert_eq!(
            request.with_key("key").check() == request.check(),
            verb.takes_key(),
            "{verb:?}"
        );
    }
}

#[test]
fn a_missing_or_foreign_argument_is_named() {
    assert_eq!(
        Verb::StockInit.with(&given(&[Param::Reset])),
        Err(BadArguments::Missing(Param::Units))
    );
    for &verb in Verb::ALL {
        let own = verb.spec().params;
        for &foreign in Param::ALL.iter().filter(|param| !own.contains(param)) {
            let refused = verb.with(&given(&[own, &[foreign]].concat()));
            assert_eq!(refused, Err(BadArguments::Unexpected(foreign)));
        }
    }
}

#[test]
fn a_refusal_is_restored_from_its_code_and_details() {
    let all = RefusalDetails {
        item: Some(1),
        units: Some(2),
        state: Some(HoldState::Expired),
        revision: Some(3),
    };
    for &code in RefusalDetails::CODES {
        let refusal = all.into_refusal(code).unwrap();
        assert_eq!(refusal.code(), code);
        assert_eq!(RefusalDetails::of(refusal).into_refusal(code), Some(refusal));
    }
    assert_eq!(BTreeSet::from_iter(RefusalDetails::CODES).len(), RefusalDetails::CODES.len());
    assert_eq!(all.into_refusal("too_few_held"), Some(Refusal::TooFewHeld { item: 1, held: 2 }));
    assert_eq!(RefusalDetails { units: None, ..all }.into_refusal("too_few_held"), None);
}
