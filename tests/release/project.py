"""The project's folders and programs. `cargo xtask release` builds what the listings need."""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
PROGRAM = Path(os.environ.get("TALLYMARK_TEST_BUILD", TARGET / "debug")) / "tallymark"
ENVIRONMENT = {name: it for name, it in os.environ.items() if not name.startswith("TALLYMARK_")}


def output(*command: str | Path, stdin: str = "", **variables: str) -> str:
    return subprocess.run(
        command,
        input=stdin,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        cwd=ROOT,
        env=ENVIRONMENT | variables,
    ).stdout
