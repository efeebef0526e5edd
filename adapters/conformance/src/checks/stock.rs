use tallymark_core::{CounterStore, Name, Refusal, Stock, StockOp};

use super::{all_stocks, figures, refusal};
use crate::Fixture;

pub fn init_never_discards_units_in_use(fixture: &impl Fixture) {
    let mut store = fixture.open();
    assert!(store.init("s", 0, true).unwrap().exhausted());
    assert_eq!(refusal(store.init("s", 5, false)), Refusal::StockExists);
    assert_eq!(figures(store.init("s", 5, true).unwrap()), [5, 0, 0]);
    store.reserve("s", 1).unwrap();
    assert_eq!(refusal(store.init("s", 9, true)), Refusal::StockInUse);
    store.complete("s", 1).unwrap();
    assert_eq!(refusal(store.init("s", 9, true)), Refusal::StockInUse);
    assert_eq!(store.delete_stock("s").unwrap().map(figures), Some([4, 0, 1]));
    assert_eq!(figures(store.init("s", 9, false).unwrap()), [9, 0, 0]);
}

pub fn units_move_as_the_table_says(fixture: &impl Fixture) {
    let mut store = fixture.open();
    store.init("s", 10, false).unwrap();
    let name = Name::new("s").unwrap();
    for (op, moved, after, exhausted) in [
        (StockOp::Reserve(11), 0, [10, 0, 0], false),
        (StockOp::Reserve(4), 4, [6, 4, 0], false),
        (StockOp::Complete(1), 1, [6, 3, 1], false),
        (StockOp::Release(2), 2, [8, 1, 1], false),
        (StockOp::Release(0), 0, [8, 1, 1], false),
        (StockOp::Withdraw(3), 3, [5, 1, 1], false),
        (StockOp::ReservePartial(9), 5, [0, 6, 1], false),
        (StockOp::ReservePartial(1), 0, [0, 6, 1], false),
        (StockOp::Complete(6), 6, [0, 0, 7], true),
        (StockOp::Restock(2), 2, [2, 0, 7], false),
        (StockOp::Withdraw(9), 2, [0, 0, 7], true),
    ] {
        let done = store.apply_stock(name, op).unwrap();
        let seen = (done.moved, figures(done.stock), done.stock.exhausted());
        assert_eq!(seen, (moved, after, exhausted), "{op:?}");
        let too_few = Refusal::TooFewReserved { reserved: after[1] };
        assert_eq!(refusal(store.complete("s", after[1] + 1)), too_few);
        assert_eq!(refusal(store.release("s", after[1] + 1)), too_few);
        assert_eq!(store.stock("s").unwrap(), Some(done.stock));
    }
}

pub fn a_missing_stock_is_refused(fixture: &impl Fixture) {
    use StockOp::*;
    let mut store = fixture.open();
    for op in [
        Get,
        Reserve(1),
        ReservePartial(1),
        Complete(1),
        Release(1),
        Restock(1),
        Withdraw(1),
        Delete,
    ] {
        assert_eq!(refusal(store.apply_stock(Name::new("s").unwrap(), op)), Refusal::NoStock);
    }
    assert_eq!(all_stocks(&mut store), []);
}

pub fn the_total_is_bounded(fixture: &impl Fixture) {
    let (mut store, max) = (fixture.open(), 9_007_199_254_740_991);
    assert_eq!(Stock::MAX_UNITS, max);
    assert_eq!(refusal(store.init("s", max + 1, false)), Refusal::AmountTooLarge);
    store.init("s", max, false).unwrap();
    assert_eq!(store.reserve("s", max - 1).unwrap(), max - 1);
    store.complete("s", 1).unwrap();
    assert_eq!(refusal(store.restock("s", 1)), Refusal::StockFull);
    assert_eq!(refusal(store.restock("s", u64::MAX)), Refusal::AmountTooLarge);
    assert_eq!(store.stock("s").unwrap().map(figures), Some([1, max - 2, 1]));
}

pub fn a_stocktake_counts_the_reserved_units_too(fixture: &impl Fixture) {
    let mut store = fixture.open();
    assert_eq!(refusal(store.count_stock("s", 1)), Refusal::NoStock);
    store.init("s", 10, false).unwrap();
    store.reserve("s", 5).unwrap();
    store.complete("s", 2).unwrap();
    for (unsold, available) in [(20, 17), (3, 0)] {
        assert_eq!(store.count_stock("s", unsold).ok(), Stock::new(available, 3, 2).ok());
    }
    assert_eq!(refusal(store.count_stock("s", 1)), Refusal::BelowReserved { shortfall: 2 });
    assert_eq!(refusal(store.count_stock("s", Stock::MAX_UNITS)), Refusal::StockFull);
    assert_eq!(store.stock("s").unwrap(), Stock::new(0, 3, 2).ok());
}
