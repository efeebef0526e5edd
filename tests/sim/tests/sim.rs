//! A short run, and the proof that its checker can fail.

use tallymark_sim::{Sabotage, Tally, run};

#[test]
fn the_promises_hold_in_forty_worlds() {
    let mut tally = Tally::default();
    (0..40).for_each(|seed| tally += run(seed, None).unwrap());
    let Tally { faults, power_cuts, leases_lost, ids, holds_completed } = tally;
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
