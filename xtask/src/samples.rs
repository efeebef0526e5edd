//! The firmware manual's samples are parts of the examples, which other steps compile.

use std::{fs, path::Path};

use crate::run::{Outcome, in_words, root};

const PAGES: [&str; 2] = ["docs/embedded.md", "docs/guides/device.md"];

pub fn check() -> Outcome {
    PAGES.into_iter().try_for_each(check_page)
}

/// Each block of Rust, TOML or linker script must be in the file that was last linked before it.
fn check_page(page: &str) -> Outcome {
    let text = unindented(&root().join(page))?;
    let parts: Vec<&str> = text.split("```").collect();
    let mut linked = None;
    for &[before, block] in parts.as_chunks().0 {
        let (language, sample) = block.split_once('\n').ok_or("a block has no end")?;
        let link = before.rsplit_once("../examples/").and_then(|(_, it)| it.split_once(')'));
        linked = link.map(|(file, _)| file).or(linked);
        if language == "sh" {
            // tests/install runs these.
            continue;
        }
        let file = linked.ok_or(format!("{page} links no example before:\n{sample}"))?;
        if !unindented(&root().join("examples").join(file))?.contains(sample) {
            return Err(format!("examples/{file} does not have this sample of {page}:\n{sample}"));
        }
    }
    Ok(())
}

fn unindented(path: &Path) -> Outcome<String> {
    let text = fs::read_to_string(path).map_err(in_words)?;
    Ok(text.lines().flat_map(|line| [line.trim_start(), "\n"]).collect())
}
