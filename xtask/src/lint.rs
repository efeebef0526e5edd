//! Each language's formatter and linter. Those of the bindings run with their tests.

use crate::{
    boards, c_firmware,
    run::{Outcome, cargo, command, run, target_dir},
};

pub fn lint() -> Outcome {
    run(&mut cargo("fmt --all --check"))?;
    boards::lint()?;
    c_firmware::lint()?;
    run(&mut command(
        "luacheck --quiet --config adapters/redis/lua/.luacheckrc adapters/redis/lua",
    ))?;
    eslint("adapters/server/page")?;
    run(&mut command("shellcheck .ci/run tests/release/rustdoc-json"))?;
    run(&mut cargo("clippy --locked --workspace --all-features --all-targets -- -D warnings"))
}

/// Lints a folder by the configuration in it. ESLint is kept under the target folder.
fn eslint(folder: &str) -> Outcome {
    let home = target_dir().join("eslint");
    let (modules, program) = (home.join("node_modules"), home.join("node_modules/.bin/eslint"));
    if !program.exists() {
        let install =
            "npm install --no-audit --no-fund eslint@9.39 @eslint/js@9.39 globals@16 --prefix";
        run(command(install).arg(&home))?;
    }
    let arguments = format!("--max-warnings 0 --config {folder}/eslint.config.cjs {folder}");
    run(command("node").arg(program).args(arguments.split(' ')).env("NODE_PATH", modules))
}
