//! ESLint, which is kept under the target folder.

use std::path::PathBuf;

use crate::run::{Outcome, command, output, run, tools_dir};

const PACKAGES: &str = "eslint@9.39 @eslint/js@9.39 globals@16";

/// Lints a folder by the configuration in it.
pub fn lint(folder: &str) -> Outcome {
    let arguments = format!("--max-warnings 0 --config {folder}/eslint.config.cjs {folder}");
    let mut eslint = command("node");
    eslint.arg(program()).args(arguments.split(' '));
    run(eslint.env("NODE_PATH", home().join("node_modules")))
}

pub fn is_present() -> bool {
    output(command("node").arg(program()).arg("--version")).is_some()
}

pub fn install() -> Outcome {
    run(command(&format!("npm install --no-audit --no-fund {PACKAGES} --prefix")).arg(home()))
}

fn home() -> PathBuf {
    tools_dir().join("eslint")
}

fn program() -> PathBuf {
    home().join("node_modules/.bin/eslint")
}
