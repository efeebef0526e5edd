//! Stock that a server lends to the store.

use embassy_futures::block_on;
use tallymark_core::{lending::*, *};
use tallymark_flash::{
    FlashError, FlashStore, SharedRegion, Value, asynch,
    image::{Record, WorkerImage, find_region},
};

use crate::{
    device::{Failure, T0, contents},
    fake::{Fake, copy_of},
    forms::give_up_after,
    lender::{CREDENTIAL, Lender, figures},
    till::{self, NO_REPLY},
    updates::provision_format_1,
};

type Flash = Fake<4, 4096>;
type Kiosk = FlashStore<Flash, 4, 16, 4, 8, 3, 2>;
type Synced<T> = Result<T, SyncError<Failure>>;

const INCARNATION: u64 = 0x0123_4567_89AB_CDEF;
const REGION: std::ops::Range<u32> = 0..16_384;

fn open(flash: &Flash) -> Kiosk {
    Kiosk::new(flash.clone(), REGION).unwrap()
}

/// A device that has had its first answer. The flash has room for a second region.
fn lent(levels: &[(&str, u64)]) -> (Flash, Kiosk, Lender) {
    let (flash, mut lender) = (Flash::blank(8), Lender::with(levels));
    let mut kiosk = open(&flash);
    kiosk.provision().unwrap();
    kiosk.set_up_lending(INCARNATION).unwrap();
    sync(&mut kiosk, &mut lender);
    (flash, kiosk, lender)
}

fn report(kiosk: &mut Kiosk) -> Synced<Vec<u8>> {
    kiosk.report(&CREDENTIAL, &mut [0; Kiosk::MAX_MESSAGE_LEN]).map(Vec::from)
}

fn accept(kiosk: &mut Kiosk, answer: &[u8]) -> Synced<Accepted> {
    kiosk.accept(&CREDENTIAL, answer, |name, why| panic!("{name}: {why}"))
}

fn sync(kiosk: &mut Kiosk, lender: &mut Lender) -> Accepted {
    let answer = lender.answer(&report(kiosk).unwrap());
    accept(kiosk, &answer).unwrap()
}

fn units(kiosk: &mut Kiosk, name: &str) -> Option<[u64; 3]> {
    kiosk.stock(name).unwrap().map(figures)
}

fn sell<const N: usize, const B: usize>(
    store: &mut FlashStore<Flash, N, 16, 4, 8, 3, B>,
    key: &str,
) {
    let sale = [StockOp::Reserve(1), StockOp::Complete(1)].map(|op| Request::stock("cola", op));
    store.transaction(Transaction::new(&sale).with_key(key), &mut [NO_REPLY; 2]).unwrap();
}

fn written_by(flash: &Flash, work: impl FnOnce()) -> usize {
    let before = flash.state().bytes_changed;
    work();
    flash.state().bytes_changed - before
}

#[test]
fn lent_units_are_sold_reported_topped_up_and_returned() {
    let (flash, mut kiosk, mut lender) = lent(&[("cola", 20)]);
    sell(&mut kiosk, "first");
    kiosk.create_hold("basket", &[("cola", 3)], None).unwrap();
    kiosk.init("own", 5, false).unwrap();
    let mut kiosk = open(&flash);
    assert!(sync(&mut kiosk, &mut lender).changed);
    assert_eq!(
        (units(&mut kiosk, "cola"), lender.figures("cola")),
        (Some([17, 3, 1]), [979, 20, 1])
    );
    assert!(contents(&mut kiosk).unwrap().1.iter().map(|it| &it.0).eq(["cola", "own"]));

    lender.allot("cola", 0);
    assert!(sync(&mut kiosk, &mut lender).is_report_due);
    kiosk.complete_hold("basket").unwrap();
    assert!(!sync(&mut kiosk, &mut lender).is_report_due);
    assert_eq!((units(&mut kiosk, "cola"), lender.figures("cola")), (Some([0, 0, 4]), [996, 0, 4]));
}

#[test]
fn a_copy_that_an_answer_shows_up_neither_sells_nor_returns_its_units() {
    let (flash, mut kiosk, mut lender) = lent(&[("cola", 20)]);
    let copy = copy_of(&flash);
    sell(&mut kiosk, "first");
    sync(&mut kiosk, &mut lender);
    (0..3).for_each(|_| _ = sync(&mut open(&copy), &mut lender));
    assert_eq!(units(&mut open(&copy), "cola"), Some([0, 0, 1]));
    let sent = report(&mut open(&copy)).unwrap();
    let sent = Report::read(&sent, &CREDENTIAL).unwrap();
    let totals = Totals { granted: 21, sold: 1, returned: 0 };
    assert_eq!(
        (sent.envelope.level_number, sent.lines().next()),
        (FORGOTTEN, Some(("cola", totals)))
    );
}

#[test]
fn only_sales_change_a_lent_stock() {
    let (flash, mut kiosk, _) = lent(&[("cola", 20)]);
    let other = Stock::new(99, 0, 0).unwrap();
    let refused = StoreError::Refused(Refusal::LentStock);
    let written = written_by(&flash, || {
        use StockOp::*;
        for op in [
            Init(9),
            Reset(9),
            Restock(9),
            Withdraw(9),
            Count(9),
            Delete,
            Create(other),
            Set(other),
        ] {
            let request = Request::stock("cola", op);
            assert_eq!(kiosk.apply_stock(Name::new("cola").unwrap(), op), Err(refused));
            assert_eq!(kiosk.apply_request(request.with_key("k")), Err(refused));
            let whole = kiosk.transaction(Transaction::new(&[request]), &mut [NO_REPLY]);
            assert!(matches!(whole.unwrap_err().cause, StoreError::Refused(_)), "{op:?}");
        }
    });
    assert_eq!((kiosk.reserve_partial("cola", 30), written), (Ok(20), 0));
    kiosk.release("cola", 15).and(kiosk.complete("cola", 4)).unwrap();
    assert_eq!(units(&mut open(&flash), "cola"), Some([15, 1, 4]));
}

#[test]
fn a_sale_writes_no_more_than_without_lending() {
    let (flash, mut kiosk, _) = lent(&[("cola", 200)]);
    let plain_flash = Flash::blank(4);
    let mut plain = <till::Till>::new(plain_flash.clone(), REGION).unwrap();
    plain.provision().unwrap();
    plain.init("cola", 200, false).unwrap();
    // Keys of every length, so that a row which is one byte longer would show.
    for len in 1..=16 {
        let key = "k".repeat(len);
        let without = written_by(&plain_flash, || sell(&mut plain, &key));
        assert_eq!((written_by(&flash, || sell(&mut kiosk, &key)), without > 0), (without, true));
    }
}

#[test]
fn a_sync_with_nothing_new_writes_nothing_however_full_the_bank_is() {
    let (flash, mut kiosk, mut lender) = lent(&[("cola", 20), ("tea", 5)]);
    let old = lender.answer(&report(&mut kiosk).unwrap());
    // Each takes one slot, so one of them fills a bank exactly.
    for _ in 0..130 {
        kiosk.next("n").unwrap();
        let written = written_by(&flash, || {
            assert_eq!(sync(&mut kiosk, &mut lender), Accepted::default());
            assert_eq!(accept(&mut kiosk, &old), Ok(Accepted::default()));
        });
        assert_eq!(written, 0);
    }
    // Nor does an answer that only confirms sales.
    let (flash, mut kiosk, mut lender) = lent(&[("cola", 1000)]);
    sell(&mut kiosk, "k");
    assert_eq!(written_by(&flash, || _ = sync(&mut open(&flash), &mut lender)), 0);
    assert_eq!(lender.figures("cola"), [0, 999, 1]);
}

#[test]
fn an_answer_cut_at_any_byte_is_taken_whole_or_not_at_all_and_once() {
    // The second goes into the next bank, as part of a snapshot.
    for changes in [0, 122] {
        let (before, mut kiosk, mut lender) = lent(&[("cola", 20)]);
        (0..changes).for_each(|_| _ = kiosk.next("n").unwrap());
        lender.allot("cola", 5);
        lender.allot("tea", 30);
        let (answer, mut seen) = (lender.answer(&report(&mut kiosk).unwrap()), [0, 0]);
        let before = Flash::holding(before.state().bytes[..16_384].to_vec());
        let total = {
            let flash = copy_of(&before);
            written_by(&flash, || _ = accept(&mut open(&flash), &answer).unwrap())
        };
        assert_eq!(total > 8192, changes > 0, "{total}");
        // In an erase one cut is much like another.
        for power_for in (0..=total).filter(|&at| !(300..8300).contains(&at) || at % 397 == 0) {
            let flash = copy_of(&before);
            flash.state().seed(power_for as u64);
            flash.power_on(Some(power_for));
            let is_acknowledged = accept(&mut open(&flash), &answer).is_ok();
            flash.power_on(None);

            let mut kiosk = open(&flash);
            let found = [units(&mut kiosk, "cola"), units(&mut kiosk, "tea")];
            let was_taken = found == [Some([5, 0, 0]), Some([30, 0, 0])];
            assert!(was_taken || (!is_acknowledged && found == [Some([20, 0, 0]), None]));
            assert_eq!(accept(&mut kiosk, &answer).unwrap().changed, !was_taken);
            let report = report(&mut kiosk).unwrap();
            let totals = Report::read(&report, &CREDENTIAL).unwrap().lines();
            let totals = totals.map(|(name, it)| (name, it.granted, it.returned));
            assert!(totals.eq([("cola", 20, 15), ("tea", 30, 0)]));
            seen[usize::from(was_taken)] += 1;
        }
        assert!(seen[0] > 100 && seen[1] > 10, "{seen:?}");
    }
}

#[test]
fn units_that_were_reported_as_returned_stay_so_if_a_copy_goes_bad() {
    let (flash, mut kiosk, mut lender) = lent(&[("cola", 20)]);
    lender.allot("cola", 0);
    let answer = lender.answer(&report(&mut kiosk).unwrap());
    // The power goes before the second copy of the change's last record.
    flash.power_on(Some(96));
    assert!(accept(&mut kiosk, &answer).is_err());
    flash.power_on(None);
    let lone_copy = flash.state().bytes.iter().rposition(|&byte| byte != 0xFF).unwrap();

    lender.answer(&report(&mut open(&flash)).unwrap());
    assert_eq!(lender.figures("cola"), [1000, 0, 0]);
    flash.state().bytes[lone_copy] ^= 1;
    assert_eq!(units(&mut open(&flash), "cola"), Some([0, 0, 0]));
}

#[test]
fn units_that_were_reported_as_returned_stay_so_if_a_new_bank_is_lost() {
    let (before, mut kiosk, mut lender) = lent(&[("cola", 20)]);
    // The answer will not fit the first bank.
    (0..122).for_each(|_| _ = kiosk.next("n").unwrap());
    lender.allot("cola", 0);
    let (answer, mut reported) = (lender.answer(&report(&mut kiosk).unwrap()), 0);
    for calls in 0..30 {
        let flash = copy_of(&before);
        flash.state().power_on_for_calls(calls);
        let is_acknowledged = accept(&mut open(&flash), &answer).is_ok();
        flash.power_on(None);
        let sent = report(&mut open(&flash)).unwrap();
        if Report::read(&sent, &CREDENTIAL).unwrap().lines().all(|(_, it)| it.returned == 20) {
            // Both copies of the second bank's header.
            flash.state().bytes[8192..8256].fill(0);
            let for_sale = open(&flash).stock("cola").map(|it| it.unwrap().available());
            assert!(matches!(for_sale, Ok(0) | Err(StoreError::Store(FlashError::Damaged))));
            reported += u32::from(!is_acknowledged);
        }
    }
    assert!(reported >= 3, "{reported}");
}

#[test]
fn growing_in_place_keeps_the_loans_wherever_the_power_is_cut() {
    let (before, mut kiosk, mut lender) = lent(&[("cola", 20), ("tea", 5)]);
    kiosk.set_credential(&CREDENTIAL).unwrap();
    sell(&mut kiosk, "k");
    let whole = report(&mut kiosk).unwrap();
    let answer = lender.answer(&whole);
    for calls in 0.. {
        let flash = copy_of(&before);
        let grown = || Kiosk::new(flash.clone(), 0..32_768).unwrap();
        flash.state().power_on_for_calls(calls);
        let has_moved = grown().move_over(REGION).is_ok();
        flash.power_on(None);

        let mut kiosk = grown();
        kiosk.move_over(REGION).and(kiosk.upgrade()).unwrap();
        assert_eq!(report(&mut kiosk).unwrap(), whole);
        assert_eq!(kiosk.credential().unwrap().unwrap().secret(), CREDENTIAL.secret());
        accept(&mut kiosk, &answer).unwrap();
        assert_eq!(units(&mut grown(), "cola"), Some([20, 0, 1]));
        if has_moved {
            assert!(calls > 10, "{calls}");
            break;
        }
    }
}

#[test]
fn a_stock_that_cannot_be_taken_is_told_and_does_not_stop_the_others() {
    let (_, mut kiosk, mut lender) = lent(&[]);
    for (name, units) in [("beer", 7), ("cola", 0)] {
        kiosk.init(name, units, false).unwrap();
    }
    for name in ["a-name-of-17-byte", "beer", "cola", "tea", "water"] {
        lender.allot(name, 10);
    }
    lender.allot("a-slip", 0);
    let (answer, mut told) = (lender.answer(&report(&mut kiosk).unwrap()), Vec::new());
    let accepted =
        kiosk.accept(&CREDENTIAL, &answer, |name, why| told.push(format!("{name} {why:?}")));
    assert_eq!(accepted.map(|it| (it.changed, it.skipped)), Ok((true, 3)));
    assert_eq!(told, ["a-name-of-17-byte NameTooLong", "beer OwnStock", "water NoRoom"]);
    let stocks = contents(&mut kiosk).unwrap().1;
    let stocks = stocks.iter().map(|(name, stock)| (name.as_str(), stock.available()));
    assert!(stocks.eq([("beer", 7), ("cola", 10), ("tea", 10)]));

    // An update with more room gets them from a later answer.
    let mut larger = FlashStore::<_, 4, 17, 4, 8, 3, 5>::new(kiosk.into_inner(), REGION).unwrap();
    larger.delete_stock("beer").unwrap();
    assert_eq!(larger.accept(&CREDENTIAL, &answer, |_, _| {}).map(|it| it.skipped), Ok(0));
    assert!(contents(&mut larger).unwrap().1.iter().map(|it| it.1.available()).eq([10; 5]));
}

#[test]
fn only_a_wipe_replaces_the_incarnation_and_old_answers_are_then_refused() {
    let (flash, mut kiosk, mut lender) = lent(&[("cola", 20)]);
    let old = lender.answer(&report(&mut kiosk).unwrap());
    assert_eq!(
        written_by(&flash, || assert_eq!(open(&flash).set_up_lending(5), Ok(INCARNATION))),
        0
    );

    kiosk.wipe().and(kiosk.provision()).unwrap();
    assert_eq!(accept(&mut kiosk, &old), Err(SyncError::NoIncarnation));
    assert_eq!(report(&mut kiosk), Err(SyncError::NoIncarnation));
    assert_eq!([0, u64::MAX].map(|it| kiosk.set_up_lending(it)), [Err(FlashError::NotRandom); 2]);
    assert_eq!(kiosk.set_up_lending(5), Ok(5));
    assert_eq!(accept(&mut kiosk, &old), Err(MessageError::OtherIncarnation.into()));
    sync(&mut kiosk, &mut lender);
    assert_eq!(units(&mut kiosk, "cola"), Some([0, 0, 0]));
}

#[test]
fn a_bad_message_or_buffer_changes_nothing() {
    let (flash, mut kiosk, mut lender) = lent(&[("cola", 20)]);
    lender.allot("cola", 30);
    let own = report(&mut kiosk).unwrap();
    let answer = lender.answer(&own);
    let written = written_by(&flash, || {
        assert_eq!(
            accept(&mut kiosk, &answer[..answer.len() - 1]),
            Err(MessageError::NotAuthentic.into())
        );
        assert_eq!(accept(&mut kiosk, &own), Err(MessageError::OtherKind.into()));
        for len in 0..own.len() {
            assert_eq!(
                kiosk.report(&CREDENTIAL, &mut vec![0; len]),
                Err(MessageError::TooLong.into())
            );
        }
    });
    assert_eq!((written, units(&mut kiosk, "cola")), (0, Some([20, 0, 0])));
}

#[test]
fn the_longest_names_and_highest_figures_fit_the_store_and_its_buffer() {
    const LEN: usize = 200;
    type Widest = FlashStore<Flash, 2, LEN, 0, 0, 1, 2>;
    let (flash, credential) = (Flash::blank(8), Credential::new(u32::MAX, [0xFF; 32]));
    let open = || Widest::new(flash.clone(), 0..Widest::MIN_REGION_LEN).unwrap();
    let mut store = open();
    store.provision().and(store.set_credential(&credential)).unwrap();
    let incarnation = store.set_up_lending(u64::MAX - 1).unwrap();
    let (names, most) = (["a".repeat(LEN), "b".repeat(LEN)], Stock::MAX_UNITS);
    for step in 0..9 {
        let totals = Totals { granted: most - 9 + step, sold: most / 4, returned: most / 4 };
        let lines = names.iter().map(|name| (name.as_str(), Offer { totals, level: most }));
        let (envelope, buffer) =
            (Envelope { incarnation, level_number: u64::MAX }, &mut [0; Widest::MAX_MESSAGE_LEN]);
        let answer = Answer::write(buffer, &credential, envelope, lines).unwrap();
        assert_eq!(answer.len(), Widest::MAX_MESSAGE_LEN);
        assert_eq!(open().accept(&credential, answer, |_, _| {}).map(|it| it.skipped), Ok(0));
    }
    assert!(open().report(&credential, &mut [0; Widest::MAX_MESSAGE_LEN]).is_ok());
}

#[test]
fn firmware_without_lending_refuses_the_region_and_loses_nothing() {
    let (flash, mut kiosk, mut lender) = lent(&[("cola", 20), ("tea", 5)]);
    sell(&mut kiosk, "k");
    let written = written_by(&flash, || {
        let mut plain = <till::Till>::new(flash.clone(), REGION).unwrap();
        let refused = Err(FlashError::NeedsLending);
        assert_eq!(plain.restock("cola", 5), Err(StoreError::Store(FlashError::NeedsLending)));
        assert_eq!([plain.provision(), plain.upgrade()], [refused; 2]);
        assert_eq!(plain.rescue(&[], &[], |_, last, _| Some(last)), refused);
        assert_eq!(
            <till::Till>::new(flash.clone(), 16_384..32_768).unwrap().move_from(REGION),
            refused
        );
        let mut smaller = FlashStore::<_, 4, 16, 4, 8, 3, 1>::new(flash.clone(), REGION).unwrap();
        assert_eq!(smaller.next("n"), Err(StoreError::Store(FlashError::Full)));
    });
    sync(&mut open(&flash), &mut lender);
    assert_eq!((written, lender.figures("cola")), (0, [979, 20, 1]));
}

#[test]
fn a_move_takes_the_loans_along_and_rolled_back_firmware_sells_none_of_them() {
    for calls in 0..30 {
        let (flash, mut kiosk, mut lender) = lent(&[("cola", 20)]);
        sell(&mut kiosk, "before");
        let updated = || Kiosk::new(flash.clone(), 16_384..32_768).unwrap();
        flash.state().power_on_for_calls(calls);
        let has_moved = updated().move_from(REGION).is_ok();
        flash.power_on(None);
        assert!(has_moved || calls < 29);
        let sold_by_old = open(&flash).reserve("cola", 2).unwrap_or(0);
        assert!(sold_by_old == 0 || !has_moved);

        let mut kiosk = updated();
        kiosk.move_from(REGION).unwrap();
        assert_eq!(open(&flash).stock("cola"), Err(StoreError::Store(FlashError::Moved)));
        sync(&mut kiosk, &mut lender);
        assert_eq!(units(&mut kiosk, "cola"), Some([20 - sold_by_old, sold_by_old, 1]));
    }
}

#[test]
fn format_1_takes_lent_stock_only_after_an_upgrade() {
    let mut flash = Flash::blank(4);
    provision_format_1(&mut flash, REGION, 4096, 16);
    let mut kiosk = open(&flash);
    kiosk.next("n").unwrap();
    let refused = (kiosk.set_up_lending(7), kiosk.set_credential(&CREDENTIAL));
    assert_eq!(refused, (Err(FlashError::NeedsUpgrade), Err(FlashError::NeedsUpgrade)));
    assert_eq!(kiosk.incarnation(), Ok(None));
    kiosk.upgrade().and(kiosk.set_up_lending(7)).unwrap();
    sync(&mut kiosk, &mut Lender::with(&[("cola", 20)]));
    assert_eq!((kiosk.next("n"), units(&mut kiosk, "cola")), (Ok(2), Some([20, 0, 0])));
}

#[test]
fn a_rescue_ends_the_incarnation_whichever_record_was_lost() {
    let (sound, mut kiosk, mut lender) = lent(&[("cola", 20)]);
    kiosk.set_credential(&CREDENTIAL).unwrap();
    lender.allot("tea", 10);
    let old = lender.answer(&report(&mut kiosk).unwrap());
    accept(&mut kiosk, &old).unwrap();
    kiosk.init("own", 9, false).unwrap();
    kiosk.create_hold("basket", &[("cola", 2), ("own", 1)], None).unwrap();
    sell(&mut kiosk, "k");
    let (whole, mut rescues) = (report(&mut kiosk).unwrap(), 0);
    let end = sound.state().bytes.iter().rposition(|&byte| byte != 0xFF).unwrap();
    for slot in (64..end).step_by(64) {
        let flash = copy_of(&sound);
        flash.state().bytes[slot..slot + 64].fill(0);
        let mut kiosk = open(&flash);
        match report(&mut kiosk) {
            // A later record has replaced that one.
            Ok(report) => assert_eq!(report, whole),
            Err(error) => {
                assert_eq!(error, SyncError::Store(FlashError::Damaged));
                let without_lent =
                    |_: &str, last, _| Some(last).filter(|it| !matches!(it, Value::LentStock(_)));
                assert_eq!(kiosk.rescue(&[], &[], without_lent), Err(FlashError::Damaged));
                kiosk.rescue(&[], &["own"], |_, last, _| Some(last)).unwrap();

                let mut kiosk = open(&flash);
                assert!(contents(&mut kiosk).unwrap().1.iter().map(|it| &it.0).eq(["own"]));
                assert_eq!((kiosk.hold("basket"), kiosk.set_up_lending(7)), (Ok(None), Ok(7)));
                assert_eq!(accept(&mut kiosk, &old), Err(MessageError::OtherIncarnation.into()));
                rescues += 1 + 100 * u32::from(kiosk.credential().unwrap().is_none());
            }
        }
    }
    // The credential is lost only with one of its own two records.
    assert!((208..300).contains(&rescues), "{rescues}");
}

#[test]
fn a_rescue_that_is_cut_never_brings_lent_units_back() {
    let (damaged, mut kiosk, _) = lent(&[("cola", 20)]);
    kiosk.next("n").and(kiosk.reserve("cola", 20)).unwrap();
    let last = damaged.state().bytes.iter().rposition(|&byte| byte != 0xFF).unwrap() / 64 * 64;
    damaged.state().bytes[last..last + 64].fill(0);
    for calls in 0.. {
        let flash = copy_of(&damaged);
        let rescue = || open(&flash).rescue(&[], &[], |_, last, _| Some(last));
        flash.state().power_on_for_calls(calls);
        let is_done = rescue().is_ok();
        flash.power_on(None);
        let found = open(&flash).stock("cola");
        assert!(found == Ok(None) || found == Err(StoreError::Store(FlashError::Damaged)));
        assert_eq!(rescue().and(open(&flash).incarnation()), Ok(None));
        if is_done {
            assert!(calls > 4, "{calls}");
            break;
        }
    }
}

#[test]
fn a_credential_is_replaced_only_by_one_of_the_same_device_and_is_never_shown() {
    let (flash, mut kiosk, mut lender) = lent(&[]);
    let stored = || open(&flash).credential().unwrap().map(|it| (it.device(), *it.secret()));
    assert_eq!(stored(), None);
    for credential in [Credential::new(9, [1; 32]), CREDENTIAL] {
        kiosk.set_credential(&credential).unwrap();
    }
    lender.allot("cola", 20);
    sync(&mut kiosk, &mut lender);
    assert_eq!(written_by(&flash, || kiosk.set_credential(&CREDENTIAL).unwrap()), 0);
    assert_eq!(kiosk.set_credential(&Credential::new(9, [1; 32])), Err(FlashError::OtherDevice));
    kiosk.set_credential(&Credential::new(1000, [77; 32])).unwrap();
    assert_eq!(stored(), Some((1000, [77; 32])));

    let shown = format!("{kiosk:?}");
    assert!(shown.contains("99, 111, 108, 97") && !shown.contains("77, 77"), "{shown}");
}

#[test]
fn a_factory_image_has_the_credential_and_no_incarnation() {
    let (image, mut bytes) = (WorkerImage::new(4096, 4, 4).unwrap(), vec![0; 16_384]);
    let mut write = |image: WorkerImage| {
        image.write_with_credential(&mut bytes, 77, UnixMillis(T0), &CREDENTIAL)
    };
    assert_eq!((write(image), write(image.shared().unwrap())), (Err(FlashError::Mismatch), Ok(())));

    let flash = Flash::holding(bytes);
    let mut region = SharedRegion::new(open(&flash));
    let kiosk = region.store();
    kiosk.upgrade().unwrap();
    assert_eq!(kiosk.credential().unwrap().unwrap().secret(), CREDENTIAL.secret());
    assert_eq!((kiosk.incarnation(), kiosk.set_up_lending(7)), (Ok(None), Ok(7)));
    sync(kiosk, &mut Lender::with(&[("cola", 20)]));
    let mut ids: Generator<_, _> =
        Generator::new(Config::default(), UnixMillis(T0), region).unwrap();
    assert_eq!(Layout::IDWORKER.decode(ids.next_id().unwrap()).unwrap().worker, 77);
    sell(ids.source_mut().store(), "k");

    let (dump, mut seen) = (&flash.state().bytes, 0);
    let read = find_region(dump, 0).unwrap().read(dump, |record| match record {
        Record::Incarnation(7)
        | Record::Credential(1000)
        | Record::Loan { name: "cola", granted: 20, returned: 0, level: 20, .. } => seen += 1,
        Record::Entry("cola", Value::LentStock(stock)) if figures(stock) == [19, 0, 1] => seen += 1,
        _ => {}
    });
    assert!(read.is_ok() && seen == 4, "{seen}");
}

#[test]
fn the_async_form_dropped_at_any_await_takes_each_answer_once() {
    let (flash, _, mut lender) = lent(&[]);
    let mut kiosk = asynch::FlashStore::<_, 4, 16, 4, 8, 3, 2>::new(flash.clone(), REGION).unwrap();
    let (mut random, mut dropped) = (fastrand::Rng::with_seed(5), 0);
    for level in [20, 5, 30, 0, 12].repeat(12) {
        lender.allot("cola", level);
        for _round in 0..2 {
            let buffer = &mut [0; Kiosk::MAX_MESSAGE_LEN];
            let answer = lender.answer(block_on(kiosk.report(&CREDENTIAL, buffer)).unwrap());
            while give_up_after(random.u32(1..40), kiosk.accept(&CREDENTIAL, &answer, |_, _| {}))
                .is_none()
            {
                dropped += 1;
            }
        }
        assert_eq!(units(&mut open(&flash), "cola").unwrap_or_default(), [level, 0, 0]);
        assert_eq!(lender.figures("cola"), [1000 - level, level, 0]);
    }
    assert!(dropped > 10);
}
