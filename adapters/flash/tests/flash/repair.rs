//! A window that a wrong clock has moved far ahead.

use tallymark_core::*;
use tallymark_flash::{FlashError, FlashStore, FlashWorker, SharedRegion, image::WorkerImage};

use crate::{
    device::T0,
    fake::{Fake, copy_of},
};

type Flash = Fake<4, 1024>;

const DAY: u64 = 86_400_000;
const WRONG: u64 = T0 + 70 * 365 * DAY;

fn worker(flash: &Flash) -> FlashWorker<Flash> {
    FlashWorker::new(flash.clone(), flash.all()).unwrap()
}

fn provisioned() -> Flash {
    let flash = Flash::blank(2);
    worker(&flash).provision(7, UnixMillis(0)).unwrap();
    flash
}

fn request(now: u64) -> WindowRequest {
    WindowRequest::new(Layout::TWITTER, UnixMillis(now), 60_000)
}

fn acquire(flash: &Flash, now: u64) -> Window {
    worker(flash).acquire(&request(now)).unwrap().window
}

#[test]
fn a_repaired_window_is_back_at_the_true_time_and_later_passes_over_the_wrong_one() {
    let flash = provisioned();
    acquire(&flash, T0);
    // The wrong clock runs on for a while, through nights without power and many banks.
    let wrong: Vec<_> = (0..70).map(|day| acquire(&flash, WRONG + day * DAY)).collect();
    let now = T0 + 70 * DAY;
    assert!(acquire(&flash, now).from.0 > WRONG);
    for _ in 0..2 {
        worker(&flash).repair_window(UnixMillis(now)).unwrap();
    }
    assert!(worker(&flash).identity().unwrap().window_end >= wrong[69].until);
    for day in 0..70 {
        assert_eq!(acquire(&flash, now + day * DAY).from.0, now + day * DAY);
    }
    assert!(acquire(&flash, WRONG - 1000).from >= wrong[69].until);
}

#[test]
fn a_repair_cut_anywhere_repeats_nothing() {
    let before = provisioned();
    let (right, wrong) = (acquire(&before, T0), acquire(&before, WRONG));
    for power_for in 0..1400 {
        let flash = copy_of(&before);
        flash.state().seed(power_for as u64);
        flash.power_on(Some(power_for));
        let is_repaired = worker(&flash).repair_window(UnixMillis(T0)).is_ok();
        flash.power_on(None);
        let next = acquire(&flash, T0);
        assert!(next.from >= right.until && (next.until <= wrong.from || next.from >= wrong.until));
        assert!(!is_repaired || next.until <= wrong.from);
        assert!(acquire(&flash, WRONG).from >= wrong.until && (is_repaired || power_for < 1399));
    }
}

#[test]
fn whatever_the_clock_and_the_repairs_no_time_is_granted_twice() {
    let mut repairs = 0;
    for seed in 0..200 {
        let (flash, mut random) = (Flash::blank(2), fastrand::Rng::with_seed(seed));
        let open =
            || SharedRegion::new(FlashStore::<_, 1>::new(flash.clone(), flash.all()).unwrap());
        let (mut region, mut used, mut held) = (open(), Vec::<Window>::new(), None::<Grant>);
        region.provision_for(&Layout::TWITTER, 7, UnixMillis(T0)).unwrap();
        for _ in 0..40 {
            let now = T0 + random.u64(..5) * 30 * DAY + random.u64(..300_000);
            match (random.u8(..4), held.take()) {
                (0, _) => {
                    let end = region.stored_window().unwrap().unwrap().end;
                    let _cannot = region.repair_window(UnixMillis(now));
                    repairs += u32::from(region.stored_window().unwrap().unwrap().end < end);
                    region = open();
                }
                (1, Some(grant)) => {
                    if let Extension::Granted(grant) = region.extend(&grant, &request(now)).unwrap()
                    {
                        (*used.last_mut().unwrap(), held) = (grant.window, Some(grant));
                    }
                }
                (2, Some(grant)) => {
                    region.release(&grant, UnixMillis(now)).unwrap();
                    used.last_mut().unwrap().until = grant.end_after_release(UnixMillis(now));
                }
                _ => used.push(held.insert(region.acquire(&request(now)).unwrap()).window),
            }
        }
        let end = region.identity().unwrap().window_end;
        assert!(used.iter().all(|window| window.until <= end), "seed {seed}");
        used.sort_by_key(|window| (window.from, window.until));
        assert!(used.is_sorted_by(|a, b| a.until <= b.from), "seed {seed}");
    }
    assert!(repairs > 200, "{repairs}");
}

#[test]
fn format_1_has_no_record_of_the_jump_so_it_takes_another_worker_id() {
    let mut bytes = vec![0; 2048];
    WorkerImage::new(1024, 4, 2).unwrap().write(&mut bytes, 7, UnixMillis(T0)).unwrap();
    let flash = Flash::holding(bytes);
    let (mut running, now) = (worker(&flash), UnixMillis(T0));
    let grant = running.acquire(&request(WRONG)).unwrap();
    assert_eq!(running.repair_window(now), Err(FlashError::CannotRepair));
    assert_eq!(running.reassign(&Layout::TWITTER, 7, now), Err(FlashError::SameWorker));
    assert_eq!(running.reassign(&Layout::TWITTER, 1024, now), Err(FlashError::WorkerOutsideLayout));
    running.reassign(&Layout::TWITTER, 8, now).unwrap();
    assert_eq!(running.extend(&grant, &request(WRONG)), Ok(Extension::Lost));
    let grant = worker(&flash).acquire(&request(T0)).unwrap();
    assert_eq!((grant.worker, grant.window.from), (8, now));
}

#[test]
fn a_month_in_a_box_does_not_spoil_a_repair_and_one_that_would_not_help_is_refused() {
    for (off_days, repaired) in [(30, Ok(())), (1000, Err(FlashError::CannotRepair))] {
        let flash = provisioned();
        for days in [0, 3000, 3000 + off_days] {
            acquire(&flash, T0 + days * DAY);
        }
        let now = T0 + off_days * DAY;
        assert_eq!(worker(&flash).repair_window(UnixMillis(now)), repaired);
        assert_eq!(acquire(&flash, now).from.0 == now, repaired.is_ok());
    }
}

#[test]
fn a_lost_gap_matters_only_after_a_repair_and_another_worker_id_mends_that() {
    for is_repaired in [false, true] {
        let flash = provisioned();
        let (_, wrong) = (acquire(&flash, T0), acquire(&flash, WRONG));
        if is_repaired {
            worker(&flash).repair_window(UnixMillis(T0)).unwrap();
        }
        flash.state().bytes.chunks_mut(1024).for_each(|bank| bank[48..80].fill(0));
        let end = worker(&flash).identity().map(|identity| identity.window_end);
        assert_eq!(end, if is_repaired { Err(FlashError::Damaged) } else { Ok(wrong.until) });
        worker(&flash).reassign(&Layout::TWITTER, 8, UnixMillis(T0)).unwrap();
        assert_eq!(acquire(&flash, T0).from.0, T0);
    }
}
