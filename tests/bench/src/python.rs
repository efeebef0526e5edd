//! The Python package, which `cargo xtask bench` has installed beside this program.

use std::{path::Path, process::Command};

use crate::report::{Target, row};

pub fn run(scratch: &Path) {
    let program = std::env::current_exe().unwrap();
    let mut python = Command::new(program.with_file_name("../venv/bin/python"));
    python.env_clear().envs([("TALLYMARK_WORKER_DIR", scratch), ("TALLYMARK_CLAIM_DIR", scratch)]);
    let ran =
        python.args(["-c", include_str!("next_id.py")]).output().expect("the wheel's environment");
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let figures: Vec<f64> =
        str::from_utf8(&ran.stdout).unwrap().lines().map(|it| it.parse().unwrap()).collect();
    let peer = ("`uuid.uuid4()`", figures[2]);
    row("Python `next_id()`, in bursts", "M/s", figures[0], peer, Target::AtLeast(5.0));
    row("Python `next_id()`, at the layout's cap", "M/s", figures[1], peer, Target::AtLeast(5.0));
}
