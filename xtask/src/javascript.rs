//! ESLint, TypeScript and the generator of a TypeScript client, which are kept under the target folder.

use std::{fs, path::PathBuf, process::Command};

use crate::run::{Outcome, command, in_words, output, run, tools_dir};

const PACKAGES: &str = "eslint@9.39 @eslint/js@9.39 globals@16 openapi-fetch@0.17 \
                        openapi-typescript@7.13 typescript@5.9 typescript-eslint@8.79";

/// Lints a folder by the configuration in it.
pub fn lint(folder: &str) -> Outcome {
    let arguments = format!("--max-warnings 0 --config {folder}/eslint.config.cjs {folder}");
    run(program("eslint").args(arguments.split(' ')).env("NODE_PATH", modules()))
}

/// Checks a folder's JSDoc types by the configuration in it.
pub fn check_types(folder: &str) -> Outcome {
    run(program("tsc").args(["--project", &format!("{folder}/jsconfig.json")]))
}

pub fn modules() -> PathBuf {
    home().join("node_modules")
}

pub fn is_present() -> bool {
    fs::read_to_string(receipt()).is_ok_and(|packages| packages == PACKAGES)
        && output(program("tsc").arg("--version")).is_some()
}

pub fn install() -> Outcome {
    run(command(&format!("npm install --no-audit --no-fund {PACKAGES} --prefix")).arg(home()))?;
    fs::write(receipt(), PACKAGES).map_err(in_words)
}

fn home() -> PathBuf {
    tools_dir().join("javascript")
}

fn receipt() -> PathBuf {
    home().join("ready")
}

fn program(name: &str) -> Command {
    let mut node = command("node");
    node.arg(modules().join(".bin").join(name));
    node
}
