//! The program of the last release, built from the project's history, for the soak to run beside ours.

use std::fs;

use crate::{
    run::{Outcome, cargo, command, in_words, run, sharing_builds, target_dir},
    workspace::packages_of,
};

const COMMIT: &str = "e5f8f7b";

/// Leaves it beside the present program, as `tallymark-released`.
pub fn build() -> Outcome {
    let name = format!("released-{COMMIT}");
    let folder = target_dir().join(&name);
    let (archive, program) = (folder.join("source.tar"), folder.join("target/debug/tallymark"));
    if !program.exists() {
        fs::create_dir_all(&folder).map_err(in_words)?;
        run(command("git archive --output").arg(&archive).arg(COMMIT))
            .map_err(|why| format!("{why}; the soak needs a clone with its whole history"))?;
        run(command("tar -x -f").arg(&archive).current_dir(&folder))?;
        let packages = packages_of(&folder.join("Cargo.toml").to_string_lossy())?;
        // It shares the builds of our dependencies. Its own crates get another profile, so that they
        // do not take the place of ours.
        let mut build = cargo("build --locked -p tallymark-cli --bin tallymark");
        for name in packages.iter().map(|package| &package.name) {
            for setting in ["debug=false", "debug-assertions=false"] {
                build.arg(format!("--config=profile.dev.package.{name}.{setting}"));
            }
        }
        sharing_builds(&mut build, &format!("{name}/target"));
        run(build.env("CARGO_PROFILE_DEV_OPT_LEVEL", "0").current_dir(&folder))?;
    }
    fs::copy(program, target_dir().join("debug/tallymark-released")).map(drop).map_err(in_words)
}
