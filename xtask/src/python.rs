//! Python and its test tools, in a virtual environment under the target folder.

use std::{fs, path::PathBuf, process::Command};

use crate::run::{Outcome, command, in_words, output, program, run, target_dir};

const PACKAGES: &str = "django==5.2.* griffe==2.5.* gunicorn==23.* httpx==0.28.* jsonschema==4.* \
                        maturin==1.16.* mypy==1.* openapi-python-client==0.29.* \
                        psycopg[binary]==3.3.* psycopg2-binary==2.9.* pycparser==3.* pytest==8.* \
                        pytest-timeout==2.* ruff==0.14.* sqlalchemy[asyncio]==2.1.*";

pub fn python(arguments: &str) -> Command {
    let mut python = program(environment().join("bin/python"));
    python.args(arguments.split_whitespace());
    python.env("PYTHONDONTWRITEBYTECODE", "1").env("MYPY_CACHE_DIR", target_dir().join("mypy"));
    python
}

pub fn pytest(arguments: &str) -> Command {
    python(&format!("-m pytest -q -p no:cacheprovider {arguments}"))
}

pub fn is_present() -> bool {
    fs::read_to_string(receipt()).is_ok_and(|packages| packages == PACKAGES)
        && output(&mut python("--version")).is_some()
}

pub fn install() -> Outcome {
    run(command("python3 -m venv --clear").arg(environment()))?;
    run(&mut python(&format!("-m pip install --quiet {PACKAGES}")))?;
    fs::write(receipt(), PACKAGES).map_err(in_words)
}

fn environment() -> PathBuf {
    target_dir().join("venv")
}

fn receipt() -> PathBuf {
    environment().join("ready")
}
