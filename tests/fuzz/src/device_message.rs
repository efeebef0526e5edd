//! A device's report and a server's answer. The input is tried as it is, and as the rest of a message
//! with a right tag. Whatever such a message claims, it moves no more units than the level.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use tallymark_core::{Stock, lending::*};

use crate::support::NOW;

const SECRET: [u8; 32] = [7; 32];
const LEVEL: u64 = 20;

pub fn check(input: &[u8]) {
    let credential = Credential::new(1, SECRET);
    assert!(
        Report::read(input, &credential).is_err() && Answer::read(input, &credential, 0).is_err()
    );

    if let Ok(report) = Report::read(&signed(b'R', input), &credential) {
        let (mut account, mut allotment, mut loan) = <(Account, Allotment, Loan)>::default();
        let mut stock = Stock::new(100, 0, 0).unwrap();
        account.allot(&mut allotment, LEVEL, NOW).unwrap();
        account.check(report.envelope.level_number);
        for (_, totals) in report.lines() {
            loan.book(totals, &mut account, &mut allotment, &mut stock).unwrap();
        }
        let offer = loan.top_up(&account, &allotment, 0, &mut stock);
        assert!(loan.taken <= LEVEL && stock.available() + loan.taken == 100);
        assert!(Answer::write(&mut [0; 99], &credential, report.envelope, [("a", offer)]).is_ok());
    }
    if let Ok(answer) = Answer::read(&signed(b'A', input), &credential, 0) {
        let (mut borrowed, mut stock) = <(Borrowed, Stock)>::default();
        for (_, offer) in answer.lines() {
            if borrowed.accept(offer, answer.envelope.level_number, &mut stock).is_ok() {
                assert!(stock.available() <= offer.level.min(borrowed.totals(stock).unsold()));
            }
        }
    }
}

/// From or for incarnation 0 of device 1.
fn signed(kind: u8, rest: &[u8]) -> Vec<u8> {
    let body = [&[kind, 1, 1], &[0; 8][..], rest].concat();
    let tag = Hmac::<Sha256>::new_from_slice(&SECRET).unwrap().chain_update(&body).finalize();
    [&body, &tag.into_bytes()[..16]].concat()
}
