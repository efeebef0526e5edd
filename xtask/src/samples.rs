//! The firmware manual's samples are parts of the examples, which other steps compile.

use std::{fs, path::Path};

use crate::run::{Outcome, in_words, root};

const PAGE: &str = "docs/embedded.md";

/// Each block of Rust, TOML or linker script must be in the file that was last linked before it.
pub fn check() -> Outcome {
    let page = unindented(&root().join(PAGE))?;
    let parts: Vec<&str> = page.split("```").collect();
    for &[before, block] in parts.as_chunks().0 {
        let (language, sample) = block.split_once('\n').ok_or("a block has no end")?;
        if language == "sh" {
            // tests/install runs these.
            continue;
        }
        let link = before.rsplit_once("](../examples/").and_then(|(_, it)| it.split_once(')'));
        let (file, _) = link.ok_or(format!("{PAGE} links no example before:\n{sample}"))?;
        if !unindented(&root().join("examples").join(file))?.contains(sample) {
            return Err(format!("examples/{file} does not have this sample of {PAGE}:\n{sample}"));
        }
    }
    Ok(())
}

fn unindented(path: &Path) -> Outcome<String> {
    let text = fs::read_to_string(path).map_err(in_words)?;
    Ok(text.lines().flat_map(|line| [line.trim_start(), "\n"]).collect())
}
