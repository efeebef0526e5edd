//! An operator's steps, on real processes under load.
//!
//! Each scene is played twice: with this program, where nothing may repeat, and with the last
//! release, which lacks the fixes, so that the checker is seen to find that fault.

mod load;
mod scenes;
mod stage;

use std::env;

use self::stage::Stage;

type Verdict = Result<(), String>;
type Scene = fn(&mut Stage) -> Verdict;

/// With what the checker must say of the last release, if that has the fault.
const SCENES: [(&str, Scene, Option<&str>); 9] = [
    ("a restore", scenes::restore, Some("was repeated")),
    ("an import that is killed", scenes::killed_import, Some("was repeated")),
    ("a move that is killed", scenes::killed_move, Some("was repeated")),
    ("a start on an empty store", scenes::empty_start, Some("were repeated")),
    ("a failover", scenes::failover, Some("was repeated")),
    ("a clock that is a year ahead", scenes::wrong_clock, Some("no ids")),
    ("an upgrade, one process at a time", scenes::rolling_upgrade, None),
    ("holds shared with the last release, and then upgraded", scenes::shared_holds, None),
    ("a suspension beside the last release", scenes::beside_the_release, None),
];

/// A fault that depends on timing may not show the first time.
const TRIES_TO_CATCH: u32 = 5;

pub fn run(rounds: u64) -> Verdict {
    let [present, released] = ["tallymark", "tallymark-released"]
        .map(|name| env::current_exe().unwrap().with_file_name(name));
    let play = |scene: Scene, program| {
        let mut stage = Stage::new(program, &released);
        scene(&mut stage).and_then(|()| stage.audit())
    };
    for (name, scene, fault) in SCENES {
        let mut given = [0; 2];
        for _ in 0..rounds {
            let [values, ids] = play(scene, &present).map_err(|why| format!("{name}: {why}"))?;
            given = [given[0] + values, given[1] + ids];
        }
        println!("{name}: {} values and {} ids, none repeated", given[0], given[1]);
        let Some(fault) = fault else { continue };
        let caught = (0..TRIES_TO_CATCH).find_map(|_| play(scene, &released).err());
        match caught {
            Some(why) if why.contains(fault) => println!("    with the last release: {why}"),
            other => return Err(format!("{name}: the last release gave {other:?}, not {fault:?}")),
        }
    }
    Ok(())
}
