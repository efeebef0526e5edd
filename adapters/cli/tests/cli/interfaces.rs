//! What holds for every interface and library at once.

use std::{fs, path::Path};

use tallymark_core::{
    step::HOLD_EXPIRE,
    table::{Offered, RefusalDetails, Verb},
};

use crate::{server::rig::Serving, support::Home};

/// The text of every file with this extension under a folder of the project.
fn sources(folder: &str, extension: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder);
    let text = |path: &Path| match path.extension() {
        _ if path.is_dir() => sources(path.to_str().unwrap(), extension),
        Some(found) if found == extension => fs::read_to_string(path).unwrap(),
        _ => String::new(),
    };
    fs::read_dir(folder).unwrap().map(|entry| text(&entry.unwrap().path())).collect()
}

#[test]
fn every_interface_has_every_operation() {
    let home = Home::on_sqlite();
    let routes = Serving::start(&home, "").text("/v1/openapi.json");
    let c = sources("adapters/c/include", "h");
    let (python, php) =
        (sources("adapters/python/python", "py"), sources("adapters/php/src", "php"));
    let mut missing = Vec::new();
    for spec in Verb::ALL.iter().map(|verb| verb.spec()) {
        let (name, (subject, action)) = (spec.name, spec.name.split_once('_').unwrap());
        // These two read more than the operation gives, and so have other names.
        let command = if action == "get" && subject != "counter" { "show" } else { action };
        let command = if subject == "number" { "" } else { command };
        let in_python =
            if name == "hold_get" { "read_hold(".into() } else { format!("\"{name}\"") };
        let has_it = [
            (
                "the program",
                home.sh(&format!("tallymark {subject} {command} --help")).status == Some(0),
            ),
            ("the server", routes.contains(&format!("\"operationId\":\"{subject}s_{action}\""))),
            ("C", c.contains(&format!(" tallymark_{name}("))),
            ("Python", python.contains(&in_python)),
            ("PHP", php.contains(&format!("'{name}'"))),
        ];
        let wrong = has_it.iter().filter(|(_, has)| *has != (spec.offered == Offered::Everywhere));
        missing.extend(wrong.map(|(interface, _)| format!("{name} in {interface}")));
    }
    assert!(missing.is_empty(), "the table and the interfaces disagree on {missing:#?}");
}

/// These are not rows of the table.
#[test]
fn every_interface_has_transactions_and_the_journal() {
    let home = Home::on_sqlite();
    let routes = Serving::start(&home, "").text("/v1/openapi.json");
    let c = sources("adapters/c/include", "h");
    let (python, php) =
        (sources("adapters/python/python", "py"), sources("adapters/php/src", "php"));
    let mut missing = Vec::new();
    for (name, route) in [("transaction", "transactions"), ("journal", "journal")] {
        let has_it = [
            ("the program", home.sh(&format!("tallymark {name} --help")).status == Some(0)),
            ("the server", routes.contains(&format!("\"/v1/{route}\""))),
            ("C", c.contains(&format!(" tallymark_{name}"))),
            ("Python", python.contains(&format!("def {name}("))),
            ("PHP", php.contains(&format!("function {name}("))),
        ];
        missing.extend(has_it.iter().filter(|it| !it.1).map(|it| format!("{name} in {}", it.0)));
    }
    assert!(missing.is_empty(), "{missing:#?}");
}

#[test]
fn the_synopsis_has_every_command() {
    let (help, synopsis) =
        (Home::new().out("tallymark --help"), include_str!("../../../../docs/command-line.md"));
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    let words: Vec<_> = synopsis.split("```").nth(1).unwrap().split_whitespace().collect();
    let is_missing = |it: &&&str| **it != "help" && !words.contains(it);
    assert!(commands.contains(&"journal"), "{help}");
    assert_eq!(commands.iter().find(is_missing), None);
}

#[test]
fn the_manual_has_every_operation_and_every_code() {
    let manual = sources("docs", "md");
    let words = Verb::NAMES.iter().chain([&HOLD_EXPIRE]).chain(RefusalDetails::CODES);
    let missing: Vec<_> = words.filter(|word| !manual.contains(&format!("`{word}`"))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn no_library_names_a_command_line_flag() {
    let libraries = library_folders();
    assert!(libraries.len() > 10, "{libraries:?}");
    let code: String = libraries.iter().map(|folder| sources(folder, "rs")).collect();
    let names_a_flag = |line: &&str| {
        line.split([' ', '"', '`', '(']).any(|word| {
            word.strip_prefix("--").is_some_and(|rest| rest.starts_with(char::is_alphabetic))
        })
    };
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    assert_eq!(lines.filter(names_a_flag).collect::<Vec<_>>(), [""; 0]);
}

fn library_folders() -> Vec<String> {
    let adapters = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap();
    let adapters = adapters.map(|entry| entry.unwrap().path()).filter(|it| !it.ends_with("cli"));
    let code = adapters.map(|it| Some(it.join("src")).filter(|src| src.exists()).unwrap_or(it));
    code.map(|folder| folder.display().to_string()).chain(["core/src".into()]).collect()
}
