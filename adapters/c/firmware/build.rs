//! Turns the build's `TALLYMARK_*` variables into constants.

use std::{env, fmt::Write, fs, path::Path};

use tallymark::{Layout, LayoutSpec};

const NUMBERS: [(&str, u32); 9] = [
    ("PAGE_SIZE", 4096),
    ("WRITE_SIZE", 4),
    ("NAMES", 8),
    ("HOLDS", 0),
    ("KEYS", 0),
    ("ITEMS", 4),
    ("LENT", 0),
    ("TICK_HZ", 1000),
    ("TICK_BITS", 32),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rustc-check-cfg=cfg(till, fixed_layout)");
    let mut code = String::new();
    for (name, default) in NUMBERS {
        let value = setting(name).map_or(Ok(default), |text| text.parse());
        let value = value.map_err(|_| format!("TALLYMARK_{name} must be a decimal number"))?;
        if matches!(name, "HOLDS" | "KEYS") && value > 0 {
            println!("cargo::rustc-cfg=till");
        }
        if name == "LENT" && (value > 0) != cfg!(feature = "lending") {
            return Err("TALLYMARK_LENT above 0 and the feature `lending` need each other".into());
        }
        writeln!(code, "pub(crate) const {name}: usize = {value};")?;
    }
    if let Some(text) = setting("FIXED_LAYOUT") {
        println!("cargo::rustc-cfg=fixed_layout");
        let layout = text.parse::<Layout>();
        let LayoutSpec { time_bits, worker_bits, sequence_bits, order, tick_ms, epoch } =
            layout.map_err(|error| format!("TALLYMARK_FIXED_LAYOUT: {error}"))?.spec();
        writeln!(
            code,
            "pub(crate) const LAYOUT_TEXT: &core::ffi::CStr = c{text:?};
            pub(crate) const LAYOUT: tallymark::LayoutSpec = tallymark::LayoutSpec {{
                time_bits: {time_bits}, worker_bits: {worker_bits}, sequence_bits: {sequence_bits},
                order: tallymark::FieldOrder::{order:?}, tick_ms: {tick_ms}, epoch: tallymark::UnixMillis({}),
            }};",
            epoch.0
        )?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("settings.rs"), code)?)
}

fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed=TALLYMARK_{name}");
    env::var(format!("TALLYMARK_{name}")).ok()
}
