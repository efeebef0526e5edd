//! Checks the log of the `till` example against the orders that it was given.

use crate::{
    firmware::{field, number},
    run::Outcome,
};

const ORDERS: u64 = 200;
const STOCK: u64 = 10_000;

/// Where the resets landed.
#[derive(Default)]
pub struct Resets {
    pub before_payment: u64,
    pub after_payment: u64,
}

pub fn check(log: &[String]) -> Outcome<Resets> {
    let (mut resets, mut answered) = (Resets::default(), 0);
    for line in log {
        let is_right = if let Some(order) = number(line, "order") {
            // A reset can come between this line and the terminal, which then sends the order again.
            let is_in_turn = order == answered || order == answered + 1;
            answered = order;
            is_in_turn && number(line, "receipt") == Some(receipt_of(order))
        } else {
            is_whole(line, answered, &mut resets).unwrap_or(false)
        };
        if !is_right {
            return Err(format!("after order {answered}, the till logged: {line}"));
        }
    }
    match log.last().and_then(|line| number(line, "asked")) {
        Some(asked) if asked == ORDERS + 1 => Ok(resets),
        _ => Err(format!("the till stopped after order {answered}")),
    }
}

/// Whether a report has every earlier order once, and the one that it asks about wholly or not at all.
fn is_whole(report: &str, answered: u64, resets: &mut Resets) -> Option<bool> {
    let (asked, was_paid) = (number(report, "asked")?, number(report, "paid")? == 1);
    let sold = || (1..asked + u64::from(was_paid)).filter(|&order| pays(order));
    let expected = |is_held: bool| {
        let figures = |units: fn(u64) -> u64| {
            let (held, sold) = (u64::from(is_held) * units(asked), sold().map(units).sum::<u64>());
            format!("{}/{held}/{sold}", STOCK - held - sold)
        };
        [figures(|order| 1 + order % 3), figures(|_| 1)]
    };
    let stocks = [field(report, "coffee")?, field(report, "cake")?];
    let is_held = !was_paid && expected(true) == stocks;
    resets.before_payment += u64::from(is_held);
    resets.after_payment += u64::from(was_paid && asked > answered);

    let is_in_turn = asked == answered + 1 || (asked == answered && was_paid == pays(asked));
    Some(
        is_in_turn
            && expected(is_held) == stocks
            && number(report, "receipts")? == sold().count() as u64
            && number(report, "receipt")? == if was_paid { receipt_of(asked) } else { 0 },
    )
}

fn pays(order: u64) -> bool {
    !order.is_multiple_of(7)
}

fn receipt_of(order: u64) -> u64 {
    if pays(order) { order - order / 7 } else { 0 }
}

#[test]
fn a_sale_that_is_half_lost_or_doubled_is_found() {
    let is_whole = |answered, figures: &str| {
        is_whole(&format!("asked=2 {figures}"), answered, &mut Resets::default()).unwrap()
    };
    let unpaid = "paid=0 receipt=0 receipts=1 coffee=9995/3/2 cake=9998/1/1";
    let paid = "paid=1 receipt=2 receipts=2 coffee=9995/0/5 cake=9998/0/2";
    assert!(is_whole(1, unpaid) && is_whole(1, paid) && is_whole(2, paid));
    assert!(!is_whole(2, unpaid));
    assert!(!is_whole(1, &unpaid.replace("receipts=1", "receipts=2")));
    assert!(!is_whole(1, &unpaid.replace("9998/1/1", "9999/0/1")));
    assert!(!is_whole(1, &paid.replace("9995/0/5", "9992/0/8")));
}
