use tallymark_core::{Refusal, Stock, UnixMillis, lending::*};

#[derive(Default)]
struct Server {
    stock: Stock,
    account: Account,
    allotment: Allotment,
    loan: Loan,
}

impl Server {
    fn new(units: u64, level: u64) -> Self {
        let mut server = Self { stock: Stock::new(units, 0, 0).unwrap(), ..Self::default() };
        server.account.allot(&mut server.allotment, level, UnixMillis(0)).unwrap();
        server
    }

    fn answer(&mut self, granted: u64, sold: u64, returned: u64) -> Offer {
        let Self { stock, account, allotment, loan } = self;
        loan.book(Totals { granted, sold, returned }, account, allotment, stock).unwrap();
        loan.top_up(account, allotment, 0, stock)
    }

    fn figures(&self) -> [u64; 4] {
        [self.stock.available(), self.stock.held(), self.stock.completed(), self.loan.shortfall()]
    }
}

#[test]
fn an_answer_tops_up_to_the_level_as_far_as_the_stock_allows() {
    let mut server = Server::new(30, 20);
    assert_eq!(server.answer(0, 0, 0).totals.granted, 20);
    assert_eq!((server.answer(20, 15, 0).totals.granted, server.figures()), (30, [0, 15, 15, 0]));
    server.account.allot(&mut server.allotment, 5, UnixMillis(0)).unwrap();
    assert_eq!((server.answer(30, 15, 0).level, server.figures()), (5, [0, 15, 15, 0]));
    assert_eq!((server.answer(30, 15, 10).totals.unsold(), server.figures()), (5, [10, 5, 15, 0]));
}

#[test]
fn a_device_takes_no_more_than_its_level_by_claiming_forgotten_grants() {
    let mut server = Server::new(100, 20);
    for claimed in [15, 50, Stock::MAX_UNITS] {
        assert_eq!(server.answer(claimed, 0, 0).totals.granted, claimed);
        let taken = claimed.min(20);
        assert_eq!(server.figures(), [100 - taken, taken, 0, claimed - taken]);
        assert!(server.account.is_stopped);
    }
}

#[test]
fn after_a_difference_an_allotment_lends_the_level_and_no_more() {
    let mut server = Server::new(100, 20);
    assert_eq!((server.answer(30, 25, 900).totals.unsold(), server.figures()), (0, [80, 0, 20, 5]));
    server.account.allot(&mut server.allotment, 20, UnixMillis(0)).unwrap();
    for _ in 0..3 {
        let offer = server.loan.top_up(&server.account, &server.allotment, 0, &mut server.stock);
        assert_eq!((offer.totals.unsold(), server.figures()), (20, [60, 20, 20, 5]));
    }
}

#[test]
fn a_later_loan_does_not_make_up_for_a_shortfall() {
    let mut server = Server::new(100, 20);
    assert_eq!((server.answer(25, 25, 0).totals.unsold(), server.figures()), (0, [80, 0, 20, 5]));
    server.account.allot(&mut server.allotment, 20, UnixMillis(0)).unwrap();
    server.answer(25, 25, 0);
    assert_eq!((server.answer(45, 28, 0).totals.granted, server.figures()), (48, [57, 20, 23, 5]));

    let Server { mut stock, mut account, mut loan, .. } = server;
    loan.write_off(30, &mut account, &mut stock).unwrap();
    assert_eq!([stock.available(), stock.completed(), loan.shortfall()], [75, 25, 5]);

    server.account.allot(&mut server.allotment, 0, UnixMillis(0)).unwrap();
    assert_eq!((server.answer(48, 28, 20).totals.unsold(), server.figures()), (0, [77, 0, 23, 5]));
}

#[test]
fn a_device_that_was_written_off_is_told_to_withdraw_and_the_difference_shows() {
    for (sold, figures, surplus) in [(12, [18, 0, 12, 0], 0), (3, [22, 0, 8, 0], 5)] {
        let mut server = Server::new(30, 20);
        server.answer(0, 0, 0);
        server.answer(20, 2, 0);
        let Server { loan, account, stock, .. } = &mut server;
        assert_eq!(
            loan.write_off(1, account, stock),
            Err(Refusal::BelowCompleted { completed: 2 })
        );
        assert_eq!(
            loan.write_off(23, account, stock),
            Err(Refusal::TooFewHeld { item: 0, held: 22 })
        );
        loan.write_off(8, account, stock).unwrap();
        assert_eq!((server.answer(22, sold, 22 - sold).level, server.figures()), (0, figures));
        assert_eq!((server.loan.surplus(), server.account.is_stopped), (surplus, sold > 8));
    }
}

#[test]
fn a_device_that_has_forgotten_neither_sells_nor_returns_its_units() {
    let (mut borrowed, mut stock) = (Borrowed::default(), Stock::default());
    let offer = |sold| Offer { totals: Totals { granted: 20, sold, returned: 0 }, level: 20 };
    borrowed.accept(offer(0), 1, &mut stock).unwrap();
    for level_number in [1, 1, 2] {
        borrowed.accept(offer(7), level_number, &mut stock).unwrap();
        assert_eq!(
            (borrowed.totals(stock), stock.available(), borrowed.level_number),
            (offer(7).totals, 0, FORGOTTEN)
        );
    }

    let own_stock = &mut Stock::new(5, 0, 0).unwrap();
    assert_eq!(Borrowed::default().accept(offer(0), 1, own_stock), Err(Refusal::StockInUse));
}

#[test]
fn a_late_report_is_of_the_same_store_and_one_that_is_both_ahead_and_behind_is_not() {
    let totals = |[granted, sold, returned]: [u64; 3]| Totals { granted, sold, returned };
    let booked = [[30, 7, 2], [10, 4, 0]].map(totals);
    for (reported, is_of_one_store) in [
        ([[27, 7, 2], [10, 4, 0]], true),
        ([[30, 9, 2], [10, 4, 1]], true),
        ([[20, 3, 0], [0, 0, 0]], true),
        ([[20, 9, 2], [10, 4, 0]], false),
        ([[30, 6, 2], [10, 4, 0]], false),
        ([[27, 6, 3], [10, 4, 0]], false),
        ([[27, 8, 2], [10, 3, 0]], false),
    ] {
        let (mut trail, loans) = (Trail::default(), reported.map(totals).into_iter().zip(booked));
        trail.received = 37;
        assert!(!trail.clone().follow(FORGOTTEN, loans.clone()));
        assert_eq!(trail.follow(1, loans), is_of_one_store, "{reported:?}");
    }
}
