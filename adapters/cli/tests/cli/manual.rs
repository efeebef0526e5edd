//! The manual's sessions, typed as they stand on a private network, and its samples of input.

use std::{fs, path::Path};

use tallymark::{Cursor, Layout};
use tallymark_postgres_rig::Server as Postgres;

use crate::{server::rig::Serving, support::Home};

/// What a page takes for granted. `host NAME N` gives a name to 127.0.0.N.
const SCENES: &[(&str, &str)] = &[
    ("README.md", ""),
    ("docs/command-line.md", ""),
    ("docs/decoding.md", ""),
    (
        "docs/guides/from-idworker.md",
        "mount -t tmpfs none /var/lib; mkdir /var/lib/tallymark
         mount -t tmpfs none /home; mkdir -p /home/idworker/.idworkers; pushd /home/idworker/.idworkers
         touch 10.0.0.7.app.lock.{0001..0214} 10.0.0.8.app.lock.0007; popd",
    ),
    ("docs/guides/checkout.md", ""),
    (
        "docs/guides/from-icicle.md",
        "redis one 2; redis-cli -h one set icicle-generator-logical-shard-id 1
         redis two 3; redis-cli -h two set icicle-generator-logical-shard-id 2",
    ),
    ("docs/guides/invoice-numbers.md", "postgres db 2"),
    ("docs/guides/primary-keys.md", "postgres db 2"),
    ("docs/http-api.md", "serve"),
    ("docs/icicle.md", "redis one 2; redis two 3"),
    (
        "docs/moving-data.md",
        "for name in a b c; do tallymark counter next $name --store file:shop; done
         printf 'SKU,Name,Stock\\ntee,Tee,12\\nmug,Mug,\\n' > products.csv",
    ),
    ("docs/guides/offline.md", "unshare --map-user=1 mosquitto & soon mosquitto_pub -t up -n"),
    ("docs/operations.md", "redis db 2"),
    ("docs/postgres.md", "postgres db 2"),
    ("docs/redis.md", "redis db 2"),
    ("docs/server-clients.md", "host ids 1; serve"),
    ("docs/server.md", ""),
    (
        "docs/pools.md",
        "serve --lease-workers 513-513; for claim in 7:1 8:2 9:2; do curl \"localhost:18001/sync?ipu=10.0.0.${claim%:*}.app&ids=${claim#*:}\"; done",
    ),
];

const STAGE: &str = r#"set -e; ip link set lo up
    cp /etc/hosts hosts; mount --bind hosts /etc/hosts
    # A scene may mount something over the folder that it was built in.
    mkdir bin; cp "$(command -v tallymark)" bin; PATH=$PWD/bin:$PATH
    host() { echo "127.0.0.$2 $1" >> hosts; }
    soon() { for _ in {1..3000}; do "$@" && return; sleep 0.02; done; return 1; }
    redis() { host "$@"; redis-server --bind "127.0.0.$2" --protected-mode no --save "" & soon redis-cli -h "$1" ping; }
    # It refuses to run as root.
    postgres() {
        host "$@"; unshare --map-user=1 "$POSTGRES/postgres" -D data -h "127.0.0.$2" -p 5432 -k "" &
        PATH=$POSTGRES:$PATH; soon pg_isready -h "$1"
        psql -h "$1" -U postgres -c "CREATE ROLE app LOGIN" -c "CREATE DATABASE shop OWNER app TEMPLATE postgres"
    }
    serve() { rm -f url; tallymark serve "$@" > url & soon test -s url; cat url; }
    "#;

/// Its own test is the run that this one is a part of.
const TEST_ALL: &str = "cargo xtask test-all --install";
/// The tests of installing run this in a clone of their own.
const FROM_A_CLONE: &str = "cargo run -q -p tallymark --example ids";
/// How a page shows that a command is refused. Other commands' standard error is not compared.
const REFUSAL: &str = "tallymark: ";

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

/// The README and every page under `docs`, as paths from the root.
fn pages() -> Vec<String> {
    let in_folder = |folder: &'static str| {
        let entries = fs::read_dir(root().join(folder)).unwrap();
        entries.map(move |entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
    };
    let files = ["docs", "docs/guides"].into_iter().flat_map(in_folder);
    files.filter(|file| file.ends_with(".md")).chain(["README.md".into()]).collect()
}

fn unindented(text: &str) -> String {
    text.trim_end().lines().map(|line| format!("{}\n", line.trim_start())).collect()
}

/// Each fenced block's language and text.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(root().join(page)).unwrap();
    let block = |block: &str| {
        let (language, text) = block.split_once('\n').unwrap();
        (language.into(), unindented(text))
    };
    text.split("```").skip(1).step_by(2).map(block).collect()
}

pub fn blocks_in(page: &str, language: &str) -> Vec<String> {
    let found = blocks(page).into_iter().filter(|block| block.0 == language).map(|block| block.1);
    Some(Vec::from_iter(found)).filter(|found| !found.is_empty()).unwrap()
}

/// Ids and times differ from run to run, but not in their length.
fn masked(text: &str) -> String {
    let is_part = |c: char| c.is_ascii_digit() || c.is_ascii_uppercase() || "-:.".contains(c);
    let mask = |word: &str| {
        let (part, end) = word.split_at(word.trim_end_matches(|c| !is_part(c)).len());
        let varies = part.len() >= 13 && part.bytes().take(4).all(|byte| byte.is_ascii_digit());
        if varies { "#".repeat(part.len()) + end } else { word.into() }
    };
    let words = without_tags(&without_incarnations(text)).replace("\":", "\"=");
    words.split_inclusive(|c| !is_part(c)).map(mask).collect()
}

/// Each is 16 random hex digits.
fn without_incarnations(text: &str) -> String {
    let mut parts = text.split("incarnation=");
    let first = parts.next().into_iter();
    Vec::from_iter(first.chain(parts.map(|part| part.get(16..).unwrap_or(part))))
        .join("incarnation=")
}

/// The tag in a cursor such as `42-09f3c1aa` is random.
fn without_tags(text: &str) -> String {
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let mask = |word: &str| {
        let (part, end) = word.split_at(word.trim_end_matches(|c| !is_part(c)).len());
        part.parse::<Cursor>().map_or(word.into(), |it| format!("{}-tag{end}", it.position()))
    };
    text.split_inclusive(|c| !is_part(c)).map(mask).collect()
}

/// A block such as "json sale.json" is a file that the reader saves under that name.
fn file_name(language: &str) -> Option<&str> {
    language.split_once(' ').map(|(_, name)| name)
}

/// A page's commands as a script, and what the page says that they print.
fn session(page: &str) -> (String, String) {
    let (mut script, mut shown) = (String::new(), String::new());
    for (language, text) in blocks(page) {
        if let Some(name) = file_name(&language) {
            script += &format!("cat > {name} << 'END'\n{text}END\n");
        }
        if language != "console" || [TEST_ALL, FROM_A_CLONE].iter().any(|it| text.contains(it)) {
            continue;
        }
        let mut lines = text.lines().peekable();
        while let Some(line) = lines.next() {
            let Some(command) = line.strip_prefix("$ ") else {
                shown += &format!("{line}\n");
                continue;
            };
            let command =
                command.replace("tallymark serve", "serve").replace("curl ", r"curl -w '\n' ");
            let is_refused = lines.peek().is_some_and(|next| next.starts_with(REFUSAL));
            script += &match is_refused {
                true => format!("{{ {command}; }} 2>&1 || test $? = 3\n"),
                false => format!("{command}\n"),
            };
        }
    }
    (script, shown)
}

#[test]
fn each_session_prints_what_its_page_shows() {
    let mut wrong = String::new();
    for (page, scene) in SCENES {
        let (commands, shown) = session(page);
        let script = format!("{STAGE}{{ :\n{scene}\n}} > /dev/null\n{commands}");
        let home = Home::on_sqlite();
        fs::write(home.path("session"), script).unwrap();
        if scene.contains("postgres") {
            let unstarted = Postgres::prepare("");
            home.out(&format!("cp -r {} data", unstarted.path("").display()));
        }
        // Whatever it has started ends with its namespace.
        let printed = home.out(&format!(
            "POSTGRES={} unshare -Urmnp --kill-child bash session",
            Postgres::program("").display()
        ));
        if masked(&printed) != masked(&shown) {
            wrong += &format!("{page} prints:\n{printed}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn the_samples_of_input_are_read() {
    let home = Home::on_sqlite();
    for table in blocks_in("docs/moving-data.md", "csv") {
        let ran = home.sh_with_input("tallymark import -", table.as_bytes());
        assert!(ran.stdout.starts_with("added=1 ") && ran.stderr.is_empty(), "{ran:?}");
    }
    let batch = &blocks_in("docs/http-api.md", "json")[0];
    let results = &Serving::start(&home, "").json("POST /v1/batch", batch)["results"];
    assert!(results[0]["state"] == "open" && results[1]["moved"] == 1, "{results}");
    assert!(blocks_in("docs/ids.md", "text")[0].lines().all(|line| line.parse::<Layout>().is_ok()));
}

/// So that a new block fails here until a test takes it on. `text` is notation, or output.
#[test]
fn every_block_of_the_manual_has_a_test() {
    let crates = ["adapters/facade/lib.rs", "adapters/transfer/src/lib.rs"];
    let doc_tests = crates.map(|path| fs::read_to_string(root().join(path)).unwrap()).concat();
    let driver = |name| {
        fs::read_to_string(root().join(format!("examples/postgres-checkout/src/with_{name}.rs")))
    };
    let checkout = unindented(&["postgres", "sqlx"].map(|name| driver(name).unwrap()).concat());
    for page in pages() {
        for (language, text) in blocks(&page) {
            let is_tested = match (&*language, page.trim_start_matches("docs/")) {
                ("text", _) | ("csv", "moving-data.md") | ("json", "http-api.md") => true,
                (language, _) if language == "console" || file_name(language).is_some() => {
                    SCENES.iter().any(|(known, _)| *known == page)
                }
                // In server/config.rs.
                ("toml", "access.md" | "configuration.md") => true,
                // In redis.rs.
                ("sh" | "python", "icicle.md") => true,
                // In postgres/commands.rs.
                ("sql", "postgres.md") if text.starts_with("GRANT") => true,
                ("rust", "postgres.md") => checkout.contains(&text),
                // In tests/bindings.
                ("python", "postgres.md") | ("php", "guides/from-thread-safe-counters.md") => true,
                // In tests/install.
                (_, "install.md" | "c.md" | "python.md" | "php.md") => true,
                // In tests/install, and in xtask's `firmware`.
                ("sh" | "c" | "cmake", "c-firmware.md") => true,
                (_, "embedded.md" | "guides/device.md") => true,
                ("rust" | "rust,no_run", _) => doc_tests.contains(&format!("{page}\")")),
                _ => false,
            };
            assert!(is_tested, "{page} has a block of {language:?}");
        }
    }
}

/// A page's text outside its fenced blocks.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// The anchor that GitHub gives to a heading.
fn anchor(heading: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    let kept: String = heading.chars().filter(is_kept).collect();
    kept.trim().to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_leads_somewhere_and_every_page_is_in_the_readme() {
    let (mut broken, mut unlisted) = (Vec::new(), pages());
    for page in pages().into_iter().chain(["CONTRIBUTING.md".into()]) {
        let path = root().join(&page);
        for rest in prose(&path).split("](").skip(1).filter(|rest| !rest.starts_with("https://")) {
            let link = rest.split_once(')').unwrap().0;
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let is_heading = |line: &str| line.starts_with('#') && anchor(line) == section;
            if !target.exists() || !(section.is_empty() || prose(&target).lines().any(is_heading)) {
                broken.push(format!("{page}: {link}"));
            }
            if page == "README.md" {
                unlisted.retain(|other| other != file);
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
    assert_eq!(unlisted, ["README.md"]);
}
