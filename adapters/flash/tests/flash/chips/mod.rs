//! The cut campaign: seeded devices on every modelled chip, checked against what they were told.
//!
//! `FLASH_CUTS` sets the number of power cuts, and `FLASH_SEED` replays one device and prints its
//! boots, faults, writes and erases.

mod boards;
mod firmware;
mod format_1;
mod ids;
mod life;
mod loans;
mod sales;

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::LazyLock,
};

use boards::{BOARDS, Board};
use life::Life;

/// How often each thing happened, so that a campaign which misses one fails.
type Tally = BTreeMap<&'static str, u64>;

const EVENTS: [&str; 16] = [
    "cut in a change",
    "cut in a move",
    "cut in an upgrade",
    "cut in provisioning",
    "cut left a change done",
    "cut left a change undone",
    "device with a shared region",
    "device with format 1",
    "id",
    "keyed change",
    "move to other pages",
    "move with overlap",
    "new size of store",
    "page that fails to erase",
    "repaired window",
    "stuck bit",
];

fn count(tally: &mut Tally, event: &'static str) {
    *tally.entry(event).or_default() += 1;
}

/// A rule that is broken on purpose.
#[derive(Clone, Copy, PartialEq)]
enum Sabotage {
    SaleInParts,
    StoreLosesWrites,
    WorkerLosesWrites,
}

fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().expect("a number"))
}

fn trace(event: std::fmt::Arguments<'_>) {
    static IS_REPLAY: LazyLock<bool> = LazyLock::new(|| variable("FLASH_SEED").is_some());
    if *IS_REPLAY {
        println!("{event}");
    }
}

/// Each board takes its share of the seeds.
fn board_of(seed: u64) -> &'static Board {
    let turns = BOARDS.iter().flat_map(|board| std::iter::repeat_n(board, board.share));
    turns.clone().nth(seed as usize % turns.count()).unwrap()
}

#[test]
fn no_cut_repeats_an_id_splits_a_sale_loses_a_change_or_stops_a_boot() {
    let mut tally = Tally::new();
    if let Some(seed) = variable("FLASH_SEED") {
        Life::new(board_of(seed), seed, None).run(&mut tally);
        return;
    }
    let (wanted, mut cuts) = (variable("FLASH_CUTS").unwrap_or(10_000), Tally::new());
    let mut failed = Vec::new();
    for seed in 0.. {
        let is_done = cuts.values().sum::<u64>() >= wanted && cuts.len() == BOARDS.len();
        if is_done || failed.len() == 20 {
            break;
        }
        let board = board_of(seed);
        let life = AssertUnwindSafe(|| Life::new(board, seed, None).run(&mut tally));
        match catch_unwind(life) {
            Ok(made) => *cuts.entry(board.name).or_default() += made,
            Err(_) => failed.push(seed),
        }
    }
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
    println!("{} cuts: {cuts:#?}\n{tally:#?}", cuts.values().sum::<u64>());
    EVENTS.iter().for_each(|event| assert!(tally.contains_key(event), "there was no {event}"));
}

fn run_broken(board: &Board, sabotage: Option<Sabotage>) {
    for seed in 0..20 {
        Life::new(board, seed, sabotage).run(&mut Tally::new());
    }
}

#[test]
#[should_panic = "a change was lost or half done"]
fn a_sale_in_separate_calls_is_caught() {
    run_broken(&BOARDS[0], Some(Sabotage::SaleInParts));
}

#[test]
#[should_panic = "a change was lost or half done"]
fn a_store_that_loses_writes_is_caught() {
    run_broken(&BOARDS[0], Some(Sabotage::StoreLosesWrites));
}

#[test]
#[should_panic = "an id was repeated"]
fn a_worker_that_loses_writes_is_caught() {
    run_broken(&BOARDS[0], Some(Sabotage::WorkerLosesWrites));
}

#[test]
#[should_panic = "Unreadable"]
fn ecc_flash_without_its_wrapper_is_caught() {
    run_broken(&boards::WITHOUT_ECC, None);
}

#[test]
#[should_panic = "Damaged"]
fn an_eeprom_with_too_small_a_group_is_caught() {
    run_broken(&boards::WITH_SMALL_GROUP, None);
}
