//! ESLint and TypeScript's checker, which are kept under the target folder.

use std::path::PathBuf;

use crate::run::{Outcome, command, output, run, tools_dir};

const PACKAGES: &str = "eslint@9.39 @eslint/js@9.39 globals@16 typescript@5.9";

/// Lints a folder and checks its JSDoc types, by the configurations in it.
pub fn lint(folder: &str) -> Outcome {
    let arguments = format!("--max-warnings 0 --config {folder}/eslint.config.cjs {folder}");
    let mut eslint = command("node");
    eslint.arg(program("eslint")).args(arguments.split(' '));
    run(eslint.env("NODE_PATH", home().join("node_modules")))?;
    run(command("node").arg(program("tsc")).args(["--project", &format!("{folder}/jsconfig.json")]))
}

pub fn is_present() -> bool {
    let runs = |name| output(command("node").arg(program(name)).arg("--version")).is_some();
    runs("eslint") && runs("tsc")
}

pub fn install() -> Outcome {
    run(command(&format!("npm install --no-audit --no-fund {PACKAGES} --prefix")).arg(home()))
}

fn home() -> PathBuf {
    tools_dir().join("javascript")
}

fn program(name: &str) -> PathBuf {
    home().join("node_modules/.bin").join(name)
}
