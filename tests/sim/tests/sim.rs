//! A short run, and the proof that its checker can fail.

use tallymark_sim::{
    Sabotage,
    StoreKind::{Memory, Postgres, Redis, Sqlite},
    Tally, run, run_files, run_lending, run_operated, run_sales,
};
use tallymark_std::SuspendReason;

#[test]
fn the_promises_hold_in_forty_worlds() {
    let mut tally = Tally::default();
    (0..40).for_each(|seed| tally += run(seed, None).unwrap());
    let Tally { faults, power_cuts, leases_lost, ids, holds_completed, .. } = tally;
    assert!(
        faults > 10_000
            && power_cuts > 100
            && leases_lost > 100
            && ids > 100_000
            && holds_completed > 40,
        "{tally:?}"
    );
}

#[test]
fn a_seed_replays() {
    assert_eq!(run(7, None), run(7, None));
    assert_ne!(run(7, None), run(8, None));
}

#[test]
fn each_sabotage_is_caught_with_its_seed() {
    for (sabotage, complaint) in [
        (Sabotage::SkipTheWindowsWrite, "was repeated"),
        (Sabotage::DropTheRequestKey, "applied twice"),
        (Sabotage::RemoveTheLock, "was repeated"),
    ] {
        let caught =
            (0..40).find_map(|seed| run(seed, Some(sabotage)).err().map(|why| (seed, why)));
        let (seed, why) = caught.unwrap_or_else(|| panic!("{sabotage:?} went unnoticed"));
        assert!(
            why.contains(complaint) && why.starts_with(&format!("seed {seed},")),
            "{sabotage:?}: {why}"
        );
        assert_eq!(run(seed, Some(sabotage)), Err(why));
    }
}

#[test]
fn an_operator_repeats_nothing_unawares_in_forty_worlds() {
    let mut tally = Tally::default();
    (0..40).for_each(|seed| tally += run_operated(seed, None).unwrap());
    assert!(
        tally.operator_steps > 2000 && tally.operator_kills > 100 && tally.ids > 50_000,
        "{tally:?}"
    );
    assert_eq!(run_operated(7, None), run_operated(7, None));
}

#[test]
fn a_repair_works_while_the_leases_after_a_move_still_lead_the_clock() {
    run_operated(226_985_504_139_927, None).unwrap();
}

#[test]
fn each_guard_against_an_operator_is_missed_when_it_is_taken_out() {
    use SuspendReason::{Importing, Moved, Restored, RolledBack};
    let unrecorded = [Importing, Restored, RolledBack].map(Sabotage::NeverRecord);
    for (sabotage, complaints) in
        unrecorded.map(|it| (it, &["invoice", "seat"][..])).into_iter().chain([
            // A move also takes the pool along, so the old store's leases can clash first.
            (Sabotage::NeverRecord(Moved), &["invoice", "seat", ": id "][..]),
            (Sabotage::StartANewPoolAtOnce, &[": id "][..]),
            (Sabotage::NeverRepairThePool, &["gets no ids"]),
        ])
    {
        let caught = (0..40).find_map(|seed| run_operated(seed, Some(sabotage)).err());
        let why = caught.unwrap_or_else(|| panic!("{sabotage:?} went unnoticed"));
        assert!(complaints.iter().any(|it| why.contains(it)), "{sabotage:?}: {why}");
    }
}

#[test]
fn no_sale_is_half_done_and_the_journal_replays_in_fifteen_worlds() {
    let mut tally = Tally::default();
    (0..15).for_each(|seed| tally += run_sales(Sqlite, seed, None).unwrap());
    assert!(tally.faults > 700 && tally.failed_commits > 200 && tally.sales > 200, "{tally:?}");
    assert_eq!(run_sales(Sqlite, 7, None), run_sales(Sqlite, 7, None));
}

#[test]
fn the_same_holds_in_a_world_on_each_other_store() {
    for kind in [Memory, Redis, Postgres] {
        let tally = run_sales(kind, 2, None).unwrap();
        assert!(tally.faults > 20 && tally.sales > 5, "{kind:?}: {tally:?}");
        assert_eq!(tally.failed_commits > 0, kind != Memory, "{kind:?}");
    }
}

#[test]
fn torn_files_lose_no_acknowledged_change_and_a_lost_write_is_caught() {
    let tally = run_files(1, None).unwrap();
    assert!(tally.power_cuts > 400 && tally.faults > tally.power_cuts + 100, "{tally:?}");
    assert!(run_files(1, Some(Sabotage::LoseTheWrite)).unwrap_err().contains("was lost"));
}

#[test]
fn a_sale_outside_a_transaction_and_a_journal_that_misses_entries_are_caught() {
    for (sabotage, complaint) in
        [(Sabotage::SellInABatch, "half done"), (Sabotage::HideTheExpiries, "journal skips")]
    {
        let caught = (0..40).find_map(|seed| run_sales(Sqlite, seed, Some(sabotage)).err());
        let why = caught.unwrap_or_else(|| panic!("{sabotage:?} went unnoticed"));
        assert!(why.contains(complaint), "{sabotage:?}: {why}");
    }
}

#[test]
fn a_hundred_devices_sell_no_unit_twice_unawares_in_ten_worlds() {
    let mut tally = Tally::default();
    (0..10).for_each(|seed| tally += run_lending(seed, None).unwrap());
    println!("{tally:?}");
    let Tally { faults, power_cuts, messages_refused, units_sold_offline, .. } = tally;
    assert!(faults > 20_000 && power_cuts.min(messages_refused).min(units_sold_offline) > 2000);
    let Tally { wipes, write_offs, restores, shortfall, surplus, .. } = tally;
    assert!(wipes.min(write_offs) > 200 && restores > 3 && shortfall.min(surplus) > 10);
}

/// Secrets, the devices' numbers and a gateway's incarnation are truly random, and must not matter.
#[test]
fn a_seed_replays_a_world_of_devices() {
    assert_eq!(run_lending(7, None).unwrap(), run_lending(7, None).unwrap());
}

#[test]
fn each_broken_rule_of_lending_is_caught() {
    for (sabotage, complaint) in [
        (Sabotage::ReuseTheIncarnation, "not conserved"),
        (Sabotage::TakeAnyIncarnation, "sold twice"),
        (Sabotage::TakeUnitsBackUnasked, "sold twice"),
        (Sabotage::IgnoreTheWrittenOff, "disagree"),
        (Sabotage::ShowNoShortfall, "does not show"),
        (Sabotage::RecordNoDifference, "not in the journal"),
    ] {
        let caught = (0..10).find_map(|seed| run_lending(seed, Some(sabotage)).err());
        let why = caught.unwrap_or_else(|| panic!("{sabotage:?} went unnoticed"));
        assert!(why.contains(complaint), "{sabotage:?}: {why}");
    }
}
