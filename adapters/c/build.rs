//! Keeps the shared library loaded. PHP closes it after each request, while its threads, its fork
//! handlers and its shared handles must go on.
//!
//! Apple's loader has no such flag, and needs none: it never unloads a library that has thread-local
//! variables, as this one does. For Windows, see `src/pin.rs`.

use std::env;

fn main() {
    let is_apple = env::var("CARGO_CFG_TARGET_VENDOR").is_ok_and(|vendor| vendor == "apple");
    if env::var_os("CARGO_CFG_UNIX").is_some() && !is_apple {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete,-soname,libtallymark_c.so");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
