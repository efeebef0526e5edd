//! Visits every state that one server, one device and a faulty network can reach on the real rules.

mod checks;
mod sides;
mod world;

use std::{collections::VecDeque, rc::Rc};

use self::world::World;

/// What can happen once. In every world, messages are also lost, repeated, late and out of order.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// The device is wiped, and the operator may then write it off with the true total sold.
    Wipe,
    /// The operator writes off a device that goes on selling, with any total.
    WriteOff,
    RestoredServer,
    /// The device goes back to a backup, and either is told so, as by `restore`, or is not.
    RestoredDevice,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Broken {
    Nothing,
    /// The device reports a withdrawal, and then a power cut undoes it.
    ReturnsBeforeStoring,
    /// The server answers, and then a crash undoes the grant.
    GrantsBeforeStoring,
    TakesAnyIncarnation,
    /// The device obeys a late answer's level as if it were the latest.
    TakesOldLevels,
    /// The server passes over the sales of an incarnation that it has written off.
    IgnoresTheWrittenOff,
    /// The server believes only in the grants that it remembers.
    ServerAdoptsNothing,
    /// The device believes only in the sales that it remembers.
    DeviceAdoptsNothing,
    /// The device learns that it has forgotten something, and gives its units back.
    ReturnsWhatIsInDoubt,
}

/// The number of states, or the promise that one of them breaks. It visits the nearest first.
fn explore(fault: Fault, broken: Broken) -> Result<usize, String> {
    let (mut pending, mut seen) =
        (VecDeque::from([Rc::new(World::new())]), foldhash::HashSet::default());
    while let Some(world) = pending.pop_front() {
        assert!(seen.len() < 1_000_000, "the model has grown too large to check quickly");
        world.check(broken).map_err(|promise| format!("not so: {promise}, in {world:?}"))?;
        world.successors(fault, broken, &mut |next| {
            if next != *world && !seen.contains(&next) {
                let next = Rc::new(next);
                seen.insert(next.clone());
                pending.push_back(next);
            }
        });
    }
    Ok(seen.len())
}

fn holds_through(fault: Fault) {
    let states = explore(fault, Broken::Nothing).unwrap();
    println!("{fault:?}: {states} states");
    assert!(states > 10_000);
}

#[test]
fn no_unit_is_sold_twice_whatever_the_network_does_and_through_a_wipe() {
    holds_through(Fault::Wipe);
}

#[test]
fn after_a_write_off_every_difference_shows() {
    holds_through(Fault::WriteOff);
}

#[test]
fn after_a_restore_of_the_server_every_difference_shows() {
    holds_through(Fault::RestoredServer);
}

#[test]
fn a_restored_device_sells_nothing_again_once_it_knows() {
    holds_through(Fault::RestoredDevice);
}

#[test]
fn the_check_fails_when_a_rule_is_broken() {
    for (fault, broken, promise) in [
        (Fault::Wipe, Broken::ReturnsBeforeStoring, "lending goes on"),
        (Fault::Wipe, Broken::GrantsBeforeStoring, "no unit is for sale twice"),
        (Fault::Wipe, Broken::TakesAnyIncarnation, "lending goes on"),
        (Fault::Wipe, Broken::TakesOldLevels, "an old level is ignored"),
        (Fault::WriteOff, Broken::IgnoresTheWrittenOff, "both sides agree"),
        (Fault::RestoredServer, Broken::ServerAdoptsNothing, "both sides agree"),
        (Fault::RestoredDevice, Broken::DeviceAdoptsNothing, "both sides agree"),
        (Fault::RestoredDevice, Broken::ReturnsWhatIsInDoubt, "is not sold again"),
    ] {
        let why = explore(fault, broken).expect_err(&format!("{broken:?} went unnoticed"));
        assert!(why.contains(promise), "{broken:?}: {why}");
    }
}
