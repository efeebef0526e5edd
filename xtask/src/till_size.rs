//! The till's budget: what a flash store with holds, keys and transactions adds on thumbv6m,
//! and what lending adds to that.

use std::fs;

use crate::{
    boards::{MICROBIT, build_dir},
    run::{Outcome, in_words},
    size::{Row, Sizes},
};

const RAM: u64 = 0x2000_0000;
const RAM_LEN: u64 = 16 << 10;

/// `base` has the board's drivers alone.
pub fn rows(base: &Sizes) -> Outcome<[Row; 8]> {
    let ((till, stack), (lending, lending_stack)) = (measure("")?, measure("--features=lending")?);
    till.unwanted.iter().for_each(|symbol| eprintln!("linked in the till: {symbol}"));
    // The aims for code and stack are 24 KiB and 2 KiB. Until then, these keep both from growing.
    Ok([
        ("till: code and constants, bytes", till.flash - base.flash, Some(30 << 10)),
        ("till: static RAM, bytes", till.ram - base.ram, Some(3 << 10)),
        ("till: deepest stack of the whole program, bytes", stack, Some(2560)),
        ("till: panic and formatting symbols", till.unwanted.len() as u64, Some(0)),
        (
            "lending: code and constants added to the till, bytes",
            lending.flash - till.flash,
            Some(8 << 10),
        ),
        ("lending: static RAM added to the till, bytes", lending.ram - till.ram, Some(512)),
        ("lending: deepest stack of the whole program, bytes", lending_stack, Some(2560)),
        // postcard keeps a few checks of bounds where it writes a number.
        ("lending: panic and formatting symbols", lending.unwanted.len() as u64, None),
    ])
}

/// Its sizes, and its deepest stack.
fn measure(flags: &str) -> Outcome<(Sizes, u64)> {
    let program = MICROBIT.build_with("budget_till", flags)?;
    let till = Sizes::of(&program)?;
    // The stack has the RAM after the statics. The program looks for where this paint has gone.
    let paint = vec![0xA5; (RAM_LEN - till.ram) as usize];
    fs::write(build_dir().join("paint.bin"), paint).map_err(in_words)?;
    let flags = format!("-device loader,file=paint.bin,addr={},force-raw=on", RAM + till.ram);
    let printed = MICROBIT.run_plain_with(&program, &flags)?.concat();
    let stack = u64::from_str_radix(&printed, 16).map_err(in_words)?;
    Ok((till, stack))
}
