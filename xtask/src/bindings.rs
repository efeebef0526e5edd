//! Lints, builds and tests the bindings for C, Python and PHP.

use std::{fs, path::PathBuf, process::Command};

use crate::{
    headers, programs,
    run::{Outcome, command, in_words, output, root, run, target_dir},
};

const PACKAGES: &str = "griffe==2.5.* gunicorn==23.* maturin==1.16.* mypy==1.* pycparser==3.* \
                        pytest==8.* pytest-timeout==2.* ruff==0.14.*";
const RUFF: &str = "--config adapters/python/pyproject.toml --no-cache adapters/python tests";

pub fn test() -> Outcome {
    headers::generate(true)?;
    let php_files = output(&mut command("find adapters/php tests/bindings -name *.php"))
        .ok_or("cannot list PHP files")?;
    php_files.lines().try_for_each(|file| run(command("php -l").arg(file)))?;
    run(&mut command(
        "composer validate --no-check-lock --no-interaction --no-plugins adapters/php/composer.json",
    ))?;
    programs::build()?;
    install_wheel("dev")?;
    for arguments in [
        format!("ruff format --check {RUFF}"),
        format!("ruff check {RUFF}"),
        "mypy --config-file adapters/python/pyproject.toml adapters/python/python".into(),
        "mypy.stubtest tallymark._native".into(),
    ] {
        run(&mut python(&format!("-m {arguments}")))?;
    }
    run(pytest("tests/bindings --timeout 180")
        .env("TALLYMARK_TEST_BUILD", target_dir().join("debug")))
}

pub fn pytest(arguments: &str) -> Command {
    python(&format!("-m pytest -q -p no:cacheprovider {arguments}"))
}

/// Builds the wheel, and installs it in a virtual environment under the target folder.
pub fn install_wheel(profile: &str) -> Outcome {
    let wheels = build_wheel(profile)?;
    run(python("-m pip install --quiet --no-index --force-reinstall tallymark --find-links")
        .arg(wheels))
}

/// Gives the folder that it is alone in.
pub fn build_wheel(profile: &str) -> Outcome<PathBuf> {
    make_environment()?;
    let wheels = target_dir().join("wheels").join(profile);
    let _ = fs::remove_dir_all(&wheels);
    let build = format!(
        "-m maturin build --locked --profile {profile} -m adapters/python/Cargo.toml --out"
    );
    run(python(&build).arg(&wheels)).map(|()| wheels)
}

pub fn make_environment() -> Outcome {
    let ready = environment().join("ready");
    if fs::read_to_string(&ready).ok().as_deref() != Some(PACKAGES) {
        run(command("python3 -m venv --clear").arg(environment()))?;
        run(&mut python(&format!("-m pip install --quiet {PACKAGES}")))?;
        fs::write(ready, PACKAGES).map_err(in_words)?;
    }
    Ok(())
}

fn environment() -> PathBuf {
    target_dir().join("venv")
}

pub fn python(arguments: &str) -> Command {
    let mut python = Command::new(environment().join("bin/python"));
    python.args(arguments.split_whitespace()).current_dir(root());
    python.env("PYTHONDONTWRITEBYTECODE", "1").env("MYPY_CACHE_DIR", target_dir().join("mypy"));
    python
}
