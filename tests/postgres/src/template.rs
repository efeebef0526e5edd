//! `initdb` takes a second, so it runs once for each version, and servers start from a copy.

use std::{
    env,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use crate::{
    programs,
    sandbox::{hand_over, run, unprivileged, user},
};

static POSTGRES: LazyLock<(PathBuf, String)> = LazyLock::new(|| {
    programs::postgres().expect("PostgreSQL 14 or later: `cargo xtask test --install` installs it")
});

pub fn program(name: &str) -> PathBuf {
    POSTGRES.0.join(name)
}

pub fn initdb(data: &Path) -> Command {
    let mut initdb = unprivileged(program("initdb"));
    initdb.args(["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"]);
    initdb.arg("--no-sync").arg(data);
    initdb
}

pub fn copy_to(data: &Path) {
    run(unprivileged("cp").arg("-R").arg(template()).arg(data));
}

fn template() -> PathBuf {
    let mut key = DefaultHasher::new();
    (&*POSTGRES, user(), include_str!("template.rs")).hash(&mut key);
    let home = env::temp_dir().join(format!("tallymark-pg-template-{:x}", key.finish()));
    let (draft, template) = (home.join("draft"), home.join("data"));
    fs::create_dir_all(&home).unwrap();
    let lock = File::create(home.join("lock")).unwrap();
    lock.lock().unwrap();
    if !template.join("PG_VERSION").exists() {
        hand_over(&home, 0o700);
        let _ = [&draft, &template].map(fs::remove_dir_all);
        run(initdb(&draft).arg("--wal-segsize=1"));
        drop_other_databases(&draft);
        fs::rename(draft, &template).unwrap();
    }
    template
}

/// They are two thirds of the files.
fn drop_other_databases(data: &Path) {
    let script = data.with_file_name("script");
    let statements = "UPDATE pg_database SET datistemplate = false\n\
                      DROP DATABASE template0\nDROP DATABASE template1\n";
    fs::write(&script, statements).unwrap();
    let mut single_user = unprivileged(program("postgres"));
    single_user.args(["--single", "-F", "-c", "exit_on_error=on", "-D"]).arg(data).arg("postgres");
    run(single_user.stdin(File::open(script).unwrap()));
}
